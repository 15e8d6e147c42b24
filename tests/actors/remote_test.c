/* Sessions on workers. The workers are in this process, but all goes through their links. */
#include "actors/remote/cluster.h"
#include "base/memory.h"
#include "proto/message.h"
#include "proto/schema/config.pb-c.h"
#include "proto/schema/run_metadata.pb-c.h"
#include "proto/text_format.h"
#include "tests/support/scratch.h"
#include "tests/support/test_cluster.h"
#include "tests/support/text_model.h"
#include "troupe.h"
#include "troupe_functions.h"

#include <pthread.h>

#define STATE                                                                                                \
    "x = Placeholder() dtype=float @/task:0\n"                                                               \
    "v = VarHandleOp() dtype=float shape=<> shared_name='v' @/task:1\n"                                      \
    "set = AssignVariableOp(v, x)\n"                                                                         \
    "read = ReadVariableOp(v) dtype=float\n"                                                                 \
    "value = Neg(read) @/task:2\n"                                                                           \
    "q = FIFOQueueV2() component_types=[float] shared_name='q' @/task:1\n"                                   \
    "put = QueueEnqueueV2(q, x)\n"                                                                           \
    "dequeue = QueueDequeueV2(q) component_types=[float]\n"                                                  \
    "take = Neg(dequeue) @/task:0\n"                                                                         \
    "local = Neg(x) @/task:0\n"                                                                              \
    "started = FIFOQueueV2() component_types=[float] shared_name='started' @/task:1\n"                       \
    "announce = QueueEnqueueV2(started, x)\n"                                                                \
    "notice = QueueDequeueV2(started) component_types=[float]\n"

static test_cluster cluster;
static TF_Status *status;

static int set_up(void **state) {
    (void)state;
    cluster = start_test_cluster();
    status = TF_NewStatus();
    return 0;
}

static int tear_down(void **state) {
    (void)state;
    stop_test_cluster(&cluster);
    TF_DeleteStatus(status);
    return 0;
}

static TF_Buffer binary_of(const ProtobufCMessageDescriptor *type, const char *text) {
    tr_text bytes = {0};
    assert_ok(tr_text_format_to_binary(type, tr_bytes_of(text), &bytes));
    tr_arena_on_free(scratch_arena(), free, bytes.data);
    return (TF_Buffer){bytes.data, bytes.size};
}

static TF_SessionOptions *options_for(const char *target) {
    TF_SessionOptions *options = TF_NewSessionOptions();
    TF_SetTarget(options, target);
    return options;
}

/* Takes the options. The session is NULL if it cannot be opened. */
static text_session open_with(const char *text, TF_SessionOptions *options) {
    text_session opened = {TF_NewGraph()};
    import_text_graph(opened.graph, text);
    opened.session = TF_NewSession(opened.graph, options, status);
    TF_DeleteSessionOptions(options);
    return opened;
}

static void every_kind_of_tensor_crosses(void **state) {
    (void)state;
    const text_session opened = open_on_cluster(
        &cluster,
        "s = Placeholder() dtype=string @/task:0\n s1 = StringUpper(s) @/task:1\n"
        "x = Placeholder() dtype=float @/task:0\n x1 = Neg(x) @/task:1\n x2 = Neg(x1) @/task:2\n"
        "any = int32[] -1\n list = TensorListFromTensor(x, any) @/task:0\n"
        "wrapped = OptionalFromValue(list) @/task:1\n"
        "again = OptionalGetValue(wrapped) output_types=[variant] output_shapes=[<>] @/task:2\n"
        "stack = TensorListStack(again, any) element_dtype=float @/task:0\n"
        "at = int64[1,1] 2\n size = int64[1] 5\n"
        "packed = SerializeSparse(at, x, size) out_type=variant @/task:1\n"
        "sparse = DeserializeSparse(packed) dtype=float @/task:2\n",
        "");
    expect_run(opened, "s = string[2,1] '' 'a\\x00 string that is too long to lie in its element'", "s1",
               "string[2,1] '' 'A\\x00 STRING THAT IS TOO LONG TO LIE IN ITS ELEMENT'");
    expect_run(opened, "x = float[0,3]", "x2", "float[0,3]");
    expect_run(opened, "x = float[700,1001] iota", "x2", "float[700,1001] iota");
    expect_run(opened, "x = float[3,2] iota", "stack", "float[3,2] iota");
    expect_run(opened, "x = float[1] 4", "sparse, sparse:1", "int64[1,1] 2; float[1] 4");
    close_text_graph(opened);
}

