/* Seeded attributes and tensors for any op: plausible ones, and those with one hostile twist. */
#pragma once

#include "graph/ir/signature.h"

/* Each draw moves the state on. */
uint64_t draw(uint64_t *state);

static inline int draw_below(uint64_t *state, size_t limit) {
    return (int)(draw(state) % limit);
}

/* What one value is made from. A twist of 0 leaves it plausible. */
typedef struct {
    uint64_t seed, twist;
} gene;

/* What all the values of a trial share, so that they often fit together. */
typedef struct {
    tr_shape shape;
    int count;       /* of a list */
    bool is_uniform; /* nearly every tensor has the shape */
} theme;

theme make_theme(gene from);
tr_attr make_attr(gene from, const theme *shared, const tr_attr_def *def, bool counts_ports, tr_arena *arena);
/* Objects are left NULL. No string is a path that leaves the current folder. */
tr_tensor *make_tensor(gene from, const theme *shared, tr_dtype dtype);
/* The shape with some of its sizes unknown, or perhaps its rank. */
tr_shape blur_shape(uint64_t *state, const tr_shape *shape, bool may_lose_rank);

void describe_attr(tr_text *text, const tr_attr *attr);
void describe_hostile(tr_text *text, const tr_tensor *tensor);
