#include "tests/support/op_cases.h"

/* The splits of [[[0, 1], []], [], [[2]]]. */
#define NESTED "{int64[4] 0 2 2 3, int64[4] 0 2 2 3}"

static const op_case cases[] = {
    {"RaggedRange(int32[3] 0 5 9, int32[] 5, int32[3] 2 1 -3)", "int64[4] 0 3 3 5; int32[5] 0 2 4 9 6"},
    {"RaggedRange(float[] 0, float[] 1, float[] 0.4) Tsplits=int32", "int32[2] 0 3; float[3] 0 0.4 0.8"},
    {"RaggedRange(int32[] 0, int32[] 1, int32[] 0)", REFUSED},
    {"RaggedGather(" NESTED ", int32[3] iota, int32[3] 2 1 0) OUTPUT_RAGGED_RANK=2",
     "int64[4] 0 1 1 3; int64[4] 0 1 3 3; int32[3] 2 0 1"},
    {"RaggedGather({int32[3] 0 1 2}, float[2,2] iota, int64[2,1] 1 1) OUTPUT_RAGGED_RANK=2",
     "int32[3] 0 1 2; int32[3] 0 1 2; float[2,2] 2 3 2 3"},
    {"RaggedGather(" NESTED ", int32[3] iota, int32[] 0) OUTPUT_RAGGED_RANK=1",
     "int64[3] 0 2 2; int32[2] 0 1"},
    {"RaggedGather(" NESTED ", int32[3] iota, int32[1] 3) OUTPUT_RAGGED_RANK=2", REFUSED},
    {"RaggedTensorToSparse(" NESTED ", int32[3] iota)",
     "int64[3,3] 0 0 0 0 0 1 2 0 0; int32[3] iota; int64[3] 3 2 2"},
    {"RaggedTensorToSparse({int32[3] 0 0 1}, float[1,2] 5 6)",
     "int64[2,3] 1 0 0 1 0 1; float[2] 5 6; int64[3] 2 1 2"},
    {"RaggedTensorToSparse({int32[2] 0 2}, float[1] 5)", REFUSED},
    {"RaggedTensorToTensor(const int64[] -1, int32[3] iota, int32[] 9, " NESTED
     ") row_partition_types=['ROW_SPLITS', 'ROW_SPLITS']",
     "int32[3,2,2] 0 1 9 9 9 9 9 9 2 9 9 9"},
    {"RaggedTensorToTensor(int32[3] -1 1 2, float[3,2] iota, float[2] 8 9, {int64[] 3, int64[3] 0 0 2}) "
     "row_partition_types=['FIRST_DIM_SIZE', 'VALUE_ROWIDS']",
     "float[3,1,2] 0 1 8 9 4 5"},
    {"RaggedTensorToTensor(int64[2] 2 2, string[1] 'a', string[] '', {int32[2] 0 1}) "
     "row_partition_types=['ROW_SPLITS']",
     "string[2,2] 'a' '' '' ''"},
    {"RaggedTensorToTensor(const int64[] -1, float[1] 1, float[2] 0, {int32[2] 0 1}) "
     "row_partition_types=['ROW_SPLITS']",
     REFUSED},
};
OP_TESTS(cases)
