/* Changing an operation that is already in a graph. Sessions share the graph's nodes and read them without a
 * lock, so a node that a live session has seen stays as it is. */
#include "api/tf/attr_builder.h"
#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/attr_value.h"
#include "graph/ir/export.h"
#include "graph/ir/infer.h"

#include <stdio.h>

/* At most one part is set. */
typedef struct {
    tr_port source; /* for `input` */
    int input;
    tr_node *new_control;
    bool drops_controls;
    const char *device;
    const char *attr_name;
    const tr_attr *attr; /* NULL to clear it */
} edit;

/* Whether `node` needs `other`, within one iteration of any loop. */
static bool needs(const tr_graph *graph, tr_node *node, const tr_node *other) {
    bool *seen = tr_alloc_array((size_t)graph->nodes.count, sizeof *seen);
    tr_nodes stack = {0};
    tr_vec_push(&stack, node);
    while (stack.count) {
        const tr_node *next = stack.items[--stack.count];
        if (seen[next->id]) continue;
        seen[next->id] = true;
        for (int i = 0; i < next->control_count; i++) tr_vec_push(&stack, next->controls[i]);
        for (int i = 0; i < next->input_count; i++)
            if (tr_flow_of(next) != TR_FLOW_MERGE || tr_flow_of(next->inputs[i].node) != TR_FLOW_NEXT)
                tr_vec_push(&stack, next->inputs[i].node);
    }
    const bool found = seen[other->id];
    tr_vec_free(&stack);
    free(seen);
    return found;
}

static tr_status *refuse_cycle(const tr_graph *graph, tr_node *from, const tr_node *to) {
    return needs(graph, from, to)
               ? tr_invalid("an edge from '%s' to '%s' would make a cycle", from->name, to->name)
               : NULL;
}

static tr_status *change_input(tr_graph *graph, tr_node *node, int input, tr_port source) {
    if (input < 0 || input >= node->input_count)
        return tr_error(TR_OUT_OF_RANGE, "node '%s' has %d inputs, so none numbered %d", node->name,
                        node->input_count, input);
    if (tr_flow_of(node) != TR_FLOW_MERGE || tr_flow_of(source.node) != TR_FLOW_NEXT)
        TR_TRY(refuse_cycle(graph, source.node, node));
    return tr_node_connect(node, input, source);
}

static tr_status *add_control(tr_graph *graph, tr_node *node, tr_node *control) {
    for (int i = 0; i < node->control_count; i++)
        if (node->controls[i] == control) return NULL;
    TR_TRY(refuse_cycle(graph, control, node));
    tr_node **controls = tr_arena_array(&graph->arena, (size_t)node->control_count + 1, sizeof(tr_node *));
    for (int i = 0; i < node->control_count; i++) controls[i] = node->controls[i];
    controls[node->control_count++] = control;
    node->controls = controls;
    return NULL;
}

/* Builds the node again beside itself, so that the new attributes are checked as the old were. */
static tr_status *change_attr(tr_graph *graph, tr_node *node, const char *name, const tr_attr *value) {
    const tr_attrs old = tr_node_own_attrs(node);
    tr_attr *attrs = tr_arena_array(&graph->arena, (size_t)old.count + 1, sizeof *attrs);
    int count = 0;
    for (int i = 0; i < old.count; i++)
        if (!tr_streq(old.items[i].name, name)) attrs[count++] = old.items[i];
    tr_attrs added = {value, value != NULL};
    TR_TRY(tr_attrs_copy(added, NULL, &graph->arena, &added));
    if (value) attrs[count++] = added.items[0];
    tr_node *twin = NULL;
    TR_TRY(tr_graph_add(
        graph,
        &(tr_node_spec){node->name, node->op_name, NULL, attrs, count, node->inputs, node->input_count},
        &twin));
    tr_graph_truncate(graph, twin->id);
    if (node->op &&
        (twin->output_count != node->output_count ||
         memcmp(twin->output_types, node->output_types, (size_t)node->output_count * sizeof(tr_dtype)) != 0))
        return tr_node_blame(node, tr_invalid("changing attribute '%s' would change its outputs", name));
    node->attrs = twin->attrs;
    node->constant = twin->constant;
    node->input_types = twin->input_types;
    return NULL;
}

static tr_status *edit_locked(TF_Graph *graph, tr_node *node, const edit *change) {
    if (node->id < graph->shared_nodes && !tr_is_sole_owner(&graph->graph->refs))
        return tr_error(TR_FAILED_PRECONDITION,
                        "node '%s' cannot change while a session that has seen it is open", node->name);
    if (change->source.node) TR_TRY(change_input(graph->graph, node, change->input, change->source));
    if (change->new_control) TR_TRY(add_control(graph->graph, node, change->new_control));
    if (change->attr_name) TR_TRY(change_attr(graph->graph, node, change->attr_name, change->attr));
    if (change->drops_controls) node->control_count = 0;
    if (change->device) node->device = tr_arena_strdup(&graph->graph->arena, change->device);
    tr_api_forget_consumers(graph);
    if (change->source.node || change->attr_name) tr_infer_forget(tr_api_inference(graph), node->id);
    return NULL;
}

static tr_status *apply(TF_Graph *graph, TF_Operation *oper, const edit *change) {
    TR_TRY(tr_api_check_node(graph, oper));
    tr_api_graph_lock(graph);
    tr_status *status = edit_locked(graph, tr_node_of(oper), change);
    tr_api_graph_unlock(graph);
    return status;
}

/* For the calls that have no status. */
static void complain(tr_status *status) {
    if (status) fprintf(stderr, "troupe: %s\n", status->message);
    tr_status_free(status);
}

void TF_UpdateEdge(TF_Graph *graph, TF_Output new_src, TF_Input dst, TF_Status *status) {
    if (tr_report(status, tr_api_check_output(graph, new_src)))
        tr_report(status, apply(graph, dst.oper, &(edit){tr_port_of(new_src), dst.index}));
}

void TF_AddOperationControlInput(TF_Graph *graph, TF_Operation *op, TF_Operation *input) {
    tr_status *status = tr_api_check_node(graph, input);
    complain(status ? status : apply(graph, op, &(edit){.new_control = tr_node_of(input)}));
}

void TF_RemoveAllControlInputs(TF_Graph *graph, TF_Operation *op) {
    complain(apply(graph, op, &(edit){.drops_controls = true}));
}

void TF_SetRequestedDevice(TF_Graph *graph, TF_Operation *op, const char *device) {
    complain(apply(graph, op, &(edit){.device = device ? device : ""}));
}

void TF_SetAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name, TF_Buffer *attr_value_proto,
                TF_Status *status) {
    const tr_bytes proto = tr_buffer_bytes(attr_value_proto);
    tr_attr_builder builder = {0};
    if (tr_report(status, tr_build_from_proto(&builder, attr_name, proto.data, proto.size)))
        tr_report(status, apply(graph, op, &(edit){.attr_name = attr_name, .attr = builder.attrs.items}));
    tr_attr_builder_free(&builder);
}

void TF_ClearAttr(TF_Graph *graph, TF_Operation *op, const char *attr_name, TF_Status *status) {
    tr_report(status, attr_name ? apply(graph, op, &(edit){.attr_name = attr_name})
                                : tr_invalid("the attribute's name is NULL"));
}
