/* Reductions over axes. */
#include "base/convert.h"
#include "graph/ops/math/define.h"
#include "graph/ops/math/reducer.h"
#include "graph/ops/roles.h"

typedef struct {
    bool keep_dims;
} reduction;

static tr_status *reduction_prepare(const tr_node *node, void *params) {
    *(reduction *)params = (reduction){tr_attr_bool(node, "keep_dims")};
    return NULL;
}

static tr_status *read_axes(const tr_tensor *list, int rank, bool may_repeat, uint32_t *axes) {
    *axes = 0;
    for (int64_t i = 0; i < list->count; i++) {
        int axis = 0;
        TR_TRY(tr_resolve_axis(
            list->dtype == TR_INT32 ? ((const int32_t *)list->data)[i] : tr_int_at(list, i), rank, &axis));
        if (*axes >> axis & 1 && !may_repeat) return tr_invalid("axis %d is given twice", axis);
        *axes |= 1U << axis;
    }
    return NULL;
}

static void reduced_shape(const reduction *self, const tr_shape *in, uint32_t axes, tr_shape *out) {
    out->rank = 0;
    for (int axis = 0; axis < in->rank; axis++) {
        if (!(axes >> axis & 1))
            out->dims[out->rank++] = in->dims[axis];
        else if (self->keep_dims)
            out->dims[out->rank++] = 1;
    }
}

static tr_status *reduction_shape(tr_shapes *shapes) {
    const reduction *self = shapes->params;
    const tr_shape *in = shapes->in[0];
    TR_TRY(tr_expect_rank_at_most(shapes->in[1], 1, "reduction_indices"));
    if (in->rank < 0) return NULL;
    if (!shapes->values[1]) return self->keep_dims ? tr_shape_from(NULL, in->rank, &shapes->out[0]) : NULL;
    uint32_t axes = 0;
    TR_TRY(read_axes(shapes->values[1], in->rank, true, &axes));
    reduced_shape(self, in, axes, &shapes->out[0]);
    return NULL;
}

static tr_status *check_reduction(const tr_call *call, uint32_t *axes, tr_shape *shape) {
    TR_TRY(read_axes(call->in[1], call->in[0]->shape.rank, false, axes));
    reduced_shape(call->params, &call->in[0]->shape, *axes, shape);
    return NULL;
}

static tr_status *reduction_run(tr_call *call) {
    const tr_tensor *in = call->in[0];
    uint32_t axes = 0;
    tr_shape shape;
    TR_TRY(check_reduction(call, &axes, &shape));
    if (tr_shape_count(&shape) == in->count) return tr_reshape_output(call, 0, in, &shape);
    TR_TRY(tr_make_output(call, 0, &shape));
    return tr_reduce(call, call->node->op->detail, in, axes, call->out[0]);
}

/* Makes call->out[0] the sums of `terms`, in their type, for the caller to finish and then narrow. */
static tr_status *sum_terms(tr_call *call, const tr_tensor *terms, uint32_t axes, const tr_shape *shape) {
    TR_TRY(tr_tensor_new(terms->dtype, shape, &call->out[0]));
    return tr_reduce(call, &tr_by_sum, terms, axes, call->out[0]);
}

static tr_status *narrow_output(tr_call *call) {
    tr_tensor *wide = call->out[0];
    if (wide->dtype == tr_output_type(call, 0)) return NULL;
    call->out[0] = NULL;
    return tr_tensor_cast(tr_hold(call, wide), tr_output_type(call, 0), &call->out[0]);
}

static tr_status *mean_run(tr_call *call) {
    const tr_tensor *terms = call->in[0];
    uint32_t axes = 0;
    tr_shape shape;
    TR_TRY(check_reduction(call, &axes, &shape));
    if (tr_shape_count(&shape) == terms->count) return tr_reshape_output(call, 0, terms, &shape);
    /* The mean of integers fits their type even where the sum does not. */
    const tr_dtype wide = tr_arithmetic_type(terms->dtype);
    TR_TRY(tr_input_as(call, 0, wide == TR_INT32 ? TR_INT64 : wide, &terms));
    TR_TRY(sum_terms(call, terms, axes, &shape));
    tr_tensor *sums = call->out[0];
    const int64_t count = sums->count ? terms->count / sums->count : 0;
    tr_divide_elements(sums->dtype, sums->data, sums->count, (double)count);
    return narrow_output(call);
}

