/* Random ops whose stream is an input: a pair of seeds, or a key, a counter and an algorithm. An op's
 * `variant` is the place of the seeds among its inputs. */
#include "graph/ops/random/sampler.h"

enum {
    ALGORITHM_PHILOX = 1,
    ALGORITHM_ANY = 3,
};

static tr_status *expect_vector(const tr_shape *shape, int64_t size, const char *what) {
    TR_TRY(tr_expect_rank(shape, 1, what));
    return tr_merge_size(&size, tr_size_at(shape, 0), what);
}

/* Scrambles the seeds, so that similar ones give unrelated streams. */
static tr_philox stream_of_seeds(const tr_tensor *seeds) {
    tr_philox scrambler = {.key = UINT64_C(0x02461e293ec8f720),
                           .low = (uint64_t)tr_int_at(seeds, 0),
                           .high = (uint64_t)tr_int_at(seeds, 1)};
    uint32_t words[TR_PHILOX_WORDS];
    tr_philox_blocks(&scrambler, 1, words);
    return (tr_philox){.key = (uint64_t)words[1] << 32 | words[0],
                       .high = (uint64_t)words[3] << 32 | words[2]};
}

static tr_status *seeded_shape(tr_shapes *shapes) {
    TR_TRY(expect_vector(shapes->in[shapes->node->op->variant], 2, "seed"));
    return tr_sampler_of(shapes->node)->shape(shapes);
}

static tr_status *seeded_run(tr_call *call) {
    return tr_sampler_of(call->node)->draw(call, stream_of_seeds(call->in[call->node->op->variant]));
}

static tr_status *keyed_shape(tr_shapes *shapes) {
    TR_TRY(expect_vector(shapes->in[1], 1, "key"));
    TR_TRY(tr_expect_rank(shapes->in[2], 1, "counter"));
    return tr_sampler_of(shapes->node)->shape(shapes);
}

tr_status *tr_expect_philox(const tr_tensor *algorithm) {
    TR_TRY(tr_expect_rank(&algorithm->shape, 0, "the algorithm"));
    const int64_t number = tr_int_at(algorithm, 0);
    if (number == ALGORITHM_PHILOX || number == ALGORITHM_ANY) return NULL;
    return tr_invalid("the algorithm is number %" PRId64 ", but the only one is Philox", number);
}

static tr_status *keyed_run(tr_call *call) {
    TR_TRY(tr_expect_philox(call->in[3]));
    if (call->in[2]->count < 2) return tr_invalid("counter needs two elements");
    const uint64_t *key = call->in[1]->data, *counter = call->in[2]->data;
    return tr_sampler_of(call->node)->draw(call, (tr_philox){key[0], counter[0], counter[1]});
}

static tr_status *key_counter_shape(tr_shapes *shapes) {
    shapes->out[0] = TR_SHAPE(1);
    shapes->out[1] = TR_SHAPE(2);
    if (shapes->output_count > 2) shapes->out[2] = TR_SCALAR;
    return expect_vector(shapes->in[0], 2, "seed");
}

static tr_status *key_counter_run(tr_call *call) {
    const tr_philox stream = stream_of_seeds(call->in[0]);
    uint64_t *key = call->out[0]->data, *counter = call->out[1]->data;
    key[0] = stream.key;
    counter[0] = stream.low;
    counter[1] = stream.high;
    if (call->output_count > 2) *(int32_t *)call->out[2]->data = ALGORITHM_PHILOX;
    return NULL;
}

static tr_status *algorithm_run(tr_call *call) {
    *(int32_t *)call->out[0]->data = ALGORITHM_PHILOX;
    return NULL;
}

#define SEEDED(sampler, seed_input)                                                                          \
    .flags = TR_OP_TAKES_ANY_RANK, .shape = seeded_shape, .run = seeded_run, .variant = (seed_input),        \
    .detail = &(sampler)
#define KEYED(sampler)                                                                                       \
    .flags = TR_OP_TAKES_ANY_RANK, .shape = keyed_shape, .run = keyed_run, .detail = &(sampler)

#define SEED_TYPE "Tseed: {int32, int64} = int64"
#define REAL_TYPE "dtype: {half, bfloat16, float, double} = float; "
#define KEY_INPUTS "key: uint64; counter: uint64; alg: int32"
#define SEEDED_REALS                                                                                         \
    .inputs = "shape: T; seed: Tseed", .outputs = "output: dtype",                                           \
    .attrs = REAL_TYPE "T: {int32, int64} = int32; " SEED_TYPE
#define KEYED_REALS                                                                                          \
    .inputs = "shape: Tshape; " KEY_INPUTS, .outputs = "output: dtype",                                      \
    .attrs = REAL_TYPE "Tshape: {int32, int64} = int32"

