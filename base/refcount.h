/* The count of an immutable value's owners. A new value has one. */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>

typedef atomic_int tr_refcount;

/* Counting an owner does not change the value, so it may be const. */
static inline void tr_ref(const tr_refcount *count) {
    atomic_fetch_add_explicit((tr_refcount *)count, 1, memory_order_relaxed);
}

/* The acquire pairs with the release in tr_unref: the former owners' reads are over. */
static inline bool tr_is_sole_owner(const tr_refcount *count) {
    return atomic_load_explicit((tr_refcount *)count, memory_order_acquire) == 1;
}

/* True for the last owner, who must free the value. */
static inline bool tr_unref(const tr_refcount *count) {
    return tr_is_sole_owner(count) ||
           atomic_fetch_sub_explicit((tr_refcount *)count, 1, memory_order_acq_rel) == 1;
}
