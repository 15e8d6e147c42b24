#include "actors/session/costs.h"

static void clear_costs(tr_object *object) {
    tr_table_free(&((tr_costs *)object)->nodes);
    tr_arena_free(&((tr_costs *)object)->arena);
}

static const tr_class costs_class = {"cost model", sizeof(tr_costs), clear_costs};

tr_costs *tr_costs_new(void) {
    return tr_object_new(&costs_class);
}

static tr_cost *cost_of(tr_costs *costs, const char *node, const char *device, int output_count) {
    tr_cost *cost = tr_table_find(&costs->nodes, node);
    if (cost) return cost;
    tr_arena *arena = &costs->arena;
    cost = tr_arena_alloc(arena, sizeof *cost);
    *cost =
        (tr_cost){tr_arena_strdup(arena, node), tr_arena_strdup(arena, device), .output_count = output_count,
                  .output_bytes = tr_arena_array(arena, (size_t)output_count, sizeof(int64_t))};
    tr_table_put(&costs->nodes, tr_bytes_of(cost->node), cost);
    return cost;
}

void tr_costs_add(tr_costs *costs, const tr_observation *observation) {
    for (int i = 0; i < observation->nodes.count; i++) {
        const tr_seen_node *seen = &observation->nodes.items[i];
        tr_cost *cost = cost_of(costs, seen->name, seen->device, seen->output_count);
        cost->count++;
        cost->total_ns += seen->end_ns - seen->start_ns;
        for (int at = 0; at < seen->output_count && at < cost->output_count; at++)
            cost->output_bytes[at] = tr_max(cost->output_bytes[at], seen->outputs[at].bytes);
    }
}

tr_costs *tr_costs_copy(const tr_costs *costs) {
    tr_costs *copy = tr_costs_new();
    for (int i = 0; i < costs->nodes.count; i++) {
        const tr_cost *original = costs->nodes.entries[i].value;
        tr_cost *cost = cost_of(copy, original->node, original->device, original->output_count);
        cost->count = original->count;
        cost->total_ns = original->total_ns;
        for (int at = 0; at < cost->output_count; at++) cost->output_bytes[at] = original->output_bytes[at];
    }
    return copy;
}
