#include "cli/serve/offload.h"

#include "base/thread.h"

#include <time.h>

enum {
    IDLE_SECONDS = 10
};

static void finish_all(struct ev_loop *loop, ev_async *bell, int events) {
    (void)loop, (void)events;
    tr_completions *self = bell->data;
    tr_work *oldest = NULL;
    for (tr_work *work = atomic_exchange(&self->latest, NULL), *next; work; work = next) {
        next = work->next;
        work->next = oldest;
        oldest = work;
    }
    for (tr_work *work = oldest, *next; work; work = next) {
        next = work->next;
        work->finish(work);
    }
}

void tr_completions_open(tr_completions *self, struct ev_loop *loop) {
    self->loop = loop;
    ev_async_init(&self->bell, finish_all);
    self->bell.data = self;
    ev_async_start(loop, &self->bell);
}

void tr_finish_on_loop(tr_completions *self, tr_work *work) {
    work->next = atomic_load(&self->latest);
    while (!atomic_compare_exchange_weak(&self->latest, &work->next, work)) {
    }
    ev_async_send(self->loop, &self->bell);
}

/* With the lock held. NULL if none has come in time. */
static tr_work *await_work(tr_work_queue *self) {
    const struct timespec until = {time(NULL) + IDLE_SECONDS};
    self->idle_threads++;
    while (!self->first && pthread_cond_timedwait(&self->has_work, &self->lock, &until) == 0) {
    }
    self->idle_threads--;
    tr_work *work = self->first;
    if (!work) return NULL;
    self->first = work->next;
    self->queued--;
    return work;
}

static void *work_until_idle(void *queue) {
    tr_work_queue *self = queue;
    pthread_mutex_lock(&self->lock);
    for (tr_work *work; (work = await_work(self));) {
        pthread_mutex_unlock(&self->lock);
        work->run(work);
        tr_finish_on_loop(self->completions, work);
        pthread_mutex_lock(&self->lock);
    }
    self->threads--;
    pthread_mutex_unlock(&self->lock);
    return NULL;
}

void tr_work_queue_open(tr_work_queue *self, tr_completions *completions, const char *name,
                        int most_threads) {
    *self =
        (tr_work_queue){completions, name, most_threads, PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};
}

void tr_offload(tr_work_queue *self, tr_work *work) {
    pthread_t thread;
    pthread_mutex_lock(&self->lock);
    if (self->queued >= self->idle_threads && self->threads < self->most_threads &&
        tr_thread_start(&thread, self->name, work_until_idle, self)) {
        pthread_detach(thread);
        self->threads++;
    }
    const bool is_queued = self->threads > 0;
    if (is_queued) {
        work->next = NULL;
        *(self->first ? &self->last->next : &self->first) = work;
        self->last = work;
        self->queued++;
    }
    pthread_mutex_unlock(&self->lock);
    if (is_queued) {
        pthread_cond_signal(&self->has_work);
    } else {
        work->run(work);
        tr_finish_on_loop(self->completions, work);
    }
}
