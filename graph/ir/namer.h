/* Names that are new to a graph. */
#pragma once

#include "graph/ir/graph.h"

/* The names in use, and their scopes: "a/b/c" also takes "a/b" and "a". Zeroed, it is empty. */
typedef struct {
    tr_table taken; /* to the last suffix that was tried for it */
    tr_arena arena;
} tr_namer;

/* These borrow the names. */
void tr_namer_take(tr_namer *namer, const char *name);
void tr_namer_take_graph(tr_namer *namer, const tr_graph *graph);
bool tr_namer_has(const tr_namer *namer, const char *name);
/* Takes and returns the first of "name", "name_1", "name_2" and so on that is free. It lives in the namer. */
const char *tr_namer_fresh(tr_namer *namer, const char *name);
void tr_namer_free(tr_namer *namer);
