/* Arithmetic on variant tensors, which gradients need. They must hold lists, maps, optionals or ragged
 * tensors. */
#pragma once

#include "base/tensor.h"

/* Both take tensors of other types too, as they meet them inside variants. The caller owns *out. */
tr_status *tr_variant_add(const tr_tensor *a, const tr_tensor *b, tr_tensor **out);
tr_status *tr_variant_zeros_like(const tr_tensor *tensor, tr_tensor **out);
