/* softmax(queries * keys) * values, with element-wise steps around the softmax. The scores exist only for a
 * few queries at a time. Results do not depend on the team. */
#pragma once

#include "base/parallel.h"
#include "base/shape.h"
#include "base/status.h"
#include "graph/math/vector.h"

enum {
    TR_MOST_SCORE_STEPS = 12
};

/* A matrix for each head, where heads count through the axes, the last fastest. Strides count elements, and
 * are 0 where an operand is shared. */
typedef struct {
    void *data;
    int rank;
    int64_t sizes[TR_MAX_RANK], strides[TR_MAX_RANK];
    int64_t down, across;
} tr_head_matrices;

/* Its matrices are queries by keys, and their `across` is 0 or 1. */
typedef struct {
    enum {
        TR_SCORES_COMBINE,
        TR_SCORES_SELECT,
        TR_SCORES_SOFTMAX
    } kind;
    tr_binary_loop loop;
    bool scores_are_second; /* as the right operand, or as what a false condition selects */
    tr_head_matrices operand, condition;
} tr_score_step;

/* No size is 0, and one step is the softmax. */
typedef struct {
    int64_t heads, query_count, key_count, depth, width;
    tr_head_matrices queries, keys;  /* each by the depth */
    tr_head_matrices values, result; /* keys, and queries, by the width */
    bool may_round;                  /* the products' operands, to bfloat16 */
    int step_count;
    tr_score_step steps[TR_MOST_SCORE_STEPS];
} tr_attention;

/* Fails only for want of memory. */
tr_status *tr_attend(tr_team team, const tr_attention *attention);
