/* Compares what an op gave with what a case wants. */
#pragma once

#include "tests/support/op_syntax.h"

/* Borrows the tensor. */
written_tensor describe_tensor(TF_Tensor *tensor);
/* Prints how they differ, if they do. A tolerance of 0 is the dtype's usual one. */
bool tensors_match(const written_tensor *got, const written_tensor *want, double tolerance);
