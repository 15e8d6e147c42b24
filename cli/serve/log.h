/* Lines for the operator. Control characters become '?', so that no name or path can forge a line. */
#pragma once

#include "base/status.h"

#include <stdio.h>

/* Any thread. */
void tr_log_to(FILE *file, const char *format, ...) TR_PRINTF(2);
#define tr_serve_log(...) tr_log_to(stderr, "troupe: " __VA_ARGS__)
/* Takes the status, which may be NULL. */
void tr_serve_warn(tr_status *failure);
