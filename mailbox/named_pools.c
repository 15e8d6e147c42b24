/* Pools that several sessions share by name. Each lasts as long as its scheduler. */
#include "mailbox/internal.h"

typedef struct {
    tr_pool *pool;
    int threads;
    char name[];
} named_pool;

tr_status *tr_pool_named(tr_scheduler *scheduler, const char *name, int threads, tr_pool **out) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* making a pool takes the scheduler's own */
    pthread_mutex_lock(&lock);
    named_pool *known = tr_table_find(&scheduler->named_pools, name);
    if (!known) {
        known = tr_alloc(sizeof *known + strlen(name) + 1);
        known->pool = tr_pool_new(scheduler, name, threads);
        known->threads = threads;
        memcpy(known->name, name, strlen(name) + 1);
        tr_table_put(&scheduler->named_pools, tr_bytes_of(known->name), known);
    }
    pthread_mutex_unlock(&lock);
    if (known->threads != threads)
        return tr_invalid("the pool '%s' has %d threads, and cannot also have %d", name, known->threads,
                          threads);
    *out = tr_pool_retain(known->pool);
    return NULL;
}

void tr_forget_named_pools(tr_scheduler *scheduler) {
    for (int i = 0; i < scheduler->named_pools.count; i++) free(scheduler->named_pools.entries[i].value);
    tr_table_free(&scheduler->named_pools);
}
