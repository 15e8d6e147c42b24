#include "mailbox/loop.h"

#include "base/thread.h"
#include "mailbox/internal.h"
#include "mailbox/machine.h"

#include <ev.h>

/* A request to send a message later. While it waits, it is in the loop's table. */
typedef struct {
    tr_msg header;
    tr_addr to;
    tr_msg *message;
    int64_t time_ns;
    ev_timer watcher;
    tr_timer id;
} timer;

typedef struct tr_loop {
    tr_pool pool;
    pthread_t thread;
    tr_addr clock; /* takes the timers, and is the sender of what watchers send */
    struct ev_loop *events;
    ev_async wake;

    pthread_mutex_t in_use; /* for `events` and these. The loop's thread lets go of it only to sleep */
    tr_ctx ctx;
    ev_prepare before_sleep;
    tr_table timers; /* by id */

    pthread_mutex_t lock; /* for the rest */
    tr_line line;
    bool closed;
} loop;

static void clear_timer(void *message) {
    tr_msg_free(((timer *)message)->message);
}

static const tr_msg_type timer_type = {"timer", sizeof(timer), clear_timer};
static const tr_msg_type cancel_type = {"cancel timer", sizeof(timer), NULL};

static void drop_timer(loop *self, tr_timer id) {
    timer *dropped = tr_table_remove(&self->timers, tr_id_key(&id));
    if (dropped) ev_timer_stop(self->events, &dropped->watcher);
    tr_msg_free(dropped);
}

static void fire(struct ev_loop *events, ev_timer *watcher, int flags) {
    (void)flags;
    timer *fired = watcher->data;
    tr_send(tr_loop_ctx(events), fired->to, fired->message);
    fired->message = NULL;
    drop_timer(ev_userdata(events), fired->id);
}

static void start_timer(void *state, void *message, tr_ctx *ctx) {
    loop *self = state;
    timer *started = message;
    tr_keep(ctx);
    tr_table_put(&self->timers, tr_id_key(&started->id), started);
    const double delay = 1e-9 * (double)(started->time_ns - tr_monotonic_ns());
    ev_now_update(self->events);
    ev_timer_init(&started->watcher, fire, delay, 0);
    started->watcher.data = started;
    ev_timer_start(self->events, &started->watcher);
}

static void cancel_timer(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    drop_timer(state, ((timer *)message)->id);
}

static const tr_handler handlers[] = {{&timer_type, start_timer}, {&cancel_type, cancel_timer}, {0}};
static const tr_behaviour clock_behaviour = {"event loop", handlers, NULL};

static void take_work(struct ev_loop *events, ev_async *watcher, int flags) {
    (void)watcher, (void)flags;
    loop *self = ev_userdata(events);
    pthread_mutex_lock(&self->lock);
    for (tr_actor *actor; (actor = tr_line_pop(&self->line));) tr_line_push(&self->ctx.bound, actor);
    if (self->closed) ev_break(events, EVBREAK_ALL);
    pthread_mutex_unlock(&self->lock);
}

static void run_actors(struct ev_loop *events, ev_prepare *watcher, int flags) {
    (void)watcher, (void)flags;
    tr_ctx *ctx = tr_loop_ctx(events);
    for (tr_actor *actor; (actor = tr_next_runnable(ctx));) tr_run_turn(ctx, actor, TR_TURN_MESSAGES);
}

static void lend(struct ev_loop *events) {
    pthread_mutex_unlock(&((loop *)ev_userdata(events))->in_use);
}

static void reclaim(struct ev_loop *events) {
    pthread_mutex_lock(&((loop *)ev_userdata(events))->in_use);
}

static void *run_loop(void *argument) {
    loop *self = argument;
    pthread_mutex_lock(&self->lock);
    pthread_mutex_unlock(&self->lock);
    tr_current = &self->ctx;
    tr_flush_denormals();
    reclaim(self->events);
    ev_run(self->events, 0);
    lend(self->events);
    tr_current = NULL;
    return NULL;
}

static bool has_light_message(const tr_actor *actor) {
    return actor->queue && actor->behaviour->is_light && actor->behaviour->is_light(actor->queue);
}

/* What is not light, of all that follows, is left to the loop's thread. */
static bool try_to_borrow(loop *self, tr_actor *actor) {
    tr_ctx *borrower = tr_current;
    if (!borrower || !borrower->may_borrow_loop || !has_light_message(actor) ||
        pthread_mutex_trylock(&self->in_use))
        return false;
    tr_ctx *ctx = tr_current = tr_loop_ctx(self->events);
    tr_line_push(&ctx->bound, actor);
    while (ctx->bound.first && has_light_message(ctx->bound.first))
        tr_run_turn(ctx, tr_line_pop(&ctx->bound), 1);
    ev_invoke_pending(self->events);
    if (ctx->bound.first) tr_loop_wake(self->events);
    tr_current = borrower;
    lend(self->events);
    return true;
}

