#include "tests/support/op_cases.h"

#define SAVE_X "SaveV2(string[] '{tmp}/c', string[1] 'x', string[1] '', {float[2,3] iota})\n"
#define SAVE_HALVES                                                                                          \
    "SaveV2(string[] '{tmp}/parts/0', string[1] 'x', string[1] '4 0,2', {int32[2] 1 2})\n"                   \
    "SaveV2(string[] '{tmp}/parts/1', string[1] 'x', string[1] '4 2,2', {int32[2] 3 4})\n"
#define LEGACY "string[] '" TEST_DATA "/files/legacy'"
#define VOCABULARIES                                                                                         \
    "WriteFile(string[] '{tmp}/new', string[] 'b\\nx\\na\\nc\\n')\nWriteFile(string[] '{tmp}/old', "         \
    "string[] 'a\\nb\\nc')\n"                                                                                \
    "GenerateVocabRemapping(string[] '{tmp}/new', string[] '{tmp}/old') "
#define REMAPPED                                                                                             \
    "SaveV2(string[] '{tmp}/c', string[1] 'm', string[1] '', {float[2,2] 1 2 3 4})\n"                        \
    "LoadAndRemapMatrix(string[] '{tmp}/c', string[] 'm', int64[2] 1 -1, "

static const op_case cases[] = {
    {"WriteFile(string[] '{tmp}/new/a', string[] 'one\\x00two')\n"
     "ReadFile(string[] '{tmp}/new/a')",
     "string[] 'one\\x00two'"},
    {"ReadFile(string[] '{tmp}/absent')", .error = TF_NOT_FOUND},
    {"ReadFile(string[2] 'a' 'b')", .error = TF_INVALID_ARGUMENT},
    {"WriteFile(string[] '{tmp}/b.txt', string[] '')\n"
     "WriteFile(string[] '{tmp}/a.txt', string[] '')\n"
     "WriteFile(string[] '{tmp}/c.bin', string[] '')\n"
     "MatchingFiles(string[2] '{tmp}/?.bin' '{tmp}/*.txt')",
     "string[3] '{tmp}/a.txt' '{tmp}/b.txt' '{tmp}/c.bin'"},
    {"MatchingFiles(string[] '{tmp}/*')", "string[0]"},
    {"ShardedFilename(string[] 'part', int32[] 3, int32[] 12)", "string[] 'part-00003-of-00012'"},
    {"ShardedFilespec(string[] 'part', int32[] 12)", "string[] 'part-?????"
                                                     "-of-00012'"},

    {"SaveV2(string[] '{tmp}/c', string[4] 'b' 'a' 'none' 'z', string[4] '', {bool[2] 1 0, string[2] 'x' '', "
     "half[0,2], complex64[] 1+2i})\n"
     "RestoreV2(string[] '{tmp}/c', string[4] 'a' 'b' 'none' 'z', string[4] '') dtypes=[string, bool, half, "
     "complex64]",
     "string[2] 'x' ''; bool[2] 1 0; half[0,2]; complex64[] 1+2i"},
    {SAVE_X "RestoreV2(string[] '{tmp}/c', string[1] 'x', const string[1] '2 3 -:1,2') dtypes=[float]",
     "float[2,2] 1 2 4 5"},
    /* Two that are equal, one of which is then written over, and one that only begins like them. */
    {"c = ConcatV2({float[4999] 2, float[1] 9}, int32[] 0)\n"
     "SaveV2(string[] '{tmp}/c', string[3] 'a' 'b' 'c', string[3] '', {float[5000] 2, float[5000] 2, c})\n"
     "r = RestoreV2(string[] '{tmp}/c', string[3] 'a' 'b' 'c', string[3] '') dtypes=[float, float, float]\n"
     "n = Neg(r:0)\nall = Pack({n, r:1, r:2})\nSum(all, int32[] 1)",
     "float[3] -10000 10000 10007"},
    {SAVE_X "RestoreV2(string[] '{tmp}/c', string[1] 'y', string[1] '') dtypes=[float]",
     .error = TF_NOT_FOUND},
    {SAVE_X "RestoreV2(string[] '{tmp}/c', string[1] 'x', string[1] '') dtypes=[int32]",
     .error = TF_INVALID_ARGUMENT},
    {SAVE_X "RestoreV2(string[] '{tmp}/c', string[1] 'x', string[1] '3 3 -:-') dtypes=[float]",
     .error = TF_INVALID_ARGUMENT},
    {"RestoreV2(string[] '{tmp}/c', string[1] 'x', string[1] '') dtypes=[float]", .error = TF_NOT_FOUND},
    {"SaveV2(string[] '{tmp}/c', string[2] 'x' 'y', string[2] '', {float[] 1})",
     .error = TF_INVALID_ARGUMENT},
    {"SaveV2(string[] '{tmp}/c', string[1] 'x', string[1] '4 0,3', {float[2] 1})",
     .error = TF_INVALID_ARGUMENT},

    {SAVE_HALVES "MergeV2Checkpoints(string[2] '{tmp}/parts/0' '{tmp}/parts/1', string[] '{tmp}/all')\n"
                 "RestoreV2(string[] '{tmp}/all', string[1] 'x', string[1] '') dtypes=[int32]",
     "int32[4] 1 2 3 4"},
    {SAVE_HALVES "MergeV2Checkpoints(string[2] '{tmp}/parts/0' '{tmp}/parts/1', string[] '{tmp}/all')\n"
                 "MatchingFiles(string[] '{tmp}/*')",
     "string[3] '{tmp}/all.data-00000-of-00002' '{tmp}/all.data-00001-of-00002' '{tmp}/all.index'"},
    {"MergeV2Checkpoints(string[1] '{tmp}/absent', string[] '{tmp}/all')", .error = TF_INVALID_ARGUMENT},

    {"Restore(" LEGACY ", string[] 'step') dt=int64", "int64[] -7"},
    {"RestoreSlice(" LEGACY ", string[] 'grid', string[] '200 3 129,2:2,1') dt=float", "float[2,1] 389 392"},

    {"Save(string[] '{tmp}/old', string[3] 'a' 'b' 'c', {float[2] 1 2, string[] 'hi', half[1] 0.5})\n"
     "RestoreV2(string[] '{tmp}/old', string[3] 'c' 'b' 'a', string[3] '') dtypes=[half, string, float]",
     "half[1] 0.5; string[] 'hi'; float[2] 1 2"},
    {"SaveSlices(string[] 'file://{tmp}/old', string[2] 'a' 'a', string[2] '3 0,1' '3 1,2', {int8[1] -1, "
     "int8[2] 2 3})\n"
     "Restore(string[] 'file://{tmp}/old', string[] 'a') dt=int8",
     "int8[3] -1 2 3"},
    {"SaveSlices(string[] '{tmp}/old', string[1] 'a', string[1] '3 0,2', {int8[1] 1})", REFUSED},

    {VOCABULARIES "new_vocab_offset=1 num_new_vocab=3", "int64[3] -1 0 2; int32[] 2"},
    {VOCABULARIES "new_vocab_offset=0 num_new_vocab=4 old_vocab_size=2", "int64[4] 1 -1 0 -1; int32[] 2"},
    {VOCABULARIES "new_vocab_offset=1 num_new_vocab=4", REFUSED},
    {REMAPPED "int64[0], float[2] 8 9) num_rows=2 num_cols=2", "float[2,2] 3 4 8 9"},
    {REMAPPED "int64[2] -1 0, float[3] 7 8 9) num_rows=2 num_cols=2", "float[2,2] 7 3 8 9"},
    {REMAPPED "int64[0], float[1] 8) num_rows=2 num_cols=2", REFUSED},
};
OP_TESTS(cases)
