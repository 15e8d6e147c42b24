/* The ops that move pixels: resizing, cropping and warping. */
#include "tests/support/op_cases.h"

#define PAIR "float[1,1,2,1] 0 8"
#define ROW "float[1,1,4,1] 0 8 0 4"
#define HALVED "ScaleAndTranslate(" ROW ", int32[2] 1 2, float[2] 1 0.5, float[2] 0)"
#define SHIFTED(by) "float[1,1,3,1] 1 2 3, float[1,8] 1 0 " by " 0 1 0 0 0, int32[2] 1 3"

static const op_case cases[] = {
    {"ResizeBilinear(uint8[1,2,2,1] 0 2 4 6, int32[2] 3 3) align_corners=true",
     "float[1,3,3,1] 0 1 2 2 3 4 4 5 6"},
    {"ResizeBilinear(" PAIR ", int32[2] 1 4)", "float[1,1,4,1] 0 4 8 8"},
    {"ResizeBilinear(" PAIR ", int32[2] 1 4) half_pixel_centers=true", "float[1,1,4,1] 0 2 6 8"},
    {"ResizeBilinear(float[2,1,2,3] iota, int32[2] 1 1) half_pixel_centers=true",
     "float[2,1,1,3] 1.5 2.5 3.5 7.5 8.5 9.5"},
    {"ResizeBilinear(int32[1,1,2,1] 3 4, int32[2] 1 2)", "float[1,1,2,1] 3 4"},
    {"ResizeBilinear(" PAIR ", int32[2] 0 4)", .error = TF_INVALID_ARGUMENT},
    {"ResizeBilinear(" PAIR ", int32[2] 1 4) half_pixel_centers=true align_corners=true",
     .error = TF_INVALID_ARGUMENT},
    {"ResizeBilinearGrad(float[1,1,4,1] 1 2 3 4, half[1,1,2,1] 0)", "half[1,1,2,1] 2 8"},
    {"ResizeNearestNeighbor(int8[1,2,1,2] 1 2 3 4, int32[2] 3 2)", "int8[1,3,2,2] 1 2 1 2 1 2 1 2 3 4 3 4"},
    {"ResizeNearestNeighbor(" ROW ", int32[2] 1 2) half_pixel_centers=true", "float[1,1,2,1] 8 4"},
    {"ResizeNearestNeighbor(" PAIR ", int32[2] 1 3) align_corners=true", "float[1,1,3,1] 0 8 8"},
    {"ResizeNearestNeighborGrad(float[1,2,4,1] iota, int32[2] 1 2)", "float[1,1,2,1] 10 18"},
    {"ResizeNearestNeighborGrad(double[1,1,2,1] 1 1e-8, int32[2] 1 1)", "double[1,1,1,1] 1.00000001",
     .tolerance = 1e-12},
    {"ResizeNearestNeighborGrad(" ROW ", int32[2] 1 0)", .error = TF_INVALID_ARGUMENT},
    /* Between two pixels the weights are (-3 19 19 -3) / 32, or (-1 9 9 -1) / 16 with half-pixel centres. */
    {"ResizeBicubic(" PAIR ", int32[2] 1 4)", "float[1,1,4,1] 0 4 8 8.75"},
    {"ResizeBicubic(" ROW ", int32[2] 1 1) half_pixel_centers=true", "float[1,1,1,1] 4.25"},
    {"ResizeBicubicGrad(float[1,1,1,1] 16, " ROW ") half_pixel_centers=true", "float[1,1,4,1] -1 9 9 -1"},
    {"ResizeArea(float[1,2,3,1] 0 3 6 6 9 12, int32[2] 1 2)", "float[1,1,2,1] 4 8"},
    {"ResizeArea(float[1,0,3,1], int32[2] 1 2)", .error = TF_INVALID_ARGUMENT},

    {HALVED " kernel_type='box'", "float[1,1,2,1] 4 2"},
    {HALVED " kernel_type='triangle'", "float[1,1,2,1] 3.4285714 2.8571429"},
    {HALVED " kernel_type='triangle' antialias=false", "float[1,1,2,1] 4 2"},
    {HALVED " kernel_type='lanczos1'", "float[1,1,2,1] 3.789474 2.315789"},
    {HALVED " kernel_type='lanczos3'", "float[1,1,2,1] 3.436357 2.984056"},
    {HALVED " kernel_type='lanczos5'", "float[1,1,2,1] 3.397741 3.072235"},
    {HALVED " kernel_type='gaussian'", "float[1,1,2,1] 3.391348 2.871792"},
    {HALVED " kernel_type='keyscubic'", "float[1,1,2,1] 3.520661 2.793388"},
    {HALVED " kernel_type='mitchellcubic'", "float[1,1,2,1] 3.429952 2.881159"},
    {HALVED " kernel_type='sharp'", .error = TF_INVALID_ARGUMENT},
    {"ScaleAndTranslate(" ROW ", int32[2] 1 3, float[2] 1, float[2] 0 -2) kernel_type='box'",
     "float[1,1,3,1] 0 4 0"},
    {"ScaleAndTranslate(" ROW ", int32[2] 1 3, float[2] 0, float[2] 0)", .error = TF_INVALID_ARGUMENT},
    {"ScaleAndTranslateGrad(float[1,1,2,1] 2 4, " ROW ", float[2] 1 0.5, float[2] 0) kernel_type='box'",
     "float[1,1,4,1] 1 1 2 2"},

    {"CropAndResize(float[2,2,2,1] iota, float[2,4] 0 0 1 1 0 1 0 -1, int32[2] 1 0, int32[2] 1 3) "
     "extrapolation_value=9.0",
     "float[2,1,3,1] 5 5.5 6 1 0 9"},
    {"CropAndResize(" PAIR ", float[1,4] 0 0.25 0 0.75, int32[1] 0, int32[2] 1 2) method='nearest'",
     "float[1,1,2,1] 0 8"},
    {"CropAndResize(" PAIR ", float[0,4], int32[0], int32[2] 1 2)", "float[0,1,2,1]"},
    {"CropAndResize(" PAIR ", float[1,4] 0, int32[1] 1, int32[2] 1 2)", .error = TF_OUT_OF_RANGE},
    {"CropAndResize(" PAIR ", float[1,4] nan, int32[1] 0, int32[2] 1 2)", .error = TF_INVALID_ARGUMENT},

    {"ImageProjectiveTransformV2(uint8[1,2,2,1] 1 2 3 4, float[1,8] 0 1 0 1 0 0 0 0, int32[2] 2 2) "
     "interpolation='NEAREST'",
     "uint8[1,2,2,1] 1 3 2 4"},
    {"ImageProjectiveTransformV3(" SHIFTED("0.5") ", float[] 9) interpolation='BILINEAR'",
     "float[1,1,3,1] 1.5 2.5 6"},
    {"ImageProjectiveTransformV2(" SHIFTED("-2") ") interpolation='NEAREST' fill_mode='REFLECT'",
     "float[1,1,3,1] 2 1 1"},
    {"ImageProjectiveTransformV2(" SHIFTED("1") ") interpolation='NEAREST' fill_mode='WRAP'",
     "float[1,1,3,1] 2 3 1"},
    {"ImageProjectiveTransformV2(" SHIFTED("1") ") interpolation='BILINEAR' fill_mode='NEAREST'",
     "float[1,1,3,1] 2 3 3"},
    {"ImageProjectiveTransformV2(" PAIR ", float[2,8] 0, int32[2] 1 1) interpolation='NEAREST'",
     .error = TF_INVALID_ARGUMENT},
    {"CropAndResizeGradImage(float[2,2,2,1] iota, float[2,4] 0.1 0.2 0.9 1.2 1 0 0.3 0.6, int32[2] 0 0, "
     "int32[4] 1 3 3 1) T=float",
     "float[1,3,3,1] 2.4 2.24 0.5600001 3.84 3.52 0.8400003 4.96 4.64 1"},
    {"CropAndResizeGradImage(float[1,1,2,1] 1 2, float[1,4] 0.1 0.2 0.9 1, int32[1] 0, int32[4] 1 2 3 1) "
     "T=double method='nearest'",
     "double[1,2,3,1] 0 0 0 1 0 2"},
    {"CropAndResizeGradBoxes(float[2,2,3,1] iota, float[1,3,4,1] noise, float[2,4] 0.1 0.2 0.9 1.2 1 0 0.3 "
     "0.6, int32[2] 0 0)",
     "float[2,4] 0.1584505 11.88107 -0.2380666 4.889073 0 22.43861 26.26653 -49.4942"},
    {"FusedPadConv2D(float[1,2,2,1] 1 2 3 4, int32[4,2] 0 0 1 0 0 1 0 0, float[2,2,1,1] 1 -2 3 5) "
     "mode='REFLECT' strides=[1,1,1,1] padding='VALID'",
     "float[1,2,2,1] 8 9 26 27"},
    {"FusedResizeAndPadConv2D(double[1,2,2,1] 1 2 3 4, int32[2] 3 3, int32[4,2] 0 0 1 0 0 1 0 0, "
     "double[2,2,1,1] 1 -2 3 5) mode='SYMMETRIC' strides=[1,2,2,1] padding='SAME' resize_align_corners=true",
     "double[1,2,2,1] 8.5 14 23.5 29"},
    {"ExtractGlimpse(float[1,4,4,1] iota, int32[2] 2 2, float[1,2] 0.5 -0.5)", "float[1,2,2,1] 8 9 12 13"},
    {"ExtractGlimpseV2(float[1,3,3,1] iota, int32[2] 2 3, float[1,2] -1 1) centered=false normalized=false "
     "uniform_noise=false noise='zero'",
     "float[1,2,3,1] 0 0 0 1 2 0"},
    {"ExtractGlimpseV2(float[1,2,2,2] 5 7 5 7 5 7 5 7, int32[2] 1 1, float[1,2] 9 9) uniform_noise=false "
     "noise='gaussian'",
     "float[1,1,1,2] 5 7", .differs = "it mixes the channels"},
    {"DrawBoundingBoxes(float[1,4,4,1] 0, float[1,1,4] 0.4 -1 1 0.7)",
     "float[1,4,4,1] 0 0 0 0 1 1 1 0 0 0 1 0 1 1 1 0"},
    {"DrawBoundingBoxesV2(half[1,2,2,3] 0, float[1,2,4] 0 0 0 1 1 1 1 1, float[2,4] 1 2 3 4 5 6 7 8)",
     "half[1,2,2,3] 1 2 3 1 2 3 0 0 0 5 6 7"},
    {"ResizeBilinear(int8[2,30,40,3] noise, int32[2] 7 9)",
     .same_as = "x = Cast(int8[2,30,40,3] noise) DstT=float\nResizeBilinear(x, int32[2] 7 9)"},
};
OP_TESTS(cases)
