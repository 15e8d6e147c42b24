/* The placer. Nodes that must share a device form groups, and a group goes to the first device that meets
 * what its members ask for. */
#include "graph/passes/place.h"

#include "graph/ir/colocation.h"
#include "graph/passes/passes.h"

typedef struct {
    int parent;
    int device;                    /* settled already, or -1 */
    const tr_device_spec *request; /* large, so groups share it until it changes */
    const tr_node *asker;          /* whose request it mostly is; NULL if there is none */
} group;

typedef struct {
    const tr_graph *graph;
    const tr_pass_options *options;
    const bool *only;
    group *groups; /* by node id; a root speaks for its group */
    tr_arena *requests;
} placer;

static bool takes_part(const placer *self, int id) {
    return !self->only || self->only[id];
}

static group *group_of(const placer *self, int id) {
    while (self->groups[id].parent != id)
        id = self->groups[id].parent = self->groups[self->groups[id].parent].parent;
    return &self->groups[id];
}

tr_status *tr_read_device_request(const tr_node *node, tr_device_spec *out) {
    TR_TRY(tr_device_spec_parse(node->device, out));
    for (const tr_node *call = node->caller; call; call = call->caller) {
        tr_device_spec outer;
        TR_TRY(tr_device_spec_parse(call->device, &outer));
        tr_device_spec_complete(out, &outer);
    }
    return NULL;
}

/* A node mostly asks for the same as the one that was read before it, if any. */
static tr_status *read_request(const placer *self, const tr_node *node, const tr_node *before) {
    group *out = &self->groups[node->id];
    out->asker = node;
    while (out->asker && !*out->asker->device) out->asker = out->asker->caller;
    if (before && before->caller == node->caller && tr_streq(before->device, node->device)) {
        out->request = self->groups[before->id].request;
        return NULL;
    }
    tr_device_spec *request = tr_arena_alloc(self->requests, sizeof *request);
    out->request = request;
    return tr_read_device_request(node, request);
}

static tr_device_spec *request_to_change(const placer *self, group *owner) {
    tr_device_spec *copy = tr_arena_copy(self->requests, owner->request, sizeof *copy);
    owner->request = copy;
    return copy;
}

/* Where they disagree, the leader's request wins. Groups that are settled apart stay apart. */
static void join(const placer *self, group *leader, group *follower) {
    if (leader == follower) return;
    if (leader->device >= 0 && follower->device >= 0 && leader->device != follower->device) return;
    follower->parent = (int)(leader - self->groups);
    if (leader->device < 0) leader->device = follower->device;
    if (!tr_device_specs_agree(leader->request, follower->request)) return;
    if (follower->asker && follower->request != leader->request)
        tr_device_spec_complete(request_to_change(self, leader), follower->request);
    if (!leader->asker) leader->asker = follower->asker;
}

static tr_status *join_as_asked(const placer *self, const tr_node *leader, const tr_node *node) {
    group *theirs = group_of(self, leader->id), *ours = group_of(self, node->id);
    if (!self->options->soft_placement && !tr_device_specs_agree(theirs->request, ours->request))
        return tr_invalid("nodes '%s' and '%s' must share a device, but ask for '%s' and '%s'",
                          theirs->asker->name, ours->asker->name, theirs->asker->device, ours->asker->device);
    /* Soft placement, as in TensorFlow: an index that the two dispute is no longer asked for. */
    if (theirs->request->index >= 0 && ours->request->index >= 0 &&
        theirs->request->index != ours->request->index)
        request_to_change(self, theirs)->index = request_to_change(self, ours)->index = -1;
    join(self, theirs, ours);
    return NULL;
}

/* A class is named after a node, which need not be in the graph. */
static tr_status *join_classes(const placer *self) {
    tr_table leaders = {0};
    tr_status *status = NULL;
    for (int id = 0; !status && id < self->graph->nodes.count; id++) {
        tr_node *node = tr_walk_with_attrs_to(&self->graph->nodes, id);
        const tr_attr *classes = tr_attr_list(node, "_class", TR_ATTR_STRING);
        for (int i = 0; !status && takes_part(self, node->id) && i < classes->count; i++) {
            const char *name = tr_colocated_name(classes->strings[i]);
            if (!name) continue;
            const tr_node *leader = tr_graph_find(self->graph, name);
            if (!leader || !takes_part(self, leader->id)) leader = tr_table_find(&leaders, name);
            if (leader)
                status = join_as_asked(self, leader, node);
            else
                tr_table_put(&leaders, tr_bytes_of(name), node);
        }
    }
    tr_table_free(&leaders);
    return status;
}

bool tr_must_follow_input(const tr_node *node, int input) {
    const tr_op *producer = node->inputs[input].node->op;
    return node->input_types[input] == TR_RESOURCE || tr_dtype_is_ref(node->input_types[input]) ||
           (producer && (producer->flags & TR_OP_OUTPUT_STAYS));
}

