/* Nodes whose kernel depends on the plan around them. */
#include "graph/ops/collective/collective.h"
#include "graph/passes/passes.h"

static void override_kernels(tr_draft *draft) {
    const tr_op_override *override = &draft->options.override;
    for (int id = 0; override->find && id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (tr_flow_of(node) != TR_FLOW_NONE) continue;
        const tr_op *op = override->find(override, node, &draft->graph->arena);
        if (op) node->op = op;
    }
}

/* A tensor handle is kept only if its step fetches it. */
static void mark_fetched_handles(tr_draft *draft) {
    tr_arena *arena = &draft->graph->arena;
    for (int i = 0; i < draft->results.count; i++) {
        tr_node *source = draft->results.items[i]->inputs[0].node;
        if (tr_is_op(source, "GetSessionHandle") || tr_is_op(source, "GetSessionHandleV2"))
            tr_attrs_set(arena, &source->attrs, tr_make_bool_attr(arena, "_fetched", true));
    }
}

/* The first by name, so that all the sessions of a cluster agree. A client's own device is known to no other.
 */
static const char *meeting_place(const tr_pass_options *options) {
    const tr_device_entry *devices = options->devices->entries, *best = devices;
    const int count = options->remote_count ? options->remote_count : options->devices->count;
    for (int i = 1; i < count; i++)
        if (strverscmp(devices[i].name, best->name) < 0) best = &devices[i];
    return best->name;
}

/* A collective's members meet on one device. Their tensors go there and back as any others do. */
static void gather_collectives(tr_draft *draft, bool may_move) {
    tr_arena *arena = &draft->graph->arena;
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (!tr_is_collective(node)) continue;
        const char *place = meeting_place(&draft->options);
        tr_attrs_set(arena, &node->attrs, tr_make_string_attr(arena, "_member", node->placed));
        tr_attrs_set(arena, &node->attrs, tr_make_string_attr(arena, "_meets_on", place));
        if (may_move) node->placed = place;
    }
}

void tr_specialise(tr_draft *draft, bool is_function) {
    override_kernels(draft);
    if (!is_function) mark_fetched_handles(draft);
    gather_collectives(draft, !is_function);
}

static int by_value(const void *a, const void *b) {
    return (*(const int64_t *)a > *(const int64_t *)b) - (*(const int64_t *)a < *(const int64_t *)b);
}

int64_t tr_collective_graph_key(const tr_draft *draft) {
    TR_VEC(int64_t) keys = {0};
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        const tr_node *node = tr_walk_to(&draft->graph->nodes, id);
        if (tr_is_collective(node)) tr_vec_push(&keys, tr_attr_int(node, "instance_key"));
    }
    if (!keys.count) return 0;
    qsort(keys.items, (size_t)keys.count, sizeof(int64_t), by_value);
    int distinct = 1;
    for (int i = 1; i < keys.count; i++)
        if (keys.items[i] != keys.items[distinct - 1]) keys.items[distinct++] = keys.items[i];
    const uint64_t hash =
        tr_hash((tr_bytes){(const char *)keys.items, (size_t)distinct * sizeof(int64_t)}) | 1;
    tr_vec_free(&keys);
    return (int64_t)hash;
}
