#include "graph/ops/delegate.h"

#include "graph/ops/kernel.h"

typedef struct {
    tr_arena arena;
    tr_node node;
    tr_dtype types[2];
    tr_kernel kernel;
} stand_in;

static tr_status *prepare(const tr_node *node, const tr_delegate *step, int second, stand_in *out) {
    *out = (stand_in){.node = *node, .types = {step->dtype, node->input_types[second]}};
    out->node.op = tr_op_find(step->op);
    out->node.input_count = step->input_count;
    out->node.output_count = 1;
    out->node.input_types = out->node.output_types = out->types;
    if (step->extra.name) tr_attrs_set(&out->arena, &out->node.attrs, step->extra);
    return tr_kernel_prepare(&out->node, &out->arena, &out->kernel);
}

tr_status *tr_delegate_shape(const tr_shapes *shapes, const tr_delegate *step, int second, tr_shape *in_out) {
    const tr_shape first = *in_out;
    stand_in other;
    *in_out = TR_ANY_SHAPE;
    tr_status *err = prepare(shapes->node, step, second, &other);
    const bool ranks_are_known = first.rank >= 0 && shapes->in[second]->rank >= 0;
    if (!err && (ranks_are_known || other.node.op->flags & TR_OP_TAKES_ANY_RANK))
        err = other.node.op->shape(&(tr_shapes){.node = &other.node,
                                                .params = other.kernel.params,
                                                .input_count = step->input_count,
                                                .output_count = 1,
                                                .in = (const tr_shape *[]){&first, shapes->in[second]},
                                                .values = (const tr_tensor *[]){NULL, shapes->values[second]},
                                                .out = in_out});
    tr_arena_free(&other.arena);
    return err;
}

tr_status *tr_delegate_run(tr_call *call, const tr_delegate *step, int second, const tr_tensor **in_out) {
    tr_tensor *in[] = {(tr_tensor *)*in_out, call->in[second]}, *out = NULL;
    stand_in other;
    tr_status *err = prepare(call->node, step, second, &other);
    if (!err) err = tr_kernel_evaluate(&other.kernel, call->team, in, &out);
    if (!err) *in_out = tr_hold(call, out);
    tr_arena_free(&other.arena);
    return err;
}
