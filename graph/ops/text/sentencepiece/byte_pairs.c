/* Byte-pair encoding: of the neighbours that together make a piece, the best and leftmost merge, until none
 * do. */
#include "base/heap.h"
#include "graph/ops/text/sentencepiece/segment.h"

/* It lies at the place in the text where it starts. */
typedef struct {
    int32_t begin_before, end, id;
    bool is_merged; /* into the one before */
    bool may_grow;
    tr_trie_node node; /* where its text leads, if it may grow */
    bool is_users;
    /* To undo merges: the symbol that it took in last, or 0; and what its taker had before it took this one.
     */
    int32_t taken, takers_taken, takers_id;
} symbol;

typedef struct {
    float score;
    int32_t begin, end, id;
    tr_trie_node node;
} pair;

typedef struct {
    tr_sentence *sentence;
    symbol *symbols;
    pair *pairs; /* a heap */
    int64_t pair_count;
} merger;

static bool is_better(const void *a, const void *b) {
    const pair *first = a, *second = b;
    return first->score > second->score || (first->score == second->score && first->begin < second->begin);
}

static tr_heap heap_of(const merger *self) {
    return (tr_heap){self->pairs, sizeof(pair), is_better};
}

/* Queues the symbol and the one after it, if they make a piece. */
static void offer(merger *self, int32_t begin) {
    const tr_piece_model *model = self->sentence->model;
    const tr_bytes text = self->sentence->text;
    const symbol *left = &self->symbols[begin];
    if (!left->may_grow || left->end == (int32_t)text.size || self->symbols[left->end].is_users) return;
    pair both = {.begin = begin, .end = self->symbols[left->end].end, .node = left->node};
    if (!tr_trie_walk(model->trie, &both.node, tr_bytes_between(text, (size_t)left->end, (size_t)both.end)))
        return;
    if ((both.id = tr_trie_value(model->trie, both.node)) == TR_NO_VALUE) return;
    both.score = model->pieces[both.id].score;
    tr_heap_rise(heap_of(self), self->pair_count++, &both);
}

static void make_symbols(merger *self) {
    const tr_sentence *sentence = self->sentence;
    const tr_trie trie = sentence->model->trie;
    for (int32_t at = 0, before = -1; at < (int32_t)sentence->text.size;
         before = at, at = self->symbols[at].end) {
        symbol *each = &self->symbols[at];
        *each = (symbol){before, .id = TR_NO_VALUE, .node = tr_trie_at(trie, 0)};
        each->end = tr_symbol_end(sentence, at, &each->is_users);
        const tr_bytes text = tr_bytes_between(sentence->text, (size_t)at, (size_t)each->end);
        each->may_grow = tr_trie_walk(trie, &each->node, text) && !each->is_users;
        each->id = tr_trie_value(trie, each->node);
        if (each->id == TR_NO_VALUE) each->id = tr_piece_id(sentence->model, text);
        if (before >= 0) offer(self, before);
    }
}

static void merge(merger *self, const pair *both) {
    symbol *left = &self->symbols[both->begin], *right = &self->symbols[left->end];
    right->is_merged = true;
    right->takers_taken = left->taken;
    right->takers_id = left->id;
    left->taken = left->end;
    left->end = both->end;
    left->id = both->id;
    left->node = both->node;
    if (both->end < (int32_t)self->sentence->text.size) self->symbols[both->end].begin_before = both->begin;
    if (left->begin_before >= 0) offer(self, left->begin_before);
    offer(self, both->begin);
}

/* An unused piece may be a step on the way to a longer one, but is not given. */
static void give_symbols(merger *self) {
    tr_sentence *sentence = self->sentence;
    tr_begin_pieces(sentence);
    for (int32_t at = 0; at < (int32_t)sentence->text.size; at = self->symbols[at].end) {
        symbol *each = &self->symbols[at];
        while (each->taken && sentence->model->pieces[each->id].kind == TR_PIECE_UNUSED) {
            const symbol *right = &self->symbols[each->taken];
            each->end = each->taken;
            each->id = right->takers_id;
            each->taken = right->takers_taken;
        }
        tr_add_piece(sentence, each->end, each->id);
    }
    tr_end_pieces(sentence);
}

tr_status *tr_merge_pairs(tr_sentence *sentence, float dropout) {
    const int32_t size = (int32_t)sentence->text.size;
    merger self = {sentence};
    TR_TRY(
        tr_token_scratch(sentence->tokens, TR_SCRATCH_LATTICE, (size_t)size, sizeof(symbol), &self.symbols));
    /* A merge takes one pair and offers two. */
    TR_TRY(tr_token_scratch(sentence->tokens, TR_SCRATCH_QUEUE, 2 * (size_t)size, sizeof(pair), &self.pairs));
    make_symbols(&self);
    while (self.pair_count) {
        const pair best = self.pairs[0], last = self.pairs[--self.pair_count];
        tr_heap_sink(heap_of(&self), self.pair_count, 0, &last);
        const symbol *left = &self.symbols[best.begin];
        if (left->is_merged || left->end >= best.end || self.symbols[left->end].end != best.end) continue;
        if (!(dropout > 0 && tr_roll(sentence) < dropout)) merge(&self, &best);
    }
    give_symbols(&self);
    return NULL;
}
