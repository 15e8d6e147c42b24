/* What /metrics tells, in Prometheus's text format. */
#pragma once

#include "cli/serve/rest.h"
#include "cli/serve/stage.h"

enum {
    TR_HTTP_STATUS_END = 600,
    TR_LATENCY_BUCKETS = 17,
};

/* A zeroed one has counted nothing. */
typedef struct {
    int64_t answers[TR_REST_VERB_COUNT][TR_HTTP_STATUS_END];
    /* Of the requests that ran a step with success. */
    int64_t latencies[TR_LATENCY_BUCKETS];
    double seconds;
} tr_metrics;

void tr_metrics_count(tr_metrics *self, tr_rest_verb verb, unsigned http_status, double seconds);
/* `in_progress` counts the requests that are running or waiting to. */
void tr_metrics_put(const tr_metrics *self, const tr_stage *stage, int in_progress, tr_text *out);
