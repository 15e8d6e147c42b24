/* Accumulators sum the gradients that are not stale, and hand them out once there are enough. */
#include "graph/ops/lists/pieces.h"
#include "graph/ops/math/loops.h"
#include "graph/ops/prepared_handle.h"
#include "graph/ops/queues/line.h"

/* An op's `variant`. */
enum {
    DENSE,
    SPARSE,
    EITHER
};

enum {
    STEP = 1, /* among the inputs; for a take, the count of gradients required */
    GRADIENT,
    SPARSE_VALUES,
    SPARSE_SHAPE
};

/* A sparse sum has rows of `values`, each with an index and a count of the gradients in it. */
typedef struct {
    tr_tensor *values, *indices, *counts;
} sum;

typedef struct {
    tr_line line;
    int kind;
    tr_dtype dtype;
    tr_shape shape; /* may be partial */
    bool takes_mean;
    int64_t step, count;
    sum total;
} accumulator;

static void clear_sum(sum *self) {
    tr_tensor_release(self->values);
    tr_tensor_release(self->indices);
    tr_tensor_release(self->counts);
    *self = (sum){0};
}

static void clear_accumulator(tr_object *object) {
    tr_line_close((tr_line *)object);
    clear_sum(&((accumulator *)object)->total);
}

static const tr_class accumulator_class = {"accumulator", sizeof(accumulator), clear_accumulator};

static tr_status *make_prepare(const tr_node *node, void *params) {
    const tr_dtype dtype = tr_attr_type(node, "dtype");
    *(tr_tensor **)params = tr_handle_for_node(node, false);
    return !node->placed || tr_kind_of(dtype) == TR_KIND_FLOAT ? NULL : tr_unsupported_type(dtype);
}

static tr_status *make_run(tr_call *call) {
    accumulator *self = NULL;
    bool is_new = false;
    call->out[0] = tr_tensor_retain(tr_prepared_handle(call));
    TR_TRY(tr_resource_find_or_add(call, call->out[0], &accumulator_class, &self, &is_new));
    if (!is_new) return NULL;
    self->kind = call->node->op->variant;
    self->dtype = tr_attr_type(call->node, "dtype");
    self->shape = *tr_attr_shape(call->node, "shape");
    self->takes_mean = tr_streq(tr_attr_string(call->node, "reduction_type"), "MEAN");
    return NULL;
}

static tr_status *input_accumulator(tr_call *call, accumulator **out) {
    const int kind = call->node->op->variant;
    TR_TRY(tr_resource_get(call, call->in[0], &accumulator_class, out));
    if (call->input_count > STEP) TR_TRY(tr_expect_rank(&call->in[STEP]->shape, 0, "a step or a count"));
    if (kind == EITHER) return NULL;
    if (kind != (*out)->kind) return tr_invalid("the accumulator is %s", kind == DENSE ? "sparse" : "dense");
    return tr_check_element_type((*out)->dtype, tr_attr_type(call->node, "dtype"));
}

static tr_status *count_run(tr_call *call) {
    accumulator *self = NULL;
    TR_TRY(input_accumulator(call, &self));
    call->out[0] = tr_scalar_int(TR_INT32, self->count);
    return NULL;
}

static tr_status *set_step_run(tr_call *call) {
    accumulator *self = NULL;
    TR_TRY(input_accumulator(call, &self));
    self->step = tr_int_at(call->in[STEP], 0);
    return NULL;
}

/* ---- Applying ---- */

static tr_status *check_fits(const tr_shape *wanted, const tr_shape *given) {
    if (tr_shape_compatible(wanted, given)) return NULL;
    return tr_invalid("the gradient has shape %s, but the accumulator %s", tr_shape_text(given).text,
                      tr_shape_text(wanted).text);
}

static tr_status *add_dense(accumulator *self, const tr_tensor *gradient) {
    TR_TRY(check_fits(self->count ? &self->total.values->shape : &self->shape, &gradient->shape));
    if (!self->count) return tr_tensor_copy(gradient, &self->total.values);
    const tr_inner_loop add = tr_pick_loop(&tr_addition, self->dtype, self->dtype);
    tr_accumulate(&add, self->total.values->data, gradient->data, gradient->count);
    return NULL;
}

/* The declared shape binds only as many leading axes as it has. */
static tr_status *check_leading(const tr_shape *declared, tr_shape given) {
    if (declared->rank >= 0 && declared->rank < given.rank) given.rank = declared->rank;
    return check_fits(declared, &given);
}

