/* The owner of a wrapped tensor's elements (tr_tensor_wrap). */
#pragma once

#include "base/tensor.h"

struct tr_foreign_buffer {
    void (*release)(void *context);
    void *context;
};

/* The context that the tensor, or the one that it is a view of, was wrapped with. NULL unless that was with
 * `release`. */
static inline void *tr_foreign_context(const tr_tensor *tensor, void (*release)(void *context)) {
    const struct tr_foreign_buffer *foreign = (tensor->base ? tensor->base : tensor)->foreign;
    return foreign && foreign->release == release ? foreign->context : NULL;
}
