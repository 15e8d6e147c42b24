/* Finds two products with a softmax between them, and any scales, biases and masks around it. */
#include "graph/math/attention.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

enum {
    TURNED_OPERANDS = 3
};

/* From the first product to the second. */
typedef struct {
    tr_node *nodes[TR_MOST_SCORE_STEPS + 2];
    int count;
} line;

static bool is_softmax(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_SOFTMAX && node->output_types[0] == TR_FLOAT;
}

/* Frozen weights gain more from being packed. */
static bool is_product(const tr_fusion *fusion, const tr_node *node) {
    const tr_role role = tr_role_of(node);
    return (role == TR_ROLE_MATRIX_PRODUCT || role == TR_ROLE_BATCH_PRODUCT || role == TR_ROLE_EINSUM) &&
           node->input_count == 2 && node->input_types[0] == TR_FLOAT && node->input_types[1] == TR_FLOAT &&
           node->output_types[0] == TR_FLOAT && tr_is_fusible(fusion, node) &&
           !fusion->frozen[node->inputs[1].node->id];
}

static bool is_step(const tr_node *node) {
    switch (tr_role_of(node)) {
    case TR_ROLE_ADD:
    case TR_ROLE_SUBTRACT:
    case TR_ROLE_MULTIPLY:
    case TR_ROLE_DIVIDE:
    case TR_ROLE_SELECT:
    case TR_ROLE_RESHAPE:
    case TR_ROLE_SOFTMAX: return true;
    default: return false;
    }
}

static bool asks_shape(const tr_use *use, const tr_node *node) {
    return tr_role_of(use->consumer) == TR_ROLE_SHAPE && use->input == 0 && use->consumer->input_count == 1 &&
           use->consumer->frame == node->frame;
}

/* As tr_next_in_line, but others may ask for the shape, as masks are often made from it. */
static tr_node *reader_of(const tr_fusion *fusion, const tr_node *node) {
    tr_node *found = NULL;
    for (int at = fusion->uses.first[node->id]; at < fusion->uses.first[node->id + 1]; at++) {
        const tr_use *use = &fusion->uses.items[at];
        if (asks_shape(use, node)) continue;
        if (found || use->input < 0) return NULL;
        found = use->consumer;
    }
    return found && !fusion->is_target[node->id] && found->frame == node->frame &&
                   tr_is_fusible(fusion, found)
               ? found
               : NULL;
}

static bool follow_scores(const tr_fusion *fusion, line *self) {
    int softmaxes = 0;
    for (tr_node *next; self->count < (int)TR_COUNT(self->nodes) &&
                        (next = reader_of(fusion, self->nodes[self->count - 1]));) {
        self->nodes[self->count++] = next;
        if (!is_step(next)) return softmaxes == 1 && is_product(fusion, next);
        softmaxes += is_softmax(next);
    }
    return false;
}

static int add_transpose(const tr_fusion *fusion, const tr_node *product, tr_node *source, tr_node **members,
                         int count) {
    if (tr_constant_order(source) && tr_is_fusible(fusion, source) &&
        tr_next_in_line(fusion, source) == product)
        members[count++] = source;
    return count;
}

/* Those who ask for the shape of the last of `members` get it from the operands. */
static void foresee_shapes(tr_fusion *fusion, tr_node **members, int count) {
    const tr_node *node = members[count - 1];
    for (int at = fusion->uses.first[node->id]; at < fusion->uses.first[node->id + 1]; at++) {
        const tr_use *use = &fusion->uses.items[at];
        if (!asks_shape(use, node)) continue;
        members[count] = use->consumer;
        const tr_attr type =
            tr_make_type_attr(&fusion->draft->graph->arena, "Tout", use->consumer->output_types[0]);
        tr_fuse(fusion, "_ForeseenShape", members, count + 1,
                (tr_fused_extras){.attrs = &type, .attr_count = 1, .shares_members = true});
    }
}

static void replace(tr_fusion *fusion, const line *self) {
    tr_node *first = self->nodes[0], *second = self->nodes[self->count - 1];
    tr_node *members[TURNED_OPERANDS + TR_COUNT(self->nodes) + 1];
    /* The values' transpose is first, so that the shapes of the scores do not wait for it. */
    int count = 0;
    for (int i = 0; i < 2; i++) count = add_transpose(fusion, second, second->inputs[i].node, members, count);
    const int start = count;
    for (int i = 0; i < 2; i++) count = add_transpose(fusion, first, first->inputs[i].node, members, count);
    for (int i = 0; i < self->count; i++) {
        members[count++] = self->nodes[i];
        if (self->nodes[i] != second) foresee_shapes(fusion, members + start, count - start);
    }
    tr_node *next = tr_next_in_line(fusion, second);
    if (next && tr_constant_order(next)) members[count++] = next;
    const tr_attr rounds = tr_make_bool_attr(&fusion->draft->graph->arena, "may_round",
                                             fusion->draft->options.precision != TR_NO_DTYPE);
    tr_fuse(fusion, "_Attention", members, count, (tr_fused_extras){.attrs = &rounds, .attr_count = 1});
}

static void make_attention(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        line self = {{fusion->nodes[id]}, 1};
        if (is_product(fusion, self.nodes[0]) && follow_scores(fusion, &self)) replace(fusion, &self);
    }
}

tr_status *tr_fuse_attention(tr_draft *draft) {
    return tr_run_fusion(draft, is_softmax, make_attention);
}
