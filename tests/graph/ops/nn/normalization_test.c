/* Softmax, cross entropies, and batch and local response normalisation. */
#include "tests/support/op_cases.h"

#define LOG_3 "1.0986122886681098"
/* Two channels: 1 3, with mean 2 and variance 1; and 10 30, with mean 20 and variance 100. */
#define X "float[2,1,1,2] 1 10 3 30"
#define SCALE_AND_OFFSET "float[2] 2 3, float[2] 0 1"
#define STATISTICS "float[2] 2 20, float[2] 1 100"
#define FIRST_THREE "\nIdentityN({n, n:1, n:2})"
/* One channel of 0 0 3, about its mean of 1, with a variance taken as 4. */
#define GRADIENT_INPUTS "float[3,1,1,1] 3 0 0, float[3,1,1,1] 0 0 3, float[1] 2, float[1] 1, float[1] 4"

static const op_case cases[] = {
    {"Softmax(float[2,2] 0 " LOG_3 " 1000 1000)", "float[2,2] 0.25 0.75 0.5 0.5"},
    {"Softmax(double[3] 0 " LOG_3 " -inf)", "double[3] 0.25 0.75 0"},
    {"Softmax(half[1,1,4] 7)", "half[1,1,4] 0.25"},
    {"Softmax(float[2,0])", "float[2,0]"},
    {"Softmax(float[] 1)", .error = TF_INVALID_ARGUMENT},
    {"LogSoftmax(float[2,2] 0 " LOG_3 " 0 -1000)", "float[2,2] -1.3862944 -0.2876821 0 -1000"},
    {"SoftmaxCrossEntropyWithLogits(float[1,2] 0 " LOG_3 ", float[1,2] 0.5 0.5)",
     "float[1] 0.8369882; float[1,2] -0.25 0.25"},
    {"SoftmaxCrossEntropyWithLogits(float[1,2] 0 " LOG_3 ", float[2,1] 0 1)",
     "float[2] 0 1.6739764; float[2,2] 0.25 0.75 -0.75 -0.25"},
    {"SoftmaxCrossEntropyWithLogits(float[1,2] 0, float[1,3] 0)", .error = TF_INVALID_ARGUMENT},
    {"SparseSoftmaxCrossEntropyWithLogits(float[2,2] 0 " LOG_3 " 0 -200, int32[2] 0 1)",
     "float[2] 1.3862944 200; float[2,2] -0.75 0.75 1 -1"},
    {"SparseSoftmaxCrossEntropyWithLogits(double[1,2] 0, int64[1] 2)", .error = TF_INVALID_ARGUMENT},

    {"FusedBatchNorm(" X ", " SCALE_AND_OFFSET ", float[0], float[0]) epsilon=0.0",
     "float[2,1,1,2] -2 -2 2 4; float[2] 2 20; float[2] 2 200; float[2] 2 20; float[2] 1 100"},
    {"n = FusedBatchNormV2(half[1,2,1,2] 1 3 10 30, " SCALE_AND_OFFSET
     ", float[2] 0, float[2] 4) epsilon=0.0 "
     "data_format='NCHW' exponential_avg_factor=0.5" FIRST_THREE,
     "half[1,2,1,2] -2 2 -2 4; float[2] 1 10; float[2] 3 102"},
    {"n = FusedBatchNormV3(float[1,1,1,1,2] 4 0, " SCALE_AND_OFFSET ", " STATISTICS
     ") epsilon=0.0 is_training=false "
     "data_format='NDHWC'\nIdentity(n)",
     "float[1,1,1,1,2] 4 -5"},
    {"n = FusedBatchNormV3(float[2,1,1,1] 99999 100001, float[1] 1, float[1] 0, float[0], float[0]) "
     "epsilon=0.0" FIRST_THREE,
     "float[2,1,1,1] -1 1; float[1] 100000; float[1] 2"},
    /* Enough rows to be summed in blocks: 0 to n - 1 has a sample variance of n (n + 1) / 12. */
    {"n = FusedBatchNormV3(float[90000,1,1,1] iota, float[1] 1, float[1] 0, float[0], "
     "float[0])\nIdentityN({n:1, n:2})",
     "float[1] 44999.5; float[1] 675007500", .tolerance = 1e-3},
    {"n = FusedBatchNormV3(float[0,1,1,1], float[1] 1, float[1] 0, float[0], float[0])" FIRST_THREE,
     "float[0,1,1,1]; float[1] nan; float[1] nan"},
    {"FusedBatchNormV3(" X ", " SCALE_AND_OFFSET ", float[0], float[0]) is_training=false",
     .error = TF_INVALID_ARGUMENT},
    {"n = FusedBatchNormGrad(" GRADIENT_INPUTS ") epsilon=0.0" FIRST_THREE,
     "float[3,1,1,1] 1.75 -1.25 -0.5; float[1] -1.5; float[1] 3"},
    {"n = FusedBatchNormGradV2(" GRADIENT_INPUTS ") epsilon=0.0 is_training=false" FIRST_THREE,
     "float[3,1,1,1] 3 0 0; float[1] -1.5; float[1] 3"},
    {"n = FusedBatchNormGradV3(" GRADIENT_INPUTS ", float[] 0) epsilon=0.0 data_format='NCHW'" FIRST_THREE,
     "float[3,1,1,1] 1.75 -1.25 -0.5; float[1] -1.5; float[1] 3"},
    {"FusedBatchNormGrad(" X ", float[1,1,1,2] 0, float[2] 1, " STATISTICS ")", .error = TF_INVALID_ARGUMENT},
    {"BatchNormWithGlobalNormalization(" X ", " STATISTICS
     ", float[2] 0 1, float[2] 2 3) variance_epsilon=0.0 "
     "scale_after_normalization=true",
     "float[2,1,1,2] -2 -2 2 4", .differs = "it takes the op only in old graphs"},

    {"LRN(float[1,1,1,3] 3 4 0) depth_radius=1 bias=0.0", "float[1,1,1,3] 0.6 0.8 0"},
    {"LRN(float[1,1,1,2] 1 2) bias=6.0 alpha=2.0 beta=0.75", "float[1,1,1,2] 0.125 0.25"},
    {"LRN(float[2,2] 1)", .error = TF_INVALID_ARGUMENT},
    {"LRNGrad(float[1,1,1,2] 1 0, float[1,1,1,2] 3 4, float[1,1,1,2] 0.6 0.8) bias=0.0",
     "float[1,1,1,2] 0.128 -0.096"},
    {"y = LRN(float[1,1,500,3] 2) depth_radius=1 beta=1.0\nMean(y, int32[3] 0 1 2)",
     "float[3] 0.2222222 0.1538462 0.2222222"},
    {"LogSoftmax(float[700,4] 5)", "float[700,4] -1.3862944"},
};
OP_TESTS(cases)
