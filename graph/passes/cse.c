/* Common subexpressions: pure nodes with the same op, attributes, inputs and place become one. */
#include "graph/passes/passes.h"

static bool may_merge(const tr_node *node) {
    enum {
        LARGEST_CONSTANT = 256 /* elements; comparing weights would cost more than it saves */
    };
    if (!tr_is_pure(node) || !node->output_count) return false;
    const tr_tensor *value = tr_const_value(node);
    if (value) return value->count <= LARGEST_CONSTANT;
    /* One with no inputs may be told from its like by its name alone, as a placeholder is. */
    return node->input_count > 0;
}

static void describe(const tr_node *node, tr_text *key) {
    const struct {
        const void *op, *frame, *placed;
        intptr_t input_count;
    } head = {node->op, node->frame, node->placed, node->input_count};
    tr_text_add(key, &head, sizeof head);
    for (int at = 0; at < tr_source_count(node); at++) {
        const int source[] = {tr_source_at(node, at)->id,
                              at < node->input_count ? node->inputs[at].index : -1};
        tr_text_add(key, source, sizeof source);
    }
    tr_attrs_key(node->attrs, key);
}

/* The readers, among those that may merge, that have the same node for their latest input. */
typedef struct {
    tr_node *only; /* while there is just one */
    bool are_listed;
} readers;

typedef struct {
    tr_draft *draft;
    readers *by_source; /* by id */
    tr_table firsts;    /* by description */
    tr_text key;
} merger;

static void merge_or_list(merger *self, tr_node *node) {
    self->key.size = 0;
    describe(node, &self->key);
    tr_node *first = tr_table_get(&self->firsts, tr_text_bytes(&self->key));
    if (first) {
        tr_replace(self->draft, node, first);
        tr_absorb(self->draft, first, node);
    } else {
        const void *key = tr_arena_copy(&self->draft->scratch, self->key.data, self->key.size);
        tr_table_put(&self->firsts, (tr_bytes){key, self->key.size}, node);
    }
}

static int latest_input(const tr_node *node) {
    int latest = 0;
    for (int i = 0; i < node->input_count; i++) latest = (int)tr_max(latest, node->inputs[i].node->id);
    return latest;
}

/* Equal nodes read the same nodes. Most nodes are alone in reading their latest input, and need no
 * description. */
static void consider(merger *self, tr_node *node) {
    readers *rivals = node->input_count ? &self->by_source[latest_input(node)] : NULL;
    if (rivals && !rivals->are_listed) {
        if (!rivals->only) {
            rivals->only = node;
            return;
        }
        merge_or_list(self, rivals->only);
        rivals->are_listed = true;
    }
    merge_or_list(self, node);
}

tr_status *tr_cse(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    merger self = {draft, tr_arena_array(&draft->scratch, (size_t)nodes->count, sizeof(readers))};
    for (int id = 0; id < nodes->count; id++) {
        tr_node *node = tr_walk_with_attrs_to(nodes, id);
        if (!may_merge(node)) continue;
        tr_follow(draft, node);
        consider(&self, node);
    }
    tr_table_free(&self.firsts);
    tr_text_free(&self.key);
    return tr_tidy_if_redirected(draft);
}
