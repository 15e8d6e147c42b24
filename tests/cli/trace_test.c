/* Staged problems, recorded in this process and its workers, and what the real command says of them. */
#include "base/memory.h"
#include "mailbox/trace/format.h"
#include "tests/support/scratch.h"
#include "tests/support/text_graph.h"

#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define TEXT(...) tr_arena_format(scratch_arena(), __VA_ARGS__)
#define SAMPLE TEST_DATA "/trace/softmax.troupe-trace"

enum {
    MOST_TRIES = 3000 /* of a command that looks at a step which is still on its way */
};

typedef struct {
    int code;
    const char *said; /* on stdout and stderr */
} outcome;

static FILE *start(const char *line) {
    return popen(TEXT("unset TROUPE_TRACE TROUPE_TRACE_LEVEL; PATH=$(dirname '" TROUPE_COMMAND
                      "'):$PATH; { %s; } 2>&1",
                      line),
                 "re");
}

static outcome shell(const char *line) {
    FILE *pipe = start(line);
    tr_text said = {0};
    char chunk[4096];
    for (size_t size; (size = fread(chunk, 1, sizeof chunk, pipe));) tr_text_add(&said, chunk, size);
    const int status = pclose(pipe);
    const outcome result = {WIFEXITED(status) ? WEXITSTATUS(status) : -1, TEXT("%s", tr_text_string(&said))};
    tr_text_free(&said);
    return result;
}

static const char *expect_within(int tries, const char *line, int code, const char *words) {
    outcome got;
    do got = shell(line);
    while ((got.code != code || !strstr(got.said, words)) && --tries);
    if (!tries) fail_msg("%s\nwanted %d and '%s', but got %d:\n%s", line, code, words, got.code, got.said);
    return got.said;
}

static const char *expect(const char *line, int code, const char *words) {
    return expect_within(1, line, code, words);
}

static double number_after(const char *json, const char *key) {
    const char *found = strstr(json, TEXT("\"%s\":", key));
    assert_non_null(found);
    return strtod(found + strlen(key) + 3, NULL);
}

/* ---- Stages: two devices of this process, or two workers that are not traced themselves ---- */

static struct {
    FILE *pipe;
    int pid;
    char address[64];
} workers[2];

static int start_workers(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        workers[i].pipe = start("echo $$; exec troupe worker");
        assert_int_equal(fscanf(workers[i].pipe, "%d ready tcp://%63s", &workers[i].pid, workers[i].address),
                         2);
    }
    return 0;
}

static int stop_workers(void **state) {
    (void)state;
    for (int i = 0; i < 2; i++) {
        kill(workers[i].pid, SIGKILL);
        pclose(workers[i].pipe);
    }
    return 0;
}

typedef struct {
    text_session opened;
    const char *folder;
} stage;

/* In the graph, "@0" and "@1" stand for the two places. */
static stage open_stage(const char *graph, bool remote, const char *level, int timeout_ms) {
    static int count;
    const char *folder = scratch_path(TEXT("trace%d", ++count)), *text = "";
    for (const char *at; (at = strchr(graph, '@')); graph = at + 1)
        text = TEXT("%s%.*s@%s", text, (int)(at - graph), graph, remote ? "/job:worker/task:" : "/cpu:");
    const char *devices = remote ? TEXT("isolate_session_state: true cluster_def { job { name: 'worker' "
                                        "tasks { key: 0 value: '%s' } tasks { key: 1 value: '%s' } } }",
                                        workers[0].address, workers[1].address)
                                 : "device_count { key: 'CPU' value: 2 }";
    setenv("TROUPE_TRACE", level ? folder : "", 1);
    setenv("TROUPE_TRACE_LEVEL", level ? level : "", 1);
    return (stage){open_text_graph(TEXT("%s%s", text, graph),
                                   TEXT("%s operation_timeout_in_ms: %d", devices, timeout_ms)),
                   folder};
}

/* ---- Hangs ---- */

#define QUEUE(name) name " = FIFOQueueV2() component_types=[float] capacity=1 @1\n"
#define TAKE(name, queue) name " = QueueDequeueV2(" queue ") component_types=[float] @1\n"
#define EMPTY_QUEUE QUEUE("q") TAKE("take", "q") "y = Neg(take) @0"

typedef struct {
    const char *cause, *node, *graph;
    const char *fetches[2]; /* of steps that run at once */
    const char *words;      /* of the deadline's message */
} hang;

