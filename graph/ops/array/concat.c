/* Joining tensors along an axis, and cutting them apart. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"

/* Where an op's axis is among its inputs. */
enum {
    AXIS_LAST,
    AXIS_FIRST,
};

typedef struct {
    int64_t axis;
} stacking;

static tr_status *stacking_prepare(const tr_node *node, void *params) {
    *(stacking *)params = (stacking){tr_attr_int(node, "axis")};
    return NULL;
}

/* For an axis that the shape rule has passed. */
static int from_start(int64_t axis, int rank) {
    return (int)(axis < 0 ? axis + rank : axis);
}

/* Seen as matrices with a row for each index before the axis, the parts lie side by side in the whole. */
typedef struct {
    tr_tensor *whole;
    tr_tensor *const *parts;
    int count, axis;
    int64_t rows, stride, band_rows;
} joining;

static void join_rows(tr_team team, const joining *job, int64_t first, int64_t rows) {
    int64_t at = first * job->stride;
    for (int i = 0; i < job->count; i++) {
        const tr_tensor *part = job->parts[i];
        const int64_t width = tr_shape_product(&part->shape, job->axis, part->shape.rank);
        tr_copy_rows(team, part->dtype, tr_tensor_at(job->whole, at), job->stride,
                     tr_tensor_at(part, first * width), width, rows, width);
        at += width;
    }
}

static void join_bands(void *context, int64_t begin, int64_t end) {
    const joining *job = context;
    for (int64_t row = begin * job->band_rows; row < end * job->band_rows; row += job->band_rows)
        join_rows((tr_team){0}, job, row, tr_min(job->band_rows, job->rows - row));
}

/* Many rows are joined a band at a time, so that the whole passes through the caches once. */
static void join(tr_call *call, tr_tensor *const *parts, int count, int axis) {
    enum {
        BAND_ELEMENTS = 4096,
        FEWEST_BAND_ROWS = 32,
    };
    joining job = {call->out[0], parts, count, axis};
    if (job.whole->count == 0) return;
    job.rows = tr_shape_product(&job.whole->shape, 0, axis);
    job.stride = job.whole->count / job.rows;
    if (job.whole->count <= BAND_ELEMENTS || job.rows <= (int64_t)FEWEST_BAND_ROWS * 4 * call->team.threads) {
        join_rows(call->team, &job, 0, job.rows);
        return;
    }
    job.band_rows = tr_max(FEWEST_BAND_ROWS, BAND_ELEMENTS / job.stride);
    tr_parallel_for(call->team, tr_ceil_div(job.rows, job.band_rows), job.band_rows * job.stride / 4,
                    join_bands, &job);
}

/* Makes an output of the columns from *column on, and moves that past them. */
static tr_status *cut(tr_call *call, int output, const tr_tensor *whole, int axis, const tr_shape *shape,
                      int64_t *column) {
    const int64_t rows = tr_shape_product(shape, 0, axis), width = tr_shape_product(shape, axis, shape->rank);
    const int64_t first = *column;
    *column += width;
    if (rows == 1) return tr_tensor_view(whole, first, shape, &call->out[output]);
    TR_TRY(tr_make_output(call, output, shape));
    if (rows > 0)
        tr_copy_rows(call->team, whole->dtype, call->out[output]->data, width, tr_tensor_at(whole, first),
                     whole->count / rows, rows, width);
    return NULL;
}

static tr_status *concat_shape(tr_shapes *shapes) {
    const int count = shapes->input_count - 1, first = shapes->node->op->variant == AXIS_FIRST;
    const int axis_input = first ? 0 : count;
    const tr_shape *const *parts = shapes->in + first;
    TR_TRY(tr_expect_one_value(shapes->in[axis_input], "the axis"));
    int rank = TR_UNKNOWN_SIZE, axis = 0;
    for (int i = 0; i < count && rank < 0; i++) rank = parts[i]->rank;
    tr_shape *shape = &shapes->out[0];
    TR_TRY(tr_shape_from(NULL, rank, shape));
    if (rank < 0 || !shapes->values[axis_input]) return NULL;
    TR_TRY(tr_resolve_axis(tr_int_at(shapes->values[axis_input], 0), rank, &axis));
    shape->dims[axis] = 0;
    for (int i = 0; i < count; i++) {
        TR_TRY(tr_expect_rank(parts[i], rank, "each of the values"));
        TR_TRY(tr_add_sizes(shape->dims[axis], tr_size_at(parts[i], axis), &shape->dims[axis]));
        for (int d = 0; d < parts[i]->rank; d++)
            if (d != axis && parts[i]->dims[d] != shape->dims[d])
                TR_TRY(tr_merge_size(&shape->dims[d], parts[i]->dims[d], "the values' sizes off the axis"));
    }
    return NULL;
}

