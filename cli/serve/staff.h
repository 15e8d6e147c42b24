/* Threads that do blocking work for an event loop. A job belongs to one thread at a time: its address travels
 * there and back through pipes, so nothing is shared and nothing is locked. */
#pragma once

#include "base/status.h"

#include <ev.h>

typedef struct tr_job {
    void (*work)(struct tr_job *job);   /* on one of the staff's threads */
    void (*finish)(struct tr_job *job); /* afterwards, on the loop's */
} tr_job;

typedef struct tr_staff tr_staff;

/* Sets *out even on failure. */
tr_status *tr_staff_start(struct ev_loop *loop, int size, tr_staff **out);
/* Jobs start in order. A pipe is sure to hold only 512, so the caller bounds how many are out. */
void tr_staff_give(tr_staff *self, tr_job *job);
/* How many jobs were given and have not finished. */
int tr_staff_load(const tr_staff *self);
/* Only once the load is zero. Accepts NULL. */
void tr_staff_stop(tr_staff *self);
