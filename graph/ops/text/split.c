/* Splitting strings at white space, into bytes, at given offsets, and as a model's labels say. */
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/tokens.h"
#include "graph/ops/strings/utf8.h"

#include <unictype.h>

enum {
    CYCLES_A_BYTE = 15
};

/* Each op's `detail`. Its tokenizer gets the call. */
typedef struct {
    tr_tokenize_fn *split;
    tr_token_column columns[4];
} splitting;

static tr_status *split_run(tr_call *call) {
    const splitting *how = call->node->op->detail;
    return tr_tokenize(call, &(tr_tokenizer){how->split, call, call->in[0]->count,
                                             tr_total_bytes(call->in[0]) * CYCLES_A_BYTE, how->columns});
}

/* Input 1 has a bit for each code point. As in TensorFlow Text, a token runs up to the last byte of the space
 * after it. */
static tr_status *split_at_spaces(const void *context, int64_t row, tr_tokens *tokens) {
    const tr_call *call = context;
    const tr_bytes text = tr_string_at(call->in[0], row), spaces = tr_string_at(call->in[1], 0);
    size_t begin = 0;
    for (size_t at = 0; at < text.size;) {
        const size_t here = at, code = (size_t)tr_take_utf8(text, &at);
        if (code / 8 >= spaces.size || !(spaces.data[code / 8] >> code % 8 & 1)) continue;
        if (here > begin) tr_add_slice(tokens, text, begin, at - 1);
        begin = at;
    }
    if (begin < text.size) tr_add_slice(tokens, text, begin, text.size);
    return NULL;
}

static tr_status *spaces_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "input_config"));
    return tr_shape_of_vectors(shapes);
}

static tr_status *bytes_run(tr_call *call) {
    const int64_t rows = call->in[0]->count, total = tr_total_bytes(call->in[0]);
    for (int i = 0; i < call->output_count; i++)
        TR_TRY(tr_make_output(call, i, &TR_SHAPE(i == 1 ? rows + 1 : total)));
    int64_t *splits = call->out[1]->data;
    splits[0] = 0;
    for (int64_t row = 0; row < rows; row++) {
        const tr_bytes text = tr_string_at(call->in[0], row);
        int32_t *begins = tr_tensor_at(call->out[2], splits[row]),
                *ends = tr_tensor_at(call->out[3], splits[row]);
        memcpy(tr_tensor_at(call->out[0], splits[row]), text.data, text.size);
        for (size_t at = 0; at < text.size; at++) {
            begins[at] = (int32_t)at;
            ends[at] = (int32_t)(at + 1);
        }
        splits[row + 1] = splits[row] + (int64_t)text.size;
    }
    return NULL;
}

static tr_status *check_rows(const tr_call *call, const tr_tensor *splits, int64_t total) {
    TR_TRY(tr_check_splits(splits, total));
    return splits->count - 1 == call->in[0]->count ? NULL : tr_invalid("there must be a row for each string");
}

static tr_status *split_at_offsets(const void *context, int64_t row, tr_tokens *tokens) {
    const tr_call *call = context;
    const tr_bytes text = tr_string_at(call->in[0], row);
    for (int64_t i = tr_int_at(call->in[3], row); i < tr_int_at(call->in[3], row + 1); i++) {
        const int64_t begin = tr_int_at(call->in[1], i), end = tr_int_at(call->in[2], i);
        if (begin < 0 || begin > end || end > (int64_t)text.size)
            return tr_invalid("a string of %zu bytes has no part [%" PRId64 ", %" PRId64 ")", text.size,
                              begin, end);
        tr_add_slice(tokens, text, (size_t)begin, (size_t)end);
    }
    return NULL;
}

static tr_status *offsets_run(tr_call *call) {
    if (call->in[1]->count != call->in[2]->count) return tr_invalid("there must be an end for each start");
    TR_TRY(check_rows(call, call->in[3], call->in[1]->count));
    return split_run(call);
}

/* ---- By a label, or a pair of logits, for each character ---- */

static bool starts_token(const tr_tensor *labels, int64_t at) {
    if (labels->dtype == TR_INT32) return ((const int32_t *)labels->data)[at] == 0;
    const float *logits = (const float *)labels->data + 2 * at;
    return logits[0] > logits[1];
}

