#include "graph/ops/call.h"

#include "base/block.h"
#include "base/convert.h"
#include "base/shm_pool.h"
#include "graph/ops/kernel.h"
#include "graph/ops/resource.h"

/* Scratch memory and temporaries are all tensors. */
struct tr_call_extra {
    struct tr_call_extra *next;
    tr_tensor *tensor;
};

tr_status *tr_make_output(tr_call *call, int output, const tr_shape *shape) {
    tr_tensors_release(&call->out[output], 1);
    const bool crosses = tr_shm_pool_serves() && tr_attr_bool(call->node, TR_CROSSES);
    return (crosses ? tr_tensor_new_shared : tr_tensor_new)(tr_output_type(call, output), shape,
                                                            &call->out[output]);
}

tr_status *tr_reshape_output(tr_call *call, int output, const tr_tensor *input, const tr_shape *shape) {
    tr_tensors_release(&call->out[output], 1);
    if (tr_shape_equal(&input->shape, shape)) {
        call->out[output] = tr_tensor_retain(input);
        return NULL;
    }
    if (tr_shape_count(shape) != input->count)
        return tr_invalid("cannot reshape %s to %s", tr_shape_text(&input->shape).text,
                          tr_shape_text(shape).text);
    return tr_tensor_view(input, 0, shape, &call->out[output]);
}

tr_status *tr_output_from_input(tr_call *call, int output, int input) {
    tr_tensors_release(&call->out[output], 1);
    if (!tr_may_overwrite(call, input)) return tr_tensor_copy(call->in[input], &call->out[output]);
    call->out[output] = tr_tensor_retain(call->in[input]);
    return NULL;
}

tr_status *tr_call_shapes(const tr_call *call, tr_shape *out) {
    enum {
        FEW_INPUTS = 32
    };
    const tr_shape *few[FEW_INPUTS];
    const size_t bytes = (size_t)call->input_count * sizeof(const tr_shape *);
    const tr_shape **in = call->input_count <= FEW_INPUTS ? few : tr_allocated(tr_block_alloc(bytes));
    for (int i = 0; i < call->input_count; i++) in[i] = &call->in[i]->shape;
    for (int i = 0; i < call->output_count; i++) out[i].rank = TR_UNKNOWN_SIZE;
    tr_status *status = call->node->op->shape(&(tr_shapes){.node = call->node,
                                                           .params = call->params,
                                                           .input_count = call->input_count,
                                                           .output_count = call->output_count,
                                                           .in = in,
                                                           .values = (const tr_tensor *const *)call->in,
                                                           .out = out});
    if (in != few) tr_block_free(in, bytes);
    return status;
}

tr_status *tr_run_identity(tr_call *call) {
    call->out[0] = tr_tensor_retain(call->in[0]);
    return NULL;
}

tr_tensor *tr_identity_shortcut(const void *params, tr_tensor *x, tr_tensor *y, unsigned spare) {
    (void)params, (void)y;
    return spare & 1 ? x : tr_tensor_retain(x);
}

tr_status *tr_run_reshape(tr_call *call) {
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    return tr_reshape_output(call, 0, call->in[0], &shape);
}

tr_tensor *tr_hold(tr_call *call, tr_tensor *tensor) {
    struct tr_call_extra *extra = tr_allocated(tr_block_alloc(sizeof *extra));
    *extra = (struct tr_call_extra){call->extras, tensor};
    call->extras = extra;
    return tensor;
}

tr_status *tr_temporary(tr_call *call, tr_dtype dtype, const tr_shape *shape, tr_tensor **out) {
    TR_TRY(tr_tensor_new(dtype, shape, out));
    tr_hold(call, *out);
    return NULL;
}

tr_status *tr_scratch(tr_call *call, int64_t count, size_t size, void *out) {
    tr_tensor *bytes = NULL;
    TR_TRY(tr_temporary(call, TR_UINT8, &TR_SHAPE(count, (int64_t)size), &bytes));
    memcpy(out, &bytes->data, sizeof bytes->data);
    return NULL;
}

tr_status *tr_scratch_zeros(tr_call *call, int64_t count, size_t size, void *out) {
    TR_TRY(tr_scratch(call, count, size, out));
    memset(call->extras->tensor->data, 0, (size_t)count * size);
    return NULL;
}

tr_status *tr_input_as(tr_call *call, int input, tr_dtype dtype, const tr_tensor **out) {
    tr_tensor *converted = call->in[input];
    if (converted->dtype != dtype) {
        TR_TRY(tr_tensor_cast_with(call->team, call->in[input], dtype, &converted));
        tr_hold(call, converted);
    }
    *out = converted;
    return NULL;
}

static tr_status *widen_outputs(tr_call *call, tr_dtype narrow, tr_dtype wide) {
    for (int i = 0; i < call->output_count; i++) {
        if (!call->out[i] || call->out[i]->dtype != narrow) continue;
        const tr_shape shape = call->out[i]->shape;
        tr_tensors_release(&call->out[i], 1);
        TR_TRY(tr_tensor_new(wide, &shape, &call->out[i]));
    }
    return NULL;
}

static tr_status *narrow_outputs(tr_call *call, tr_dtype narrow) {
    for (int i = 0; i < call->output_count; i++) {
        if (!call->out[i] || tr_output_type(call, i) != narrow) continue;
        tr_tensor *wide = tr_hold(call, call->out[i]);
        call->out[i] = NULL;
        TR_TRY(tr_tensor_cast_with(call->team, wide, narrow, &call->out[i]));
    }
    return NULL;
}

tr_status *tr_run_widened(tr_call *call, tr_dtype narrow, tr_dtype wide, tr_stage_fn *run) {
    if (narrow == wide) return run(call);
    const tr_tensor **widened = NULL;
    TR_TRY(tr_scratch(call, call->input_count, sizeof(tr_tensor *), &widened));
    for (int i = 0; i < call->input_count; i++)
        TR_TRY(tr_input_as(call, i, call->in[i]->dtype == narrow ? wide : call->in[i]->dtype, &widened[i]));
    TR_TRY(widen_outputs(call, narrow, wide));
    tr_tensor *const *original = call->in;
    call->in = (tr_tensor *const *)widened;
    tr_status *status = run(call);
    call->in = original;
    return status ? status : narrow_outputs(call, narrow);
}

tr_status *tr_unsupported_type(tr_dtype dtype) {
    return tr_invalid("the op does not take %s", tr_dtype_name(dtype));
}

tr_status *tr_continue(tr_call *call, tr_site site, tr_stage_fn *next) {
    call->next = next;
    call->next_site = site;
    return NULL;
}

tr_status *tr_park(tr_call *call, const tr_wait *wait) {
    call->wait = wait;
    return NULL;
}

void tr_finish_parked(tr_call *parked, tr_status *status) {
    parked->wait = NULL;
    parked->outcome = status;
    parked->next_finished = parked->resources->finished;
    parked->resources->finished = parked;
}

void tr_call_clear(tr_call *call) {
    while (call->extras) {
        struct tr_call_extra *extra = call->extras;
        call->extras = extra->next;
        tr_tensor_release(extra->tensor);
        tr_block_free(extra, sizeof *extra);
    }
    tr_object_release(call->carry);
    call->carry = NULL;
    call->place = NULL;
    call->next = NULL;
}
