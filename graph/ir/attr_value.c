#include "graph/ir/attr_value.h"

#include "base/headroom.h"
#include "base/memory.h"
#include "proto/tensor_proto.h"

_Static_assert(sizeof(tr_dtype) == sizeof(Tensorflow__DataType), "arrays of types are shared with messages");

/* The values of one kind in a message, whether it is a list or not. */
typedef struct {
    tr_attr_kind kind;
    size_t count;
    const void *items;
} message_values;

static message_values values_of_list(const Tensorflow__AttrValue__ListValue *list) {
    if (list->n_s) return (message_values){TR_ATTR_STRING, list->n_s, list->s};
    if (list->n_i) return (message_values){TR_ATTR_INT, list->n_i, list->i};
    if (list->n_f) return (message_values){TR_ATTR_FLOAT, list->n_f, list->f};
    if (list->n_b) return (message_values){TR_ATTR_BOOL, list->n_b, list->b};
    if (list->n_type) return (message_values){TR_ATTR_TYPE, list->n_type, list->type};
    if (list->n_shape) return (message_values){TR_ATTR_SHAPE, list->n_shape, list->shape};
    if (list->n_tensor) return (message_values){TR_ATTR_TENSOR, list->n_tensor, list->tensor};
    if (list->n_func) return (message_values){TR_ATTR_FUNC, list->n_func, list->func};
    return (message_values){TR_ATTR_NONE};
}

static message_values values_of(const Tensorflow__AttrValue *value) {
    switch (value->value_case) {
    case TENSORFLOW__ATTR_VALUE__VALUE_LIST: return values_of_list(value->list);
    case TENSORFLOW__ATTR_VALUE__VALUE_S: return (message_values){TR_ATTR_STRING, 1, &value->s};
    case TENSORFLOW__ATTR_VALUE__VALUE_I: return (message_values){TR_ATTR_INT, 1, &value->i};
    case TENSORFLOW__ATTR_VALUE__VALUE_F: return (message_values){TR_ATTR_FLOAT, 1, &value->f};
    case TENSORFLOW__ATTR_VALUE__VALUE_B: return (message_values){TR_ATTR_BOOL, 1, &value->b};
    case TENSORFLOW__ATTR_VALUE__VALUE_TYPE: return (message_values){TR_ATTR_TYPE, 1, &value->type};
    case TENSORFLOW__ATTR_VALUE__VALUE_SHAPE: return (message_values){TR_ATTR_SHAPE, 1, &value->shape};
    case TENSORFLOW__ATTR_VALUE__VALUE_TENSOR: return (message_values){TR_ATTR_TENSOR, 1, &value->tensor};
    case TENSORFLOW__ATTR_VALUE__VALUE_FUNC: return (message_values){TR_ATTR_FUNC, 1, &value->func};
    case TENSORFLOW__ATTR_VALUE__VALUE_PLACEHOLDER:
        return (message_values){TR_ATTR_PLACEHOLDER, 1, &value->placeholder};
    default: return (message_values){TR_ATTR_NONE};
    }
}

static tr_bytes copy_bytes(tr_arena *arena, tr_bytes bytes) {
    return (tr_bytes){tr_arena_text(arena, bytes.data, bytes.size), bytes.size};
}

/* Hands the reference to the arena. */
static tr_tensor *keep_tensor(tr_arena *arena, tr_tensor *tensor) {
    return tr_make_tensor_attr(arena, "", tensor).tensors[0];
}

static tr_status *decode_string(tr_bytes string, tr_arena *arena, tr_bytes *out) {
    TR_TRY(tr_need_memory(string.size, "a string"));
    *out = copy_bytes(arena, string);
    return NULL;
}

