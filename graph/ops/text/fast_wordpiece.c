/* WordPiece in one pass (Song and others, "Fast WordPiece Tokenization", 2021). The model is a trie of the
 * pieces. Where a word leaves it, the node tells which pieces are complete, and at which node to go on. */
#include "graph/ops/strings/tokens.h"
#include "graph/ops/strings/utf8.h"
#include "graph/ops/text/flatbuffer.h"

#include <unictype.h>

/* The model's fields. */
enum {
    TRIE,
    FAILURES,
    POPS,
    SUFFIX_ROOT,
    MOST_BYTES,
    SUFFIX,
    UNKNOWN,
    UNKNOWN_ID,
    PIECES_OF_SUFFIX,
    AFTER_PUNCTUATION,
    SPLITS_WORDS,
    DETOKENIZES,
    VOCABULARY,
    ARE_SUFFIXES,
};

/* A piece is a flag, its id, and its size less one. A run of pops is its start, and its count less one. */
enum {
    IS_SUFFIX = 1 << 30,
    SIZE_BITS = 8
};

enum {
    CYCLES_A_BYTE = 25
};

#define NO_NODE UINT32_MAX

typedef struct {
    const tr_tensor *texts;
    tr_trie trie;
    tr_words32 failures; /* for each node: where to go on, and its run of pops */
    tr_words32 pops, pieces_of_suffix;
    uint32_t suffix_root, after_punctuation;
    int64_t most_bytes, unknown_id;
    tr_bytes suffix, unknown;
} model;

/* ---- One word ---- */

typedef struct {
    const model *model;
    tr_tokens *tokens;
    tr_bytes text;
    size_t begin, cut; /* where the word starts, and where its pieces so far end */
    int64_t first_token;
    tr_trie_node node;
    bool is_damaged;
} word;

static void start_word(word *self, size_t at) {
    self->begin = self->cut = at;
    self->first_token = self->tokens->count;
    self->node = tr_trie_at(self->model->trie, 0);
}

static int64_t id_of(uint32_t piece) {
    return piece % IS_SUFFIX >> SIZE_BITS;
}

static void add_piece(word *self, uint32_t piece) {
    const model *from = self->model;
    const bool is_first = self->cut == self->begin;
    /* A word may itself start with the suffix mark. */
    const size_t end =
        self->cut + piece % (1 << SIZE_BITS) + 1 + (is_first && (piece & IS_SUFFIX) ? from->suffix.size : 0);
    self->is_damaged |= end > self->text.size;
    if (self->is_damaged) return;
    tr_add_prefixed_token(self->tokens, id_of(piece), self->cut, end, is_first ? (tr_bytes){0} : from->suffix,
                          id_of(piece) == from->unknown_id ? from->unknown
                                                           : tr_bytes_between(self->text, self->cut, end));
    self->cut = end;
}

static void give_up(word *self, size_t end) {
    self->tokens->count = self->first_token;
    tr_add_token(self->tokens, self->model->unknown_id, self->begin, end, self->model->unknown);
}

/* Gives the pieces that the node completes, and moves on. False if there are none. */
static bool fall_back(word *self) {
    const model *from = self->model;
    self->is_damaged |= self->node.index >= from->failures.count / 2;
    if (self->is_damaged) return false;
    const uint32_t link = tr_word_at(from->failures, 2 * self->node.index);
    const int32_t piece = tr_trie_value(from->trie, self->node);
    if (piece != TR_NO_VALUE) {
        add_piece(self, (uint32_t)piece);
    } else {
        if (link == NO_NODE) return false;
        const uint32_t run = tr_word_at(from->failures, 2 * self->node.index + 1);
        const uint32_t first = run >> SIZE_BITS, last = first + run % (1 << SIZE_BITS);
        self->is_damaged |= last >= from->pops.count;
        for (uint32_t i = first; i <= last && !self->is_damaged; i++)
            add_piece(self, tr_word_at(from->pops, i));
    }
    self->node = tr_trie_at(from->trie, link);
    return true;
}

