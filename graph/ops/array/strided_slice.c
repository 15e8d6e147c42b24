/* Slice, StridedSlice and their relatives. */
#include "graph/ops/array/strided_slice.h"
#include "graph/ops/roles.h"

#include "base/limits.h"
#include "graph/ops/array/sizes.h"

/* Before a run, any of the tensors may be NULL. */
typedef struct {
    const tr_slice_masks *masks;
    int count;
    const tr_tensor *begin, *end, *strides;
} slice_spec;

/* The places that one entry takes along its axis. */
typedef struct {
    int64_t begin, size, step;
} slice_range;

tr_status *tr_slice_masks_prepare(const tr_node *node, void *params) {
    *(tr_slice_masks *)params = (tr_slice_masks){.begin = (uint32_t)tr_attr_int(node, "begin_mask"),
                                                 .end = (uint32_t)tr_attr_int(node, "end_mask"),
                                                 .ellipsis = (uint32_t)tr_attr_int(node, "ellipsis_mask"),
                                                 .new_axis = (uint32_t)tr_attr_int(node, "new_axis_mask"),
                                                 .shrink = (uint32_t)tr_attr_int(node, "shrink_axis_mask")};
    return NULL;
}

static int64_t clamp_bound(int64_t bound, int64_t size, bool forward) {
    if (bound < 0) bound += size;
    return forward ? tr_min(tr_max(bound, 0), size) : tr_min(tr_max(bound, -1), size - 1);
}

static tr_status *resolve_index(const slice_spec *spec, int entry, int64_t size, slice_range *range) {
    if (range->step < 0) return tr_invalid("entry %d is one index, so its stride must be positive", entry);
    if (!spec->begin || size < 0) return NULL;
    const int64_t index = tr_int_at(spec->begin, entry);
    if (index < -size || index >= size)
        return tr_invalid("index %" PRId64 " is outside an axis of size %" PRId64, index, size);
    range->begin = index < 0 ? index + size : index;
    return NULL;
}

static tr_status *resolve_range(const slice_spec *spec, int entry, int64_t size, slice_range *range) {
    *range = (slice_range){0, TR_UNKNOWN_SIZE, spec->strides ? tr_int_at(spec->strides, entry) : 1};
    if (range->step == 0) return tr_invalid("stride %d is zero", entry);
    if (spec->masks->shrink >> entry & 1) return resolve_index(spec, entry, size, range);
    const bool from_edge = spec->masks->begin >> entry & 1, to_edge = spec->masks->end >> entry & 1;
    if (size < 0 || !spec->strides || (!from_edge && !spec->begin) || (!to_edge && !spec->end)) return NULL;
    const bool forward = range->step > 0;
    const int64_t first = forward ? INT64_MIN : INT64_MAX, last = forward ? INT64_MAX : INT64_MIN;
    const int64_t begin = clamp_bound(from_edge ? first : tr_int_at(spec->begin, entry), size, forward);
    const int64_t end = clamp_bound(to_edge ? last : tr_int_at(spec->end, entry), size, forward);
    range->begin = begin;
    if (forward)
        range->size = end > begin ? (end - begin - 1) / range->step + 1 : 0;
    else
        range->size = end < begin ? (end - begin + 1) / range->step + 1 : 0;
    return NULL;
}

static tr_status *add_axis(tr_shape *shape, tr_region *region, int64_t size, int64_t stride) {
    TR_TRY(tr_shape_append(shape, size));
    tr_region_add(region, size, stride);
    return NULL;
}

