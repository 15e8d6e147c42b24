/* A ragged tensor in a variant is a composite: its row splits, outermost first, and then its values. */
#pragma once

#include "base/variant.h"

#define TR_RAGGED_KIND "RaggedTensorVariant"

/* NULL if the object is something else. */
static inline const tr_slots *tr_ragged_parts(const tr_object *object) {
    const tr_composite *composite = tr_composite_as(object, TR_RAGGED_KIND);
    return composite && composite->slots.count ? &composite->slots : NULL;
}

static inline tr_tensor *tr_ragged_values(const tr_slots *parts) {
    return parts->items[parts->count - 1];
}
