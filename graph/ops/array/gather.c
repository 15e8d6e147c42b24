#include "graph/ops/array/gather.h"

#include "base/clones.h"
#include "graph/math/prefetch.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"

tr_status *tr_skip_bad_indices_prepare(const tr_node *node, void *params) {
    const char *policy = tr_attr_string(node, "bad_indices_policy");
    *(bool *)params = tr_streq(policy, "IGNORE");
    if (*(bool *)params || !*policy || tr_streq(policy, "DEFAULT") || tr_streq(policy, "ERROR")) return NULL;
    return tr_invalid("bad_indices_policy must be DEFAULT, ERROR or IGNORE, but is '%s'", policy);
}

typedef struct {
    const tr_tensor *indices;
    const int64_t *sizes;
    int depth;
    int64_t *slices;
    atomic_bool has_bad;
} locating;

/* Inlined for each kind of index. Returns a negative number if any is bad. */
TR_INLINED int64_t locate(const locating *job, int depth, tr_dtype dtype, int64_t begin, int64_t end) {
    const void *indices = job->indices->data;
    const int64_t *restrict sizes = job->sizes;
    int64_t *restrict slices = job->slices, signs = 0;
    for (int64_t i = begin; i < end; i++) {
        uint64_t slice = 0;
        bool is_good = true;
        for (int axis = 0; axis < depth; axis++) {
            const int64_t at = i * depth + axis;
            const uint64_t index =
                (uint64_t)(dtype == TR_INT32 ? ((const int32_t *)indices)[at] : tr_int_at(job->indices, at));
            is_good &= index < (uint64_t)sizes[axis];
            slice = slice * (uint64_t)sizes[axis] + index;
        }
        signs |= slices[i] = is_good ? (int64_t)slice : -1;
    }
    return signs;
}

static void locate_range(void *context, int64_t begin, int64_t end) {
    locating *job = context;
    const int64_t signs = job->indices->dtype != TR_INT32 ? locate(job, job->depth, TR_INT64, begin, end)
                          : job->depth == 1               ? locate(job, 1, TR_INT32, begin, end)
                          : job->depth == 2               ? locate(job, 2, TR_INT32, begin, end)
                                                          : locate(job, job->depth, TR_INT32, begin, end);
    if (signs < 0) job->has_bad = true;
}

static tr_status *blame_tuple(const locating *job, int64_t tuple) {
    for (int64_t at = tuple * job->depth;; at++) {
        const int64_t index = tr_int_at(job->indices, at), size = job->sizes[at % job->depth];
        if (index < 0 || index >= size)
            return tr_invalid("element %" PRId64 " of the indices is %" PRId64
                              ", which is not in [0, %" PRId64 ")",
                              at, index, size);
    }
}

tr_status *tr_locate_slices(tr_call *call, const tr_tensor *indices, int64_t count, int depth,
                            const int64_t *sizes, bool skip_bad, int64_t **out) {
    TR_TRY(tr_scratch(call, count, sizeof(int64_t), out));
    locating job = {indices, sizes, depth, *out};
    tr_parallel_for(call->team, count, 2 * depth, locate_range, &job);
    for (int64_t i = 0; job.has_bad && !skip_bad && i < count; i++)
        if (job.slices[i] < 0) return blame_tuple(&job, i);
    return NULL;
}

/* `from` is [batch, outer, limit, width], `slices` [batch, count], and `to` [batch, outer, count, width]. */
typedef struct {
    const tr_tensor *from;
    tr_tensor *to;
    const int64_t *slices;
    int64_t outer, limit, count, width;
} gather_job;

static void gather_run_of_slices(const gather_job *job, char *to, const char *from, const int64_t *slices,
                                 int64_t count) {
    enum {
        AHEAD = 32, /* slices, whose places no CPU foresees */
        CACHED_BYTES = 256 << 10,
    };
    const tr_dtype dtype = job->to->dtype;
    const size_t bytes = (size_t)job->width * tr_dtypes[dtype].size;
    const bool is_large = (size_t)job->limit * bytes > CACHED_BYTES;
    const size_t word = tr_dtype_is_plain(dtype) ? bytes : 0;
    for (int64_t i = 0; i < count; i++, to += bytes) {
        if (is_large && i + AHEAD < count) tr_prefetch_near(from, slices[i + AHEAD] * (int64_t)bytes);
        if (slices[i] < 0)
            tr_zero_elements(dtype, to, job->width);
        else if (word == sizeof(uint32_t))
            memcpy(to, from + (size_t)slices[i] * bytes, sizeof(uint32_t));
        else if (word == sizeof(uint64_t))
            memcpy(to, from + (size_t)slices[i] * bytes, sizeof(uint64_t));
        else
            tr_copy_elements(dtype, to, from + (size_t)slices[i] * bytes, job->width);
    }
}

