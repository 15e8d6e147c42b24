/* The examples of docs/training.md. Each loses a process, which is started again, and goes on from its
 * checkpoint. */
#include "base/memory.h"
#include "tests/support/check.h"
#include "tests/support/scratch.h"

#include <netinet/in.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

#define TEXT(...) tr_arena_format(scratch_arena(), __VA_ARGS__)
#define ENDLESS " 16000000 "

typedef struct {
    FILE *output; /* NULL once it is killed */
    int pid;
} process;

static process processes[5];

static void start(process *self, const char *line) {
    char row[32];
    self->output = popen(TEXT("echo $$; exec %s", line), "r"); // NOLINT(cert-env33-c)
    assert_non_null(fgets(row, sizeof row, self->output));
    self->pid = (int)strtol(row, NULL, 10);
}

static void kill_process(process *self) {
    if (!self->output) return;
    kill(self->pid, SIGKILL);
    pclose(self->output);
    self->output = NULL;
}

static int kill_all(void **state) {
    (void)state;
    for (size_t i = 0; i < TR_COUNT(processes); i++) kill_process(&processes[i]);
    return 0;
}

/* Returns what follows those words, in the next line that begins with them. */
static const char *await_line(const process *self, const char *words) {
    char row[256];
    do assert_non_null(fgets(row, sizeof row, self->output));
    while (!tr_starts_with(row, words));
    return TEXT("%.*s", (int)strcspn(row + strlen(words), "\n"), row + strlen(words));
}

/* The test stops reading as it kills, so whatever the trainer has saved by then is at least `saved`. */
static void expect_to_resume(const process *trainer, long saved) {
    char *rest = NULL;
    const long resumed = strtol(await_line(trainer, "starting at step "), &rest, 10);
    assert_true(resumed >= saved && resumed % 100 == 0);
    assert_string_equal(rest, " with slope 3.00");
    assert_string_equal(await_line(trainer, "saved step "), TEXT("%ld with slope 3.00", resumed + 100));
}

static const char *free_address(void) {
    struct sockaddr_in bound = {AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    const int probe = socket(AF_INET, SOCK_STREAM, 0);
    assert_int_equal(bind(probe, (struct sockaddr *)&bound, sizeof bound), 0);
    assert_int_equal(getsockname(probe, (struct sockaddr *)&bound, &(socklen_t){sizeof bound}), 0);
    close(probe);
    return TEXT("127.0.0.1:%d", ntohs(bound.sin_port));
}

static void replicas_resume_whichever_is_killed(void **state) {
    (void)state;
    const char *cluster = TEXT("%s,%s", free_address(), free_address()), *lines[2];
    for (int rank = 0; rank < 2; rank++) {
        lines[rank] =
            TEXT(EXAMPLES "data_parallel docs/examples/training/data_parallel.pbtxt '%s'" ENDLESS "%d %s",
                 scratch_path("replicas"), rank, cluster);
        start(&processes[rank], lines[rank]);
    }
    assert_string_equal(await_line(&processes[0], "starting at step "), "0 with slope 0.00");
    await_line(&processes[0], "saved step 200 ");
    for (int rank = 1; rank >= 0; rank--) {
        kill_process(&processes[rank]);
        start(&processes[rank], lines[rank]);
        expect_to_resume(&processes[0], 200);
    }
}

static void the_coordinator_resumes_after_a_worker_or_a_server_is_killed(void **state) {
    (void)state;
    const char *addresses[4];
    for (int i = 0; i < 4; i++) {
        start(&processes[i], TROUPE_COMMAND " worker --listen 127.0.0.1:0");
        addresses[i] = await_line(&processes[i], "ready tcp://");
    }
    process *coordinator = &processes[4];
    start(coordinator,
          TEXT(EXAMPLES "parameter_servers docs/examples/training/parameter_servers.pbtxt '%s'" ENDLESS
                        "'ps=%s,%s worker=%s,%s'",
               scratch_path("servers"), addresses[0], addresses[1], addresses[2], addresses[3]));
    await_line(coordinator, "saved step 200 ");
    for (int victim = 3; victim >= 0; victim -= 3) {
        kill_process(&processes[victim]);
        start(&processes[victim], TEXT(TROUPE_COMMAND " worker --listen %s", addresses[victim]));
        expect_to_resume(coordinator, 200);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_teardown(replicas_resume_whichever_is_killed, kill_all),
        cmocka_unit_test_teardown(the_coordinator_resumes_after_a_worker_or_a_server_is_killed, kill_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
