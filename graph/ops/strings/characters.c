/* Ops on the characters of each string: counting, cutting, stripping and changing case. */
#include "base/number.h"
#include "graph/ops/coordinates.h"
#include "graph/ops/strings/elements.h"

#include <limits.h>
#include <wchar.h>
#include <wctype.h>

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

static tr_status *substr_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    for (int64_t i = 0; i < out->count; i++) {
        const tr_bytes text =
            tr_string_at(call->in[0], tr_broadcast_source(&call->in[0]->shape, &out->shape, i));
        const int64_t at = tr_broadcast_source(&call->in[1]->shape, &out->shape, i);
        TR_TRY(cut(text, tr_int_at(call->in[1], at), tr_int_at(call->in[2], at), *(const bool *)call->params,
                   tr_strings(out) + i));
    }
    return NULL;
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
    TO_UPPER,
    SHARP_S = 0xDF
};

typedef struct {
    bool upper;
    locale_t utf8; /* NULL to change ASCII letters only */
} letter_case;

static tr_status *case_prepare(const tr_node *node, void *params) {
    letter_case *self = params;
    const char *encoding = tr_attr_string(node, "encoding");
    self->upper = node->op->variant == TO_UPPER;
    if (!encoding[0]) return NULL;
    if (!tr_streq(encoding, "utf-8"))
        return tr_invalid("encoding must be '' or 'utf-8', but is '%s'", encoding);
    self->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", NULL);
    return self->utf8 ? NULL : tr_error(TR_FAILED_PRECONDITION, "the system lacks the locale C.UTF-8");
}

static void case_release(void *params) {
    const letter_case *self = params;
    if (self->utf8) freelocale(self->utf8);
}

static tr_status *change_ascii(const void *context, tr_bytes text, void *element) {
    const char first = ((const letter_case *)context)->upper ? 'a' : 'A';
    char *out = NULL;
    TR_TRY(tr_string_reserve(element, text.size, &out));
    for (size_t i = 0; i < text.size; i++)
        out[i] = (char)(text.data[i] >= first && text.data[i] < first + 26 ? text.data[i] ^ ('a' - 'A')
                                                                           : text.data[i]);
    return NULL;
}

/* In a UTF-8 locale. Malformed bytes become replacement characters. */
static tr_status *change_utf8(const void *context, tr_bytes text, void *element) {
    const bool upper = ((const letter_case *)context)->upper;
    tr_text changed = {0};
    while (text.size) {
        wchar_t letter = 0;
        size_t taken = mbrtowc(&letter, text.data, text.size, &(mbstate_t){0});
        if (taken > text.size) letter = 0xFFFD;
        if (taken > text.size || taken == 0) taken = 1;
        text = tr_bytes_from(text, taken);
        char bytes[MB_LEN_MAX];
        const wint_t other = upper ? towupper((wint_t)letter) : towlower((wint_t)letter);
        if (upper && letter == SHARP_S)
            tr_text_add(&changed, "SS", 2);
        else
            tr_text_add(&changed, bytes, wcrtomb(bytes, (wchar_t)other, &(mbstate_t){0}));
    }
    return tr_string_take_text(element, &changed, NULL);
}

static tr_status *case_run(tr_call *call) {
    const letter_case *self = call->params;
    if (!self->utf8) return tr_map_strings(call, change_ascii, self);
    const locale_t callers = uselocale(self->utf8);
    tr_status *status = tr_map_strings(call, change_utf8, self);
    uselocale(callers);
    return status;
}

#define UNIT "unit: {'BYTE', 'UTF8_CHAR'} = 'BYTE'"
#define CASE_OP                                                                                              \
    .inputs = "input: string", .outputs = "output: string", .attrs = "encoding: string = ''",                \
    .params_size = sizeof(letter_case), .prepare = case_prepare, .release = case_release,                    \
    .shape = tr_shape_of_first_input, .run = case_run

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
