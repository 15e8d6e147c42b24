/* Inputs that ask for much memory, each under several caps on the address space. Each must succeed or give
 * RESOURCE_EXHAUSTED, or if it is past a limit name that, and the process must work afterwards. Arguments: a
 * smaller step between the caps, in MiB, and a pattern of names. */
#include "base/limits.h"
#include "base/memory.h"
#include "proto/schema/graph.pb-c.h"
#include "proto/text_format.h"
#include "proto/wire.h"
#include "tests/actors/iterator/pipelines.h"
#include "tests/support/scratch.h"
#include "tests/support/text_model.h"

#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    LEAST_CAP_MIB = 50,
    MOST_CAP_MIB = 250,
    MEBIBYTE = 1 << 20,
};

static int step_mib = 100;

/* Appends a GraphDef, whose node "y" is run. */
typedef void graph_maker(tr_text *out);

typedef struct {
    const char *name;
    const char *text; /* or NULL */
    graph_maker *make;
    const char *limit; /* if it is past one, words of the refusal */
} greedy_case;

/* ---- Large graphs ---- */

static void put_text_proto(tr_text *out, tr_text *text) {
    assert_ok(tr_text_format_to_binary(&tensorflow__graph_def__descriptor, tr_text_bytes(text), out));
    tr_text_free(text);
}

static void put_graph(tr_text *out, tr_text *text) {
    graph_def_of_text(text->data, out);
    tr_text_free(text);
}

/* The %1$d of `format` counts from 1 to `count`, and %2$d is one less. */
static void repeat(tr_text *out, int count, const char *format) {
    for (int i = 1; i <= count; i++) tr_text_printf(out, format, i, i - 1);
}

static void many_nodes(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, "node { name: 'n0' op: 'NoOp' } node { name: 'y' op: 'NoOp' input: '^n150000' }");
    repeat(&text, 150000, "node { name: 'n%1$d' op: 'NoOp' input: '^n%2$d' }");
    put_text_proto(out, &text);
}

static void many_cut_edges(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, "shape = int32[1] 1\n n0 = RandomUniform(shape) dtype=float\n");
    repeat(&text, 12000, "m%1$d = AddV2(n%2$d, n0) @/cpu:1\n n%1$d = Abs(m%1$d) @/cpu:2\n");
    tr_text_printf(&text, "y = Neg(n12000)");
    put_graph(out, &text);
}

static void many_outputs(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text,
                   "shape = int32[1] 500000\n x = RandomUniform(shape) dtype=float\n n0 = float[] 0\n");
    repeat(&text, 40, "u%1$d = Unpack(x) num=500000\n n%1$d = AddV2(n%2$d, u%1$d)\n");
    tr_text_printf(&text, "y = Neg(n40)");
    put_graph(out, &text);
}

static void doubling_calls(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, "def F0(a: float) -> (b: float) {\n b = Neg(a)\n}\n");
    repeat(&text, 30, "def F%1$d(a: float) -> (c: float) {\n b = F%2$d(a)\n c = F%2$d(b)\n}\n");
    tr_text_printf(&text, "x = float[] 1\n y = F30(x)");
    put_graph(out, &text);
}

static void deep_recursion(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, "def F(n0: float) -> (n1000: float) {\n deep = F(n0)\n");
    repeat(&text, 1000, "n%1$d = FloorMod(n%2$d, deep)\n");
    tr_text_printf(&text, "}\n x = float[] 1\n y = F(x)");
    put_graph(out, &text);
}

static void nested_loops(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, "def No(a: float) -> (no: bool) {\n no = Less(a, a)\n}\n"
                          "def F0(a: float) -> (b: float) {\n b = Neg(a)\n}\n");
    repeat(&text, TR_MAX_LOOP_NESTING,
           "def F%1$d(a: float) -> (b: float) {\n b = While(a) cond=&No body=&F%2$d\n}\n");
    tr_text_printf(&text, "x = float[] 1\n z = While(x) cond=&No body=&F%d\n y = Neg(z)",
                   TR_MAX_LOOP_NESTING);
    put_graph(out, &text);
}

static void nested_datasets(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, CONSTANTS "d0 = RangeDataset(zero, six, one)" NUMBERS);
    repeat(&text, TR_MAX_DATASET_NESTING, "d%1$d = TakeDataset(d%2$d, one)" NUMBERS);
    tr_text_printf(&text, "y = DatasetToSingleElement(d%d)" NUMBERS, TR_MAX_DATASET_NESTING);
    put_graph(out, &text);
}

