/* The variants that hold tensors. Whoever makes one fills it; once shared it is immutable. */
#pragma once

#include "graph/ops/lists/slots.h"

typedef struct {
    tr_object object;
    tr_slots slots; /* a missing item reads as zeros */
    tr_dtype dtype;
    tr_shape element_shape; /* may be partial */
    int64_t most;           /* pushes stop at this count; -1 for no limit */
} tr_tensor_list;

typedef struct {
    tr_object object;
    tr_slots slots; /* the value's components, none missing; empty if there is no value */
} tr_optional;

extern const tr_class tr_tensor_list_class, tr_optional_class;

/* Empty, with no limit. */
tr_tensor_list *tr_tensor_list_new(tr_dtype dtype, const tr_shape *element_shape);
/* A scalar variant tensor. With a count of 0 it has no value. */
tr_status *tr_optional_new(tr_tensor *const *components, int count, tr_tensor **out);

/* The object in a variant tensor of one element, borrowed. `out` is the address of a pointer to the class's
 * struct. */
tr_status *tr_variant_in(const tr_tensor *tensor, const tr_class *class, void *out);
/* What a list or an optional holds; NULL for any other object. */
const tr_slots *tr_variant_slots(const tr_object *object);
