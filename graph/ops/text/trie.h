/* Double-array tries in the layout of Darts-clone, which tokenizers' models hold. No walk leaves the array,
 * whatever is in it. */
#pragma once

#include "base/text.h"

/* Little-endian words, which need not be aligned. */
typedef struct {
    const char *data;
    uint32_t count;
} tr_words32;

static inline uint32_t tr_word_at(tr_words32 words, uint32_t index) {
    uint32_t word;
    memcpy(&word, words.data + (size_t)index * sizeof word, sizeof word);
    return word;
}

/* A unit has a node's byte, whether a key ends there, and the distance to its children. The unit in the place
 * of the child for byte 0 has that key's value. A zeroed trie has no keys. */
typedef tr_words32 tr_trie;

enum {
    TR_TRIE_HAS_VALUE = 1 << 8,
    TR_TRIE_IS_FAR = 1 << 9, /* the distance counts in 256s */
    TR_TRIE_DISTANCE_SHIFT = 10,
    TR_NO_VALUE = -1,
};

#define TR_TRIE_IS_VALUE UINT32_C(0x80000000)

typedef struct {
    uint32_t index, unit;
} tr_trie_node;

/* Node 0 is the root. */
static inline tr_trie_node tr_trie_at(tr_trie trie, uint32_t index) {
    return (tr_trie_node){index, index < trie.count ? tr_word_at(trie, index) : TR_TRIE_IS_VALUE};
}

static inline uint32_t tr_trie_children(tr_trie_node node) {
    return node.index ^ node.unit >> TR_TRIE_DISTANCE_SHIFT << (node.unit & TR_TRIE_IS_FAR ? 8 : 0);
}

/* False, leaving the node as it is, if it has no such child. */
static inline bool tr_trie_step(tr_trie trie, tr_trie_node *node, char byte) {
    const tr_trie_node child = tr_trie_at(trie, tr_trie_children(*node) ^ (uint8_t)byte);
    if ((child.unit & (TR_TRIE_IS_VALUE | UINT8_MAX)) != (uint8_t)byte) return false;
    *node = child;
    return true;
}

/* The same for several bytes. */
static inline bool tr_trie_walk(tr_trie trie, tr_trie_node *node, tr_bytes path) {
    tr_trie_node at = *node;
    for (size_t i = 0; i < path.size; i++)
        if (!tr_trie_step(trie, &at, path.data[i])) return false;
    *node = at;
    return true;
}

/* Of the key that ends here, or TR_NO_VALUE. */
static inline int32_t tr_trie_value(tr_trie trie, tr_trie_node node) {
    if (!(node.unit & TR_TRIE_HAS_VALUE)) return TR_NO_VALUE;
    return (int32_t)(tr_trie_at(trie, tr_trie_children(node)).unit & ~TR_TRIE_IS_VALUE);
}

static inline int32_t tr_trie_find(tr_trie trie, tr_bytes key) {
    tr_trie_node node = tr_trie_at(trie, 0);
    return tr_trie_walk(trie, &node, key) ? tr_trie_value(trie, node) : TR_NO_VALUE;
}

/* The value of the longest key that starts at *at, which then moves past it; or TR_NO_VALUE. */
static inline int32_t tr_trie_take_longest(tr_trie trie, tr_bytes text, size_t *at) {
    int32_t value = TR_NO_VALUE;
    tr_trie_node node = tr_trie_at(trie, 0);
    for (size_t end = *at; end < text.size && tr_trie_step(trie, &node, text.data[end++]);) {
        if (!(node.unit & TR_TRIE_HAS_VALUE)) continue;
        value = tr_trie_value(trie, node);
        *at = end;
    }
    return value;
}

typedef struct {
    tr_bytes text; /* not empty, and without NULs */
    int32_t value;
} tr_trie_key;

/* Reorders the keys. The trie lies in `memory`, which the caller frees even after a failure. */
tr_status *tr_trie_build(tr_trie_key *keys, size_t count, tr_text *memory, tr_trie *out);
