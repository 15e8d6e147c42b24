/* Distributions whose parameters are tensors: the op's last inputs. Each value has a stretch of the stream to
 * itself, and the values of one parameter have adjacent stretches. */
#include "base/convert.h"
#include "graph/ops/coordinates.h"
#include "graph/ops/math/special.h"
#include "graph/ops/random/sampler.h"

#include <math.h>

enum {
    MOST_PARAMETERS = 4,
    MOST_ATTEMPTS = 1000, /* of a rejection method. Only parameters that are not finite use them up */
    LARGE_MEAN = 10,      /* from here on, rejection is quicker than counting */
    BATCH = 64,
    READY_BLOCKS = 2,
    COUNTING_BLOCKS = 42, /* a binomial value's stretch when it is counted */
};

/* The first blocks of some values' stretches, which are made together as that is several times faster. */
typedef struct {
    uint32_t words[READY_BLOCKS][BATCH][TR_PHILOX_WORDS];
    double normals[BATCH][2]; /* from the first block, where the method begins with one */
} head_start;

/* Numbers are made a block at a time, and handed out from the block's end, as TensorFlow does. */
typedef struct {
    tr_philox stream;
    double uniforms[2], normals[2];
    int uniforms_left, normals_left;
    const head_start *ready; /* or NULL */
    int index, blocks_taken; /* there */
} source;

static const uint32_t *next_block(source *self, uint32_t *room) {
    if (!self->ready || self->blocks_taken == READY_BLOCKS) {
        tr_philox_blocks(&self->stream, 1, room);
        return room;
    }
    tr_philox_skip(&self->stream, 1);
    return self->ready->words[self->blocks_taken++][self->index];
}

static inline double uniform(source *self) {
    if (self->uniforms_left == 0) {
        uint32_t room[TR_PHILOX_WORDS];
        const uint32_t *words = next_block(self, room);
        for (int i = 0; i < TR_PHILOX_WORDS; i += 2)
            self->uniforms[self->uniforms_left++] = tr_unit_double(words[i], words[i + 1]);
    }
    return self->uniforms[--self->uniforms_left];
}

static double normal(source *self) {
    if (self->normals_left == 0) {
        uint32_t room[TR_PHILOX_WORDS];
        tr_normal_doubles(next_block(self, room), 1, self->normals);
        self->normals_left = 2;
    }
    return self->normals[--self->normals_left];
}

/* Moves to the stretch of value number `place`. */
static void seek(source *self, int64_t place, int blocks) {
    tr_philox_skip(&self->stream, (uint64_t)place * (uint64_t)blocks);
}

static double log_factorial(double k) {
    return lgamma_r(k + 1, &(int){0});
}

/* Marsaglia and Tsang's method. */
static double draw_gamma(source *from, int64_t place, const double *parameters) {
    const double alpha = parameters[0], d = alpha + (alpha < 1 ? 2.0 / 3 : -1.0 / 3), c = 1.0 / 3 / sqrt(d);
    seek(from, place, TR_BLOCKS_PER_VALUE);
    if (alpha == 1) return -log1p(-uniform(from));
    next_block(from, NULL);
    memcpy(from->normals, from->ready->normals[from->index], sizeof from->normals);
    from->normals_left = 2;
    for (int attempt = 0; attempt < MOST_ATTEMPTS && alpha >= 0; attempt++) {
        const double x = normal(from), root = 1 + c * x, v = root * root * root;
        if (root <= 0) continue;
        const double u = uniform(from);
        if (u < 1 - 0.0331 * (x * x) * (x * x) || log(u) < 0.5 * x * x + d * (1 - v + log(v)))
            return alpha < 1 ? d * v * pow(uniform(from), 1 / alpha) : d * v;
    }
    return NAN;
}

/* The hat of Hörmann's transformed rejection, for both Poisson and binomial values. */
typedef struct {
    double a, b, centre, squeeze, scale, most;
} hat;

/* Sets *k, and returns the logarithm of the probability that it needs to be accepted. */
static double propose(source *from, const hat *shape, double *k) {
    const double u = uniform(from) - 0.5, v = uniform(from), margin = 0.5 - fabs(u);
    *k = floor((2 * shape->a / margin + shape->b) * u + shape->centre);
    if (margin >= 0.07 && v <= shape->squeeze) return -INFINITY;
    if (*k < 0 || *k > shape->most) return NAN;
    return log(v * shape->scale / (shape->a / (margin * margin) + shape->b));
}

/* Past this variance, differences of log factorials lose more than the normal approximation does. */
#define HUGE_VARIANCE 1e10

static double draw_poisson(source *from, int64_t place, const double *parameters) {
    const double rate = parameters[0];
    double k = 0;
    seek(from, place, TR_BLOCKS_PER_VALUE);
    if (!isfinite(rate)) return rate;
    if (rate < LARGE_MEAN) {
        const double least = exp(-rate);
        for (double product = uniform(from); product > least; product *= uniform(from)) k++;
        return k;
    }
    if (rate > HUGE_VARIANCE) return round(rate + sqrt(rate) * normal(from));
    const double b = 0.931 + 2.53 * sqrt(rate);
    const hat shape = {-0.059 + 0.02483 * b,        b,       rate + 0.43, 0.9277 - 3.6224 / (b - 2),
                       1.1239 + 1.1328 / (b - 3.4), INFINITY};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const double needed = propose(from, &shape, &k);
        if (needed == -INFINITY || needed <= k * log(rate) - rate - log_factorial(k)) return k;
    }
    return NAN;
}