TR_UNARY_FLOATS(squared_size, (x) * (x))
TR_UNARY_INTEGERS(squared_size, (x) * (x))
TR_UNARY_LOOP(squared_size_c128, double complex, double, creal(x) * creal(x) + cimag(x) * cimag(x))
static const tr_operation squared_size = {
    .unary = {TR_FLOATS(squared_size), TR_INTEGERS(squared_size), TR_COMPLEX(squared_size)}};

static tr_status *sum_squares(tr_call *call, uint32_t axes, const tr_shape *shape) {
    const tr_tensor *in = call->in[0];
    const tr_dtype wide =
        tr_kind_of(in->dtype) == TR_KIND_COMPLEX ? TR_DOUBLE : tr_arithmetic_type(in->dtype);
    tr_tensor *squares = NULL;
    TR_TRY(tr_temporary(call, wide, &in->shape, &squares));
    const tr_inner_loop loop = tr_pick_loop(&squared_size, in->dtype, wide);
    tr_map_unary(call->team, &loop, squares, in);
    return sum_terms(call, squares, axes, shape);
}

static tr_status *norm_run(tr_call *call) {
    uint32_t axes = 0;
    tr_shape shape;
    TR_TRY(check_reduction(call, &axes, &shape));
    TR_TRY(sum_squares(call, axes, &shape));
    /* Integers too take their roots as doubles. */
    tr_tensor *sums = call->out[0];
    tr_inner_loop root = tr_pick_loop(&tr_square_root, TR_DOUBLE, TR_DOUBLE);
    root.in_type = root.out_type = sums->dtype;
    tr_unary_widened(&root, sums->data, sums->data, sums->count);
    return narrow_output(call);
}

static tr_status *l2_loss_run(tr_call *call) {
    TR_TRY(sum_squares(call, UINT32_MAX, &TR_SCALAR));
    tr_divide_elements(call->out[0]->dtype, call->out[0]->data, 1, 2);
    return narrow_output(call);
}

#define REDUCTION(op_name, type, type_attr, runner, reducer, ...)                                            \
    {                                                                                                        \
        .name = (op_name), .inputs = "input: " type "; reduction_indices: Tidx", .outputs = "output: " type, \
        .attrs = "keep_dims: bool = false; " type_attr "Tidx: {int32, int64} = int32",                       \
        .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .params_size = sizeof(reduction),               \
        .prepare = reduction_prepare, .shape = reduction_shape, .run = (runner), .detail = (reducer),        \
        __VA_ARGS__                                                                                          \
    }

#define NUMBERS "T: numbertype; "
#define ORDERED "T: {realnumbertype, quantizedtype}; "

static const tr_op ops[] = {
    REDUCTION("Sum", "T", NUMBERS, reduction_run, &tr_by_sum, .role = TR_ROLE_REDUCE_SUM),
    REDUCTION("Prod", "T", NUMBERS, reduction_run, &tr_by_product),
    REDUCTION("Max", "T", ORDERED, reduction_run, &tr_by_maximum, .role = TR_ROLE_REDUCE_MAX),
    REDUCTION("Min", "T", ORDERED, reduction_run, &tr_by_minimum),
    REDUCTION("All", "bool", "", reduction_run, &tr_by_all),
    REDUCTION("Any", "bool", "", reduction_run, &tr_by_any),
    REDUCTION("Mean", "T", NUMBERS, mean_run, NULL, .role = TR_ROLE_REDUCE_MEAN),
    REDUCTION("EuclideanNorm", "T", NUMBERS, norm_run, NULL),
    {.name = "L2Loss",
     .inputs = "t: T",
     .outputs = "output: T",
     .attrs = "T: {" TR_FLOAT_TYPES "}",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = l2_loss_run},
};
TR_REGISTER_OPS(ops);
