/* Graphs for the targets that run them. */
#pragma once

#include "tests/support/text_graph.h"

/* In the language of text_graph.h, and in the scratch arena; NULL past the last. Some are written out, and
 * the rest are the simulation's. They want three devices, or soft placement. */
const char *sample_graph(int index);

/* Feeds the float placeholders, runs "reset" if there is one, and fetches the last few nodes. True if all
 * went well. */
bool run_last_nodes(text_session opened);

/* Whether it names an op that may write a file or wait for one, which a fuzzer must not run. */
bool may_touch_files(tr_bytes graph);
