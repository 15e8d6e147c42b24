/* Observed steps across processes: what to look at goes with a start, and what was seen comes with its done.
 * Times travel as distances from the start, as the two clocks are not the same. */
#pragma once

#include "actors/observation.h"
#include "actors/remote/letter.h"

void tr_put_interest(tr_letter *start, const tr_interest *interest);
/* NULL if the step is not observed. The result owns its watches. */
tr_observation *tr_read_interest(const tr_letter *start);

/* The watched values follow those that the letter has. The letter points into the observation. */
void tr_put_sightings(tr_letter *done, const tr_observation *seen, int64_t started_ns);
/* The watched values begin at `first_value`. */
tr_status *tr_read_sightings(tr_letter *done, int first_value, int64_t started_ns, tr_observation *out);