static inline __attribute__((always_inline)) bool take(word *self, tr_bytes bytes) {
    while (!tr_trie_walk(self->model->trie, &self->node, bytes))
        if (!fall_back(self)) return false;
    return true;
}

static void finish_word(word *self, size_t end) {
    const model *from = self->model;
    if (self->node.index == 0) return;
    if (self->node.index == from->suffix_root && self->cut == self->begin) { /* the word is the suffix mark */
        const tr_words32 pieces = from->pieces_of_suffix;
        const bool is_unknown = pieces.count == 1 && id_of(tr_word_at(pieces, 0)) == from->unknown_id;
        if (is_unknown) give_up(self, end);
        for (uint32_t i = 0; !is_unknown && i < pieces.count; i++) add_piece(self, tr_word_at(pieces, i));
        return;
    }
    while (self->node.index != from->suffix_root && self->node.index != from->after_punctuation) {
        if (fall_back(self)) continue;
        give_up(self, end);
        return;
    }
}

static tr_status *cut_word(const void *context, int64_t row, tr_tokens *tokens) {
    word self = {context, tokens, tr_string_at(((const model *)context)->texts, row)};
    start_word(&self, 0);
    size_t at = 0;
    while ((int64_t)self.text.size <= self.model->most_bytes && at < self.text.size &&
           take(&self, (tr_bytes){self.text.data + at, 1}))
        at++;
    (at == self.text.size ? finish_word : give_up)(&self, self.text.size);
    return self.is_damaged ? tr_damaged_model() : NULL;
}

/* ---- A text, whose words end at white space, punctuation and Chinese characters ---- */

static bool is_space(int32_t code) {
    return code == ' ' || (code > 0 && uc_is_property_white_space((ucs4_t)code));
}

/* BERT's own choice of them. */
static bool stands_alone(int32_t code) {
    static const int32_t ranges[][2] = {
        {'!', '/'},       {':', '@'},       {'[', '`'},         {'{', '~'},         {0x3400, 0x4DBF},
        {0x4E00, 0x9FFF}, {0xF900, 0xFAFF}, {0x20000, 0x2A6DF}, {0x2A700, 0x2CEAF}, {0x2F800, 0x2FA1F},
    };
    for (size_t i = 0; i < TR_COUNT(ranges) && code >= ranges[i][0]; i++)
        if (code <= ranges[i][1]) return true;
    return code > '~' && uc_is_general_category_withtable((ucs4_t)code, UC_CATEGORY_MASK_P);
}

static size_t end_of_word(tr_bytes text, size_t at) {
    for (size_t next = at; at < text.size; at = next) {
        const int32_t code = tr_take_utf8(text, &next);
        if (is_space(code) || stands_alone(code)) break;
    }
    return at;
}

static tr_status *cut_text(const void *context, int64_t row, tr_tokens *tokens) {
    word self = {context, tokens, tr_string_at(((const model *)context)->texts, row)};
    const tr_bytes text = self.text;
    int32_t code = 0, before = 0;
    for (size_t at = 0; at < text.size && !self.is_damaged;) {
        size_t next = at;
        for (start_word(&self, at); at < text.size; at = next) {
            before = code;
            code = tr_take_utf8(text, &next);
            if ((int64_t)(next - self.begin) > self.model->most_bytes ||
                !take(&self, tr_bytes_between(text, at, next)))
                break;
        }
        if (at == text.size || is_space(code)) {
            finish_word(&self, at);
            at = next;
        } else if (!stands_alone(code) && !stands_alone(before)) {
            give_up(&self, at = end_of_word(text, next));
        } else if (at == self.begin) {
            give_up(&self, at = next);
        } else {
            finish_word(&self, at);
        }
    }
    return self.is_damaged ? tr_damaged_model() : NULL;
}

