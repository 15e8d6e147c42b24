/* Ops on the characters of each string: counting, cutting, stripping and changing case. */
#include "base/number.h"
#include "graph/ops/coordinates.h"
#include "graph/ops/strings/utf8.h"

#include <unicase.h>

static tr_status *unit_prepare(const tr_node *node, void *utf8) {
    *(bool *)utf8 = tr_streq(tr_attr_string(node, "unit"), "UTF8_CHAR");
    return NULL;
}

static int64_t length_of(tr_bytes text, bool utf8) {
    if (!utf8) return (int64_t)text.size;
    int64_t length = 0;
    for (size_t i = 0; i < text.size; i++) length += (text.data[i] & 0xC0) != 0x80;
    return length;
}

static tr_status *measure(const void *utf8, tr_bytes text, void *element) {
    *(int32_t *)element = (int32_t)length_of(text, *(const bool *)utf8);
    return NULL;
}

static tr_status *length_run(tr_call *call) {
    return tr_map_strings(call, measure, call->params);
}

static tr_status *substr_shape(tr_shapes *shapes) {
    tr_shape positions;
    TR_TRY(tr_status_wrap(tr_shape_merge(shapes->in[1], shapes->in[2], &positions), "pos and len"));
    return tr_shape_broadcast(shapes->in[0], &positions, &shapes->out[0]);
}

/* The bytes that the first `count` units take, or all if there are fewer. */
static size_t span_of(tr_bytes text, uint64_t count, bool utf8) {
    if (!utf8) return count < text.size ? count : text.size;
    size_t at = 0;
    for (; count && at < text.size; count--) at = tr_next_character(text, at);
    return at;
}

static tr_status *cut(tr_bytes text, int64_t position, int64_t count, bool utf8, tr_string *out) {
    const int64_t length = length_of(text, utf8);
    if (position < -length || position > length)
        return tr_invalid("position %" PRId64 " is outside a string of length %" PRId64, position, length);
    text = tr_bytes_from(text, span_of(text, (uint64_t)(position < 0 ? position + length : position), utf8));
    /* A negative count takes all the remaining bytes, but no characters. */
    text.size = span_of(text, (uint64_t)(utf8 ? tr_max(count, 0) : count), utf8);
    return tr_string_assign(out, text);
}

static tr_status *cut_range(const void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    tr_tensor *out = call->out[0];
    const bool is_whole = call->in[0]->count == out->count;
    for (int64_t i = begin, last = -1, position = 0, count = 0; i < end; i++) {
        const int64_t at = tr_broadcast_source(&call->in[1]->shape, &out->shape, i);
        if (at != last) position = tr_int_at(call->in[1], at);
        if (at != last) count = tr_int_at(call->in[2], at);
        last = at;
        const int64_t source = is_whole ? i : tr_broadcast_source(&call->in[0]->shape, &out->shape, i);
        TR_TRY(cut(tr_string_at(call->in[0], source), position, count, *(const bool *)call->params,
                   tr_strings(out) + i));
    }
    return NULL;
}

static tr_status *substr_run(tr_call *call) {
    return tr_make_elements(call, 50, cut_range, call);
}

static tr_status *strip(const void *context, tr_bytes text, void *element) {
    (void)context;
    return tr_string_assign(element, tr_trim(text));
}

static tr_status *strip_run(tr_call *call) {
    return tr_map_strings(call, strip, NULL);
}

enum {
    TO_LOWER,
    TO_UPPER
};

typedef struct {
    bool upper, utf8;
} letter_case;

static tr_status *case_prepare(const tr_node *node, void *params) {
    const char *encoding = tr_attr_string(node, "encoding");
    *(letter_case *)params = (letter_case){node->op->variant == TO_UPPER, encoding[0] != '\0'};
    if (!encoding[0] || tr_streq(encoding, "utf-8")) return NULL;
    return tr_invalid("encoding must be '' or 'utf-8', but is '%s'", encoding);
}

static tr_status *change_ascii(bool upper, tr_bytes text, tr_string *element) {
    const char first = upper ? 'a' : 'A';
    char *out = NULL;
    TR_TRY(tr_string_reserve(element, text.size, &out));
    for (size_t i = 0; i < text.size; i++)
        out[i] = (char)(text.data[i] >= first && text.data[i] < first + 26 ? text.data[i] ^ ('a' - 'A')
                                                                           : text.data[i]);
    return NULL;
}

static tr_status *change_utf8(bool upper, tr_bytes text, tr_string *element) {
    uint8_t room[1024];
    size_t size = sizeof room;
    uint8_t *changed =
        (upper ? u8_toupper : u8_tolower)((const uint8_t *)text.data, text.size, NULL, NULL, room, &size);
    if (!changed) return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for a string of %zu bytes", text.size);
    tr_status *status = tr_string_assign(element, (tr_bytes){(const char *)changed, size});
    if (changed != room) free(changed);
    return status;
}

static tr_status *change_case(const void *context, tr_bytes text, void *element) {
    const letter_case *self = context;
    if (self->utf8) text = tr_before_nul(text);
    if (!self->utf8 || tr_is_ascii(text)) return change_ascii(self->upper, text, element);
    tr_text mended = {0};
    tr_status *status = tr_append_mended(&mended, text);
    if (!status) status = change_utf8(self->upper, tr_text_bytes(&mended), element);
    tr_text_free(&mended);
    return status;
}

static tr_status *case_run(tr_call *call) {
    return tr_map_strings(call, change_case, call->params);
}

#define UNIT "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'"
#define CASE_OP                                                                                              \
    .inputs = "input: string", .outputs = "output: string", .attrs = "encoding: string = ''",                \
    .params_size = sizeof(letter_case), .prepare = case_prepare, .shape = tr_shape_of_first_input,           \
    .run = case_run

static const tr_op ops[] = {
    {.name = "StringLength",
     .inputs = "input: string",
     .outputs = "output: int32",
     .attrs = UNIT,
     .params_size = sizeof(bool),
     .prepare = unit_prepare,
     .shape = tr_shape_of_first_input,
     .run = length_run},
    {.name = "Substr",
     .inputs = "input: string; pos: T; len: T",
     .outputs = "output: string",
     .attrs = "T: {int32, int64}; " UNIT,
     .params_size = sizeof(bool),
     .prepare = unit_prepare,
     .shape = substr_shape,
     .run = substr_run},
    {.name = "StringStrip",
     .inputs = "input: string",
     .outputs = "output: string",
     .shape = tr_shape_of_first_input,
     .run = strip_run},
    {.name = "StringLower", CASE_OP, .variant = TO_LOWER},
    {.name = "StringUpper", CASE_OP, .variant = TO_UPPER},
};
TR_REGISTER_OPS(ops);
