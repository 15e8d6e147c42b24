/* Independent long kernels and loops of one partition, which run side by side. */
#include "tests/support/text_graph.h"

/* Four branches of a quarter of a million elements, of which two read one tensor. */
#define BRANCHES                                                                                             \
    "x = Placeholder() dtype=float\n sizes = int32[1] 250000\n axis = int32[] 0\n"                           \
    "wide = Fill(sizes, x)\n negated = Neg(wide)\n rising = Cumsum(wide, axis)\n"                            \
    "falling = Cumsum(negated, axis)\n squared = Square(wide)\n"                                             \
    "top = Max(rising, axis)\n bottom = Min(falling, axis)\n total = Sum(squared, axis)\n"

static const char *const configs[] = {NULL, "intra_op_parallelism_threads: 1"};

static void they_give_what_one_thread_does(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof configs / sizeof *configs; i++) {
        const text_session opened = open_text_graph(BRANCHES, configs[i]);
        for (int step = 0; step < 5; step++)
            expect_run(opened, "x = float[] 2", "top, bottom, total",
                       "float[] 500000; float[] -500000; float[] 1000000");
        close_text_graph(opened);
    }
}

static void one_that_fails_is_named(void **state) {
    (void)state;
    const text_session opened = open_text_graph(BRANCHES "shape = Placeholder() dtype=int32\n"
                                                         "bent = Reshape(wide, shape)\n count = Size(bent)\n",
                                                NULL);
    expect_failure(opened, "x = float[] 2; shape = int32[1] 7", "count, top, bottom", TF_INVALID_ARGUMENT,
                   "bent");
    expect_run(opened, "x = float[] 1; shape = int32[2] 500 500", "count, top, bottom",
               "int32[] 250000; float[] 250000; float[] -250000");
    close_text_graph(opened);
}

/* The sweep that looks for a kernel's siblings meets a loop, a variable and another device. */
static void they_mix_with_all_else(void **state) {
    (void)state;
    const text_session opened = open_text_graph(
        BRANCHES "def More(n: int32, v: float) -> (more: bool) {\n end = int32[] 3\n more = Less(n, end)\n}\n"
                 "def Step(n: int32, v: float) -> (next: int32, sum: float) {\n one = int32[] 1\n next = "
                 "AddV2(n, one)\n"
                 " yes = bool[1] 1\n left = Reverse(v, yes)\n right = Abs(v)\n sum = AddV2(left, right)\n}\n"
                 "loop = While(axis, wide) cond=&More body=&Step\n grown = Max(loop:1, axis)\n"
                 "v = VarHandleOp() dtype=float shape=<>\n write = AssignVariableOp(v, x)\n"
                 "kept = ReadVariableOp(v, ^write) dtype=float\n far = AddV2(kept, top) @/cpu:1\n",
        "device_count { key: 'CPU' value: 2 }");
    for (int step = 0; step < 3; step++)
        expect_run(opened, "x = float[] 2", "total, grown, far",
                   "float[] 1000000; float[] 16; float[] 500002");
    close_text_graph(opened);
}

/* Two loops that multiply, each for its own number of iterations. The second picks a row that may be missing.
 */
#define LOOPS                                                                                                \
    "def More(n: int32, end: int32, row: int32, v: float) -> (more: bool) {\n more = Less(n, end)\n}\n"      \
    "def Turn(n: int32, end: int32, row: int32, v: float) -> (next: int32, end2: int32, row2: int32, "       \
    "moved: float) {\n one = int32[] 1\n next = AddV2(n, one)\n end2 = Identity(end)\n"                      \
    " row2 = Identity(row)\n shear = float[2,2] 1 1 0 1\n product = MatMul(v, shear)\n zero = int32[] 0\n"   \
    " moved = GatherV2(product, row, zero)\n}\n"                                                             \
    "a = Placeholder() dtype=int32\n b = Placeholder() dtype=int32\n row = Placeholder() dtype=int32\n"      \
    "start = int32[] 0\n first = int32[1] 0\n u = float[1,2] 1 0\n v = float[1,2] 2 0\n"                     \
    "left = While(start, a, first, u) cond=&More body=&Turn\n"                                               \
    "right = While(start, b, row, v) cond=&More body=&Turn\n"

static const char *const loop_configs[] = {"intra_op_parallelism_threads: 2",
                                           "intra_op_parallelism_threads: 1"};

static void loops_of_any_lengths_run_side_by_side(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof loop_configs / sizeof *loop_configs; i++) {
        const text_session opened = open_text_graph(LOOPS, loop_configs[i]);
        expect_run(opened, "a = int32[] 3; b = int32[] 20000; row = int32[1] 0", "left:3, right:3",
                   "float[1,2] 1 3; float[1,2] 2 40000");
        expect_run(opened, "a = int32[] 20000; b = int32[] 0; row = int32[1] 0", "left:3, right:3",
                   "float[1,2] 1 20000; float[1,2] 2 0");
        close_text_graph(opened);
    }
}

static void a_loop_that_fails_stops_the_other(void **state) {
    (void)state;
    const text_session opened = open_text_graph(LOOPS, loop_configs[0]);
    expect_failure(opened, "a = int32[] 2000000000; b = int32[] 5; row = int32[1] 1", "left:3, right:3",
                   TF_INVALID_ARGUMENT, "moved");
    expect_run(opened, "a = int32[] 1; b = int32[] 2; row = int32[1] 0", "left:3, right:3",
               "float[1,2] 1 1; float[1,2] 2 4");
    close_text_graph(opened);
}

static void loops_side_by_side_keep_a_deadline(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph(LOOPS, "intra_op_parallelism_threads: 2 operation_timeout_in_ms: 50");
    expect_failure(opened, "a = int32[] 2000000000; b = int32[] 2000000000; row = int32[1] 0",
                   "left:3, right:3", TF_DEADLINE_EXCEEDED, "");
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(they_give_what_one_thread_does),
        cmocka_unit_test(one_that_fails_is_named),
        cmocka_unit_test(they_mix_with_all_else),
        cmocka_unit_test(loops_of_any_lengths_run_side_by_side),
        cmocka_unit_test(a_loop_that_fails_stops_the_other),
        cmocka_unit_test(loops_side_by_side_keep_a_deadline),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
