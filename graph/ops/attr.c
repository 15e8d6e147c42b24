#include "graph/ops/attr.h"

const tr_attr *tr_attrs_find(tr_attrs attrs, const char *name) {
    for (int i = 0; i < attrs.count; i++)
        if (tr_streq(attrs.items[i].name, name)) return &attrs.items[i];
    return NULL;
}

void tr_attrs_set(tr_arena *arena, tr_attrs *attrs, tr_attr attr) {
    const tr_attr *old = tr_attrs_find(*attrs, attr.name);
    const int count = attrs->count + !old;
    tr_attr *items = tr_arena_array(arena, (size_t)count, sizeof *items);
    for (int i = 0; i < attrs->count; i++) items[i] = attrs->items[i];
    items[old ? old - attrs->items : count - 1] = attr;
    *attrs = (tr_attrs){items, count};
}

size_t tr_attr_kind_size(tr_attr_kind kind) {
    switch (kind) {
    case TR_ATTR_STRING:
    case TR_ATTR_PLACEHOLDER: return sizeof(tr_bytes);
    case TR_ATTR_INT: return sizeof(int64_t);
    case TR_ATTR_FLOAT: return sizeof(float);
    case TR_ATTR_BOOL: return sizeof(bool);
    case TR_ATTR_TYPE: return sizeof(tr_dtype);
    case TR_ATTR_SHAPE: return sizeof(tr_shape);
    case TR_ATTR_TENSOR: return sizeof(tr_tensor *);
    case TR_ATTR_FUNC: return sizeof(tr_func);
    default: return 0;
    }
}

tr_attr tr_make_list_attr(tr_arena *arena, const char *name, tr_attr_kind kind, const void *values,
                          int count) {
    const void *copy = tr_arena_copy(arena, values, (size_t)count * tr_attr_kind_size(kind));
    return (tr_attr){.name = name, .kind = kind, .is_list = true, .count = count, .values = copy};
}

tr_attr tr_make_attr(tr_arena *arena, const char *name, tr_attr_kind kind, const void *value) {
    tr_attr attr = tr_make_list_attr(arena, name, kind, value, 1);
    attr.is_list = false;
    return attr;
}

tr_attr tr_make_int_attr(tr_arena *arena, const char *name, int64_t value) {
    return tr_make_attr(arena, name, TR_ATTR_INT, &value);
}

tr_attr tr_make_bool_attr(tr_arena *arena, const char *name, bool value) {
    return tr_make_attr(arena, name, TR_ATTR_BOOL, &value);
}

tr_attr tr_make_type_attr(tr_arena *arena, const char *name, tr_dtype value) {
    return tr_make_attr(arena, name, TR_ATTR_TYPE, &value);
}

tr_attr tr_make_string_attr(tr_arena *arena, const char *name, const char *value) {
    const tr_bytes copy = tr_bytes_of(tr_arena_strdup(arena, value));
    return tr_make_attr(arena, name, TR_ATTR_STRING, &copy);
}

static void release_tensor(void *tensor) {
    tr_tensor_release(tensor);
}

tr_attr tr_make_tensor_attr(tr_arena *arena, const char *name, tr_tensor *value) {
    tr_arena_on_free(arena, release_tensor, value);
    return tr_make_attr(arena, name, TR_ATTR_TENSOR, &value);
}
