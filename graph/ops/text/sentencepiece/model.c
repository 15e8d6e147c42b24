/* Reads a ModelProto straight from the wire: a vocabulary may have a quarter of a million pieces. */
#include "graph/ops/text/sentencepiece/model.h"

#include "base/headroom.h"
#include "base/number.h"
#include "proto/wire.h"

#include <ctype.h>
#include <float.h>

/* The numbers of the fields of the model, of a piece, of the trainer's settings and of a normalizer's. */
enum {
    PIECES = 1,
    TRAINER = 2,
    NORMALIZER = 3,
    DENORMALIZER = 5,

    TEXT = 1,
    SCORE = 2,
    KIND = 3,

    SEGMENTATION = 3,
    SPACE_COMES_LAST = 24,
    FALLS_BACK_ON_BYTES = 35,
    UNKNOWN_SURFACE = 44,
    START_TEXT = 46,
    END_TEXT = 47,

    RULES = 2,
    ADDS_SPACE = 3,
    TRIMS_SPACES = 4,
    MARKS_SPACES = 5,
};

static void clear_model(tr_object *object) {
    tr_piece_model *self = (tr_piece_model *)object;
    free(self->pieces);
    free(self->texts);
    tr_table_free(&self->reserved);
    tr_text_free(&self->file);
    for (size_t i = 0; i < TR_COUNT(self->tries); i++) tr_text_free(&self->tries[i]);
}

const tr_class tr_piece_model_class = {"SentencePiece model", sizeof(tr_piece_model), clear_model};

typedef tr_status *field_fn(void *context, const tr_wire_field *field);

static tr_status *read_fields(tr_bytes message, field_fn *read, void *context) {
    while (message.size) {
        tr_wire_field field = {0};
        if (!tr_take_field(&message, &field))
            return tr_invalid("it is damaged, or not a SentencePiece model");
        if (!field.payload.data) field.payload = tr_bytes_of("");
        TR_TRY(read(context, &field));
    }
    return NULL;
}

/* The size of a trie, the trie, and its replacements. */
static tr_status *read_rules(tr_piece_normalizer *self, tr_bytes blob) {
    tr_bytes head, trie;
    if (!blob.size) return NULL;
    if (!tr_take_bytes(&blob, sizeof(uint32_t), &head) ||
        !tr_take_bytes(&blob, tr_word_at((tr_words32){head.data, 1}, 0), &trie))
        return tr_invalid("its rules of normalisation are damaged");
    self->rules = (tr_trie){trie.data, (uint32_t)(trie.size / sizeof(uint32_t))};
    self->replacements = blob;
    return NULL;
}

static tr_status *read_normalizer(void *context, const tr_wire_field *field) {
    tr_piece_normalizer *self = context;
    if (field->number == ADDS_SPACE) self->adds_space = field->value;
    if (field->number == TRIMS_SPACES) self->trims_spaces = field->value;
    if (field->number == MARKS_SPACES) self->marks_spaces = field->value;
    return field->number == RULES ? read_rules(self, field->payload) : NULL;
}

static tr_status *read_trainer(void *context, const tr_wire_field *field) {
    tr_piece_model *self = context;
    if (field->number == SEGMENTATION) {
        if (field->value < TR_BY_UNIGRAMS || field->value > TR_BY_CHARACTERS)
            return tr_invalid("it is of an unknown type");
        self->segmentation = (tr_segmentation)field->value;
    }
    if (field->number == SPACE_COMES_LAST) self->normalizer.space_comes_last = field->value;
    if (field->number == FALLS_BACK_ON_BYTES) self->falls_back_on_bytes = field->value;
    if (field->number == UNKNOWN_SURFACE) self->unknown_surface = field->payload;
    if (field->number == START_TEXT && field->payload.size) self->start_text = field->payload;
    if (field->number == END_TEXT && field->payload.size) self->end_text = field->payload;
    return NULL;
}

/* Into the last piece. */
static tr_status *read_piece(void *context, const tr_wire_field *field) {
    tr_piece_model *self = context;
    tr_piece *piece = &self->pieces[self->count - 1];
    if (field->number == TEXT) self->texts[self->count - 1] = field->payload;
    if (field->number == SCORE)
        memcpy(&piece->score, &(uint32_t){(uint32_t)field->value}, sizeof piece->score);
    if (field->number == KIND && field->value >= TR_PIECE_NORMAL && field->value <= TR_PIECE_BYTE)
        piece->kind = (uint8_t)field->value;
    return NULL;
}

static tr_status *count_piece(void *count, const tr_wire_field *field) {
    *(size_t *)count += field->number == PIECES;
    return NULL;
}

