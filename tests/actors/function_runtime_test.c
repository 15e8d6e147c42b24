/* The function runtimes of troupe.h, and programs' own kernels. */
#include "proto/schema/graph.pb-c.h"
#include "tests/support/text_model.h"

#include <stdlib.h>

static const char library[] =
    "def Blocked(a: float) -> (b: float) {\n b = Gate(a)\n}\n"
    "def Count(a: float) -> (sum: float) {\n v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"
    " set = AssignVariableOp(v, a)\n sum = ReadVariableOp(v, ^set) dtype=float\n}\n"
    "def Peek(a: float) -> (sum: float) {\n v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"
    " sum = ReadVariableOp(v) dtype=float\n}\n"
    "def Wait(a: float) -> (b: float) {\n q = FIFOQueueV2() component_types=[float]\n"
    " b = QueueDequeueV2(q) component_types=[float]\n}\n";

static const char x_times_two[] = "library { function { signature { name: 'XTimesTwo' input_arg { name: 'x' "
                                  "type_attr: 'T' } output_arg { name: 'y' type_attr: 'T' }"
                                  " attr { name: 'T' type: 'type' } } node_def { name: 'y' op: 'AddV2' "
                                  "input: 'x' input: 'x' attr { key: 'T' value { placeholder: 'T' } } }"
                                  " ret { key: 'y' value: 'y:z:0' } } }";

/* Takes the options. */
static troupe_runtime *open_with(TF_SessionOptions *options, int pool_threads, TF_Status *status) {
    TF_Graph *graph = TF_NewGraph();
    import_text_graph(graph, library);
    TF_Buffer *polymorphic = message_of_text(&tensorflow__graph_def__descriptor, x_times_two);
    TF_ImportGraphDefOptions *import = TF_NewImportGraphDefOptions();
    TF_GraphImportGraphDef(graph, polymorphic, import, status);

    troupe_runtime *runtime = troupe_runtime_new(graph, options, pool_threads, status);
    assert_status(status, TF_OK, "");
    TF_DeleteSessionOptions(options);
    TF_DeleteImportGraphDefOptions(import);
    TF_DeleteBuffer(polymorphic);
    TF_DeleteGraph(graph);
    return runtime;
}

static troupe_runtime *open_runtime(int pool_threads, TF_Status *status) {
    return open_with(options_of_text(THREE_DEVICES), pool_threads, status);
}

static troupe_handle doubler(troupe_runtime *runtime, const char *type, const char *device,
                             TF_Status *status) {
    char *text = tr_format("attr { key: 'T' value { type: %s } }", type);
    TF_Buffer *attrs = message_of_text(&tensorflow__name_attr_list__descriptor, text);
    const troupe_handle handle = troupe_instantiate(runtime, "XTimesTwo", attrs, device, status);
    TF_DeleteBuffer(attrs);
    free(text);
    return handle;
}

static void start(troupe_runtime *runtime, troupe_function_call call, float x, TF_Tensor **result,
                  latch *done) {
    TF_Tensor *argument = float_scalar(x);
    call.arguments = &argument;
    call.results = result;
    call.argument_count = call.result_count = 1;
    troupe_call(runtime, &call, latch_done, done);
    TF_DeleteTensor(argument);
}

/* Gives minus the code for a failure. */
static float call(troupe_runtime *runtime, troupe_handle handle, float x) {
    latch done = LATCH;
    TF_Tensor *result = NULL;
    start(runtime, (troupe_function_call){handle}, x, &result, &done);
    latch_wait(&done, 1);
    return done.code ? -(float)done.code : take_float(result);
}