/* White space is dropped, even inside a token. */
static tr_status *split_by_labels(const void *context, int64_t row, tr_tokens *tokens) {
    const tr_call *call = context;
    const tr_tensor *labels = call->in[1];
    const bool has_logits = labels->dtype == TR_FLOAT;
    const bool splits_at_space =
        has_logits ? tr_int_at(call->in[2], 0) : tr_attr_bool(call->node, "force_split_at_break_character");
    int64_t label = has_logits ? row * labels->shape.dims[1] : tr_int_at(call->in[2], row);
    const int64_t end_label = has_logits ? label + labels->shape.dims[1] : tr_int_at(call->in[2], row + 1);
    const tr_bytes text = tr_string_at(call->in[0], row);
    tr_text *token = &tokens->scratch[0];
    size_t begin = 0, end = 0;
    token->size = 0;
    for (size_t at = 0, here = 0; at < text.size; here = at, label++) {
        if (label == end_label) return tr_invalid("string %" PRId64 " has more characters than labels", row);
        const int32_t code = tr_take_utf8(text, &at);
        if (code != TR_MALFORMED && uc_is_property_white_space((ucs4_t)code)) continue;
        if (token->size && (starts_token(labels, label) || (splits_at_space && here > end))) {
            tr_add_token(tokens, 0, begin, end, tr_text_bytes(token));
            token->size = 0;
        }
        if (!token->size) begin = here;
        TR_TRY(tr_text_append(token, tr_bytes_between(text, here, end = at)));
    }
    if (token->size) tr_add_token(tokens, 0, begin, end, tr_text_bytes(token));
    return NULL;
}

static tr_status *labels_run(tr_call *call) {
    TR_TRY(check_rows(call, call->in[2], call->in[1]->count));
    return split_run(call);
}

static tr_status *logits_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "strings"));
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "force_split_at_break_character"));
    TR_TRY(tr_status_wrap(tr_shape_merge(shapes->in[1],
                                         &TR_SHAPE(tr_size_at(shapes->in[0], 0), TR_UNKNOWN_SIZE, 2),
                                         &shapes->out[0]),
                          "logits"));
    return tr_shape_of_vectors(shapes);
}

static const splitting at_spaces = {split_at_spaces,
                                    {TR_TOKEN_TEXTS, TR_ROW_SPLITS, TR_TOKEN_BEGINS, TR_TOKEN_ENDS}},
                       at_offsets = {split_at_offsets, {TR_TOKEN_TEXTS, TR_ROW_SPLITS}},
                       by_labels = {split_by_labels,
                                    {TR_TOKEN_TEXTS, TR_ROW_SPLITS, TR_TOKEN_BEGINS, TR_TOKEN_ENDS}};

#define OFFSETS "output_row_splits: int64; output_start_offsets: int32; output_end_offsets: int32"

static const tr_op ops[] = {
    {.name = "TFText>WhitespaceTokenizeWithOffsetsV2",
     .inputs = "input_values: string; input_config: string",
     .outputs = "output_tokens: string; " OFFSETS,
     TR_MAKES_TOKENS,
     .shape = spaces_shape,
     .run = split_run,
     .detail = &at_spaces},
    {.name = "TFText>ByteSplitWithOffsets",
     .inputs = "input_values: string",
     .outputs = "output_bytes: uint8; " OFFSETS,
     TR_MAKES_TOKENS,
     .shape = tr_shape_of_vectors,
     .run = bytes_run},
    {.name = "TFText>ByteSplitByOffsets",
     .inputs = "input_values: string; input_start_offsets: int32; input_end_offsets: int32; "
               "input_row_splits: int64",
     .outputs = "output_values: string; output_row_splits: int64",
     TR_MAKES_TOKENS,
     .shape = tr_shape_of_vectors,
     .run = offsets_run,
     .detail = &at_offsets},
    {.name = "SplitMergeTokenizeWithOffsets",
     .inputs = "input_values: string; labels: int32; row_splits: int32",
     .outputs = "output_values: string; output_row_splits: int64; start_values: int64; limit_values: int64",
     .attrs = "force_split_at_break_character: bool = true",
     TR_MAKES_TOKENS,
     .shape = tr_shape_of_vectors,
     .run = labels_run,
     .detail = &by_labels},
    {.name = "TokenizerFromLogits",
     .inputs = "strings: string; logits: float; force_split_at_break_character: bool",
     .outputs = "output_values: string; row_splits: int64; start_values: int64; limit_values: int64",
     TR_MAKES_TOKENS,
     .shape = logits_shape,
     .run = split_run,
     .detail = &by_labels},
};
TR_REGISTER_OPS(ops);
