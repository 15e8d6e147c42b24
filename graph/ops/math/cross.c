/* Cross: the vector product along the last axis. */
#include "graph/ops/math/define.h"

static tr_status *cross_shape(tr_shapes *shapes) {
    TR_TRY(tr_shape_of_equal_inputs(shapes));
    TR_TRY(tr_expect_rank_at_least(&shapes->out[0], 1, "the inputs"));
    return tr_merge_size(&(int64_t){3}, tr_size_at(&shapes->out[0], -1), "the lengths of the vectors");
}

#define EACH_VECTOR(type)                                                                                    \
    for (int64_t at = 0; at < out->count; at += 3) {                                                         \
        const type *a = (const type *)call->in[0]->data + at, *b = (const type *)call->in[1]->data + at;     \
        for (int i = 0; i < 3; i++)                                                                          \
            ((type *)out->data)[at + i] = a[(i + 1) % 3] * b[(i + 2) % 3] - a[(i + 2) % 3] * b[(i + 1) % 3]; \
    }                                                                                                        \
    return NULL

static tr_status *cross_wide(tr_call *call) {
    const tr_tensor *out = call->out[0];
    switch (out->dtype) {
    case TR_FLOAT: EACH_VECTOR(float);
    case TR_DOUBLE: EACH_VECTOR(double);
    default: EACH_VECTOR(uint64_t);
    }
}

static tr_status *cross_run(tr_call *call) {
    const tr_dtype dtype = call->in[0]->dtype;
    return tr_run_widened(call, dtype, tr_dtype_is_integer(dtype) ? TR_UINT64 : tr_arithmetic_type(dtype),
                          cross_wide);
}

static const tr_op ops[] = {
    {"Cross", "a: T; b: T", "product: T", "T: realnumbertype", TR_OP_TAKES_ANY_RANK, .shape = cross_shape,
     .run = cross_run},
};
TR_REGISTER_OPS(ops);
