/* Whole networks, and the blocks that large ones repeat. */
#include "bench/graphs/layers.h"
#include "bench/graphs/workloads.h"

static TF_Output perceptron(TF_Graph *graph, TF_Output x) {
    x = unary(graph, "Relu", dense(graph, x, 784, 256));
    x = unary(graph, "Relu", dense(graph, x, 256, 256));
    return unary(graph, "Softmax", dense(graph, x, 256, 10));
}

/* ---- Convolutional ---- */

static TF_Output halve(TF_Graph *graph, TF_Output x) {
    static const int64_t window[] = {1, 2, 2, 1};
    TF_OperationDescription *node = begin(graph, "MaxPool", NULL);
    TF_AddInput(node, x);
    TF_SetAttrIntList(node, "ksize", window, 4);
    TF_SetAttrIntList(node, "strides", window, 4);
    TF_SetAttrString(node, "padding", "VALID", 5);
    return finish(node);
}

static TF_Output conv_layer(TF_Graph *graph, TF_Output x, shape filter) {
    return activate(graph, convolve(graph, "Conv2D", x, filter, 1), filter.dims[3]);
}

static TF_Output small_cnn(TF_Graph *graph, TF_Output x) {
    x = halve(graph, conv_layer(graph, x, SHAPE(3, 3, 3, 32)));
    x = halve(graph, conv_layer(graph, x, SHAPE(3, 3, 32, 64)));
    x = halve(graph, conv_layer(graph, x, SHAPE(3, 3, 64, 128)));
    x = reshape(graph, x, (int32_t[]){-1, 4 * 4 * 128}, 2);
    x = unary(graph, "Relu", dense(graph, x, 4 * 4 * 128, 128));
    return unary(graph, "Softmax", dense(graph, x, 128, 10));
}

static TF_Output residual_block(TF_Graph *graph, TF_Output x) {
    TF_Output y = conv_layer(graph, x, SHAPE(1, 1, 256, 64));
    y = conv_layer(graph, y, SHAPE(3, 3, 64, 64));
    y = convolve(graph, "Conv2D", y, SHAPE(1, 1, 64, 256), 1);
    return unary(graph, "Relu", binary(graph, "AddV2", y, x));
}

static TF_Output inverted_block(TF_Graph *graph, TF_Output x) {
    TF_Output y = conv_layer(graph, x, SHAPE(1, 1, 24, 144));
    y = activate(graph, convolve(graph, "DepthwiseConv2dNative", y, SHAPE(3, 3, 144, 1), 1), 144);
    return binary(graph, "AddV2", convolve(graph, "Conv2D", y, SHAPE(1, 1, 144, 24), 1), x);
}

static TF_Output join_channels(TF_Graph *graph, const TF_Output *pieces, int count) {
    const TF_Output axis = integer(graph, 3);
    TF_OperationDescription *node = begin(graph, "ConcatV2", NULL);
    TF_AddInputList(node, pieces, count);
    TF_AddInput(node, axis);
    return finish(node);
}

static TF_Output inception_block(TF_Graph *graph, TF_Output x) {
    TF_Output pieces[3];
    for (int i = 0; i < 3; i++) pieces[i] = conv_layer(graph, x, SHAPE(1, 1, 256, 64));
    pieces[1] = conv_layer(graph, pieces[1], SHAPE(3, 3, 64, 96));
    pieces[2] = conv_layer(graph, conv_layer(graph, pieces[2], SHAPE(1, 7, 64, 64)), SHAPE(7, 1, 64, 96));
    return join_channels(graph, pieces, 3);
}

static TF_Output squeeze_and_excite(TF_Graph *graph, TF_Output x) {
    const TF_Output means = binary(graph, "Mean", x, integers(graph, (int32_t[]){1, 2}, 2));
    const TF_Output gate = dense(graph, unary(graph, "Relu", dense(graph, means, 144, 8)), 8, 144);
    x = binary(graph, "Mul", x, reshape(graph, unary(graph, "Sigmoid", gate), (int32_t[]){1, 1, 1, 144}, 4));
    return convolve(graph, "Conv2D", x, SHAPE(1, 1, 144, 24), 1);
}

/* ---- An LSTM, unrolled over time ---- */

enum {
    TIME_STEPS = 32,
    FEATURES = 64,
    UNITS = 128
};

static TF_Operation *split(TF_Graph *graph, TF_Output x, int32_t axis, int pieces) {
    const TF_Output along = integer(graph, axis);
    TF_OperationDescription *node = begin(graph, "Split", NULL);
    TF_AddInput(node, along);
    TF_AddInput(node, x);
    TF_SetAttrInt(node, "num_split", pieces);
    return finish(node).oper;
}

static TF_Output gated(TF_Graph *graph, TF_Output gate, TF_Output x) {
    return binary(graph, "Mul", unary(graph, "Sigmoid", gate), x);
}

static TF_Output lstm(TF_Graph *graph, TF_Output x) {
    TF_Operation *inputs = split(graph, dense(graph, x, FEATURES, 4 * UNITS), 0, TIME_STEPS);
    const TF_Output recurrent = weights(graph, SHAPE(UNITS, 4 * UNITS));
    TF_Output hidden = constant(graph, noise(SHAPE(1, UNITS), 0)), cell = hidden;
    for (int time = 0; time < TIME_STEPS; time++) {
        const TF_Output fed_back = binary(graph, "MatMul", hidden, recurrent);
        TF_Operation *gates = split(graph, binary(graph, "AddV2", fed_back, (TF_Output){inputs, time}), 1, 4);
        const TF_Output added =
            gated(graph, (TF_Output){gates, 0}, unary(graph, "Tanh", (TF_Output){gates, 2}));
        cell = binary(graph, "AddV2", gated(graph, (TF_Output){gates, 1}, cell), added);
        hidden = gated(graph, (TF_Output){gates, 3}, unary(graph, "Tanh", cell));
    }
    return hidden;
}

