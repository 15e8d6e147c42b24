#include "graph/ir/facts.h"

#include "base/convert.h"
#include "graph/ir/signature.h"
#include "graph/ops/kernel.h"
#include "graph/ops/roles.h"

enum {
    SMALL_ELEMENTS = 128
};

static bool is_index_type(tr_dtype dtype) {
    return dtype == TR_INT32 || dtype == TR_INT64;
}

static bool is_small(const tr_shape *shape) {
    return tr_shape_is_known(shape) && tr_shape_count(shape) >= 0 && tr_shape_count(shape) <= SMALL_ELEMENTS;
}

static tr_tensor *keep(tr_arena *arena, tr_tensor *taken) {
    return tr_make_tensor_attr(arena, "", taken).tensors[0];
}

static bool succeeded(tr_status *status) {
    const bool ok = !status;
    tr_status_free(status);
    return ok;
}

void tr_shape_narrow(tr_shape *shape, const tr_shape *more) {
    if (more && tr_shape_compatible(shape, more)) succeeded(tr_shape_merge(shape, more, shape));
}

void tr_deduce_from_remarks(const tr_node *node, tr_facts *out) {
    const tr_attr *shapes = tr_attr_list(node, "_output_shapes", TR_ATTR_SHAPE);
    for (int i = 0; i < shapes->count && i < node->output_count; i++)
        tr_shape_narrow(&out[i].shape, &shapes->shapes[i]);
    const tr_attr *variables = tr_attr_list(node, "_handle_shapes", TR_ATTR_SHAPE);
    if (node->output_count && variables->count == 1) out->variable = variables->shapes;
}

/* ---- Integers that are known in part. Negative ones count as unknown. ---- */

/* Takes the tensor, which has a negative number for each element that is not known. */
static void learn_integers(const tr_deduction *self, tr_tensor *partial, tr_facts *out) {
    bool is_whole = true;
    for (int64_t i = 0; i < partial->count; i++) is_whole &= tr_int_at(partial, i) >= 0;
    out->shape = partial->shape;
    if (is_whole) {
        out->value = keep(self->arena, partial);
        return;
    }
    if (partial->shape.rank == 1 && partial->count <= TR_MAX_RANK) {
        tr_shape hint = {.rank = (int)partial->count};
        for (int i = 0; i < hint.rank; i++) hint.dims[i] = tr_max(tr_int_at(partial, i), TR_UNKNOWN_SIZE);
        out->hint = tr_arena_copy(self->arena, &hint, sizeof hint);
    }
    tr_tensor_release(partial);
}

/* `numbers` is NULL if none is known. NULL if the tensor cannot be made. */
static tr_tensor *make_integers(tr_dtype dtype, const tr_shape *shape, const int64_t *numbers) {
    tr_tensor *tensor = NULL;
    if (!is_index_type(dtype) || !is_small(shape) || !succeeded(tr_tensor_new(dtype, shape, &tensor)))
        return NULL;
    for (int64_t i = 0; i < tensor->count; i++) {
        const int64_t number =
            numbers && (dtype == TR_INT64 || numbers[i] <= INT32_MAX) ? numbers[i] : TR_UNKNOWN_SIZE;
        tr_convert(dtype, tr_tensor_at(tensor, i), TR_INT64, &number, 1);
    }
    return tensor;
}

/* Shape, Size and their kin need only their inputs' shapes. */
static void measure(const tr_deduction *self) {
    const tr_node *node = self->node;
    const bool of_variable = tr_role_of(node) == TR_ROLE_VARIABLE_SHAPE;
    if (!of_variable && tr_role_of(node) != TR_ROLE_SHAPE) return;
    const bool is_rank = node->op->variant == TR_MEASURES_RANK,
               is_scalar = node->op->variant != TR_MEASURES_SIZES;
    for (int i = 0; i < node->output_count; i++) {
        const tr_shape *shape = of_variable ? self->in[i]->variable : &self->in[i]->shape;
        if (!shape || shape->rank < 0) continue;
        const int64_t scalar = is_rank ? shape->rank : tr_shape_count(shape);
        tr_tensor *sizes = is_scalar
                               ? make_integers(node->output_types[i], &TR_SCALAR, &scalar)
                               : make_integers(node->output_types[i], &TR_SHAPE(shape->rank), shape->dims);
        if (sizes) learn_integers(self, sizes, &self->out[i]);
    }
}

/* Whether the op only moves this input's elements, so that it can be run on stand-ins for the unknown ones.
 */
static bool only_moves(const tr_node *node, int input) {
    const tr_role role = tr_role_of(node);
    if (role == TR_ROLE_STACK) return true;
    if (node->op->flags & TR_OP_AXIS_FIRST) return input > 0;
    if (role == TR_ROLE_CONCATENATE) return input < node->input_count - 1;
    return (node->op->flags & TR_OP_MOVES_FIRST) && input == 0;
}

/* ---- Values ---- */

/* False if an input is neither known nor fit to be stood in for. */
static bool gather_values(const tr_deduction *self, tr_arena *scratch, tr_tensor **values, bool *is_partial) {
    const tr_node *node = self->node;
    for (int i = 0; i < node->input_count; i++) {
        const tr_facts *input = self->in[i];
        if (!self->computes_large && !is_small(&input->shape)) return false;
        values[i] = (tr_tensor *)input->value;
        if (values[i]) continue;
        if (!is_index_type(node->output_types[0]) || !only_moves(node, i)) return false;
        values[i] =
            make_integers(node->input_types[i], &input->shape, input->hint ? input->hint->dims : NULL);
        if (!values[i]) return false;
        keep(scratch, values[i]);
        *is_partial = true;
    }
    return true;
}

