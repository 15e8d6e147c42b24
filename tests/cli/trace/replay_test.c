/* `replay`. An argument is the count of races to record. */
#include "tests/actors/iterator/pipelines.h"
#include "tests/cli/trace/stage.h"

#include <pthread.h>
#include <unistd.h>

enum {
    CLIENTS = 4,
    STEPS_A_CLIENT = 12,
};

static int races = 4;

static void expect_same(const char *folder) {
    const char *said = expect(TEXT("troupe trace replay '%s'", folder), 0, "bit for bit");
    if (strstr(said, "missing")) fail_msg("%s", said);
}

static void run(stage staged, const char *feeds, const char *fetches) {
    TF_Status *status = TF_NewStatus();
    TF_Tensor *results[4] = {0};
    const int count = run_text(staged.opened, feeds, fetches, results, status);
    if (TF_GetCode(status) != TF_OK) fail_msg("%s", TF_Message(status));
    for (int i = 0; i < count; i++) TF_DeleteTensor(results[i]);
    TF_DeleteStatus(status);
}

/* ---- Races ---- */

/* A step reads the variable on one task, mixes in an element of the other's queue, and writes it back.
 * Updates get lost, and no two orders give the same. */
#define RACE                                                                                                 \
    "v = VarHandleOp() dtype=float shape=<> shared_name='v' @0\n"                                            \
    "q = FIFOQueueV2() component_types=[float] shared_name='q' @1\n"                                         \
    "one = float[] 1\n init = AssignVariableOp(v, one) @0\n x = Placeholder() dtype=float @1\n"              \
    "before = ReadVariableOp(v) dtype=float @0\n scalar = int32[0]\n"                                        \
    "noise = RandomUniform(scalar) dtype=float @1\n sum = AddN(x, before, noise) @1\n"                       \
    "put = QueueEnqueueV2(q, sum) @1\n taken = QueueDequeueV2(q, ^put) component_types=[float] @1\n"         \
    "mixed = Sin(taken) @0\n write = AssignVariableOp(v, mixed) @0\n"                                        \
    "after = ReadVariableOp(v, ^write) dtype=float @0\n"

typedef struct {
    stage staged;
    char feed[32];
    pthread_t thread;
} client;

static void *race(void *argument) {
    const client *self = argument;
    for (int i = 0; i < STEPS_A_CLIENT; i++) run(self->staged, self->feed, "before, taken, after");
    return NULL;
}

static const char *record_threads(bool remote) {
    const stage staged = open_stage(RACE, remote, "values", 0);
    run(staged, "", "^init");
    client clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++) {
        clients[i].staged = staged;
        snprintf(clients[i].feed, sizeof clients[i].feed, "x = float[] %d", i);
        pthread_create(&clients[i].thread, NULL, race, &clients[i]);
    }
    for (int i = 0; i < CLIENTS; i++) pthread_join(clients[i].thread, NULL);
    close_text_graph(staged.opened);
    return staged.folder;
}

static void threads_race_over_three_processes(void **state) {
    (void)state;
    for (int i = 0; i < races; i++) expect_same(record_threads(true));
}

static void threads_race_in_one_process(void **state) {
    (void)state;
    for (int i = 0; i < races; i++) expect_same(record_threads(false));
}

#define MEMBER                                                                                               \
    " group_size=2 group_key=1 instance_key=1 merge_op='Add' final_op='Div' subdiv_offsets=[0] "             \
    "timeout_seconds=100.5"

static void collectives_are_replayed(void **state) {
    (void)state;
    for (int remote = 0; remote < 2; remote++) {
        const stage staged =
            open_stage("x = Placeholder() dtype=float @0\n other = Sin(x) @1\n"
                       "a = CollectiveReduce(x)" MEMBER " @0\n b = CollectiveReduce(other)" MEMBER " @1\n",
                       remote, "values", 0);
        for (int i = 0; i < 3; i++) run(staged, TEXT("x = float[3] 1 2 %d", i), "a, b");
        close_text_graph(staged.opened);
        expect_same(staged.folder);
    }
}

static void programs_race_on_shared_workers(void **state) {
    (void)state;
    const char *graph = graph_file("race.pb", RACE);
    for (int i = 0; i < races; i++) {
        const char *folder = scratch_path(TEXT("programs%d", i));
        const char *common = TEXT("'%s' --cluster %s,%s --trace '%s' --trace-level values", graph,
                                  workers[0].address, workers[1].address, folder);
        expect(TEXT("troupe run %s --feed 0 --target init && for x in 1 2 3 4; do "
                    "troupe bench %s --feed $x --fetch after --seconds 0.02 & done; wait",
                    common, common),
               0, "");
        expect_same(folder);
    }
}

/* ---- What came from outside ---- */

