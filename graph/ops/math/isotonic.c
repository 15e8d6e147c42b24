/* IsotonicRegression: the nearest non-increasing sequence to each row, by pooling adjacent violators. */
#include "base/convert.h"
#include "graph/ops/op.h"

typedef struct {
    double sum;
    int64_t count;
} pool;

static double mean_of(pool of) {
    return of.sum / (double)of.count;
}

static tr_status *isotonic_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "input"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *isotonic_run(tr_call *call) {
    const tr_tensor *in = call->in[0];
    const int64_t length = tr_size_at(&in->shape, -1);
    tr_tensor *out = call->out[0];
    pool *pools = NULL;
    TR_TRY(tr_scratch(call, tr_min(length, in->count), sizeof *pools, &pools));
    for (int64_t at = 0; at < in->count;) {
        int64_t count = 0;
        for (int64_t i = at; i < at + length; i++) {
            pool next = {tr_double_at(in, i), 1};
            for (; count > 0 && mean_of(pools[count - 1]) < mean_of(next); count--)
                next = (pool){next.sum + pools[count - 1].sum, next.count + pools[count - 1].count};
            pools[count++] = next;
        }
        for (int32_t i = 0; i < count; at += pools[i++].count) {
            double mean = 0;
            tr_convert(out->dtype, &mean, TR_DOUBLE, &(double){mean_of(pools[i])}, 1);
            tr_fill_elements(out->dtype, tr_tensor_at(out, at), &mean, pools[i].count);
            tr_fill_elements(TR_INT32, tr_tensor_at(call->out[1], at), &i, pools[i].count);
        }
    }
    return NULL;
}

static const tr_op ops[] = {
    {"IsotonicRegression", "input: T", "output: output_dtype; segments: int32",
     "T: realnumbertype; output_dtype: {half, bfloat16, float, double} = float", TR_OP_TAKES_ANY_RANK,
     .shape = isotonic_shape, .run = isotonic_run},
};
TR_REGISTER_OPS(ops);
