/* A session's life: creating, extending, running, timing out, resetting and closing. */
#include "base/limits.h"
#include "tests/support/text_model.h"

#include <dirent.h>
#include <stdlib.h>

#define DOUBLING "x = Placeholder() dtype=float\n y = AddV2(x, x)\n"
#define STATE                                                                                                \
    "x = Placeholder() dtype=float\n"                                                                        \
    "v = VarHandleOp() dtype=float shape=<> shared_name='v'\n set = AssignVariableOp(v, x)\n"                \
    "add = AssignAddVariableOp(v, x)\n read = ReadVariableOp(v) dtype=float\n"                               \
    "w = VarHandleOp() dtype=float shape=<> shared_name='w' container='other'\n"                             \
    "set_w = AssignVariableOp(w, x)\n read_w = ReadVariableOp(w) dtype=float\n"                              \
    "q = FIFOQueueV2() component_types=[float]\n put = QueueEnqueueV2(q, x)\n"                               \
    "y = QueueDequeueV2(q) component_types=[float] @/cpu:0\n"

static void create_comes_once_and_first(void **state) {
    troupe_model *model = troupe_open(NULL, *state);
    run_with_options(model, 1, "", NULL, *state);
    assert_status(*state, TF_FAILED_PRECONDITION, "no graph");
    TF_Buffer *graph = graph_buffer_of_text(DOUBLING);
    troupe_create(model, graph, *state);
    assert_true(run_with_options(model, 1, "", NULL, *state) == 2);
    troupe_create(model, graph, *state);
    assert_status(*state, TF_ALREADY_EXISTS, "extend");
    TF_DeleteBuffer(graph);
    troupe_close(model);
}

static void extend(troupe_model *model, const char *text, TF_Status *status) {
    TF_Buffer *graph = graph_buffer_of_text(text);
    troupe_extend(model, graph, status);
    TF_DeleteBuffer(graph);
}

static void extend_is_all_or_nothing_and_may_happen_during_a_step(void **state) {
    troupe_model *model = open_text_model(STATE, NULL);
    latch done = LATCH;
    troupe_value out = {"y"};
    troupe_start(model, &(troupe_step){.fetches = &out, .fetch_count = 1}, latch_done, &done);
    extend(model, "fresh = Neg(x)\n read = Neg(x)", *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "read");
    assert_null(TF_GraphOperationByName(troupe_graph(model), "fresh"));
    extend(model,
           "def Minus(a: float) -> (b: float) {\n b = Neg(a)\n}\n fresh = Minus(x)\n again = "
           "QueueEnqueueV2(q, fresh)",
           *state);
    expect_run(session_of(model), "x = float[] 4", "^again", "");
    latch_wait(&done, 1);
    assert_true(take_float(out.tensor) == -4);
    troupe_close(model);
}

static void *add_many(void *model) {
    for (int i = 0; i < 500; i++) run_text(session_of(model), "x = float[] 1", "^add", NULL, NULL);
    return NULL;
}

static void many_threads_run_at_once(void **state) {
    (void)state;
    troupe_model *model = open_text_model(STATE, NULL);
    expect_run(session_of(model), "x = float[] 0", "^set", "");
    pthread_t threads[6];
    for (int i = 0; i < 6; i++) assert_int_equal(pthread_create(&threads[i], NULL, add_many, model), 0);
    for (int i = 0; i < 6; i++) pthread_join(threads[i], NULL);
    expect_run(session_of(model), "", "read", "float[] 3000");
    troupe_close(model);
}

static int made_kernels;

static const troupe_kernel *count_compiles(void *context, TF_Operation *node) {
    (void)context;
    made_kernels += strcmp(TF_OperationName(node), "y") == 0;
    return NULL;
}

static void one_plan_serves_any_order_and_the_cache_is_bounded(void **state) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    troupe_set_kernel_creator(options, count_compiles, NULL);
    troupe_model *model = open_text_model(
        "a = Placeholder() dtype=float\n b = Placeholder() dtype=float\n y = Sub(a, b)", options);
    expect_run(session_of(model), "a = float[] 5; b = float[] 3", "y, b", "float[] 2; float[] 3");
    expect_run(session_of(model), "b = float[] 1; a = float[] 9", "b, y", "float[] 1; float[] 8");
    assert_int_equal(made_kernels, 1);
    for (int i = 0; i < TR_MAX_CACHED_PLANS; i++) {
        char *text = tr_format("n%d = NoOp()", i), *target = tr_format("^n%d", i);
        extend(model, text, *state);
        expect_run(session_of(model), "", target, "");
        free(text);
        free(target);
    }
    expect_run(session_of(model), "a = float[] 5; b = float[] 3", "y, b", "float[] 2; float[] 3");
    assert_int_equal(made_kernels, 2);
    troupe_close(model);
}

