/* Reads the FlatBuffers that the "fast" tokenizers get as an input. A field is known by its place in its
 * table's schema. What would lie outside the buffer reads as absent, and marks it as damaged. */
#pragma once

#include "base/tensor.h"
#include "graph/ops/text/trie.h"

typedef struct {
    tr_bytes bytes;
    bool is_damaged;
} tr_flatbuffer;

typedef struct {
    tr_flatbuffer *buffer;
    size_t at; /* 0 for a table that is absent */
} tr_flat_table;

/* Opens a uint8 tensor, and gives its root. */
tr_flat_table tr_flat_root(const tr_tensor *tensor, tr_flatbuffer *buffer);
/* Fails if anything read so far was damaged. */
tr_status *tr_flat_check(const tr_flatbuffer *buffer);
TR_FAILURE tr_status *tr_damaged_model(void);

int32_t tr_flat_int(tr_flat_table table, int field, int32_t absent);
float tr_flat_float(tr_flat_table table, int field);
/* A bool, or an enum of one byte. */
int tr_flat_byte(tr_flat_table table, int field);
tr_flat_table tr_flat_child(tr_flat_table table, int field);
/* A string, or a vector of bytes. */
tr_bytes tr_flat_bytes(tr_flat_table table, int field);
/* A vector whose elements each take `width` words. */
tr_words32 tr_flat_words(tr_flat_table table, int field, int width);
/* An element of a vector of strings, which tr_flat_words gave. */
tr_bytes tr_flat_string_at(tr_flatbuffer *buffer, tr_words32 strings, uint32_t index);
