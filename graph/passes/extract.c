/* The first draft: a copy of the part of a graph, or of the function, that is to run. */
#include "graph/ops/roles.h"
#include "graph/passes/callee.h"
#include "graph/passes/passes.h"

typedef struct {
    tr_draft *draft;
    const tr_nodes *originals;
    const int *placement;
    tr_node **copies; /* by the original's id */
    tr_node ***feeds; /* by the original's id, then by output: the _Arg in its place */
    tr_nodes unwired; /* copies whose inputs are still the original's */
} extraction;

static tr_status *check_endpoint(const tr_graph *graph, tr_endpoint end, bool is_target) {
    const tr_node *node = end.node;
    if (!node) return tr_invalid("a feed, fetch or target is NULL");
    if (node->id >= graph->nodes.count || graph->nodes.items[node->id] != node)
        return tr_invalid("node '%s' is not in the session's graph", node->name);
    if (!is_target && !end.inside && node->op && (end.index < 0 || end.index >= node->output_count))
        return tr_node_blame(node, tr_error(TR_OUT_OF_RANGE, "it has no output %" PRId64, end.index));
    return NULL;
}

static void take_place_of(extraction *self, tr_node *copy, const tr_node *original) {
    const int device = self->placement ? self->placement[original->id] : -1;
    copy->session = self->draft->options.session;
    if (device >= 0) copy->placed = copy->device = self->draft->options.devices->entries[device].name;
}

static tr_node *copy_of(extraction *self, const tr_node *original) {
    tr_node **copy = &self->copies[original->id];
    if (!*copy) {
        /* The walk goes upstream, which is mostly to the nodes that were added just before. */
        tr_prefetch_node(self->originals, original->id - TR_NODES_AHEAD);
        *copy = tr_graph_add_copy(self->draft->graph, original);
        take_place_of(self, *copy, original);
        tr_vec_push(&self->unwired, *copy);
    }
    return *copy;
}

static tr_node *feed_of(const extraction *self, const tr_node *original, int output) {
    return self->feeds[original->id] ? self->feeds[original->id][output] : NULL;
}

static tr_port port_for(extraction *self, const tr_node *original, int output) {
    tr_node *feed = feed_of(self, original, output);
    return feed ? tr_out(feed, 0) : tr_out(copy_of(self, original), output);
}

/* Waiting for a fed placeholder is waiting for its feed. Any other node still runs. */
static tr_node *control_for(extraction *self, const tr_node *original) {
    const bool is_placeholder = tr_role_of(original) == TR_ROLE_PLACEHOLDER;
    tr_node *feed = is_placeholder ? feed_of(self, original, 0) : NULL;
    return feed ? feed : copy_of(self, original);
}

static tr_status *wire_copies(extraction *self) {
    while (self->unwired.count) {
        tr_node *node = self->unwired.items[--self->unwired.count];
        for (int i = 0; i < node->input_count; i++) {
            node->inputs[i] = port_for(self, node->inputs[i].node, node->inputs[i].index);
            if (node->op && tr_dtype_is_ref(node->input_types[i]) &&
                tr_flow_of(node->inputs[i].node) == TR_FLOW_ARGUMENT)
                return tr_node_blame(node, tr_invalid("it needs the variable '%s', for which a value is fed",
                                                      node->inputs[i].node->name));
        }
        for (int i = 0; i < node->control_count; i++)
            node->controls[i] = control_for(self, node->controls[i]);
    }
    return NULL;
}

/* An op that we lack may still be cut out by a feed. Its consumers tell the type. */
static tr_dtype type_of_feed(const tr_graph *graph, tr_endpoint end) {
    tr_dtype dtype = end.node->output_types[end.index];
    for (int id = 0; dtype == TR_NO_DTYPE && id < graph->nodes.count; id++) {
        const tr_node *node = graph->nodes.items[id];
        for (int i = 0; dtype == TR_NO_DTYPE && i < node->input_count; i++)
            if (node->inputs[i].node == end.node && node->inputs[i].index == end.index)
                dtype = node->input_types[i];
    }
    return tr_dtype_base(dtype);
}

static void substitute(extraction *self, tr_endpoint end, tr_node *stand_in) {
    tr_node ***outputs = &self->feeds[end.node->id];
    if (!*outputs)
        *outputs = tr_arena_array(&self->draft->scratch, (size_t)end.node->output_count, sizeof(tr_node *));
    (*outputs)[end.index] = stand_in;
}

static tr_status *add_feed(extraction *self, tr_endpoint end) {
    tr_draft *draft = self->draft;
    const tr_node *node = end.node;
    if (!end.inside && (end.index < 0 || end.index >= node->output_count))
        return tr_node_blame(node, tr_invalid("nothing reads its output %" PRId64, end.index));
    if (end.inside) return tr_invalid("'%s' is inside a function, and cannot be fed", end.inside);
    if (feed_of(self, node, (int)end.index))
        return tr_invalid("'%s:%" PRId64 "' is fed twice", node->name, end.index);
    tr_arena *arena = &draft->graph->arena;
    /* Only a hint for the passes that fuse: a feed may have any shape. */
    const tr_shape *likely = tr_role_of(node) == TR_ROLE_PLACEHOLDER || tr_role_of(node) == TR_ROLE_DEFAULT
                                 ? tr_attr_shape(node, "shape")
                                 : &TR_ANY_SHAPE;
    const tr_attr attrs[] = {tr_make_type_attr(arena, "T", type_of_feed(draft->library, end)),
                             tr_make_int_attr(arena, "index", draft->arguments.count),
                             tr_make_list_attr(arena, "_output_shapes", TR_ATTR_SHAPE, likely, 1)};
    tr_node *argument = NULL;
    TR_TRY(tr_draft_add(draft, node, (tr_node_spec){.op_name = "_Arg", .attrs = attrs, .attr_count = 3},
                        &argument));
    take_place_of(self, argument, node);
    tr_vec_push(&draft->arguments, argument);
    substitute(self, end, argument);
    return NULL;
}

