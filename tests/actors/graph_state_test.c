/* Placing, pruning, optimising and partitioning, as run metadata shows them; and the other ways to look at a
 * step. */
#include "proto/file.h"
#include "proto/message.h"
#include "proto/schema/run_metadata.pb-c.h"
#include "tests/support/op_syntax.h"
#include "tests/support/text_model.h"

#include <stdlib.h>

#define DOUBLING "x = Placeholder() dtype=float\n y = AddV2(x, x)\n"
#define L0 "graph_options { optimizer_options { opt_level: L0 "

static tr_arena arena;

static void *unpack(const ProtobufCMessageDescriptor *type, TF_Buffer *buffer) {
    void *message = NULL;
    assert_ok(tr_message_unpack(type, (tr_bytes){buffer->data, buffer->length}, &arena, &message));
    TF_DeleteBuffer(buffer);
    return message;
}

static const Tensorflow__RunMetadata *metadata_of(troupe_model *model, const char *run_options,
                                                  TF_Status *status) {
    TF_Buffer *buffer = TF_NewBuffer();
    run_with_options(model, 3, run_options, buffer, status);
    assert_status(status, TF_OK, "");
    return unpack(&tensorflow__run_metadata__descriptor, buffer);
}

/* The last letter of a node's device in the placed graph. */
static char device_of(troupe_model *model, const char *name) {
    TF_Buffer *buffer = TF_NewBuffer();
    troupe_placed_graph(model, buffer, NULL);
    const Tensorflow__GraphDef *graph = unpack(&tensorflow__graph_def__descriptor, buffer);
    for (size_t i = 0; i < graph->n_node; i++)
        if (tr_streq(graph->node[i]->name, name) && *graph->node[i]->device)
            return strrchr(graph->node[i]->device, ':')[1];
    return '-';
}

static void nodes_go_where_they_ask_or_with_their_group(void **state) {
    troupe_model *model = open_text_model(
        "x = Placeholder() dtype=float\n y = Neg(x) @/cpu:1\n friend = Neg(x) _class=['loc:@y']\n"
        "v = VariableV2() dtype=float shape=<> @/cpu:2\n set = Assign(v, x)\n"
        "h = VarHandleOp() dtype=float shape=<> @/cpu:1\n read = ReadVariableOp(h) dtype=float @/cpu:2",
        options_of_text(THREE_DEVICES));
    assert_true(device_of(model, "y") == '1' && device_of(model, "friend") == '1');
    assert_true(device_of(model, "set") == '2' && device_of(model, "read") == '1');
    assert_string_equal(TF_OperationDevice(TF_GraphOperationByName(troupe_graph(model), "friend")), "");
    troupe_close(model);
    model = open_text_model("x = Placeholder() dtype=float @/cpu:1\n y = Neg(x) _class=['loc:@x'] @/cpu:2",
                            options_of_text(THREE_DEVICES));
    run_with_options(model, 1, "", NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "must share a device");
    troupe_close(model);
}

static void soft_placement_drops_a_disputed_index(void **state) {
    (void)state;
    troupe_model *model =
        open_text_model("x = Placeholder() dtype=float @/cpu:1\n y = Neg(x) _class=['loc:@x'] @/cpu:2",
                        options_of_text(THREE_DEVICES "allow_soft_placement: true"));
    assert_true(device_of(model, "x") == '0' && device_of(model, "y") == '0');
    troupe_close(model);
}

static void an_impossible_request_fails_unless_soft_or_pruned(void **state) {
    static const char graph[] = DOUBLING "elsewhere = Neg(x) @/gpu:0";
    static const char *const configs[] = {"", "allow_soft_placement: true",
                                          "graph_options { place_pruned_graph: true }"};
    for (int i = 0; i < 3; i++) {
        troupe_model *model = open_text_model(graph, options_of_text(configs[i]));
        run_with_options(model, 1, "", NULL, *state);
        assert_status(*state, i ? TF_OK : TF_INVALID_ARGUMENT,
                      i ? "" : "'elsewhere' (Neg): there is no device '/gpu:0'; the devices are /job");
        troupe_close(model);
    }
}

static void note_placement(void *text, const char *node, const char *device) {
    tr_text_printf(text, "%s on %s;", node, strrchr(device, '/'));
}

static void state_stays_where_it_was_put(void **state) {
    TF_SessionOptions *options = options_of_text(THREE_DEVICES);
    troupe_set_placement(options, "v", "/cpu:2");
    troupe_model *model = open_text_model(
        DOUBLING "v = VariableV2() dtype=float shape=<>\n w = VariableV2() dtype=float shape=<>", options);
    run_with_options(model, 1, "", NULL, *state);
    TF_Buffer *more = graph_buffer_of_text("puller = Neg(x) _class=['loc:@w'] @/cpu:1");
    troupe_extend(model, more, *state);
    tr_text seen = {0};
    troupe_stateful_placements(model, note_placement, &seen, *state);
    assert_string_equal(seen.data, "v on /device:CPU:2;w on /device:CPU:0;");
    tr_text_free(&seen);
    TF_DeleteBuffer(more);
    troupe_close(model);
}

