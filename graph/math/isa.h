/* The hottest loops come in a variant for each instruction set. One is picked when the library loads: the
 * one that TROUPE_ISA names if the CPU has it, else the best. */
#pragma once

#include "graph/math/tiles.h"
#include "graph/math/vector.h"

typedef struct {
    const char *name;
    const tr_vector_loops *vector;
    const tr_product_loops *product;
    /* By kind, but for TR_WORD_FLOAT. The extensions need instructions that a CPU of the variant may lack. */
    const tr_word_loops *words[TR_WORD_KINDS], *extensions[TR_WORD_KINDS];
    const tr_row_loops *rows;
    const tr_double_loops *doubles;
    const tr_depthwise_loops *depthwise;
    const tr_winograd_loops *winograd; /* one for each kind */
} tr_isa;

extern const tr_isa *tr_isa_in_use;

/* Those that this CPU can run, from the plainest to the best, and then NULL. */
const tr_isa *const *tr_usable_isas(void);
/* A copy that uses its extension for one kind of word. */
tr_isa tr_isa_extended(const tr_isa *base, const char *name, tr_word_kind kind);
/* Only while nothing computes, and before any weights are packed. */
void tr_use_isa(const tr_isa *isa);

/* The last part of a finish, on rows of a result that are `stride` apart. */
static inline void tr_apply_gate(const tr_finish *finish, float *result, int64_t stride, int64_t rows,
                                 int64_t columns) {
    if (finish->gate) tr_isa_in_use->rows->gate(finish->gate, result, result, stride, rows, columns);
}