/* `source` is the whole tensor; before a run its sizes may be unknown, and its strides are zero. */
static tr_status *parse(const slice_spec *spec, const tr_region *source, tr_shape *shape, tr_region *region) {
    const tr_slice_masks *masks = spec->masks;
    if (masks->ellipsis & (masks->ellipsis - 1)) return tr_invalid("a slice can have only one ellipsis");
    int indexed = 0, axis = 0;
    for (int i = 0; i < spec->count; i++) indexed += !((masks->ellipsis | masks->new_axis) >> i & 1);
    if (indexed > source->rank)
        return tr_invalid("the slice indexes %d axes, but the tensor has %d", indexed, source->rank);
    shape->rank = 0;
    tr_region_start(region);
    for (int i = 0; i < spec->count; i++) {
        if (masks->ellipsis >> i & 1) {
            for (const int end = axis + source->rank - indexed; axis < end; axis++)
                TR_TRY(add_axis(shape, region, source->sizes[axis], source->strides[axis]));
        } else if (masks->new_axis >> i & 1) {
            TR_TRY(add_axis(shape, region, 1, 0));
        } else {
            slice_range range;
            TR_TRY(resolve_range(spec, i, source->sizes[axis], &range));
            const int64_t stride = source->strides[axis++];
            region->offset += range.begin * stride;
            if (!(masks->shrink >> i & 1))
                TR_TRY(add_axis(shape, region, range.size, range.size > 1 ? stride * range.step : 0));
        }
    }
    for (; axis < source->rank; axis++)
        TR_TRY(add_axis(shape, region, source->sizes[axis], source->strides[axis]));
    return NULL;
}

static tr_status *count_entries(const tr_shape *begin, const tr_shape *end, const tr_shape *strides,
                                int *out) {
    int64_t count = TR_UNKNOWN_SIZE;
    TR_TRY(tr_expect_vector(begin, &count, "begin"));
    TR_TRY(tr_expect_vector(end, &count, "end"));
    TR_TRY(tr_expect_vector(strides, &count, "strides"));
    if (count > TR_MAX_SLICE_ENTRIES)
        return tr_invalid("a slice of %" PRId64 " entries is past the limit of %d", count,
                          TR_MAX_SLICE_ENTRIES);
    *out = (int)count;
    return NULL;
}

/* `bounds` are three inputs in a row: begin, end and strides. Gives the shape of the slice of a tensor of
 * shape `whole`, and its region, with the same sizes. */
static tr_status *parse_slice(const tr_slice_masks *masks, const tr_shape *whole, tr_tensor *const *bounds,
                              tr_shape *shape, tr_region *region) {
    slice_spec spec = {masks, 0, bounds[0], bounds[1], bounds[2]};
    TR_TRY(count_entries(&bounds[0]->shape, &bounds[1]->shape, &bounds[2]->shape, &spec.count));
    tr_region source;
    tr_region_of(whole, &source);
    return parse(&spec, &source, shape, region);
}

tr_status *tr_strided_slice_assign(tr_team team, const tr_slice_masks *masks, tr_tensor *target,
                                   tr_tensor *const *bounds, const tr_tensor *value) {
    tr_shape shape;
    tr_region to, from;
    TR_TRY(parse_slice(masks, &target->shape, bounds, &shape, &to));
    if (tr_shape_count(&shape) == 0) return NULL;
    for (int i = 0; i < value->shape.rank; i++) {
        const int64_t size = value->shape.dims[i];
        if (size != 1 && size != tr_size_at(&shape, i - value->shape.rank))
            return tr_invalid("a value of shape %s does not broadcast to a slice of shape %s",
                              tr_shape_text(&value->shape).text, tr_shape_text(&shape).text);
    }
    tr_region_broadcast(&value->shape, &shape, &from);
    tr_region_copy(team, target, &to, value, &from);
    return NULL;
}

static tr_status *strided_slice_shape(tr_shapes *shapes) {
    slice_spec spec = {shapes->params, 0, shapes->values[1], shapes->values[2], shapes->values[3]};
    TR_TRY(count_entries(shapes->in[1], shapes->in[2], shapes->in[3], &spec.count));
    if (spec.count < 0) return NULL;
    tr_region source, region;
    tr_region_start(&source);
    for (int i = 0; i < shapes->in[0]->rank; i++) tr_region_add(&source, shapes->in[0]->dims[i], 0);
    return parse(&spec, &source, &shapes->out[0], &region);
}

static tr_status *strided_slice_run(tr_call *call) {
    tr_shape shape;
    tr_region region;
    TR_TRY(parse_slice(call->params, &call->in[0]->shape, call->in + 1, &shape, &region));
    return tr_region_read(call->team, call->in[0], &region, &shape, &call->out[0]);
}

