#include "tests/support/op_cases.h"

static const op_case cases[] = {
    {"Assert(bool[] 1, {string[] 'unseen'})", ""},
    {"Assert(bool[] 0, {string[] 'too large', float[5] iota})", .error = TF_INVALID_ARGUMENT},
    {"Assert(bool[1] 1, {int32[] 0})", .error = TF_INVALID_ARGUMENT},
    {"Print(int32[2] 4 5, {float[2,2] iota}) message='seen: '", "int32[2] 4 5"},
    {"Print(int32[2] 4 5, {string[] 'unseen'}) first_n=0", "int32[2] 4 5"},
    {"PrintV2(string[] 'a') output_stream='file://{tmp}/log'\nPrintV2(string[] 'b') "
     "output_stream='file://{tmp}/log' end='.'\nReadFile(string[] '{tmp}/log')",
     "string[] 'a\\nb.'"},
    {"PrintV2(string[1] 'a')", .error = TF_INVALID_ARGUMENT},
    {"PrintV2(string[] 'a') output_stream='nowhere'", .error = TF_INVALID_ARGUMENT},
    {"now = Timestamp()\nGreater(now, double[] 1e9)", "bool[] 1"},
    {"StringFormat({int8[] -3, bool[2] 1 0}) template='a {} b {}.' placeholder='{}'",
     "string[] 'a -3 b [1 0].'"},
    {"StringFormat({float[4] 0.1 123456789 nan -inf})", "string[] '[0.1 123456792 nan -inf]'"},
    {"StringFormat({double[] 0.30000000000000004})", "string[] '0.30000000000000004'"},
    {"StringFormat({int32[6] iota})", "string[] '[0 1 2 3 4 5]'"},
    {"StringFormat({int32[7] iota})", "string[] '[0 1 2 ... 4 5 6]'"},
    {"StringFormat({int32[7] iota}) summarize=-1", "string[] '[0 1 2 3 4 5 6]'"},
    {"StringFormat({int32[3,3] iota}) summarize=1", "string[] '[[0 ... 2]\\n ...\\n [6 ... 8]]'"},
    {"StringFormat({int32[2,1,2] iota})", "string[] '[[[0 1]]\\n\\n [[2 3]]]'"},
    {"StringFormat({string[2] 'a\\n\\x01' ''})", "string[] '[\"a\\\\n\\\\001\" \"\"]'"},
    {"StringFormat({int32[] 1}) template='%s %s'", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
