/* The flags that name workers, and TF_CONFIG, which stands in for them. */
#pragma once

#include "cli/flags/command.h"
#include "troupe.h"

/* What they say lives in the invocation's arena. */
typedef struct {
    const char *cluster; /* as troupe_options has it, or NULL */
    const char *task;    /* "JOB:N", or NULL */
} tr_cluster_flags;

tr_status *tr_read_cluster_flags(tr_invocation *invocation, tr_cluster_flags *out);
/* Sets the members that split a model over workers. */
tr_status *tr_choose_workers(tr_invocation *invocation, troupe_options *how);
