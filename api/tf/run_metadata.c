/* Step statistics, partition graphs and the cost graph. */
#include "api/tf/buffer.h"
#include "api/tf/run_options.h"
#include "graph/ir/export.h"
#include "proto/schema/run_metadata.pb-c.h"
#include "proto/tensor_proto.h"

#include <time.h>

static void *new_list(tr_arena *arena, int count) {
    return tr_arena_array(arena, (size_t)count, sizeof(void *));
}

static Tensorflow__NodeOutput *describe_output(const tr_seen_output *seen, int slot, tr_arena *arena) {
    Tensorflow__NodeOutput *output = tr_message_new(&tensorflow__node_output__descriptor, arena);
    Tensorflow__TensorDescription *tensor =
        tr_message_new(&tensorflow__tensor_description__descriptor, arena);
    tensor->dtype = (Tensorflow__DataType)seen->dtype;
    tensor->shape = tr_shape_to_proto(&seen->shape, arena);
    tensor->allocation_description = tr_message_new(&tensorflow__allocation_description__descriptor, arena);
    tensor->allocation_description->requested_bytes = seen->bytes;
    output->slot = slot;
    output->tensor_description = tensor;
    return output;
}

static Tensorflow__NodeExecStats *describe_node(const tr_seen_node *seen, int64_t to_wall_ns,
                                                tr_arena *arena) {
    Tensorflow__NodeExecStats *stats = tr_message_new(&tensorflow__node_exec_stats__descriptor, arena);
    stats->node_name = (char *)seen->name;
    stats->timeline_label = tr_arena_format(arena, "%s = %s()", seen->name, seen->op_name);
    stats->all_start_nanos = stats->scheduled_nanos = seen->start_ns + to_wall_ns;
    stats->all_end_rel_nanos = stats->op_end_rel_nanos = seen->end_ns - seen->start_ns;
    stats->all_start_micros = stats->scheduled_micros = stats->all_start_nanos / 1000;
    stats->all_end_rel_micros = stats->op_end_rel_micros = stats->all_end_rel_nanos / 1000;
    stats->output = new_list(arena, seen->output_count);
    for (int i = 0; i < seen->output_count; i++)
        if (seen->outputs[i].dtype)
            stats->output[stats->n_output++] = describe_output(&seen->outputs[i], i, arena);
    return stats;
}

static int64_t read_clock(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static Tensorflow__StepStats *step_stats(const tr_run *run, tr_arena *arena) {
    const int64_t to_wall_ns = read_clock(CLOCK_REALTIME) - read_clock(CLOCK_MONOTONIC);
    const tr_seen_node *nodes = run->observation->nodes.items;
    const int count = run->observation->nodes.count;
    Tensorflow__StepStats *stats = tr_message_new(&tensorflow__step_stats__descriptor, arena);
    stats->dev_stats = new_list(arena, count);
    /* Each executor's records are together. */
    for (int first = 0, end = 0; first < count; first = end) {
        while (end < count && tr_streq(nodes[end].device, nodes[first].device)) end++;
        Tensorflow__DeviceStepStats *device =
            tr_message_new(&tensorflow__device_step_stats__descriptor, arena);
        device->device = (char *)nodes[first].device;
        device->node_stats = new_list(arena, end - first);
        for (int i = first; i < end; i++)
            device->node_stats[device->n_node_stats++] = describe_node(&nodes[i], to_wall_ns, arena);
        stats->dev_stats[stats->n_dev_stats++] = device;
    }
    return stats;
}

static Tensorflow__CostGraphDef *cost_graph(const tr_costs *costs, tr_arena *arena) {
    Tensorflow__CostGraphDef *graph = tr_message_new(&tensorflow__cost_graph_def__descriptor, arena);
    graph->node = new_list(arena, costs->nodes.count);
    for (int id = 0; id < costs->nodes.count; id++) {
        const tr_cost *cost = costs->nodes.entries[id].value;
        Tensorflow__CostGraphDef__Node *node =
            tr_message_new(&tensorflow__cost_graph_def__node__descriptor, arena);
        node->name = (char *)cost->node;
        node->device = (char *)cost->device;
        node->id = id;
        node->compute_cost = cost->total_ns / cost->count / 1000;
        node->output_info = new_list(arena, cost->output_count);
        for (int i = 0; i < cost->output_count; i++) {
            node->output_info[i] =
                tr_message_new(&tensorflow__cost_graph_def__node__output_info__descriptor, arena);
            node->output_info[i]->size = cost->output_bytes[i];
            node->output_info[i]->alias_input_port = -1;
        }
        node->n_output_info = (size_t)cost->output_count;
        graph->node[graph->n_node++] = node;
    }
    return graph;
}

static tr_status *add_partition_graphs(const tr_plan *plan, tr_arena *arena,
                                       Tensorflow__RunMetadata *metadata) {
    metadata->partition_graphs = new_list(arena, plan->part_count);
    for (int i = 0; i < plan->part_count; i++) {
        tr_text bytes = {0};
        tr_status *status = tr_graph_export(plan->parts[i].draft.graph, NULL, &bytes);
        if (!status)
            status = tr_message_unpack(&tensorflow__graph_def__descriptor, tr_text_bytes(&bytes), arena,
                                       &metadata->partition_graphs[metadata->n_partition_graphs++]);
        tr_text_free(&bytes);
        TR_TRY(status);
    }
    return NULL;
}

tr_status *tr_write_run_metadata(const tr_run *run, const tr_run_extras *extras, TF_Buffer *buffer) {
    Tensorflow__RunMetadata metadata = TENSORFLOW__RUN_METADATA__INIT;
    tr_arena arena = {0};
    tr_status *status = NULL;
    if (extras->options && extras->options->trace_level) metadata.step_stats = step_stats(run, &arena);
    if (run->costs) metadata.cost_graph = cost_graph((const tr_costs *)run->costs, &arena);
    if (extras->options && extras->options->output_partition_graphs)
        status = add_partition_graphs(run->plan, &arena, &metadata);
    if (!status) status = tr_buffer_pack(buffer, &metadata);
    tr_arena_free(&arena);
    return status;
}