static tr_status *check_sparse(const accumulator *self, const tr_call *call) {
    const tr_tensor *indices = call->in[GRADIENT], *whole = call->in[SPARSE_SHAPE];
    tr_shape shape = call->in[SPARSE_VALUES]->shape, stated;
    TR_TRY(tr_expect_rank(&indices->shape, 1, "gradient_indices"));
    TR_TRY(tr_expect_rank_at_least(&shape, 1, "gradient_values"));
    TR_TRY(tr_merge_size(&shape.dims[0], indices->count, "the counts of values and of indices"));
    if (tr_attr_bool(call->node, "has_known_shape")) {
        TR_TRY(tr_shape_from(whole->data, whole->count, &stated));
        TR_TRY(check_leading(&self->shape, stated));
    }
    const int64_t rows = self->shape.rank > 0 ? self->shape.dims[0] : TR_UNKNOWN_SIZE;
    for (int64_t i = 0; rows >= 0 && i < indices->count; i++)
        if (tr_int_at(indices, i) >= rows)
            return tr_invalid("index %" PRId64 " is past the accumulator's %" PRId64 " rows",
                              tr_int_at(indices, i), rows);
    shape.dims[0] = TR_UNKNOWN_SIZE;
    return self->count ? check_fits(&self->total.values->shape, &shape) : check_leading(&self->shape, shape);
}

/* Both have their rows in order. Without tensors in `out` it only counts the result's. */
static int64_t merge_rows(const sum *old, const tr_tensor *indices, const tr_tensor *values, const sum *out) {
    const tr_inner_loop add = tr_pick_loop(&tr_addition, values->dtype, values->dtype);
    const int64_t held = old->indices ? old->indices->count : 0;
    const int64_t width = tr_shape_product(&values->shape, 1, values->shape.rank);
    int64_t made = 0;
    for (int64_t i = 0, j = 0; i < held || j < indices->count; made++) {
        const bool has_old =
            i < held && (j == indices->count || tr_int_at(old->indices, i) <= tr_int_at(indices, j));
        const bool has_new =
            !has_old || (j < indices->count && tr_int_at(old->indices, i) == tr_int_at(indices, j));
        if (out->values) {
            void *row = tr_tensor_at(out->values, made * width);
            ((int64_t *)out->indices->data)[made] =
                has_old ? tr_int_at(old->indices, i) : tr_int_at(indices, j);
            ((int64_t *)out->counts->data)[made] = (has_old ? tr_int_at(old->counts, i) : 0) + has_new;
            tr_copy_elements(values->dtype, row,
                             has_old ? tr_tensor_at(old->values, i * width) : tr_tensor_at(values, j * width),
                             width);
            if (has_old && has_new) tr_accumulate(&add, row, tr_tensor_at(values, j * width), width);
        }
        i += has_old;
        j += has_new;
    }
    return made;
}

static tr_status *add_sparse(accumulator *self, const tr_call *call) {
    TR_TRY(check_sparse(self, call));
    const tr_tensor *indices = call->in[GRADIENT], *values = call->in[SPARSE_VALUES];
    sum merged = {0};
    tr_shape shape = values->shape;
    shape.dims[0] = merge_rows(&self->total, indices, values, &merged);
    tr_status *status = tr_tensor_new(self->dtype, &shape, &merged.values);
    if (!status) status = tr_tensor_new(TR_INT64, &TR_SHAPE(shape.dims[0]), &merged.indices);
    if (!status) status = tr_tensor_new(TR_INT64, &TR_SHAPE(shape.dims[0]), &merged.counts);
    if (!status) merge_rows(&self->total, indices, values, &merged);
    clear_sum(status ? &merged : &self->total);
    if (!status) self->total = merged;
    return status;
}

static tr_status *apply_run(tr_call *call) {
    accumulator *self = NULL;
    TR_TRY(input_accumulator(call, &self));
    if (tr_int_at(call->in[STEP], 0) < self->step) return NULL;
    TR_TRY(self->kind == DENSE ? add_dense(self, call->in[GRADIENT]) : add_sparse(self, call));
    self->count++;
    tr_line_serve(&self->line);
    return NULL;
}

/* ---- Taking ---- */

static bool has_enough(const void *resource, const tr_call *call) {
    return ((const accumulator *)resource)->count >= tr_int_at(call->in[STEP], 0);
}