static const hang hangs[] = {
    {"queue", "take", EMPTY_QUEUE, {"y"}, "in 'take' for 1 element of queue 'q', which holds 0 of 1"},
    {"queue",
     "give",
     QUEUE("q") "x = float[2] 1 2\n give = QueueEnqueueManyV2(q, x) @1\n y = Neg(x, ^give) @0",
     {"y"},
     "in 'give' for room for 1 element"},
    {"loop",
     "spin",
     "def Always(x: float) -> (more: bool) {\n more = Equal(x, x) @0\n}\n def Flip(x: float) -> (y: float) "
     "{\n y = Neg(x) @1\n}\n"
     "x = float[] 1\n spin = While(x) cond=&Always body=&Flip @0",
     {"spin"},
     "for the loop 'spin'"},
    {"cycle",
     "take_a",
     QUEUE("a") QUEUE("b") TAKE("take_a", "a")
         TAKE("take_b", "b") "to_b = Neg(take_a) @0\n to_a = Neg(take_b) @0\n"
                             "give_b = QueueEnqueueV2(b, to_b) @1\n give_a = QueueEnqueueV2(a, to_a) @1",
     {"^give_b", "^give_a"}},
};

typedef struct {
    pthread_t thread;
    text_session opened;
    const char *fetches;
} client;

static void *run_client(void *argument) {
    const client *self = argument;
    TF_Status *status = TF_NewStatus();
    TF_Tensor *result = NULL;
    run_text(self->opened, "", self->fetches, &result, status);
    TF_DeleteTensor(result);
    TF_DeleteStatus(status);
    return NULL;
}

static void start_client(client *self, stage staged, const char *fetches) {
    *self = (client){.opened = staged.opened, .fetches = fetches};
    assert_int_equal(pthread_create(&self->thread, NULL, run_client, self), 0);
}

static void expect_stuck(stage staged, const char *cause, const char *node) {
    const char *finding = TEXT("\"cause\":\"%s\",\"node\":\"%s\"", cause, node);
    expect_within(MOST_TRIES, TEXT("troupe trace stuck %d --json", getpid()), 1, finding);
    expect_within(MOST_TRIES, TEXT("troupe trace stuck '%s' --json", staged.folder), 1, finding);
}

static void stuck_names_the_cause_of_a_live_hang(void **state) {
    (void)state;
    for (size_t i = 0; i < 2 * TR_COUNT(hangs); i++) {
        const hang *each = &hangs[i / 2];
        const stage staged = open_stage(each->graph, i % 2, "ring", 0);
        client clients[2];
        const int count = each->fetches[1] ? 2 : 1;
        for (int at = 0; at < count; at++) start_client(&clients[at], staged, each->fetches[at]);
        expect_stuck(staged, each->cause, each->node);
        TF_CloseSession(staged.opened.session, NULL);
        for (int at = 0; at < count; at++) pthread_join(clients[at].thread, NULL);
        expect_within(MOST_TRIES, TEXT("troupe trace stuck %d", getpid()), 0, "no step is stuck");
        close_text_graph(staged.opened);
    }
}

static void a_deadline_says_what_the_step_waited_for_and_the_trace_keeps_it(void **state) {
    (void)state;
    for (size_t i = 0; i < 2 * TR_COUNT(hangs); i++) {
        const hang *each = &hangs[i / 2];
        if (!each->words) continue;
        const stage staged = open_stage(each->graph, i % 2, "ring", 700);
        expect_failure(staged.opened, "", each->fetches[0], TF_DEADLINE_EXCEEDED, each->words);
        close_text_graph(staged.opened);
        expect(TEXT("troupe trace stuck '%s' --json", staged.folder), 1,
               TEXT("\"cause\":\"%s\",\"node\":\"%s\"", each->cause, each->node));
    }
}

static void stuck_names_a_missing_feed_and_a_blocked_kernel(void **state) {
    (void)state;
    const char *pipe = scratch_path("pipe");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    const char *graph = TEXT(
        "x = Placeholder() dtype=float @1\n y = Neg(x) @0\n name = string[] '%s'\n read = ReadFile(name) @1",
        pipe);
    for (int remote = 0; remote < 2; remote++) {
        const stage staged = open_stage(graph, remote, "steps", 0);
        const TF_Output x = text_output(staged.opened, "x"), y = text_output(staged.opened, "y");
        const char *handle = NULL;
        TF_SessionPRunSetup(staged.opened.session, &x, 1, &y, 1, NULL, 0, &handle, NULL);
        expect_stuck(staged, "feed", "x");
        TF_DeletePRunHandle(handle);
        client reader;
        start_client(&reader, staged, "read");
        expect_stuck(staged, "kernel", "read");
        close(open(pipe, O_WRONLY));
        pthread_join(reader.thread, NULL);
        close_text_graph(staged.opened);
    }
}

