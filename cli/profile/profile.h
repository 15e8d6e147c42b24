/* Where the time of a model's steps goes, summed by node and by op. */
#pragma once

#include "actors/observation.h"

#include <jansson.h>

typedef struct {
    const char *op;   /* of a fused node, its members' ops with "+" between them */
    int64_t ns, runs; /* over all steps */
    int node_count;   /* of an op */
    /* Of a node. */
    const char *name, *device;
    int fused_count;
    const char **fused;
} tr_profile_row;

/* Zeroed, it is empty. */
typedef struct {
    tr_arena arena;
    int64_t steps;
    int64_t busy_ns;     /* of all nodes */
    tr_table nodes, ops; /* of rows */
} tr_profile;

/* Adds one step. */
void tr_profile_add(tr_profile *self, const tr_observation *seen);
void tr_profile_free(tr_profile *self);

void tr_profile_print(tr_profile *self);
json_t *tr_profile_json(tr_profile *self);
