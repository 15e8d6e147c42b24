/* :classify and :regress, whose JSON features become serialised Examples. */
#include "cli/serve/examples.h"

#include "base/number.h"
#include "cli/serve/rest/rest.h"
#include "proto/wire.h"

/* ---- The request ---- */

/* The fields of Example and of the messages in it. */
enum {
    ONLY_FIELD = 1,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
    BYTES_LIST = 1,
    FLOAT_LIST = 2,
    INT64_LIST = 3,
};

/* Each text holds one message, which then becomes a field of the next. */
typedef struct {
    tr_json_reader *reader;
    tr_text list, feature, entry, features;
} example_reader;

/* As the JSON spells it: 1 is an integer, and 1.0 a float. One float makes a list of floats. */
static tr_dtype feature_type(tr_bytes json) {
    if (memchr(json.data, '"', json.size)) return TR_STRING;
    for (size_t i = 0; i < json.size; i++) {
        const char letter = json.data[i];
        const bool follows_digit = i > 0 && json.data[i - 1] >= '0' && json.data[i - 1] <= '9';
        if (letter == '.' || letter == 'N' || letter == 'I' || (follows_digit && (letter | ' ') == 'e'))
            return TR_FLOAT;
    }
    return TR_INT64;
}

static tr_status *pack_list(const tr_tensor *values, tr_text *scratch, tr_text *list) {
    enum {
        LONGEST_VARINT = 10
    };
    if (values->dtype == TR_FLOAT)
        return tr_append_bytes_field(list, ONLY_FIELD, (tr_bytes){values->data, tr_tensor_bytes(values)});
    for (int64_t i = 0; i < values->count; i++) {
        if (values->dtype == TR_STRING) {
            TR_TRY(tr_append_bytes_field(list, ONLY_FIELD, tr_string_at(values, i)));
        } else {
            TR_TRY(tr_text_reserve(scratch, LONGEST_VARINT));
            tr_put_varint(scratch, ((const uint64_t *)values->data)[i]);
        }
    }
    return values->dtype == TR_INT64 ? tr_append_bytes_field(list, ONLY_FIELD, tr_text_bytes(scratch)) : NULL;
}

/* An empty list is a feature of no kind, which parses as any. */
static tr_status *pack_feature(example_reader *self, tr_bytes name, const tr_tensor *values) {
    if (values->shape.rank > 1) return tr_invalid("expected a value, or a flat list of values");
    self->list.size = self->feature.size = self->entry.size = 0;
    TR_TRY(pack_list(values, &self->entry, &self->list));
    const uint32_t kind = values->dtype == TR_STRING  ? BYTES_LIST
                          : values->dtype == TR_FLOAT ? FLOAT_LIST
                                                      : INT64_LIST;
    if (values->count > 0) TR_TRY(tr_append_bytes_field(&self->feature, kind, tr_text_bytes(&self->list)));
    self->entry.size = 0;
    TR_TRY(tr_append_bytes_field(&self->entry, ENTRY_KEY, name));
    TR_TRY(tr_append_bytes_field(&self->entry, ENTRY_VALUE, tr_text_bytes(&self->feature)));
    return tr_append_bytes_field(&self->features, ONLY_FIELD, tr_text_bytes(&self->entry));
}

static tr_status *read_feature(void *context, tr_bytes name) {
    example_reader *self = context;
    tr_json_reader ahead = *self->reader;
    const int64_t most_elements = tr_json_measure(&ahead);
    const tr_dtype dtype = feature_type((tr_bytes){self->reader->at, (size_t)(ahead.at - self->reader->at)});
    tr_tensor *values = NULL;
    tr_status *err = tr_json_read_tensor(self->reader, dtype, most_elements, &values);
    if (!err) err = pack_feature(self, name, values);
    tr_tensor_release(values);
    return tr_status_wrap(err, "feature '%.*s'", tr_quoted_size(name), name.data);
}

static tr_status *pack_example(example_reader *self, tr_text *packed) {
    if (tr_json_peek(self->reader) != '{') return tr_invalid("expected an object of features");
    self->features.size = 0;
    TR_TRY(tr_json_each_member(self->reader, read_feature, self));
    return tr_append_bytes_field(packed, ONLY_FIELD, tr_text_bytes(&self->features));
}

