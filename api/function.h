/* A TF_Function is a program's own copy of a function. */
#pragma once

#include "graph/ir/function.h"
#include "tensorflow/c/c_api.h"

struct TF_Function {
    tr_arena arena;
    const tr_function *function;
};
