/* Counted, dense, row-major tensors. One that is shared is immutable; see tr_tensor_is_unique. */
#pragma once

#include "base/dtype.h"
#include "base/object.h"
#include "base/shape.h"
#include "base/tstring.h"

typedef struct tr_tensor {
    tr_refcount refs;
    tr_dtype dtype;
    int64_t count; /* of elements */
    void *data;    /* never NULL; 64-byte aligned if it is in this tensor's own block */
    /* Who owns `data`: another tensor, a foreign buffer, or (both NULL) this tensor's own block. */
    struct tr_tensor *base;
    struct tr_foreign_buffer *foreign;
    size_t block_size;
    bool lent; /* a program can still write to `data`; see tr_tensor_keep */
    tr_shape shape;
} tr_tensor;

/* Numbers are left unset; strings are empty and objects NULL. Fails for an unknown or negative size, or
 * with RESOURCE_EXHAUSTED. The product of any of the non-zero sizes fits an int64_t. */
tr_status *tr_tensor_new(tr_dtype dtype, const tr_shape *shape, tr_tensor **out);
tr_status *tr_tensor_zeros(tr_dtype dtype, const tr_shape *shape, tr_tensor **out);
/* With a copy of `elements`. */
tr_status *tr_tensor_from(tr_dtype dtype, const tr_shape *shape, const void *elements, tr_tensor **out);
tr_status *tr_tensor_copy(const tr_tensor *tensor, tr_tensor **out);

/* For a small tensor of numbers, and so without checks: one of the same shape, with its numbers unset. */
tr_tensor *tr_small_tensor_like(const tr_tensor *like, tr_dtype dtype);

/* Scalars cannot fail. */
tr_tensor *tr_scalar(tr_dtype dtype, const void *element);
tr_tensor *tr_scalar_int(tr_dtype dtype, int64_t value); /* of any numeric type, or bool */
tr_tensor *tr_scalar_string(tr_bytes value);
tr_tensor *tr_scalar_object(tr_dtype dtype, void *object); /* takes the reference */

/* Shares the elements from `offset` on, under another shape; fails unless they are there. */
tr_status *tr_tensor_view(const tr_tensor *tensor, int64_t offset, const tr_shape *shape, tr_tensor **out);
/* Over memory that someone else owns, elements included. Unless this fails, release(context) runs once,
 * on the thread that drops the last reference. */
tr_status *tr_tensor_wrap(tr_dtype dtype, const tr_shape *shape, void *data, void (*release)(void *context),
                          void *context, tr_tensor **out);
/* A reference that is safe to store past the step: a copy if the tensor is lent. */
tr_status *tr_tensor_keep(const tr_tensor *tensor, tr_tensor **out);

void tr_tensor_destroy(tr_tensor *tensor);

static inline tr_tensor *tr_tensor_retain(const tr_tensor *tensor) {
    tr_ref(&tensor->refs);
    return (tr_tensor *)tensor;
}

/* Accepts NULL. */
static inline void tr_tensor_release(const tr_tensor *tensor) {
    if (tensor && tr_unref(&tensor->refs)) tr_tensor_destroy((tr_tensor *)tensor);
}

/* Releases each, and sets it to NULL. */
void tr_tensors_release(tr_tensor **tensors, int64_t count);

/* Whether the holder of this reference may write in place. */
static inline bool tr_tensor_is_unique(const tr_tensor *tensor) {
    const tr_tensor *owner = tensor->base ? tensor->base : tensor;
    return tr_is_sole_owner(&tensor->refs) && tr_is_sole_owner(&owner->refs) && !owner->foreign;
}

/* Replaces *tensor with a copy unless it is unique. */
tr_status *tr_tensor_make_unique(tr_tensor **tensor);

static inline size_t tr_tensor_bytes(const tr_tensor *tensor) {
    return (size_t)tensor->count * tr_dtypes[tensor->dtype].size;
}

/* The address of an element. */
static inline void *tr_tensor_at(const tr_tensor *tensor, int64_t index) {
    return (char *)tensor->data + (size_t)index * tr_dtypes[tensor->dtype].size;
}

/* One element, converted from any numeric type or bool. For indices and parameters, not inner loops. */
int64_t tr_converted_int_at(const tr_tensor *tensor, int64_t index);
double tr_double_at(const tr_tensor *tensor, int64_t index);

static inline int64_t tr_int_at(const tr_tensor *tensor, int64_t index) {
    if (tensor->dtype == TR_INT32) return ((const int32_t *)tensor->data)[index];
    return tensor->dtype == TR_INT64 ? ((const int64_t *)tensor->data)[index]
                                     : tr_converted_int_at(tensor, index);
}

static inline tr_bytes tr_string_at(const tr_tensor *tensor, int64_t index) {
    return tr_string_bytes((const tr_string *)tensor->data + index);
}

static inline tr_object *tr_object_at(const tr_tensor *tensor, int64_t index) {
    return ((tr_object *const *)tensor->data)[index];
}

/* Assigns elements of any type: strings are copied and objects retained, and old values are freed. */
void tr_copy_elements(tr_dtype dtype, void *to, const void *from, int64_t count);
/* Assigns one element to each of `count`. */
void tr_fill_elements(tr_dtype dtype, void *to, const void *element, int64_t count);
/* Assigns zero, the empty string or NULL. */
void tr_zero_elements(tr_dtype dtype, void *to, int64_t count);
