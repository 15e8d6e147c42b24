/* Derivatives, in reverse mode, as more nodes of a graph. */
#pragma once

#include "graph/ir/function.h"

/* The derivatives of the sum of the `ys` with respect to the `xs`. */
typedef struct {
    const tr_port *ys, *xs;
    int y_count, x_count;
    const tr_port *y_gradients; /* NULL for ones */
    const char *scope;          /* the new nodes are published under "scope/", which must be free */
    /* The xs are the arguments of a function or of a loop's body. They may be unused, and a y that is not
     * differentiable is passed over. */
    bool is_for_body;
    const tr_graph *library; /* that has the functions; NULL for the graph itself */
    tr_node *pivot;          /* as a builder has it */
} tr_gradient_request;

/* `out` gets a port for each x, whose node is NULL if no gradient reaches it. It is INVALID_ARGUMENT if no y
 * depends on an x, and NOT_FOUND names an op that has no gradient. After a failure, some nodes may be left.
 */
tr_status *tr_gradients_add(tr_graph *graph, const tr_gradient_request *request, tr_port *out);

/* What SymbolicGradient calls: from the arguments of a function or op, and the gradients of its results, to
 * the gradients of its arguments. It is the function that the library names as the gradient, if any. */
tr_status *tr_gradient_instantiate(const tr_graph *library, const tr_func *func, tr_instance *out);
