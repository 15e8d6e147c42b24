/* troupe worker: runs the parts of graphs that sessions send it, until it is told to stop. */
#include "actors/model/local_workers.h"
#include "actors/model/topology.h"
#include "api/tf/status.h"
#include "base/interned.h"
#include "cli/flags/cluster.h"
#include "proto/message.h"
#include "troupe_cluster.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    GRACE_MS = 5000
};

static tr_status *describe_server(tr_invocation *invocation, tr_text *out) {
    tr_cluster_flags flags;
    TR_TRY(tr_read_cluster_flags(invocation, &flags));
    if (flags.cluster && !flags.task) return tr_invalid("a worker in a cluster needs --task JOB:N");
    Tensorflow__ServerDef def = TENSORFLOW__SERVER_DEF__INIT;
    tr_device_spec task = {0};
    if (flags.task) TR_TRY(tr_parse_task(flags.task, &task));
    if (flags.cluster) TR_TRY(tr_parse_cluster(flags.cluster, &invocation->arena, &def.cluster));
    Tensorflow__ConfigProto config = TENSORFLOW__CONFIG_PROTO__INIT;
    config.intra_op_parallelism_threads = (int)tr_max(invocation->options.threads, 0);
    def.default_session_config = &config;
    def.job_name = task.job;
    def.task_index = task.task;
    return tr_message_pack(&def, out);
}

/* What ends a worker. It is made before any thread, so that they all have the signals blocked. */
typedef enum {
    SIGNALLED,
    TETHER_CUT,
    PARENT_GONE, /* a fork of the parent may hold the tether open */
    END_COUNT
} end;

static tr_status *watch_for_end(bool is_tethered, struct pollfd ends[END_COUNT]) {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    ends[SIGNALLED] = (struct pollfd){signalfd(-1, &signals, SFD_CLOEXEC), POLLIN};
    if (ends[SIGNALLED].fd < 0) return tr_errno_error(errno, "cannot watch for signals");
    ends[TETHER_CUT] = (struct pollfd){is_tethered ? STDIN_FILENO : -1, POLLIN};
    ends[PARENT_GONE] =
        (struct pollfd){is_tethered ? (int)syscall(SYS_pidfd_open, getppid(), 0) : -1, POLLIN};
    return NULL;
}

static void serve_until_end(TF_Server *server, struct pollfd ends[END_COUNT], TF_Status *status) {
    printf("ready %s\n", TF_ServerTarget(server));
    fflush(stdout);
    while (poll(ends, END_COUNT, -1) < 0 && errno == EINTR) continue;
    /* Nobody is left to want its steps, and a long kernel must not keep it. */
    if (!ends[SIGNALLED].revents) _exit(EXIT_SUCCESS);
    troupe_server_drain(server, GRACE_MS, status);
}

static tr_status *serve(const tr_options *options, tr_bytes def) {
    /* The parent's other files are not ours to keep open. glibc 2.28 wraps neither this nor pidfd_open. */
    if (options->tethered) syscall(SYS_close_range, TR_WEIGHTS_DESCRIPTOR + options->shared_weights, ~0U, 0);
    struct pollfd ends[END_COUNT];
    TR_TRY(watch_for_end(options->tethered, ends));
    char key[TR_LOCAL_KEY_BYTES];
    if (options->tethered && TEMP_FAILURE_RETRY(read(STDIN_FILENO, key, sizeof key)) != sizeof key)
        return tr_invalid("--tethered needs a key of %d bytes on standard input", TR_LOCAL_KEY_BYTES);
    if (options->tethered && options->shared_weights) tr_intern_weights_in(TR_WEIGHTS_DESCRIPTOR);
    const troupe_access access = {key, sizeof key};
    TF_Status *status = TF_NewStatus();
    TF_Server *server =
        troupe_server_new(def.data, def.size, options->listen, options->tethered ? &access : NULL, status);
    if (server) TF_ServerStart(server, status);
    if (TF_GetCode(status) == TF_OK) serve_until_end(server, ends, status);
    TF_DeleteServer(server);
    return tr_outcome_of(status);
}

static tr_status *worker(tr_invocation *invocation) {
    tr_text def = {0};
    tr_status *err = describe_server(invocation, &def);
    if (!err) err = serve(&invocation->options, tr_text_bytes(&def));
    tr_text_free(&def);
    return err;
}

const tr_command tr_worker_command = {
    .name = "worker",
    .operands = "",
    .summary = "Runs its share of the models that other processes split over a cluster.",
    .example = "troupe worker --listen 127.0.0.1:7001",
    .flag_groups = TR_FLAGS_WORKER | TR_FLAGS_CLUSTER,
    .run = worker,
};