static const tr_op ops[] = {
    {.name = "StatelessRandomUniform", SEEDED_REALS, SEEDED(tr_uniform_sampler, 1)},
    {.name = "StatelessRandomNormal", SEEDED_REALS, SEEDED(tr_normal_sampler, 1)},
    {.name = "StatelessTruncatedNormal", SEEDED_REALS, SEEDED(tr_truncated_normal_sampler, 1)},
    {.name = "StatelessRandomUniformInt",
     .inputs = "shape: T; seed: Tseed; minval: dtype; maxval: dtype",
     .outputs = "output: dtype",
     .attrs = "dtype: {int32, int64}; T: {int32, int64}; " SEED_TYPE,
     SEEDED(tr_bounded_int_sampler, 1)},
    {.name = "StatelessMultinomial",
     .inputs = "logits: T; num_samples: int32; seed: Tseed",
     .outputs = "output: output_dtype",
     .attrs = "T: realnumbertype; " SEED_TYPE "; output_dtype: {int32, int64} = int64",
     SEEDED(tr_multinomial_sampler, 2)},
    {"StatelessRandomUniformFullInt", "shape: T; seed: Tseed", "output: dtype",
     "dtype: {int32, int64, uint32, uint64} = uint64; T: {int32, int64} = int32; "
     "Tseed: {int32, int64, uint32, uint64} = int64",
     SEEDED(tr_full_int_sampler, 1)},
    {"StatelessRandomGammaV2", "shape: T; seed: Tseed; alpha: dtype", "output: dtype",
     "dtype: {half, float, double}; T: {int32, int64}; " SEED_TYPE, SEEDED(tr_shaped_gamma_sampler, 1)},
    {"StatelessRandomGammaV3", "shape: shape_dtype; " KEY_INPUTS "; alpha: dtype", "output: dtype",
     "dtype: {half, float, double}; shape_dtype: {int32, int64} = int32", KEYED(tr_shaped_gamma_sampler)},
    {"StatelessRandomPoisson", "shape: T; seed: Tseed; lam: Rtype", "output: dtype",
     "Rtype: " TR_COUNT_TYPES "; dtype: " TR_COUNT_TYPES "; T: {int32, int64}; " SEED_TYPE,
     SEEDED(tr_shaped_poisson_sampler, 1)},
    {"StatelessRandomBinomial", "shape: S; seed: Tseed; counts: T; probs: T", "output: dtype",
     "S: {int32, int64}; " SEED_TYPE "; T: " TR_COUNT_TYPES " = double; dtype: " TR_COUNT_TYPES " = int64",
     SEEDED(tr_binomial_sampler, 1)},
    {"StatelessParameterizedTruncatedNormal",
     "shape: S; seed: Tseed; means: dtype; stddevs: dtype; minvals: dtype; maxvals: dtype", "output: dtype",
     "S: {int32, int64}; " SEED_TYPE "; dtype: {half, float, double}",
     SEEDED(tr_shaped_truncated_sampler, 1)},
    {"StatelessSampleDistortedBoundingBox",
     "image_size: T; bounding_boxes: float; min_object_covered: float; seed: Tseed", TR_CROP_OUTPUTS,
     TR_CROP_ATTRS "Tseed: {int32, int64}", SEEDED(tr_crop_sampler, 3)},
    {.name = "StatelessRandomUniformV2", KEYED_REALS, KEYED(tr_uniform_sampler)},
    {.name = "StatelessRandomNormalV2", KEYED_REALS, KEYED(tr_normal_sampler)},
    {.name = "StatelessTruncatedNormalV2", KEYED_REALS, KEYED(tr_truncated_normal_sampler)},
    {.name = "StatelessRandomUniformIntV2",
     .inputs = "shape: Tshape; " KEY_INPUTS "; minval: dtype; maxval: dtype",
     .outputs = "output: dtype",
     .attrs = "dtype: {int32, int64, uint32, uint64}; Tshape: {int32, int64} = int32",
     KEYED(tr_bounded_int_sampler)},
    {.name = "StatelessRandomUniformFullIntV2",
     .inputs = "shape: Tshape; " KEY_INPUTS,
     .outputs = "output: dtype",
     .attrs = "dtype: {int32, int64, uint32, uint64} = uint64; Tshape: {int32, int64} = int32",
     KEYED(tr_full_int_sampler)},
    {.name = "StatelessShuffle",
     .inputs = "value: T; " KEY_INPUTS,
     .outputs = "output: T",
     .attrs = "T: type",
     KEYED(tr_shuffle_sampler)},
    {.name = "StatelessRandomGetKeyCounter",
     .inputs = "seed: Tseed",
     .outputs = "key: uint64; counter: uint64",
     .attrs = SEED_TYPE,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = key_counter_shape,
     .run = key_counter_run},
    {.name = "StatelessRandomGetKeyCounterAlg",
     .inputs = "seed: Tseed",
     .outputs = "key: uint64; counter: uint64; alg: int32",
     .attrs = SEED_TYPE,
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = key_counter_shape,
     .run = key_counter_run},
    {.name = "StatelessRandomGetAlg",
     .outputs = "alg: int32",
     .shape = tr_shape_of_scalars,
     .run = algorithm_run},
};
TR_REGISTER_OPS(ops);
