#include "graph/ops/queues/ring.h"

#include "base/headroom.h"
#include "base/heap.h"
#include "base/memory.h"

/* The capacity is a power of two. Only a first-in store moves `first`; a lowest-first one is a heap. */
static tr_element *at(const tr_queue_ring *store, int64_t index) {
    return &store->ring[(store->first + index) & (store->capacity - 1)];
}

static void make_room(tr_queue_ring *store) {
    if (store->count < store->capacity) return;
    const int64_t capacity = tr_max(8, 2 * store->capacity);
    tr_element *ring = tr_alloc_array((size_t)capacity, sizeof *ring);
    for (int64_t i = 0; i < store->count; i++) ring[i] = *at(store, i);
    free(store->ring);
    store->ring = ring;
    store->first = 0;
    store->capacity = capacity;
}

static bool leaves_sooner(const void *a, const void *b) {
    return tr_int_at((*(const tr_element *)a)[0], 0) < tr_int_at((*(const tr_element *)b)[0], 0);
}

static void rise(tr_element *heap, int64_t hole, tr_element element) {
    tr_heap_rise((tr_heap){heap, sizeof element, leaves_sooner}, hole, &element);
}

/* The hole sinks to a leaf, and the element that was last rises from there. With tr_heap_sink, equals would
 * leave in another order. */
static tr_element take_lowest(tr_element *heap, int64_t others) {
    tr_element lowest = heap[0];
    int64_t hole = 0;
    for (int64_t child = 1; child < others; hole = child, child = 2 * child + 1) {
        if (child + 1 < others && !leaves_sooner(&heap[child], &heap[child + 1])) child++;
        heap[hole] = heap[child];
    }
    rise(heap, hole, heap[others]);
    return lowest;
}

tr_status *tr_queue_ring_make_room(tr_queue_ring *store) {
    const int64_t growth = store->count < store->capacity ? 0 : 2 * store->capacity;
    TR_TRY(tr_need_memory((size_t)growth * sizeof(tr_element), "more elements in the queue"));
    make_room(store);
    return NULL;
}

void tr_queue_ring_add(tr_queue_ring *store, tr_element element) {
    make_room(store);
    if (store->order == TR_LOWEST_FIRST)
        rise(store->ring, store->count++, element);
    else
        *at(store, store->count++) = element;
}

void tr_queue_ring_put_back(tr_queue_ring *store, tr_element element) {
    if (store->order != TR_FIRST_IN) {
        tr_queue_ring_add(store, element);
        return;
    }
    make_room(store);
    store->first--;
    store->count++;
    *at(store, 0) = element;
}

tr_element tr_queue_ring_take(tr_queue_ring *store) {
    const int64_t others = --store->count;
    if (store->order == TR_LOWEST_FIRST) return take_lowest(store->ring, others);
    if (store->order == TR_FIRST_IN) {
        store->first++;
        return *at(store, -1);
    }
    tr_element *chosen = at(store, tr_philox_word(&store->random) % (others + 1)), element = *chosen;
    *chosen = *at(store, others);
    return element;
}

void tr_queue_ring_clear(tr_queue_ring *store) {
    while (store->count > 0) tr_element_free(*at(store, --store->count), store->components);
    free(store->ring);
    store->ring = NULL;
    store->capacity = 0;
}

void tr_element_free(tr_element element, int components) {
    tr_tensors_release(element, components);
    free(element);
}
