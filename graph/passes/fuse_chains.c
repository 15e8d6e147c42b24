/* Gathers element-wise ops, and reductions of the last axis among them, into chains with one result. That
 * covers activations and normalisations however a program spells them. */
#include "graph/ops/fused/chain.h"
#include "graph/ops/fused/recipe.h"
#include "graph/passes/fusion.h"

enum {
    /* On fewer elements a chain saves no trips to memory, so it must be long to pay for its start. */
    FEW_ELEMENTS = 1024,
    SHORTEST_ON_FEW = 5,
};

/* It grows from its result backwards. */
typedef struct {
    tr_nodes members;
    tr_ports inputs;
} chain;

static bool is_row_reduction(const tr_fusion *self, const tr_node *node) {
    const tr_tensor *axes = tr_is_chain_reduction(node) ? tr_recipe_constant(node->inputs[1]) : NULL;
    if (!axes || axes->count != 1 || axes->shape.rank > 1) return false;
    const int rank = tr_infer_shape(self->inference, node->inputs[0])->rank;
    return tr_int_at(axes, 0) == -1 || (rank > 0 && tr_int_at(axes, 0) == rank - 1);
}

/* Not where the declared shapes already tell that a chain would have to follow its recipe. */
static bool is_arithmetic(const tr_fusion *self, tr_node *node) {
    if (!tr_is_chain_arithmetic(node)) return false;
    const tr_shape *result = tr_infer_shape(self->inference, tr_out(node, 0));
    for (int i = 0; result->rank >= 0 && i < node->input_count; i++) {
        const tr_shape *operand = tr_infer_shape(self->inference, node->inputs[i]);
        if (operand->rank >= 0 && tr_variation(operand, result) == TR_VARIES_OTHERWISE) return false;
    }
    return true;
}

/* The one chain that all of a node's readers are in, or NULL. */
static chain *chain_of_readers(const tr_fusion *self, chain *const *chains, const tr_node *node) {
    chain *found = NULL;
    for (int at = self->uses.first[node->id]; at < self->uses.first[node->id + 1]; at++) {
        const tr_use *use = &self->uses.items[at];
        chain *next = chains[use->consumer->id];
        if (use->input < 0 || !next || (found && next != found) || use->consumer->frame != node->frame)
            return NULL;
        found = next;
    }
    return self->is_target[node->id] ? NULL : found;
}

/* A chain would compute it again for each row, as it would the gate of a squeeze-and-excite block. */
static bool is_same_in_all_rows(const tr_fusion *self, tr_node *node, const chain *readers) {
    const tr_shape *own = tr_infer_shape(self->inference, tr_out(node, 0));
    const tr_shape *result = tr_infer_shape(self->inference, tr_out(readers->members.items[0], 0));
    return own->rank >= 0 && result->rank >= 0 && tr_variation(own, result) == TR_VARIES_ACROSS &&
           (tr_variation(result, result) & TR_VARIES_DOWN);
}

static int find_input(const chain *self, tr_port port) {
    for (int i = 0; i < self->inputs.count; i++)
        if (tr_same_port(self->inputs.items[i], port)) return i;
    return -1;
}

static bool join(chain *self, tr_node *node) {
    if (!self || self->members.count == TR_MOST_STEPS || self->inputs.count == TR_MOST_CHAIN_INPUTS)
        return false;
    tr_vec_push(&self->members, node);
    const int own = find_input(self, tr_out(node, 0));
    if (own >= 0) self->inputs.items[own] = self->inputs.items[--self->inputs.count];
    for (int i = 0; i < node->input_count; i++)
        if (!tr_recipe_constant(node->inputs[i]) && find_input(self, node->inputs[i]) < 0)
            tr_vec_push(&self->inputs, node->inputs[i]);
    return true;
}

static void fuse_if_it_pays(tr_fusion *self, const chain *found) {
    const int count = found->members.count;
    const tr_shape *shape = tr_infer_shape(self->inference, tr_out(found->members.items[0], 0));
    /* Not even a rank is known of what a loop carries, and that is mostly small. */
    const bool is_few =
        shape->rank < 0 || (tr_shape_count(shape) >= 0 && tr_shape_count(shape) < FEW_ELEMENTS);
    if (count < (is_few ? SHORTEST_ON_FEW : 2)) return;
    tr_node *in_order[TR_MOST_STEPS];
    for (int i = 0; i < count; i++) in_order[i] = found->members.items[count - 1 - i];
    tr_fuse(self, "_Chain", in_order, count, (tr_fused_extras){0});
}

/* Marks the reductions, and what is computed from them and constants alone. No chain ends in one of those. */
static bool *find_reduced(const tr_fusion *self) {
    bool *reduced = tr_arena_array(&self->draft->scratch, (size_t)self->count, sizeof(bool));
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_walk_to(&self->draft->graph->nodes, id);
        bool any = false, all = true;
        for (int i = 0; i < node->input_count; i++) {
            any |= reduced[node->inputs[i].node->id];
            all &= reduced[node->inputs[i].node->id] || tr_recipe_constant(node->inputs[i]);
        }
        reduced[id] = is_row_reduction(self, node) || (any && all && tr_is_chain_arithmetic(node));
    }
    return reduced;
}

static void make_chains(tr_fusion *self) {
    const bool *reduced = find_reduced(self);
    chain **chains = tr_arena_array(&self->draft->scratch, (size_t)self->count, sizeof(chain *));
    TR_VEC(chain *) all = {0};
    for (int id = self->count - 1; id >= 0; id--) {
        tr_node *node = tr_walk_back_to(&self->draft->graph->nodes, id);
        if (!tr_is_fusible(self, node) || !(is_row_reduction(self, node) || is_arithmetic(self, node)))
            continue;
        chains[id] = chain_of_readers(self, chains, node);
        if (chains[id] && !is_same_in_all_rows(self, node, chains[id]) && join(chains[id], node)) continue;
        chains[id] = reduced[id] ? NULL : tr_arena_alloc(&self->draft->scratch, sizeof(chain));
        if (join(chains[id], node)) tr_vec_push(&all, chains[id]);
    }
    for (int i = 0; i < all.count; i++) {
        fuse_if_it_pays(self, all.items[i]);
        tr_vec_free(&all.items[i]->members);
        tr_vec_free(&all.items[i]->inputs);
    }
    tr_vec_free(&all);
}

tr_status *tr_fuse_chains(tr_draft *draft) {
    return tr_run_fusion(draft, tr_is_chain_arithmetic, make_chains);
}
