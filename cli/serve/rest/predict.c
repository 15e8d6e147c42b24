/* :predict, by rows ("instances", answered with "predictions") or by columns ("inputs" and "outputs"). */
#include "cli/serve/rest/rest.h"

#include "base/number.h"

#include <inttypes.h>

/* ---- The request ---- */

static bool has_names(tr_json_reader reader) {
    return tr_json_peek(&reader) == '{' && !tr_json_is_base64(reader);
}

static const troupe_tensor_info *input_named(const tr_query *query, tr_bytes name) {
    return tr_find_tensor_info(query->signature->inputs, query->signature->input_count, name);
}

/* A string's bytes are fewer than its JSON's. */
static tr_status *charge_for(tr_query *query, const troupe_tensor_info *input, int64_t elements,
                             size_t json_bytes) {
    const size_t bytes = (size_t)elements * tr_dtype_size((tr_dtype)input->dtype);
    return tr_charge_add(&query->charge, bytes + (input->dtype == TF_STRING ? json_bytes : 0), "the inputs");
}

static tr_status *feed(tr_query *query, const troupe_tensor_info *input, tr_json_reader *reader,
                       int64_t most_elements, size_t json_bytes) {
    tr_tensor *tensor;
    TR_TRY(charge_for(query, input, most_elements, json_bytes));
    TR_TRY(tr_status_wrap(tr_json_read_tensor(reader, (tr_dtype)input->dtype, most_elements, &tensor),
                          "input '%s'", input->name));
    tr_query_feed(query, input->name, tensor);
    return NULL;
}

/* Values without a name are for the only input, or for the only one without a default. */
static tr_status *feed_lone_input(tr_query *query, tr_rest_member *values) {
    const troupe_signature *signature = query->signature;
    const troupe_tensor_info *input = NULL;
    int candidates = 0;
    for (int i = 0; i < signature->input_count; i++) {
        if (signature->inputs[i].is_optional && signature->input_count > 1) continue;
        input = &signature->inputs[i];
        candidates++;
    }
    if (candidates != 1) return tr_query_list_inputs(query, "give the values in an object that names");
    tr_json_reader *reader = &values->reader;
    return feed(query, input, reader, values->most_elements, (size_t)(reader->end - reader->at));
}

typedef struct {
    const troupe_tensor_info *input;
    tr_json_column values;
} column;

typedef struct {
    tr_query *query;
    tr_json_reader *reader;
    /* For rows. */
    int64_t row, row_count;
    int64_t elements_left; /* that the JSON can hold, so that one large row cannot ask for more */
    TR_VEC(column) columns;
    int seen; /* of this row's columns */
} named_reader;

/* Keys that are no input's are passed over, as TensorFlow Serving does. */
static tr_status *feed_column(void *context, tr_bytes name) {
    named_reader *self = context;
    const troupe_tensor_info *input = input_named(self->query, name);
    if (!input) return tr_json_skip(self->reader);
    tr_json_reader ahead = *self->reader;
    const int64_t most_elements = tr_json_measure(&ahead);
    return feed(self->query, input, self->reader, most_elements, (size_t)(ahead.at - self->reader->at));
}

static tr_status *refuse_other_names(const named_reader *self) {
    return tr_invalid("instance %" PRId64 " does not name the same inputs as the first", self->row);
}

static tr_status *add_column(named_reader *self, tr_bytes name) {
    const troupe_tensor_info *input = input_named(self->query, name);
    if (!input)
        return tr_query_list_inputs(self->query, "'%.*s' is not among", tr_quoted_size(name), name.data);
    tr_json_reader ahead = *self->reader;
    const int64_t elements = tr_min(tr_json_measure(&ahead) * self->row_count, self->elements_left);
    self->elements_left -= elements;
    TR_TRY(charge_for(self->query, input, elements, 0));
    tr_vec_push(&self->columns, (column){input});
    return tr_json_column_open((tr_dtype)input->dtype, elements, &self->columns.items[self->seen].values);
}

/* Rows mostly name their inputs in one order. */
static column *find_column(const named_reader *self, tr_bytes name) {
    for (int i = 0; i < self->columns.count; i++) {
        column *each = &self->columns.items[(self->seen + i) % self->columns.count];
        if (tr_bytes_equal(tr_bytes_of(each->input->name), name)) return each;
    }
    return NULL;
}

static tr_status *read_cell(void *context, tr_bytes name) {
    named_reader *self = context;
    column *found = find_column(self, name);
    if (!found && self->row > 0) return refuse_other_names(self);
    if (!found) {
        TR_TRY(add_column(self, name));
        found = &self->columns.items[self->seen];
    }
    if (found->values.rows > self->row)
        return tr_invalid("instance %" PRId64 " names '%s' twice", self->row, found->input->name);
    self->seen++;
    const char *start = self->reader->at;
    tr_status *err = tr_json_column_add(&found->values, self->reader);
    if (err) return tr_status_wrap(err, "instance %" PRId64 ": input '%s'", self->row, found->input->name);
    return found->input->dtype == TF_STRING
               ? charge_for(self->query, found->input, 0, (size_t)(self->reader->at - start))
               : NULL;
}

