/* Records overlap: a call spans its function's nodes, and a node that waits spans whatever runs meanwhile. So
 * each moment of a device goes to the unfinished node that started last, and none is counted twice. */
#include "cli/profile/profile.h"

enum {
    /* Recording a node takes up to so long, with page faults. Such a gap before the next is no wait. */
    BETWEEN_NODES_NS = 200000
};

static const char *op_of(const tr_seen_node *node, tr_arena *arena) {
    if (!node->member_count) return tr_arena_strdup(arena, node->op_name);
    tr_text ops = {0};
    for (int i = 0; i < node->member_count; i++) {
        int first = 0;
        while (!tr_streq(node->members[first].op_name, node->members[i].op_name)) first++;
        if (first == i) tr_text_printf(&ops, "%s%s", i ? "+" : "", node->members[i].op_name);
    }
    const char *kept = tr_arena_strdup(arena, ops.data);
    tr_text_free(&ops);
    return kept;
}

static tr_profile_row *op_row(tr_profile *self, const char *op) {
    tr_profile_row *row = tr_table_find(&self->ops, op);
    if (row) return row;
    row = tr_arena_copy(&self->arena, &(tr_profile_row){op}, sizeof *row);
    tr_table_put(&self->ops, tr_bytes_of(op), row);
    return row;
}

static tr_profile_row *new_node_row(tr_profile *self, const tr_seen_node *node) {
    tr_arena *arena = &self->arena;
    const tr_profile_row row = {.op = op_of(node, arena),
                                .name = tr_arena_strdup(arena, node->name),
                                .device = tr_arena_strdup(arena, node->device),
                                .fused_count = node->member_count,
                                .fused = tr_arena_array(arena, (size_t)node->member_count, sizeof(char *))};
    for (int i = 0; i < node->member_count; i++) row.fused[i] = tr_arena_strdup(arena, node->members[i].name);
    op_row(self, row.op)->node_count++;
    return tr_arena_copy(arena, &row, sizeof row);
}

static tr_profile_row *node_row(tr_profile *self, const tr_seen_node *node) {
    char *key = tr_format("%s %s %s", node->device, node->op_name, node->name);
    tr_profile_row *row = tr_table_find(&self->nodes, key);
    if (!row) {
        row = new_node_row(self, node);
        tr_table_put(&self->nodes, tr_bytes_of(tr_arena_strdup(&self->arena, key)), row);
    }
    free(key);
    return row;
}

static void charge(tr_profile *self, const tr_seen_node *node, int64_t ns) {
    /* Constants and feeds are recorded, but never run. */
    if (tr_streq(node->op_name, "Const") || tr_streq(node->op_name, "_Arg")) return;
    tr_profile_row *row = node_row(self, node), *op = op_row(self, row->op);
    row->ns += ns;
    row->runs++;
    op->ns += ns;
    op->runs++;
    self->busy_ns += ns;
}

/* By device, and of two that start together the outer one first. */
static int by_start(const void *left, const void *right) {
    const tr_seen_node *a = left, *b = right;
    const int devices = strcmp(a->device, b->device);
    if (devices) return devices;
    if (a->start_ns != b->start_ns) return a->start_ns < b->start_ns ? -1 : 1;
    return (a->end_ns < b->end_ns) - (a->end_ns > b->end_ns);
}

typedef struct {
    const tr_seen_node *node;
    int64_t own_ns;
} open_node;

typedef struct {
    tr_profile *profile;
    TR_VEC(open_node) open; /* in order of their starts */
    int64_t now_ns;
} timeline;

static void advance(timeline *self, int64_t until_ns) {
    while (self->open.count) {
        open_node *latest = &self->open.items[self->open.count - 1];
        const int64_t end_ns = tr_max(tr_min(latest->node->end_ns, until_ns), self->now_ns);
        const bool goes_on = latest->node->end_ns > until_ns;
        if (!goes_on || end_ns - self->now_ns >= BETWEEN_NODES_NS) latest->own_ns += end_ns - self->now_ns;
        self->now_ns = end_ns;
        if (goes_on) break;
        charge(self->profile, latest->node, latest->own_ns);
        self->open.count--;
    }
    self->now_ns = until_ns;
}

void tr_profile_add(tr_profile *self, tr_observation *seen) {
    tr_seen_node *nodes = seen->nodes.items;
    const int count = seen->nodes.count;
    if (count) qsort(nodes, (size_t)count, sizeof *nodes, by_start);
    timeline device = {self};
    for (int i = 0; i < count; i++) {
        advance(&device, nodes[i].start_ns);
        tr_vec_push(&device.open, (open_node){&nodes[i], 0});
        if (i + 1 == count || !tr_streq(nodes[i].device, nodes[i + 1].device)) advance(&device, INT64_MAX);
    }
    tr_vec_free(&device.open);
    self->steps++;
}

void tr_profile_free(tr_profile *self) {
    tr_table_free(&self->nodes);
    tr_table_free(&self->ops);
    tr_arena_free(&self->arena);
}
