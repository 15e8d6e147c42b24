/* Reductions by a computation: over whole axes, and over sliding windows. Each takes some tensors of one
 * shape, and then an initial value for each. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/xla/axes.h"
#include "graph/ops/xla/computation.h"

static tr_status *reduction_prepare(const tr_node *node, void *params) {
    tr_computations *own = params;
    return tr_prepare_computation(node, node->op->detail, TR_COMBINES, node->output_count, &own->arena,
                                  own->items);
}

static tr_status *common_shape(const tr_shapes *shapes, tr_shape *out) {
    *out = *shapes->in[0];
    for (int i = 0; i < shapes->output_count; i++) {
        TR_TRY(tr_shape_merge(out, shapes->in[i], out));
        TR_TRY(tr_expect_rank(shapes->in[shapes->output_count + i], 0, "an initial value"));
    }
    return NULL;
}

/* Sets the outputs to their initial values, and makes ready to combine them with more. */
static tr_status *start_totals(tr_call *call, tr_evaluator *evaluator) {
    TR_TRY(tr_start_evaluator(call, ((const tr_computations *)call->params)->items, evaluator));
    for (int i = 0; i < call->output_count; i++)
        tr_fill_elements(call->out[i]->dtype, call->out[i]->data, call->in[call->output_count + i]->data,
                         call->out[i]->count);
    return NULL;
}

/* A temporary of `size` elements for each tensor, of its type. */
static tr_status *make_temporaries(tr_call *call, tr_tensor *const *tensors, int count, int64_t size,
                                   tr_tensor ***out) {
    TR_TRY(tr_scratch(call, count, sizeof(tr_tensor *), out));
    for (int i = 0; i < count; i++)
        TR_TRY(tr_temporary(call, tensors[i]->dtype, &TR_SHAPE(size), &(*out)[i]));
    return NULL;
}

/* ---- Over axes ---- */

static tr_status *reduced_axes(const tr_node *node, int rank, uint32_t *out) {
    const tr_attr *list = tr_attr_list(node, "dimensions_to_reduce", TR_ATTR_INT);
    *out = 0;
    for (int i = 0; i < list->count; i++) TR_TRY(tr_take_axes(&(tr_axes){1, {list->ints[i]}}, rank, out));
    return NULL;
}

static tr_status *reduce_shape(tr_shapes *shapes) {
    tr_shape in, out = TR_SCALAR;
    uint32_t reduced = 0;
    TR_TRY(common_shape(shapes, &in));
    TR_TRY(reduced_axes(shapes->node, in.rank, &reduced));
    for (int axis = 0; axis < in.rank; axis++)
        if (!(reduced >> axis & 1)) out.dims[out.rank++] = in.dims[axis];
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = out;
    return NULL;
}

/* With the reduced axes first, the rows' second half is folded onto their first until one is left. */
static tr_status *reduce_run(tr_call *call) {
    const tr_tensor *first = call->in[0];
    tr_evaluator evaluator;
    uint32_t reduced = 0;
    TR_TRY(start_totals(call, &evaluator));
    if (!first->count) return NULL;
    TR_TRY(reduced_axes(call->node, first->shape.rank, &reduced));
    int order[TR_MAX_RANK], ordered = 0;
    for (int is_kept = 0; is_kept < 2; is_kept++)
        for (int axis = 0; axis < first->shape.rank; axis++)
            if ((int)(reduced >> axis & 1) != is_kept) order[ordered++] = axis;
    tr_region whole, by_rows;
    tr_region_of(&first->shape, &whole);
    tr_region_permute(&whole, order, &by_rows);
    tr_tensor **rows = NULL;
    TR_TRY(make_temporaries(call, call->in, call->output_count, first->count, &rows));
    for (int i = 0; i < call->output_count; i++)
        tr_region_copy(call->team, rows[i], NULL, call->in[i], &by_rows);
    const int64_t width = call->out[0]->count;
    for (int64_t left = first->count / width; left > 1; left -= left / 2)
        tr_combine(&evaluator, rows, 0, rows, (left - left / 2) * width, left / 2 * width);
    tr_combine(&evaluator, call->out, 0, rows, 0, width);
    return NULL;
}

/* ---- Over windows. Padding, and the gaps in a spread input, take no part. ---- */

/* The inputs that describe windows. The two kinds of dilation may be absent. */
typedef struct {
    int sizes, strides, padding, spreads, dilations;
} window_inputs;

