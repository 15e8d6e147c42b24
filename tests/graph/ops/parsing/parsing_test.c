#include "tests/support/op_cases.h"

/* Examples in the wire format, each with one feature. Those written side by side merge. */
#define N_IS_1_300 "\\n\\x0e\\n\\x0c\\n\\1n\\x12\\7\\x1a\\5\\n\\3\\1\\xac\\2"
#define N_IS_7_UNPACKED "\\n\\x0b\\n\\x09\\n\\1n\\x12\\4\\x1a\\2\\x08\\7"
#define F_IS_2 "\\n\\x0f\\n\\x0d\\n\\1f\\x12\\x08\\x12\\6\\n\\4\\0\\0\\0\\x40"
#define S_IS_HI "\\n\\x0d\\n\\x0b\\n\\1s\\x12\\6\\n\\4\\n\\2hi"
/* A SequenceExample whose list `l` has the steps [1, 2] and [3, 4]. */
#define L_HAS_2_STEPS                                                                                        \
    "\\x12\\x17\\n\\x15\\n\\1l\\x12\\x10\\n\\6\\x1a\\4\\n\\2\\1\\2\\n\\6\\x1a\\4\\n\\2\\3\\4"

#define NONE "string[0], "
#define BATCH "string[3] '" N_IS_1_300 F_IS_2 "' '" S_IS_HI "' '" N_IS_1_300 N_IS_7_UNPACKED "', " NONE
#define DENSE(key, fallback, shape)                                                                          \
    "ParseExampleV2(" BATCH NONE "string[1] '" key "', " NONE "{" fallback "}) dense_shapes=[" shape         \
    "] num_sparse=0 sparse_types=[] ragged_value_types=[] ragged_split_types=[]"
#define SEQUENCES "ParseSequenceExampleV2(string[2] '" F_IS_2 "' '" L_HAS_2_STEPS "', " NONE
#define DENSE_LIST(may_be_missing, shape)                                                                    \
    SEQUENCES NONE NONE NONE NONE                                                                            \
        "string[1] 'l', " NONE "bool[1] " may_be_missing                                                     \
        ", {}) Nfeature_list_dense=1 feature_list_dense_types=[int64] feature_list_dense_shapes=[" shape "]"

