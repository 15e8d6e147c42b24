/* :classify and :regress, which feed a signature serialised Examples. */
#include "base/hold.h"
#include "cli/serve/rest.h"
#include "proto/message.h"
#include "proto/schema/example.pb-c.h"

#include <inttypes.h>

/* ---- The request ---- */

/* As the JSON spells it: 1 is an integer, and 1.0 a float. One float makes a list of floats. */
static tr_dtype feature_type(const json_t *value) {
    if (json_is_array(value)) {
        tr_dtype dtype = TR_INT64;
        for (size_t i = 0; i < json_array_size(value) && dtype == TR_INT64; i++)
            dtype = feature_type(json_array_get(value, i));
        return dtype;
    }
    if (json_is_boolean(value) || tr_json_is_whole_number(value)) return TR_INT64;
    return json_is_string(value) || json_object_get(value, "b64") ? TR_STRING : TR_FLOAT;
}

static void fill_feature(const tr_tensor *values, tr_arena *arena, Tensorflow__Feature *feature) {
    const size_t count = (size_t)values->count;
    if (values->dtype == TR_FLOAT) {
        feature->kind_case = TENSORFLOW__FEATURE__KIND_FLOAT_LIST;
        feature->float_list = tr_message_new(&tensorflow__float_list__descriptor, arena);
        feature->float_list->n_value = count;
        feature->float_list->value = values->data;
    } else if (values->dtype == TR_INT64) {
        feature->kind_case = TENSORFLOW__FEATURE__KIND_INT64_LIST;
        feature->int64_list = tr_message_new(&tensorflow__int64_list__descriptor, arena);
        feature->int64_list->n_value = count;
        feature->int64_list->value = values->data;
    } else {
        feature->kind_case = TENSORFLOW__FEATURE__KIND_BYTES_LIST;
        feature->bytes_list = tr_message_new(&tensorflow__bytes_list__descriptor, arena);
        feature->bytes_list->n_value = count;
        feature->bytes_list->value = tr_arena_array(arena, count, sizeof(ProtobufCBinaryData));
        for (int64_t i = 0; i < values->count; i++)
            feature->bytes_list->value[i] = tr_binary_of(tr_string_at(values, i));
    }
}

/* An empty list is a feature of no kind, which parses as any. */
static tr_status *read_feature(const json_t *json, tr_arena *arena, Tensorflow__Feature **out) {
    tr_tensor *values;
    TR_TRY(tr_tensor_from_json(json, feature_type(json), &values));
    tr_arena_hold(arena, values);
    if (values->shape.rank > 1) return tr_invalid("expected a value, or a flat list of values");
    *out = tr_message_new(&tensorflow__feature__descriptor, arena);
    if (values->count > 0) fill_feature(values, arena, *out);
    return NULL;
}

static tr_status *read_example(json_t *json, tr_arena *arena, Tensorflow__Example *out) {
    if (!json_is_object(json)) return tr_invalid("expected an object of features");
    Tensorflow__Features *features = out->features = tr_message_new(&tensorflow__features__descriptor, arena);
    features->feature = tr_arena_array(arena, json_object_size(json), sizeof(void *));
    const char *name;
    const json_t *value;
    json_object_foreach(json, name, value) {
        Tensorflow__Features__FeatureEntry *entry =
            tr_message_new(&tensorflow__features__feature_entry__descriptor, arena);
        entry->key = (char *)name;
        features->feature[features->n_feature++] = entry;
        TR_TRY(tr_status_wrap(read_feature(value, arena, &entry->value), "feature '%.200s'", name));
    }
    return NULL;
}

static tr_status *pack_example(json_t *json, tr_text *out) {
    tr_arena arena = {0};
    Tensorflow__Example example = TENSORFLOW__EXAMPLE__INIT;
    tr_status *err = read_example(json, &arena, &example);
    if (!err) err = tr_message_pack(&example, out);
    tr_arena_free(&arena);
    return err;
}

