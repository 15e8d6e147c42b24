/* Ops that rank elements compare keys, so that one loop serves every type. */
#pragma once

#include "base/convert.h"
#include "graph/math/vector.h"
#include "graph/ops/op.h"

#include <math.h>

#define TR_SIGN_BIT (UINT64_C(1) << 63)

static inline uint64_t tr_key_of_real(double value, uint64_t key_of_nan) {
    const double without_negative_zero = value + 0.0;
    uint64_t bits = 0;
    memcpy(&bits, &without_negative_zero, sizeof bits);
    return isnan(value) ? key_of_nan : bits ^ (-(bits >> 63) | TR_SIGN_BIT);
}

/* Unsigned integers that are ordered as the elements from `begin` on are. */
static inline void tr_read_keys(const tr_tensor *tensor, int64_t begin, int64_t count, uint64_t key_of_nan,
                                uint64_t *keys) {
    const void *elements = tr_tensor_at(tensor, begin);
    if (tensor->dtype == TR_FLOAT) {
        for (int64_t i = 0; i < count; i++)
            keys[i] = tr_key_of_real(((const float *)elements)[i], key_of_nan);
    } else if (tr_kind_of(tensor->dtype) == TR_KIND_FLOAT) {
        tr_convert(TR_DOUBLE, keys, tensor->dtype, elements, count);
        for (int64_t i = 0; i < count; i++) {
            double value;
            memcpy(&value, &keys[i], sizeof value);
            keys[i] = tr_key_of_real(value, key_of_nan);
        }
    } else {
        tr_convert(TR_INT64, keys, tensor->dtype, elements, count);
        if (tensor->dtype != TR_UINT64)
            for (int64_t i = 0; i < count; i++) keys[i] ^= TR_SIGN_BIT;
    }
}

/* The first place of the greatest or the least, or -1 if there is a NaN. */
static inline int64_t tr_place_of_extreme(const float *values, int64_t count, bool least) {
    const float extreme = (least ? tr_min_f32 : tr_max_f32)(values, count);
    for (int64_t i = 0; i < count; i++)
        if (values[i] == extreme) return i;
    return -1;
}

/* `out` is of any integer type. Gives int64 elements to fill before tr_store_indices. */
static inline tr_status *tr_index_room(tr_call *call, const tr_tensor *out, int64_t **room) {
    *room = out->data;
    if (out->dtype == TR_INT64) return NULL;
    return tr_scratch(call, out->count, sizeof **room, room);
}

static inline void tr_store_indices(tr_tensor *out, const int64_t *room) {
    if (room != out->data) tr_convert(out->dtype, out->data, TR_INT64, room, out->count);
}
