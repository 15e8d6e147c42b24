/* Parallel loops whose pieces need memory of their own, and so may fail. */
#pragma once

#include "base/parallel.h"
#include "base/status.h"

#include <stddef.h>

typedef struct {
    int64_t begin, end;
    void *scratch;    /* aligned like a tensor, and not zeroed; NULL if none was asked for */
    const void *loop; /* the context to give tr_extend_piece */
} tr_piece;

typedef tr_status *tr_piece_fn(void *context, tr_piece piece);

/* tr_parallel_for, with `bytes` of scratch for each piece. After a failure, other pieces may be left out. */
tr_status *tr_parallel_try(tr_team team, int64_t count, int64_t cost, int64_t bytes, tr_piece_fn *body,
                           void *context);
