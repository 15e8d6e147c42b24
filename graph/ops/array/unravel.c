/* UnravelIndex: from places in a flattened tensor to coordinates. */
#include "graph/ops/array/sizes.h"

static tr_status *unravel_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank_at_most(shapes->in[0], 1, "indices"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "dims"));
    shapes->out[0] = *shapes->in[1];
    return tr_shape_extend(&shapes->out[0], shapes->in[0], 0, shapes->in[0]->rank);
}

static tr_status *unravel_run(tr_call *call) {
    const tr_tensor *indices = call->in[0], *dims = call->in[1];
    for (int64_t axis = 0; axis < dims->count; axis++)
        if (tr_int_at(dims, axis) <= 0) return tr_invalid("dimension %" PRId64 " is not positive", axis);
    for (int64_t i = 0; i < indices->count; i++) {
        int64_t rest = tr_int_at(indices, i);
        for (int64_t axis = dims->count - 1; axis >= 0 && rest >= 0; rest /= tr_int_at(dims, axis--))
            tr_set_index(call->out[0], axis * indices->count + i, rest % tr_int_at(dims, axis));
        if (rest != 0) return tr_invalid("index %" PRId64 " is out of range", tr_int_at(indices, i));
    }
    return NULL;
}

static const tr_op ops[] = {
    {"UnravelIndex", "indices: Tidx; dims: Tidx", "output: Tidx", "Tidx: {int32, int64} = int32",
     .shape = unravel_shape, .run = unravel_run},
};
TR_REGISTER_OPS(ops);
