/* Seeded values are TensorFlow's. Where our stream is another, a case checks the distribution. */
#include "tests/support/op_cases.h"

#define SEED "int32[2] 7 11"
#define STATE                                                                                                \
    "v = VarHandleOp() dtype=int64 shape=<3> shared_name='v'\nAssignVariableOp(v, int64[3] -1 5 9)\n"
#define READ "\nReadVariableOp(v) dtype=int64"
#define MEANS "\nMean(r, int32[] 0)"
#define BOXES "int32[3] 200 300 3, float[1,1,4] 0.1 0.2 0.5 0.9"
#define IMAGE "float[1,5,7,1] noise"
#define POOLING " pooling_ratio=[1.0,1.6,1.5,1.0] deterministic=true seed=3 seed2=4"
#define EDGES "int64[3] 0 1 3, int64[2] 0 2"
#define CLASSES "(int64[2,1] 0 3) num_true=1 seed=1 seed2=2 "

static const op_case cases[] = {
    {STATE "RngReadAndSkip(v, int32[] 1, uint64[] 2)\nRngReadAndSkip(v, int32[] 1, uint64[] 2)",
     "int64[3] 511 6 9"},
    {STATE "RngSkip(v, int64[] 1, int64[] 3)" READ, "int64[3] 767 6 9"},
    {STATE "RngReadAndSkip(v, int32[] 7, uint64[] 2)", REFUSED},
    {STATE "StatefulStandardNormal(v, int64[1] 2)",
     .same_as = STATE "StatefulStandardNormalV2(v, int64[] 1, int64[1] 2)",
     .differs = "it has retired the op"},
    {STATE "StatefulStandardNormalV2(v, int64[] 1, int64[1] 3)" READ, "int64[3] 767 6 9"},
    {STATE "StatefulTruncatedNormal(v, int64[] 1, int64[1] 3) dtype=double",
     "double[3] 0.67623472365 -0.23610546172 1.2050674977"},
    {STATE "StatefulUniform(v, int64[] 1, int64[1] 3)", "float[3] 0.2217175 0.6732361 0.7879328"},
    {STATE "StatefulUniformFullInt(v, int64[] 1, int64[1] 2) dtype=uint32", "uint32[2] 2619105597 81144986"},
    {STATE "StatefulUniformInt(v, int64[] 1, int64[1] 3, int32[] 5, int32[] 90)", "int32[3] 7 81 36"},
    {STATE "StatefulRandomBinomial(v, int64[] 1, int32[2] 3 2, float[2] 9 500, float[] 0.3)",
     "int64[3,2] 3 160 2 154 3 151"},
    {STATE "RngSkip(v, int64[] 1, int64[] 0)\n"
           "StatefulRandomBinomial(v, int64[] 1, int32[2] 3 2, float[2] 9 500, float[] 0.3)" READ,
     "int64[3] 153599 6 9"},
    {"NonDeterministicInts(int64[1] 3)", "int64[3] ?"},
    {"StatelessRandomUniformFullInt(int32[1] 2, " SEED ") dtype=int32", "int32[2] -816000691 -1609965549"},

    {"RandomGamma(int32[1] 3, float[3] 0.3 1 9) seed=1 seed2=2",
     "float[3,3] 0.001781122 0.3340418 8.550838 0.06502508 0.2716996 11.36004 0.04515377 0.9651606 6.942091"},
    {"StatelessRandomGammaV2(int32[2] 3 2, " SEED ", double[2] 0.5 4)",
     "double[3,2] 0.12291134419 7.8938819981 0.64127872766 2.2210441703 1.7718313379 1.7576339967"},
    {"StatelessRandomGammaV3(int32[1] 3, uint64[1] 5, uint64[2] 1 2, int32[] 1, float[] 2)",
     "float[3] 3.556723 1.706997 0.9179053"},
    {"StatelessRandomGammaV2(int32[2] 2 3, " SEED ", double[2] 0.5 4)", REFUSED},
    {"RandomPoissonV2(int32[1] 8, double[3] 0 3 70) seed=1 seed2=2",
     "int64[8,3] 0 4 68 0 2 68 0 2 64 0 2 62 0 2 70 0 2 75 0 4 55 0 5 63"},
    {"RandomPoisson(int32[1] 4, float[1] 3) seed=1 seed2=2", "float[4,1] ?",
     .differs = "it has retired the op"},
    {"StatelessRandomPoisson(int32[2] 8 2, " SEED ", float[2] 4 25) dtype=int32",
     "int32[8,2] 8 20 5 27 7 29 2 25 9 24 6 25 6 34 2 27"},
    {"StatelessRandomBinomial(int32[3] 4 2 3, " SEED ", double[2,1] 12 900, double[3] 0.2 0.9 1)",
     "int64[4,2,3] 4 11 12 177 808 900 1 11 12 181 801 900 1 12 12 202 809 900 4 12 12 186 794 900"},
    {"r = StatelessParameterizedTruncatedNormal(int32[2] 20000 4, " SEED ", double[] 1, double[] 2, "
     "double[4] 1 -inf 81 -1, double[4] inf -3 inf 2)" MEANS,
     "double[4] 2.5958 -3.7464 81.05 0.5867", .tolerance = 1e-2},
    {"r = ParameterizedTruncatedNormal(int32[2] 2 20000, float[2] 0 5, float[] 1, float[] 0, float[] 10) "
     "seed=1\n"
     "Mean(r, int32[] 1)",
     "float[2] 0.7979 5", .tolerance = 1e-2},
    {"ParameterizedTruncatedNormal(int32[1] 2, float[] 0, float[] 1, float[] 3, float[] 2)", REFUSED},
    {"r = RandomIndexShuffle(int32[7] iota, uint32[3] 1 2 3, int32[] 6)\ns = TopKV2(r, int32[] "
     "7)\nIdentity(s)",
     "int32[7] 6 5 4 3 2 1 0"},
    {"RandomIndexShuffle(int32[] 7, uint32[3] 1 2 3, int32[] 6)", REFUSED},

    {"SampleDistortedBoundingBox(" BOXES ") seed=1 seed2=2",
     "int32[3] 32 197 0; int32[3] 58 57 -1; float[1,1,4] 0.16 0.6566667 0.45 0.8466667"},
    {"SampleDistortedBoundingBoxV2(" BOXES ", float[] 0.9) seed=3 seed2=2",
     "int32[3] 0 2 0; int32[3] 200 264 -1; float[1,1,4] 0 0.006666667 1 0.8866667"},
    {"StatelessSampleDistortedBoundingBox(" BOXES ", float[] 0.5, " SEED ") area_range=[0.2,0.4]",
     "int32[3] 27 54 0; int32[3] 159 144 -1; float[1,1,4] 0.135 0.18 0.93 0.66"},
    {"SampleDistortedBoundingBox(int32[3] 9 9 1, float[1,0,4])", REFUSED},

    {"FractionalMaxPool(" IMAGE ")" POOLING,
     "float[1,3,4,1] 0.2371968 0.9112791 0.9252338 0.8968095 0.5912176 0.6387491 0.6789027 0.6096165 "
     "0.2317427 0.7781272 0.1055969 -0.08967268; int64[4] 0 2 4 5; int64[5] 0 1 3 5 7"},
    {"FractionalAvgPool(" IMAGE ")" POOLING " pseudo_random=true overlapping=true",
     "float[1,3,4,1] 0.06924306 0.1914573 0.219827 0.1060409 0.2317882 0.1154489 0.07252387 0.122122 "
     "0.2504515 -0.1440069 -0.1548801 -0.09079206; int64[4] 0 2 3 5; int64[5] 0 2 3 5 7"},
    {"FractionalAvgPoolGrad(int64[4] 1 3 2 1, float[1,2,1,1] 4 8, " EDGES ") overlapping=true",
     "float[1,3,2,1] 1 1 3 3 2 2"},
    {"FractionalMaxPoolGrad(float[1,3,2,1] 1 9 3 8 8 2, float[1,2,1,1] 9 8, float[1,2,1,1] 4 5, " EDGES ")",
     "float[1,3,2,1] 0 4 0 5 0 0"},
    {"FractionalMaxPool(float[1,1,1,1] 0)" POOLING, REFUSED},

    {"AllCandidateSampler" CLASSES "num_sampled=4 unique=true",
     "int64[4] 0 1 2 3; float[2,1] 1 1; float[4] 1 1 1 1"},
    {"UniformCandidateSampler" CLASSES "num_sampled=5 range_max=7 unique=true",
     "int64[5] 3 4 1 5 0; float[2,1] 0.7142857 0.7142857; float[5] 0.7142857 0.7142857 0.7142857 0.7142857 "
     "0.7142857"},
    {"LogUniformCandidateSampler" CLASSES "num_sampled=5 range_max=1000 unique=false",
     "int64[5] 4 20 6 4 721; float[2,1] 0.5016441 0.1614933; float[5] 0.1319496 0.03366744 0.09663926 "
     "0.1319496 0.001001688"},
    {"UniformCandidateSampler" CLASSES "num_sampled=5 range_max=4 unique=true", REFUSED},
    {"s = FixedUnigramCandidateSampler" CLASSES
     "num_sampled=20000 range_max=4 unique=false unigrams=[1.0,4.0,25.0] "
     "distortion=0.5 num_reserved_ids=1\nr = Cast(s) DstT=float" MEANS,
     "float[] 2.5", .tolerance = 1e-2},
    {"WriteFile(string[] '{tmp}/words', string[] 'a,1\\nb,2\\nc,d,3\\n4\\n')\n"
     "s = FixedUnigramCandidateSampler" CLASSES
     "num_sampled=5 range_max=4 unique=false vocab_file='{tmp}/words'\n"
     "Identity(s:1)",
     "float[2,1] 0.5 2"},
    {"s = LearnedUnigramCandidateSampler" CLASSES
     "num_sampled=7 range_max=5 unique=false\nIdentity(s)\nIdentity(s:1)",
     "float[2,1] 2 2"},
    {"s = ThreadUnsafeUnigramCandidateSampler" CLASSES
     "num_sampled=7 range_max=5 unique=false\nIdentity(s:1)",
     "float[2,1] 1.4 1.4"},
    {"ComputeAccidentalHits(int64[2,2] 1 5 7 3, int64[4] 3 1 9 3) num_true=2",
     "int32[2] 0 1; int64[2] 1 3; float[2] -3.402823e+38 -3.402823e+38"},
};
OP_TESTS(cases)
