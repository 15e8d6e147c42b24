#include "tests/support/op_cases.h"

#define VALID " strides=[1,1,1,1] padding='VALID'"
#define VALID_3D " strides=[1,1,1,1,1] padding='VALID'"

static const op_case cases[] = {
    {"Conv2D(float[1,3,3,1] iota, float[2,2,1,1] 1 2 3 4)" VALID, "float[1,2,2,1] 27 37 57 67"},
    {"Conv2D(double[1,3,3,1] iota, double[2,2,1,1] 1 2 3 4) strides=[1,2,2,1] padding='SAME'",
     "double[1,2,2,1] 27 17 20 8"},
    {"Conv2D(half[1,3,3,1] iota, half[2,2,1,1] 1 2 3 4) dilations=[1,2,2,1]" VALID, "half[1,1,1,1] 54"},
    {"Conv2D(int32[1,1,2,1] 5 7, int32[1,2,1,1] 1 10) strides=[1,1,1,1] padding='EXPLICIT' "
     "explicit_paddings=[0,0,0,0,2,0,0,0]",
     "int32[1,1,3,1] 0 50 75"},
    {"Conv2D(float[1,1,1,4] 1 2 3 4, float[1,1,2,2] 1 10 100 1000)" VALID, "float[1,1,1,2] 201 4030"},
    {"Conv2D(float[1,2,1,2] 1 2 3 4, float[1,1,2,2] 1 10 100 1000) data_format='NCHW'" VALID,
     "float[1,2,1,2] 301 402 3010 4020", .differs = "it takes this layout only with oneDNN"},
    {"Conv2D(float[0,3,3,1], float[2,2,1,5] 1)" VALID, "float[0,2,2,5]"},
    {"Conv2D(float[1,3,3,3] 1, float[1,1,2,1] 1)" VALID, .error = TF_INVALID_ARGUMENT},
    {"Conv2D(float[1,2,2,1] 1, float[4,4,1,1] 1)" VALID, .error = TF_INVALID_ARGUMENT},
    {"Conv2D(float[1,2,2,1] 1, float[1,1,1,1] 1) strides=[1,0,1,1] padding='SAME'",
     .error = TF_INVALID_ARGUMENT},
    {"Conv2D(float[2,2,2,1] 1, float[1,1,1,1] 1) strides=[2,1,1,1] padding='SAME'",
     .error = TF_UNIMPLEMENTED},
    {"Conv(float[2,1,1,2,1] iota, float[1,2,1,1] 1 10) batch_dims=2" VALID, "float[2,1,1,1,1] 10 32"},

    {"Conv2DBackpropInput(int32[4] 1 1 3 1, float[1,2,1,1] 1 10, float[1,1,2,1] 2 3)" VALID,
     "float[1,1,3,1] 2 23 30"},
    {"Conv2DBackpropInput(int32[2] 1 4, double[1,3,1,1] 1 10 100, double[1,1,2,1] 2 3) strides=[1,1,2,1] "
     "padding='SAME'",
     "double[1,1,4,1] 2 20 203 30"},
    {"Conv2DBackpropInput(int32[4] 1 1 4 1, float[1,2,1,1] 1, float[1,1,2,1] 1)" VALID,
     .error = TF_INVALID_ARGUMENT},
    {"Conv2DBackpropFilter(float[1,1,3,1] 1 2 3, int32[4] 1 2 1 1, float[1,1,2,1] 1 10)" VALID,
     "float[1,2,1,1] 21 32"},
    {"Conv2DBackpropFilter(double[2,1,1,2] iota, int32[4] 1 1 2 1, double[2,1,1,1] 1 10)" VALID,
     "double[1,1,2,1] 20 31"},
    {"Conv2DBackpropFilter(float[0,1,3,1], int32[4] 1 2 1 1, float[0,1,2,1])" VALID, "float[1,2,1,1] 0"},

    {"Conv3D(float[1,3,1,2,1] iota, float[2,1,2,1,1] 1 2 3 4)" VALID_3D, "float[1,2,1,1,1] 20 40"},
    {"Conv3D(float[1,3,1,2,1] 1, float[2,2,1,1] 1)" VALID_3D, .error = TF_INVALID_ARGUMENT},
    {"Conv3DBackpropInputV2(int32[5] 1 3 1 1 1, float[2,1,1,1,1] 1 10, float[1,2,1,1,1] 2 3)" VALID_3D,
     "float[1,3,1,1,1] 2 23 30"},
    {"Conv3DBackpropFilterV2(float[1,3,1,1,1] 1 2 3, int32[5] 2 1 1 1 1, float[1,2,1,1,1] 1 10)" VALID_3D,
     "float[2,1,1,1,1] 21 32"},

    {"DepthwiseConv2dNative(float[1,1,2,2] 1 2 3 4, float[1,2,2,1] 1 10 100 1000)" VALID,
     "float[1,1,1,2] 301 4020"},
    {"DepthwiseConv2dNative(float[1,1,1,2] 2 3, float[1,1,2,2] 1 10 100 1000)" VALID,
     "float[1,1,1,4] 2 20 300 3000"},
    {"DepthwiseConv2dNative(float[1,1,1,2] 1, float[1,1,1,2] 1)" VALID, .error = TF_INVALID_ARGUMENT},
    {"DepthwiseConv2dNativeBackpropInput(int32[4] 1 1 2 2, float[1,2,2,1] 1 2 3 4, float[1,1,1,2] 1 "
     "10)" VALID,
     "float[1,1,2,2] 1 20 3 40"},
    {"DepthwiseConv2dNativeBackpropFilter(float[1,1,2,2] 1 2 3 4, int32[4] 1 1 2 1, float[1,1,2,2] 1 10 100 "
     "1000)" VALID,
     "float[1,1,2,1] 301 4020"},
};
OP_TESTS(cases)