/* A function may use resources on several devices, so until it is inlined it ties nothing together. A call
 * that stays one goes to its first resource. */
static void join_resources(const placer *self, bool is_inlined) {
    for (int id = 0; id < self->graph->nodes.count; id++) {
        const tr_node *node = tr_walk_to(&self->graph->nodes, id);
        if (!takes_part(self, node->id) || (tr_is_functional(node) && !is_inlined)) continue;
        for (int i = 0; i < node->input_count; i++) {
            const tr_node *source = node->inputs[i].node;
            if (!tr_must_follow_input(node, i) || !takes_part(self, source->id)) continue;
            if (tr_is_functional(source) && !is_inlined) continue;
            join(self, group_of(self, source->id), group_of(self, node->id));
            if (tr_is_functional(node)) break;
        }
    }
}

static tr_status *settle(const placer *self, group *root) {
    const tr_device_set *devices = self->options->devices;
    if (root->device < 0) root->device = tr_device_set_match(devices, root->request);
    if (root->device >= 0) return NULL;
    if (!self->options->soft_placement) {
        tr_status *status = tr_device_set_find(devices, root->asker->device, &root->device);
        return tr_node_blame(root->asker,
                             status ? status : tr_invalid("no device suits all that must share its device"));
    }
    tr_device_spec request = *root->request;
    *request.type = '\0';
    request.index = -1;
    root->device = (int)tr_max(tr_device_set_match(devices, &request), 0);
    return NULL;
}

/* A source that asks for nothing, such as a placeholder, goes where it is first used. */
static void follow_consumers(const placer *self) {
    for (int id = 0; id < self->graph->nodes.count; id++) {
        const tr_node *node = tr_walk_to(&self->graph->nodes, id);
        for (int i = 0; takes_part(self, node->id) && i < node->input_count; i++) {
            const tr_node *source = node->inputs[i].node;
            group *theirs = group_of(self, source->id), *ours = group_of(self, node->id);
            if (source->input_count || !source->op || tr_op_is_stateful(source->op)) continue;
            if (!theirs->asker && theirs->device < 0 && tr_port_type(node->inputs[i]) != TR_RESOURCE)
                join(self, ours, theirs);
        }
    }
}

static tr_status *place(placer *self, bool is_inlined, int *placement) {
    const tr_nodes *nodes = &self->graph->nodes;
    static const tr_device_spec anywhere = {.replica = -1, .task = -1, .index = -1};
    const tr_node *before = NULL;
    for (int id = 0; id < nodes->count; id++) {
        self->groups[id] = (group){.parent = id, .device = placement[id], .request = &anywhere};
        if (!takes_part(self, id)) continue;
        const tr_node *node = tr_walk_to(nodes, id);
        TR_TRY(tr_node_blame(node, read_request(self, node, before)));
        before = node;
    }
    /* In a draft the classes are either met already, or of a function's own names. */
    if (!is_inlined) TR_TRY(join_classes(self));
    join_resources(self, is_inlined);
    follow_consumers(self);
    for (int id = 0; id < nodes->count; id++)
        if (takes_part(self, id)) TR_TRY(settle(self, group_of(self, id)));
    for (int id = 0; id < nodes->count; id++)
        if (takes_part(self, id)) placement[id] = group_of(self, id)->device;
    return NULL;
}

static tr_status *run_placer(placer self, bool is_inlined, int *placement) {
    self.groups = tr_alloc_array((size_t)self.graph->nodes.count, sizeof(group));
    self.requests = &(tr_arena){0};
    tr_status *status = place(&self, is_inlined, placement);
    tr_arena_free(self.requests);
    free(self.groups);
    return status;
}

tr_status *tr_place_graph(const tr_graph *graph, const tr_pass_options *options, const bool *only,
                          int *placement) {
    return run_placer((placer){graph, options, only, NULL}, false, placement);
}

/* Inlining may show that a node's resource lives elsewhere than the whole graph's placing could know. */
static bool may_move(const tr_node *node) {
    for (int i = 0; i < node->input_count; i++)
        if (tr_must_follow_input(node, i)) return true;
    return !node->placed;
}

tr_status *tr_place_draft(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    const tr_device_set *devices = draft->options.devices;
    int *placement = tr_alloc_array((size_t)nodes->count, sizeof(int));
    bool any_moves = false;
    for (int id = 0; id < nodes->count; id++) {
        const tr_node *node = tr_walk_with_inputs_to(nodes, id);
        placement[id] = may_move(node) ? -1 : tr_device_set_index(devices, node->placed);
        any_moves |= placement[id] < 0;
    }
    tr_status *status =
        any_moves ? run_placer((placer){draft->graph, &draft->options}, true, placement) : NULL;
    for (int id = 0; any_moves && !status && id < nodes->count; id++)
        tr_walk_to(nodes, id)->placed = devices->entries[placement[id]].name;
    free(placement);
    return status;
}
