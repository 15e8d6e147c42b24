/* What an op computes, for the passes that rewrite it. Versions of an op, and its synonyms, share a role. */
#pragma once

#include "graph/ops/op.h"

typedef enum {
    TR_ROLE_NONE,

    /* Element-wise. */
    TR_ROLE_ADD,
    TR_ROLE_SUM, /* of any number of terms, without broadcasting */
    TR_ROLE_SUBTRACT,
    TR_ROLE_MULTIPLY,
    TR_ROLE_DIVIDE,
    TR_ROLE_NEGATE,
    TR_ROLE_SQUARE,
    TR_ROLE_POWER,
    TR_ROLE_MAXIMUM,
    TR_ROLE_MINIMUM,
    TR_ROLE_CLIP,
    TR_ROLE_CAST,
    TR_ROLE_SELECT, /* with broadcasting */
    TR_ROLE_EXP,
    TR_ROLE_ERF,
    TR_ROLE_ERFC,
    TR_ROLE_TANH,
    TR_ROLE_SIGMOID,
    TR_ROLE_RELU,
    TR_ROLE_RELU6,
    TR_ROLE_RELU_GRADIENT,

    TR_ROLE_REDUCE_SUM,
    TR_ROLE_REDUCE_MEAN,
    TR_ROLE_REDUCE_MAX,

    TR_ROLE_MATRIX_PRODUCT,
    TR_ROLE_BATCH_PRODUCT,
    TR_ROLE_EINSUM,
    TR_ROLE_CONVOLUTION,
    TR_ROLE_TRANSPOSED_CONVOLUTION,
    TR_ROLE_BIAS,
    TR_ROLE_BATCH_NORM,
    TR_ROLE_SOFTMAX,
    TR_ROLE_MAX_POOL,
    TR_ROLE_MAX_POOL_GRADIENT,

    TR_ROLE_SHAPE, /* reads no elements; its `variant` is a tr_measure */
    TR_ROLE_RESHAPE,
    TR_ROLE_TRANSPOSE,
    TR_ROLE_BROADCAST,
    TR_ROLE_PAD,            /* with zeros */
    TR_ROLE_SPACE_TO_BATCH, /* these two with blocks of any rank */
    TR_ROLE_BATCH_TO_SPACE,
    TR_ROLE_CONCATENATE,
    TR_ROLE_STACK,
    TR_ROLE_UNSTACK,
    TR_ROLE_STRIDED_SLICE,
    TR_ROLE_UPDATE_SLICE,
    TR_ROLE_PASS_ON, /* each output is the input of its number, after a wait or a check */
    TR_ROLE_GATHER,  /* from a tensor or a variable, along one axis */
    TR_ROLE_LIST_ITEM,

    TR_ROLE_CONSTANT,
    TR_ROLE_PLACEHOLDER,
    TR_ROLE_DEFAULT,  /* a placeholder that need not be fed */
    TR_ROLE_IDENTITY, /* and nothing else, unlike some that have TR_OP_IS_IDENTITY */
    TR_ROLE_NO_OP,

    /* State. */
    TR_ROLE_VARIABLE,
    TR_ROLE_READ,    /* all of a variable */
    TR_ROLE_ASSIGN,  /* all of a variable, through its handle */
    TR_ROLE_COMBINE, /* the same, by the operation in its `detail` */
    TR_ROLE_TOUCH,   /* a variable, but not its value */
    TR_ROLE_VARIABLE_SHAPE,
    TR_ROLE_RESTORE, /* any number of tensors, by their names and slices */
    TR_ROLE_TABLE_FROM_FILE,
    TR_ROLE_KEEP_TENSOR,
    TR_ROLE_ENQUEUE,
    TR_ROLE_DEQUEUE,

    /* Calls. */
    TR_ROLE_GRADIENT_CALL,
    TR_ROLE_MODULE,       /* a call whose function is a StableHLO module */
    TR_ROLE_BATCHED_CALL, /* goes through a batcher, so it is never inlined */

    /* Made by passes. */
    TR_ROLE_GATE,
    TR_ROLE_PACK,
    TR_ROLE_LAYER,
    TR_ROLE_JOIN,
    TR_ROLE_PROLOGUE,
    TR_ROLE_HOISTED,
} tr_role;

typedef enum {
    TR_MEASURES_SIZES,
    TR_MEASURES_COUNT,
    TR_MEASURES_RANK,
} tr_measure;

static inline tr_role tr_role_of(const tr_node *node) {
    return node->op ? (tr_role)node->op->role : TR_ROLE_NONE;
}
