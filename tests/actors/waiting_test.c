/* Steps that wait for each other at accumulators, staging areas, barriers, mutexes and readers. */
#include "tests/support/text_model.h"

#define CONSTANTS "zero = int64[] 0\n one = int32[] 1\n two = int32[] 2\n x = float[] 3\n"

typedef struct {
    latch done;
    troupe_value out;
} pending;

/* The step may not have reached its device when this returns. No test depends on that. */
static void start(troupe_model *model, const char *fetch, pending *self) {
    *self = (pending){LATCH, {fetch}};
    troupe_start(model, &(troupe_step){.fetches = &self->out, .fetch_count = 1}, latch_done, &self->done);
}

static void expect_outcome(pending *self, TF_Code code, const char *want) {
    latch_wait(&self->done, 1);
    assert_int_equal(self->done.code, code);
    if (want) expect_tensors(&self->out.tensor, 1, want);
}

static void expect_timeout(troupe_model *model, const char *target, TF_Status *status) {
    troupe_run(model, &(troupe_step){.targets = &target, .target_count = 1, .timeout_ms = 5}, status);
    assert_int_equal(TF_GetCode(status), TF_DEADLINE_EXCEEDED);
}

static void a_take_waits_for_enough_gradients(void **state) {
    troupe_model *model =
        open_text_model(CONSTANTS "a = ResourceConditionalAccumulator() dtype=float shape=<>\n"
                                  "apply = ResourceAccumulatorApplyGradient(a, zero, x)\n"
                                  "y = ResourceAccumulatorTakeGradient(a, two) dtype=float",
                        NULL);
    pending take;
    expect_run(session_of(model), "", "^apply", "");
    expect_timeout(model, "y", *state);
    start(model, "y", &take);
    expect_run(session_of(model), "x = float[] 5", "^apply", "");
    expect_outcome(&take, TF_OK, "float[] 4");
    start(model, "y", &take);
    TF_CloseSession(troupe_session(model), *state);
    expect_outcome(&take, TF_CANCELLED, NULL);
    troupe_close(model);
}

static void a_full_staging_area_holds_up_its_givers(void **state) {
    troupe_model *model =
        open_text_model(CONSTANTS "put = Stage(x) capacity=1 shared_name='s'\n sent = Identity(x, ^put)\n"
                                  "y = Unstage() capacity=1 shared_name='s' dtypes=[float]",
                        NULL);
    pending put;
    expect_timeout(model, "y", *state);
    expect_run(session_of(model), "x = float[] 1", "^put", "");
    expect_timeout(model, "put", *state);
    start(model, "sent", &put);
    expect_run(session_of(model), "", "y", "float[] 1");
    expect_run(session_of(model), "", "y", "float[] 3");
    expect_outcome(&put, TF_OK, "float[] 3");
    troupe_close(model);
}

static void a_barrier_gives_a_key_once_it_is_complete(void **state) {
    troupe_model *model =
        open_text_model(CONSTANTS "b = Barrier() component_types=[float, float] shapes=[<>, <>]\n"
                                  "key = string[1] 'k'\n value = float[1] 7\n"
                                  "first = BarrierInsertMany(b, key, value) component_index=0\n"
                                  "second = BarrierInsertMany(b, key, value) component_index=1\n"
                                  "y = BarrierTakeMany(b, one) component_types=[float, float]",
                        NULL);
    pending take;
    expect_run(session_of(model), "", "^first", "");
    expect_timeout(model, "y", *state);
    start(model, "y:1", &take);
    expect_run(session_of(model), "", "^second", "");
    expect_outcome(&take, TF_OK, "string[1] 'k'");
    troupe_close(model);
}

#define CRITICAL                                                                                             \
    CONSTANTS "m = MutexV2()\n lock = MutexLock(m)\n v = VarHandleOp() dtype=float shape=<>\n"               \
              "set = AssignVariableOp(v, x)\n old = ReadVariableOp(v, ^lock) dtype=float\n more = "          \
              "AddV2(old, x) @/cpu:1\n"                                                                      \
              "write = AssignVariableOp(v, more)\n unlock = ConsumeMutexLock(lock, ^write)\n y = "           \
              "Identity(x, ^unlock)\n"

static void a_mutex_keeps_steps_apart(void **state) {
    (void)state;
    troupe_model *model = open_text_model(CRITICAL, options_of_text(THREE_DEVICES));
    pending steps[20];
    expect_run(session_of(model), "", "^set", "");
    for (int i = 0; i < 20; i++) start(model, "y", &steps[i]);
    for (int i = 0; i < 20; i++) expect_outcome(&steps[i], TF_OK, "float[] 3");
    expect_run(session_of(model), "", "old", "float[] 63");
    troupe_close(model);
}

static void a_step_that_fails_lets_go_of_its_mutex(void **state) {
    troupe_model *model = open_text_model(
        CRITICAL
        "go = FIFOQueueV2() component_types=[float]\n inside = FIFOQueueV2() component_types=[float]\n"
        "tell = QueueEnqueueV2(inside, x, ^lock)\n told = QueueDequeueV2(inside) component_types=[float]\n"
        "stuck = QueueDequeueV2(go, ^tell) component_types=[float]\n close = QueueCloseV2(go)\n"
        "never = ConsumeMutexLock(lock, ^stuck)\n held = Identity(x, ^never)",
        options_of_text(THREE_DEVICES));
    pending holder, other;
    expect_run(session_of(model), "", "^set", "");
    start(model, "held", &holder);
    expect_run(session_of(model), "", "^told", "");
    start(model, "y", &other);
    expect_timeout(model, "y", *state);
    expect_run(session_of(model), "", "^close", "");
    expect_outcome(&holder, TF_OUT_OF_RANGE, NULL);
    expect_outcome(&other, TF_OK, "float[] 3");
    troupe_close(model);
}

/* A shuffle visits the device without a node, here while a call is parked. */
static void a_reader_waits_for_a_name_while_a_pipeline_runs(void **state) {
    troupe_model *model = open_text_model(
        CONSTANTS
        "q = FIFOQueueV2() component_types=[string]\n name = string[] 'a'\n put = QueueEnqueueV2(q, name)\n"
        "r = IdentityReaderV2()\n y = ReaderReadV2(r, q)\n count = ReaderNumRecordsProducedV2(r)\n"
        "n = int64[] 1\n all = RangeDataset(zero, n, n) output_types=[int64] output_shapes=[<>]\n"
        "mixed = ShuffleDataset(all, n, n, n) output_types=[int64] output_shapes=[<>]\n"
        "only = DatasetToSingleElement(mixed) output_types=[int64] output_shapes=[<>]",
        NULL);
    pending reads[2];
    expect_timeout(model, "y", *state);
    for (int i = 0; i < 2; i++) start(model, "y", &reads[i]);
    expect_timeout(model, "y", *state);
    expect_run(session_of(model), "", "only", "int64[] 0");
    for (int i = 0; i < 2; i++) expect_run(session_of(model), "", "^put", "");
    for (int i = 0; i < 2; i++) expect_outcome(&reads[i], TF_OK, "string[] 'a'");
    expect_run(session_of(model), "", "count", "int64[] 2");
    troupe_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_take_waits_for_enough_gradients),
        cmocka_unit_test(a_full_staging_area_holds_up_its_givers),
        cmocka_unit_test(a_barrier_gives_a_key_once_it_is_complete),
        cmocka_unit_test(a_mutex_keeps_steps_apart),
        cmocka_unit_test(a_step_that_fails_lets_go_of_its_mutex),
        cmocka_unit_test(a_reader_waits_for_a_name_while_a_pipeline_runs),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
