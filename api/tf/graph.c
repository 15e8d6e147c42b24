/* A graph's lifetime, and what can be asked of it as a whole. */
#include "api/tf/graph.h"

#include "api/tf/buffer.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "graph/ir/export.h"
#include "graph/ir/function.h"
#include "graph/ir/infer.h"
#include "graph/ir/op_def.h"

TF_Graph *TF_NewGraph(void) {
    TF_Graph *graph = tr_alloc(sizeof *graph);
    graph->refs = 1;
    pthread_mutex_init(&graph->mutex, NULL);
    graph->graph = tr_graph_new();
    graph->graph->owner = graph;
    return graph;
}

void tr_api_graph_retain(TF_Graph *graph) {
    tr_ref(&graph->refs);
}

void tr_api_forget_consumers(TF_Graph *graph) {
    for (int i = 0; i < graph->consumers.count; i++) tr_vec_free(&graph->consumers.items[i]);
    tr_vec_free(&graph->consumers);
}

void tr_api_graph_release(TF_Graph *graph) {
    if (!graph || !tr_unref(&graph->refs)) return;
    tr_api_forget_consumers(graph);
    tr_inference_free(graph->inference);
    tr_graph_release(graph->graph);
    tr_api_graph_release(graph->parent);
    tr_vec_free(&graph->parent_inputs);
    tr_table_free(&graph->inner_names);
    tr_table_free(&graph->handle_data);
    pthread_mutex_destroy(&graph->mutex);
    free(graph);
}

void TF_DeleteGraph(TF_Graph *graph) {
    tr_api_graph_release(graph);
}

tr_graph *tr_api_graph_lock(TF_Graph *graph) {
    pthread_mutex_lock(&graph->mutex);
    return graph->graph;
}

void tr_api_graph_unlock(TF_Graph *graph) {
    pthread_mutex_unlock(&graph->mutex);
}

tr_graph *tr_api_graph_snapshot(TF_Graph *graph) {
    tr_graph *snapshot = tr_graph_snapshot(tr_api_graph_lock(graph));
    graph->shared_nodes = snapshot->nodes.count;
    tr_api_graph_unlock(graph);
    return snapshot;
}

tr_inference *tr_api_inference(TF_Graph *graph) {
    if (!graph->inference) graph->inference = tr_inference_new(graph->graph);
    return graph->inference;
}

void tr_api_graph_truncate(TF_Graph *graph, int count) {
    tr_graph_truncate(graph->graph, count);
    if (graph->inference) tr_infer_forget(graph->inference, count);
}

tr_status *tr_api_check_node(const TF_Graph *graph, const TF_Operation *oper) {
    if (!graph) return tr_invalid("the graph is NULL");
    if (!oper) return tr_invalid("an operation is NULL");
    if (tr_node_of(oper)->graph == graph->graph) return NULL;
    return tr_invalid("node '%s' belongs to another graph", tr_node_of(oper)->name);
}

tr_status *tr_api_check_output(const TF_Graph *graph, TF_Output output) {
    TR_TRY(tr_api_check_node(graph, output.oper));
    const tr_node *node = tr_node_of(output.oper);
    if (output.index >= 0 && output.index < node->output_count) return NULL;
    return tr_error(TR_OUT_OF_RANGE, "node '%s' has %d outputs, so none numbered %d", node->name,
                    node->output_count, output.index);
}

tr_status *tr_api_check_outputs(const TF_Graph *graph, const TF_Output *outputs, int count) {
    if (!graph) return tr_invalid("the graph is NULL");
    if (count < 0 || (count && !outputs))
        return tr_invalid("an array of %d outputs is NULL or negative in size", count);
    for (int i = 0; i < count; i++) TR_TRY(tr_api_check_output(graph, outputs[i]));
    return NULL;
}

TF_Operation *TF_GraphOperationByName(TF_Graph *graph, const char *oper_name) {
    if (!graph || !oper_name) return NULL;
    const tr_node *node = tr_graph_find(tr_api_graph_lock(graph), oper_name);
    tr_api_graph_unlock(graph);
    return tr_api_operation(node);
}

TF_Operation *TF_GraphNextOperation(TF_Graph *graph, size_t *pos) {
    if (!graph || !pos) return NULL;
    const tr_nodes *nodes = &tr_api_graph_lock(graph)->nodes;
    const tr_node *node = *pos < (size_t)nodes->count ? nodes->items[(*pos)++] : NULL;
    tr_api_graph_unlock(graph);
    return tr_api_operation(node);
}

static tr_status *to_graph_def(TF_Graph *graph, TF_Buffer *out) {
    if (!graph) return tr_invalid("the graph is NULL");
    tr_text text = {0};
    const tr_graph *locked = tr_api_graph_lock(graph);
    tr_status *status = tr_graph_export(locked, locked, &text);
    tr_api_graph_unlock(graph);
    if (!status) return tr_buffer_give(out, text.data, text.size);
    tr_text_free(&text);
    return status;
}