static tr_status *add_connection(extraction *self, tr_endpoint from, tr_endpoint to) {
    TR_TRY(check_endpoint(self->draft->library, from, false));
    TR_TRY(check_endpoint(self->draft->library, to, false));
    if (from.inside || to.inside || !from.node->op || !to.node->op)
        return tr_invalid("only the outputs of known ops, outside functions, can be connected");
    if (feed_of(self, to.node, (int)to.index))
        return tr_invalid("'%s:%" PRId64 "' is fed twice", to.node->name, to.index);
    const tr_port source = tr_out((tr_node *)from.node, (int)from.index);
    const tr_attr type =
        tr_make_type_attr(&self->draft->graph->arena, "T", tr_dtype_base(to.node->output_types[to.index]));
    const tr_node_spec spec = {
        .op_name = "Identity", .attrs = &type, .attr_count = 1, .inputs = &source, .input_count = 1};
    tr_node *passage = NULL;
    TR_TRY(tr_draft_add(self->draft, to.node, spec, &passage));
    take_place_of(self, passage, to.node);
    tr_vec_push(&self->unwired, passage);
    substitute(self, to, passage);
    return NULL;
}

static tr_status *add_fetch(extraction *self, tr_endpoint end) {
    tr_draft *draft = self->draft;
    tr_arena *arena = &draft->graph->arena;
    const tr_attr index = tr_make_int_attr(arena, "index", draft->results.count);
    tr_node *result = NULL;
    if (end.inside) {
        /* A stand-in, until the node exists. */
        tr_node *call = copy_of(self, end.node);
        result = tr_add_no_op(draft, call, NULL, &call, 1);
        tr_vec_push(&draft->inner_fetches,
                    (tr_inner_fetch){end.inside, (int)end.index, draft->results.count});
    } else {
        const bool exists = end.index >= 0 && end.index < end.node->output_count;
        const tr_port input = port_for(self, end.node, exists ? (int)end.index : 0);
        if (!input.node->op) {
            /* tr_check_ops will report it, with the others. */
            result = input.node;
        } else {
            const tr_node_spec spec = {
                .op_name = "_Retval", .attrs = &index, .attr_count = 1, .inputs = &input, .input_count = 1};
            TR_TRY(tr_draft_add(draft, input.node, spec, &result));
        }
    }
    tr_vec_push(&draft->results, result);
    return NULL;
}

static tr_status *copy_request(extraction *self, const tr_plan_request *request) {
    const int fetches_from = request->feed_count, targets_from = fetches_from + request->fetch_count;
    const tr_endpoint *pair = request->endpoints + targets_from + request->target_count;
    for (int i = 0; i < request->connection_count; i++, pair += 2)
        TR_TRY(add_connection(self, pair[0], pair[1]));
    for (int i = 0; i < targets_from + request->target_count; i++) {
        const tr_endpoint end = request->endpoints[i];
        TR_TRY(check_endpoint(self->draft->library, end, i >= targets_from));
        if (i < fetches_from) {
            TR_TRY(add_feed(self, end));
        } else if (i < targets_from) {
            TR_TRY(add_fetch(self, end));
        } else {
            tr_node *target = control_for(self, end.node);
            tr_vec_push(&self->draft->targets, target);
        }
    }
    return wire_copies(self);
}

static extraction begin(tr_draft *draft, const tr_graph *source, const int *placement) {
    const size_t count = (size_t)source->nodes.count;
    return (extraction){.draft = draft,
                        .originals = &source->nodes,
                        .placement = placement,
                        .copies = tr_arena_array(&draft->scratch, count, sizeof(tr_node *)),
                        .feeds = tr_arena_array(&draft->scratch, count, sizeof(tr_node **))};
}

tr_status *tr_extract(tr_draft *draft, const tr_plan_request *request, const int *placement) {
    extraction self = begin(draft, draft->library, placement);
    tr_status *status = copy_request(&self, request);
    tr_vec_free(&self.unwired);
    return status ? status : tr_tidy(draft);
}

static void copy_all(extraction *self, const tr_nodes *originals, tr_nodes *copies) {
    for (int i = 0; i < originals->count; i++) {
        tr_node *copy = copy_of(self, originals->items[i]);
        tr_vec_push(copies, copy);
    }
}

tr_status *tr_extract_function(tr_draft *draft, const tr_func *func, bool gradient) {
    tr_instance instance;
    TR_TRY(tr_callee_instantiate(draft->library, func, gradient, &instance));
    tr_graph_depend_on(draft->graph, instance.graph);
    extraction self = begin(draft, instance.graph, NULL);
    bool *under_flow = tr_mark_under_flow(instance.graph);
    tr_nodes targets = {0};
    tr_callee_targets(&instance, under_flow, &targets);
    copy_all(&self, &instance.arguments, &draft->arguments);
    copy_all(&self, &instance.results, &draft->results);
    copy_all(&self, &targets, &draft->targets);
    tr_status *status = wire_copies(&self);
    /* Private resources are known by their node's name, which another function may use too. */
    for (int i = 0; i < draft->graph->nodes.count; i++) {
        tr_node *node = draft->graph->nodes.items[i];
        node->name = tr_arena_format(&draft->graph->arena, "%s/%s", func->name, node->name);
    }
    free(under_flow);
    tr_vec_free(&targets);
    tr_vec_free(&self.unwired);
    tr_instance_free(&instance);
    return status ? status : tr_tidy(draft);
}
