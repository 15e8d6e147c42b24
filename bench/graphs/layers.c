#include "bench/graphs/layers.h"

#include <math.h>

TF_Output weights(TF_Graph *graph, shape sizes) {
    int64_t inputs = 1;
    for (int i = 1; i < 4 && sizes.dims[i]; i++) inputs *= sizes.dims[i - 1];
    return constant(graph, noise(sizes, sqrtf(3 / (float)inputs)));
}

TF_Output add_bias(TF_Graph *graph, TF_Output x, int64_t channels) {
    return binary(graph, "BiasAdd", x, constant(graph, noise(SHAPE(channels), 0.1F)));
}

TF_Output activate(TF_Graph *graph, TF_Output x, int64_t channels) {
    return unary(graph, "Relu", add_bias(graph, x, channels));
}

TF_Output dense(TF_Graph *graph, TF_Output x, int64_t from, int64_t to) {
    return add_bias(graph, binary(graph, "MatMul", x, weights(graph, SHAPE(from, to))), to);
}

TF_Output convolve(TF_Graph *graph, const char *op, TF_Output x, shape filter, int64_t stride) {
    const TF_Output kernel = weights(graph, filter);
    TF_OperationDescription *node = begin(graph, op, NULL);
    TF_AddInput(node, x);
    TF_AddInput(node, kernel);
    TF_SetAttrIntList(node, "strides", (int64_t[]){1, stride, stride, 1}, 4);
    TF_SetAttrString(node, "padding", "SAME", 4);
    return finish(node);
}

TF_Output reshape(TF_Graph *graph, TF_Output x, const int32_t *sizes, int rank) {
    return binary(graph, "Reshape", x, integers(graph, sizes, rank));
}
