/* Which weights may be sharded, as far as the whole graph tells. */
#include "base/tuning.h"
#include "graph/ops/roles.h"
#include "graph/passes/split/survey.h"
#include "graph/passes/variables.h"

#include <math.h>

double tr_share_of_weights(const tr_survey *self) {
    double total = 0;
    for (int id = 0; id < self->count; id++) total += self->nodes[id].is_main ? self->nodes[id].weights : 0;
    return fmax(total / self->targets.count, TR_LARGE_WEIGHT_BYTES);
}

/* Whether each worker could do the same to its piece. What the main step writes is trained, and stays whole.
 */
static bool suits_pieces(const tr_survey *self, const tr_node *node) {
    const tr_role role = tr_role_of(node);
    if (role == TR_ROLE_ASSIGN) return !self->nodes[node->id].is_main;
    if (role == TR_ROLE_GATHER) return !tr_attr_int(node, "batch_dims");
    return role == TR_ROLE_READ || role == TR_ROLE_TOUCH || role == TR_ROLE_IDENTITY ||
           (tr_flow_of(node) == TR_FLOW_ENTER && tr_attr_bool(node, "is_constant"));
}

/* The caller frees the marks, which are by id. */
static bool *find_unsuited(const tr_survey *self) {
    bool *marks = tr_alloc_array((size_t)self->count, sizeof(bool));
    tr_node **makers = tr_find_handle_makers(self->draft.graph);
    tr_table namesakes = {0};
    for (int id = 0; id < self->count; id++) {
        tr_node *node = tr_survey_node(self, id);
        for (int i = 0; i < node->input_count; i++) {
            const tr_node *maker = makers[node->inputs[i].node->id];
            if (maker && (i || !suits_pieces(self, node))) marks[maker->id] = true;
        }
        const tr_node *namesake =
            tr_is_variable(node) ? tr_table_put(&namesakes, tr_bytes_of(tr_variable_name(node)), node) : NULL;
        if (namesake) marks[id] = marks[namesake->id] = true;
    }
    tr_table_free(&namesakes);
    free(makers);
    return marks;
}

static bool has_plain_pieces(const tr_node *node) {
    return tr_is_variable(node) && node->output_types[0] == TR_RESOURCE &&
           tr_dtype_is_plain(tr_attr_type(node, "dtype")) && tr_shape_count(tr_attr_shape(node, "shape")) > 0;
}

tr_sharding *tr_find_candidates(const tr_survey *self, const tr_split_wish *wish) {
    if (self->targets.count < 2 || wish->keeps_weights_whole) return NULL;
    tr_sharding *sharding = tr_sharding_new();
    sharding->by_layers = wish->by_layers;
    sharding->least_bytes = wish->by_layers ? TR_HEAVY_WEIGHT_BYTES : (int64_t)tr_share_of_weights(self) + 1;
    for (int i = 0; i < self->targets.count; i++) tr_vec_push(&sharding->workers, self->targets.items[i]);
    bool *is_unsuited = find_unsuited(self), is_worthwhile = false;
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        const tr_split_node *about = &self->nodes[id];
        const bool is_large = about->weights >= (double)sharding->least_bytes;
        const bool may_be_cut = !about->is_pinned && has_plain_pieces(node) && !is_unsuited[id];
        if (about->is_pinned)
            tr_table_put(&sharding->pinned, tr_bytes_of(tr_arena_strdup(&sharding->arena, node->name)),
                         sharding);
        if (about->is_main && may_be_cut && (is_large || wish->by_layers))
            tr_sharding_add(sharding, node->name);
        is_worthwhile |= about->is_main && is_large && (may_be_cut || tr_const_value(node));
    }
    free(is_unsuited);
    if (!is_worthwhile) tr_object_release(sharding);
    return is_worthwhile ? sharding : NULL;
}
