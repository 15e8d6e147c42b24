/* A worker's standard input and output are one socket, its tether. It reads its key there and writes its
 * ready line, and it exits when the other end closes, however this process ends. */
#include "actors/model/local_workers.h"

#include "base/arena.h"
#include "base/interned.h"
#include "base/thread.h"
#include "base/vec.h"
#include "mailbox/scheduler.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
#include <netinet/in.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READY_WITHIN_MS = 30000,
    GONE_WITHIN_MS = 1000
};

typedef struct {
    int port, port_holder; /* a bound socket, which keeps the port ours while no worker listens there */
    pid_t pid;
    int tether; /* -1 while there is no process */
} worker;

struct tr_local_workers {
    char *command;
    int threads;
    int weights_file; /* or -1 */
    tr_text addresses;
    char key[TR_LOCAL_KEY_BYTES];
    pthread_mutex_t lock; /* for `replaced`, and for changing a tether or looking at another thread's */
    int replaced;
    int count;
    worker items[];
};

/* TROUPE_COMMAND, else the one that was installed with this code. The caller frees the result. */
static char *find_command(void) {
    const char *chosen = getenv("TROUPE_COMMAND");
    if (chosen && *chosen) return tr_strdup(chosen);
    Dl_info code;
    void *name_in_loader = NULL;
    dladdr1((void *)find_command, &code, &name_in_loader, RTLD_DL_LINKMAP);
    const char *library = ((const struct link_map *)name_in_loader)->l_name;
    if (!*library) return tr_strdup("/proc/self/exe"); /* only the command holds the runtime itself */
    char *file = realpath(library, NULL);
    char *command = tr_format("%s/../bin/troupe", file ? dirname(file) : ".");
    free(file);
    return command;
}

/* It closes this program's other files itself. It gets no signal mask, and a group of its own, so that an
 * interrupt from the terminal is the program's to handle. Returns an error's number. */
