/* Common subexpressions: pure nodes with the same op, attributes, inputs and place become one. */
#include "graph/passes/passes.h"

static bool may_merge(const tr_node *node) {
    enum {
        LARGEST_CONSTANT = 256 /* elements; comparing weights would cost more than it saves */
    };
    if (!tr_is_pure(node) || !node->output_count) return false;
    const tr_tensor *value = tr_const_value(node);
    if (value) return value->count <= LARGEST_CONSTANT;
    /* One with no inputs may be told from its twin by its name alone, as a placeholder is. */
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

tr_status *tr_merge_twins(tr_draft *draft) {
    tr_table firsts = {0};
    tr_text key = {0};
    for (int id = 0; id < draft->graph->nodes.count; id++) {
        tr_node *node = draft->graph->nodes.items[id];
        if (!may_merge(node)) continue;
        tr_follow(draft, node);
        key.size = 0;
        describe(node, &key);
        tr_node *first = tr_table_get(&firsts, tr_text_bytes(&key));
        if (first) {
            tr_replace(draft, node, first);
            tr_absorb(draft, first, node);
        } else {
            tr_table_put(&firsts, (tr_bytes){tr_arena_copy(&draft->scratch, key.data, key.size), key.size},
                         node);
        }
    }
    tr_table_free(&firsts);
    tr_text_free(&key);
    return tr_tidy_if_redirected(draft);
}
