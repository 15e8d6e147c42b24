/* An optimiser reads its slots, computes, and writes them and a weight, each in a pass over memory and a
 * message to the device. All of that for one weight becomes one `_Update`, in the place of the last write. */
#include "graph/ops/fused/chain.h"
#include "graph/ops/fused/recipe.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"
#include "graph/passes/variables.h"

enum {
    MOST_MEMBERS = TR_MOST_CHAIN_INPUTS / 2
};

/* It grows from its last write backwards. */
typedef struct {
    tr_fusion *fusion;
    const tr_node **lasts; /* by id: the last write of the update that a node is in */
    const tr_node *last;
    const tr_shape *shape;
    tr_nodes members, candidates;
} update;

static bool is_write(const tr_node *node) {
    const tr_role role = tr_role_of(node);
    return (role == TR_ROLE_ASSIGN || role == TR_ROLE_COMBINE) && node->input_types[1] == TR_FLOAT;
}

static bool is_whole(const update *self, tr_port port) {
    return tr_shape_equal(tr_infer_shape(self->fusion->inference, port), self->shape);
}

/* Scalars are left to be computed once, outside. */
static bool is_of_its_kind(const update *self, tr_node *node) {
    const bool reads = tr_role_of(node) == TR_ROLE_READ && node->output_types[0] == TR_FLOAT;
    if (reads || is_write(node))
        return tr_is_variable(node->inputs[0].node) &&
               is_whole(self, reads ? tr_out(node, 0) : node->inputs[1]);
    if (!tr_is_chain_arithmetic(node) || !is_whole(self, tr_out(node, 0))) return false;
    for (int i = 0; i < node->input_count; i++)
        if (!is_whole(self, node->inputs[i]) &&
            tr_infer_shape(self->fusion->inference, node->inputs[i])->rank)
            return false;
    return true;
}

/* Others may only wait for it, and only if they come after the last write: then none lies between two
 * members. */
static bool can_wait_for_last(const update *self, const tr_node *node) {
    const tr_uses *uses = &self->fusion->uses;
    for (const tr_use *use = uses->items + uses->first[node->id];
         use < uses->items + uses->first[node->id + 1]; use++) {
        if (self->lasts[use->consumer->id] == self->last) continue;
        if (use->input >= 0 || use->consumer->id < self->last->id) return false;
    }
    return true;
}

static void try_to_join(update *self, tr_node *node) {
    if (self->lasts[node->id] == self->last || !tr_is_fusible(self->fusion, node) ||
        node->frame != self->last->frame || self->members.count == MOST_MEMBERS ||
        !is_of_its_kind(self, node) || !can_wait_for_last(self, node))
        return;
    self->lasts[node->id] = self->last;
    tr_vec_push(&self->members, node);
    for (int at = 0; at < tr_source_count(node); at++) tr_vec_push(&self->candidates, tr_source_at(node, at));
}

/* So all that reads a node has been decided before it. */
static tr_node *take_latest(tr_nodes *nodes) {
    int latest = 0;
    for (int i = 1; i < nodes->count; i++)
        if (nodes->items[i]->id > nodes->items[latest]->id) latest = i;
    tr_node *node = nodes->items[latest];
    nodes->items[latest] = nodes->items[--nodes->count];
    return node;
}

static bool is_loop_switch(const tr_node *node) {
    return tr_flow_of(node) == TR_FLOW_SWITCH && tr_flow_of(node->inputs[1].node) == TR_FLOW_PREDICATE;
}

/* Whether it may be dead, or may wait for another device or step, which in turn may wait for a write. */
static bool is_uncertain(const tr_fusion *fusion, const tr_node *node) {
    switch (tr_flow_of(node)) {
    case TR_FLOW_SWITCH: return !is_loop_switch(node);
    case TR_FLOW_EXIT: return !is_loop_switch(node->inputs[0].node) || node->inputs[0].index != 0;
    case TR_FLOW_ARGUMENT: return fusion->draft->options.partial;
    case TR_FLOW_RECV: return true;
    default: break;
    }
    const bool uses_variable =
        tr_is_variable(node) || (node->input_count && tr_is_variable(node->inputs[0].node));
    return tr_is_functional(node) || (node->op->flags & TR_OP_MAY_BLOCK) ||
           (tr_op_needs_its_state(node->op) && !uses_variable);
}

static const bool *find_uncertain(const tr_fusion *fusion) {
    bool *uncertain = tr_arena_array(&fusion->draft->scratch, (size_t)fusion->count, sizeof(bool));
    for (int id = 0; id < fusion->count; id++) uncertain[id] = is_uncertain(fusion, fusion->nodes[id]);
    tr_mark_downstream(fusion->draft->graph, uncertain);
    return uncertain;
}

static uint64_t bit_for(tr_ports *seen, tr_port port) {
    int place = 0;
    while (place < seen->count && !tr_same_port(seen->items[place], port)) place++;
    if (place == seen->count) tr_vec_push(seen, port);
    return place < 64 ? UINT64_C(1) << place : 0;
}

static bool is_seen_outside(const update *self, const tr_node *member) {
    const tr_uses *uses = &self->fusion->uses;
    for (int at = uses->first[member->id]; at < uses->first[member->id + 1]; at++)
        if (self->lasts[uses->items[at].consumer->id] != self->last) return true;
    return is_write(member) || self->fusion->is_target[member->id];
}

/* Whether the members that others can see already wait for all that is uncertain of the whole's sources. */
static bool share_their_fate(const update *self, tr_node *const *in_order, const bool *uncertain) {
    uint64_t waits[MOST_MEMBERS] = {0}, common = UINT64_MAX;
    tr_ports seen = {0};
    for (int i = 0; i < self->members.count; i++) {
        const tr_node *member = in_order[i];
        for (int at = 0; at < tr_source_count(member); at++) {
            const tr_port source = {tr_source_at(member, at),
                                    at < member->input_count ? member->inputs[at].index : -1};
            int earlier = 0;
            while (earlier < i && in_order[earlier] != source.node) earlier++;
            waits[i] |= earlier < i                  ? waits[earlier]
                        : uncertain[source.node->id] ? bit_for(&seen, source)
                                                     : 0;
        }
        if (is_seen_outside(self, member)) common &= waits[i];
    }
    const bool is_shared = __builtin_popcountll(common) == seen.count;
    tr_vec_free(&seen);
    return is_shared;
}

static void make_updates(tr_fusion *fusion) {
    const bool *uncertain = find_uncertain(fusion);
    const tr_node **lasts = tr_arena_array(&fusion->draft->scratch, (size_t)fusion->count, sizeof(tr_node *));
    for (int id = fusion->count - 1; id >= 0; id--) {
        tr_node *last = fusion->nodes[id];
        if (!is_write(last)) continue;
        update self = {fusion, lasts, last, tr_infer_shape(fusion->inference, last->inputs[1])};
        if (self.shape->rank > 0 && tr_shape_is_known(self.shape)) try_to_join(&self, last);
        while (self.candidates.count) try_to_join(&self, take_latest(&self.candidates));
        tr_node *in_order[MOST_MEMBERS];
        const int count = self.members.count;
        for (int i = 0; i < count; i++) in_order[i] = self.members.items[count - 1 - i];
        if (count > 1 && share_their_fate(&self, in_order, uncertain))
            tr_fuse(fusion, "_Update", in_order, count, (tr_fused_extras){0});
        tr_vec_free(&self.members);
        tr_vec_free(&self.candidates);
    }
}

tr_status *tr_fuse_updates(tr_draft *draft) {
    return tr_run_fusion(draft, is_write, make_updates);
}
