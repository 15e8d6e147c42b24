/* `nan` and `diff`. */
#include "tests/cli/trace/stage.h"

static void nan_sees_into_a_function_in_a_loop(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        const stage staged =
            open_stage(i < 2 ? COUNTDOWN("def") : COUNTDOWN("noinline def"), i % 2, "values", 0);
        expect_run(staged.opened, "x = float[] -3", "y", "bool[] 0");
        expect_run(staged.opened, "x = float[] 2", "y", "bool[] 1");
        close_text_graph(staged.opened);
        const char *said = expect(TEXT("troupe trace nan '%s' --json", staged.folder), 1,
                                  TEXT("\"step\":2,\"cause\":\"nan\",\"node\":\"root\",\"task\":\"%s\"",
                                       i % 2 ? "worker:1" : "localhost:0"));
        assert_int_equal(number_after(said, "iteration"), 3);
        if (!strstr(said, "its input less (Sub)") || !strstr(said, "in iteration 2 is -1"))
            fail_msg("%s", said);
        expect(TEXT("troupe trace nan '%s' --step 1", staged.folder), 0, "no node gave a NaN");
    }
}

/* With x = 0, `first` and `second` are the same Inf, so only the graph tells which a node has read. */
#define TWO_INFINITIES                                                                                       \
    "x = Placeholder() dtype=float @0\n yes = Equal(x, x) @0\n no = NotEqual(x, x) @0\n"                     \
    "first = Reciprocal(x) @0\n second = Rsqrt(x) @0\n"
#define PAIR(name) name "(a: float, b: float) -> (c: float, d: float) {\n"
#define STRAIGHT(def) def PAIR(" Straight") "c = Identity(a)\n d = Identity(b)\n}\n"
#define CROSSED(def) def PAIR(" Crossed") "c = Identity(b)\n d = Identity(a)\n}\n"
#define BRANCHES " then_branch=&Straight else_branch=&Crossed Tout=[float,float] @0\n"

typedef struct {
    const char *graph;      /* which has a node `pair` */
    const char *origins[2]; /* of its outputs */
} fork_case;

static const fork_case forks[] = {
    {TWO_INFINITIES "pair = IdentityN(second, first) @0\n", {"second", "first"}},
    {STRAIGHT("def") CROSSED("def") TWO_INFINITIES "pair = If(yes, first, second)" BRANCHES,
     {"first", "second"}},
    {STRAIGHT("def") CROSSED("def") TWO_INFINITIES "pair = If(no, first, second)" BRANCHES,
     {"second", "first"}},
    {STRAIGHT("noinline def") CROSSED("noinline def") TWO_INFINITIES "pair = If(no, first, second)" BRANCHES,
     {"second", "first"}},
    {CROSSED("def") TWO_INFINITIES "pair = PartitionedCall(first, second) f=&Crossed Tout=[float,float] @0\n",
     {"second", "first"}},
    {CROSSED("noinline def") "noinline def" PAIR(
         " Outer") "inner = PartitionedCall(a, b) f=&Crossed Tout=[float,float]\n c = Identity(inner:0)\n d "
                   "= Identity(inner:1)\n}\n" TWO_INFINITIES
                   "pair = PartitionedCall(first, second) f=&Outer Tout=[float,float] @0\n",
     {"second", "first"}},
    {"noinline def Both(a: float) -> (c: float, d: float) {\n c = Reciprocal(a)\n d = Rsqrt(a)\n}\n"
     "x = Placeholder() dtype=float @0\n pair = PartitionedCall(x) f=&Both Tout=[float,float] @0\n",
     {"c", "d"}},
    /* It swaps them 301 times. */
    {"def More(a: float, b: float, n: float) -> (more: bool) {\n end = float[] 301\n more = Less(n, end)\n}\n"
     "def Swap(a: float, b: float, n: float) -> (c: float, d: float, m: float) {\n"
     "one = float[] 1\n c = AddV2(b, one) @1\n d = Identity(a)\n m = AddV2(n, one)\n}\n" TWO_INFINITIES
     "pair = While(first, second, x) cond=&More body=&Swap @0\n",
     {"second", "first"}},
    /* Only its first iteration computes `logs` and `least`, and the last hands that out. */
    {"def More(a: float, b: float, n: float, big: float) -> (more: bool) {\n"
     "end = float[] 3\n more = Less(n, end)\n}\n"
     "def Same(a: float, b: float, n: float, big: float) -> (c: float, b: float, m: float, big: float) {\n"
     "one = float[] 1\n axis = int32[] 0\n logs = Log(big)\n least = Min(logs, axis)\n c = AddV2(least, n)\n"
     "m = AddV2(n, one)\n}\n" TWO_INFINITIES "size = int32[1] 300\n big = Fill(size, x) @0\n"
     "pair = While(x, second, x, big) cond=&More body=&Same @0\n",
     {"logs", "second"}},
};

