/* Regular expressions that an op gets as an attribute or an input. */
#pragma once

#include "graph/ops/strings/elements.h"
#include "graph/ops/strings/re2.h"

/* Sets *out, for the caller to free, unless it fails. */
tr_status *tr_regex_compile(tr_bytes pattern, tr_regex **out);
/* For a `prepare`: compiles an input that is a sound constant, which spares each run the work. Else NULL. */
tr_regex *tr_regex_of_constant(const tr_node *node, int input);

/* Searches from byte `from` on, and fills `count` groups. */
tr_status *tr_regex_find(const tr_regex *regex, tr_bytes text, size_t from, tr_span *groups, int count,
                         bool *found);
tr_status *tr_regex_matches_whole(const tr_regex *regex, tr_bytes text, bool *out);