static void gather_slices(void *context, int64_t begin, int64_t end) {
    const gather_job *job = context;
    while (begin < end) {
        const int64_t row = begin / job->count, first = begin % job->count;
        const int64_t count = tr_min(end - begin, job->count - first);
        gather_run_of_slices(job, tr_tensor_at(job->to, begin * job->width),
                             tr_tensor_at(job->from, row * job->limit * job->width),
                             job->slices + row / job->outer * job->count + first, count);
        begin += count;
    }
}

static void run_job(tr_team team, gather_job *job) {
    tr_parallel_for(team, job->to->count / job->width, 8 + job->width / 4, gather_slices, job);
}

static tr_status *resolve_axes(const tr_shape *params, const tr_shape *indices, int64_t axis,
                               int64_t batch_dims, int *axis_out, int *batch_out) {
    TR_TRY(tr_resolve_axis(axis, params->rank, axis_out));
    if (batch_dims < -indices->rank || batch_dims > indices->rank)
        return tr_invalid("batch_dims is %" PRId64 ", but the indices have rank %d", batch_dims,
                          indices->rank);
    *batch_out = (int)(batch_dims < 0 ? batch_dims + indices->rank : batch_dims);
    if (*batch_out > *axis_out) return tr_invalid("axis %d is one of %d batch axes", *axis_out, *batch_out);
    return NULL;
}

tr_status *tr_gather_shape(const tr_shape *params, const tr_shape *indices, int64_t axis, int64_t batch_dims,
                           tr_shape *out) {
    out->rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_expect_rank_at_least(params, 1, "params"));
    if (params->rank < 0 || indices->rank < 0) return NULL;
    int along = 0, batch = 0;
    TR_TRY(resolve_axes(params, indices, axis, batch_dims, &along, &batch));
    TR_TRY(tr_shape_from(params->dims, along, out));
    for (int i = 0; i < batch; i++)
        TR_TRY(tr_merge_size(&out->dims[i], indices->dims[i], "the batch sizes of params and indices"));
    TR_TRY(tr_shape_extend(out, indices, batch, indices->rank));
    return tr_shape_extend(out, params, along + 1, params->rank);
}

tr_status *tr_gather(tr_call *call, const tr_tensor *params, const tr_tensor *indices, int64_t axis,
                     int64_t batch_dims) {
    const tr_shape *whole = &params->shape;
    tr_shape shape;
    TR_TRY(tr_gather_shape(whole, &indices->shape, axis, batch_dims, &shape));
    TR_TRY(tr_make_output(call, 0, &shape));
    if (call->out[0]->count == 0) return NULL;
    int along = 0, batch = 0;
    TR_TRY(resolve_axes(whole, &indices->shape, axis, batch_dims, &along, &batch));
    int64_t *slices = NULL;
    TR_TRY(tr_locate_slices(call, indices, indices->count, 1, &whole->dims[along], false, &slices));
    run_job(call->team, &(gather_job){.from = params,
                                      .to = call->out[0],
                                      .slices = slices,
                                      .outer = tr_shape_product(whole, batch, along),
                                      .limit = whole->dims[along],
                                      .count = tr_shape_product(&indices->shape, batch, indices->shape.rank),
                                      .width = tr_shape_product(whole, along + 1, whole->rank)});
    return NULL;
}

tr_status *tr_gather_nd_shape(const tr_shape *params, const tr_shape *indices, tr_shape *out) {
    out->rank = TR_UNKNOWN_SIZE;
    TR_TRY(tr_expect_rank_at_least(params, 1, "params"));
    TR_TRY(tr_expect_rank_at_least(indices, 1, "indices"));
    const int64_t depth = tr_size_at(indices, -1);
    if (params->rank < 0 || depth < 0) return NULL;
    if (depth > params->rank)
        return tr_invalid("an index of %" PRId64 " entries is too long for shape %s", depth,
                          tr_shape_text(params).text);
    TR_TRY(tr_shape_from(indices->dims, indices->rank - 1, out));
    return tr_shape_extend(out, params, (int)depth, params->rank);
}

