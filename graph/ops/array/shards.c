/* The pieces of tensors that are sharded over workers. Piece i reaches from bounds[i] up to bounds[i + 1]. */
#include "base/convert.h"
#include "graph/ops/array/region.h"
#include "graph/ops/op.h"

typedef struct {
    const int64_t *bounds;
    int count, piece, axis;
    bool broadcasts;
} pieces;

static tr_status *prepare(const tr_node *node, void *params) {
    const tr_attr *bounds = tr_attr_list(node, "bounds", TR_ATTR_INT);
    const int64_t piece = tr_attr_int(node, "piece"), axis = tr_attr_int(node, "axis");
    for (int i = 0; i < bounds->count; i++)
        if (i ? bounds->ints[i] < bounds->ints[i - 1] : bounds->ints[i] != 0)
            return tr_invalid("the bounds must rise from 0");
    if (piece < 0 || piece >= bounds->count - 1 || axis > 0 || axis < -TR_MAX_RANK)
        return tr_invalid("there is no piece %" PRId64 " of axis %" PRId64, piece, axis);
    *(pieces *)params =
        (pieces){bounds->ints, bounds->count - 1, (int)piece, (int)axis, tr_attr_bool(node, "broadcasts")};
    return NULL;
}

/* ---- One piece of a whole ---- */

static bool is_broadcast(const pieces *self, const tr_shape *shape) {
    return self->broadcasts && (shape->rank < -self->axis || tr_size_at(shape, self->axis) == 1);
}

static tr_status *cut_shape(tr_shapes *shapes) {
    const pieces *self = shapes->params;
    if (!self->axis) return tr_invalid("the axis must count from the end");
    shapes->out[0] = *shapes->in[0];
    if (is_broadcast(self, shapes->in[0])) return NULL;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], -self->axis, "the tensor"));
    int64_t *size = &shapes->out[0].dims[shapes->in[0]->rank + self->axis];
    if (*size < 0 && self->broadcasts) return NULL;
    TR_TRY(tr_merge_size(size, self->bounds[self->count], "the sizes of the axis that is sharded"));
    *size = self->bounds[self->piece + 1] - self->bounds[self->piece];
    return NULL;
}

static tr_status *cut_run(tr_call *call) {
    const pieces *self = call->params;
    const tr_tensor *whole = call->in[0];
    TR_TRY(tr_call_shapes(call, &(tr_shape){0}));
    if (is_broadcast(self, &whole->shape)) return tr_run_identity(call);
    return tr_take_piece(call->team, whole, whole->shape.rank + self->axis, self->bounds[self->piece],
                         self->bounds[self->piece + 1], call->out);
}

/* ---- Rows of a table ---- */

static tr_status *read_rows(tr_call *call, int input, const int64_t **out) {
    const pieces *self = call->params;
    const tr_tensor *indices = NULL;
    TR_TRY(tr_input_as(call, input, TR_INT64, &indices));
    *out = indices->data;
    for (int64_t i = 0; i < indices->count; i++)
        if ((*out)[i] < 0 || (*out)[i] >= self->bounds[self->count])
            return tr_invalid("the index %" PRId64 " is not in [0, %" PRId64 ")", (*out)[i],
                              self->bounds[self->count]);
    return NULL;
}

static int owner_of(const pieces *self, int64_t row) {
    int low = 0;
    for (int high = self->count; high - low > 1;) {
        const int middle = (low + high) / 2;
        *(row < self->bounds[middle] ? &high : &low) = middle;
    }
    return low;
}

static tr_status *own_rows_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE);
    return NULL;
}

static tr_status *own_rows_run(tr_call *call) {
    const pieces *self = call->params;
    const int64_t *rows = NULL, begin = self->bounds[self->piece], end = self->bounds[self->piece + 1];
    TR_TRY(read_rows(call, 0, &rows));
    int64_t count = 0;
    for (int64_t i = 0; i < call->in[0]->count; i++) count += rows[i] >= begin && rows[i] < end;
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(count)));
    for (int64_t i = 0, kept = 0; kept < count; i++) {
        if (rows[i] < begin || rows[i] >= end) continue;
        tr_convert(call->out[0]->dtype, tr_tensor_at(call->out[0], kept++), TR_INT64,
                   &(int64_t){rows[i] - begin}, 1);
    }
    return NULL;
}

static tr_status *join_rows_shape(tr_shapes *shapes) {
    const int count = ((const pieces *)shapes->params)->count;
    if (shapes->input_count != count + 1) return tr_invalid("there must be a tensor for each piece");
    const tr_shape *first = shapes->in[0], *indices = shapes->in[count];
    TR_TRY(tr_expect_rank_at_least(first, 1, "a piece"));
    TR_TRY(tr_expect_rank_at_most(indices, TR_MAX_RANK + 1 - first->rank, "the indices"));
    shapes->out[0] = *indices;
    for (int axis = 1; axis < first->rank; axis++)
        shapes->out[0].dims[shapes->out[0].rank++] = first->dims[axis];
    return NULL;
}

static tr_status *join_rows_run(tr_call *call) {
    const pieces *self = call->params;
    const tr_shape *first = &call->in[0]->shape;
    const int64_t *rows = NULL, width = tr_shape_product(first, 1, first->rank);
    int64_t *taken = NULL; /* elements, by piece */
    TR_TRY(read_rows(call, self->count, &rows));
    TR_TRY(tr_scratch_zeros(call, self->count, sizeof *taken, &taken));
    for (int64_t i = 0; i < call->in[self->count]->count; i++) {
        const int owner = owner_of(self, rows[i]);
        if (taken[owner] + width > call->in[owner]->count)
            return tr_invalid("piece %d has too few rows", owner);
        tr_copy_elements(call->out[0]->dtype, tr_tensor_at(call->out[0], i * width),
                         tr_tensor_at(call->in[owner], taken[owner]), width);
        taken[owner] += width;
    }
    return NULL;
}

#define PIECES "bounds: list(int) >= 2; "
#define PREPARED .params_size = sizeof(pieces), .prepare = prepare

static const tr_op ops[] = {
    {.name = "_Cut",
     .inputs = "whole: T",
     .outputs = "piece: T",
     .attrs = PIECES "piece: int; axis: int; broadcasts: bool; T: type",
     .flags = TR_OP_CHECKS_ALL | TR_OP_CHECKS_ITSELF,
     PREPARED,
     .shape = cut_shape,
     .run = cut_run},
    /* Of the indices that fall in one piece, their places in it. */
    {.name = "_OwnRows",
     .inputs = "indices: Tindices",
     .outputs = "rows: Tindices",
     .attrs = PIECES "piece: int; Tindices: {int16, int32, int64}",
     .flags = TR_OP_CHECKS_ALL | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     PREPARED,
     .shape = own_rows_shape,
     .run = own_rows_run},
    /* What each piece gave for its own rows, back in the order of the indices. */
    {.name = "_JoinRows",
     .inputs = "rows: N * T; indices: Tindices",
     .outputs = "output: T",
     .attrs = PIECES "N: int >= 1; T: type; Tindices: {int16, int32, int64}",
     .flags = TR_OP_CHECKS_ALL,
     PREPARED,
     .shape = join_rows_shape,
     .run = join_rows_run},
};
TR_REGISTER_OPS(ops);
