#include "mailbox/machine.h"

#include "base/limits.h"
#include "base/memory.h"
#include "base/number.h"
#include "base/thread.h"
#include "mailbox/scheduler.h"
#include "proto/file.h"

#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Empty if there is no such file. */
static const char *text_of(const char *folder, const char *name, tr_arena *arena) {
    enum {
        MOST_BYTES = 1 << 16
    };
    tr_bytes text = {0};
    tr_status_free(
        tr_read_file_into(tr_arena_format(arena, "%s/%s", folder, name), MOST_BYTES, arena, &text));
    return text.size ? text.data : "";
}

/* "QUOTA PERIOD", where no quota is "max" or -1. */
static int64_t cores_of(const char *text) {
    char *rest = NULL;
    const int64_t quota = strtoll(text, &rest, 10), period = strtoll(rest, NULL, 10);
    return quota > 0 && period > 0 ? tr_ceil_div(quota, period) : INT_MAX;
}

int tr_cpu_quota(const char *root) {
    tr_arena arena = {0};
    const char *top = tr_arena_format(&arena, "%s/sys/fs/cgroup", root);
    const char *version_one = tr_arena_format(&arena, "%s%s", text_of(top, "cpu/cpu.cfs_quota_us", &arena),
                                              text_of(top, "cpu/cpu.cfs_period_us", &arena));
    int64_t cores = tr_min(cores_of(version_one), INT_MAX);
    const char *line = strstr(text_of(root, "proc/self/cgroup", &arena), "0::/");
    const char *group = line ? line + strlen("0::") : "";
    char *folder = tr_arena_format(&arena, "%s%.*s/", top, (int)strcspn(group, "\n"), group);
    for (char *slash; (slash = strrchr(folder + strlen(top), '/'));) {
        *slash = '\0';
        cores = tr_min(cores, cores_of(text_of(folder, "cpu.max", &arena)));
    }
    tr_arena_free(&arena);
    return (int)cores;
}

static int quota;

static void read_quota(void) {
    quota = tr_cpu_quota("");
}

int tr_core_count(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_quota);
    cpu_set_t allowed;
    return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? (int)tr_min(CPU_COUNT(&allowed), quota) : 1;
}

/* As in TensorFlow, what is not a number counts as unset. */
static int number_in(const char *variable) {
    const char *text = getenv(variable);
    int32_t number = 0;
    if (text) tr_status_free(tr_parse_number(tr_bytes_of(text), TR_INT32, &number));
    return number;
}

int tr_default_intra_op_threads(void) {
    const int wanted = number_in("TF_NUM_INTRAOP_THREADS");
    return (int)tr_min(wanted > 0 ? wanted : INT_MAX, tr_core_count());
}

int tr_default_inter_op_threads(void) {
    return (int)tr_min(number_in("TF_NUM_INTEROP_THREADS"), TR_MAX_THREADS);
}

static tr_status *try_descriptors(void) {
    int opened[8];
    size_t count = 0;
    while (count < TR_COUNT(opened) && (opened[count] = eventfd(0, EFD_CLOEXEC)) >= 0) count++;
    tr_status *status =
        count < TR_COUNT(opened) ? tr_errno_error(errno, "no file descriptor can be opened") : NULL;
    while (count) close(opened[--count]);
    return status;
}

static void *pass_through(void *gate) {
    pthread_mutex_lock(gate);
    pthread_mutex_unlock(gate);
    return NULL;
}

static tr_status *try_threads(void) {
    pthread_t started[2];
    pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
    size_t count = 0;
    pthread_mutex_lock(&gate);
    while (count < TR_COUNT(started) && tr_thread_start(&started[count], "troupe-try", pass_through, &gate))
        count++;
    pthread_mutex_unlock(&gate);
    for (size_t i = 0; i < count; i++) pthread_join(started[i], NULL);
    return count < TR_COUNT(started) ? tr_error(TR_RESOURCE_EXHAUSTED, "no thread can be started") : NULL;
}

tr_status *tr_check_room_for_sockets(void) {
    TR_TRY(try_descriptors());
    return try_threads();
}
