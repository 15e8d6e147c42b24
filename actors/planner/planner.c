#include "actors/planner/planner.h"

#include "actors/journal/inputs.h"
#include "graph/ir/room.h"
#include "graph/passes/place.h"
#include "graph/plan/splitting.h"
#include "mailbox/trace/journal.h"

#include <stdio.h>

typedef struct {
    const tr_env *env;
    tr_graph_source source;
    tr_planner_options options;
    tr_arena arena; /* for the pins */
    tr_graph *graph;
    TR_VEC(int) placement; /* by node id. A placed node never moves, so neither does its state */
    int placed_count;      /* so many nodes have all been placed */
    tr_split *split;       /* of those nodes, if one is wanted */
} planner;

static void clear_compile(void *message) {
    tr_compile *request = message;
    tr_object_release(request->plan);
    tr_status_free(request->status);
}

static void clear_placement(void *message) {
    tr_placed_graph *answer = message;
    tr_graph_release(answer->graph);
    free(answer->devices);
    tr_status_free(answer->status);
}

const tr_msg_type tr_placement_type = {"placement", sizeof(tr_placed_graph), clear_placement};
const tr_msg_type tr_compile_type = {"compile", sizeof(tr_compile), clear_compile};
const tr_msg_type tr_compiled_type = {"compiled", sizeof(tr_compile), clear_compile};

static void refresh_graph(planner *self, tr_ctx *ctx) {
    tr_graph *latest = self->source.snapshot(self->source.graph);
    /* Plans keep their snapshot, so an unchanged one is shared. */
    const bool unchanged = self->graph && latest->nodes.count == self->graph->nodes.count &&
                           latest->functions.count == self->graph->functions.count;
    if (!unchanged && tr_keeps_journal(ctx)) tr_journal_graph(ctx, self->env, latest, self->graph);
    tr_graph_release(unchanged ? latest : self->graph);
    if (!unchanged) self->graph = latest;
    while (self->placement.count < self->graph->nodes.count) tr_vec_push(&self->placement, -1);
}

/* What a request needs, but for the part behind its feeds. The caller frees it. */
static bool *mark_needed(const planner *self, const tr_plan_request *request,
                         const tr_pass_options *options) {
    const tr_nodes *nodes = &self->graph->nodes;
    bool *needed = tr_alloc_array((size_t)nodes->count, sizeof(bool));
    tr_draft draft;
    tr_draft_init(&draft, self->graph, options);
    tr_status_free(tr_extract(&draft, request, NULL)); /* compiling will fail the same way */
    for (int id = 0; id < draft.graph->nodes.count; id++) {
        const tr_node *original = tr_graph_find(self->graph, draft.graph->nodes.items[id]->name);
        if (original) needed[original->id] = true;
    }
    tr_draft_free(&draft);
    return needed;
}

static void log_placement(const planner *self, const int *before) {
    for (int id = 0; id < self->placement.count; id++) {
        const tr_node *node = self->graph->nodes.items[id];
        const int device = self->placement.items[id];
        if (device != before[id])
            fprintf(stderr, "%s (%s): %s\n", node->name, node->op_name,
                    self->env->options.devices->entries[device].name);
    }
}

/* The split overrules the placer, which still refuses requests that cannot be met. */
static tr_status *extend_split(planner *self, const tr_pass_options *options) {
    tr_split *extended = NULL;
    TR_TRY(tr_plan_split(self->graph, options, self->options.split, self->split, &extended));
    tr_object_release(self->split);
    self->split = extended;
    for (int id = 0; id < self->placement.count; id++) {
        const int device = tr_split_device(extended, self->graph->nodes.items[id]->name);
        if (device >= 0) self->placement.items[id] = device;
    }
    return NULL;
}

static tr_status *apply_pins(planner *self) {
    for (int i = 0; i < self->options.pin_count; i++) {
        const tr_node *node = tr_graph_find(self->graph, self->options.pins[i].node);
        if (!node || self->placement.items[node->id] >= 0) continue;
        TR_TRY(
            tr_node_blame(node, tr_device_set_find(self->env->options.devices, self->options.pins[i].device,
                                                   &self->placement.items[node->id])));
    }
    return NULL;
}

