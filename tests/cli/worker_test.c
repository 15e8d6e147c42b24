/* Workers as processes: how they start, whom they admit, and how they end. */
#include "actors/model/local_workers.h"
#include "base/memory.h"
#include "tests/support/children.h"
#include "tests/support/scratch.h"
#include "tests/support/text_graph.h"
#include "troupe.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#define MODEL TEST_DATA "/files/model"
#define TROUPE "exec '" TROUPE_COMMAND "' "
#define LOOK_UP TROUPE "run " MODEL " --signature look_up --feed '[\"blue\"]' "

typedef struct {
    pid_t pid;
    FILE *says; /* its stdout and stderr */
    char address[64];
} child;

static child start(const char *line) {
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&files, ends[1], STDERR_FILENO);
    child self = {.says = fdopen(ends[0], "r")};
    char *const words[] = {"sh", "-c", (char *)line, NULL};
    assert_int_equal(posix_spawnp(&self.pid, "sh", &files, NULL, words, environ), 0);
    posix_spawn_file_actions_destroy(&files);
    close(ends[1]);
    return self;
}

/* Reads until every process that shares its output is gone. A death by a signal counts as 128 plus that. */
static void expect_end(child self, int code, const char *words) {
    char said[4096] = "";
    const size_t size = fread(said, 1, sizeof said - 1, self.says);
    fclose(self.says);
    int outcome;
    assert_int_equal(waitpid(self.pid, &outcome, 0), self.pid);
    const int got = WIFEXITED(outcome) ? WEXITSTATUS(outcome) : 128 + WTERMSIG(outcome);
    if (got != code || (*words ? !strstr(said, words) : size > 0))
        fail_msg("wanted %d and '%s', but got %d: %s", code, words, got, said);
}

#define LINE(...) tr_arena_format(scratch_arena(), __VA_ARGS__)

/* In a folder from which the model's path leads nowhere. */
static child start_worker(const char *flags) {
    child self = start(LINE("cd '%s' && " TROUPE "worker %s", scratch_path("."), flags));
    assert_int_equal(fscanf(self.says, "ready tcp://%63s", self.address), 1);
    assert_int_equal(fgetc(self.says), '\n');
    return self;
}

static void stop_worker(child self) {
    kill(self.pid, SIGTERM);
    expect_end(self, 0, "");
}

/* ---- Running ones ---- */

static void workers_need_no_copy_of_the_model(void **state) {
    (void)state;
    const child first = start_worker(""), second = start_worker("");
    expect_end(start(LINE(LOOK_UP "--cluster %s,%s", first.address, second.address)), 0, "[2]");
    expect_end(start(LINE("TF_CONFIG='{\"cluster\":{\"ps\":[\"%s\"],\"chief\":[\"%s\"]}}' " TROUPE
                          "run " MODEL " --feed '[[1,2]]' --place scaled=chief:0 --place '*=ps:0'",
                          first.address, second.address)),
               0, "[210.0]");
    stop_worker(first);
    stop_worker(second);
}

static void a_timeout_covers_reaching_a_worker(void **state) {
    (void)state;
    const child worker = start_worker("--listen 127.0.0.1:0");
    kill(worker.pid, SIGSTOP);
    expect_end(
        start(LINE(TROUPE
                   "run docs/examples/tracing/softmax.pbtxt --feed '[[1,2,3]]' --timeout 0.05 --cluster %s",
                   worker.address)),
        3, "DEADLINE_EXCEEDED");
    kill(worker.pid, SIGCONT);
    stop_worker(worker);
}

static void a_worker_listens_at_its_task(void **state) {
    (void)state;
    const child probe = start_worker("");
    expect_end(start(LINE(TROUPE "worker --listen %s", probe.address)), 2, "in use");
    stop_worker(probe);
    const child again = start_worker(LINE("--cluster ps=%s --task ps:0", probe.address));
    assert_string_equal(again.address, probe.address);
    stop_worker(again);
}

static void only_the_right_key_is_admitted(void **state) {
    (void)state;
    const char *right = scratch_text("right", "a secret that is longer than 32 bytes");
    const char *wrong = scratch_text("wrong", "another one, also of over 32 bytes");
    const child worker = start_worker(LINE("--key '%s'", right));
    expect_end(start(LINE(LOOK_UP "--cluster %s --key '%s'", worker.address, right)), 0, "[2]");
    expect_end(start(LINE(LOOK_UP "--cluster %s --key '%s'", worker.address, wrong)), 4, worker.address);
    stop_worker(worker);
}

/* ---- Local ones ---- */

static void local_workers_admit_no_stranger(void **state) {
    (void)state;
    tr_local_workers *workers = NULL;
    assert_ok(tr_local_workers_start(1, 0, false, &workers));
    expect_end(start(LINE(LOOK_UP "--cluster %s", tr_local_workers_addresses(workers))), 4,
               tr_local_workers_addresses(workers));
    tr_local_workers_end(workers);
}

static void local_workers_do_not_outlive_a_killed_parent(void **state) {
    (void)state;
    const char *feed = scratch_path("late.json");
    assert_int_equal(mkfifo(feed, 0600), 0);
    const child parent = start(LINE(TROUPE "run " MODEL " --processes 2 --feed '%s'", feed));
    const int writer = open(feed, O_WRONLY); /* returns once the model is loaded */
    kill(parent.pid, SIGKILL);
    expect_end(parent, 128 + SIGKILL, "");
    close(writer);
}

static void an_unchanged_program_gets_workers_from_its_environment(void **state) {
    (void)state;
    text_session opened = {TF_NewGraph()};
    import_text_graph(opened.graph,
                      "x = Placeholder() dtype=float\n a = Neg(x)\n y = Square(a) @/job:localhost\n");
    setenv("TROUPE_PROCESSES", "2", true);
    opened.session = TF_NewSession(opened.graph, NULL, NULL);
    unsetenv("TROUPE_PROCESSES");
    pid_t worker;
    assert_int_equal(find_children(getpid(), &worker, 1), 2);
    expect_run(opened, "x = float[2] 2 3", "a, y", "float[2] -2 -3; float[2] 4 9");
    close_text_graph(opened);
    assert_int_equal(find_children(getpid(), &worker, 1), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_need_no_copy_of_the_model),
        cmocka_unit_test(a_timeout_covers_reaching_a_worker),
        cmocka_unit_test(a_worker_listens_at_its_task),
        cmocka_unit_test(only_the_right_key_is_admitted),
        cmocka_unit_test(local_workers_admit_no_stranger),
        cmocka_unit_test(local_workers_do_not_outlive_a_killed_parent),
        cmocka_unit_test(an_unchanged_program_gets_workers_from_its_environment),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
