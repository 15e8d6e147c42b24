/* What a random op draws, apart from where its stream comes from: a node's counter, or its inputs. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/random/philox.h"

/* An op's `detail`. What a sampler reads is among the first inputs, or else the last. */
typedef struct {
    tr_status *(*shape)(tr_shapes *shapes);  /* takes any rank */
    uint64_t (*blocks)(const tr_call *call); /* how far one run moves a node's counter */
    tr_status *(*draw)(tr_call *call, tr_philox stream);
    const void *detail; /* for functions that several samplers share */
} tr_sampler;

extern const tr_sampler tr_uniform_sampler, tr_normal_sampler, tr_truncated_normal_sampler;
extern const tr_sampler tr_bounded_int_sampler, tr_full_int_sampler;
extern const tr_sampler tr_multinomial_sampler, tr_shuffle_sampler, tr_crop_sampler;
/* The first two add their parameters' shape to the one that is asked for. The others find it at its end,
 * but for the batched one, which has a parameter for each place along the first axis. */
extern const tr_sampler tr_gamma_sampler, tr_poisson_sampler;
extern const tr_sampler tr_shaped_gamma_sampler, tr_shaped_poisson_sampler, tr_binomial_sampler;
extern const tr_sampler tr_shaped_truncated_sampler, tr_batched_truncated_sampler;

#define TR_COUNT_TYPES "{half, float, double, int32, int64}"
#define TR_CROP_OUTPUTS "begin: T; size: T; bboxes: float"
#define TR_CROP_ATTRS                                                                                        \
    "T: {uint8, int8, int16, int32, int64}; aspect_ratio_range: list(float) = [0.75, 1.33]; "                \
    "area_range: list(float) = [0.05, 1]; max_attempts: int = 100; use_image_if_no_bounding_boxes: bool = "  \
    "false; "

enum {
    /* TensorFlow sets this much aside for each value, so the next run's numbers depend on it. */
    TR_BLOCKS_PER_VALUE = 256
};

static inline const tr_sampler *tr_sampler_of(const tr_node *node) {
    return node->op->detail;
}

uint64_t tr_blocks_for_output(const tr_call *call);
/* Two standard normal values from each block. */
void tr_normal_doubles(const uint32_t *words, int blocks, double *values);
/* Fails unless the scalar names Philox, or leaves the choice to us. */
tr_status *tr_expect_philox(const tr_tensor *algorithm);

/* ---- Nodes that go on where their last run stopped ---- */

typedef struct {
    int64_t seed, seed2;
    tr_tensor *handle; /* of the node's state */
} tr_seeded_node;

tr_status *tr_seeded_prepare(const tr_node *node, void *params);
void tr_seeded_release(void *params);
tr_status *tr_sampler_shape(tr_shapes *shapes);
tr_status *tr_reserve_and_draw(tr_call *call);
/* Ends a stage on a device, which is then free while the node's sampler draws. */
tr_status *tr_draw_in_executor(tr_call *call, tr_philox stream);

/* Parts of such an op's row. */
#define TR_SEED_ATTRS "seed: int = 0; seed2: int = 0"
#define TR_SEEDED_NODE                                                                                       \
    .flags = TR_OP_TAKES_ANY_RANK, .site = TR_ON_DEVICE, .params_size = sizeof(tr_seeded_node),              \
    .prepare = tr_seeded_prepare, .release = tr_seeded_release
#define TR_DRAWS(sampler)                                                                                    \
    TR_SEEDED_NODE, .shape = tr_sampler_shape, .run = tr_reserve_and_draw, .detail = &(sampler)
