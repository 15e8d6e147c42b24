/* Pipelines that call functions, on threads and under seeds. */
#include "base/memory.h"
#include "tests/actors/iterator/pipelines.h"

#include <pthread.h>

#define FUNCTIONS                                                                                            \
    "def Squared(x: int64) -> (y: int64) {\n y = Mul(x, x)\n}\n"                                             \
    "def Plus(x: int64, n: int64) -> (y: int64) {\n y = AddV2(x, n)\n}\n"                                    \
    "def IsOdd(x: int64) -> (y: bool) {\n" CONSTANTS "rest = FloorMod(x, two)\n y = Equal(rest, one)\n}\n"   \
    "def IsSmall(x: int64) -> (y: bool) {\n" CONSTANTS "y = Less(x, three)\n}\n"                             \
    "def Running(sum: int64, x: int64) -> (state: int64, y: int64) {\n state = AddV2(sum, x)\n y = "         \
    "Identity(sum)\n}\n"                                                                                     \
    "def Copies(x: int64) -> (d: variant) {\n t = TensorDataset(x) output_shapes=[<>]\n d = "                \
    "RepeatDataset(t, x)" NUMBERS "}\n"                                                                      \
    "def Total(w: variant) -> (y: int64) {\n" CONSTANTS                                                      \
    "y = ReduceDataset(w, zero) f=&Plus Tstate=[int64]" NO_CAPTURES NUMBERS "}\n"                            \
    "def Parity(x: int64) -> (y: int64) {\n" CONSTANTS "y = FloorMod(x, two)\n}\n"                           \
    "def Window(key: int64, w: variant) -> (d: variant) {\n d = Identity(w)\n}\n"                            \
    "def SixOver(x: int64) -> (y: int64) {\n" CONSTANTS "gap = Sub(x, two)\n y = FloorDiv(six, gap)\n}\n"

#define REDUCERS                                                                                             \
    " key_func=&Parity init_func=&Squared reduce_func=&Plus finalize_func=&Plus "                            \
    "Tkey_func_other_arguments=[] "                                                                          \
    "Tinit_func_other_arguments=[] Treduce_func_other_arguments=[] Tfinalize_func_other_arguments=[int64]"
#define INTERLEAVED "int64[15] 1 2 2 3 3 3 4 4 5 5 4 4 5 5 5"

enum {
    SEEDS = 8
};

/* Seed 0 is the threaded scheduler. */
static text_session open_under(const char *text, uint64_t seed) {
    return seed ? open_seeded_text_graph(text, NULL, seed) : open_text_graph(text, NULL);
}

