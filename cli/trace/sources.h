/* Where recorders are found: in a folder, or among the open files of this user's processes. */
#pragma once

#include "base/arena.h"
#include "base/tensor.h"
#include "base/text.h"
#include "base/vec.h"
#include "mailbox/link/access.h"
#include "mailbox/trace/format.h"

typedef struct {
    const char *path;
    tr_trace_head head;
    bool alive, stopped;
    bool is_remote;
} tr_trace_source;

typedef TR_VEC(tr_trace_source) tr_trace_sources;

/* Fails unless the file begins with a whole head of a version that we read. */
tr_status *tr_trace_source_open(const char *path, tr_arena *arena, tr_trace_source *out);
/* Takes the bytes of a recorder, and keeps them for as long as the arena. */
tr_status *tr_trace_source_of_copy(tr_tensor *copy, tr_arena *arena, tr_trace_source *out);
/* A copy of the recorder of the worker at HOST:PORT, which lasts as long as the arena. */
tr_status *tr_trace_source_fetch(const char *address, const tr_access *access, tr_arena *arena,
                                 tr_trace_source *out);
/* Adds those of one process, or with 0 of all. */
void tr_find_live_sources(uint32_t pid, tr_arena *arena, tr_trace_sources *out);
/* "worker:1" for "/job:worker/replica:0/task:1" or one of its devices, and "worker:1/replica:2". */
const char *tr_short_task(const char *name, tr_arena *arena);
