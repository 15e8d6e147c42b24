#include "graph/ops/node.h"

const tr_attr *tr_attr_list(const tr_node *node, const char *name, tr_attr_kind kind) {
    static const tr_attr empty = {.name = "", .is_list = true};
    const tr_attr *attr = tr_attrs_find(node->attrs, name);
    return attr && attr->kind == kind ? attr : &empty;
}

int64_t tr_attr_int(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_INT);
    return attr->count ? attr->ints[0] : 0;
}

float tr_attr_float(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_FLOAT);
    return attr->count ? attr->floats[0] : 0;
}

bool tr_attr_bool(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_BOOL);
    return attr->count && attr->bools[0];
}

tr_dtype tr_attr_type(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_TYPE);
    return attr->count ? attr->types[0] : TR_NO_DTYPE;
}

tr_bytes tr_attr_bytes(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_STRING);
    return attr->count ? attr->strings[0] : tr_bytes_of("");
}

const char *tr_attr_string(const tr_node *node, const char *name) {
    return tr_attr_bytes(node, name).data;
}

const tr_shape *tr_attr_shape(const tr_node *node, const char *name) {
    static const tr_shape unknown = {.rank = TR_UNKNOWN_SIZE};
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_SHAPE);
    return attr->count ? attr->shapes : &unknown;
}

tr_tensor *tr_attr_tensor(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_TENSOR);
    return attr->count ? attr->tensors[0] : NULL;
}

const tr_func *tr_attr_func(const tr_node *node, const char *name) {
    const tr_attr *attr = tr_attr_list(node, name, TR_ATTR_FUNC);
    return attr->count ? attr->funcs : NULL;
}

tr_status *tr_node_blame(const tr_node *node, tr_status *status) {
    /* The ops that passes make mean nothing to the graph's author. */
    if (node->op_name[0] == '_') return tr_status_wrap(status, "node '%s'", node->name);
    return tr_status_wrap(status, "node '%s' (%s)", node->name, node->op_name);
}
