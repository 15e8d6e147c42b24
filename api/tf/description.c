/* Building an operation. Mistakes are kept until TF_FinishOperation reports them. */
#include "api/tf/attr_builder.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "graph/ir/attr_value.h"
#include "graph/ir/infer.h"
#include "graph/ir/signature.h"

struct TF_OperationDescription {
    TF_Graph *graph;
    const char *op_name, *name, *device;
    tr_attr_builder builder; /* its arena and its failure serve the whole description */
    tr_ports inputs;
    TR_VEC(int) list_sizes;
    tr_nodes controls;
    TR_VEC(tr_bytes) colocations;
};

static const char *keep(TF_OperationDescription *desc, const char *text) {
    return tr_arena_strdup(&desc->builder.arena, text ? text : "");
}

static bool note(TF_OperationDescription *desc, tr_status *status) {
    const bool ok = !status;
    desc->builder.failure = tr_status_first(desc->builder.failure, status);
    return ok;
}

TF_OperationDescription *TF_NewOperation(TF_Graph *graph, const char *op_type, const char *oper_name) {
    TF_OperationDescription *desc = tr_alloc(sizeof *desc);
    desc->graph = graph;
    desc->op_name = keep(desc, op_type);
    desc->name = keep(desc, oper_name);
    return desc;
}

/* A program has no way to hold the graph's lock, so the "locked" calls take it too. */
TF_OperationDescription *TF_NewOperationLocked(TF_Graph *graph, const char *op_type, const char *oper_name) {
    return TF_NewOperation(graph, op_type, oper_name);
}

void TF_SetDevice(TF_OperationDescription *desc, const char *device) {
    if (desc) desc->device = keep(desc, device);
}

void TF_AddInputList(TF_OperationDescription *desc, const TF_Output *inputs, int num_inputs) {
    if (!desc) return;
    tr_status *status = tr_api_check_outputs(desc->graph, inputs, num_inputs);
    if (status) status->code = TR_INVALID_ARGUMENT;
    if (!note(desc, status)) return;
    for (int i = 0; i < num_inputs; i++) tr_vec_push(&desc->inputs, tr_port_of(inputs[i]));
    tr_vec_push(&desc->list_sizes, num_inputs);
}

void TF_AddInput(TF_OperationDescription *desc, TF_Output input) {
    TF_AddInputList(desc, &input, 1);
}

void TF_AddControlInput(TF_OperationDescription *desc, TF_Operation *input) {
    if (desc && note(desc, tr_api_check_node(desc->graph, input)))
        tr_vec_push(&desc->controls, tr_node_of(input));
}

void TF_ColocateWith(TF_OperationDescription *desc, TF_Operation *op) {
    if (!desc || !note(desc, tr_api_check_node(desc->graph, op))) return;
    tr_vec_push(&desc->colocations,
                tr_bytes_of(tr_arena_format(&desc->builder.arena, "loc:@%s", tr_node_of(op)->name)));
}

/* Setting `_class` replaces what TF_ColocateWith has said so far. */
static tr_attr_builder *builder_for(TF_OperationDescription *desc, const char *attr_name) {
    if (!desc) return NULL;
    if (attr_name && tr_streq(attr_name, "_class")) desc->colocations.count = 0;
    return &desc->builder;
}

void TF_SetAttrString(TF_OperationDescription *desc, const char *attr_name, const void *value,
                      size_t length) {
    tr_build_strings(builder_for(desc, attr_name), attr_name, TR_ATTR_STRING, &value, &length, TR_NOT_A_LIST);
}

void TF_SetAttrStringList(TF_OperationDescription *desc, const char *attr_name, const void *const *values,
                          const size_t *lengths, int num_values) {
    tr_build_strings(builder_for(desc, attr_name), attr_name, TR_ATTR_STRING, values, lengths, num_values);
}

void TF_SetAttrInt(TF_OperationDescription *desc, const char *attr_name, int64_t value) {
    tr_build_plain(builder_for(desc, attr_name), attr_name, TR_ATTR_INT, &value, TR_NOT_A_LIST);
}

void TF_SetAttrIntList(TF_OperationDescription *desc, const char *attr_name, const int64_t *values,
                       int num_values) {
    tr_build_plain(builder_for(desc, attr_name), attr_name, TR_ATTR_INT, values, num_values);
}

