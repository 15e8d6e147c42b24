/* Pools whose threads are the program's: each runnable actor is a piece of work for its runner. */
#include "mailbox/internal.h"

#include <sched.h>

typedef struct {
    tr_pool pool; /* work that the runner has been given holds a reference */
    tr_runner_fn *runner;
    void *context;
    atomic_int unfinished;
} runner_pool;

typedef struct {
    runner_pool *pool;
    tr_actor *actor;
} job;

static void run_job(void *argument) {
    const job self = *(job *)argument;
    free(argument);
    tr_run_as_pool(&self.pool->pool, self.actor);
    tr_pool_release(&self.pool->pool);
    self.pool->unfinished--;
}

static bool runner_push(tr_pool *pool, tr_actor *actor) {
    runner_pool *self = (runner_pool *)pool;
    int refs = atomic_load(&pool->refs);
    do {
        if (refs <= 0) return false;
    } while (!atomic_compare_exchange_weak(&pool->refs, &refs, refs + 1));
    self->unfinished++;
    self->runner(self->context, run_job, tr_memdup(&(job){self, actor}, sizeof(job)));
    return true;
}

static void runner_close(tr_pool *pool) {
    (void)pool; /* with no reference left, it refuses work */
}

/* No actor lives any more, so a job has only its last instructions left. */
static void runner_join(tr_pool *pool) {
    while (((runner_pool *)pool)->unfinished) sched_yield();
}

static void runner_destroy(tr_pool *pool) {
    free(pool);
}

static const tr_pool_kind runner_kind = {runner_push, runner_close, runner_join, runner_destroy};

/* A negative count keeps others from using it until it has its new runner. */
static bool claim_unused(tr_pool *pool) {
    int none = 0;
    return atomic_compare_exchange_strong(&pool->refs, &none, -1);
}

tr_pool *tr_pool_of_runner(tr_scheduler *scheduler, tr_runner_fn *runner, void *context) {
    runner_pool *self = (runner_pool *)tr_scheduler_reuse_pool(scheduler, &runner_kind, claim_unused);
    if (!self) {
        self = tr_alloc(sizeof *self);
        tr_scheduler_own_pool(scheduler, &self->pool, &runner_kind);
    }
    self->runner = runner;
    self->context = context;
    atomic_store(&self->pool.refs, 1);
    return &self->pool;
}
