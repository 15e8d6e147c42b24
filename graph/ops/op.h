/* How an op is declared. A file of ops includes this header, and ends with a table and
 * TR_REGISTER_OPS. */
#pragma once

#include "base/memory.h"
#include "graph/ops/call.h"
#include "graph/ops/shape_rules.h"

#include <inttypes.h>

enum {
    /* `run` sets every output itself. Otherwise those whose shapes the rule knows are there, unset. */
    TR_OP_MAKES_OUTPUTS = 1 << 0,
    /* `run` checks its inputs' shapes and sets every output, so the rule serves only before a run. For
     * the hottest ops. Implied by a Ref in the signature, as a ref edge carries a handle. */
    TR_OP_CHECKS_ITSELF = 1 << 1,
    /* The rule copes with inputs of unknown rank. Otherwise it is called only when all ranks are known. */
    TR_OP_TAKES_ANY_RANK = 1 << 2,
    /* Its results depend on more than its inputs, so it is never folded or merged with an equal node. */
    TR_OP_STATEFUL = 1 << 3,
    /* Stateful, and it changes something: a function runs it even if no result needs it. */
    TR_OP_HAS_EFFECTS = 1 << 4 | TR_OP_STATEFUL,
    /* Output 0 is input 0, so passes may skip it. */
    TR_OP_IS_IDENTITY = 1 << 5,
    /* What it outputs cannot be sent, so its consumers go to its device. */
    TR_OP_OUTPUT_STAYS = 1 << 6,
    /* A program's own kernel, which may take any time. */
    TR_OP_MAY_BLOCK = 1 << 7,
    /* It is mostly matrix products or convolutions. */
    TR_OP_MULTIPLIES = 1 << 8,
    /* One of the runtime's own, whose names start with '_', that checks all that it is given. So a graph or a
     * peer may name it. */
    TR_OP_CHECKS_ALL = 1 << 9,
    /* It needs the terminal or the pipelines of the process that loaded the model. */
    TR_OP_STAYS_HOME = 1 << 10,
    /* It only moves the elements of input 0; the other inputs say how. */
    TR_OP_MOVES_FIRST = 1 << 11,
    /* Its axis is the first input, where its kin have it last. */
    TR_OP_AXIS_FIRST = 1 << 12,
    /* Input 1 spells the output's shape. */
    TR_OP_IS_GIVEN_SHAPE = 1 << 13,
    /* A convolution that keeps the channels apart. */
    TR_OP_IS_DEPTHWISE = 1 << 14,
    /* Each output is the input of its number, and it checks nothing. */
    TR_OP_IS_IDENTITY_N = 1 << 15,
    /* Stateful only in what it keeps among the step's resources to save work, so any resources will do. */
    TR_OP_CACHES = 1 << 16 | TR_OP_STATEFUL,
};

/* The part that an op plays in control flow. Passes and the executor know these; all other ops have none. */
typedef enum {
    TR_FLOW_NONE,
    TR_FLOW_SWITCH,
    TR_FLOW_MERGE,
    TR_FLOW_TRIGGER,
    TR_FLOW_ENTER,
    TR_FLOW_EXIT,
    TR_FLOW_NEXT,
    TR_FLOW_PREDICATE,
    TR_FLOW_ARGUMENT,
    TR_FLOW_RESULT,
    TR_FLOW_SEND,
    TR_FLOW_RECV,
    TR_FLOW_CALL,
    TR_FLOW_REMOTE_CALL,
    TR_FLOW_IF,
    TR_FLOW_CASE,
    TR_FLOW_WHILE,
    TR_FLOW_FOR,
} tr_flow;

/* A signature's parts are separated by "; ", and spelt as in TensorFlow's documentation:
 *   inputs, outputs   "x: T; axis: int32; values: N * T; args: Tin; ref: Ref(T)"
 *   attrs             "T: {half, float} = float; Tin: list(type) >= 0; N: int >= 2; alpha: float = 0.2;
 *                      padding: {'SAME', 'VALID'}; name: string = ''; dilations: list(int) = [1, 1];
 *                      shape: shape = unknown; value: tensor; f: func; keep_dims: bool = false"
 * A set of types may name the groups numbertype, realnumbertype and quantizedtype, or be one of them.
 * Names and order of inputs and outputs are TensorFlow's, as function bodies refer to them. */
struct tr_op {
    const char *name;
    const char *inputs, *outputs, *attrs; /* NULL for none */
    unsigned flags;
    tr_site site; /* where `run` runs; any but the executor implies TR_OP_STATEFUL */
    tr_flow flow;
    int role; /* a tr_role: see roles.h */

    /* Optional. Once for each node, when its plan is compiled, or when its shapes are inferred: then
     * `node->placed` is NULL. `params` is zeroed, and immutable afterwards. It may point into the node. */
    size_t params_size;
    tr_status *(*prepare)(const tr_node *node, void *params);
    void (*release)(void *params); /* called even if `prepare` failed */

    /* Optional. Checks the inputs' shapes and gives the outputs', before a run and in each run. */
    tr_status *(*shape)(tr_shapes *shapes);
    /* NULL only for ops that passes rewrite, or that the executor knows. */
    tr_status *(*run)(tr_call *call);
    /* Optional, for the few ops that make up small steps. */
    tr_shortcut_fn *shortcut;

    /* What a `prepare` or `run` that several ops share needs to know of this one. */
    int variant;
    const void *detail;
};

typedef struct {
    const tr_op *ops;
    size_t count;
} tr_op_table;

/* The linker gathers these into one array, so no list of all the ops' files is kept. */
#define TR_REGISTER_OPS(table)                                                                               \
    static const tr_op_table registered_##table                                                              \
        __attribute__((used, section("tr_op_tables"))) = {table, TR_COUNT(table)}

/* NULL if we lack it. Any thread. */
const tr_op *tr_op_find(const char *name);
/* Adds a program's own op for good, and on success takes the arena that holds it. Any thread. */
tr_status *tr_op_register(const tr_op *op, tr_arena *arena);
/* The built-in ops, sorted by name. Names that start with '_' are made only by our passes. */
const tr_op *const *tr_all_ops(int *count);

static inline bool tr_op_is_stateful(const tr_op *op) {
    return (op->flags & TR_OP_STATEFUL) || op->site != TR_IN_EXECUTOR;
}

/* Whether it has state that is more than a cache. */
static inline bool tr_op_needs_its_state(const tr_op *op) {
    return tr_op_is_stateful(op) && (op->flags & TR_OP_CACHES) != TR_OP_CACHES;
}

static inline bool tr_op_has_effects(const tr_op *op) {
    return (op->flags & TR_OP_HAS_EFFECTS) == TR_OP_HAS_EFFECTS;
}

static inline tr_flow tr_flow_of(const tr_node *node) {
    return node->op ? node->op->flow : TR_FLOW_NONE;
}
