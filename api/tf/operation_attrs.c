/* Reading an operation's attributes. */
#include "api/tf/attr_builder.h"
#include "api/tf/buffer.h"
#include "api/tf/graph.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "graph/ir/attr_value.h"
#include "graph/ir/export.h"
#include "graph/ir/signature.h"
#include "proto/tensor_proto.h"

static tr_attrs attrs_of(const TF_Operation *oper) {
    return oper ? tr_node_own_attrs(tr_node_of(oper)) : (tr_attrs){0};
}

int TF_OperationGetNumAttrs(TF_Operation *oper) {
    return attrs_of(oper).count;
}

int TF_OperationGetAttrNameLength(TF_Operation *oper, int i) {
    const tr_attrs attrs = attrs_of(oper);
    return i >= 0 && i < attrs.count ? (int)strlen(attrs.items[i].name) : -1;
}

void TF_OperationGetAttrName(TF_Operation *oper, int i, char *output, TF_Status *status) {
    const int length = TF_OperationGetAttrNameLength(oper, i);
    if (length < 0) {
        tr_report(status, tr_error(TR_OUT_OF_RANGE, "node '%s' has no attribute numbered %d",
                                   TF_OperationName(oper), i));
        return;
    }
    if (output) memcpy(output, attrs_of(oper).items[i].name, (size_t)length);
    tr_report(status, output ? NULL : tr_invalid("the place for the name is NULL"));
}

/* Each of these reports its outcome, and returns NULL for a failure. */

static const tr_attr *find(TF_Operation *oper, const char *name, tr_code if_absent, TF_Status *status) {
    const tr_attr *attr = name ? tr_attrs_find(attrs_of(oper), name) : NULL;
    tr_status *failure = attr ? tr_status_copy(tr_attr_failure(attr))
                              : tr_error(if_absent, "node '%s' has no attribute '%s'", TF_OperationName(oper),
                                         name ? name : "");
    return tr_report(status, failure) ? attr : NULL;
}

/* TensorFlow's getters differ in their code for a missing attribute. */
static tr_code code_if_absent(tr_attr_kind kind, bool is_list) {
    if (kind == TR_ATTR_SHAPE || kind == TR_ATTR_TENSOR) return TR_NOT_FOUND;
    return is_list || kind == TR_ATTR_STRING ? TR_INVALID_ARGUMENT : TR_NOT_FOUND;
}

static const tr_attr *find_as(TF_Operation *oper, const char *name, tr_attr_kind kind, bool is_list,
                              bool has_room, TF_Status *status) {
    const tr_attr *attr = find(oper, name, code_if_absent(kind, is_list), status);
    if (!attr) return NULL;
    tr_status *failure = NULL;
    if (attr->is_list != is_list || (attr->kind != kind && (attr->count || !is_list)))
        failure = tr_invalid("attribute '%s' of node '%s' is not %s%s", name, TF_OperationName(oper),
                             is_list ? "a list of " : "of type ", tr_attr_kind_name(kind));
    else if (!has_room && attr->count)
        failure = tr_invalid("the place for attribute '%s' is NULL", name);
    return tr_report(status, failure) ? attr : NULL;
}

static int64_t total_size(const tr_attr *attr) {
    if (attr->kind != TR_ATTR_STRING && attr->kind != TR_ATTR_SHAPE) return -1;
    if (attr->kind == TR_ATTR_SHAPE && !attr->is_list) return attr->shapes->rank;
    int64_t total = 0;
    for (int i = 0; i < attr->count; i++)
        total +=
            attr->kind == TR_ATTR_STRING ? (int64_t)attr->strings[i].size : tr_max(attr->shapes[i].rank, 0);
    return total;
}

TF_AttrType tr_api_attr_type(tr_attr_kind kind) {
    static const TF_AttrType types[] = {[TR_ATTR_STRING] = TF_ATTR_STRING,
                                        [TR_ATTR_INT] = TF_ATTR_INT,
                                        [TR_ATTR_FLOAT] = TF_ATTR_FLOAT,
                                        [TR_ATTR_BOOL] = TF_ATTR_BOOL,
                                        [TR_ATTR_TYPE] = TF_ATTR_TYPE,
                                        [TR_ATTR_SHAPE] = TF_ATTR_SHAPE,
                                        [TR_ATTR_TENSOR] = TF_ATTR_TENSOR,
                                        [TR_ATTR_FUNC] = TF_ATTR_FUNC,
                                        [TR_ATTR_PLACEHOLDER] = TF_ATTR_PLACEHOLDER};
    return types[kind];
}