void TF_SetAttrFloat(TF_OperationDescription *desc, const char *attr_name, float value) {
    tr_build_plain(builder_for(desc, attr_name), attr_name, TR_ATTR_FLOAT, &value, TR_NOT_A_LIST);
}

void TF_SetAttrFloatList(TF_OperationDescription *desc, const char *attr_name, const float *values,
                         int num_values) {
    tr_build_plain(builder_for(desc, attr_name), attr_name, TR_ATTR_FLOAT, values, num_values);
}

void TF_SetAttrBool(TF_OperationDescription *desc, const char *attr_name, unsigned char value) {
    tr_build_bools(builder_for(desc, attr_name), attr_name, &value, TR_NOT_A_LIST);
}

void TF_SetAttrBoolList(TF_OperationDescription *desc, const char *attr_name, const unsigned char *values,
                        int num_values) {
    tr_build_bools(builder_for(desc, attr_name), attr_name, values, num_values);
}

void TF_SetAttrType(TF_OperationDescription *desc, const char *attr_name, TF_DataType value) {
    tr_build_plain(builder_for(desc, attr_name), attr_name, TR_ATTR_TYPE, &value, TR_NOT_A_LIST);
}

void TF_SetAttrTypeList(TF_OperationDescription *desc, const char *attr_name, const TF_DataType *values,
                        int num_values) {
    tr_build_plain(builder_for(desc, attr_name), attr_name, TR_ATTR_TYPE, values, num_values);
}

void TF_SetAttrPlaceholder(TF_OperationDescription *desc, const char *attr_name, const char *placeholder) {
    const void *value = placeholder;
    const size_t length = placeholder ? strlen(placeholder) : 0;
    tr_build_strings(builder_for(desc, attr_name), attr_name, TR_ATTR_PLACEHOLDER, &value, &length,
                     TR_NOT_A_LIST);
}

void TF_SetAttrFuncName(TF_OperationDescription *desc, const char *attr_name, const char *value,
                        size_t length) {
    const void *name = value;
    tr_build_strings(builder_for(desc, attr_name), attr_name, TR_ATTR_FUNC, &name, &length, TR_NOT_A_LIST);
}

void TF_SetAttrShape(TF_OperationDescription *desc, const char *attr_name, const int64_t *dims,
                     int num_dims) {
    tr_build_shapes(builder_for(desc, attr_name), attr_name, &dims, &num_dims, TR_NOT_A_LIST);
}

void TF_SetAttrShapeList(TF_OperationDescription *desc, const char *attr_name, const int64_t *const *dims,
                         const int *num_dims, int num_shapes) {
    tr_build_shapes(builder_for(desc, attr_name), attr_name, dims, num_dims, num_shapes);
}

void TF_SetAttrTensorShapeProto(TF_OperationDescription *desc, const char *attr_name, const void *proto,
                                size_t proto_len, TF_Status *status) {
    tr_report(status, tr_build_shape_protos(builder_for(desc, attr_name), attr_name, &proto, &proto_len,
                                            TR_NOT_A_LIST));
}

void TF_SetAttrTensorShapeProtoList(TF_OperationDescription *desc, const char *attr_name,
                                    const void *const *protos, const size_t *proto_lens, int num_shapes,
                                    TF_Status *status) {
    tr_report(status,
              tr_build_shape_protos(builder_for(desc, attr_name), attr_name, protos, proto_lens, num_shapes));
}

void TF_SetAttrTensor(TF_OperationDescription *desc, const char *attr_name, TF_Tensor *value,
                      TF_Status *status) {
    tr_report(status, tr_build_tensors(builder_for(desc, attr_name), attr_name, &value, TR_NOT_A_LIST));
}

void TF_SetAttrTensorList(TF_OperationDescription *desc, const char *attr_name, TF_Tensor *const *values,
                          int num_values, TF_Status *status) {
    tr_report(status, tr_build_tensors(builder_for(desc, attr_name), attr_name, values, num_values));
}

void TF_SetAttrValueProto(TF_OperationDescription *desc, const char *attr_name, const void *proto,
                          size_t proto_len, TF_Status *status) {
    tr_report(status, tr_build_from_proto(builder_for(desc, attr_name), attr_name, proto, proto_len));
}

