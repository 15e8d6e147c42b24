/* The edges of TensorFlow Text's ops. cli/command_test.c compares whole tokenizers with its answers. */
#include "tests/support/op_cases.h"

#define TEXT_ONLY .differs = "its C library has none of TensorFlow Text's ops"
#define MODEL(name) "f = ReadFile(string[] 'tests/data/text/" name "')\n m = DecodeRaw(f) out_type=uint8\n"
#define CUT_MODEL(name)                                                                                      \
    "f = ReadFile(string[] 'tests/data/text/" name "')\n cut = Substr(f, int32[] 0, int32[] 200)\n"          \
    "m = DecodeRaw(cut) out_type=uint8\n"

/* SentencePiece models that add no space: <unk>, a (score -1), b (-2), ab (-2.5), and for byte pairs an
 * unused ba (0) and bab (0). */
#define PIECES                                                                                               \
    "\\x0a\\x09\\x0a\\x05<unk>\\x18\\x02"                                                                    \
    "\\x0a\\x08\\x0a\\x01\\x61\\x15\\0\\0\\x80\\xbf\\x0a\\x08\\x0a\\x01\\x62\\x15\\0\\0\\0\\xc0"             \
    "\\x0a\\x09\\x0a\\x02\\x61\\x62\\x15\\0\\0\\x20\\xc0\\x1a\\x02\\x18\\0"
#define UNIGRAMS "m = SentencepieceOp() model='" PIECES "'\n"
#define PAIRS                                                                                                \
    "m = SentencepieceOp() model='" PIECES "\\x0a\\x06\\x0a\\x02\\x62\\x61\\x18\\x05"                        \
    "\\x0a\\x05\\x0a\\x03\\x62\\x61\\x62\\x12\\x02\\x18\\x02'\n"
#define PLAINLY "bool[] 0, bool[] 0, bool[] 0)"
#define TOKENIZE(texts, count, alpha)                                                                        \
    "SentencepieceTokenizeOp(m, " texts ", int32[] " #count ", float[] " #alpha ", " PLAINLY
/* The share of 4,000 draws that keep "ab" whole, times ten and rounded. */
#define SHARE(count, alpha)                                                                                  \
    "t = " TOKENIZE("string[4000] 'ab'", count,                                                              \
                    alpha) "\n n = Size(t)\n"                                                                \
                           "whole = Sub(int32[] 8200, n)\n FloorDiv(whole, int32[] 400)"

