/* A member's standard input and output are one socket, its tether. It reads its key there and writes its
 * ready line, and it exits when the other end closes, however this process ends. */
#include "api/tf/local_workers.h"

#include "base/vec.h"

#include <dlfcn.h>
#include <errno.h>
#include <libgen.h>
#include <link.h>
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
    pid_t pid;
    int tether;
} member;

struct tr_local_workers {
    TR_VEC(member) members;
    tr_text addresses;
    char key[TR_LOCAL_KEY_BYTES];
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

/* It gets no other file and no signal mask of this program's, and a group of its own, so that an interrupt
 * from the terminal is the program's to handle. Returns an error's number. */
static int spawn(const char *command, int index, int tether, pid_t *pid) {
    if (access(command, X_OK) != 0) return errno; /* posix_spawn need not tell */
    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, tether, STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&files, tether, STDOUT_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t how;
    posix_spawnattr_init(&how);
    posix_spawnattr_setsigmask(&how, &none);
    posix_spawnattr_setflags(&how, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETPGROUP);
    char *task = tr_format("worker:%d", index);
    char *const words[] = {"troupe", "worker", "--tethered", "--task", task, NULL};
    const int error = posix_spawn(pid, command, &files, &how, words, environ);
    free(task);
    posix_spawnattr_destroy(&how);
    posix_spawn_file_actions_destroy(&files);
    return error;
}

static tr_status *add_member(tr_local_workers *workers, const char *command) {
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return tr_errno_error(errno, "cannot make a socket for a worker");
    member added = {.tether = ends[0]};
    const int error = write(ends[0], workers->key, sizeof workers->key) < 0
                          ? errno
                          : spawn(command, workers->members.count, ends[1], &added.pid);
    close(ends[1]);
    if (error) {
        close(ends[0]);
        return tr_errno_error(error, "cannot start '%s' (TROUPE_COMMAND may name another troupe)", command);
    }
    tr_vec_push(&workers->members, added);
    return NULL;
}

/* The line is written at once, so it is read at once. */
static tr_status *await_ready(tr_local_workers *workers, int index) {
    static const char prefix[] = "ready tcp://";
    struct pollfd tether = {workers->members.items[index].tether, POLLIN};
    int events;
    do events = poll(&tether, 1, READY_WITHIN_MS);
    while (events < 0 && errno == EINTR);
    char line[128] = "";
    if (events <= 0 || read(tether.fd, line, sizeof line - 1) <= 0 || !tr_starts_with(line, prefix))
        return tr_error(TR_UNAVAILABLE, "the process for worker:%d did not get ready", index);
    const char *address = line + strlen(prefix);
    tr_text_printf(&workers->addresses, "%s%.*s", index ? "," : "", (int)strcspn(address, "\n"), address);
    return NULL;
}

tr_status *tr_local_workers_start(int count, tr_local_workers **out) {
    tr_local_workers *workers = tr_alloc(sizeof *workers);
    char *command = find_command();
    tr_status *status = NULL;
    if (getentropy(workers->key, sizeof workers->key) != 0)
        status = tr_errno_error(errno, "cannot make a key");
    for (int i = 0; !status && i < count; i++) status = add_member(workers, command);
    for (int i = 0; !status && i < count; i++) status = await_ready(workers, i);
    free(command);
    if (status)
        tr_local_workers_end(workers);
    else
        *out = workers;
    return status;
}

static bool dies_within(const member *each, int milliseconds) {
    struct pollfd tether = {each->tether};
    return poll(&tether, 1, milliseconds) > 0;
}

void tr_local_workers_end(tr_local_workers *workers) {
    if (!workers) return;
    /* The program may have reaped a dead one, whose id could be another process's by now. */
    for (int i = 0; i < workers->members.count; i++)
        if (!dies_within(&workers->members.items[i], 0)) kill(workers->members.items[i].pid, SIGTERM);
    for (int i = 0, patience = GONE_WITHIN_MS; i < workers->members.count; i++) {
        const member *each = &workers->members.items[i];
        if (!dies_within(each, patience)) {
            kill(each->pid, SIGKILL);
            patience = 0;
        }
        while (waitpid(each->pid, NULL, 0) < 0 && errno == EINTR) continue;
        close(each->tether);
    }
    tr_vec_free(&workers->members);
    tr_text_free(&workers->addresses);
    free(workers);
}

const char *tr_local_workers_addresses(const tr_local_workers *workers) {
    return tr_text_string(&workers->addresses);
}

tr_bytes tr_local_workers_key(const tr_local_workers *workers) {
    return (tr_bytes){workers->key, sizeof workers->key};
}

int tr_local_workers_losses(const tr_local_workers *workers) {
    int count = 0;
    for (int i = 0; workers && i < workers->members.count; i++)
        count += dies_within(&workers->members.items[i], 0);
    return count;
}
