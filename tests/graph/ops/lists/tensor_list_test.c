#include "tests/support/op_cases.h"

#define ANY "const int32[] -1"
#define FLOATS " element_dtype=float"
#define ROWS "l = TensorListFromTensor(float[3,2] 1 2 3 4 5 6, int32[1] -1)\n"
#define UNSET "l = TensorListReserve(" ANY ", int32[] 2)" FLOATS "\n"
#define EMPTY "l = EmptyTensorList(int32[0], int32[] 1)" FLOATS "\n"
#define STACK(list) "TensorListStack(" list ", " ANY ")" FLOATS
#define SOME "o = OptionalFromValue({float[1] 2, int32[] 3})\n"
#define VALUE(optional) "OptionalGetValue(" optional ") output_types=[float,int32] output_shapes=[<?>,<>]"

static const op_case cases[] = {
    {ROWS STACK("l"), "float[3,2] 1 2 3 4 5 6"},
    {ROWS STACK("l") " num_elements=2", .error = TF_INVALID_ARGUMENT},
    {ROWS "TensorListStack(l, " ANY ") element_dtype=int32", .error = TF_INVALID_ARGUMENT},
    {ROWS "TensorListLength(l)", "int32[] 3"},
    {ROWS "TensorListElementShape(l) shape_type=int64", "int64[1] -1"},
    {UNSET "TensorListElementShape(l) shape_type=int32", "int32[] -1"},
    {ROWS "TensorListGetItem(l, int32[] 1, " ANY ")" FLOATS, "float[2] 3 4"},
    {ROWS "TensorListGetItem(l, int32[] -1, " ANY ")" FLOATS, .error = TF_INVALID_ARGUMENT},
    {ROWS "TensorListGather(l, int32[2] 2 0, " ANY ")" FLOATS, "float[2,2] 5 6 1 2"},
    {ROWS "TensorListGather(l, int32[1] 3, " ANY ")" FLOATS, .error = TF_INVALID_ARGUMENT},
    {ROWS "m = TensorListResize(l, int32[] 4)\n" STACK("m"), "float[4,2] 1 2 3 4 5 6 0 0"},
    {ROWS "m = TensorListPopBack(l, " ANY ")" FLOATS
          "\nn = TensorListPushBack(m, float[2] 7)\ns = " STACK("n") "\n"
                                                                     "IdentityN({m:1, s})",
     "float[2] 5 6; float[3,2] 1 2 3 4 7 7"},
    {ROWS "m = TensorListPushBack(l, float[1] 7)\n" STACK("m"), .error = TF_INVALID_ARGUMENT},
    /* A list that is still needed must not change. */
    {ROWS "m = TensorListSetItem(l, int32[] 0, float[2] 9)\na = " STACK(
         "m") "\nb = TensorListStack(l, " ANY ", ^m)" FLOATS "\nIdentityN({a, b})",
     "float[3,2] 9 9 3 4 5 6; float[3,2] 1 2 3 4 5 6"},

    {EMPTY "m = TensorListPopBack(l, " ANY ")" FLOATS "\nIdentity(m:1)", .error = TF_INVALID_ARGUMENT},
    {EMPTY "m = TensorListPushBack(l, float[] 1)\nn = TensorListPushBack(m, float[] 2)\nTensorListLength(n)",
     .error = TF_INVALID_ARGUMENT},
    {EMPTY STACK("l"), "float[0]"},
    {UNSET STACK("l"), .error = TF_INVALID_ARGUMENT},
    {UNSET "TensorListGetItem(l, int32[] 1, int32[1] 2)" FLOATS, "float[2] 0"},
    {UNSET "m = TensorListSetItem(l, int32[] 2, float[] 1)\nTensorListLength(m)",
     .error = TF_INVALID_ARGUMENT},
    {UNSET "m = TensorListSetItem(l, int32[] 2, float[] 1) resize_if_index_out_of_bounds=true\n" STACK("m"),
     "float[3] 0 0 1"},
    {"l = TensorListReserve(" ANY ", int32[] -2)" FLOATS "\nTensorListLength(l)",
     .error = TF_INVALID_ARGUMENT},

    {"l = TensorListScatter(float[2] 7 8, int32[2] 2 0, " ANY ")\n" STACK("l"), "float[3] 8 0 7"},
    {"l = TensorListScatterV2(float[1] 7, int32[1] 1, " ANY ", int32[] 3)\n" STACK("l"), "float[3] 0 7 0"},
    {"l = TensorListScatterV2(float[1] 7, int32[1] 3, " ANY ", int32[] 3)\n" STACK("l"),
     .error = TF_INVALID_ARGUMENT},
    {UNSET "m = TensorListScatterIntoExistingList(l, float[1] 7, int32[1] 2)\n" STACK("m"), "float[3] 0 0 7"},
    {"l = TensorListSplit(string[3] 'a' 'b' 'c', " ANY
     ", int64[3] 2 0 1)\nTensorListConcat(l) element_dtype=string",
     "string[3] 'a' 'b' 'c'; int64[3] 2 0 1"},
    {"l = TensorListSplit(float[3] 0, " ANY ", int64[2] 1 1)\nTensorListLength(l)",
     .error = TF_INVALID_ARGUMENT},
    {UNSET "m = TensorListSetItem(l, int32[] 1, float[1] 5)\nTensorListConcatV2(m, " ANY
           ", int64[2] 2 1)" FLOATS,
     "float[3] 0 0 5; int64[2] 2 1"},
    {UNSET "TensorListConcatV2(l, int32[2] -1 2, int64[2] 1 2)" FLOATS, "float[3,2] 0; int64[2] 1 2"},

    {ROWS "m = AddN({l, l})\n" STACK("m"), "float[3,2] 2 4 6 8 10 12"},
    {ROWS "m = ZerosLike(l)\n" STACK("m"), "float[3,2] 0"},
    {UNSET "m = TensorListSetItem(l, int32[] 0, float[] 4)\nn = AddN({l, m})\n" STACK("n"), "float[2] 4 0"},
    {ROWS "m = TensorListResize(l, int32[] 1)\nn = AddN({l, m})\nTensorListLength(n)",
     .error = TF_INVALID_ARGUMENT},

    {SOME VALUE("o"), "float[1] 2; int32[] 3"},
    {SOME "OptionalHasValue(o)", "bool[] 1"},
    {SOME "p = AddN({o, o})\n" VALUE("p"), "float[1] 4; int32[] 6"},
    {SOME "p = ZerosLike(o)\n" VALUE("p"), "float[1] 0; int32[] 0"},
    {SOME "TensorListLength(o)", .error = TF_INVALID_ARGUMENT},
    {"o = OptionalNone()\nOptionalHasValue(o)", "bool[] 0"},
    {"o = OptionalNone()\n" VALUE("o"), .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