static const op_case cases[] = {
    {"CaseFoldUTF8(string[2] 'Straße ﬁ\\xc2\\xadΣ' 'A\\xffB')", "string[2] 'strasse fiσ' 'a\\xffb'",
     TEXT_ONLY},
    {"NormalizeUTF8(string[2] 'ｶﾞ' '\\xe1\\x84\\x80\\xe1\\x85\\xa1\\xe1\\x86\\xa8') "
     "normalization_form='nfkc'",
     "string[2] 'ガ' '각'", TEXT_ONLY},
    {"NormalizeUTF8(string[] '\\xc3\\xa4\\xcc\\xa3\\xff') normalization_form='NFD'",
     "string[] 'a\\xcc\\xa3\\xcc\\x88�'", TEXT_ONLY},
    {"NormalizeUTF8(string[] 'a') normalization_form='NFX'", REFUSED, TEXT_ONLY},
    {"n = NormalizeUTF8WithOffsetsMap(string[1] 'aﬁb') normalization_form='NFKC'\n"
     "FindSourceOffsets(n:1, int64[6] -1 1 2 3 4 9, int64[2] 0 6)",
     "int64[6] 0 1 4 4 5 5", TEXT_ONLY},

    {"RegexSplitWithOffsets(string[1] 'a1-b', string[] '(\\\\d)-|(x)', string[] '\\\\d')",
     "string[3] 'a' '1' 'b'; int64[3] 0 1 3; int64[3] 1 2 4; int64[2] 0 3", TEXT_ONLY},
    {"RegexSplitWithOffsets(string[1] 'a)b', const string[] '([])])', const string[] '')",
     "string[2] 'a' 'b'; int64[2] 0 2; int64[2] 1 3; int64[2] 0 2", TEXT_ONLY},
    {"RegexSplitWithOffsets(string[1] 'ab', string[] '(x*)', string[] '')", REFUSED, TEXT_ONLY},
    {"WhitespaceTokenizeWithOffsets(int32[5] 32 97 98 12288 99, int64[3] 0 5 5)",
     "int32[3] 97 98 99; int64[3] 0 2 3; int64[2] 1 4; int64[2] 3 5; int64[3] 0 2 2", TEXT_ONLY},
    {"UnicodeScriptTokenizeWithOffsets(int32[4] 97 46 32 46, int32[2] 0 4) keep_whitespace=true",
     "int32[4] 97 46 32 46; int32[5] 0 1 2 3 4; int64[4] 0 1 2 3; int64[4] 1 2 3 4; int32[2] 0 4", TEXT_ONLY},
    {"TFText>ByteSplitByOffsets(string[1] 'ab', int32[1] 1, int32[1] 3, int64[2] 0 1)", REFUSED, TEXT_ONLY},
    {"SplitMergeTokenizeWithOffsets(string[1] 'ab', int32[1] 0, int32[2] 0 1)", REFUSED, TEXT_ONLY},

    {"TFText>NgramsStringJoin(string[4] 'a' 'b' 'c' 'd', {int64[3] 0 1 4}) width=2 axis=-1 "
     "string_separator='|'",
     "string[2] 'b|c' 'c|d'; int64[3] 0 0 2", TEXT_ONLY},
    {"TFText>NgramsStringJoin(string[2,2] 'a' 'b' 'c' 'd', {}) width=2 axis=-1 string_separator='' "
     "RAGGED_RANK=0",
     "string[2,1] 'ab' 'cd'", TEXT_ONLY},
    {"TFText>Utf8Binarize(string[2] 'abc' '\\xff') word_length=2 bits_per_char=2 replacement_char=3",
     "float[2,4] 1 0 0 1 1 1 0 0", TEXT_ONLY},
    {"TFText>RoundRobinTrim(int32[] 4, {string[1] 'a', string[3] 'b' 'c' 'd', string[2] 'e' 'f'}, "
     "{int32[2] 0 1, int32[2] 0 3, int32[2] 0 2})",
     "string[1] 'a'; string[2] 'b' 'c'; string[1] 'e'; int32[2] 0 1; int32[2] 0 2; int32[2] 0 1", TEXT_ONLY},

    {"t = MutableHashTableV2() key_dtype=string value_dtype=int64\n"
     "LookupTableInsertV2(t, string[2] 'a' '#bc', int64[2] 0 1)\n"
     "WordpieceTokenizeWithOffsets(string[3] 'abc' 'ab' 'abcde', t) suffix_indicator='#' "
     "max_bytes_per_word=4 "
     "use_unknown_token=true unknown_token='?'",
     "string[4] 'a' '#bc' '?' '?'; int64[3] 2 1 1; int64[4] 0 1 0 0; int64[4] 1 3 2 1", TEXT_ONLY},
    {MODEL("wordpiece.fb") "TFText>FastWordpieceDetokenize(int32[1] 99, int64[2] 0 1, m)",
     .error = TF_OUT_OF_RANGE, TEXT_ONLY},
    {CUT_MODEL("wordpiece.fb") "FastWordpieceTokenizeWithOffsets(string[1] 'a', m)", REFUSED, TEXT_ONLY},
    {CUT_MODEL("normalizer.fb") "FastBertNormalize(string[1] 'a', m)", REFUSED, TEXT_ONLY},

    {UNIGRAMS TOKENIZE("string[2] 'aabxyb' ''", 0, 1), "int32[4] 1 3 0 2; int64[3] 0 4 4", TEXT_ONLY},
    {UNIGRAMS TOKENIZE("string[1] 'ab'", 5, 1) " return_nbest=true", "int32[3] 3 1 2; int64[3] 0 1 3",
     TEXT_ONLY},
    {UNIGRAMS SHARE(-1, 0.8), "int32[] 6", TEXT_ONLY}, /* 1 / (1 + exp(-0.5 * 0.8)) */
    {UNIGRAMS SHARE(2, 2.8), "int32[] 8", TEXT_ONLY},
    {PAIRS SHARE(-1, 0.3), "int32[] 7", TEXT_ONLY},
    {PAIRS TOKENIZE("string[2] 'bab' 'baa'", 0, 1), "int32[4] 5 2 1 1; int64[3] 0 1 4", TEXT_ONLY},
    {UNIGRAMS "SentencepieceTokenizeOp(m, string[1] 'a', int32[] 0, float[] 1, bool[] 1, bool[] 0, bool[] 0)",
     .error = TF_INTERNAL, TEXT_ONLY},
    {UNIGRAMS "SentencepieceDetokenizeOp(m, string[3] 'ab' 'x' '<unk>', int64[2] 0 3, " PLAINLY,
     "string[1] 'abx ⁇ '", TEXT_ONLY},
    {UNIGRAMS "SentencepieceIdToStringOp(m, int32[] 4)", .error = TF_OUT_OF_RANGE, TEXT_ONLY},
    {"m = SentencepieceOp() model='not a model'\n SentencepieceVocabSizeOp(m)", REFUSED, TEXT_ONLY},
};
OP_TESTS(cases)