static tr_status *concat_run(tr_call *call) {
    const int count = call->input_count - 1, first = call->node->op->variant == AXIS_FIRST;
    const int axis = from_start(tr_int_at(call->in[first ? 0 : count], 0), call->out[0]->shape.rank);
    join(call, call->in + first, count, axis);
    return NULL;
}

static tr_status *pack_shape(tr_shapes *shapes) {
    tr_shape *shape = &shapes->out[0];
    *shape = *shapes->in[0];
    for (int i = 1; i < shapes->input_count; i++)
        if (!tr_shape_equal(shape, shapes->in[i])) TR_TRY(tr_shape_merge(shape, shapes->in[i], shape));
    if (shape->rank < 0) return NULL;
    int axis = 0;
    TR_TRY(tr_resolve_axis(((const stacking *)shapes->params)->axis, shape->rank + 1, &axis));
    return tr_insert_axis(shape, axis, shapes->input_count);
}

static tr_status *pack_run(tr_call *call) {
    if (call->input_count == 1) return tr_run_reshape(call);
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    TR_TRY(tr_make_output(call, 0, &shape));
    join(call, call->in, call->input_count, from_start(((const stacking *)call->params)->axis, shape.rank));
    return NULL;
}

/* Turns the shape of the whole into that of each of `count` parts. */
static tr_status *unpacked_shape(const stacking *params, int count, tr_shape *shape, int *axis) {
    TR_TRY(tr_resolve_axis(params->axis, shape->rank, axis));
    TR_TRY(tr_merge_size(&shape->dims[*axis], count, "the size of the axis and num"));
    tr_remove_axis(shape, *axis);
    return NULL;
}

static tr_status *unpack_shape(tr_shapes *shapes) {
    tr_shape shape = *shapes->in[0];
    int axis = 0;
    TR_TRY(unpacked_shape(shapes->params, shapes->output_count, &shape, &axis));
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = shape;
    return NULL;
}

static tr_status *cut_evenly(tr_call *call, const tr_tensor *whole, int axis, const tr_shape *shape) {
    int64_t column = 0;
    for (int i = 0; i < call->output_count; i++) TR_TRY(cut(call, i, whole, axis, shape, &column));
    return NULL;
}

static tr_status *unpack_run(tr_call *call) {
    tr_shape shape = call->in[0]->shape;
    int axis = 0;
    TR_TRY(unpacked_shape(call->params, call->output_count, &shape, &axis));
    return cut_evenly(call, call->in[0], axis, &shape);
}

/* Turns the shape of the whole into that of each of `count` parts. */
static tr_status *split_part_shape(const tr_tensor *split_dim, int count, tr_shape *shape, int *axis) {
    TR_TRY(tr_expect_rank(&split_dim->shape, 0, "split_dim"));
    TR_TRY(tr_resolve_axis(tr_int_at(split_dim, 0), shape->rank, axis));
    return tr_divide_size(shape->dims[*axis], count, "the size of the axis", &shape->dims[*axis]);
}

static tr_status *split_shape(tr_shapes *shapes) {
    tr_shape shape = *shapes->in[1];
    int axis = 0;
    if (shapes->values[0])
        TR_TRY(split_part_shape(shapes->values[0], shapes->output_count, &shape, &axis));
    else
        TR_TRY(tr_shape_from(NULL, shape.rank, &shape));
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = shape;
    return NULL;
}

static tr_status *split_run(tr_call *call) {
    tr_shape shape = call->in[1]->shape;
    int axis = 0;
    TR_TRY(split_part_shape(call->in[0], call->output_count, &shape, &axis));
    return cut_evenly(call, call->in[1], axis, &shape);
}

/* Checks the sizes against their total, and finds what the one that is -1 stands for. */
static tr_status *remaining_size(const tr_tensor *sizes, int count, int64_t total, int64_t *remaining) {
    TR_TRY(tr_expect_vector(&sizes->shape, &(int64_t){count}, "size_splits"));
    int64_t sum = 0;
    bool open = false;
    for (int i = 0; i < count; i++) {
        const int64_t size = tr_int_at(sizes, i);
        if (size < -1) return tr_invalid("size_splits holds the negative size %" PRId64, size);
        if (size == -1 && open) return tr_invalid("only one of size_splits may be -1");
        open |= size == -1;
        TR_TRY(tr_add_sizes(sum, tr_max(size, 0), &sum));
    }
    if (total >= 0 && (open ? sum > total : sum != total))
        return tr_invalid("size_splits add up to %" PRId64 ", but the axis has size %" PRId64, sum, total);
    *remaining = total < 0 ? TR_UNKNOWN_SIZE : total - sum;
    return NULL;
}

static tr_status *split_v_axis(const tr_tensor *split_dim, int rank, int *axis) {
    TR_TRY(tr_expect_one_value(&split_dim->shape, "split_dim"));
    return tr_resolve_axis(tr_int_at(split_dim, 0), rank, axis);
}

