#include "base/shape.h"

#include <inttypes.h>
#include <stdio.h>

static tr_status *too_many_dimensions(int64_t rank) {
    return tr_invalid("a shape of %" PRId64 " dimensions is past the limit of %d", rank, TR_MAX_RANK);
}

tr_status *tr_shape_from(const int64_t *dims, int64_t rank, tr_shape *out) {
    if (rank > TR_MAX_RANK) return too_many_dimensions(rank);
    out->rank = rank < 0 ? TR_UNKNOWN_SIZE : (int)rank;
    for (int i = 0; i < out->rank; i++) {
        out->dims[i] = dims ? dims[i] : TR_UNKNOWN_SIZE;
        if (out->dims[i] < TR_UNKNOWN_SIZE)
            return tr_invalid("dimension %d has the negative size %" PRId64, i, out->dims[i]);
    }
    return NULL;
}

tr_status *tr_shape_append(tr_shape *shape, int64_t size) {
    if (shape->rank == TR_MAX_RANK) return too_many_dimensions(TR_MAX_RANK + 1);
    if (shape->rank >= 0) shape->dims[shape->rank++] = size;
    return NULL;
}

tr_status *tr_shape_extend(tr_shape *shape, const tr_shape *from, int begin, int end) {
    if (from->rank < 0) {
        shape->rank = TR_UNKNOWN_SIZE;
        return NULL;
    }
    for (int i = begin; i < end; i++) TR_TRY(tr_shape_append(shape, from->dims[i]));
    return NULL;
}

bool tr_shape_is_known(const tr_shape *shape) {
    for (int i = 0; i < shape->rank; i++)
        if (shape->dims[i] < 0) return false;
    return shape->rank >= 0;
}

bool tr_shape_compatible(const tr_shape *a, const tr_shape *b) {
    if (a->rank < 0 || b->rank < 0) return true;
    if (a->rank != b->rank) return false;
    for (int i = 0; i < a->rank; i++)
        if (a->dims[i] >= 0 && b->dims[i] >= 0 && a->dims[i] != b->dims[i]) return false;
    return true;
}

tr_status *tr_shape_merge(const tr_shape *a, const tr_shape *b, tr_shape *out) {
    if (!tr_shape_compatible(a, b))
        return tr_invalid("shapes %s and %s must be equal", tr_shape_text(a).text, tr_shape_text(b).text);
    tr_shape merged = a->rank < 0 ? *b : *a;
    for (int i = 0; i < b->rank; i++)
        if (merged.dims[i] < 0) merged.dims[i] = b->dims[i];
    *out = merged;
    return NULL;
}

tr_status *tr_shape_broadcast(const tr_shape *a, const tr_shape *b, tr_shape *out) {
    if (a->rank < 0 || b->rank < 0) {
        out->rank = TR_UNKNOWN_SIZE;
        return NULL;
    }
    const tr_shape *shorter = a->rank < b->rank ? a : b;
    tr_shape result = a->rank < b->rank ? *b : *a;
    for (int i = 0; i < shorter->rank; i++) {
        int64_t *size = &result.dims[result.rank - shorter->rank + i];
        const int64_t other = shorter->dims[i];
        if (other == 1 || other == *size) continue;
        if (*size == 1 || *size < 0)
            *size = other;
        else if (other >= 0)
            return tr_invalid("shapes %s and %s do not broadcast", tr_shape_text(a).text,
                              tr_shape_text(b).text);
    }
    *out = result;
    return NULL;
}

int64_t tr_shape_product(const tr_shape *shape, int begin, int end) {
    if (shape->rank < 0) return TR_UNKNOWN_SIZE;
    int64_t product = 1;
    for (int i = begin; i < end; i++)
        if (shape->dims[i] < 0 || __builtin_mul_overflow(product, shape->dims[i], &product))
            return TR_UNKNOWN_SIZE;
    return product;
}

int64_t tr_shape_count(const tr_shape *shape) {
    return tr_shape_product(shape, 0, shape->rank);
}

void tr_shape_strides(const tr_shape *shape, int64_t strides[TR_MAX_RANK]) {
    int64_t stride = 1;
    for (int i = shape->rank - 1; i >= 0; i--) {
        strides[i] = stride;
        stride *= shape->dims[i];
    }
}

tr_shape_words tr_shape_text(const tr_shape *shape) {
    if (shape->rank < 0) return (tr_shape_words){"[...]"};
    tr_shape_words words = {"["};
    char *end = words.text + 1;
    for (int i = 0; i < shape->rank; i++) {
        if (i) *end++ = ',';
        if (shape->dims[i] == TR_UNKNOWN_SIZE)
            *end++ = '?';
        else
            end += snprintf(end, 21, "%" PRId64, shape->dims[i]);
    }
    *end = ']';
    return words;
}
