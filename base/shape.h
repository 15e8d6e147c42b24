/* Shapes. Before a run the rank, or any size, may be TR_UNKNOWN_SIZE; a tensor's are all known. */
#pragma once

#include "base/limits.h"
#include "base/status.h"

#include <stdbool.h>

enum {
    TR_UNKNOWN_SIZE = -1
};

typedef struct {
    int rank;
    int64_t dims[TR_MAX_RANK];
} tr_shape;

/* TR_SHAPE(rows, columns). A scalar is TR_SCALAR. */
#define TR_SHAPE(...) ((tr_shape){(int)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), {__VA_ARGS__}})
#define TR_SCALAR ((tr_shape){.rank = 0})
#define TR_ANY_SHAPE ((tr_shape){.rank = TR_UNKNOWN_SIZE})

/* Fails past TR_MAX_RANK, or for a size below TR_UNKNOWN_SIZE. With NULL for `dims`, all are unknown. */
tr_status *tr_shape_from(const int64_t *dims, int64_t rank, tr_shape *out);
/* Fails past TR_MAX_RANK. An unknown rank stays unknown. */
tr_status *tr_shape_append(tr_shape *shape, int64_t size);
/* Appends the sizes of `from` in [begin, end). */
tr_status *tr_shape_extend(tr_shape *shape, const tr_shape *from, int begin, int end);

static inline bool tr_shape_equal(const tr_shape *a, const tr_shape *b) {
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] != b->dims[i]) return false;
    return true;
}

bool tr_shape_is_known(const tr_shape *shape);
/* Whether one tensor could have both. */
bool tr_shape_compatible(const tr_shape *a, const tr_shape *b);
/* All that the two say together; fails if they disagree. `out` may be either. */
tr_status *tr_shape_merge(const tr_shape *a, const tr_shape *b, tr_shape *out);
/* NumPy's rule. `out` may be either. */
tr_status *tr_shape_broadcast(const tr_shape *a, const tr_shape *b, tr_shape *out);

/* The product of the sizes in [begin, end); TR_UNKNOWN_SIZE if one is unknown or it overflows. */
int64_t tr_shape_product(const tr_shape *shape, int begin, int end);
int64_t tr_shape_count(const tr_shape *shape);
/* Row-major, in elements. */
void tr_shape_strides(const tr_shape *shape, int64_t strides[TR_MAX_RANK]);

/* For messages: tr_invalid("got %s", tr_shape_text(shape).text) gives "got [?,3]". */
typedef struct {
    char text[TR_MAX_RANK * 21 + 3];
} tr_shape_words;

tr_shape_words tr_shape_text(const tr_shape *shape);
