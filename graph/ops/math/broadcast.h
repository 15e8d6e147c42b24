/* Walks tensors that broadcast to one shape, and hands a function long strips of them. */
#pragma once

#include "base/parallel.h"
#include "base/tensor.h"
#include "graph/ops/math/loops.h"

enum {
    TR_MOST_OPERANDS = 3,
    TR_FEW_ELEMENTS = 512, /* not worth a look at the team */
};

typedef void tr_strip_fn(const void *context, void *out, const tr_strip *operands, int64_t count);

typedef struct {
    tr_tensor *out; /* it may be an operand of its own shape */
    int operand_count;
    const tr_tensor *operands[TR_MOST_OPERANDS];
    const tr_shape *shapes[TR_MOST_OPERANDS]; /* to read an operand as; NULL for its own */
    tr_strip_fn *function;
    const void *context;
    int cost; /* as a tr_operation has it */
} tr_broadcast;

/* Every operand must broadcast to the shape of `out`. */
void tr_broadcast_run(tr_team team, const tr_broadcast *job);

/* For one operand with as many elements as `out`. */
static inline void tr_map(tr_team team, tr_tensor *out, const tr_tensor *in, tr_strip_fn *function,
                          const void *context, int cost) {
    if (in->count <= TR_FEW_ELEMENTS)
        function(context, out->data, &(tr_strip){in->data, 1}, in->count);
    else
        tr_broadcast_run(team, &(tr_broadcast){out, 1, {in}, {&out->shape}, function, context, cost});
}

/* out = left op right. */
void tr_broadcast_binary(tr_team team, const tr_inner_loop *loop, tr_tensor *out, const tr_tensor *left,
                         const tr_tensor *right);
/* The same, reading `right` under another shape. */
void tr_broadcast_binary_as(tr_team team, const tr_inner_loop *loop, tr_tensor *out, const tr_tensor *left,
                            const tr_tensor *right, const tr_shape *right_shape);
