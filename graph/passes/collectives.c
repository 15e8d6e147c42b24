/* What collectives need to know of the plan around them. */
#include "graph/ops/collective/collective.h"
#include "graph/passes/passes.h"

typedef struct {
    int64_t settings[3]; /* the group's size, and the keys */
    tr_node *node;
} member;

/* The copy of one of the program's nodes asks for where that was placed, so the original is asked. */
static void name_member(tr_draft *draft, tr_node *node) {
    const tr_node *original = node->caller ? NULL : tr_graph_find(draft->library, node->name);
    tr_arena *arena = &draft->graph->arena;
    const char *name = tr_arena_format(arena, "%s %s", (original ? original : node)->device, node->name);
    tr_attrs_set(arena, &node->attrs, tr_make_string_attr(arena, TR_MEMBER, name));
}

static int by_settings(const void *a, const void *b) {
    const member *x = a, *y = b;
    const int order = memcmp(x->settings, y->settings, sizeof x->settings);
    return order ? order : strcmp(tr_attr_string(x->node, TR_MEMBER), tr_attr_string(y->node, TR_MEMBER));
}

/* Nodes of one device with the same keys may be in the two branches of a condition, and so count as one. */
static bool is_whole_group(const member *first, const member *end) {
    tr_table devices = {0};
    for (const member *each = first; each < end; each++) {
        const char *name = tr_attr_string(each->node, TR_MEMBER);
        const size_t requested = strcspn(name, " ");
        tr_table_put(&devices, requested ? (tr_bytes){name, requested} : tr_bytes_of(each->node->placed),
                     each->node);
    }
    const bool is_whole = devices.count == first->settings[0];
    tr_table_free(&devices);
    return is_whole;
}

/* A group that lies all in one plan meets only within each step, so steps that run at once do not mix. */
void tr_mark_collectives(tr_draft *draft) {
    TR_VEC(member) members = {0};
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        member found = {.node = tr_walk_to(&draft->graph->nodes, id)};
        if (!tr_is_collective(found.node)) continue;
        name_member(draft, found.node);
        if (tr_collective_constants(found.node, found.settings)) tr_vec_push(&members, found);
    }
    if (members.count) qsort(members.items, (size_t)members.count, sizeof(member), by_settings);
    tr_arena *arena = &draft->graph->arena;
    for (int first = 0, end = 0; first < members.count; first = end) {
        const member *head = &members.items[first];
        while (end < members.count &&
               !memcmp(members.items[end].settings, head->settings, sizeof head->settings))
            end++;
        if (!is_whole_group(head, members.items + end)) continue;
        for (int i = first; i < end; i++)
            tr_attrs_set(arena, &members.items[i].node->attrs,
                         tr_make_bool_attr(arena, TR_WITHIN_STEP, true));
    }
    tr_vec_free(&members);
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
