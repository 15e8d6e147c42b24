/* Evenly spaced numbers. */
#include "base/clones.h"
#include "base/convert.h"
#include "graph/ops/math/elementwise.h"

#include <math.h>

enum {
    BLOCK = 256
};

static double rounded_to(tr_dtype dtype, double value) {
    if (dtype == TR_DOUBLE) return value;
    if (dtype == TR_FLOAT) return (float)value;
    return dtype == TR_HALF ? tr_half_to_float(tr_float_to_half((float)value))
                            : tr_bfloat16_to_float(tr_float_to_bfloat16((float)value));
}

/* Of integers or of reals, as `out` is. */
typedef struct {
    tr_tensor *out;
    double start, step;
    int64_t whole_start, whole_step;
} sequence;

TR_CLONED static void fill_range(void *context, int64_t begin, int64_t end) {
    const sequence job = *(const sequence *)context;
    for (int64_t done = begin; done < end; done += BLOCK) {
        const int piece = (int)tr_min(BLOCK, end - done);
        if (tr_dtype_is_integer(job.out->dtype)) {
            int64_t values[BLOCK], next = job.whole_start + done * job.whole_step;
            for (int i = 0; i < piece; i++, next += job.whole_step) values[i] = next;
            tr_convert(job.out->dtype, tr_tensor_at(job.out, done), TR_INT64, values, piece);
        } else {
            double values[BLOCK];
            for (int i = 0; i < piece; i++) values[i] = job.start + ((double)done + i) * job.step;
            tr_convert(job.out->dtype, tr_tensor_at(job.out, done), TR_DOUBLE, values, piece);
        }
    }
}

static void fill(tr_team team, sequence job) {
    tr_parallel_for(team, job.out->count, 1, fill_range, &job);
}

static tr_status *never_arrives(void) {
    return tr_invalid("steps of delta do not lead from start to limit, or too many are needed");
}

static tr_status *count_integers(int64_t start, int64_t limit, int64_t delta, int64_t *count) {
    if (delta == 0 || (delta > 0 ? start > limit : start < limit)) return never_arrives();
    const uint64_t distance = (uint64_t)(delta > 0 ? limit - start : start - limit);
    const uint64_t stride = (uint64_t)(delta > 0 ? delta : -delta);
    *count = (int64_t)(distance / stride + (distance % stride != 0));
    return *count < 0 ? never_arrives() : NULL;
}

/* In the type's own precision, which decides whether a last step just short of the limit is taken. */
static tr_status *count_reals(tr_dtype dtype, double start, double limit, double delta, int64_t *count) {
    const double steps = ceil(fabs(rounded_to(dtype, rounded_to(dtype, limit - start) / delta)));
    if (!(steps < 0x1p63) || (delta > 0 ? start > limit : start < limit)) return never_arrives();
    *count = (int64_t)steps;
    return NULL;
}

static tr_status *range_shape(tr_shapes *shapes) {
    static const char *const names[] = {"start", "limit", "delta"};
    const tr_tensor *const *values = shapes->values;
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE);
    /* Old graphs give vectors of one element. */
    for (int i = 0; i < 3; i++)
        if (shapes->in[i]->rank != 1 ||
            (shapes->in[i]->dims[0] != 1 && shapes->in[i]->dims[0] != TR_UNKNOWN_SIZE))
            TR_TRY(tr_expect_rank(shapes->in[i], 0, names[i]));
    if (!values[0] || !values[1] || !values[2]) return NULL;
    int64_t *count = &shapes->out[0].dims[0];
    if (tr_dtype_is_integer(values[0]->dtype))
        return count_integers(tr_int_at(values[0], 0), tr_int_at(values[1], 0), tr_int_at(values[2], 0),
                              count);
    return count_reals(values[0]->dtype, tr_double_at(values[0], 0), tr_double_at(values[1], 0),
                       tr_double_at(values[2], 0), count);
}

static tr_status *range_run(tr_call *call) {
    if (tr_dtype_is_integer(call->out[0]->dtype))
        fill(call->team,
             (sequence){call->out[0], .whole_start = tr_int_at(call->in[0], 0), tr_int_at(call->in[2], 0)});
    else
        fill(call->team,
             (sequence){call->out[0], tr_double_at(call->in[0], 0), tr_double_at(call->in[2], 0)});
    return NULL;
}

static tr_status *lin_space_shape(tr_shapes *shapes) {
    static const char *const names[] = {"start", "stop", "num"};
    for (int i = 0; i < 3; i++) TR_TRY(tr_expect_rank(shapes->in[i], 0, names[i]));
    const int64_t count = shapes->values[2] ? tr_int_at(shapes->values[2], 0) : TR_UNKNOWN_SIZE;
    if (shapes->values[2] && count <= 0) return tr_invalid("num must be positive, but is %" PRId64, count);
    shapes->out[0] = TR_SHAPE(count);
    return NULL;
}

static tr_status *lin_space_run(tr_call *call) {
    tr_tensor *out = call->out[0];
    const double start = tr_double_at(call->in[0], 0), stop = tr_double_at(call->in[1], 0);
    fill(call->team, (sequence){out, start, (stop - start) / (double)tr_max(out->count - 1, 1)});
    /* The ends are exact. */
    tr_copy_elements(out->dtype, tr_tensor_at(out, out->count - 1), call->in[1]->data, 1);
    tr_copy_elements(out->dtype, out->data, call->in[0]->data, 1);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Range",
     .inputs = "start: Tidx; limit: Tidx; delta: Tidx",
     .outputs = "output: Tidx",
     .attrs = "Tidx: {" TR_FLOAT_TYPES ", " TR_SIGNED_TYPES ", uint16, uint32} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = range_shape,
     .run = range_run},
    {.name = "LinSpace",
     .inputs = "start: T; stop: T; num: Tidx",
     .outputs = "output: T",
     .attrs = "T: {" TR_FLOAT_TYPES "}; Tidx: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = lin_space_shape,
     .run = lin_space_run},
};
TR_REGISTER_OPS(ops);
