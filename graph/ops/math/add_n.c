/* The sum of any number of tensors. */
#include "graph/ops/math/elementwise.h"
#include "graph/ops/roles.h"
#include "graph/ops/variant.h"

enum {
    BLOCK = 2048 /* elements of the sum, which stay in the cache while every term is added */
};

static void add_blocks(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    for (int64_t at = begin * BLOCK; at < end * BLOCK; at += BLOCK) {
        const int64_t count = tr_min(BLOCK, call->out[0]->count - at);
        void *sum = tr_tensor_at(call->out[0], at);
        for (int i = 1; i < call->input_count; i++)
            tr_binary_apply(call->params, sum, (tr_strip){i == 1 ? tr_tensor_at(call->in[0], at) : sum, 1},
                            (tr_strip){tr_tensor_at(call->in[i], at), 1}, count);
    }
}

static tr_status *add_variants(tr_call *call) {
    call->out[0] = tr_tensor_retain(call->in[0]);
    for (int i = 1; i < call->input_count; i++) {
        tr_tensor *sum = NULL;
        TR_TRY(tr_variant_add(call->out[0], call->in[i], &sum));
        tr_tensor_release(call->out[0]);
        call->out[0] = sum;
    }
    return NULL;
}

static tr_status *add_n_run(tr_call *call) {
    const tr_tensor *first = call->in[0];
    if (call->input_count == 1) return tr_run_identity(call);
    /* Only the first two terms are read before the sum is first written. */
    bool in_place = true;
    for (int i = 1; i < call->input_count; i++) {
        if (!tr_shape_equal(&first->shape, &call->in[i]->shape))
            return tr_invalid("term %d has shape %s, but the first %s", i,
                              tr_shape_text(&call->in[i]->shape).text, tr_shape_text(&first->shape).text);
        if (i > 1 && call->in[i] == first) in_place = false;
    }
    if (first->dtype == TR_VARIANT) return add_variants(call);
    if (in_place && tr_may_overwrite(call, 0))
        call->out[0] = tr_tensor_retain(first);
    else
        TR_TRY(tr_make_output(call, 0, &first->shape));
    tr_parallel_for(call->team, tr_ceil_div(first->count, BLOCK), (int64_t)call->input_count * BLOCK / 4,
                    add_blocks, call);
    return NULL;
}

static const tr_op ops[] = {
    {"AddN", "inputs: N * T", "sum: T", "N: int >= 1; T: {numbertype, variant}",
     TR_ELEMENTWISE(tr_addition, tr_shape_of_equal_inputs, add_n_run), .role = TR_ROLE_SUM},
};
TR_REGISTER_OPS(ops);