/* For p <= 0.5. */
static double draw_successes(source *from, int64_t place, double n, double p) {
    double k = 0;
    if (n * p < LARGE_MEAN) {
        seek(from, place, COUNTING_BLOCKS);
        const double log_failure = log1p(-p);
        for (double trials = 0; (trials += ceil(log(uniform(from)) / log_failure)) <= n;) k++;
        return k;
    }
    seek(from, place, TR_BLOCKS_PER_VALUE);
    const double spread = sqrt(n * p * (1 - p)), b = 1.15 + 2.53 * spread, mode = floor((n + 1) * p);
    if (spread * spread > HUGE_VARIANCE) return round(n * p + spread * normal(from));
    const hat shape = {-0.0873 + 0.0248 * b + 0.01 * p, b, n * p + 0.5, 0.92 - 4.2 / b,
                       (2.83 + 5.1 / b) * spread,       n};
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        const double needed = propose(from, &shape, &k);
        if (needed == -INFINITY) return k;
        const double others = n > HUGE_VARIANCE ? (k - mode) * log(n - (k + mode - 1) / 2)
                                                : log_factorial(n - mode) - log_factorial(n - k);
        if (needed <= log_factorial(mode) - log_factorial(k) + others + (k - mode) * log(p / (1 - p)))
            return k;
    }
    return NAN;
}

static double draw_binomial(source *from, int64_t place, const double *parameters) {
    const double n = parameters[0], p = parameters[1];
    if (n <= 0 || p <= 0) return 0;
    if (p >= 1) return n;
    if (!isfinite(n) || isnan(p)) return n * p;
    return p <= 0.5 ? draw_successes(from, place, n, p) : n - draw_successes(from, place, n, 1 - p);
}

/* By the inverse of the distribution function, in its upper tail, which keeps its digits. */
static double standard_between(double low, double high, double u) {
    enum {
        FAR = 35 /* standard deviations: erfc is about to underflow, and the tail is an exponential one */
    };
    if (-low > high) return -standard_between(-high, -low, u);
    if (low > FAR) return sqrt(low * low - 2 * log1p(u * expm1((low - high) * (low + high) / 2)));
    const double most = erfc(low / M_SQRT2), least = erfc(high / M_SQRT2);
    return M_SQRT2 * tr_inverse_erfc(least + (most - least) * u);
}

static double draw_truncated(source *from, int64_t place, const double *parameters) {
    const double mean = parameters[0], spread = parameters[1], low = parameters[2], high = parameters[3];
    seek(from, place, 1);
    const double z = standard_between((low - mean) / spread, (high - mean) / spread, uniform(from) + 0x1p-53);
    return fmin(fmax(mean + spread * z, low), high);
}

/* How the parameters lie over the output. */
typedef enum {
    APPENDED, /* their shape follows the one that is asked for */
    TRAILING, /* they broadcast together to the end of that shape */
    LEADING,  /* each is one value, or a vector along the first axis */
} layout;

typedef struct {
    double (*draw)(source *from, int64_t place, const double *parameters);
    int parameter_count;
    layout layout;
    enum {
        NO_HEAD_START, /* its stretches may not be of TR_BLOCKS_PER_VALUE */
        STARTS_WITH_BLOCKS,
        STARTS_WITH_NORMALS,
    } start;
} distribution;

static const distribution *distribution_of(const tr_node *node) {
    return tr_sampler_of(node)->detail;
}

static tr_status *parametric_shape(tr_shapes *shapes) {
    const distribution *kind = distribution_of(shapes->node);
    tr_shape *out = &shapes->out[0], batch = TR_SCALAR;
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "shape"));
    TR_TRY(tr_input_as_shape(shapes, 0, out));
    for (int i = 1; i <= kind->parameter_count; i++)
        TR_TRY(tr_shape_broadcast(&batch, shapes->in[shapes->input_count - i], &batch));
    if (kind->layout == APPENDED) {
        if (batch.rank < 0) *out = TR_ANY_SHAPE;
        return out->rank < 0 ? NULL : tr_shape_extend(out, &batch, 0, batch.rank);
    }
    if (kind->layout == LEADING) {
        TR_TRY(tr_expect_rank_at_least(out, 1, "the output"));
        TR_TRY(tr_expect_rank_at_most(&batch, 1, "a parameter"));
        int64_t count = tr_shape_count(&batch);
        return count == 1 ? NULL
                          : tr_merge_size(&count, tr_size_at(out, 0), "the parameters and the batches");
    }
    TR_TRY(tr_expect_rank_at_least(out, batch.rank, "the output"));
    for (int back = 1; back <= batch.rank; back++)
        TR_TRY(tr_merge_size(&batch.dims[batch.rank - back], tr_size_at(out, -back),
                             "the last sizes of shape and those of the parameters"));
    return NULL;
}

