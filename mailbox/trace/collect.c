#include "mailbox/trace/collect.h"

#include "base/thread.h"
#include "mailbox/internal.h"
#include "mailbox/trace/holdings.h"
#include "proto/file.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GROWTH_BYTES = 1 << 20 /* that a copy has room for at its second try */
};

static void count_raise(tr_recorder *self, tr_trace_level level, int change) {
    if (self->own_level == TR_TRACE_OFF || level <= self->own_level) return;
    pthread_mutex_lock(&self->lock);
    self->raises[level] += change;
    self->level = self->own_level;
    for (tr_trace_level each = self->own_level; each <= TR_TRACE_VALUES; each++)
        if (self->raises[each]) self->level = each;
    for (int i = 0; i < self->rings.count; i++) atomic_store(&self->rings.items[i]->level, self->level);
    /* A file keeps what it has, so its head tells the most that it may hold. */
    if (!self->memory.path || self->level > self->memory.head->level) self->memory.head->level = self->level;
    /* With the last traced session gone, the next may have the memory. */
    if (self->level < TR_TRACE_STEPS) self->stale = self->full.count;
    if (self->level < TR_TRACE_STEPS) tr_repeats_clear(&self->repeats);
    if (self->level < TR_TRACE_STEPS && self->memory.growing) self->memory.head->stopped_growing = false;
    if (self->level < TR_TRACE_VALUES && !self->memory.path) tr_journal_empty(&self->journal);
    pthread_mutex_unlock(&self->lock);
    tr_holdings_follow_level(self);
}

int64_t tr_recorder_raise(tr_ctx *ctx, tr_trace_level level) {
    count_raise(ctx->ring->recorder, level, 1);
    return tr_ring_now(ctx->ring);
}

void tr_recorder_lower(tr_ctx *ctx, tr_trace_level level) {
    count_raise(ctx->ring->recorder, level, -1);
}

const char *tr_trace_folder(const tr_scheduler *scheduler) {
    return scheduler->recorder->folder;
}

static bool is_in(const tr_trace_memory *memory, const char *folder) {
    if (!memory->path || !*folder) return false;
    char *path = tr_format("%s/%s", folder, tr_path_name(memory->path));
    const bool found = tr_path_exists(path);
    free(path);
    return found;
}

/* Other threads go on writing records, so it reads the file as any outsider would. */
tr_tensor *tr_recorder_copy(tr_ctx *ctx, int64_t since_ns, const char *folder) {
    tr_recorder *self = ctx->ring->recorder;
    tr_tensor *copy = NULL;
    if (self->memory.file < 0 || is_in(&self->memory, folder)) return NULL;
    /* No block may be taken under the lock, so the file may outgrow the copy before that is filled. */
    pthread_mutex_lock(&self->lock);
    for (int64_t size = -1; size < (int64_t)self->memory.head->size && (copy || size < 0);) {
        size = (int64_t)self->memory.head->size + (copy ? GROWTH_BYTES : 0);
        pthread_mutex_unlock(&self->lock);
        tr_tensors_release(&copy, 1);
        tr_status_free(tr_tensor_zeros(TR_UINT8, &TR_SHAPE(size), &copy));
        pthread_mutex_lock(&self->lock);
    }
    const size_t size = self->memory.head->size;
    const bool whole = copy && pread(self->memory.file, copy->data, size, 0) == (ssize_t)size;
    pthread_mutex_unlock(&self->lock);
    if (!whole) {
        tr_tensor_release(copy);
        return NULL;
    }
    tr_trace_head *head = copy->data;
    head->since_ns = since_ns;
    head->closed_ns = tr_monotonic_ns();
    head->resident_bytes = tr_resident_bytes().resident;
    return copy;
}

/* Each copy has a name of its own, as one worker may serve several of this process's sessions. */
void tr_save_copy(const tr_scheduler *scheduler, const tr_tensor *copy) {
    tr_trace_head head;
    if (copy->dtype != TR_UINT8 || (size_t)copy->count < sizeof head) return;
    memcpy(&head, copy->data, sizeof head);
    char *path =
        tr_trace_file_name(tr_trace_folder(scheduler), head.pid, head.origin + (uint64_t)head.since_ns);
    tr_output_file file;
    tr_status *status = tr_is_past_file_limit((uint64_t)copy->count)
                            ? tr_errno_error(EFBIG, "cannot write %s", path)
                            : tr_output_open(path, &file);
    if (!status) {
        if (fchmod(fileno(file.stream), 0600)) file.error_number = errno;
        tr_output_write(&file, copy->data, (size_t)copy->count);
        status = tr_output_commit(&file);
    }
    if (status) {
        pthread_mutex_lock(&scheduler->recorder->lock);
        tr_trace_memory_warn(&scheduler->recorder->memory, status->message);
        pthread_mutex_unlock(&scheduler->recorder->lock);
    }
    tr_status_free(status);
    free(path);
}
