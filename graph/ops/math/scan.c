/* Running sums, products and log-sum-exps along an axis. */
#include "graph/ops/math/define.h"
#include "graph/ops/math/reducer.h"

typedef struct {
    bool exclusive, reverse;
} scan;

/* For the last axis, where a row is one element: out[i] = out[i - 1] + in[i], going by `step`. */
typedef void running_fn(void *out, const void *in, int64_t count, int64_t step);

#define RUNNING_SUM(name, type)                                                                              \
    static void name(void *out, const void *in, int64_t count, int64_t step) {                               \
        type total = ((type *)out)[-step];                                                                   \
        for (int64_t i = 0; i < count; i++) ((type *)out)[i * step] = total += ((const type *)in)[i * step]; \
    }

RUNNING_SUM(running_f32, float)
RUNNING_SUM(running_f64, double)
RUNNING_SUM(running_i32, int32_t)
RUNNING_SUM(running_i64, int64_t)
static running_fn *const running_sums[TR_LANE_COUNT] = {TR_FLOATS(running), TR_INTEGERS(running)};

typedef struct {
    const scan *how;
    const tr_reducer *reducer;
    tr_inner_loop pairwise;
    running_fn *running;
    const tr_tensor *in;
    tr_tensor *out;
    int64_t length, inner;
    int64_t tile, tiles; /* the columns that are an item of work, and how many such a slice has */
} scan_job;

static void scan_slices(void *context, int64_t begin, int64_t end) {
    const scan_job *job = context;
    const int64_t step = job->how->reverse ? -job->inner : job->inner;
    const int64_t lag = job->how->exclusive ? step : 0;
    for (int64_t item = begin; item < end; item++) {
        const int64_t slice = item / job->tiles, first = item % job->tiles * job->tile;
        const int64_t columns = tr_min(job->tile, job->inner - first);
        int64_t at = (slice * job->length + (job->how->reverse ? job->length - 1 : 0)) * job->inner + first;
        if (job->how->exclusive)
            tr_fill_identity(job->reducer, job->out->dtype, false, tr_tensor_at(job->out, at), columns);
        else
            tr_copy_elements(job->out->dtype, tr_tensor_at(job->out, at), tr_tensor_at(job->in, at), columns);
        if (job->running && job->length > 1) {
            job->running(tr_tensor_at(job->out, at + step), tr_tensor_at(job->in, at + step - lag),
                         job->length - 1, step);
            continue;
        }
        for (int64_t row = 1; row < job->length; row++, at += step)
            tr_binary_apply(&job->pairwise, tr_tensor_at(job->out, at + step),
                            (tr_strip){tr_tensor_at(job->out, at), 1},
                            (tr_strip){tr_tensor_at(job->in, at + step - lag), 1}, columns);
    }
}

static tr_status *scan_prepare(const tr_node *node, void *params) {
    *(scan *)params = (scan){tr_attr_bool(node, "exclusive"), tr_attr_bool(node, "reverse")};
    return NULL;
}

static tr_status *scan_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[1], 0, "axis"));
    return tr_shape_of_first_input(shapes);
}

static tr_status *scan_wide(tr_call *call) {
    enum {
        NARROWEST_TILE = 256
    };
    const tr_tensor *in = call->in[0];
    int axis = 0;
    TR_TRY(tr_resolve_axis(tr_int_at(call->in[1], 0), in->shape.rank, &axis));
    if (in->count == 0) return NULL;
    scan_job job = {.how = call->params,
                    .reducer = call->node->op->detail,
                    .in = in,
                    .out = call->out[0],
                    .length = in->shape.dims[axis],
                    .inner = tr_shape_product(&in->shape, axis + 1, in->shape.rank)};
    job.pairwise = tr_pick_loop(job.reducer->pairwise, in->dtype, in->dtype);
    if (job.inner == 1 && job.reducer == &tr_by_sum && job.pairwise.direct)
        job.running = running_sums[tr_lane_of(in->dtype)];
    const int64_t slices = tr_shape_product(&in->shape, 0, axis);
    job.tile =
        tr_max(NARROWEST_TILE, tr_ceil_div(job.inner, tr_ceil_div(tr_max(call->team.threads, 1), slices)));
    job.tiles = tr_ceil_div(job.inner, job.tile);
    tr_parallel_for(call->team, slices * job.tiles,
                    job.length * (4 + job.pairwise.cost * tr_min(job.tile, job.inner) / 4), scan_slices,
                    &job);
    return NULL;
}

static tr_status *scan_run(tr_call *call) {
    const tr_dtype dtype = call->in[0]->dtype;
    return tr_run_widened(call, dtype, tr_arithmetic_type(dtype), scan_wide);
}

#define LOG_ADD_EXP(x, y)                                                                                    \
    (isinf(TR_LARGER(x, y)) ? TR_LARGER(x, y) : TR_LARGER(x, y) + log1p(exp(-fabs((x) - (y)))))

TR_BINARY_LOOP(log_add_exp_f32, float, float, LOG_ADD_EXP(x, y))
TR_BINARY_LOOP(log_add_exp_f64, double, double, LOG_ADD_EXP(x, y))
static const tr_operation log_addition = {.binary = {TR_FLOATS(log_add_exp)}, .cost = 80};
static const tr_reducer by_log_sum = {&log_addition, .start = TR_FROM_LOWEST};

#define SCAN(op_name, types, reducer)                                                                        \
    {                                                                                                        \
        .name = (op_name), .inputs = "x: T; axis: Tidx", .outputs = "out: T",                                \
        .attrs =                                                                                             \
            "exclusive: bool = false; reverse: bool = false; T: " types "; Tidx: {int32, int64} = int32",    \
        .flags = TR_OP_TAKES_ANY_RANK, .params_size = sizeof(scan), .prepare = scan_prepare,                 \
        .shape = scan_shape, .run = scan_run, .detail = &(reducer)                                           \
    }

static const tr_op ops[] = {
    SCAN("Cumsum", "numbertype", tr_by_sum),
    SCAN("Cumprod", "numbertype", tr_by_product),
    SCAN("CumulativeLogsumexp", "{" TR_FLOAT_TYPES "}", by_log_sum),
};
TR_REGISTER_OPS(ops);