TF_AttrMetadata TF_OperationGetAttrMetadata(TF_Operation *oper, const char *attr_name, TF_Status *status) {
    const tr_attr *attr = find(oper, attr_name, TR_INVALID_ARGUMENT, status);
    if (attr && !attr->kind && !attr->is_list)
        tr_report(status, tr_invalid("attribute '%s' has no value", attr_name));
    if (!attr) return (TF_AttrMetadata){.list_size = -1, .total_size = -1};
    return (TF_AttrMetadata){attr->is_list, attr->is_list ? attr->count : -1, tr_api_attr_type(attr->kind),
                             total_size(attr)};
}

/* How many of its values fit. */
static int fitting(const tr_attr *attr, int room) {
    return attr ? (int)tr_max(0, tr_min(attr->count, room)) : 0;
}

_Static_assert(sizeof(bool) == 1 && sizeof(TF_DataType) == sizeof(tr_dtype), "these are copied as they are");

static void get_plain(TF_Operation *oper, const char *name, tr_attr_kind kind, bool is_list, void *values,
                      int room, TF_Status *status) {
    const tr_attr *attr = find_as(oper, name, kind, is_list, values || room <= 0, status);
    if (fitting(attr, room))
        memcpy(values, attr->values, (size_t)fitting(attr, room) * tr_attr_kind_size(kind));
}

void TF_OperationGetAttrInt(TF_Operation *oper, const char *attr_name, int64_t *value, TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_INT, false, value, 1, status);
}

void TF_OperationGetAttrIntList(TF_Operation *oper, const char *attr_name, int64_t *values, int max_values,
                                TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_INT, true, values, max_values, status);
}

void TF_OperationGetAttrFloat(TF_Operation *oper, const char *attr_name, float *value, TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_FLOAT, false, value, 1, status);
}

void TF_OperationGetAttrFloatList(TF_Operation *oper, const char *attr_name, float *values, int max_values,
                                  TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_FLOAT, true, values, max_values, status);
}

void TF_OperationGetAttrBool(TF_Operation *oper, const char *attr_name, unsigned char *value,
                             TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_BOOL, false, value, 1, status);
}

void TF_OperationGetAttrBoolList(TF_Operation *oper, const char *attr_name, unsigned char *values,
                                 int max_values, TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_BOOL, true, values, max_values, status);
}

void TF_OperationGetAttrType(TF_Operation *oper, const char *attr_name, TF_DataType *value,
                             TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_TYPE, false, value, 1, status);
}

void TF_OperationGetAttrTypeList(TF_Operation *oper, const char *attr_name, TF_DataType *values,
                                 int max_values, TF_Status *status) {
    get_plain(oper, attr_name, TR_ATTR_TYPE, true, values, max_values, status);
}

void TF_OperationGetAttrString(TF_Operation *oper, const char *attr_name, void *value, size_t max_length,
                               TF_Status *status) {
    const tr_attr *attr = find_as(oper, attr_name, TR_ATTR_STRING, false, value || !max_length, status);
    if (attr && max_length)
        memcpy(value, attr->strings->data,
               max_length < attr->strings->size ? max_length : attr->strings->size);
}

static void report_no_room(const char *name, TF_Status *status) {
    tr_report(status, tr_invalid("the storage is too small for attribute '%s'", name));
}

void TF_OperationGetAttrStringList(TF_Operation *oper, const char *attr_name, void **values, size_t *lengths,
                                   int max_values, void *storage, size_t storage_size, TF_Status *status) {
    const tr_attr *attr =
        find_as(oper, attr_name, TR_ATTR_STRING, true, (values && lengths) || max_values <= 0, status);
    size_t used = 0;
    for (int i = 0; i < fitting(attr, max_values); i++) {
        const tr_bytes text = attr->strings[i];
        if (text.size > (storage ? storage_size - used : 0)) {
            report_no_room(attr_name, status);
            return;
        }
        values[i] = storage ? memcpy((char *)storage + used, text.data, text.size) : NULL;
        lengths[i] = text.size;
        used += text.size;
    }
}

