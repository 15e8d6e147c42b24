/* Tensor maps, composite tensors, tensors of lists, and variants in files. */
#include "tests/support/op_cases.h"

#define MAP                                                                                                  \
    "empty = EmptyTensorMap()\n one = TensorMapInsert(empty, string[] 'a', float[] 1)\n"                     \
    "two = TensorMapInsert(one, string[] 'b', float[2] 2 3)\n"
#define LIST                                                                                                 \
    "blank = TensorListReserve(int32[1] 2, int32[] 3) element_dtype=float\n"                                 \
    "list = TensorListSetItem(blank, int32[] 1, float[2] 1 2)\n"
#define STACK(list) "TensorListStack(" list ", int32[1] 2) element_dtype=float"
#define PACKED                                                                                               \
    "packed = CompositeTensorVariantFromComponents({int32[] 1, string[1] 'a'}) "                             \
    "metadata='\\x0a\\x02\\x08\\x03'\n"
/* As TensorFlow serializes LIST. */
#define LIST_PROTO                                                                                           \
    "'\\x08\\x15\\x12\\x00\\x22\\x41\\x40\\x0a\\x16tensorflow::TensorList\\x12\\x12\\x02\\x00\\x02\\x01"     \
    "\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\xff\\x01\\x12\\x02\\x08\\x02\\x1a\\x12\\x08\\x01\\x12\\x04"   \
    "\\x12\\x02\\x08\\x02\\x2a\\x08\\x00\\x00\\x80\\x3f\\x00\\x00\\x00\\x40'"
#define NONE "\\x1f\\x0a\\x1atensorflow::data::Optional\\x12\\x01\\x00"

static const op_case cases[] = {
    {MAP "TensorMapLookup(two, string[] 'b') value_dtype=float", "float[2] 2 3"},
    {MAP "TensorMapLookup(one, string[] 'b') value_dtype=float", REFUSED},
    {MAP "again = TensorMapInsert(two, string[] 'a', float[] 5)\n TensorMapSize(again)", "int32[] 2"},
    {MAP "TensorMapHasKey(two, string[1] 'a')", "bool[] 0"},
    {MAP
     "less = TensorMapErase(two, string[] 'a') value_dtype=float\n TensorMapStackKeys(less) key_dtype=string",
     "string[1] 'b'"},
    {MAP "less = TensorMapErase(two, string[] 'a') value_dtype=float\n"
         "TensorMapLookup(less, string[] 'b') value_dtype=float",
     "float[2] 2 3"},
    {MAP "less = TensorMapErase(one, string[] 'b') value_dtype=float\n TensorMapSize(less)", REFUSED},
    {MAP "TensorMapStackKeys(empty) key_dtype=string", REFUSED},
    {MAP "zero = ZerosLike(two)\n sum = AddN({zero, one, two})\n TensorMapLookup(sum, string[] 'a') "
         "value_dtype=float",
     "float[] 2"},

    {PACKED
     "CompositeTensorVariantToComponents(packed) metadata='\\x0a\\x02\\x08\\x03' Tcomponents=[int32, string]",
     "int32[] 1; string[1] 'a'"},
    {PACKED
     "CompositeTensorVariantToComponents(packed) metadata='\\x0a\\x02\\x08\\x01' Tcomponents=[int32, string]",
     REFUSED},

    {LIST "both = Pack({blank, list})\n longer = TensorListPushBackBatch(both, float[2,2] 5 6 7 8)\n"
          "last = Gather(longer, int32[] 1)\n" STACK("last"),
     "float[4,2] 0 0 1 2 0 0 7 8"},
    {LIST "joined = TensorListConcatLists(list, list) element_dtype=float\n" STACK("joined"),
     "float[6,2] 0 0 1 2 0 0 0 0 1 2 0 0"},
    {LIST "TensorListConcatLists(list, list) element_dtype=int32", REFUSED},

    {"list = ParseTensor(string[] " LIST_PROTO ") out_type=variant\n" STACK("list"),
     "float[3,2] 0 0 1 2 0 0"},
    {MAP "text = SerializeTensor(two)\n back = ParseTensor(text) out_type=variant\n"
         "TensorMapLookup(back, string[] 'b') value_dtype=float",
     "float[2] 2 3"},
    {LIST "inner = OptionalFromValue({list})\n none = OptionalNone()\n both = Pack({none, inner})\n"
          "SaveV2(string[] '{tmp}/c', string[1] 'v', string[1] '', {both})\n"
          "back = RestoreV2(string[] '{tmp}/c', string[1] 'v', string[1] '') dtypes=[variant]\n"
          "v = VarHandleOp() dtype=variant shape=<2> shared_name='v'\n AssignVariableOp(v, back)\n"
          "read = ReadVariableOp(v) dtype=variant\n second = Gather(read, int32[] 1)\n"
          "held = OptionalGetValue(second) output_types=[variant] output_shapes=[<>]\n" STACK("held"),
     "float[3,2] 0 0 1 2 0 0"},

    {"none = OptionalNone()\n both = Pack({none, none})\n SaveV2(string[] '{tmp}/c', string[1] 'v', "
     "string[1] '', {both})\n"
     "ReadFile(string[] '{tmp}/c.data-00000-of-00001')",
     "string[] '" NONE "\xba\x0b\x25\xc0" NONE "\x66\xdc\x95\xb6'"},
};
OP_TESTS(cases)
