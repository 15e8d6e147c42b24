/* Sums of products of two tensors over any axes, which is what every product op comes down to. */
#pragma once

#include "graph/math/product.h"
#include "graph/ops/op.h"

enum {
    TR_MOST_LOOPS = 2 * TR_MAX_RANK
};

typedef struct {
    int count;
    struct tr_loop {
        int64_t size;
        tr_operand_strides strides; /* 0 where a tensor lacks the axis */
    } items[TR_MOST_LOOPS];
} tr_loops;

/* c[kept] = the sum over `summed` of a[kept, summed] * b[kept, summed]. At most TR_MAX_RANK loops are
 * kept. An operand has all the summed loops, or none. */
typedef struct {
    tr_loops kept, summed;
    const tr_tensor *a, *b;
    bool conjugate_a, conjugate_b;
} tr_contraction;

static inline void tr_add_loop(tr_loops *loops, int64_t size, tr_operand_strides strides) {
    if (size != 1) loops->items[loops->count++] = (struct tr_loop){size, strides};
}

/* The operands may be of any numeric types. Uses up `job`. Elements of c that no loop reaches become 0. */
tr_status *tr_contract(tr_call *call, tr_contraction *job, tr_tensor *c);
