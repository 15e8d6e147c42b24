#include "tests/support/op_cases.h"

#define WORDS "() key_dtype=string value_dtype=int64\n"
#define FIXED "t = HashTableV2" WORDS
#define FILLED FIXED "InitializeTableV2(t, string[2] 'a' 'b', int64[2] 1 2)\n"
#define MUTABLE                                                                                              \
    "t = MutableHashTableV2" WORDS "LookupTableInsertV2(t, string[3] 'a' 'b' 'a', int64[3] 1 2 3)\n"
#define FIND "LookupTableFindV2(t, string[3] 'b' 'c' 'a', int64[] -1)"
#define VECTORS "() key_dtype=int64 value_dtype=float value_shape=<2>\n"
#define DENSE_ATTRS " value_dtype=int64 initial_num_buckets=4\n"
#define DENSE "t = MutableDenseHashTableV2(int64[] -1, int64[] -2)" DENSE_ATTRS
#define EXPORT "LookupTableExportV2(t) Tkeys=int64 Tvalues=int64"
#define FILE_OF(text) FIXED "WriteFile(string[] '{tmp}/words', string[] '" text "')\n"
#define LOAD "InitializeTableFromTextFileV2(t, string[] '{tmp}/words') "
#define BY_LINE LOAD "key_index=-2 value_index=-1"
#define SIZE_AFTER(fill) "i = " fill "\nLookupTableSizeV2(t, ^i)"

