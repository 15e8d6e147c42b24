/* Reading and filling a program's TF_Buffer. */
#pragma once

#include "base/text.h"
#include "tensorflow/c/tf_buffer.h"

/* Borrowed. A NULL buffer is empty. */
static inline tr_bytes tr_buffer_bytes(const TF_Buffer *buffer) {
    return buffer && buffer->data ? (tr_bytes){buffer->data, buffer->length} : (tr_bytes){"", 0};
}

/* Gives the buffer a copy of `bytes`. Fails unless it is empty. */
tr_status *tr_buffer_fill(TF_Buffer *buffer, tr_bytes bytes);
/* The same, but takes memory from malloc, even when it fails. */
tr_status *tr_buffer_give(TF_Buffer *buffer, void *taken, size_t size);
/* Gives an empty buffer any message, serialized. */
tr_status *tr_buffer_pack(TF_Buffer *buffer, const void *message);
