/* A box within a tensor: the unit in which partitioned variables are saved. */
#pragma once

#include "proto/schema/checkpoint.pb-c.h"
#include "proto/tensor_proto.h"

typedef struct {
    tr_shape shape; /* of the box */
    int64_t start[TR_MAX_RANK];
    bool is_all[TR_MAX_RANK]; /* written as "-", which gives another key than its start and length would */
} tr_slice;

tr_slice tr_slice_whole(const tr_shape *shape);
/* Both check that the slice lies within the whole. See proto/checkpoint.h for the text. */
tr_status *tr_slice_parse(tr_bytes text, tr_shape *whole, tr_slice *out);
tr_status *tr_slice_from_proto(const Tensorflow__TensorSliceProto *proto, const tr_shape *whole,
                               tr_slice *out);
/* tr_slice_parse, for a slice that must have the shape of a value. */
tr_status *tr_slice_of_value(tr_bytes text, const tr_shape *value, tr_shape *whole, tr_slice *out);
Tensorflow__TensorSliceProto *tr_slice_to_proto(const tr_slice *slice, tr_arena *arena);

/* The key under which a table holds this slice of a tensor. */
tr_bytes tr_slice_key(tr_bytes name, const tr_slice *slice, tr_arena *arena);

/* False if they share no element. */
bool tr_slice_intersect(const tr_slice *a, const tr_slice *b, tr_slice *out);
/* Copies the elements that two slices share. Each tensor has its slice's shape. */
void tr_slice_copy(tr_tensor *to, const tr_slice *to_slice, const tr_tensor *from,
                   const tr_slice *from_slice);