static int count_ops(const char *graph, const char *config, const char *op, TF_Status *status) {
    troupe_model *model = open_text_model(graph, options_of_text(config));
    const Tensorflow__RunMetadata *metadata = metadata_of(model, "output_partition_graphs: true", status);
    int count = 0;
    for (size_t i = 0; i < metadata->n_partition_graphs; i++)
        for (size_t at = 0; at < metadata->partition_graphs[i]->n_node; at++)
            count += tr_streq(metadata->partition_graphs[i]->node[at]->op, op);
    troupe_close(model);
    return count;
}

static void the_optimiser_does_as_its_options_say(void **state) {
    static const char graph[] =
        "def F(a: float) -> (b: float) {\n b = Cos(a)\n}\n"
        "x = Placeholder() dtype=float\n two = float[] 2\n root = Sqrt(two)\n unused = Tan(x)\n"
        "a = Sin(x)\n b = Sin(x)\n c = F(x)\n y = AddN(a, b, c, root)";
    assert_int_equal(count_ops(graph, "", "Tan", *state) + count_ops(graph, "", "Sqrt", *state) +
                         count_ops(graph, "", "F", *state),
                     0);
    assert_int_equal(count_ops(graph, L0 "} }", "Sqrt", *state), 1);
    assert_int_equal(count_ops(graph, L0 "do_constant_folding: true } }", "Sqrt", *state), 0);
    assert_int_equal(count_ops(graph, L0 "} }", "Sin", *state), 2);
    assert_int_equal(count_ops(graph, L0 "do_common_subexpression_elimination: true } }", "Sin", *state), 1);
    assert_int_equal(count_ops(graph, L0 "} }", "F", *state), 1);
    assert_int_equal(count_ops(graph, L0 "do_function_inlining: true } }", "F", *state), 0);
}

static void a_function_may_span_devices(void **state) {
    static const char graph[] =
        "def F(a: float) -> (c: float) {\n b = Neg(a) @/cpu:1\n c = Sin(b) @/cpu:2\n}\n"
        "x = Placeholder() dtype=float @/cpu:0\n y = PartitionedCall(x) f=&F Tout=[float] @/cpu:0";
    assert_int_equal(count_ops(graph, THREE_DEVICES, "_Send", *state), 3);
    assert_int_equal(count_ops(graph, THREE_DEVICES, "_Recv", *state), 3);
}

static void step_statistics_have_each_node_on_its_device(void **state) {
    troupe_model *model = open_text_model("x = Placeholder() dtype=float @/cpu:0\n y = Neg(x) @/cpu:1",
                                          options_of_text(THREE_DEVICES));
    assert_null(metadata_of(model, "", *state)->step_stats);
    const Tensorflow__StepStats *stats = metadata_of(model, "trace_level: FULL_TRACE", *state)->step_stats;
    assert_int_equal(stats->n_dev_stats, 2);
    const Tensorflow__DeviceStepStats *device =
        stats->dev_stats[tr_ends_with(stats->dev_stats[1]->device, "CPU:1")];
    assert_string_equal(device->node_stats[0]->node_name, "y");
    assert_true(device->node_stats[0]->all_start_micros > 0);
    assert_int_equal(
        device->node_stats[0]->output[0]->tensor_description->allocation_description->requested_bytes, 4);
    troupe_close(model);
}

static const Tensorflow__NodeExecStats *stats_of(const Tensorflow__DeviceStepStats *device,
                                                 const char *node) {
    for (size_t i = 0; i < device->n_node_stats; i++)
        if (tr_streq(device->node_stats[i]->node_name, node)) return device->node_stats[i];
    fail_msg("no statistics of '%s'", node);
    return NULL;
}

/* Both are asked for before either is answered, and the device does them one after the other. */
static void an_update_is_timed_while_its_device_works_on_it(void **state) {
    troupe_model *model = open_text_model(
        "x = Placeholder() dtype=float\n v = VariableV2() dtype=float shape=<>\n"
        "w = VariableV2() dtype=float shape=<>\n a = Assign(v, x)\n b = Assign(w, x)\n y = AddV2(a, b)",
        NULL);
    const Tensorflow__StepStats *stats = metadata_of(model, "trace_level: FULL_TRACE", *state)->step_stats;
    const Tensorflow__NodeExecStats *a = stats_of(stats->dev_stats[0], "a"),
                                    *b = stats_of(stats->dev_stats[0], "b");
    assert_true(a->all_start_nanos + a->all_end_rel_nanos <= b->all_start_nanos ||
                b->all_start_nanos + b->all_end_rel_nanos <= a->all_start_nanos);
    troupe_close(model);
}

static void note_cost(void *text, const troupe_cost *cost) {
    if (tr_streq(cost->node, "y"))
        tr_text_printf(text, "%d runs, %d bytes", (int)cost->count, (int)cost->output_bytes[0]);
}

