#include "tests/support/op_cases.h"

static const op_case cases[] = {
    {"Tile(int32[2,2] iota, int32[2] 2 2)", "int32[4,4] 0 1 0 1 2 3 2 3 0 1 0 1 2 3 2 3"},
    {"Tile(string[2,1] 'a' 'b', int64[2] 1 2)", "string[2,2] 'a' 'a' 'b' 'b'"},
    {"Tile(float[1] 3, int32[1] 10000)", "float[10000] 3"},
    {"Tile(float[2] 0, int32[1] 0)", "float[0]"},
    {"Tile(float[2] 0, int32[1] -1)", .error = TF_INVALID_ARGUMENT},
    {"Tile(float[2] 0, int32[2] 1 1)", .error = TF_INVALID_ARGUMENT},
    {"BroadcastTo(int8[2,1] 1 2, int32[3] 2 2 2)", "int8[2,2,2] 1 1 2 2 1 1 2 2"},
    {"BroadcastTo(float[1] 1, int32[1] 0)", "float[0]"},
    {"BroadcastTo(float[2] 0, int32[1] 3)", .error = TF_INVALID_ARGUMENT},
    {"BroadcastTo(float[1,1] 0, int32[1] 3)", .error = TF_INVALID_ARGUMENT},
    {"ZerosLike(double[2] nan 3)", "double[2] 0"},
    {"ZerosLike(string[1] 'a')", "string[1] ''"},
    {"OnesLike(complex64[2] 3+4i)", "complex64[2] 1+0i"},
    {"OnesLike(bool[2] 0)", "bool[2] 1"},
    {"Empty(int32[2] 1 2) dtype=float init=true", "float[1,2] 0"},
    {"Empty(int32[1] -1) dtype=float", .error = TF_INVALID_ARGUMENT},
    {"OneHot(int32[3] 1 -1 2, int32[] 2, float[] 5, float[] -1)", "float[3,2] -1 5 -1 -1 -1 -1"},
    {"OneHot(uint8[2] 2 0, int32[] 3, string[] 'y', string[] 'n') axis=0",
     "string[3,2] 'n' 'y' 'n' 'n' 'y' 'n'"},
    {"OneHot(int32[1] 0, int32[] -1, float[] 1, float[] 0)", .error = TF_INVALID_ARGUMENT},
    {"OneHot(int32[1] 0, int32[] 1, float[] 1, float[] 0) axis=2", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