/* Messages that follow one another merge, so each example is packed after the same bytes of context. */
static tr_status *pack_examples(json_t *context, const json_t *examples, tr_tensor *batch) {
    tr_text packed = {0};
    tr_status *err = context ? tr_status_wrap(pack_example(context, &packed), "context") : NULL;
    const size_t context_size = packed.size;
    if (!err && context_size > (size_t)(TR_MAX_HELD_REQUEST_BYTES / batch->count))
        err = tr_invalid("a copy of the context for each example would pass %d bytes",
                         TR_MAX_HELD_REQUEST_BYTES);
    for (int64_t i = 0; i < batch->count && !err; i++) {
        packed.size = context_size;
        err =
            tr_status_wrap(pack_example(json_array_get(examples, (size_t)i), &packed), "example %" PRId64, i);
        tr_string_set(tr_tensor_at(batch, i), tr_text_bytes(&packed));
    }
    tr_text_free(&packed);
    return err;
}

static tr_status *run_examples(tr_rest_exchange *self, int64_t *count) {
    const tr_model_tensor *input = tr_model_tensor_named(self->signature->inputs, "inputs");
    if (!input || input->dtype != TR_STRING)
        return tr_invalid(
            "the signature '%s' has no string input named 'inputs' to take examples; name another "
            "in signature_name, or use :predict",
            self->signature->key);
    const json_t *examples = json_object_get(self->request, "examples");
    *count = (int64_t)json_array_size(examples);
    if (*count == 0) return tr_invalid("'examples' must be a list that is not empty");
    tr_tensor *batch;
    TR_TRY(tr_tensor_new(TR_STRING, &TR_SHAPE(*count), &batch));
    tr_vec_push(&self->feeds, (tr_named_tensor){input->name, batch});
    tr_strings_begin();
    TR_TRY(tr_strings_end(pack_examples(json_object_get(self->request, "context"), examples, batch)));
    return tr_version_run(self->version, self->signature, &self->feeds, &self->outputs);
}

/* ---- The answers ---- */

static tr_status *put_element(tr_text *answer, const tr_tensor *tensor, int64_t index, const char *absent) {
    if (tensor) return tr_rest_put_part(answer, tensor, &TR_SCALAR, index, TR_VALUES_SERVED);
    tr_text_printf(answer, "%s", absent);
    return NULL;
}

tr_status *tr_rest_classify(tr_rest_exchange *self) {
    int64_t count;
    TR_TRY(run_examples(self, &count));
    const tr_tensor *classes = tr_named_tensor_find(&self->outputs, "classes");
    const tr_tensor *scores = tr_named_tensor_find(&self->outputs, "scores"),
                    *either = scores ? scores : classes;
    if (!either || either->shape.rank != 2 || either->shape.dims[0] != count ||
        (classes && !tr_shape_equal(&classes->shape, &either->shape)))
        return tr_invalid(
            "to classify, the signature '%s' must give 'classes', 'scores' or both, in one shape "
            "with a row for each example",
            self->signature->key);
    const int64_t width = either->shape.dims[1];
    tr_text_printf(self->answer, "{\"results\":[");
    for (int64_t row = 0; row < count; row++) {
        tr_text_printf(self->answer, row ? ",[" : "[");
        for (int64_t i = 0; i < width; i++) {
            tr_text_printf(self->answer, i ? ",[" : "[");
            TR_TRY(put_element(self->answer, classes, row * width + i, "\"\""));
            tr_text_printf(self->answer, ",");
            TR_TRY(put_element(self->answer, scores, row * width + i, "0.0"));
            tr_text_printf(self->answer, "]");
        }
        tr_text_printf(self->answer, "]");
    }
    tr_text_printf(self->answer, "]}");
    return NULL;
}

tr_status *tr_rest_regress(tr_rest_exchange *self) {
    int64_t count;
    TR_TRY(run_examples(self, &count));
    const tr_tensor *values = tr_named_tensor_find(&self->outputs, "outputs");
    if (!values || !(tr_shape_equal(&values->shape, &TR_SHAPE(count)) ||
                     tr_shape_equal(&values->shape, &TR_SHAPE(count, 1))))
        return tr_invalid(
            "to regress, the signature '%s' must give 'outputs', with one value for each example",
            self->signature->key);
    tr_text_printf(self->answer, "{\"results\":");
    TR_TRY(tr_rest_put_part(self->answer, values, &TR_SHAPE(count), 0, TR_VALUES_SERVED));
    tr_text_printf(self->answer, "}");
    return NULL;
}