static void files_are_neither_read_nor_written(void **state) {
    (void)state;
    const char *words = scratch_text("words.txt", "seven\neight\n"), *copy = scratch_path("copy.txt");
    const char *graph = TEXT(
        CONSTANTS "words = string[] '%s'\n copy = string[] '%s'\n plain = string[] ''\n"
                  "text = ReadFile(words)\n write = WriteFile(copy, text)\n now = Timestamp()\n"
                  "table = HashTableV2() key_dtype=string value_dtype=int64\n"
                  "fill = InitializeTableFromTextFileV2(table, words) key_index=-2 value_index=-1\n"
                  "def Length(line: string) -> (wide: int64) {\n n = StringLength(line)\n wide = Cast(n) "
                  "DstT=int64\n}\n"
                  "lines = TextLineDataset(words, plain, many)\n"
                  "lengths = ParallelMapDatasetV2(lines, two) f=&Length" NO_CAPTURES NUMBERS
                  "kept = CacheDataset(lengths, copy)" NUMBERS "twice = RepeatDataset(kept, three)" NUMBERS
                  "mixed = ShuffleDataset(twice, six, zero, zero)" NUMBERS
                  "d = PrefetchDataset(mixed, two)" NUMBERS GATHER
                  "key = string[] 'eight'\n found = LookupTableFindV2(table, key, zero, ^fill)\n",
        words, copy);
    const stage staged = open_stage(graph, false, "values", 0);
    run(staged, "", "text, now, found, ^write");
    run(staged, "", "all");
    close_text_graph(staged.opened);
    expect(TEXT("rm '%s' '%s'*", words, copy), 0, "");
    expect_same(staged.folder);
    expect(TEXT("ls '%s'*", copy), 2, "");
}

static void a_saved_model_needs_no_folder(void **state) {
    (void)state;
    const char *model = scratch_path("digits");
    const char *const flags[] = {"", "--processes 2", "--processes 2 --split layers", "--replicas 2"};
    for (size_t i = 0; i < TR_COUNT(flags); i++) {
        const char *folder = scratch_path(TEXT("saved%zu", i));
        expect(TEXT("cp -r docs/examples/digits '%s' && troupe run '%s' --feed docs/examples/digits.csv %s "
                    "--trace '%s' "
                    "--trace-level values && rm -r '%s'",
                    model, model, flags[i], folder, model),
               0, "digit");
        expect_same(folder);
    }
}

#define WAITING                                                                                              \
    "q = FIFOQueueV2() component_types=[float] @1\n x = Placeholder() dtype=float @0\n"                      \
    "put = QueueEnqueueV2(q, x) @1\n taken = QueueDequeueV2(q) component_types=[float] @1\n"                 \
    "doubled = AddV2(taken, taken) @0\n"

static void a_step_that_timed_out_takes_nothing(void **state) {
    (void)state;
    for (int remote = 0; remote < 2; remote++) {
        const stage staged = open_stage(WAITING, remote, "values", 1000);
        expect_failure(staged.opened, "", "doubled", TF_DEADLINE_EXCEEDED, "");
        expect_run(staged.opened, "x = float[] 4", "doubled, ^put", "float[] 8");
        close_text_graph(staged.opened);
        expect_same(staged.folder);
    }
}

static void a_hang_has_nothing_to_compare(void **state) {
    (void)state;
    const stage staged = open_stage(WAITING, false, "values", 100);
    expect_failure(staged.opened, "", "doubled", TF_DEADLINE_EXCEEDED, "");
    close_text_graph(staged.opened);
    expect(TEXT("troupe trace replay '%s'", staged.folder), 0, "no node had given an output");
}

static void partial_runs_and_growing_graphs(void **state) {
    (void)state;
    const stage staged = open_stage(COUNTDOWN("noinline def"), true, "values", 0);
    run(staged, "x = float[] 2", "y");
    import_text_graph(
        staged.opened.graph,
        "a = Placeholder() dtype=float\n b = Placeholder() dtype=float\n c = Neg(a)\n d = Mul(c, b)");
    const TF_Output feeds[] = {text_output(staged.opened, "a"), text_output(staged.opened, "b")},
                    fetches[] = {text_output(staged.opened, "c"), text_output(staged.opened, "d")};
    TF_Status *status = TF_NewStatus();
    const char *handle = NULL;
    TF_SessionPRunSetup(staged.opened.session, feeds, 2, fetches, 2, NULL, 0, &handle, status);
    for (int i = 0; i < 2; i++) {
        TF_Tensor *fed = TF_AllocateTensor(TF_FLOAT, NULL, 0, sizeof(float)), *result = NULL;
        *(float *)TF_TensorData(fed) = 3;
        TF_SessionPRun(staged.opened.session, handle, &feeds[i], &fed, 1, &fetches[i], &result, 1, NULL, 0,
                       status);
        expect_tensors(&result, 1, i ? "float[] -9" : "float[] -3");
        TF_DeleteTensor(fed);
    }
    TF_DeletePRunHandle(handle);
    TF_DeleteStatus(status);
    close_text_graph(staged.opened);
    expect_same(staged.folder);
    expect(TEXT("troupe trace replay '%s' --step 2", staged.folder), 0, "all 2 outputs");
}

