/* troupe ps: the processes that have a flight recorder. */
#include "base/table.h"
#include "cli/flags/command.h"
#include "cli/trace/findings.h"
#include "cli/values/json.h"

#include <math.h>

#include <inttypes.h>

enum {
    /* A process whose live steps have sent nothing for so long, and run no kernel, is waiting. */
    QUIET_NS = 100 * 1000 * 1000
};

typedef struct {
    const char *state;
    int live_steps;
    int64_t oldest_ns;
} activity;

static activity activity_of(const tr_trace *trace) {
    const tr_process *process = trace->processes.items;
    activity seen = {0};
    tr_table steps = {0};
    bool computes = false;
    for (int i = 0; i < trace->events.count; i++)
        computes |=
            trace->events.items[i].step && process->now_ns - trace->events.items[i].time_ns < QUIET_NS;
    for (int i = 0; i < trace->waits.count; i++) {
        tr_wait_cell *cell = &trace->waits.items[i].cell;
        if (cell->failed_ns != TR_NEVER) continue;
        tr_table_put(&steps, tr_id_key(&cell->step), cell);
        if (cell->since_ns != TR_NEVER)
            seen.oldest_ns = tr_max(seen.oldest_ns, process->now_ns - cell->since_ns);
        computes |= cell->kind == TR_WAIT_KERNEL;
    }
    seen.live_steps = steps.count;
    seen.state = process->source.stopped ? "silent" : !steps.count ? "idle" : computes ? "busy" : "waiting";
    tr_table_free(&steps);
    return seen;
}

static json_t *describe_models(const tr_trace *trace) {
    const tr_process *process = trace->processes.items;
    json_t *models = json_array();
    for (const tr_model_cell *each = process->models.items;
         each < process->models.items + process->models.count; each++)
        json_array_append_new(models,
                              json_pack("{s:o,s:I,s:I,s:I}", "name",
                                        tr_json_name(tr_label_text(trace, (int)each->name)), "replicas",
                                        (json_int_t)each->replicas, "ready", (json_int_t)each->ready,
                                        "restarts", (json_int_t)each->restarts));
    return models;
}

static json_t *describe(const tr_trace *trace) {
    const tr_trace_source *source = &trace->processes.items->source;
    const activity seen = activity_of(trace);
    return json_pack("{s:I,s:o,s:o,s:s,s:I,s:i,s:o,s:o}", "pid", (json_int_t)source->head.pid, "task",
                     tr_json_text(tr_task_of(trace, 0)), "address",
                     *source->head.address ? tr_json_text(source->head.address) : json_null(), "state",
                     seen.state, "rss_bytes", (json_int_t)source->head.resident_bytes, "live_steps",
                     seen.live_steps, "oldest_step_s",
                     seen.live_steps ? json_real(floor((double)seen.oldest_ns / 1e6) / 1000) : json_null(),
                     "models", describe_models(trace));
}

static const char *text_at(const json_t *row, const char *key) {
    return json_is_string(json_object_get(row, key)) ? json_string_value(json_object_get(row, key)) : "-";
}

static void print_models(const json_t *models) {
    for (size_t i = 0; i < json_array_size(models); i++) {
        const json_t *model = json_array_get(models, i);
        printf("%8s  model %s: replicas ready %lld of %lld, restarts %lld\n", "", text_at(model, "name"),
               json_integer_value(json_object_get(model, "ready")),
               json_integer_value(json_object_get(model, "replicas")),
               json_integer_value(json_object_get(model, "restarts")));
    }
}

static void print_table(const json_t *rows) {
    printf("%8s  %-18s %-22s %-8s %9s %6s  %s\n", "pid", "task", "address", "state", "memory", "steps",
           "oldest");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *oldest = json_object_get(row, "oldest_step_s");
        printf("%8lld  %-18s %-22s %-8s %9s %6lld  %s\n", json_integer_value(json_object_get(row, "pid")),
               text_at(row, "task"), text_at(row, "address"), text_at(row, "state"),
               tr_size_phrase((uint64_t)json_integer_value(json_object_get(row, "rss_bytes"))).text,
               json_integer_value(json_object_get(row, "live_steps")),
               json_is_real(oldest) ? tr_duration_phrase((int64_t)(json_real_value(oldest) * 1e9)).text
                                    : "-");
        print_models(json_object_get(row, "models"));
    }
}

static void add_row(json_t *rows, const tr_trace_source *source) {
    tr_trace trace = {0};
    tr_trace_read(&trace, source);
    tr_trace_merge(&trace);
    json_array_append_new(rows, describe(&trace));
    tr_trace_free(&trace);
}

/* One that does not answer is a row too, but a refusal is a failure. */
static tr_status *add_worker(json_t *rows, const char *address, tr_arena *arena) {
    tr_access access;
    tr_trace_source source;
    TR_TRY(tr_access_from_environment(&access));
    tr_status *err = tr_trace_source_fetch(address, &access, arena, &source);
    if (!err) add_row(rows, &source);
    if (!err || err->code != TR_UNAVAILABLE) return err;
    json_array_append_new(rows, json_pack("{s:n,s:n,s:o,s:s,s:n,s:n,s:n,s:n}", "pid", "task", "address",
                                          tr_json_text(address), "state", "silent", "rss_bytes", "live_steps",
                                          "oldest_step_s", "models"));
    tr_status_free(err);
    return NULL;
}

static tr_status *run(tr_invocation *invocation) {
    const tr_words *addresses = &invocation->options.operands;
    tr_trace_sources sources = {0};
    tr_status *err = NULL;
    json_t *rows = json_array();
    if (!addresses->count) tr_find_live_sources(0, &invocation->arena, &sources);
    for (int i = 0; i < sources.count; i++) add_row(rows, &sources.items[i]);
    for (int i = 0; !err && i < addresses->count; i++)
        err = add_worker(rows, addresses->items[i], &invocation->arena);
    if (!err && invocation->options.json)
        tr_json_print(json_pack("{s:O}", "processes", rows));
    else if (!err)
        print_table(rows);
    json_decref(rows);
    tr_vec_free(&sources);
    return err;
}

const tr_command tr_ps_command = {
    .name = "ps",
    .operands = "[ADDRESS...]",
    .most_operands = INT32_MAX,
    .summary = "Lists your processes that use Troupe, or the workers given, and what they are doing.",
    .example = "troupe ps",
    .flag_groups = TR_FLAGS_KEY,
    .run = run,
};
