/* The order of the passes. */
#include "graph/ir/room.h"
#include "graph/passes/split/split.h"
#include "graph/plan/emit.h"
#include "graph/plan/writers.h"

static void clear_plan(tr_object *object) {
    tr_plan *plan = (tr_plan *)object;
    for (int i = 0; i < plan->part_count; i++) tr_draft_free(&plan->parts[i].draft);
    tr_object_release(plan->devices);
    tr_arena_free(&plan->arena);
}

static const tr_class plan_class = {"plan", sizeof(tr_plan), clear_plan};

tr_status *tr_optimise(tr_draft *draft) {
    TR_TRY(tr_read_refs(draft));
    TR_TRY(tr_find_frames(draft));
    TR_TRY(tr_simplify(draft));
    if (draft->options.fuse) TR_TRY(tr_skip_idle_writes(draft));
    if (draft->options.fold_constants) TR_TRY(tr_fold_constants(draft));
    TR_TRY(tr_simplify(draft));
    if (draft->options.cse) TR_TRY(tr_cse(draft));
    if (draft->options.remote_count) TR_TRY(tr_stream_restores(draft));
    const tr_sharding *sharding = draft->options.split ? tr_split_sharding(draft->options.split) : NULL;
    return sharding ? tr_shard(draft, sharding) : NULL;
}

static tr_status *fuse(tr_draft *draft) {
    TR_TRY(tr_skip_unread(draft));
    TR_TRY(tr_update_caches(draft));
    TR_TRY(tr_gate_before_spreading(draft));
    TR_TRY(tr_restore_dilations(draft));
    TR_TRY(tr_fuse_gates(draft));
    TR_TRY(tr_fuse_attention(draft));
    TR_TRY(tr_fuse_transposes(draft));
    TR_TRY(tr_flatten_concatenations(draft));
    TR_TRY(tr_fuse_layers(draft));
    TR_TRY(tr_fuse_updates(draft));
    return tr_fuse_chains(draft);
}

/* On each part, in the process that will run it. */
static tr_status *finish_part(tr_part *part) {
    tr_draft *draft = &part->draft;
    if (draft->options.fuse) {
        TR_TRY(fuse(draft));
        TR_TRY(tr_hoist_frozen(draft));
        TR_TRY(tr_stack_layers(draft));
        TR_TRY(tr_concatenate_in_place(draft));
        TR_TRY(tr_multiply_ahead(draft));
        TR_TRY(tr_simplify(draft));
        TR_TRY(tr_hoist_invariants(draft));
        TR_TRY(tr_skip_predicates(draft)); /* last, as the passes above know a loop's condition by them */
    }
    if (draft->options.only_packs) TR_TRY(tr_keep_only_prologue(draft));
    tr_mark_crossings(draft, part->device);
    tr_hasten_sends(draft);
    return tr_emit(part);
}

/* Of a part that another process finishes and runs, only the arguments and results matter here. */
static tr_status *outline_part(tr_part *part) {
    const tr_body outline = {.entrance_count = part->draft.arguments.count,
                             .result_count = part->draft.results.count};
    part->body = tr_arena_copy(&part->draft.graph->arena, &outline, sizeof outline);
    tr_number_ends(part);
    /* A node that cannot be prepared must fail the step before any part has run. */
    tr_status *status = NULL;
    for (int id = 0; !status && id < part->draft.graph->nodes.count; id++) {
        const tr_node *node = part->draft.graph->nodes.items[id];
        if (tr_flow_of(node) != TR_FLOW_NONE) continue;
        tr_arena arena = {0};
        status = tr_node_blame(node, tr_kernel_prepare(node, &arena, &(tr_kernel){0}));
        tr_arena_free(&arena);
    }
    return status;
}

static const bool *find_needs(const tr_draft *draft, tr_arena *arena) {
    const int feeds = draft->arguments.count;
    const size_t nodes = (size_t)draft->graph->nodes.count;
    bool *needs = tr_arena_array(arena, (size_t)draft->results.count, (size_t)feeds);
    for (int fetch = 0; fetch < draft->results.count; fetch++) {
        bool *reached = tr_alloc_array(nodes, sizeof(bool));
        reached[draft->results.items[fetch]->id] = true;
        tr_mark_upstream(draft->graph, reached);
        for (int feed = 0; feed < feeds; feed++)
            needs[(size_t)fetch * feeds + feed] = reached[draft->arguments.items[feed]->id];
        free(reached);
    }
    return needs;
}