static void many_attributes(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text, "node { name: 'y' op: 'NoOp'");
    repeat(&text, TR_MAX_ATTRS + 1, " attr { key: '_%1$d' }");
    tr_text_printf(&text, " }");
    put_text_proto(out, &text);
}

static void too_many_outputs(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text,
                   "node { name: 'x' op: 'Placeholder' attr { key: 'dtype' value { type: DT_FLOAT } } }"
                   "node { name: 'y' op: 'Unpack' input: 'x' attr { key: 'num' value { i: %d } } }",
                   TR_MAX_NODE_PORTS + 1);
    put_text_proto(out, &text);
}

/* ---- Large attributes. These are fields of a ListValue. ---- */

static void put_list(tr_text *out, int count, tr_bytes item) {
    enum {
        GRAPH_NODE = 1,
        NODE_ATTR = 5,
        ENTRY_VALUE = 2,
        VALUE_LIST = 1
    };
    tr_text list = {0}, value = {0}, entry = {0}, node = {0};
    for (int i = 0; i < count; i++) tr_text_add(&list, item.data, item.size);
    tr_put_bytes_field(&value, VALUE_LIST, tr_text_bytes(&list));
    tr_put_bytes_field(&entry, 1, BYTES("remark"));
    tr_put_bytes_field(&entry, ENTRY_VALUE, tr_text_bytes(&value));
    tr_put_bytes_field(&node, 1, BYTES("y"));
    tr_put_bytes_field(&node, 2, BYTES("NoOp"));
    tr_put_bytes_field(&node, NODE_ATTR, tr_text_bytes(&entry));
    tr_put_bytes_field(out, GRAPH_NODE, tr_text_bytes(&node));
    tr_text *const parts[] = {&list, &value, &entry, &node};
    for (size_t i = 0; i < TR_COUNT(parts); i++) tr_text_free(parts[i]);
}

static void list_of_strings(tr_text *out) {
    put_list(out, 2000000, BYTES("\x12\x01s"));
}

static void list_of_shapes(tr_text *out) {
    put_list(out, 1000000, BYTES("\x3a\x00"));
}

static void long_attribute(tr_text *out) {
    const size_t size = 60 * (size_t)MEBIBYTE;
    char *string = tr_alloc(size);
    tr_text item = {0};
    tr_put_bytes_field(&item, 2, (tr_bytes){string, size});
    put_list(out, 1, tr_text_bytes(&item));
    tr_text_free(&item);
    free(string);
}

static void repeated_string(tr_text *out) {
    tr_text text = {0};
    tr_text_printf(&text,
                   "node { name: 'y' op: 'Const' attr { key: 'dtype' value { type: DT_STRING } }"
                   " attr { key: 'value' value { tensor { dtype: DT_STRING"
                   " tensor_shape { dim { size: 1000000 } } string_val: '%1000s' } } } }",
                   "");
    put_text_proto(out, &text);
}

/* ---- Steps that grow ---- */

/* `long` is one string of 1 MB, and `lots` 2,000 zeros. */
#define STRINGS                                                                                              \
    "word = string[] 'ten bytes.'\n count = int32[1] 100000\n words = Fill(count, word)\n axis = int32[] "   \
    "0\n"                                                                                                    \
    "long = ReduceJoin(words, axis) keep_dims=true\n times = int32[1] 2000\n lots = Fill(times, axis)\n"

/* The body makes `next` of `state` and `i`, for ever. */
#define ENDLESS(type, body)                                                                                  \
    "def Always(i: int64, state: " type ") -> (yes: bool) {\n yes = bool[] 1\n}\n"                           \
    "def Body(i: int64, state: " type ") -> (j: int64, next: " type ") {\n one = int64[] 1\n"                \
    "j = AddV2(i, one)\n" body                                                                               \
    "\n}\n zero = int64[] 0\n loop = While(zero, start) cond=&Always body=&Body\n y = Identity(loop:1)"