static void divide(tr_tensor *values, int64_t first, int64_t count, int64_t by) {
    const tr_inner_loop loop = tr_pick_loop(&tr_division, values->dtype, values->dtype);
    tr_tensor *divisor = tr_scalar_int(values->dtype, by);
    void *start = tr_tensor_at(values, first);
    tr_binary_apply(&loop, start, (tr_strip){start, 1}, (tr_strip){divisor->data, 0}, count);
    tr_tensor_release(divisor);
}

static tr_status *take(void *resource, tr_call *call) {
    accumulator *self = resource;
    const sum *total = &self->total;
    tr_tensor *values = total->values;
    if (self->kind == SPARSE) {
        tr_shape shape = values->shape;
        const int64_t width = tr_shape_product(&shape, 1, shape.rank);
        shape.dims[0] = self->shape.rank > 0 ? self->shape.dims[0] : TR_UNKNOWN_SIZE;
        TR_TRY(tr_tensor_from(TR_INT64, &TR_SHAPE(shape.rank), shape.dims, &call->out[2]));
        call->out[0] = tr_tensor_retain(total->indices);
        for (int64_t row = 0; self->takes_mean && row < total->counts->count; row++)
            divide(values, row * width, width, tr_int_at(total->counts, row));
    } else if (self->takes_mean) {
        divide(values, 0, values->count, self->count);
    }
    call->out[self->kind == SPARSE] = tr_tensor_retain(values);
    clear_sum(&self->total);
    self->count = 0;
    self->step += self->step < INT64_MAX;
    return NULL;
}

static tr_status *take_run(tr_call *call) {
    static const tr_errand taking = {has_enough, take, "more gradients in its accumulator", true};
    accumulator *self = NULL;
    TR_TRY(input_accumulator(call, &self));
    if (tr_int_at(call->in[STEP], 0) < 1) return tr_invalid("num_required must be positive");
    return tr_line_join(&self->line, call, &taking);
}

#define ON_DEVICE(more_flags, run_fn, kind)                                                                  \
    (more_flags) | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, TR_ON_DEVICE, .run = run_fn, .variant = kind
#define CHANGES(run_fn, kind) ON_DEVICE(TR_OP_HAS_EFFECTS, run_fn, kind)
#define TYPED "dtype: numbertype"
#define MAKES(kind)                                                                                          \
    TYPED "; shape: shape; container: string = ''; shared_name: string = ''; reduction_type: {'MEAN', "      \
          "'SUM'} = 'MEAN'",                                                                                 \
        ON_DEVICE(0, make_run, kind), TR_PREPARES_HANDLE(make_prepare)
#define DENSE_OPS(prefix, handle)                                                                            \
    {prefix "ConditionalAccumulator", NULL, handle, MAKES(DENSE)},                                           \
        {prefix "AccumulatorApplyGradient", handle "; local_step: int64; gradient: dtype", NULL, TYPED,      \
         CHANGES(apply_run, DENSE)},                                                                         \
        {prefix "AccumulatorTakeGradient", handle "; num_required: int32", "average: dtype", TYPED,          \
         CHANGES(take_run, DENSE)},                                                                          \
        {prefix "AccumulatorSetGlobalStep", handle "; new_global_step: int64", NULL, NULL,                   \
         CHANGES(set_step_run, EITHER)},                                                                     \
    {                                                                                                        \
        prefix "AccumulatorNumAccumulated", handle, "num_accumulated: int32", NULL,                          \
            ON_DEVICE(0, count_run, EITHER), .shape = tr_shape_of_scalars                                    \
    }
#define REF "handle: Ref(string)"

static const tr_op ops[] = {
    DENSE_OPS("", REF),
    DENSE_OPS("Resource", "handle: resource"),
    {"SparseConditionalAccumulator", NULL, REF, MAKES(SPARSE)},
    {"SparseAccumulatorApplyGradient",
     REF "; local_step: int64; gradient_indices: int64; gradient_values: dtype; gradient_shape: int64", NULL,
     TYPED "; has_known_shape: bool", CHANGES(apply_run, SPARSE)},
    {"SparseAccumulatorTakeGradient", REF "; num_required: int32",
     "indices: int64; values: dtype; shape: int64", TYPED, CHANGES(take_run, SPARSE)},
};
TR_REGISTER_OPS(ops);
