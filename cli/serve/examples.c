/* Tensors go by their names in the graph here, as several signatures may share a step. */
#include "cli/serve/examples.h"

#include <inttypes.h>

static const troupe_tensor_info *input_of(const troupe_signature *signature) {
    return tr_find_tensor_info(signature->inputs, signature->input_count, tr_bytes_of("inputs"));
}

static const troupe_tensor_info *output_of(const troupe_signature *signature, const char *name) {
    return tr_find_tensor_info(signature->outputs, signature->output_count, tr_bytes_of(name));
}

static const troupe_value *find_fetch(const tr_query *query, const troupe_tensor_info *output) {
    return output ? tr_find_value(query->fetches.items, query->fetches.count, output->tensor) : NULL;
}

static void fetch(tr_query *query, const troupe_tensor_info *output) {
    if (output && !find_fetch(query, output)) tr_vec_push(&query->fetches, (troupe_value){output->tensor});
}

void tr_examples_begin(tr_query *query, int most_tasks) {
    query->notes = tr_arena_alloc(&query->arena,
                                  sizeof(tr_example_tasks) + (size_t)most_tasks * sizeof(tr_example_task));
}

tr_status *tr_examples_add_task(tr_query *query, const char *signature, bool is_classification) {
    tr_example_tasks *self = query->notes;
    TR_TRY(tr_query_find_signature(query, signature, &query->signature));
    const troupe_signature *found = query->signature;
    for (int i = 0; i < self->task_count; i++)
        if (self->tasks[i].signature == found)
            return tr_invalid("the signature '%s' is named twice", found->key);
    if (!input_of(found) || input_of(found)->dtype != TF_STRING)
        return tr_invalid(
            "the signature '%s' has no string input named 'inputs' to take examples; name another "
            "in signature_name, or use predict",
            found->key);
    fetch(query, output_of(found, is_classification ? "classes" : "outputs"));
    if (is_classification) fetch(query, output_of(found, "scores"));
    self->tasks[self->task_count++] = (tr_example_task){found, is_classification};
    return NULL;
}

tr_status *tr_examples_feed(tr_query *query, int64_t count, tr_text *packed,
                            tr_status *(*pack)(void *context, int64_t index, tr_text *packed),
                            void *context) {
    tr_example_tasks *self = query->notes;
    const size_t context_size = packed->size;
    self->example_count = count;
    if (count == 0) return tr_invalid("the examples must be a list that is not empty");
    TR_TRY(tr_charge_add(&query->charge, (size_t)count * (sizeof(tr_string) + context_size),
                         "a copy of the context for each example"));
    tr_tensor *batch;
    TR_TRY(tr_tensor_new(TR_STRING, &TR_SHAPE(count), &batch));
    tr_status *err = NULL;
    tr_strings_begin();
    for (int64_t i = 0; i < count && !err; i++) {
        packed->size = context_size;
        err = tr_status_wrap(pack(context, i, packed), "example %" PRId64, i);
        tr_string_set(tr_tensor_at(batch, i), tr_text_bytes(packed));
    }
    err = tr_strings_end(err);
    for (int i = 0; i < self->task_count; i++)
        tr_query_feed(query, input_of(self->tasks[i].signature)->tensor, tr_tensor_retain(batch));
    tr_tensor_release(batch);
    return err;
}

static const tr_tensor *fetched(const tr_query *query, const troupe_signature *signature, const char *name) {
    const troupe_value *value = find_fetch(query, output_of(signature, name));
    return value ? tr_tensor_of(value->tensor) : NULL;
}

tr_status *tr_examples_classes(const tr_query *query, const troupe_signature *signature, tr_classes *out) {
    const tr_example_tasks *self = query->notes;
    *out = (tr_classes){fetched(query, signature, "classes"), fetched(query, signature, "scores")};
    const tr_tensor *either = out->scores ? out->scores : out->classes;
    if (!either || either->shape.rank != 2 || either->shape.dims[0] != self->example_count ||
        (out->classes && !tr_shape_equal(&out->classes->shape, &either->shape)))
        return tr_invalid(
            "to classify, the signature '%s' must give 'classes', 'scores' or both, in one shape "
            "with a row for each example",
            signature->key);
    out->width = either->shape.dims[1];
    return NULL;
}

tr_status *tr_examples_values(const tr_query *query, const troupe_signature *signature,
                              const tr_tensor **out) {
    const int64_t count = ((const tr_example_tasks *)query->notes)->example_count;
    *out = fetched(query, signature, "outputs");
    if (*out && (tr_shape_equal(&(*out)->shape, &TR_SHAPE(count)) ||
                 tr_shape_equal(&(*out)->shape, &TR_SHAPE(count, 1))))
        return NULL;
    return tr_invalid("to regress, the signature '%s' must give 'outputs', with one value for each example",
                      signature->key);
}
