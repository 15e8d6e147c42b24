/* Fills a table from a text file, an entry for each line. The device tells the table's types, a thread that
 * may block reads and parses the file, and the device takes the result. */
#include "base/number.h"
#include "graph/ops/roles.h"
#include "graph/ops/tables/table.h"
#include "proto/file.h"
#include "proto/input_log.h"

/* Where a key or a value comes from, besides a column. */
enum {
    WHOLE_LINE = -2,
    LINE_NUMBER = -1
};

enum {
    KEY,
    VALUE,
    PARTS
};

typedef struct {
    int64_t sources[PARTS];
    int64_t lines;  /* to read; -1 for all */
    int64_t offset; /* added to line numbers */
    tr_bytes delimiter;
} layout;

/* The call's `carry`. */
typedef struct {
    tr_object object;
    tr_dtype types[PARTS];
    tr_tensor *parts[PARTS];
} entries;

static void clear_entries(tr_object *object) {
    tr_tensors_release(((entries *)object)->parts, PARTS);
}

static const tr_class entries_class = {"table entries", sizeof(entries), clear_entries};

static tr_status *text_file_prepare(const tr_node *node, void *params) {
    *(layout *)params = (layout){{tr_attr_int(node, "key_index"), tr_attr_int(node, "value_index")},
                                 tr_attr_int(node, "vocab_size"),
                                 tr_attr_int(node, "offset"),
                                 tr_attr_bytes(node, "delimiter")};
    return NULL;
}

/* Removes the text up to the next `separator`, and that too. Returns whether there was one. */
static bool cut_at(tr_bytes *rest, char separator, tr_bytes *piece) {
    const char *end = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    *piece = (tr_bytes){rest->data, end ? (size_t)(end - rest->data) : rest->size};
    *rest = end ? (tr_bytes){end + 1, rest->size - piece->size - 1} : (tr_bytes){"", 0};
    return end;
}

static tr_status *parse_part(const layout *how, int64_t source, tr_bytes line, tr_tensor *part,
                             int64_t index) {
    if (source == LINE_NUMBER) {
        const bool overflows =
            __builtin_add_overflow(index, how->offset, (int64_t *)tr_tensor_at(part, index));
        return overflows ? tr_invalid("adding the offset overflows") : NULL;
    }
    tr_bytes field = line;
    for (int64_t column = 0; column <= source; column++)
        if (!cut_at(&line, how->delimiter.data[0], &field) && column < source)
            return tr_invalid("it has no column %" PRId64, source);
    if (part->dtype == TR_STRING) {
        tr_string_set(tr_tensor_at(part, index), field);
        return NULL;
    }
    return tr_parse_number(field, part->dtype, tr_tensor_at(part, index));
}

static tr_status *parse_line(const layout *how, tr_bytes line, entries *read, int64_t index) {
    if (line.size && line.data[line.size - 1] == '\r') line.size--;
    if (line.size == 0) return tr_invalid("it is empty");
    for (int i = 0; i < PARTS; i++) TR_TRY(parse_part(how, how->sources[i], line, read->parts[i], index));
    return NULL;
}

static tr_status *parse_lines(const layout *how, tr_bytes text, entries *read) {
    int64_t count = 0;
    tr_bytes line;
    for (tr_bytes rest = text; rest.size && count != how->lines; count++) cut_at(&rest, '\n', &line);
    if (count < how->lines)
        return tr_invalid("it has %" PRId64 " lines, but vocab_size is %" PRId64, count, how->lines);
    if (count == 0) return tr_error(TR_OUT_OF_RANGE, "it has no line to read");
    for (int i = 0; i < PARTS; i++) TR_TRY(tr_tensor_new(read->types[i], &TR_SHAPE(count), &read->parts[i]));
    for (int64_t i = 0; i < count; i++) {
        cut_at(&text, '\n', &line);
        TR_TRY(tr_status_wrap(parse_line(how, line, read, i), "line %" PRId64, i + 1));
    }
    return NULL;
}

static tr_status *fill_table(tr_call *call) {
    const entries *read = (const entries *)call->carry;
    tr_lookup_table *table = NULL;
    TR_TRY(tr_input_fixed_table(call, &table));
    if (table->key_type != read->types[KEY] || table->value_type != read->types[VALUE])
        return tr_error(TR_ABORTED, "the table was replaced while its file was read");
    const tr_bytes path = tr_string_at(call->in[1], 0);
    return table->filled ? NULL
                         : tr_status_wrap(tr_lookup_import(table, read->parts[KEY], read->parts[VALUE]),
                                          "reading '%.*s'", (int)path.size, path.data);
}

