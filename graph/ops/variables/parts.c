/* Ops that read or change parts of a variable. */
#include "graph/ops/array/gather.h"
#include "graph/ops/array/scatter_nd.h"
#include "graph/ops/array/strided_slice.h"
#include "graph/ops/roles.h"
#include "graph/ops/variables/variable.h"

/* ---- Gathering. The device only hands out the tensor, which waits in output 0 for the executor. ---- */

static const tr_tensor *take_whole(tr_call *call) {
    const tr_tensor *whole = tr_hold(call, call->out[0]);
    call->out[0] = NULL;
    return whole;
}

static tr_status *gather_rows(tr_call *call) {
    const tr_tensor *indices = call->in[1];
    int64_t batch_dims = *(const int64_t *)call->params;
    if (batch_dims < 0) batch_dims += indices->shape.rank;
    return tr_gather(call, take_whole(call), indices, batch_dims, batch_dims);
}

static tr_status *gather_slices(tr_call *call) {
    return tr_gather_nd(call, take_whole(call), call->in[1], false);
}

static tr_status *read_then(tr_call *call, tr_stage_fn *gather) {
    tr_tensor *whole = NULL;
    TR_TRY(tr_input_variable_value(call, 0, tr_output_type(call, 0), &whole));
    call->out[0] = tr_tensor_retain(whole);
    return tr_continue(call, TR_IN_EXECUTOR, gather);
}

static tr_status *gather_prepare(const tr_node *node, void *params) {
    *(int64_t *)params = tr_attr_int(node, "batch_dims");
    return NULL;
}

static tr_status *gather_shape(tr_shapes *shapes) {
    const tr_shape whole = tr_declared_variable_shape(shapes->node, 0);
    const int64_t batch_dims = *(const int64_t *)shapes->params;
    if (whole.rank <= 0 || batch_dims < 0) return NULL;
    return tr_gather_shape(&whole, shapes->in[1], batch_dims, batch_dims, &shapes->out[0]);
}

static tr_status *gather_run(tr_call *call) {
    return read_then(call, gather_rows);
}

static tr_status *gather_nd_shape(tr_shapes *shapes) {
    const tr_shape whole = tr_declared_variable_shape(shapes->node, 0);
    return whole.rank <= 0 ? NULL : tr_gather_nd_shape(&whole, shapes->in[1], &shapes->out[0]);
}

static tr_status *gather_nd_run(tr_call *call) {
    return read_then(call, gather_slices);
}

/* ---- Changing. A scatter's `variant` is its tr_scatter_op. ---- */

static tr_status *scatter_run(tr_call *call) {
    tr_tensor *target = NULL;
    TR_TRY(tr_variable_to_change(call, 0, call->in[2]->dtype, &target));
    return tr_scatter_rows(call, (tr_scatter_op)call->node->op->variant, target, call->in[1], call->in[2]);
}

static tr_status *scatter_nd_run(tr_call *call) {
    tr_tensor *target = NULL;
    TR_TRY(tr_variable_to_change(call, 0, call->in[2]->dtype, &target));
    return tr_scatter_nd(call, (tr_scatter_op)call->node->op->variant, target, call->in[1], call->in[2],
                         *(const bool *)call->params);
}

static tr_status *slice_assign_run(tr_call *call) {
    tr_tensor *target = NULL;
    TR_TRY(tr_variable_to_change(call, 0, call->in[4]->dtype, &target));
    return tr_strided_slice_assign(call->team, call->params, target, &call->in[1], call->in[4]);
}

#define INDICES "; Tindices: {int32, int64}"
#define REF_SCATTER "ref: Ref(T); indices: Tindices; updates: T", "output_ref: Ref(T)"

#define SCATTERS(name, types, locking, op)                                                                   \
    {"Scatter" name, REF_SCATTER, "T: " types INDICES "; use_locking: bool = " locking,                      \
     TR_CHANGES_VARIABLE(scatter_run), .variant = op},                                                       \
    {                                                                                                        \
        "ResourceScatter" name, "resource: resource; indices: Tindices; updates: dtype", NULL,               \
            "dtype: " types INDICES, TR_CHANGES_VARIABLE(scatter_run), .variant = op                         \
    }

#define BY_TUPLES(types, locking, op)                                                                        \
    "T: " types INDICES "; use_locking: bool = " locking "; bad_indices_policy: string = ''",                \
        TR_CHANGES_VARIABLE(scatter_nd_run), .params_size = sizeof(bool),                                    \
                                             .prepare = tr_skip_bad_indices_prepare, .variant = op
#define ND_SCATTERS(name, types, locking, op)                                                                \
    {"ScatterNd" name, REF_SCATTER, BY_TUPLES(types, locking, op)}, {                                        \
        "ResourceScatterNd" name, "ref: resource; indices: Tindices; updates: T", NULL,                      \
            BY_TUPLES("type", "true", op)                                                                    \
    }

#define SLICE "; begin: Index; end: Index; strides: Index; value: T"
#define ASSIGNS_SLICE                                                                                        \
    "T: type; Index: {int32, int64}; " TR_SLICE_MASK_ATTRS, TR_CHANGES_VARIABLE(slice_assign_run),           \
        .params_size = sizeof(tr_slice_masks), .prepare = tr_slice_masks_prepare

static const tr_op ops[] = {
    {"ResourceGather", "resource: resource; indices: Tindices", "output: dtype",
     "batch_dims: int = 0; validate_indices: bool = true; dtype: type" INDICES, TR_OP_CHECKS_ITSELF,
     TR_ON_DEVICE, .params_size = sizeof(int64_t), .prepare = gather_prepare, .shape = gather_shape,
     .run = gather_run, .role = TR_ROLE_GATHER},
    {"ResourceGatherNd", "resource: resource; indices: Tindices", "output: dtype", "dtype: type" INDICES,
     TR_OP_CHECKS_ITSELF, TR_ON_DEVICE, .shape = gather_nd_shape, .run = gather_nd_run},
    SCATTERS("Update", "type", "true", TR_SCATTER_UPDATE),
    SCATTERS("Add", "numbertype", "false", TR_SCATTER_ADD),
    SCATTERS("Sub", "numbertype", "false", TR_SCATTER_SUB),
    SCATTERS("Mul", "numbertype", "false", TR_SCATTER_MUL),
    SCATTERS("Div", "numbertype", "false", TR_SCATTER_DIV),
    SCATTERS("Min", "numbertype", "false", TR_SCATTER_MIN),
    SCATTERS("Max", "numbertype", "false", TR_SCATTER_MAX),
    ND_SCATTERS("Update", "type", "true", TR_SCATTER_UPDATE),
    ND_SCATTERS("Add", "numbertype", "false", TR_SCATTER_ADD),
    ND_SCATTERS("Sub", "numbertype", "false", TR_SCATTER_SUB),
    ND_SCATTERS("Min", "numbertype", "false", TR_SCATTER_MIN),
    ND_SCATTERS("Max", "numbertype", "false", TR_SCATTER_MAX),
    {"StridedSliceAssign", "ref: Ref(T)" SLICE, "output_ref: Ref(T)", ASSIGNS_SLICE},
    {"ResourceStridedSliceAssign", "ref: resource" SLICE, NULL, ASSIGNS_SLICE},
};
TR_REGISTER_OPS(ops);
