/* Numbers as text, and back. */
#include "base/number.h"
#include "graph/ops/strings/elements.h"

#include <stdio.h>

enum {
    LONGEST_NUMBER = 400 /* a float64 in full, before its fraction */
};

typedef struct {
    char format[16]; /* for printf, with the width and the precision as arguments */
    int width, precision;
} number_style;

static const char *conversion_for(tr_dtype_kind kind, bool scientific, bool shortest) {
    if (kind == TR_KIND_SIGNED) return PRId64;
    if (kind == TR_KIND_UNSIGNED) return PRIu64;
    if (scientific) return "e";
    return shortest ? "g" : "f";
}

static tr_status *as_string_prepare(const tr_node *node, void *params) {
    number_style *self = params;
    const tr_dtype dtype = tr_attr_type(node, "T");
    const tr_dtype_kind kind = tr_kind_of(dtype);
    const bool scientific = tr_attr_bool(node, "scientific"), shortest = tr_attr_bool(node, "shortest");
    const int64_t width = tr_attr_int(node, "width"), precision = tr_attr_int(node, "precision");
    const char *fill = tr_attr_string(node, "fill");
    if (kind != TR_KIND_FLOAT && kind != TR_KIND_COMPLEX && (scientific || shortest || precision >= 0))
        return tr_invalid("precision, scientific and shortest do not apply to %s", tr_dtype_name(dtype));
    if (scientific && shortest) return tr_invalid("scientific and shortest exclude each other");
    if (tr_attr_bytes(node, "fill").size > 1 || !strchr(" +-0#", fill[0]))
        return tr_invalid("fill must be empty or one of ' ', '+', '-', '0' and '#', but is '%s'", fill);
    if (tr_max(width, precision) > (int64_t)TR_MAX_STRING_BYTES / 4) return tr_string_too_long();
    self->width = (int)tr_max(width, 0);
    self->precision = (int)tr_max(precision, -1);
    snprintf(self->format, sizeof self->format, "%%%.1s*.*%s", fill,
             conversion_for(kind, scientific, shortest));
    return NULL;
}

static tr_bytes print_number(const number_style *self, const tr_tensor *numbers, int64_t index, char *room,
                             size_t size) {
    const int length =
        numbers->dtype == TR_DOUBLE
            ? snprintf(room, size, self->format, self->width, self->precision, tr_double_at(numbers, index))
            : snprintf(room, size, self->format, self->width, self->precision, tr_int_at(numbers, index));
    return (tr_bytes){room, (size_t)tr_max(length, 0)};
}

typedef struct {
    const number_style *style;
    const tr_tensor *numbers;
    bool in_pairs;
    tr_string *out;
} printing;

static tr_status *print_element(const printing *job, int64_t index, char *room, size_t size) {
    if (!job->in_pairs)
        return tr_string_assign(job->out + index, print_number(job->style, job->numbers, index, room, size));
    const tr_bytes parts[] = {
        tr_bytes_of("("), print_number(job->style, job->numbers, 2 * index, room, size), tr_bytes_of(","),
        print_number(job->style, job->numbers, 2 * index + 1, room + size, size), tr_bytes_of(")")};
    return tr_string_join(job->out + index, parts, TR_COUNT(parts), (tr_bytes){0});
}

static tr_status *print_range(const void *context, int64_t begin, int64_t end) {
    const printing *job = context;
    const size_t size = (size_t)tr_max(job->style->width, job->style->precision) + LONGEST_NUMBER;
    tr_text room = {0};
    tr_status *status = tr_text_reserve(&room, 2 * size);
    const locale_t callers = uselocale(tr_plain_locale());
    for (int64_t i = begin; i < end && !status; i++) status = print_element(job, i, room.data, size);
    uselocale(callers);
    tr_text_free(&room);
    return status;
}

static tr_status *print_numbers(tr_call *call, const tr_tensor *numbers, bool in_pairs) {
    return tr_make_elements(call, 400, print_range,
                            &(printing){call->params, numbers, in_pairs, tr_strings(call->out[0])});
}

static tr_status *print_floats(tr_call *call, bool is_complex) {
    const tr_tensor *numbers = NULL;
    TR_TRY(tr_input_as(call, 0, is_complex ? TR_COMPLEX128 : TR_DOUBLE, &numbers));
    if (is_complex) {
        tr_tensor *parts = NULL;
        TR_TRY(tr_tensor_wrap(TR_DOUBLE, &TR_SHAPE(2 * numbers->count), numbers->data, NULL, NULL, &parts));
        numbers = tr_hold(call, parts);
    }
    return print_numbers(call, numbers, is_complex);
}

static tr_status *pad_string(const void *context, tr_bytes text, void *element) {
    const number_style *self = context;
    const size_t size = (size_t)tr_max(self->width, (int64_t)text.size);
    char *padded = NULL;
    TR_TRY(tr_string_reserve(element, size, &padded));
    memset(padded, ' ', size);
    if (text.size) memcpy(self->format[1] == '-' ? padded : padded + size - text.size, text.data, text.size);
    return NULL;
}

static tr_status *as_string_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    switch (tr_kind_of(input->dtype)) {
    case TR_KIND_SIGNED:
    case TR_KIND_UNSIGNED: return print_numbers(call, input, false);
    case TR_KIND_FLOAT: return print_floats(call, false);
    case TR_KIND_COMPLEX: return print_floats(call, true);
    case TR_KIND_STRING: return tr_map_strings(call, pad_string, call->params);
    case TR_KIND_BOOL:
        for (int64_t i = 0; i < input->count; i++)
            tr_string_set(tr_strings(call->out[0]) + i, tr_bytes_of(tr_int_at(input, i) ? "true" : "false"));
        return NULL;
    default: return tr_unsupported_type(input->dtype);
    }
}

static tr_status *parse_element(const void *dtype, tr_bytes text, void *element) {
    return tr_parse_number(text, *(const tr_dtype *)dtype, element);
}

static tr_status *to_number_run(tr_call *call) {
    return tr_map_strings(call, parse_element, &call->out[0]->dtype);
}

static const tr_op ops[] = {
    {.name = "AsString",
     .inputs = "input: T",
     .outputs = "output: string",
     .attrs = "T: {realnumbertype, complex64, complex128, bool, variant, string}; precision: int = -1; "
              "scientific: bool = false; shortest: bool = false; width: int = -1; fill: string = ''",
     .params_size = sizeof(number_style),
     .prepare = as_string_prepare,
     .shape = tr_shape_of_first_input,
     .run = as_string_run},
    {.name = "StringToNumber",
     .inputs = "string_tensor: string",
     .outputs = "output: out_type",
     .attrs = "out_type: {float, double, int32, int64, uint32, uint64} = float",
     .shape = tr_shape_of_first_input,
     .run = to_number_run},
};
TR_REGISTER_OPS(ops);
