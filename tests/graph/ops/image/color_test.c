#include "tests/support/op_cases.h"

/* Orange, dark green, a pale purple, and black. */
#define RGB "[4,3] 1 0.5 0 0 0.5 0 0.75 0.5 1 0 0 0"
#define HSV "[4,3] 0.0833333 1 1 0.3333333 1 0.5 0.75 0.5 1 0 0 0"

static const op_case cases[] = {
    {"RGBToHSV(float" RGB ")", "float" HSV},
    {"HSVToRGB(float" HSV ")", "float" RGB},
    {"RGBToHSV(double[3] 1 0 1)", "double[3] 0.83333333333333333 1 1"},
    {"RGBToHSV(float[2,2] 0)", .error = TF_INVALID_ARGUMENT},
    {"AdjustHue(float[1,2,3] 9 5 1 2 2 2, float[] -0.33333333)", "float[1,2,3] 5 1 9 2 2 2"},
    {"AdjustHue(float[1,1,3] 0, float[1] 0)", .error = TF_INVALID_ARGUMENT},
    {"AdjustSaturation(float[1,1,3] 8 6 4, float[] 0.5)", "float[1,1,3] 8 7 6"},
    {"AdjustSaturation(float[1,1,3] 8 6 4, float[] 9)", "float[1,1,3] 8 4 0"},
    {"AdjustContrastv2(float[2,1,2,2] 1 10 3 30 0 0 2 0, float[] 2)", "float[2,1,2,2] 0 0 4 40 -1 0 3 0"},
    {"AdjustContrastv2(float[2,2] 1, float[] 2)", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
