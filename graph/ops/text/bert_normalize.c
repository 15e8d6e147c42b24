/* FastBertNormalize. Its model maps each character that changes to what it becomes. */
#include "graph/ops/strings/tokens.h"
#include "graph/ops/strings/utf8.h"
#include "graph/ops/text/flatbuffer.h"

/* The model's fields. */
enum {
    TRIE = 1,
    VALUE_OF_NUL,
    POOL
};

/* A value has a flag, then where in the pool the replacement is, then its size. */
enum {
    CHANGES = 1 << 30,
    SIZE_BITS = 6
};

enum {
    CYCLES_A_BYTE = 15
};

typedef struct {
    tr_call *call;
    tr_trie trie;
    int32_t value_of_nul;
    tr_bytes pool;
    bool gives_offsets;
} normalizer;

static tr_status *normalize_row(const void *context, int64_t row, tr_tokens *offsets) {
    const normalizer *self = context;
    const tr_bytes text = tr_string_at(self->call->in[0], row);
    tr_text *out = &offsets->scratch[0];
    size_t copied = 0;
    out->size = 0;
    for (size_t at = 0, begin = 0; at < text.size; begin = at) {
        const bool is_nul = tr_take_utf8(text, &at) == 0;
        const int32_t value =
            is_nul ? self->value_of_nul : tr_trie_find(self->trie, tr_bytes_between(text, begin, at));
        if (value < 0 || !(value & CHANGES)) {
            for (size_t i = begin; self->gives_offsets && i < at; i++) tr_add_slice(offsets, text, i, i);
            continue;
        }
        const size_t size = (size_t)value % (1 << SIZE_BITS),
                     place = size ? (size_t)(value - CHANGES) >> SIZE_BITS : 0;
        if (place + size > self->pool.size) return tr_damaged_model();
        TR_TRY(tr_text_append(out, tr_bytes_between(text, copied, begin)));
        TR_TRY(tr_text_append(out, (tr_bytes){self->pool.data + place, size}));
        for (size_t i = 0; self->gives_offsets && i < size; i++) tr_add_slice(offsets, text, begin, begin);
        copied = at;
    }
    if (self->gives_offsets) tr_add_slice(offsets, text, text.size, text.size);
    const tr_bytes pieces[] = {tr_text_bytes(out), tr_bytes_from(text, copied)};
    return tr_string_join(tr_strings(self->call->out[0]) + row, pieces, TR_COUNT(pieces), (tr_bytes){0});
}

static tr_status *normalize_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "input_values"));
    TR_TRY(tr_shape_of_vectors(shapes));
    shapes->out[0].dims[0] = tr_size_at(shapes->in[0], 0);
    return NULL;
}

static tr_status *normalize_run(tr_call *call) {
    tr_flatbuffer buffer;
    const tr_flat_table model = tr_flat_root(call->in[1], &buffer);
    const normalizer self = {call, tr_flat_words(model, TRIE, 1), tr_flat_int(model, VALUE_OF_NUL, 0),
                             tr_flat_bytes(model, POOL), tr_attr_bool(call->node, "get_offsets")};
    TR_TRY(tr_flat_check(&buffer));
    TR_TRY(tr_make_output(call, 0, &call->in[0]->shape));
    return tr_tokenize(call, &(tr_tokenizer){normalize_row, &self, call->in[0]->count,
                                             tr_total_bytes(call->in[0]) * CYCLES_A_BYTE,
                                             TR_COLUMNS(0, TR_TOKEN_BEGINS, TR_ROW_SPLITS)});
}

static const tr_op ops[] = {
    {.name = "FastBertNormalize",
     .inputs = "input_values: string; fast_bert_normalizer_model: uint8",
     .outputs = "output_values: string; output_offsets: int64; output_row_splits: int64",
     .attrs = "get_offsets: bool = false",
     TR_MAKES_TOKENS,
     .shape = normalize_shape,
     .run = normalize_run},
};
TR_REGISTER_OPS(ops);
