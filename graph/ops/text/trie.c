#include "graph/ops/text/trie.h"

#include "base/memory.h"
#include "base/number.h"

enum {
    BLOCK = 256,        /* a node's children all lie in one */
    WINDOW = 4 * BLOCK, /* gaps further from the end stay empty */
    NEAR = 1 << 21,     /* a longer distance must be whole blocks */
    MOST_UNITS = 1 << 29,
};

/* Keys [first, end) pass through a node. */
typedef struct {
    uint32_t node;
    size_t first, end, depth;
} branch;

typedef struct {
    tr_trie_key *keys;
    tr_text *units;
    tr_text taken, bases; /* a byte for each unit: whether it is in use, and whether it is some node's base */
    tr_text branches;     /* a stack of those that are yet to get children */
    size_t first_gap;
} builder;

static uint32_t *unit_at(const builder *self, size_t index) {
    return (uint32_t *)self->units->data + index;
}

static tr_status *add_block(builder *self) {
    if (self->taken.size >= MOST_UNITS) return tr_error(TR_RESOURCE_EXHAUSTED, "the vocabulary is too large");
    static const char zeros[BLOCK];
    TR_TRY(tr_text_reserve(self->units, BLOCK * sizeof(uint32_t)));
    TR_TRY(tr_text_reserve(&self->taken, BLOCK));
    TR_TRY(tr_text_reserve(&self->bases, BLOCK));
    for (size_t i = 0; i < BLOCK; i++) *unit_at(self, self->taken.size + i) = TR_TRIE_IS_VALUE;
    self->units->size += BLOCK * sizeof(uint32_t);
    tr_text_add(&self->taken, zeros, BLOCK);
    tr_text_add(&self->bases, zeros, BLOCK);
    return NULL;
}

static bool fits(const builder *self, uint32_t node, uint32_t base, const uint8_t *labels, int count) {
    if (self->bases.data[base] || ((node ^ base) >= NEAR && (node ^ base) % BLOCK)) return false;
    for (int i = 1; i < count; i++)
        if (self->taken.data[base ^ labels[i]]) return false;
    return true;
}

static tr_status *find_base(builder *self, uint32_t node, const uint8_t *labels, int count, uint32_t *base) {
    const char *taken = self->taken.data, *end = taken + self->taken.size;
    const char *gap = taken + tr_max((int64_t)self->first_gap, (int64_t)self->taken.size - WINDOW);
    for (bool is_first = true; (gap = memchr(gap, 0, (size_t)(end - gap))); gap++, is_first = false) {
        if (is_first) self->first_gap = (size_t)(gap - taken);
        *base = (uint32_t)(gap - taken) ^ labels[0];
        if (fits(self, node, *base, labels, count)) return NULL;
    }
    *base = (uint32_t)self->taken.size + node % BLOCK;
    return add_block(self);
}

static uint8_t label_of(const tr_trie_key *key, size_t depth) {
    return depth < key->text.size ? (uint8_t)key->text.data[depth] : 0;
}

static tr_status *add_children(builder *self, branch parent) {
    uint8_t labels[BLOCK];
    size_t starts[BLOCK + 1];
    int count = 0;
    for (size_t i = parent.first; i < parent.end; i++) {
        const uint8_t label = label_of(&self->keys[i], parent.depth);
        if (count && label == labels[count - 1]) continue;
        starts[count] = i;
        labels[count++] = label;
    }
    starts[count] = parent.end;
    uint32_t base = 0;
    TR_TRY(find_base(self, parent.node, labels, count, &base));
    TR_TRY(tr_text_reserve(&self->branches, (size_t)count * sizeof(branch)));
    const uint32_t distance = parent.node ^ base;
    self->bases.data[base] = true;
    *unit_at(self, parent.node) |= distance < NEAR
                                       ? distance << TR_TRIE_DISTANCE_SHIFT
                                       : distance / BLOCK << TR_TRIE_DISTANCE_SHIFT | TR_TRIE_IS_FAR;
    if (!labels[0]) *unit_at(self, parent.node) |= TR_TRIE_HAS_VALUE;
    for (int i = 0; i < count; i++) {
        const uint32_t child = base ^ labels[i];
        self->taken.data[child] = true;
        *unit_at(self, child) =
            labels[i] ? labels[i] : TR_TRIE_IS_VALUE | (uint32_t)self->keys[starts[i]].value;
        if (labels[i])
            tr_text_add(&self->branches, &(branch){child, starts[i], starts[i + 1], parent.depth + 1},
                        sizeof(branch));
    }
    return NULL;
}

static int by_text(const void *a, const void *b) {
    return tr_bytes_compare(((const tr_trie_key *)a)->text, ((const tr_trie_key *)b)->text);
}

static tr_status *build(builder *self, size_t count) {
    qsort(self->keys, count, sizeof *self->keys, by_text);
    for (size_t i = 1; i < count; i++) {
        const tr_bytes text = self->keys[i].text;
        if (tr_bytes_equal(text, self->keys[i - 1].text))
            return tr_invalid("'%.*s' is there twice", tr_quoted_size(text), text.data);
    }
    TR_TRY(add_block(self));
    *unit_at(self, 0) = 0;
    self->taken.data[0] = self->bases.data[0] = true;
    TR_TRY(add_children(self, (branch){0, 0, count, 0}));
    while (self->branches.size) {
        self->branches.size -= sizeof(branch);
        TR_TRY(add_children(self, *(const branch *)(self->branches.data + self->branches.size)));
    }
    return NULL;
}

tr_status *tr_trie_build(tr_trie_key *keys, size_t count, tr_text *memory, tr_trie *out) {
    builder self = {keys, memory};
    tr_status *status = count ? build(&self, count) : NULL;
    *out = (tr_trie){memory->data, (uint32_t)self.taken.size};
    tr_text_free(&self.taken);
    tr_text_free(&self.bases);
    tr_text_free(&self.branches);
    return status;
}
