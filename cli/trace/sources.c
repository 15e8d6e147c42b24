#include "cli/trace/sources.h"

#include "api/tf/worker_questions.h"
#include "proto/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

static tr_status *read_head(const char *path, tr_trace_head *head) {
    const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0) return tr_errno_error(errno, "cannot open %s", path);
    const ssize_t size = pread(file, head, sizeof *head, 0);
    close(file);
    if (size < 0 || memcmp(head->magic, TR_TRACE_MAGIC, (size_t)tr_min(size, sizeof head->magic)) != 0)
        return tr_invalid("%s is not a trace", path);
    if ((size_t)size < sizeof *head)
        return tr_error(TR_DATA_LOSS, "%s is cut short before its first record", path);
    if (!head->version || head->version > TR_TRACE_VERSION)
        return tr_error(TR_UNIMPLEMENTED,
                        "%s is a trace of version %" PRIu32 ", and this troupe reads up to version %d", path,
                        head->version, TR_TRACE_VERSION);
    if (head->level > TR_TRACE_VALUES) return tr_error(TR_DATA_LOSS, "%s has an unknown level", path);
    head->task[sizeof head->task - 1] = head->address[sizeof head->address - 1] = 0;
    return NULL;
}

static void read_state(tr_trace_source *source, tr_arena *arena) {
    tr_text text = {0};
    tr_status_free(
        tr_read_file(tr_arena_format(arena, "/proc/%" PRIu32 "/status", source->head.pid), 1 << 16, &text));
    const char *resident = strstr(tr_text_string(&text), "\nVmRSS:");
    source->alive = true;
    source->stopped = strcasestr(tr_text_string(&text), "\nState:\tT") != NULL;
    source->head.resident_bytes = resident ? 1024 * strtoll(resident + strlen("\nVmRSS:"), NULL, 10) : 0;
    tr_text_free(&text);
}

static bool is_recorder(const char *descriptor) {
    char target[PATH_MAX] = "";
    struct stat about;
    return readlink(descriptor, target, sizeof target - 1) > 0 &&
           (strstr(target, "memfd:" TR_RECORDER_NAME) || strstr(target, TR_TRACE_SUFFIX)) &&
           stat(descriptor, &about) == 0 && about.st_uid == geteuid();
}

void tr_find_live_sources(uint32_t pid, tr_arena *arena, tr_trace_sources *out) {
    tr_paths open = {0};
    tr_status_free(tr_match_paths(
        pid ? tr_arena_format(arena, "/proc/%" PRIu32 "/fd/*", pid) : "/proc/[0-9]*/fd/*", arena, &open));
    for (int i = 0; i < open.count; i++) {
        if (!is_recorder(open.items[i])) continue;
        tr_trace_source source = {open.items[i]};
        tr_status *err = read_head(source.path, &source.head);
        /* Forked children and readers have it open too. */
        if (!err && source.head.pid == strtoul(source.path + strlen("/proc/"), NULL, 10)) {
            read_state(&source, arena);
            tr_vec_push(out, source);
        }
        tr_status_free(err);
    }
}

tr_status *tr_trace_source_open(const char *path, tr_arena *arena, tr_trace_source *out) {
    *out = (tr_trace_source){path};
    TR_TRY(read_head(path, &out->head));
    tr_trace_sources live = {0};
    if (!out->head.closed_ns && out->head.pid) tr_find_live_sources(out->head.pid, arena, &live);
    for (int i = 0; i < live.count; i++)
        if (live.items[i].head.origin == out->head.origin) read_state(out, arena);
    tr_vec_free(&live);
    return NULL;
}

static void close_copy(void *file) {
    close((int)(intptr_t)file);
}

tr_status *tr_trace_source_of_copy(tr_tensor *copy, tr_arena *arena, tr_trace_source *out) {
    const int file = memfd_create("troupe-copy", MFD_CLOEXEC);
    tr_status *err = file < 0 || write(file, copy->data, tr_tensor_bytes(copy)) < 0
                         ? tr_errno_error(errno, "cannot keep the records")
                         : NULL;
    tr_tensor_release(copy);
    tr_arena_on_free(arena, close_copy, (void *)(intptr_t)file);
    *out =
        (tr_trace_source){tr_arena_format(arena, "/proc/self/fd/%d", file), .alive = true, .is_remote = true};
    return err ? err : read_head(out->path, &out->head);
}

tr_status *tr_trace_source_fetch(const char *address, const tr_access *access, tr_arena *arena,
                                 tr_trace_source *out) {
    tr_tensor *copy = NULL;
    TR_TRY(tr_api_fetch_records(address, access, &copy));
    return tr_status_wrap(tr_trace_source_of_copy(copy, arena, out), "the worker at %s", address);
}

const char *tr_short_task(const char *name, tr_arena *arena) {
    const char *job = strstr(name, "/job:"), *task = strstr(name, "/task:");
    if (!*name || tr_starts_with(name, TR_HOME_TASK)) return "localhost:0";
    if (!job || !task) return tr_arena_strdup(arena, name);
    job += strlen("/job:");
    task += strlen("/task:");
    const char *replica = strstr(name, "/replica:");
    const int replica_size =
        replica && !tr_starts_with(replica, "/replica:0/") ? 1 + (int)strcspn(replica + 1, "/") : 0;
    return tr_arena_format(arena, "%.*s:%.*s%.*s", (int)strcspn(job, "/"), job, (int)strcspn(task, "/"), task,
                           replica_size, replica_size ? replica : "");
}