static const greedy_case cases[] = {
    {"many nodes", .make = many_nodes},
    {"many cut edges", .make = many_cut_edges},
    {"many outputs", .make = many_outputs},
    {"calls that double", .make = doubling_calls},
    {"deep recursion", .make = deep_recursion},
    {"a list of strings", .make = list_of_strings},
    {"a list of shapes", .make = list_of_shapes},
    {"a long attribute", .make = long_attribute},
    {"a constant that repeats a string", .make = repeated_string},
    {"a large tensor", "dims = int32[2] 40000 40000\n y = RandomUniform(dims) dtype=float"},
    {"tiled strings", STRINGS "y = Tile(long, times)"},
    {"gathered strings", STRINGS "y = GatherV2(long, lots, axis)"},
    {"formatted strings", "dims = int32[1] 6000000\n x = RandomUniform(dims) dtype=float\n"
                          "y = AsString(x) precision=30"},
    {"a printed tensor",
     "dims = int32[1] 500000\n word = string[] '\x01\x01\x01\x01\x01\x01\x01\x01'\n x = Fill(dims, word)\n"
     "y = StringFormat(x, x, x, x) template='%s%s%s%s' summarize=-1"},
    {"a table's default", STRINGS "table = MutableHashTableV2() key_dtype=int32 value_dtype=string\n"
                                  "one = Squeeze(long)\n y = LookupTableFindV2(table, lots, one)"},
    {"a batch of strings",
     STRINGS CONSTANTS "t = TensorDataset(long) output_shapes=[<1>]\n"
                       "d = RepeatDataset(t, many) output_types=[string] output_shapes=[<1>]\n"
                       "b = BatchDataset(d, many) output_types=[string] output_shapes=[<?,1>]\n"
                       "y = DatasetToSingleElement(b) output_types=[string] output_shapes=[<?,1>]"},
    {"a shuffle's buffer",
     CONSTANTS "vast = int64[] 1000000000000\n r = RangeDataset(zero, vast, one)" NUMBERS
               "s = ShuffleDataset(r, vast, one, one)" NUMBERS "d = TakeDataset(s, one)" NUMBERS
               "y = DatasetToSingleElement(d)" NUMBERS},
    {"a string that doubles", "start = string[] 'x'\n" ENDLESS("string", "next = StringJoin(state, state)")},
    {"an endless list", "shape = int32[0]\n most = int32[] -1\n start = EmptyTensorList(shape, most) "
                        "element_dtype=int64\n" ENDLESS("variant", "next = TensorListPushBack(state, j)")},
    {"an endless queue", "start = FIFOQueueV2() component_types=[int64]\n" ENDLESS(
                             "resource", "put = QueueEnqueueV2(state, j)\n next = Identity(state, ^put)")},
    {"an endless table", "start = MutableHashTableV2() key_dtype=int64 value_dtype=string\n" ENDLESS(
                             "resource", "text = AsString(j) width=2000\n put = LookupTableInsertV2(state, "
                                         "j, text)\n next = Identity(state, ^put)")},

    {"nested loops", .make = nested_loops, "loops are nested past the limit of 100"},
    {"nested datasets", .make = nested_datasets, "limit of 1000"},
    {"attributes", .make = many_attributes, "more than 1024 attributes"},
    {"outputs", .make = too_many_outputs, "1048576"},
    {"nested calls", "def F(a: float) -> (b: float) {\n b = F(a)\n}\n x = float[] 1\n z = F(x)\n y = Neg(z)",
     .limit = "limit of 10000"},
    {"dimensions", "dims = int32[17] 1\n y = RandomUniform(dims) dtype=float", .limit = "16"},
    {"a tensor's bytes", "dims = int64[2] 1073741824\n y = RandomUniform(dims) dtype=float",
     .limit = "no memory"},
    {"entries of a slice", "x = float[1] 1\n at = int32[32] 1\n y = StridedSlice(x, at, at, at)",
     .limit = "a slice of 32"},
    {"a Fourier transform", "x = float[1,1] 1\n y = AudioSpectrogram(x) window_size=134217729 stride=1",
     .limit = "134217728"},
    {"n-grams",
     "x = string[1] 'a'\n splits = int64[2] 0 1\n y = StringNGrams(x, splits) ngram_widths=[100000] "
     "separator=''"
     " left_pad='<' right_pad='>' pad_width=-1 preserve_short_sequences=false",
     .limit = "tokens"},
    {"empty elements",
     "q = FIFOQueueV2() component_types=[float] shapes=[<0>]\n dims = int32[2] 1048577 0\n"
     "x = RandomUniform(dims) dtype=float\n y = QueueEnqueueManyV2(q, x)",
     .limit = "too many for a queue"},
    {"an interleave's cycle",
     "def One(x: int64) -> (d: variant) {\n d = TensorDataset(x) output_shapes=[<>]\n}\n" SIX_NUMBERS
     "cycle = int64[] 65537\n y = InterleaveDataset(r, cycle, one) f=&One" NUMBERS,
     .limit = "limit of 65536"},
};

