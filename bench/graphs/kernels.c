/* Lone products and convolutions, in the shapes that models have. */
#include "bench/graphs/layers.h"
#include "bench/graphs/workloads.h"

const workload kernel_workloads[] = {
    {"product 1024x1024x1024", .feed = {{1024, 1024}}, .kernel = {"MatMul", {{1024, 1024}}}},
    {"product 1024x1024x1024, both fed", .feed = {{1024, 1024}}, .kernel = {"MatMul"}},
    {"product 128x768x3072", .feed = {{128, 768}}, .kernel = {"MatMul", {{768, 3072}}}},
    {"product 1x1024x1024", .feed = {{1, 1024}}, .kernel = {"MatMul", {{1024, 1024}}}},
    {"product 1x4096x4096", .feed = {{1, 4096}}, .kernel = {"MatMul", {{4096, 4096}}}},
    {"64 products 64x64x64, both fed", .feed = {{64, 64, 64}}, .kernel = {"BatchMatMulV2"}},
    {"conv 7x7/2, 224x224, 3 to 64", .feed = {{1, 224, 224, 3}}, .kernel = {"Conv2D", {{7, 7, 3, 64}}, 2}},
    {"conv 3x3, 56x56, 64 to 64", .feed = {{1, 56, 56, 64}}, .kernel = {"Conv2D", {{3, 3, 64, 64}}, 1}},
    {"conv 3x3/2, 28x28, 256 to 256", .feed = {{1, 28, 28, 256}},
     .kernel = {"Conv2D", {{3, 3, 256, 256}}, 2}},
    {"conv 1x1, 14x14, 1024 to 256", .feed = {{1, 14, 14, 1024}},
     .kernel = {"Conv2D", {{1, 1, 1024, 256}}, 1}},
    {"depthwise 3x3, 56x56, 144", .feed = {{1, 56, 56, 144}},
     .kernel = {"DepthwiseConv2dNative", {{3, 3, 144, 1}}, 1}},
    {"depthwise 7x7, 14x14, 384", .feed = {{1, 14, 14, 384}},
     .kernel = {"DepthwiseConv2dNative", {{7, 7, 384, 1}}, 1}},
    {0},
};

TF_Output build_kernel(TF_Graph *graph, TF_Output x, const workload *load) {
    const shape sizes = load->kernel.weights;
    if (load->kernel.stride) return convolve(graph, load->kernel.op, x, sizes, load->kernel.stride);
    return binary(graph, load->kernel.op, x, sizes.dims[0] ? weights(graph, sizes) : x);
}

double operations_of(const workload *load) {
    if (!load->kernel.op) return 0;
    /* Every row or output pixel of the feed meets every weight once. */
    double rows = 1, weight_count = 1;
    int last = 0;
    for (; last < 3 && load->feed.dims[last + 1]; last++) rows *= (double)load->feed.dims[last];
    if (load->kernel.stride) rows /= load->kernel.stride * load->kernel.stride;
    const int64_t width = load->feed.dims[last];
    const shape sizes = load->kernel.weights.dims[0] ? load->kernel.weights : SHAPE(width, width);
    for (int i = 0; i < 4 && sizes.dims[i]; i++) weight_count *= (double)sizes.dims[i];
    return 2 * rows * weight_count;
}
