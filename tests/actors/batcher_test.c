/* Batches of steps, by troupe_batching.h, and of calls, by BatchFunction. */
#include "tests/support/text_model.h"
#include "troupe_batching.h"

#include "base/memory.h"

/* ---- The op "Tap" doubles, fails on a negative number, and notes each run's size ---- */

static struct {
    latch entered, opened; /* every run waits for the first opening */
    int64_t counts[16];
} tap;

static void run_tap(void *state, const troupe_invocation *call, TF_Status *status) {
    (void)state;
    const TF_Tensor *x = call->inputs[0];
    const int64_t count = TF_TensorElementCount(x), dims[] = {TF_Dim(x, 0), TF_Dim(x, 1)};
    pthread_mutex_lock(&tap.entered.lock);
    tap.counts[tap.entered.count++] = count;
    pthread_cond_broadcast(&tap.entered.raised);
    pthread_mutex_unlock(&tap.entered.lock);
    latch_wait(&tap.opened, 1);
    call->outputs[0] = TF_AllocateTensor(TF_FLOAT, dims, 2, TF_TensorByteSize(x));
    for (int64_t i = 0; i < count; i++) {
        const float value = ((const float *)TF_TensorData(x))[i];
        ((float *)TF_TensorData(call->outputs[0]))[i] = 2 * value;
        if (value < 0) TF_SetStatus(status, TF_OUT_OF_RANGE, "negative");
    }
}

static const char graph[] = "x = Placeholder() dtype=float\n y = Tap(x)\n size = Size(y)\n"
                            "v = VarHandleOp() dtype=float shape=<...> shared_name='v'\n"
                            "write = AssignVariableOp(v, x)\n written = Identity(y, ^write)\n"
                            "queue = FIFOQueueV2() component_types=[float]\n"
                            "never = QueueDequeueV2(queue) component_types=[float]";

typedef struct {
    troupe_value fetch;
    latch done;
} request;

typedef struct {
    troupe_model *model;
    troupe_batcher *batcher;
    const char *fetch;
    request first;
} bench;

/* Its feed counts up from `value`. */
static void start(const bench *self, request *out, int64_t rows, int64_t width, float value,
                  troupe_step step) {
    *out = (request){{self->fetch}, LATCH};
    TF_Tensor *x =
        TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, width}, 2, (size_t)(rows * width) * sizeof(float));
    for (int i = 0; i < rows * width; i++) ((float *)TF_TensorData(x))[i] = value + (float)i;
    step.feeds = &(troupe_value){"x", x};
    step.fetches = &out->fetch;
    step.feed_count = step.fetch_count = 1;
    troupe_start_batched(self->batcher, &step, latch_done, &out->done);
    TF_DeleteTensor(x);
}

static void expect(request *self, TF_Code code, const char *want) {
    latch_wait(&self->done, 1);
    assert_int_equal(self->done.code, code);
    if (want)
        expect_tensors(&self->fetch.tensor, 1, want);
    else
        TF_DeleteTensor(self->fetch.tensor);
}

/* Its first request is alone, so it starts at once, and then is held. Nothing here waits out a timeout. */
static void open_bench(bench *self, const char *fetch, troupe_batching options, TF_Status *status) {
    troupe_register_op(&(troupe_op){"Tap", "x: float", "y: float", .kernel = {run_tap}}, NULL);
    tap.entered = tap.opened = (latch)LATCH;
    if (!options.timeout_us) options.timeout_us = INT64_MAX;
    options.concurrency = 1;
    *self = (bench){open_text_model(graph, options_of_text("")), .fetch = fetch};
    self->batcher = troupe_batcher_new(self->model, &options, status);
    assert_status(status, TF_OK, "");
    start(self, &self->first, 1, 1, 7, (troupe_step){0});
    if (!tr_streq(fetch, "never")) latch_wait(&tap.entered, 1);
}

static void release(bench *self) {
    latch_raise(&tap.opened);
    expect(&self->first, TF_OK, NULL);
}

static void close_bench(bench *self) {
    troupe_batcher_delete(self->batcher);
    troupe_close(self->model);
}

static void a_batch_waits_for_as_many_as_there_were(void **state) {
    bench self;
    request a, b, c;
    open_bench(&self, "y", (troupe_batching){0}, *state);
    start(&self, &a, 2, 2, 1, (troupe_step){0});
    start(&self, &b, 1, 2, 10, (troupe_step){0});
    release(&self);
    start(&self, &c, 1, 2, 20, (troupe_step){0});
    expect(&a, TF_OK, "float[2,2] 2 4 6 8");
    expect(&b, TF_OK, "float[1,2] 20 22");
    expect(&c, TF_OK, "float[1,2] 40 42");
    assert_int_equal(latch_count(&tap.entered), 2);
    assert_int_equal(tap.counts[1], 8);
    close_bench(&self);
}

static void other_shapes_go_apart_unless_padded(void **state) {
    for (int pads = 0; pads < 2; pads++) {
        bench self;
        request a, b;
        open_bench(&self, "y",
                   (troupe_batching){.timeout_us = -1,
                                     .allowed_batch_sizes = (int64_t[]){1, 4},
                                     .allowed_batch_size_count = 2,
                                     .pad_variable_length_inputs = pads},
                   *state);
        start(&self, &a, 2, 2, 1, (troupe_step){0});
        start(&self, &b, 1, 3, 10, (troupe_step){0});
        release(&self);
        expect(&a, TF_OK, pads ? "float[2,3] 2 4 2 6 8 2" : "float[2,2] 2 4 6 8");
        expect(&b, TF_OK, "float[1,3] 20 22 24");
        assert_int_equal(tap.counts[1], pads ? 4 * 3 : 4 * 2);
        close_bench(&self);
    }
}