static void a_stopped_worker_is_read_and_blamed(void **state) {
    (void)state;
    const stage staged = open_stage(EMPTY_QUEUE, true, "ring", 0);
    client waiting;
    start_client(&waiting, staged, "y");
    expect_within(MOST_TRIES, TEXT("troupe trace stuck %s", workers[1].address), 1,
                  "cause: queue q has too few elements");
    expect_within(MOST_TRIES, TEXT("troupe ps %s --json", workers[1].address), 0, "\"state\":\"waiting\"");
    kill(workers[1].pid, SIGSTOP);
    expect_within(MOST_TRIES, TEXT("troupe trace stuck %d --json", getpid()), 1,
                  "\"cause\":\"peer\",\"node\":\"take\",\"task\":\"worker:1\"");
    expect("troupe ps --json", 0,
           TEXT("{\"pid\":%d,\"task\":\"worker:1\",\"address\":\"%s\",\"state\":\"silent\"", workers[1].pid,
                workers[1].address));
    pthread_join(waiting.thread, NULL);
    kill(workers[1].pid, SIGCONT);
    close_text_graph(staged.opened);
    expect(TEXT("troupe trace stuck '%s' --json", staged.folder), 1,
           "\"cause\":\"peer\",\"node\":\"take\",\"task\":\"worker:1\"");
}

/* ---- Values and times ---- */

#define COUNTDOWN(def)                                                                                       \
    def " Root(x: float) -> (root: float) {\n root = Sqrt(x) @1\n}\n"                                        \
        "def Above(x: float, sum: float) -> (more: bool) {\n end = float[] -3\n more = Greater(x, end) "     \
        "@0\n}\n"                                                                                            \
        "def Step(x: float, sum: float) -> (less: float, more: float) {\n one = float[] 1\n less = Sub(x, "  \
        "one) @0\n"                                                                                          \
        " call = PartitionedCall(x) f=&Root Tout=[float] @1\n more = AddV2(sum, call) @0\n}\n"               \
        "x = Placeholder() dtype=float @0\n loop = While(x, x) cond=&Above body=&Step @0\n y = "             \
        "IsNan(loop:1) @0"

static void nan_sees_into_a_function_in_a_loop(void **state) {
    (void)state;
    for (int i = 0; i < 4; i++) {
        const stage staged =
            open_stage(i < 2 ? COUNTDOWN("def") : COUNTDOWN("noinline def"), i % 2, "values", 0);
        expect_run(staged.opened, "x = float[] -3", "y", "bool[] 0");
        expect_run(staged.opened, "x = float[] 2", "y", "bool[] 1");
        close_text_graph(staged.opened);
        const char *said = expect(TEXT("troupe trace nan '%s' --json", staged.folder), 1,
                                  TEXT("\"step\":2,\"cause\":\"nan\",\"node\":\"root\",\"task\":\"%s\"",
                                       i % 2 ? "worker:1" : "localhost:0"));
        assert_int_equal(number_after(said, "iteration"), 3);
        assert_true(strstr(said, "its input less (Sub)") && strstr(said, "in iteration 2 is -1"));
        expect(TEXT("troupe trace nan '%s' --step 1", staged.folder), 0, "no node gave a NaN");
    }
}

static const char *record_countdown(bool remote, const char *level, const char *feed) {
    const stage staged = open_stage(COUNTDOWN("def"), remote, level, 0);
    expect_run(staged.opened, feed, "y", "bool[] 1");
    close_text_graph(staged.opened);
    return staged.folder;
}

static void diff_looks_past_placement(void **state) {
    (void)state;
    const char *local = record_countdown(false, "values", "x = float[] 2");
    expect(TEXT("troupe trace diff '%s' '%s'", local, record_countdown(true, "values", "x = float[] 2")), 0,
           "are the same");
    expect(TEXT("troupe trace diff '%s' '%s'", local, record_countdown(true, "values", "x = float[] 3")), 1,
           "cause: x was fed another value");
    expect(TEXT("troupe trace diff '%s' '%s'", local, record_countdown(false, "steps", "x = float[] 2")), 2,
           "--trace-level values");
}

static void a_path_adds_up_and_a_missing_file_is_told(void **state) {
    (void)state;
    const char *folder = record_countdown(true, "steps", "x = float[] 300");
    const char *said = expect(TEXT("troupe trace path '%s' --json", folder), 0, "\"missing\":[]");
    const double parts =
        number_after(said, "compute_us") + number_after(said, "transfer_us") + number_after(said, "wait_us");
    assert_true(parts > 0.99 * number_after(said, "step_us") && parts < 1.01 * number_after(said, "step_us"));
    assert_true(number_after(said, "transfer_us") > 0 && strstr(said, "\"task\":\"worker:1\""));
    expect(TEXT("troupe trace list '%s' --kind node --node root --json | wc -l", folder), 0, "303");
    expect(
        TEXT("troupe trace list '%s' --json | awk -F'[:,]' '$4 != \"null\" && $4 >= $2 { exit 1 }'", folder),
        0, "");
    expect(TEXT("stat -c %%a '%s'/* | tr '\\n' ' '", folder), 0, "600 600 600 ");
    expect(TEXT("rm '%s'/%d-*; troupe trace path '%s'", folder, workers[1].pid, folder), 0,
           "worker:1 took part, but its records are not here");
}

