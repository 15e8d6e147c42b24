/* Tensors and shapes to and from their messages. */
#pragma once

#include "base/tensor.h"
#include "proto/message.h"
#include "proto/schema/tensor.pb-c.h"

/* Sizes and rank may be unknown. NULL, an absent message, is a scalar. */
tr_status *tr_shape_from_proto(const Tensorflow__TensorShapeProto *proto, tr_shape *out);
Tensorflow__TensorShapeProto *tr_shape_to_proto(const tr_shape *shape, tr_arena *arena);

/* Resources are UNIMPLEMENTED. */
tr_status *tr_check_serializable(tr_dtype dtype);

/* Copies the values. */
tr_status *tr_tensor_from_proto(const Tensorflow__TensorProto *proto, tr_tensor **out);
/* The message lives in `arena`, which keeps a reference to the tensor in place of a copy. Numbers go in
 * `tensor_content`. */
tr_status *tr_tensor_to_proto(const tr_tensor *tensor, tr_arena *arena, Tensorflow__TensorProto **out);
/* A message with nothing but the list of values that suits the dtype. It points into the tensor. */
tr_status *tr_tensor_to_value_list(const tr_tensor *tensor, tr_arena *arena, Tensorflow__TensorProto **out);

/* From and to a serialized TensorProto. Packing appends. */
tr_status *tr_tensor_unpack(tr_bytes bytes, tr_tensor **out);
tr_status *tr_tensor_pack(const tr_tensor *tensor, tr_text *out);
/* The same with strings in `tensor_content` too, as the parts of a serialized sparse tensor have them. */
tr_status *tr_tensor_pack_as_content(const tr_tensor *tensor, tr_text *out);

/* Makes each element of a bool tensor that was read from outside 0 or 1. Other tensors stay as they are. */
void tr_normalize_bools(tr_tensor *tensor);
