#include "graph/ops/array/pad.h"

#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/math/loops.h"
#include "graph/ops/roles.h"

enum {
    CONSTANT,
    MIRROR,
    MIRROR_GRADIENT,
};

typedef struct {
    int64_t skipped; /* places at the edge that a mirror does not repeat */
} mirror;

/* Extends a region that starts `before` places along an axis to all of that axis. */
static void widen(tr_region *region, int axis, int64_t before, int64_t size) {
    tr_region_narrow(region, axis, -before, size, 1);
}

static void fill_margin(tr_team team, tr_tensor *to, const tr_region *done, int axis, int64_t begin,
                        int64_t size, const void *element) {
    if (size == 0) return;
    const tr_region margin = tr_region_part(done, axis, begin, size, 1);
    tr_region_fill(team, to, &margin, element);
}

void tr_pad(tr_team team, tr_tensor *to, const tr_tensor *from, const int64_t *before, const void *element) {
    tr_region done;
    tr_region_inside(&to->shape, &from->shape, before, &done);
    tr_region_copy(team, to, &done, from, NULL);
    for (int axis = done.rank - 1; axis >= 0; axis--) {
        const int64_t size = to->shape.dims[axis], end = before[axis] + from->shape.dims[axis];
        widen(&done, axis, before[axis], size);
        fill_margin(team, to, &done, axis, 0, before[axis], element);
        fill_margin(team, to, &done, axis, end, size - end, element);
    }
}

tr_status *tr_read_padding(const tr_tensor *paddings, int row, int64_t *before, int64_t *after) {
    *before = tr_int_at(paddings, 2 * (int64_t)row);
    *after = tr_int_at(paddings, 2 * (int64_t)row + 1);
    if (*before >= 0 && *after >= 0) return NULL;
    return tr_invalid("the margins %" PRId64 " and %" PRId64 " must not be negative", *before, *after);
}

static tr_status *mirror_prepare(const tr_node *node, void *params) {
    *(mirror *)params = (mirror){tr_streq(tr_attr_string(node, "mode"), "REFLECT")};
    return NULL;
}

static tr_status *padded_size(const tr_shapes *shapes, int axis, int64_t *out) {
    const int kind = shapes->node->op->variant;
    const int64_t size = tr_size_at(shapes->in[0], axis);
    int64_t before = 0, after = 0, margins = 0;
    TR_TRY(tr_read_padding(shapes->values[1], axis, &before, &after));
    TR_TRY(tr_add_sizes(before, after, &margins));
    if (size < 0) return NULL;
    const int64_t inner = kind == MIRROR_GRADIENT ? size - margins : size;
    if (kind != CONSTANT && tr_max(before, after) > inner - ((const mirror *)shapes->params)->skipped)
        return tr_invalid("margins of %" PRId64 " and %" PRId64 " cannot be mirrored from a size of %" PRId64,
                          before, after, inner);
    return tr_add_sizes(inner, kind == MIRROR_GRADIENT ? 0 : margins, out);
}

static tr_status *pad_shape(tr_shapes *shapes) {
    tr_shape paddings = TR_SHAPE(shapes->in[0]->rank, 2);
    TR_TRY(tr_status_wrap(tr_shape_merge(shapes->in[1], &paddings, &paddings), "paddings"));
    if (shapes->input_count > 2) TR_TRY(tr_expect_rank(shapes->in[2], 0, "constant_values"));
    tr_shape *shape = &shapes->out[0];
    TR_TRY(tr_shape_from(NULL, paddings.dims[0], shape));
    for (int i = 0; i < shape->rank && shapes->values[1]; i++)
        TR_TRY(padded_size(shapes, i, &shape->dims[i]));
    return NULL;
}

static void read_befores(const tr_tensor *paddings, int64_t before[TR_MAX_RANK]) {
    for (int64_t i = 0; i < paddings->count / 2; i++) before[i] = tr_int_at(paddings, 2 * i);
}

static tr_status *pad_run(tr_call *call) {
    int64_t before[TR_MAX_RANK] = {0};
    read_befores(call->in[1], before);
    tr_pad(call->team, call->out[0], call->in[0], before, call->input_count > 2 ? call->in[2]->data : NULL);
    return NULL;
}

/* Fills `size` places from `begin` on with those from `last` backwards. */
static void mirror_margin(tr_call *call, const tr_region *done, int axis, int64_t begin, int64_t size,
                          int64_t last) {
    const tr_region to = tr_region_part(done, axis, begin, size, 1),
                    from = tr_region_part(done, axis, last, size, -1);
    tr_region_copy(call->team, call->out[0], &to, call->out[0], &from);
}

