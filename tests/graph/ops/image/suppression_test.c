#include "tests/support/op_cases.h"

/* The second box is half of the first, with its corners swapped. The third lies apart. */
#define CORNERS "0 0 1 2 1 1 0 0 5 5 6 6"
#define BOXES "float[3,4] " CORNERS ", float[3] 0.8 0.9 0.6"
#define TWO_CLASSES "float[1,3,1,4] " CORNERS ", float[1,3,2] 0.8 0.7 0.9 0 0.6 0"

static const op_case cases[] = {
    {"NonMaxSuppression(" BOXES ", int32[] 9)", "int32[3] 1 0 2"},
    {"NonMaxSuppressionV2(" BOXES ", int32[] 9, float[] 0.4)", "int32[2] 1 2"},
    {"NonMaxSuppressionV2(" BOXES ", int32[] 1, float[] 0.4)", "int32[1] 1"},
    {"NonMaxSuppressionV2(float[3,4] 0, float[3] 1, int32[] 3, float[] 0)", "int32[3] 0 1 2"},
    {"NonMaxSuppressionV2(float[0,4], float[0], int32[] 3, float[] 0)", "int32[0]"},
    {"NonMaxSuppressionV2(" BOXES ", int32[] 1, float[] 2)", .error = TF_INVALID_ARGUMENT},
    {"NonMaxSuppressionV2(float[2,4] 0, float[3] 1, int32[] 3, float[] 0)", .error = TF_INVALID_ARGUMENT},
    {"NonMaxSuppressionV3(" BOXES ", int32[] 9, float[] 0.5, float[] 0.6)", "int32[2] 1 0"},
    {"NonMaxSuppressionV4(" BOXES ", int32[] 4, float[] 0.4, float[] 0) pad_to_max_output_size=true",
     "int32[4] 1 2 0 0; int32[] 2"},
    /* The overlap of a half multiplies 0.8 by exp(-0.5). */
    {"NonMaxSuppressionV5(" BOXES ", int32[] 9, float[] 0.4, float[] 0, float[] 0.25)",
     "int32[3] 1 2 0; float[3] 0.9 0.6 0.4852245; int32[] 3"},
    {"NonMaxSuppressionV5(" BOXES ", int32[] 9, float[] 0.4, float[] 0, float[] -1)",
     .error = TF_INVALID_ARGUMENT},
    {"CombinedNonMaxSuppression(" TWO_CLASSES
     ", int32[] 2, int32[] 4, float[] 0.4, float[] 0.1) clip_boxes=false",
     "float[1,4,4] 1 1 0 0 0 0 1 2 5 5 6 6 0 0 0 0; float[1,4] 0.9 0.7 0.6 0; float[1,4] 0 1 0 0; int32[1] "
     "3"},
    {"CombinedNonMaxSuppression(" TWO_CLASSES
     ", int32[] 1, int32[] 4, float[] 0.4, float[] 0.1) pad_per_class=true",
     "float[1,2,4] 1 1 0 0 0 0 1 1; float[1,2] 0.9 0.7; float[1,2] 0 1; int32[1] 2"},
    {"CombinedNonMaxSuppression(" TWO_CLASSES ", int32[] 1, int32[] 0, float[] 0.4, float[] 0.1)",
     .error = TF_INVALID_ARGUMENT},
    {"NonMaxSuppressionWithOverlaps(float[3,3] 1 0.7 0.1 0.2 1 0.9 0.9 0 1, float[3] 0.7 0.9 0.1, int32[] 3, "
     "float[] 0.6, float[] 0)",
     "int32[2] 1 2"},
};
OP_TESTS(cases)