tr_status *tr_gather_nd(tr_call *call, const tr_tensor *params, const tr_tensor *indices, bool skip_bad) {
    tr_shape shape;
    TR_TRY(tr_gather_nd_shape(&params->shape, &indices->shape, &shape));
    TR_TRY(tr_make_output(call, 0, &shape));
    const int depth = (int)tr_size_at(&indices->shape, -1);
    const int64_t count = tr_shape_product(&indices->shape, 0, indices->shape.rank - 1);
    if (count == 0) return NULL;
    if (params->count == 0)
        return tr_invalid("cannot gather from params of the empty shape %s",
                          tr_shape_text(&params->shape).text);
    int64_t *slices = NULL;
    TR_TRY(tr_locate_slices(call, indices, count, depth, params->shape.dims, skip_bad, &slices));
    run_job(call->team, &(gather_job){.from = params,
                                      .to = call->out[0],
                                      .slices = slices,
                                      .outer = 1,
                                      .count = count,
                                      .width = call->out[0]->count / count});
    return NULL;
}

typedef struct {
    int64_t batch_dims;
} gather;

static tr_status *gather_prepare(const tr_node *node, void *params) {
    *(gather *)params = (gather){tr_attr_int(node, "batch_dims")};
    return NULL;
}

static tr_status *gather_shape(tr_shapes *shapes) {
    const int64_t batch_dims = ((const gather *)shapes->params)->batch_dims;
    const tr_shape *params = shapes->in[0], *indices = shapes->in[1];
    if (shapes->input_count == 2) return tr_gather_shape(params, indices, 0, 0, &shapes->out[0]);
    TR_TRY(tr_expect_rank(shapes->in[2], 0, "axis"));
    const tr_tensor *axis = shapes->values[2];
    TR_TRY(tr_gather_shape(params, indices, axis ? tr_int_at(axis, 0) : -1, batch_dims, &shapes->out[0]));
    return axis ? NULL : tr_shape_from(NULL, shapes->out[0].rank, &shapes->out[0]);
}

static tr_status *gather_run(tr_call *call) {
    if (call->input_count == 2) return tr_gather(call, call->in[0], call->in[1], 0, 0);
    TR_TRY(tr_expect_rank(&call->in[2]->shape, 0, "axis"));
    return tr_gather(call, call->in[0], call->in[1], tr_int_at(call->in[2], 0),
                     ((const gather *)call->params)->batch_dims);
}

static tr_status *gather_nd_shape(tr_shapes *shapes) {
    return tr_gather_nd_shape(shapes->in[0], shapes->in[1], &shapes->out[0]);
}

static tr_status *gather_nd_run(tr_call *call) {
    return tr_gather_nd(call, call->in[0], call->in[1], *(const bool *)call->params);
}

static const tr_op ops[] = {
    {.name = "Gather",
     .inputs = "params: Tparams; indices: Tindices",
     .outputs = "output: Tparams",
     .attrs = "validate_indices: bool = true; Tparams: type; Tindices: {int32, int64}",
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(gather),
     .prepare = gather_prepare,
     .shape = gather_shape,
     .run = gather_run,
     .role = TR_ROLE_GATHER},
    {.name = "GatherV2",
     .inputs = "params: Tparams; indices: Tindices; axis: Taxis",
     .outputs = "output: Tparams",
     .attrs = "batch_dims: int = 0; Tparams: type; Tindices: {int16, int32, int64}; Taxis: {int32, int64}",
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(gather),
     .prepare = gather_prepare,
     .shape = gather_shape,
     .run = gather_run,
     .role = TR_ROLE_GATHER},
    {.name = "GatherNd",
     .inputs = "params: Tparams; indices: Tindices",
     .outputs = "output: Tparams",
     .attrs = "Tparams: type; Tindices: {int16, int32, int64}; bad_indices_policy: string = ''",
     .flags = TR_OP_CHECKS_ITSELF,
     .params_size = sizeof(bool),
     .prepare = tr_skip_bad_indices_prepare,
     .shape = gather_nd_shape,
     .run = gather_nd_run},
};
TR_REGISTER_OPS(ops);
