#include "cli/serve/metrics.h"

#include "cli/serve/log.h"
#include "cli/serve/rest/rest.h"

#include <inttypes.h>

/* Each bucket's upper end. The last has none. */
typedef double bucket_ends[TR_HISTOGRAM_BUCKETS - 1];

static const bucket_ends seconds = {0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025,
                                    0.05,   0.1,     0.25,   0.5,   1,      2.5,   5,    10};
static const bucket_ends rows = {1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 1024, 2048, 4096, 8192, 16384, 32768};

/* ---- Counting ---- */

static void observe(tr_histogram *self, const bucket_ends ends, double value) {
    int bucket = 0;
    while (bucket < TR_HISTOGRAM_BUCKETS - 1 && value > ends[bucket]) bucket++;
    self->counts[bucket]++;
    self->sum += value;
}

static void count_answer(tr_metrics *self, const tr_method *method, int code) {
    int at = 0;
    while (at < self->answers.count &&
           (self->answers.items[at].method != method || self->answers.items[at].code != code))
        at++;
    if (at == self->answers.count) tr_vec_push(&self->answers, (tr_answer_count){method, code});
    self->answers.items[at].count++;
}

/* A client's own text never becomes a label. While a query is being read elsewhere, its spec is not ours. */
static tr_metrics *metrics_for(const tr_query *query) {
    tr_server *server = query->server;
    const tr_table *models = &server->registry.models;
    tr_served_model *model = query->version                        ? query->version->owner
                             : models->count == 1                  ? models->entries[0].value
                             : !query->is_away && query->spec.name ? tr_table_find(models, query->spec.name)
                                                                   : NULL;
    return model ? &model->metrics : &server->unclaimed;
}

static void log_access(const tr_query *query, tr_code code, ev_tstamp now) {
    char date[sizeof "2000-01-01T00:00:00"], status[sizeof "FAILED_PRECONDITION"];
    strftime(date, sizeof date, "%FT%T", gmtime_r(&(time_t){(time_t)now}, &(struct tm){0}));
    if (query->method->is_grpc)
        snprintf(status, sizeof status, "%s", tr_code_name(code));
    else
        snprintf(status, sizeof status, "%d", tr_http_status_of(query));
    tr_log_to(query->server->access_log, "%s.%03dZ %s %s %zu %.3f", date, (int)((int64_t)(now * 1e3) % 1000),
              query->description, status, code ? 0 : query->answer.size, (now - query->began) * 1e3);
}

void tr_record_query(const tr_query *query) {
    tr_metrics *self = metrics_for(query);
    const tr_method *method = query->method;
    const tr_code code = query->failure ? query->failure->code : TR_OK;
    const ev_tstamp now = ev_time();
    count_answer(self, method, method->is_grpc ? (int)code : tr_http_status_of(query));
    if (query->description) log_access(query, code, now);
    if (!method->decode) return;
    self->steps_by_code[code]++;
    if (code) return;
    observe(&self->durations, seconds, now - query->began);
    if (!query->version->batcher) observe(&self->queue_times, seconds, query->waited);
}

typedef struct {
    tr_work work;
    tr_metrics *metrics;
    int64_t rows;
    int count;
    int64_t waits_ns[];
} batch_record;

static void count_batch(tr_work *work) {
    batch_record *self = (batch_record *)work;
    observe(&self->metrics->batch_sizes, rows, (double)self->rows);
    for (int i = 0; i < self->count; i++)
        observe(&self->metrics->queue_times, seconds, (double)self->waits_ns[i] / 1e9);
    free(self);
}

/* It reaches the loop before the batch's queries do, which keep the model alive. */
void tr_record_batch(void *served_model, int64_t row_count, const int64_t *waits_ns, int count) {
    tr_served_model *model = served_model;
    const size_t size = (size_t)count * sizeof *waits_ns;
    batch_record *record = tr_alloc(sizeof *record + size);
    *record = (batch_record){{.finish = count_batch}, &model->metrics, row_count, count};
    memcpy(record->waits_ns, waits_ns, size);
    tr_finish_on_loop(&model->server->completions, &record->work);
}

/* ---- Prometheus's text. A family's series must come together. ---- */

typedef struct family family;

typedef struct {
    const family *family;
    const char *label; /* the model's name, in quotes */
    const tr_metrics *metrics;
    tr_model_summary summary;
    tr_text *out;
} series;

struct family {
    const char *name, *type, *help;
    void (*put)(const series *self);
    size_t offset; /* in tr_metrics for a histogram, and in tr_model_summary for a number */
    const double *ends;
    double unit;
    bool is_grpc;
};

/* The families that TensorFlow Serving has too keep its label. */
static void put_name(const series *self, const char *suffix) {
    const char *name = self->family->name;
    tr_text_printf(self->out, "%s%s{%s=%s", name, suffix, *name == ':' ? "model_name" : "model", self->label);
}

static void put_answers(const series *self) {
    for (int i = 0; i < self->metrics->answers.count; i++) {
        const tr_answer_count *each = &self->metrics->answers.items[i];
        if (each->method->is_grpc != self->family->is_grpc) continue;
        put_name(self, "");
        if (each->method->is_grpc)
            tr_text_printf(self->out, ",method=\"%s\",code=\"%s\"", each->method->name,
                           tr_code_name((tr_code)each->code));
        else
            tr_text_printf(self->out, ",verb=\"%s\",code=\"%d\"", each->method->name, each->code);
        tr_text_printf(self->out, "} %" PRId64 "\n", each->count);
    }
}

