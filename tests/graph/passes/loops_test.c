/* What loops are spared from doing in every iteration, and that their results and failures stay the same. */
#include "proto/message.h"
#include "proto/schema/run_metadata.pb-c.h"
#include "tests/support/text_model.h"

/* Runs `y` for x iterations, and returns how often a node ran whose name ends so. */
static int runs_of(troupe_model *model, const char *name, float x, float want, TF_Status *status) {
    assert_float_equal(run_with_options(model, x, "", NULL, status), want, 0);
    assert_status(status, TF_OK, "");
    TF_Buffer *buffer = TF_NewBuffer();
    assert_float_equal(run_with_options(model, x, "trace_level: FULL_TRACE", buffer, status), want, 0);
    tr_arena arena = {0};
    void *message = NULL;
    assert_ok(tr_message_unpack(&tensorflow__run_metadata__descriptor,
                                (tr_bytes){buffer->data, buffer->length}, &arena, &message));
    const Tensorflow__DeviceStepStats *device =
        ((Tensorflow__RunMetadata *)message)->step_stats->dev_stats[0];
    int runs = 0;
    for (size_t i = 0; i < device->n_node_stats; i++)
        runs += tr_ends_with(device->node_stats[i]->node_name, name);
    tr_arena_free(&arena);
    TF_DeleteBuffer(buffer);
    return runs;
}

#define LOOP_INPUTS "i: float, n: float, s: float, big: float"
#define BELOW "def Below(" LOOP_INPUTS ") -> (more: bool) {\n more = Less(i, n)\n}\n"
/* `lines` make `term`, which each iteration adds to the sum. */
#define BODY(name, lines)                                                                                    \
    "def " name "(" LOOP_INPUTS ") -> (j: float, n: float, t: float, big: float) {\n"                        \
    " one = float[] 1\n axis = int32[] 0\n j = AddV2(i, one)\n" lines " t = AddV2(s, term)\n}\n"
/* `big` is 300 times x. */
#define START "x = Placeholder() dtype=float\n zero = float[] 0\n size = int32[1] 300\n big = Fill(size, x)\n"
#define LOOP(cond, body)                                                                                     \
    START "loop = While(zero, x, zero, big) cond=&" cond " body=&" body "\n y = Identity(loop:2)\n"

static troupe_model *open_loop(const char *text) {
    return open_text_model(text, options_of_text(""));
}

static void invariant_work_is_done_once_or_not_at_all(void **state) {
    troupe_model *model = open_loop(
        BELOW BODY("Body", " total = Sum(big, axis)\n half = Neg(total)\n term = Sub(i, half, ^total)\n")
            LOOP("Below", "Body"));
    assert_int_equal(runs_of(model, "/total", 4, 4 * 1200 + 6, *state), 1);
    assert_int_equal(runs_of(model, "/term", 4, 4 * 1200 + 6, *state), 4);
    assert_int_equal(runs_of(model, "/total", 1, 300, *state), 1);
    assert_int_equal(runs_of(model, "/total", 0, 0, *state), 0);
    troupe_close(model);
}

static void so_is_that_of_a_condition(void **state) {
    troupe_model *model = open_loop(
        "def BelowMost(" LOOP_INPUTS ") -> (more: bool) {\n axis = int32[] 0\n most = Max(big, axis)\n"
        " more = Less(i, most)\n}\n" BODY("Body", " term = Identity(i)\n") LOOP("BelowMost", "Body"));
    assert_int_equal(runs_of(model, "/most", 5, 10, *state), 1);
    assert_int_equal(runs_of(model, "/most", 0, 0, *state), 1);
    troupe_close(model);
}

static void an_inner_loop_does_it_each_time_that_it_starts(void **state) {
    troupe_model *model = open_loop(BELOW BODY("Inner", " term = Max(big, axis)\n") BODY(
        "Outer", " zero = float[] 0\n scaled = Mul(big, j)\n"
                 " inner = While(zero, i, zero, scaled) cond=&Below body=&Inner\n"
                 " term = Identity(inner:2)\n") LOOP("Below", "Outer"));
    assert_int_equal(runs_of(model, "inner/body/term", 4, 4 * (1 * 2 + 2 * 3 + 3 * 4), *state), 3);
    troupe_close(model);
}

