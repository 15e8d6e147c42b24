#include "tests/support/op_cases.h"

/* The matrix [[0, 1, 0], [0, 0, 0], [2, 0, 3]]. */
#define MATRIX(type) "int64[3,2] 0 1 2 0 2 2, " type "[3] 1 2 3, int64[2] 3 3"
#define OUTSIDE "int64[1,2] 0 3, float[1] 1, int64[2] 3 3"
#define CROSS "SparseCross({int64[3,2] 0 0 0 1 1 0}, {string[3] 'a' 'b' 'c'}, {int64[2] 2 2}, "

static const op_case cases[] = {
    {"SparseReorder(int64[3,2] 1 0 0 2 0 1, string[3] 'a' 'b' 'c', int64[2] 2 3)",
     "int64[3,2] 0 1 0 2 1 0; string[3] 'c' 'b' 'a'"},
    {"SparseReorder(int64[1,2] 0, float[2] 1, int64[2] 2)", REFUSED},
    {"SparseReshape(int64[2,2] 0 1 2 1, int64[2] 3 4, int64[3] 2 -1 2)",
     "int64[2,3] 0 0 1 1 1 1; int64[3] 2 3 2"},
    {"SparseReshape(int64[0,1], int64[1] 6, int64[2] -1 4)", REFUSED},
    {"SparseReshape(int64[0,1], int64[1] 6, int64[2] -1 -1)", REFUSED},
    {"SparseConcat({int64[1,2] 1 0, int64[1,2] 0 1}, {int8[1] 5, int8[1] 6}, {int64[2] 2 1, int64[2] 2 2}) "
     "concat_dim=-1",
     "int64[2,2] 0 2 1 0; int8[2] 6 5; int64[2] 2 3"},
    {"SparseConcat({int64[0,2], int64[0,2]}, {int8[0], int8[0]}, {int64[2] 2 1, int64[2] 2 2}) concat_dim=0",
     REFUSED},
    {"SparseSlice(" MATRIX("float") ", int64[2] 1 1, int64[2] 9 2)",
     "int64[1,2] 1 1; float[1] 3; int64[2] 2 2"},
    {"SparseSlice(" MATRIX("float") ", int64[1] 1, int64[2] 1)", REFUSED},

    {"SparseToDense(int32[2,2] 0 1 1 0, int32[2] 2 2, string[2] 'a' 'b', string[] '-')",
     "string[2,2] '-' 'a' 'b' '-'"},
    {"SparseToDense(int64[2] 2 0, int64[1] 3, float[] 7, float[] 1) validate_indices=false",
     "float[3] 7 1 7"},
    {"SparseToDense(int64[2] 2 0, int64[1] 3, float[] 7, float[] 1)", REFUSED},
    {"SparseToDense(int64[] 3, int64[1] 3, float[] 7, float[] 1) validate_indices=false", REFUSED},
    {"SparseFillEmptyRows(int64[2,2] 2 1 0 1, int32[2] 5 6, int64[2] 4 2, int32[] 9)",
     "int64[4,2] 0 1 1 0 2 1 3 0; int32[4] 6 9 5 9; bool[4] 0 1 0 1; int64[2] 2 0"},
    {"SparseFillEmptyRows(int64[1,2] 4 0, int32[1] 5, int64[2] 4 2, int32[] 9)", REFUSED},
    {"SparseFillEmptyRowsGrad(int64[2] 2 0, float[4] 1 2 3 4)", "float[2] 3 1; float[] 6"},
    {"SparseFillEmptyRowsGrad(int64[1] 4, float[4] 1)", REFUSED},

    {"SparseDenseCwiseAdd(" MATRIX("int32") ", int32[3] 10 20 30)", "int32[3] 21 12 33"},
    {"SparseDenseCwiseMul(" MATRIX("half") ", half[3,1] 2 3 4)", "half[3] 2 8 12"},
    {"SparseDenseCwiseDiv(" MATRIX("double") ", double[] 4)", "double[3] 0.25 0.5 0.75"},
    {"SparseDenseCwiseDiv(" MATRIX("int32") ", int32[] 0)", REFUSED, .differs = "it dies of the division"},
    {"SparseDenseCwiseAdd(" MATRIX("float") ", float[2,3,3] 0)", REFUSED},
    {"SparseTensorDenseAdd(" MATRIX("float") ", float[3,3] 1)", "float[3,3] 1 2 1 1 1 1 3 1 4"},
    {"SparseTensorDenseAdd(" OUTSIDE ", float[3,3] 1)", REFUSED},
    {"SparseReduceSum(" MATRIX("int32") ", int32[] -1)", "int32[3] 1 0 5"},
    {"SparseReduceSum(" MATRIX("complex64") ", int32[2] 0 1) keep_dims=true", "complex64[1,1] 6"},
    {"SparseReduceSum(" MATRIX("float") ", int32[] 2)", REFUSED},
    {"SparseReduceSum(int64[0,2], float[0], int64[2] 4611686018427387904 4, int32[] 0)", REFUSED},
    {"SparseAdd(" MATRIX("float") ", int64[3,2] 0 1 1 1 2 2, float[3] -0.9 0.1 4, int64[2] 3 3, float[] 0.5)",
     "int64[3,2] 1 1 2 0 2 2; float[3] 0.1 2 7; int64[2] 3 3"},
    {"SparseAdd(" MATRIX("float") ", int64[0,2], float[0], int64[2] 3 4, float[] 0)", REFUSED},
    {"SparseTensorDenseMatMul(" MATRIX("float") ", float[3,2] iota)", "float[3,2] 2 3 0 0 12 17"},
    {"SparseTensorDenseMatMul(int32[1,2] 0 1, complex64[1] 2i, int64[2] 1 2, complex64[2,1] 1 3i) "
     "adjoint_a=true adjoint_b=true",
     "complex64[2,2] 0 0 -2i -6"},
    {"SparseTensorDenseMatMul(" OUTSIDE ", float[3,2] 1)", REFUSED},

    {"s = SerializeSparse(" MATRIX("float") ")\nDeserializeSparse(s) dtype=float",
     "int64[3,2] 0 1 2 0 2 2; float[3] 1 2 3; int64[2] 3 3"},
    {"s = SerializeManySparse(" MATRIX("int32") ") out_type=variant\nDeserializeSparse(s) dtype=int32",
     "int64[3,2] 0 1 2 0 2 2; int32[3] 1 2 3; int64[2] 3 3"},
    {"a = SerializeSparse(int64[1,1] 4, string[1] 'a', int64[1] 5)\n"
     "b = SerializeSparse(int64[1,1] 0, string[1] 'b', int64[1] 2)\n"
     "both = Pack({a, b})\n"
     "DeserializeManySparse(both) dtype=string",
     "int64[2,2] 0 4 1 0; string[2] 'a' 'b'; int64[2] 2 5"},
    {"s = SerializeSparse(" MATRIX("float") ")\nDeserializeSparse(s) dtype=int32", REFUSED},
    {"DeserializeSparse(string[3] 'junk') dtype=float", REFUSED},
    {"SerializeManySparse(" OUTSIDE ")", REFUSED},

    {"DenseToDenseSetOperation(int32[2,3] 3 1 3 7 8 9, int32[2,2] 1 2 9 7) set_operation='a-b'",
     "int64[2,2] 0 0 1 0; int32[2] 3 8; int64[2] 2 1"},
    {"DenseToDenseSetOperation(string[1,2] 'c' 'a', string[1,2] 'b' 'a') set_operation='union'",
     "int64[3,2] 0 0 0 1 0 2; string[3] 'a' 'b' 'c'; int64[2] 1 3"},
    {"DenseToDenseSetOperation(int8[2,1] 1 2, int8[2,1] 3 2) set_operation='intersection'",
     "int64[1,2] 1 0; int8[1] 2; int64[2] 2 1"},
    {"DenseToDenseSetOperation(int8[2,1] 1, int8[3,1] 1) set_operation='b-a'", REFUSED},
    {CROSS "{string[2,2] '1' '2' '3' '4'}) hashed_output=false num_buckets=0 hash_key=0 out_type=string "
           "internal_type=string",
     "int64[6,2] 0 0 0 1 0 2 0 3 1 0 1 1; string[6] 'a_X_1' 'a_X_2' 'b_X_1' 'b_X_2' 'c_X_3' 'c_X_4'; "
     "int64[2] 2 4"},
    /* The hashes are TensorFlow's answers. */
    {CROSS "{int64[2,2] 1 2 3 4}) hashed_output=true num_buckets=1000 hash_key=77 out_type=int64 "
           "internal_type=int64",
     "int64[6,2] ?; int64[6] 276 561 47 414 915 419; int64[2] 2 4"},
    {"SparseCross({int64[2,2] 1 0 4 0, int64[2,2] 2 0 4 0}, {int64[2] 7 8, string[2] 'a' 'b'}, "
     "{int64[2] 6 1, int64[2] 6 1}, {int64[6,1] iota}) hashed_output=false num_buckets=0 hash_key=0 "
     "out_type=string internal_type=string",
     "int64[1,2] 4 0; string[1] '8_X_b_X_4'; int64[2] 6 1",
     .differs = "it refuses int64 values where internal_type is string"},
    {"SparseCross({}, {}, {}, {int64[1,1] 1, int64[2,1] 1}) hashed_output=true num_buckets=0 hash_key=0 "
     "out_type=int64 internal_type=int64",
     REFUSED},

    {"SparseSplit(int64[] -1, " MATRIX("float") ") num_split=2",
     "int64[2,2] 0 1 2 0; int64[1,2] 2 0; float[2] 1 2; float[1] 3; int64[2] 3 2; int64[2] 3 1"},
    {"SparseSplit(int64[] 0, " MATRIX("float") ") num_split=4", REFUSED},
    {"SparseReduceMax(int64[3,2] 0 1 2 0 2 2, int8[3] -1 2 3, int64[2] 3 3, int32[] 1)", "int8[3] -1 0 3"},
    {"SparseReduceSumSparse(" MATRIX("half") ", int32[1] -1) keep_dims=true",
     "int64[2,2] 0 0 2 0; half[2] 1 5; int64[2] 3 1"},
    {"SparseReduceMaxSparse(" MATRIX("float") ", int32[1] 0)",
     "int64[3,1] 0 1 2; float[3] 2 1 3; int64[1] 3"},
    {"SparseReduceMax(" MATRIX("float") ", int32[1] 2)", REFUSED},
    {"SparseSoftmax(" MATRIX("float") ")", "float[3] 1 0.26894142 0.73105858"},
    {"SparseSoftmax(int64[1,1] 0, float[1] 1, int64[1] 2)", REFUSED},
    {"SparseSparseMaximum(int64[2,1] 0 2, float[2] -1 5, int64[1] 4, int64[2,1] 2 3, float[2] 6 7, int64[1] "
     "4)",
     "int64[3,1] 0 2 3; float[3] 0 6 7"},
    {"SparseSparseMinimum(int64[2,1] 0 2, int32[2] -1 5, int64[1] 4, int64[2,1] 2 3, int32[2] 6 7, int64[1] "
     "4)",
     "int64[3,1] 0 2 3; int32[3] -1 5 0"},
    {"SparseSparseMinimum(int64[0,1], int32[0], int64[1] 4, int64[0,1], int32[0], int64[1] 5)", REFUSED},
    {"SparseAddGrad(float[2] 7 8, int64[2,1] 0 2, int64[2,1] 2 3, int64[2,1] 0 3)",
     "float[2] 7 0; float[2] 0 8"},
    {"SparseAddGrad(float[1] 7, int64[2,1] 0 2, int64[2,1] 2 3, int64[2,1] 0 3)", REFUSED},
    {"SparseSliceGrad(float[1] 7, int64[3,2] 0 1 2 0 2 2, int64[2] 1 1, int64[1,2] 1 1)", "float[3] 0 0 7"},

    {"SetSize(int64[3,2] 0 0 2 0 2 1, string[3] 'a' 'b' 'b', int64[2] 3 2)", "int32[3] 1 0 1"},
    {"SetSize(int64[2,2] 1 0 0 0, int8[2] 1 2, int64[2] 3 2)", REFUSED},
    {"DenseToSparseSetOperation(int32[3,1] 1 5 3, " MATRIX("int32") ") set_operation='union'",
     "int64[4,2] 0 0 1 0 2 0 2 1; int32[4] 1 5 2 3; int64[2] 3 2"},
    {"SparseToSparseSetOperation(" MATRIX(
         "int64") ", int64[1,2] 2 0, int64[1] 2, int64[2] 3 1) set_operation='a-b'",
     "int64[2,2] 0 0 2 0; int64[2] 1 3; int64[2] 3 1"},

    {"RaggedBincount(int64[4] 0 2 2 4, int32[4] 1 1 0 9, int32[] 2, float[4] 1 2 3 4)",
     "float[3,2] 0 3 0 0 3 0"},
    {"RaggedBincount(int64[2] 0 3, int32[2] 1 1, int32[] 2, float[0])", REFUSED},
    {"SparseBincount(" MATRIX("int64") ", int64[] 3, int32[0]) binary_output=true",
     "int32[3,3] 0 1 0 0 0 0 0 0 1"},
    {"SparseBincount(int64[2,1] 0 4, int32[2] 1 1, int64[1] 5, int32[] 2, int64[0])", "int64[2] 0 2"},
    {"DenseCountSparseOutput(int32[2,2] 5 5 7 1, int64[0]) binary_output=false",
     "int64[3,2] 0 5 1 1 1 7; int64[3] 2 1 1; int64[2] 2 8"},
    {"DenseCountSparseOutput(int64[3] 2 9 2, float[3] 1 2 4) binary_output=false maxlength=5",
     "int64[1,1] 2; float[1] 5; int64[1] 5"},
    {"DenseCountSparseOutput(int32[1] -1, int64[0]) binary_output=false", REFUSED},
    {"RaggedCountSparseOutput(int64[3] 0 0 2, int32[2] 3 3, int32[0]) binary_output=true minlength=6",
     "int64[1,2] 1 3; int32[1] 1; int64[2] 2 6"},
    {"RaggedCountSparseOutput(int64[2] 0 0, int32[0], int32[0]) binary_output=true",
     "int64[0,2]; int32[0]; int64[2] 1 1"},
    {"SparseCountSparseOutput(" MATRIX("int32") ", double[3] 4 5 6) binary_output=false",
     "int64[3,2] 0 1 2 2 2 3; double[3] 4 5 6; int64[2] 3 4"},

    {"SparseCrossV2({int64[1,2] 1 0}, {string[1] 'a'}, {int64[2] 2 2}, {int64[2,2] 1 2 3 4}, string[] '+')",
     "int64[2,2] 1 0 1 1; string[2] 'a+3' 'a+4'; int64[2] 2 2"},
    {"SparseCrossHashed({int64[1,2] 0 0}, {int64[1] 5000000000}, {int64[2] 1 1}, {int64[1,1] 7, string[1,1] "
     "'b'}, int64[] 1000000, bool[] 0, int64[2] 1 2)",
     "int64[1,2] 0 0; int64[1] 313414; int64[2] 1 1"},
    {"SparseCrossHashed({int64[1,2] 0 0}, {int64[1] 5000000000}, {int64[2] 1 1}, {string[1,1] 'b'}, int64[] "
     "1000000, bool[] 1, int64[2] 1 2)",
     "int64[1,2] 0 0; int64[1] 566064; int64[2] 1 1"},
    {"SparseCrossHashed({}, {}, {}, {string[1,1] 'b'}, int64[] 9, bool[] 1, int64[1] 1)", REFUSED},

    {"all = AddManySparseToTensorsMap(" MATRIX(
         "float") ") shared_name='m'\n"
                  "TakeManySparseFromTensorsMap(all) dtype=float shared_name='m'",
     "int64[3,2] 0 1 2 0 2 2; float[3] 1 2 3; int64[2] 3 3"},
    {"AddManySparseToTensorsMap(" MATRIX("float") ")", "int64[3] 0 2 1"},
    {"AddSparseToTensorsMap(int64[1,1] 1, string[1] 'a', int64[1] 2) shared_name='m'\n"
     "TakeManySparseFromTensorsMap(int64[1] 0) dtype=string shared_name='m'",
     "int64[1,2] 0 1; string[1] 'a'; int64[2] 1 2"},
    {"TakeManySparseFromTensorsMap(int64[1] 0) dtype=string", REFUSED},
    {"parts = SerializeSparse(int64[1,1] 1, string[1] 'a', int64[1] 2)\n Gather(parts, int32[] 1)",
     "string[] '\\x08\\x07\\x12\\x04\\x12\\x02\\x08\\x01\\x22\\x02\\x01\\x61'"},

    {"SparseSlice(" MATRIX("float") ", int64[2] 0 -1, int64[2] 2 9)",
     "int64[1,2] 0 2; float[1] 1; int64[2] 2 4"},
    {"DenseToDenseSetOperation(int64[2,2] 5 -7 -1 -1, int64[2,1] 0 -9) set_operation='union'",
     "int64[5,2] 0 0 0 1 0 2 1 0 1 1; int64[5] -7 0 5 -9 -1; int64[2] 2 3"},
};
OP_TESTS(cases)
