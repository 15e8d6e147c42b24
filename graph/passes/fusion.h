/* What the passes that fuse nodes share. Each fused node keeps a recipe: see graph/ops/fused/recipe.h. */
#pragma once

#include "graph/ir/infer.h"
#include "graph/passes/passes.h"

/* One pass over a draft. The arrays are by id, for the nodes that were there at its start. */
typedef struct {
    tr_draft *draft;
    tr_node **nodes;
    int count;
    tr_uses uses;
    tr_inference *inference;
    bool *frozen;
    bool *is_target;
    bool *taken; /* by a fused node */
} tr_fusion;

/* Runs `pass` and tidies up, unless `is_wanted` holds for no node. */
tr_status *tr_run_fusion(tr_draft *draft, bool (*is_wanted)(const tr_node *), void (*pass)(tr_fusion *));

/* Whether a node is still there to be fused, and is worth it. */
static inline bool tr_is_fusible(const tr_fusion *self, const tr_node *node) {
    return !self->taken[node->id] && !self->frozen[node->id];
}

/* The fusible node of the same loop that reads output 0, if nothing else needs this node; else NULL. */
tr_node *tr_next_in_line(const tr_fusion *self, const tr_node *node);

/* Constants that a recipe holds itself, so that they are no inputs: scalars, and integers. Else NULL. */
tr_tensor *tr_recipe_constant(tr_port port);

/* Gives a new node the names and controls of `members`, and the readers of the first, which is their result.
 * A node without outputs is also waited for in place of any of them. */
void tr_stand_for(tr_fusion *self, tr_node *node, tr_node *const *members, int count);

/* Of a Transpose of two axes or more, if it is a valid constant. Else NULL. */
const tr_tensor *tr_constant_order(const tr_node *node);

/* Whether it concatenates wide pieces of floats along their last axis, by what the graph declares. */
bool tr_joins_columns(const tr_fusion *fusion, tr_node *node);

/* Whether a `_Layer` is a float32 convolution that can be a recipe's step, and whose first input is its image
 * and nothing else to it. */
bool tr_convolves_first_input(const tr_node *layer);

/* What an op takes beside its recipe. */
typedef struct {
    const tr_port *inputs;
    int input_count;
    const tr_attr *attrs;
    int attr_count;
    bool shares_members; /* all but the last are left for another node to stand for */
} tr_fused_extras;

/* Replaces `members`, which are in order and lead to the last, with one node. Leaves them be if one of them
 * is ill formed. */
void tr_fuse(tr_fusion *self, const char *op_name, tr_node *const *members, int count,
             tr_fused_extras extras);
