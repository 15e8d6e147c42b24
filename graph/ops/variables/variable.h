/* Variables, of the resource kind and the ref kind alike. All of this runs on the variable's device.
 *
 * Readers share the current tensor, so a writer first makes it unique. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/resource.h"
#include "graph/ops/variables/weight.h"

typedef struct {
    tr_object object;
    /* One of these, once it is initialised. */
    tr_tensor *value;
    tr_weight *weight;
    bool is_updated; /* in place, since it was first packed; so it is likely to be again */
} tr_variable;

static inline tr_dtype tr_variable_dtype(const tr_variable *self) {
    return self->value ? self->value->dtype : self->weight ? self->weight->dtype : TR_NO_DTYPE;
}

static inline const tr_shape *tr_variable_shape(const tr_variable *self) {
    return self->value ? &self->value->shape : &self->weight->shape;
}

extern const tr_class tr_variable_class;

/* In all of these *out is borrowed until the stage ends, and TR_NO_DTYPE takes any type. */

/* FAILED_PRECONDITION if the variable is not initialised. */
tr_status *tr_variable_find(tr_call *call, const tr_tensor *handle, tr_dtype dtype, tr_variable **out);
/* The same variable's tensor. */
tr_status *tr_variable_read(tr_call *call, const tr_tensor *handle, tr_dtype dtype, tr_tensor **out);

/* The initialised variable that an input names, with its `value` set, for the op to replace. A resource
 * variable that was never assigned is NOT_FOUND, and a ref variable a FAILED_PRECONDITION. */
tr_status *tr_input_variable(tr_call *call, int input, tr_dtype dtype, tr_variable **out);
/* The same variable's tensor, for the op to read. */
tr_status *tr_input_variable_value(tr_call *call, int input, tr_dtype dtype, tr_tensor **out);
/* The same, for the op to write in. An op with a ref output passes input 0 on. */
tr_status *tr_variable_to_change(tr_call *call, int input, tr_dtype dtype, tr_tensor **out);

/* Before a run: the shape that the node which made an input's handle declares, if that can be found. */
tr_shape tr_declared_variable_shape(const tr_node *node, int input);

/* Part of the declaration of every op that writes in a variable. */
#define TR_CHANGES_VARIABLE(run_fn)                                                                          \
    .flags = TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE,           \
    .shape = tr_shape_of_first_input, .run = run_fn
