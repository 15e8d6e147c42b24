/* A counted value of some class: what an element of a variant or resource tensor points to. */
#pragma once

#include "base/refcount.h"

#include <stddef.h>

typedef struct tr_object tr_object;

typedef struct {
    const char *name; /* for messages: "tensor list" */
    size_t size;      /* of the struct that begins with the tr_object */
    /* Optional. Releases what the object holds, on whichever thread drops the last reference. */
    void (*clear)(tr_object *self);
} tr_class;

struct tr_object {
    tr_refcount refs;
    const tr_class *class;
};

/* Zeroed, but for its header. */
void *tr_object_new(const tr_class *class) __attribute__((returns_nonnull));
/* Both accept NULL. */
void *tr_object_retain(const void *object);
void tr_object_release(const void *object);

/* The object if it is of that class, else NULL. */
static inline void *tr_object_as(const tr_object *object, const tr_class *class) {
    return object && object->class == class ? (void *)object : NULL;
}