/* ---- Files ---- */

static void a_trace_that_cannot_grow_costs_one_warning(void **state) {
    (void)state;
    const char *folder = scratch_path("small"), *warned = "troupe: warning: the trace";
    const char *bench =
        "troupe bench docs/examples/tracing/softmax.pbtxt --feed [1] --seconds 0.3 --json --trace";
    const char *said = expect(TEXT("ulimit -f 1024; %s '%s'", bench, folder), 0, "steps_per_s");
    assert_null(strstr(strstr(said, warned) + 1, warned));
    expect(TEXT("troupe trace list '%s' --last 1", folder), 0, "could not grow");
    expect(TEXT("%s /dev/null/closed", bench), 0, warned);
}

static void a_killed_process_leaves_its_trace(void **state) {
    (void)state;
    const char *folder = scratch_path("killed");
    FILE *pipe =
        start(TEXT("echo $$; exec troupe run docs/examples/tracing/hang.pbtxt --trace '%s'", folder));
    int pid = 0;
    assert_int_equal(fscanf(pipe, "%d", &pid), 1);
    expect_within(MOST_TRIES, TEXT("troupe trace stuck '%s'", folder), 1, "cause: queue jobs");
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
    expect(TEXT("printf '\\2' | dd of='%s' bs=1 seek=8 conv=notrunc 2>/dev/null; %s", file, line), 2,
           "version 2");
}

static void exports_hold_the_findings_and_keep_names_as_text(void **state) {
    (void)state;
    const tr_bytes whole = contents_of(SAMPLE);
    for (char *at; (at = memmem(whole.data, whole.size, "surprise", 8));)
        memcpy(at, "</script", 8); // NOLINT(bugprone-not-null-terminated-result)
    const char *file = scratch_file("marked" TR_TRACE_SUFFIX, whole);
    const char *page =
        expect(TEXT("troupe trace export '%s' -o '%s.html' && cat '%s.html'", file, file, file), 0,
               "the NaN reaches \\u003c/script");
    assert_true(strstr(page, "class Timeline") && !strstr(page, " src=") && !strstr(page, " href="));
    expect(
        TEXT("troupe trace export '%s' -o '%s.json' && grep -c '\"ph\":\"s\"' '%s.json'", file, file, file),
        0, shell(TEXT("troupe trace list '%s' --json | grep -vc '\"kind\":\"node\"'", file)).said);
    expect("troupe trace export " SAMPLE, 2, "-o F.html");
}

/* Each "$ " line is run in a folder of its own, and must give the beginning of the "cause: " line shown. */
static void the_guide_is_true(void **state) {
    (void)state;
    const char *folder = scratch_path("guide"), *said = "";
    expect(TEXT("mkdir '%s' && ln -s \"$PWD/docs\" '%s'", folder, folder), 0, "");
    int causes = 0;
    char *rest = (char *)contents_of("docs/tracing.md").data;
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (tr_starts_with(line, "    $ ")) {
            const outcome got = shell(TEXT("cd '%s' && %s", folder, line + strlen("    $ ")));
            if (got.code == 2 || got.code < 0 || got.code > 3)
                fail_msg("%s gave %d: %s", line, got.code, got.said);
            said = got.said;
        } else if (tr_starts_with(line, "    cause: ")) {
            const char *cause = TEXT("%.*s", (int)strcspn(line + 4, "0123456789"), line + 4);
            if (!strstr(said, cause)) fail_msg("wanted '%s', but got: %s", cause, said);
            causes++;
        }
    }
    assert_true(causes >= 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stuck_names_the_cause_of_a_live_hang),
        cmocka_unit_test(a_deadline_says_what_the_step_waited_for_and_the_trace_keeps_it),
        cmocka_unit_test(stuck_names_a_missing_feed_and_a_blocked_kernel),
        cmocka_unit_test(a_stopped_worker_is_read_and_blamed),
        cmocka_unit_test(nan_sees_into_a_function_in_a_loop),
        cmocka_unit_test(diff_looks_past_placement),
        cmocka_unit_test(a_path_adds_up_and_a_missing_file_is_told),
        cmocka_unit_test(a_trace_that_cannot_grow_costs_one_warning),
        cmocka_unit_test(a_killed_process_leaves_its_trace),
        cmocka_unit_test(the_sample_is_read_whole_cut_or_damaged),
        cmocka_unit_test(exports_hold_the_findings_and_keep_names_as_text),
        cmocka_unit_test(the_guide_is_true),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
