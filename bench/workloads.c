#include "bench/workloads.h"

#include <stdio.h>
#include <stdlib.h>

void check(const TF_Status *status) {
    if (TF_GetCode(status) == TF_OK) return;
    fprintf(stderr, "%s\n", TF_Message(status));
    exit(1);
}

TF_Tensor *noise(const int64_t dims[4], float scale) {
    static uint32_t state = 1;
    int rank = 0;
    size_t count = 1;
    for (; rank < 4 && dims[rank]; rank++) count *= (size_t)dims[rank];
    TF_Tensor *tensor = TF_AllocateTensor(TF_FLOAT, dims, rank, count * sizeof(float));
    float *values = TF_TensorData(tensor);
    for (size_t i = 0; i < count; i++) {
        state = state * 1664525 + 1013904223;
        values[i] = scale * ((float)(state >> 8) / (1 << 23) - 1);
    }
    return tensor;
}

/* ---- Nodes ---- */

static const char *device = "";

static TF_OperationDescription *begin(TF_Graph *graph, const char *op) {
    static int count;
    char name[32];
    snprintf(name, sizeof name, "n%d", count++);
    TF_OperationDescription *node = TF_NewOperation(graph, op, name);
    TF_SetDevice(node, device);
    return node;
}

static TF_Output finish(TF_OperationDescription *node) {
    TF_Status *status = TF_NewStatus();
    const TF_Output output = {TF_FinishOperation(node, status), 0};
    check(status);
    TF_DeleteStatus(status);
    return output;
}

TF_Output add_placeholder(TF_Graph *graph) {
    TF_OperationDescription *node = begin(graph, "Placeholder");
    TF_SetAttrType(node, "dtype", TF_FLOAT);
    return finish(node);
}

/* Takes the tensor. */
static TF_Output constant(TF_Graph *graph, TF_Tensor *value) {
    TF_Status *status = TF_NewStatus();
    TF_OperationDescription *node = begin(graph, "Const");
    TF_SetAttrType(node, "dtype", TF_TensorType(value));
    TF_SetAttrTensor(node, "value", value, status);
    TF_DeleteTensor(value);
    TF_DeleteStatus(status);
    return finish(node);
}

static TF_Output weights(TF_Graph *graph, const int64_t dims[4]) {
    return constant(graph, noise(dims, 0.1F));
}

static TF_Output number(TF_Graph *graph) {
    return constant(graph, noise((int64_t[4]){0}, 1));
}

static TF_Output integer(TF_Graph *graph, int32_t value) {
    TF_Tensor *tensor = TF_AllocateTensor(TF_INT32, NULL, 0, sizeof value);
    *(int32_t *)TF_TensorData(tensor) = value;
    return constant(graph, tensor);
}

static TF_Output unary(TF_Graph *graph, const char *op, TF_Output x) {
    TF_OperationDescription *node = begin(graph, op);
    TF_AddInput(node, x);
    return finish(node);
}

static TF_Output binary(TF_Graph *graph, const char *op, TF_Output x, TF_Output y) {
    TF_OperationDescription *node = begin(graph, op);
    TF_AddInput(node, x);
    TF_AddInput(node, y);
    return finish(node);
}

static TF_Output convolve(TF_Graph *graph, const char *op, TF_Output x, const int64_t filter[4]) {
    const TF_Output kernel = weights(graph, filter);
    TF_OperationDescription *node = begin(graph, op);
    TF_AddInput(node, x);
    TF_AddInput(node, kernel);
    TF_SetAttrIntList(node, "strides", (int64_t[]){1, 1, 1, 1}, 4);
    TF_SetAttrString(node, "padding", "SAME", 4);
    return finish(node);
}

static TF_Output activate(TF_Graph *graph, TF_Output x, int64_t channels) {
    return unary(graph, "Relu", binary(graph, "BiasAdd", x, weights(graph, (int64_t[4]){channels})));
}

static TF_Output dense(TF_Graph *graph, TF_Output x, int64_t from, int64_t to) {
    return activate(graph, binary(graph, "MatMul", x, weights(graph, (int64_t[4]){from, to})), to);
}

