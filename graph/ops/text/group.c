/* Grouping rows of code points into tokens: between white space, or by script. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/script.h"
#include "graph/ops/strings/tokens.h"

#include <unictype.h>

enum {
    BY_SPACES,
    BY_SCRIPT
};

enum {
    VALUES,
    INNER_SPLITS,
    BEGINS,
    ENDS,
    OUTER_SPLITS
};

enum {
    CYCLES_A_CODE_POINT = 30
};

typedef struct {
    const tr_call *call;
    const int32_t *codes;
    bool keeps_spaces;
} grouper;

static bool is_space(int32_t code) {
    return uc_is_property_white_space((ucs4_t)code);
}

/* A change of kind ends a token. White space has the script of punctuation, so a token may span some. */
static int kind_of(const grouper *self, int32_t code) {
    if (self->call->node->op->variant == BY_SPACES) return is_space(code);
    return 2 * tr_script_of(self->call->params, code) + (self->keeps_spaces && is_space(code));
}

static tr_status *group_row(const void *context, int64_t row, tr_tokens *tokens) {
    const grouper *self = context;
    const int64_t first = tr_int_at(self->call->in[1], row);
    const size_t count = (size_t)(tr_int_at(self->call->in[1], row + 1) - first);
    size_t begin = 0, end = 0;
    int kind = 0;
    for (size_t at = 0; at <= count; at++) {
        const int next = at < count ? kind_of(self, self->codes[first + at]) : INT32_MAX;
        if (next != kind && begin < end) {
            tr_add_token(tokens, 0, begin, end, (tr_bytes){0});
            begin = end;
        }
        kind = next;
        if (at == count || (!self->keeps_spaces && is_space(self->codes[first + at]))) continue;
        if (begin == end) begin = at;
        end = at + 1;
    }
    return NULL;
}

static tr_status *gather_code_points(tr_call *call, const grouper *self) {
    const int64_t *begins = call->out[BEGINS]->data, *ends = call->out[ENDS]->data;
    int32_t *kept = NULL;
    int64_t count = 0;
    TR_TRY(tr_scratch(call, call->in[0]->count, sizeof *kept, &kept));
    TR_TRY(tr_make_output(call, INNER_SPLITS, &TR_SHAPE(call->out[BEGINS]->count + 1)));
    tr_set_index(call->out[INNER_SPLITS], 0, 0);
    for (int64_t row = 0, token = 0; row < call->in[1]->count - 1; row++) {
        const int32_t *codes = self->codes + tr_int_at(call->in[1], row);
        for (const int64_t end = tr_int_at(call->out[OUTER_SPLITS], row + 1); token < end; token++) {
            for (int64_t at = begins[token]; at < ends[token]; at++)
                if (self->keeps_spaces || !is_space(codes[at])) kept[count++] = codes[at];
            tr_set_index(call->out[INNER_SPLITS], token + 1, count);
        }
    }
    return tr_tensor_from(TR_INT32, &TR_SHAPE(count), kept, &call->out[VALUES]);
}

static tr_status *group_run(tr_call *call) {
    const grouper self = {call, call->in[0]->data, tr_attr_bool(call->node, "keep_whitespace")};
    TR_TRY(tr_check_splits(call->in[1], call->in[0]->count));
    TR_TRY(
        tr_tokenize(call, &(tr_tokenizer){group_row, &self, call->in[1]->count - 1,
                                          call->in[0]->count * CYCLES_A_CODE_POINT,
                                          TR_COLUMNS(0, 0, TR_TOKEN_BEGINS, TR_TOKEN_ENDS, TR_ROW_SPLITS)}));
    return gather_code_points(call, &self);
}

#define SPLITS "Tsplits: {int32, int64} = int64"
#define GROUP_OP                                                                                             \
    .inputs = "input_values: int32; input_splits: Tsplits",                                                  \
    .outputs = "output_values: int32; output_values_inner_splits: Tsplits; output_offset_starts: int64; "    \
               "output_offset_limits: int64; output_outer_splits: Tsplits",                                  \
    TR_MAKES_TOKENS, .shape = tr_shape_of_vectors, .run = group_run

static const tr_op ops[] = {
    {.name = "WhitespaceTokenizeWithOffsets", .attrs = SPLITS, GROUP_OP, .variant = BY_SPACES},
    {.name = "UnicodeScriptTokenizeWithOffsets",
     .attrs = SPLITS "; keep_whitespace: bool = false",
     .params_size = sizeof(tr_scripts),
     .prepare = tr_scripts_prepare,
     GROUP_OP,
     .variant = BY_SCRIPT},
};
TR_REGISTER_OPS(ops);
