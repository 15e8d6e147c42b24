/* A TFE_Op gathers inputs and attributes. It belongs to one thread at a time. */
#pragma once

#include "api/eager/context.h"
#include "api/eager/handle.h"
#include "api/tf/attr_builder.h"

struct TFE_Op {
    TFE_Context *context;
    const tr_signature *signature;
    char *device;            /* as requested, or NULL */
    tr_attr_builder builder; /* its arena and its failure serve the whole op */
    TR_VEC(TFE_TensorHandle *) inputs;
    int next_argument; /* that the next input is for; past the last once that cannot be told */
};

bool tr_eager_has_op(const TFE_Op *op, TF_Status *status);
void tr_eager_drop_inputs(TFE_Op *op);