static window_inputs inputs_of(const tr_node *node) {
    const int first = 2 * node->output_count;
    return node->op->detail ? (window_inputs){first, first + 1, first + 4, first + 2, first + 3}
                            : (window_inputs){1, 2, 3};
}

static tr_xla_window window_at(const tr_tensor *const *values, window_inputs at, int64_t axis) {
    return (tr_xla_window){.spread = at.spreads ? tr_int_at(values[at.spreads], axis) : 1,
                           .low = tr_int_at(values[at.padding], 2 * axis),
                           .high = tr_int_at(values[at.padding], 2 * axis + 1),
                           .size = tr_int_at(values[at.sizes], axis),
                           .dilation = at.dilations ? tr_int_at(values[at.dilations], axis) : 1,
                           .stride = tr_int_at(values[at.strides], axis)};
}

static tr_status *shape_of_windows(const tr_shapes *shapes, const tr_shape *in, tr_shape *out) {
    const window_inputs at = inputs_of(shapes->node);
    bool is_known = true;
    for (int i = at.sizes; i <= at.padding; i++) {
        const tr_shape wanted = i == at.padding ? TR_SHAPE(in->rank, 2) : TR_SHAPE(in->rank);
        TR_TRY(tr_status_wrap(tr_shape_merge(&wanted, shapes->in[i], &(tr_shape){0}), "input %d", i));
        is_known &= shapes->values[i] != NULL;
    }
    TR_TRY(tr_shape_from(NULL, in->rank, out));
    for (int axis = 0; is_known && axis < in->rank; axis++) {
        const tr_xla_window window = window_at(shapes->values, at, axis);
        TR_TRY(tr_count_windows(&window, in->dims[axis], &out->dims[axis]));
    }
    return NULL;
}

static tr_status *window_shape(tr_shapes *shapes) {
    tr_shape in;
    TR_TRY(common_shape(shapes, &in));
    TR_TRY(shape_of_windows(shapes, &in, shapes->out));
    for (int i = 1; i < shapes->output_count; i++) shapes->out[i] = shapes->out[0];
    return NULL;
}

/* Along one axis, the windows whose element at one offset is an element of the input, and those elements. */
typedef struct {
    int64_t count, first_window, window_step, first_element, element_step;
} overlap;

static int64_t greatest_divisor(int64_t a, int64_t b) {
    return b ? greatest_divisor(b, a % b) : a;
}

static overlap overlap_at(const tr_xla_window *window, int64_t offset, int64_t size, int64_t window_count) {
    const int64_t divisor = greatest_divisor(window->spread, window->stride);
    const int64_t shift = offset * window->dilation - window->low, last = (size - 1) * window->spread;
    overlap found = {.window_step = window->spread / divisor, .element_step = window->stride / divisor};
    if (shift > last || shift % divisor) return found;
    const int64_t end = tr_min(window_count, (last - shift) / window->stride + 1);
    int64_t first = tr_ceil_div(tr_max(-shift, 0), window->stride);
    while (first < end && (first * window->stride + shift) % window->spread) first++;
    if (first >= end) return found;
    found.count = tr_ceil_div(end - first, found.window_step);
    found.first_window = first;
    found.first_element = (first * window->stride + shift) / window->spread;
    return found;
}

/* Visits the offsets in a window, so that all windows advance together. */
typedef struct sweep {
    tr_call *call;
    tr_evaluator evaluator;
    int count;
    tr_tensor *const *inputs, *const *totals;
    tr_tensor **some_inputs, **some_totals; /* those at one offset, side by side */
    void (*combine)(const struct sweep *self, int64_t count);
    uint8_t *keeps; /* for a selection */
    overlap *overlaps[TR_MAX_RANK];
    int64_t overlap_counts[TR_MAX_RANK];
} sweep;

static void sweep_from(const sweep *self, int axis, const tr_region *elements, const tr_region *windows,
                       int64_t count) {
    for (int64_t i = 0; axis < elements->rank && i < self->overlap_counts[axis]; i++) {
        const overlap *at = &self->overlaps[axis][i];
        const tr_region some_elements =
                            tr_region_part(elements, axis, at->first_element, at->count, at->element_step),
                        some_windows =
                            tr_region_part(windows, axis, at->first_window, at->count, at->window_step);
        sweep_from(self, axis + 1, &some_elements, &some_windows, count * at->count);
    }
    if (axis < elements->rank) return;
    const tr_team team = self->call->team;
    for (int i = 0; i < self->count; i++) {
        tr_region_copy(team, self->some_inputs[i], NULL, self->inputs[i], elements);
        tr_region_copy(team, self->some_totals[i], NULL, self->totals[i], windows);
    }
    self->combine(self, count);
    for (int i = 0; i < self->count; i++)
        tr_region_copy(team, self->totals[i], windows, self->some_totals[i], NULL);
}