static void the_cost_model_measures_the_steps_that_it_is_told_to(void **state) {
    troupe_model *model = open_text_model(
        DOUBLING, options_of_text("graph_options { build_cost_model: 2 build_cost_model_after: 3 }"));
    for (int step = 1; step <= 8; step++)
        assert_int_equal(metadata_of(model, "", *state)->cost_graph != NULL, step == 5 || step == 7);
    tr_text seen = {0};
    troupe_costs(model, note_cost, &seen, *state);
    assert_string_equal(seen.data, "2 runs, 4 bytes");
    tr_text_free(&seen);
    troupe_close(model);
}

static void note_event(void *text, const troupe_debug_event *event) {
    tr_text_printf(text, "%d/%d/%d ", (int)event->global_step, (int)event->run_index,
                   (int)event->executor_step);
    if (event->tensor)
        tr_text_printf(text, "%s:%d=%g;", event->node, event->output,
                       *(const float *)TF_TensorData(event->tensor));
    else
        tr_text_printf(text, "%s;", event->graph_def->length ? "graph" : "nothing");
}

static void watches_publish_even_what_would_be_optimised_away(void **state) {
    tr_text seen = {0};
    TF_SessionOptions *options = TF_NewSessionOptions();
    troupe_set_debug_callback(options, note_event, &seen);
    troupe_model *model =
        open_text_model("x = Placeholder() dtype=float\n a/same = Identity(x)\n y = Neg(a/same)", options);
    run_with_options(model, 1, "", NULL, *state);
    char *watch = tr_format("debug_options { global_step: 40 debug_tensor_watch_opts { node_name: 'a/same' "
                            "debug_ops: 'DebugIdentity' "
                            "debug_urls: 'callback://' debug_urls: 'file://%s' } }",
                            case_folder());
    run_with_options(model, 7, watch, NULL, *state);
    assert_status(*state, TF_OK, "");
    assert_string_equal(seen.data, "40/1/0 graph;40/1/0 a/same:0=7;");
    static const char *const files[] = {"_tfdbg_core_metadata_*", "_tfdbg_device_*CPU_0/_tfdbg_graph_*",
                                        "_tfdbg_device_*/a/same_0_DebugIdentity_*"};
    for (int i = 0; i < 3; i++) {
        tr_paths found;
        assert_ok(tr_match_paths(tr_arena_format(&arena, "%s/%s", case_folder(), files[i]), &arena, &found));
        assert_int_equal(found.count, 1);
    }
    run_with_options(model, 7,
                     "debug_options { debug_tensor_watch_opts { node_name: 'y' debug_urls: 'grpc://a' } }",
                     NULL, *state);
    assert_status(*state, TF_INVALID_ARGUMENT, "grpc://a");
    free(watch);
    tr_text_free(&seen);
    troupe_close(model);
}

static void a_watch_may_go_to_the_trace(void **state) {
    static const char watch[] =
        "debug_options { global_step: 7 debug_tensor_watch_opts { node_name: 'y' debug_urls: 'trace://' } }";
    for (int traced = 0; traced < 2; traced++) {
        if (traced) setenv("TROUPE_TRACE", case_folder(), 1);
        troupe_model *model = open_text_model(DOUBLING, NULL);
        run_with_options(model, 1, watch, NULL, *state);
        assert_status(*state, traced ? TF_OK : TF_INVALID_ARGUMENT, traced ? "" : "TROUPE_TRACE");
        troupe_close(model);
    }
    unsetenv("TROUPE_TRACE");
    static const char wanted[] = "watch y:0 (global step 7, run 0, executor step 0)";
    tr_paths files;
    tr_bytes trace;
    assert_ok(tr_match_paths(tr_arena_format(&arena, "%s/*.troupe-trace", case_folder()), &arena, &files));
    assert_int_equal(files.count, 1);
    assert_ok(tr_read_file_into(files.items[0], INT32_MAX, &arena, &trace));
    assert_non_null(memmem(trace.data, trace.size, wanted, strlen(wanted)));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nodes_go_where_they_ask_or_with_their_group),
        cmocka_unit_test(soft_placement_drops_a_disputed_index),
        cmocka_unit_test(an_impossible_request_fails_unless_soft_or_pruned),
        cmocka_unit_test(state_stays_where_it_was_put),
        cmocka_unit_test(the_optimiser_does_as_its_options_say),
        cmocka_unit_test(a_function_may_span_devices),
        cmocka_unit_test(step_statistics_have_each_node_on_its_device),
        cmocka_unit_test(an_update_is_timed_while_its_device_works_on_it),
        cmocka_unit_test(the_cost_model_measures_the_steps_that_it_is_told_to),
        cmocka_unit_test(watches_publish_even_what_would_be_optimised_away),
        cmocka_unit_test(a_watch_may_go_to_the_trace),
    };
    const int failed = cmocka_run_group_tests(tests, make_status, delete_status);
    tr_arena_free(&arena);
    return failed;
}