typedef struct {
    const distribution *kind;
    source start;
    const tr_tensor *parameters[MOST_PARAMETERS];
    tr_shape batch;
    int64_t batch_count, sample_count;
    tr_tensor *out;
} drawing;

static void read_parameters(const drawing *job, int64_t item, double *values) {
    for (int i = 0; i < job->kind->parameter_count; i++) {
        const tr_tensor *tensor = job->parameters[i];
        values[i] = tr_double_at(tensor, tr_broadcast_source(&tensor->shape, &job->batch, item));
    }
}

static void make_head_start(const drawing *job, int64_t first, int count, head_start *out) {
    for (int block = 0; block < READY_BLOCKS; block++) {
        tr_philox stream = job->start.stream;
        tr_philox_skip(&stream, (uint64_t)first * TR_BLOCKS_PER_VALUE + (uint64_t)block);
        tr_philox_spaced_blocks(&stream, count, TR_BLOCKS_PER_VALUE, (uint32_t *)out->words[block]);
    }
    if (job->kind->start == STARTS_WITH_NORMALS)
        tr_normal_doubles((uint32_t *)out->words[0], count, (double *)out->normals);
}

static void draw_values(void *context, int64_t begin, int64_t end) {
    const drawing *job = context;
    double parameters[MOST_PARAMETERS];
    head_start ready;
    int64_t item = begin / job->sample_count, sample = begin % job->sample_count;
    for (int64_t place = begin; place < end; place++) {
        if (place == begin || sample == 0) read_parameters(job, item, parameters);
        source from = job->start;
        from.index = (int)((place - begin) % BATCH);
        from.ready = job->kind->start ? &ready : NULL;
        if (from.ready && from.index == 0)
            make_head_start(job, place, (int)tr_min(BATCH, end - place), &ready);
        const double value = job->kind->draw(&from, place, parameters);
        const int64_t at = job->kind->layout == LEADING ? place : sample * job->batch_count + item;
        tr_convert(job->out->dtype, tr_tensor_at(job->out, at), TR_DOUBLE, &value, 1);
        if (++sample == job->sample_count) sample = 0, item++;
    }
}

static tr_status *check_truncation(const drawing *job) {
    for (int64_t item = 0; item < job->batch_count; item++) {
        double values[MOST_PARAMETERS] = {0};
        read_parameters(job, item, values);
        if (!(values[1] > 0 && values[2] < values[3] && (isfinite(values[2]) || isfinite(values[3]))))
            return tr_invalid(
                "a standard deviation must be positive, and the bounds in order with one finite");
    }
    return NULL;
}

static tr_status *draw_parametric(tr_call *call, tr_philox stream) {
    drawing job = {distribution_of(call->node), {stream}, .batch = TR_SCALAR, .out = call->out[0]};
    if (job.out->count == 0) return NULL;
    for (int i = 0; i < job.kind->parameter_count; i++) {
        job.parameters[i] = call->in[call->input_count - job.kind->parameter_count + i];
        TR_TRY(tr_shape_broadcast(&job.batch, &job.parameters[i]->shape, &job.batch));
    }
    job.batch_count = tr_shape_count(&job.batch);
    job.sample_count = job.out->count / job.batch_count;
    if (job.kind->draw == draw_truncated) TR_TRY(check_truncation(&job));
    tr_parallel_for(call->team, job.out->count, 400, draw_values, &job);
    return NULL;
}

/* As far as TensorFlow moves a generator. */
static uint64_t binomial_blocks(const tr_call *call) {
    tr_shape batch = TR_SCALAR;
    tr_status_free(tr_shape_broadcast(&call->in[call->input_count - 2]->shape,
                                      &call->in[call->input_count - 1]->shape, &batch));
    return (uint64_t)(call->out[0]->count + 3 * tr_shape_count(&batch)) * 50 * TR_BLOCKS_PER_VALUE;
}

#define SAMPLER(name, blocks, ...)                                                                           \
    const tr_sampler name = {parametric_shape, blocks, draw_parametric, &(const distribution){__VA_ARGS__}}

SAMPLER(tr_gamma_sampler, tr_blocks_for_output, draw_gamma, 1, APPENDED, STARTS_WITH_NORMALS);
SAMPLER(tr_shaped_gamma_sampler, tr_blocks_for_output, draw_gamma, 1, TRAILING, STARTS_WITH_NORMALS);
SAMPLER(tr_poisson_sampler, tr_blocks_for_output, draw_poisson, 1, APPENDED, STARTS_WITH_BLOCKS);
SAMPLER(tr_shaped_poisson_sampler, tr_blocks_for_output, draw_poisson, 1, TRAILING, STARTS_WITH_BLOCKS);
SAMPLER(tr_binomial_sampler, binomial_blocks, draw_binomial, 2, TRAILING);
SAMPLER(tr_batched_truncated_sampler, tr_blocks_for_output, draw_truncated, 4, LEADING);
SAMPLER(tr_shaped_truncated_sampler, tr_blocks_for_output, draw_truncated, 4, TRAILING);
