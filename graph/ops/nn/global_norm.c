/* The oldest batch normalisation, which is always given its statistics. */
#include "graph/ops/op.h"

#include <math.h>

enum {
    VALUES,
    MEAN,
    VARIANCE,
    OFFSET,
    SCALE
};

typedef struct {
    float epsilon;
    bool scales;
} global_norm;

static tr_status *global_prepare(const tr_node *node, void *params) {
    *(global_norm *)params = (global_norm){tr_attr_float(node, "variance_epsilon"),
                                           tr_attr_bool(node, "scale_after_normalization")};
    return NULL;
}

static tr_status *global_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[VALUES], 4, "t"));
    shapes->out[0] = *shapes->in[VALUES];
    for (int i = MEAN; i <= SCALE; i++) {
        TR_TRY(tr_expect_rank(shapes->in[i], 1, "each of m, v, beta and gamma"));
        TR_TRY(tr_merge_size(&shapes->out[0].dims[3], shapes->in[i]->dims[0], "the number of channels"));
    }
    return NULL;
}

static tr_status *normalize_doubles(tr_call *call) {
    const global_norm *how = call->params;
    const int64_t channels = call->in[MEAN]->count;
    const double *x = call->in[VALUES]->data, *mean = call->in[MEAN]->data,
                 *variance = call->in[VARIANCE]->data;
    const double *offset = call->in[OFFSET]->data, *scale = call->in[SCALE]->data;
    double *factor = NULL, *y = call->out[0]->data;
    TR_TRY(tr_scratch(call, channels, sizeof *factor, &factor));
    for (int64_t c = 0; c < channels; c++)
        factor[c] = (how->scales ? scale[c] : 1) / sqrt(variance[c] + how->epsilon);
    for (int64_t row = 0; row < call->out[0]->count; row += channels)
        for (int64_t c = 0; c < channels; c++) y[row + c] = (x[row + c] - mean[c]) * factor[c] + offset[c];
    return NULL;
}

static tr_status *global_run(tr_call *call) {
    return tr_run_widened(call, call->in[VALUES]->dtype, TR_DOUBLE, normalize_doubles);
}

static const tr_op ops[] = {
    {.name = "BatchNormWithGlobalNormalization",
     .inputs = "t: T; m: T; v: T; beta: T; gamma: T",
     .outputs = "result: T",
     .attrs = "T: {half, bfloat16, float, double}; variance_epsilon: float; scale_after_normalization: bool",
     .params_size = sizeof(global_norm),
     .prepare = global_prepare,
     .shape = global_shape,
     .run = global_run},
};
TR_REGISTER_OPS(ops);
