/* A recorder's memory: shared mappings of a memfd or a file, so that all that is written can be read from
 * outside at once, and outlasts a kill. One thread at a time. */
#pragma once

#include "base/text.h"
#include "base/vec.h"
#include "mailbox/trace/format.h"

enum {
    TR_RING_BYTES = 32 << 10, /* of a block of records */
    TR_RING_RECORDS = (TR_RING_BYTES - sizeof(tr_trace_block)) / sizeof(tr_record),
};

typedef struct {
    char *memory;
    size_t size;
} tr_extent;

typedef struct {
    tr_trace_head *head;
    int file;     /* or -1 */
    char *path;   /* NULL for a memfd */
    bool growing; /* otherwise new blocks are private memory */
    bool has_warned;
    TR_VEC(tr_extent) extents;
    size_t used; /* of the last extent */
} tr_trace_memory;

/* Cannot fail: without its file it warns once, and makes do with less. `folder` may be NULL. */
void tr_trace_memory_open(tr_trace_memory *self, tr_trace_level level, const char *folder);
void tr_trace_memory_close(tr_trace_memory *self);
/* Says on stderr that the file lacks something, unless it has said so before. */
void tr_trace_memory_warn(tr_trace_memory *self, const char *why);
/* Writing past the process's limit on a file's size would end it with a signal. */
bool tr_is_past_file_limit(uint64_t size);
/* Whether a block of this size would be part of the file. */
bool tr_trace_memory_has_room(tr_trace_memory *self, size_t size);
/* Zeroed but for its header. `size` is a multiple of 64. */
tr_trace_block *tr_trace_memory_add_block(tr_trace_memory *self, tr_block_kind kind, size_t size,
                                          uint32_t width);
/* The caller frees it. */
char *tr_trace_file_name(const char *folder, uint32_t pid, uint64_t number);