static void put_steps(const series *self) {
    for (tr_code code = TR_OK; code <= TR_UNAUTHENTICATED; code++) {
        if (!self->metrics->steps_by_code[code]) continue;
        put_name(self, "");
        tr_text_printf(self->out, ",status=\"%s\"} %" PRId64 "\n", tr_code_name(code),
                       self->metrics->steps_by_code[code]);
    }
}

static void put_histogram(const series *self) {
    const family *kind = self->family;
    const tr_histogram *histogram = (const void *)((const char *)self->metrics + kind->offset);
    int64_t count = 0;
    for (int i = 0; i < TR_HISTOGRAM_BUCKETS; i++) {
        put_name(self, "_bucket");
        if (i < TR_HISTOGRAM_BUCKETS - 1)
            tr_text_printf(self->out, ",le=\"%g\"", kind->ends[i] * kind->unit);
        else
            tr_text_printf(self->out, ",le=\"+Inf\"");
        tr_text_printf(self->out, "} %" PRId64 "\n", count += histogram->counts[i]);
    }
    put_name(self, "_sum");
    tr_text_printf(self->out, "} %.6f\n", histogram->sum * kind->unit);
    put_name(self, "_count");
    tr_text_printf(self->out, "} %" PRId64 "\n", count);
}

static void put_number(const series *self) {
    const int64_t value = *(const int64_t *)((const char *)&self->summary + self->family->offset);
    if (value < 0) return;
    put_name(self, "");
    tr_text_printf(self->out, "} %" PRId64 "\n", value);
}

#define HISTOGRAM(member, ends, unit) put_histogram, offsetof(tr_metrics, member), ends, unit
#define NUMBER(member) put_number, offsetof(tr_model_summary, member)

static const family families[] = {
    {"troupe_requests_total", "counter", "REST requests answered, by verb and HTTP status.", put_answers},
    {"troupe_grpc_requests_total", "counter", "gRPC requests answered, by method and code.", put_answers,
     .is_grpc = true},
    {"troupe_request_duration_seconds", "histogram",
     "From a request's headers to its answer, for steps that succeeded.", HISTOGRAM(durations, seconds, 1)},
    {"troupe_queue_duration_seconds", "histogram", "How long those waited for their turn or their batch.",
     HISTOGRAM(queue_times, seconds, 1)},
    {"troupe_batch_size", "histogram", "The rows of each batch.", HISTOGRAM(batch_sizes, rows, 1)},
    {"troupe_requests_in_progress", "gauge", "Requests that are running, or waiting to.",
     NUMBER(in_progress)},
    {"troupe_model_version", "gauge", "The highest version that is served.", NUMBER(version)},
    {"troupe_model_ready", "gauge", "1 if that version can run steps now.", NUMBER(is_ready)},
    {"troupe_replicas", "gauge", "That version's replicas.", NUMBER(replicas)},
    {"troupe_replicas_ready", "gauge", "Those of them that can run steps now.", NUMBER(ready_replicas)},
    {"troupe_loads_total", "counter", "Versions that loaded.", NUMBER(loads)},
    {"troupe_load_failures_total", "counter", "Attempts to load that failed.", NUMBER(failed_loads)},
    {"troupe_reloads_total", "counter", "Finished searches for a new version, after SIGHUP.",
     NUMBER(reloads)},
    {"troupe_restarts_total", "counter", "Loads on new workers, after one died.", NUMBER(restarts)},
    {":tensorflow:serving:request_count", "counter", "Requests for a step, by status.", put_steps},
    {":tensorflow:serving:request_latency", "histogram",
     "The durations of those that succeeded, in microseconds.", HISTOGRAM(durations, seconds, 1e6)},
};

static const char *label_of(const char *name, tr_arena *arena) {
    char *label = tr_arena_alloc(arena, 2 * strlen(name) + sizeof "\"\""), *at = label;
    for (*at++ = '"'; *name; name++) {
        if (strchr("\\\"\n", *name)) *at++ = '\\';
        *at++ = *name == '\n' ? 'n' : *name;
    }
    *at = '"';
    return label;
}

void tr_put_metrics(const tr_server *server, tr_text *out) {
    const tr_table *models = &server->registry.models;
    tr_arena arena = {0};
    series *all = tr_arena_array(&arena, (size_t)models->count + 1, sizeof *all);
    for (int i = 0; i < models->count; i++) {
        const tr_served_model *model = models->entries[i].value;
        all[i] =
            (series){NULL, label_of(model->name, &arena), &model->metrics, tr_summarise_model(model), out};
    }
    all[models->count] = (series){NULL, "\"\"", &server->unclaimed, .out = out};
    for (const family *each = families; each < families + TR_COUNT(families); each++) {
        tr_text_printf(out, "# HELP %s %s\n# TYPE %s %s\n", each->name, each->help, each->name, each->type);
        for (int i = 0; i < models->count + (each->put == put_answers); i++) {
            all[i].family = each;
            each->put(&all[i]);
        }
    }
    const struct {
        const char *name, *help;
        size_t value;
    } whole[] = {
        {"troupe_request_memory_bytes", "Held by bodies, tensors and unread answers.", server->budget.used},
        {"troupe_connections", "Open connections.", (size_t)server->connection_count},
    };
    for (size_t i = 0; i < TR_COUNT(whole); i++)
        tr_text_printf(out, "# HELP %s %s\n# TYPE %s gauge\n%s %zu\n", whole[i].name, whole[i].help,
                       whole[i].name, whole[i].name, whole[i].value);
    tr_arena_free(&arena);
}
