#include "base/text.h"
#include "base/thread.h"
#include "mailbox/internal.h"

#include <sys/random.h>
#include <unistd.h>

static tr_scheduler *scheduler_new(struct tr_seeded *seeded, tr_gate *gate) {
    static atomic_ullong serials;
    tr_scheduler *scheduler = tr_alloc(sizeof *scheduler);
    scheduler->serial = ++serials;
    scheduler->holders = 1;
    scheduler->seeded = seeded;
    scheduler->cores = seeded ? 1 : tr_core_count();
    scheduler->default_threads = seeded ? 1 : tr_default_intra_op_threads();
    pthread_mutex_init(&scheduler->lock, NULL);
    pthread_cond_init(&scheduler->all_stopped, NULL);
    scheduler->gate = gate;
    scheduler->recorder = gate ? tr_recorder_for_replay() : tr_recorder_new();
    scheduler->crew = tr_crew_new(scheduler->cores - 1);
    /* A second thread lets a cancellation through while the first runs a long kernel. */
    const int wanted = tr_default_inter_op_threads();
    scheduler->shared =
        tr_pool_new(scheduler, "troupe", (int)tr_max(wanted > 0 ? wanted : scheduler->cores, 2));
    scheduler->files = tr_pool_new(scheduler, "troupe-files", TR_FILE_THREADS);
    return scheduler;
}

tr_scheduler *tr_scheduler_new(void) {
    return scheduler_new(NULL, NULL);
}

tr_scheduler *tr_scheduler_new_seeded(uint64_t seed) {
    return scheduler_new(tr_seeded_new(seed), NULL);
}

tr_scheduler *tr_scheduler_new_gated(tr_gate *gate) {
    return scheduler_new(tr_seeded_new(0), gate);
}

static bool no_actor_lives(void *context) {
    tr_scheduler *scheduler = context;
    pthread_mutex_lock(&scheduler->lock);
    const bool none = scheduler->live_actors == 0;
    pthread_mutex_unlock(&scheduler->lock);
    return none;
}

static void wait_for_actors(tr_scheduler *scheduler) {
    if (scheduler->seeded) {
        tr_ctx *ctx = tr_enter(scheduler);
        tr_seeded_run_until(ctx, no_actor_lives, scheduler);
        tr_leave(ctx);
    }
    pthread_mutex_lock(&scheduler->lock);
    while (scheduler->live_actors) pthread_cond_wait(&scheduler->all_stopped, &scheduler->lock);
    pthread_mutex_unlock(&scheduler->lock);
}

/* One at a time, under the lock: a thread that is still ending may add a caller. */
static tr_pool *pool_at(tr_scheduler *scheduler, int index) {
    pthread_mutex_lock(&scheduler->lock);
    tr_pool *pool = index < scheduler->pools.count ? scheduler->pools.items[index] : NULL;
    pthread_mutex_unlock(&scheduler->lock);
    return pool;
}

void tr_scheduler_free(tr_scheduler *scheduler) {
    wait_for_actors(scheduler);
    /* The shared pool is the first, and takes what the others refuse, so it ends last. */
    tr_pool *pool;
    for (int i = 1; (pool = pool_at(scheduler, i)); i++)
        if (pool->kind->join) pool->kind->join(pool);
    scheduler->shared->kind->join(scheduler->shared);
    tr_crew_free(scheduler->crew);
    if (scheduler->seeded) tr_seeded_free(scheduler->seeded);
    for (int i = 0; i < scheduler->actors.count; i++) tr_actor_free(scheduler->actors.items[i]);
    for (int i = 0; (pool = pool_at(scheduler, i)); i++) pool->kind->destroy(pool);
    tr_zmq_end(scheduler);
    tr_network_free(scheduler->network);
    tr_forget_named_pools(scheduler);
    tr_vec_free(&scheduler->actors);
    tr_vec_free(&scheduler->unused);
    tr_vec_free(&scheduler->pools);
    tr_recorder_free(scheduler->recorder);
    pthread_mutex_destroy(&scheduler->lock);
    pthread_cond_destroy(&scheduler->all_stopped);
    free(scheduler);
}

static bool is_tidying(tr_scheduler *scheduler) {
    bool is_busy = false;
    tr_pool *pool;
    for (int i = 0; (pool = pool_at(scheduler, i)); i++) {
        if (pool->kind->is_busy)
            is_busy |= pool->kind->is_busy(pool);
        else if (!pool->kind->after_fork || !pool->kind->after_fork(pool))
            return false; /* a step is under way, or sockets are open: the child cannot have them anyway */
    }
    return is_busy;
}

