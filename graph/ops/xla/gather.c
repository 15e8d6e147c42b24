/* Gather and scatter. Both pair windows of an operand, which start where the indices say, with the parts of a
 * second tensor: the result, or the updates. Its window axes lie anywhere among its batch axes. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/xla/axes.h"
#include "graph/ops/xla/computation.h"

typedef struct {
    tr_computations computations;
    tr_dimension_numbers numbers;
} indexing;

/* The axes of all three tensors, once their ranks are known. */
typedef struct {
    const tr_axes *fields;
    int vector_axis;
    tr_axes index_batch;    /* of the indices: all but the vector's */
    tr_axes operand_window; /* of the operand: those that the parts have too */
    tr_axes part_batch;
    int part_rank;
} pairing;

static tr_status *check_batch_axes(const pairing *self, const tr_shape *operand, const tr_shape *indices) {
    const tr_axes *own = &self->fields[TR_OPERAND_BATCH_AXES], *theirs = &self->fields[TR_INDICES_BATCH_AXES];
    uint32_t taken = 1U << self->vector_axis;
    TR_TRY(tr_take_axes(theirs, indices->rank, &taken));
    if (own->count != theirs->count)
        return tr_invalid("operand and indices must have equally many batch axes");
    for (int i = 0; i < own->count; i++)
        TR_TRY(tr_merge_size(&(int64_t){operand->dims[own->items[i]]}, indices->dims[theirs->items[i]],
                             "the sizes of a batch axis"));
    return NULL;
}

static tr_status *pair_axes(const indexing *params, const tr_shape *operand, const tr_shape *indices,
                            pairing *out) {
    const tr_axes *fields = params->numbers.fields, *window = &fields[TR_WINDOW_AXES];
    const int64_t vector_axis = fields[TR_INDEX_VECTOR_AXIS].items[0];
    if (vector_axis < 0 || vector_axis > indices->rank)
        return tr_invalid("indices of rank %d cannot have their vectors along axis %" PRId64, indices->rank,
                          vector_axis);
    *out = (pairing){fields, (int)vector_axis, tr_other_axes(indices->rank, 1U << vector_axis)};
    TR_TRY(tr_merge_size(&(int64_t){fields[TR_INDEXED_AXES].count},
                         vector_axis < indices->rank ? indices->dims[vector_axis] : 1,
                         "the number of indexed axes and an index's length"));
    uint32_t dropped = 0, in_window = 0;
    TR_TRY(tr_take_axes(&fields[TR_OPERAND_BATCH_AXES], operand->rank, &dropped));
    TR_TRY(tr_take_axes(&fields[TR_INDEXED_AXES], operand->rank, &(uint32_t){dropped}));
    TR_TRY(tr_take_axes(&fields[TR_COLLAPSED_AXES], operand->rank, &dropped));
    out->operand_window = tr_other_axes(operand->rank, dropped);
    out->part_rank = out->index_batch.count + window->count;
    if (out->operand_window.count != window->count || out->part_rank > TR_MAX_RANK)
        return tr_invalid("the dimension numbers do not suit an operand of rank %d", operand->rank);
    TR_TRY(tr_take_axes(window, out->part_rank, &in_window));
    out->part_batch = tr_other_axes(out->part_rank, in_window);
    return check_batch_axes(out, operand, indices);
}

static tr_shape shape_of_parts(const pairing *self, const tr_shape *indices, const tr_shape *window) {
    tr_shape shape = {self->part_rank};
    for (int i = 0; i < self->part_batch.count; i++)
        shape.dims[self->part_batch.items[i]] = indices->dims[self->index_batch.items[i]];
    for (int i = 0; i < self->operand_window.count; i++)
        shape.dims[self->fields[TR_WINDOW_AXES].items[i]] = window->dims[self->operand_window.items[i]];
    return shape;
}

