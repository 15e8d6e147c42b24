/* Variants that come in and go out as tensors. */
#pragma once

#include "base/variant.h"

/* A scalar variant tensor. With a count of 0 it has no value. */
tr_status *tr_optional_new(tr_tensor *const *components, int count, tr_tensor **out);

/* The object in a variant tensor of one element, borrowed. `out` is the address of a pointer to the class's
 * struct. */
tr_status *tr_variant_in(const tr_tensor *tensor, const tr_class *class, void *out);
