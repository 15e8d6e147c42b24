/* Every node of a graph, those inside its functions included, under the names that people use for them. */
#pragma once

#include "graph/ir/function.h"

typedef struct tr_outline_node {
    const tr_node *node;
    const struct tr_outline_node *call; /* the node whose function holds it, or NULL */
    const struct tr_outline_body *body; /* that function */
    const char *path;                   /* "call/node" */
    const char *name; /* the end of `path`, without the leading calls that it can do without */
} tr_outline_node;

typedef struct {
    tr_arena arena;
    /* The graph's own by id, then each call's. A recursive call is not entered. */
    TR_VEC(tr_outline_node *) nodes;
    tr_table bodies;         /* each function, instantiated once */
    tr_table paths, endings; /* to nodes */
} tr_outline;

/* Borrows the graph. Free the outline even if this fails. */
tr_status *tr_outline_of(const tr_graph *graph, tr_outline *out);
void tr_outline_free(tr_outline *self);

/* By its path, or by an ending that no other node has. A failure suggests names. */
tr_status *tr_outline_find(const tr_outline *self, tr_bytes name, const tr_outline_node **out);
/* The node of the graph itself that it is, or is inside. */
const tr_node *tr_outline_root(const tr_outline_node *node);
/* Appends the name of what feeds `node` through `port`, which for a function's argument is in the caller. */
void tr_outline_put_source(const tr_outline *self, const tr_outline_node *node, tr_port port, tr_text *out);
