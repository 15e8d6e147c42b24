/* A cache of keys or values, as graph/passes/update_caches.c has a loop carry it: with one more slice along
 * `axis`, which has yet to be stored at the `place` that comes with it. A scalar for a place says that there
 * is no such slice. The op stores the slice, and appends the `latest`, if there is one, where it was. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"

static tr_status *cache_shape(tr_shapes *shapes) {
    tr_shape *out = shapes->out;
    int axis = 0;
    *out = *shapes->in[0];
    TR_TRY(tr_resolve_axis(tr_attr_int(shapes->node, "axis"), out->rank, &axis));
    TR_TRY(tr_expect_rank_at_most(shapes->in[1], 1, "place"));
    int64_t length = out->dims[axis];
    if (shapes->in[1]->rank) {
        const int64_t count = shapes->in[1]->dims[0];
        if (count >= 0 && count < out->rank) return tr_invalid("an update needs an index for each axis");
        if (length == 0 || length == 1) return tr_invalid("the cache has no room for an update");
        length -= length > 0;
    }
    for (int i = 2; i < shapes->input_count; i++) {
        TR_TRY(tr_expect_rank(shapes->in[i], out->rank, "latest"));
        TR_TRY(tr_add_sizes(length, shapes->in[i]->dims[axis], &length));
        out->dims[axis] = TR_UNKNOWN_SIZE;
        TR_TRY(tr_shape_merge(out, shapes->in[i], out));
    }
    out->dims[axis] = length;
    return NULL;
}

static void copy_slices(const tr_call *call, int axis, int64_t to, int input, int64_t from, int64_t count) {
    tr_region target, source;
    if (!count) return;
    tr_region_of(&call->out[0]->shape, &target);
    tr_region_of(&call->in[input]->shape, &source);
    tr_region_narrow(&target, axis, to, count, 1);
    tr_region_narrow(&source, axis, from, count, 1);
    tr_region_copy(call->team, call->out[0], &target, call->in[input], &source);
}

static tr_status *cache_run(tr_call *call) {
    const tr_tensor *cache = call->in[0], *place = call->in[1];
    tr_shape shape;
    int axis = 0;
    TR_TRY(tr_call_shapes(call, &shape));
    TR_TRY(tr_resolve_axis(tr_attr_int(call->node, "axis"), shape.rank, &axis));
    const bool keeps_shape = tr_shape_equal(&shape, &cache->shape);
    TR_TRY(keeps_shape ? tr_output_from_input(call, 0, 0) : tr_make_output(call, 0, &shape));
    if (!call->out[0]->count) return NULL;
    int64_t length = cache->shape.dims[axis] - place->shape.rank;
    if (!keeps_shape) copy_slices(call, axis, 0, 0, 0, length);
    /* The indices of a cache that was stacked begin with one more. */
    if (place->shape.rank)
        copy_slices(call, axis,
                    tr_max(0, tr_min(tr_int_at(place, place->count - shape.rank + axis), length - 1)), 0,
                    length, 1);
    for (int i = 2; i < call->input_count; length += call->in[i++]->shape.dims[axis])
        copy_slices(call, axis, length, i, 0, call->in[i]->shape.dims[axis]);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_XlaAdvanceCache",
     .inputs = "cache: T; place: Tindices; latest: N * T",
     .outputs = "output: T",
     .attrs = "T: type; Tindices: {int32, int64}; N: int >= 0; axis: int",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = cache_shape,
     .run = cache_run},
};
TR_REGISTER_OPS(ops);
