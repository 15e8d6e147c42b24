/* Datasets of the rows of CSV files. */
#include "graph/ops/parsing/csv.h"

#include "graph/ops/data/files.h"

enum {
    COMPRESSION = 1,
    BUFFER_SIZE,
    HEADER,
    DELIMITER,
    USES_QUOTES,
    MISSING,
    SELECTED,
    DEFAULTS, /* one for each component; the excluded columns follow */
};

/* A dataset's state, which never changes. */
typedef struct {
    tr_object object;
    tr_csv_dialect dialect;
    int64_t *columns; /* those that are read, or NULL for all */
} layout;

static void clear_layout(tr_object *object) {
    free(((layout *)object)->columns);
}

static const tr_class layout_class = {"CSV layout", sizeof(layout), clear_layout};

static const tr_csv_dialect *dialect_of(const tr_file_cursor *self) {
    return &((const layout *)self->cursor.dataset->state)->dialect;
}

/* Takes the text up to a line break that is outside quotes. */
static tr_status *take_row(tr_file_cursor *self, tr_bytes *row) {
    const tr_csv_dialect *dialect = dialect_of(self);
    bool may_open = true, quoted = false; /* a doubled quote closes the field, and opens it again */
    tr_bytes ahead = {0};
    size_t size = 0;
    for (;; size++) {
        if (size + 2 > ahead.size) TR_TRY(tr_stream_peek(self->stream, size + 2, &ahead));
        if (size == ahead.size) break;
        const char letter = ahead.data[size];
        if (!quoted && (letter == '\n' || letter == '\r')) break;
        const bool toggles = letter == '"' && dialect->uses_quotes && (quoted || may_open);
        quoted ^= toggles;
        may_open = toggles || letter == dialect->delimiter;
    }
    if (!ahead.size) return TR_END;
    const bool is_crlf = size + 2 <= ahead.size && memcmp(ahead.data + size, "\r\n", 2) == 0;
    tr_stream_skip(self->stream, size + (size < ahead.size) + is_crlf);
    *row = (tr_bytes){ahead.data, size};
    return NULL;
}

static tr_status *skip_header(tr_file_cursor *self) {
    tr_bytes header;
    tr_status *status = tr_setting(self->cursor.dataset, HEADER) ? take_row(self, &header) : NULL;
    return status == TR_END ? tr_invalid("'%s' has no header", tr_stream_path(self->stream)) : status;
}

static tr_status *read_row(tr_file_cursor *self, tr_tuple **out) {
    const tr_dataset *dataset = self->cursor.dataset;
    const uint64_t offset = tr_stream_offset(self->stream);
    tr_bytes row;
    TR_TRY(take_row(self, &row));
    tr_tuple *fields = tr_tuple_new(dataset->width);
    tr_status *status = NULL;
    for (int i = 0; i < fields->count && !status; i++)
        status = tr_tensor_new(dataset->types[i], &TR_SCALAR, &fields->items[i]);
    const tr_csv_columns columns = {fields->count, dataset->inputs->items + DEFAULTS, fields->items};
    if (!status) status = tr_csv_decode(dialect_of(self), row, &columns, 0);
    return tr_tuple_give(
        tr_status_wrap(status, "the row at byte %" PRIu64 " of '%s'", offset, tr_stream_path(self->stream)),
        fields, out);
}

static const tr_file_format format = {COMPRESSION, skip_header, read_row};

static tr_status *choose_columns(const tr_dataset *self, layout *out) {
    const tr_tensor *selected = tr_setting_tensor(self, SELECTED);
    const tr_tensor *excluded = tr_setting_tensor(self, DEFAULTS + self->width);
    TR_TRY(tr_expect_rank(&selected->shape, 1, "select_cols"));
    if (selected->count) out->dialect.selected = selected->data;
    TR_TRY(tr_csv_check_selection(selected->data, selected->count, self->width));
    if (!excluded || !excluded->count) return NULL;
    if (selected->count) return tr_invalid("only one of select_cols and exclude_cols may be given");
    TR_TRY(tr_csv_check_selection(excluded->data, excluded->count, excluded->count));
    out->dialect.selected = out->columns = tr_alloc_array((size_t)self->width, sizeof(int64_t));
    for (int64_t column = 0, passed = 0; column - passed < self->width; column++) {
        if (passed < excluded->count && tr_int_at(excluded, passed) == column)
            passed++;
        else
            out->columns[column - passed] = column;
    }
    return NULL;
}

static tr_status *csv_define(tr_dataset *self) {
    TR_TRY(tr_check_setting(self, BUFFER_SIZE, "buffer_size", 1));
    TR_TRY(tr_check_scalar_setting(self, HEADER, "header"));
    TR_TRY(tr_check_scalar_setting(self, DELIMITER, "field_delim"));
    TR_TRY(tr_check_scalar_setting(self, USES_QUOTES, "use_quote_delim"));
    TR_TRY(tr_check_scalar_setting(self, MISSING, "na_value"));
    for (int i = 0; i < self->width; i++)
        TR_TRY(tr_csv_check_default(&tr_setting_tensor(self, DEFAULTS + i)->shape));
    const tr_bytes delimiter = tr_string_at(tr_setting_tensor(self, DELIMITER), 0);
    if (delimiter.size != 1) return tr_invalid("field_delim must be one byte");
    layout *made = tr_object_new(&layout_class);
    self->state = &made->object;
    made->dialect =
        (tr_csv_dialect){delimiter.data[0], tr_setting(self, USES_QUOTES),
                         tr_string_at(tr_setting_tensor(self, MISSING), 0), .blank_is_a_field = true};
    TR_TRY(choose_columns(self, made));
    return tr_define_files(self, &format);
}

static tr_status *csv_next(tr_cursor *self, tr_tuple **out) {
    return tr_next_of_files(self, &format, out);
}

static const tr_dataset_kind csv = {
    .define = csv_define, .cursor_size = sizeof(tr_file_cursor), .next = csv_next, .close = tr_close_files};

#define INPUTS                                                                                               \
    "filenames: string; compression_type: string; buffer_size: int64; header: bool; field_delim: string; "   \
    "use_quote_delim: bool; na_value: string; select_cols: int64; record_defaults: output_types"
#define ATTRS                                                                                                \
    "output_types: list({float, double, int32, int64, string}) >= 1; output_shapes: list(shape) >= 1"

static const tr_op ops[] = {
    {.name = "CSVDataset", .inputs = INPUTS, .attrs = ATTRS, TR_MAKES_DATASET(csv)},
    {.name = "CSVDatasetV2", .inputs = INPUTS "; exclude_cols: int64", .attrs = ATTRS, TR_MAKES_DATASET(csv)},
};
TR_REGISTER_OPS(ops);