static void nan_follows_the_right_one_of_several_outputs(void **state) {
    (void)state;
    for (const fork_case *each = forks; each < forks + TR_COUNT(forks); each++) {
        for (int i = 0; i < 4; i++) {
            const int output = i % 2;
            const char *graph =
                TEXT("%s bad = Sin(pair:%d) @1\n other = Tanh(pair:%d) @1\n y = AddV2(bad, other) @1",
                     each->graph, output, 1 - output);
            expect(TEXT("troupe trace nan '%s'", record_step(graph, i / 2, "values", "x = float[] 0", "y")),
                   1, TEXT("cause: %s (", each->origins[output]));
        }
    }
}

/* The Inf is in the outer loop's iteration 2, and its reader in the inner loop's iteration 0. */
static void nan_follows_a_value_from_an_outer_loop_on_another_worker(void **state) {
    (void)state;
    const char *graph =
        "def Few(n: float, v: float) -> (more: bool) {\n end = float[] 2\n more = Less(n, end) @1\n}\n"
        "def Inner(n: float, v: float) -> (m: float, w: float) {\n"
        "one = float[] 1\n m = AddV2(n, one) @1\n w = Sin(v) @1\n}\n"
        "def Above(x: float, y: float) -> (more: bool) {\n end = float[] -3\n more = Greater(x, end) @0\n}\n"
        "def Outer(x: float, y: float) -> (less: float, z: float) {\n one = float[] 1\n zero = float[] 0\n"
        "less = Sub(x, one) @0\n inverse = Reciprocal(x) @0\n"
        "inner = While(zero, inverse) cond=&Few body=&Inner @1\n z = AddV2(y, inner:1) @1\n}\n"
        "x = Placeholder() dtype=float @0\n loop = While(x, x) cond=&Above body=&Outer @0";
    expect(TEXT("troupe trace nan '%s'", record_step(graph, true, "values", "x = float[] 2", "loop:1")), 1,
           "cause: inverse (Reciprocal) on worker:0 in iteration 2 made Inf from finite input");
}

static void diff_looks_past_placement(void **state) {
    (void)state;
    const char *local = record_step(COUNTDOWN("def"), false, "values", "x = float[] 2", "y");
    expect(TEXT("troupe trace diff '%s' '%s'", local,
                record_step(COUNTDOWN("def"), true, "values", "x = float[] 2", "y")),
           0, "are the same");
    expect(TEXT("troupe trace diff '%s' '%s'", local,
                record_step(COUNTDOWN("def"), true, "values", "x = float[] 3", "y")),
           1, "cause: x was fed another value");
    expect(TEXT("troupe trace diff '%s' '%s'", local,
                record_step(COUNTDOWN("def"), false, "steps", "x = float[] 2", "y")),
           2, "--trace-level values");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nan_sees_into_a_function_in_a_loop),
        cmocka_unit_test(nan_follows_the_right_one_of_several_outputs),
        cmocka_unit_test(nan_follows_a_value_from_an_outer_loop_on_another_worker),
        cmocka_unit_test(diff_looks_past_placement),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