static tr_status *read_text(const char *path, tr_text *out) {
    if (tr_is_replay()) return tr_recall_bytes(out);
    tr_status *status = tr_read_file(path, TR_MAX_TENSOR_BYTES, out);
    return tr_note_bytes(status, tr_text_bytes(out));
}

static tr_status *read_file(tr_call *call) {
    tr_arena arena = {0};
    const char *path = NULL;
    tr_text text = {0};
    tr_status *status = tr_path_from(tr_string_at(call->in[1], 0), &arena, &path);
    if (!status) status = read_text(path, &text);
    if (!status)
        status = tr_status_wrap(parse_lines(call->params, tr_text_bytes(&text), (entries *)call->carry),
                                "reading '%s'", path);
    tr_text_free(&text);
    tr_arena_free(&arena);
    return status ? status : tr_continue(call, TR_ON_DEVICE, fill_table);
}

/* In a cluster the text has been read where the file is. */
static tr_status *parse_input(tr_call *call) {
    const tr_bytes path = tr_string_at(call->in[1], 0);
    TR_TRY(tr_expect_rank(&call->in[2]->shape, 0, "text"));
    TR_TRY(tr_status_wrap(parse_lines(call->params, tr_string_at(call->in[2], 0), (entries *)call->carry),
                          "reading '%.*s'", (int)path.size, path.data));
    return tr_continue(call, TR_ON_DEVICE, fill_table);
}

static tr_status *check_source(int64_t source, tr_dtype dtype) {
    if (source == LINE_NUMBER && dtype != TR_INT64)
        return tr_invalid("line numbers are int64, not %s", tr_dtype_name(dtype));
    if (source == WHOLE_LINE && dtype != TR_STRING && !tr_dtype_is_integer(dtype))
        return tr_invalid("a whole line is a string or an integer, not %s", tr_dtype_name(dtype));
    return NULL;
}

static tr_status *text_file_run(tr_call *call) {
    const layout *how = call->params;
    tr_lookup_table *table = NULL;
    TR_TRY(tr_input_fixed_table(call, &table));
    TR_TRY(tr_expect_rank(&call->in[1]->shape, 0, "filename"));
    if (tr_string_at(call->in[1], 0).size == 0) return tr_invalid("the file's name is empty");
    if (how->delimiter.size != 1) return tr_invalid("the delimiter must be one byte");
    entries *read = tr_object_new(&entries_class);
    call->carry = &read->object;
    read->types[KEY] = table->key_type;
    read->types[VALUE] = table->value_type;
    for (int i = 0; i < PARTS; i++) TR_TRY(check_source(how->sources[i], read->types[i]));
    return table->filled ? NULL
                         : tr_continue(call, TR_ON_FILES, call->input_count > 2 ? parse_input : read_file);
}

#define FROM_TEXT_FILE(name, handle, more, what)                                                             \
    {                                                                                                        \
        name, "table_handle: " handle "; filename: string" more, NULL,                                       \
            "key_index: int >= -2; value_index: int >= -2; vocab_size: int >= -1 = -1; delimiter: string = " \
            "'\t'; offset: int = 0",                                                                         \
            TR_OP_HAS_EFFECTS | TR_OP_CHECKS_ALL, TR_ON_DEVICE,                                              \
            .role = (what), .params_size = sizeof(layout), .prepare = text_file_prepare,                     \
            .run = text_file_run                                                                             \
    }

static const tr_op ops[] = {
    FROM_TEXT_FILE("InitializeTableFromTextFile", "Ref(string)", "", TR_ROLE_TABLE_FROM_FILE),
    FROM_TEXT_FILE("InitializeTableFromTextFileV2", "resource", "", TR_ROLE_TABLE_FROM_FILE),
    FROM_TEXT_FILE("_InitializeTableFromText", "Ref(string)", "; text: string", TR_ROLE_NONE),
    FROM_TEXT_FILE("_InitializeTableFromTextV2", "resource", "; text: string", TR_ROLE_NONE),
};
TR_REGISTER_OPS(ops);