/* Neither the inputs nor the totals are empty. */
static tr_status *run_sweep(sweep *self) {
    tr_call *call = self->call;
    const tr_shape *in = &self->inputs[0]->shape, *out = &self->totals[0]->shape;
    for (int axis = 0; axis < in->rank; axis++) {
        const tr_xla_window window =
            window_at((const tr_tensor *const *)call->in, inputs_of(call->node), axis);
        if (window.size > 2 * in->dims[axis] + TR_MAX_WINDOW_OVERHANG)
            return tr_invalid("a window of %" PRId64 " is too wide for a size of %" PRId64, window.size,
                              in->dims[axis]);
        TR_TRY(tr_scratch(call, window.size, sizeof(overlap), &self->overlaps[axis]));
        for (int64_t offset = 0; offset < window.size; offset++) {
            const overlap found = overlap_at(&window, offset, in->dims[axis], out->dims[axis]);
            if (found.count) self->overlaps[axis][self->overlap_counts[axis]++] = found;
        }
    }
    TR_TRY(make_temporaries(call, self->inputs, self->count, self->totals[0]->count, &self->some_inputs));
    TR_TRY(make_temporaries(call, self->inputs, self->count, self->totals[0]->count, &self->some_totals));
    tr_region elements, windows;
    tr_region_of(in, &elements);
    tr_region_of(out, &windows);
    sweep_from(self, 0, &elements, &windows, 1);
    return NULL;
}

static void combine_totals(const sweep *self, int64_t count) {
    tr_combine(&self->evaluator, self->some_totals, 0, self->some_inputs, 0, count);
}

/* JAX spells a running total as windows that reach back to one end of an axis. -1 if they are not such. */
static int axis_of_scan(const tr_call *call, bool *is_reversed) {
    int found = -1;
    for (int axis = 0; axis < call->in[0]->shape.rank; axis++) {
        const tr_xla_window window =
            window_at((const tr_tensor *const *)call->in, inputs_of(call->node), axis);
        if (window.spread != 1 || window.dilation != 1 || window.stride != 1) return -1;
        if (window.size == 1 && !window.low && !window.high) continue;
        if (found >= 0 || window.size != call->in[0]->shape.dims[axis] || (window.low && window.high) ||
            window.low + window.high != window.size - 1)
            return -1;
        found = axis;
        *is_reversed = window.high > 0;
    }
    return found;
}

static void scan(const tr_call *call, const tr_evaluator *evaluator, int axis, bool is_reversed) {
    const tr_shape *shape = &call->in[0]->shape;
    const int64_t length = shape->dims[axis], width = tr_shape_product(shape, axis + 1, shape->rank);
    const int64_t step = is_reversed ? -width : width;
    for (int64_t start = 0; start < call->in[0]->count; start += length * width)
        for (int64_t done = 0, at = start + (is_reversed ? length - 1 : 0) * width; done < length;
             done++, at += step) {
            for (int i = 0; done && i < call->output_count; i++)
                tr_copy_elements(call->out[i]->dtype, tr_tensor_at(call->out[i], at),
                                 tr_tensor_at(call->out[i], at - step), width);
            tr_combine(evaluator, call->out, at, call->in, at, width);
        }
}

static tr_status *window_run(tr_call *call) {
    sweep self = {call, .count = call->output_count, .inputs = call->in, .totals = call->out,
                  .combine = combine_totals};
    TR_TRY(start_totals(call, &self.evaluator));
    if (!call->in[0]->count || !call->out[0]->count) return NULL;
    bool is_reversed = false;
    const int axis = axis_of_scan(call, &is_reversed);
    if (axis < 0) return run_sweep(&self);
    scan(call, &self.evaluator, axis, is_reversed);
    return NULL;
}

/* ---- Each window selects an element, and its part of the source is scattered there. ---- */

enum {
    SOURCE = 4,
    INITIAL_VALUE = 5
};

static tr_status *selection_prepare(const tr_node *node, void *params) {
    tr_computations *own = params;
    TR_TRY(tr_prepare_computation(node, "select", TR_COMPARES, 1, &own->arena, &own->items[0]));
    return tr_prepare_computation(node, "scatter", TR_COMBINES, 1, &own->arena, &own->items[1]);
}