static void sessions_share_state_unless_isolated(void **state) {
    (void)state;
    const text_session first = open_on_cluster(&cluster, STATE, ""),
                       second = open_on_cluster(&cluster, STATE, ""),
                       apart = open_on_cluster(&cluster, STATE, "isolate_session_state: true");
    expect_run(first, "x = float[] 3", "^set, ^put", "");
    close_text_graph(first);
    expect_run(second, "", "value, take", "float[] -3; float[] -3");
    expect_failure(apart, "", "value", TF_FAILED_PRECONDITION, "'v'");
    expect_run(apart, "x = float[] 5", "^set", "");
    expect_run(second, "", "value", "float[] -3");

    TF_SessionOptions *options = options_for(TF_ServerTarget(cluster.servers[1]));
    TF_Reset(options, NULL, 0, status);
    assert_status(status, TF_OK, "");
    TF_DeleteSessionOptions(options);
    expect_failure(second, "", "value", TF_FAILED_PRECONDITION, "'v'");
    expect_run(apart, "", "value", "float[] -5");
    close_text_graph(second);
    close_text_graph(apart);
}

static void a_models_reset_reaches_its_isolated_state(void **state) {
    (void)state;
    TF_SessionOptions *options = options_of_text("isolate_session_state: true");
    TF_SetTarget(options, TF_ServerTarget(cluster.servers[0]));
    troupe_model *model = open_text_model("v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"
                                          "one = float[] 1\n set = AssignVariableOp(v, one)\n"
                                          "read = ReadVariableOp(v) dtype=float\n",
                                          options);
    for (int count = 0; count >= -1; count--) { /* both mean the default container */
        expect_run(session_of(model), "", "^set", "");
        expect_run(session_of(model), "", "read", "float[] 1");
        troupe_reset(model, NULL, count, status);
        assert_status(status, TF_OK, "");
        expect_failure(session_of(model), "", "read", TF_FAILED_PRECONDITION, "'v'");
    }
    troupe_close(model);
}

static void a_partial_run_crosses(void **state) {
    (void)state;
    const text_session opened =
        open_on_cluster(&cluster,
                        "a = Placeholder() dtype=float @/task:0\n b = Placeholder() dtype=float @/task:2\n"
                        "y = Neg(a) @/task:1\n z = Mul(y, b) @/task:2\n",
                        "");
    const TF_Output feeds[] = {text_output(opened, "a"), text_output(opened, "b")};
    const TF_Output fetches[] = {text_output(opened, "y"), text_output(opened, "z")};
    const char *const want[] = {"float[] -3", "float[] -9"}, *handle = NULL;
    TF_Tensor *three = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float)), *result = NULL;
    *(float *)TF_TensorData(three) = 3;
    for (int stages = 2; stages > 0; stages--) { /* the second run is left unfinished */
        TF_SessionPRunSetup(opened.session, feeds, 2, fetches, 2, NULL, 0, &handle, status);
        for (int i = 0; i < stages; i++) {
            TF_SessionPRun(opened.session, handle, &feeds[i], &three, 1, &fetches[i], &result, 1, NULL, 0,
                           status);
            assert_status(status, TF_OK, "");
            expect_tensors(&result, 1, want[i]);
        }
        TF_DeletePRunHandle(handle);
    }
    TF_DeleteTensor(three);
    close_text_graph(opened);
}

