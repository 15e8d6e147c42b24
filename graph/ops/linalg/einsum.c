#include "graph/ops/array/region.h"
#include "graph/ops/linalg/contraction.h"
#include "graph/ops/linalg/equation.h"
#include "graph/ops/roles.h"

static tr_status *einsum_prepare(const tr_node *node, void *params) {
    tr_equation *equation = params;
    TR_TRY(tr_equation_parse(tr_attr_string(node, "equation"), equation));
    if (equation->input_count != node->input_count)
        return tr_invalid("it has %d inputs, but its equation %d", node->input_count, equation->input_count);
    return NULL;
}

/* Merges an input's sizes into those of the labels, and into `broadcast` what its ellipsis stands for. */
static tr_status *read_sizes(const tr_term *term, const tr_shape *shape, int64_t *sizes,
                             tr_shape *broadcast) {
    const bool has_ellipsis = term->ellipsis != TR_NO_ELLIPSIS;
    TR_TRY((has_ellipsis ? tr_expect_rank_at_least : tr_expect_rank)(shape, term->count, "an input"));
    tr_shape hidden = shape->rank < 0 && has_ellipsis ? TR_ANY_SHAPE : TR_SCALAR;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int label = tr_label_of(term, shape->rank, axis);
        TR_TRY(label < TR_MOST_LABELS ? tr_merge_size(&sizes[label], shape->dims[axis], "the size of a label")
                                      : tr_shape_append(&hidden, shape->dims[axis]));
    }
    return tr_shape_broadcast(broadcast, &hidden, broadcast);
}

static tr_status *einsum_shape(tr_shapes *shapes) {
    const tr_equation *equation = shapes->params;
    const tr_term *output = &equation->output;
    int64_t sizes[TR_MOST_LABELS];
    for (int i = 0; i < equation->label_count; i++) sizes[i] = TR_UNKNOWN_SIZE;
    tr_shape broadcast = TR_SCALAR, *out = &shapes->out[0];
    for (int i = 0; i < equation->input_count; i++)
        TR_TRY(read_sizes(&equation->inputs[i], shapes->in[i], sizes, &broadcast));
    if (output->ellipsis == TR_NO_ELLIPSIS && broadcast.rank > 0)
        return tr_invalid("the inputs have axes under an ellipsis, but the output has no ellipsis");
    if (output->ellipsis != TR_NO_ELLIPSIS && broadcast.rank < 0) return NULL;
    *out = TR_SCALAR;
    for (int i = 0; i <= output->count; i++) {
        if (i == output->ellipsis) TR_TRY(tr_shape_extend(out, &broadcast, 0, broadcast.rank));
        if (i < output->count) TR_TRY(tr_shape_append(out, sizes[output->labels[i]]));
    }
    return NULL;
}

/* A tensor by label. A repeated label walks a diagonal, and one that is absent or of size 1 has stride 0. */
typedef struct {
    const tr_tensor *tensor;
    int64_t strides[TR_ALL_LABELS];
} labelled;

typedef struct {
    int64_t sizes[TR_ALL_LABELS];
    int order[TR_ALL_LABELS], count; /* of the labels that have a size above 1: the output's first */
    labelled a, b, c;
} labelling;

static void add_tensor(labelling *all, const tr_term *term, const tr_tensor *tensor, labelled *out) {
    int64_t strides[TR_MAX_RANK];
    tr_shape_strides(&tensor->shape, strides);
    out->tensor = tensor;
    for (int axis = 0; axis < tensor->shape.rank; axis++) {
        if (tensor->shape.dims[axis] == 1) continue;
        const int label = tr_label_of(term, tensor->shape.rank, axis);
        if (!all->sizes[label]) all->order[all->count++] = label;
        all->sizes[label] = tensor->shape.dims[axis];
        out->strides[label] += strides[axis];
    }
}

