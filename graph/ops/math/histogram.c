/* HistogramFixedWidth. Values past either end of the range count for the bin at that end. */
#include "base/clones.h"
#include "base/convert.h"
#include "graph/ops/array/sizes.h"

#include <math.h>

static tr_status *histogram_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_vector(shapes->in[1], &(int64_t){2}, "value_range"));
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "nbins"));
    const int64_t bins = shapes->values[2] ? tr_int_at(shapes->values[2], 0) : TR_UNKNOWN_SIZE;
    shapes->out[0] = TR_SHAPE(bins);
    return shapes->values[2] && bins <= 0 ? tr_invalid("nbins must be positive") : NULL;
}

/* The values are cut into parts, and each part has bins of its own, and one more for NaNs. */
typedef struct {
    const tr_tensor *values;
    double low, width;
    int64_t bins, part_size;
    int64_t *counts;
} histogram;

TR_CLONED static void count_parts(void *context, int64_t begin, int64_t end) {
    const histogram job = *(const histogram *)context;
    const double last_bin = (double)job.bins - 1;
    for (int64_t part = begin; part < end; part++) {
        int64_t *counts = job.counts + part * (job.bins + 1);
        const int64_t last = tr_min((part + 1) * job.part_size, job.values->count);
        double values[256];
        int32_t bins[TR_COUNT(values)];
        for (int64_t done = part * job.part_size; done < last; done += (int64_t)TR_COUNT(values)) {
            const int64_t piece = tr_min(last - done, TR_COUNT(values));
            tr_convert(TR_DOUBLE, values, job.values->dtype, tr_tensor_at(job.values, done), piece);
            for (int64_t i = 0; i < piece; i++) {
                const double place = (values[i] - job.low) / job.width, raised = place > 0 ? place : 0;
                bins[i] = (int32_t)(isnan(values[i]) ? last_bin + 1 : raised < last_bin ? raised : last_bin);
            }
            for (int64_t i = 0; i < piece; i++) counts[bins[i]]++;
        }
    }
}

static tr_status *histogram_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    const double low = tr_double_at(call->in[1], 0), high = tr_double_at(call->in[1], 1);
    if (!(low < high)) return tr_invalid("value_range must rise");
    const int64_t count = call->in[0]->count, bins = out->count;
    const int64_t parts = tr_max(1, tr_min(call->team.threads, count / bins / 16));
    histogram job = {call->in[0], low, high / (double)bins - low / (double)bins, bins,
                     tr_ceil_div(count, parts)};
    TR_TRY(tr_scratch_zeros(call, parts * (bins + 1), sizeof *job.counts, &job.counts));
    tr_parallel_for(call->team, parts, 4 * job.part_size, count_parts, &job);
    for (int64_t part = 1; part < parts; part++)
        for (int64_t i = 0; i <= bins; i++) job.counts[i] += job.counts[part * (bins + 1) + i];
    for (int64_t i = 0; job.counts[bins]; i++)
        if (isnan(tr_double_at(job.values, i))) return tr_invalid("value %" PRId64 " is NaN", i);
    tr_convert(out->dtype, out->data, TR_INT64, job.counts, bins);
    return NULL;
}

static const tr_op ops[] = {
    {"HistogramFixedWidth", "values: T; value_range: T; nbins: int32", "out: dtype",
     "T: {int32, int64, float, double}; dtype: {int32, int64} = int32", TR_OP_TAKES_ANY_RANK,
     .shape = histogram_shape, .run = histogram_run},
};
TR_REGISTER_OPS(ops);