/* The parts with their batch axes first. False if they lie so already. */
static bool part_by_part(const pairing *self, const tr_shape *parts, tr_region *out) {
    int order[TR_MAX_RANK];
    bool moves = false;
    for (int i = 0, batch = self->part_batch.count; i < self->part_rank; i++) {
        order[i] =
            (int)(i < batch ? self->part_batch.items[i] : self->fields[TR_WINDOW_AXES].items[i - batch]);
        moves |= order[i] != i;
    }
    tr_region whole;
    tr_region_of(parts, &whole);
    tr_region_permute(&whole, order, out);
    return moves;
}

/* Window w is `row_count` runs of `width` elements of the operand, from starts[w] + rows[r] on. */
typedef struct {
    int64_t count, row_count, width;
    int64_t *starts, *rows; /* a start is -1 for a window to leave out */
} windows;

static tr_status *list_offsets(tr_call *call, const tr_region *region, int64_t *count, int64_t **out) {
    *count = 1;
    for (int axis = 0; axis < region->rank; axis++) *count *= region->sizes[axis];
    TR_TRY(tr_scratch(call, *count, sizeof **out, out));
    int64_t *offsets = *out, listed = 1;
    offsets[0] = 0;
    for (int axis = region->rank - 1; axis >= 0; listed *= region->sizes[axis--])
        for (int64_t i = listed; i < listed * region->sizes[axis]; i++)
            offsets[i] = offsets[i - listed] + region->strides[axis];
    return NULL;
}

static tr_status *list_rows(tr_call *call, const tr_shape *window, windows *out) {
    const tr_shape *operand = &call->in[0]->shape;
    tr_region rows;
    tr_region_inside(operand, window, (int64_t[TR_MAX_RANK]){0}, &rows);
    out->width = 1;
    for (bool is_whole = true; is_whole && rows.rank;) {
        out->width *= rows.sizes[--rows.rank];
        is_whole = rows.sizes[rows.rank] == operand->dims[rows.rank];
    }
    return list_offsets(call, &rows, &out->row_count, &out->rows);
}

/* No tensor is empty. A window that sticks out is moved inside if `clamps`, and else left out. */
static tr_status *find_windows(tr_call *call, const pairing *self, int input, const tr_shape *window,
                               bool clamps, windows *out) {
    const tr_shape *operand = &call->in[0]->shape;
    const tr_tensor *indices = NULL;
    TR_TRY(tr_input_as(call, input, TR_INT64, &indices));
    int64_t strides[TR_MAX_RANK], index_strides[TR_MAX_RANK + 1] = {0}, batch_strides[TR_MAX_RANK] = {0};
    tr_shape_strides(operand, strides);
    tr_shape_strides(&indices->shape, index_strides);
    for (int i = 0; i < self->fields[TR_INDICES_BATCH_AXES].count; i++)
        batch_strides[self->fields[TR_INDICES_BATCH_AXES].items[i]] =
            strides[self->fields[TR_OPERAND_BATCH_AXES].items[i]];
    tr_region in_indices = {0}, in_operand = {0};
    for (int i = 0; i < self->index_batch.count; i++) {
        const int64_t axis = self->index_batch.items[i];
        tr_region_add(&in_indices, indices->shape.dims[axis], index_strides[axis]);
        tr_region_add(&in_operand, indices->shape.dims[axis], batch_strides[axis]);
    }
    int64_t *vectors = NULL;
    TR_TRY(list_offsets(call, &in_indices, &out->count, &vectors));
    TR_TRY(list_offsets(call, &in_operand, &out->count, &out->starts));
    for (int i = 0; i < self->fields[TR_INDEXED_AXES].count; i++) {
        const int64_t axis = self->fields[TR_INDEXED_AXES].items[i],
                      last = operand->dims[axis] - window->dims[axis];
        const int64_t *wanted = (const int64_t *)indices->data + i * index_strides[self->vector_axis];
        for (int64_t w = 0; w < out->count; w++) {
            const int64_t start = tr_max(0, tr_min(wanted[vectors[w]], last));
            const bool is_kept = clamps || (start == wanted[vectors[w]] && out->starts[w] >= 0);
            out->starts[w] = is_kept ? out->starts[w] + start * strides[axis] : -1;
        }
    }
    return list_rows(call, window, out);
}

/* ---- Gather ---- */

