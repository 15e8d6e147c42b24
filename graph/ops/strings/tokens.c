#include "graph/ops/strings/tokens.h"

#include "base/headroom.h"
#include "base/tuning.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"

/* ---- One thread's tokens ---- */

static tr_status *make_room(tr_tokens *tokens) {
    if (tokens->count < tokens->capacity) return NULL;
    const int64_t capacity = 2 * tokens->count + 64;
    TR_TRY(tr_need_memory((size_t)capacity * sizeof(tr_token), "tokens"));
    tokens->items = tr_realloc(tokens->items, (size_t)capacity * sizeof(tr_token));
    tokens->capacity = capacity;
    return NULL;
}

void tr_add_prefixed_token(tr_tokens *tokens, int64_t id, size_t begin, size_t end, tr_bytes prefix,
                           tr_bytes text) {
    const size_t size = tokens->wants_texts ? prefix.size + text.size : 0;
    tr_text *pool = &tokens->pool;
    if (!tokens->status) tokens->status = make_room(tokens);
    if (!tokens->status && size && pool->size + size >= pool->capacity)
        tokens->status = tr_text_reserve(pool, size);
    if (tokens->status) return;
    tokens->items[tokens->count++] = (tr_token){id, (int64_t)begin, (int64_t)end, pool->size, size};
    if (size && prefix.size) memcpy(pool->data + pool->size, prefix.data, prefix.size);
    if (size && text.size) memcpy(pool->data + pool->size + prefix.size, text.data, text.size);
    pool->size += size;
}

void tr_reverse_tokens(tr_tokens *tokens, int64_t first) {
    for (int64_t last = tokens->count - 1; first < last; first++, last--) {
        const tr_token kept = tokens->items[first];
        tokens->items[first] = tokens->items[last];
        tokens->items[last] = kept;
    }
}

void tr_end_row(tr_tokens *tokens) {
    if (!tokens->status) tokens->status = tr_text_reserve(&tokens->row_ends, sizeof tokens->count);
    if (!tokens->status) tr_text_add(&tokens->row_ends, &tokens->count, sizeof tokens->count);
}

tr_status *tr_token_scratch(tr_tokens *tokens, int which, size_t count, size_t size, void *out) {
    tr_text *scratch = &tokens->scratch[which];
    scratch->size = 0;
    TR_TRY(tr_text_reserve(scratch, count * size));
    memcpy(out, &scratch->data, sizeof scratch->data);
    return NULL;
}

/* ---- The driver. A block is some rows in a row. ---- */

typedef struct {
    tr_tokens tokens;
    int64_t first_token, first_row;
} __attribute__((aligned(64))) block;

typedef struct {
    tr_call *call;
    const tr_tokenizer *tokenizer;
    block *blocks;
    int64_t block_count;
} job;

static int64_t rows_of(const tr_tokens *tokens) {
    return (int64_t)(tokens->row_ends.size / sizeof(int64_t));
}

static void tokenize_blocks(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    const tr_tokenizer *tokenizer = self->tokenizer;
    for (int64_t i = begin; i < end; i++) {
        tr_tokens *tokens = &self->blocks[i].tokens;
        const int64_t last = tokenizer->rows * (i + 1) / self->block_count;
        for (int64_t row = tokenizer->rows * i / self->block_count; row < last && !tokens->status; row++) {
            tr_status *status = tokenizer->tokenize(tokenizer->context, row, tokens);
            tokens->status = tr_status_first(tokens->status, status);
            tr_end_row(tokens);
        }
        for (int k = 0; k < TR_TOKEN_SCRATCHES; k++) tr_text_free(&tokens->scratch[k]);
    }
}

static tr_status *store_column(const block *from, tr_token_column column, tr_tensor *to) {
    const tr_tokens *tokens = &from->tokens;
    if (column == TR_ROW_SPLITS || column == TR_ROW_LENGTHS) {
        const int64_t *ends = (const int64_t *)tokens->row_ends.data;
        const bool splits = column == TR_ROW_SPLITS;
        for (int64_t i = 0; i < rows_of(tokens); i++)
            tr_set_index(to, from->first_row + i + splits,
                         splits ? from->first_token + ends[i] : ends[i] - (i ? ends[i - 1] : 0));
        return NULL;
    }
    for (int64_t i = 0; i < tokens->count; i++) {
        const tr_token *token = &tokens->items[i];
        if (column != TR_TOKEN_TEXTS)
            tr_set_index(to, from->first_token + i,
                         column == TR_TOKEN_IDS      ? token->id
                         : column == TR_TOKEN_BEGINS ? token->begin
                                                     : token->end);
        else if (token->text_size)
            TR_TRY(tr_string_assign(tr_strings(to) + from->first_token + i,
                                    (tr_bytes){tokens->pool.data + token->text_at, token->text_size}));
    }
    return NULL;
}