static tr_status *decode_item(message_values from, size_t i, tr_arena *arena, void *out) {
    switch (from.kind) {
    case TR_ATTR_STRING:
        return decode_string(tr_binary_bytes(((const ProtobufCBinaryData *)from.items)[i]), arena, out);
    case TR_ATTR_PLACEHOLDER: return decode_string(tr_bytes_of(*(char *const *)from.items), arena, out);
    case TR_ATTR_BOOL: *(bool *)out = ((const protobuf_c_boolean *)from.items)[i]; return NULL;
    case TR_ATTR_SHAPE:
        return tr_shape_from_proto(((Tensorflow__TensorShapeProto *const *)from.items)[i], out);
    case TR_ATTR_TENSOR:
        TR_TRY(tr_tensor_from_proto(((Tensorflow__TensorProto *const *)from.items)[i], out));
        keep_tensor(arena, *(tr_tensor **)out);
        return NULL;
    case TR_ATTR_FUNC: {
        const Tensorflow__NameAttrList *func = ((Tensorflow__NameAttrList *const *)from.items)[i];
        ((tr_func *)out)->name = tr_arena_strdup(arena, func->name);
        return tr_attrs_decode(func->attr, func->n_attr, arena, &((tr_func *)out)->attrs);
    }
    default: {
        const size_t size = tr_attr_kind_size(from.kind);
        memcpy(out, (const char *)from.items + i * size, size);
        return NULL;
    }
    }
}

static tr_attr failed_attr(const char *name, const tr_status *failure, tr_arena *arena) {
    const tr_status kept = {failure->code, tr_arena_strdup(arena, failure->message)};
    return (tr_attr){.name = name, .values = tr_arena_copy(arena, &kept, sizeof kept)};
}

tr_status *tr_attr_decode(const char *name, const Tensorflow__AttrValue *value, tr_arena *arena,
                          tr_attr *out) {
    TR_TRY(tr_need_memory(strlen(name), "an attribute"));
    *out = (tr_attr){.name = tr_arena_strdup(arena, name)};
    if (!value) return NULL;
    const message_values from = values_of(value);
    out->is_list = value->value_case == TENSORFLOW__ATTR_VALUE__VALUE_LIST;
    if (!from.count) return NULL;
    const size_t size = tr_attr_kind_size(from.kind);
    if (from.kind == TR_ATTR_SHAPE && from.count > TR_MAX_NODE_PORTS)
        return tr_invalid("it has more than %d shapes", TR_MAX_NODE_PORTS);
    TR_TRY(tr_need_memory(from.count * size, "its values"));
    char *items = tr_arena_array(arena, from.count, size);
    out->kind = from.kind;
    out->count = (int)from.count;
    out->values = items;
    tr_status *status = NULL;
    for (size_t i = 0; i < from.count && !status; i++) status = decode_item(from, i, arena, items + i * size);
    /* Attributes that start with '_' are only remarks. */
    if (!status || (status->code != TR_UNIMPLEMENTED && name[0] != '_')) return status;
    *out = failed_attr(out->name, status, arena);
    tr_status_free(status);
    return NULL;
}

tr_status *tr_attrs_decode(Tensorflow__AttrEntry *const *entries, size_t count, tr_arena *arena,
                           tr_attrs *out) {
    if (count > TR_MAX_ATTRS) return tr_invalid("there are more than %d attributes", TR_MAX_ATTRS);
    tr_attr *items = count ? tr_arena_array(arena, count, sizeof *items) : NULL;
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        const char *name = entries[i]->key;
        size_t at = kept;
        while (at > 0 && strcmp(items[at - 1].name, name) >= 0) at--;
        if (at == kept || !tr_streq(items[at].name, name))
            memmove(items + at + 1, items + at, (kept++ - at) * sizeof *items);
        TR_TRY(tr_status_wrap(tr_attr_decode(name, entries[i]->value, arena, &items[at]), "attribute '%s'",
                              name));
    }
    *out = (tr_attrs){items, (int)kept};
    return NULL;
}