static tr_status *place(planner *self, const tr_plan_request *request, const tr_pass_options *options) {
    if (self->placed_count == self->graph->nodes.count) return NULL;
    TR_TRY(tr_need_room_for_pass(self->graph));
    TR_TRY(apply_pins(self));
    const bool prunes = self->options.place_pruned_graph && !self->options.split;
    bool *only = prunes ? mark_needed(self, request, options) : NULL;
    int *before = tr_memdup(self->placement.items, (size_t)self->placement.count * sizeof(int));
    tr_status *status = tr_place_graph(self->graph, options, only, self->placement.items);
    if (!status && self->options.split) status = extend_split(self, options);
    if (!status && !only) self->placed_count = self->graph->nodes.count;
    if (self->options.log_placement) log_placement(self, before);
    free(before);
    free(only);
    return status;
}

/* The plan keeps the graph, so no other graph's nodes get the addresses in its key while it is cached. */
static tr_status *compile_alone(const tr_plan_request *request, const tr_pass_options *options,
                                tr_plan **out) {
    const tr_graph *graph = request->endpoints[request->feed_count + request->fetch_count].node->graph;
    int *placement = tr_alloc_array((size_t)graph->nodes.count, sizeof *placement);
    for (int id = 0; id < graph->nodes.count; id++) placement[id] = -1;
    tr_status *status = tr_place_graph(graph, options, NULL, placement);
    if (!status) status = tr_plan_compile(graph, request, placement, options, out);
    free(placement);
    return status;
}

static tr_status *compile(planner *self, const tr_run_key *key, tr_ctx *ctx, tr_plan **out) {
    const tr_plan_request request = {key->endpoints, key->feed_count, key->fetch_count, key->target_count,
                                     key->connection_count};
    tr_pass_options options = self->env->options;
    options.partial = key->kind == TR_PARTIAL_RUN;
    options.only_packs = key->kind == TR_PACKING_RUN;
    options.keep_nodes = key->exact;
    if (key->exact) options.fold_constants = options.cse = options.fuse = false;
    if (self->options.steps_bring_graphs) return compile_alone(&request, &options, out);
    refresh_graph(self, ctx);
    TR_TRY(place(self, &request, &options));
    options.split = self->split;
    return tr_plan_compile(self->graph, &request, self->placement.items, &options, out);
}

static void on_compile(void *state, void *message, tr_ctx *ctx) {
    tr_compile *request = message;
    tr_share_work(ctx);
    request->status = compile(state, request->key, ctx, &request->plan);
    tr_send(ctx, request->header.from, tr_msg_retype(request, &tr_compiled_type));
}

static void on_placement(void *state, void *message, tr_ctx *ctx) {
    planner *self = state;
    tr_placed_graph *answer = message;
    tr_share_work(ctx);
    refresh_graph(self, ctx);
    answer->status = place(self, &(tr_plan_request){0}, &self->env->options);
    answer->graph = tr_graph_retain(self->graph);
    answer->devices = tr_memdup(self->placement.items, (size_t)self->placement.count * sizeof(int));
    tr_send(ctx, answer->header.from, answer);
}

static void destroy(void *state, tr_ctx *ctx) {
    (void)ctx;
    planner *self = state;
    tr_graph_release(self->graph);
    self->source.release(self->source.graph);
    tr_vec_free(&self->placement);
    tr_object_release(self->split);
    tr_object_release(self->options.split);
    tr_arena_free(&self->arena);
    tr_object_release(self->env);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_compile_type, on_compile}, {&tr_placement_type, on_placement}, {0}};
static const tr_behaviour behaviour = {"planner", handlers, destroy};

tr_addr tr_planner_spawn(tr_ctx *ctx, const tr_env *env, tr_graph_source source, tr_planner_options options) {
    planner *self = tr_alloc(sizeof *self);
    *self = (planner){tr_object_retain(env), source, options};
    tr_object_retain(options.split);
    tr_pin_request *pins = tr_arena_array(&self->arena, (size_t)options.pin_count, sizeof *pins);
    for (int i = 0; i < options.pin_count; i++)
        pins[i] = (tr_pin_request){tr_arena_strdup(&self->arena, options.pins[i].node),
                                   tr_arena_strdup(&self->arena, options.pins[i].device)};
    self->options.pins = pins;
    return tr_spawn(ctx, &behaviour, self, tr_shared_pool(tr_scheduler_of(ctx)), "");
}
