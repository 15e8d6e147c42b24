/* The seeded values are TensorFlow's: the point is that the streams agree. */
#include "tests/support/op_cases.h"

#define SEEDS " seed=1 seed2=2"
#define SECOND_RUN(node) "r = " node SEEDS "\nIdentity(r)\nIdentity(r)"
/* The same stream as SEEDS. */
#define KEY "uint64[1] 1, uint64[2] 0 2, int32[] 1"
#define WORDS_AT(count, counter)                                                                             \
    "StatelessRandomUniformFullIntV2(int32[1] " count ", uint64[1] 5, uint64[2] " counter                    \
    ", int32[] 1) dtype=int32"
#define KEY_OF_SEEDS "k = StatelessRandomGetKeyCounterAlg(int32[2] -1 2)\n"

static const op_case cases[] = {
    {"RandomUniform(int32[1] 5) dtype=float" SEEDS,
     "float[5] 0.40639675 0.8575996 0.05539584 0.08587229 0.4121536"},
    {SECOND_RUN("RandomUniform(const int32[1] 5) dtype=float"),
     "float[5] 0.15982985 0.39126372 0.9523847 0.5843681 0.7269217"},
    {"RandomUniform(int64[1] 3) dtype=double" SEEDS, "double[3] 0.2511745 0.44316677 0.29722963",
     .tolerance = 1e-7},
    {"RandomUniform(int32[1] 2) dtype=half" SEEDS, "half[2] 0.2021 0.456"},
    {"RandomUniform(int32[2] 0 3) dtype=float", "float[0,3]"},
    {"RandomUniform(int32[1] -1) dtype=float", .error = TF_INVALID_ARGUMENT},
    {"a = RandomUniform(int32[1] 2) dtype=double\nb = RandomUniform(int32[1] 2) dtype=double\nEqual(a, b)",
     "bool[2] 0 0"},
    {"RandomStandardNormal(int32[1] 5) dtype=float" SEEDS,
     "float[5] -1.0467793 0.8397046 1.2358364 2.0637853 0.3037427"},
    {"RandomStandardNormal(int32[1] 3) dtype=double" SEEDS, "double[3] 0.58105877 -1.55742911 1.555897",
     .tolerance = 1e-7},
    {"TruncatedNormal(int32[1] 5) dtype=float" SEEDS,
     "float[5] -1.0467793 0.8397046 1.2358364 0.3037427 0.38869092"},
    {"TruncatedNormal(int32[1] 3) dtype=double" SEEDS, "double[3] 0.58105877 -1.55742911 -1.12958451",
     .tolerance = 1e-7},
    {"RandomUniformInt(int32[1] 5, int32[] -10, int32[] 10)" SEEDS, "int32[5] 9 5 -8 -1 1"},
    {"RandomUniformInt(int32[1] 5, int64[] -10, int64[] 10)" SEEDS, "int64[5] 9 -4 -3 -9 3"},
    {"RandomUniformInt(int32[1] 1, int32[] 4, int32[] 4)", .error = TF_INVALID_ARGUMENT},
    {"RandomShuffle(string[6] 'a' 'b' 'c' 'd' 'e' 'f')" SEEDS, "string[6] 'f' 'b' 'e' 'a' 'd' 'c'"},
    {SECOND_RUN("RandomShuffle(const int32[6,1] iota)"), "int32[6,1] 5 1 4 0 2 3"},
    {"RandomShuffle(float[] 3)", "float[] 3"},
    {"RandomShuffle(float[0,2])", "float[0,2]"},
    {"Multinomial(float[2,4] 0, int32[] 3)" SEEDS, "int64[2,3] 1 1 1 1 3 3"},
    {SECOND_RUN("Multinomial(const float[2,4] 0, const int32[] 3)"), "int64[2,3] 1 1 0 1 2 0"},
    {"Multinomial(half[1,3] -inf 5 nan, int32[] 9) output_dtype=int32", "int32[1,9] 1"},
    {"Multinomial(float[1,0], int32[] 1)", .error = TF_INVALID_ARGUMENT},
    {"Multinomial(float[1,1] 0, int32[] -1)", .error = TF_INVALID_ARGUMENT},

    /* Philox's published first block for a zero key and counter. */
    {"StatelessRandomUniformFullIntV2(int32[1] 4, uint64[1] 0, uint64[2] 0, int32[] 1) dtype=uint32",
     "uint32[4] 1713891541 3781805453 3159862348 2600524760"},
    /* The counter carries out of its lowest word, and out of its lower half, twenty blocks in. */
    {"x = " WORDS_AT("160", "4294967276 7") "\nSlice(x, int32[1] 80, int32[1] 80)",
     .same_as = WORDS_AT("80", "4294967296 7")},
    {"x = " WORDS_AT("160", "18446744073709551596 7") "\nSlice(x, int32[1] 80, int32[1] 80)",
     .same_as = WORDS_AT("80", "0 8")},
    {"StatelessRandomUniformV2(int32[1] 2, " KEY ")", "float[2] 0.40639675 0.8575996"},
    {"StatelessRandomNormalV2(int32[1] 2, " KEY ")", "float[2] -1.0467793 0.8397046"},
    {"StatelessTruncatedNormalV2(int32[1] 4, " KEY ")", "float[4] -1.0467793 0.8397046 1.2358364 0.3037427"},
    {"StatelessRandomUniformIntV2(int32[1] 3, " KEY ", int32[] -10, int32[] 10)", "int32[3] 9 5 -8"},
    {"StatelessShuffle(int32[6] iota, " KEY ")", "int32[6] 5 1 4 0 3 2"},
    {"StatelessRandomUniformV2(int32[1] 2, uint64[1] 1, uint64[1] 0, int32[] 1)",
     .error = TF_INVALID_ARGUMENT, .differs = "it reads past a short counter"},
    {"StatelessRandomUniformV2(int32[1] 2, uint64[1] 1, uint64[2] 0, int32[] 2)",
     .error = TF_INVALID_ARGUMENT},
    {"StatelessRandomGetKeyCounter(int32[2] 1 2)",
     "uint64[1] 10413732777507651514; uint64[2] 0 17830669156045600267"},
    {"StatelessRandomGetKeyCounter(int32[3] 1)", .error = TF_INVALID_ARGUMENT},
    {"StatelessRandomGetAlg()", "int32[] 1"},
    {"StatelessRandomUniform(int32[1] 9, int64[2] -1 2)",
     .same_as = KEY_OF_SEEDS "StatelessRandomUniformV2(int32[1] 9, k, k:1, k:2)"},
    {"StatelessRandomNormal(int32[1] 9, int32[2] -1 2)",
     .same_as = KEY_OF_SEEDS "StatelessRandomNormalV2(int32[1] 9, k, k:1, k:2)"},
    {"StatelessTruncatedNormal(int32[1] 9, int32[2] -1 2)",
     .same_as = KEY_OF_SEEDS "StatelessTruncatedNormalV2(int32[1] 9, k, k:1, k:2)"},
    {"StatelessRandomUniformInt(int32[1] 9, int32[2] -1 2, int32[] 0, int32[] 99)",
     .same_as = KEY_OF_SEEDS "StatelessRandomUniformIntV2(int32[1] 9, k, k:1, k:2, int32[] 0, int32[] 99)"},
    {"StatelessMultinomial(float[2,2] -99 0 0 -99, int32[] 2, int32[2] 1 2)", "int64[2,2] 1 1 0 0"},
};
OP_TESTS(cases)