static tr_status *strided_slice_grad_run(tr_call *call) {
    tr_tensor *gradient = call->out[0];
    const tr_tensor *dy = call->in[4];
    tr_shape shape;
    tr_region region;
    TR_TRY(tr_expect_rank(&call->in[0]->shape, 1, "shape"));
    TR_TRY(parse_slice(call->params, &gradient->shape, call->in + 1, &shape, &region));
    if (!tr_shape_equal(&shape, &dy->shape))
        return tr_invalid("dy has shape %s, but the slice %s", tr_shape_text(&dy->shape).text,
                          tr_shape_text(&shape).text);
    tr_zero_elements(gradient->dtype, gradient->data, gradient->count);
    tr_region_copy(call->team, gradient, &region, dy, NULL);
    return NULL;
}

static tr_status *strided_slice_update_run(tr_call *call) {
    TR_TRY(tr_output_from_input(call, 0, 0));
    return tr_strided_slice_assign(call->team, call->params, call->out[0], call->in + 1, call->in[4]);
}

static tr_status *slice_size(int axis, int64_t whole, int64_t begin, int64_t size, int64_t *out) {
    if (begin < 0 || size < -1 || (whole >= 0 && (begin > whole || size > whole - begin)))
        return tr_invalid("a slice of size %" PRId64 " from %" PRId64
                          " does not fit axis %d, of size %" PRId64,
                          size, begin, axis, whole);
    *out = size == -1 && whole >= 0 ? whole - begin : size;
    return NULL;
}

static tr_status *slice_shape(tr_shapes *shapes) {
    const tr_tensor *begin = shapes->values[1], *size = shapes->values[2];
    int64_t rank = shapes->in[0]->rank;
    TR_TRY(tr_expect_vector(shapes->in[1], &rank, "begin"));
    TR_TRY(tr_expect_vector(shapes->in[2], &rank, "size"));
    tr_shape *shape = &shapes->out[0];
    if (!size) {
        TR_TRY(tr_input_as_shape(shapes, 2, shape));
        return tr_assume_rank(shape, rank);
    }
    TR_TRY(tr_shape_from(NULL, rank, shape));
    for (int i = 0; i < shape->rank; i++)
        TR_TRY(slice_size(i, begin ? tr_size_at(shapes->in[0], i) : TR_UNKNOWN_SIZE,
                          begin ? tr_int_at(begin, i) : 0, tr_int_at(size, i), &shape->dims[i]));
    return NULL;
}

static tr_status *slice_run(tr_call *call) {
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    tr_region region;
    tr_region_of(&call->in[0]->shape, &region);
    for (int i = 0; i < shape.rank; i++)
        tr_region_narrow(&region, i, tr_int_at(call->in[1], i), shape.dims[i], 1);
    return tr_region_read(call->team, call->in[0], &region, &shape, &call->out[0]);
}

static const tr_op ops[] = {
    {.name = "Slice",
     .inputs = "input: T; begin: Index; size: Index",
     .outputs = "output: T",
     .attrs = "T: type; Index: {int32, int64}",
     .flags = TR_OP_MOVES_FIRST | TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = slice_shape,
     .run = slice_run},
    {.name = "StridedSlice",
     .inputs = "input: T; begin: Index; end: Index; strides: Index",
     .outputs = "output: T",
     .attrs = "T: type; Index: {int16, int32, int64}; " TR_SLICE_MASK_ATTRS,
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(tr_slice_masks),
     .prepare = tr_slice_masks_prepare,
     .shape = strided_slice_shape,
     .run = strided_slice_run,
     .role = TR_ROLE_STRIDED_SLICE},
    {.name = "StridedSliceGrad",
     .inputs = "shape: Index; begin: Index; end: Index; strides: Index; dy: T",
     .outputs = "output: T",
     .attrs = "T: type; Index: {int32, int64}; " TR_SLICE_MASK_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(tr_slice_masks),
     .prepare = tr_slice_masks_prepare,
     .shape = tr_shape_from_first_value,
     .run = strided_slice_grad_run},
    {.name = "TensorStridedSliceUpdate",
     .inputs = "input: T; begin: Index; end: Index; strides: Index; value: T",
     .outputs = "output: T",
     .attrs = "T: type; Index: {int32, int64}; " TR_SLICE_MASK_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(tr_slice_masks),
     .prepare = tr_slice_masks_prepare,
     .shape = tr_shape_of_first_input,
     .run = strided_slice_update_run},
};
TR_REGISTER_OPS(ops);
