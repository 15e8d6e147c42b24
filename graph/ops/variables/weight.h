/* A variable's value once it has been packed for a layer. Variables that held one tensor share it. Only their
 * device touches it. */
#pragma once

#include "base/parallel.h"
#include "base/tensor.h"
#include "base/vec.h"

typedef struct {
    tr_object object;
    tr_dtype dtype;
    tr_shape shape;
    TR_VEC(tr_tensor *) forms; /* each holds a tr_packed */
    tr_tensor *plain;          /* NULL while a form can give it back, and it has not been wanted lately */
    int patience;              /* how many more uses of a form `plain` is kept for */
} tr_weight;

extern const tr_class tr_weight_class;

/* *out is borrowed until the stage ends. */
tr_status *tr_weight_read(tr_team team, tr_weight *self, tr_tensor **out);
/* Notes a use of a form. */
void tr_weight_age(tr_weight *self);