/* ---- Running ---- */

/* Returns the former cap. */
static struct rlimit cap_memory(int more_mib) {
    struct rlimit former;
    assert_int_equal(getrlimit(RLIMIT_AS, &former), 0);
    const rlim_t used = strtoull(contents_of("/proc/self/statm").data, NULL, 10) * (rlim_t)getpagesize();
    const rlim_t cap = used + (rlim_t)more_mib * MEBIBYTE;
    assert_int_equal(setrlimit(RLIMIT_AS, &(struct rlimit){cap, former.rlim_max}), 0);
    return former;
}

static TF_Code load_and_run(tr_bytes graph, const char *limit) {
    TF_Status *status = TF_NewStatus();
    TF_SessionOptions *options = options_of_text(THREE_DEVICES);
    troupe_model *model = troupe_open(&(troupe_options){.session = options, .threads = 2}, status);
    troupe_create(model, &(TF_Buffer){graph.data, graph.size}, status);
    if (TF_GetCode(status) == TF_OK)
        troupe_run(model, &(troupe_step){.targets = &(const char *){"y"}, .target_count = 1}, status);
    const TF_Code code = TF_GetCode(status);
    if (limit && code == TF_INVALID_ARGUMENT)
        assert_status(status, TF_INVALID_ARGUMENT, limit);
    else if (limit || code != TF_OK)
        assert_status(status, TF_RESOURCE_EXHAUSTED, limit ? limit : "");
    troupe_close(model);
    TF_DeleteSessionOptions(options);
    TF_DeleteStatus(status);
    return code;
}

static TF_Code run_in_child(tr_bytes graph, const char *limit, int cap_mib) {
    const pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        alarm(120);
        const struct rlimit former = cap_memory(cap_mib);
        const TF_Code code = load_and_run(graph, limit);
        setrlimit(RLIMIT_AS, &former);
        const text_session small = open_text_graph("x = Placeholder() dtype=float\n y = Neg(x)", NULL);
        expect_run(small, "x = float[] 3", "y", "float[] -3");
        _exit((int)code);
    }
    int outcome = 0;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    if (!WIFEXITED(outcome)) fail_msg("signal %d, under a cap of %d MiB", WTERMSIG(outcome), cap_mib);
    return (TF_Code)WEXITSTATUS(outcome);
}

/* In a process of its own, as the memory that this one freed would count as used, and yet be there to take.
 */
static tr_text make_graph(const greedy_case *each) {
    const char *path = scratch_path("graph.pb");
    tr_text graph = {0};
    const pid_t child = fork();
    if (!child) {
        setenv("CMOCKA_TEST_ABORT", "1", 1);
        if (each->make)
            each->make(&graph);
        else
            graph_def_of_text(each->text, &graph);
        _exit(tr_write_file(path, tr_text_bytes(&graph)) != NULL);
    }
    int outcome = 0;
    assert_int_equal(waitpid(child, &outcome, 0), child);
    assert_int_equal(outcome, 0);
    assert_ok(tr_read_file(path, TR_MAX_PROTO_BYTES, &graph));
    unlink(path);
    return graph;
}

static void is_refused_or_runs(void **state) {
    const greedy_case *each = *state;
    tr_text graph = make_graph(each);
    assert_int_not_equal(
        run_in_child(tr_text_bytes(&graph), each->limit, each->limit ? MOST_CAP_MIB : LEAST_CAP_MIB), TF_OK);
    for (int cap = LEAST_CAP_MIB + step_mib; !each->limit && cap <= MOST_CAP_MIB; cap += step_mib)
        run_in_child(tr_text_bytes(&graph), NULL, cap);
    tr_text_free(&graph);
}

int main(int count, char **arguments) {
    if (count > 1) step_mib = (int)strtol(arguments[1], NULL, 10);
    if (count > 2) cmocka_set_test_filter(arguments[2]);
    struct CMUnitTest tests[TR_COUNT(cases)];
    for (size_t i = 0; i < TR_COUNT(cases); i++)
        tests[i] = (struct CMUnitTest){cases[i].name, is_refused_or_runs, .initial_state = (void *)&cases[i]};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