static void a_remote_call_reaches_a_task_that_has_no_part(void **state) {
    (void)state;
    const text_session opened =
        open_on_cluster(&cluster,
                        "def Inner(a: float) -> (sum: float) {\n sum = AddV2(a, a)\n}\n"
                        "def Outer(a: float) -> (b: float) {\n far = string[] '/task:2'\n b = "
                        "RemoteCall(far, a) f=&Inner Tout=[float]\n}\n"
                        "x = Placeholder() dtype=float\n near = string[] '/task:1'\n y = RemoteCall(near, x) "
                        "f=&Outer Tout=[float]\n"
                        "bad = RemoteCall(near, x) f=&Missing Tout=[float]\n",
                        "");
    expect_run(opened, "x = float[] 4", "y", "float[] 8");
    expect_failure(opened, "x = float[] 4", "bad", TF_NOT_FOUND, "Missing");
    expect_run(opened, "x = float[] 5", "y", "float[] 10");
    close_text_graph(opened);
}

static void a_handle_that_a_call_returns_is_used_beside_its_resource(void **state) {
    (void)state;
    static const char *const calls[] = {"PartitionedCall(v, w)", "RemoteCall(where, v, w)"};
    for (size_t i = 0; i < sizeof calls / sizeof *calls; i++) {
        char graph[1024];
        snprintf(
            graph, sizeof graph,
            "noinline def Swap(a: resource, b: resource) -> (b: resource, a: resource) {\n}\n"
            "v = VarHandleOp() dtype=float shape=<> @/task:0\n w = VarHandleOp() dtype=float shape=<> "
            "@/task:1\n"
            "where = string[] '/job:worker/task:0'\n two = float[] 2\n set = AssignVariableOp(w, two)\n"
            "call = %s f=&Swap Tout=[resource,resource]\n read = ReadVariableOp(call, ^set) dtype=float\n",
            calls[i]);
        const text_session opened = open_on_cluster(&cluster, graph, "");
        expect_run(opened, "", "read", "float[] 2");
        close_text_graph(opened);
    }
}

static void a_function_is_instantiated_on_a_worker(void **state) {
    (void)state;
    TF_Graph *library = TF_NewGraph();
    import_text_graph(library, "def Twice(a: float) -> (sum: float) {\n sum = AddV2(a, a)\n}\n");
    TF_SessionOptions *options = options_for(TF_ServerTarget(cluster.servers[0]));
    troupe_runtime *runtime = troupe_runtime_new(library, options, 1, status);
    const troupe_handle handle = troupe_instantiate(runtime, "Twice", NULL, "/job:worker", status);
    assert_status(status, TF_OK, "");
    uint64_t local = 0;
    assert_string_equal(troupe_handle_device(runtime, handle, &local, status),
                        "/job:worker/replica:0/task:0/device:CPU:0");
    assert_int_not_equal(local, 0);
    troupe_instantiate(runtime, "Missing", NULL, "/job:worker", status);
    assert_status(status, TF_NOT_FOUND, "Missing");
    troupe_runtime_delete(runtime);
    TF_DeleteSessionOptions(options);
    TF_DeleteGraph(library);
}

/* Runs one node, and returns the statistics. */
static Tensorflow__StepStats *trace(text_session opened, const char *target) {
    const TF_Buffer options = binary_of(&tensorflow__run_options__descriptor, "trace_level: FULL_TRACE");
    const TF_Operation *node = text_output(opened, target).oper;
    TF_Buffer *bytes = TF_NewBuffer();
    TF_SessionRun(opened.session, &options, NULL, NULL, 0, NULL, NULL, 0, &node, 1, bytes, status);
    assert_status(status, TF_OK, "");
    Tensorflow__RunMetadata *metadata = NULL;
    assert_ok(tr_message_unpack(&tensorflow__run_metadata__descriptor, (tr_bytes){bytes->data, bytes->length},
                                scratch_arena(), &metadata));
    TF_DeleteBuffer(bytes);
    return metadata->step_stats;
}