static const op_case cases[] = {
    {DENSE("f", "float[] 9", "<>"), "float[3] 2 9 9"},
    {DENSE("n", "int64[] -1", "<?,1>"), "int64[3,2,1] 1 300 -1 -1 7 -1"},
    {DENSE("f", "float[0]", "<>"), REFUSED},
    {DENSE("f", "int64[] 9", "<>"), REFUSED},
    {DENSE("n", "int64[2] 0", "<2>"), REFUSED},
    {DENSE("n", "int64[] 0", "<?,2>"), REFUSED},
    {"ParseExample(" BATCH
     "{string[] 'n'}, {string[] 's'}, {string[1] '-'}) sparse_types=[int64] dense_shapes=[<1>]",
     "int64[3,2] 0 0 0 1 2 0; int64[3] 1 300 7; int64[2] 3 2; string[3,1] '-' 'hi' '-'"},
    {"ParseExampleV2(string[] '" N_IS_1_300 S_IS_HI "', " NONE "string[1] 's', " NONE
     "string[1] 'n', {}) dense_shapes=[] num_sparse=1 sparse_types=[string] ragged_value_types=[int64] "
     "ragged_split_types=[int32]",
     "int64[1,1] 0; string[1] 'hi'; int64[1] 1; int64[2] 1 300; int32[0]"},
    {"ParseExample(string[1] '\\n\\2\\n\\x7f', " NONE
     "{string[] 'n'}, {}, {}) sparse_types=[int64] dense_shapes=[]",
     REFUSED},
    {DENSE_LIST("true", "<2>"), "int64[2,2,2] 0 0 0 0 1 2 3 4; int64[2] 0 2"},
    {DENSE_LIST("false", "<2>"), REFUSED},
    {DENSE_LIST("true", "<3>"), REFUSED},
    {SEQUENCES NONE "string[1] 'f', " NONE "string[1] 'l', " NONE NONE
                    "bool[0], {float[] 5}) context_dense_shapes=[<>] Nfeature_list_sparse=1 "
                    "feature_list_sparse_types=[int64]",
     "float[2] 2 5; int64[4,3] 1 0 0 1 0 1 1 1 0 1 1 1; int64[4] 1 2 3 4; int64[3] 2 2 2"},
    {SEQUENCES NONE NONE NONE NONE NONE "string[1] 'l', bool[0], {}) feature_list_ragged_value_types=[int64] "
                                        "feature_list_ragged_split_types=[int64]",
     "int64[4] 1 2 3 4; int64[3] 0 0 2; int64[3] 0 2 4"},

    {"SerializeTensor(uint8[2] 5 6)", "string[] '\\x08\\4\\x12\\4\\x12\\2\\x08\\2\\x22\\2\\5\\6'"},
    {"s = SerializeTensor(string[2,1] 'a' '')\nParseTensor(s) out_type=string", "string[2,1] 'a' ''"},
    {"s = SerializeTensor(float[] 1)\nParseTensor(s) out_type=int32", REFUSED},
    {"ParseTensor(string[] 'junk') out_type=float", REFUSED},

    {"DecodeCSV(string[2] '1, 2.5,\"a,\"\"b\"' ',NA,', {int32[1] 7, float[] 8, string[1] 'c'}) na_value='NA'",
     "int32[2] 1 7; float[2] 2.5 8; string[2] 'a,\"b' 'c'"},
    {"DecodeCSV(string[] 'x;\"y;3;z', {string[0], int64[0]}) field_delim=';' use_quote_delim=false "
     "select_cols=[1,2]",
     "string[] '\"y'; int64[] 3"},
    {"DecodeCSV(string[] '', {int32[1] 7})", REFUSED},
    {"DecodeCSV(string[] '1,', {int32[0], int32[0]})", REFUSED},
    {"DecodeCSV(string[] '1,2', {int32[0]})", REFUSED},
    {"DecodeCSV(string[] '\"a', {string[0]})", REFUSED},
    {"DecodeCSV(string[] 'one', {double[0]})", REFUSED},

    {"ParseSingleExample(string[] '" N_IS_1_300
     "', {float[] 9}) num_sparse=1 sparse_keys=['n'] sparse_types=[int64] "
     "dense_keys=['f'] dense_shapes=[<>]",
     "int64[2,1] 0 1; int64[2] 1 300; int64[1] 2; float[] 9"},
    {"ParseSingleExample(string[] '', {float[0]}) num_sparse=0 sparse_keys=[] sparse_types=[] "
     "dense_keys=['f'] dense_shapes=[<>]",
     REFUSED},
    {"ParseSequenceExample(string[2] '" F_IS_2 "' '" L_HAS_2_STEPS "', " NONE "{float[] 9}) "
     "feature_list_dense_missing_assumed_empty=['l'] context_sparse_keys=[] context_dense_keys=['f'] "
     "Ncontext_dense=1 "
     "context_dense_shapes=[<>] feature_list_sparse_keys=[] feature_list_dense_keys=['l'] "
     "Nfeature_list_dense=1 "
     "feature_list_dense_types=[int64] feature_list_dense_shapes=[<2>]",
     "float[2] 2 9; int64[2,2,2] 0 0 0 0 1 2 3 4; int64[2] 0 2"},
    {"ParseSingleSequenceExample(string[] '" F_IS_2 L_HAS_2_STEPS
     "', string[1] 'm', {}, {string[] 'f'}, {string[] 'l'}, "
     "{string[] 'm'}, {float[] 9}, string[] '') context_dense_shapes=[<>] feature_list_sparse_types=[int64] "
     "feature_list_dense_types=[float] feature_list_dense_shapes=[<3>]",
     "float[] 2; int64[4,2] 0 0 0 1 1 0 1 1; int64[4] 1 2 3 4; int64[2] 2 2; float[0,3]"},
    {"ParseSingleSequenceExample(string[] '', " NONE "{}, {}, {}, {string[] 'm'}, {}, string[] '') "
     "feature_list_dense_types=[float] feature_list_dense_shapes=[<3>]",
     REFUSED},
};
OP_TESTS(cases)