static tr_status *gather_prepare(const tr_node *node, void *params) {
    return tr_read_dimension_numbers(node, &((indexing *)params)->numbers);
}

static tr_status *gather_shape(tr_shapes *shapes) {
    const tr_shape *operand = shapes->in[0];
    pairing axes;
    tr_shape window = TR_ANY_SHAPE;
    TR_TRY(pair_axes(shapes->params, operand, shapes->in[1], &axes));
    TR_TRY(tr_expect_vector(shapes->in[2], &(int64_t){operand->rank}, "slice_sizes"));
    TR_TRY(tr_input_as_shape(shapes, 2, &window));
    TR_TRY(tr_assume_rank(&window, operand->rank));
    for (int axis = 0, kept = 0; axis < operand->rank; axis++) {
        const bool is_kept = kept < axes.operand_window.count && axes.operand_window.items[kept] == axis;
        kept += is_kept;
        if ((operand->dims[axis] >= 0 && window.dims[axis] > operand->dims[axis]) ||
            (!is_kept && window.dims[axis] > 1))
            return tr_invalid("slices of shape %s do not suit %s and its collapsed axes",
                              tr_shape_text(&window).text, tr_shape_text(operand).text);
    }
    shapes->out[0] = shape_of_parts(&axes, shapes->in[1], &window);
    return NULL;
}

typedef struct {
    windows windows;
    const tr_tensor *operand;
    tr_tensor *parts;
} gathering;

static void copy_windows(void *context, int64_t begin, int64_t end) {
    const gathering *job = context;
    const windows all = job->windows;
    const size_t size = tr_dtype_size(job->parts->dtype), bytes = (size_t)all.width * size;
    char *to = tr_tensor_at(job->parts, begin * all.row_count * all.width);
    for (int64_t w = begin; w < end; w++)
        for (int64_t row = 0; row < all.row_count; row++, to += bytes) {
            const char *from =
                (const char *)job->operand->data + (size_t)(all.starts[w] + all.rows[row]) * size;
            if (bytes == 4)
                memcpy(to, from, 4);
            else
                memcpy(to, from, bytes);
        }
}

static tr_status *gather_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    if (!tr_dtype_is_plain(out->dtype)) return tr_unsupported_type(out->dtype);
    if (!out->count) return NULL;
    pairing axes;
    tr_shape window;
    TR_TRY(pair_axes(call->params, &call->in[0]->shape, &call->in[1]->shape, &axes));
    TR_TRY(tr_tensor_as_shape(call->in[2], &window));
    if (tr_shape_count(&window) == 0) return tr_invalid("a collapsed axis has no element to take");
    gathering job = {.operand = call->in[0], .parts = out};
    TR_TRY(find_windows(call, &axes, 1, &window, true, &job.windows));
    tr_region in_out;
    const bool moves = part_by_part(&axes, &out->shape, &in_out);
    if (moves) TR_TRY(tr_temporary(call, out->dtype, &out->shape, &job.parts));
    tr_parallel_for(call->team, job.windows.count, job.windows.row_count * (4 + job.windows.width / 4),
                    copy_windows, &job);
    if (moves) tr_region_copy(call->team, out, &in_out, job.parts, NULL);
    return NULL;
}

/* ---- Scatter. Its inputs are some operands, the indices, and updates for each operand. ---- */

static tr_status *scatter_prepare(const tr_node *node, void *params) {
    tr_computations *own = params;
    TR_TRY(gather_prepare(node, params));
    return tr_prepare_computation(node, "update_computation", TR_COMBINES, node->output_count, &own->arena,
                                  own->items);
}

static tr_shape window_of_updates(const pairing *self, int rank, const tr_shape *updates) {
    tr_shape window = {rank};
    for (int axis = 0; axis < rank; axis++) window.dims[axis] = 1;
    for (int i = 0; i < self->operand_window.count; i++)
        window.dims[self->operand_window.items[i]] = updates->dims[self->fields[TR_WINDOW_AXES].items[i]];
    return window;
}