static tr_status *encode_list(const tr_attr *attr, tr_arena *arena, Tensorflow__AttrValue__ListValue *list) {
    const size_t count = (size_t)attr->count;
    switch (attr->kind) {
    case TR_ATTR_INT:
        list->n_i = count;
        list->i = (int64_t *)attr->ints;
        break;
    case TR_ATTR_FLOAT:
        list->n_f = count;
        list->f = (float *)attr->floats;
        break;
    case TR_ATTR_TYPE:
        list->n_type = count;
        list->type = (Tensorflow__DataType *)attr->types;
        break;
    case TR_ATTR_STRING:
        list->s = tr_arena_array(arena, list->n_s = count, sizeof *list->s);
        for (size_t i = 0; i < count; i++) list->s[i] = tr_binary_of(attr->strings[i]);
        break;
    case TR_ATTR_BOOL:
        list->b = tr_arena_array(arena, list->n_b = count, sizeof *list->b);
        for (size_t i = 0; i < count; i++) list->b[i] = attr->bools[i];
        break;
    case TR_ATTR_SHAPE:
        list->shape = tr_arena_array(arena, list->n_shape = count, sizeof(void *));
        for (size_t i = 0; i < count; i++) list->shape[i] = tr_shape_to_proto(&attr->shapes[i], arena);
        break;
    case TR_ATTR_TENSOR:
        list->tensor = tr_arena_array(arena, list->n_tensor = count, sizeof(void *));
        for (size_t i = 0; i < count; i++)
            TR_TRY(tr_tensor_to_proto(attr->tensors[i], arena, &list->tensor[i]));
        break;
    case TR_ATTR_FUNC:
        list->func = tr_arena_array(arena, list->n_func = count, sizeof(void *));
        for (size_t i = 0; i < count; i++) {
            Tensorflow__NameAttrList *func = tr_message_new(&tensorflow__name_attr_list__descriptor, arena);
            func->name = (char *)attr->funcs[i].name;
            list->func[i] = func;
            TR_TRY(tr_attrs_encode(attr->funcs[i].attrs, arena, &func->attr, &func->n_attr));
        }
        break;
    default: break;
    }
    return NULL;
}

/* Makes `value` the one item of a list. */
static void unwrap(const Tensorflow__AttrValue__ListValue *list, Tensorflow__AttrValue *value) {
    static const Tensorflow__AttrValue__ValueCase cases[] = {
        [TR_ATTR_STRING] = TENSORFLOW__ATTR_VALUE__VALUE_S,
        [TR_ATTR_INT] = TENSORFLOW__ATTR_VALUE__VALUE_I,
        [TR_ATTR_FLOAT] = TENSORFLOW__ATTR_VALUE__VALUE_F,
        [TR_ATTR_BOOL] = TENSORFLOW__ATTR_VALUE__VALUE_B,
        [TR_ATTR_TYPE] = TENSORFLOW__ATTR_VALUE__VALUE_TYPE,
        [TR_ATTR_SHAPE] = TENSORFLOW__ATTR_VALUE__VALUE_SHAPE,
        [TR_ATTR_TENSOR] = TENSORFLOW__ATTR_VALUE__VALUE_TENSOR,
        [TR_ATTR_FUNC] = TENSORFLOW__ATTR_VALUE__VALUE_FUNC};
    value->value_case = cases[values_of_list(list).kind];
    if (list->n_s) value->s = list->s[0];
    if (list->n_i) value->i = list->i[0];
    if (list->n_f) value->f = list->f[0];
    if (list->n_b) value->b = list->b[0];
    if (list->n_type) value->type = list->type[0];
    if (list->n_shape) value->shape = list->shape[0];
    if (list->n_tensor) value->tensor = list->tensor[0];
    if (list->n_func) value->func = list->func[0];
}