static void misuse_gets_a_status(void **state) {
    const text_session opened = open_text_graph(DOUBLING "z = Strange(y)\n w = Stranger(z)", NULL);
    expect_failure(opened, "x = float[] 1; x = float[] 2", "y", TF_INVALID_ARGUMENT, "fed twice");
    expect_failure(opened, "x = int32[] 1", "y", TF_INVALID_ARGUMENT, "'x' must be fed float32");
    expect_failure(opened, "", "y", TF_INVALID_ARGUMENT, "node 'x'");
    expect_failure(opened, "x = float[] 1", "y:3", TF_OUT_OF_RANGE, "no output 3");
    expect_failure(opened, "x = float[] 1", "w", TF_UNIMPLEMENTED, "Strange (node 'z'), Stranger");
    TF_Tensor *result = NULL;
    TF_SessionRun(opened.session, NULL, NULL, NULL, 0, &(TF_Output){0}, &result, 1, NULL, 0, NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "NULL");
    TF_SessionRun(NULL, NULL, NULL, NULL, 0, NULL, NULL, 0, NULL, 0, NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "NULL");
    close_text_graph(opened);
}

static void an_expired_step_takes_nothing_from_a_queue(void **state) {
    troupe_model *model = open_text_model(STATE, options_of_text("operation_timeout_in_ms: 3600000"));
    run_with_options(model, 0, "timeout_in_ms: 5", NULL, *state);
    assert_status(*state, TF_DEADLINE_EXCEEDED, "5 ms");
    expect_run(session_of(model), "x = float[] 7", "^put", "");
    expect_run(session_of(model), "", "y", "float[] 7");
    troupe_close(model);
}

static void the_sessions_timeout_ends_an_endless_loop(void **state) {
    (void)state;
    static const char endless[] = "def Always(a: float) -> (yes: bool) {\n yes = bool[] 1\n}\n"
                                  "def Flip(a: float) -> (b: float) {\n b = Neg(a) @/cpu:1\n}\n"
                                  "x = Placeholder() dtype=float\n y = While(x) cond=&Always body=&Flip";
    const text_session sessions[] = {
        open_text_graph(endless, "allow_soft_placement: true operation_timeout_in_ms: 5"),
        open_text_graph(endless, THREE_DEVICES "operation_timeout_in_ms: 5"),
        open_seeded_text_graph(endless, THREE_DEVICES "operation_timeout_in_ms: 5", 3)};
    for (int i = 0; i < 3; i++) {
        expect_failure(sessions[i], "x = float[] 1", "y", TF_DEADLINE_EXCEEDED, "5 ms");
        close_text_graph(sessions[i]);
    }
}

static void close_cancels_live_and_later_steps(void **state) {
    troupe_model *model = open_text_model(STATE, NULL);
    expect_run(session_of(model), "x = float[] 7", "^put", "");
    expect_run(session_of(model), "", "y", "float[] 7");
    latch done = LATCH;
    troupe_value out = {"y"};
    troupe_start(model, &(troupe_step){.fetches = &out, .fetch_count = 1}, latch_done, &done);
    TF_CloseSession(troupe_session(model), *state);
    latch_wait(&done, 1);
    assert_int_equal(done.code, TF_CANCELLED);
    assert_null(out.tensor);
    expect_failure(session_of(model), "x = float[] 7", "^put", TF_CANCELLED, "closed");
    troupe_close(model);
}

static void reset_clears_containers_of_one_session_or_of_all(void **state) {
    troupe_model *models[] = {open_text_model(STATE, NULL), open_text_model(STATE, NULL)};
    for (int i = 0; i < 2; i++) expect_run(session_of(models[i]), "x = float[] 1", "^set, ^set_w", "");
    troupe_reset(models[0], NULL, 0, *state);
    expect_failure(session_of(models[0]), "", "read", TF_FAILED_PRECONDITION, "'v'");
    expect_run(session_of(models[0]), "", "read_w", "float[] 1");
    TF_Reset(NULL, (const char *[]){"other"}, 1, *state);
    for (int i = 0; i < 2; i++)
        expect_failure(session_of(models[i]), "", "read_w", TF_FAILED_PRECONDITION, "'w'");
    expect_run(session_of(models[1]), "", "read", "float[] 1");
    for (int i = 0; i < 2; i++) troupe_close(models[i]);
}

