/* Records are printed directly, as there may be millions. */
#include "cli/trace/as_json.h"

#include "cli/trace/print.h"
#include "cli/values/json.h"

const char *tr_quote(const char *text, tr_arena *arena) {
    if (!*text) return "null";
    tr_text json = {0}, safe = {0};
    tr_put_json(&json, tr_json_text(text));
    for (const char *at = json.data; *at; at++)
        tr_text_add(&safe, *at == '<' ? "\\u003c" : at, *at == '<' ? 6 : 1);
    const char *quoted = tr_arena_strdup(arena, safe.data);
    tr_text_free(&json);
    tr_text_free(&safe);
    return quoted;
}

tr_quoted tr_quote_names(const tr_trace *trace) {
    tr_quoted quoted = {0};
    quoted.labels = tr_arena_array(&quoted.arena, (size_t)trace->labels.count, sizeof(char *));
    quoted.tasks = tr_arena_array(&quoted.arena, (size_t)trace->processes.count, sizeof(char *));
    for (int i = 0; i < trace->labels.count; i++)
        quoted.labels[i] = tr_quote(tr_label_text(trace, i), &quoted.arena);
    for (int i = 0; i < trace->processes.count; i++)
        quoted.tasks[i] = tr_quote(tr_task_of(trace, i), &quoted.arena);
    return quoted;
}

static void print_or_null(tr_printer *out, const char *before, int64_t number) {
    if (number)
        tr_print_number(out, before, number);
    else
        tr_print_text(out, before, "null");
}

void tr_print_record(const tr_trace *trace, const tr_quoted *quoted, int at, FILE *stream) {
    tr_printer printer = {stream}, *out = &printer;
    const tr_event *event = &trace->events.items[at];
    const char **labels = quoted->labels;
    tr_print_number(out, "{\"id\":", at + 1);
    print_or_null(out, ",\"parent\":", event->parent + 1);
    tr_print_micros(out, ",\"time_us\":", event->time_ns);
    print_or_null(out, ",\"step\":", event->step);
    tr_print_text(out, ",\"task\":", quoted->tasks[event->process]);
    tr_print_text(out, ",\"from\":", labels[event->from]);
    tr_print_text(out, ",\"to\":", labels[event->to]);
    tr_print_text(out, ",\"kind\":", tr_is_node(event) ? "\"node\"" : labels[event->kind]);
    tr_print_text(out, ",\"node\":", labels[event->node]);
    print_or_null(out, ",\"bytes\":", (int64_t)event->bytes);
    if (event->handled_ns != TR_NEVER) tr_print_micros(out, ",\"duration_us\":", event->duration_ns);
    if (event->iteration != TR_NONE) tr_print_number(out, ",\"iteration\":", event->iteration);
    tr_print(out, "}");
    tr_printer_flush(out);
}

static void print_finding(const tr_trace *trace, tr_quoted *quoted, const tr_finding *finding, FILE *out) {
    tr_printer printer = {out};
    print_or_null(&printer, "{\"step\":", finding->step);
    tr_printer_flush(&printer);
    fprintf(out, ",\"cause\":\"%s\",\"node\":%s,\"task\":%s,\"text\":%s", finding->cause,
            quoted->labels[finding->node],
            finding->task ? tr_quote(finding->task, &quoted->arena) : quoted->tasks[finding->process],
            tr_quote(tr_text_string(&finding->story), &quoted->arena));
    const char *key;
    json_t *value;
    json_object_foreach(finding->more, key, value) {
        fprintf(out, ",\"%s\":", key);
        json_dumpf(value, out, JSON_ENCODE_ANY | JSON_COMPACT | JSON_REAL_PRECISION(12));
    }
    fputs(",\"chain\":[", out);
    for (int i = 0; i < finding->chain.count; i++) {
        if (i) fputc(',', out);
        tr_print_record(trace, quoted, finding->chain.items[i], out);
    }
    fputs("]}", out);
}

void tr_print_findings(const tr_trace *trace, const tr_findings *findings, FILE *out) {
    tr_quoted quoted = tr_quote_names(trace);
    fputs("{\"findings\":[", out);
    for (int i = 0; i < findings->count; i++) {
        if (i) fputc(',', out);
        print_finding(trace, &quoted, &findings->items[i], out);
    }
    tr_print_gaps(trace, out);
    tr_arena_free(&quoted.arena);
}

void tr_print_gaps(const tr_trace *trace, FILE *out) {
    tr_arena arena = {0};
    fputs("],\"missing\":[", out);
    for (int i = 0; i < trace->gaps.count; i++)
        fprintf(out, "%s%s", i ? "," : "", tr_quote(trace->gaps.items[i], &arena));
    fputs("]}\n", out);
    tr_arena_free(&arena);
}