static void a_branch_that_is_taken_late_still_has_its_work_done(void **state) {
    troupe_model *model = open_loop(
        BELOW "def Total(big: float) -> (total: float) {\n axis = int32[] 0\n total = Sum(big, axis)\n}\n"
              "def Zero(big: float) -> (zero: float) {\n zero = float[] 0\n}\n" BODY(
                  "Body", " term = If(i, big) then_branch=&Total else_branch=&Zero Tout=[float]\n")
                  LOOP("Below", "Body"));
    assert_int_equal(runs_of(model, "/total", 3, 2 * 900, *state), 2);
    assert_int_equal(runs_of(model, "/total", 1, 0, *state), 0);
    troupe_close(model);
}

static void stateful_work_is_done_in_every_iteration(void **state) {
    troupe_model *model = open_loop(BELOW BODY("Body", " shape = Shape(big)\n"
                                                       " drawn = RandomUniform(shape) dtype=float\n"
                                                       " floors = Floor(drawn)\n term = Sum(floors, axis)\n")
                                        LOOP("Below", "Body"));
    assert_int_equal(runs_of(model, "/term", 3, 0, *state), 3);
    troupe_close(model);
}

static void invariant_work_fails_only_a_loop_that_gets_to_it(void **state) {
    troupe_model *model = open_loop(
        BELOW BODY("Body", " far = int32[] 300\n term = GatherV2(big, far, axis)\n") LOOP("Below", "Body"));
    assert_int_equal(runs_of(model, "/term", 0, 0, *state), 0);
    run_with_options(model, 2, "", NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "body/term");
    troupe_close(model);
}

/* It is on a branch that only a positive x takes. */
static void a_dataflow_loop_may_be_dead(void **state) {
    troupe_model *model = open_loop(
        START
        "positive = Greater(x, zero)\n branch = Switch(x, positive)\n"
        "enter = Enter(branch:1) frame_name='loop'\n all = Enter(big) frame_name='loop' is_constant=true\n"
        "limit = float[] 1000\n most = Enter(limit) frame_name='loop' is_constant=true\n"
        "s = Merge(enter, next) T=float N=2\n more = Less(s, most)\n goes_on = LoopCond(more)\n"
        "fork = Switch(s, goes_on)\n pivot = Identity(fork:1)\n axis = int32[] 0 ^pivot\n"
        "total = Sum(all, axis)\n grown = AddV2(pivot, total)\n next = NextIteration(grown)\n"
        "out = Exit(fork)\n y = Merge(out, branch)\n");
    assert_int_equal(runs_of(model, "total", 1, 1201, *state), 1);
    assert_int_equal(runs_of(model, "total", -1, -1, *state), 0);
    troupe_close(model);
}

static void a_condition_that_reads_a_variable_reads_it_in_every_iteration(void **state) {
    troupe_model *model = open_loop(
        "def Polls(i: float, v: resource) -> (more: bool) {\n polled = ReadVariableOp(v) dtype=float\n"
        " twice = AddV2(polled, polled)\n more = Less(i, twice)\n}\n"
        "def Step(i: float, v: resource) -> (j: float, v: resource) {\n one = float[] 1\n j = AddV2(i, "
        "one)\n}\n"
        "x = Placeholder() dtype=float\n v = VarHandleOp() dtype=float shape=<>\n two = float[] 2\n"
        "set = AssignVariableOp(v, two)\n y = While(x, v) cond=&Polls body=&Step\n");
    expect_run(session_of(model), "", "^set", "");
    assert_int_equal(runs_of(model, "/twice", 0, 4, *state), 5);
    troupe_close(model);
}

