/* Variables, of the resource kind and the ref kind alike. All of this runs on the variable's device.
 *
 * Readers share the current tensor, so a writer first makes it unique. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/resource.h"

typedef struct {
    tr_object object;
    tr_tensor *value; /* NULL until it is initialised */
} tr_variable;

extern const tr_class tr_variable_class;

/* *out is borrowed until the stage ends. FAILED_PRECONDITION if the variable is not initialised. */
tr_status *tr_variable_read(tr_call *call, const tr_tensor *handle, tr_dtype dtype, tr_tensor **out);

/* The initialised variable that an input names; TR_NO_DTYPE takes any type. A resource variable that was
 * never assigned is NOT_FOUND, and a ref variable a FAILED_PRECONDITION. */
tr_status *tr_input_variable(tr_call *call, int input, tr_dtype dtype, tr_variable **out);
/* The same variable's tensor, borrowed, for the op to write in. An op with a ref output passes input 0 on. */
tr_status *tr_variable_to_change(tr_call *call, int input, tr_dtype dtype, tr_tensor **out);

/* Before a run: the shape that the node which made an input's handle declares, if that can be found. */
tr_shape tr_declared_variable_shape(const tr_node *node, int input);

/* Part of the declaration of every op that writes in a variable. */
#define TR_CHANGES_VARIABLE(run_fn)                                                                          \
    .flags = TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE,           \
    .shape = tr_shape_of_first_input, .run = run_fn
