/* Random ops that go on where their last run stopped. The device only moves the node's counter; the
 * executor draws the numbers. */
#include "graph/ops/random/sampler.h"

typedef struct {
    int64_t seed, seed2;
    tr_tensor *handle; /* of the node's position */
} seeded_node;

typedef struct {
    tr_object object;
    tr_philox stream;
} position;

static const tr_class position_class = {"random stream", sizeof(position)};

static tr_status *seeded_prepare(const tr_node *node, void *params) {
    *(seeded_node *)params = (seeded_node){tr_attr_int(node, "seed"), tr_attr_int(node, "seed2"),
                                           node->placed ? tr_handle_for_node(node, false) : NULL};
    return NULL;
}

static void seeded_release(void *params) {
    tr_tensor_release(((seeded_node *)params)->handle);
}

static tr_status *sampler_shape(tr_shapes *shapes) {
    return tr_sampler_of(shapes->node)->shape(shapes);
}

static tr_status *find_position(tr_call *call, position **out) {
    seeded_node node = *(const seeded_node *)call->params;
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

static tr_status *reserve_blocks(tr_call *call) {
    position *next = NULL;
    TR_TRY(find_position(call, &next));
    position *reserved = tr_object_new(&position_class);
    reserved->stream = next->stream;
    call->carry = &reserved->object;
    tr_philox_skip(&next->stream, tr_sampler_of(call->node)->blocks(call));
    return tr_continue(call, TR_IN_EXECUTOR, draw_reserved);
}

#define SEEDS "seed: int = 0; seed2: int = 0; "
#define REAL_VALUES                                                                                          \
    .inputs = "shape: T", .outputs = "output: dtype",                                                        \
    .attrs = SEEDS "dtype: {half, bfloat16, float, double}; T: {int32, int64}"
#define DRAWS(sampler)                                                                                       \
    .flags = TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE, .params_size = sizeof(seeded_node),                 \
    .prepare = seeded_prepare, .release = seeded_release, .shape = sampler_shape, .run = reserve_blocks,     \
    .detail = &(sampler)

static const tr_op ops[] = {
    {.name = "RandomUniform", REAL_VALUES, DRAWS(tr_uniform_sampler)},
    {.name = "RandomStandardNormal", REAL_VALUES, DRAWS(tr_normal_sampler)},
    {.name = "TruncatedNormal", REAL_VALUES, DRAWS(tr_truncated_normal_sampler)},
    {.name = "RandomUniformInt",
     .inputs = "shape: T; minval: Tout; maxval: Tout",
     .outputs = "output: Tout",
     .attrs = SEEDS "Tout: {int32, int64}; T: {int32, int64}",
     DRAWS(tr_bounded_int_sampler)},
    {.name = "Multinomial",
     .inputs = "logits: T; num_samples: int32",
     .outputs = "output: output_dtype",
     .attrs = SEEDS "T: realnumbertype; output_dtype: {int32, int64} = int64",
     DRAWS(tr_multinomial_sampler)},
    {.name = "RandomShuffle",
     .inputs = "value: T",
     .outputs = "output: T",
     .attrs = SEEDS "T: type",
     DRAWS(tr_shuffle_sampler)},
};
TR_REGISTER_OPS(ops);
