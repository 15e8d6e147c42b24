#include "api/eager/op.h"

#include "api/tf/status.h"

TFE_Op *TFE_NewOp(TFE_Context *ctx, const char *op_or_function_name, TF_Status *status) {
    if (!tr_eager_has_context(ctx, status)) return NULL;
    TFE_Op *op = tr_alloc(sizeof *op);
    op->context = ctx;
    const char *name = op_or_function_name ? op_or_function_name : "";
    if (tr_report(status, tr_eager_signature(ctx, name, &op->builder.arena, &op->signature))) return op;
    TFE_DeleteOp(op);
    return NULL;
}

void tr_eager_drop_inputs(TFE_Op *op) {
    while (op->inputs.count > 0) TFE_DeleteTensorHandle(op->inputs.items[--op->inputs.count]);
    op->next_argument = 0;
}

void TFE_DeleteOp(TFE_Op *op) {
    if (!op) return;
    tr_eager_drop_inputs(op);
    tr_vec_free(&op->inputs);
    tr_attr_builder_free(&op->builder);
    free(op->device);
    free(op);
}

static tr_status *set_device(TFE_Op *op, const char *name) {
    tr_device_spec spec;
    if (!name) name = "";
    TR_TRY(tr_device_spec_parse(name, &spec));
    char *former = op->device;
    op->device = tr_strdup(name);
    free(former);
    return NULL;
}

void TFE_OpReset(TFE_Op *op_to_reset, const char *op_or_function_name, const char *raw_device_name,
                 TF_Status *status) {
    if (!tr_eager_has_op(op_to_reset, status)) return;
    /* The names may be the op's own, and a failure leaves it as it was. */
    TFE_Op *other = TFE_NewOp(op_to_reset->context, op_or_function_name, status);
    if (other && tr_report(status, set_device(other, raw_device_name))) {
        const TFE_Op former = *op_to_reset;
        *op_to_reset = *other;
        *other = former;
    }
    TFE_DeleteOp(other);
}

bool tr_eager_has_op(const TFE_Op *op, TF_Status *status) {
    tr_report(status, op ? NULL : tr_invalid("the op is NULL"));
    return op != NULL;
}

const char *TFE_OpGetName(const TFE_Op *op, TF_Status *status) {
    return tr_eager_has_op(op, status) ? op->signature->name : NULL;
}

TFE_Context *TFE_OpGetContext(const TFE_Op *op, TF_Status *status) {
    return tr_eager_has_op(op, status) ? op->context : NULL;
}

void TFE_OpSetDevice(TFE_Op *op, const char *device_name, TF_Status *status) {
    if (tr_eager_has_op(op, status)) tr_report(status, set_device(op, device_name));
}

const char *TFE_OpGetDevice(const TFE_Op *op, TF_Status *status) {
    if (!tr_eager_has_op(op, status)) return NULL;
    return op->device ? op->device : "";
}

/* ---- Inputs ---- */

/* This happens as inputs are added, and an attribute keeps its first value. Programs rely on that: some go on
 * to set types that their inputs do not have. */
static void infer_attrs(TFE_Op *op, const tr_arg_def *arg, TFE_TensorHandle *const *inputs, int count) {
    if (arg->number_attr) TFE_OpSetAttrInt(op, arg->number_attr, count);
    if (arg->type_attr && count > 0)
        TFE_OpSetAttrType(op, arg->type_attr, TFE_TensorHandleDataType(inputs[0]));
    if (!arg->type_list_attr) return;
    TF_DataType *types = tr_alloc_array((size_t)count, sizeof *types);
    for (int i = 0; i < count; i++) types[i] = TFE_TensorHandleDataType(inputs[i]);
    TFE_OpSetAttrTypeList(op, arg->type_list_attr, types, count);
    free(types);
}

static tr_status *add_inputs(TFE_Op *op, TFE_TensorHandle *const *inputs, int count, bool as_list) {
    if (count < 0 || count > TR_MAX_NODE_PORTS - op->inputs.count)
        return tr_invalid("%s cannot take %d more inputs", op->signature->name, count);
    for (int i = 0; i < count; i++)
        if (!inputs || !inputs[i]) return tr_invalid("an input of %s is NULL", op->signature->name);
    for (int i = 0; i < count; i++)
        tr_vec_push(&op->inputs, TFE_TensorHandleCopySharingTensor(inputs[i], NULL));
    const tr_arg_defs args = op->signature->inputs;
    const tr_arg_def *arg = op->next_argument < args.count ? &args.items[op->next_argument++] : NULL;
    if (arg && tr_arg_is_list(arg) == as_list)
        infer_attrs(op, arg, inputs, count);
    else
        op->next_argument = args.count; /* a list that comes an input at a time has no visible end */
    return NULL;
}

void TFE_OpAddInput(TFE_Op *op, TFE_TensorHandle *input, TF_Status *status) {
    if (tr_eager_has_op(op, status)) tr_report(status, add_inputs(op, &input, 1, false));
}

void TFE_OpAddInputList(TFE_Op *op, TFE_TensorHandle **inputs, int num_inputs, TF_Status *status) {
    if (tr_eager_has_op(op, status)) tr_report(status, add_inputs(op, inputs, num_inputs, true));
}

int TFE_OpGetFlatInputCount(const TFE_Op *op, TF_Status *status) {
    return tr_eager_has_op(op, status) ? op->inputs.count : -1;
}

TFE_TensorHandle *TFE_OpGetFlatInput(const TFE_Op *op, int index, TF_Status *status) {
    if (!tr_eager_has_op(op, status)) return NULL;
    if (index >= 0 && index < op->inputs.count) return op->inputs.items[index];
    tr_report(status, tr_invalid("%s has %d inputs, so none is number %d", op->signature->name,
                                 op->inputs.count, index));
    return NULL;
}

/* ---- The lengths of arguments ---- */

static int length_of(const TFE_Op *op, const tr_arg_def *arg, TF_Status *status) {
    const char *attr = arg->number_attr ? arg->number_attr : arg->type_list_attr;
    const tr_attr_def *def = attr ? tr_signature_attr(op->signature, attr) : NULL;
    int length = tr_arg_size(arg, tr_built_attrs(&op->builder));
    if (length < 0 && def && def->has_default) length = tr_arg_size(arg, (tr_attrs){&def->default_value, 1});
    if (length < 0)
        tr_report(status, tr_error(TR_NOT_FOUND, "the length of '%s' needs attribute '%s'", arg->name, attr));
    return length;
}

static int length_among(const TFE_Op *op, tr_arg_defs args, const char *name, TF_Status *status) {
    if (!name) name = "";
    for (int i = 0; i < args.count; i++)
        if (tr_streq(args.items[i].name, name)) return length_of(op, &args.items[i], status);
    tr_report(status, tr_invalid("%s has no such argument as '%s'", op->signature->name, name));
    return -1;
}

int TFE_OpGetInputLength(TFE_Op *op, const char *input_name, TF_Status *status) {
    return tr_eager_has_op(op, status) ? length_among(op, op->signature->inputs, input_name, status) : -1;
}

int TFE_OpGetOutputLength(TFE_Op *op, const char *output_name, TF_Status *status) {
    return tr_eager_has_op(op, status) ? length_among(op, op->signature->outputs, output_name, status) : -1;
}
