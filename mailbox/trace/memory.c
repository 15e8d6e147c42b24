#include "mailbox/trace/memory.h"

#include "base/buffer.h"
#include "base/limits.h"
#include "base/thread.h"
#include "proto/file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

enum {
    SMALLEST_EXTENT = 512 << 10,
    LARGEST_EXTENT = 4 << 20,
};

void tr_trace_memory_warn(tr_trace_memory *self, const char *why) {
    if (!self->path || self->has_warned) return;
    fprintf(stderr, "troupe: warning: the trace %s is incomplete: %s\n", self->path, why);
    self->has_warned = true;
}

bool tr_is_past_file_limit(uint64_t size) {
    struct rlimit limit;
    return getrlimit(RLIMIT_FSIZE, &limit) == 0 && size > limit.rlim_cur;
}

static void give_up_growing(tr_trace_memory *self, const char *why) {
    tr_trace_memory_warn(self, why);
    if (self->head) self->head->stopped_growing = true;
    self->growing = false;
}

/* A file's space is taken beforehand, as a write through a mapping could report a full disk only by a signal.
 */
static char *map_more(tr_trace_memory *self, size_t size) {
    const off_t start = self->head ? (off_t)self->head->size : 0, end = start + (off_t)size;
    if (end > TR_MAX_TRACE_BYTES) {
        give_up_growing(self, "it has reached the cap on its size");
        return NULL;
    }
    int error_number = tr_is_past_file_limit((uint64_t)end) ? EFBIG : 0;
    if (!error_number && self->path) error_number = posix_fallocate(self->file, start, (off_t)size);
    if (!error_number && !self->path && ftruncate(self->file, end)) error_number = errno;
    char *memory =
        error_number ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, self->file, start);
    if (memory != MAP_FAILED) return memory;
    give_up_growing(self, strerror(error_number ? error_number : errno));
    return NULL;
}

static tr_trace_block *carve(tr_trace_memory *self, tr_trace_block header) {
    tr_trace_block *block =
        (tr_trace_block *)(self->extents.items[self->extents.count - 1].memory + self->used);
    *block = header;
    self->used += header.size;
    if (self->growing) __atomic_store_n(&self->head->size, self->head->size + header.size, __ATOMIC_RELEASE);
    return block;
}

static void make_room(tr_trace_memory *self, size_t wanted) {
    const size_t last = self->extents.count ? self->extents.items[self->extents.count - 1].size : 0;
    if (last - self->used >= wanted) return;
    if (last > self->used) carve(self, (tr_trace_block){TR_BLOCK_PADDING, (uint32_t)(last - self->used)});
    size_t size = last ? (size_t)tr_min(2 * (int64_t)last, LARGEST_EXTENT) : SMALLEST_EXTENT;
    while (size < wanted) size *= 2;
    char *memory = self->growing ? map_more(self, size) : NULL;
    if (!memory) memory = tr_allocated(tr_map_pages(size, 0));
    tr_vec_push(&self->extents, (tr_extent){memory, size});
    self->used = 0;
}

bool tr_trace_memory_has_room(tr_trace_memory *self, size_t size) {
    if (self->growing) make_room(self, size);
    return self->growing;
}

tr_trace_block *tr_trace_memory_add_block(tr_trace_memory *self, tr_block_kind kind, size_t size,
                                          uint32_t width) {
    make_room(self, size);
    return carve(self, (tr_trace_block){.kind = kind, .size = (uint32_t)size, .width = width});
}

char *tr_trace_file_name(const char *folder, uint32_t pid, uint64_t number) {
    return tr_format("%s/%" PRIu32 "-%08" PRIx32 TR_TRACE_SUFFIX, folder, pid, (uint32_t)number);
}

static void open_file(tr_trace_memory *self, const char *folder, const tr_trace_head *head) {
    self->path = tr_trace_file_name(folder, head->pid, head->origin);
    tr_status_free(tr_make_parent_folders(self->path)); /* the open says what is wrong */
    self->file = open(self->path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    self->growing = self->file >= 0;
    if (!self->growing) give_up_growing(self, strerror(errno));
    if (tr_trace_memory_has_room(self, sizeof *head)) return;
    if (self->file >= 0) unlink(self->path);
    tr_trace_memory_close(self);
}

void tr_trace_memory_open(tr_trace_memory *self, tr_trace_level level, const char *folder) {
    struct timespec wall;
    clock_gettime(CLOCK_REALTIME, &wall);
    tr_trace_head head = {.version = TR_TRACE_VERSION,
                          .level = level,
                          .size = sizeof head,
                          .wall_offset_ns =
                              wall.tv_sec * INT64_C(1000000000) + wall.tv_nsec - tr_monotonic_ns(),
                          .pid = (uint32_t)getpid()};
    memcpy(head.magic, TR_TRACE_MAGIC, sizeof head.magic);
    if (getrandom(&head.origin, sizeof head.origin, 0) < 0)
        head.origin = (uint64_t)wall.tv_nsec << 32 | head.pid;
    *self = (tr_trace_memory){.file = -1};
    if (level != TR_TRACE_OFF && folder) open_file(self, folder, &head);
    if (level != TR_TRACE_OFF && self->file < 0) {
        self->file = memfd_create(TR_RECORDER_NAME, MFD_CLOEXEC);
        self->growing = self->file >= 0;
    }
    make_room(self, sizeof head);
    self->head = memcpy(self->extents.items[0].memory, &head, sizeof head);
    self->used = sizeof head;
}

void tr_trace_memory_close(tr_trace_memory *self) {
    /* A forked child shares its parent's file. */
    if (self->head && self->head->pid == (uint32_t)getpid()) {
        self->head->closed_ns = tr_monotonic_ns();
        if (self->path && ftruncate(self->file, (off_t)self->head->size))
            give_up_growing(self, strerror(errno));
    }
    for (int i = 0; i < self->extents.count; i++)
        munmap(self->extents.items[i].memory, self->extents.items[i].size);
    if (self->file >= 0) close(self->file);
    tr_vec_free(&self->extents);
    free(self->path);
    *self = (tr_trace_memory){.file = -1};
}