/* ---- A transformer's encoder block ---- */

enum {
    TOKENS = 128,
    WIDTH = 256,
    HEADS = 4
};

static TF_Output row_means(TF_Graph *graph, TF_Output x) {
    const TF_Output axis = integer(graph, -1);
    TF_OperationDescription *node = begin(graph, "Mean", NULL);
    TF_AddInput(node, x);
    TF_AddInput(node, axis);
    TF_SetAttrBool(node, "keep_dims", true);
    return finish(node);
}

static TF_Output layer_norm(TF_Graph *graph, TF_Output x) {
    const TF_Output mean = row_means(graph, x);
    const TF_Output variance = row_means(graph, binary(graph, "SquaredDifference", x, mean));
    const TF_Output scale = unary(graph, "Rsqrt", binary(graph, "AddV2", variance, scalar(graph, 1e-5F)));
    const TF_Output normal = binary(graph, "Mul", binary(graph, "Sub", x, mean), scale);
    return add_bias(graph, binary(graph, "Mul", normal, weights(graph, SHAPE(WIDTH))), WIDTH);
}

static TF_Output gelu(TF_Graph *graph, TF_Output x) {
    const TF_Output error = unary(graph, "Erf", binary(graph, "Mul", x, scalar(graph, 0.70710678F)));
    const TF_Output half = binary(graph, "Mul", x, scalar(graph, 0.5F));
    return binary(graph, "Mul", half, binary(graph, "AddV2", error, scalar(graph, 1)));
}

static TF_Output permute(TF_Graph *graph, TF_Output x, const int32_t order[3]) {
    return binary(graph, "Transpose", x, integers(graph, order, 3));
}

/* `order` permutes tokens, heads and a head's channels. */
static TF_Output project(TF_Graph *graph, TF_Output x, const int32_t order[3]) {
    const TF_Output all = dense(graph, x, WIDTH, WIDTH);
    return permute(graph, reshape(graph, all, (int32_t[]){TOKENS, HEADS, WIDTH / HEADS}, 3), order);
}

static TF_Output attention(TF_Graph *graph, TF_Output x) {
    static const int32_t swap_heads[] = {1, 0, 2}, tokens_last[] = {1, 2, 0};
    const TF_Output queries = project(graph, x, swap_heads), keys = project(graph, x, tokens_last);
    const TF_Output values = project(graph, x, swap_heads);
    TF_Output scores = binary(graph, "BatchMatMulV2", queries, keys);
    scores = unary(graph, "Softmax", binary(graph, "Mul", scores, scalar(graph, 0.125F)));
    const TF_Output mixed = permute(graph, binary(graph, "BatchMatMulV2", scores, values), swap_heads);
    return dense(graph, reshape(graph, mixed, (int32_t[]){TOKENS, WIDTH}, 2), WIDTH, WIDTH);
}

static TF_Output transformer_block(TF_Graph *graph, TF_Output x) {
    x = layer_norm(graph, binary(graph, "AddV2", attention(graph, x), x));
    const TF_Output wide = gelu(graph, dense(graph, x, WIDTH, 4 * WIDTH));
    return layer_norm(graph, binary(graph, "AddV2", dense(graph, wide, 4 * WIDTH, WIDTH), x));
}

static TF_Output long_attention(TF_Graph *graph, TF_Output x) {
    const TF_Output scores = binary(graph, "BatchMatMulV2", x, permute(graph, x, (int32_t[]){0, 2, 1}));
    return binary(graph, "BatchMatMulV2",
                  unary(graph, "Softmax", binary(graph, "Mul", scores, scalar(graph, 0.125F))), x);
}

/* ---- A layer that Keras has quantised ---- */

static TF_Output int8_layer(TF_Graph *graph, TF_Output x) {
    const TF_Output levels = cast(graph, binary(graph, "Mul", x, scalar(graph, 127)), TF_INT8);
    const TF_Output kernel = cast(graph, constant(graph, noise(SHAPE(1024, 1024), 127)), TF_INT8);
    TF_OperationDescription *node = begin(graph, "BatchMatMulV3", NULL);
    TF_AddInput(node, levels);
    TF_AddInput(node, kernel);
    TF_SetAttrType(node, "Tout", TF_INT32);
    return cast(graph, finish(node), TF_FLOAT);
}

const workload model_workloads[] = {
    {"perceptron, batch of 1", perceptron, {{1, 784}}},
    {"perceptron, batch of 64", perceptron, {{64, 784}}},
    {"small CNN, 8 pictures of 32x32", small_cnn, {{8, 32, 32, 3}}},
    {"LSTM, 32 steps of 128 units", lstm, {{TIME_STEPS, FEATURES}}},
    {"transformer block, 128x256", transformer_block, {{TOKENS, WIDTH}}},
    {"attention, 4 heads of 1024x64", long_attention, {{4, 1024, 64}}},
    {"int8 layer, 16x1024x1024", int8_layer, {{16, 1024}}},
    {"ResNet block, 56x56", residual_block, {{1, 56, 56, 256}}},
    {"MobileNet block, 56x56", inverted_block, {{1, 56, 56, 24}}},
    {"Inception block, 35x35", inception_block, {{1, 35, 35, 256}}},
    {"squeeze-and-excite, 56x56", squeeze_and_excite, {{1, 56, 56, 144}}},
    {0},
};
