/* The program's threads, while they are inside the scheduler. Each borrows a record that is a pool of one,
 * so that its own step's actors come back to it whoever writes to them. */
#include "base/thread.h"
#include "mailbox/internal.h"

#include <sched.h>
#include <time.h>

enum {
    /* Under a seed nobody else would deliver what a caller leaves behind, but that may be endless. */
    SEEDED_PARTING_MESSAGES = 20000,
    POLL_NS = 50000000, /* sooner than a person notices */
};

typedef struct {
    tr_pool pool;
    tr_ctx ctx;
    tr_ctx *outer; /* the thread's context before it entered */
    uint64_t float_mode;
    tr_msg *first_answer, *last_answer;
    /* Runnable actors from other threads, newest first; CLOSED while no thread has this record. */
    _Alignas(TR_CACHE_LINE) _Atomic(tr_actor *) inbox;
    atomic_int sleeping;
} caller;

static tr_actor closed_mark;
#define CLOSED (&closed_mark)

/* The record that this thread had last, which is probably free and in its cache. */
static _Thread_local struct {
    uint64_t scheduler;
    caller *record;
} favourite;

static caller *caller_of(tr_ctx *ctx) {
    return (caller *)((char *)ctx - offsetof(caller, ctx));
}

static bool caller_push(tr_pool *pool, tr_actor *actor) {
    caller *self = (caller *)pool;
    tr_actor *head = atomic_load(&self->inbox);
    do {
        if (head == CLOSED) return false;
        actor->next = head;
    } while (!atomic_compare_exchange_weak(&self->inbox, &head, actor));
    /* Either we see `sleeping`, or the sleeper sees the inbox: all four accesses are sequential. */
    if (atomic_load(&self->sleeping) && atomic_exchange(&self->sleeping, 0))
        tr_futex_wake(&self->sleeping, 1);
    return true;
}

static void caller_destroy(tr_pool *pool) {
    for (tr_msg *answer; (answer = tr_take(&((caller *)pool)->ctx));) tr_msg_free(answer);
    free(pool);
}

static bool is_unused(tr_pool *pool) {
    return atomic_load(&((caller *)pool)->inbox) == CLOSED;
}

static const tr_pool_kind caller_kind = {
    .push = caller_push, .destroy = caller_destroy, .after_fork = is_unused};

static void keep_answer(void *state, void *message, tr_ctx *ctx) {
    caller *self = state;
    tr_msg *answer = message;
    tr_keep(ctx);
    answer->next = NULL;
    *(self->first_answer ? &self->last_answer->next : &self->first_answer) = answer;
    self->last_answer = answer;
}

static const tr_behaviour caller_behaviour = {"caller", (const tr_handler[]){{.handle = keep_answer}}, NULL};

static bool claim(tr_pool *pool) {
    tr_actor *closed = CLOSED;
    return atomic_compare_exchange_strong(&((caller *)pool)->inbox, &closed, NULL);
}

static caller *find_record(tr_scheduler *scheduler) {
    caller *self = (caller *)tr_scheduler_reuse_pool(scheduler, &caller_kind, claim);
    if (self) return self;
    self = tr_alloc_lines(sizeof *self);
    *self = (caller){.ctx = {.scheduler = scheduler, .ring = tr_recorder_add_ring(scheduler->recorder)}};
    tr_scheduler_own_pool(scheduler, &self->pool, &caller_kind);
    self->ctx.self = tr_root_actor(scheduler, &caller_behaviour, self, &self->pool);
    return self;
}

tr_ctx *tr_enter(tr_scheduler *scheduler) {
    if (favourite.scheduler != scheduler->serial || !claim(&favourite.record->pool)) {
        favourite.record = find_record(scheduler);
        favourite.scheduler = scheduler->serial;
    }
    caller *self = favourite.record;
    self->outer = tr_current;
    self->float_mode = tr_flush_denormals();
    self->ctx.pool = scheduler->seeded ? NULL : &self->pool;
    self->ctx.runs_unbound = !scheduler->seeded;
    self->ctx.shares_bound = true;
    tr_ring_forget_time(self->ctx.ring);
    return tr_current = &self->ctx;
}

/* Moves the inbox to the line, oldest first. */
static void empty_inbox(caller *self) {
    tr_actor *oldest = NULL;
    for (tr_actor *actor = atomic_exchange(&self->inbox, NULL), *older; actor; actor = older) {
        older = actor->next;
        actor->next = oldest;
        oldest = actor;
    }
    for (tr_actor *actor = oldest, *newer; actor; actor = newer) {
        newer = actor->next;
        tr_line_push(&self->ctx.bound, actor);
    }
}

static void close_record(caller *self) {
    tr_ctx *ctx = &self->ctx;
    tr_scheduler *scheduler = ctx->scheduler;
    tr_current = self->outer;
    tr_restore_denormals(self->float_mode);
    for (tr_actor *actor; (actor = tr_line_pop(&ctx->unbound));) tr_hand_over(scheduler, actor);
    /* From the exchange on, the record may be another thread's. */
    tr_actor *left[] = {ctx->bound.first, NULL};
    ctx->bound.first = NULL;
    left[1] = atomic_exchange(&self->inbox, CLOSED);
    for (size_t i = 0; i < TR_COUNT(left); i++) {
        for (tr_actor *actor = left[i], *next; actor; actor = next) {
            next = actor->next;
            tr_hand_over(scheduler, actor);
        }
    }
}