static tr_status *assemble(tr_draft *draft, int default_device, tr_plan *plan) {
    plan->feed_count = draft->arguments.count;
    plan->fetch_count = draft->results.count;
    plan->feeds =
        tr_arena_copy(&plan->arena, draft->arguments.items, (size_t)plan->feed_count * sizeof(tr_node *));
    plan->fetches =
        tr_arena_copy(&plan->arena, draft->results.items, (size_t)plan->fetch_count * sizeof(tr_node *));
    plan->collective_key = tr_collective_graph_key(draft);
    if (draft->options.partial) plan->needs = find_needs(draft, &plan->arena);
    TR_TRY(tr_optimise(draft));
    if (draft->options.remote_count) plan->writer = tr_find_writer(draft);
    tr_drafts parts = {0};
    tr_status *status = tr_partition(draft, &parts);
    plan->part_count = parts.count;
    plan->parts = tr_arena_array(&plan->arena, (size_t)parts.count, sizeof(tr_part));
    for (int i = 0; i < parts.count; i++) {
        tr_part *part = &plan->parts[i];
        part->draft = parts.items[i];
        const tr_nodes *nodes = &part->draft.graph->nodes;
        part->device =
            nodes->count ? tr_device_set_index(plan->devices, nodes->items[0]->placed) : default_device;
        part->is_remote = part->device < part->draft.options.remote_count;
        if (!status) status = part->is_remote ? outline_part(part) : finish_part(part);
    }
    tr_vec_free(&parts);
    return status;
}

/* Takes the draft, and the status of making it. */
static tr_status *finish(tr_draft *draft, tr_status *status, int default_device, tr_plan **out) {
    tr_plan *plan = tr_object_new(&plan_class);
    plan->devices = tr_object_retain(draft->options.devices);
    if (!status) status = assemble(draft, default_device, plan);
    tr_draft_free(draft);
    if (status)
        tr_object_release(plan);
    else
        *out = plan;
    return status;
}

tr_status *tr_draft_request(tr_draft *draft, const tr_plan_request *request, const int *placement) {
    TR_TRY(tr_extract(draft, request, placement));
    TR_TRY(tr_inline_functions(draft));
    TR_TRY(tr_check_ops(draft));
    if (draft->options.split) tr_split_apply(draft->options.split, draft);
    TR_TRY(tr_place_draft(draft));
    if (draft->options.remote_count) TR_TRY(tr_keep_at_home(draft));
    tr_specialise(draft, false);
    return NULL;
}

tr_status *tr_plan_compile(const tr_graph *graph, const tr_plan_request *request, const int *placement,
                           const tr_pass_options *options, tr_plan **out) {
    TR_TRY(tr_need_room_for_pass(graph));
    tr_draft draft;
    tr_draft_init(&draft, graph, options);
    tr_status *status = tr_draft_request(&draft, request, placement);
    return finish(&draft, status, options->remote_count, out);
}

tr_status *tr_plan_compile_function(const tr_graph *library, const tr_func *func, bool gradient, int device,
                                    const tr_pass_options *options, tr_plan **out) {
    tr_draft draft;
    tr_draft_init(&draft, library, options);
    draft.options.partial = false;
    tr_status *status = tr_extract_function(&draft, func, gradient);
    if (!status) status = tr_inline_functions(&draft);
    if (!status) status = tr_check_ops(&draft);
    for (int id = 0; id < draft.graph->nodes.count; id++)
        draft.graph->nodes.items[id]->placed = options->devices->entries[device].name;
    if (!status) tr_specialise(&draft, true);
    draft.options.remote_count = 0; /* a function is compiled where it runs */
    return tr_status_wrap(finish(&draft, status, device, out), "function '%s'", func->name);
}

tr_status *tr_plan_of_part(tr_draft *draft, int device, tr_plan **out) {
    tr_plan *plan = tr_object_new(&plan_class);
    plan->devices = tr_object_retain(draft->options.devices);
    plan->part_count = 1;
    plan->parts = tr_arena_copy(&plan->arena, &(tr_part){.device = device, .draft = *draft}, sizeof(tr_part));
    *draft = (tr_draft){0};
    tr_status *status = finish_part(plan->parts);
    if (status)
        tr_object_release(plan);
    else
        *out = plan;
    return status;
}

tr_status *tr_plan_check_feed(const tr_plan *plan, int feed, const tr_tensor *value) {
    const tr_node *node = plan->feeds[feed];
    if (!value) return tr_invalid("the tensor fed to '%s' is NULL", node->name);
    if (value->dtype == node->output_types[0]) return NULL;
    return tr_invalid("'%s' must be fed %s, but is fed %s", node->name, tr_dtype_name(node->output_types[0]),
                      tr_dtype_name(value->dtype));
}
