/* Attributes to and from their messages. */
#pragma once

#include "graph/ops/attr.h"
#include "proto/message.h"
#include "proto/schema/graph.pb-c.h"

/* Copies the name and the value into the arena. A value that is well formed but beyond us, such as a tensor
 * of a type that we lack, is no failure here: see tr_attr_failure. `value` may be NULL. */
tr_status *tr_attr_decode(const char *name, const Tensorflow__AttrValue *value, tr_arena *arena,
                          tr_attr *out);
/* Sorted by name; of those with one name, the last counts. A failure names the attribute. */
tr_status *tr_attrs_decode(Tensorflow__AttrEntry *const *entries, size_t count, tr_arena *arena,
                           tr_attrs *out);

/* Why an attribute has no value, if it could not be decoded. Whoever needs the value fails with this. */
static inline const tr_status *tr_attr_failure(const tr_attr *attr) {
    return attr->kind == TR_ATTR_NONE && !attr->is_list ? attr->values : NULL;
}

/* The messages live in the arena, and point into the attributes. */
tr_status *tr_attr_encode(const tr_attr *attr, tr_arena *arena, Tensorflow__AttrValue **out);
tr_status *tr_attrs_encode(tr_attrs attrs, tr_arena *arena, Tensorflow__AttrEntry ***entries, size_t *count);

/* A copy that points to nothing outside the arena. With `bound`, each placeholder, at any depth, is replaced
 * by the attribute that it names; only that can fail. */
tr_status *tr_attrs_copy(tr_attrs attrs, const tr_attrs *bound, tr_arena *arena, tr_attrs *out);
bool tr_attrs_have_placeholder(tr_attrs attrs);
