/* Attributes that a program sets one by one, from its own arrays. */
#pragma once

#include "base/vec.h"
#include "graph/ops/attr.h"
#include "tensorflow/c/tf_attrtype.h"
#include "tensorflow/c/tf_tensor.h"

/* Zeroed, it is empty. Everything is copied. Most setters of the C API return no status, so the first failure
 * is kept for whoever uses the list. Each setter accepts a NULL list, and does nothing. */
typedef struct {
    TR_VEC(tr_attr) attrs;
    tr_arena arena;
    tr_status *failure;
} tr_attr_builder;

/* The count of a single value, as opposed to a list of one. */
#define TR_NOT_A_LIST INT64_MIN

/* For ints, floats and types, which need no conversion. A name that is set again takes the new value. */
void tr_build_plain(tr_attr_builder *self, const char *name, tr_attr_kind kind, const void *values,
                    int64_t count);
void tr_build_bools(tr_attr_builder *self, const char *name, const unsigned char *values, int64_t count);
/* `kind` is TR_ATTR_STRING, TR_ATTR_PLACEHOLDER, or TR_ATTR_FUNC for functions' names. */
void tr_build_strings(tr_attr_builder *self, const char *name, tr_attr_kind kind, const void *const *values,
                      const size_t *lengths, int64_t count);
/* A negative rank is an unknown one. */
void tr_build_shapes(tr_attr_builder *self, const char *name, const int64_t *const *dims, const int *ranks,
                     int64_t count);

/* These return their failures, and keep none. */
tr_status *tr_build_tensors(tr_attr_builder *self, const char *name, TF_Tensor *const *values, int64_t count);
tr_status *tr_build_shape_protos(tr_attr_builder *self, const char *name, const void *const *protos,
                                 const size_t *lengths, int64_t count);
tr_status *tr_build_from_proto(tr_attr_builder *self, const char *name, const void *attr_value,
                               size_t length);

static inline tr_attrs tr_built_attrs(const tr_attr_builder *self) {
    return (tr_attrs){self->attrs.items, self->attrs.count};
}

TF_AttrType tr_api_attr_type(tr_attr_kind kind);

/* Leaves it empty and usable. */
void tr_attr_builder_free(tr_attr_builder *self);
