/* Prefix beam search over the logits of one sequence, whose last class is the blank. */
#pragma once

#include "graph/ops/call.h"

typedef struct tr_beam tr_beam;

/* In the call's scratch memory. */
tr_status *tr_beam_new(tr_call *call, int64_t width, int64_t classes, int64_t most_steps, tr_beam **out);
/* Starts a sequence. */
void tr_beam_reset(tr_beam *beam);
void tr_beam_step(tr_beam *beam, const double *logits);

int64_t tr_beam_size(const tr_beam *beam);
/* These tell of the labelling of that rank, 0 being the likeliest. The latter returns its length. */
double tr_beam_log_probability(const tr_beam *beam, int64_t rank);
int64_t tr_beam_labels(const tr_beam *beam, int64_t rank, int64_t *labels);
