#include "graph/ops/parsing/features.h"

#include "base/number.h"
#include "base/table.h"
#include "proto/wire.h"

/* Field numbers. Lists of values, lists of features and maps all repeat field 1. */
enum {
    ITEM = 1,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2
};

/* By the number of a Feature's field. */
static const tr_dtype list_types[] = {TR_NO_DTYPE, TR_STRING, TR_FLOAT, TR_INT64};

static tr_status *malformed(void) {
    return tr_invalid("its bytes are not a well-formed message");
}

tr_status *tr_blame_feature(const tr_feature_column *column, int64_t example, tr_status *status) {
    if (!status) return NULL;
    return tr_status_wrap(status, "feature '%.*s' of example %" PRId64, tr_quoted_size(column->key),
                          column->key.data, example);
}

/* Goes through the submessages that a message has in one field. */
typedef struct {
    tr_bytes rest, item;
    bool broken;
} walk;

static bool next_item(walk *self, uint32_t number) {
    tr_wire_field field;
    while (self->rest.size && !self->broken) {
        self->broken = !tr_take_field(&self->rest, &field) ||
                       (field.number == number && field.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED);
        if (self->broken || field.number != number) continue;
        self->item = field.payload;
        return true;
    }
    return false;
}

/* An absent field is empty. */
static bool last_item(tr_bytes message, uint32_t number, tr_bytes *out) {
    walk items = {message, {"", 0}};
    while (next_item(&items, number)) continue;
    *out = items.item;
    return !items.broken;
}

/* A later entry replaces an earlier one, as when serialized examples are concatenated. */
static bool find_entries(tr_bytes serialized, uint32_t field, const tr_table *by_key, int64_t example) {
    walk maps = {serialized};
    while (next_item(&maps, field)) {
        walk entries = {maps.item};
        while (next_item(&entries, ITEM)) {
            tr_bytes key;
            if (!last_item(entries.item, ENTRY_KEY, &key)) return false;
            tr_bytes *found = tr_table_get(by_key, key);
            if (found && !last_item(entries.item, ENTRY_VALUE, &found[example])) return false;
        }
        if (entries.broken) return false;
    }
    return !maps.broken;
}

/* Counts values, and also stores them if it has a tensor. */
typedef struct {
    tr_dtype dtype;
    tr_tensor *out;
    int64_t at;
} value_sink;

/* A float's bits are the low half. */
static void put_number(value_sink *sink, uint64_t bits) {
    if (sink->out) memcpy(tr_tensor_at(sink->out, sink->at), &bits, tr_dtype_size(sink->dtype));
    sink->at++;
}

static bool put_item(value_sink *sink, tr_wire_field item) {
    if (item.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) {
        const ProtobufCWireType wanted =
            sink->dtype == TR_FLOAT ? PROTOBUF_C_WIRE_TYPE_32BIT : PROTOBUF_C_WIRE_TYPE_VARINT;
        if (sink->dtype == TR_STRING || item.type != wanted) return false;
        put_number(sink, item.value);
    } else if (sink->dtype == TR_STRING) {
        if (sink->out) tr_string_set(tr_tensor_at(sink->out, sink->at), item.payload);
        sink->at++;
    } else if (sink->dtype == TR_FLOAT) {
        if (item.payload.size % sizeof(float)) return false;
        if (sink->out) memcpy(tr_tensor_at(sink->out, sink->at), item.payload.data, item.payload.size);
        sink->at += (int64_t)(item.payload.size / sizeof(float));
    } else {
        while (item.payload.size) {
            if (!tr_take_varint(&item.payload, &item.value)) return false;
            put_number(sink, item.value);
        }
    }
    return true;
}