static void a_failed_batch_runs_alone_unless_it_writes(void **state) {
    const struct {
        const char *fetch, *good;
        float value;
        TF_Code good_code, other_code;
    } cases[] = {
        {"y", "float[2,1] 2 4", -1, TF_OK, TF_OUT_OF_RANGE},
        {"size", "int32[] 2", 1, TF_OK, TF_OK}, /* it has no rows */
        {"written", NULL, -1, TF_OUT_OF_RANGE, TF_OUT_OF_RANGE},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        bench self;
        request good, other;
        open_bench(&self, cases[i].fetch, (troupe_batching){.timeout_us = -1}, *state);
        start(&self, &good, 2, 1, 1, (troupe_step){0});
        start(&self, &other, 1, 1, cases[i].value, (troupe_step){0});
        release(&self);
        expect(&good, cases[i].good_code, cases[i].good);
        expect(&other, cases[i].other_code, NULL);
        assert_int_equal(tap.counts[1], 3);
        close_bench(&self);
    }
}

static void waiting_is_bounded_and_can_be_ended(void **state) {
    bench self;
    request expired, cancelled, left, refused;
    troupe_cancellation *cancellation = troupe_cancellation_new();
    open_bench(&self, "never", (troupe_batching){.max_batch_size = 2, .max_enqueued_batches = 1}, *state);
    start(&self, &expired, 1, 1, 0, (troupe_step){.timeout_ms = 1});
    expect(&expired, TF_DEADLINE_EXCEEDED, NULL);
    start(&self, &cancelled, 1, 1, 0, (troupe_step){.cancel = cancellation});
    start(&self, &left, 1, 1, 0, (troupe_step){0});
    start(&self, &refused, 1, 1, 0, (troupe_step){0});
    expect(&refused, TF_UNAVAILABLE, NULL);
    troupe_cancel(cancellation);
    expect(&cancelled, TF_CANCELLED, NULL);
    close_bench(&self);
    expect(&left, TF_CANCELLED, NULL);
    expect(&self.first, TF_CANCELLED, NULL);
    troupe_cancellation_delete(cancellation);

    troupe_check_batching(
        &(troupe_batching){.allowed_batch_sizes = (int64_t[]){2, 2}, .allowed_batch_size_count = 2}, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "rise");
}

/* ---- BatchFunction ---- */

#define BATCHED(name, function, input)                                                                       \
    name " = BatchFunction(" input ", factor) f=&" function                                                  \
         " Tin=[float] Tcaptured=[float] Tout=[float, int32] num_batch_threads=1 "                           \
         "max_batch_size=8 batch_timeout_micros=1000\n"

/* Each row also tells how many its batch had. */
static const char calls[] =
    "def Scale(x: float, factor: float) -> (y: float, rows: int32) {\n"
    "  checked = CheckNumerics(x) message='bad'\n y = Mul(checked, factor)\n"
    "  shape = Shape(x)\n size = Size(x)\n rows = Fill(shape, size)\n}\n"
    "def Wait(x: float, factor: float) -> (y: float, rows: int32) {\n"
    "  queue = FIFOQueueV2() component_types=[float]\n y = QueueDequeueV2(queue) component_types=[float]\n"
    "  rows = Shape(x)\n}\n"
    "factor = float[1] 10\n p = Placeholder() dtype=float\n q = Placeholder() dtype=float\n"
    "r = Placeholder() dtype=float\n" BATCHED("a", "Scale", "p") BATCHED("b", "Scale", "q")
        BATCHED("c", "Scale", "r") BATCHED("d", "Wait", "p") BATCHED("e", "Wait", "q");

static void calls_of_one_function_are_joined(void **state) {
    static const char feeds[] = "p = float[1] 1; q = float[2] 2 3; r = float[3] 4 5 6";
    int joined = 0;
    for (uint64_t seed = 0; seed < 20; seed++) {
        const text_session opened = open_seeded_text_graph(calls, "operation_timeout_in_ms: 1000", seed);
        TF_Tensor *results[4];
        assert_int_equal(run_text(opened, feeds, "a, b, c, c:1", results, *state), 4);
        assert_status(*state, TF_OK, "");
        expect_tensors(results, 3, "float[1] 10; float[2] 20 30; float[3] 40 50 60");
        joined += *(const int32_t *)TF_TensorData(results[3]) > 3;
        TF_DeleteTensor(results[3]);
        expect_failure(opened, "p = float[1] 1; q = float[1] nan; r = float[1] 2", "a, b, c",
                       TF_INVALID_ARGUMENT, "bad");
        expect_failure(opened, feeds, "d, e", TF_DEADLINE_EXCEEDED, "");
        expect_run(opened, feeds, "a", "float[1] 10");
        close_text_graph(opened);
    }
    assert_true(joined > 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_batch_waits_for_as_many_as_there_were),
        cmocka_unit_test(other_shapes_go_apart_unless_padded),
        cmocka_unit_test(a_failed_batch_runs_alone_unless_it_writes),
        cmocka_unit_test(waiting_is_bounded_and_can_be_ended),
        cmocka_unit_test(calls_of_one_function_are_joined),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
