/* What serve's flags and their files come to. Nothing changes it later, so any thread may read it. */
#pragma once

#include "cli/flags/command.h"
#include "troupe.h"
#include "troupe_batching.h"

typedef struct {
    const tr_options *options;
    troupe_options load;
    bool is_batching;
    troupe_batching batching;

    size_t most_body_bytes, request_memory;
    int most_requests;
    int most_running;                  /* steps of one version */
    double rest_timeout, grpc_timeout; /* in seconds; 0 for none */
    double version_poll, config_poll;  /* the same */
    double retry_seconds;
    int64_t retries;
    const char *metrics_path; /* besides /metrics */
} tr_serve_settings;

/* What it points to lives in the invocation's arena. */
tr_status *tr_serve_settings_read(tr_invocation *invocation, tr_serve_settings *out);

/* A BatchingParameters in text format. */
tr_status *tr_read_batching(const char *path, tr_arena *arena, troupe_batching *out);

/* A text flag that is empty counts as not given, as in TensorFlow Serving. */
static inline bool tr_is_given(const char *text) {
    return text && *text;
}
