/* Worker processes on this host that serve one model. Each is the troupe command, started afresh, as a fork
 * of a program that has threads is not fit to run actors. Any thread; all but the getters block. */
#pragma once

#include "base/text.h"

enum {
    TR_LOCAL_KEY_BYTES = 32,
    TR_WEIGHTS_DESCRIPTOR = 3, /* in a replica's worker, the file of base/interned.h */
};

typedef struct tr_local_workers tr_local_workers;

/* Returns once all are ready. With 0 for `threads` they share out the cores. */
tr_status *tr_local_workers_start(int count, int threads, bool are_replicas, tr_local_workers **out);
/* Kills one, unless it has died, and puts a fresh one at its address. One thread at a time for each. */
tr_status *tr_local_workers_replace(tr_local_workers *workers, int index);
/* Stops them, by force after a second, and waits until they are gone. Accepts NULL. */
void tr_local_workers_end(tr_local_workers *workers);

/* "HOST:PORT,HOST:PORT". It lasts as long as they do, and so does the key. */
const char *tr_local_workers_addresses(const tr_local_workers *workers);
/* The secret without which they admit nobody. */
tr_bytes tr_local_workers_key(const tr_local_workers *workers);
/* How many have died or been replaced so far. Accepts NULL. */
int tr_local_workers_losses(tr_local_workers *workers);
