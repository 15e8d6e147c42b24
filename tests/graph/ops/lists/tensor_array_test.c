#include "tests/support/op_cases.h"

#define ARRAY "a = TensorArrayV3(int32[] 2) dtype=float"
#define WRITTEN(attrs) ARRAY attrs "\nw = TensorArrayWriteV3(a, int32[] 1, float[2] 3 4, a:1)\n"
#define GRADIENT WRITTEN("") "g = TensorArrayGradV3(a, w) source='s'\n"
#define READ_TWICE                                                                                           \
    "r = TensorArrayReadV3(a, int32[] 1, w) dtype=float\nTensorArrayReadV3(a, int32[] 1, w, ^r) dtype=float"
#define STACK                                                                                                \
    "s = StackV2(int32[] 2) elem_type=float\np = StackPushV2(s, float[] 1)\nq = StackPushV2(s, float[1] 2, " \
    "^p)\n"
#define OLD_ARRAY "a = TensorArrayV2(int32[] 2) dtype=float\n"
#define RETIRED .differs = "it takes the V2 ops only in old graphs"
#define OLD_STACK "s = Stack() elem_type=float\np = StackPush(s, float[] 1)\n"

static const op_case cases[] = {
    {WRITTEN("") "TensorArrayReadV3(a, int32[] 1, w) dtype=float", "float[2] 3 4"},
    {WRITTEN("") "TensorArrayReadV3(a, int32[] 0, w) dtype=float", .error = TF_INVALID_ARGUMENT},
    {WRITTEN("") "TensorArrayReadV3(a, int32[] 1, w) dtype=int32", .error = TF_INVALID_ARGUMENT},
    {WRITTEN("") READ_TWICE, .error = TF_INVALID_ARGUMENT},
    {WRITTEN(" clear_after_read=false") READ_TWICE, "float[2] 3 4"},
    {WRITTEN("") "TensorArrayWriteV3(a, int32[] 1, float[2] 0, w)", .error = TF_INVALID_ARGUMENT},
    {WRITTEN("") "TensorArrayWriteV3(a, int32[] 2, float[2] 0, w)", .error = TF_INVALID_ARGUMENT},
    {WRITTEN(
         " dynamic_size=true") "x = TensorArrayWriteV3(a, int32[] 40, float[] 0, w)\nTensorArraySizeV3(a, x)",
     "int32[] 41"},
    {WRITTEN(" identical_element_shapes=true") "TensorArrayGatherV3(a, int32[2] 1 0, w) dtype=float",
     "float[2,2] 3 4 0 0"},
    {WRITTEN("") "c = TensorArrayCloseV3(a, ^w)\nTensorArraySizeV3(a, w, ^c)", .error = TF_INVALID_ARGUMENT},
    {ARRAY "\nw = TensorArrayScatterV3(a, int32[2] 1 0, float[2,1] 5 6, a:1)\nTensorArrayConcatV3(a, w) "
           "dtype=float",
     "float[2] 6 5; int64[2] 1 1"},
    {ARRAY "\nw = TensorArraySplitV3(a, float[3] 1 2 3, int64[2] 1 2, a:1)\nTensorArrayReadV3(a, int32[] 1, "
           "w) dtype=float",
     "float[2] 2 3"},
    {ARRAY "\nTensorArraySplitV3(a, float[3] 1 2 3, int64[1] 3, a:1)", .error = TF_INVALID_ARGUMENT},
    {ARRAY "\nTensorArrayGatherV3(a, int32[0], a:1) dtype=float element_shape=<3>", "float[0,3]"},
    {ARRAY "\nTensorArrayGatherV3(a, int32[0], a:1) dtype=float", .error = TF_UNIMPLEMENTED},

    /* The gradient of a split covers only what was split, though the array grew afterwards. */
    {ARRAY
     " dynamic_size=true\ns = TensorArraySplitV3(a, float[2] 0, int64[2] 1 1, a:1)\n"
     "w = TensorArrayWriteV3(a, int32[] 2, float[1] 0, s)\ng = TensorArrayGradV3(a, w) source='s'\n"
     "x = TensorArraySplitV3(g, float[3] 4 5 6, int64[3] 1, g:1)\nTensorArrayConcatV3(g, x) dtype=float",
     "float[2] 4 5; int64[2] 1 1"},
    {GRADIENT "TensorArrayReadV3(g, int32[] 1, g:1) dtype=float", "float[2] 0"},
    {GRADIENT
     "h = TensorArrayGradV3(a, w) source='s'\nx = TensorArrayWriteV3(g, int32[] 1, float[2] 1 2, g:1)\n"
     "y = TensorArrayWriteV3(h, int32[] 1, float[2] 10, x)\nTensorArrayReadV3(g, int32[] 1, y) dtype=float",
     "float[2] 11 12"},
    {GRADIENT "TensorArrayWriteV3(g, int32[] 1, float[3] 1, g:1)", .error = TF_INVALID_ARGUMENT},
    {WRITTEN("") "g = TensorArrayGradWithShape(a, w, int32[1] 3) source='s'\nTensorArrayReadV3(g, int32[] 1, "
                 "g:1) dtype=float",
     "float[3,2] 0"},

    {STACK "x = StackPopV2(s, ^q) elem_type=float\ny = StackPopV2(s, ^x) elem_type=float\nIdentityN({x, y})",
     "float[1] 2; float[] 1"},
    {STACK "r = StackPushV2(s, float[] 3, ^q)\nStackPopV2(s, ^r) elem_type=float",
     .error = TF_INVALID_ARGUMENT},
    {STACK "Identity(q)\nStackPopV2(s) elem_type=float", .error = TF_INVALID_ARGUMENT},
    {STACK "c = StackCloseV2(s, ^q)\nStackPopV2(s, ^c) elem_type=float", .error = TF_INVALID_ARGUMENT},
    {OLD_STACK "StackPop(s, ^p) elem_type=float", "float[] 1"},
    {OLD_STACK "c = StackClose(s, ^p)\nStackPop(s, ^c) elem_type=float", .error = TF_INVALID_ARGUMENT},

    {OLD_ARRAY "w = TensorArrayWriteV2(a, int32[] 1, float[2] 3 4, float[] 0)\n"
               "TensorArrayReadV2(a, int32[] 1, w) dtype=float",
     "float[2] 3 4", RETIRED},
    {OLD_ARRAY "w = TensorArrayScatterV2(a, int32[2] 1 0, float[2,1] 5 6, float[] 0)\n"
               "TensorArrayConcatV2(a, w) dtype=float",
     "float[2] 6 5; int64[2] 1 1", RETIRED},
    {OLD_ARRAY "w = TensorArraySplitV2(a, float[2] 1 2, int64[2] 1 1, float[] 0)\n"
               "g = TensorArrayGradV2(a, w) source='s'\n TensorArrayGatherV2(g, int32[1] 1, w) dtype=float",
     "float[1,1] 0", RETIRED},
    {OLD_ARRAY "size = TensorArraySizeV2(a, float[] 0)\n closed = TensorArrayCloseV2(a, ^size)\n "
               "Identity(size, ^closed)",
     "int32[] 2", RETIRED},
    {"TensorArraySizeV2(string[2] 'a' 'b', float[] 0)", .error = TF_NOT_FOUND, RETIRED},
};
OP_TESTS(cases)
