/* The variant that holds one of a serialized sparse tensor's three dense ones. */
#pragma once

#include "base/tensor.h"

typedef struct {
    tr_object header;
    tr_tensor *tensor;
} tr_sparse_part;

extern const tr_class tr_sparse_part_class;
