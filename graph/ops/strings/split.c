/* Splitting each string of a vector into a row of a sparse matrix. */
#include "base/number.h"
#include "graph/ops/sparse/sparse.h"
#include "graph/ops/strings/elements.h"

enum {
    AT_ANY_BYTE,
    AT_SUBSTRING
};

/* The strings are split twice: to count the tokens, and then to store them. */
typedef struct {
    int64_t row, column, total;
    int64_t *indices; /* NULL while counting */
    tr_string *values;
} token_sink;

typedef struct {
    bool skips_empty;
    int64_t most_splits;
} splitter;

static tr_status *split_prepare(const tr_node *node, void *params) {
    const int64_t most = tr_attr_int(node, "maxsplit");
    *(splitter *)params = (splitter){tr_attr_bool(node, "skip_empty"), most > 0 ? most : INT64_MAX};
    return NULL;
}

static void emit(token_sink *sink, const char *token, size_t size) {
    if (sink->indices) {
        sink->indices[2 * sink->total] = sink->row;
        sink->indices[2 * sink->total + 1] = sink->column;
        tr_string_set(&sink->values[sink->total], (tr_bytes){token, size});
    }
    sink->column++;
    sink->total++;
}

typedef void split_fn(const splitter *self, tr_bytes text, tr_bytes separator, token_sink *sink);

static void split_into_bytes(const splitter *self, tr_bytes text, tr_bytes separator, token_sink *sink) {
    (void)self, (void)separator;
    for (size_t i = 0; i < text.size; i++) emit(sink, text.data + i, 1);
}

static void split_at_any_byte(const splitter *self, tr_bytes text, tr_bytes separators, token_sink *sink) {
    size_t begin = 0;
    for (size_t i = 0; i <= text.size && text.size; i++) {
        if (i < text.size && !memchr(separators.data, text.data[i], separators.size)) continue;
        if (i > begin || !self->skips_empty) emit(sink, text.data + begin, i - begin);
        begin = i + 1;
    }
}

static size_t skip_while(tr_bytes text, size_t at, bool spaces) {
    while (at < text.size && tr_is_space(text.data[at]) == spaces) at++;
    return at;
}

static void split_at_spaces(const splitter *self, tr_bytes text, tr_bytes separator, token_sink *sink) {
    (void)separator;
    size_t begin = skip_while(text, 0, true);
    while (begin < text.size && sink->column < self->most_splits) {
        const size_t end = skip_while(text, begin, false);
        emit(sink, text.data + begin, end - begin);
        begin = skip_while(text, end, true);
    }
    if (sink->column == self->most_splits) emit(sink, text.data + begin, text.size - begin);
}

static void split_at_substring(const splitter *self, tr_bytes text, tr_bytes separator, token_sink *sink) {
    while (text.size && sink->column < self->most_splits) {
        const char *found = memmem(text.data, text.size, separator.data, separator.size);
        if (!found) break;
        const size_t size = (size_t)(found - text.data);
        emit(sink, text.data, size);
        text = tr_bytes_from(text, size + separator.size);
    }
    emit(sink, text.data, text.size);
}

/* Returns the most tokens in a row. */
static int64_t split_rows(const tr_call *call, token_sink *sink) {
    const tr_bytes separator = tr_string_at(call->in[1], 0);
    split_fn *split = separator.size ? split_at_substring : split_at_spaces;
    if (call->node->op->variant == AT_ANY_BYTE) split = separator.size ? split_at_any_byte : split_into_bytes;
    int64_t widest = 0;
    for (sink->row = 0; sink->row < call->in[0]->count; sink->row++) {
        sink->column = 0;
        split(call->params, tr_string_at(call->in[0], sink->row), separator, sink);
        widest = tr_max(widest, sink->column);
    }
    return widest;
}

static tr_status *split_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "input"));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "the separator"));
    tr_give_sparse_shapes(shapes->out, TR_UNKNOWN_SIZE, 2);
    return NULL;
}

static tr_status *split_run(tr_call *call) {
    token_sink counted = {0};
    const int64_t widest = split_rows(call, &counted);
    tr_sparse tokens;
    TR_TRY(tr_make_sparse_outputs(call, counted.total, &TR_SHAPE(call->in[0]->count, widest), &tokens));
    split_rows(call, &(token_sink){.indices = tokens.indices, .values = tr_strings(tokens.values)});
    return NULL;
}

#define SPLIT_OP                                                                                             \
    .outputs = "indices: int64; values: string; shape: int64",                                               \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MAKES_OUTPUTS, .params_size = sizeof(splitter),                    \
    .prepare = split_prepare, .shape = split_shape, .run = split_run

static const tr_op ops[] = {
    {.name = "StringSplit",
     .inputs = "input: string; delimiter: string",
     .attrs = "skip_empty: bool = true",
     SPLIT_OP,
     .variant = AT_ANY_BYTE},
    {.name = "StringSplitV2",
     .inputs = "input: string; sep: string",
     .attrs = "maxsplit: int = -1",
     SPLIT_OP,
     .variant = AT_SUBSTRING},
};
TR_REGISTER_OPS(ops);
