/* The layers of networks, with seeded weights that keep their results near 1. */
#pragma once

#include "bench/graphs/nodes.h"

TF_Output weights(TF_Graph *graph, shape sizes);
TF_Output add_bias(TF_Graph *graph, TF_Output x, int64_t channels);
/* A bias, then Relu. */
TF_Output activate(TF_Graph *graph, TF_Output x, int64_t channels);
/* A product and a bias. */
TF_Output dense(TF_Graph *graph, TF_Output x, int64_t from, int64_t to);
/* `op` is Conv2D or DepthwiseConv2dNative. The padding is SAME. */
TF_Output convolve(TF_Graph *graph, const char *op, TF_Output x, shape filter, int64_t stride);
TF_Output reshape(TF_Graph *graph, TF_Output x, const int32_t *sizes, int rank);
