#include "api/tf/cancellation.h"

#include "actors/session/session.h"
#include "mailbox/scheduler.h"

#include <pthread.h>

struct troupe_cancellation {
    tr_object object; /* the program holds it, and so does each subscription */
    uint64_t id;
    void (*poll)(void *context);
    void *poll_context;
    /* For the rest. A request is sent under it, so that no "cancel" overtakes that. It is recursive, as a
     * process that can start no thread answers within the send. */
    pthread_mutex_t lock;
    bool is_cancelled;
    LIST_HEAD(, tr_subscription) subscriptions;
};

static const tr_class cancellation_class = {"cancellation", sizeof(troupe_cancellation), NULL};

troupe_cancellation *troupe_cancellation_new(void) {
    static atomic_ullong made;
    troupe_cancellation *self = tr_object_new(&cancellation_class);
    self->id = ++made;
    self->lock = (pthread_mutex_t)PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
    return self;
}

void troupe_cancellation_delete(troupe_cancellation *cancellation) {
    tr_object_release(cancellation);
}

void troupe_cancellation_set_poll(troupe_cancellation *cancellation, void (*poll)(void *context),
                                  void *context) {
    if (!cancellation) return;
    cancellation->poll = poll;
    cancellation->poll_context = context;
}

void *tr_await_cancellable(tr_ctx *ctx, const troupe_cancellation *self) {
    return self && self->poll ? tr_await_polling(ctx, self->poll, self->poll_context) : tr_await(ctx);
}

void troupe_cancel(troupe_cancellation *cancellation) {
    if (!cancellation) return;
    pthread_mutex_lock(&cancellation->lock);
    cancellation->is_cancelled = true;
    for (tr_subscription *each; (each = LIST_FIRST(&cancellation->subscriptions));) {
        LIST_REMOVE(each, link);
        tr_scheduler *scheduler = each->scheduler;
        each->scheduler = NULL;
        tr_post(scheduler, each->actor, tr_cancel_new(cancellation->id));
    }
    pthread_mutex_unlock(&cancellation->lock);
}

void tr_send_cancellable(tr_ctx *ctx, tr_addr actor, tr_run *run, troupe_cancellation *cancellation,
                         tr_subscription *out) {
    *out = (tr_subscription){cancellation};
    if (!cancellation) {
        tr_send(ctx, actor, run);
        return;
    }
    tr_object_retain(cancellation);
    run->cancellation = cancellation->id;
    pthread_mutex_lock(&cancellation->lock);
    if (cancellation->is_cancelled) {
        tr_run_conclude(ctx, run, tr_cancelled_failure());
    } else {
        *out = (tr_subscription){cancellation, tr_scheduler_of(ctx), actor};
        LIST_INSERT_HEAD(&cancellation->subscriptions, out, link);
        tr_send(ctx, actor, run);
    }
    pthread_mutex_unlock(&cancellation->lock);
}

void tr_unsubscribe(tr_subscription *self) {
    if (!self->cancellation) return;
    pthread_mutex_lock(&self->cancellation->lock);
    if (self->scheduler) LIST_REMOVE(self, link);
    pthread_mutex_unlock(&self->cancellation->lock);
    tr_object_release(self->cancellation);
}
