/* Tensors that must be kept exactly but are seldom read, as the float32 originals of rounded weights are.
 * Each lies in a temporary file of its own, which has no name, and takes memory only while it is being read.
 */
#pragma once

#include "base/tensor.h"

/* Replaces a tensor of numbers with a spilled copy, unless no such file can be made. It may block. */
void tr_spill(tr_tensor **tensor);
/* For whoever has read all of a tensor: if it is spilled, its pages leave the process again. Any thread. */
void tr_unload_spilled(const tr_tensor *tensor);