static void functions_shape_the_elements(void **state) {
    (void)state;
    static const struct {
        const char *lines, *want;
    } cases[] = {
        {"d = MapDataset(r) f=&Squared", "int64[6] 0 1 4 9 16 25"},
        {"d = MapDataset(r, many) f=&Plus", "int64[6] 1000 1001 1002 1003 1004 1005"},
        {"n = int32[] 4\nd = ParallelMapDataset(r, n) f=&Squared", "int64[6] 0 1 4 9 16 25"},
        {"d = ParallelMapDatasetV2(r, one, three) f=&Plus", "int64[6] 1 2 3 4 5 6"},
        {"d = FilterDataset(r) predicate=&IsOdd", "int64[3] 1 3 5"},
        {"d = TakeWhileDataset(r) predicate=&IsSmall", "int64[3] 0 1 2"},
        {"d = ScanDataset(r, one) f=&Running Tstate=[int64]" NO_CAPTURES, "int64[6] 1 1 2 4 7 11"},
        {"d = FlatMapDataset(r) f=&Copies", "int64[15] 1 2 2 3 3 3 4 4 4 4 5 5 5 5 5"},
        {"d = InterleaveDataset(r, two, two) f=&Copies", INTERLEAVED},
        {"d = ParallelInterleaveDatasetV2(r, two, two, one) f=&Copies", INTERLEAVED},
        {"d = ParallelInterleaveDatasetV3(r, two, two, two) f=&Copies", INTERLEAVED},
        {"d = ParallelInterleaveDatasetV4(r, two, two, one, one, two) f=&Copies", INTERLEAVED},
        {"d = ParallelInterleaveDataset(r, two, two, no, one, zero) f=&Copies", INTERLEAVED},
        {"d = LegacyParallelInterleaveDatasetV2(r, two, two, one, one) f=&Copies", INTERLEAVED},
        {"d = ParallelFilterDataset(r, two) predicate=&IsOdd", "int64[3] 1 3 5"},
        {"b = MapAndBatchDataset(r, one, three, two, no) f=&Plus" ROWS "d = UnbatchDataset(b)",
         "int64[6] 1 2 3 4 5 6"},
        /* The third call fails, and takes the fourth result with it. */
        {"b = MapAndBatchDataset(r, two, two, no) f=&SixOver" ROWS "g = IgnoreErrorsDataset(b)" ROWS
         "d = UnbatchDataset(g)",
         "int64[4] -3 -6 3 2"},
        {"d = GroupByReducerDataset(r, many)" REDUCERS, "int64[2] 1006 1010"},
        {"d = ExperimentalGroupByReducerDataset(r, many)" REDUCERS, "int64[2] 1006 1010"},
        {"d = GroupByWindowDataset(r, two) key_func=&Parity reduce_func=&Window window_size_func=&Plus "
         "Tkey_func_other_arguments=[] Treduce_func_other_arguments=[] "
         "Twindow_size_func_other_arguments=[int64]",
         "int64[6] 0 2 1 3 5 4"},
        {"v = int64[3] 1 2 3\nm = MapDefun(v, six) f=&Plus Targuments=[int64] Tcaptured=[int64]" NUMBERS
         "t = TensorDataset(m) output_shapes=[<3>]\nd = UnbatchDataset(t)",
         "int64[3] 7 8 9"},
        /* The element that fails lies between those that the windows pick. */
        {"m = MapDataset(r) f=&SixOver" NUMBERS
         "w = WindowDataset(m, two, three, three, no) output_types=[variant] output_shapes=[<>]\n"
         "d = MapDataset(w) f=&Total",
         "int64[2] 3 6"},
        /* The windows are 0 2 4, 3 5. */
        {"w = WindowDataset(r, three, three, two, no) output_types=[variant] output_shapes=[<>]\n"
         "d = MapDataset(w) f=&Total",
         "int64[2] 6 8"},
    };
    for (size_t i = 0; i < TR_COUNT(cases); i++) {
        char *text = tr_format(FUNCTIONS SIX_NUMBERS "%s" NUMBERS GATHER, cases[i].lines);
        for (uint64_t seed = 0; seed <= SEEDS; seed++) {
            const text_session opened = open_under(text, seed);
            expect_run(opened, "", "all", cases[i].want);
            close_text_graph(opened);
        }
        free(text);
    }
}

static void a_failure_takes_its_elements_place(void **state) {
    (void)state;
    for (uint64_t seed = 0; seed <= SEEDS; seed++) {
        const text_session opened =
            open_under(FUNCTIONS SIX_NUMBERS "m = ParallelMapDatasetV2(r, three) f=&SixOver" NUMBERS
                                             "d = PrefetchDataset(m, two)" NUMBERS ITERATE,
                       seed);
        expect_run(opened, "", "^init", "");
        expect_run(opened, "", "next", "int64[] -3");
        expect_run(opened, "", "next", "int64[] -6");
        expect_failure(opened, "", "next", TF_INVALID_ARGUMENT, "node 'm'");
        expect_run(opened, "", "next", "int64[] 6");
        close_text_graph(opened);
    }
}

static void a_function_of_the_wrong_types_is_refused(void **state) {
    (void)state;
    const text_session opened = open_under(
        FUNCTIONS SIX_NUMBERS
        "d = MapDataset(r) f=&IsOdd" NUMBERS GATHER "short = MapDataset(r) f=&Plus" NUMBERS
        "first = DatasetToSingleElement(short)" NUMBERS "flat = FlatMapDataset(r) f=&Squared" NUMBERS
        "inner = DatasetToSingleElement(flat)" NUMBERS,
        0);
    expect_failure(opened, "", "all", TF_INVALID_ARGUMENT, "is bool");
    expect_failure(opened, "", "first", TF_INVALID_ARGUMENT, "takes 2 arguments");
    expect_failure(opened, "", "inner", TF_INVALID_ARGUMENT, "not one dataset");
    close_text_graph(opened);
}

