#include "graph/ops/math/elementwise.h"

#include "base/convert.h"

enum {
    SCAN_BLOCK = 256,
};

tr_status *tr_prepare_elementwise(const tr_node *node, void *params) {
    const tr_operation *operation = node->op->detail;
    tr_inner_loop *loop = params;
    *loop = tr_pick_loop(operation, node->input_types[0], node->output_types[0]);
    if (operation->attribute) loop->parameter = tr_attr_float(node, operation->attribute);
    return NULL;
}

tr_status *tr_make_output_in_place(tr_call *call, const tr_shape *shape) {
    const tr_dtype dtype = tr_output_type(call, 0);
    for (int i = 0; i < call->input_count && tr_dtype_is_plain(dtype); i++) {
        const tr_tensor *input = call->in[i];
        if (input->dtype != dtype || !tr_may_overwrite(call, i) || !tr_shape_equal(&input->shape, shape))
            continue;
        call->out[0] = tr_tensor_retain(input);
        return NULL;
    }
    return tr_make_output(call, 0, shape);
}

static void apply_unary(const void *loop, void *out, const tr_strip *operands, int64_t count) {
    tr_unary_apply(loop, out, operands[0].data, count);
}

void tr_map_unary(tr_team team, const tr_inner_loop *loop, tr_tensor *out, const tr_tensor *in) {
    tr_map(team, out, in, apply_unary, loop, loop->cost);
}

tr_status *tr_run_unary(tr_call *call) {
    const tr_inner_loop *loop = call->params;
    const tr_tensor *x = call->in[0];
    if (!loop->unary) return tr_unsupported_type(x->dtype);
    if (loop->in_place && tr_may_overwrite(call, 0))
        call->out[0] = tr_tensor_retain(x);
    else
        TR_TRY(tr_make_output(call, 0, &x->shape));
    tr_map_unary(call->team, loop, call->out[0], x);
    return NULL;
}

tr_status *tr_check_right_operand(const tr_operation *operation, const tr_tensor *right) {
    const bool nonzero = operation->needs == TR_NONZERO_RIGHT;
    const bool positive = operation->needs == TR_POSITIVE_RIGHT && tr_kind_of(right->dtype) == TR_KIND_SIGNED;
    if (!positive && !(nonzero && tr_dtype_is_integer(right->dtype))) return NULL;
    for (int64_t done = 0; done < right->count; done += SCAN_BLOCK) {
        int64_t values[SCAN_BLOCK];
        const int64_t piece = tr_min(SCAN_BLOCK, right->count - done);
        tr_convert(TR_INT64, values, right->dtype, tr_tensor_at(right, done), piece);
        for (int64_t i = 0; i < piece; i++) {
            if (nonzero && values[i] == 0) return tr_invalid("an integer is divided by zero");
            if (positive && values[i] < 0)
                return tr_invalid("an integer is raised to the negative power %" PRId64, values[i]);
        }
    }
    return NULL;
}

static __attribute__((noinline)) tr_status *run_broadcast(tr_call *call) {
    const tr_inner_loop *loop = call->params;
    const tr_operation *operation = call->node->op->detail;
    const tr_tensor *x = call->in[0], *y = call->in[1];
    if (!loop->binary) return tr_unsupported_type(x->dtype);
    tr_shape shape;
    if (operation->needs == TR_SAME_SHAPES)
        TR_TRY(tr_shape_merge(&x->shape, &y->shape, &shape));
    else
        TR_TRY(tr_shape_broadcast(&x->shape, &y->shape, &shape));
    if (x->count > 0) TR_TRY(tr_check_right_operand(operation, y));
    TR_TRY(tr_make_output_in_place(call, &shape));
    tr_broadcast_binary(call->team, loop, call->out[0], x, y);
    return NULL;
}

tr_tensor *tr_unary_shortcut(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    (void)y;
    const tr_inner_loop *loop = params;
    if (!loop->direct || x->count > TR_FEW_ELEMENTS) return NULL;
    const bool reuses = loop->in_place && spare && tr_tensor_is_unique(x);
    tr_tensor *out = reuses ? x : tr_small_tensor_like(x, loop->out_type);
    loop->unary(out->data, x->data, x->count, loop->parameter);
    return out;
}

tr_tensor *tr_binary_shortcut(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    const tr_inner_loop *loop = params;
    const tr_small_pair pair = tr_small_pair_of(x, y, loop->in_place ? spare : 0, TR_FEW_ELEMENTS);
    if (!pair.whole || !loop->direct || loop->checks || !tr_dtype_is_plain(loop->out_type)) return NULL;
    tr_tensor *out = pair.free ? pair.free : tr_small_tensor_like(pair.whole, loop->out_type);
    loop->binary(out->data, (tr_strip){x->data, pair.x_is_whole}, (tr_strip){y->data, pair.y_is_whole},
                 out->count, loop->parameter);
    return out;
}

tr_status *tr_run_binary(tr_call *call) {
    tr_tensor *out = tr_binary_shortcut(call->params, call->in[0], call->in[1], call->spare);
    if (!out) return run_broadcast(call);
    call->out[0] = out == call->in[0] || out == call->in[1] ? tr_tensor_retain(out) : out;
    return NULL;
}