static const char *device_of(const Tensorflow__StepStats *stats, const char *node) {
    for (size_t i = 0; i < stats->n_dev_stats; i++)
        for (size_t at = 0; at < stats->dev_stats[i]->n_node_stats; at++)
            if (tr_streq(stats->dev_stats[i]->node_stats[at]->node_name, node))
                return stats->dev_stats[i]->device;
    return "";
}

static void an_old_table_is_filled_from_home_too(void **state) {
    (void)state;
    const char *graph = tr_arena_format(
        scratch_arena(),
        "path = string[] '%s'\n table = HashTable() key_dtype=string value_dtype=int64 @/task:1\n"
        "fill = InitializeTableFromTextFile(table, path) key_index=-2 value_index=-1\n"
        "key = string[] 'dog'\n none = int64[] -1\n id = LookupTableFind(table, key, none, ^fill)\n",
        scratch_text("pets", "cat\ndog\n"));
    const text_session opened = open_on_cluster(&cluster, graph, "");
    expect_run(opened, "", "id", "int64[] 1");
    close_text_graph(opened);
}

static void files_are_read_at_home_and_statistics_say_so(void **state) {
    (void)state;
    const text_session opened = open_on_cluster(
        &cluster,
        tr_arena_format(
            scratch_arena(),
            "path = string[] '%s'\n text = ReadFile(path)\n upper = StringUpper(text) @/task:2\n"
            "there = ReadFile(path) @/task:1\n"
            "table = HashTableV2() key_dtype=string value_dtype=int64 @/task:1\n"
            "fill = InitializeTableFromTextFileV2(table, path) key_index=-2 value_index=-1\n"
            "key = string[] 'dog'\n none = int64[] -1\n id = LookupTableFindV2(table, key, none)\n",
            scratch_text("words", "cat\ndog\n")),
        "");
    const Tensorflow__StepStats *stats = trace(opened, "upper");
    assert_string_equal(device_of(stats, "text"), TR_HOME_TASK "/device:CPU:0");
    assert_non_null(strstr(device_of(stats, "upper"), "task:2"));
    assert_non_null(strstr(device_of(trace(opened, "there"), "there"), "task:1"));
    assert_non_null(strstr(device_of(trace(opened, "fill"), "fill/_text"), "troupe_session"));
    expect_run(opened, "", "id, upper", "int64[] 1; string[] 'CAT\\nDOG\\n'");
    close_text_graph(opened);
}

static void a_target_tells_its_cluster(void **state) {
    (void)state;
    const TF_Buffer def =
        binary_of(&tensorflow__server_def__descriptor,
                  tr_arena_format(scratch_arena(),
                                  "cluster { job { name: 'ps' tasks { key: 0 value: '%s' } } job { name: "
                                  "'chief' tasks { key: 0 value: 'localhost:0' } } }"
                                  "job_name: 'chief' protocol: 'grpc'",
                                  cluster.addresses[0]));
    TF_Server *chief = TF_NewServer(def.data, def.length, status);
    TF_ServerStart(chief, status);
    assert_status(status, TF_OK, "");
    const text_session opened =
        open_with("x = Placeholder() dtype=float @/job:ps\n y = Neg(x) @/job:ps\n z = Neg(y)",
                  options_for(tr_arena_format(scratch_arena(), "grpc://%s", address_of(chief))));
    expect_run(opened, "x = float[] 2", "z", "float[] 2");
    TF_DeviceList *devices = TF_SessionListDevices(opened.session, status);
    assert_int_equal(TF_DeviceListCount(devices), 2);
    assert_string_equal(TF_DeviceListName(devices, 0, status), "/job:chief/replica:0/task:0/device:CPU:0");
    assert_string_equal(TF_DeviceListName(devices, 1, status), "/job:ps/replica:0/task:0/device:CPU:0");
    assert_int_not_equal(TF_DeviceListIncarnation(devices, 0, status),
                         TF_DeviceListIncarnation(devices, 1, status));
    TF_DeleteDeviceList(devices);
    close_text_graph(opened);
    TF_DeleteServer(chief);
}

