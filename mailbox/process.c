/* The scheduler that a process's sessions share. It lives only while something holds it. */
#include "base/block.h"
#include "base/thread.h"
#include "mailbox/internal.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for `shared`, and all schedulers' holders */
static tr_scheduler *shared;

static void before_fork(void) {
    pthread_mutex_lock(&lock);
    if (shared) tr_scheduler_before_fork(shared);
}

static void in_parent(void) {
    pthread_mutex_unlock(&lock);
}

/* The child has none of the threads. It makes a scheduler of its own for new sessions. */
static void in_child(void) {
    if (shared) tr_scheduler_after_fork(shared);
    shared = NULL;
    pthread_mutex_unlock(&lock);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(before_fork, in_parent, in_child);
}

tr_scheduler *tr_scheduler_of_process(void) {
    pthread_mutex_lock(&lock);
    if (shared) {
        shared->holders++;
    } else {
        const char *seed = getenv("TROUPE_SEED");
        shared = seed && *seed ? tr_scheduler_new_seeded(strtoull(seed, NULL, 10)) : tr_scheduler_new();
    }
    tr_scheduler *scheduler = shared;
    pthread_mutex_unlock(&lock);
    return scheduler;
}

void tr_scheduler_share(tr_scheduler *scheduler) {
    pthread_mutex_lock(&lock);
    shared = scheduler;
    pthread_mutex_unlock(&lock);
}

tr_scheduler *tr_scheduler_retain(tr_scheduler *scheduler) {
    pthread_mutex_lock(&lock);
    scheduler->holders++;
    pthread_mutex_unlock(&lock);
    return scheduler;
}

static void *end_scheduler(void *scheduler) {
    tr_scheduler_free(scheduler);
    tr_block_trim();
    return NULL;
}

void tr_scheduler_release(tr_scheduler *scheduler) {
    pthread_mutex_lock(&lock);
    const bool last = --scheduler->holders == 0;
    if (last && scheduler == shared) shared = NULL;
    pthread_mutex_unlock(&lock);
    if (!last || scheduler->is_lost) return;
    /* A callback that closes the last session cannot wait for its own thread. */
    pthread_t reaper;
    if (!tr_current || tr_current->scheduler != scheduler)
        end_scheduler(scheduler);
    else if (tr_thread_start(&reaper, "troupe-end", end_scheduler, scheduler))
        pthread_detach(reaper);
}
