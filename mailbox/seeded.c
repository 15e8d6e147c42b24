/* The seeded scheduler: one message at a time, to an actor that a generator picks. With one calling thread
 * a run repeats exactly. Several take turns, and their own timing then matters too. */
#include "mailbox/internal.h"

/* The virtual clock's pace. Busy actors must not keep a deadline from coming. */
enum {
    NS_A_MESSAGE = 2000
};

typedef struct {
    int64_t time_ns;
    tr_addr to;
    tr_msg *message;
    tr_timer id;
} timer;

typedef struct tr_seeded {
    uint64_t seed;
    pthread_mutex_t lock; /* for the rest */
    pthread_cond_t changed;
    bool busy; /* some caller is delivering a message */
    uint64_t random;
    int64_t now;
    TR_VEC(tr_actor *) runnable;
    TR_VEC(timer) timers; /* latest first */
} seeded;

seeded *tr_seeded_new(uint64_t seed) {
    seeded *self = tr_alloc(sizeof *self);
    self->seed = self->random = seed;
    pthread_mutex_init(&self->lock, NULL);
    pthread_cond_init(&self->changed, NULL);
    return self;
}

void tr_seeded_free(seeded *self) {
    for (int i = 0; i < self->timers.count; i++) tr_msg_free(self->timers.items[i].message);
    tr_vec_free(&self->timers);
    tr_vec_free(&self->runnable);
    pthread_mutex_destroy(&self->lock);
    pthread_cond_destroy(&self->changed);
    free(self);
}

uint64_t tr_seeded_seed(const seeded *self) {
    return self->seed;
}

int64_t tr_seeded_now(seeded *self) {
    pthread_mutex_lock(&self->lock);
    const int64_t now = self->now;
    pthread_mutex_unlock(&self->lock);
    return now;
}

void tr_seeded_push(seeded *self, tr_actor *actor) {
    pthread_mutex_lock(&self->lock);
    tr_vec_push(&self->runnable, actor);
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void tr_seeded_add_timer(seeded *self, tr_timer id, tr_addr to, tr_msg *message, int64_t time_ns) {
    const timer added = {time_ns, to, message, id};
    pthread_mutex_lock(&self->lock);
    tr_vec_push(&self->timers, added);
    int at = self->timers.count - 1;
    for (; at > 0 && self->timers.items[at - 1].time_ns <= time_ns; at--)
        self->timers.items[at] = self->timers.items[at - 1];
    self->timers.items[at] = added;
    pthread_cond_broadcast(&self->changed);
    pthread_mutex_unlock(&self->lock);
}

void tr_seeded_cancel_timer(seeded *self, tr_timer id) {
    tr_msg *message = NULL;
    pthread_mutex_lock(&self->lock);
    timer *timers = self->timers.items;
    int at = 0;
    while (at < self->timers.count && timers[at].id != id) at++;
    if (at < self->timers.count) {
        message = timers[at].message;
        memmove(&timers[at], &timers[at + 1], (size_t)(--self->timers.count - at) * sizeof *timers);
    }
    pthread_mutex_unlock(&self->lock);
    tr_msg_free(message);
}

static tr_actor *pick(seeded *self) {
    self->random = self->random * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    tr_actor **picked = &self->runnable.items[(self->random >> 32) * (uint64_t)self->runnable.count >> 32];
    tr_actor *actor = *picked;
    *picked = self->runnable.items[--self->runnable.count];
    return actor;
}

/* Called with the lock, which it lets go meanwhile. False if there was nothing to do. */
static bool deliver_one(seeded *self, tr_ctx *ctx, bool skip_ahead) {
    const timer *soonest = self->timers.count ? &self->timers.items[self->timers.count - 1] : NULL;
    if (soonest && skip_ahead && !self->runnable.count) self->now = tr_max(self->now, soonest->time_ns);
    const bool due = soonest && soonest->time_ns <= self->now;
    if (!due && !self->runnable.count) return false;
    const timer fired = due ? self->timers.items[--self->timers.count] : (timer){0};
    tr_actor *actor = due ? NULL : pick(self);
    if (!ctx->scheduler->gate) self->now += NS_A_MESSAGE;
    self->busy = true;
    pthread_mutex_unlock(&self->lock);
    if (due)
        tr_send(ctx, fired.to, fired.message);
    else
        tr_run_turn(ctx, actor, 1);
    pthread_mutex_lock(&self->lock);
    self->busy = false;
    pthread_cond_broadcast(&self->changed);
    return true;
}

void tr_seeded_run_until(tr_ctx *ctx, bool (*done)(void *context), void *context) {
    seeded *self = ctx->scheduler->seeded;
    pthread_mutex_lock(&self->lock);
    while (self->busy || !done(context))
        if (self->busy || !deliver_one(self, ctx, true)) pthread_cond_wait(&self->changed, &self->lock);
    pthread_mutex_unlock(&self->lock);
}

void tr_seeded_settle(tr_ctx *ctx, int64_t most) {
    seeded *self = ctx->scheduler->seeded;
    pthread_mutex_lock(&self->lock);
    for (; most > 0; most--) {
        while (self->busy) pthread_cond_wait(&self->changed, &self->lock);
        if (!deliver_one(self, ctx, false)) break;
    }
    pthread_mutex_unlock(&self->lock);
}