static bool loop_push(tr_pool *pool, tr_actor *actor) {
    loop *self = (loop *)pool;
    if (try_to_borrow(self, actor)) return true;
    pthread_mutex_lock(&self->lock);
    const bool open = !self->closed;
    if (open) tr_line_push(&self->line, actor);
    pthread_mutex_unlock(&self->lock);
    if (open) ev_async_send(self->events, &self->wake);
    if (tr_current) tr_current->has_woken_loop = true;
    return open;
}

static void loop_join(tr_pool *pool) {
    loop *self = (loop *)pool;
    pthread_mutex_lock(&self->lock);
    self->closed = true;
    pthread_mutex_unlock(&self->lock);
    ev_async_send(self->events, &self->wake);
    pthread_join(self->thread, NULL);
}

static void loop_destroy(tr_pool *pool) {
    loop *self = (loop *)pool;
    ev_loop_destroy(self->events);
    for (int i = 0; i < self->timers.count; i++) tr_msg_free(self->timers.entries[i].value);
    tr_table_free(&self->timers);
    pthread_mutex_destroy(&self->lock);
    pthread_mutex_destroy(&self->in_use);
    free(self);
}

static const tr_pool_kind loop_kind = {.push = loop_push, .join = loop_join, .destroy = loop_destroy};

static tr_status *start_loop(tr_scheduler *scheduler) {
    TR_TRY(tr_check_room_for_sockets());
    struct ev_loop *events = ev_loop_new(EVFLAG_NOENV | EVFLAG_NOSIGMASK);
    if (!events) return tr_error(TR_RESOURCE_EXHAUSTED, "no event loop can be made");
    loop *self = tr_alloc(sizeof *self);
    self->events = events;
    pthread_mutex_init(&self->lock, NULL);
    pthread_mutex_init(&self->in_use, NULL);
    ev_set_userdata(events, self);
    ev_set_loop_release_cb(events, lend, reclaim);
    ev_async_init(&self->wake, take_work);
    ev_async_start(events, &self->wake);
    ev_prepare_init(&self->before_sleep, run_actors);
    ev_prepare_start(events, &self->before_sleep);
    pthread_mutex_lock(&self->lock); /* holds the thread back until its context is whole */
    const bool started = tr_thread_start(&self->thread, "troupe-loop", run_loop, self);
    if (started) {
        tr_scheduler_own_pool(scheduler, &self->pool, &loop_kind);
        tr_actor *clock = tr_root_actor(scheduler, &clock_behaviour, self, &self->pool);
        self->clock = (tr_addr){clock, clock->id};
        self->ctx = (tr_ctx){.scheduler = scheduler,
                             .pool = &self->pool,
                             .self = clock,
                             .ring = tr_recorder_add_ring(scheduler->recorder)};
        scheduler->loop = self;
    }
    pthread_mutex_unlock(&self->lock);
    if (started) return NULL;
    loop_destroy(&self->pool);
    return tr_error(TR_RESOURCE_EXHAUSTED, "no thread can be started");
}

tr_status *tr_loop_start(tr_scheduler *scheduler) {
    static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
    if (scheduler->loop || scheduler->seeded) return NULL;
    pthread_mutex_lock(&starting);
    tr_status *status = scheduler->loop ? NULL : start_loop(scheduler);
    pthread_mutex_unlock(&starting);
    return tr_status_wrap(status, "starting the thread of timers and sockets");
}

tr_pool *tr_loop_pool(tr_scheduler *scheduler) {
    return (tr_pool *)atomic_load(&scheduler->loop);
}

void tr_loop_add_timer(tr_ctx *ctx, tr_timer id, tr_addr to, tr_msg *message, int64_t time_ns) {
    timer *request = tr_msg_new(&timer_type, message->step, 0);
    request->id = id;
    request->to = to;
    request->message = message;
    request->time_ns = time_ns;
    tr_send(ctx, ((loop *)tr_loop_pool(ctx->scheduler))->clock, request);
}

void tr_loop_cancel_timer(tr_ctx *ctx, tr_timer id) {
    timer *request = tr_msg_new(&cancel_type, 0, 0);
    request->id = id;
    tr_send(ctx, ((loop *)tr_loop_pool(ctx->scheduler))->clock, request);
}

struct ev_loop *tr_loop_of(const tr_ctx *ctx) {
    return ((const loop *)ctx->pool)->events;
}

void tr_loop_wake(struct ev_loop *events) {
    ev_async_send(events, &((loop *)ev_userdata(events))->wake);
}

tr_ctx *tr_loop_ctx(struct ev_loop *events) {
    tr_ctx *ctx = &((loop *)ev_userdata(events))->ctx;
    tr_ring_forget_time(ctx->ring);
    return ctx;
}
