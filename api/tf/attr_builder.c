#include "api/tf/attr_builder.h"

#include "api/tf/tensor.h"
#include "graph/ir/attr_value.h"
#include "proto/tensor_proto.h"

/* Makes an attribute with room for its values, which the caller fills. */
static tr_status *start(tr_attr_builder *self, const char *name, tr_attr_kind kind, bool has_values,
                        int64_t count, tr_attr *out) {
    if (!self || !name) return tr_invalid("the operation or the attribute's name is NULL");
    const bool is_list = count != TR_NOT_A_LIST;
    if (!is_list) count = 1;
    if (count < 0 || (count && !has_values))
        return tr_invalid("the values of attribute '%s' are NULL, or their number is negative", name);
    *out = (tr_attr){tr_arena_strdup(&self->arena, name), kind, is_list, (int)count,
                     .values = tr_arena_array(&self->arena, (size_t)count, tr_attr_kind_size(kind))};
    return NULL;
}

static tr_status *put(tr_attr_builder *self, tr_attr attr) {
    tr_attr *old = (tr_attr *)tr_attrs_find(tr_built_attrs(self), attr.name);
    if (!old && self->attrs.count == TR_MAX_ATTRS)
        return tr_invalid("there are more than %d attributes", TR_MAX_ATTRS);
    if (old)
        *old = attr;
    else
        tr_vec_push(&self->attrs, attr);
    return NULL;
}

/* Adds the attribute, or keeps the failure to make it. */
static void finish(tr_attr_builder *self, tr_status *status, const tr_attr *attr) {
    if (self)
        self->failure = tr_status_first(self->failure, status ? status : put(self, *attr));
    else
        tr_status_free(status);
}

void tr_build_plain(tr_attr_builder *self, const char *name, tr_attr_kind kind, const void *values,
                    int64_t count) {
    tr_attr attr = {0};
    tr_status *status = start(self, name, kind, values, count, &attr);
    if (attr.count) memcpy((void *)attr.values, values, (size_t)attr.count * tr_attr_kind_size(kind));
    finish(self, status, &attr);
}

void tr_build_bools(tr_attr_builder *self, const char *name, const unsigned char *values, int64_t count) {
    tr_attr attr = {0};
    tr_status *status = start(self, name, TR_ATTR_BOOL, values, count, &attr);
    for (int i = 0; i < attr.count; i++) ((bool *)attr.bools)[i] = values[i];
    finish(self, status, &attr);
}

static tr_status *check_bytes(const char *name, const void *bytes, size_t length) {
    if (length && !bytes) return tr_invalid("a value of attribute '%s' is NULL", name);
    if (length > (size_t)TR_MAX_PROTO_BYTES) return tr_invalid("a value of attribute '%s' is too long", name);
    return NULL;
}

void tr_build_strings(tr_attr_builder *self, const char *name, tr_attr_kind kind, const void *const *values,
                      const size_t *lengths, int64_t count) {
    tr_attr attr = {0};
    tr_status *status = start(self, name, kind, values && lengths, count, &attr);
    for (int i = 0; i < attr.count; i++) {
        status = check_bytes(name, values[i], lengths[i]);
        if (status) break;
        const char *text = tr_arena_text(&self->arena, values[i], lengths[i]);
        if (kind == TR_ATTR_FUNC)
            ((tr_func *)attr.funcs)[i].name = text;
        else
            ((tr_bytes *)attr.strings)[i] = (tr_bytes){text, lengths[i]};
    }
    finish(self, status, &attr);
}

void tr_build_shapes(tr_attr_builder *self, const char *name, const int64_t *const *dims, const int *ranks,
                     int64_t count) {
    tr_attr attr = {0};
    tr_status *status = start(self, name, TR_ATTR_SHAPE, dims && ranks, count, &attr);
    for (int i = 0; i < attr.count && !status; i++) {
        tr_shape *shape = (tr_shape *)&attr.shapes[i];
        *shape = TR_ANY_SHAPE;
        if (ranks[i] >= 0)
            status = tr_status_wrap(tr_shape_from(dims[i], ranks[i], shape), "attribute '%s'", name);
    }
    finish(self, status, &attr);
}

tr_status *tr_build_tensors(tr_attr_builder *self, const char *name, TF_Tensor *const *values,
                            int64_t count) {
    tr_attr attr = {0};
    TR_TRY(start(self, name, TR_ATTR_TENSOR, values, count, &attr));
    for (int i = 0; i < attr.count; i++) {
        if (!values[i]) return tr_invalid("a tensor of attribute '%s' is NULL", name);
        tr_tensor **copy = (tr_tensor **)&attr.tensors[i];
        TR_TRY(tr_tensor_copy(tr_tensor_of(values[i]), copy));
        tr_normalize_bools(*copy);
        tr_make_tensor_attr(&self->arena, "", *copy);
    }
    return put(self, attr);
}

static tr_status *unpack(tr_attr_builder *self, const char *name, const ProtobufCMessageDescriptor *type,
                         const void *bytes, size_t length, void *out) {
    TR_TRY(check_bytes(name, bytes, length));
    return tr_status_wrap(tr_message_unpack(type, (tr_bytes){length ? bytes : "", length}, &self->arena, out),
                          "attribute '%s'", name);
}

tr_status *tr_build_shape_protos(tr_attr_builder *self, const char *name, const void *const *protos,
                                 const size_t *lengths, int64_t count) {
    tr_attr attr = {0};
    TR_TRY(start(self, name, TR_ATTR_SHAPE, protos && lengths, count, &attr));
    for (int i = 0; i < attr.count; i++) {
        Tensorflow__TensorShapeProto *proto = NULL;
        TR_TRY(
            unpack(self, name, &tensorflow__tensor_shape_proto__descriptor, protos[i], lengths[i], &proto));
        TR_TRY(
            tr_status_wrap(tr_shape_from_proto(proto, (tr_shape *)&attr.shapes[i]), "attribute '%s'", name));
    }
    return put(self, attr);
}

tr_status *tr_build_from_proto(tr_attr_builder *self, const char *name, const void *attr_value,
                               size_t length) {
    tr_attr attr = {0};
    Tensorflow__AttrValue *value = NULL;
    TR_TRY(start(self, name, TR_ATTR_NONE, true, 0, &attr));
    TR_TRY(unpack(self, name, &tensorflow__attr_value__descriptor, attr_value, length, &value));
    TR_TRY(tr_status_wrap(tr_attr_decode(name, value, &self->arena, &attr), "attribute '%s'", name));
    return put(self, attr);
}

void tr_attr_builder_free(tr_attr_builder *self) {
    tr_vec_free(&self->attrs);
    tr_arena_free(&self->arena);
    tr_status_free(self->failure);
    self->failure = NULL;
}
