/* troupe trace steps */
#pragma once

#include "cli/trace/trace.h"

/* Prints the `last` steps, or all if that is negative; or with a `wanted` one, that. */
void tr_print_steps(const tr_trace *trace, int64_t wanted, int64_t last, bool as_json);
