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
} tr_store;

/* For one more element. Without this, adding one cannot tell of a lack of memory. */
tr_status *tr_store_make_room(tr_store *store);
/* Both take the element. One that is put back, latest first, leaves before the others if order allows. */
void tr_store_add(tr_store *store, tr_element element);
void tr_store_put_back(tr_store *store, tr_element element);
/* Of a store that is not empty. The caller owns the result. */
tr_element tr_store_take(tr_store *store);
void tr_store_clear(tr_store *store);

void tr_element_free(tr_element element, int components);