static void handles_are_canonical_and_counted(void **state) {
    troupe_runtime *runtime = open_runtime(0, *state);
    const troupe_handle handle = doubler(runtime, "DT_FLOAT", "/cpu:1", *state);
    assert_int_equal(doubler(runtime, "DT_FLOAT", "/job:localhost/replica:0/task:0/device:CPU:1", *state),
                     handle);
    assert_int_not_equal(doubler(runtime, "DT_INT32", "/cpu:1", *state), handle);
    assert_int_not_equal(doubler(runtime, "DT_FLOAT", "/cpu:2", *state), handle);
    uint64_t local = 0;
    assert_true(tr_ends_with(troupe_handle_device(runtime, handle, &local, *state), "CPU:1") && local);
    const troupe_handle anywhere = doubler(runtime, "DT_FLOAT", NULL, *state);
    assert_string_equal(troupe_handle_device(runtime, anywhere, NULL, *state), "");
    assert_true(call(runtime, anywhere, 4) == 8);
    troupe_release(runtime, handle, *state);
    assert_true(call(runtime, handle, 3) == 6);
    troupe_release(runtime, handle, *state);
    assert_true(call(runtime, handle, 3) == -TF_INVALID_ARGUMENT);
    troupe_release(runtime, handle, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "has been released");
    assert_int_equal(troupe_instantiate(runtime, "Absent", NULL, "/cpu:0", *state), 0);
    assert_status(*state, TF_NOT_FOUND, "Absent");
    troupe_runtime_delete(runtime);
}

static const TF_Tensor *frame_argument(void *tensors, int index) {
    return ((TF_Tensor **)tensors)[index];
}

static void frame_result(void *tensors, int index, TF_Tensor *result) {
    ((TF_Tensor **)tensors)[1 + index] = result;
}

static void count_and_run(void *calls, void (*work)(void *), void *argument) {
    latch_raise(calls);
    work(argument);
}

static void a_call_may_use_a_frame_and_a_runner(void **state) {
    troupe_runtime *runtime = open_runtime(0, *state);
    latch done = LATCH, calls = LATCH;
    TF_Tensor *tensors[] = {float_scalar(5), NULL};
    troupe_call(
        runtime,
        &(troupe_function_call){doubler(runtime, "DT_FLOAT", "/cpu:0", *state),
                                .frame = &(troupe_call_frame){1, frame_argument, frame_result, tensors},
                                .runner = count_and_run, .runner_context = &calls},
        latch_done, &done);
    latch_wait(&done, 1);
    assert_true(take_float(tensors[1]) == 2 * take_float(tensors[0]));
    assert_true(latch_count(&calls) >= 1);
    troupe_runtime_delete(runtime);
}

static void a_clone_has_the_functions_but_not_the_state(void **state) {
    troupe_runtime *runtime = open_runtime(0, *state), *clone = troupe_runtime_clone(runtime, *state);
    assert_true(call(runtime, troupe_instantiate(runtime, "Count", NULL, "/cpu:0", *state), 4) == 4);
    assert_true(call(runtime, troupe_instantiate(runtime, "Peek", NULL, "/cpu:0", *state), 0) == 4);
    troupe_runtime_delete(runtime);
    assert_true(call(clone, troupe_instantiate(clone, "Peek", NULL, "/cpu:0", *state), 0) ==
                -TF_FAILED_PRECONDITION);
    latch done = LATCH;
    TF_Tensor *result = NULL;
    start(clone, (troupe_function_call){troupe_instantiate(clone, "Wait", NULL, "/cpu:1", *state)}, 0,
          &result, &done);
    troupe_runtime_delete(clone);
    latch_wait(&done, 1);
    assert_int_equal(done.code, TF_CANCELLED);
}

