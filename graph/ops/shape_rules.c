#include "graph/ops/shape_rules.h"

#include <inttypes.h>

static tr_status *wrong_rank(const tr_shape *shape, const char *bound, int rank, const char *what) {
    return tr_invalid("%s must have rank %s%d, but has shape %s", what, bound, rank,
                      tr_shape_text(shape).text);
}

tr_status *tr_expect_rank(const tr_shape *shape, int rank, const char *what) {
    return shape->rank < 0 || shape->rank == rank ? NULL : wrong_rank(shape, "", rank, what);
}

tr_status *tr_expect_rank_at_least(const tr_shape *shape, int rank, const char *what) {
    return shape->rank < 0 || shape->rank >= rank ? NULL : wrong_rank(shape, "at least ", rank, what);
}

tr_status *tr_expect_rank_at_most(const tr_shape *shape, int rank, const char *what) {
    return shape->rank <= rank ? NULL : wrong_rank(shape, "at most ", rank, what);
}

tr_status *tr_merge_size(int64_t *size, int64_t other, const char *what) {
    if (*size >= 0 && other >= 0 && *size != other)
        return tr_invalid("%s must be equal, but are %" PRId64 " and %" PRId64, what, *size, other);
    if (*size < 0) *size = other;
    return NULL;
}

int64_t tr_size_at(const tr_shape *shape, int axis) {
    if (axis < 0) axis += shape->rank;
    return axis >= 0 && axis < shape->rank ? shape->dims[axis] : TR_UNKNOWN_SIZE;
}

tr_status *tr_resolve_axis(int64_t axis, int rank, int *out) {
    if (axis < -rank || axis >= rank)
        return tr_invalid("axis %" PRId64 " is not in [%d, %d)", axis, -rank, rank);
    *out = (int)(axis < 0 ? axis + rank : axis);
    return NULL;
}

tr_status *tr_tensor_as_shape(const tr_tensor *tensor, tr_shape *out) {
    TR_TRY(tr_expect_rank_at_most(&tensor->shape, 1, "a shape"));
    TR_TRY(tr_shape_from(NULL, tensor->count, out));
    for (int i = 0; i < out->rank; i++) {
        out->dims[i] = tr_int_at(tensor, i);
        if (out->dims[i] < 0)
            return tr_invalid("dimension %d has the negative size %" PRId64, i, out->dims[i]);
    }
    return NULL;
}

tr_status *tr_input_as_shape(const tr_shapes *shapes, int input, tr_shape *out) {
    if (shapes->values[input]) return tr_tensor_as_shape(shapes->values[input], out);
    if (shapes->hints && shapes->hints[input]) {
        *out = *shapes->hints[input];
        return NULL;
    }
    TR_TRY(tr_expect_rank_at_most(shapes->in[input], 1, "a shape"));
    return tr_shape_from(NULL, tr_shape_count(shapes->in[input]), out);
}

static tr_status *give_all(tr_shapes *shapes, const tr_shape *shape) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = *shape;
    return NULL;
}

tr_status *tr_shape_of_first_input(tr_shapes *shapes) {
    return give_all(shapes, shapes->in[0]);
}

tr_status *tr_shape_of_scalars(tr_shapes *shapes) {
    return give_all(shapes, &TR_SCALAR);
}

tr_status *tr_shape_of_broadcast(tr_shapes *shapes) {
    tr_shape shape = TR_SCALAR;
    for (int i = 0; i < shapes->input_count; i++) TR_TRY(tr_shape_broadcast(&shape, shapes->in[i], &shape));
    return give_all(shapes, &shape);
}

tr_status *tr_shape_of_equal_inputs(tr_shapes *shapes) {
    tr_shape shape = TR_ANY_SHAPE;
    for (int i = 0; i < shapes->input_count; i++) TR_TRY(tr_shape_merge(&shape, shapes->in[i], &shape));
    return give_all(shapes, &shape);
}

tr_status *tr_shape_from_first_value(tr_shapes *shapes) {
    return tr_input_as_shape(shapes, 0, &shapes->out[0]);
}
