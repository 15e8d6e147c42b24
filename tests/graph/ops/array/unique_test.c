#include "tests/support/op_cases.h"

static const op_case cases[] = {
    {"Unique(int64[5] 7 3 7 1 3)", "int64[3] 7 3 1; int32[5] 0 1 0 2 1"},
    {"Unique(int32[3000] iota)", "int32[3000] iota; int32[3000] iota"},
    {"Unique(float[0]) out_idx=int64", "float[0]; int64[0]"},
    {"Unique(float[1,1] 0)", .error = TF_INVALID_ARGUMENT},
    {"UniqueWithCounts(float[4] nan nan 0 -0)", "float[3] nan nan 0; int32[4] 0 1 2 2; int32[3] 1 1 2"},
    {"UniqueV2(int32[2,3] 1 2 1 3 4 3, int32[1] 1)", "int32[2,2] 1 2 3 4; int32[3] 0 1 0"},
    {"UniqueV2(int32[2] 0, int32[1] 1)", .error = TF_INVALID_ARGUMENT},
    {"UniqueWithCountsV2(string[3,2] 'a' 'b' 'ab' '' 'a' 'b', int64[1] 0)",
     "string[2,2] 'a' 'b' 'ab' ''; int32[3] 0 1 0; int32[2] 2 1"},
    {"ListDiff(int32[4] 1 2 3 1, int32[2] 2 5)", "int32[3] 1 3 1; int32[3] 0 2 3"},
    {"ListDiff(string[2] 'a' 'b', string[1] 'a') out_idx=int64", "string[1] 'b'; int64[1] 1"},
    {"ListDiff(int32[] 1, int32[1] 1)", .error = TF_INVALID_ARGUMENT},
    {"Where(bool[2,2] 0 1 1 0)", "int64[2,2] 0 1 1 0"},
    {"Where(bool[2,2,2] 0 0 0 1 1 0 0 0)", "int64[2,3] 0 1 1 1 0 0"},
    {"x = OneHot(int32[3] 16 199 47, int32[] 200, bool[] 1, bool[] 0)\n Where(x)",
     "int64[3,2] 0 16 1 199 2 47"},
    {"Where(bool[2,1] 0)", "int64[0,2]"},
    {"Where(float[3] 0.5 -0 nan)", "int64[2,1] 0 2"},
    {"Where(complex64[2] 0+0i 0+1i)", "int64[1,1] 1"},
    {"Where(int32[2,0])", "int64[0,2]"},
    {"marks = Greater(float[7,1900,3] noise, float[] 0.5)\nplaces = Where(marks)\nGatherNd(int32[7,1900,3] "
     "iota, places)",
     .same_as = "marks = Greater(float[7,1900,3] noise, float[] 0.5)\nparts = Cast(marks) DstT=int32\n"
                "cut = DynamicPartition(int32[7,1900,3] iota, parts) num_partitions=2\nIdentity(cut:1)"},
};
OP_TESTS(cases)
