/* `stuck` and `ps` on each kind of hang: from a pid and from a folder, in one process and in three. */
#include "tests/cli/trace/stage.h"

#include "tests/support/waiting.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>
#include <unistd.h>

#define QUEUE(name) name " = FIFOQueueV2() component_types=[float] capacity=1 @1\n"
#define TAKE(name, queue) name " = QueueDequeueV2(" queue ") component_types=[float] @1\n"
#define EMPTY_QUEUE QUEUE("q") TAKE("take", "q") "y = Neg(take) @0"

#define NUMBERS " output_types=[int64] output_shapes=[<>] @1\n"
/* `last` comes after repeat().map().filter(), which lets nothing through. */
#define ENDLESS_FILTER(last)                                                                                 \
    "def Same(x: int64) -> (y: int64) {\n y = Abs(x)\n}\n def Never(x: int64) -> (y: bool) {\n y = Less(x, " \
    "x)\n}\n"                                                                                                \
    "zero = int64[] 0\n one = int64[] 1\n ever = int64[] -1\n range = RangeDataset(zero, one, one)" NUMBERS  \
    "again = RepeatDataset(range, ever)" NUMBERS "same = MapDataset(again) f=&Same" NUMBERS                  \
    "sieve = FilterDataset(same) predicate=&Never" NUMBERS "last = " last "(sieve, one)" NUMBERS             \
    "y = DatasetToSingleElement(last)" NUMBERS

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
    {"queue",
     "sum",
     "x = float[] 1\n sum = CollectiveReduce(x) group_size=2 group_key=1 instance_key=7 merge_op='Add' "
     "final_op='Id' "
     "subdiv_offsets=[0] @1\n y = Neg(sum) @0",
     {"y"},
     "in 'sum' for the other members of a collective of 2"},
    {"loop", "spin", ENDLESS_LOOP, {"spin"}, "for the loop 'spin'"},
    {"stage",
     "sieve",
     ENDLESS_FILTER("TakeDataset"),
     {"y"},
     "for the pipeline's stage 'sieve', which has taken"},
    {"stage", "sieve", ENDLESS_FILTER("PrefetchDataset"), {"y"}, "for the pipeline's stage 'sieve'"},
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

/* Each origin is in the second place, but a loop runs in both, and feeds are the session's. */
static const char *finding_of(stage staged, const char *cause, const char *node) {
    const char *task =
        tr_streq(cause, "loop")
            ? ""
            : TEXT("\"task\":\"%s\"", tr_streq(cause, "feed") ? "localhost:0" : staged.tasks[1]);
    return TEXT("\"cause\":\"%s\",\"node\":\"%s\",%s", cause, node, task);
}

static void expect_stuck(stage staged, const char *cause, const char *node) {
    const char *finding = finding_of(staged, cause, node);
    expect_soon(TEXT("troupe trace stuck %d --json", getpid()), 1, finding);
    expect_soon(TEXT("troupe trace stuck '%s' --json", staged.folder), 1, finding);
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
        expect_soon(TEXT("troupe trace stuck %d", getpid()), 0, "no step is stuck");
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
               finding_of(staged, each->cause, each->node));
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

static void stuck_names_a_programs_own_kernel_that_does_not_return(void **state) {
    (void)state;
    gate *held = use_gate(0);
    const stage staged = open_stage("x = float[] 1\n slow = Gate(x) @1\n y = Neg(slow) @0", false, "ring", 0);
    client waiting;
    start_client(&waiting, staged, "y");
    expect_stuck(staged, "kernel", "slow");
    latch_raise(&held->opened);
    pthread_join(waiting.thread, NULL);
    close_text_graph(staged.opened);
}

/* In one process, the worker that stops is the program itself. */
static void a_stopped_program_is_read_and_blamed(void **state) {
    (void)state;
    const char *model = graph_file("spin.pb", ENDLESS_LOOP), *folder = scratch_path("stopped");
    FILE *pipe = start(
        TEXT("echo $$; exec troupe run '%s' --trace '%s' --trace-level ring --timeout 60", model, folder));
    int pid = 0;
    assert_int_equal(fscanf(pipe, "%d", &pid), 1);
    expect_soon(TEXT("troupe trace stuck %d", pid), 1, "cause: the loop spin has not ended");
    kill(pid, SIGSTOP);
    const char *finding = "\"cause\":\"peer\",\"node\":\"spin\",\"task\":\"localhost:0\"";
    expect_soon(TEXT("troupe trace stuck %d --json", pid), 1, finding);
    expect_soon(TEXT("troupe trace stuck '%s' --json", folder), 1, finding);
    kill(pid, SIGKILL);
    pclose(pipe);
}

static void a_stopped_worker_is_read_and_blamed(void **state) {
    (void)state;
    const stage staged = open_stage(EMPTY_QUEUE, true, "ring", 0);
    client waiting;
    start_client(&waiting, staged, "y");
    expect_soon(TEXT("troupe trace stuck %s", workers[1].address), 1, "cause: queue q has too few elements");
    expect_soon(TEXT("troupe ps %s --json", workers[1].address), 0, "\"state\":\"waiting\"");
    kill(workers[1].pid, SIGSTOP);
    expect_stuck(staged, "peer", "take");
    expect("troupe ps --json", 0,
           TEXT("{\"pid\":%d,\"task\":\"worker:1\",\"address\":\"%s\",\"state\":\"silent\"", workers[1].pid,
                workers[1].address));
    pthread_join(waiting.thread, NULL);
    kill(workers[1].pid, SIGCONT);
    close_text_graph(staged.opened);
    expect(TEXT("troupe trace stuck '%s' --json", staged.folder), 1,
           "\"cause\":\"peer\",\"node\":\"take\",\"task\":\"worker:1\"");
}

static void replicas_are_told_apart(void **state) {
    (void)state;
    FILE *pipe = start(
        TEXT("echo $$; exec troupe bench '%s' --replicas 2 --concurrency 2 --timeout 60",
             graph_file("replicated.pb",
                        "def Always(x: float) -> (more: bool) {\n more = Equal(x, x)\n}\n def Flip(x: float) "
                        "-> (y: float) {\n y = Neg(x)\n}\n"
                        "x = Placeholder() dtype=float shape=<>\n spin = While(x) cond=&Always body=&Flip")));
    int pid = 0;
    assert_int_equal(fscanf(pipe, "%d", &pid), 1);
    expect_soon(TEXT("troupe trace stuck %d --json", pid), 1,
                "\"cause\":\"loop\",\"node\":\"spin\",\"task\":\"worker:0");
    expect_soon("troupe ps --json", 0, "\"task\":\"worker:0/replica:1\"");
    expect_soon(TEXT("troupe ps | grep -A1 '^ *%d '", pid), 0, "model -: replicas ready 2 of 2, restarts 0");
    kill(pid, SIGKILL);
    pclose(pipe);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(stuck_names_the_cause_of_a_live_hang),
        cmocka_unit_test(a_deadline_says_what_the_step_waited_for_and_the_trace_keeps_it),
        cmocka_unit_test(stuck_names_a_missing_feed_and_a_blocked_kernel),
        cmocka_unit_test(stuck_names_a_programs_own_kernel_that_does_not_return),
        cmocka_unit_test(replicas_are_told_apart),
        cmocka_unit_test(a_stopped_program_is_read_and_blamed),
        cmocka_unit_test(a_stopped_worker_is_read_and_blamed),
    };
    return cmocka_run_group_tests(tests, start_workers, stop_workers);
}
