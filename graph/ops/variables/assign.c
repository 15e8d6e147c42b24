/* Ops that change a whole variable. */
#include "graph/ops/math/broadcast.h"
#include "graph/ops/roles.h"
#include "graph/ops/variables/variable.h"

typedef struct {
    bool keeps_shape;
    tr_shape first_shape; /* what the first value must fit, if it does */
} assignment;

static tr_status *assign_prepare(const tr_node *node, void *params) {
    const bool is_ref = node->output_count > 0;
    *(assignment *)params = (assignment){tr_attr_bool(node, "validate_shape"),
                                         is_ref ? tr_declared_variable_shape(node, 0) : TR_ANY_SHAPE};
    return NULL;
}

static tr_status *assign_shape(tr_shapes *shapes) {
    if (((const assignment *)shapes->params)->keeps_shape) return tr_shape_of_equal_inputs(shapes);
    shapes->out[0] = *shapes->in[1];
    return NULL;
}

static tr_status *wrong_shape(const tr_shape *held, const tr_tensor *value) {
    return tr_invalid("the variable has shape %s, but the value %s", tr_shape_text(held).text,
                      tr_shape_text(&value->shape).text);
}

static tr_status *assign_run(tr_call *call) {
    const assignment *params = call->params;
    const tr_tensor *value = call->in[1];
    tr_variable *variable = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &tr_variable_class, &variable));
    const tr_dtype dtype = variable ? tr_variable_dtype(variable) : TR_NO_DTYPE;
    if (dtype && dtype != value->dtype)
        return tr_invalid("the variable holds %s, but the value is %s", tr_dtype_name(dtype),
                          tr_dtype_name(value->dtype));
    const tr_shape *held = dtype ? tr_variable_shape(variable) : &params->first_shape;
    if (params->keeps_shape && !tr_shape_compatible(held, &value->shape)) return wrong_shape(held, value);
    if (!variable) {
        variable = tr_object_new(&tr_variable_class);
        TR_TRY(tr_resource_add(call, call->in[0], variable));
    }
    tr_tensor *old = variable->value;
    TR_TRY(tr_tensor_keep(value, &variable->value));
    tr_tensor_release(old);
    tr_object_release(variable->weight);
    variable->weight = NULL;
    return call->output_count ? tr_run_identity(call) : NULL;
}

static tr_status *combine_run(tr_call *call) {
    const tr_tensor *value = call->in[1];
    const tr_inner_loop loop = tr_pick_loop(call->node->op->detail, value->dtype, value->dtype);
    if (!loop.binary) return tr_unsupported_type(value->dtype);
    tr_tensor *held = NULL;
    TR_TRY(tr_variable_to_change(call, 0, value->dtype, &held));
    if (!tr_shape_equal(&held->shape, &value->shape)) return wrong_shape(&held->shape, value);
    tr_broadcast_binary(call->team, &loop, held, held, value);
    return NULL;
}

static tr_status *count_up_run(tr_call *call) {
    const int64_t limit = tr_attr_int(call->node, "limit");
    tr_variable *variable = NULL;
    TR_TRY(tr_input_variable(call, 0, tr_output_type(call, 0), &variable));
    TR_TRY(tr_expect_rank(&variable->value->shape, 0, "the counter"));
    const int64_t count = tr_int_at(variable->value, 0);
    if (count >= limit)
        return tr_error(TR_OUT_OF_RANGE, "the counter has reached its limit of %" PRId64, limit);
    call->out[0] = variable->value;
    variable->value = tr_scalar_int(call->out[0]->dtype, count + 1);
    return NULL;
}

#define ASSIGNS                                                                                              \
    .flags = TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE,                                 \
    .params_size = sizeof(assignment), .prepare = assign_prepare, .run = assign_run
#define REF_FORM "ref: Ref(T); value: T", "output_ref: Ref(T)"
#define RESOURCE_FORM "resource: resource; value: dtype", NULL

static const tr_op ops[] = {
    {"Assign", REF_FORM, "T: type; validate_shape: bool = true; use_locking: bool = true", ASSIGNS,
     .shape = assign_shape},
    {"AssignVariableOp", RESOURCE_FORM, "dtype: type; validate_shape: bool = false", ASSIGNS,
     .role = TR_ROLE_ASSIGN},
    {"AssignAdd", REF_FORM, "T: numbertype; use_locking: bool = false", TR_CHANGES_VARIABLE(combine_run),
     .detail = &tr_addition},
    {"AssignSub", REF_FORM, "T: numbertype; use_locking: bool = false", TR_CHANGES_VARIABLE(combine_run),
     .detail = &tr_subtraction},
    {"AssignAddVariableOp", RESOURCE_FORM, "dtype: type", TR_CHANGES_VARIABLE(combine_run),
     .detail = &tr_addition, .role = TR_ROLE_COMBINE},
    {"AssignSubVariableOp", RESOURCE_FORM, "dtype: type", TR_CHANGES_VARIABLE(combine_run),
     .detail = &tr_subtraction, .role = TR_ROLE_COMBINE},
    {"CountUpTo", "ref: Ref(T)", "output: T", "limit: int; T: {int32, int64}",
     TR_CHANGES_VARIABLE(count_up_run)},
    {"ResourceCountUpTo", "resource: resource", "output: T", "limit: int; T: {int32, int64}",
     TR_CHANGES_VARIABLE(count_up_run)},
};
TR_REGISTER_OPS(ops);