static tr_status *tokenize_run(tr_call *call) {
    tr_flatbuffer buffer;
    const tr_flat_table root = tr_flat_root(call->in[1], &buffer);
    const model self = {call->in[0],
                        tr_flat_words(root, TRIE, 1),
                        tr_flat_words(root, FAILURES, 2),
                        tr_flat_words(root, POPS, 1),
                        tr_flat_words(root, PIECES_OF_SUFFIX, 1),
                        (uint32_t)tr_flat_int(root, SUFFIX_ROOT, 0),
                        (uint32_t)tr_flat_int(root, AFTER_PUNCTUATION, 0),
                        tr_flat_int(root, MOST_BYTES, 0),
                        tr_flat_int(root, UNKNOWN_ID, 0),
                        tr_flat_bytes(root, SUFFIX),
                        tr_flat_bytes(root, UNKNOWN)};
    tr_tokenize_fn *cut = tr_flat_byte(root, SPLITS_WORDS) ? cut_text : cut_word;
    TR_TRY(tr_flat_check(&buffer));
    return tr_tokenize(call, &(tr_tokenizer){cut, &self, self.texts->count,
                                             tr_total_bytes(self.texts) * CYCLES_A_BYTE,
                                             TR_COLUMNS(TR_TOKEN_TEXTS, TR_TOKEN_IDS, TR_ROW_SPLITS,
                                                        TR_TOKEN_BEGINS, TR_TOKEN_ENDS)});
}

/* ---- And back ---- */

typedef struct {
    tr_flatbuffer *buffer;
    const int32_t *ids;
    tr_words32 pieces;
    tr_bytes are_suffixes, suffix;
} vocabulary;

static tr_status *join_pieces(const void *context, int64_t begin, int64_t end, tr_text *out) {
    const vocabulary *self = context;
    for (int64_t i = begin; i < end; i++) {
        const uint32_t id = (uint32_t)self->ids[i];
        if (id >= self->pieces.count || id >= self->are_suffixes.size)
            return tr_error(TR_OUT_OF_RANGE, "there is no piece %d", self->ids[i]);
        if (self->are_suffixes.data[id] ? i == begin : i > begin)
            TR_TRY(tr_text_append(out, i == begin ? self->suffix : tr_bytes_of(" ")));
        TR_TRY(tr_text_append(out, tr_flat_string_at(self->buffer, self->pieces, id)));
    }
    return tr_flat_check(self->buffer);
}

static tr_status *detokenize_shape(tr_shapes *shapes) {
    return tr_shape_of_rows(shapes->in[1], &shapes->out[0]);
}

static tr_status *detokenize_run(tr_call *call) {
    tr_flatbuffer buffer;
    const tr_flat_table root = tr_flat_root(call->in[2], &buffer);
    const vocabulary self = {&buffer, call->in[0]->data, tr_flat_words(root, VOCABULARY, 1),
                             tr_flat_bytes(root, ARE_SUFFIXES), tr_flat_bytes(root, SUFFIX)};
    const bool may = tr_flat_byte(root, DETOKENIZES);
    TR_TRY(tr_flat_check(&buffer));
    if (!may) return tr_error(TR_FAILED_PRECONDITION, "the model was built without support_detokenization");
    return tr_join_rows(call, call->in[1], call->in[0]->count, join_pieces, &self);
}

static const tr_op ops[] = {
    {.name = "FastWordpieceTokenizeWithOffsets",
     .inputs = "input_values: string; wp_model: uint8",
     .outputs = "output_subwords: string; output_ids: int64; output_row_splits: int64; start_values: int64; "
                "end_values: int64",
     TR_MAKES_TOKENS,
     .shape = tr_shape_of_vectors,
     .run = tokenize_run},
    {.name = "TFText>FastWordpieceDetokenize",
     .inputs = "input_values: int32; input_row_splits: int64; wp_model: uint8",
     .outputs = "output_words: string",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = detokenize_shape,
     .run = detokenize_run},
};
TR_REGISTER_OPS(ops);
