/* The elements of variant tensors, to and from a VariantTensorDataProto. */
#pragma once

#include "proto/tensor_proto.h"

/* Both set *out, which the caller releases even on failure. An empty variant is NULL. `depth` counts the
 * variants around this one. */
tr_status *tr_variant_from_proto(const Tensorflow__VariantTensorDataProto *proto, int depth, tr_object **out);
tr_status *tr_variant_unpack(tr_bytes bytes, int depth, tr_object **out);
/* Appends. An object that holds no tensors, such as a dataset, is UNIMPLEMENTED. */
tr_status *tr_variant_pack(const tr_object *object, tr_text *out);
/* The message lives in `arena`, and points into the object. */
tr_status *tr_variant_to_proto(const tr_object *object, tr_arena *arena,
                               Tensorflow__VariantTensorDataProto **out);

/* tr_tensor_from_proto, for a tensor inside so many variants. */
tr_status *tr_inner_tensor_from_proto(const Tensorflow__TensorProto *proto, int depth, tr_tensor **out);
