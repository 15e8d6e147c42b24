/* Ranking, searching, bins and sequences. */
#include "tests/support/op_cases.h"

static const op_case cases[] = {
    {"ArgMax(float[2,3] 1 5 5 -3 -2 -4, int32[] 1)", "int64[2] 1 1"},
    {"ArgMax(float[3] 1 nan 2, int32[] 0)", "int64[] 2"},
    {"ArgMax(int32[2,300] iota, int32[] 0) output_type=int32", "int32[300] 1"},
    {"ArgMax(double[700] iota, const int32[] 0)", "int64[] 699"},
    {"ArgMin(double[2,2,2] 1 -2 -1 -2 0 5 0 4, int32[] -2)", "int64[2,2] 1 0 0 1"},
    {"ArgMin(bool[3] 1 0 0, int32[] 0)", "int64[] 1"},
    {"ArgMax(float[0], int32[] 0)", .error = TF_INVALID_ARGUMENT},
    {"TopKV2(float[2,4] 1 3 3 2 -1 -4 0 -2, int32[] 3)", "float[2,3] 3 3 2 0 -1 -2; int32[2,3] 1 2 3 2 0 3"},
    {"TopKV2(int64[600] iota, int32[] 2) index_type=int64", "int64[2] 599 598; int64[2] 599 598"},
    {"TopKV2(float[200] iota, int32[] 2)", "float[2] 199 198; int32[2] 199 198"},
    {"TopKV2(float[200] 7, int32[] 2)", "float[2] 7; int32[2] 0 1"},
    {"TopKV2(half[2] 1 2, int32[] 0)", "half[0]; int32[0]"},
    {"TopKV2(float[2] 1 2, int32[] 3)", .error = TF_INVALID_ARGUMENT},
    {"TopK(float[2,3] 1 3 2 -1 -4 0) k=2", "float[2,2] 3 2 0 -1; int32[2,2] 1 2 2 0"},
    {"InTopK(float[2,2] 1 2 1 2, int32[2] 0 1) k=1", "bool[2] 0 1"},
    {"InTopKV2(float[3,3] 2 2 3 1 nan 3 1 2 3, int32[3] 1 2 7, int32[] 2)", "bool[3] 1 0 0"},
    {"InTopKV2(float[2,2] 1, int32[1] 0, int32[] 1)", .error = TF_INVALID_ARGUMENT},
    {"LowerBound(float[1,4] -1 3 3 9, float[1,3] 3 -5 10)", "int32[1,3] 1 0 4"},
    {"UpperBound(int32[2,2] 1 3 5 7, int32[2,1] 3 5) out_type=int64", "int64[2,1] 2 1"},
    {"LowerBound(float[2,1] 1, float[1,1] 1)", .error = TF_INVALID_ARGUMENT},

    {"Bincount(int32[4] 1 1 5 0, int32[] 3, int32[0])", "int32[3] 1 2 0"},
    {"Bincount(int32[1,2] 1 1, int32[] 2, float[2] 0.5 2)", "float[2] 0 2.5"},
    {"Bincount(int32[1] -1, int32[] 2, float[0])", .error = TF_INVALID_ARGUMENT},
    {"DenseBincount(int64[2,2] 0 0 1 2, int64[] 2, double[0])", "double[2,2] 2 0 0 1"},
    {"DenseBincount(int32[3] 1 1 1, int32[] 2, int32[0]) binary_output=true", "int32[2] 0 1"},
    {"DenseBincount(int32[2] 1, int32[] 2, float[3] 1)", .error = TF_INVALID_ARGUMENT},
    {"Bucketize(int32[4] -1 0 5 11) boundaries=[0.0, 10.0]", "int32[4] 0 1 1 2"},
    {"Bucketize(float[1] 1) boundaries=[2.0, 1.0]", .error = TF_INVALID_ARGUMENT},

    {"Range(int32[] 7, int32[] 0, int32[] -3)", "int32[3] 7 4 1"},
    {"Range(const int64[] 2, const int64[] 2, const int64[] 1)", "int64[0]"},
    {"Range(float[] 0, float[] 0.3, float[] 0.1)", "float[3] 0 0.1 0.2"},
    {"Range(int32[] 0, int32[] 1, int32[] 0)", .error = TF_INVALID_ARGUMENT},
    {"Range(double[] 1, double[] 0, double[] 1)", .error = TF_INVALID_ARGUMENT},
    {"LinSpace(float[] 1, float[] 2, int32[] 5)", "float[5] 1 1.25 1.5 1.75 2"},
    {"LinSpace(double[] 1, double[] 2, int32[] 1)", "double[1] 1"},
    {"LinSpace(float[] 1, float[] 2, int32[] 0)", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
