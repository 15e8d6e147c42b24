/* Adds the nodes of a gradient. After a failure every call does nothing, and gives ports whose node is NULL,
 * so the caller looks at `status` once. */
#pragma once

#include "graph/ir/namer.h"

typedef struct {
    tr_graph *graph;
    const char *scope;
    const tr_node *forward;  /* if set, new nodes take its device and are named after it */
    const tr_graph *library; /* that has the functions which the nodes name */
    tr_node *pivot;          /* if set, new nodes that read nothing run after it, and so in its frame */
    tr_namer namer;
    tr_status *status;
} tr_builder;

/* "scope/name", or one like it that is still free. */
const char *tr_builder_fresh_name(tr_builder *self, const char *name);

/* Output 0 of a new node. What the attributes point to must last as long as the graph. */
tr_port tr_emit_node(tr_builder *self, tr_node_spec spec); /* whose name and device are the builder's */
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

/* Builds a dataflow loop, in three steps. Each replaces the variables: with those for the condition, those
 * for the body, and the loop's results. Before the last, the caller sets them to the next iteration's. */
typedef struct {
    tr_builder *builder;
    tr_port *variables, *merges, *switches;
    int count;
    tr_node *outer_pivot;
} tr_frame_builder;

tr_frame_builder tr_open_frame(tr_builder *self, const char *name, tr_port *variables, int count);
void tr_begin_body(tr_frame_builder *frame, tr_port goes_on);
void tr_close_frame(tr_frame_builder *frame);

/* Takes the status, and keeps the first failure. */
void tr_builder_note(tr_builder *self, tr_status *status);
/* Frees the builder, and returns its status. */
tr_status *tr_builder_finish(tr_builder *self);

/* Never a reference; TR_NO_DTYPE after a failure. */
static inline tr_dtype tr_value_type(tr_port port) {
    return port.node ? tr_dtype_base(tr_port_type(port)) : TR_NO_DTYPE;
}

static inline bool tr_is_differentiable(tr_dtype dtype) {
    const tr_dtype_kind kind = tr_kind_of(dtype);
    return kind == TR_KIND_FLOAT || kind == TR_KIND_COMPLEX || kind == TR_KIND_OBJECT || dtype == TR_NO_DTYPE;
}

/* Where only types are declared, as for a function, the variable behind a handle is taken to be float32. */
static inline tr_dtype tr_gradient_type(tr_dtype dtype) {
    return dtype == TR_RESOURCE ? TR_FLOAT : dtype;
}

static inline tr_port tr_output(tr_port of_node, int index) {
    return (tr_port){of_node.node, index};
}