void TF_OperationGetAttrShape(TF_Operation *oper, const char *attr_name, int64_t *value, int num_dims,
                              TF_Status *status) {
    const tr_attr *attr = find_as(oper, attr_name, TR_ATTR_SHAPE, false, value || num_dims <= 0, status);
    for (int i = 0; attr && i < attr->shapes->rank && i < num_dims; i++) value[i] = attr->shapes->dims[i];
}

void TF_OperationGetAttrShapeList(TF_Operation *oper, const char *attr_name, int64_t **dims, int *num_dims,
                                  int num_shapes, int64_t *storage, int storage_size, TF_Status *status) {
    const tr_attr *attr =
        find_as(oper, attr_name, TR_ATTR_SHAPE, true, (dims && num_dims) || num_shapes <= 0, status);
    int used = 0;
    for (int i = 0; i < fitting(attr, num_shapes); i++) {
        const tr_shape *shape = &attr->shapes[i];
        if (shape->rank > (storage ? tr_max(storage_size, 0) - used : 0)) {
            report_no_room(attr_name, status);
            return;
        }
        num_dims[i] = shape->rank;
        dims[i] = storage ? storage + used : NULL;
        for (int axis = 0; axis < shape->rank; axis++) storage[used++] = shape->dims[axis];
    }
}

static tr_status *pack_shape(const tr_shape *shape, TF_Buffer *out) {
    tr_arena arena = {0};
    tr_status *status = tr_buffer_pack(out, tr_shape_to_proto(shape, &arena));
    tr_arena_free(&arena);
    return status;
}

void TF_OperationGetAttrTensorShapeProto(TF_Operation *oper, const char *attr_name, TF_Buffer *value,
                                         TF_Status *status) {
    if (!find(oper, attr_name, TR_INVALID_ARGUMENT, status)) return;
    const tr_attr *attr = find_as(oper, attr_name, TR_ATTR_SHAPE, false, value, status);
    if (attr) tr_report(status, pack_shape(attr->shapes, value));
}

void TF_OperationGetAttrTensorShapeProtoList(TF_Operation *oper, const char *attr_name, TF_Buffer **values,
                                             int max_values, TF_Status *status) {
    if (!find(oper, attr_name, TR_INVALID_ARGUMENT, status)) return;
    const tr_attr *attr = find_as(oper, attr_name, TR_ATTR_SHAPE, true, values || max_values <= 0, status);
    for (int i = 0; i < fitting(attr, max_values); i++) {
        values[i] = TF_NewBuffer();
        /* A shape is small, and the buffer empty. */
        tr_status_free(pack_shape(&attr->shapes[i], values[i]));
    }
}

/* The program gets copies, as it may write to them. */
static void get_tensors(TF_Operation *oper, const char *name, bool is_list, TF_Tensor **values, int room,
                        TF_Status *status) {
    const tr_attr *attr = find_as(oper, name, TR_ATTR_TENSOR, is_list, values || room <= 0, status);
    for (int i = 0; i < fitting(attr, room); i++) {
        tr_tensor *copy = NULL;
        if (tr_report(status, tr_tensor_copy(attr->tensors[i], &copy))) {
            values[i] = tr_api_tensor(copy);
            continue;
        }
        while (i-- > 0) {
            TF_DeleteTensor(values[i]);
            values[i] = NULL;
        }
        return;
    }
}

void TF_OperationGetAttrTensor(TF_Operation *oper, const char *attr_name, TF_Tensor **value,
                               TF_Status *status) {
    if (value) *value = NULL;
    get_tensors(oper, attr_name, false, value, 1, status);
}

void TF_OperationGetAttrTensorList(TF_Operation *oper, const char *attr_name, TF_Tensor **values,
                                   int max_values, TF_Status *status) {
    get_tensors(oper, attr_name, true, values, max_values, status);
}

static tr_status *pack_attr(const tr_attr *attr, TF_Buffer *out) {
    tr_arena arena = {0};
    Tensorflow__AttrValue *value = NULL;
    tr_status *status = tr_attr_encode(attr, &arena, &value);
    if (!status) status = tr_buffer_pack(out, value);
    tr_arena_free(&arena);
    return status;
}

void TF_OperationGetAttrValueProto(TF_Operation *oper, const char *attr_name, TF_Buffer *output_attr_value,
                                   TF_Status *status) {
    const tr_attr *attr = find(oper, attr_name, TR_INVALID_ARGUMENT, status);
    if (attr) tr_report(status, pack_attr(attr, output_attr_value));
}
