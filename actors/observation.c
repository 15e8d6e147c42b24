#include "actors/observation.h"

#include "base/hold.h"
#include "graph/ops/roles.h"

tr_observation *tr_observation_new(tr_interest interest) {
    return tr_memdup(&(tr_observation){interest}, sizeof(tr_observation));
}

void tr_observation_free(tr_observation *self) {
    if (!self) return;
    tr_vec_free(&self->nodes);
    tr_arena_free(&self->arena);
    free(self);
}

static bool is_watched(const tr_interest *interest, const tr_node *node, int output) {
    for (int i = 0; i < interest->watch_count; i++)
        if (tr_watch_covers(interest->watches[i], node->name, output)) return true;
    return false;
}

static bool is_fused(const tr_node *node) {
    return node->absorbed && (tr_attr_tensor(node, "recipe") || tr_role_of(node) == TR_ROLE_GATE);
}

/* Returns their count so far. With NULL for `out` it only counts. */
static int list_members(const tr_node *fused, tr_arena *arena, tr_seen_member *out, int count) {
    for (const tr_absorbed *each = fused->absorbed; each; each = each->next) {
        const tr_node *node = each->node;
        if (is_fused(node)) {
            count = list_members(node, arena, out, count);
            continue;
        }
        if (out)
            out[count] =
                (tr_seen_member){tr_arena_strdup(arena, node->name), tr_arena_strdup(arena, node->op_name)};
        count++;
    }
    return count;
}

tr_seen_node *tr_observation_add(tr_observation *self, const tr_node *node, tr_span span,
                                 tr_tensor *const *outputs, int output_count) {
    bool wanted = self->interest.timing;
    for (int i = 0; !wanted && i < output_count; i++) wanted = is_watched(&self->interest, node, i);
    if (!wanted || self->nodes.count >= TR_MAX_OBSERVED_NODES) return NULL;
    tr_arena *arena = &self->arena;
    tr_seen_output *seen = tr_arena_array(arena, (size_t)output_count, sizeof *seen);
    for (int i = 0; i < output_count; i++) {
        const tr_tensor *output = outputs[i];
        if (!output) continue;
        seen[i] = (tr_seen_output){output->dtype, output->shape, (int64_t)tr_tensor_bytes(output)};
        if (is_watched(&self->interest, node, i))
            seen[i].value = tr_arena_hold(arena, tr_tensor_retain(output));
    }
    tr_seen_node record = {tr_arena_strdup(arena, node->name),
                           tr_arena_strdup(arena, node->op_name),
                           tr_arena_strdup(arena, node->placed),
                           span.start_ns,
                           span.end_ns,
                           output_count,
                           seen};
    if (self->interest.timing && is_fused(node)) {
        record.members =
            tr_arena_array(arena, (size_t)list_members(node, arena, NULL, 0), sizeof(tr_seen_member));
        record.member_count = list_members(node, arena, record.members, 0);
    }
    tr_vec_push(&self->nodes, record);
    return &self->nodes.items[self->nodes.count - 1];
}

static void free_absorbed(void *other) {
    tr_observation_free(other);
}

void tr_observation_absorb(tr_observation *self, tr_observation *other) {
    for (int i = 0; i < other->nodes.count; i++) tr_vec_push(&self->nodes, other->nodes.items[i]);
    tr_vec_free(&other->nodes);
    tr_arena_on_free(&self->arena, free_absorbed, other);
}
