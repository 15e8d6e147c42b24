/* A TFE_TensorHandle is a counted, immutable pair of a tensor and a device. It may outlive its context. */
#pragma once

#include "graph/passes/device_set.h"
#include "tensorflow/c/eager/c_api.h"

#include "base/tensor.h"

struct TFE_TensorHandle {
    tr_refcount refs;
    tr_tensor *tensor; /* safe to give to the program */
    const char *device;
    const tr_device_set *devices; /* keeps that name alive; may be NULL */
};

TFE_TensorHandle *tr_eager_handle(tr_tensor *taken, const tr_device_set *devices, int device);
