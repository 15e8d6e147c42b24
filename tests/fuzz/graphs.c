#include "tests/fuzz/graphs.h"

#include "base/memory.h"
#include "tests/actors/iterator/pipelines.h"
#include "tests/actors/simulation/program.h"
#include "tests/support/scratch.h"

enum {
    SIMULATED_GRAPHS = 24,
    MOST_FEEDS = 8,
    FETCHES = 3
};

#define INPUT "x = Placeholder() dtype=float shape=<?,4>\n axis = int32[] 1\n first = int32[] 0\n"
#define SQUARED "def Squared(x: int64) -> (y: int64) {\n y = Mul(x, x)\n}\n"

static const char *const written[] = {
    /* What the passes fuse */
    INPUT "w = float[4,4] noise\n b = float[4] noise\n p = MatMul(x, w)\n q = BiasAdd(p, b)\n r = Relu(q)\n"
          "s = Square(r) @/cpu:1\n m = Mean(s, axis) keep_dims=true\n n = Rsqrt(m)\n y = Mul(r, n)",
    INPUT "dims = int32[4] 1 2 2 1\n image = Reshape(x, dims)\n sizes = int32[4,2] 0 0 1 1 1 1 0 0\n"
          "p = Pad(image, sizes)\n w = float[3,3,1,2] noise\n k = float[2] 2\n"
          "c = Conv2D(p, w) strides=[1,1,1,1] padding='VALID'\n"
          "n = FusedBatchNormV3(c, k, k, k, k) is_training=false\n r = Relu6(n)\n"
          "d = DepthwiseConv2dNative(image, w) strides=[1,1,1,1] padding='SAME'\n a = AddV2(r, d)\n"
          "y = MaxPool(a) ksize=[1,2,2,1] strides=[1,1,1,1] padding='SAME'",
    INPUT "order = int32[2] 1 0\n t = Transpose(x, order)\n p = MatMul(t, x)\n s = Softmax(p)\n"
          "shape = Shape(s)\n ones = int32[2] 1\n part = StridedSlice(s, ones, shape, ones)\n"
          "both = ConcatV2(part, part, axis)\n y = GatherV2(both, order, first)",
    /* Functions */
    INPUT "def Cube(a: float) -> (c: float) {\n b = Square(a)\n c = Mul(a, b)\n}\n"
          "there = string[] '/cpu:1'\n far = RemoteCall(there, x) f=&Cube Tout=[float]\n"
          "dx = SymbolicGradient(x, far) f=&Cube Tout=[float]",
    "def Count(n: int32) -> (r: int32) {\n r = If(n, n) then_branch=&Deeper else_branch=&Same "
    "Tout=[int32]\n}\n"
    "def Same(n: int32) -> (r: int32) {\n r = Identity(n)\n}\n"
    "def Deeper(n: int32) -> (r: int32) {\n one = int32[] 1\n less = Sub(n, one)\n r = Count(less)\n}\n"
    "n = int32[] 3\n y = Count(n)",
    /* A collective */
    INPUT
    "two = int32[] 2\n"
    "a = CollectiveReduceV2(x, two, axis, axis) Nordering_token=0 merge_op='Add' final_op='Div' @/cpu:0\n"
    "b = CollectiveReduceV2(x, two, axis, axis) Nordering_token=0 merge_op='Add' final_op='Div' @/cpu:1\n"
    "y = AddV2(a, b)",
    /* Objects, and strings */
    INPUT
    "row = int32[1] 4\n list = TensorListFromTensor(x, row)\n far = Identity(list) @/cpu:1\n"
    "item = TensorListGetItem(far, first, row) element_dtype=float\n more = TensorListPushBack(far, item)\n"
    "y = TensorListStack(more, row) element_dtype=float @/cpu:0\n z = Neg(y)\n w = Neg(z)",
    INPUT "words = AsString(x)\n keys = ReduceJoin(words, axis) @/cpu:1\n values = int64[1] 7\n none = "
          "int64[] -1\n"
          "table = MutableHashTableV2() key_dtype=string value_dtype=int64\n"
          "put = LookupTableInsertV2(table, keys, values)\n y = LookupTableFindV2(table, keys, none, ^put)\n"
          "z = Neg(y)\n w = Neg(z)",
    SQUARED SIX_NUMBERS "m = ParallelMapDatasetV2(r, two) f=&Squared" NUMBERS
                        "s = ShuffleDataset(m, three, one, two)" NUMBERS
                        "d = PrefetchDataset(s, two)" NUMBERS GATHER "y = Neg(all)\n z = Neg(y)",
    "def Copies(x: int64) -> (d: variant) {\n t = TensorDataset(x) output_shapes=[<>]\n"
    " d = RepeatDataset(t, x)" NUMBERS "}\n" SIX_NUMBERS
    "d = InterleaveDataset(r, two, two) f=&Copies" NUMBERS
    "it = IteratorV2() shared_name='' container=''" NUMBERS "reset = MakeIterator(d, it)\n"
    "next = IteratorGetNext(it)" NUMBERS "y = Neg(next)\n z = Neg(y)",
};

