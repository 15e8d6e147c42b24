#include "cli/serve/metrics.h"

#include <inttypes.h>

/* Each bucket's upper end, in seconds. The last has none. */
static const double bucket_ends[TR_LATENCY_BUCKETS - 1] = {
    0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10,
};

void tr_metrics_count(tr_metrics *self, tr_rest_verb verb, unsigned http_status, double seconds) {
    self->answers[verb][http_status]++;
    if (http_status != 200 || !tr_rest_runs_a_step(verb)) return;
    size_t bucket = 0;
    while (bucket < TR_COUNT(bucket_ends) && seconds > bucket_ends[bucket]) bucket++;
    self->latencies[bucket]++;
    self->seconds += seconds;
}

/* The model's name is the only label whose text a user chooses. */
static void put_model_label(const char *name, tr_text *out) {
    tr_text_printf(out, "model=\"");
    for (; *name; name++) {
        if (strchr("\\\"\n", *name)) tr_text_add(out, "\\", 1);
        tr_text_add(out, *name == '\n' ? "n" : name, 1);
    }
    tr_text_printf(out, "\"");
}

static void announce(const char *name, const char *type, const char *help, tr_text *out) {
    tr_text_printf(out, "# HELP %s %s\n# TYPE %s %s\n", name, help, name, type);
}

static void put_answers(const tr_metrics *self, const char *label, tr_text *out) {
    static const char name[] = "troupe_requests_total";
    announce(name, "counter", "Requests answered, by verb and HTTP status.", out);
    for (int verb = 0; verb < TR_REST_VERB_COUNT; verb++)
        for (int code = 0; code < TR_HTTP_STATUS_END; code++)
            if (self->answers[verb][code])
                tr_text_printf(out, "%s{%s,verb=\"%s\",code=\"%d\"} %" PRId64 "\n", name, label,
                               tr_rest_verb_names[verb], code, self->answers[verb][code]);
}

static void put_latencies(const tr_metrics *self, const char *label, tr_text *out) {
    static const char name[] = "troupe_request_duration_seconds";
    announce(name, "histogram", "From a request's headers to its answer, for steps that succeeded.", out);
    int64_t count = 0;
    for (size_t i = 0; i < TR_COUNT(bucket_ends); i++) {
        count += self->latencies[i];
        tr_text_printf(out, "%s_bucket{%s,le=\"%g\"} %" PRId64 "\n", name, label, bucket_ends[i], count);
    }
    count += self->latencies[TR_COUNT(bucket_ends)];
    tr_text_printf(out, "%s_bucket{%s,le=\"+Inf\"} %" PRId64 "\n", name, label, count);
    tr_text_printf(out, "%s_sum{%s} %.6f\n", name, label, self->seconds);
    tr_text_printf(out, "%s_count{%s} %" PRId64 "\n", name, label, count);
}

void tr_metrics_put(const tr_metrics *self, const tr_stage *stage, int in_progress, tr_text *out) {
    const struct {
        const char *name, *type, *help;
        int64_t value;
    } plain[] = {
        {"troupe_requests_in_progress", "gauge", "Requests that are running, or waiting to.", in_progress},
        {"troupe_model_version", "gauge", "The version that is served.", stage->current->number},
        {"troupe_reloads_total", "counter", "Finished searches for a new version.", stage->reloads},
        {"troupe_restarts_total", "counter", "Loads on new workers, after one died.", stage->restarts},
    };
    tr_text label = {0};
    put_model_label(stage->name, &label);
    put_answers(self, label.data, out);
    put_latencies(self, label.data, out);
    for (size_t i = 0; i < TR_COUNT(plain); i++) {
        announce(plain[i].name, plain[i].type, plain[i].help, out);
        tr_text_printf(out, "%s{%s} %" PRId64 "\n", plain[i].name, label.data, plain[i].value);
    }
    tr_text_free(&label);
}
