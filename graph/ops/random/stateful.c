/* Random ops that go on where their last run stopped. The device only moves the node's counter; the
 * executor draws the numbers. */
#include "graph/ops/random/sampler.h"

typedef struct {
    tr_object object;
    tr_philox stream;
} position;

static const tr_class position_class = {"random stream", sizeof(position)};

tr_status *tr_seeded_prepare(const tr_node *node, void *params) {
    *(tr_seeded_node *)params = (tr_seeded_node){tr_attr_int(node, "seed"), tr_attr_int(node, "seed2"),
                                                 node->placed ? tr_handle_for_node(node, false) : NULL};
    return NULL;
}

void tr_seeded_release(void *params) {
    tr_tensor_release(((tr_seeded_node *)params)->handle);
}

tr_status *tr_sampler_shape(tr_shapes *shapes) {
    return tr_sampler_of(shapes->node)->shape(shapes);
}

static tr_status *find_position(tr_call *call, position **out) {
    tr_seeded_node node = *(const tr_seeded_node *)call->params;
    bool is_new = false;
    TR_TRY(tr_resource_find_or_add(call, node.handle, &position_class, out, &is_new));
    if (!is_new) return NULL;
    tr_choose_seeds(call->resources, &node.seed, &node.seed2);
    (*out)->stream = tr_philox_seeded(node.seed, node.seed2);
    return NULL;
}

static tr_status *draw_reserved(tr_call *call) {
    return tr_sampler_of(call->node)->draw(call, ((const position *)call->carry)->stream);
}

tr_status *tr_draw_in_executor(tr_call *call, tr_philox stream) {
    position *reserved = tr_object_new(&position_class);
    reserved->stream = stream;
    call->carry = &reserved->object;
    return tr_continue(call, TR_IN_EXECUTOR, draw_reserved);
}

tr_status *tr_reserve_and_draw(tr_call *call) {
    position *next = NULL;
    TR_TRY(find_position(call, &next));
    const tr_philox reserved = next->stream;
    tr_philox_skip(&next->stream, tr_sampler_of(call->node)->blocks(call));
    return tr_draw_in_executor(call, reserved);
}

#define SEEDS TR_SEED_ATTRS "; "
#define REAL_VALUES                                                                                          \
    .inputs = "shape: T", .outputs = "output: dtype",                                                        \
    .attrs = SEEDS "dtype: {half, bfloat16, float, double}; T: {int32, int64}"

static const tr_op ops[] = {
    {.name = "RandomUniform", REAL_VALUES, TR_DRAWS(tr_uniform_sampler)},
    {.name = "RandomStandardNormal", REAL_VALUES, TR_DRAWS(tr_normal_sampler)},
    {.name = "TruncatedNormal", REAL_VALUES, TR_DRAWS(tr_truncated_normal_sampler)},
    {.name = "RandomUniformInt",
     .inputs = "shape: T; minval: Tout; maxval: Tout",
     .outputs = "output: Tout",
     .attrs = SEEDS "Tout: {int32, int64}; T: {int32, int64}",
     TR_DRAWS(tr_bounded_int_sampler)},
    {.name = "Multinomial",
     .inputs = "logits: T; num_samples: int32",
     .outputs = "output: output_dtype",
     .attrs = SEEDS "T: realnumbertype; output_dtype: {int32, int64} = int64",
     TR_DRAWS(tr_multinomial_sampler)},
    {.name = "RandomShuffle",
     .inputs = "value: T",
     .outputs = "output: T",
     .attrs = SEEDS "T: type",
     TR_DRAWS(tr_shuffle_sampler)},
    {"RandomGamma", "shape: S; alpha: T", "output: T", SEEDS "S: {int32, int64}; T: {half, float, double}",
     TR_DRAWS(tr_gamma_sampler)},
    {"RandomPoisson", "shape: S; rate: dtype", "output: dtype",
     SEEDS "S: {int32, int64}; dtype: {half, float, double}", TR_DRAWS(tr_poisson_sampler)},
    {"RandomPoissonV2", "shape: S; rate: R", "output: dtype",
     SEEDS "S: {int32, int64}; R: " TR_COUNT_TYPES " = double; dtype: " TR_COUNT_TYPES " = int64",
     TR_DRAWS(tr_poisson_sampler)},
    {"ParameterizedTruncatedNormal", "shape: T; means: dtype; stdevs: dtype; minvals: dtype; maxvals: dtype",
     "output: dtype", SEEDS "dtype: {half, bfloat16, float, double}; T: {int32, int64}",
     TR_DRAWS(tr_batched_truncated_sampler)},
    {"NonDeterministicInts", "shape: shape_dtype", "output: dtype",
     "dtype: {int32, int64, uint32, uint64} = int64; shape_dtype: {int32, int64} = int64",
     TR_DRAWS(tr_full_int_sampler)},
    {"SampleDistortedBoundingBox", "image_size: T; bounding_boxes: float", TR_CROP_OUTPUTS,
     TR_CROP_ATTRS SEEDS "min_object_covered: float = 0.1", TR_DRAWS(tr_crop_sampler)},
    {"SampleDistortedBoundingBoxV2", "image_size: T; bounding_boxes: float; min_object_covered: float",
     TR_CROP_OUTPUTS, TR_CROP_ATTRS TR_SEED_ATTRS, TR_DRAWS(tr_crop_sampler)},
};
TR_REGISTER_OPS(ops);
