/* Cutting one normalised text into pieces. */
#pragma once

#include "graph/ops/random/philox.h"
#include "graph/ops/strings/tokens.h"
#include "graph/ops/text/sentencepiece/model.h"

/* The uses of the tokens' scratch buffers. */
enum {
    TR_SCRATCH_TEXT,
    TR_SCRATCH_OFFSETS,
    TR_SCRATCH_LATTICE,
    TR_SCRATCH_QUEUE,
};

typedef struct {
    const tr_piece_model *model;
    tr_bytes text;
    tr_tokens *tokens;
    const uint32_t *offsets;  /* NULL unless they are wanted */
    int32_t start_id, end_id; /* to put around the pieces, or -1 */
    bool reverses;
    tr_philox dice;
    /* In a segmentation. */
    int64_t first_token;
    int32_t cut,
        added; /* where its pieces so far end, and those among the tokens: unknown ones wait to be joined */
} tr_sentence;

/* A segmentation gives each piece in turn, between these. */
void tr_begin_pieces(tr_sentence *self);
void tr_add_piece(tr_sentence *self, int32_t end, int32_t id);
void tr_end_pieces(tr_sentence *self);

/* Where the character at `at` ends, going by its first byte. */
static inline int32_t tr_character_end(tr_bytes text, int32_t at) {
    const uint8_t lead = (uint8_t)text.data[at];
    return (int32_t)tr_min((int64_t)at + 1 + (lead >= 0xC0) + (lead >= 0xE0) + (lead >= 0xF0),
                           (int64_t)text.size);
}

/* The same, but a user's piece counts as one character. */
static inline int32_t tr_symbol_end(const tr_sentence *self, int32_t at, bool *is_users) {
    size_t end = (size_t)at;
    *is_users = tr_trie_take_longest(self->model->normalizer.exempt, self->text, &end) != TR_NO_VALUE;
    return *is_users ? (int32_t)end : tr_character_end(self->text, at);
}

static inline float tr_roll(tr_sentence *self) {
    return tr_unit_float(tr_philox_word(&self->dice));
}

/* Each of these gives a whole segmentation. */
tr_status *tr_cut_likeliest(tr_sentence *self);
/* Draws one, with a chance that goes with its likelihood to the power `alpha`. */
tr_status *tr_cut_at_random(tr_sentence *self, float alpha);
/* The same, from the `count` likeliest. */
tr_status *tr_cut_among_likeliest(tr_sentence *self, int count, float alpha);
/* Gives a row for each of those. */
tr_status *tr_list_likeliest(tr_sentence *self, int count);
/* Each merge is left out with the chance `dropout`. */
tr_status *tr_merge_pairs(tr_sentence *sentence, float dropout);
