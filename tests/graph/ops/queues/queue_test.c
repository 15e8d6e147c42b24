#include "tests/support/op_cases.h"

#define INTS " component_types=[int32]"
#define FIFO "q = FIFOQueueV2() shapes=[<>] capacity=4" INTS "\n"
#define THREE FIFO "QueueEnqueueManyV2(q, {int32[3] 1 2 3})\n"
#define CLOSED THREE "QueueCloseV2(q)\n"
#define OLD                                                                                                  \
    "q = FIFOQueue() shapes=[<>]" INTS                                                                       \
    "\nQueueEnqueue(q, {int32[] 1})\nQueueEnqueueMany(q, {int32[3] 2 3 4})\n"
#define PAIRS " component_types=[int64,string]"
#define SHUFFLED " shapes=[<>] seed=3 seed2=4 min_after_dequeue=2" INTS "\n"

static const op_case cases[] = {
    {"q = FIFOQueueV2()" INTS "\nQueueEnqueueManyV2(q, {int32[1073741824,0]})", .error = TF_INVALID_ARGUMENT,
     .differs = "it enqueues empty elements until memory runs out"},
    {THREE "QueueDequeueV2(q)" INTS "\nQueueEnqueueV2(q, {int32[] 4})\nQueueDequeueManyV2(q, int32[] 3)" INTS,
     "int32[3] 2 3 4"},
    {THREE "QueueSizeV2(q)", "int32[] 3"},
    {THREE "QueueIsClosedV2(q)", "bool[] 0"},
    {THREE "QueueDequeueManyV2(q, int32[] 0)" INTS, "int32[0]"},
    {THREE "QueueDequeueManyV2(q, int32[] -1)" INTS, .error = TF_INVALID_ARGUMENT},
    {THREE "QueueDequeueV2(q) component_types=[float]", .error = TF_INVALID_ARGUMENT},
    {FIFO "QueueEnqueueV2(q, {int32[2] 1})", .error = TF_INVALID_ARGUMENT},
    {"q = FIFOQueueV2()" INTS "\nQueueDequeueManyV2(q, int32[] 1)" INTS, .error = TF_INVALID_ARGUMENT},
    {"q = FIFOQueueV2() shared_name='q'" INTS "\nr = FIFOQueueV2() shared_name='q' capacity=1" INTS
     "\nQueueSizeV2(q)\nQueueSizeV2(r)",
     .error = TF_INVALID_ARGUMENT},

    /* Both calls wait, as more passes through than the queue can hold. */
    {FIFO "e = QueueEnqueueManyV2(q, {int32[50] iota})\nd = QueueDequeueManyV2(q, int32[] 50)" INTS
          "\nIdentity(d, ^e)",
     "int32[50] iota"},
    {FIFO "c = QueueCloseV2(q)\nd = QueueDequeueV2(q)" INTS "\nIdentity(d, ^c)", .error = TF_OUT_OF_RANGE},
    {FIFO "e = QueueEnqueueManyV2(q, {int32[5] iota})\nc = QueueCloseV2(q) "
          "cancel_pending_enqueues=true\nNoOp(^e, ^c)",
     .error = TF_CANCELLED},
    {CLOSED "QueueDequeueUpToV2(q, int32[] 4)" INTS, "int32[3] 1 2 3"},
    {CLOSED "QueueDequeueManyV2(q, int32[] 4)" INTS, .error = TF_OUT_OF_RANGE},
    {CLOSED "QueueEnqueueV2(q, {int32[] 4})", .error = TF_CANCELLED},

    {OLD "QueueDequeue(q)" INTS "\nQueueDequeueMany(q, int32[] 2)" INTS "\nQueueSize(q)", "int32[] 1"},
    {OLD "QueueClose(q)\nQueueDequeueUpTo(q, int32[] 9)" INTS, "int32[4] 1 2 3 4"},
    {OLD "QueueClose(q)\nQueueIsClosed(q)", "bool[] 1"},

    {"q = PaddingFIFOQueueV2() shapes=[<?,?>]" INTS
     "\nQueueEnqueueV2(q, {int32[2,1] 1 2})\nQueueEnqueueV2(q, {int32[1,2] 3 4})\n"
     "QueueDequeueManyV2(q, int32[] 2)" INTS,
     "int32[2,2,2] 1 0 2 0 3 4 0 0"},
    {"q = PaddingFIFOQueue() shapes=[<?,3>]" INTS "\nQueueDequeueMany(q, int32[] 0)" INTS, "int32[0,0,3]"},
    {"q = PaddingFIFOQueueV2()" INTS "\nQueueSizeV2(q)", .error = TF_INVALID_ARGUMENT},

    {"q = PriorityQueueV2() shapes=[<>] component_types=[string]\n"
     "QueueEnqueueManyV2(q, {int64[6] 5 -1 9 3 7 0, string[6] 'd' 'a' 'f' 'c' 'e' "
     "'b'})\nQueueDequeueManyV2(q, int32[] 6)" PAIRS,
     "int64[6] -1 0 3 5 7 9; string[6] 'a' 'b' 'c' 'd' 'e' 'f'"},
    {"q = PriorityQueue() shapes=[<>] component_types=[string]\nQueueEnqueue(q, {int64[1] 5, string[] 'a'})",
     .error = TF_INVALID_ARGUMENT},

    {"q = RandomShuffleQueueV2()" SHUFFLED
     "QueueEnqueueManyV2(q, {int32[6] iota})\nQueueDequeueManyV2(q, int32[] 4)" INTS,
     "int32[4] 3 0 1 2"},
    {"q = RandomShuffleQueue()" SHUFFLED "QueueEnqueue(q, {int32[] 7})\nQueueClose(q)\nQueueDequeue(q)" INTS,
     "int32[] 7"},
    {"q = RandomShuffleQueueV2() capacity=2" SHUFFLED "QueueSizeV2(q)", .error = TF_INVALID_ARGUMENT},
};
OP_TESTS(cases)
