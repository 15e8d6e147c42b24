#pragma once

#include "base/tensor.h"

typedef struct {
    double error;  /* the norm of the difference, as a share of the wanted tensor's */
    double cosine; /* of the angle between the two */
    double equal;  /* the share of elements that are the same */
} tr_distance;

/* For tensors of one dtype, whose elements are real numbers. False for others, or if the shapes differ. */
bool tr_distance_between(const tr_tensor *got, const tr_tensor *wanted, tr_distance *out);
