/* WordPiece over a lookup table: each word is cut into the longest pieces that the table has, from the left.
 */
#include "graph/ops/strings/tokens.h"
#include "graph/ops/strings/utf8.h"
#include "graph/ops/tables/table.h"

enum {
    NOT_IN_VOCABULARY = -1,
    CYCLES_A_BYTE = 60
};

typedef struct {
    tr_bytes suffix, unknown;
    int64_t most_bytes, most_characters; /* of a word, and of a piece */
    bool names_unknown, splits_unknown, gives_splits;
    /* In a run only. */
    const tr_tensor *words;
    const tr_lookup_table *table;
} wordpiece;

static tr_status *wordpiece_prepare(const tr_node *node, void *params) {
    const int64_t most = tr_attr_int(node, "max_chars_per_token");
    *(wordpiece *)params =
        (wordpiece){tr_attr_bytes(node, "suffix_indicator"),
                    tr_attr_bytes(node, "unknown_token"),
                    tr_attr_int(node, "max_bytes_per_word"),
                    most > 0 ? most : INT64_MAX,
                    tr_attr_bool(node, "use_unknown_token"),
                    tr_attr_bool(node, "split_unknown_characters"),
                    tr_streq(tr_attr_string(node, "output_row_partition_type"), "row_splits")};
    return NULL;
}

static bool has_piece(const wordpiece *self, tr_bytes piece) {
    const int64_t *id = tr_lookup_string(self->table, piece);
    return id && *id != NOT_IN_VOCABULARY;
}

/* `ends` are those of the word's characters, and `key` has room for the suffix mark and the word. Returns how
 * many characters from `first` on make the longest piece. */
static int64_t longest_piece(const wordpiece *self, tr_bytes word, const size_t *ends, int64_t first,
                             int64_t count, char *key) {
    const size_t begin = first ? ends[first - 1] : 0, marked = first ? self->suffix.size : 0;
    int64_t length = tr_min(count - first, self->most_characters);
    memcpy(mempcpy(key, self->suffix.data, marked), word.data + begin, ends[first + length - 1] - begin);
    while (length && !has_piece(self, (tr_bytes){key, marked + ends[first + length - 1] - begin})) length--;
    return length;
}

static tr_status *cut_word(const void *context, int64_t row, tr_tokens *tokens) {
    const wordpiece *self = context;
    const tr_bytes word = tr_string_at(self->words, row), whole = self->names_unknown ? self->unknown : word;
    const int64_t first_token = tokens->count;
    if ((int64_t)word.size > self->most_bytes) {
        tr_add_token(tokens, 0, 0, whole.size, whole); /* TensorFlow Text ends it where the mark would */
        return NULL;
    }
    if (word.size && (int64_t)word.size <= self->most_characters && has_piece(self, word)) {
        tr_add_slice(tokens, word, 0, word.size);
        return NULL;
    }
    size_t *ends = NULL;
    char *key = NULL;
    int64_t count = 0;
    TR_TRY(tr_token_scratch(tokens, 0, word.size, sizeof *ends, &ends));
    TR_TRY(tr_token_scratch(tokens, 1, self->suffix.size + word.size, 1, &key));
    for (size_t at = 0; at < word.size; ends[count++] = at) tr_take_utf8(word, &at);
    for (int64_t first = 0; first < count;) {
        const int64_t length = longest_piece(self, word, ends, first, count, key);
        if (!length && !self->splits_unknown) {
            tokens->count = first_token;
            tr_add_token(tokens, 0, 0, word.size, whole);
            break;
        }
        const size_t begin = first ? ends[first - 1] : 0;
        first += tr_max(length, 1);
        tr_add_prefixed_token(
            tokens, 0, begin, ends[first - 1], begin ? self->suffix : (tr_bytes){0},
            !length && self->names_unknown ? self->unknown : tr_bytes_between(word, begin, ends[first - 1]));
    }
    return NULL;
}

static tr_status *cut_words(tr_call *call, const tr_lookup_table *table) {
    wordpiece self = *(const wordpiece *)call->params;
    self.words = call->in[0];
    self.table = table;
    return tr_tokenize(
        call, &(tr_tokenizer){cut_word, &self, self.words->count, tr_total_bytes(self.words) * CYCLES_A_BYTE,
                              TR_COLUMNS(TR_TOKEN_TEXTS, self.gives_splits ? TR_ROW_SPLITS : TR_ROW_LENGTHS,
                                         TR_TOKEN_BEGINS, TR_TOKEN_ENDS)});
}

static tr_status *cut_in_executor(tr_call *call) {
    return cut_words(call, (const tr_lookup_table *)call->carry);
}

static tr_status *wordpiece_run(tr_call *call) {
    tr_lookup_table *table = NULL;
    TR_TRY(tr_resource_get(call, call->in[1], &tr_lookup_table_class, &table));
    if (table->key_type != TR_STRING || table->value_type != TR_INT64 || table->key_shape.rank ||
        table->value_shape.rank)
        return tr_invalid("the vocabulary must be a table from string to int64");
    if (table->kind != TR_TABLE_FIXED) return cut_words(call, table);
    if (!table->filled) return tr_invalid("the vocabulary's table is not initialised");
    /* It will never change, so other steps need not wait for the device. */
    call->carry = tr_object_retain(table);
    return tr_continue(call, TR_IN_EXECUTOR, cut_in_executor);
}

static const tr_op ops[] = {
    {.name = "WordpieceTokenizeWithOffsets",
     .inputs = "input_values: string; vocab_lookup_table: resource",
     .outputs = "output_values: string; output_row_lengths: int64; start_values: int64; limit_values: int64",
     .attrs = "suffix_indicator: string; max_bytes_per_word: int; max_chars_per_token: int = 0; "
              "use_unknown_token: bool; unknown_token: string; split_unknown_characters: bool = false; "
              "output_row_partition_type: {'row_lengths', 'row_splits'} = 'row_lengths'",
     TR_MAKES_TOKENS,
     .site = TR_ON_DEVICE,
     .params_size = sizeof(wordpiece),
     .prepare = wordpiece_prepare,
     .shape = tr_shape_of_vectors,
     .run = wordpiece_run},
};
TR_REGISTER_OPS(ops);