static void tensors_go_between_devices_whoever_comes_first(void **state) {
    troupe_runtime *runtime = open_runtime(0, *state);
    TF_DeviceList *devices = troupe_runtime_devices(runtime, *state);
    troupe_transfer transfer = {"/cpu:1", "/cpu:2", "pair", TF_DeviceListIncarnation(devices, 1, *state)};
    TF_Tensor *sent[] = {float_scalar(1), float_scalar(2), float_scalar(3)}, *first[2], *second[2];
    latch done = LATCH;
    troupe_receive(runtime, &transfer, first, 2, latch_done, &done);
    troupe_send(runtime, &transfer, sent, 2, *state);
    troupe_send(runtime, &transfer, sent + 1, 2, *state);
    troupe_receive(runtime, &transfer, second, 2, latch_done, &done);
    latch_wait(&done, 2);
    expect_tensors(first, 2, "float[] 1; float[] 2");
    expect_tensors(second, 2, "float[] 2; float[] 3");
    troupe_receive(runtime, &transfer, first, 2, latch_done, &done);
    transfer.incarnation++;
    troupe_send(runtime, &transfer, sent, 2, *state);
    assert_status(*state, TF_ABORTED, "incarnation");
    for (int i = 0; i < 3; i++) TF_DeleteTensor(sent[i]);
    TF_DeleteDeviceList(devices);
    troupe_runtime_delete(runtime);
    latch_wait(&done, 3);
    assert_int_equal(done.code, TF_CANCELLED);
}

typedef struct {
    pthread_t thread;
    troupe_runtime *runtime;
    troupe_handle handle;
    latch *done;
    TF_Tensor *result;
} client;

static void *start_doubling(void *argument) {
    client *self = argument;
    start(self->runtime, (troupe_function_call){self->handle}, 21, &self->result, self->done);
    return NULL;
}

static void block_the_default_pool_once(TF_Status *status) {
    gate *held = use_gate(0);
    troupe_runtime *runtime = open_runtime(1, status);
    latch blocked_done = LATCH, done = LATCH;
    TF_Tensor *passed = NULL;
    start(runtime, (troupe_function_call){troupe_instantiate(runtime, "Blocked", NULL, "/cpu:0", status)}, 1,
          &passed, &blocked_done);
    latch_wait(&held->entered, 1);
    const troupe_handle handle = doubler(runtime, "DT_FLOAT", "/cpu:0", status);
    assert_status(status, TF_OK, "");
    client clients[4];
    for (int i = 0; i < 4; i++) {
        clients[i] = (client){.runtime = runtime, .handle = handle, .done = &done};
        assert_int_equal(pthread_create(&clients[i].thread, NULL, start_doubling, &clients[i]), 0);
    }
    for (int i = 0; i < 4; i++) pthread_join(clients[i].thread, NULL);
    /* A later call on a runner of its own goes the same way, so once it is over the four have been handed
     * out. */
    latch calls = LATCH;
    TF_Tensor *overtaker = NULL;
    start(runtime, (troupe_function_call){handle, .runner = count_and_run, .runner_context = &calls}, 1,
          &overtaker, &blocked_done);
    latch_wait(&blocked_done, 1);
    assert_int_equal(latch_count(&done), 0);
    latch_raise(&held->opened);
    latch_wait(&done, 4);
    latch_wait(&blocked_done, 2);
    for (int i = 0; i < 4; i++) assert_true(take_float(clients[i].result) == 42);
    assert_true(take_float(passed) == 1 && take_float(overtaker) == 2);
    assert_string_equal(held->thread, "troupe-function");
    troupe_runtime_delete(runtime);
}

static void a_blocked_default_pool_holds_up_runs_but_not_instantiation(void **state) {
    for (int round = 0; round < 1000; round++) block_the_default_pool_once(*state);
}

static void *instantiate_and_double(void *argument) {
    client *self = argument;
    self->handle = doubler(self->runtime, "DT_FLOAT", "/job:worker/task:0", NULL);
    return start_doubling(self);
}