/* ---- Findings ---- */

static const char *only_file_in(const char *folder) {
    tr_paths found;
    assert_null(tr_match_paths(TEXT("%s/*", folder), scratch_arena(), &found));
    assert_int_equal(found.count, 1);
    return found.items[0];
}

static void a_changed_feed_is_found(void **state) {
    (void)state;
    const float fed = 1234.5F, other = 7;
    const char *file = only_file_in(record_step("x = Placeholder() dtype=float\n y = Sqrt(x)", false,
                                                "values", "x = float[] 1234.5", "y"));
    const tr_bytes bytes = contents_of(file);
    char *place = memmem(bytes.data, bytes.size, &fed, sizeof fed);
    assert_non_null(place);
    memcpy(place, &other, sizeof other);
    expect(TEXT("troupe trace replay '%s' --json", scratch_file("changed.troupe-trace", bytes)), 1,
           "\"step\":1,\"cause\":\"value\",\"node\":\"x\"");
}

static void it_stops_at_a_message(void **state) {
    (void)state;
    const char *folder = scratch_path("stop");
    expect(TEXT("troupe run '%s' --processes 2 --feed 4 --fetch doubled --target put --trace '%s' "
                "--trace-level values",
                graph_file("waiting.pb", WAITING), folder),
           0, "8");
    const char *record =
        expect(TEXT("troupe trace list '%s' --kind effect --node put --json", folder), 0, "put");
    const int id = (int)number_after(record, "id");
    const char *said = expect(TEXT("troupe trace replay '%s' --stop-at %d", folder, id), 0,
                              TEXT("stopped before message %d, 'effect' of step 1 about put", id));
    if (!strstr(said, "on worker:1 has in its mailbox") ||
        !strstr(said, "executor on worker:0 waits for 'taken'"))
        fail_msg("%s", said);
    expect(TEXT("troupe trace replay '%s' --stop-at 99999", folder), 2, "records to stop at");
    expect(TEXT("troupe trace list '%s' --stop-at 1", folder), 2, "is for replay");
}

static void what_is_missing_is_said(void **state) {
    (void)state;
    const char *folder = record_threads(true);
    expect(TEXT("rm '%s'/%d-*; troupe trace replay '%s'", folder, workers[1].pid, folder), 0,
           "worker:1 took part");
    const tr_bytes whole = contents_of(only_file_in(record_threads(false)));
    for (size_t size = 300; size < whole.size; size += whole.size / 9) {
        const outcome got = shell(
            TEXT("troupe trace replay '%s'", scratch_file("cut.troupe-trace", (tr_bytes){whole.data, size})));
        if ((got.code != 0 && got.code != 2) || !strstr(got.said, "cut short"))
            fail_msg("%zu: %d, %s", size, got.code, got.said);
    }
    expect(TEXT("troupe trace replay '%s'",
                record_step(WAITING, false, "steps", "x = float[] 1", "doubled, ^put")),
           2, "--trace-level values");
}

static void the_sample_of_version_1_is_replayed(void **state) {
    (void)state;
    const char *said =
        expect("troupe trace replay " TEST_DATA "/trace/journal.troupe-trace", 0, "bit for bit");
    /* A CPU without the sample's AVX2 rightly warns of that. */
    if (strstr(said, "missing") && !strstr(said, "computed with avx2 kernels")) fail_msg("%s", said);
}

int main(int argc, char **argv) {
    if (argc > 1) races = (int)strtol(argv[1], NULL, 10);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(threads_race_over_three_processes),
        cmocka_unit_test(threads_race_in_one_process),
        cmocka_unit_test(collectives_are_replayed),
        cmocka_unit_test(programs_race_on_shared_workers),
        cmocka_unit_test(files_are_neither_read_nor_written),
        cmocka_unit_test(a_saved_model_needs_no_folder),
        cmocka_unit_test(a_step_that_timed_out_takes_nothing),
        cmocka_unit_test(a_hang_has_nothing_to_compare),
        cmocka_unit_test(partial_runs_and_growing_graphs),
        cmocka_unit_test(a_changed_feed_is_found),
        cmocka_unit_test(it_stops_at_a_message),
        cmocka_unit_test(what_is_missing_is_said),
        cmocka_unit_test(the_sample_of_version_1_is_replayed),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
