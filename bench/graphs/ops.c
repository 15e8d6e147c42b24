/* Large ops of the other families. Each is fed float32 and gives float32, so some rows include casts. */
#include "bench/graphs/layers.h"
#include "bench/graphs/workloads.h"

#include <string.h>

static TF_OperationDescription *begin_with(TF_Graph *graph, const char *op, TF_Output x) {
    TF_OperationDescription *node = begin(graph, op, NULL);
    TF_AddInput(node, x);
    return node;
}

/* Integers in (-limit, limit). */
static TF_Output whole_numbers(TF_Graph *graph, TF_Output x, float limit, TF_DataType type) {
    return cast(graph, binary(graph, "Mul", x, scalar(graph, limit)), type);
}

/* ---- Element-wise ---- */

static TF_Output error_function(TF_Graph *graph, TF_Output x) {
    return unary(graph, "Erf", x);
}

static TF_Output direction(TF_Graph *graph, TF_Output x) {
    return binary(graph, "Atan2", x, scalar(graph, 0.5F));
}

static TF_Output remainders(TF_Graph *graph, TF_Output x) {
    return binary(graph, "FloorMod", x, scalar(graph, 0.03F));
}

static TF_Output wide_exponential(TF_Graph *graph, TF_Output x) {
    return cast(graph, unary(graph, "Exp", cast(graph, x, TF_DOUBLE)), TF_FLOAT);
}

static TF_Output complex_square(TF_Graph *graph, TF_Output x) {
    const TF_Output z = binary(graph, "Complex", x, x);
    return unary(graph, "ComplexAbs", binary(graph, "Mul", z, z));
}

static TF_Output complex_logarithm(TF_Graph *graph, TF_Output x) {
    return unary(graph, "ComplexAbs", unary(graph, "Log", binary(graph, "Complex", x, scalar(graph, 0.5F))));
}

/* ---- Reductions, orders and moves ---- */

static TF_Output row_maxima(TF_Graph *graph, TF_Output x) {
    return binary(graph, "Max", x, integer(graph, -1));
}

static TF_Output sorted(TF_Graph *graph, TF_Output x) {
    return binary(graph, "TopKV2", x, unary(graph, "Size", x));
}

static TF_Output distinct(TF_Graph *graph, TF_Output x) {
    return cast(graph, unary(graph, "Unique", whole_numbers(graph, x, 25000, TF_INT64)), TF_FLOAT);
}

static TF_Output places(TF_Graph *graph, TF_Output x) {
    return cast(graph, unary(graph, "Where", binary(graph, "Greater", x, scalar(graph, 0.5F))), TF_FLOAT);
}

static TF_Output channels_first(TF_Graph *graph, TF_Output x) {
    return binary(graph, "Transpose", x, integers(graph, (int32_t[]){0, 3, 1, 2}, 4));
}

/* ---- Products and convolutions ---- */

static TF_Output integer_product(TF_Graph *graph, TF_Output x) {
    x = whole_numbers(graph, x, 100, TF_INT64);
    return cast(graph, binary(graph, "MatMul", x, x), TF_FLOAT);
}

static TF_Output long_filter(TF_Graph *graph, TF_Output x) {
    return convolve(graph, "Conv2D", x, SHAPE(1, 9, 64, 64), 1);
}

static TF_Output transposed_convolution(TF_Graph *graph, TF_Output x) {
    const TF_Output sizes = integers(graph, (int32_t[]){1, 128, 128, 32}, 4);
    const TF_Output filter = weights(graph, SHAPE(4, 4, 32, 64));
    TF_OperationDescription *node = begin_with(graph, "Conv2DBackpropInput", sizes);
    TF_AddInput(node, filter);
    TF_AddInput(node, x);
    TF_SetAttrIntList(node, "strides", (int64_t[]){1, 2, 2, 1}, 4);
    TF_SetAttrString(node, "padding", "SAME", 4);
    return finish(node);
}

static TF_Output in_blocks(TF_Graph *graph, const char *op, TF_Output x, int32_t margin) {
    const TF_Output blocks = integers(graph, (int32_t[]){4, 4}, 2);
    const TF_Output amounts = integers(graph, (int32_t[]){margin, margin, margin, margin}, 4);
    const TF_Output margins = reshape(graph, amounts, (int32_t[]){2, 2}, 2);
    TF_OperationDescription *node = begin_with(graph, op, x);
    TF_AddInput(node, blocks);
    TF_AddInput(node, margins);
    return finish(node);
}

