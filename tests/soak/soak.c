/* Clients in this process, on three worker processes, of which one is killed and restarted again and again.
 * So are the workers that a model starts for itself. The argument is how many minutes. It fails on a wrong
 * answer, on a hang, and if a process grows. */
#include "base/limits.h"
#include "base/memory.h"
#include "base/thread.h"
#include "tests/soak/clients.h"
#include "tests/soak/gauges.h"
#include "tests/support/children.h"
#include "tests/support/layered_model.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SESSION_CLIENTS = 4,
    MODEL_CLIENTS = 3,
    CLIENTS = SESSION_CLIENTS + MODEL_CLIENTS,
    MOST_CHILDREN = 16,
    TICKS_A_SECOND = 4,
    TICKS_A_KILL = 8 * TICKS_A_SECOND,
    MOST_DOWN_US = 200000,
    HANG_SECONDS = 60,
};

static const int64_t ns_a_second = 1000000000;

static soak shared;
static pid_t workers[TEST_WORKERS];

/* It dies with this process. Its first start picks its port. */
static void start_worker(int task) {
    char *address = shared.cluster.addresses[task], bound[sizeof *shared.cluster.addresses];
    int ends[2];
    assert_int_equal(pipe2(ends, O_CLOEXEC), 0);
    workers[task] = fork();
    if (!workers[task]) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        dup2(ends[1], STDOUT_FILENO);
        execl(TROUPE_COMMAND, "troupe", "worker", "--listen", *address ? address : "127.0.0.1:0", NULL);
        _exit(1);
    }
    close(ends[1]);
    FILE *says = fdopen(ends[0], "r");
    if (fscanf(says, "ready tcp://%63s", bound) != 1) give_up("a worker did not start", NULL);
    fclose(says);
    if (!*address) memcpy(address, bound, sizeof bound);
}

static void end_worker(int task, int signal_number) {
    int outcome = 0;
    kill(workers[task], signal_number);
    waitpid(workers[task], &outcome, 0);
    if (outcome != (signal_number == SIGKILL ? SIGKILL : 0)) give_up("a worker crashed", NULL);
}

static void restart_mortal_worker(unsigned *dice) {
    shared.trouble_until_ns = INT64_MAX;
    end_worker(MORTAL_TASK, SIGKILL);
    usleep((useconds_t)(rand_r(dice) % MOST_DOWN_US));
    start_worker(MORTAL_TASK);
    shared.trouble_until_ns = tr_monotonic_ns() + ns_a_second * TR_MAX_SILENCE_MS / 1000;
}

/* One of those that are not the cluster's. Its model restarts it. */
static void kill_local_worker(unsigned *dice) {
    pid_t children[MOST_CHILDREN];
    const int count = (int)tr_min(find_children(getpid(), children, MOST_CHILDREN), MOST_CHILDREN);
    for (int i = 0, first = rand_r(dice); i < count; i++) {
        const pid_t child = children[(first % count + i) % count];
        if (child == workers[0] || child == workers[1] || child == workers[2]) continue;
        kill(child, SIGKILL);
        return;
    }
}

static void start_clients(client *clients, const char *cluster) {
    const troupe_options models[MODEL_CLIENTS] = {{.cluster = cluster, .replicas = TEST_WORKERS},
                                                  {.cluster = cluster, .split = "layers"},
                                                  {.processes = 2, .replicas = 2, .split = "layers"}};
    for (int i = 0; i < CLIENTS; i++) {
        const bool has_model = i < MODEL_CLIENTS;
        clients[i] = (client){&shared, (unsigned)i + 1, .last_heard_ns = tr_monotonic_ns()};
        if (has_model) clients[i].options = models[i];
        assert_int_equal(
            pthread_create(&clients[i].thread, NULL, has_model ? run_model_client : run_client, &clients[i]),
            0);
    }
}

static double cpu_seconds(int who) {
    struct rusage usage;
    getrusage(who, &usage);
    return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
           1e-6 * (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
}

/* Returns how often it has killed. The last gauge is this process's. */
static int watch(const client *clients, gauge *gauges, double seconds) {
    const int64_t end_ns = tr_monotonic_ns() + (int64_t)(seconds * (double)ns_a_second);
    unsigned dice = 1;
    int kills = 0;
    for (int tick = 1; tr_monotonic_ns() < end_ns || !kills; tick++) {
        usleep(1000000 / TICKS_A_SECOND);
        for (int i = 0; i < CLIENTS; i++)
            if (tr_monotonic_ns() - clients[i].last_heard_ns > HANG_SECONDS * ns_a_second)
                give_up("a client hangs", NULL);
        for (int i = 0; i <= TEST_WORKERS; i++)
            read_gauge(&gauges[i], i < TEST_WORKERS ? workers[i] : getpid());
        if (tick % TICKS_A_KILL) continue;
        restart_mortal_worker(&dice);
        kill_local_worker(&dice);
        kills++;
    }
    return kills;
}

int main(int count, char **arguments) {
    const double seconds = count == 2 ? 60 * strtod(arguments[1], NULL) : 0;
    if (!(seconds > 0 && seconds < INT32_MAX)) give_up("give a number of minutes", NULL);
    for (int task = 0; task < TEST_WORKERS; task++) start_worker(task);
    setenv("TROUPE_COMMAND", TROUPE_COMMAND, 1);
    shared.model_path = write_layered_model();
    char *cluster = list_addresses(&shared.cluster);
    client clients[CLIENTS];
    start_clients(clients, cluster);
    gauge gauges[] = {{"worker 0"}, {"worker 1"}, {"worker 2"}, {"clients"}};
    const int kills = watch(clients, gauges, seconds);

    shared.is_over = true;
    alarm(HANG_SECONDS);
    for (int i = 0; i < CLIENTS; i++) pthread_join(clients[i].thread, NULL);
    for (int task = 0; task < TEST_WORKERS; task++) end_worker(task, SIGTERM);
    printf("%ld sessions, %ld whole steps, %ld partial runs, %ld timeouts; %ld steps lost to %d kills; %.0f "
           "s of CPU\n",
           shared.sessions, shared.whole_steps, shared.partial_runs, shared.timeouts, shared.losses, kills,
           cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN));
    printf("%ld all-reduces; %ld steps on replicas and %ld on sharded layers, with %ld restarts\n",
           shared.all_reduces, shared.replicated_steps, shared.sharded_steps, shared.restarts);
    if (!shared.all_reduces || !shared.replicated_steps || !shared.sharded_steps)
        give_up("a kind of step never succeeded", NULL);
    free(cluster);
    printf("Medians, by quarter of the time:\n");
    bool are_flat = true;
    for (size_t i = 0; i < TR_COUNT(gauges); i++) are_flat &= report_if_flat(&gauges[i]);
    return !are_flat;
}