tr_status *tr_attr_encode(const tr_attr *attr, tr_arena *arena, Tensorflow__AttrValue **out) {
    if (tr_attr_failure(attr) && attr->name[0] != '_') return tr_status_copy(tr_attr_failure(attr));
    Tensorflow__AttrValue *value = *out = tr_message_new(&tensorflow__attr_value__descriptor, arena);
    if (attr->kind == TR_ATTR_PLACEHOLDER) {
        value->value_case = TENSORFLOW__ATTR_VALUE__VALUE_PLACEHOLDER;
        value->placeholder = (char *)attr->strings[0].data;
        return NULL;
    }
    Tensorflow__AttrValue__ListValue *list =
        tr_message_new(&tensorflow__attr_value__list_value__descriptor, arena);
    TR_TRY(encode_list(attr, arena, list));
    if (attr->is_list) {
        value->value_case = TENSORFLOW__ATTR_VALUE__VALUE_LIST;
        value->list = list;
    } else {
        unwrap(list, value);
    }
    return NULL;
}

tr_status *tr_attrs_encode(tr_attrs attrs, tr_arena *arena, Tensorflow__AttrEntry ***entries, size_t *count) {
    *count = (size_t)attrs.count;
    *entries = tr_arena_array(arena, *count, sizeof(void *));
    for (int i = 0; i < attrs.count; i++) {
        Tensorflow__AttrEntry *entry = (*entries)[i] =
            tr_message_new(&tensorflow__attr_entry__descriptor, arena);
        entry->key = (char *)attrs.items[i].name;
        TR_TRY(tr_status_wrap(tr_attr_encode(&attrs.items[i], arena, &entry->value), "attribute '%s'",
                              entry->key));
    }
    return NULL;
}

static tr_status *copy_attr(const tr_attr *attr, const tr_attrs *bound, tr_arena *arena, tr_attr *out) {
    const char *name = tr_arena_strdup(arena, attr->name);
    if (bound && attr->kind == TR_ATTR_PLACEHOLDER) {
        const char *wanted = attr->strings[0].data;
        attr = tr_attrs_find(*bound, wanted);
        if (!attr) return tr_invalid("attribute '%s' stands for '%s', which is not given", name, wanted);
        bound = NULL;
    }
    if (tr_attr_failure(attr)) {
        *out = failed_attr(name, tr_attr_failure(attr), arena);
        return NULL;
    }
    *out = tr_make_list_attr(arena, name, attr->kind, attr->values, attr->count);
    out->is_list = attr->is_list;
    if (!attr->count) out->values = NULL;
    for (int i = 0; i < attr->count; i++) {
        if (attr->kind == TR_ATTR_STRING || attr->kind == TR_ATTR_PLACEHOLDER)
            ((tr_bytes *)out->strings)[i] = copy_bytes(arena, attr->strings[i]);
        if (attr->kind == TR_ATTR_TENSOR) keep_tensor(arena, tr_tensor_retain(attr->tensors[i]));
        if (attr->kind != TR_ATTR_FUNC) continue;
        tr_func *func = (tr_func *)&out->funcs[i];
        func->name = tr_arena_strdup(arena, func->name);
        TR_TRY(tr_attrs_copy(func->attrs, bound, arena, &func->attrs));
    }
    return NULL;
}

tr_status *tr_attrs_copy(tr_attrs attrs, const tr_attrs *bound, tr_arena *arena, tr_attrs *out) {
    tr_attr *items = tr_arena_array(arena, (size_t)attrs.count, sizeof *items);
    for (int i = 0; i < attrs.count; i++) TR_TRY(copy_attr(&attrs.items[i], bound, arena, &items[i]));
    *out = (tr_attrs){items, attrs.count};
    return NULL;
}

bool tr_attrs_have_placeholder(tr_attrs attrs) {
    for (const tr_attr *attr = attrs.items; attr && attr < attrs.items + attrs.count; attr++) {
        if (attr->kind == TR_ATTR_PLACEHOLDER) return true;
        for (int i = 0; attr->kind == TR_ATTR_FUNC && i < attr->count; i++)
            if (tr_attrs_have_placeholder(attr->funcs[i].attrs)) return true;
    }
    return false;
}