static tr_status *put_feature(value_sink *sink, tr_bytes feature) {
    tr_wire_field list, item;
    while (feature.size) {
        if (!tr_take_field(&feature, &list)) return malformed();
        if (list.number >= TR_COUNT(list_types)) continue;
        if (list.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED) return malformed();
        if (list_types[list.number] != sink->dtype)
            return tr_invalid("it holds %s, not %s", tr_dtype_name(list_types[list.number]),
                              tr_dtype_name(sink->dtype));
        while (list.payload.size)
            if (!tr_take_field(&list.payload, &item) || (item.number == ITEM && !put_item(sink, item)))
                return malformed();
    }
    return NULL;
}

void tr_copy_cell(const tr_feature_column *column, int64_t cell, tr_tensor *out, int64_t at) {
    /* Counting the values has found any failure. */
    tr_status_free(put_feature(&(value_sink){column->dtype, out, at}, column->cells[cell]));
}

/* Counts the steps of each list, and stores them too once there is room. */
static tr_status *find_steps(tr_feature_column *column) {
    column->cell_count = 0;
    for (int64_t i = 0; i < column->examples; i++) {
        walk steps = {column->found[i]};
        for (; next_item(&steps, ITEM); column->cell_count++)
            if (column->cells) column->cells[column->cell_count] = steps.item;
        if (steps.broken) return tr_blame_feature(column, i, malformed());
        column->example_starts[i + 1] = column->cell_count;
        column->most_steps = tr_max(column->most_steps, column->cell_count - column->example_starts[i]);
    }
    return NULL;
}

static tr_status *find_cells(tr_call *call, uint32_t field, tr_feature_column *column) {
    TR_TRY(tr_scratch_zeros(call, column->examples + 1, sizeof(int64_t), &column->example_starts));
    if (field == TR_FEATURE_LISTS_FIELD) {
        TR_TRY(find_steps(column));
        TR_TRY(tr_scratch(call, column->cell_count, sizeof(tr_bytes), &column->cells));
        return find_steps(column);
    }
    column->cells = column->found;
    column->cell_count = column->examples;
    for (int64_t i = 0; i <= column->examples; i++) column->example_starts[i] = i;
    return NULL;
}

static tr_status *count_values(tr_call *call, tr_feature_column *column) {
    TR_TRY(tr_scratch_zeros(call, column->cell_count + 1, sizeof(int64_t), &column->value_starts));
    value_sink counter = {column->dtype};
    for (int64_t i = 0; i < column->examples; i++) {
        for (int64_t cell = column->example_starts[i]; cell < column->example_starts[i + 1]; cell++) {
            TR_TRY(tr_blame_feature(column, i, put_feature(&counter, column->cells[cell])));
            column->value_starts[cell + 1] = counter.at;
            column->most_values = tr_max(column->most_values, tr_cell_size(column, cell));
        }
    }
    return NULL;
}

/* Columns with the same key share what is found. */
static tr_status *find_all(tr_call *call, uint32_t field, tr_feature_column *columns, int count,
                           tr_table *by_key) {
    const tr_tensor *serialized = call->in[0];
    for (tr_feature_column *column = columns; column < columns + count; column++) {
        column->examples = serialized->count;
        column->found = tr_table_get(by_key, column->key);
        if (column->found) continue;
        TR_TRY(tr_scratch_zeros(call, column->examples, sizeof(tr_bytes), &column->found));
        tr_table_put(by_key, column->key, column->found);
    }
    for (int64_t i = 0; i < serialized->count; i++)
        if (!find_entries(tr_string_at(serialized, i), field, by_key, i))
            return tr_status_wrap(malformed(), "example %" PRId64, i);
    return NULL;
}

tr_status *tr_read_columns(tr_call *call, uint32_t field, tr_feature_column *columns, int count) {
    tr_table by_key = {0};
    tr_status *status = find_all(call, field, columns, count, &by_key);
    tr_table_free(&by_key);
    TR_TRY(status);
    for (int i = 0; i < count; i++) {
        TR_TRY(find_cells(call, field, &columns[i]));
        TR_TRY(count_values(call, &columns[i]));
    }
    return NULL;
}
