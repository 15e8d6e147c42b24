/* Records overlap: a call spans its function's nodes, and a node that waits spans whatever runs meanwhile. So
 * each moment of a device goes to the unfinished node that started last, and none is counted twice. */
#include "cli/profile/profile.h"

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

/* A node's run, or the making of its record, which is charged to nobody. */
typedef struct {
    const tr_seen_node *node;
    bool is_recording;
    tr_span span;
    int64_t own_ns;
} activity;

/* By device, and of two that start together the outer one first. */
static int by_start(const void *left, const void *right) {
    const activity *a = left, *b = right;
    const int devices = strcmp(a->node->device, b->node->device);
    if (devices) return devices;
    if (a->span.start_ns != b->span.start_ns) return a->span.start_ns < b->span.start_ns ? -1 : 1;
    return (a->span.end_ns < b->span.end_ns) - (a->span.end_ns > b->span.end_ns);
}

typedef struct {
    tr_profile *profile;
    TR_VEC(activity) open; /* in order of their starts */
    int64_t now_ns;
} timeline;

static void advance(timeline *self, int64_t until_ns) {
    while (self->open.count) {
        activity *latest = &self->open.items[self->open.count - 1];
        const int64_t end_ns = tr_max(tr_min(latest->span.end_ns, until_ns), self->now_ns);
        latest->own_ns += end_ns - self->now_ns;
        self->now_ns = end_ns;
        if (latest->span.end_ns > until_ns) break;
        if (!latest->is_recording) charge(self->profile, latest->node, latest->own_ns);
        self->open.count--;
    }
    self->now_ns = until_ns;
}

void tr_profile_add(tr_profile *self, const tr_observation *seen) {
    TR_VEC(activity) all = {0};
    for (int i = 0; i < seen->nodes.count; i++) {
        const tr_seen_node *node = &seen->nodes.items[i];
        tr_vec_push(&all, (activity){node, false, {node->start_ns, node->end_ns}});
        tr_vec_push(&all, (activity){node, true, node->recording});
    }
    if (all.count) qsort(all.items, (size_t)all.count, sizeof(activity), by_start);
    timeline device = {self};
    for (int i = 0; i < all.count; i++) {
        const activity *next = &all.items[i];
        advance(&device, next->span.start_ns);
        tr_vec_push(&device.open, *next);
        if (i + 1 == all.count || !tr_streq(next->node->device, next[1].node->device))
            advance(&device, INT64_MAX);
    }
    tr_vec_free(&device.open);
    tr_vec_free(&all);
    self->steps++;
}

void tr_profile_free(tr_profile *self) {
    tr_table_free(&self->nodes);
    tr_table_free(&self->ops);
    tr_arena_free(&self->arena);
}