static tr_status *mirror_pad_run(tr_call *call) {
    const int64_t skipped = ((const mirror *)call->params)->skipped;
    const tr_shape *inner = &call->in[0]->shape, *padded = &call->out[0]->shape;
    if (call->out[0]->count == 0) return NULL;
    int64_t before[TR_MAX_RANK] = {0};
    read_befores(call->in[1], before);
    tr_region done;
    tr_region_inside(padded, inner, before, &done);
    tr_region_copy(call->team, call->out[0], &done, call->in[0], NULL);
    for (int axis = done.rank - 1; axis >= 0; axis--) {
        const int64_t size = padded->dims[axis], end = before[axis] + inner->dims[axis];
        widen(&done, axis, before[axis], size);
        mirror_margin(call, &done, axis, 0, before[axis], 2 * before[axis] - 1 + skipped);
        mirror_margin(call, &done, axis, end, size - end, end - 1 - skipped);
    }
    return NULL;
}

/* Adds each place outside [begin, end) of an axis to the one that it mirrors. */
static void fold_margins(const tr_inner_loop *add, tr_tensor *sums, int axis, int64_t begin, int64_t end,
                         int64_t skipped) {
    const int64_t size = sums->shape.dims[axis];
    const int64_t width = tr_shape_product(&sums->shape, axis + 1, sums->shape.rank);
    for (int64_t first = 0; first < sums->count; first += size * width) {
        for (int64_t i = 0; i < size; i++) {
            if (i >= begin && i < end) continue;
            const int64_t original = i < begin ? 2 * begin - 1 + skipped - i : 2 * end - 1 - skipped - i;
            tr_accumulate(add, tr_tensor_at(sums, first + original * width),
                          tr_tensor_at(sums, first + i * width), width);
        }
    }
}

static tr_status *mirror_pad_grad_run(tr_call *call) {
    const tr_shape *inner = &call->out[0]->shape;
    const tr_dtype dtype = call->in[0]->dtype;
    const tr_inner_loop add = tr_pick_loop(&tr_addition, dtype, dtype);
    if (!add.binary) return tr_unsupported_type(dtype);
    if (call->out[0]->count == 0) return NULL;
    tr_tensor *sums = NULL;
    tr_region all;
    tr_region_of(&call->in[0]->shape, &all);
    TR_TRY(tr_temporary(call, dtype, &call->in[0]->shape, &sums));
    tr_region_copy(call->team, sums, NULL, call->in[0], &all);
    int64_t before[TR_MAX_RANK] = {0};
    read_befores(call->in[1], before);
    for (int axis = 0; axis < inner->rank; axis++)
        fold_margins(&add, sums, axis, before[axis], before[axis] + inner->dims[axis],
                     ((const mirror *)call->params)->skipped);
    tr_region interior;
    tr_region_inside(&sums->shape, inner, before, &interior);
    tr_region_copy(call->team, call->out[0], NULL, sums, &interior);
    return NULL;
}

#define PAD_ATTRS "T: type; Tpaddings: {int32, int64} = int32"

static const tr_op ops[] = {
    {.name = "Pad",
     .inputs = "input: T; paddings: Tpaddings",
     .outputs = "output: T",
     .attrs = PAD_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = pad_shape,
     .run = pad_run,
     .role = TR_ROLE_PAD},
    {.name = "PadV2",
     .inputs = "input: T; paddings: Tpaddings; constant_values: T",
     .outputs = "output: T",
     .attrs = PAD_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = pad_shape,
     .run = pad_run},
    {.name = "MirrorPad",
     .inputs = "input: T; paddings: Tpaddings",
     .outputs = "output: T",
     .attrs = PAD_ATTRS "; mode: {'REFLECT', 'SYMMETRIC'}",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(mirror),
     .prepare = mirror_prepare,
     .shape = pad_shape,
     .run = mirror_pad_run,
     .variant = MIRROR},
    {.name = "MirrorPadGrad",
     .inputs = "input: T; paddings: Tpaddings",
     .outputs = "output: T",
     .attrs = PAD_ATTRS "; mode: {'REFLECT', 'SYMMETRIC'}",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(mirror),
     .prepare = mirror_prepare,
     .shape = pad_shape,
     .run = mirror_pad_grad_run,
     .variant = MIRROR_GRADIENT},
};
TR_REGISTER_OPS(ops);