static void store_blocks(void *context, int64_t begin, int64_t end) {
    const job *self = context;
    for (block *each = self->blocks + begin; each < self->blocks + end; each++)
        for (int i = 0; i < self->call->output_count && !each->tokens.status; i++)
            if (self->tokenizer->columns[i])
                each->tokens.status = store_column(each, self->tokenizer->columns[i], self->call->out[i]);
}

static tr_status *over_blocks(job *self, tr_range_fn *body) {
    tr_status *status =
        tr_parallel_strings(self->call->team, self->block_count, TR_TOKEN_BLOCK_CYCLES, body, self);
    for (int64_t i = 0; i < self->block_count; i++)
        status = tr_status_first(status, self->blocks[i].tokens.status);
    return status;
}

static tr_status *tokenize_and_store(job *self) {
    TR_TRY(over_blocks(self, tokenize_blocks));
    int64_t tokens = 0, rows = 0;
    for (block *each = self->blocks; each < self->blocks + self->block_count; each++) {
        each->first_token = tokens;
        each->first_row = rows;
        tokens += each->tokens.count;
        rows += rows_of(&each->tokens);
    }
    for (int i = 0; i < self->call->output_count; i++) {
        const tr_token_column column = self->tokenizer->columns[i];
        if (!column) continue;
        const int64_t count = column == TR_ROW_SPLITS ? rows + 1 : column == TR_ROW_LENGTHS ? rows : tokens;
        TR_TRY(tr_make_output(self->call, i, &TR_SHAPE(count)));
        if (column != TR_ROW_SPLITS) continue;
        TR_TRY(tr_check_split_range(self->call->out[i]->dtype, tokens));
        tr_set_index(self->call->out[i], 0, 0);
    }
    return over_blocks(self, store_blocks);
}

tr_status *tr_tokenize(tr_call *call, const tr_tokenizer *tokenizer) {
    const int64_t most = call->team.threads > 1 ? call->team.threads * TR_TOKEN_BLOCKS_A_THREAD : 1;
    job self = {call, tokenizer, NULL,
                tr_max(1, tr_min(tr_min(tokenizer->rows, tokenizer->cycles / TR_TOKEN_BLOCK_CYCLES), most))};
    TR_TRY(tr_scratch_zeros(call, self.block_count, sizeof(block), &self.blocks));
    for (int64_t k = 0; k < self.block_count; k++)
        for (int i = 0; i < call->output_count; i++)
            self.blocks[k].tokens.wants_texts |= tokenizer->columns[i] == TR_TOKEN_TEXTS;
    tr_status *status = tokenize_and_store(&self);
    for (block *each = self.blocks; each < self.blocks + self.block_count; each++) {
        free(each->tokens.items);
        tr_text_free(&each->tokens.pool);
        tr_text_free(&each->tokens.row_ends);
    }
    return status;
}

tr_status *tr_join_rows(tr_call *call, const tr_tensor *splits, int64_t total, tr_join_fn *join,
                        const void *context) {
    TR_TRY(tr_check_splits(splits, total));
    tr_text text = {0};
    tr_status *status = NULL;
    for (int64_t row = 0; row < call->out[0]->count && !status; row++) {
        text.size = 0;
        status = join(context, tr_int_at(splits, row), tr_int_at(splits, row + 1), &text);
        if (!status) status = tr_string_assign(tr_strings(call->out[0]) + row, tr_text_bytes(&text));
    }
    tr_text_free(&text);
    return status;
}

int64_t tr_total_bytes(const tr_tensor *strings) {
    int64_t total = 0;
    for (int64_t i = 0; i < strings->count; i++) total += (int64_t)tr_string_at(strings, i).size;
    return total;
}

tr_status *tr_shape_of_vectors(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

tr_status *tr_shape_of_rows(const tr_shape *splits, tr_shape *out) {
    TR_TRY(tr_expect_rank(splits, 1, "row splits"));
    const int64_t count = tr_size_at(splits, 0);
    if (count == 0) return tr_invalid("row splits must start with 0");
    *out = TR_SHAPE(count == TR_UNKNOWN_SIZE ? count : count - 1);
    return NULL;
}
