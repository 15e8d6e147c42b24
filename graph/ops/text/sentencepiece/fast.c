/* TensorFlow Text's "fast" SentencePiece: a unigram model in a FlatBuffer, with rules of its own for spaces
 * and for what is unknown. */
#include "graph/ops/text/flatbuffer.h"
#include "graph/ops/text/sentencepiece/segment.h"

/* The fields of an encoder's model, of a decoder's, and of a trie. */
enum {
    START_ID = 1,
    END_ID,
    UNKNOWN_ID,
    UNKNOWN_SCORE,
    FIRST_ID,
    PIECES,
    SCORES,
    TRIMS_SPACES,
    ADDS_SPACE,
    MARKS_SPACES,
    RULES,
    REPLACEMENTS,

    DECODERS_FIRST_ID = 1,
    DECODERS_PIECES = 2,
    DROPS_SPACE = 5,

    UNITS = 0,
};

enum {
    MODEL,
    TEXTS,
    ADDS_START = 4,
    ADDS_END,
    REVERSES
};

enum {
    CYCLES_A_BYTE = 60
};

typedef struct {
    const tr_tensor *texts;
    tr_piece_normalizer normalizer;
    tr_trie trie;
    tr_words32 scores;
    int32_t start_id, end_id, unknown_id, first_id;
    float unknown_score;
    bool adds_start, adds_end, reverses;
} encoder;

/* ---- Normalising ---- */

static bool is_space(char byte) {
    return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static tr_status *apply_rules(const tr_piece_normalizer *self, tr_bytes text, tr_text *out) {
    size_t copied = 0;
    out->size = 0;
    for (size_t at = 0; at < text.size;) {
        const size_t begin = at;
        const int32_t place = tr_trie_take_longest(self->rules, text, &at);
        at += place == TR_NO_VALUE;
        if (place == TR_NO_VALUE) continue;
        TR_TRY(tr_text_append(out, tr_bytes_between(text, copied, begin)));
        TR_TRY(tr_text_append(out, tr_replacement_at(self->replacements, place)));
        copied = at;
    }
    return tr_text_append(out, tr_bytes_from(text, copied));
}

static tr_status *tidy_spaces(const tr_piece_normalizer *self, tr_bytes text, tr_text *out) {
    while (self->trims_spaces && text.size && is_space(text.data[text.size - 1])) text.size--;
    if (text.size * TR_SPACE_MARK.size >= TR_MAX_STRING_BYTES) return tr_string_too_long();
    out->size = 0;
    TR_TRY(tr_text_reserve(out, text.size * TR_SPACE_MARK.size));
    char *to = out->data;
    for (size_t at = 0; at < text.size;) {
        char byte = text.data[at++];
        for (; self->trims_spaces && is_space(byte) && is_space(text.data[at]); at++) byte = ' ';
        if (is_space(byte) && self->marks_spaces)
            to = mempcpy(to, TR_SPACE_MARK.data, TR_SPACE_MARK.size);
        else
            *to++ = byte;
    }
    out->size = (size_t)(to - out->data);
    return NULL;
}

static tr_status *normalize(const tr_piece_normalizer *self, tr_bytes text, tr_text *spare, tr_text *out) {
    out->size = 0;
    if (!text.size) return NULL;
    TR_TRY(tr_text_append(out, (tr_bytes){" ", self->adds_space}));
    TR_TRY(tr_text_append(out, text));
    TR_TRY(apply_rules(self, tr_text_bytes(out), spare));
    return tidy_spaces(self, tr_text_bytes(spare), out);
}

/* ---- Tokenizing ---- */

/* The last piece of the best path to a byte. */
typedef struct {
    float score;
    int32_t begin, id; /* -1 until there is one */
} path;

static void offer(path *best, path other) {
    if (best->begin < 0 || best->score < other.score) *best = other;
}

/* Any byte may be unknown, and a run of them is one token. */
static void find_paths(const encoder *self, tr_bytes text, path *best) {
    memset(best, -1, (text.size + 1) * sizeof *best);
    best[0].score = 0;
    for (int32_t at = 0; at < (int32_t)text.size; at++) {
        const path here = best[at];
        if (at && here.begin < 0) continue;
        if (self->unknown_id >= 0)
            offer(&best[at + 1], (path){here.score + self->unknown_score,
                                        here.id == self->unknown_id ? here.begin : at, self->unknown_id});
        tr_trie_node node = tr_trie_at(self->trie, 0);
        for (size_t end = (size_t)at; end < text.size && tr_trie_step(self->trie, &node, text.data[end++]);) {
            const int32_t id = tr_trie_value(self->trie, node);
            if ((uint32_t)id >= self->scores.count) continue;
            float score;
            memcpy(&score, &(uint32_t){tr_word_at(self->scores, (uint32_t)id)}, sizeof score);
            offer(&best[end], (path){here.score + score, at, id});
        }
    }
}

static tr_status *encode_row(const void *context, int64_t row, tr_tokens *tokens) {
    const encoder *self = context;
    tr_text *text = &tokens->scratch[TR_SCRATCH_TEXT];
    path *best = NULL;
    TR_TRY(normalize(&self->normalizer, tr_string_at(self->texts, row), &tokens->scratch[TR_SCRATCH_QUEUE],
                     text));
    TR_TRY(tr_token_scratch(tokens, TR_SCRATCH_LATTICE, text->size + 1, sizeof *best, &best));
    find_paths(self, tr_text_bytes(text), best);
    const int64_t first = tokens->count;
    if (self->adds_end) tr_add_token(tokens, self->end_id, 0, 0, (tr_bytes){0});
    for (const path *last = &best[text->size]; last->begin >= 0; last = &best[last->begin])
        tr_add_token(tokens, (int64_t)last->id + (last->id == self->unknown_id ? 0 : self->first_id), 0, 0,
                     (tr_bytes){0});
    if (self->adds_start) tr_add_token(tokens, self->start_id, 0, 0, (tr_bytes){0});
    if (!self->reverses) tr_reverse_tokens(tokens, first);
    return NULL;
}

static tr_status *tokenize_shape(tr_shapes *shapes) {
    for (int i = ADDS_START; i <= REVERSES; i++)
        TR_TRY(tr_expect_rank(shapes->in[i], 0, "add_bos, add_eos and reverse"));
    if (shapes->node->output_types[0] == TR_STRING)
        return tr_invalid("the model has only ids, so out_type must be int32");
    return tr_shape_of_vectors(shapes);
}

static tr_status *tokenize_run(tr_call *call) {
    tr_flatbuffer buffer;
    const tr_flat_table root = tr_flat_root(call->in[MODEL], &buffer);
    const encoder self = {call->in[TEXTS],
                          {.rules = tr_flat_words(tr_flat_child(root, RULES), UNITS, 1),
                           .replacements = tr_flat_bytes(root, REPLACEMENTS),
                           .adds_space = tr_flat_byte(root, ADDS_SPACE),
                           .trims_spaces = tr_flat_byte(root, TRIMS_SPACES),
                           .marks_spaces = tr_flat_byte(root, MARKS_SPACES)},
                          tr_flat_words(tr_flat_child(root, PIECES), UNITS, 1),
                          tr_flat_words(root, SCORES, 1),
                          tr_flat_int(root, START_ID, 0),
                          tr_flat_int(root, END_ID, 0),
                          tr_flat_int(root, UNKNOWN_ID, -1),
                          tr_flat_int(root, FIRST_ID, 0),
                          tr_flat_float(root, UNKNOWN_SCORE),
                          tr_int_at(call->in[ADDS_START], 0),
                          tr_int_at(call->in[ADDS_END], 0),
                          tr_int_at(call->in[REVERSES], 0)};
    TR_TRY(tr_flat_check(&buffer));
    return tr_tokenize(call, &(tr_tokenizer){encode_row, &self, self.texts->count,
                                             tr_total_bytes(self.texts) * CYCLES_A_BYTE,
                                             TR_COLUMNS(TR_TOKEN_IDS, TR_ROW_SPLITS)});
}

/* ---- Detokenizing ---- */

typedef struct {
    tr_flatbuffer *buffer;
    const int32_t *ids;
    tr_words32 pieces;
    int64_t first_id;
    bool drops_space;
} decoder;

static tr_status *decode_row(const void *context, int64_t begin, int64_t end, tr_text *out) {
    const decoder *self = context;
    for (int64_t i = begin; i < end; i++) {
        const int64_t index = self->ids[i] - self->first_id;
        if (index < 0 || index >= self->pieces.count)
            return tr_error(TR_INTERNAL, "there is no piece %d", self->ids[i]);
        const tr_bytes text = tr_flat_string_at(self->buffer, self->pieces, (uint32_t)index);
        TR_TRY(tr_text_append(
            out, tr_bytes_from(text, self->drops_space && i == begin && text.size && text.data[0] == ' ')));
    }
    return tr_flat_check(self->buffer);
}

static tr_status *detokenize_shape(tr_shapes *shapes) {
    return tr_shape_of_rows(shapes->in[2], &shapes->out[0]);
}

static tr_status *detokenize_run(tr_call *call) {
    tr_flatbuffer buffer;
    const tr_flat_table root = tr_flat_root(call->in[MODEL], &buffer);
    const decoder self = {&buffer, call->in[1]->data, tr_flat_words(root, DECODERS_PIECES, 1),
                          tr_flat_int(root, DECODERS_FIRST_ID, 0), tr_flat_byte(root, DROPS_SPACE)};
    TR_TRY(tr_flat_check(&buffer));
    return tr_join_rows(call, call->in[2], call->in[1]->count, decode_row, &self);
}

static const tr_op ops[] = {
    {.name = "TFText>FastSentencepieceTokenize",
     .inputs = "sp_model: uint8; input: string; nbest_size: int32; alpha: float; add_bos: bool; add_eos: "
               "bool; reverse: bool",
     .outputs = "output_values: out_type; output_splits: Tsplits",
     .attrs = "out_type: {int32, string} = int32; Tsplits: {int32, int64} = int32",
     TR_MAKES_TOKENS,
     .shape = tokenize_shape,
     .run = tokenize_run},
    {.name = "TFText>FastSentencepieceDetokenize",
     .inputs = "sp_model: uint8; input_values: int32; input_splits: Tsplits",
     .outputs = "output: string",
     .attrs = "Tsplits: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = detokenize_shape,
     .run = detokenize_run},
};
TR_REGISTER_OPS(ops);
