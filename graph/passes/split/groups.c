/* Which nodes share a device: those that must, then those between which a cut would cost too much. */
#include "base/tuning.h"
#include "graph/ir/colocation.h"
#include "graph/ops/roles.h"
#include "graph/passes/place.h"
#include "graph/passes/split/survey.h"
#include "graph/passes/variables.h"

static void tie(const tr_survey *self, const tr_node *a, const tr_node *b) {
    tr_split_node *kept = tr_group_of(self, a), *joined = tr_group_of(self, b);
    if (joined->device >= 0 && (kept->device < 0 || joined->rank < kept->rank)) {
        kept->device = joined->device;
        kept->rank = joined->rank;
    }
    joined->parent = (int)(kept - self->nodes);
}

/* Unless they were asked to be apart. */
static void join(const tr_survey *self, const tr_node *a, const tr_node *b) {
    const int first = tr_group_of(self, a)->device, second = tr_group_of(self, b)->device;
    if (first < 0 || second < 0 || first == second) tie(self, a, b);
}

static bool passes_on(const tr_node *node) {
    return node->op && (node->op->flags & TR_OP_IS_IDENTITY);
}

bool tr_does_work(const tr_survey *self, const tr_node *node) {
    const tr_split_node *about = &self->nodes[node->id];
    return about->is_main && !about->is_supply && node->input_count && !passes_on(node) &&
           tr_flow_of(node) != TR_FLOW_RESULT;
}

/* ---- Ties ---- */

static void tie_resources(const tr_survey *self) {
    tr_table makers = {0};
    tr_node **variables = tr_find_handle_makers(self->draft.graph);
    for (int id = 0; id < self->count; id++) {
        tr_node *node = tr_survey_node(self, id);
        for (int i = 0; tr_flow_of(node) != TR_FLOW_REMOTE_CALL && i < node->input_count; i++) {
            const tr_node *variable = variables[node->inputs[i].node->id];
            if (tr_must_follow_input(node, i) && !(variable && tr_is_sharded(self->sharding, variable)))
                tie(self, node->inputs[i].node, node);
        }
        /* On one device, nodes that give the same name mean the same resource. */
        const char *name =
            tr_is_variable(node) ? tr_variable_name(node) : tr_attr_string(node, "shared_name");
        const tr_node *namesake = *name ? tr_table_put(&makers, tr_bytes_of(name), node) : NULL;
        if (namesake) join(self, namesake, node);
    }
    free(variables);
    tr_table_free(&makers);
}

static void join_classes(const tr_survey *self) {
    tr_table members = {0};
    for (int id = 0; id < self->count; id++)
        tr_table_put(&members, tr_bytes_of(tr_survey_node(self, id)->name), tr_survey_node(self, id));
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        const tr_attr *classes = tr_attr_list(node, "_class", TR_ATTR_STRING);
        for (int i = 0; !node->caller && i < classes->count; i++) {
            const char *name = tr_colocated_name(classes->strings[i]);
            const tr_node *leader = name ? tr_table_find(&members, name) : NULL;
            if (leader) join(self, leader, node);
        }
    }
    tr_table_free(&members);
}

/* By id: how many loops a node's outputs are in. The caller frees the array. */
static int *find_depths(const tr_survey *self) {
    int *depths = tr_alloc_array((size_t)self->count, sizeof(int));
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        for (int at = 0; at < tr_source_count(node); at++)
            depths[id] = (int)tr_max(depths[id], depths[tr_source_at(node, at)->id]);
        if (tr_flow_of(node) == TR_FLOW_ENTER) depths[id]++;
        if (tr_flow_of(node) == TR_FLOW_EXIT && depths[id]) depths[id]--;
    }
    return depths;
}

static bool loops_outweigh_a_share(const tr_survey *self, const int *depths) {
    bool *is_used = tr_alloc_array((size_t)self->count, sizeof(bool));
    double weights = 0;
    for (int id = self->count - 1; id >= 0; id--) {
        const tr_node *node = tr_survey_node(self, id);
        is_used[id] |= depths[id] && self->nodes[id].is_main;
        if (is_used[id]) weights += self->nodes[id].weights;
        for (int i = 0; is_used[id] && i < node->input_count; i++)
            is_used[node->inputs[i].node->id] |= self->nodes[node->inputs[i].node->id].is_supply;
    }
    free(is_used);
    return weights > TR_STAGE_SLACK * tr_share_of_weights(self);
}

/* A cut through a loop is crossed in every iteration, so there is one only where the weights would not fit.
 * Even then each of the loop's variables goes round on one device. */
static void join_loops(const tr_survey *self) {
    int *depths = find_depths(self);
    const bool may_span = loops_outweigh_a_share(self, depths);
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        const tr_flow flow = tr_flow_of(node);
        const int carried =
            flow == TR_FLOW_MERGE ? node->input_count : flow != TR_FLOW_NONE && node->input_count;
        for (int at = 0; at < (may_span ? carried : tr_source_count(node)); at++) {
            const tr_node *source = tr_source_at(node, at);
            if (depths[source->id]) join(self, source, node);
        }
    }
    free(depths);
}

/* Such a node costs almost nothing when it is fused with the one before. */
static bool ends_a_layer(const tr_node *node) {
    const tr_role role = tr_role_of(node);
    return role == TR_ROLE_BIAS || role == TR_ROLE_RELU || role == TR_ROLE_RELU6;
}

static bool is_dear_to_cut(const tr_survey *self, const tr_node *node, tr_port input) {
    if (tr_port_type(input) == TR_VARIANT) return true;
    if (passes_on(node) || tr_flow_of(node) == TR_FLOW_RESULT) return tr_group_of(self, node)->device < 0;
    if (ends_a_layer(node) && input.node == node->inputs[0].node) return tr_group_of(self, node)->device < 0;
    return self->nodes[node->id].is_main && self->nodes[input.node->id].from_variable &&
           !tr_stays_at_home(node) && tr_survey_bytes(self, input) >= TR_HEAVY_WEIGHT_BYTES;
}

static void join_dear_edges(const tr_survey *self) {
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        for (int i = 0; i < node->input_count; i++)
            if (is_dear_to_cut(self, node, node->inputs[i])) join(self, node->inputs[i].node, node);
    }
}

/* ---- Followers ---- */

/* For each node, the first that works on what it gives, or NULL. The caller frees the array. */
static const tr_node **find_first_users(const tr_survey *self) {
    const tr_node **users = tr_alloc_array((size_t)self->count, sizeof(tr_node *));
    for (int id = self->count - 1; id >= 0; id--) {
        const tr_node *node = tr_survey_node(self, id), *user = tr_does_work(self, node) ? node : users[id];
        for (int i = 0; user && !tr_stays_at_home(user) && i < node->input_count; i++) {
            const tr_node **first = &users[node->inputs[i].node->id];
            if (!*first || user->id < (*first)->id) *first = user;
        }
    }
    return users;
}

/* Weights and inputs go where they are first used. */
static void join_first_users(const tr_survey *self) {
    const tr_node **users = find_first_users(self);
    bool *has_place = tr_alloc_array((size_t)self->count, sizeof(bool)); /* by root */
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        const tr_split_node *group = tr_group_of(self, node);
        has_place[group - self->nodes] |= group->device >= 0 || tr_does_work(self, node);
    }
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        if (users[id] && !has_place[tr_group_of(self, node) - self->nodes]) tie(self, users[id], node);
    }
    free(has_place);
    free(users);
}

void tr_form_groups(tr_survey *self) {
    tie_resources(self);
    join_classes(self);
    join_loops(self);
    join_dear_edges(self);
    join_first_users(self);
}