static int64_t part_size(const tr_tensor *sizes, int part, int64_t remaining) {
    const int64_t size = tr_int_at(sizes, part);
    return size < 0 ? remaining : size;
}

static tr_status *split_v_shape(tr_shapes *shapes) {
    const tr_shape *whole = shapes->in[0];
    const tr_tensor *sizes = shapes->values[1], *split_dim = shapes->values[2];
    int axis = 0;
    int64_t remaining = 0;
    if (split_dim) TR_TRY(split_v_axis(split_dim, whole->rank, &axis));
    if (split_dim && sizes)
        TR_TRY(remaining_size(sizes, shapes->output_count, whole->dims[axis], &remaining));
    for (int i = 0; i < shapes->output_count; i++) {
        TR_TRY(tr_shape_from(split_dim ? whole->dims : NULL, whole->rank, &shapes->out[i]));
        shapes->out[i].dims[axis] = split_dim && sizes ? part_size(sizes, i, remaining) : TR_UNKNOWN_SIZE;
    }
    return NULL;
}

static tr_status *split_v_run(tr_call *call) {
    tr_shape shape = call->in[0]->shape;
    int axis = 0;
    int64_t remaining = 0, column = 0;
    TR_TRY(split_v_axis(call->in[2], shape.rank, &axis));
    TR_TRY(remaining_size(call->in[1], call->output_count, shape.dims[axis], &remaining));
    for (int i = 0; i < call->output_count; i++) {
        shape.dims[axis] = part_size(call->in[1], i, remaining);
        TR_TRY(cut(call, i, call->in[0], axis, &shape, &column));
    }
    return NULL;
}

/* Each input is one row of the result. */
static tr_status *parallel_shape(tr_shapes *shapes) {
    tr_shape row = *tr_attr_shape(shapes->node, "shape");
    TR_TRY(tr_expect_rank_at_least(&row, 1, "shape"));
    TR_TRY(tr_merge_size(&(int64_t){shapes->input_count}, tr_size_at(&row, 0), "the inputs and the rows"));
    row.dims[0] = 1;
    for (int i = 0; i < shapes->input_count; i++) TR_TRY(tr_shape_merge(&row, shapes->in[i], &row));
    if (tr_size_at(&row, 0) != 1) return tr_invalid("each input must be one row");
    row.dims[0] = shapes->input_count;
    shapes->out[0] = row;
    return NULL;
}

static tr_status *parallel_run(tr_call *call) {
    const int64_t count = call->in[0]->count;
    for (int i = 0; i < call->input_count; i++)
        tr_copy_elements(call->in[i]->dtype, tr_tensor_at(call->out[0], i * count), call->in[i]->data, count);
    return NULL;
}

static const tr_op ops[] = {
    {"ParallelConcat", "values: N * T", "output: T", "N: int >= 1; T: type; shape: shape",
     .shape = parallel_shape, .run = parallel_run},
    {.name = "Concat",
     .inputs = "concat_dim: int32; values: N * T",
     .outputs = "output: T",
     .attrs = "N: int >= 2; T: type",
     .flags = TR_OP_AXIS_FIRST | TR_OP_TAKES_ANY_RANK,
     .shape = concat_shape,
     .run = concat_run,
     .variant = AXIS_FIRST},
    {.name = "ConcatV2",
     .inputs = "values: N * T; axis: Tidx",
     .outputs = "output: T",
     .attrs = "N: int >= 2; T: type; Tidx: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = concat_shape,
     .run = concat_run,
     .variant = AXIS_LAST,
     .role = TR_ROLE_CONCATENATE},
    {.name = "Pack",
     .inputs = "values: N * T",
     .outputs = "output: T",
     .attrs = "N: int >= 1; T: type; axis: int = 0",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(stacking),
     .prepare = stacking_prepare,
     .shape = pack_shape,
     .run = pack_run,
     .role = TR_ROLE_STACK},
    {.name = "Unpack",
     .inputs = "value: T",
     .outputs = "output: num * T",
     .attrs = "num: int >= 0; T: type; axis: int = 0",
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(stacking),
     .prepare = stacking_prepare,
     .shape = unpack_shape,
     .run = unpack_run,
     .role = TR_ROLE_UNSTACK},
    {.name = "Split",
     .inputs = "split_dim: int32; value: T",
     .outputs = "output: num_split * T",
     .attrs = "num_split: int >= 1; T: type",
     .flags = TR_OP_AXIS_FIRST | TR_OP_CHECKS_ITSELF,
     .shape = split_shape,
     .run = split_run},
    {.name = "SplitV",
     .inputs = "value: T; size_splits: Tlen; split_dim: int32",
     .outputs = "output: num_split * T",
     .attrs = "num_split: int >= 1; T: type; Tlen: {int8, int32, int64} = int64",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = split_v_shape,
     .run = split_v_run},
};
TR_REGISTER_OPS(ops);
