/* Serialized Summary messages, for TensorBoard. They are written field by field, as a tag may hold any bytes
 * and a merged value may be of a kind that we have no schema for. */
#include "base/number.h"
#include "base/table.h"
#include "graph/ops/strings/elements.h"
#include "proto/message.h"
#include "proto/schema/event.pb-c.h"
#include "proto/wire.h"

#include <float.h>
#include <math.h>

/* Field numbers: of a Summary, and of its values. */
enum {
    VALUE = 1,
    TAG = 1,
    SIMPLE_VALUE = 2,
    HISTOGRAM = 5
};

enum {
    POSITIVE_BUCKETS = 775,
    BUCKETS = 2 * POSITIVE_BUCKETS + 1
};

static void add_value(tr_text *summary, tr_bytes tag, const tr_wire_field *content) {
    tr_text value = {0};
    if (tag.size) tr_put_bytes_field(&value, TAG, tag);
    tr_put_field(&value, content);
    tr_put_bytes_field(summary, VALUE, tr_text_bytes(&value));
    tr_text_free(&value);
}

static tr_status *scalar_run(tr_call *call) {
    const tr_tensor *tags = call->in[0], *values = call->in[1];
    if (!tr_shape_equal(&tags->shape, &values->shape))
        return tr_invalid("tags have shape %s, but values %s", tr_shape_text(&tags->shape).text,
                          tr_shape_text(&values->shape).text);
    TR_TRY(tr_input_as(call, 1, TR_FLOAT, &values));
    tr_text summary = {0};
    for (int64_t i = 0; i < tags->count; i++) {
        tr_wire_field content = {SIMPLE_VALUE, PROTOBUF_C_WIRE_TYPE_32BIT};
        memcpy(&content.value, tr_tensor_at(values, i), sizeof(float));
        add_value(&summary, tr_string_at(tags, i), &content);
    }
    return tr_string_take_text(tr_strings(call->out[0]), &summary, NULL);
}

/* The buckets' upper limits grow by a tenth from 1e-12 to 1e20, on both sides of zero. */
static void set_limits(double limits[BUCKETS]) {
    double limit = 1e-12;
    limits[POSITIVE_BUCKETS] = 0;
    for (int i = 1; i <= POSITIVE_BUCKETS; i++) {
        limits[POSITIVE_BUCKETS + i] = i < POSITIVE_BUCKETS ? limit : DBL_MAX;
        limits[POSITIVE_BUCKETS - i] = -limits[POSITIVE_BUCKETS + i];
        limit *= 1.1;
    }
}

static void count_value(Tensorflow__HistogramProto *histogram, double value) {
    int low = 0, high = BUCKETS - 1;
    while (low < high) {
        const int middle = (low + high) / 2;
        if (value < histogram->bucket_limit[middle])
            high = middle;
        else
            low = middle + 1;
    }
    histogram->bucket[low]++;
    histogram->min = fmin(histogram->min, value);
    histogram->max = fmax(histogram->max, value);
    histogram->num++;
    histogram->sum += value;
    histogram->sum_squares += value * value;
}

static void join_empty_buckets(Tensorflow__HistogramProto *histogram) {
    size_t kept = 0;
    for (int i = 0; i < BUCKETS; i++) {
        if (i + 1 < BUCKETS && histogram->bucket[i] == 0 && histogram->bucket[i + 1] == 0) continue;
        histogram->bucket_limit[kept] = histogram->bucket_limit[i];
        histogram->bucket[kept++] = histogram->bucket[i];
    }
    histogram->n_bucket = histogram->n_bucket_limit = kept;
}

static tr_status *histogram_run(tr_call *call) {
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 0, "tag"));
    Tensorflow__HistogramProto histogram = TENSORFLOW__HISTOGRAM_PROTO__INIT;
    histogram.min = DBL_MAX;
    histogram.max = -DBL_MAX;
    const tr_tensor *values = NULL;
    TR_TRY(tr_input_as(call, 1, TR_DOUBLE, &values));
    TR_TRY(tr_scratch(call, BUCKETS, sizeof(double), &histogram.bucket_limit));
    TR_TRY(tr_scratch_zeros(call, BUCKETS, sizeof(double), &histogram.bucket));
    set_limits(histogram.bucket_limit);
    for (int64_t i = 0; i < values->count; i++) {
        const double value = ((const double *)values->data)[i];
        if (!isfinite(value)) return tr_invalid("value %" PRId64 " is not finite", i);
        count_value(&histogram, value);
    }
    join_empty_buckets(&histogram);

    tr_text packed = {0}, summary = {0};
    TR_TRY(tr_message_pack(&histogram, &packed));
    add_value(
        &summary, tr_string_at(call->in[0], 0),
        &(tr_wire_field){HISTOGRAM, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, .payload = tr_text_bytes(&packed)});
    tr_text_free(&packed);
    return tr_string_take_text(tr_strings(call->out[0]), &summary, NULL);
}

static tr_status *merge_one(tr_bytes summary, tr_table *tags, tr_text *merged) {
    TR_TRY(tr_text_append(merged, summary));
    tr_wire_field value, part;
    while (summary.size) {
        if (!tr_take_field(&summary, &value)) return tr_invalid("an input is not a Summary");
        while (value.number == VALUE && value.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
               value.payload.size) {
            if (!tr_take_field(&value.payload, &part)) return tr_invalid("an input holds a malformed value");
            if (part.number != TAG || part.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED || !part.payload.size)
                continue;
            if (tr_table_put(tags, part.payload, merged))
                return tr_invalid("two values have the tag '%.*s'", tr_quoted_size(part.payload),
                                  part.payload.data);
        }
    }
    return NULL;
}

static tr_status *merge_run(tr_call *call) {
    tr_table tags = {0};
    tr_text merged = {0};
    tr_status *status = NULL;
    for (int i = 0; i < call->input_count; i++)
        for (int64_t j = 0; j < call->in[i]->count && !status; j++)
            status = merge_one(tr_string_at(call->in[i], j), &tags, &merged);
    tr_table_free(&tags);
    return tr_string_take_text(tr_strings(call->out[0]), &merged, status);
}

#define SUMMARY_OP .outputs = "summary: string", .flags = TR_OP_TAKES_ANY_RANK, .shape = tr_shape_of_scalars

static const tr_op ops[] = {
    {.name = "ScalarSummary",
     .inputs = "tags: string; values: T",
     .attrs = "T: realnumbertype",
     SUMMARY_OP,
     .run = scalar_run},
    {.name = "HistogramSummary",
     .inputs = "tag: string; values: T",
     .attrs = "T: realnumbertype = float",
     SUMMARY_OP,
     .run = histogram_run},
    {.name = "MergeSummary",
     .inputs = "inputs: N * string",
     .attrs = "N: int >= 1",
     SUMMARY_OP,
     .run = merge_run},
};
TR_REGISTER_OPS(ops);
