/* Observed steps across processes: what to look at goes with a start, and what was seen comes with its done.
 * Times travel as distances from the start, as the two clocks are not the same. */
#pragma once

#include "actors/observation.h"
#include "actors/remote/rpc.h"

void tr_put_interest(tr_rpc *start, const tr_interest *interest);
/* NULL if the step is not observed. The result owns its watches. */
tr_observation *tr_read_interest(const tr_rpc *start);

/* The watched values follow those that the RPC has. The RPC points into the observation. */
void tr_put_node_stats(tr_rpc *done, const tr_observation *seen, int64_t started_ns);
/* The watched values begin at `first_value`. */
tr_status *tr_read_node_stats(tr_rpc *done, int first_value, int64_t started_ns, tr_observation *out);
