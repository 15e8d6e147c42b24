/* The variants that hold tensors. Whoever makes one fills it; once shared it is immutable. */
#pragma once

#include "base/slots.h"
#include "base/table.h"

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

typedef struct {
    tr_object object;
    tr_slots slots;     /* a key, its value, the next key and so on */
    tr_slots spellings; /* each key as one string, for the index */
    tr_table index;     /* to 1 + the pair's place */
} tr_tensor_map;

/* Any other, in the form that files have for them all: a ragged tensor, or one of a kind that we lack. */
typedef struct {
    tr_object object;
    tr_slots slots; /* none missing */
    char *kind;
    tr_string metadata;
} tr_composite;

extern const tr_class tr_tensor_list_class, tr_optional_class, tr_tensor_map_class, tr_composite_class;

/* What one of the four holds; NULL for any other object. */
const tr_slots *tr_variant_slots(const tr_object *object);

/* Empty, with no limit. */
tr_tensor_list *tr_tensor_list_new(tr_dtype dtype, const tr_shape *element_shape);

/* Sets *out, even on failure. */
tr_status *tr_composite_new(const char *kind, tr_bytes metadata, tr_tensor *const *tensors, int64_t count,
                            tr_object **out);
/* NULL unless the object is one, of that kind. */
const tr_composite *tr_composite_as(const tr_object *object, const char *kind);

/* Keys are equal if their types, shapes and bytes are. *out is borrowed, and NULL if the key is absent. */
tr_status *tr_tensor_map_find(const tr_tensor_map *map, const tr_tensor *key, tr_tensor **out);
/* Adds or replaces. */
tr_status *tr_tensor_map_put(tr_tensor_map *map, const tr_tensor *key, const tr_tensor *value);
/* Does nothing if the key is absent. */
tr_status *tr_tensor_map_erase(tr_tensor_map *map, const tr_tensor *key);
/* Fills an empty map. */
tr_status *tr_tensor_map_copy(tr_tensor_map *map, const tr_tensor_map *from);
/* Adds the pairs in `items`, each a key and then its value. */
tr_status *tr_tensor_map_fill(tr_tensor_map *map, const tr_slots *items);
