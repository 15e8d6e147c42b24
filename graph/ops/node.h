/* A node of a graph. It lives in the graph's arena, and outlives every kernel prepared from it. */
#pragma once

#include "graph/ops/attr.h"

typedef struct tr_op tr_op;
typedef struct tr_node tr_node;

/* One output of a node. */
typedef struct {
    tr_node *node;
    int index;
} tr_port;

struct tr_node {
    int id; /* its place in its graph */
    int input_count, control_count, output_count;
    const char *name;
    const char *op_name;
    const tr_op *op;              /* NULL for an op that we lack */
    const char *device;           /* as requested: a partial name, or "" */
    tr_attrs attrs;               /* checked against the op's signature, with its defaults filled in */
    const struct tr_graph *graph; /* that it was added to */
    const struct tr_signature *signature; /* of the op or function that it was added as, or NULL */
    tr_tensor *constant; /* a Const's value, if it is of the declared type. Its attributes own it */

    tr_port *inputs;
    tr_node **controls;
    /* From the signature; they may include TR_REF. TR_NO_DTYPE where an op that we lack hides them. */
    const tr_dtype *input_types, *output_types;

    /* Set while a plan is compiled, on its own copy of the graph. */
    const char *placed;           /* the full name of its device */
    uint64_t session;             /* tells its private resources from other sessions' */
    struct tr_frame *frame;       /* the loop that it runs in, or NULL */
    const tr_node *caller;        /* the call that it was inlined from, or NULL */
    struct tr_absorbed *absorbed; /* the user's nodes that were folded or fused into it */
};

/* These read an attribute that the op declares, so it is there and of its kind. One that the op does not
 * declare reads as zero, false or empty, which lets the versions of an op share a `prepare`. */
int64_t tr_attr_int(const tr_node *node, const char *name);
float tr_attr_float(const tr_node *node, const char *name);
bool tr_attr_bool(const tr_node *node, const char *name);
tr_dtype tr_attr_type(const tr_node *node, const char *name);
tr_bytes tr_attr_bytes(const tr_node *node, const char *name);
const char *tr_attr_string(const tr_node *node, const char *name);
const tr_shape *tr_attr_shape(const tr_node *node, const char *name); /* absent: an unknown rank */
tr_tensor *tr_attr_tensor(const tr_node *node, const char *name);     /* absent: NULL */
const tr_func *tr_attr_func(const tr_node *node, const char *name);   /* absent: NULL */
/* Never NULL; absent, it has a count of 0. */
const tr_attr *tr_attr_list(const tr_node *node, const char *name, tr_attr_kind kind);

/* Names the node in a failure. NULL stays NULL. */
tr_status *tr_node_blame(const tr_node *node, tr_status *status);