static const char *simulated_graph(uint64_t *dice) {
    program source = generate_program(dice);
    const written_program graph = write_program(&source, dice);
    const char *text = tr_arena_format(
        scratch_arena(), "%s\n one = Identity(%s)\n other = Identity(%s)\n end = Identity(%s)", graph.text,
        graph.values[source.main->results[0]], graph.values[source.main->results[1]], graph.end);
    tr_arena_free(&source.arena);
    return strstr(text, "Assert(") ? simulated_graph(dice) : text; /* a sample must not fail */
}

const char *sample_graph(int index) {
    if (index < (int)TR_COUNT(written)) return written[index];
    return index < (int)TR_COUNT(written) + SIMULATED_GRAPHS ? simulated_graph(&(uint64_t){(uint64_t)index})
                                                             : NULL;
}

static TF_Tensor *new_matrix(int64_t rows) {
    TF_Tensor *tensor =
        TF_AllocateTensor(TF_FLOAT, (int64_t[]){rows, COLUMNS}, 2, (size_t)rows * sizeof(float[COLUMNS]));
    for (int i = 0; i < rows * COLUMNS; i++) ((float *)TF_TensorData(tensor))[i] = (float)(i % 5 - 1);
    return tensor;
}

bool run_last_nodes(text_session opened) {
    TF_Output feeds[MOST_FEEDS], fetches[FETCHES];
    TF_Tensor *values[MOST_FEEDS], *results[FETCHES];
    int feed_count = 0, found = 0;
    size_t at = 0;
    for (TF_Operation *node; (node = TF_GraphNextOperation(opened.graph, &at));) {
        if (tr_streq(TF_OperationOpType(node), "Placeholder") && feed_count < MOST_FEEDS) {
            feeds[feed_count] = (TF_Output){node};
            values[feed_count++] = new_matrix(tr_streq(TF_OperationName(node), "weights") ? COLUMNS : 1);
        } else if (TF_OperationNumOutputs(node)) {
            fetches[found++ % FETCHES] = (TF_Output){node};
        }
    }
    TF_Status *status = TF_NewStatus();
    const TF_Operation *reset = TF_GraphOperationByName(opened.graph, "reset");
    if (reset)
        TF_SessionRun(opened.session, NULL, feeds, values, feed_count, NULL, NULL, 0, &reset, 1, NULL,
                      status);
    const int count = (int)tr_min(found, FETCHES);
    TF_SessionRun(opened.session, NULL, feeds, values, feed_count, fetches, results, count, NULL, 0, NULL,
                  status);
    const bool has_run = TF_GetCode(status) == TF_OK;
    for (int i = 0; i < count; i++) TF_DeleteTensor(results[i]);
    for (int i = 0; i < feed_count; i++) TF_DeleteTensor(values[i]);
    TF_DeleteStatus(status);
    return has_run;
}

bool may_touch_files(tr_bytes graph) {
    static const char *const words[] = {"Save",  "Restore", "Write",  "File",     "Checkpoint", "Print",
                                        "Debug", "Cache",   "Record", "TextLine", "CSVDataset"};
    for (size_t i = 0; i < TR_COUNT(words); i++)
        if (memmem(graph.data, graph.size, words[i], strlen(words[i]))) return true;
    return false;
}
