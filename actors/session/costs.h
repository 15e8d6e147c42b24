/* A cost model: what the measured steps have shown of each node. */
#pragma once

#include "actors/observation.h"

typedef struct {
    const char *node, *device;
    int64_t count, total_ns;
    int output_count;
    int64_t *output_bytes; /* the most */
} tr_cost;

/* Released as any object. Only the session changes its own; others get copies. */
typedef struct {
    tr_object object;
    tr_arena arena;
    tr_table nodes; /* names to tr_cost */
} tr_costs;

tr_costs *tr_costs_new(void);
void tr_costs_add(tr_costs *costs, const tr_observation *observation);
tr_costs *tr_costs_copy(const tr_costs *costs);
