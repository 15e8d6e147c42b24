/* Gradients of activations, losses, convolutions, pooling and normalisation. */
#include "graph/passes/gradients/rules.h"

const tr_gradient_rule tr_nn_gradients[] = {
    {"Relu", "ReluGrad(g, y)"},
    {"Relu6", "Relu6Grad(g, y)"},
    {"LeakyRelu", "LeakyReluGrad@(g, x)"},
    {"Elu", "EluGrad(g, y)"},
    {"Selu", "SeluGrad(g, y)"},
    {"Softplus", "SoftplusGrad(g, x)"},
    {"Softsign", "SoftsignGrad(g, x)"},
    {"ReluGrad", "ReluGrad(g, x1); ZerosLike(x1)"},
    {"LeakyReluGrad", "LeakyReluGrad@(g, x1); ZerosLike(x1)"},
    {"SigmoidGrad", "g * Conj(x1 * (1.0 - 2.0 * x0)); SigmoidGrad(Conj(x0), g)"},
    {"TanhGrad", "-2.0 * g * Conj(x1 * x0); TanhGrad(Conj(x0), g)"},
    {"Softmax", "y * (g - RowSums(g * y))"},
    {"LogSoftmax", "g - RowSums(g) * Exp(y)"},
    {"L2Loss", "x * g"},
    {"BiasAdd", "g; BiasAddGrad@(g)"},

    /* Output 1 is already the loss's gradient. */
    {"SoftmaxCrossEntropyWithLogits", "ExpandDims(g, -1) * y1; -ExpandDims(g, -1) * LogSoftmax(x)", "!g1"},
    {"SparseSoftmaxCrossEntropyWithLogits", "ExpandDims(g, -1) * y1", "!g1"},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits",
     "p = Softmax(x); ExpandDims(g, -1) * y1 + p * (g1 - RowSums(g1 * p)); -ExpandDims(g, -1) * Log(p) - g1"},

    {"Conv2D", "Conv2DBackpropInput@(Shape(x0), x1, g); Conv2DBackpropFilter@(x0, Shape(x1), g)"},
    {"Conv2DBackpropInput", "; Conv2DBackpropFilter@(g, Shape(x1), x2); Conv2D@(g, x1)"},
    {"Conv2DBackpropFilter", "Conv2DBackpropInput@(Shape(x0), g, x2); ; Conv2D@(x0, g)"},
    {"Conv3D", "Conv3DBackpropInputV2@(Shape(x0), x1, g); Conv3DBackpropFilterV2@(x0, Shape(x1), g)"},
    {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput@(Shape(x0), x1, g);"
                              "DepthwiseConv2dNativeBackpropFilter@(x0, Shape(x1), g)"},
    {"MaxPool", "MaxPoolGrad@(x, y, g)"},
    {"MaxPoolV2", "MaxPoolGradV2@(x, y, g, x1, x2)"},
    {"MaxPool3D", "MaxPool3DGrad@(x, y, g)"},
    {"AvgPool", "AvgPoolGrad@(Shape(x), g)"},
    {"AvgPool3D", "AvgPool3DGrad@(Shape(x), g)"},
    {"FractionalAvgPool", "FractionalAvgPoolGrad@(Shape(x, out_type=y1), g, y1, y2)"},
    {"FractionalMaxPool", "FractionalMaxPoolGrad@(x, y, g, y1, y2)"},
    {"LRN", "LRNGrad@(g, x, y)"},
    {"CTCLoss", "ExpandDims(g, -1) * y1", "!g1"},
    {"ResizeBicubic", "ResizeBicubicGrad@(g, x)"},
    {"ScaleAndTranslate", "Like(ScaleAndTranslateGrad@(g, Like(x, g), x2, x3), x)"},
    /* Boxes have the gradient of the bilinear method, whichever is used. */
    {"CropAndResize",
     "CropAndResizeGradImage@(g, x1, x2, Shape(x), T=x); CropAndResizeGradBoxes(g, x, x1, x2)"},
    {"ResizeBilinear", "ResizeBilinearGrad@(g, x)"},
    {"ResizeNearestNeighbor", "ResizeNearestNeighborGrad@(g, Slice(Shape(x), [1], [2]))"},

    {"FusedBatchNorm", "all = FusedBatchNormGrad@(g, x, x1, y3, y4); all; all:1; all:2", "is_training"},
    {"FusedBatchNorm", "all = FusedBatchNormGrad@(g, x, x1, x3, x4); all; all:1; all:2"},
    {"FusedBatchNormV2", "all = FusedBatchNormGradV2@(g, x, x1, y3, y4); all; all:1; all:2", "is_training"},
    {"FusedBatchNormV2", "all = FusedBatchNormGradV2@(g, x, x1, x3, x4); all; all:1; all:2"},
    {"FusedBatchNormV3", "all = FusedBatchNormGradV3@(g, x, x1, y3, y4, y5); all; all:1; all:2",
     "is_training"},
    {"FusedBatchNormV3", "all = FusedBatchNormGradV3@(g, x, x1, x3, x4, y5); all; all:1; all:2"},
    {0},
};