static tr_status *scatter_shape(tr_shapes *shapes) {
    const int count = shapes->output_count;
    tr_shape operand = *shapes->in[0], updates = *shapes->in[count + 1];
    for (int i = 1; i < count; i++) {
        TR_TRY(tr_shape_merge(&operand, shapes->in[i], &operand));
        TR_TRY(tr_shape_merge(&updates, shapes->in[count + 1 + i], &updates));
    }
    pairing axes;
    TR_TRY(pair_axes(shapes->params, &operand, shapes->in[count], &axes));
    TR_TRY(tr_expect_rank(&updates, axes.part_rank, "updates"));
    const tr_shape window = window_of_updates(&axes, operand.rank, &updates);
    const tr_shape wanted = shape_of_parts(&axes, shapes->in[count], &window);
    TR_TRY(
        tr_status_wrap(tr_shape_merge(&wanted, &updates, &updates), "the updates do not suit the indices"));
    for (int i = 0; i < axes.operand_window.count; i++) {
        const int64_t axis = axes.operand_window.items[i];
        if (operand.dims[axis] >= 0 && window.dims[axis] > operand.dims[axis])
            return tr_invalid("windows of shape %s do not fit in %s", tr_shape_text(&window).text,
                              tr_shape_text(&operand).text);
    }
    for (int i = 0; i < count; i++) shapes->out[i] = operand;
    return NULL;
}

static tr_status *scatter_run(tr_call *call) {
    const int count = call->output_count;
    const tr_shape *operand = &call->in[0]->shape, *shape = &call->in[count + 1]->shape;
    tr_evaluator evaluator;
    TR_TRY(tr_start_evaluator(call, ((const tr_computations *)call->params)->items, &evaluator));
    for (int i = 0; i < count; i++) TR_TRY(tr_output_from_input(call, i, i));
    if (!call->in[0]->count || !call->in[count + 1]->count) return NULL;
    pairing axes;
    windows all;
    tr_region in_order;
    tr_tensor **updates = NULL;
    TR_TRY(pair_axes(call->params, operand, &call->in[count]->shape, &axes));
    const tr_shape window = window_of_updates(&axes, operand->rank, shape);
    TR_TRY(find_windows(call, &axes, count, &window, false, &all));
    part_by_part(&axes, shape, &in_order);
    TR_TRY(tr_scratch(call, count, sizeof(tr_tensor *), &updates));
    for (int i = 0; i < count; i++) {
        TR_TRY(tr_region_read(call->team, call->in[count + 1 + i], &in_order, shape, &updates[i]));
        tr_hold(call, updates[i]);
    }
    for (int64_t w = 0; w < all.count; w++)
        for (int64_t row = 0; all.starts[w] >= 0 && row < all.row_count; row++)
            tr_combine(&evaluator, call->out, all.starts[w] + all.rows[row], updates,
                       (w * all.row_count + row) * all.width, all.width);
    return NULL;
}

#define SCATTER(op_name, more_attrs)                                                                         \
    {                                                                                                        \
        op_name, "operand: T; scatter_indices: Tindices; updates: T", "output: T",                           \
            "update_computation: func; dimension_numbers: string; " more_attrs "; Tindices: {int32, int64}", \
            .flags = TR_OP_MAKES_OUTPUTS, .params_size = sizeof(indexing), .prepare = scatter_prepare,       \
            .release = tr_release_computations, .shape = scatter_shape, .run = scatter_run                   \
    }

static const tr_op ops[] = {
    {.name = "XlaGather",
     .inputs = "operand: T; start_indices: Tindices; slice_sizes: Tindices",
     .outputs = "output: T",
     .attrs = "dimension_numbers: string; indices_are_sorted: bool; T: {numbertype, bool}; "
              "Tindices: {int32, int64}",
     .params_size = sizeof(indexing),
     .prepare = gather_prepare,
     .shape = gather_shape,
     .run = gather_run},
    SCATTER("XlaScatter", "indices_are_sorted: bool; T: {numbertype, bool}"),
    SCATTER("_XlaVariadicScatter", "T: list(type) >= 1"),
};
TR_REGISTER_OPS(ops);
