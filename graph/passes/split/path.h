/* The name by which people know an inlined node: "call/call/node". Unlike the node's own name, it leaves out
 * the parts, such as "body" and "then", that lowering puts in. */
#pragma once

#include "graph/passes/rewrite.h"

typedef struct {
    tr_text text;
    TR_VEC(size_t) ends; /* in the text, of each call's name and then the node's */
} tr_node_path;

tr_node_path tr_path_of(const tr_node *node);
void tr_node_path_free(tr_node_path *path);
/* Leading calls may be left out, and a call stands for all that is inside it. */
bool tr_path_matches(const tr_node_path *path, const char *glob);
