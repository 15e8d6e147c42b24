/* A queue, and the calls that wait on it. All of this runs on the queue's device.
 *
 * Enqueues and closes wait in one line and dequeues in another. Each line is served in order of arrival. */
#pragma once

#include "graph/ops/queues/ring.h"

#include <sys/queue.h>

/* What a node asks of its queue. Nodes that share one must agree. */
typedef struct {
    tr_order order;
    bool pads; /* a batch is as large as its largest element */
    int components;
    tr_dtype *types;
    tr_shape *shapes; /* NULL if any will do */
    int64_t capacity, min_after_dequeue, seed, seed2;
} tr_queue_spec;

typedef TAILQ_HEAD(, tr_queue_request) tr_queue_line;

typedef struct {
    tr_object object;
    char *name;
    tr_queue_spec spec; /* its arrays are owned */
    tr_queue_ring store;
    bool closed;
    tr_queue_line givers, takers;
} tr_queue;

extern const tr_class tr_queue_class;

typedef enum {
    TR_ENQUEUE,
    TR_ENQUEUE_MANY,
    TR_CLOSE,
    TR_DEQUEUE,
    TR_DEQUEUE_MANY,
    TR_DEQUEUE_UP_TO,
} tr_queue_action;

tr_queue *tr_queue_new(const char *name, const tr_queue_spec *spec);
/* Does what a call asks for `count` elements, or parks it until it can be done. Its inputs were checked. */
tr_status *tr_queue_submit(tr_queue *queue, tr_call *call, tr_queue_action action, int64_t count);
/* Checks a dequeue's outputs and its count, and submits it. */
tr_status *tr_queue_dequeue(tr_queue *queue, tr_call *call, tr_queue_action action, int64_t count);
/* Fails unless the queue is what a node asks for. */
tr_status *tr_queue_check_spec(const tr_queue *queue, const tr_queue_spec *asked);
/* Goes on with the calls that wait, after a change to the store or to `closed`. */
void tr_queue_serve(tr_queue *queue);
/* Closes it at once, and fails the calls that wait to enqueue. */
void tr_queue_close_now(tr_queue *queue);

/* The element that a call enqueues: its inputs, or if `row` is not negative that row of each. */
tr_status *tr_element_from_inputs(const tr_call *call, int64_t row, tr_element *out);
/* Makes a call's outputs: each component of these elements, stacked. */
tr_status *tr_output_batch(tr_call *call, const tr_queue_spec *spec, const tr_element *elements, int count);
