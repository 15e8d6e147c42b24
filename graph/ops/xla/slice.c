/* Boxes at places that a run decides, and padding. A box that would stick out is moved inside. */
#include "graph/ops/xla/slice.h"
#include "graph/ops/roles.h"

#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"

static tr_status *expect_one_per_axis(const tr_shapes *shapes, int first, int64_t *rank) {
    *rank = shapes->in[0]->rank;
    for (int i = first; i < shapes->input_count; i++)
        TR_TRY(tr_expect_vector(shapes->in[i], rank, "a list with a number for each axis"));
    return NULL;
}

static tr_status *expect_inside(const tr_shape *box, const tr_shape *shape) {
    for (int axis = 0; axis < box->rank && axis < shape->rank; axis++)
        if (shape->dims[axis] >= 0 && box->dims[axis] > shape->dims[axis])
            return tr_invalid("a part of shape %s does not fit in %s", tr_shape_text(box).text,
                              tr_shape_text(shape).text);
    return NULL;
}

static void find_box(const tr_shape *shape, const tr_shape *box, const tr_tensor *starts, tr_region *out) {
    int64_t corner[TR_MAX_RANK];
    for (int axis = 0; axis < shape->rank; axis++)
        corner[axis] = tr_max(0, tr_min(tr_int_at(starts, axis), shape->dims[axis] - box->dims[axis]));
    tr_region_inside(shape, box, corner, out);
}

static tr_status *slice_shape(tr_shapes *shapes) {
    int64_t rank = 0;
    TR_TRY(expect_one_per_axis(shapes, 1, &rank));
    TR_TRY(tr_input_as_shape(shapes, 2, shapes->out));
    TR_TRY(tr_assume_rank(shapes->out, rank));
    return expect_inside(shapes->out, shapes->in[0]);
}

static tr_status *slice_run(tr_call *call) {
    tr_shape box;
    tr_region region;
    TR_TRY(tr_call_shapes(call, &box));
    if (tr_shape_count(&box) == 0) return tr_make_output(call, 0, &box);
    find_box(&call->in[0]->shape, &box, call->in[1], &region);
    return tr_region_read(call->team, call->in[0], &region, &box, &call->out[0]);
}

static tr_status *update_shape(tr_shapes *shapes) {
    int64_t rank = 0;
    TR_TRY(expect_one_per_axis(shapes, 2, &rank));
    if (rank >= 0 && rank <= TR_MAX_RANK) TR_TRY(tr_expect_rank(shapes->in[1], (int)rank, "update"));
    shapes->out[0] = *shapes->in[0];
    return expect_inside(shapes->in[1], shapes->in[0]);
}

static tr_status *update_run(tr_call *call) {
    const tr_tensor *update = call->in[1];
    if (!update->count) return tr_run_identity(call);
    TR_TRY(tr_output_from_input(call, 0, 0));
    tr_region region;
    find_box(&call->out[0]->shape, &update->shape, call->in[2], &region);
    tr_region_copy(call->team, call->out[0], &region, update, NULL);
    return NULL;
}

void tr_xla_pad(tr_team team, tr_tensor *out, const tr_tensor *in, const tr_xla_window *windows,
                const void *element) {
    if (!out->count) return;
    tr_region to, from;
    tr_region_of(&out->shape, &to);
    tr_region_fill(team, out, &to, element);
    if (!in->count) return;
    tr_region_of(&in->shape, &from);
    for (int axis = 0; axis < in->shape.rank; axis++) {
        const tr_xla_window *window = &windows[axis];
        const int64_t first = tr_ceil_div(tr_max(-window->low, 0), window->spread);
        const int64_t kept =
            in->shape.dims[axis] - first - tr_ceil_div(tr_max(-window->high, 0), window->spread);
        if (kept <= 0) return;
        tr_region_narrow(&from, axis, first, kept, 1);
        tr_region_narrow(&to, axis, window->low + first * window->spread, kept, window->spread);
    }
    tr_region_copy(team, out, &to, in, &from);
}

/* The inputs are the low, high and interior paddings. */
static tr_xla_window padding_at(const tr_tensor *const *amounts, int axis) {
    return (tr_xla_window){.spread = tr_min(tr_int_at(amounts[2], axis), INT32_MAX) + 1,
                           .low = tr_int_at(amounts[0], axis),
                           .high = tr_int_at(amounts[1], axis)};
}

static tr_status *pad_shape(tr_shapes *shapes) {
    int64_t rank = 0;
    TR_TRY(expect_one_per_axis(shapes, 2, &rank));
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "padding_value"));
    TR_TRY(tr_assume_rank(shapes->out, rank));
    if (!shapes->values[2] || !shapes->values[3] || !shapes->values[4]) return NULL;
    for (int axis = 0; axis < shapes->in[0]->rank; axis++) {
        const tr_xla_window window = padding_at(shapes->values + 2, axis);
        TR_TRY(tr_padded_size(&window, shapes->in[0]->dims[axis], &shapes->out->dims[axis]));
    }
    return NULL;
}

static tr_status *pad_run(tr_call *call) {
    tr_xla_window windows[TR_MAX_RANK];
    for (int axis = 0; axis < call->in[0]->shape.rank; axis++)
        windows[axis] = padding_at((const tr_tensor *const *)call->in + 2, axis);
    tr_xla_pad(call->team, call->out[0], call->in[0], windows, call->in[1]->data);
    return NULL;
}

#define ATTRS "T: type; Tindices: {int32, int64}"

static const tr_op ops[] = {
    {.name = "XlaDynamicSlice",
     .inputs = "input: T; start_indices: Tindices; size_indices: Tindices",
     .outputs = "output: T",
     .attrs = ATTRS,
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = slice_shape,
     .run = slice_run},
    {.name = "XlaDynamicUpdateSlice",
     .inputs = "input: T; update: T; indices: Tindices",
     .outputs = "output: T",
     .attrs = ATTRS,
     .flags = TR_OP_MAKES_OUTPUTS | TR_OP_TAKES_ANY_RANK,
     .shape = update_shape,
     .run = update_run,
     .role = TR_ROLE_UPDATE_SLICE},
    {.name = "XlaPad",
     .inputs = "input: T; padding_value: T; padding_low: Tindices; padding_high: Tindices; "
               "padding_interior: Tindices",
     .outputs = "output: T",
     .attrs = ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = pad_shape,
     .run = pad_run},
};
TR_REGISTER_OPS(ops);
