/* Where a replay stands, in words. */
#pragma once

#include "cli/trace/findings.h"
#include "cli/trace/replay/sequencer.h"

/* Each actor's mail and waits, before `next` is taken up. `replayed` holds the replay's records so far. */
void tr_describe_scene(const tr_trace *trace, const tr_trace *replayed, const tr_sequencer *sequencer,
                       const tr_receipt *next, tr_findings *out);
/* For a replay that lacks outputs because a recorded message did not come. */
void tr_describe_parting(const tr_trace *trace, const tr_receipt *missed, tr_findings *out);
