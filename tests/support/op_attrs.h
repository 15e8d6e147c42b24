/* The attributes on a line of an op case. */
#pragma once

#include "tests/support/op_syntax.h"

/* Reads `name=value`, and sets it. */
void scan_attr(scanner *in, TF_OperationDescription *node);
/* Takes the tensor. */
void set_tensor_attr(TF_OperationDescription *node, const char *name, TF_Tensor *value);
