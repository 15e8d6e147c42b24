/* Ten times the graph must cost about ten times the time and memory, from import to close. The tests allow
 * for noise, and catch what is quadratic. Arguments: a larger size, and a pattern of names; it then prints
 * the figures. */
#include "base/block.h"
#include "base/memory.h"
#include "tests/support/text_model.h"

#include <malloc.h>
#include <stdio.h>
#include <time.h>

enum {
    MOST_GROWTH = 35,
    ATTEMPTS = 3
};

#if defined(TR_SANITIZE_ADDRESS) || defined(TR_SANITIZE_THREAD)
static int full_size = 1000;
#else
static int full_size = 10000;
#endif
static bool tells_figures;

/* Each writes a graph that takes "x" to "y", which is `size` when "x" is 1. */
typedef void graph_writer(tr_text *out, int size);

typedef struct {
    const char *name;
    graph_writer *write;
    int divisor;     /* of the size */
    bool has_init;   /* the target "init" runs first */
    bool many_steps; /* `size` of them wait at once, until "release" has run */
} scale_case;

/* Repeats `format`, whose %1$d counts from 1 to `count`, and whose %2$d is one less. */
static void repeat(tr_text *out, int count, const char *format) {
    for (int i = 1; i <= count; i++) tr_text_printf(out, format, i, i - 1);
}

/* "start" + the items + "end", where the first item has no comma. */
static void list(tr_text *out, const char *start, int count, const char *item, const char *end) {
    tr_text_printf(out, "%s", start);
    repeat(out, count, item);
    out->size -= strlen(", ");
    tr_text_printf(out, "%s\n", end);
}

static void chain_of(tr_text *out, int size, const char *link) {
    tr_text_printf(out, "n0 = Sub(x, x)\n yes = Equal(x, x)\n");
    repeat(out, size, link);
    tr_text_printf(out, "y = Identity(n%d)\n", size);
}

static void fan_of(tr_text *out, int size, const char *blade) {
    repeat(out, size, blade);
    list(out, "y = AddN(", size, "n%1$d, ", ")");
}

static void chain(tr_text *out, int size) {
    chain_of(out, size, "n%1$d = AddV2(n%2$d, x)\n");
}

static void chain_over_devices(tr_text *out, int size) {
    chain_of(out, size, "m%1$d = AddV2(n%2$d, x) @/cpu:1\n n%1$d = Abs(m%1$d) @/cpu:2\n");
}

static void chain_of_constants(tr_text *out, int size) {
    tr_text_printf(out, "one = float[] 1\n n0 = float[] 0\n");
    repeat(out, size, "n%1$d = AddV2(n%2$d, one)\n");
    tr_text_printf(out, "y = Mul(n%d, x)\n", size);
}

static void fan(tr_text *out, int size) {
    fan_of(out, size, "c%1$d = float[] %1$d\n n%1$d = Minimum(x, c%1$d)\n");
}

static void fan_over_devices(tr_text *out, int size) {
    fan_of(out, size, "c%1$d = float[] %1$d\n n%1$d = Minimum(x, c%1$d) @/cpu:1\n");
}

static void fan_of_twins(tr_text *out, int size) {
    fan_of(out, size, "n%1$d = Abs(x)\n");
}

static void control_edges(tr_text *out, int size) {
    repeat(out, size, "c%1$d = float[] %1$d\n m%1$d = Mul(x, c%1$d)\n");
    list(out, "all = NoOp(", size, "^m%1$d, ", ")");
    fan_of(out, size, "n%1$d = Minimum(x, c%1$d, ^all)\n");
}

static void wide_merge(tr_text *out, int size) {
    repeat(out, size, "c%1$d = float[] %1$d\n n%1$d = Minimum(x, c%1$d) @/cpu:1\n");
    list(out, "any = Merge(", size, "n%1$d, ", ")");
    tr_text_printf(out, "y = Mul(any, c%d)\n", size);
}

static void resource_variables(tr_text *out, int size) {
    fan_of(out, size,
           "v%1$d = VarHandleOp() dtype=float shape=<> shared_name='v%1$d'\n"
           "set%1$d = AssignVariableOp(v%1$d, x)\n n%1$d = ReadVariableOp(v%1$d) dtype=float\n");
    list(out, "init = NoOp(", size, "^set%1$d, ", ")");
}

