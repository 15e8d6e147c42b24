/* Reversing and rolling along axes. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"

static tr_status *reversed_axes(const tr_tensor *axes, int rank, bool reversed[TR_MAX_RANK]) {
    const bool flags = axes->dtype == TR_BOOL;
    TR_TRY(tr_expect_vector(&axes->shape, &(int64_t){flags ? rank : TR_UNKNOWN_SIZE}, "the axes"));
    for (int64_t i = 0; i < axes->count; i++) {
        int axis = 0;
        TR_TRY(tr_resolve_axis(flags ? i : tr_int_at(axes, i), rank, &axis));
        if (reversed[axis]) return tr_invalid("axis %d is named twice", axis);
        reversed[axis] = !flags || tr_int_at(axes, i);
    }
    return NULL;
}

static tr_status *reverse_run(tr_call *call) {
    const tr_shape *shape = &call->in[0]->shape;
    if (shape->rank == 0) return tr_run_identity(call);
    bool reversed[TR_MAX_RANK] = {false};
    TR_TRY(reversed_axes(call->in[1], shape->rank, reversed));
    tr_region region;
    tr_region_of(shape, &region);
    for (int i = 0; i < shape->rank; i++)
        if (reversed[i]) tr_region_narrow(&region, i, shape->dims[i] - 1, shape->dims[i], -1);
    return tr_region_read(call->team, call->in[0], &region, shape, &call->out[0]);
}

typedef struct {
    int64_t time_axis, batch_axis;
} sequences;

static tr_status *sequences_prepare(const tr_node *node, void *params) {
    const sequences axes = {tr_attr_int(node, "seq_dim"), tr_attr_int(node, "batch_dim")};
    if (axes.time_axis < 0 || axes.batch_axis < 0 || axes.time_axis == axes.batch_axis)
        return tr_invalid("seq_dim and batch_dim must differ and not be negative, but are %" PRId64
                          " and %" PRId64,
                          axes.time_axis, axes.batch_axis);
    *(sequences *)params = axes;
    return NULL;
}

static tr_status *reverse_sequence_shape(tr_shapes *shapes) {
    const sequences *axes = shapes->params;
    tr_shape *shape = &shapes->out[0];
    *shape = *shapes->in[0];
    int axis = 0;
    TR_TRY(tr_resolve_axis(axes->time_axis, shape->rank, &axis));
    TR_TRY(tr_resolve_axis(axes->batch_axis, shape->rank, &axis));
    return tr_expect_vector(shapes->in[1], &shape->dims[axis], "seq_lengths");
}

static tr_status *reverse_sequence_run(tr_call *call) {
    const sequences *axes = call->params;
    const int time_axis = (int)axes->time_axis;
    const tr_tensor *input = call->in[0], *lengths = call->in[1];
    const int64_t steps = input->shape.dims[time_axis];
    for (int64_t i = 0; i < lengths->count; i++) {
        const int64_t length = tr_int_at(lengths, i);
        if (length < 0 || length > steps)
            return tr_invalid("seq_lengths holds %" PRId64 ", which is not in [0, %" PRId64 "]", length,
                              steps);
        tr_region sequence;
        tr_region_of(&input->shape, &sequence);
        tr_region_narrow(&sequence, (int)axes->batch_axis, i, 1, 1);
        const tr_region head = tr_region_part(&sequence, time_axis, 0, length, 1);
        const tr_region backwards = tr_region_part(&sequence, time_axis, length - 1, length, -1);
        const tr_region tail = tr_region_part(&sequence, time_axis, length, steps - length, 1);
        tr_region_copy(call->team, call->out[0], &head, input, &backwards);
        tr_region_copy(call->team, call->out[0], &tail, input, &tail);
    }
    return NULL;
}

static tr_status *roll_shape(tr_shapes *shapes) {
    shapes->out[0] = *shapes->in[0];
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], 1, "input"));
    TR_TRY(tr_expect_rank_at_most(shapes->in[1], 1, "shift"));
    return tr_status_wrap(tr_shape_merge(shapes->in[1], shapes->in[2], &(tr_shape){0}), "shift and axis");
}

/* Each shifted axis from `axis` on cuts the regions in two: what moves up, and what wraps around. */
static void roll_from(tr_call *call, const int64_t *shifts, int axis, const tr_region *to,
                      const tr_region *from) {
    while (axis < to->rank && shifts[axis] == 0) axis++;
    if (axis == to->rank) {
        tr_region_copy(call->team, call->out[0], to, call->in[0], from);
        return;
    }
    const int64_t wrapped = shifts[axis], moved = to->sizes[axis] - wrapped;
    tr_region to_part = tr_region_part(to, axis, wrapped, moved, 1);
    tr_region from_part = tr_region_part(from, axis, 0, moved, 1);
    roll_from(call, shifts, axis + 1, &to_part, &from_part);
    to_part = tr_region_part(to, axis, 0, wrapped, 1);
    from_part = tr_region_part(from, axis, moved, wrapped, 1);
    roll_from(call, shifts, axis + 1, &to_part, &from_part);
}

static tr_status *roll_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    int64_t shifts[TR_MAX_RANK] = {0};
    for (int64_t i = 0; i < call->in[1]->count; i++) {
        int axis = 0;
        TR_TRY(tr_resolve_axis(tr_int_at(call->in[2], i), input->shape.rank, &axis));
        const int64_t size = input->count ? input->shape.dims[axis] : 1;
        shifts[axis] = (shifts[axis] + tr_int_at(call->in[1], i) % size + size) % size;
    }
    tr_region whole;
    tr_region_of(&input->shape, &whole);
    roll_from(call, shifts, 0, &whole, &whole);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Reverse",
     .inputs = "tensor: T; dims: bool",
     .outputs = "output: T",
     .attrs = "T: type",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = tr_shape_of_first_input,
     .run = reverse_run},
    {.name = "ReverseV2",
     .inputs = "tensor: T; axis: Tidx",
     .outputs = "output: T",
     .attrs = "Tidx: {int32, int64} = int32; T: type",
     .flags = TR_OP_MOVES_FIRST | TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = tr_shape_of_first_input,
     .run = reverse_run},
    {.name = "ReverseSequence",
     .inputs = "input: T; seq_lengths: Tlen",
     .outputs = "output: T",
     .attrs = "seq_dim: int; batch_dim: int = 0; T: type; Tlen: {int32, int64} = int64",
     .params_size = sizeof(sequences),
     .prepare = sequences_prepare,
     .shape = reverse_sequence_shape,
     .run = reverse_sequence_run},
    {.name = "Roll",
     .inputs = "input: T; shift: Tshift; axis: Taxis",
     .outputs = "output: T",
     .attrs = "T: type; Tshift: {int32, int64}; Taxis: {int32, int64}",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = roll_shape,
     .run = roll_run},
};
TR_REGISTER_OPS(ops);