static int spawn(const tr_local_workers *workers, int index, int tether, pid_t *pid) {
    if (access(workers->command, X_OK) != 0) return errno; /* posix_spawn need not tell */
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, tether, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, tether, STDOUT_FILENO);
    const bool shares = workers->weights_file >= 0;
    if (shares) posix_spawn_file_actions_adddup2(&files, workers->weights_file, TR_WEIGHTS_DESCRIPTOR);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t how;
    posix_spawnattr_init(&how);
    posix_spawnattr_setsigmask(&how, &none);
    posix_spawnattr_setflags(&how, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    tr_arena arena = {0};
    char *const words[] = {"troupe",
                           "worker",
                           "--tethered",
                           tr_arena_format(&arena, "--task=worker:%d", index),
                           tr_arena_format(&arena, "--listen=127.0.0.1:%d", workers->items[index].port),
                           tr_arena_format(&arena, "--threads=%d", workers->threads),
                           shares ? "--shared-weights" : NULL,
                           NULL};
    const int error = posix_spawn(pid, workers->command, &files, &how, words, environ);
    tr_arena_free(&arena);
    posix_spawnattr_destroy(&how);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static tr_status *hold_port(worker *self) {
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    self->port_holder = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (self->port_holder < 0 ||
        setsockopt(self->port_holder, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(self->port_holder, (struct sockaddr *)&address, sizeof address) != 0 ||
        getsockname(self->port_holder, (struct sockaddr *)&address, &(socklen_t){sizeof address}) != 0)
        return tr_errno_error(errno, "cannot find a port for a worker");
    self->port = ntohs(address.sin_port);
    return NULL;
}

static tr_status *launch(tr_local_workers *workers, int index) {
    worker *self = &workers->items[index];
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return tr_errno_error(errno, "cannot make a socket for a worker");
    const int error = TEMP_FAILURE_RETRY(write(ends[0], workers->key, sizeof workers->key)) < 0
                          ? errno
                          : spawn(workers, index, ends[1], &self->pid);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return tr_errno_error(error, "cannot start '%s' (TROUPE_COMMAND may name another troupe)",
                              workers->command);
    }
    pthread_mutex_lock(&workers->lock);
    self->tether = ends[0];
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

/* Whether the tether closes, or shows one of `events`, in time. */
static bool stirs_within(const worker *self, short events, int milliseconds) {
    const int64_t end_ms = tr_monotonic_ns() / 1000000 + milliseconds;
    struct pollfd tether = {self->tether, events};
    return TEMP_FAILURE_RETRY(poll(&tether, 1, (int)tr_max(end_ms - tr_monotonic_ns() / 1000000, 0))) > 0;
}

/* The line is written at once, so it is read at once. */
static tr_status *await_ready(const tr_local_workers *workers, int index) {
    const worker *self = &workers->items[index];
    char line[128] = "";
    if (stirs_within(self, POLLIN, READY_WITHIN_MS) &&
        TEMP_FAILURE_RETRY(read(self->tether, line, sizeof line - 1)) > 0 && tr_starts_with(line, "ready "))
        return NULL;
    return tr_error(TR_UNAVAILABLE, "the process for worker:%d did not get ready", index);
}

tr_status *tr_local_workers_start(int count, int threads, bool are_replicas, tr_local_workers **out) {
    tr_local_workers *workers = tr_alloc(sizeof *workers + (size_t)count * sizeof(worker));
    workers->command = find_command();
    workers->threads = threads > 0
                           ? threads
                           : (int)tr_min(tr_max(tr_core_count() / count, 1), tr_default_intra_op_threads());
    pthread_mutex_init(&workers->lock, NULL);
    workers->weights_file = -1;
    tr_status *status = are_replicas ? tr_interned_file_new(&workers->weights_file) : NULL;
    if (!status && getentropy(workers->key, sizeof workers->key) != 0)
        status = tr_errno_error(errno, "cannot make a key");
    for (int i = 0; !status && i < count; i++) {
        workers->items[workers->count++].tether = -1;
        status = hold_port(&workers->items[i]);
        if (!status) status = launch(workers, i);
        tr_text_printf(&workers->addresses, "%s127.0.0.1:%d", i ? "," : "", workers->items[i].port);
    }
    for (int i = 0; !status && i < count; i++) status = await_ready(workers, i);
    if (status)
        tr_local_workers_end(workers);
    else
        *out = workers;
    return status;
}

/* The program may have reaped a dead one, whose id could be another process's by now. */
static void signal_if_alive(const worker *self, int patience_ms, int signal) {
    if (self->tether >= 0 && !stirs_within(self, 0, patience_ms)) kill(self->pid, signal);
}

static void reap(tr_local_workers *workers, worker *self) {
    if (self->tether < 0) return;
    TEMP_FAILURE_RETRY(waitpid(self->pid, NULL, 0));
    pthread_mutex_lock(&workers->lock);
    close(self->tether);
    self->tether = -1;
    workers->replaced++;
    pthread_mutex_unlock(&workers->lock);
}

tr_status *tr_local_workers_replace(tr_local_workers *workers, int index) {
    signal_if_alive(&workers->items[index], 0, SIGKILL);
    reap(workers, &workers->items[index]);
    TR_TRY(launch(workers, index));
    return await_ready(workers, index);
}

void tr_local_workers_end(tr_local_workers *workers) {
    if (!workers) return;
    for (int i = 0; i < workers->count; i++) signal_if_alive(&workers->items[i], 0, SIGTERM);
    const int64_t end_ms = tr_monotonic_ns() / 1000000 + GONE_WITHIN_MS;
    for (worker *each = workers->items; each < workers->items + workers->count; each++) {
        signal_if_alive(each, (int)(end_ms - tr_monotonic_ns() / 1000000), SIGKILL);
        reap(workers, each);
        if (each->port_holder >= 0) close(each->port_holder);
    }
    if (workers->weights_file >= 0) close(workers->weights_file);
    pthread_mutex_destroy(&workers->lock);
    tr_text_free(&workers->addresses);
    free(workers->command);
    free(workers);
}

const char *tr_local_workers_addresses(const tr_local_workers *workers) {
    return tr_text_string(&workers->addresses);
}

tr_bytes tr_local_workers_key(const tr_local_workers *workers) {
    return (tr_bytes){workers->key, sizeof workers->key};
}

int tr_local_workers_losses(tr_local_workers *workers) {
    if (!workers) return 0;
    pthread_mutex_lock(&workers->lock);
    int count = workers->replaced;
    for (int i = 0; i < workers->count; i++) count += stirs_within(&workers->items[i], 0, 0);
    pthread_mutex_unlock(&workers->lock);
    return count;
}