static void devices_are_listed_and_found_by_any_name(void **state) {
    troupe_model *model = open_text_model(DOUBLING, options_of_text(THREE_DEVICES));
    TF_DeviceList *list = TF_SessionListDevices(troupe_session(model), *state);
    assert_int_equal(TF_DeviceListCount(list), 3);
    assert_string_equal(TF_DeviceListName(list, 2, *state), "/job:localhost/replica:0/task:0/device:CPU:2");
    assert_string_equal(TF_DeviceListType(list, 2, *state), "CPU");
    assert_true(TF_DeviceListMemoryBytes(list, 0, *state) > 0);
    assert_int_not_equal(TF_DeviceListIncarnation(list, 0, *state),
                         TF_DeviceListIncarnation(list, 1, *state));
    assert_null(TF_DeviceListName(list, 3, *state));
    assert_int_equal(troupe_find_device(model, TF_DeviceListName(list, 2, *state), *state), 2);
    assert_int_equal(troupe_find_device(model, "/cpu:1", *state), 1);
    assert_int_equal(troupe_find_device(model, "/job:localhost", *state), 0);
    assert_int_equal(troupe_find_device(model, "/gpu:0", *state), -1);
    assert_status(*state, TF_INVALID_ARGUMENT, "device:CPU:2");
    TF_DeleteDeviceList(list);
    troupe_close(model);
}

static void steps_run_on_the_pool_that_is_asked_for(void **state) {
    static const char gated[] = "x = Placeholder() dtype=float\n y = Gate(x)";
    const gate *seen = use_gate(1);
    pthread_setname_np(pthread_self(), "the-caller");
    troupe_model *model = open_text_model(
        gated, options_of_text("use_per_session_threads: true intra_op_parallelism_threads: 1"));
    run_with_options(model, 1, "", NULL, *state);
    assert_string_equal(seen->thread, "troupe-session");
    assert_int_equal(seen->threads, 1);
    troupe_close(model);
    model = open_text_model(
        gated, options_of_text("session_inter_op_thread_pool { num_threads: 1 }"
                               "session_inter_op_thread_pool { num_threads: 2 global_name: 'ours' }"));
    run_with_options(model, 1, "inter_op_thread_pool: 1", NULL, *state);
    assert_string_equal(seen->thread, "ours");
    run_with_options(model, 1, "inter_op_thread_pool: -1", NULL, *state);
    assert_string_equal(seen->thread, "the-caller");
    run_with_options(model, 1, "inter_op_thread_pool: 2", NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "from -1 to 1");
    TF_SessionOptions *clashing =
        options_of_text("session_inter_op_thread_pool { num_threads: 3 global_name: 'ours' }");
    assert_null(TF_NewSession(troupe_graph(model), clashing, *state));
    assert_status(*state, TF_INVALID_ARGUMENT, "has 2 threads");
    TF_DeleteSessionOptions(clashing);
    troupe_close(model);
}

static void a_tensor_is_kept_only_if_its_handle_is_fetched(void **state) {
    const text_session opened = open_text_graph(
        DOUBLING "h = GetSessionHandle(y)\n h2 = GetSessionHandleV2(y)\n"
                 "name = Placeholder() dtype=string\n got = GetSessionTensor(name) dtype=float\n"
                 "drop = DeleteSessionTensor(name)",
        NULL);
#define HANDLE(n) "string[] 'h;" #n ";/job:localhost/replica:0/task:0/device:CPU:0'"
    expect_run(opened, "x = float[] 1", "^h", "");
    expect_failure(opened, "name = " HANDLE(0), "got", TF_INVALID_ARGUMENT, "keeps no tensor");
    expect_run(opened, "x = float[] 2", "h", HANDLE(1));
    expect_run(opened, "name = " HANDLE(1), "got", "float[] 4");
    expect_run(opened, "name = " HANDLE(1), "^drop", "");
    expect_failure(opened, "name = " HANDLE(1), "got", TF_INVALID_ARGUMENT, "keeps no tensor");
    TF_Tensor *handle = NULL, *result = NULL;
    run_text(opened, "x = float[] 3", "h2", &handle, *state);
    const TF_Output x = text_output(opened, "x"), y = text_output(opened, "y");
    TF_SessionRun(opened.session, NULL, &x, &handle, 1, &y, &result, 1, NULL, 0, NULL, *state);
    assert_true(take_float(result) == 12);
    TF_DeleteTensor(handle);
    close_text_graph(opened);
}

