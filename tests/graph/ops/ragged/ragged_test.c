#include "tests/support/op_cases.h"

/* The splits of [[[0, 1], []], [], [[2]]]. */
#define NESTED "{int64[4] 0 2 2 3, int64[4] 0 2 2 3}"

#define CROSS                                                                                                \
    "RaggedCross({string[2] 'a' 'b'}, {int32[3] 0 0 2}, {int64[1,2] 1 0}, {string[1] 's'}, {int64[2] 2 1}, " \
    "{int64[2,1] 7 8}) hash_key=5 out_row_splits_type=int32 "
/* Of [[[1], []], [[2, 3]]]. */
#define ROWS                                                                                                 \
    "rows = RaggedTensorToVariant({int64[3] 0 2 3, int64[4] 0 1 1 3}, float[3] 1 2 3) batched_input=true\n"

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

    {"RaggedFillEmptyRows(int64[2] 2 0, string[2] 'a' 'b', int64[] 4, string[] '-')",
     "int64[4] 0 1 2 3; string[4] 'b' '-' 'a' '-'; bool[4] 0 1 0 1; int64[2] 2 0"},
    {"RaggedFillEmptyRows(int64[1] 4, float[1] 1, int64[] 4, float[] 0)", REFUSED},
    {"RaggedFillEmptyRowsGrad(int64[2] 2 0, float[4] 1 2 3 4)", "float[2] 3 1; float[] 6"},

    {CROSS "input_order='DRS' hashed_output=false num_buckets=0 out_values_type=string",
     "string[2] '8_X_a_X_s' '8_X_b_X_s'; int32[3] 0 0 2"},
    {CROSS "input_order='RSD' hashed_output=true num_buckets=1000000 out_values_type=int64",
     "int64[2] 613536 611405; int32[3] 0 0 2"},
    {CROSS "input_order='RRD' hashed_output=false num_buckets=0 out_values_type=string", REFUSED},

    {ROWS "RaggedTensorFromVariant(rows) input_ragged_rank=1 output_ragged_rank=2 Tvalues=float",
     "int64[3] 0 2 3; int64[4] 0 1 1 3; float[3] 1 2 3"},
    {ROWS "row = Gather(rows, int32[] 1)\n"
          "RaggedTensorFromVariant(row) input_ragged_rank=-1 output_ragged_rank=1 Tvalues=float",
     "int64[2] 0 2; float[2] 2 3"},
    {ROWS "column = Reshape(rows, int32[2] 2 1)\n"
          "RaggedTensorFromVariant(column) input_ragged_rank=1 output_ragged_rank=3 Tvalues=float",
     "int64[3] 0 1 2; int64[3] 0 2 3; int64[4] 0 1 1 3; float[3] 1 2 3"},
    {ROWS "RaggedTensorFromVariant(rows) input_ragged_rank=0 output_ragged_rank=1 Tvalues=float", REFUSED},
    {"rows = RaggedTensorToVariant({}, string[2,1] 'a' 'b') batched_input=true\n"
     "RaggedTensorFromVariant(rows) input_ragged_rank=-1 output_ragged_rank=0 Tvalues=string",
     "string[2,1] 'a' 'b'"},
    {"one = RaggedTensorToVariant({int32[3] 0 1 2}, float[2] 1 2) batched_input=false\n"
     "zero = ZerosLike(one)\n sum = AddN({one, zero, one})\n text = SerializeTensor(sum)\n"
     "back = ParseTensor(text) out_type=variant\n"
     "RaggedTensorFromVariant(back) input_ragged_rank=1 output_ragged_rank=1 Tvalues=float Tsplits=int32",
     "int32[3] 0 1 2; float[2] 2 4"},
    {ROWS "RaggedTensorToVariantGradient(rows, int64[3] 0 1 3, int32[1] 3) Tvalues=float", "float[3] 1 2 3"},
};
OP_TESTS(cases)