static void a_flat_map_can_be_counted_by_calling_its_function(void **state) {
    (void)state;
    const text_session opened = open_under(
        FUNCTIONS SIX_NUMBERS
        "d = FlatMapDataset(r) f=&Copies" NUMBERS
        "quick = DatasetCardinality(d)\nthorough = DatasetCardinality(d) cardinality_options='\\x08\\x02'\n",
        0);
    expect_run(opened, "", "quick, thorough", "int64[] -2; int64[] 15");
    close_text_graph(opened);
}

static void endless_nesting_is_refused(void **state) {
    (void)state;
    const text_session opened =
        open_under("def Deeper(x: int64) -> (d: variant) {\n t = TensorDataset(x) output_shapes=[<>]\n"
                   "d = FlatMapDataset(t) f=&Deeper" NUMBERS "}\n" SIX_NUMBERS
                   "d = FlatMapDataset(r) f=&Deeper" NUMBERS GATHER,
                   0);
    expect_failure(opened, "", "all", TF_RESOURCE_EXHAUSTED, "limit");
    close_text_graph(opened);
}

static void a_read_after_a_reduction_sees_what_its_functions_wrote(void **state) {
    (void)state;
    const text_session opened = open_under(
        "def Count(x: int64, v: resource) -> (y: int64) {\n add = AssignAddVariableOp(v, x)\n y = "
        "Identity(x, ^add)\n}\n" SIX_NUMBERS
        "v = VarHandleOp() dtype=int64 shape=<>\nset = AssignVariableOp(v, zero)\n"
        "d = MapDataset(r, v) f=&Count" NUMBERS GATHER "read = ReadVariableOp(v, ^all) dtype=int64\n",
        0);
    expect_run(opened, "", "^set", "");
    expect_run(opened, "", "read", "int64[] 15");
    close_text_graph(opened);
}

static int64_t fetch_number(text_session opened, const char *fetch, TF_Status *status) {
    TF_Tensor *result = NULL;
    if (run_text(opened, "", fetch, &result, status) == 0 || TF_GetCode(status) != TF_OK) return -1;
    const int64_t number = *(const int64_t *)TF_TensorData(result);
    TF_DeleteTensor(result);
    return number;
}

static void seeded_random_nodes_start_afresh_with_the_iterator(void **state) {
    (void)state;
    const text_session opened =
        open_under("def Draw(x: int64) -> (y: int64) {\n" CONSTANTS "shape = int32[0]\n"
                   "y = RandomUniformInt(shape, zero, many) seed=1 seed2=2\n}\n" SIX_NUMBERS
                   "d = MapDataset(r) f=&Draw" NUMBERS ITERATE,
                   0);
    TF_Status *status = TF_NewStatus();
    expect_run(opened, "", "^init", "");
    const int64_t first = fetch_number(opened, "next", status);
    assert_int_not_equal(fetch_number(opened, "next", status), first);
    expect_run(opened, "", "^init", "");
    assert_int_equal(fetch_number(opened, "next", status), first);
    TF_DeleteStatus(status);
    close_text_graph(opened);
}

enum {
    READERS = 4,
    SHARED_ELEMENTS = 1000
};

typedef struct {
    text_session opened;
    char *times_seen;
    TF_Code last;
} reader;

static void *read_to_the_end(void *argument) {
    reader *self = argument;
    TF_Status *status = TF_NewStatus();
    for (int64_t number; (number = fetch_number(self->opened, "next", status)) >= 0;)
        self->times_seen[number]++;
    self->last = TF_GetCode(status);
    TF_DeleteStatus(status);
    return NULL;
}

static void threads_that_race_on_a_one_shot_iterator_get_each_element_once(void **state) {
    (void)state;
    const text_session opened = open_under(
        FUNCTIONS "def Make() -> (d: variant) {\n" CONSTANTS "r = RangeDataset(zero, many, one)" NUMBERS
                  "p = PrefetchDataset(r, six)" NUMBERS "d = MapDataset(p, zero) f=&Plus" NUMBERS "}\n"
                  "it = OneShotIterator() dataset_factory=&Make" NUMBERS "next = IteratorGetNext(it)" NUMBERS,
        0);
    char times_seen[SHARED_ELEMENTS] = {0};
    reader readers[READERS];
    pthread_t threads[READERS];
    for (int i = 0; i < READERS; i++) {
        readers[i] = (reader){opened, times_seen};
        assert_int_equal(pthread_create(&threads[i], NULL, read_to_the_end, &readers[i]), 0);
    }
    for (int i = 0; i < READERS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < READERS; i++) assert_int_equal(readers[i].last, TF_OUT_OF_RANGE);
    for (int i = 0; i < SHARED_ELEMENTS; i++) assert_int_equal(times_seen[i], 1);
    close_text_graph(opened);
}

