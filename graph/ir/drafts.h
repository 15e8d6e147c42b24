/* Nodes that are decoded but not yet connected: what importing a graph and instantiating a function share. */
#pragma once

#include "graph/ir/graph.h"
#include "proto/schema/graph.pb-c.h"

typedef struct {
    const char *name;     /* as the other drafts' inputs know it */
    const char *new_name; /* in the graph; the same unless the caller changes it */
    const char *op_name, *device;
    tr_attrs attrs;
    const char **inputs; /* as spelt, those of control last */
    int input_count;
    bool is_open;  /* its inputs are being added */
    tr_node *node; /* once added */
} tr_draft;

typedef struct tr_drafts tr_drafts;

/* The caller zeroes one, and sets the members of the first group. */
struct tr_drafts {
    tr_graph *graph;
    const tr_graph *library; /* see tr_node_spec */
    tr_arena *storage;       /* for attributes; must last as long as the graph */
    /* Appends the tensors that an input's text stands for: for "^name", one port with any index. The draft
     * that it names, if any, has been added. */
    tr_status *(*resolve)(tr_drafts *self, const char *input, tr_ports *out);
    /* Optional. Whether `resolve` takes this input from elsewhere than the draft that it names. */
    bool (*is_replaced)(tr_drafts *self, const char *input);
    tr_nodes root_controls; /* given to each node that has no input from another draft */

    tr_arena scratch;
    tr_table by_name; /* its entries are in the order of tr_drafts_add */
};

/* A failure names the node. */
tr_status *tr_drafts_add(tr_drafts *self, const Tensorflow__NodeDef *def, tr_draft **out);
/* The draft that an input's text starts with, or NULL. */
tr_draft *tr_drafts_source(const tr_drafts *self, const char *input);
/* Adds and publishes every draft, each after its inputs but for a Merge's NextIteration. After a failure some
 * are in the graph. */
tr_status *tr_drafts_link(tr_drafts *self);
/* Frees `root_controls` too. */
void tr_drafts_free(tr_drafts *self);

/* An output of a draft's node. A node whose op we lack grows to have it. */
tr_port tr_draft_output(const tr_draft *draft, int index);