static tr_status *pack_next_example(void *context, int64_t index, tr_text *packed) {
    example_reader *self = context;
    if (!tr_json_take(self->reader, index ? ',' : '[')) return tr_json_expected(self->reader, "','");
    return pack_example(self, packed);
}

static tr_status *feed_examples(tr_query *query, tr_json_reader *context, tr_json_reader *examples,
                                example_reader *self, tr_text *packed) {
    self->reader = context;
    if (context->at) TR_TRY(tr_status_wrap(pack_example(self, packed), "context"));
    if (context->at) TR_TRY(tr_json_finish(context));
    self->reader = examples;
    TR_TRY(tr_examples_feed(query, examples->at ? tr_json_count_items(*examples) : 0, packed,
                            pack_next_example, self));
    return tr_json_take(examples, ']') ? tr_json_finish(examples) : tr_json_expected(examples, "',' or ']'");
}

static tr_status *decode(tr_query *query, bool is_classification) {
    enum {
        COPIES = 6 /* of a value, on its way through the texts into the batch */
    };
    tr_rest_member members[] = {{"context"}, {"examples"}};
    const char *signature;
    TR_TRY(tr_rest_read_request(query, members, &signature));
    tr_examples_begin(query, 1);
    TR_TRY(tr_examples_add_task(query, signature, is_classification));
    const size_t elements = (size_t)(members[0].most_elements + members[1].most_elements);
    TR_TRY(tr_charge_add(&query->charge, COPIES * query->body.size + elements * sizeof(tr_string),
                         "the examples"));
    example_reader self = {0};
    tr_text packed = {0};
    tr_status *err = feed_examples(query, &members[0].reader, &members[1].reader, &self, &packed);
    tr_text *texts[] = {&self.list, &self.feature, &self.entry, &self.features, &packed};
    for (size_t i = 0; i < TR_COUNT(texts); i++) tr_text_free(texts[i]);
    return err;
}

static tr_status *decode_classification(tr_query *query) {
    return decode(query, true);
}

static tr_status *decode_regression(tr_query *query) {
    return decode(query, false);
}

/* ---- The answers ---- */

static tr_status *put_element(tr_query *query, const char *before, const tr_tensor *tensor, int64_t index,
                              const char *absent) {
    tr_rest_put(query, before);
    if (tensor) return tr_put_part(&query->answer, tensor, tensor->shape.rank, index, TR_VALUES_SERVED);
    tr_rest_put(query, absent);
    return NULL;
}

static tr_status *encode_classification(tr_query *query) {
    const int64_t count = ((const tr_example_tasks *)query->notes)->example_count;
    tr_classes result;
    TR_TRY(tr_examples_classes(query, query->signature, &result));
    TR_TRY(tr_rest_charge_answer(query, (size_t)result.width * sizeof "[,0.0]"));
    tr_rest_put(query, "{\"results\":[");
    for (int64_t row = 0; row < count; row++) {
        tr_rest_put(query, row ? ",[" : "[");
        for (int64_t i = 0; i < result.width; i++) {
            TR_TRY(put_element(query, i ? ",[" : "[", result.classes, row * result.width + i, "\"\""));
            TR_TRY(put_element(query, ",", result.scores, row * result.width + i, "0.0"));
            tr_rest_put(query, "]");
        }
        tr_rest_put(query, "]");
    }
    tr_rest_put(query, "]}\n");
    return NULL;
}

static tr_status *encode_regression(tr_query *query) {
    const tr_tensor *values;
    TR_TRY(tr_examples_values(query, query->signature, &values));
    TR_TRY(tr_rest_charge_answer(query, 0));
    tr_rest_put(query, "{\"results\":[");
    for (int64_t i = 0; i < values->count; i++) TR_TRY(put_element(query, i ? "," : "", values, i, ""));
    tr_rest_put(query, "]}\n");
    return NULL;
}

const tr_method tr_rest_classify = {"classify", .decode = decode_classification,
                                    .encode = encode_classification};
const tr_method tr_rest_regress = {"regress", .decode = decode_regression, .encode = encode_regression};
