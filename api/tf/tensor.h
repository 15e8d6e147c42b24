/* A TF_Tensor is a program's reference to a tensor. */
#pragma once

#include "base/tensor.h"
#include "tensorflow/c/tf_tensor.h"

struct TF_Tensor {
    tr_tensor *tensor;
    size_t byte_size; /* what the program asked for, which may be more than the elements take */
};

TF_Tensor *tr_api_tensor(tr_tensor *taken) __attribute__((returns_nonnull));

/* Borrowed. */
static inline tr_tensor *tr_tensor_of(const TF_Tensor *tensor) {
    return tensor->tensor;
}
