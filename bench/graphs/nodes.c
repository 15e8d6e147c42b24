#include "bench/graphs/nodes.h"

#include "bench/probe.h"

#include <stdio.h>
#include <string.h>

void check(const TF_Status *status) {
    if (TF_GetCode(status) != TF_OK) fail("%s", TF_Message(status));
}

static void check_and_delete(TF_Status *status) {
    check(status);
    TF_DeleteStatus(status);
}

static int rank_of(shape sizes) {
    int rank = 0;
    while (rank < COUNT(sizes.dims) && sizes.dims[rank]) rank++;
    return rank;
}

TF_Tensor *noise(shape sizes, float scale) {
    static uint32_t state = 1;
    size_t count = 1;
    for (int i = 0; i < rank_of(sizes); i++) count *= (size_t)sizes.dims[i];
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, sizes.dims, rank_of(sizes), count * sizeof(float));
    float *values = TF_TensorData(tensor);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = scale * ((float)(state >> 8) / (1 << 23) - 1);
    }
    return tensor;
}

static const char *current_device = "";
static int names_used;

void use_device(const char *device) {
    current_device = device;
}

TF_OperationDescription *begin(TF_Graph *graph, const char *op, const char *name) {
    char fresh[32];
    snprintf(fresh, sizeof fresh, "n%d", names_used++);
    TF_OperationDescription *node = TF_NewOperation(graph, op, name ? name : fresh);
    TF_SetDevice(node, current_device);
    return node;
}

TF_Output finish(TF_OperationDescription *node) {
    TF_Status *status = TF_NewStatus();
    const TF_Output output = {TF_FinishOperation(node, status), 0};
    check_and_delete(status);
    return output;
}

TF_Output placeholder(TF_Graph *graph, shape sizes) {
    TF_OperationDescription *node = begin(graph, "Placeholder", "x");
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    TF_SetAttrShape(node, "shape", sizes.dims, rank_of(sizes));
    return finish(node);
}

TF_Output unary(TF_Graph *graph, const char *op, TF_Output x) {
    TF_OperationDescription *node = begin(graph, op, NULL);
    TF_AddInput(node, x);
    return finish(node);
}

TF_Output binary(TF_Graph *graph, const char *op, TF_Output x, TF_Output y) {
    TF_OperationDescription *node = begin(graph, op, NULL);
    TF_AddInput(node, x);
    TF_AddInput(node, y);
    return finish(node);
}

TF_Output cast(TF_Graph *graph, TF_Output x, TF_DataType type) {
    TF_OperationDescription *node = begin(graph, "Cast", NULL);
    TF_AddInput(node, x);
    TF_SetAttrType(node, "DstT", type);
    return finish(node);
}

TF_Output sum_of(TF_Graph *graph, const TF_Output *terms, int count) {
    TF_OperationDescription *node = begin(graph, "AddN", NULL);
    TF_AddInputList(node, terms, count);
    return finish(node);
}

TF_Output constant(TF_Graph *graph, TF_Tensor *value) {
    TF_Status *status = TF_NewStatus();
    TF_OperationDescription *node = begin(graph, "Const", NULL);
    TF_SetAttrType(node, "dtype", TF_TensorType(value));
    TF_SetAttrTensor(node, "value", value, status);
    TF_DeleteTensor(value);
    check_and_delete(status);
    return finish(node);
}

static TF_Output constant_of(TF_Graph *graph, TF_DataType dtype, int rank, int64_t count,
                             const void *values) {
    TF_Tensor *tensor = TF_AllocateTensor(dtype, &count, rank, (size_t)count * TF_DataTypeSize(dtype));
    memcpy(TF_TensorData(tensor), values, TF_TensorByteSize(tensor));
    return constant(graph, tensor);
}

TF_Output scalar(TF_Graph *graph, float value) {
    return constant_of(graph, TF_FLOAT, 0, 1, &value);
}

TF_Output integer(TF_Graph *graph, int32_t value) {
    return constant_of(graph, TF_INT32, 0, 1, &value);
}

TF_Output integers(TF_Graph *graph, const int32_t *values, int count) {
    return constant_of(graph, TF_INT32, 1, count, values);
}

TF_Output any_number(TF_Graph *graph) {
    return constant(graph, noise(SHAPE(0), 1));
}

static TF_Output scale_and_shift(TF_Graph *graph, TF_Output x) {
    const TF_Output scaled = binary(graph, "Mul", x, any_number(graph));
    return binary(graph, "AddV2", scaled, any_number(graph));
}

void add_function(TF_Graph *graph, const char *name, bool may_inline) {
    static const char true_attr_value[] = "\x28\x01";
    TF_Status *status = TF_NewStatus();
    TF_Graph *body = TF_NewGraph();
    const TF_Output x = placeholder(body, SHAPE(0)), y = scale_and_shift(body, x);
    TF_Function *function =
        TF_GraphToFunction(body, name, 0, -1, NULL, 1, &x, 1, &y, NULL, NULL, NULL, status);
    check(status);
    if (!may_inline)
        TF_FunctionSetAttrValueProto(function, "_noinline", true_attr_value, strlen(true_attr_value), status);
    check(status);
    TF_GraphCopyFunction(graph, function, NULL, status);
    check_and_delete(status);
    TF_DeleteFunction(function);
    TF_DeleteGraph(body);
}

TF_Output loop_over(TF_Graph *graph, TF_Output x, int32_t count) {
    char name[32];
    snprintf(name, sizeof name, "loop%d", names_used++);
    TF_Status *status = TF_NewStatus();
    TF_WhileParams parts = TF_NewWhile(graph, (TF_Output[]){integer(graph, 0), x}, 2, status);
    check(status);
    TF_Graph *cond = parts.cond_graph, *body = parts.body_graph;
    parts.name = name;
    parts.cond_output = binary(cond, "Less", parts.cond_inputs[0], integer(cond, count));
    parts.body_outputs[0] = binary(body, "AddV2", parts.body_inputs[0], integer(body, 1));
    parts.body_outputs[1] = scale_and_shift(body, parts.body_inputs[1]);
    TF_Output outputs[2];
    TF_FinishWhile(&parts, status, outputs);
    check_and_delete(status);
    return outputs[1];
}

TF_Buffer *graph_def_of(TF_Graph *graph) {
    TF_Status *status = TF_NewStatus();
    TF_Buffer *graph_def = TF_NewBuffer();
    TF_GraphToGraphDef(graph, graph_def, status);
    check_and_delete(status);
    return graph_def;
}
