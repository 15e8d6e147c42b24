/* Nodes that are decoded but not yet connected: what importing a graph and instantiating a function share. */
#pragma once

#include "graph/ir/graph.h"
#include "proto/schema/graph.pb-c.h"

typedef struct {
    const char *name;     /* as the other sketches' inputs know it */
    const char *new_name; /* in the graph; the same unless the caller changes it */
    const char *op_name, *device;
    tr_attrs attrs;
    const char **inputs; /* as spelt, those of control last */
    int input_count;
    bool is_open;  /* its inputs are being added */
    tr_node *node; /* once added */
} tr_sketch;

typedef struct tr_sketches tr_sketches;

/* The caller zeroes one, and sets the members of the first group. */
struct tr_sketches {
    tr_graph *graph;
    const tr_graph *library; /* see tr_node_spec */
    tr_arena *storage;       /* for attributes; must last as long as the graph */
    /* Appends the tensors that an input's text stands for: for "^name", one port with any index. The sketch
     * that it names, if any, has been added. */
    tr_status *(*resolve)(tr_sketches *self, const char *input, tr_ports *out);
    /* Optional. Whether `resolve` takes this input from elsewhere than the sketch that it names. */
    bool (*is_replaced)(tr_sketches *self, const char *input);
    tr_nodes root_controls; /* given to each node that has no input from another sketch */

    tr_arena scratch;
    tr_table by_name; /* its entries are in the order of tr_sketches_add */
};

/* A failure names the node. */
tr_status *tr_sketches_add(tr_sketches *self, const Tensorflow__NodeDef *def, tr_sketch **out);
/* The sketch that an input's text starts with, or NULL. */
tr_sketch *tr_sketches_source(const tr_sketches *self, const char *input);
/* Adds and publishes every sketch, each after its inputs but for a Merge's NextIteration. After a failure
 * some are in the graph. */
tr_status *tr_sketches_link(tr_sketches *sketches);
/* Frees `root_controls` too. */
void tr_sketches_free(tr_sketches *self);

/* An output of a sketch's node. A node whose op we lack grows to have it. */
tr_port tr_sketch_output(const tr_sketch *sketch, int index);
