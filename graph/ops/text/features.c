/* Features of tokens: their n-grams, and the bits of their characters. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/tokens.h"
#include "graph/ops/strings/utf8.h"

/* ---- N-grams along the last axis, which may be ragged, whatever `axis` says ---- */

static tr_status *ngrams_shape(tr_shapes *shapes) {
    const int64_t width = tr_attr_int(shapes->node, "width");
    if (width < 1) return tr_invalid("width must be at least 1");

    if (shapes->input_count > 1) return tr_shape_of_vectors(shapes);
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "input_values"));
    shapes->out[0] = *shapes->in[0];
    int64_t *last = &shapes->out[0].dims[shapes->in[0]->rank - 1];
    if (*last != TR_UNKNOWN_SIZE) *last = tr_max(*last - width + 1, 0);
    return NULL;
}

/* Sets the output's strings from *made on. */
static tr_status *join_row(tr_call *call, const tr_bytes *words, int64_t count, int64_t *made) {
    const int64_t width = tr_attr_int(call->node, "width");
    const tr_bytes separator = tr_attr_bytes(call->node, "string_separator");
    for (int64_t i = 0; i <= count - width; i++)
        TR_TRY(tr_string_join(tr_strings(call->out[0]) + (*made)++, words + i, width, separator));
    return NULL;
}

static tr_status *ngrams_run(tr_call *call) {
    const tr_tensor *values = call->in[0];
    const int last = call->input_count - 1;
    tr_bytes *words = NULL;
    int64_t made = 0, total = 0;
    TR_TRY(tr_scratch(call, values->count, sizeof *words, &words));
    for (int64_t i = 0; i < values->count; i++) words[i] = tr_string_at(values, i);
    if (!last) {
        const int64_t length = tr_size_at(&values->shape, -1);
        for (int64_t first = 0; first < values->count; first += length)
            TR_TRY(join_row(call, words + first, length, &made));
        return NULL;
    }
    const tr_tensor *splits = call->in[last];
    TR_TRY(tr_check_splits(splits, values->count));
    for (int i = 1; i < last; i++)
        TR_TRY(tr_reshape_output(call, i, call->in[i], &TR_SHAPE(call->in[i]->count)));
    TR_TRY(tr_make_output(call, last, &splits->shape));
    const int64_t *bounds = splits->data;
    for (int64_t row = 0; row < splits->count; row++) {
        if (row) total += tr_max(bounds[row] - bounds[row - 1] - tr_attr_int(call->node, "width") + 1, 0);
        tr_set_index(call->out[last], row, total);
    }
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(total)));
    for (int64_t row = 1; row < splits->count; row++)
        TR_TRY(join_row(call, words + bounds[row - 1], bounds[row] - bounds[row - 1], &made));
    return NULL;
}

/* ---- The low bits of each token's first characters, lowest first ---- */

static tr_status *binarize_shape(tr_shapes *shapes) {
    const int64_t length = tr_attr_int(shapes->node, "word_length"),
                  bits = tr_attr_int(shapes->node, "bits_per_char");
    if (length < 0 || bits < 0) return tr_invalid("word_length and bits_per_char cannot be negative");
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "input_tokens"));
    shapes->out[0] = TR_SHAPE(shapes->in[0]->dims[0], 0);
    return tr_multiply_sizes(length, bits, &shapes->out[0].dims[1]);
}

static tr_status *binarize_run(tr_call *call) {
    const int64_t bits = tr_attr_int(call->node, "bits_per_char"), width = call->out[0]->shape.dims[1];
    const int64_t replacement = tr_attr_int(call->node, "replacement_char");
    tr_zero_elements(TR_FLOAT, call->out[0]->data, call->out[0]->count);
    for (int64_t row = 0; row < call->in[0]->count; row++) {
        const tr_bytes text = tr_string_at(call->in[0], row);
        float *out = tr_tensor_at(call->out[0], row * width), *end = out + width;
        for (size_t at = 0; at < text.size && out < end;) {
            int64_t code = tr_take_utf8(text, &at);
            if (code == TR_MALFORMED) code = replacement;
            for (int64_t bit = 0; bit < bits; bit++, code >>= 1) *out++ = (float)(code & 1);
        }
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "TFText>NgramsStringJoin",
     .inputs = "input_values: string; input_row_splits: RAGGED_RANK * Tsplits",
     .outputs = "output_values: string; output_row_splits: RAGGED_RANK * Tsplits",
     .attrs =
         "width: int; axis: int; string_separator: string; RAGGED_RANK: int >= 0; Tsplits: {int64} = int64",
     .shape = ngrams_shape,
     .run = ngrams_run},
    {.name = "TFText>Utf8Binarize",
     .inputs = "input_tokens: string",
     .outputs = "output_binarizations: float",
     .attrs = "word_length: int; bits_per_char: int; replacement_char: int",
     .shape = binarize_shape,
     .run = binarize_run},
};
TR_REGISTER_OPS(ops);
