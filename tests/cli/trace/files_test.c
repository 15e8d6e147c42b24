/* Traces that are cut, damaged or incomplete, and folders that cannot take them. */
#include "cli/trace/trace.h"
#include "tests/cli/trace/stage.h"

#include <signal.h>
#include <unistd.h>

/* A build for coverage must not write its counts under a limit on files' sizes. */
#define NO_COUNTS "export GCOV_PREFIX=/dev/null GCOV_ERROR_FILE=/dev/null; "

static void a_missing_file_is_told(void **state) {
    (void)state;
    const char *folder = record_step(COUNTDOWN("def"), true, "values", "x = float[] 2", "y");
    expect(TEXT("stat -c %%a '%s'/* | tr '\\n' ' '", folder), 0, "600 600 600 ");
    expect(TEXT("troupe trace path '%s' --json", folder), 0, "\"missing\":[]");
    const int pids[] = {getpid(), workers[0].pid, workers[1].pid};
    const char *const told[] = {"the session's process took part", "worker:0 took part",
                                "worker:1 took part"};
    for (size_t i = 0; i < TR_COUNT(pids); i++) {
        const char *rest = TEXT("%s-without-%zu", folder, i);
        expect(TEXT("cp -r '%s' '%s' && rm '%s'/%d-*", folder, rest, rest, pids[i]), 0, "");
        const char *listed = expect(TEXT("troupe trace list '%s' --kind node", rest), 0, told[i]);
        assert_non_null(strstr(listed, i == 1 ? "root (Sqrt)" : "less (Sub)"));
        expect(TEXT("troupe trace nan '%s'", rest), 1, told[i]);
        expect(TEXT("troupe trace path '%s'", rest), 0, told[i]);
        expect(TEXT("troupe trace stuck '%s'", rest), 0, told[i]);
        expect(TEXT("troupe trace export '%s' -o '%s.html' 2>/dev/null; cat '%s.html'", rest, rest, rest), 0,
               told[i]);
    }
}

static void expect_one_warning(const char *line) {
    const char *said = expect(line, 0, "\"values\":true");
    const char *warning = strstr(said, "troupe: warning: the trace");
    if (!warning || strstr(warning + 1, "troupe: warning"))
        fail_msg("%s\nwanted one warning, but got: %s", line, said);
}

/* A limit on files' sizes fails the same call as a full disk. */
static void a_trace_that_cannot_be_written_costs_one_warning(void **state) {
    (void)state;
    const char *folder = scratch_path("small");
    const char *alone = TEXT("troupe run '%s' --feed 1500 --fetch y --trace-level values --json",
                             graph_file("countdown.pb", COUNTDOWN("def")));
    const char *const runs[] = {alone,
                                TEXT("%s --cluster %s,%s", alone, workers[0].address, workers[1].address)};
    for (size_t i = 0; i < TR_COUNT(runs); i++) {
        expect_one_warning(TEXT(NO_COUNTS "ulimit -f 1024; %s --trace '%s'", runs[i], folder));
        expect_one_warning(TEXT(NO_COUNTS "ulimit -f 1; %s --trace '%s'", runs[i], folder));
        expect_one_warning(TEXT("%s --trace /dev/null/closed", runs[i]));
    }
    expect(TEXT("troupe trace list '%s' --last 1", folder), 0, "could not grow");
}

/* Most of the sample is room that was never used, where one cut is like the next. */
static bool is_amid_zeros(tr_bytes file, size_t at) {
    static const char zeros[4 * sizeof(tr_record)];
    const size_t reach = sizeof zeros / 2;
    return at + reach <= file.size && memcmp(file.data + at - reach, zeros, sizeof zeros) == 0;
}

static void a_trace_cut_at_any_byte_gives_what_is_there(void **state) {
    (void)state;
    const tr_bytes whole = contents_of(SAMPLE);
    const char *file = scratch_file("cut" TR_TRACE_SUFFIX, whole);
    int records = 0;
    for (size_t size = whole.size; size >= sizeof(tr_trace_head); size--) {
        if (size % 61 && is_amid_zeros(whole, size)) continue;
        assert_int_equal(truncate(file, (off_t)size), 0);
        tr_trace trace;
        assert_ok(tr_trace_load(file, NULL, &trace));
        assert_int_equal(trace.gaps.count, size < whole.size);
        if (size < whole.size) {
            assert_non_null(strstr(trace.gaps.items[0], "is cut short"));
            /* One byte less costs one record at most. */
            assert_in_range(records - trace.events.count, 0, 1);
        }
        records = trace.events.count;
        assert_true(records || size < whole.size);
        tr_trace_free(&trace);
    }
    assert_int_equal(records, 0);
}

static void a_killed_process_leaves_its_trace(void **state) {
    (void)state;
    const char *folder = scratch_path("killed");
    FILE *pipe =
        start(TEXT("echo $$; exec troupe run docs/examples/tracing/hang.pbtxt --trace '%s'", folder));
    int pid = 0;
    assert_int_equal(fscanf(pipe, "%d", &pid), 1);
    expect_soon(TEXT("troupe trace stuck '%s'", folder), 1, "cause: queue jobs");
    kill(pid, SIGKILL);
    pclose(pipe);
    assert_non_null(
        strstr(expect(TEXT("troupe trace stuck '%s'", folder), 1, "cause: queue jobs"), "it was killed"));
}

