/* What is counted of each model, Prometheus's text for it, and the access log. On the loop. */
#pragma once

#include "base/text.h"
#include "base/vec.h"

enum {
    TR_HISTOGRAM_BUCKETS = 17
};

typedef struct {
    int64_t counts[TR_HISTOGRAM_BUCKETS];
    double sum;
} tr_histogram;

typedef struct {
    const struct tr_method *method;
    int code; /* HTTP's, or gRPC's */
    int64_t count;
} tr_answer_count;

/* A zeroed one has counted nothing. */
typedef struct {
    TR_VEC(tr_answer_count) answers;
    int64_t steps_by_code[TR_UNAUTHENTICATED + 1];
    tr_histogram durations, queue_times, batch_sizes;
    int64_t reloads, loads, failed_loads;
    int64_t past_restarts; /* of versions that are gone */
} tr_metrics;

struct tr_query;
struct tr_server;

/* For a query that has its outcome. */
void tr_record_query(const struct tr_query *query);
/* A batcher's on_batch. Any thread. */
void tr_record_batch(void *served_model, int64_t row_count, const int64_t *waits_ns, int count);
void tr_put_metrics(const struct tr_server *server, tr_text *out);