static void ref_variables(tr_text *out, int size) {
    fan_of(out, size, "n%1$d = VariableV2() dtype=float shape=<>\n set%1$d = Assign(n%1$d, x)\n");
    list(out, "init = NoOp(", size, "^set%1$d, ", ")");
}

static void chain_of_assignments(tr_text *out, int size) {
    chain_of(out, size,
             "v%1$d = VariableV2() dtype=float shape=<>\n m%1$d = AddV2(n%2$d, x)\n n%1$d = Assign(v%1$d, "
             "m%1$d)\n");
}

static void updates_of_one_variable(tr_text *out, int size) {
    tr_text_printf(out, "v = VarHandleOp() dtype=float shape=<>\n zero = float[] 0\n"
                        "init = AssignVariableOp(v, zero)\n");
    repeat(out, size, "add%1$d = AssignAddVariableOp(v, x)\n");
    list(out, "y = ReadVariableOp(v, ", size, "^add%1$d, ", ") dtype=float");
}

static void layers(tr_text *out, int size) {
    tr_text_printf(out, "sizes = int32[2] 1 4\n ones = Fill(sizes, x)\n n0 = Sub(ones, ones)\n"
                        "w = float[4,4] 0.25\n b = float[4] 1\n axes = int32[2] 0 1\n");
    repeat(out, size, "p%1$d = MatMul(n%2$d, w)\n s%1$d = BiasAdd(p%1$d, b)\n n%1$d = Relu(s%1$d)\n");
    tr_text_printf(out, "y = Max(n%d, axes)\n", size);
}

#define PLUS(name) "def " name "(a: float, b: float) -> (sum: float) {\n sum = AddV2(a, b)\n}\n"

static void calls(tr_text *out, int size) {
    tr_text_printf(out, PLUS("Plus"));
    chain_of(out, size, "n%1$d = Plus(n%2$d, x)\n");
}

static void functions(tr_text *out, int size) {
    chain_of(out, size, PLUS("F%1$d") "n%1$d = F%1$d(n%2$d, x)\n");
}

static void functions_that_stay_calls(tr_text *out, int size) {
    chain_of(out, size, "noinline " PLUS("F%1$d") "n%1$d = F%1$d(n%2$d, x)\n");
}

static void nested_functions(tr_text *out, int size) {
    tr_text_printf(out, "def F0(a: float) -> (b: float) {\n b = Sub(a, a)\n}\n");
    repeat(out, size, "def F%1$d(a: float) -> (c: float) {\n b = F%2$d(a)\n c = AddV2(a, b)\n}\n");
    tr_text_printf(out, "y = F%d(x)\n", size);
}

static void conditionals(tr_text *out, int size) {
    tr_text_printf(out, PLUS("Plus"));
    chain_of(out, size, "n%1$d = If(yes, n%2$d, x) then_branch=&Plus else_branch=&Plus Tout=[float]\n");
}

#define LOOPS                                                                                                \
    "def Below(a: float, b: float) -> (more: bool) {\n more = Less(a, b)\n}\n"                               \
    "def Rise(a: float, b: float) -> (c: float, b: float) {\n c = Maximum(a, b) @/cpu:%d\n}\n"
#define LOOP_LINK "m%1$d = AddV2(n%2$d, x)\n n%1$d = While(n%2$d, m%1$d) cond=&Below body=&Rise\n"

static void loops(tr_text *out, int size) {
    tr_text_printf(out, LOOPS, 0);
    chain_of(out, size, LOOP_LINK);
}

static void loops_over_devices(tr_text *out, int size) {
    tr_text_printf(out, LOOPS, 1);
    chain_of(out, size, LOOP_LINK);
}

static void live_steps(tr_text *out, int size) {
    tr_text_printf(
        out,
        "q = FIFOQueueV2() component_types=[float] shapes=[<>]\n all = float[%1$d] %1$d\n"
        "release = QueueEnqueueManyV2(q, all)\n taken = QueueDequeueV2(q) component_types=[float]\n"
        "y = Mul(taken, x) @/cpu:1\n",
        size);
}

