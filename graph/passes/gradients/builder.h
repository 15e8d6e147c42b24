/* Adds the nodes of a gradient. After a failure every call does nothing, and gives ports whose node is NULL,
 * so the caller looks at `status` once. */
#pragma once

#include "graph/ir/namer.h"

typedef struct {
    tr_graph *graph;
    const char *scope;
    const tr_node *forward; /* if set, new nodes take its device and are named after it */
    tr_namer namer;
    tr_status *status;
} tr_builder;

/* Output 0 of a new node. What the attributes point to must last as long as the graph. */
tr_port tr_emit_with(tr_builder *self, const char *op, const tr_port *inputs, int input_count,
                     tr_attrs attrs);

static inline tr_port tr_emit_op(tr_builder *self, const char *op, const tr_port *inputs, int input_count) {
    return tr_emit_with(self, op, inputs, input_count, (tr_attrs){0});
}

tr_port tr_emit_scalar(tr_builder *self, tr_dtype dtype, double value);
/* The port itself if it has that type. */
tr_port tr_emit_cast(tr_builder *self, tr_port value, tr_dtype dtype);
/* The gradient of a tensor that nothing depends on. A handle's is shaped like its variable. */
tr_port tr_emit_zeros(tr_builder *self, tr_port like);

/* Takes the status, and keeps the first failure. */
void tr_builder_note(tr_builder *self, tr_status *status);
/* Frees the builder, and returns its status. */
tr_status *tr_builder_finish(tr_builder *self);

/* Never a reference; TR_NO_DTYPE after a failure. */
static inline tr_dtype tr_value_type(tr_port port) {
    return port.node ? tr_dtype_base(tr_port_type(port)) : TR_NO_DTYPE;
}

/* Where only types are declared, as for a function, the variable behind a handle is taken to be float32. */
static inline tr_dtype tr_gradient_type(tr_dtype dtype) {
    return dtype == TR_RESOURCE ? TR_FLOAT : dtype;
}

static inline tr_port tr_output(tr_port of_node, int index) {
    return (tr_port){of_node.node, index};
}
