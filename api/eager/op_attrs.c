/* An eager op's attributes. A mistake in one is kept until TFE_Execute reports it. */
#include "api/eager/op.h"
#include "api/tf/status.h"
#include "graph/ir/attr_value.h"

TF_AttrType TFE_OpGetAttrType(TFE_Op *op, const char *attr_name, unsigned char *is_list, TF_Status *status) {
    if (!tr_eager_has_op(op, status)) return TF_ATTR_INT;
    const tr_attr_def *def = attr_name ? tr_signature_attr(op->signature, attr_name) : NULL;
    if (!def) {
        tr_report(status,
                  tr_invalid("%s has no attribute '%s'", op->signature->name, attr_name ? attr_name : ""));
        return TF_ATTR_INT;
    }
    if (is_list) *is_list = def->is_list;
    return tr_api_attr_type(def->kind);
}

TF_AttrType TFE_OpNameGetAttrType(TFE_Context *ctx, const char *op_or_function_name, const char *attr_name,
                                  unsigned char *is_list, TF_Status *status) {
    TFE_Op *op = TFE_NewOp(ctx, op_or_function_name, status);
    const TF_AttrType type = op ? TFE_OpGetAttrType(op, attr_name, is_list, status) : TF_ATTR_INT;
    TFE_DeleteOp(op);
    return type;
}

static bool is_set(const TFE_Op *op, const char *name) {
    return op && name && tr_attrs_find(tr_built_attrs(&op->builder), name);
}

/* As in TensorFlow, the first value counts: setters do nothing with a NULL builder. */
static tr_attr_builder *builder_for(TFE_Op *op, const char *name) {
    return op && !is_set(op, name) ? &op->builder : NULL;
}

void TFE_OpSetAttrString(TFE_Op *op, const char *attr_name, const void *value, size_t length) {
    tr_build_strings(builder_for(op, attr_name), attr_name, TR_ATTR_STRING, &value, &length, TR_NOT_A_LIST);
}

void TFE_OpSetAttrStringList(TFE_Op *op, const char *attr_name, const void *const *values,
                             const size_t *lengths, int num_values) {
    tr_build_strings(builder_for(op, attr_name), attr_name, TR_ATTR_STRING, values, lengths, num_values);
}

void TFE_OpSetAttrInt(TFE_Op *op, const char *attr_name, int64_t value) {
    tr_build_plain(builder_for(op, attr_name), attr_name, TR_ATTR_INT, &value, TR_NOT_A_LIST);
}

void TFE_OpSetAttrIntList(TFE_Op *op, const char *attr_name, const int64_t *values, int num_values) {
    tr_build_plain(builder_for(op, attr_name), attr_name, TR_ATTR_INT, values, num_values);
}

void TFE_OpSetAttrFloat(TFE_Op *op, const char *attr_name, float value) {
    tr_build_plain(builder_for(op, attr_name), attr_name, TR_ATTR_FLOAT, &value, TR_NOT_A_LIST);
}

void TFE_OpSetAttrFloatList(TFE_Op *op, const char *attr_name, const float *values, int num_values) {
    tr_build_plain(builder_for(op, attr_name), attr_name, TR_ATTR_FLOAT, values, num_values);
}

void TFE_OpSetAttrType(TFE_Op *op, const char *attr_name, TF_DataType value) {
    tr_build_plain(builder_for(op, attr_name), attr_name, TR_ATTR_TYPE, &value, TR_NOT_A_LIST);
}

void TFE_OpSetAttrTypeList(TFE_Op *op, const char *attr_name, const TF_DataType *values, int num_values) {
    tr_build_plain(builder_for(op, attr_name), attr_name, TR_ATTR_TYPE, values, num_values);
}

void TFE_OpSetAttrBool(TFE_Op *op, const char *attr_name, unsigned char value) {
    tr_build_bools(builder_for(op, attr_name), attr_name, &value, TR_NOT_A_LIST);
}

void TFE_OpSetAttrBoolList(TFE_Op *op, const char *attr_name, const unsigned char *values, int num_values) {
    tr_build_bools(builder_for(op, attr_name), attr_name, values, num_values);
}

static void set_shapes(TFE_Op *op, const char *name, const int64_t *const *dims, const int *ranks,
                       int64_t count, TF_Status *status) {
    if (!tr_eager_has_op(op, status)) return;
    tr_status *earlier = op->builder.failure;
    op->builder.failure = NULL;
    tr_build_shapes(builder_for(op, name), name, dims, ranks, count);
    tr_report(status, op->builder.failure);
    op->builder.failure = earlier;
}

void TFE_OpSetAttrShape(TFE_Op *op, const char *attr_name, const int64_t *dims, int num_dims,
                        TF_Status *out_status) {
    set_shapes(op, attr_name, &dims, &num_dims, TR_NOT_A_LIST, out_status);
}

void TFE_OpSetAttrShapeList(TFE_Op *op, const char *attr_name, const int64_t **dims, const int *num_dims,
                            int num_values, TF_Status *out_status) {
    set_shapes(op, attr_name, dims, num_dims, num_values, out_status);
}

void TFE_OpSetAttrTensor(TFE_Op *op, const char *attr_name, TF_Tensor *tensor, TF_Status *status) {
    if (tr_eager_has_op(op, status) && !is_set(op, attr_name))
        tr_report(status, tr_build_tensors(&op->builder, attr_name, &tensor, TR_NOT_A_LIST));
}

void TFE_OpSetAttrFunctionName(TFE_Op *op, const char *attr_name, const char *data, size_t length) {
    const void *name = data;
    tr_build_strings(builder_for(op, attr_name), attr_name, TR_ATTR_FUNC, &name, &length, TR_NOT_A_LIST);
}

static tr_status *copy_callee(const TFE_Op *callee, tr_arena *arena, tr_func *out) {
    if (!callee) return tr_invalid("a function is NULL");
    TR_TRY(tr_status_copy(callee->builder.failure));
    out->name = tr_arena_strdup(arena, callee->signature->name);
    return tr_attrs_copy(tr_built_attrs(&callee->builder), NULL, arena, &out->attrs);
}

static void set_functions(tr_attr_builder *builder, const char *name, const TFE_Op *const *callees,
                          int64_t count) {
    if (!builder) return;
    const int64_t size = count == TR_NOT_A_LIST ? 1 : callees ? tr_max(count, 0) : 0;
    tr_func *funcs = tr_arena_array(&builder->arena, (size_t)size, sizeof *funcs);
    for (int64_t i = 0; i < size && !builder->failure; i++)
        builder->failure = copy_callee(callees[i], &builder->arena, &funcs[i]);
    if (!builder->failure) tr_build_plain(builder, name, TR_ATTR_FUNC, callees ? funcs : NULL, count);
}

void TFE_OpSetAttrFunction(TFE_Op *op, const char *attr_name, const TFE_Op *value) {
    set_functions(builder_for(op, attr_name), attr_name, &value, TR_NOT_A_LIST);
}

void TFE_OpSetAttrFunctionList(TFE_Op *op, const char *attr_name, const TFE_Op **value, int num_values) {
    set_functions(builder_for(op, attr_name), attr_name, value, num_values);
}

/* TensorFlow declares the op const, and changes it too. */
void TFE_OpSetAttrValueProto(const TFE_Op *op, const char *attr_name, const void *proto, size_t proto_len,
                             TF_Status *status) {
    if (tr_eager_has_op(op, status) && !is_set(op, attr_name))
        tr_report(status, tr_build_from_proto(&((TFE_Op *)op)->builder, attr_name, proto, proto_len));
}