static tr_status *selection_shape(tr_shapes *shapes) {
    tr_shape windows;
    TR_TRY(shape_of_windows(shapes, shapes->in[0], &windows));
    TR_TRY(tr_status_wrap(tr_shape_merge(&windows, shapes->in[SOURCE], &windows),
                          "source must have an element for each window"));
    shapes->out[0] = *shapes->in[0];
    return tr_expect_rank(shapes->in[INITIAL_VALUE], 0, "init_value");
}

/* The tensors are values and their places. A place of -1 says that nothing is selected yet. */
static void select_better(const sweep *self, int64_t count) {
    tr_tensor *best = self->some_totals[0], *next = self->some_inputs[0];
    int64_t *places = self->some_totals[1]->data;
    self->evaluator.arguments[0] = best->data;
    self->evaluator.arguments[1] = next->data;
    self->evaluator.results[0] = self->keeps;
    tr_evaluate(&self->evaluator, count);
    for (int64_t i = 0; i < count; i++) {
        if (self->keeps[i] && places[i] >= 0) continue;
        memcpy(tr_tensor_at(best, i), tr_tensor_at(next, i), tr_dtype_size(best->dtype));
        places[i] = ((const int64_t *)self->some_inputs[1]->data)[i];
    }
}

static tr_status *selection_run(tr_call *call) {
    const tr_computations *own = call->params;
    tr_tensor *out = call->out[0], *source = call->in[SOURCE], *inputs[2] = {call->in[0]}, *selected[2];
    sweep self = {call, .count = 2, .inputs = inputs, .totals = selected, .combine = select_better};
    tr_evaluator scatter;
    TR_TRY(tr_start_evaluator(call, &own->items[0], &self.evaluator));
    TR_TRY(tr_start_evaluator(call, &own->items[1], &scatter));
    tr_fill_elements(out->dtype, out->data, call->in[INITIAL_VALUE]->data, out->count);
    if (!out->count || !source->count) return NULL;
    TR_TRY(tr_temporary(call, TR_INT64, &out->shape, &inputs[1]));
    TR_TRY(tr_temporary(call, out->dtype, &source->shape, &selected[0]));
    TR_TRY(tr_temporary(call, TR_INT64, &source->shape, &selected[1]));
    TR_TRY(tr_scratch(call, source->count, 1, &self.keeps));
    for (int64_t i = 0; i < out->count; i++) ((int64_t *)inputs[1]->data)[i] = i;
    tr_zero_elements(out->dtype, selected[0]->data, source->count);
    tr_fill_elements(TR_INT64, selected[1]->data, &(int64_t){-1}, source->count);
    TR_TRY(run_sweep(&self));
    const int64_t *places = selected[1]->data;
    for (int64_t i = 0; i < source->count; i++)
        if (places[i] >= 0) tr_combine(&scatter, &out, places[i], &source, i, 1);
    return NULL;
}

#define COMPUTES(preparation)                                                                                \
    .params_size = sizeof(tr_computations), .prepare = (preparation), .release = tr_release_computations
#define REDUCE_WINDOW(op_name, type)                                                                         \
    {                                                                                                        \
        op_name,                                                                                             \
            "input: T; init_value: T; window_dimensions: Tindices; window_strides: Tindices; "               \
            "base_dilations: Tindices; window_dilations: Tindices; padding: Tindices",                       \
            "output: T", "T: " type "; Tindices: {int32, int64}; computation: func",                         \
            COMPUTES(reduction_prepare), .shape = window_shape, .run = window_run, .detail = "computation"   \
    }

static const tr_op ops[] = {
    {"XlaVariadicReduceV2", "inputs: T; init_values: T", "outputs: T",
     "T: list(type) >= 1; dimensions_to_reduce: list(int); reducer: func", COMPUTES(reduction_prepare),
     .shape = reduce_shape, .run = reduce_run, .detail = "reducer"},
    REDUCE_WINDOW("XlaReduceWindow", "{numbertype, bool}"),
    REDUCE_WINDOW("_XlaVariadicReduceWindow", "list(type) >= 1"),
    {"XlaSelectAndScatter",
     "operand: T; window_dimensions: Tindices; window_strides: Tindices; padding: Tindices; source: T; "
     "init_value: T",
     "output: T", "T: numbertype; Tindices: {int32, int64}; select: func; scatter: func",
     COMPUTES(selection_prepare), .shape = selection_shape, .run = selection_run},
};
TR_REGISTER_OPS(ops);