/* As Keras spells it. */
static TF_Output dilated_depthwise(TF_Graph *graph, TF_Output x) {
    const TF_Output filter = weights(graph, SHAPE(3, 3, 128, 1));
    TF_OperationDescription *node =
        begin_with(graph, "DepthwiseConv2dNative", in_blocks(graph, "SpaceToBatchND", x, 4));
    TF_AddInput(node, filter);
    TF_SetAttrIntList(node, "strides", (int64_t[]){1, 1, 1, 1}, 4);
    TF_SetAttrString(node, "padding", "VALID", 5);
    return in_blocks(graph, "BatchToSpaceND", finish(node), 0);
}

static TF_Output averages(TF_Graph *graph, TF_Output x) {
    TF_OperationDescription *node = begin_with(graph, "AvgPool", x);
    TF_SetAttrIntList(node, "ksize", (int64_t[]){1, 3, 3, 1}, 4);
    TF_SetAttrIntList(node, "strides", (int64_t[]){1, 1, 1, 1}, 4);
    TF_SetAttrString(node, "padding", "SAME", 4);
    return finish(node);
}

/* ---- Images, signals, matrices and strings ---- */

static TF_Output hues(TF_Graph *graph, TF_Output x) {
    return unary(graph, "RGBToHSV", unary(graph, "Abs", x));
}

static TF_Output spectra(TF_Graph *graph, TF_Output x) {
    return unary(graph, "ComplexAbs", binary(graph, "RFFT", x, integers(graph, (int32_t[]){400}, 1)));
}

static TF_Output singular_values(TF_Graph *graph, TF_Output x) {
    TF_OperationDescription *node = begin_with(graph, "Svd", x);
    TF_SetAttrBool(node, "compute_uv", false);
    return finish(node);
}

static TF_Output matches(TF_Graph *graph, TF_Output x) {
    static const char pattern[] = "[0-9]*[13]";
    const TF_Output texts = unary(graph, "AsString", whole_numbers(graph, x, 1e6F, TF_INT32));
    TF_OperationDescription *node = begin_with(graph, "StaticRegexFullMatch", texts);
    TF_SetAttrString(node, "pattern", pattern, strlen(pattern));
    return cast(graph, finish(node), TF_FLOAT);
}

const workload op_workloads[] = {
    {"erf, 1024x1024", error_function, {{1024, 1024}}},
    {"atan2, 1024x1024", direction, {{1024, 1024}}},
    {"remainder, 1024x1024", remainders, {{1024, 1024}}},
    {"float64 exp, 1024x1024", wide_exponential, {{1024, 1024}}},
    {"complex product, 512x512", complex_square, {{512, 512}}},
    {"complex logarithm, 512x512", complex_logarithm, {{512, 512}}},
    {"maxima of 300,000 rows of 4", row_maxima, {{300000, 4}}},
    {"sort of 500,000", sorted, {{500000}}},
    {"unique of 300,000", distinct, {{300000}}},
    {"where, 1024x1024", places, {{1024, 1024}}},
    {"channels first, 720x1280x3", channels_first, {{1, 720, 1280, 3}}},
    {"int64 product 256x256x256", integer_product, {{256, 256}}},
    {"1-D conv 9, 16,000 long, 64 to 64", long_filter, {{1, 1, 16000, 64}}},
    {"transposed conv 4x4/2, 64 to 32", transposed_convolution, {{1, 64, 64, 64}}},
    {"dilated depthwise, 64x64, 128", dilated_depthwise, {{1, 64, 64, 128}}},
    {"average pool 3x3, 64x64x64", averages, {{1, 64, 64, 64}}},
    {"RGB to HSV, 720x1280", hues, {{720, 1280, 3}}},
    {"3,000 real FFTs of 400", spectra, {{3000, 400}}},
    {"singular values, 256x256", singular_values, {{256, 256}}},
    {"printing and matching 50,000", matches, {{50000}}},
    {0},
};