/* ---- Graphs ---- */

static TF_Output one_op(TF_Graph *graph, TF_Output x) {
    return binary(graph, "AddV2", x, x);
}

static TF_Output chain(TF_Graph *graph, TF_Output x) {
    TF_Output y = x;
    for (int i = 0; i < 500; i++) y = binary(graph, "AddV2", binary(graph, "Mul", y, x), number(graph));
    return y;
}

static TF_Output loop(TF_Graph *graph, TF_Output x) {
    TF_Status *status = TF_NewStatus();
    TF_WhileParams parts = TF_NewWhile(graph, (TF_Output[]){integer(graph, 0), x}, 2, status);
    check(status);
    TF_Graph *body = parts.body_graph;
    parts.name = "loop";
    parts.cond_output =
        binary(parts.cond_graph, "Less", parts.cond_inputs[0], integer(parts.cond_graph, 1000));
    parts.body_outputs[0] = binary(body, "AddV2", parts.body_inputs[0], integer(body, 1));
    parts.body_outputs[1] =
        binary(body, "AddV2", binary(body, "Mul", parts.body_inputs[1], number(body)), number(body));
    TF_Output outputs[2];
    TF_FinishWhile(&parts, status, outputs);
    check(status);
    TF_DeleteStatus(status);
    return outputs[1];
}

static TF_Output hops(TF_Graph *graph, TF_Output x) {
    TF_Output y = x;
    for (int i = 0; i < 100; i++) {
        device = i % 2 ? "/cpu:1" : "/cpu:0";
        y = binary(graph, "AddV2", binary(graph, "Mul", y, number(graph)), x);
    }
    return y;
}

static TF_Output small_network(TF_Graph *graph, TF_Output x) {
    return dense(graph, dense(graph, dense(graph, x, 32, 64), 64, 64), 64, 8);
}

static TF_Output perceptron(TF_Graph *graph, TF_Output x) {
    return unary(graph, "Softmax", dense(graph, dense(graph, dense(graph, x, 784, 256), 256, 256), 256, 10));
}

static TF_Output product(TF_Graph *graph, TF_Output x) {
    return binary(graph, "MatMul", x, weights(graph, (int64_t[4]){1024, 1024}));
}

static TF_Output residual_block(TF_Graph *graph, TF_Output x) {
    TF_Output y = activate(graph, convolve(graph, "Conv2D", x, (int64_t[]){1, 1, 256, 64}), 64);
    y = activate(graph, convolve(graph, "Conv2D", y, (int64_t[]){3, 3, 64, 64}), 64);
    return unary(graph, "Relu",
                 binary(graph, "AddV2", convolve(graph, "Conv2D", y, (int64_t[]){1, 1, 64, 256}), x));
}

static TF_Output inverted_block(TF_Graph *graph, TF_Output x) {
    TF_Output y = activate(graph, convolve(graph, "Conv2D", x, (int64_t[]){1, 1, 24, 144}), 144);
    y = activate(graph, convolve(graph, "DepthwiseConv2dNative", y, (int64_t[]){3, 3, 144, 1}), 144);
    return binary(graph, "AddV2", convolve(graph, "Conv2D", y, (int64_t[]){1, 1, 144, 24}), x);
}

const workload workloads[] = {
    {"one op", one_op, {4}},
    {"chain of 1000 ops", chain, {4}},
    {"loop of 1000 iterations", loop, {4}},
    {"100 hops between devices", hops, {4}},
    {"small network, 4 clients", small_network, {1, 32}, .clients = 4},
    {"perceptron, batch of 1", perceptron, {1, 784}},
    {"product 1024x1024x1024", product, {1024, 1024}, .flops = 2.0 * 1024 * 1024 * 1024},
    {"ResNet block, 56x56", residual_block, {1, 56, 56, 256}},
    {"MobileNet block, 56x56", inverted_block, {1, 56, 56, 24}},
};
const int workload_count = sizeof workloads / sizeof *workloads;
