/* What a step is asked for beyond its results: a RunOptions going in, and a RunMetadata and debug events
 * coming out. */
#pragma once

#include "api/tf/session.h"
#include "proto/schema/config.pb-c.h"

/* A zeroed one is no options. */
typedef struct {
    tr_arena arena;
    const Tensorflow__RunOptions *options;
} tr_run_extras;

/* Applies serialized RunOptions to a request. Free the extras' arena once it has been answered. */
tr_status *tr_apply_run_options(const TF_Session *session, tr_bytes run_options, tr_run *run,
                                tr_run_extras *extras);

/* For an answered request. `buffer` is empty. */
tr_status *tr_write_run_metadata(const tr_run *run, const tr_run_extras *extras, TF_Buffer *buffer);

/* debugger.c */
tr_status *tr_check_watches(const TF_Session *session, const Tensorflow__DebugOptions *debug);
/* For an answered request, whether or not its step failed. */
tr_status *tr_publish_watches(const TF_Session *session, const tr_run *run,
                              const Tensorflow__DebugOptions *debug);
