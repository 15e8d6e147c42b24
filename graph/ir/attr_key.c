/* Keys that are equal exactly when attributes are. */
#include "graph/ir/function.h"

static void add_bytes(tr_bytes bytes, tr_text *key) {
    tr_text_printf(key, "%zu:", bytes.size);
    tr_text_add(key, bytes.data, bytes.size);
}

static void add_tensor(const tr_tensor *tensor, tr_text *key) {
    tr_text_printf(key, "%d%s", tensor->dtype, tr_shape_text(&tensor->shape).text);
    if (tensor->dtype != TR_STRING)
        tr_text_add(key, tensor->data, tr_tensor_bytes(tensor));
    else
        for (int64_t i = 0; i < tensor->count; i++) add_bytes(tr_string_at(tensor, i), key);
}

static void add_value(const tr_attr *attr, int i, tr_text *key) {
    switch (attr->kind) {
    case TR_ATTR_STRING:
    case TR_ATTR_PLACEHOLDER: add_bytes(attr->strings[i], key); break;
    case TR_ATTR_INT: tr_text_printf(key, "%" PRId64, attr->ints[i]); break;
    case TR_ATTR_BOOL: tr_text_printf(key, "%d", attr->bools[i]); break;
    case TR_ATTR_TYPE: tr_text_printf(key, "%d", attr->types[i]); break;
    case TR_ATTR_SHAPE: add_bytes(tr_bytes_of(tr_shape_text(&attr->shapes[i]).text), key); break;
    case TR_ATTR_TENSOR: add_tensor(attr->tensors[i], key); break;
    case TR_ATTR_FUNC: tr_func_key(&attr->funcs[i], key); break;
    default: {
        uint32_t bits = 0;
        memcpy(&bits, &attr->floats[i], sizeof bits);
        tr_text_printf(key, "%" PRIx32, bits);
    }
    }
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const tr_attr *)a)->name, ((const tr_attr *)b)->name);
}

static void add_attrs(tr_attrs attrs, bool with_remarks, tr_text *key) {
    tr_attr *sorted = tr_alloc_array((size_t)attrs.count, sizeof *sorted);
    size_t count = 0;
    for (int i = 0; i < attrs.count; i++)
        if (with_remarks || attrs.items[i].name[0] != '_') sorted[count++] = attrs.items[i];
    qsort(sorted, count, sizeof *sorted, by_name);
    tr_text_add(key, "{", 1);
    for (const tr_attr *attr = sorted; attr < sorted + count; attr++) {
        add_bytes(tr_bytes_of(attr->name), key);
        tr_text_printf(key, "=%d%c", attr->count ? attr->kind : TR_ATTR_NONE, attr->is_list ? '[' : '(');
        for (int i = 0; i < attr->count; i++) {
            add_value(attr, i, key);
            tr_text_add(key, ",", 1);
        }
        tr_text_add(key, ")", 1);
    }
    tr_text_add(key, "}", 1);
    free(sorted);
}

void tr_func_key(const tr_func *func, tr_text *key) {
    add_bytes(tr_bytes_of(func->name), key);
    add_attrs(func->attrs, true, key);
}

void tr_attrs_key(tr_attrs attrs, tr_text *key) {
    add_attrs(attrs, false, key);
}
