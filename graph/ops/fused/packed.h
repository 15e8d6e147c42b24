/* Weights laid out for the tiles, and the store that keeps them. They travel in a variant scalar. */
#pragma once

#include "graph/math/convolution.h"
#include "graph/ops/op.h"

/* The parameters of a `_PackWeights` node. */
typedef struct {
    tr_shape shape; /* of the weights that the pass expected */
    int64_t columns, groups;
    tr_filter_form form;
    tr_word_kind words; /* any but TR_WORD_FLOAT come in TR_FILTER_PANELS, of one group */
    bool transposed;    /* the columns are the weights' first axis */
} tr_packing;

/* Immutable. */
typedef struct {
    tr_object object;
    tr_packing packing;
    tr_dtype dtype;
    tr_tensor *words; /* hold no addresses. NULL if the weights were not as expected */
    tr_tensor *plain; /* NULL if the words can give it back */
} tr_packed;

extern const tr_class tr_packed_class;

/* NULL if it is any other tensor. */
static inline const tr_packed *tr_packed_in(const tr_tensor *tensor) {
    const bool holds_one = tensor->dtype == TR_VARIANT && tensor->count == 1;
    return holds_one ? tr_object_as(tr_object_at(tensor, 0), &tr_packed_class) : NULL;
}

bool tr_same_packing(const tr_packing *a, const tr_packing *b);
/* Tells a form from all others of the same weights, on any instruction set. */
void tr_describe_packing(const tr_packing *packing, tr_text *text);

/* Sets *words to NULL if the weights do not suit the packing. */
tr_status *tr_pack_weights(tr_team team, const tr_tensor *plain, const tr_packing *packing,
                           tr_tensor **words);
/* The variant scalar for such words, whose reference it takes. */
tr_tensor *tr_packed_new(const tr_tensor *plain, const tr_packing *packing, tr_tensor *words);
/* The weights as they were, bit for bit. */
tr_status *tr_unpack_weights(tr_team team, const tr_packed *packed, tr_tensor **plain);

/* What a device gives the stages that run on it, in their resources. Each `out` is a new reference. */
typedef struct tr_weight_store tr_weight_store;
struct tr_weight_store {
    /* Fails as tr_variable_read does. */
    tr_status *(*pack_variable)(tr_call *call, const tr_tensor *handle, tr_dtype dtype,
                                const tr_packing *packing, tr_tensor **out);
    /* For a constant, or for what is computed from variables. `name` is its node's. */
    tr_status *(*pack_value)(tr_call *call, const char *name, const tr_tensor *value, bool is_constant,
                             const tr_packing *packing, tr_tensor **out);
    /* Drops the packed values that no plan holds any more. */
    void (*sweep)(tr_weight_store *self);
};
