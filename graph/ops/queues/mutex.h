/* A mutex guards an object, and is locked for as long as anyone else has a reference to that. So a step that
 * fails lets go of it, and its executor then has the device look at the waiting calls again. */
#pragma once

#include "graph/ops/queues/line.h"

typedef struct {
    tr_line line;
    tr_object *guarded;
} tr_mutex;

extern const tr_class tr_mutex_class;

/* An errand's `is_ready`. */
bool tr_mutex_is_free(const void *mutex, const tr_call *call);

/* In the executor, for a call that may lock the mutex in input 0. It goes on at the device. */
tr_status *tr_go_to_lock(tr_call *call, tr_stage_fn *next);
/* The device on which a step may have locked a mutex, if that entry of its resources tells of one. */
const char *tr_locking_device(const tr_resources *of_step, int entry);
