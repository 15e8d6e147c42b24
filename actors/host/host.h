/* Starts the actors that a process's devices need. */
#pragma once

#include "actors/env.h"

/* `task` is "/job:NAME/replica:R/task:T". */
tr_status *tr_host_new(tr_ctx *ctx, const char *task, int cpu_count, tr_host **out);
