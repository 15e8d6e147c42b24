/* Names that are new to a graph. */
#pragma once

#include "graph/ir/graph.h"

/* The names in use, and their scopes: "a/b/c" also takes "a/b" and "a". Zeroed, it is empty. */
typedef struct tr_namer {
    tr_table taken; /* to the last suffix that was tried for it */
    tr_arena arena;
    struct tr_namer *outer; /* whose names are in use too, or NULL */
} tr_namer;

/* These borrow the names. */
void tr_namer_take(tr_namer *namer, const char *name);
void tr_namer_take_graph(tr_namer *namer, const tr_graph *graph);
/* The same for a graph that is being built, under its lock. The graph remembers its scopes, so this costs
 * only as much as the nodes that are new. */
void tr_namer_avoid(tr_namer *namer, tr_graph *graph);
/* For when nodes go. Namers that avoid the graph then know only their own names. */
void tr_forget_scopes(tr_graph *graph);
bool tr_namer_has(const tr_namer *namer, const char *name);
/* Takes and returns the first of "name", "name_1", "name_2" and so on that is free. It lives in the namer. */
const char *tr_namer_fresh(tr_namer *namer, const char *name);
void tr_namer_free(tr_namer *namer);
