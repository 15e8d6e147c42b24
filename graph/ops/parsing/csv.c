#include "graph/ops/parsing/csv.h"

#include "base/number.h"
#include "graph/ops/strings/elements.h"

tr_status *tr_csv_check_selection(const int64_t *fields, int64_t count, int64_t columns) {
    if (count && count != columns) return tr_invalid("select_cols must name one column for each output");
    for (int64_t i = 0; i < count; i++)
        if (fields[i] <= (i ? fields[i - 1] : -1))
            return tr_invalid("a list of columns must be non-negative and rising");
    return NULL;
}

tr_status *tr_csv_check_default(const tr_shape *shape) {
    if (shape->rank <= 1 && tr_shape_count(shape) <= 1) return NULL;
    return tr_invalid("a default must be one value or none, but has shape %s", tr_shape_text(shape).text);
}

static tr_status *csv_prepare(const tr_node *node, void *params) {
    const tr_bytes delimiter = tr_attr_bytes(node, "field_delim");
    const tr_attr *selected = tr_attr_list(node, "select_cols", TR_ATTR_INT);
    if (delimiter.size != 1) return tr_invalid("field_delim must be one byte");
    *(tr_csv_dialect *)params =
        (tr_csv_dialect){delimiter.data[0], tr_attr_bool(node, "use_quote_delim"),
                         tr_attr_bytes(node, "na_value"), selected->count ? selected->ints : NULL};
    return tr_csv_check_selection(selected->ints, selected->count, node->output_count);
}

static tr_status *csv_shape(tr_shapes *shapes) {
    for (int i = 1; i < shapes->input_count; i++) TR_TRY(tr_csv_check_default(shapes->in[i]));
    return tr_shape_of_first_input(shapes);
}

/* Both of these leave *at on the delimiter after the field, or at the record's end. */
static tr_status *take_quoted(const tr_csv_dialect *self, tr_bytes record, size_t *at, tr_text *field) {
    for (++*at; *at < record.size; ++*at) {
        if (record.data[*at] == '"') {
            if (++*at == record.size || record.data[*at] == self->delimiter) return NULL;
            if (record.data[*at] != '"') return tr_invalid("a quote inside a quoted field must be doubled");
        }
        tr_text_add(field, record.data + *at, 1);
    }
    return tr_invalid("a quoted field is never closed");
}

static tr_status *take_plain(const tr_csv_dialect *self, tr_bytes record, size_t *at, tr_bytes *field) {
    const size_t begin = *at;
    for (; *at < record.size && record.data[*at] != self->delimiter; ++*at) {
        const char letter = record.data[*at];
        if (letter == '\n' || letter == '\r' || (letter == '"' && self->uses_quotes))
            return tr_invalid("a field with a quote or a line break must be quoted");
    }
    *field = (tr_bytes){record.data + begin, *at - begin};
    return NULL;
}

static tr_status *store_field(const tr_csv_dialect *self, const tr_csv_columns *columns, int column,
                              int64_t row, tr_bytes field) {
    const tr_tensor *fallback = columns->defaults[column];
    void *element = tr_tensor_at(columns->values[column], row);
    if (field.size && !tr_bytes_equal(field, self->missing))
        return fallback->dtype == TR_STRING ? tr_string_assign(element, field)
                                            : tr_parse_number(field, fallback->dtype, element);
    if (fallback->count == 0) return tr_invalid("field %d is empty, and has no default", column);
    tr_copy_elements(fallback->dtype, element, fallback->data, 1);
    return NULL;
}

static tr_status *decode_record(const tr_csv_dialect *self, tr_bytes record, const tr_csv_columns *columns,
                                int64_t row, tr_text *unquoted) {
    int stored = 0;
    for (size_t at = 0, column = 0; at <= record.size && (record.size || self->blank_is_a_field);
         at++, column++) {
        if (stored == columns->count)
            return self->selected ? NULL : tr_invalid("it has more than %d fields", stored);
        while (at < record.size && (record.data[at] == '\n' || record.data[at] == '\r')) at++;
        tr_bytes field = {0};
        if (self->uses_quotes && at < record.size && record.data[at] == '"') {
            unquoted->size = 0;
            TR_TRY(take_quoted(self, record, &at, unquoted));
            field = tr_text_bytes(unquoted);
        } else {
            TR_TRY(take_plain(self, record, &at, &field));
        }
        if (!self->selected || self->selected[stored] == (int64_t)column)
            TR_TRY(store_field(self, columns, stored++, row, field));
    }
    return stored == columns->count ? NULL : tr_invalid("it has %d of the %d fields", stored, columns->count);
}

tr_status *tr_csv_decode(const tr_csv_dialect *dialect, tr_bytes record, const tr_csv_columns *columns,
                         int64_t row) {
    tr_text unquoted = {0};
    tr_status *status = decode_record(dialect, record, columns, row, &unquoted);
    tr_text_free(&unquoted);
    return status;
}

static tr_status *csv_run(tr_call *call) {
    const tr_csv_columns columns = {call->output_count, call->in + 1, call->out};
    for (int64_t row = 0; row < call->in[0]->count; row++)
        TR_TRY(tr_status_wrap(tr_csv_decode(call->params, tr_string_at(call->in[0], row), &columns, row),
                              "record %" PRId64, row));
    return NULL;
}

static const tr_op ops[] = {
    {.name = "DecodeCSV",
     .inputs = "records: string; record_defaults: OUT_TYPE",
     .outputs = "output: OUT_TYPE",
     .attrs = "OUT_TYPE: list({float, double, int32, int64, string}) >= 1; field_delim: string = ','; "
              "use_quote_delim: bool = true; na_value: string = ''; select_cols: list(int) = []",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(tr_csv_dialect),
     .prepare = csv_prepare,
     .shape = csv_shape,
     .run = csv_run},
};
TR_REGISTER_OPS(ops);
