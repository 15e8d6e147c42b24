/* What REST and gRPC share in making a query's step. */
#include "cli/serve/query.h"

#include "api/tf/status.h"

tr_status *tr_query_find_signature(const tr_query *self, const char *key, const troupe_signature **out) {
    if (!tr_is_given(key)) key = self->server->settings.options->signature;
    *out = troupe_find_signature(self->version->model, key, NULL);
    if (*out) return NULL;
    TF_Status *status = TF_NewStatus();
    troupe_find_signature(self->version->model, key, status);
    tr_status *err = tr_invalid("%.1000s", TF_Message(status)); /* to a client, NOT_FOUND means the model */
    TF_DeleteStatus(status);
    return err;
}

const troupe_tensor_info *tr_find_tensor_info(const troupe_tensor_info *infos, int count, tr_bytes name) {
    for (int i = 0; i < count; i++)
        if (tr_bytes_equal(tr_bytes_of(infos[i].name), name)) return &infos[i];
    return NULL;
}

tr_shape tr_shape_of_info(const troupe_tensor_info *info) {
    tr_shape shape = {info->rank};
    for (int axis = 0; axis < info->rank; axis++) shape.dims[axis] = info->dims[axis];
    return shape;
}

tr_status *tr_query_list_inputs(const tr_query *self, const char *complaint, ...) {
    va_list arguments;
    va_start(arguments, complaint);
    char *opening = tr_vformat(complaint, arguments);
    va_end(arguments);
    tr_text list = {0};
    for (int i = 0; i < self->signature->input_count; i++) {
        const troupe_tensor_info *input = &self->signature->inputs[i];
        const tr_shape shape = tr_shape_of_info(input);
        tr_text_printf(&list, "%s%s %s%s", i ? ", " : "", input->name, tr_dtype_name((tr_dtype)input->dtype),
                       tr_shape_text(&shape).text);
    }
    tr_status *err = tr_invalid("%s the inputs: %s", opening, list.size ? list.data : "none");
    tr_text_free(&list);
    free(opening);
    return err;
}

const troupe_value *tr_find_value(const troupe_value *values, int count, const char *name) {
    for (int i = 0; i < count; i++)
        if (tr_streq(values[i].name, name)) return &values[i];
    return NULL;
}

void tr_query_feed(tr_query *self, const char *name, tr_tensor *tensor) {
    troupe_value *earlier = (troupe_value *)tr_find_value(self->feeds.items, self->feeds.count, name);
    if (earlier) {
        TF_DeleteTensor(earlier->tensor);
        earlier->tensor = tr_api_tensor(tensor);
    } else {
        tr_vec_push(&self->feeds, (troupe_value){name, tr_api_tensor(tensor)});
    }
}

tr_status *tr_query_check_fed(const tr_query *self) {
    const troupe_signature *signature = self->signature;
    for (int i = 0; i < signature->input_count && self->feeds.count < signature->input_count; i++) {
        const troupe_tensor_info *input = &signature->inputs[i];
        if (!input->is_optional && !tr_find_value(self->feeds.items, self->feeds.count, input->name))
            return tr_query_list_inputs(self, "the input '%s' is missing; these are", input->name);
    }
    return NULL;
}

void tr_query_fetch(tr_query *self, const troupe_tensor_info *output) {
    if (output->is_target)
        tr_vec_push(&self->targets, output->name);
    else
        tr_vec_push(&self->fetches, (troupe_value){output->name});
}

size_t tr_held_bytes(const tr_tensor *tensor) {
    size_t bytes = tr_tensor_bytes(tensor);
    for (int64_t i = 0; tensor->dtype == TR_STRING && i < tensor->count; i++)
        bytes += tr_string_at(tensor, i).size;
    return bytes;
}