/* A step that has just answered may have left some tidying to the pools. */
void tr_scheduler_before_fork(tr_scheduler *scheduler) {
    enum {
        PATIENCE_NS = 25000000,
        NAP_US = 50
    };
    const int64_t end = tr_monotonic_ns() + PATIENCE_NS;
    while (is_tidying(scheduler) && tr_monotonic_ns() < end) usleep(NAP_US);
}

void tr_scheduler_after_fork(tr_scheduler *scheduler) {
    scheduler->is_lost = pthread_mutex_trylock(&scheduler->lock) != 0;
    if (scheduler->is_lost) return;
    scheduler->is_lost = scheduler->zmq != NULL;
    for (int i = 0; i < scheduler->pools.count; i++) {
        tr_pool *pool = scheduler->pools.items[i];
        scheduler->is_lost |= !pool->kind->after_fork || !pool->kind->after_fork(pool);
    }
    tr_crew_after_fork(scheduler->crew);
    pthread_mutex_unlock(&scheduler->lock);
}

bool tr_scheduler_is_lost(const tr_scheduler *scheduler) {
    return scheduler->is_lost;
}

void tr_scheduler_own_pool(tr_scheduler *scheduler, tr_pool *pool, const tr_pool_kind *kind) {
    pool->kind = kind;
    pool->scheduler = scheduler;
    atomic_init(&pool->refs, 1);
    pthread_mutex_lock(&scheduler->lock);
    tr_vec_push(&scheduler->pools, pool);
    pthread_mutex_unlock(&scheduler->lock);
}

tr_pool *tr_scheduler_reuse_pool(tr_scheduler *scheduler, const tr_pool_kind *kind,
                                 bool (*claim)(tr_pool *)) {
    tr_pool *found = NULL;
    pthread_mutex_lock(&scheduler->lock);
    for (int i = 0; !found && i < scheduler->pools.count; i++) {
        tr_pool *pool = scheduler->pools.items[i];
        if (pool->kind == kind && claim(pool)) found = pool;
    }
    pthread_mutex_unlock(&scheduler->lock);
    return found;
}

tr_pool *tr_pool_retain(tr_pool *pool) {
    if (pool && pool->kind->close) atomic_fetch_add(&pool->refs, 1);
    return pool;
}

void tr_pool_release(tr_pool *pool) {
    if (pool && pool->kind->close && atomic_fetch_sub(&pool->refs, 1) == 1) pool->kind->close(pool);
}

tr_pool *tr_shared_pool(const tr_scheduler *scheduler) {
    return scheduler->shared;
}

tr_pool *tr_file_pool(const tr_scheduler *scheduler) {
    return scheduler->files;
}

bool tr_scheduler_is_seeded(const tr_scheduler *scheduler) {
    return scheduler->seeded != NULL;
}

uint64_t tr_scheduler_next_number(tr_scheduler *scheduler) {
    return ++scheduler->numbers;
}

tr_scheduler *tr_scheduler_of(const tr_ctx *ctx) {
    return ctx->scheduler;
}

tr_team tr_team_of(const tr_ctx *ctx, int threads) {
    const tr_scheduler *scheduler = ctx->scheduler;
    return (tr_team){scheduler->crew,
                     threads > 0 ? (int)tr_min(threads, scheduler->cores) : scheduler->default_threads};
}

int64_t tr_now(const tr_ctx *ctx) {
    return ctx->scheduler->seeded ? tr_seeded_now(ctx->scheduler->seeded) : tr_monotonic_ns();
}

tr_timer tr_send_at(tr_ctx *ctx, tr_addr to, void *message, int64_t time_ns) {
    const tr_timer timer = ++ctx->scheduler->timers;
    if (message == ctx->handled) tr_keep(ctx);
    if (ctx->scheduler->seeded)
        tr_seeded_add_timer(ctx->scheduler->seeded, timer, to, message, time_ns);
    else
        tr_loop_add_timer(ctx, timer, to, message, time_ns);
    return timer;
}

void tr_cancel_timer(tr_ctx *ctx, tr_timer *timer) {
    if (!*timer) return;
    if (ctx->scheduler->seeded)
        tr_seeded_cancel_timer(ctx->scheduler->seeded, *timer);
    else
        tr_loop_cancel_timer(ctx, *timer);
    *timer = 0;
}

uint64_t tr_entropy(tr_ctx *ctx) {
    uint64_t words[] = {0, ctx->self->id, ++ctx->self->children};
    if (ctx->scheduler->seeded)
        words[0] = tr_seeded_seed(ctx->scheduler->seeded);
    else if (getrandom(words, sizeof words[0], 0) < 0)
        words[0] = (uint64_t)tr_monotonic_ns();
    return tr_hash((tr_bytes){(const char *)words, sizeof words});
}
