#include "tests/support/op_cases.h"

#define AS_WIDE(op, type, shape, axes)                                                                       \
    {                                                                                                        \
        op "(" type "[" shape "] noise, " axes ")", .same_as = "x = Cast(" type "[" shape                    \
                                                               "] noise) DstT=complex128\ny = " op           \
                                                               "(x, " axes ")\nCast(y) DstT=" type           \
    }

static const op_case cases[] = {
    {"Transpose(int32[2,3] iota, int32[2] 1 0)", "int32[3,2] 0 3 1 4 2 5"},
    {"Transpose(string[2,1,2] 'a' 'b' 'c' 'd', int64[3] 2 1 0)", "string[2,1,2] 'a' 'c' 'b' 'd'"},
    {"Transpose(float[0,3], int32[2] 1 0)", "float[3,0]"},
    {"Transpose(float[2,2] 0, int32[2] 1 1)", .error = TF_INVALID_ARGUMENT},
    {"Transpose(float[2,2] 0, int32[2] 0 2)", .error = TF_INVALID_ARGUMENT},
    {"ConjugateTranspose(complex64[1,2] 1+2i 3-4i, int32[2] 1 0)", "complex64[2,1] 1-2i 3+4i"},
    {"ConjugateTranspose(complex128[2] 1+2i 3-4i, int32[1] 0)", "complex128[2] 1-2i 3+4i"},
    {"InvertPermutation(int32[3] 2 0 1)", "int32[3] 1 2 0"},
    {"InvertPermutation(int32[2] 1 1)", .error = TF_INVALID_ARGUMENT},
    {"InvertPermutation(int64[2] 0 2)", .error = TF_INVALID_ARGUMENT},
    {"ReverseV2(int32[2,3] iota, int32[1] -1)", "int32[2,3] 2 1 0 5 4 3"},
    {"ReverseV2(string[2,2] 'a' 'b' 'c' 'd', int64[2] 0 1)", "string[2,2] 'd' 'c' 'b' 'a'"},
    {"ReverseV2(int32[2,3] 0, int32[2] 1 -1)", .error = TF_INVALID_ARGUMENT},
    {"Reverse(int32[2,3] iota, bool[2] 1 0)", "int32[2,3] 3 4 5 0 1 2"},
    {"ReverseSequence(int32[3,3] iota, int64[3] 2 0 3) seq_dim=1", "int32[3,3] 1 0 2 3 4 5 8 7 6"},
    {"ReverseSequence(int32[2,2] iota, int32[2] 1 2) seq_dim=0 batch_dim=1", "int32[2,2] 0 3 2 1"},
    {"ReverseSequence(int32[1,2] 0, int32[1] 3) seq_dim=1", .error = TF_INVALID_ARGUMENT},
    {"ReverseSequence(int32[1,2] 0, int32[1] 1) seq_dim=0", .error = TF_INVALID_ARGUMENT},
    {"Roll(int32[5] iota, int32[] -7, int32[] 0)", "int32[5] 2 3 4 0 1"},
    {"Roll(int32[2,3] iota, int64[3] 1 2 2, int32[3] 0 1 -1)", "int32[2,3] 5 3 4 2 0 1"},
    {"Roll(int32[2] 0, int32[] 1, int32[] 1)", .error = TF_INVALID_ARGUMENT},
    /* Each way of moving narrow items, against the plain way of wide ones. */
    AS_WIDE("Transpose", "float", "3,333", "int32[2] 1 0"),
    AS_WIDE("Transpose", "float", "333,3", "int32[2] 1 0"),
    AS_WIDE("Transpose", "int8", "4,333", "int32[2] 1 0"),
    AS_WIDE("Transpose", "int8", "333,2", "int32[2] 1 0"),
    AS_WIDE("Transpose", "double", "67,45", "int32[2] 1 0"),
    AS_WIDE("ReverseV2", "float", "3,333", "int32[1] 1"),
    AS_WIDE("ReverseV2", "int8", "9,11,3", "int32[1] 1"),
    AS_WIDE("ReverseV2", "int8", "9,11,7", "int32[1] 1"),
    AS_WIDE("ReverseV2", "int8", "9,11,13", "int32[1] 1"),
    AS_WIDE("ReverseV2", "float", "9,11,6", "int32[1] 1"),
    AS_WIDE("ReverseV2", "float", "9,11,15", "int32[1] 1"),
};
OP_TESTS(cases)
