#include "tests/support/op_cases.h"

#define UTF8 " input_encoding='UTF-8'"

static const op_case cases[] = {
    {"UnicodeDecode(string[3] 'aé' '' '😀') Tsplits=int32" UTF8, "int32[4] 0 2 2 3; int32[3] 97 233 128512"},
    {"UnicodeDecodeWithOffsets(string[] '\\xe2\\x82a\\xed\\xa0\\t')" UTF8,
     "int64[2] 0 5; int32[5] 65533 97 65533 65533 9; int64[5] 0 2 3 4 5"},
    {"UnicodeDecodeWithOffsets(string[] '\\xff\\té') errors='ignore' replace_control_characters=true" UTF8,
     "int64[2] 0 1; int32[1] 233; int64[1] 2"},
    {"UnicodeDecode(string[] '\\xff') errors='strict'" UTF8, REFUSED},
    {"UnicodeDecode(string[] '\\xff\\xfeG\\0\\x3d\\xd8\\0\\xde\\x3d\\xd8G\\0') input_encoding='utf-16'",
     "int64[2] 0 4; int32[4] 71 128512 65533 71"},
    {"UnicodeDecodeWithOffsets(string[] '\\x83\\x4f\\\\z') input_encoding='shift_jis'",
     "int64[2] 0 3; int32[3] 12464 92 122; int64[3] 0 2 3"},
    {"UnicodeDecode(string[] 'a') input_encoding='runes'", REFUSED},

    {"UnicodeTranscode(string[] '\\xe9\\x80') input_encoding='windows-1252' output_encoding='UTF-8'",
     "string[] 'é€'"},
    {"UnicodeTranscode(string[] 'z\\xff') input_encoding='US ASCII' output_encoding='UTF-8' "
     "replacement_char=63",
     "string[] 'z?'"},
    {"UnicodeTranscode(string[] 'z😀') output_encoding='UTF-16-BE'" UTF8, "string[] '\\0z\\xd8\\x3d\\xde\\0'"},
    {"UnicodeTranscode(string[] '\\n') output_encoding='UTF-8' errors='strict' "
     "replace_control_characters=true" UTF8,
     REFUSED},

    {"UnicodeEncode(int32[4] 97 233 55296 -1, int64[4] 0 2 2 4) output_encoding='UTF-8' replacement_char=63",
     "string[3] 'aé' '' '\?\?'"},
    {"UnicodeEncode(int32[3] 55357 56832 1114112, int32[2] 0 3) output_encoding='UTF-32-BE' errors='ignore'",
     "string[1] '\\0\\x01\\xf6\\0'"},
    {"UnicodeEncode(int32[1] 1114112, int64[2] 0 1) output_encoding='UTF-8' errors='strict'", REFUSED},
    {"UnicodeEncode(int32[1] 97, int64[2] 0 2) output_encoding='UTF-8'", REFUSED},

    {"UnicodeScript(int32[7] 32 97 769 1046 23383 888 -5)", "int32[7] 0 25 1 8 17 103 -1"},
};
OP_TESTS(cases)
