/* The order of the split's steps, the nodes that the main step does not run, and the result. */
#include "graph/ops/roles.h"
#include "graph/passes/split/survey.h"
#include "graph/passes/variables.h"

struct tr_split {
    tr_object object;
    tr_arena arena;
    const tr_sharding *sharding;
    tr_table devices; /* a node's full name to an int: -1 where nodes of that name lie apart */
};

static void clear_wish(tr_object *object) {
    tr_split_wish *wish = (tr_split_wish *)object;
    for (int i = 0; i < wish->rules.count; i++) free(wish->rules.items[i]);
    for (int i = 0; i < wish->outputs.count; i++) free(wish->outputs.items[i]);
    tr_vec_free(&wish->rules);
    tr_vec_free(&wish->outputs);
}

tr_split_wish *tr_split_wish_new(void) {
    static const tr_class wish_class = {"wish for a split", sizeof(tr_split_wish), clear_wish};
    return tr_object_new(&wish_class);
}

/* ---- Other steps' nodes ---- */

static bool only_keeps(const tr_node *node) {
    return tr_stays_at_home(node) || tr_role_of(node) == TR_ROLE_ASSIGN || tr_role_of(node) == TR_ROLE_TOUCH;
}

/* Variables that are only restored and saved, as an optimiser's are in a served model, burden no worker. */
static void keep_unused_at_home(const tr_survey *self) {
    bool *is_used = tr_alloc_array((size_t)self->count, sizeof(bool));
    for (int id = self->count - 1; id >= 0; id--) {
        const tr_node *node = tr_survey_node(self, id);
        const bool uses = self->nodes[id].is_supply ? is_used[id] : !only_keeps(node);
        for (int i = 0; i < node->input_count; i++) is_used[node->inputs[i].node->id] |= uses;
    }
    for (int id = 0; id < self->count; id++) {
        const tr_node *node = tr_survey_node(self, id);
        tr_split_node *group = tr_group_of(self, node);
        if (group->device < 0 && tr_is_variable(node) && !is_used[id]) group->device = self->home;
    }
    free(is_used);
}

/* Each variable that is left goes to the target that holds the least. */
static void spread_variables(const tr_survey *self) {
    double *held = tr_alloc_array((size_t)self->draft.options.devices->count, sizeof(double));
    for (int id = 0; id < self->count; id++) {
        const int device = tr_group_of(self, tr_survey_node(self, id))->device;
        if (device >= 0) held[device] += self->nodes[id].weights;
    }
    for (int id = 0; id < self->count; id++) {
        tr_split_node *group = tr_group_of(self, tr_survey_node(self, id));
        if (group->device >= 0 || !tr_is_variable(tr_survey_node(self, id))) continue;
        group->device = self->targets.items[0];
        for (int i = 1; i < self->targets.count; i++)
            if (held[self->targets.items[i]] < held[group->device]) group->device = self->targets.items[i];
        held[group->device] += self->nodes[id].weights;
    }
    free(held);
}

/* That of its weights, so that another signature runs through the same stages; else of its first input. */
static int device_of_sources(const tr_survey *self, const tr_node *node) {
    int device = -1;
    for (int i = 0; i < node->input_count; i++) {
        const tr_node *source = node->inputs[i].node;
        const tr_split_node *about = &self->nodes[source->id];
        const int theirs = tr_group_of(self, source)->device;
        if (about->from_variable && theirs >= 0) return theirs;
        if (device < 0 && (!about->is_supply || about->from_variable)) device = theirs;
    }
    return device;
}

static void place_the_rest(const tr_survey *self) {
    keep_unused_at_home(self);
    spread_variables(self);
    for (int id = 0; id < self->count; id++) {
        tr_split_node *group = tr_group_of(self, tr_survey_node(self, id));
        if (group->device < 0) group->device = device_of_sources(self, tr_survey_node(self, id));
    }
    for (int id = self->count - 1; id >= 0; id--) {
        const tr_node *node = tr_survey_node(self, id);
        tr_split_node *group = tr_group_of(self, node);
        if (group->device < 0 && node->control_count)
            group->device = tr_group_of(self, node->controls[0])->device;
        if (group->device < 0) group->device = self->targets.items[0];
        for (int at = 0; at < tr_source_count(node); at++) {
            tr_split_node *source = tr_group_of(self, tr_source_at(node, at));
            if (source->device < 0) source->device = group->device;
        }
    }
}

tr_status *tr_survey_split(const tr_graph *graph, const tr_pass_options *options, const tr_split_wish *wish,
                           const tr_split *earlier, const tr_sharding *sharding, tr_survey *out) {
    TR_TRY(tr_survey_take(graph, options, wish, sharding, out));
    TR_TRY(tr_pin_nodes(out, wish, earlier));
    for (int id = 0; id < out->count; id++) out->nodes[id].is_pinned = out->nodes[id].device >= 0;
    tr_form_groups(out);
    tr_cut_stages(out);
    place_the_rest(out);
    return NULL;
}

/* ---- The result ---- */

static void clear_split(tr_object *object) {
    tr_split *split = (tr_split *)object;
    tr_object_release(split->sharding);
    tr_table_free(&split->devices);
    tr_arena_free(&split->arena);
}

static const tr_class split_class = {"split", sizeof(tr_split), clear_split};

static void record(tr_split *split, const char *name, int device) {
    int *known = tr_table_find(&split->devices, name);
    if (known && *known != device) *known = -1;
    if (known) return;
    tr_table_put(&split->devices, tr_bytes_of(tr_arena_strdup(&split->arena, name)),
                 tr_arena_copy(&split->arena, &device, sizeof device));
}

tr_split *tr_split_of(const tr_survey *survey, const tr_split *earlier) {
    tr_split *split = tr_object_new(&split_class);
    split->sharding = tr_object_retain(survey->sharding);
    for (int id = 0; id < survey->count; id++) {
        const tr_node *node = tr_survey_node(survey, id);
        const int before = earlier ? tr_split_device(earlier, node->name) : -1;
        record(split, node->name, before >= 0 ? before : tr_group_of(survey, node)->device);
    }
    return split;
}

const tr_sharding *tr_split_sharding(const tr_split *split) {
    return split->sharding;
}

int tr_split_device(const tr_split *split, const char *name) {
    const int *device = tr_table_find(&split->devices, name);
    return device ? *device : -1;
}

/* Inlining gives one name to several nodes, which only pass values on. Those follow what they pass. */
void tr_split_apply(const tr_split *split, tr_draft *draft) {
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        tr_node *node = draft->graph->nodes.items[id];
        const int device = tr_flow_of(node) == TR_FLOW_RESULT ? -1 : tr_split_device(split, node->name);
        if (device >= 0)
            node->placed = draft->options.devices->entries[device].name;
        else if (tr_source_count(node))
            node->placed = tr_source_at(node, 0)->placed;
    }
}