void TF_GraphToGraphDef(TF_Graph *graph, TF_Buffer *output_graph_def, TF_Status *status) {
    tr_report(status, to_graph_def(graph, output_graph_def));
}

static tr_status *get_op_def(TF_Graph *graph, const char *name, tr_arena *arena, TF_Buffer *out) {
    if (!graph || !name) return tr_invalid("the graph or the op's name is NULL");
    const tr_function *function = tr_function_find(tr_api_graph_lock(graph), name);
    tr_api_graph_unlock(graph);
    const tr_op *op = tr_op_find(name);
    if (!op && !function) return tr_api_unknown_op(TR_NOT_FOUND, name);
    const tr_signature *signature = NULL;
    Tensorflow__OpDef *def = NULL;
    TR_TRY(op ? tr_signature_parse(op, arena, &signature)
              : tr_function_signature(function, arena, &signature));
    TR_TRY(tr_signature_encode(signature, arena, &def));
    return tr_buffer_pack(out, def);
}

void TF_GraphGetOpDef(TF_Graph *graph, const char *op_name, TF_Buffer *output_op_def, TF_Status *status) {
    tr_arena arena = {0};
    tr_report(status, get_op_def(graph, op_name, &arena, output_op_def));
    tr_arena_free(&arena);
}

static tr_status *get_versions(TF_Graph *graph, TF_Buffer *out) {
    if (!graph) return tr_invalid("the graph is NULL");
    Tensorflow__VersionDef versions = TENSORFLOW__VERSION_DEF__INIT;
    versions.producer = tr_api_graph_lock(graph)->producer;
    versions.min_consumer = graph->graph->min_consumer;
    tr_api_graph_unlock(graph);
    return tr_buffer_pack(out, &versions);
}

void TF_GraphVersions(TF_Graph *graph, TF_Buffer *output_version_def, TF_Status *status) {
    tr_report(status, get_versions(graph, output_version_def));
}

static tr_status *set_shape(TF_Graph *graph, TF_Output output, const int64_t *dims, int num_dims) {
    TR_TRY(tr_api_check_output(graph, output));
    tr_shape shape = TR_ANY_SHAPE;
    if (num_dims != TR_UNKNOWN_SIZE) TR_TRY(tr_shape_from(dims, num_dims, &shape));
    tr_api_graph_lock(graph);
    tr_status *status = tr_infer_refine(tr_api_inference(graph), tr_port_of(output), &shape);
    tr_api_graph_unlock(graph);
    return status;
}

void TF_GraphSetTensorShape(TF_Graph *graph, TF_Output output, const int64_t *dims, int num_dims,
                            TF_Status *status) {
    tr_report(status, set_shape(graph, output, dims, num_dims));
}

static tr_status *get_shape(TF_Graph *graph, TF_Output output, tr_shape *out) {
    TR_TRY(tr_api_check_output(graph, output));
    tr_api_graph_lock(graph);
    *out = *tr_infer_shape(tr_api_inference(graph), tr_port_of(output));
    tr_api_graph_unlock(graph);
    return NULL;
}

int TF_GraphGetTensorNumDims(TF_Graph *graph, TF_Output output, TF_Status *status) {
    tr_shape shape = TR_ANY_SHAPE;
    tr_report(status, get_shape(graph, output, &shape));
    return shape.rank;
}

static tr_status *get_dims(TF_Graph *graph, TF_Output output, int64_t *dims, int num_dims) {
    tr_shape shape = TR_ANY_SHAPE;
    TR_TRY(get_shape(graph, output, &shape));
    if (num_dims != shape.rank)
        return tr_invalid("'%s:%d' has rank %d, not %d", tr_node_of(output.oper)->name, output.index,
                          shape.rank, num_dims);
    if (num_dims > 0 && !dims) return tr_invalid("the array for the sizes is NULL");
    for (int i = 0; i < num_dims; i++) dims[i] = shape.dims[i];
    return NULL;
}

void TF_GraphGetTensorShape(TF_Graph *graph, TF_Output output, int64_t *dims, int num_dims,
                            TF_Status *status) {
    tr_report(status, get_dims(graph, output, dims, num_dims));
}

static tr_status *evaluate(TF_Graph *graph, TF_Output output, TF_Tensor **result) {
    if (!result) return tr_invalid("the place for the result is NULL");
    *result = NULL;
    TR_TRY(tr_api_check_output(graph, output));
    tr_api_graph_lock(graph);
    tr_tensor *value = tr_evaluate_constant(tr_api_inference(graph), tr_port_of(output));
    tr_api_graph_unlock(graph);
    if (!value) return NULL;
    tr_status *status = tr_tensor_make_unique(&value);
    if (status)
        tr_tensor_release(value);
    else
        *result = tr_api_tensor(value);
    return status;
}

unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result,
                                     TF_Status *status) {
    return tr_report(status, evaluate(graph, output, result)) && *result;
}

tr_status *tr_api_unknown_op(tr_code code, const char *name) {
    return tr_error(code, "Op type not registered '%s' in binary, and no function has that name", name);
}