void tr_leave(tr_ctx *ctx) {
    caller *self = caller_of(ctx);
    if (ctx->scheduler->seeded && !self->outer) tr_seeded_settle(ctx, SEEDED_PARTING_MESSAGES);
    for (int turn = 0; turn < TR_PARTING_TURNS && ctx->unbound.first; turn++)
        tr_run_turn(ctx, tr_line_pop(&ctx->unbound), TR_TURN_MESSAGES);
    close_record(self);
}

static void wait_for_inbox(caller *self, bool polls) {
    tr_ring_forget_time(self->ctx.ring);
    if (self->ctx.has_woken_loop) sched_yield();
    tr_spin spin = {.patience_ns = self->ctx.has_woken_loop ? 0 : TR_CALLER_PATIENCE_NS};
    self->ctx.has_woken_loop = false;
    while (tr_spin_on(&spin, TR_SPIN_NS))
        if (atomic_load_explicit(&self->inbox, memory_order_relaxed)) return;
    atomic_store(&self->sleeping, 1);
    if (!atomic_load(&self->inbox)) {
        if (polls)
            tr_futex_wait_for(&self->sleeping, 1, POLL_NS);
        else
            tr_futex_wait(&self->sleeping, 1);
    }
    atomic_store(&self->sleeping, 0);
}

typedef struct {
    const caller *who;
    int64_t end_ns; /* 0 for never */
} vigil;

static int64_t coarse_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

static bool is_over(void *context) {
    const vigil *self = context;
    return self->who->first_answer || (self->end_ns && coarse_now() >= self->end_ns);
}

static void *await_until(tr_ctx *ctx, int64_t end_ns) {
    caller *self = caller_of(ctx);
    vigil wait = {self, end_ns};
    if (self->outer) tr_share_work(self->outer);
    if (ctx->scheduler->seeded) tr_seeded_run_until(ctx, is_over, &wait);
    while (!is_over(&wait)) {
        if (atomic_load_explicit(&self->inbox, memory_order_relaxed)) empty_inbox(self);
        /* The answer goes first: a busy session could otherwise keep this thread for ever. */
        const bool answered = ctx->bound.first == ctx->self;
        tr_actor *actor = answered ? tr_line_pop(&ctx->bound) : tr_next_runnable(ctx);
        if (actor)
            tr_run_turn(ctx, actor, TR_TURN_MESSAGES);
        else
            wait_for_inbox(self, end_ns != 0);
    }
    return tr_take(ctx);
}

void *tr_await(tr_ctx *ctx) {
    return await_until(ctx, 0);
}

void *tr_await_polling(tr_ctx *ctx, void (*poll)(void *context), void *context) {
    void *answer;
    while (!(answer = await_until(ctx, coarse_now() + POLL_NS))) {
        tr_restore_denormals(caller_of(ctx)->float_mode);
        poll(context);
        tr_flush_denormals();
    }
    return answer;
}

void tr_await_idle(tr_addr actor) {
    enum {
        MOST_ROUNDS = 48 /* a few short turns */
    };
    __builtin_prefetch(actor.actor, 1); /* a send follows, and one trip between cores serves both */
    for (tr_spin spin = {0};
         spin.rounds < MOST_ROUNDS && atomic_load_explicit(&actor.actor->mailbox, memory_order_relaxed);)
        tr_spin_on(&spin, TR_SPIN_NS);
}

void *tr_take(tr_ctx *ctx) {
    caller *self = caller_of(ctx);
    tr_msg *answer = self->first_answer;
    if (answer) self->first_answer = answer->next;
    return answer;
}

void tr_settle(tr_ctx *ctx) {
    tr_seeded_settle(ctx, INT64_MAX);
}

tr_pool *tr_caller_pool(tr_ctx *ctx, bool exclusive) {
    ctx->shares_bound = !exclusive;
    return &caller_of(ctx)->pool;
}

void tr_post(tr_scheduler *scheduler, tr_addr to, void *message) {
    if (tr_current && tr_current->scheduler == scheduler) {
        tr_send(tr_current, to, message);
        return;
    }
    tr_ctx *ctx = tr_enter(scheduler);
    tr_send(ctx, to, message);
    close_record(caller_of(ctx));
}

void tr_post_stop(tr_scheduler *scheduler, tr_addr actor) {
    tr_post(scheduler, actor, tr_msg_new(&tr_stop_type, 0, 0));
}

void tr_run_as_pool(tr_pool *pool, tr_actor *actor) {
    tr_ctx *ctx = tr_enter(pool->scheduler);
    ctx->pool = pool;
    ctx->shares_bound = false;
    for (; actor; actor = tr_next_runnable(ctx)) tr_run_turn(ctx, actor, TR_TURN_MESSAGES);
    close_record(caller_of(ctx));
}
