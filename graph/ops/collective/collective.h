/* Collectives. An op only says what it wants, in its call's `carry`. The collective's actor (TR_ON_GROUP)
 * then finds the other members, and carries the chunks that ring.h asks for. */
#pragma once

#include "graph/ops/op.h"

/* Attributes that a pass adds: what ranks a member among those of its device, and whether all the members are
 * in its own step. */
#define TR_MEMBER "_member"
#define TR_WITHIN_STEP "_within_step"

/* These travel between processes. */
typedef enum {
    TR_ALL_REDUCE,
    TR_ALL_GATHER,
    TR_BROADCAST_SEND,
    TR_BROADCAST_RECV,
    TR_REDUCE_SCATTER,
    TR_ALL_TO_ALL,
    TR_BARRIER,
} tr_collective_kind;

typedef struct {
    tr_object object;
    tr_collective_kind kind;
    int64_t group_size, group_key, instance_key;
    int rank; /* -1 unless the program has chosen it */
    tr_dtype dtype;
    tr_shape shape;    /* of the input; for a broadcast's receiver, what it expects */
    const char *merge; /* "Add", "Mul", "Min", "Max", or "" */
    bool divides;
    tr_tensor *result;
} tr_collective;

bool tr_is_collective(const tr_node *node);
/* Its group's size and key, which must be constants, and its instance key, which is INT64_MIN unless it is
 * one. */
bool tr_collective_constants(const tr_node *node, int64_t out[3]);
