/* What the earlier passes ensure, and the later ones and the executor rely on. */
#include "graph/ir/signature.h"
#include "graph/ops/roles.h"
#include "graph/ops/xla/computation.h"
#include "graph/passes/passes.h"

static bool may_be_shipped(const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    if (flow == TR_FLOW_IF || flow == TR_FLOW_CASE || flow == TR_FLOW_WHILE || flow == TR_FLOW_FOR)
        return false;
    if (flow == TR_FLOW_CALL && !tr_callee_of(node)) return false;
    if (flow != TR_FLOW_NONE || tr_role_of(node) == TR_ROLE_READ) return true;
    return node->op && (node->op->name[0] != '_' || (node->op->flags & TR_OP_CHECKS_ALL) ||
                        tr_is_lowered_xla_op(node->op));
}

static tr_status *check_frames(const tr_node *node) {
    const tr_flow flow = tr_flow_of(node);
    if (!node->frame && (flow == TR_FLOW_ENTER || flow == TR_FLOW_EXIT || flow == TR_FLOW_NEXT))
        return tr_invalid("it is not in a loop");
    if (node->frame && (flow == TR_FLOW_ARGUMENT || flow == TR_FLOW_RESULT))
        return tr_invalid("it is in a loop");
    const tr_frame *reads_in = flow == TR_FLOW_ENTER ? node->frame->parent : node->frame;
    for (int at = 0; at < tr_source_count(node); at++) {
        const tr_node *source = tr_source_at(node, at);
        const bool is_back_edge = tr_flow_of(source) == TR_FLOW_NEXT;
        if (is_back_edge ? source->frame != reads_in
                         : !tr_is_free_const(source) && !tr_frame_encloses(tr_output_frame(source), reads_in))
            return tr_invalid("its input '%s' is in another loop", source->name);
    }
    return NULL;
}

static tr_status *check_node(const tr_node *node) {
    if (!may_be_shipped(node)) return tr_error(TR_UNIMPLEMENTED, "this process cannot run the op");
    TR_TRY(tr_node_check_constraints(node));
    for (int i = 0; i < node->input_count; i++)
        if (tr_port_type(node->inputs[i]) != node->input_types[i])
            return tr_invalid("input %d is a reference that nothing has read", i);
    const tr_flow flow = tr_flow_of(node);
    if ((flow == TR_FLOW_SEND || flow == TR_FLOW_RECV) && tr_attr_int(node, "edge") >= TR_MAX_CUT_EDGES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "a device takes at most %d cut edges", TR_MAX_CUT_EDGES);
    if ((flow == TR_FLOW_ARGUMENT || flow == TR_FLOW_RECV) && tr_dtype_is_ref(node->output_types[0]))
        return tr_invalid("a reference cannot come from another process");
    return check_frames(node);
}

/* They are all the nodes of their flow, in order. */
static tr_status *check_ends(const tr_graph *graph, const tr_nodes *ends, tr_flow flow, const char *what) {
    int count = 0;
    for (int id = 0; id < graph->nodes.count; id++) count += tr_flow_of(graph->nodes.items[id]) == flow;
    bool sound = count == ends->count;
    for (int i = 0; sound && i < ends->count; i++)
        sound = tr_flow_of(ends->items[i]) == flow &&
                (!i || tr_attr_int(ends->items[i - 1], "index") < tr_attr_int(ends->items[i], "index"));
    return sound ? NULL : tr_invalid("its list of %s is at odds with its nodes", what);
}

tr_status *tr_check_part(const tr_draft *draft) {
    for (int id = 0; id < draft->graph->nodes.count; id++)
        TR_TRY(tr_node_blame(draft->graph->nodes.items[id], check_node(draft->graph->nodes.items[id])));
    TR_TRY(check_ends(draft->graph, &draft->arguments, TR_FLOW_ARGUMENT, "arguments"));
    return check_ends(draft->graph, &draft->results, TR_FLOW_RESULT, "results");
}