static const scale_case cases[] = {
    {"chain", chain, 1},
    {"chain over devices", chain_over_devices, 2},
    {"chain of constants", chain_of_constants, 1},
    {"fan", fan, 2},
    {"fan over devices", fan_over_devices, 2},
    {"fan of twins", fan_of_twins, 1},
    {"control edges", control_edges, 2},
    {"wide merge", wide_merge, 2},
    {"resource variables", resource_variables, 2, true},
    {"ref variables", ref_variables, 2, true},
    {"chain of assignments", chain_of_assignments, 2},
    {"updates of one variable", updates_of_one_variable, 1, true},
    {"layers", layers, 4},
    {"calls", calls, 10},
    {"functions", functions, 10},
    {"functions that stay calls", functions_that_stay_calls, 10},
    {"nested functions", nested_functions, 10},
    {"conditionals", conditionals, 10},
    {"loops", loops, 10},
    {"loops over devices", loops_over_devices, 10},
    {"live steps", live_steps, 10, .many_steps = true},
};

typedef struct {
    double seconds, bytes;
} cost;

static cost spent(void) {
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    const struct mallinfo2 heap = mallinfo2();
    return (cost){(double)now.tv_sec + (double)now.tv_nsec * 1e-9, (double)(heap.uordblks + heap.hblkhd)};
}

static void run_steps(troupe_model *model, const scale_case *each, int size, TF_Status *status) {
    const int count = each->many_steps ? size : 1;
    const troupe_value x = {"x", float_scalar(1)};
    const char *const init = "init", *const release = "release";
    troupe_value *results = tr_alloc_array((size_t)count, sizeof *results);
    latch done = LATCH;
    if (each->has_init) troupe_run(model, &(troupe_step){NULL, &x, 1, NULL, 0, &init, 1}, status);
    for (int i = 0; i < count; i++) {
        results[i].name = "y";
        troupe_start(model, &(troupe_step){NULL, &x, 1, &results[i], 1}, latch_done, &done);
    }
    if (each->many_steps) troupe_run(model, &(troupe_step){.targets = &release, 1}, status);
    assert_status(status, TF_OK, "");
    latch_wait(&done, count);
    assert_int_equal(done.code, TF_OK);
    for (int i = 0; i < count; i++) assert_int_equal((int)take_float(results[i].tensor), size);
    TF_DeleteTensor(x.tensor);
    free(results);
}

static cost measure(const scale_case *each, int size) {
    tr_text text = {0};
    tr_text_printf(&text, "x = Placeholder() dtype=float\n");
    each->write(&text, size);
    TF_Buffer *graph = graph_buffer_of_text(text.data);
    TF_SessionOptions *options = options_of_text(THREE_DEVICES);
    TF_Status *status = TF_NewStatus();
    tr_block_trim();
    const cost before = spent();
    troupe_model *model = troupe_open(&(troupe_options){.session = options}, status);
    troupe_create(model, graph, status);
    assert_status(status, TF_OK, "");
    run_steps(model, each, size, status);
    const double bytes = spent().bytes - before.bytes;
    troupe_close(model);
    const double seconds = spent().seconds - before.seconds;
    TF_DeleteStatus(status);
    TF_DeleteSessionOptions(options);
    TF_DeleteBuffer(graph);
    tr_text_free(&text);
    return (cost){seconds, bytes};
}

static void grows_in_proportion(void **state) {
    const scale_case *each = *state;
    const int size = full_size / each->divisor;
    cost small, large;
    int attempts = 0;
    do {
        small = measure(each, size / 10);
        large = measure(each, size);
    } while (!tells_figures && large.seconds > MOST_GROWTH * small.seconds && ++attempts < ATTEMPTS);
    if (tells_figures)
        printf("%-26s %7d: %6.0f ms, %4.1f times; %5.0f MB, %4.1f times\n", each->name, size,
               large.seconds * 1e3, large.seconds / small.seconds, large.bytes / 1e6,
               large.bytes / small.bytes);
    assert_true(large.seconds <= MOST_GROWTH * small.seconds);
    assert_true(large.bytes <= MOST_GROWTH * small.bytes);
}

int main(int count, char **arguments) {
    tells_figures = count > 1;
    if (count > 1) full_size = (int)strtol(arguments[1], NULL, 10);
    if (count > 2) cmocka_set_test_filter(arguments[2]);
    struct CMUnitTest tests[TR_COUNT(cases)];
    for (size_t i = 0; i < TR_COUNT(cases); i++)
        tests[i] =
            (struct CMUnitTest){cases[i].name, grows_in_proportion, .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
