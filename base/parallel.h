/* Parallel loops. Kernels start no threads: they are handed a team, which mailbox/ provides. */
#pragma once

#include <stdint.h>

typedef void tr_range_fn(void *context, int64_t begin, int64_t end);

typedef struct tr_crew tr_crew;

/* Threads that help with loops. */
struct tr_crew {
    /* Calls body for each `grain` of [0, count), on the caller and up to threads - 1 others. `cycles` is
     * about what all of it takes. */
    void (*run)(tr_crew *self, int threads, int64_t count, int64_t grain, int64_t cycles, tr_range_fn *body,
                void *context);
    int64_t (*extend)(const void *context, int64_t end);
};

/* A zeroed team is the calling thread alone. */
typedef struct {
    tr_crew *crew;
    int threads;
} tr_team;

/* Calls body over pieces of [0, count) and returns when all are done. `cost` is about the cycles that one
 * item takes; a cheap loop stays on the caller. The pieces may vary with the team, so a result must not
 * depend on them: a sum over items fixes its own blocks, and makes each block an item. */
void tr_parallel_for(tr_team team, int64_t count, int64_t cost, tr_range_fn *body, void *context);

/* For a body that does an item more cheaply after the one before it. At the `end` of its piece it claims the
 * next, unless another thread has. Returns the new end, or else `end`. */
static inline int64_t tr_extend_piece(tr_team team, const void *context, int64_t end) {
    return team.crew ? team.crew->extend(context, end) : end;
}
