/* Serialized Summary messages, for TensorBoard. They are written field by field, as a tag may hold any bytes
 * and a merged value may be of a kind that we have no schema for. */
#include "graph/ops/summaries/summary.h"

#include "base/number.h"
#include "base/table.h"
#include "graph/ops/strings/elements.h"
#include "proto/message.h"
#include "proto/schema/event.pb-c.h"
#include "proto/tensor_proto.h"

#include <float.h>
#include <math.h>

enum {
    VALUE = 1 /* the field of a Summary */
};

enum {
    POSITIVE_BUCKETS = 775,
    BUCKETS = 2 * POSITIVE_BUCKETS + 1
};

tr_status *tr_summary_add(tr_text *summary, tr_bytes tag, const tr_wire_field *fields, int count) {
    tr_text value = {0};
    tr_status *status = tag.size ? tr_append_bytes_field(&value, TR_SUMMARY_TAG, tag) : NULL;
    for (int i = 0; i < count && !status; i++) {
        status = tr_text_reserve(&value, fields[i].payload.size);
        if (!status) tr_put_field(&value, &fields[i]);
    }
    if (!status) status = tr_append_bytes_field(summary, VALUE, tr_text_bytes(&value));
    tr_text_free(&value);
    return status;
}

tr_status *tr_summarise_scalars(tr_call *call, int first, tr_text *out) {
    const tr_tensor *tags = call->in[first], *values = call->in[first + 1];
    if (!tr_shape_equal(&tags->shape, &values->shape))
        return tr_invalid("tags have shape %s, but values %s", tr_shape_text(&tags->shape).text,
                          tr_shape_text(&values->shape).text);
    TR_TRY(tr_input_as(call, first + 1, TR_FLOAT, &values));
    for (int64_t i = 0; i < tags->count; i++) {
        tr_wire_field content = {TR_SUMMARY_NUMBER, PROTOBUF_C_WIRE_TYPE_32BIT};
        memcpy(&content.value, tr_tensor_at(values, i), sizeof(float));
        TR_TRY(tr_summary_add(out, tr_string_at(tags, i), &content, 1));
    }
    return NULL;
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

tr_status *tr_summarise_histogram(tr_call *call, int first, tr_text *out) {
    TR_TRY(tr_expect_rank(&call->in[first]->shape, 0, "tag"));
    Tensorflow__HistogramProto histogram = TENSORFLOW__HISTOGRAM_PROTO__INIT;
    histogram.min = DBL_MAX;
    histogram.max = -DBL_MAX;
    const tr_tensor *values = NULL;
    TR_TRY(tr_input_as(call, first + 1, TR_DOUBLE, &values));
    TR_TRY(tr_scratch(call, BUCKETS, sizeof(double), &histogram.bucket_limit));
    TR_TRY(tr_scratch_zeros(call, BUCKETS, sizeof(double), &histogram.bucket));
    set_limits(histogram.bucket_limit);
    for (int64_t i = 0; i < values->count; i++) {
        const double value = ((const double *)values->data)[i];
        if (!isfinite(value)) return tr_invalid("value %" PRId64 " is not finite", i);
        count_value(&histogram, value);
    }
    join_empty_buckets(&histogram);

    tr_text packed = {0};
    TR_TRY(tr_message_pack(&histogram, &packed));
    const tr_wire_field content = tr_message_field(TR_SUMMARY_HISTOGRAM, &packed);
    tr_status *status = tr_summary_add(out, tr_string_at(call->in[first], 0), &content, 1);
    tr_text_free(&packed);
    return status;
}

/* The tensor goes between the other two fields, of which one without a number is left out. */
static tr_status *add_tensor(tr_bytes tag, tr_wire_field before, const tr_tensor *tensor, tr_wire_field after,
                             tr_text *out) {
    tr_text packed = {0};
    TR_TRY(tr_tensor_pack(tensor, &packed));
    const tr_wire_field fields[] = {before, tr_message_field(TR_SUMMARY_TENSOR, &packed), after};
    tr_status *status = tr_summary_add(out, tag, fields + !before.number, 3 - !before.number - !after.number);
    tr_text_free(&packed);
    return status;
}

static tr_wire_field bytes_field(uint32_t number, tr_bytes payload) {
    return (tr_wire_field){number, PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED, .payload = payload};
}

tr_status *tr_summarise_tensor(const tr_tensor *tag, const tr_tensor *tensor, const tr_tensor *metadata,
                               tr_text *out) {
    const tr_wire_field none = {0};
    TR_TRY(tr_expect_rank(&tag->shape, 0, "tag"));
    if (metadata) TR_TRY(tr_expect_rank(&metadata->shape, 0, "the metadata"));
    return add_tensor(tr_string_at(tag, 0), none, tensor,
                      metadata ? bytes_field(TR_SUMMARY_METADATA, tr_string_at(metadata, 0)) : none, out);
}

static tr_status *summarise_tagged_tensor(tr_call *call, int first, tr_text *out) {
    return tr_summarise_tensor(call->in[first], call->in[first + 1], call->in[first + 2], out);
}

static tr_status *summarise_named_tensor(tr_call *call, int first, tr_text *out) {
    return add_tensor((tr_bytes){0}, bytes_field(TR_SUMMARY_NODE_NAME, tr_bytes_of(call->node->name)),
                      call->in[first], (tr_wire_field){0}, out);
}

static tr_status *merge_one(tr_bytes summary, tr_table *tags, tr_text *merged) {
    TR_TRY(tr_text_append(merged, summary));
    tr_wire_field value, part;
    while (summary.size) {
        if (!tr_take_field(&summary, &value)) return tr_invalid("an input is not a Summary");
        while (value.number == VALUE && value.type == PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED &&
               value.payload.size) {
            if (!tr_take_field(&value.payload, &part)) return tr_invalid("an input holds a malformed value");
            if (part.number != TR_SUMMARY_TAG || part.type != PROTOBUF_C_WIRE_TYPE_LENGTH_PREFIXED ||
                !part.payload.size)
                continue;
            if (tr_table_put(tags, part.payload, merged))
                return tr_invalid("two values have the tag '%.*s'", tr_quoted_size(part.payload),
                                  part.payload.data);
        }
    }
    return NULL;
}

static tr_status *merge(tr_call *call, int first, tr_text *out) {
    tr_table tags = {0};
    tr_status *status = NULL;
    for (int i = first; i < call->input_count; i++)
        for (int64_t j = 0; j < call->in[i]->count && !status; j++)
            status = merge_one(tr_string_at(call->in[i], j), &tags, out);
    tr_table_free(&tags);
    return status;
}

static tr_status *summary_run(tr_call *call) {
    tr_text summary = {0};
    tr_status *status = ((const tr_summariser *)call->node->op->detail)->summarise(call, 0, &summary);
    return tr_string_take_text(tr_strings(call->out[0]), &summary, status);
}

#define SUMMARY_OP(inputs, attrs, summarise)                                                                 \
    inputs, "summary: string", attrs, TR_OP_TAKES_ANY_RANK,                                                  \
        .shape = tr_shape_of_scalars, .run = summary_run, .detail = &(const tr_summariser) {                 \
        summarise                                                                                            \
    }
#define SOUNDS "tag: string; tensor: float"

static const tr_op ops[] = {
    {"ScalarSummary", SUMMARY_OP("tags: string; values: T", "T: realnumbertype", tr_summarise_scalars)},
    {"HistogramSummary",
     SUMMARY_OP("tag: string; values: T", "T: realnumbertype = float", tr_summarise_histogram)},
    {"ImageSummary",
     SUMMARY_OP(
         "tag: string; tensor: T",
         "max_images: int >= 1 = 3; T: {uint8, float, half, double} = float; bad_color: tensor = dtype: "
         "DT_UINT8 tensor_shape { dim { size: 4 } } int_val: 255 int_val: 0 int_val: 0 int_val: 255",
         tr_summarise_images)},
    {"AudioSummary", SUMMARY_OP(SOUNDS, "sample_rate: float; max_outputs: int >= 1 = 3", tr_summarise_audio)},
    {"AudioSummaryV2",
     SUMMARY_OP(SOUNDS "; sample_rate: float", "max_outputs: int >= 1 = 3", tr_summarise_audio)},
    {"TensorSummary",
     SUMMARY_OP("tensor: T",
                "T: type; description: string = ''; labels: list(string) = []; display_name: string = ''",
                summarise_named_tensor)},
    {"TensorSummaryV2", SUMMARY_OP("tag: string; tensor: T; serialized_summary_metadata: string", "T: type",
                                   summarise_tagged_tensor)},
    {"MergeSummary", SUMMARY_OP("inputs: N * string", "N: int >= 1", merge)},
};
TR_REGISTER_OPS(ops);