static void the_sample_is_read_whole_cut_or_damaged(void **state) {
    (void)state;
    expect("troupe trace nan " SAMPLE, 1,
           "cause: exp (Exp) made Inf from finite input; the NaN reaches surprise");
    expect("troupe trace list " SAMPLE " --kind run --json", 0,
           "\"step\":1,\"task\":\"localhost:0\",\"from\":\"caller\",\"to\":\"session\"");
    const tr_bytes whole = contents_of(SAMPLE);
    const char *file = scratch_path("changed" TR_TRACE_SUFFIX);
    const char *line = TEXT("troupe trace export '%s' -o '%s.html' && troupe trace export '%s' -o '%s.json'",
                            file, file, file, file);
    for (size_t size = 1; size < whole.size; size += size / 2 + 37) {
        scratch_file("changed" TR_TRACE_SUFFIX, (tr_bytes){whole.data, size});
        expect(line, size < sizeof(tr_trace_head) ? 2 : 0, "cut short");
    }
    uint64_t random = 1;
    for (int round = 0; round < 20; round++) {
        char *bytes = tr_arena_copy(scratch_arena(), whole.data, whole.size);
        for (int i = 0; i < 300; i++) {
            random = random * UINT64_C(6364136223846793005) + 1;
            bytes[sizeof(tr_trace_head) + (random >> 40) % (whole.size - sizeof(tr_trace_head))] =
                (char)(random >> 32);
        }
        scratch_file("changed" TR_TRACE_SUFFIX, (tr_bytes){bytes, whole.size});
        expect(line, 0, "");
    }
    expect(TEXT("printf '\\3' | dd of='%s' bs=1 seek=8 conv=notrunc 2>/dev/null; %s", file, line), 2,
           "version 3");
}

/* Each is the digits over two workers, with a NaN among its pixels. */
static void the_samples_of_each_version_open_whole_in_every_verb(void **state) {
    (void)state;
    for (int version = 1; version <= TR_TRACE_VERSION; version++) {
        const char *folder = scratch_path(TEXT("version%d", version));
        expect(TEXT("mkdir '%s' && tar -xzf " TEST_DATA "/trace/digits-%d.tar.gz -C '%s'", folder, version,
                    folder),
               0, "");
        const struct {
            const char *verb;
            int code;
            const char *words;
        } answers[] = {
            {"list", 0, "Conv2D (Conv2D)"},
            {"steps", 0, "  1  load  "},
            {"stuck", 0, "no step is stuck"},
            {"nan", 1, "cause: serving_default_pixels (fed) on worker:0 brought NaN into the step"},
            {"path", 0, "step 3 ("},
            {"memory", 0, version == 1 ? "version 1 does not tell of memory" : " grew by "},
            {TEXT("diff '%s'", folder), 0, "are the same"},
            {TEXT("export -o '%s.html'", folder), 0, ""},
            {TEXT("export -o '%s.json'", folder), 0, ""},
        };
        for (size_t i = 0; i < TR_COUNT(answers); i++)
            assert_null(strstr(expect(TEXT("troupe trace %s '%s'", answers[i].verb, folder), answers[i].code,
                                      answers[i].words),
                               "missing"));
        const outcome replayed = shell(TEXT("troupe trace replay '%s'", folder));
        /* Later kernels may give other last bits. */
        if (!strstr(replayed.said, "bit for bit") && !strstr(replayed.said, "the first difference is in"))
            fail_msg("%s", replayed.said);
    }
}

/* The outputs' hashes are changed, as another order of additions would change them. */
static void a_replay_of_another_release_says_so_when_it_differs(void **state) {
    (void)state;
    const tr_bytes whole = contents_of(TEST_DATA "/trace/journal" TR_TRACE_SUFFIX);
    char *bytes = (char *)whole.data;
    for (size_t at = sizeof(tr_trace_head); at < whole.size; at += ((tr_trace_block *)(bytes + at))->size) {
        tr_trace_block *block = (tr_trace_block *)(bytes + at);
        tr_value_record *values = (tr_value_record *)(block + 1);
        for (uint64_t i = 0; block->kind == TR_BLOCK_RECORDS && i < block->used; i++)
            if (values[i].kind == TR_KIND_VALUE) values[i].hash++;
    }
    expect(TEXT("troupe trace replay '%s'", scratch_file("earlier" TR_TRACE_SUFFIX, whole)), 1,
           "cause: the trace is from an earlier release and this is troupe ");
}

static void vast_durations_do_not_add_up_to_negative_times(void **state) {
    (void)state;
    const tr_bytes whole = contents_of(SAMPLE);
    char *bytes = (char *)whole.data;
    for (size_t at = sizeof(tr_trace_head); at < whole.size;) {
        tr_trace_block *block = (tr_trace_block *)(bytes + at);
        tr_record *records = (tr_record *)(block + 1);
        for (uint64_t i = 0; block->kind == TR_BLOCK_RECORDS && i < block->used; i++)
            records[i].duration_ns = INT64_MAX;
        at += block->size;
    }
    const char *file = scratch_file("slow" TR_TRACE_SUFFIX, whole);
    expect(TEXT("troupe trace export '%s' -o '%s.json'", file, file), 0, "");
    const char *exported = contents_of(TEXT("%s.json", file)).data;
    assert_non_null(strstr(exported, "\"ts\":4611686018427387"));
    assert_null(strstr(exported, "\":-"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_missing_file_is_told),
        cmocka_unit_test(a_trace_that_cannot_be_written_costs_one_warning),
        cmocka_unit_test(a_trace_cut_at_any_byte_gives_what_is_there),
        cmocka_unit_test(a_killed_process_leaves_its_trace),
        cmocka_unit_test(the_sample_is_read_whole_cut_or_damaged),
        cmocka_unit_test(the_samples_of_each_version_open_whole_in_every_verb),
        cmocka_unit_test(a_replay_of_another_release_says_so_when_it_differs),
        cmocka_unit_test(vast_durations_do_not_add_up_to_negative_times),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
