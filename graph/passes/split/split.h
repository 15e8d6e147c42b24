/* The automatic split: a device for each node of a whole graph, those inside its functions included. It is
 * decided once, so that every plan finds each variable in the same place. */
#pragma once

#include "graph/passes/shard/shard.h"

/* What a split is to serve. Released as any object, and immutable once it is shared. */
typedef struct {
    tr_object object;
    TR_VEC(char *) rules; /* "GLOB=JOB:N"; the first that matches a node places it */
    /* "node:N", of the step that is to be balanced. Without any, it is all that placeholders lead to. */
    TR_VEC(char *) outputs;
    bool by_layers;           /* rather than by stages: see tr_sharding */
    bool keeps_weights_whole; /* as other sessions may know them */
} tr_split_wish;

/* It frees the texts that it is given. */
tr_split_wish *tr_split_wish_new(void);

/* Immutable; released as any object. */
typedef struct tr_split tr_split;

/* NULL if no weight is sharded. */
const tr_sharding *tr_split_sharding(const tr_split *split);
/* The device's index for a node's full name, or -1. */
int tr_split_device(const tr_split *split, const char *name);
/* Places a draft whose functions are inlined. */
void tr_split_apply(const tr_split *split, tr_draft *draft);

/* "JOB:N" as a device name's job and task. */
tr_status *tr_parse_task(const char *text, tr_device_spec *out);
