/* Between strings and code points, and from one encoding to another. */
#include "graph/ops/strings/encoding.h"
#include "graph/ops/strings/tokens.h"

enum {
    DROPPED = -1,
    CYCLES_A_BYTE = 20
};

typedef struct {
    tr_encoding from, to;
    bool is_strict, drops, replaces_controls;
    int32_t replacement;
} coder;

static tr_status *coder_prepare(const tr_node *node, void *params) {
    coder *self = params;
    const int64_t replacement = tr_attr_int(node, "replacement_char");
    if (replacement < 0 || replacement > TR_LAST_CODE_POINT)
        return tr_invalid("replacement_char %" PRId64 " is no code point", replacement);
    *self = (coder){.is_strict = tr_streq(tr_attr_string(node, "errors"), "strict"),
                    .drops = tr_streq(tr_attr_string(node, "errors"), "ignore"),
                    .replaces_controls = tr_attr_bool(node, "replace_control_characters"),
                    .replacement = (int32_t)replacement};
    if (tr_attrs_find(node->attrs, "input_encoding"))
        TR_TRY(tr_encoding_named(tr_attr_string(node, "input_encoding"), &self->from));
    if (!tr_attrs_find(node->attrs, "output_encoding")) return NULL;
    return tr_encoding_named(tr_attr_string(node, "output_encoding"), &self->to);
}

static bool is_faulty(const coder *self, int32_t code) {
    return code == TR_MALFORMED || (self->replaces_controls && code < ' ');
}

static int32_t stand_in(const coder *self) {
    return self->drops ? DROPPED : self->replacement;
}

static tr_status *refuse(size_t at) {
    return tr_invalid("a string has a malformed or forbidden character at byte %zu", at);
}

/* ---- UnicodeDecode ---- */

typedef struct {
    const coder *coder;
    void *out; /* tokens, or a text */
} sink;

static tr_status *add_code_point(void *context, int32_t code, size_t at) {
    const sink *self = context;
    if (code == TR_MALFORMED && self->coder->is_strict) return refuse(at);
    if (is_faulty(self->coder, code)) code = stand_in(self->coder);
    if (code != DROPPED) tr_add_token(self->out, code, at, at, (tr_bytes){0});
    return NULL;
}

static tr_status *decode_row(const void *context, int64_t row, tr_tokens *tokens) {
    const tr_call *call = context;
    const coder *self = call->params;
    return tr_decode_text(&self->from, tr_string_at(call->in[0], row), add_code_point, &(sink){self, tokens});
}

static tr_status *decode_shape(tr_shapes *shapes) {
    TR_TRY(tr_shape_of_vectors(shapes));
    const int64_t rows = tr_shape_is_known(shapes->in[0]) ? tr_shape_count(shapes->in[0]) : TR_UNKNOWN_SIZE;
    if (rows >= 0 && rows < INT64_MAX) shapes->out[0] = TR_SHAPE(rows + 1);
    return NULL;
}

static tr_status *decode_run(tr_call *call) {
    return tr_tokenize(call, &(tr_tokenizer){decode_row, call, call->in[0]->count,
                                             tr_total_bytes(call->in[0]) * CYCLES_A_BYTE,
                                             TR_COLUMNS(TR_ROW_SPLITS, TR_TOKEN_IDS, TR_TOKEN_BEGINS)});
}

/* ---- UnicodeTranscode ---- */

static tr_status *write_code_point(void *context, int32_t code, size_t at) {
    const sink *self = context;
    if (is_faulty(self->coder, code)) {
        if (self->coder->is_strict) return refuse(at);
        code = stand_in(self->coder);
    }
    return code == DROPPED ? NULL : tr_append_encoded(&self->coder->to, code, self->out);
}

static tr_status *transcode(const void *context, tr_bytes text, void *element) {
    const coder *self = context;
    tr_text out = {0};
    return tr_string_take_text(element, &out,
                               tr_decode_text(&self->from, text, write_code_point, &(sink){self, &out}));
}

static tr_status *transcode_run(tr_call *call) {
    return tr_map_strings(call, transcode, call->params);
}

/* ---- UnicodeEncode ---- */

static tr_status *encode_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "input_values"));
    return tr_shape_of_rows(shapes->in[1], &shapes->out[0]);
}

static bool is_noncharacter(int32_t code) {
    return (code >= 0xFDD0 && code <= 0xFDEF) || (code & 0xFFFE) == 0xFFFE;
}

static tr_status *encode_row(const void *context, int64_t begin, int64_t end, tr_text *out) {
    const tr_call *call = context;
    const coder *self = call->params;
    const int32_t *codes = call->in[0]->data;
    for (int64_t i = begin; i < end; i++) {
        int32_t code = codes[i];
        const bool is_code_point = code >= 0 && code <= TR_LAST_CODE_POINT;
        if (!is_code_point || tr_is_surrogate(code) || is_noncharacter(code)) {
            if (self->is_strict) return tr_invalid("%d is not the code point of a character", code);
            if (self->drops && !is_code_point) continue;
            if (!self->drops)
                code = self->replacement;
            else if (i + 1 < end && tr_join_surrogates(code, codes[i + 1]) != TR_MALFORMED)
                code = tr_join_surrogates(code, codes[++i]);
        }
        TR_TRY(tr_append_encoded(&self->to, code, out));
    }
    return NULL;
}

static tr_status *encode_run(tr_call *call) {
    return tr_join_rows(call, call->in[1], call->in[0]->count, encode_row, call);
}

#define CODER .params_size = sizeof(coder), .prepare = coder_prepare
#define ERRORS "errors: {'strict', 'replace', 'ignore'} = 'replace'; replacement_char: int = 65533"
#define READS "input_encoding: string; replace_control_characters: bool = false; "
#define WRITES "output_encoding: {'UTF-8', 'UTF-16-BE', 'UTF-32-BE'}; "
#define SPLITS "; Tsplits: {int32, int64} = int64"
#define DECODE_OP                                                                                            \
    .inputs = "input: string", .attrs = READS ERRORS SPLITS, CODER, TR_MAKES_TOKENS, .shape = decode_shape,  \
    .run = decode_run

static const tr_op ops[] = {
    {.name = "UnicodeDecode", .outputs = "row_splits: Tsplits; char_values: int32", DECODE_OP},
    {.name = "UnicodeDecodeWithOffsets",
     .outputs = "row_splits: Tsplits; char_values: int32; char_to_byte_starts: int64",
     DECODE_OP},
    {.name = "UnicodeTranscode",
     .inputs = "input: string",
     .outputs = "output: string",
     .attrs = READS WRITES ERRORS,
     CODER,
     .shape = tr_shape_of_first_input,
     .run = transcode_run},
    {.name = "UnicodeEncode",
     .inputs = "input_values: int32; input_splits: Tsplits",
     .outputs = "output: string",
     .attrs = WRITES ERRORS SPLITS,
     .flags = TR_OP_TAKES_ANY_RANK,
     CODER,
     .shape = encode_shape,
     .run = encode_run},
};
TR_REGISTER_OPS(ops);
