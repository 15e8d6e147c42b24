/* A model's signatures: its inputs and outputs under the names that its author gave them. */
#pragma once

#include "proto/schema/saved_model.pb-c.h"
#include "proto/tensor_proto.h"

/* A sparse tensor is three of these (NAME.indices, NAME.values, NAME.dense_shape), and any other composite
 * one for each component (NAME.0, ...). */
typedef struct {
    const char *name;
    const char *tensor; /* "node:0" */
    tr_dtype dtype;
    tr_shape shape;
    const Tensorflow__TensorProto *default_proto; /* or NULL */
    tr_tensor *default_value;                     /* in its place, once the model is loaded */
} tr_model_tensor;

/* Sorted by name. */
typedef struct {
    tr_model_tensor *items;
    int count;
} tr_model_tensors;

typedef struct {
    const char *key, *method;
    tr_model_tensors inputs, outputs;
} tr_model_signature;

/* Sorted by key, without those that only name the init op or the train op. The result lives in `arena`, and
 * points into `meta`. */
tr_status *tr_model_signatures_of(const Tensorflow__MetaGraphDef *meta, tr_arena *arena,
                                  tr_model_signature **out, int *count);
