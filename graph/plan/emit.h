/* From a finished draft to its bodies. */
#pragma once

#include "graph/plan/plan.h"

/* Fills in a part that has its device and draft. All goes in the draft's arena. */
tr_status *tr_emit(tr_part *part);
/* Of that, only `feeds` and `fetches`. */
void tr_number_ends(tr_part *part);