static tr_status *contract(tr_call *call, const labelling *all, const labelled *a, const labelled *b,
                           const labelled *c) {
    tr_contraction job = {.a = a->tensor, .b = b->tensor};
    for (int i = 0; i < all->count; i++) {
        const int label = all->order[i];
        const tr_operand_strides strides = {a->strides[label], b->strides[label], c->strides[label]};
        if (strides.a || strides.b)
            tr_add_loop(strides.c ? &job.kept : &job.summed, all->sizes[label], strides);
    }
    return tr_contract(call, &job, (tr_tensor *)c->tensor);
}

/* Sums an operand over the labels that it alone has. */
static tr_status *sum_own_labels(tr_call *call, const labelling *all, labelled *operand,
                                 const labelled *other) {
    labelled sums = {0};
    int64_t count = 1;
    bool has_own = false;
    for (int i = all->count - 1; i >= 0; i--) {
        const int label = all->order[i];
        if (!operand->strides[label]) continue;
        if (other->strides[label] || all->c.strides[label]) {
            sums.strides[label] = count;
            count *= all->sizes[label];
        } else {
            has_own = true;
        }
    }
    if (!has_own) return NULL;
    const tr_dtype dtype = operand->tensor->dtype;
    tr_tensor *room = NULL;
    TR_TRY(tr_temporary(call, dtype, &TR_SHAPE(count), &room));
    sums.tensor = room;
    TR_TRY(contract(call, all, operand, &(labelled){tr_hold(call, tr_scalar_int(dtype, 1))}, &sums));
    *operand = sums;
    return NULL;
}

static void rearrange(tr_call *call, const labelling *all) {
    tr_region from, to;
    tr_region_start(&from);
    tr_region_start(&to);
    for (int i = 0; i < all->count; i++) {
        const int label = all->order[i];
        if (!all->c.strides[label]) continue;
        tr_region_add(&from, all->sizes[label], all->a.strides[label]);
        tr_region_add(&to, all->sizes[label], all->c.strides[label]);
    }
    tr_region_copy(call->team, call->out[0], &to, all->a.tensor, &from);
}

static tr_status *einsum_run(tr_call *call) {
    const tr_equation *equation = call->params;
    tr_tensor *out = call->out[0];
    const tr_dtype_kind kind = tr_kind_of(out->dtype);
    if (kind != TR_KIND_FLOAT && kind != TR_KIND_COMPLEX && !tr_dtype_is_integer(out->dtype))
        return tr_unsupported_type(out->dtype);
    const bool is_empty =
        out->count == 0 || call->in[0]->count == 0 || call->in[call->input_count - 1]->count == 0;
    if (is_empty || call->input_count == 1) tr_zero_elements(out->dtype, out->data, out->count);
    if (is_empty) return NULL;

    labelling all = {0};
    add_tensor(&all, &equation->output, out, &all.c);
    add_tensor(&all, &equation->inputs[0], call->in[0], &all.a);
    if (call->input_count == 2) add_tensor(&all, &equation->inputs[1], call->in[1], &all.b);
    TR_TRY(sum_own_labels(call, &all, &all.a, &all.b));
    if (call->input_count == 1) {
        rearrange(call, &all);
        return NULL;
    }
    TR_TRY(sum_own_labels(call, &all, &all.b, &all.a));
    return contract(call, &all, &all.a, &all.b, &all.c);
}

static const tr_op ops[] = {
    {.name = "Einsum",
     .inputs = "inputs: N * T",
     .outputs = "output: T",
     .attrs = "equation: string; N: int >= 1; T: type",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES,
     .params_size = sizeof(tr_equation),
     .prepare = einsum_prepare,
     .shape = einsum_shape,
     .run = einsum_run,
     .role = TR_ROLE_EINSUM},
    {.name = "XlaEinsum",
     .inputs = "a: T; b: T",
     .outputs = "product: T",
     .attrs = "equation: string; T: {complex64, bfloat16, float}",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES,
     .params_size = sizeof(tr_equation),
     .prepare = einsum_prepare,
     .shape = einsum_shape,
     .run = einsum_run,
     .role = TR_ROLE_EINSUM},
};
TR_REGISTER_OPS(ops);