static void a_function_runs_in_another_process_for_callers_that_race(void **state) {
    TF_Buffer *definition = message_of_text(
        &tensorflow__server_def__descriptor,
        "cluster { job { name: 'worker' tasks { key: 0 value: '127.0.0.1:0' } } } job_name: 'worker'");
    TF_Server *server = TF_NewServer(definition->data, definition->length, *state);
    TF_ServerStart(server, *state);
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetTarget(options, TF_ServerTarget(server));
    troupe_runtime *runtime = open_with(options, 0, *state);
    latch done = LATCH;
    client clients[4];
    for (int i = 0; i < 4; i++) {
        clients[i] = (client){.runtime = runtime, .done = &done};
        assert_int_equal(pthread_create(&clients[i].thread, NULL, instantiate_and_double, &clients[i]), 0);
    }
    for (int i = 0; i < 4; i++) pthread_join(clients[i].thread, NULL);
    latch_wait(&done, 4);
    for (int i = 0; i < 4; i++)
        assert_true(clients[i].handle == clients[0].handle && take_float(clients[i].result) == 42);
    assert_true(
        tr_starts_with(troupe_handle_device(runtime, clients[0].handle, NULL, *state), "/job:worker"));
    assert_true(call(runtime, doubler(runtime, "DT_FLOAT", NULL, *state), 4) == 8);
    troupe_runtime_delete(runtime);
    TF_DeleteServer(server);
    TF_DeleteBuffer(definition);
}

static void a_symbolic_gradient_is_a_call(void **state) {
    (void)state;
    const text_session opened =
        open_text_graph("def Cube(a: float) -> (c: float) {\n b = Square(a)\n c = Mul(a, b)\n}\n"
                        "x = Placeholder() dtype=float\n one = float[] 1\n dx = SymbolicGradient(x, one) "
                        "f=&Cube Tout=[float]",
                        NULL);
    expect_run(opened, "x = float[] 2", "dx", "float[] 12");
    close_text_graph(opened);
}

static void *read_scale(void *context, TF_Operation *node, TF_Status *status) {
    (void)context;
    float *scale = malloc(sizeof *scale);
    TF_OperationGetAttrFloat(node, "scale", scale, status);
    return scale;
}

static void run_scale(void *scale, const troupe_invocation *invocation, TF_Status *status) {
    const float x = *(const float *)TF_TensorData(invocation->inputs[0]);
    if (x < 0) TF_SetStatus(status, TF_OUT_OF_RANGE, "negative");
    if (x > 0) invocation->outputs[0] = float_scalar(x * *(float *)scale);
}

static const troupe_kernel *replace_neg(void *kernel, TF_Operation *node) {
    return tr_streq(TF_OperationOpType(node), "Neg") ? kernel : NULL;
}

static void a_program_brings_its_own_ops_and_kernels(void **state) {
    troupe_op op = {"Scale", "x: float", "y: float", "scale: float = 3.0",
                    .kernel = {run_scale, read_scale, free}};
    troupe_register_op(&op, *state);
    troupe_register_op(&op, *state);
    assert_status(*state, TF_ALREADY_EXISTS, "Scale");
    troupe_register_op(&(troupe_op){"Odd", "x: T", .kernel = op.kernel}, *state);
    assert_int_not_equal(TF_GetCode(*state), TF_OK);
    TF_SessionOptions *options = TF_NewSessionOptions();
    troupe_kernel tenfold = {run_scale, .context = &(float){10}};
    troupe_set_kernel_creator(options, replace_neg, &tenfold);
    troupe_model *model = open_text_model(
        "x = Placeholder() dtype=float\n a = Scale(x)\n b = Scale(a) scale=2.0\n y = Neg(b)", options);
    expect_run(session_of(model), "x = float[] 1", "y", "float[] 60");
    expect_failure(session_of(model), "x = float[] -1", "y", TF_OUT_OF_RANGE, "node 'a' (Scale): negative");
    expect_failure(session_of(model), "x = float[] 0", "y", TF_INTERNAL, "did not set output 0");
    troupe_close(model);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(handles_are_canonical_and_counted),
        cmocka_unit_test(a_call_may_use_a_frame_and_a_runner),
        cmocka_unit_test(a_clone_has_the_functions_but_not_the_state),
        cmocka_unit_test(tensors_go_between_devices_whoever_comes_first),
        cmocka_unit_test(a_blocked_default_pool_holds_up_runs_but_not_instantiation),
        cmocka_unit_test(a_function_runs_in_another_process_for_callers_that_race),
        cmocka_unit_test(a_symbolic_gradient_is_a_call),
        cmocka_unit_test(a_program_brings_its_own_ops_and_kernels),
    };
    use_gate(1);
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
