/* HistogramFixedWidth. Values past either end of the range count for the bin at that end. */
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

static tr_status *histogram_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    const double low = tr_double_at(call->in[1], 0), high = tr_double_at(call->in[1], 1);
    const double bins = (double)out->count, width = high / bins - low / bins;
    if (!(low < high)) return tr_invalid("value_range must rise");
    const tr_tensor *in = call->in[0];
    int64_t *counts = NULL;
    double values[256];
    TR_TRY(tr_scratch_zeros(call, out->count, sizeof *counts, &counts));
    for (int64_t done = 0; done < in->count; done += (int64_t)TR_COUNT(values)) {
        const int64_t piece = tr_min(in->count - done, TR_COUNT(values));
        tr_convert(TR_DOUBLE, values, in->dtype, tr_tensor_at(in, done), piece);
        for (int64_t i = 0; i < piece; i++) {
            if (isnan(values[i])) return tr_invalid("value %" PRId64 " is NaN", done + i);
            const double place = (values[i] - low) / width, raised = place > 0 ? place : 0;
            counts[(int64_t)(raised < bins - 1 ? raised : bins - 1)]++;
        }
    }
    tr_convert(out->dtype, out->data, TR_INT64, counts, out->count);
    return NULL;
}

static const tr_op ops[] = {
    {"HistogramFixedWidth", "values: T; value_range: T; nbins: int32", "out: dtype",
     "T: {int32, int64, float, double}; dtype: {int32, int64} = int32", TR_OP_TAKES_ANY_RANK,
     .shape = histogram_shape, .run = histogram_run},
};
TR_REGISTER_OPS(ops);
