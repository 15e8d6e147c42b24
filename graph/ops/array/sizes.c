#include "graph/ops/array/sizes.h"

tr_status *tr_add_sizes(int64_t a, int64_t b, int64_t *out) {
    if (a < 0 || b < 0)
        *out = TR_UNKNOWN_SIZE;
    else if (__builtin_add_overflow(a, b, out))
        return tr_invalid("the size %" PRId64 " + %" PRId64 " is too large", a, b);
    return NULL;
}

tr_status *tr_multiply_sizes(int64_t a, int64_t b, int64_t *out) {
    if (a < 0 || b < 0)
        *out = TR_UNKNOWN_SIZE;
    else if (__builtin_mul_overflow(a, b, out))
        return tr_invalid("the size %" PRId64 " * %" PRId64 " is too large", a, b);
    return NULL;
}

tr_status *tr_divide_size(int64_t size, int64_t divisor, const char *what, int64_t *out) {
    if (size > 0 && size % divisor != 0)
        return tr_invalid("%s is %" PRId64 ", which is no multiple of %" PRId64, what, size, divisor);
    *out = size < 0 ? TR_UNKNOWN_SIZE : size / divisor;
    return NULL;
}

tr_status *tr_expect_vector(const tr_shape *shape, int64_t *length, const char *what) {
    TR_TRY(tr_expect_rank(shape, 1, what));
    const int64_t actual = tr_size_at(shape, 0);
    if (actual >= 0 && *length >= 0 && actual != *length)
        return tr_invalid("%s must have %" PRId64 " elements, but has %" PRId64, what, *length, actual);
    if (actual >= 0) *length = actual;
    return NULL;
}

tr_status *tr_expect_one_value(const tr_shape *shape, const char *what) {
    if (shape->rank <= 0 || (shape->rank == 1 && (shape->dims[0] == 1 || shape->dims[0] < 0))) return NULL;
    return tr_invalid("%s must be a scalar, but has shape %s", what, tr_shape_text(shape).text);
}

tr_status *tr_assume_rank(tr_shape *shape, int64_t rank) {
    return shape->rank < 0 ? tr_shape_from(NULL, rank, shape) : NULL;
}

tr_status *tr_insert_axis(tr_shape *shape, int axis, int64_t size) {
    TR_TRY(tr_shape_append(shape, size));
    for (int i = shape->rank - 1; i > axis; i--) shape->dims[i] = shape->dims[i - 1];
    shape->dims[axis] = size;
    return NULL;
}

void tr_remove_axis(tr_shape *shape, int axis) {
    shape->rank--;
    for (int i = axis; i < shape->rank; i++) shape->dims[i] = shape->dims[i + 1];
}
