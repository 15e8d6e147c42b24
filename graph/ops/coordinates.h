/* Places in a tensor, one at a time. They divide, so they are not for inner loops over numbers. */
#pragma once

#include "base/shape.h"

/* Writes the coordinates of a place in `shape`. */
static inline void tr_unravel(int64_t offset, const tr_shape *shape, int64_t *index) {
    for (int axis = shape->rank - 1; axis >= 0; axis--) {
        index[axis] = offset % shape->dims[axis];
        offset /= shape->dims[axis];
    }
}

/* Which element of `from` lands at `index` when it is broadcast to `to`. */
static inline int64_t tr_broadcast_source(const tr_shape *from, const tr_shape *to, int64_t index) {
    int64_t source = 0, stride = 1;
    for (int back = 1; back <= from->rank; back++) {
        const int64_t size = from->dims[from->rank - back];
        source += index % size * stride;
        stride *= size;
        index /= to->dims[to->rank - back];
    }
    return source;
}
