/* :predict, by rows ("instances", answered with "predictions") or by columns ("inputs" and "outputs"). */
#include "cli/serve/rest.h"

#include <inttypes.h>

/* ---- The request ---- */

static bool has_names(const json_t *json) {
    return json_is_object(json) && !tr_json_is_element(json);
}

/* NULL for `name` means the only input. */
static tr_status *find_input(tr_model_tensors inputs, const char *name, const tr_model_tensor **out) {
    *out = name ? tr_model_tensor_named(inputs, name) : inputs.count == 1 ? inputs.items : NULL;
    if (*out) return NULL;
    tr_text known = {0};
    tr_put_model_tensors(&known, inputs);
    tr_status *err = name ? tr_invalid("'%.200s' is not among the inputs: %s", name, known.data)
                          : tr_invalid("give the values in an object that names the inputs: %s", known.data);
    tr_text_free(&known);
    return err;
}

static tr_status *feed(tr_rest_exchange *self, const char *name, const json_t *values) {
    const tr_model_tensor *input;
    TR_TRY(find_input(self->signature->inputs, name, &input));
    tr_tensor *tensor;
    TR_TRY(tr_status_wrap(tr_tensor_from_json(values, input->dtype, &tensor), "input '%s'", input->name));
    tr_vec_push(&self->feeds, (tr_named_tensor){input->name, tensor});
    return NULL;
}

static tr_status *feed_columns(tr_rest_exchange *self, json_t *inputs) {
    if (!has_names(inputs)) return feed(self, NULL, inputs);
    const char *name;
    const json_t *values;
    json_object_foreach(inputs, name, values) TR_TRY(feed(self, name, values));
    return NULL;
}

static tr_status *gather_column(const json_t *rows, const char *name, json_t *column) {
    const size_t width = json_object_size(json_array_get(rows, 0));
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        json_t *value = json_object_get(row, name);
        if (!value || json_object_size(row) != width)
            return tr_invalid("instance %zu does not name the same inputs as the first", i);
        if (json_array_append(column, value) != 0)
            return tr_error(TR_RESOURCE_EXHAUSTED, "no memory for the instances");
    }
    return NULL;
}

static tr_status *feed_rows(tr_rest_exchange *self, const json_t *rows) {
    json_t *first = json_array_get(rows, 0);
    if (!first) return tr_invalid("'instances' must be a list that is not empty");
    if (!has_names(first)) return feed(self, NULL, rows);
    const char *name;
    const json_t *value;
    json_object_foreach(first, name, value) {
        json_t *column = json_array();
        tr_status *err = gather_column(rows, name, column);
        if (!err) err = feed(self, name, column);
        json_decref(column);
        TR_TRY(err);
    }
    return NULL;
}

/* ---- The answer ---- */

/* One row of each output, or with a negative `row` all of each. A lone output goes without its name. */
static tr_status *put_outputs(const tr_rest_exchange *self, int64_t row) {
    const bool named = self->outputs.count != 1;
    tr_text_add(self->answer, "{", named);
    for (int i = 0; i < self->outputs.count; i++) {
        const tr_named_tensor *output = &self->outputs.items[i];
        const tr_shape *whole = &output->tensor->shape;
        tr_text_add(self->answer, ",", i > 0);
        if (named) tr_put_json(self->answer, tr_json_text(output->name));
        tr_text_add(self->answer, ":", named);
        tr_shape part = TR_SCALAR;
        TR_TRY(tr_shape_extend(&part, whole, row >= 0, whole->rank));
        TR_TRY(tr_rest_put_part(self->answer, output->tensor, &part, tr_max(row, 0),
                                tr_ends_with(output->name, "_bytes") ? TR_VALUES_SERVED_BINARY
                                                                     : TR_VALUES_SERVED));
    }
    tr_text_add(self->answer, "}", named);
    return NULL;
}

static tr_status *count_rows(const tr_named_tensors *outputs, int64_t *count) {
    *count = 0;
    for (int i = 0; i < outputs->count; i++) {
        const tr_named_tensor *output = &outputs->items[i];
        const tr_shape *shape = &output->tensor->shape;
        if (shape->rank == 0 || (i > 0 && shape->dims[0] != *count))
            return tr_invalid(
                "the output '%s' has shape %s, but an answer by rows needs outputs that agree in "
                "their first size; send 'inputs' in place of 'instances'",
                output->name, tr_shape_text(shape).text);
        *count = shape->dims[0];
    }
    /* An empty tensor may have any number of rows at no cost, but its answer would not be empty. */
    if (*count > TR_MAX_REQUEST_BYTES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "%" PRId64 " rows are too many for an answer", *count);
    return NULL;
}

static tr_status *put_rows(const tr_rest_exchange *self) {
    int64_t count;
    TR_TRY(count_rows(&self->outputs, &count));
    tr_text_add(self->answer, "[", 1);
    for (int64_t row = 0; row < count; row++) {
        tr_text_add(self->answer, ",", row > 0);
        TR_TRY(put_outputs(self, row));
    }
    tr_text_add(self->answer, "]", 1);
    return NULL;
}

tr_status *tr_rest_predict(tr_rest_exchange *self) {
    json_t *rows = json_object_get(self->request, "instances");
    json_t *columns = json_object_get(self->request, "inputs");
    if (!rows == !columns)
        return tr_invalid("the request needs either 'instances' or 'inputs', and not both");
    TR_TRY(rows ? feed_rows(self, rows) : feed_columns(self, columns));
    TR_TRY(tr_version_run(self->version, self->signature, &self->feeds, &self->outputs));
    tr_text_printf(self->answer, "{\"%s\":", rows ? "predictions" : "outputs");
    TR_TRY(rows ? put_rows(self) : put_outputs(self, -1));
    tr_text_add(self->answer, "}", 1);
    return NULL;
}
