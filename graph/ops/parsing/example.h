/* What a dataset needs to parse Examples. */
#pragma once

#include "graph/ops/op.h"

/* An op for no graph. Its first input is a vector of Examples, and its last are the dense defaults. It has
 * its keys in attributes, and the outputs of ParseExampleV2. */
extern const tr_op tr_example_parser;

/* Parts of signatures. */
#define TR_FEATURE_TYPES ": list({float, int64, string}) >= 0"
#define TR_SPLIT_TYPES ": list({int32, int64}) >= 0"
#define TR_KEYED_FEATURE_ATTRS                                                                               \
    "sparse_keys: list(string) >= 0; dense_keys: list(string) >= 0; sparse_types" TR_FEATURE_TYPES           \
    "; Tdense" TR_FEATURE_TYPES "; dense_shapes: list(shape) >= 0"