static int by_text(const void *a, const void *b) {
    return tr_bytes_compare(*(const tr_bytes *)a, *(const tr_bytes *)b);
}

/* Adds the colocations to those of `_class`, sorted and each once. */
static void add_colocations(TF_OperationDescription *desc, tr_attrs *attrs) {
    const tr_attr *set = tr_attrs_find(*attrs, "_class");
    for (int i = 0; set && set->kind == TR_ATTR_STRING && i < set->count; i++)
        tr_vec_push(&desc->colocations, set->strings[i]);
    tr_bytes *groups = desc->colocations.items;
    qsort(groups, (size_t)desc->colocations.count, sizeof *groups, by_text);
    int count = 0;
    for (int i = 0; i < desc->colocations.count; i++)
        if (!count || !tr_bytes_equal(groups[count - 1], groups[i])) groups[count++] = groups[i];
    tr_arena *arena = &desc->builder.arena;
    tr_attrs_set(arena, attrs, tr_make_list_attr(arena, "_class", TR_ATTR_STRING, groups, count));
}

static void drop_repeated_controls(tr_nodes *controls) {
    tr_table seen = {0};
    int count = 0;
    for (int i = 0; i < controls->count; i++)
        if (!tr_table_put(&seen, tr_bytes_of(controls->items[i]->name), controls->items[i]))
            controls->items[count++] = controls->items[i];
    controls->count = count;
    tr_table_free(&seen);
}

static tr_status *check_node(TF_Graph *graph, tr_node *node) {
    if (!node->op)
        return tr_status_wrap(tr_api_unknown_op(TR_INVALID_ARGUMENT, node->op_name), "node '%s'", node->name);
    /* A node for a function's body is checked when the function's attributes are known. */
    if (!tr_attrs_have_placeholder(node->attrs)) {
        TR_TRY(tr_node_check_constraints(node));
        if (node->op->shape) TR_TRY(tr_infer_check(tr_api_inference(graph), node));
    }
    return tr_graph_publish(graph->graph, node);
}

static tr_status *add_node(TF_OperationDescription *desc, tr_graph *graph, tr_node **out) {
    tr_attrs attrs = tr_built_attrs(&desc->builder);
    if (desc->colocations.count) add_colocations(desc, &attrs);
    drop_repeated_controls(&desc->controls);
    TR_TRY(tr_attrs_copy(attrs, NULL, &graph->arena, &attrs));
    const tr_node_spec spec = {.name = desc->name,
                               .op_name = desc->op_name,
                               .device = desc->device,
                               .attrs = attrs.items,
                               .attr_count = attrs.count,
                               .inputs = desc->inputs.items,
                               .input_count = desc->inputs.count,
                               .controls = desc->controls.items,
                               .control_count = desc->controls.count,
                               .list_sizes = desc->list_sizes.items,
                               .list_count = desc->list_sizes.count};
    TR_TRY(tr_graph_add(graph, &spec, out));
    return check_node(desc->graph, *out);
}

static tr_status *finish(TF_OperationDescription *desc, tr_node **out) {
    if (!desc || !desc->graph) return tr_invalid("the operation's description or its graph is NULL");
    TR_TRY(
        tr_status_wrap(tr_status_copy(desc->builder.failure), "node '%s' (%s)", desc->name, desc->op_name));
    if (!*desc->name) return tr_invalid("a %s node has no name", desc->op_name);
    tr_graph *graph = tr_api_graph_lock(desc->graph);
    const int count = graph->nodes.count;
    tr_status *status = add_node(desc, graph, out);
    if (status) tr_api_graph_truncate(desc->graph, count);
    tr_api_graph_unlock(desc->graph);
    return status;
}

TF_Operation *TF_FinishOperation(TF_OperationDescription *desc, TF_Status *status) {
    tr_node *node = NULL;
    if (!tr_report(status, finish(desc, &node))) node = NULL;
    if (!desc) return NULL;
    tr_attr_builder_free(&desc->builder);
    tr_vec_free(&desc->inputs);
    tr_vec_free(&desc->list_sizes);
    tr_vec_free(&desc->controls);
    tr_vec_free(&desc->colocations);
    free(desc);
    return tr_api_operation(node);
}

TF_Operation *TF_FinishOperationLocked(TF_OperationDescription *desc, TF_Status *status) {
    return TF_FinishOperation(desc, status);
}