static bool is_computable(const tr_deduction *self) {
    const tr_node *node = self->node;
    if (!node->op->run || node->op->flow || tr_op_is_stateful(node->op) || !node->output_count) return false;
    if (!node->input_count || tr_role_of(node) == TR_ROLE_DEFAULT) return false;
    for (int i = 0; i < node->input_count; i++)
        if (tr_dtype_is_ref(node->input_types[i])) return false;
    for (int i = 0; i < node->output_count; i++) {
        if (self->out[i].value || tr_kind_of(node->output_types[i]) == TR_KIND_OBJECT) return false;
        if (!self->computes_large && !is_small(&self->out[i].shape)) return false;
    }
    return true;
}

static void compute(const tr_deduction *self, const tr_kernel *kernel, tr_arena *scratch) {
    const tr_node *node = self->node;
    if (!is_computable(self)) return;
    tr_tensor **in = tr_arena_array(scratch, (size_t)node->input_count, sizeof(tr_tensor *));
    tr_tensor **out = tr_arena_array(scratch, (size_t)node->output_count, sizeof(tr_tensor *));
    bool is_partial = false;
    if (!gather_values(self, scratch, in, &is_partial)) return;
    if (!succeeded(tr_kernel_evaluate(kernel, (tr_team){0}, in, out))) return;
    for (int i = 0; i < node->output_count; i++) {
        if (is_partial)
            learn_integers(self, out[i], &self->out[i]);
        else
            self->out[i] = (tr_facts){out[i]->shape, keep(self->arena, out[i])};
    }
}

/* ---- Variables ---- */

static void gather_from_variable(const tr_deduction *self, const tr_shape *variable) {
    const tr_shape *indices = &self->in[1]->shape;
    const int64_t batch = tr_attr_int(self->node, "batch_dims");
    if (batch < 0 || variable->rank <= batch || indices->rank < batch) return;
    tr_shape shape = *indices;
    if (succeeded(tr_shape_extend(&shape, variable, (int)batch + 1, variable->rank)))
        tr_shape_narrow(&self->out->shape, &shape);
}

static void follow_handles(const tr_deduction *self) {
    const tr_node *node = self->node;
    const tr_flow flow = node->op->flow;
    if (tr_role_of(node) == TR_ROLE_VARIABLE && node->output_types[0] == TR_RESOURCE)
        self->out->variable = tr_attr_shape(node, "shape");
    if (!node->input_count) return;
    const tr_shape *variable = self->in[0]->variable;
    if (tr_role_of(node) == TR_ROLE_READ) tr_shape_narrow(&self->out->shape, variable);
    if (tr_role_of(node) == TR_ROLE_GATHER && variable) gather_from_variable(self, variable);
    const bool passes_on = flow == TR_FLOW_SWITCH || flow == TR_FLOW_ENTER || flow == TR_FLOW_EXIT;
    for (int i = 0; passes_on && i < node->output_count; i++) self->out[i].variable = variable;
}

/* ---- The shape rule ---- */

static tr_status *apply_rule(const tr_deduction *self, const tr_kernel *kernel, tr_arena *scratch) {
    const tr_node *node = self->node;
    if (!node->op->shape) return NULL;
    const size_t count = (size_t)node->input_count;
    const tr_shape **in = tr_arena_array(scratch, count, sizeof(void *));
    const tr_shape **hints = tr_arena_array(scratch, count, sizeof(void *));
    const tr_tensor **values = tr_arena_array(scratch, count, sizeof(void *));
    for (size_t i = 0; i < count; i++) {
        if (self->in[i]->shape.rank < 0 && !(node->op->flags & TR_OP_TAKES_ANY_RANK)) return NULL;
        in[i] = &self->in[i]->shape;
        hints[i] = self->in[i]->hint;
        values[i] = self->in[i]->value;
    }
    tr_shape *out = tr_arena_array(scratch, (size_t)node->output_count, sizeof *out);
    for (int i = 0; i < node->output_count; i++) out[i] = TR_ANY_SHAPE;
    TR_TRY(node->op->shape(
        &(tr_shapes){node, kernel->params, node->input_count, node->output_count, in, values, hints, out}));
    for (int i = 0; i < node->output_count; i++) self->out[i].shape = out[i];
    return NULL;
}

static tr_status *deduce(const tr_deduction *self, tr_arena *scratch) {
    const tr_node *node = self->node;
    tr_kernel kernel;
    if (!succeeded(tr_node_check_constraints(node)) || !succeeded(tr_kernel_prepare(node, scratch, &kernel)))
        return NULL;
    TR_TRY(apply_rule(self, &kernel, scratch));
    if (node->constant) {
        self->out->value = tr_attr_tensor(node, "value");
    } else if (node->op->flags & TR_OP_IS_IDENTITY_N) {
        for (int i = 0; i < node->output_count; i++) self->out[i] = *self->in[i];
    } else if ((node->op->flags & TR_OP_IS_IDENTITY) && tr_role_of(node) != TR_ROLE_DEFAULT) {
        const tr_shape ruled = self->out->shape;
        *self->out = *self->in[0];
        tr_shape_narrow(&self->out->shape, &ruled);
    } else {
        follow_handles(self);
        measure(self);
        compute(self, &kernel, scratch);
    }
    return NULL;
}

tr_status *tr_deduce(const tr_deduction *self) {
    if (!self->node->op) return NULL;
    tr_arena scratch = {0};
    tr_status *status = deduce(self, &scratch);
    tr_arena_free(&scratch);
    return status;
}
