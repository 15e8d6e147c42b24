/* Pools with threads of their own, which start as work finds the others busy. */
#include "base/limits.h"
#include "base/text.h"
#include "base/thread.h"
#include "mailbox/internal.h"

typedef struct {
    tr_pool pool;
    pthread_mutex_t lock; /* for all below */
    pthread_cond_t work;
    tr_line line;
    atomic_int waiting; /* actors in the line; idle threads watch it without the lock */
    int most, running, spinning, sleeping;
    bool closed;
    char *name;
    TR_VEC(pthread_t) threads;
    TR_VEC(tr_ring *) spare_rings; /* of threads that have ended */
} thread_pool;

/* NULL once the pool has closed and is empty. */
static tr_actor *wait_for_actor(thread_pool *self) {
    pthread_mutex_lock(&self->lock);
    if (!self->line.first && !self->closed) {
        self->spinning++;
        pthread_mutex_unlock(&self->lock);
        tr_spin spin = {0};
        while (!atomic_load_explicit(&self->waiting, memory_order_relaxed) && tr_spin_on(&spin, TR_SPIN_NS)) {
        }
        pthread_mutex_lock(&self->lock);
        self->spinning--;
    }
    while (!self->line.first && !self->closed) {
        self->sleeping++;
        pthread_cond_wait(&self->work, &self->lock);
        self->sleeping--;
    }
    tr_actor *actor = tr_line_pop(&self->line);
    if (actor) self->waiting--;
    pthread_mutex_unlock(&self->lock);
    return actor;
}

/* Runs an actor and all that follows from it, letting the pool's other work in now and then. */
static void follow(thread_pool *self, tr_ctx *ctx, tr_actor *actor) {
    tr_ring_forget_time(ctx->ring);
    for (int turns = 0; actor; actor = tr_next_runnable(ctx)) {
        /* A backlog goes first: the others may well add to it. */
        const bool must_share = atomic_load_explicit(&self->waiting, memory_order_relaxed) > 0 &&
                                !(actor->queue && actor->queue->next);
        tr_run_turn(ctx, actor, must_share ? 1 : TR_TURN_MESSAGES);
        if (must_share && ++turns >= TR_FAIR_TURNS) tr_share_work(ctx);
    }
}

static void *work(void *argument) {
    thread_pool *self = argument;
    tr_scheduler *scheduler = self->pool.scheduler;
    tr_ctx ctx = {.scheduler = scheduler, .pool = &self->pool, .runs_unbound = true, .may_borrow_loop = true};
    pthread_mutex_lock(&self->lock);
    ctx.ring = self->spare_rings.count ? self->spare_rings.items[--self->spare_rings.count]
                                       : tr_recorder_add_ring(scheduler->recorder);
    pthread_mutex_unlock(&self->lock);
    tr_current = &ctx;
    tr_flush_denormals();
    for (tr_actor *actor; (actor = wait_for_actor(self));) follow(self, &ctx, actor);
    tr_current = NULL;
    pthread_mutex_lock(&self->lock);
    tr_vec_push(&self->spare_rings, ctx.ring);
    self->running--;
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

static void add_thread(thread_pool *self) {
    pthread_t thread;
    if (!tr_thread_start(&thread, self->name, work, self)) return; /* the threads that there are must do */
    tr_vec_push(&self->threads, thread);
    self->running++;
}

static bool pool_push(tr_pool *pool, tr_actor *actor) {
    thread_pool *self = (thread_pool *)pool;
    pthread_mutex_lock(&self->lock);
    const bool open = !self->closed;
    if (open) {
        tr_line_push(&self->line, actor);
        const int waiting = ++self->waiting;
        if (waiting > self->spinning && self->sleeping) pthread_cond_signal(&self->work);
        if (waiting > self->spinning + self->sleeping && self->running < self->most) add_thread(self);
    }
    /* If not even one thread can start, the sender's does the work. */
    const bool stranded = open && !self->running;
    if (stranded) self->waiting -= tr_line_pop(&self->line) != NULL;
    pthread_mutex_unlock(&self->lock);
    if (stranded) tr_run_as_pool(pool, actor);
    return open;
}

static void pool_close(tr_pool *pool) {
    thread_pool *self = (thread_pool *)pool;
    pthread_mutex_lock(&self->lock);
    self->closed = true;
    pthread_cond_broadcast(&self->work);
    pthread_mutex_unlock(&self->lock);
}

static void join_threads(thread_pool *self) {
    for (int i = 0; i < self->threads.count; i++) pthread_join(self->threads.items[i], NULL);
    self->threads.count = 0;
}

static void pool_join(tr_pool *pool) {
    pool_close(pool);
    join_threads((thread_pool *)pool);
}

static void pool_destroy(tr_pool *pool) {
    thread_pool *self = (thread_pool *)pool;
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->work);
    tr_vec_free(&self->threads);
    tr_vec_free(&self->spare_rings);
    free(self->name);
    free(self);
}

static bool pool_is_busy(tr_pool *pool) {
    thread_pool *self = (thread_pool *)pool;
    pthread_mutex_lock(&self->lock);
    const bool busy = self->line.first || self->running != self->sleeping;
    pthread_mutex_unlock(&self->lock);
    return busy;
}

static bool pool_after_fork(tr_pool *pool) {
    thread_pool *self = (thread_pool *)pool;
    if (self->line.first || self->running != self->spinning + self->sleeping) return false;
    self->running = self->spinning = self->sleeping = self->threads.count = 0;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->work, NULL);
    return true;
}

static const tr_pool_kind thread_pool_kind = {pool_push,    pool_close,   pool_join,
                                              pool_destroy, pool_is_busy, pool_after_fork};

/* A closed pool whose threads have all reached their end, so that joining them takes no time. */
static bool claim_finished(tr_pool *pool) {
    thread_pool *self = (thread_pool *)pool;
    pthread_mutex_lock(&self->lock);
    const bool finished = self->closed && self->running == 0 && atomic_load(&pool->refs) == 0;
    if (finished) atomic_store(&pool->refs, 1);
    pthread_mutex_unlock(&self->lock);
    return finished;
}

tr_pool *tr_pool_new(tr_scheduler *scheduler, const char *name, int threads) {
    thread_pool *self = (thread_pool *)tr_scheduler_reuse_pool(scheduler, &thread_pool_kind, claim_finished);
    if (!self) {
        self = tr_alloc(sizeof *self);
        pthread_mutex_init(&self->lock, NULL);
        pthread_cond_init(&self->work, NULL);
        tr_scheduler_own_pool(scheduler, &self->pool, &thread_pool_kind);
    }
    join_threads(self);
    pthread_mutex_lock(&self->lock);
    free(self->name);
    self->name = tr_strdup(name);
    self->most = (int)tr_min(tr_max(threads, 1), TR_MAX_THREADS);
    self->closed = false;
    pthread_mutex_unlock(&self->lock);
    return &self->pool;
}