static tr_status *read_model(void *context, const tr_wire_field *field) {
    tr_piece_model *self = context;
    switch (field->number) {
    case PIECES:
        self->pieces[self->count++].kind = TR_PIECE_NORMAL;
        return read_fields(field->payload, read_piece, self);
    case TRAINER: return read_fields(field->payload, read_trainer, self);
    case NORMALIZER: return read_fields(field->payload, read_normalizer, &self->normalizer);
    case DENORMALIZER: return read_fields(field->payload, read_normalizer, &self->denormalizer);
    default: return NULL;
    }
}

/* ---- Finding pieces ---- */

/* A byte's text is like "<0x0A>". */
static tr_status *reserve(tr_piece_model *self, int32_t id) {
    const tr_bytes text = self->texts[id];
    tr_piece *piece = &self->pieces[id];
    if (tr_table_put(&self->reserved, text, piece))
        return tr_invalid("'%.*s' is there twice", tr_quoted_size(text), text.data);
    if (piece->kind == TR_PIECE_UNKNOWN) self->unknown_id = id;
    if (piece->kind != TR_PIECE_BYTE) return NULL;
    if (text.size != strlen("<0x0A>") || !isxdigit((uint8_t)text.data[3]) || !isxdigit((uint8_t)text.data[4]))
        return tr_invalid("'%.*s' names no byte", tr_quoted_size(text), text.data);
    piece->byte = (uint8_t)strtol((char[]){text.data[3], text.data[4], '\0'}, NULL, 16);
    self->byte_ids[piece->byte] = id;
    return NULL;
}

static bool is_reserved(const tr_piece *piece) {
    return piece->kind == TR_PIECE_UNKNOWN || piece->kind == TR_PIECE_CONTROL || piece->kind == TR_PIECE_BYTE;
}

static tr_status *build_trie(tr_piece_model *self, bool only_users, tr_trie *out) {
    tr_trie_key *keys = tr_alloc_array((size_t)self->count, sizeof *keys);
    size_t count = 0;
    for (int32_t id = 0; id < self->count; id++)
        if ((only_users ? self->pieces[id].kind == TR_PIECE_USERS : !is_reserved(&self->pieces[id])) &&
            !memchr(self->texts[id].data, '\0', self->texts[id].size))
            keys[count++] = (tr_trie_key){self->texts[id], id};
    tr_status *status = tr_trie_build(keys, count, &self->tries[only_users], out);
    free(keys);
    return status;
}

static tr_status *index_pieces(tr_piece_model *self) {
    memset(self->byte_ids, -1, sizeof self->byte_ids);
    for (int32_t id = 0; id < self->count; id++) {
        const tr_piece *piece = &self->pieces[id];
        if (!self->texts[id].size) return tr_invalid("piece %d is empty", id);
        if (is_reserved(piece)) TR_TRY(reserve(self, id));
        if (piece->kind != TR_PIECE_NORMAL) continue;
        if (piece->score < self->least_score) self->least_score = piece->score;
        if (piece->score > self->most_score) self->most_score = piece->score;
    }
    if (self->unknown_id < 0) return tr_invalid("it has no unknown piece");
    for (size_t byte = 0; self->falls_back_on_bytes && byte < TR_COUNT(self->byte_ids); byte++)
        if (self->byte_ids[byte] < 0) return tr_invalid("it has no piece for the byte %zu", byte);
    TR_TRY(build_trie(self, false, &self->trie));
    return build_trie(self, true, &self->normalizer.exempt);
}

static tr_status *load(tr_piece_model *self, tr_bytes file) {
    const size_t bytes_a_piece = 128; /* at most, in the arrays and the table */
    size_t count = 0;
    TR_TRY(tr_text_append(&self->file, file));
    TR_TRY(read_fields(file, count_piece, &count));
    TR_TRY(tr_need_memory(count * bytes_a_piece, "a vocabulary"));
    self->pieces = tr_alloc_array(count + 1, sizeof *self->pieces);
    self->texts = tr_alloc_array(count + 1, sizeof *self->texts);
    TR_TRY(read_fields(tr_text_bytes(&self->file), read_model, self));
    return index_pieces(self);
}

tr_status *tr_piece_model_load(tr_piece_model *self, tr_bytes file) {
    const tr_piece_normalizer usual = {.adds_space = true, .trims_spaces = true, .marks_spaces = true};
    self->segmentation = TR_BY_UNIGRAMS;
    self->unknown_id = -1;
    self->least_score = FLT_MAX;
    self->most_score = FLT_MIN;
    self->start_text = tr_bytes_of("<s>");
    self->end_text = tr_bytes_of("</s>");
    self->unknown_surface = tr_bytes_of(" ⁇ ");
    self->normalizer = self->denormalizer = usual;
    return tr_status_wrap(load(self, file), "reading the SentencePiece model");
}

int32_t tr_piece_id(const tr_piece_model *self, tr_bytes text) {
    const tr_piece *reserved = tr_table_get(&self->reserved, text);
    const int32_t id = reserved ? (int32_t)(reserved - self->pieces) : tr_trie_find(self->trie, text);
    return id == TR_NO_VALUE ? self->unknown_id : id;
}
