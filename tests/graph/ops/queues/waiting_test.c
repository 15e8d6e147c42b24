/* Accumulators, staging areas, barriers and mutexes, where no call has to wait. tests/actors/waiting_test.c
 * has those that do. */
#include "tests/support/op_cases.h"

#define APPLIED(prefix, attrs)                                                                               \
    "a = " prefix "ConditionalAccumulator() dtype=float shape=<?> shared_name='a'" attrs "\n" prefix         \
    "AccumulatorSetGlobalStep(a, int64[] 5)\n" prefix                                                        \
    "AccumulatorApplyGradient(a, int64[] 5, float[2] 1 2)\n" prefix                                          \
    "AccumulatorApplyGradient(a, int64[] 4, float[2] 9 9)\n" prefix                                          \
    "AccumulatorApplyGradient(a, int64[] 6, float[2] 3 6)\n"
#define SPARSE_APPLY(indices, values)                                                                        \
    "SparseAccumulatorApplyGradient(a, int64[] 0, " indices ", " values ", int64[0]) "                       \
    "has_known_shape=false\n"
#define SPARSE                                                                                               \
    "a = SparseConditionalAccumulator() dtype=float shape=<9,?> shared_name='a'\n" SPARSE_APPLY(             \
        "int64[2] 1 4", "float[2,1] 1 2")

#define PAIR " shared_name='s' dtypes=[int32, string]\n"
#define STAGED                                                                                               \
    "Stage({int32[] 1, string[] 'a'}) shared_name='s'\nStage({int32[] 2, string[] 'b'}) shared_name='s'\n"
/* Keys 3 and 7 are complete, and 5 is not. */
#define MAPPED(map)                                                                                          \
    map "Stage(int64[] 7, int32[2] 0 1, {int32[] 1, string[] 'a'})" PAIR map                                 \
        "Stage(int64[] 3, int32[1] 1, {string[] 'b'})" PAIR map                                              \
        "Stage(int64[] 5, int32[1] 0, {int32[] 0})" PAIR map                                                 \
        "Stage(int64[] 3, int32[1] 0, {int32[] 2})" PAIR
#define MAP_CASES(map)                                                                                       \
    {MAPPED(map) map "Peek(int64[] 3, int32[2] 0 1)" PAIR, "int32[] 2; string[] 'b'"},                       \
        {MAPPED(map) map "Unstage(int64[] 7, int32[1] 1) shared_name='s' dtypes=[string]\n" map              \
                         "Size()" PAIR,                                                                      \
         "int32[] 2"},                                                                                       \
        {MAPPED(map) map "Unstage(int64[] 3, int32[2] 0 1)" PAIR map "UnstageNoKey(int32[2] 0 1)" PAIR,      \
         "int64[] 7; int32[] 1; string[] 'a'"},                                                              \
        {MAPPED(map) map "IncompleteSize()" PAIR, "int32[] 1"},                                              \
        {MAPPED(map) map "Clear()" PAIR map "Size()" PAIR, "int32[] 0"}, {                                   \
        MAPPED(map) map "Stage(int64[] 5, int32[1] 0, {int32[] 0})" PAIR, REFUSED                            \
    }

#define BARRIER                                                                                              \
    "b = Barrier() component_types=[float, int32] shapes=[<>, <1>] shared_name='b'\n"                        \
    "BarrierInsertMany(b, string[1] 'x', float[1] 1) component_index=0\n"                                    \
    "BarrierInsertMany(b, string[2] 'y' 'z', int32[2,1] 2 3) component_index=1\n"                            \
    "BarrierInsertMany(b, string[1] 'y', float[1] 4) component_index=0\n"                                    \
    "BarrierInsertMany(b, string[1] 'x', int32[1,1] 5) component_index=1\n"
#define TAKE(count) "BarrierTakeMany(b, int32[] " #count ") component_types=[float, int32]"
#define TAKEN                                                                                                \
    "int64[2] -9223372036854775808 -9223372036854775807; string[2] 'x' 'y'; float[2] 1 4; int32[2,1] 5 2"

static const op_case cases[] = {
    {APPLIED("", "") "AccumulatorTakeGradient(a, int32[] 1) dtype=float", "float[2] 2 4"},
    {APPLIED("", "") "AccumulatorNumAccumulated(a)", "int32[] 2"},
    {APPLIED("", "") "AccumulatorApplyGradient(a, int64[] 5, float[1] 1)", REFUSED},
    {APPLIED("", "") "AccumulatorTakeGradient(a, int32[] 0) dtype=float", REFUSED},
    {APPLIED("Resource", " reduction_type='SUM'") "ResourceAccumulatorTakeGradient(a, int32[] 2) dtype=float",
     "float[2] 4 8"},
    /* Taking moves the step on, so that a gradient of step 5 is stale. */
    {APPLIED("Resource", "") "ResourceAccumulatorTakeGradient(a, int32[] 2) dtype=float\n"
                             "ResourceAccumulatorApplyGradient(a, int64[] 5, float[1] "
                             "1)\nResourceAccumulatorNumAccumulated(a)",
     "int32[] 0"},
    {SPARSE SPARSE_APPLY("int64[2] 0 4",
                         "float[2,1] 5 6") "SparseAccumulatorTakeGradient(a, int32[] 2) dtype=float",
     "int64[3] 0 1 4; float[3,1] 5 1 4; int64[2] 9 1"},
    {SPARSE SPARSE_APPLY("int64[1] 9", "float[1,1] 5"), REFUSED},
    {SPARSE SPARSE_APPLY("int64[1] 0", "float[1,2] 5"), REFUSED},

    {STAGED "Unstage()" PAIR, "int32[] 1; string[] 'a'"},
    {STAGED "StagePeek(int32[] 1)" PAIR, "int32[] 2; string[] 'b'"},
    {STAGED "Unstage()" PAIR "StageSize()" PAIR, "int32[] 1"},
    {STAGED "StageClear()" PAIR "StageSize()" PAIR, "int32[] 0"},
    {"Stage({float[3] 1}) memory_limit=8", .error = TF_RESOURCE_EXHAUSTED},
    MAP_CASES("Map"),
    MAP_CASES("OrderedMap"),
    {MAPPED("OrderedMap") "OrderedMapUnstageNoKey(int32[2] 0 1)" PAIR, "int64[] 3; int32[] 2; string[] 'b'"},

    {BARRIER TAKE(2), TAKEN},
    {BARRIER "BarrierReadySize(b)", "int32[] 2"},
    {BARRIER "BarrierIncompleteSize(b)", "int32[] 1"},
    {BARRIER "BarrierClose(b)\n" TAKE(4), .error = TF_OUT_OF_RANGE},
    {BARRIER "BarrierClose(b)\n" TAKE(4) " allow_small_batch=true", TAKEN},
    {BARRIER "BarrierClose(b)\nBarrierInsertMany(b, string[1] 'w', float[1] 1) component_index=0",
     .error = TF_CANCELLED},
    {BARRIER "BarrierInsertMany(b, string[1] 'z', int32[1,1] 5) component_index=1", REFUSED},

    {"m = MutexV2()\nlock = MutexLock(m)\nConsumeMutexLock(lock)\nagain = "
     "ConsumeMutexLock(lock)\nIdentity(int32[] 1, ^again)",
     "int32[] 1"},
    {"none = OptionalNone()\nConsumeMutexLock(none)", REFUSED},
};
OP_TESTS(cases)
