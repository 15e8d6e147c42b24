#include "tests/support/op_cases.h"

/* 1 5 2
 * 4 3 6 */
#define IMAGE "float[1,2,3,1] 1 5 2 4 3 6"
#define MAXIMA "float[1,1,2,1] 5 6"
#define SQUARES " ksize=[1,2,2,1] strides=[1,1,1,1] padding='VALID'"
#define SQUARES_FED ", int32[4] 1 2 2 1, int32[4] 1) padding='VALID'"
#define TILES " ksize=[1,2,2,1] strides=[1,2,2,1] padding='SAME'"
#define VOLUME "float[1,2,1,3,1] 1 5 2 4 3 6"
#define CUBES " ksize=[1,2,1,2,1] strides=[1,1,1,1,1] padding='VALID'"
#define PAIRS " ksize=[1,2,1,1] strides=[1,2,1,1] padding='VALID'"
#define BUMP "float[2,2,1] 0 0 3 0"
#define SLIDING " strides=[1,1,1,1] rates=[1,1,1,1] padding='VALID'"

static const op_case cases[] = {
    {"Dilation2D(" IMAGE ", " BUMP ")" SLIDING, "float[1,1,2,1] 7 6"},
    {"Dilation2D(double[1,1,3,2] 1 6 5 4 2 9, double[1,2,2] 0 0 1 0) strides=[1,1,1,1] rates=[1,1,2,1] "
     "padding='SAME'",
     "double[1,1,3,2] 6 4 3 9 5 4"},
    {"Dilation2D(" IMAGE ", float[2,2,2] 0)" SLIDING, .error = TF_INVALID_ARGUMENT},
    {"Dilation2DBackpropInput(" IMAGE ", " BUMP ", float[1,1,2,1] 10 20)" SLIDING,
     "float[1,2,3,1] 0 0 0 10 20 0"},
    {"Dilation2DBackpropFilter(" IMAGE ", " BUMP ", float[1,1,2,1] 10 20)" SLIDING, "float[2,2,1] 0 0 30 0"},
    {"MaxPool(" IMAGE ")" SQUARES, MAXIMA},
    {"MaxPool(float[1,2,3,1] -1 -5 -2 -4 -3 -6)" TILES, "float[1,1,2,1] -1 -2"},
    {"MaxPool(int8[1,2,3,1] 1 5 2 4 3 6)" SQUARES, "int8[1,1,2,1] 5 6"},
    {"MaxPool(int64[1,2,1,1] 9007199254740992 9007199254740993)" PAIRS, "int64[1,1,1,1] 9007199254740993"},
    {"MaxPool(double[1,2,3,1] 1 5 2 4 3 6) ksize=[1,2,2,1] strides=[1,2,2,1] padding='EXPLICIT' "
     "explicit_paddings=[0,0,0,0,1,0,0,0]",
     "double[1,1,2,1] 4 6"},
    {"MaxPool(float[1,1,1,4] 1 2 4 3) ksize=[1,1,1,2] strides=[1,1,1,2] padding='SAME'",
     "float[1,1,1,2] 2 4"},
    {"MaxPool(float[1,2,1,2] 1 2 4 3) ksize=[1,1,1,2] strides=[1,1,1,1] padding='VALID' data_format='NCHW'",
     "float[1,2,1,1] 2 4", .differs = "it pools channels-first images only with oneDNN"},
    {"MaxPool(float[0,2,3,1])" SQUARES, "float[0,1,2,1]"},
    {"MaxPool(float[1,2,2,4] 0) ksize=[1,2,2,2] strides=[1,1,1,2] padding='SAME'", .error = TF_UNIMPLEMENTED},
    {"MaxPool(" IMAGE ") ksize=[1,9,1,1] strides=[1,1,1,1] padding='VALID'", .error = TF_INVALID_ARGUMENT},
    {"MaxPool(" IMAGE
     ") ksize=[1,2,2,1] strides=[1,1,1,1] padding='EXPLICIT' explicit_paddings=[0,0,0,0,0,2,0,0]",
     .error = TF_INVALID_ARGUMENT},
    {"AvgPool(" IMAGE ") ksize=[1,1,1,1] strides=[2,1,1,1] padding='SAME'", .error = TF_UNIMPLEMENTED},
    {"MaxPoolV2(" IMAGE SQUARES_FED, MAXIMA},
    {"MaxPoolV2(" IMAGE ", int32[4] 1 0 2 1, int32[4] 1) padding='VALID'", .error = TF_INVALID_ARGUMENT},
    {"MaxPool3D(" VOLUME ")" CUBES, "float[1,1,1,2,1] 5 6"},
    {"AvgPool(" IMAGE ")" TILES, "float[1,1,2,1] 3.25 4"},
    {"AvgPool(half[1,2,3,1] 1 5 2 4 3 6)" SQUARES, "half[1,1,2,1] 3.25 4"},
    {"AvgPool3D(" VOLUME ")" CUBES, "float[1,1,1,2,1] 3.25 4"},

    /* 43 channels take every width of the inner loops. */
    {"MaxPool(float[2,2,1,43] noise)" PAIRS,
     .same_as = "Max(float[2,2,1,43] noise, int32[] 1) keep_dims=true"},
    {"AvgPool(float[2,2,1,43] noise)" PAIRS,
     .same_as = "Mean(float[2,2,1,43] noise, int32[] 1) keep_dims=true"},
    {"MaxPoolGrad(float[1,2,1,43] 7, float[1,1,1,43] 7, float[1,1,1,43] iota)" PAIRS,
     .same_as = "ConcatV2({float[1,1,1,43] iota, float[1,1,1,43] 0}, int32[] 1)"},

    {"MaxPoolGrad(" IMAGE ", " MAXIMA ", float[1,1,2,1] 10 20)" SQUARES, "float[1,2,3,1] 0 10 0 0 0 20"},
    /* Squares that tile the input have a loop of their own, for floats. Of equals, the first takes all. */
    {"MaxPoolGrad(float[1,2,2,6] 9 0 0 0 5 0 0 9 0 0 5 5 0 0 9 0 5 0 0 0 0 9 5 5, float[1,1,1,6] 9 9 9 9 5 "
     "5, "
     "float[1,1,1,6] 1 2 3 4 5 6)" TILES,
     "float[1,2,2,6] 1 0 0 0 5 0 0 2 0 0 0 6 0 0 3 0 0 0 0 0 0 4 0 0"},
    {"x = Neg(float[2,4,6,19] noise)\np = MaxPool(x)" TILES "\nMaxPoolGrad(x, p, p)" TILES,
     .same_as = "n = Neg(float[2,4,6,19] noise)\nx = Cast(n) DstT=double\np = MaxPool(x)" TILES
                "\ng = MaxPoolGrad(x, p, p)" TILES "\nCast(g) DstT=float"},
    {"MaxPoolGradV2(float[1,2,3,1] 0 9 0 0 0 0, float[1,1,2,1] 9, float[1,1,2,1] 10 20" SQUARES_FED,
     "float[1,2,3,1] 0 30 0 0 0 0"},
    {"MaxPoolGrad(" IMAGE ", " MAXIMA ", float[1,1,1,1] 1)" SQUARES, .error = TF_INVALID_ARGUMENT},
    {"MaxPool3DGrad(" VOLUME ", float[1,1,1,2,1] 5 6, float[1,1,1,2,1] 10 20)" CUBES,
     "float[1,2,1,3,1] 0 10 0 0 0 20"},
    {"MaxPool3DGrad(float[1,2,1,2,1] 7 7 0 7, float[1,1,1,1,1] 7, float[1,1,1,1,1] 3)" CUBES,
     "float[1,2,1,2,1] 3 3 0 3"},
    {"AvgPoolGrad(int32[4] 1 2 3 1, float[1,1,2,1] 4 8)" SQUARES, "float[1,2,3,1] 1 3 2 1 3 2"},
    {"AvgPoolGrad(int32[4] 1 2 3 1, double[1,1,2,1] 4 8)" TILES, "double[1,2,3,1] 1 1 4 1 1 4"},
    {"AvgPoolGrad(int32[4] 1 9 9 1, float[1,1,2,1] 4 8)" SQUARES, .error = TF_INVALID_ARGUMENT,
     .differs = "it does not compare the two shapes"},
    {"AvgPool3DGrad(int32[5] 1 2 1 3 1, float[1,1,1,2,1] 4 8)" CUBES, "float[1,2,1,3,1] 1 3 2 1 3 2"},
    {"MaxPoolGradGrad(" IMAGE ", " MAXIMA ", float[1,2,3,1] iota)" SQUARES, "float[1,1,2,1] 1 5"},
    {"MaxPoolGradGradV2(" IMAGE ", " MAXIMA ", float[1,2,3,1] iota" SQUARES_FED, "float[1,1,2,1] 1 5"},
    {"MaxPool3DGradGrad(" VOLUME ", float[1,1,1,2,1] 5 6, float[1,2,1,3,1] iota)" CUBES,
     "float[1,1,1,2,1] 1 5"},

    {"MaxPoolWithArgmax(float[2,2,1,1] 1 2 4 3)" PAIRS, "float[2,1,1,1] 2 4; int64[2,1,1,1] 1 0"},
    {"MaxPoolWithArgmax(float[2,2,1,1] 1 2 4 3) include_batch_in_index=true" PAIRS,
     "float[2,1,1,1] 2 4; int64[2,1,1,1] 1 2"},
    {"MaxPoolWithArgmax(int32[1,1,1,2] 4 3) ksize=[1,1,1,2] strides=[1,1,1,2] padding='SAME'",
     "int32[1,1,1,2] 4 3; int64[1,1,1,2] 0 1"},
    {"MaxPoolGradWithArgmax(float[2,2,1,1] 0, float[2,1,1,1] 7 8, int64[2,1,1,1] 1 0)" PAIRS,
     "float[2,2,1,1] 0 7 8 0"},
    {"MaxPoolGradWithArgmax(float[1,2,1,1] 0, float[1,1,1,1] 7, int64[1,1,1,1] 2)" PAIRS,
     .error = TF_INVALID_ARGUMENT, .differs = "it does not answer a bad index with a status"},
    {"AvgPool(float[2,9,70,3] noise) ksize=[1,3,4,1] strides=[1,2,1,1] padding='SAME'",
     .same_as = "x = Cast(float[2,9,70,3] noise) DstT=double\ny = AvgPool(x) ksize=[1,3,4,1] "
                "strides=[1,2,1,1] padding='SAME'\nCast(y) DstT=float"},
    {"AvgPool(float[1,1,5,1] iota) ksize=[1,1,3,1] strides=[1,1,1,1] padding='SAME'",
     "float[1,1,5,1] 0.5 1 2 3 3.5"},
    {"p = MaxPool(float[1,1,50,1] iota) ksize=[1,1,3,1] strides=[1,1,1,1] padding='SAME'\nSum(p, int32[4] 0 "
     "1 2 3)",
     "float[] 1274"},
};
OP_TESTS(cases)