static const op_case cases[] = {
    {FILLED FIND, "int64[3] 2 -1 1"},
    {FILLED "LookupTableImportV2(t, string[2] 'a' 'b', int64[2] 1 2)\nLookupTableSizeV2(t)", "int64[] 2"},
    {FILLED "InitializeTableV2(t, string[1] 'c', int64[1] 1)", .error = TF_FAILED_PRECONDITION},
    {FILLED "LookupTableInsertV2(t, string[1] 'c', int64[1] 1)", .error = TF_UNIMPLEMENTED},
    {FILLED "LookupTableFindV2(t, int64[] 1, int64[] 1)", .error = TF_INVALID_ARGUMENT},
    {FIXED FIND, .error = TF_FAILED_PRECONDITION},
    {FIXED "InitializeTableV2(t, string[2] 'a' 'a', int64[2] 1 2)", .error = TF_FAILED_PRECONDITION},
    {FIXED "InitializeTableV2(t, string[2] 'a' 'b', int64[1] 1)", .error = TF_INVALID_ARGUMENT},

    {MUTABLE FIND, "int64[3] 2 -1 3"},
    {MUTABLE "LookupTableFindV2(t, string[2] 'x' 'y', int64[2] 7 8)", "int64[2] 7 8"},
    {MUTABLE "LookupTableRemoveV2(t, string[2] 'a' 'x')\nLookupTableExportV2(t) Tkeys=string Tvalues=int64",
     "string[1] 'b'; int64[1] 2"},
    {MUTABLE "LookupTableImportV2(t, string[1] 'c', int64[1] 9)\n" FIND, "int64[3] -1 9 -1"},
    {"t = MutableHashTableV2() key_dtype=int64 value_dtype=int64\nLookupTableInsertV2(t, int64[9] iota, "
     "int64[9] 0)\n"
     "LookupTableInsertV2(t, int64[5000] iota, int64[5000] iota)\nLookupTableFindV2(t, int64[5000] iota, "
     "int64[] -1)",
     "int64[5000] iota"},
    {"t = MutableHashTableOfTensorsV2" VECTORS "LookupTableInsertV2(t, int64[1] 5, float[1,2] 1 2)\n"
     "LookupTableFindV2(t, int64[2] 4 5, float[2] 8 9)",
     "float[2,2] 8 9 1 2"},

    {DENSE
     "LookupTableInsertV2(t, int64[3] 1 5 9, int64[3] 10 50 90)\nLookupTableRemoveV2(t, int64[1] 5)\n" EXPORT,
     "int64[4,1] 9 1 -2 -1; int64[4,1] 90 10 50 0"},
    {DENSE "u = MutableDenseHashTableV2(int64[] -1, int64[] -2)" DENSE_ATTRS
           "LookupTableInsertV2(u, int64[2] 1 9, int64[2] 10 90)\ne = LookupTableExportV2(u) Tkeys=int64 "
           "Tvalues=int64\n"
           "k = PlaceholderWithDefault(e) shape=<...>\nLookupTableImportV2(t, k, e:1)\nLookupTableFindV2(t, "
           "int64[3] 1 5 9, int64[] 0)",
     "int64[3] 10 0 90"},
    {DENSE "LookupTableInsertV2(t, int64[40] iota, int64[40] iota)\nLookupTableSizeV2(t)", "int64[] 40"},
    {DENSE "LookupTableFindV2(t, int64[1] -2, int64[] 0)", .error = TF_INVALID_ARGUMENT},
    {"t = MutableDenseHashTable(int64[] -1)" DENSE_ATTRS
     "LookupTableInsert(t, int64[2] 1 9, int64[2] 10 90)\n"
     "LookupTableFind(t, int64[2] 9 4, int64[] -5)",
     "int64[2] 90 -5", .differs = "TensorFlow's kernel asks for an input that the op lacks"},
    {"t = MutableDenseHashTableV2(int64[] 1, int64[] 1)" DENSE_ATTRS "LookupTableSizeV2(t)",
     .error = TF_INVALID_ARGUMENT},
    {"t = MutableDenseHashTableV2(int64[2] 0, int64[2] -1)" DENSE_ATTRS
     "LookupTableInsertV2(t, int64[2,2] 0 1 7 3, int64[2] 5 6)\n" EXPORT,
     "int64[4,2] 7 3 0 1 0 0 0 0; int64[4,1] 6 5 0 0"},
    {"t = MutableDenseHashTableV2(string[] '', string[] '-')" DENSE_ATTRS
     "LookupTableInsertV2(t, string[3] 'a' 'b' 'long enough', int64[3] 1 2 3)\n"
     "LookupTableExportV2(t) Tkeys=string Tvalues=int64",
     "string[4,1] 'a' '' 'b' 'long enough'; int64[4,1] 1 0 2 3"},

    {"t = AnonymousHashTable" WORDS SIZE_AFTER("InitializeTableV2(t, string[1] 'a', int64[1] 1)"),
     "int64[] 1"},
    {"t = AnonymousMutableHashTable" WORDS
     "LookupTableInsertV2(t, string[1] 'a', int64[1] 1)\nLookupTableSizeV2(t)",
     "int64[] 0"},
    {"t = AnonymousMutableHashTableOfTensors" VECTORS SIZE_AFTER(
         "LookupTableInsertV2(t, int64[2] 1 2, float[2,2] 0)"),
     "int64[] 2"},
    {"t = AnonymousMutableDenseHashTable(int64[] -1, int64[] -2)" DENSE_ATTRS SIZE_AFTER(
         "LookupTableInsertV2(t, int64[1] 1, int64[1] 0)"),
     "int64[] 1"},

    {"t = HashTable" WORDS
     "InitializeTable(t, string[1] 'a', int64[1] 4)\nLookupTableFind(t, string[] 'a', int64[] 0)",
     "int64[] 4"},
    {"t = MutableHashTable" WORDS "LookupTableInsert(t, string[1] 'a', int64[1] 4)\nLookupTableSize(t)",
     "int64[] 1"},
    {"t = MutableHashTableOfTensors" VECTORS
     "LookupTableImport(t, int64[1] 3, float[1,2] 1 2)\nLookupTableExport(t) Tkeys=int64 Tvalues=float",
     "int64[1] 3; float[1,2] 1 2"},

    {FILE_OF("a\\r\\nb\\n") BY_LINE "\n" BY_LINE "\n" FIND, "int64[3] 1 -1 0"},
    {FILE_OF("a\\nb\\nc") BY_LINE " vocab_size=2 offset=10\n" FIND, "int64[3] 11 -1 10"},
    {FILE_OF("7|x|a\\n-8|y|c") LOAD "key_index=2 value_index=0 delimiter='|' offset=1\n" FIND,
     "int64[3] -1 -8 7"},
    {FILE_OF("a\\n") BY_LINE " vocab_size=2", .error = TF_INVALID_ARGUMENT},
    {FILE_OF("a\\n\\nb") BY_LINE, .error = TF_INVALID_ARGUMENT},
    {FILE_OF("a\\tb") LOAD "key_index=0 value_index=1", .error = TF_INVALID_ARGUMENT},
    {FILE_OF("a") LOAD "key_index=0 value_index=1", .error = TF_INVALID_ARGUMENT},
    {FILE_OF("") BY_LINE, .error = TF_OUT_OF_RANGE},
    {FIXED BY_LINE, .error = TF_NOT_FOUND},
    {"t = HashTable() key_dtype=string value_dtype=float\nWriteFile(string[] '{tmp}/words', string[] "
     "'a\\t1.5')\n"
     "InitializeTableFromTextFile(t, string[] '{tmp}/words') key_index=0 value_index=1\nLookupTableFind(t, "
     "string[] 'a', float[] 0)",
     "float[] 1.5"},
    {"t = MutableHashTableV2() key_dtype=int64 value_dtype=int64\nLookupTableInsertV2(t, int64[300] iota, "
     "int64[300] 2)\n"
     "LookupTableRemoveV2(t, int64[100] iota)\nf = LookupTableFindV2(t, int64[1000] iota, int64[] "
     "-1)\nSum(f, int32[] 0)",
     "int64[] -400"},
};
OP_TESTS(cases)