/* h = relu(item * w + b + h) for the first n items of x. */
#define RECURRENT_INPUTS "i: int32, n: int32, h: float, list: variant, v: resource"
#define RECURRENT                                                                                            \
    "def Below(" RECURRENT_INPUTS ") -> (more: bool) {\n more = Less(i, n)\n}\n"                             \
    "def Cell(" RECURRENT_INPUTS ") -> (j: int32, n: int32, g: float, list: variant, v: resource) {\n"       \
    " one = int32[] 1\n any = int32[] -1\n j = AddV2(i, one)\n b = float[4] 1 0 0 -9\n"                      \
    " item = TensorListGetItem(list, i, any) element_dtype=float\n w = ReadVariableOp(v) dtype=float\n"      \
    " p = MatMul(item, w)\n q = BiasAdd(p, b)\n a = AddV2(q, h)\n g = Relu(a)\n}\n"                          \
    "x = Placeholder() dtype=float\n n = Placeholder() dtype=int32\n h = Placeholder() dtype=float\n"        \
    "v = VarHandleOp() dtype=float shape=<2,4>\n w = Placeholder() dtype=float\n"                            \
    "set = AssignVariableOp(v, w)\n zero = int32[] 0\n any = int32[] -1\n"                                   \
    "list = TensorListFromTensor(x, any)\n loop = While(zero, n, h, list, v) cond=&Below body=&Cell\n"
#define THREE_ITEMS "x = float[3,1,2] 1 0 0 1 1 1; h = float[1,4] 0; "

static void a_layer_over_a_list_gives_what_it_would_item_by_item(void **state) {
    (void)state;
    const text_session opened = open_text_graph(RECURRENT, NULL);
    expect_run(opened, THREE_ITEMS "n = int32[] 0", "loop:2", "float[1,4] 0");
    expect_failure(opened, THREE_ITEMS "n = int32[] 1", "loop:2", TF_FAILED_PRECONDITION, "body/w");
    expect_run(opened, "w = float[2,4] iota", "^set", "");
    expect_run(opened, THREE_ITEMS "n = int32[] 2", "loop:2", "float[1,4] 6 6 8 0");
    expect_run(opened, THREE_ITEMS "n = int32[] 3", "loop:2", "float[1,4] 11 12 16 1");
    expect_failure(opened, THREE_ITEMS "n = int32[] 4", "loop:2", TF_INVALID_ARGUMENT, "body/item");
    expect_run(opened, "x = float[2,2,2] 1 0 0 1 1 1 2 0; h = float[2,4] 0; n = int32[] 2", "loop:2",
               "float[2,4] 6 7 10 1 6 7 10 0");
    /* Too many rows, and an addend that is broadcast. */
    expect_run(opened, "w = float[2,4] 1", "^set", "");
    expect_run(opened, "x = float[2,20,2] 0; h = float[4] -5; n = int32[] 2", "loop:2",
               "float[20,4] 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 "
               "1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0 1 0 0 0");
    expect_run(opened, "x = float[2,1,4] 1; h = float[1,4] 7; n = int32[] 0", "loop:2", "float[1,4] 7");
    expect_failure(opened, "x = float[2,1,4] 1; h = float[1,4] 7; n = int32[] 1", "loop:2",
                   TF_INVALID_ARGUMENT, "body/p");
    close_text_graph(opened);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(invariant_work_is_done_once_or_not_at_all),
        cmocka_unit_test(so_is_that_of_a_condition),
        cmocka_unit_test(an_inner_loop_does_it_each_time_that_it_starts),
        cmocka_unit_test(a_branch_that_is_taken_late_still_has_its_work_done),
        cmocka_unit_test(stateful_work_is_done_in_every_iteration),
        cmocka_unit_test(invariant_work_fails_only_a_loop_that_gets_to_it),
        cmocka_unit_test(a_dataflow_loop_may_be_dead),
        cmocka_unit_test(a_condition_that_reads_a_variable_reads_it_in_every_iteration),
        cmocka_unit_test(a_layer_over_a_list_gives_what_it_would_item_by_item),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
