/* The driver of ops that cut each of many rows into tokens. It shares the rows among threads, and makes the
 * outputs. */
#pragma once

#include "graph/ops/strings/elements.h"

/* What an output holds: a value for each token, or the rows' bounds. */
typedef enum {
    TR_TOKEN_TEXTS = 1,
    TR_TOKEN_IDS,
    TR_TOKEN_BEGINS,
    TR_TOKEN_ENDS,
    TR_ROW_SPLITS,
    TR_ROW_LENGTHS,
} tr_token_column;

typedef struct {
    int64_t id, begin, end;    /* offsets in the row */
    size_t text_at, text_size; /* in the pool */
} tr_token;

enum {
    TR_TOKEN_SCRATCHES = 4
};

/* The tokens of some rows, made by one thread. After a failure it takes no more, so a tokenizer need not
 * check each addition. */
typedef struct {
    tr_token *items;
    int64_t count, capacity;
    bool wants_texts;
    tr_text pool;
    tr_text row_ends; /* int64_t */
    tr_status *status;
    tr_text scratch[TR_TOKEN_SCRATCHES]; /* the tokenizer's own, kept from row to row */
} tr_tokens;

/* The token's text is `prefix` and then `text`. */
void tr_add_prefixed_token(tr_tokens *tokens, int64_t id, size_t begin, size_t end, tr_bytes prefix,
                           tr_bytes text);

static inline void tr_add_token(tr_tokens *tokens, int64_t id, size_t begin, size_t end, tr_bytes text) {
    if (tokens->count < tokens->capacity && !tokens->wants_texts)
        tokens->items[tokens->count++] = (tr_token){id, (int64_t)begin, (int64_t)end};
    else
        tr_add_prefixed_token(tokens, id, begin, end, (tr_bytes){0}, text);
}

/* Adds bytes [begin, end) of the row. */
static inline void tr_add_slice(tr_tokens *tokens, tr_bytes row, size_t begin, size_t end) {
    tr_add_token(tokens, 0, begin, end, tr_bytes_between(row, begin, end));
}

/* Reverses the order of the tokens from `first` on. */
void tr_reverse_tokens(tr_tokens *tokens, int64_t first);
/* For a tokenizer that makes several rows of one. The driver ends the last. */
void tr_end_row(tr_tokens *tokens);
/* Empties a scratch buffer, and gives it room for `count` items. `out` is the address of any pointer. */
tr_status *tr_token_scratch(tr_tokens *tokens, int which, size_t count, size_t size, void *out);

/* Any thread. */
typedef tr_status *tr_tokenize_fn(const void *context, int64_t row, tr_tokens *tokens);

typedef struct {
    tr_tokenize_fn *tokenize;
    const void *context;
    int64_t rows;
    int64_t cycles;                 /* about what all the rows take */
    const tr_token_column *columns; /* one for each output; 0 leaves it to the op */
} tr_tokenizer;

#define TR_COLUMNS(...) ((const tr_token_column[]){__VA_ARGS__})

/* For an op with TR_OP_MAKES_OUTPUTS. */
tr_status *tr_tokenize(tr_call *call, const tr_tokenizer *tokenizer);
/* Makes one text of the values [begin, end). */
typedef tr_status *tr_join_fn(const void *context, int64_t begin, int64_t end, tr_text *out);
/* The way back: checks the splits of `total` values, and sets each string of output 0 from a row of them. */
tr_status *tr_join_rows(tr_call *call, const tr_tensor *splits, int64_t total, tr_join_fn *join,
                        const void *context);

/* The bytes of all of a tensor's strings. */
int64_t tr_total_bytes(const tr_tensor *strings);
/* A shape rule: every output is a vector. */
tr_status *tr_shape_of_vectors(tr_shapes *shapes);
/* For a rule: a vector with an element for each row that these splits bound. */
tr_status *tr_shape_of_rows(const tr_shape *splits, tr_shape *out);

/* Part of such an op's declaration. */
#define TR_MAKES_TOKENS .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK
