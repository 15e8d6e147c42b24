/* Reading an operation's name, types and edges. Where there is no status, NULL or a wrong index gives
 * nothing. */
#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/export.h"
#include "graph/ir/signature.h"

enum {
    CONTROL = -1
};

static const tr_node *node_or_empty(const TF_Operation *oper) {
    static const tr_node empty = {.name = "", .op_name = "", .device = ""};
    return oper ? tr_node_of(oper) : &empty;
}

const char *TF_OperationName(TF_Operation *oper) {
    return node_or_empty(oper)->name;
}

const char *TF_OperationOpType(TF_Operation *oper) {
    return node_or_empty(oper)->op_name;
}

const char *TF_OperationDevice(TF_Operation *oper) {
    return node_or_empty(oper)->device;
}

int TF_OperationNumOutputs(TF_Operation *oper) {
    return node_or_empty(oper)->output_count;
}

int TF_OperationNumInputs(TF_Operation *oper) {
    return node_or_empty(oper)->input_count;
}

static bool is_within(int index, int count) {
    return index >= 0 && index < count;
}

TF_DataType TF_OperationOutputType(TF_Output oper_out) {
    const tr_node *node = node_or_empty(oper_out.oper);
    return (TF_DataType)(is_within(oper_out.index, node->output_count) ? node->output_types[oper_out.index]
                                                                       : TR_NO_DTYPE);
}

TF_DataType TF_OperationInputType(TF_Input oper_in) {
    const tr_node *node = node_or_empty(oper_in.oper);
    return (TF_DataType)(is_within(oper_in.index, node->input_count) ? node->input_types[oper_in.index]
                                                                     : TR_NO_DTYPE);
}

static int list_length(const tr_node *node, bool of_inputs, const char *name, TF_Status *status) {
    const tr_signature *signature = node->signature;
    int first = 0, count = 0;
    if (signature && name &&
        tr_arg_range(of_inputs ? signature->inputs : signature->outputs, node->attrs, tr_bytes_of(name),
                     &first, &count)) {
        tr_report(status, NULL);
        return count;
    }
    tr_report(status, tr_node_blame(node, tr_invalid("it has no %s named '%s'",
                                                     of_inputs ? "input" : "output", name ? name : "")));
    return -1;
}

int TF_OperationOutputListLength(TF_Operation *oper, const char *arg_name, TF_Status *status) {
    return list_length(node_or_empty(oper), false, arg_name, status);
}

int TF_OperationInputListLength(TF_Operation *oper, const char *arg_name, TF_Status *status) {
    return list_length(node_or_empty(oper), true, arg_name, status);
}

TF_Output TF_OperationInput(TF_Input oper_in) {
    const tr_node *node = node_or_empty(oper_in.oper);
    return is_within(oper_in.index, node->input_count) ? tr_api_output(node->inputs[oper_in.index])
                                                       : (TF_Output){NULL, -1};
}

void TF_OperationAllInputs(TF_Operation *oper, TF_Output *inputs, int max_inputs) {
    const tr_node *node = node_or_empty(oper);
    for (int i = 0; inputs && i < node->input_count && i < max_inputs; i++)
        inputs[i] = tr_api_output(node->inputs[i]);
}

int TF_OperationNumControlInputs(TF_Operation *oper) {
    return node_or_empty(oper)->control_count;
}

int TF_OperationGetControlInputs(TF_Operation *oper, TF_Operation **control_inputs, int max_control_inputs) {
    const tr_node *node = node_or_empty(oper);
    for (int i = 0; control_inputs && i < node->control_count && i < max_control_inputs; i++)
        control_inputs[i] = tr_api_operation(node->controls[i]);
    return node->control_count;
}

/* Nodes know only their inputs, so the other direction is indexed when a program first asks. */
static void index_consumers(TF_Graph *graph) {
    const tr_nodes *nodes = &graph->graph->nodes;
    const int first = graph->consumers.count;
    while (graph->consumers.count < nodes->count) tr_vec_push(&graph->consumers, (tr_consumers){0});
    tr_consumers *lists = graph->consumers.items;
    for (int id = first; id < nodes->count; id++) {
        tr_node *node = nodes->items[id];
        for (int i = 0; i < node->input_count; i++)
            tr_vec_push(&lists[node->inputs[i].node->id], (tr_consumer){node, i, node->inputs[i].index});
        for (int i = 0; i < node->control_count; i++)
            tr_vec_push(&lists[node->controls[i]->id], (tr_consumer){node, CONTROL, CONTROL});
    }
}

/* Counts them all, and writes up to `room` to whichever array is given. */
static int find_consumers(tr_port source, TF_Input *inputs, TF_Operation **opers, int room) {
    if (!source.node) return 0;
    TF_Graph *graph = source.node->graph->owner;
    tr_api_graph_lock(graph);
    index_consumers(graph);
    const tr_consumers *list = &graph->consumers.items[source.node->id];
    int count = 0;
    for (int i = 0; i < list->count; i++) {
        const tr_consumer consumer = list->items[i];
        if (consumer.output != source.index) continue;
        if (inputs && count < room)
            inputs[count] = (TF_Input){tr_api_operation(consumer.node), consumer.input};
        if (opers && count < room) opers[count] = tr_api_operation(consumer.node);
        count++;
    }
    tr_api_graph_unlock(graph);
    return count;
}

int TF_OperationOutputNumConsumers(TF_Output oper_out) {
    return find_consumers(tr_port_of(oper_out), NULL, NULL, 0);
}

int TF_OperationOutputConsumers(TF_Output oper_out, TF_Input *consumers, int max_consumers) {
    return find_consumers(tr_port_of(oper_out), consumers, NULL, max_consumers);
}

int TF_OperationNumControlOutputs(TF_Operation *oper) {
    return TF_OperationGetControlOutputs(oper, NULL, 0);
}

int TF_OperationGetControlOutputs(TF_Operation *oper, TF_Operation **control_outputs,
                                  int max_control_outputs) {
    return find_consumers((tr_port){tr_node_of(oper), CONTROL}, NULL, control_outputs, max_control_outputs);
}

void TF_OperationToNodeDef(TF_Operation *oper, TF_Buffer *output_node_def, TF_Status *status) {
    tr_arena arena = {0};
    Tensorflow__NodeDef *def = NULL;
    tr_status *failure =
        oper ? tr_node_encode(tr_node_of(oper), NULL, &arena, &def) : tr_invalid("the operation is NULL");
    tr_report(status, failure ? failure : tr_buffer_pack(output_node_def, def));
    tr_arena_free(&arena);
}
