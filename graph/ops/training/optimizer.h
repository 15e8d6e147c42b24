/* The driver of every optimiser, in its ref, resource, dense and sparse forms.
 *
 * Such an op's inputs are its variables and then scalars, with the gradient somewhere among those. The sparse
 * form has the indices of the gradient's rows right after it. The op's `detail` is its tr_optimizer. */
#pragma once

#include "graph/ops/op.h"

enum {
    TR_MOST_SLOTS = 4,
    TR_MOST_SCALARS = 6,
};

/* A run of elements to update. */
typedef struct {
    void *slots[TR_MOST_SLOTS]; /* the variable, then what the optimiser keeps beside it */
    const void *gradient;
    int64_t count;
    double scalars[TR_MOST_SCALARS]; /* in the order of the inputs */
    bool option;
} tr_descent;

typedef void tr_descent_fn(const tr_descent *step);

typedef struct {
    tr_descent_fn *f32, *f64;
    int slot_count;
    int gradient_input;
    const char *option;                          /* optional: the name of a bool attribute */
    tr_status *(*check)(const tr_descent *step); /* optional: of the scalars */
} tr_optimizer;

/* Its parameters are one bool, the option. */
tr_status *tr_optimizer_prepare(const tr_node *node, void *params);
tr_status *tr_optimizer_run_dense(tr_call *call);
tr_status *tr_optimizer_run_sparse(tr_call *call);
