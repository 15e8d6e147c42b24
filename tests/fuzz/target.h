/* What each fuzz target defines. It runs from the project's root. */
#pragma once

#include "base/vec.h"
#include "tests/support/scratch.h"

/* They live in the scratch arena. */
typedef TR_VEC(tr_bytes) seed_list;

static inline void add_seed(seed_list *seeds, tr_bytes seed) {
    tr_vec_push(seeds, (tr_bytes){tr_arena_text(scratch_arena(), seed.data, seed.size), seed.size});
}

/* Adds sound inputs, for the fuzzer to start from. */
void make_seeds(seed_list *seeds);
/* Whether the input was taken as sound, as each seed must be. */
bool try_input(tr_bytes input);

/* Frees the status. */
static inline bool succeeded(tr_status *status) {
    const bool is_ok = !status;
    tr_status_free(status);
    return is_ok;
}
