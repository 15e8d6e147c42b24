/* A SentencePiece model. Once loaded it is immutable, and any thread may use it. */
#pragma once

#include "base/table.h"
#include "graph/ops/strings/elements.h"
#include "graph/ops/text/trie.h"

/* What stands for a space in a piece. */
#define TR_SPACE_MARK ((tr_bytes){"▁", 3})

/* The numbers of these two are the file's. */
typedef enum {
    TR_PIECE_NORMAL = 1,
    TR_PIECE_UNKNOWN,
    TR_PIECE_CONTROL,
    TR_PIECE_USERS, /* never normalised, split or merged */
    TR_PIECE_UNUSED,
    TR_PIECE_BYTE,
} tr_piece_kind;

typedef enum {
    TR_BY_UNIGRAMS = 1,
    TR_BY_BYTE_PAIRS,
    TR_BY_WORDS,
    TR_BY_CHARACTERS,
} tr_segmentation;

typedef struct {
    float score;
    uint8_t kind;
    uint8_t byte; /* of a TR_PIECE_BYTE */
} tr_piece;

typedef struct {
    tr_trie rules;         /* to places among the replacements */
    tr_bytes replacements; /* each ends with a NUL */
    tr_trie exempt;
    bool adds_space, trims_spaces, marks_spaces, space_comes_last;
} tr_piece_normalizer;

typedef struct {
    tr_object object;
    tr_segmentation segmentation;
    int32_t count;
    tr_piece *pieces;  /* by id */
    tr_bytes *texts;   /* by id */
    tr_trie trie;      /* of the pieces that text can be cut into */
    tr_table reserved; /* the others: to their entries in `pieces` */
    int32_t unknown_id, byte_ids[256];
    bool falls_back_on_bytes;
    float least_score, most_score; /* of the normal pieces */
    tr_bytes start_text, end_text, unknown_surface;
    tr_piece_normalizer normalizer, denormalizer;
    tr_text file, tries[2]; /* what the rest points into */
} tr_piece_model;

extern const tr_class tr_piece_model_class;

/* Fills a new object from a serialized ModelProto. */
tr_status *tr_piece_model_load(tr_piece_model *self, tr_bytes file);
/* The unknown piece's if there is no such piece. */
int32_t tr_piece_id(const tr_piece_model *self, tr_bytes text);

/* Replaces `out`. Unless it is NULL, `offsets` gets a uint32_t for each byte of that and one for its end:
 * where in the text it came from. */
tr_status *tr_normalize_for_pieces(const tr_piece_normalizer *self, tr_bytes text, tr_text *out,
                                   tr_text *offsets);

/* The replacement that starts at `place`, which a model may get wrong. */
static inline tr_bytes tr_replacement_at(tr_bytes replacements, int32_t place) {
    const size_t at = (size_t)tr_min(place, (int64_t)replacements.size);
    return (tr_bytes){replacements.data + at, strnlen(replacements.data + at, replacements.size - at)};
}

static inline bool tr_has_space_mark_at(tr_bytes text, size_t at) {
    return text.size - at >= TR_SPACE_MARK.size &&
           !memcmp(text.data + at, TR_SPACE_MARK.data, TR_SPACE_MARK.size);
}
