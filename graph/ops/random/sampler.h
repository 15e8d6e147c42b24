/* What a random op draws, apart from where its stream comes from: a node's counter, or its inputs. */
#pragma once

#include "graph/ops/op.h"
#include "graph/ops/random/philox.h"

/* An op's `detail`. What a sampler reads is among the first inputs, or else the last. */
typedef struct {
    tr_status *(*shape)(tr_shapes *shapes);  /* takes any rank */
    uint64_t (*blocks)(const tr_call *call); /* how far one run moves a node's counter */
    tr_status *(*draw)(tr_call *call, tr_philox stream);
} tr_sampler;

extern const tr_sampler tr_uniform_sampler, tr_normal_sampler, tr_truncated_normal_sampler;
extern const tr_sampler tr_bounded_int_sampler, tr_full_int_sampler;
extern const tr_sampler tr_multinomial_sampler, tr_shuffle_sampler;

enum {
    /* TensorFlow sets this much aside for each value, so the next run's numbers depend on it. */
    TR_BLOCKS_PER_VALUE = 256
};

static inline const tr_sampler *tr_sampler_of(const tr_node *node) {
    return node->op->detail;
}