static tr_status *read_row(void *context, int64_t row) {
    named_reader *self = context;
    self->row = row;
    self->seen = 0;
    if (tr_json_peek(self->reader) != '{') return refuse_other_names(self);
    TR_TRY(tr_json_each_member(self->reader, read_cell, self));
    return self->seen == self->columns.count ? NULL : refuse_other_names(self);
}

static tr_status *feed_rows(tr_query *query, tr_rest_member *rows) {
    tr_json_reader first = rows->reader;
    if (!tr_json_take(&first, '[') || tr_json_peek(&first) == ']')
        return tr_invalid("'instances' must be a list that is not empty");
    if (!has_names(first)) return feed_lone_input(query, rows);
    named_reader self = {query, &rows->reader, 0, tr_json_count_items(rows->reader), rows->most_elements};
    tr_status *err = tr_json_each_item(self.reader, read_row, &self);
    for (int i = 0; i < self.columns.count; i++) {
        column *each = &self.columns.items[i];
        tr_tensor *tensor;
        if (!err) err = tr_json_column_tensor(&each->values, true, &tensor);
        if (!err) tr_query_feed(query, each->input->name, tensor);
        tr_json_column_close(&each->values);
    }
    tr_vec_free(&self.columns);
    return err;
}

static tr_status *feed_columns(tr_query *query, tr_rest_member *columns) {
    if (!has_names(columns->reader)) return feed_lone_input(query, columns);
    return tr_json_each_member(&columns->reader, feed_column, &(named_reader){query, &columns->reader});
}

static tr_status *decode(tr_query *query) {
    tr_rest_member members[] = {{"instances"}, {"inputs"}}, *rows = &members[0], *columns = &members[1];
    const char *signature;
    TR_TRY(tr_rest_read_request(query, members, &signature));
    TR_TRY(tr_query_find_signature(query, signature, &query->signature));
    if (!rows->reader.at == !columns->reader.at)
        return tr_invalid("the request needs either 'instances' or 'inputs', and not both");
    query->notes = tr_arena_copy(&query->arena, &(bool){rows->reader.at != NULL}, sizeof(bool));
    TR_TRY(rows->reader.at ? feed_rows(query, rows) : feed_columns(query, columns));
    TR_TRY(tr_json_finish(rows->reader.at ? &rows->reader : &columns->reader));
    for (int i = 0; i < query->signature->output_count; i++)
        tr_query_fetch(query, &query->signature->outputs[i]);
    return tr_query_check_fed(query);
}

/* ---- The answer ---- */

/* What comes before each output: its key, as JSON. A lone output goes without. */
static const char **spell_keys(tr_query *query, size_t *longest) {
    const int count = query->fetches.count;
    const char **keys = tr_arena_array(&query->arena, (size_t)count, sizeof *keys);
    tr_text key = {0};
    for (int i = 0; i < count && count > 1; i++) {
        key.size = 0;
        tr_put_json(&key, tr_json_text(query->fetches.items[i].name));
        keys[i] = tr_arena_format(&query->arena, "%s%s:", i ? "," : "", key.data);
        *longest = (size_t)tr_max((int64_t)*longest, (int64_t)key.size + 4);
    }
    tr_text_free(&key);
    return keys;
}

/* One row of each output, or with a negative `row` all of each. */
static tr_status *put_outputs(tr_query *query, const char **keys, int64_t row) {
    const bool is_named = query->fetches.count != 1;
    if (is_named) tr_rest_put(query, "{");
    for (int i = 0; i < query->fetches.count; i++) {
        const troupe_value *output = &query->fetches.items[i];
        if (is_named) tr_rest_put(query, keys[i]);
        TR_TRY(
            tr_put_part(&query->answer, tr_tensor_of(output->tensor), row >= 0, tr_max(row, 0),
                        tr_ends_with(output->name, "_bytes") ? TR_VALUES_SERVED_BINARY : TR_VALUES_SERVED));
    }
    if (is_named) tr_rest_put(query, "}");
    return NULL;
}

static tr_status *put_rows(tr_query *query, const char **keys) {
    int64_t count = 0;
    for (int i = 0; i < query->fetches.count; i++) {
        const troupe_value *output = &query->fetches.items[i];
        const tr_shape *shape = &tr_tensor_of(output->tensor)->shape;
        if (shape->rank == 0 || (i > 0 && shape->dims[0] != count))
            return tr_invalid(
                "the output '%s' has shape %s, but an answer by rows needs outputs that agree in "
                "their first size; send 'inputs' in place of 'instances'",
                output->name, tr_shape_text(shape).text);
        count = shape->dims[0];
    }
    tr_rest_put(query, "[");
    for (int64_t row = 0; row < count; row++) {
        if (row > 0) tr_rest_put(query, ",");
        TR_TRY(put_outputs(query, keys, row));
    }
    tr_rest_put(query, "]");
    return NULL;
}

static tr_status *encode(tr_query *query) {
    const bool by_rows = *(const bool *)query->notes;
    size_t longest_key = 0;
    const char **keys = spell_keys(query, &longest_key);
    TR_TRY(tr_rest_charge_answer(query, by_rows ? longest_key : 0));
    tr_rest_put(query, by_rows ? "{\"predictions\":" : "{\"outputs\":");
    TR_TRY(by_rows ? put_rows(query, keys) : put_outputs(query, keys, -1));
    tr_rest_put(query, "}\n");
    return NULL;
}

const tr_method tr_rest_predict = {"predict", .decode = decode, .encode = encode};
