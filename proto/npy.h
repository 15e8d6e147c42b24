/* NumPy's .npy format. */
#pragma once

#include "base/tensor.h"

/* Takes either byte order and either order of axes. Arrays of bytes or of Unicode become strings. */
tr_status *tr_npy_decode(tr_bytes file, tr_tensor **out);
/* Appends the file's bytes. NumPy lacks some types: bfloat16 becomes float32, and a quantized type its
 * integer. It pads strings with NULs, so one that ends with a NUL is refused. */
tr_status *tr_npy_encode(const tr_tensor *tensor, tr_text *out);
