/* A recipe of float32 element-wise steps, as a program that is run on one cached block at a time. Its values
 * are the node's inputs, and then the steps' results. A variable's handle stands for its elements. */
#pragma once

#include "graph/math/isa.h"
#include "graph/ops/fused/chain.h"
#include "graph/ops/fused/recipe.h"
#include "graph/ops/math/loops.h"

enum {
    TR_CHAIN_BLOCK = 512,         /* elements of each value that are worked on at a time */
    TR_CHAIN_STACK_FLOATS = 4096, /* for the values in progress */
    TR_MOST_CHAIN_VALUES = TR_MOST_CHAIN_INPUTS + TR_MOST_STEPS,
};

typedef float tr_reduction_fn(const float *x, int64_t count);

typedef struct {
    tr_unary_fn *unary; /* one of these four */
    tr_binary_fn *binary;
    tr_reduction_fn *reduce;
    const tr_self_gate *gate;
    double parameter; /* a reduction's is its axis */
    int left, right;  /* values, or ~i for constant i; the same for one operand */
    int buffer;
    bool same_shapes;
    bool writes; /* its result replaces `left`, a variable */
} tr_chain_instruction;

typedef struct {
    const tr_recipe *recipe;
    tr_chain_instruction *instructions;
    tr_strip *constants;
    int input_count, step_count, constant_count, buffer_count, cost;
    bool reduces, checks_steps;
} tr_chain;

/* An op's `prepare` and `release`, with a tr_chain for its parameters. */
tr_status *tr_chain_prepare(const tr_node *node, void *params);
void tr_chain_release(void *params);

/* Whether each step would accept its operands, and the last would have the whole shape. */
bool tr_chain_fits(const tr_chain *self, tr_tensor *const *in, const int *variations);

/* A value that does not vary across a block is computed once for it. */
static inline void tr_chain_run_block(const tr_chain *self, tr_strip *values, float *buffers, int64_t stride,
                                      float *out, int64_t count) {
    tr_strip *result = values + self->input_count;
    const tr_chain_instruction *last = self->instructions + self->step_count - 1;
    for (const tr_chain_instruction *next = self->instructions; next <= last; next++, result++) {
        const tr_strip left = next->left < 0 ? self->constants[~next->left] : values[next->left];
        const tr_strip right = next->right < 0 ? self->constants[~next->right] : values[next->right];
        float *to = next->writes ? (float *)left.data : next == last ? out : buffers + next->buffer * stride;
        const int64_t step = next->reduce ? 0 : left.step | right.step;
        *result = (tr_strip){to, step};
        if (next->binary)
            next->binary(to, left, right, step ? count : 1, next->parameter);
        else if (next->unary)
            next->unary(to, left.data, step ? count : 1, next->parameter);
        else if (next->gate)
            tr_isa_in_use->rows->gate(next->gate, left.data, to, 0, 1, step ? count : 1);
        else
            *to = next->reduce(left.data, count);
    }
}