static void a_servers_default_filters_hold_for_its_sessions(void **state) {
    (void)state;
    const TF_Buffer def = binary_of(&tensorflow__server_def__descriptor,
                                    "cluster { job { name: 'a' tasks { key: 0 value: 'localhost:0' } tasks { "
                                    "key: 1 value: 'localhost:0' } } }"
                                    "job_name: 'a' default_session_config { device_filters: '/task:0' }");
    TF_Server *server = TF_NewServer(def.data, def.length, status);
    TF_ServerStart(server, status);
    const text_session opened = open_with("", options_for(TF_ServerTarget(server)));
    TF_DeviceList *devices = TF_SessionListDevices(opened.session, status);
    assert_int_equal(TF_DeviceListCount(devices), 1);
    TF_DeleteDeviceList(devices);
    close_text_graph(opened);
    TF_DeleteServer(server);
}

static void device_filters_hide_tasks(void **state) {
    (void)state;
    const text_session opened = open_on_cluster(&cluster, "x = Placeholder() dtype=float\n y = Neg(x)",
                                                "device_filters: '/job:worker/task:2'");
    TF_ServerStop(cluster.servers[0], NULL);
    expect_run(opened, "x = float[] 2", "y", "float[] -2");
    TF_DeviceList *devices = TF_SessionListDevices(opened.session, status);
    assert_int_equal(TF_DeviceListCount(devices), 1);
    assert_string_equal(TF_DeviceListName(devices, 0, status), "/job:worker/replica:0/task:2/device:CPU:0");
    TF_DeleteDeviceList(devices);
    close_text_graph(opened);
}

typedef struct {
    text_session opened;
    pthread_t thread;
    TF_Status *status;
} blocked_step;

static void *take_from_queue(void *argument) {
    blocked_step *step = argument;
    TF_Tensor *result = NULL;
    if (run_text(step->opened, "x = float[] 0", "take, ^announce", &result, step->status))
        TF_DeleteTensor(result);
    return NULL;
}

/* Returns once the step is running on task 1. */
static void block(blocked_step *step, text_session opened) {
    *step = (blocked_step){opened, .status = status};
    pthread_create(&step->thread, NULL, take_from_queue, step);
    expect_run(opened, "", "notice", "float[] 0");
}

static void a_stopped_worker_fails_steps_by_name_and_its_successor_serves(void **state) {
    (void)state;
    blocked_step step;
    block(&step, open_on_cluster(&cluster, STATE, ""));
    TF_ServerStop(cluster.servers[1], NULL);
    TF_ServerJoin(cluster.servers[1], NULL);
    pthread_join(step.thread, NULL);
    assert_status(status, TF_UNAVAILABLE, "task:1");
    expect_run(step.opened, "x = float[] 1", "local", "float[] -1");
    TF_ServerStart(cluster.servers[1], status);
    assert_status(status, TF_FAILED_PRECONDITION, "stopped");

    TF_Server *successor = start_test_server(cluster.addresses[1], NULL);
    TF_DeleteServer(cluster.servers[1]);
    cluster.servers[1] = successor;
    /* Task 0 may yet have to hear of the loss, which costs a step. */
    TF_Tensor *none = NULL;
    for (int tries = 0; tries < 100 && TF_GetCode(status) != TF_OK; tries++)
        run_text(step.opened, "x = float[] 6", "^set, ^put", &none, status);
    expect_run(step.opened, "", "read", "float[] 6");
    close_text_graph(step.opened);
}

static void closing_withdraws_a_remote_dequeue(void **state) {
    (void)state;
    blocked_step step;
    block(&step, open_on_cluster(&cluster, STATE, ""));
    TF_CloseSession(step.opened.session, NULL);
    pthread_join(step.thread, NULL);
    assert_status(status, TF_CANCELLED, "");
    close_text_graph(step.opened);
    const text_session next = open_on_cluster(&cluster, STATE, "");
    expect_run(next, "x = float[] 7", "^put", "");
    expect_run(next, "", "take", "float[] -7");
    close_text_graph(next);
}