static void a_steps_resources_die_with_it_even_if_it_fails(void **state) {
    const text_session opened =
        open_text_graph("x = Placeholder() dtype=float\n most = int32[] 4\n"
                        "s = StackV2(most) elem_type=float\n push = StackPushV2(s, x)\n"
                        "bad = CheckNumerics(push) message='stop'\n"
                        "given = Placeholder() dtype=resource\n pop = StackPopV2(given) elem_type=float",
                        NULL);
    expect_failure(opened, "x = float[] nan", "bad", TF_INVALID_ARGUMENT, "stop");
    TF_Tensor *handle = NULL, *result = NULL;
    run_text(opened, "x = float[] 3", "s, ^push", &handle, *state);
    const TF_Output given = text_output(opened, "given"), pop = text_output(opened, "pop");
    TF_SessionRun(opened.session, NULL, &given, &handle, 1, &pop, &result, 1, NULL, 0, NULL, *state);
    assert_status(*state, TF_NOT_FOUND, "stack");
    TF_DeleteTensor(handle);
    close_text_graph(opened);
}

static void the_older_sessions_run_by_name(void **state) {
    TF_DeprecatedSession *session = TF_NewDeprecatedSession(NULL, *state);
    TF_Buffer *graph = graph_buffer_of_text(DOUBLING);
    TF_ExtendGraph(session, graph->data, graph->length, *state);
    const char *x = "x:0", *y = "y", *handle = NULL;
    TF_Tensor *input = float_scalar(4), *output = NULL;
    TF_Run(session, NULL, &x, &input, 1, &y, &output, 1, NULL, 0, NULL, *state);
    assert_true(take_float(output) == 8);
    TF_PRunSetup(session, &x, 1, &y, 1, NULL, 0, &handle, *state);
    TF_PRun(session, handle, &x, &input, 1, &y, &output, 1, NULL, 0, *state);
    assert_true(take_float(output) == 8);
    TF_DeletePRunHandle(handle);
    TF_DeleteDeviceList(TF_DeprecatedSessionListDevices(session, *state));
    TF_CloseDeprecatedSession(session, *state);
    TF_DeleteDeprecatedSession(session, *state);
    TF_DeleteTensor(input);
    TF_DeleteBuffer(graph);
}

static int entries_in(const char *path) {
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder)) count++;
    closedir(folder);
    return count;
}

/* A joined thread may linger in /proc for a moment, so threads are told by their descriptors and by the
 * sanitizers, which also see any allocation that is left. */
static void the_last_session_leaves_no_socket_behind(void **state) {
    (void)state;
    const int before = entries_in("/proc/self/fd");
    const text_session opened =
        open_text_graph(DOUBLING "z = Neg(y) @/cpu:1", THREE_DEVICES "operation_timeout_in_ms: 3600000");
    expect_run(opened, "x = float[] 1", "z", "float[] -2");
    assert_true(entries_in("/proc/self/fd") > before);
    close_text_graph(opened);
    assert_int_equal(entries_in("/proc/self/fd"), before);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(create_comes_once_and_first),
        cmocka_unit_test(extend_is_all_or_nothing_and_may_happen_during_a_step),
        cmocka_unit_test(many_threads_run_at_once),
        cmocka_unit_test(one_plan_serves_any_order_and_the_cache_is_bounded),
        cmocka_unit_test(misuse_gets_a_status),
        cmocka_unit_test(an_expired_step_takes_nothing_from_a_queue),
        cmocka_unit_test(the_sessions_timeout_ends_an_endless_loop),
        cmocka_unit_test(close_cancels_live_and_later_steps),
        cmocka_unit_test(reset_clears_containers_of_one_session_or_of_all),
        cmocka_unit_test(devices_are_listed_and_found_by_any_name),
        cmocka_unit_test(steps_run_on_the_pool_that_is_asked_for),
        cmocka_unit_test(a_tensor_is_kept_only_if_its_handle_is_fetched),
        cmocka_unit_test(a_steps_resources_die_with_it_even_if_it_fails),
        cmocka_unit_test(the_older_sessions_run_by_name),
        cmocka_unit_test(the_last_session_leaves_no_socket_behind),
    };
    return cmocka_run_group_tests(tests, make_status, delete_status);
}
