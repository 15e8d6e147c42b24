/* Attributes, decoded from their messages. They are immutable, and live in their graph's arena. */
#pragma once

#include "base/arena.h"
#include "base/tensor.h"

typedef enum {
    TR_ATTR_NONE, /* no value, or an empty list whose kind nothing tells */
    TR_ATTR_STRING,
    TR_ATTR_INT,
    TR_ATTR_FLOAT,
    TR_ATTR_BOOL,
    TR_ATTR_TYPE,
    TR_ATTR_SHAPE,
    TR_ATTR_TENSOR,
    TR_ATTR_FUNC,
    TR_ATTR_PLACEHOLDER, /* `$T` in a function's body; the name is in strings[0] */
} tr_attr_kind;

typedef struct tr_attr tr_attr;

typedef struct {
    const tr_attr *items;
    int count;
} tr_attrs;

/* A function's name, and the attributes to instantiate it with. */
typedef struct {
    const char *name;
    tr_attrs attrs;
} tr_func;

/* A single value is held as a list of one. */
struct tr_attr {
    const char *name;
    tr_attr_kind kind;
    bool is_list;
    int count;
    union {
        const void *values;
        const tr_bytes *strings; /* each is followed by a NUL */
        const int64_t *ints;
        const float *floats;
        const bool *bools;
        const tr_dtype *types;
        const tr_shape *shapes;
        tr_tensor *const *tensors;
        const tr_func *funcs;
    };
};

/* NULL if absent. */
const tr_attr *tr_attrs_find(tr_attrs attrs, const char *name);
/* Adds or replaces one. The arena gets a new array, which shares what the attributes point to. */
void tr_attrs_set(tr_arena *arena, tr_attrs *attrs, tr_attr attr);

/* The size of one value. */
size_t tr_attr_kind_size(tr_attr_kind kind);

/* These make attributes in an arena. The name is not copied, nor is anything that `values` points to. */
tr_attr tr_make_attr(tr_arena *arena, const char *name, tr_attr_kind kind, const void *value);
tr_attr tr_make_list_attr(tr_arena *arena, const char *name, tr_attr_kind kind, const void *values,
                          int count);
tr_attr tr_make_int_attr(tr_arena *arena, const char *name, int64_t value);
tr_attr tr_make_bool_attr(tr_arena *arena, const char *name, bool value);
tr_attr tr_make_type_attr(tr_arena *arena, const char *name, tr_dtype value);
/* Copies the text. */
tr_attr tr_make_string_attr(tr_arena *arena, const char *name, const char *value);
/* Takes the reference, which the arena releases. */
tr_attr tr_make_tensor_attr(tr_arena *arena, const char *name, tr_tensor *value);