/* Each element of `d` is a number of `r` plus one from the queue. */
#define FED_BY_A_QUEUE                                                                                       \
    "def Take(x: int64, q: resource) -> (y: int64) {\n n = QueueDequeueV2(q) component_types=[int64]\n y = " \
    "AddV2(x, n)\n}\n" SIX_NUMBERS                                                                           \
    "q = FIFOQueueV2() component_types=[int64]\nput = QueueEnqueueV2(q, many)\n"                             \
    "m = MapDataset(r, q) f=&Take" NUMBERS "d = PrefetchDataset(m, one)" NUMBERS ITERATE

/* The seeded clock moves only when nothing else can, so only the steps that are stuck time out. */
static void a_request_that_times_out_loses_no_element(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= SEEDS; seed++) {
        const text_session opened =
            open_seeded_text_graph(FED_BY_A_QUEUE, "operation_timeout_in_ms: 60000", seed);
        expect_run(opened, "", "^init", "");
        expect_failure(opened, "", "next", TF_DEADLINE_EXCEEDED, "did not end");
        expect_run(opened, "", "^put", "");
        expect_run(opened, "", "next", "int64[] 1000");
        expect_run(opened, "", "next, ^put", "int64[] 1001");
        /* This must end the call that waits at the queue. */
        close_text_graph(opened);
    }
}

static void a_search_without_end_can_time_out(void **state) {
    (void)state;
    const text_session opened = open_text_graph(CONSTANTS "most = int64[] 9223372036854775807\n"
                                                          "r = RangeDataset(zero, most, one)" NUMBERS
                                                          "d = SkipDataset(r, most)" NUMBERS GATHER,
                                                "operation_timeout_in_ms: 50");
    expect_failure(opened, "", "all", TF_DEADLINE_EXCEEDED, "did not end");
    close_text_graph(opened);
}

static void an_anonymous_iterators_handle_may_outlive_its_session(void **state) {
    (void)state;
    const text_session opened = open_under(
        FUNCTIONS SIX_NUMBERS "m = MapDataset(r) f=&Squared" NUMBERS "d = PrefetchDataset(m, two)" NUMBERS
                              "it = AnonymousIteratorV3()" NUMBERS
                              "init = MakeIterator(d, it)\nnext = IteratorGetNext(it, ^init)" NUMBERS,
        0);
    TF_Status *status = TF_NewStatus();
    TF_Tensor *results[3];
    for (int i = 0; i < 3; i++) expect_run(opened, "", "next", "int64[] 0");
    assert_int_equal(run_text(opened, "", "it, d, next", results, status), 3);
    assert_int_equal(TF_GetCode(status), TF_OK);
    close_text_graph(opened);
    for (int i = 0; i < 3; i++) TF_DeleteTensor(results[i]);
    TF_DeleteStatus(status);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_shape_the_elements),
        cmocka_unit_test(a_failure_takes_its_elements_place),
        cmocka_unit_test(a_function_of_the_wrong_types_is_refused),
        cmocka_unit_test(a_flat_map_can_be_counted_by_calling_its_function),
        cmocka_unit_test(endless_nesting_is_refused),
        cmocka_unit_test(a_read_after_a_reduction_sees_what_its_functions_wrote),
        cmocka_unit_test(seeded_random_nodes_start_afresh_with_the_iterator),
        cmocka_unit_test(threads_that_race_on_a_one_shot_iterator_get_each_element_once),
        cmocka_unit_test(a_request_that_times_out_loses_no_element),
        cmocka_unit_test(a_search_without_end_can_time_out),
        cmocka_unit_test(an_anonymous_iterators_handle_may_outlive_its_session),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
