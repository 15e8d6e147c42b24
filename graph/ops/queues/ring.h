/* A queue's elements, and the order in which they leave. */
#pragma once

#include "graph/ops/random/philox.h"

typedef enum {
    TR_FIRST_IN,
    TR_LOWEST_FIRST, /* by the first component, an int64 scalar */
    TR_AT_RANDOM,
} tr_order;

/* Its components, owned, in an array from malloc. */
typedef tr_tensor **tr_element;

typedef struct {
    tr_order order;
    int components;
    tr_philox random;
    tr_element *ring;
    int64_t first, count, capacity;
} tr_queue_ring;

/* For one more element. Without this, adding one cannot tell of a lack of memory. */
tr_status *tr_queue_ring_make_room(tr_queue_ring *store);
/* Both take the element. One that is put back, latest first, leaves before the others if order allows. */
void tr_queue_ring_add(tr_queue_ring *store, tr_element element);
void tr_queue_ring_put_back(tr_queue_ring *store, tr_element element);
/* Of a store that is not empty. The caller owns the result. */
tr_element tr_queue_ring_take(tr_queue_ring *store);
void tr_queue_ring_clear(tr_queue_ring *store);

void tr_element_free(tr_element element, int components);