/* A server that has not been started holds its port, and says nothing. */
static void a_deadline_covers_connecting(void **state) {
    (void)state;
    TF_DeleteServer(cluster.servers[2]);
    cluster.servers[2] = troupe_server_new(NULL, 0, cluster.addresses[2], NULL, status);
    const text_session opened = open_on_cluster(&cluster, STATE, "operation_timeout_in_ms: 20");
    expect_failure(opened, "read = float[] 1", "value", TF_DEADLINE_EXCEEDED, "20 ms");
    close_text_graph(opened);
}

static text_session open_with_key(TF_Server *server, const char *key) {
    TF_SessionOptions *options = options_for(TF_ServerTarget(server));
    troupe_set_access(options, &(troupe_access){key, key ? strlen(key) : 0}, status);
    return open_with("x = Placeholder() dtype=float\n y = Neg(x)", options);
}

static void a_wrong_key_runs_nothing(void **state) {
    (void)state;
    static const char key[] = "thirty-two bytes, or a few more than that";
    TF_Server *server = start_test_server(NULL, &(troupe_access){key, strlen(key)});
    text_session opened = open_with_key(server, key + 1);
    assert_status(status, TF_UNAUTHENTICATED, "refuses the key");
    close_text_graph(opened);
    opened = open_with_key(server, NULL);
    assert_null(opened.session);
    close_text_graph(opened);
    opened = open_with_key(server, key);
    expect_run(opened, "x = float[] 1", "y", "float[] -1");
    close_text_graph(opened);
    TF_DeleteServer(server);
}

static void bad_definitions_and_targets_are_refused(void **state) {
    (void)state;
    const TF_Buffer def = binary_of(
        &tensorflow__server_def__descriptor,
        "cluster { job { name: 'a' tasks { key: 0 value: 'localhost:0' } } } job_name: 'a' task_index: 1");
    assert_null(TF_NewServer(def.data, def.length, status));
    assert_status(status, TF_INVALID_ARGUMENT, "no task 1");
    assert_null(TF_NewServer("\xff", 1, status));
    assert_status(status, TF_INVALID_ARGUMENT, "ServerDef");
    assert_null(troupe_server_new(NULL, 0, cluster.addresses[0], NULL, status));
    assert_non_null(strstr(TF_Message(status), cluster.addresses[0]));
    close_text_graph(open_with("", options_for("udp://127.0.0.1")));
    assert_status(status, TF_NOT_FOUND, "tcp://HOST:PORT");
}

#define ON_CLUSTER(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_CLUSTER(every_kind_of_tensor_crosses),
        ON_CLUSTER(sessions_share_state_unless_isolated),
        ON_CLUSTER(a_models_reset_reaches_its_isolated_state),
        ON_CLUSTER(a_partial_run_crosses),
        ON_CLUSTER(a_remote_call_reaches_a_task_that_has_no_part),
        ON_CLUSTER(a_handle_that_a_call_returns_is_used_beside_its_resource),
        ON_CLUSTER(a_function_is_instantiated_on_a_worker),
        ON_CLUSTER(files_are_read_at_home_and_statistics_say_so),
        ON_CLUSTER(an_old_table_is_filled_from_home_too),
        ON_CLUSTER(a_target_tells_its_cluster),
        ON_CLUSTER(a_servers_default_filters_hold_for_its_sessions),
        ON_CLUSTER(device_filters_hide_tasks),
        ON_CLUSTER(a_stopped_worker_fails_steps_by_name_and_its_successor_serves),
        ON_CLUSTER(closing_withdraws_a_remote_dequeue),
        ON_CLUSTER(a_deadline_covers_connecting),
        ON_CLUSTER(a_wrong_key_runs_nothing),
        ON_CLUSTER(bad_definitions_and_targets_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
