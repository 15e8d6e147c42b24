/* Work that would hold up the loop, such as a load or a large body, and the way back from other threads. */
#pragma once

#include <ev.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>

/* Begins a larger struct, which belongs to the other thread from tr_offload until `finish`. */
typedef struct tr_work {
    void (*run)(struct tr_work *self);    /* on another thread */
    void (*finish)(struct tr_work *self); /* on the loop */
    struct tr_work *next;
} tr_work;

/* Finished work, on its way to the loop. */
typedef struct {
    struct ev_loop *loop;
    ev_async bell;
    tr_work *_Atomic latest;
} tr_completions;

void tr_completions_open(tr_completions *self, struct ev_loop *loop);
/* From any thread, has the loop call `finish`. The loop must outlive every thread that calls this. */
void tr_finish_on_loop(tr_completions *self, tr_work *work);

/* A queue of work. Its threads start when they are needed, and end when they have been idle for a while. */
typedef struct {
    tr_completions *completions;
    const char *name;
    int most_threads;
    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t has_work;
    tr_work *first, *last;
    int queued, threads, idle_threads;
} tr_work_queue;

/* It lasts as long as the process. */
void tr_work_queue_open(tr_work_queue *self, tr_completions *completions, const char *name, int most_threads);
/* If no thread can be had, the caller does the work. `finish` still comes later. */
void tr_offload(tr_work_queue *self, tr_work *work);
