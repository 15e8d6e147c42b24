/* A track for each actor, with a slice for each turn, and one beside it for an executor's nodes. */
#include "cli/trace/export.h"

#include "cli/trace/as_json.h"
#include "cli/trace/print.h"

typedef struct {
    const tr_trace *trace;
    tr_quoted quoted;
    bool *named;         /* by track */
    int64_t *busy_until; /* the same */
    tr_printer out;
} exporter;

static int track_of(int actor, bool nodes) {
    return 2 * actor + nodes;
}

/* Leaves the event open. */
static void begin_event(exporter *self, const char *phase, int process, int track, int64_t time_ns) {
    if (!self->named[track]) {
        const char *name = tr_arena_format(&self->quoted.arena, "%s%s", tr_label_text(self->trace, track / 2),
                                           track % 2 ? ": nodes" : "");
        tr_printer_flush(&self->out);
        fprintf(self->out.stream,
                ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,\"args\":{\"name\":%s}}",
                process + 1, track, tr_quote(name, &self->quoted.arena));
        self->named[track] = true;
    }
    tr_print_text(&self->out, ",\n{\"ph\":\"", phase);
    tr_print_number(&self->out, "\",\"pid\":", process + 1);
    tr_print_number(&self->out, ",\"tid\":", track);
    tr_print_micros(&self->out, ",\"ts\":", time_ns);
}

/* Returns when it begins, which is never before the track's last slice has ended. */
static int64_t put_slice(exporter *self, int at, int track, int64_t start_ns, int64_t duration_ns) {
    const tr_event *event = &self->trace->events.items[at];
    const char **labels = self->quoted.labels;
    /* Each slice pushes on those that it caused, so a damaged trace's durations could add up without end. */
    const int64_t latest_ns = tr_max(start_ns, INT64_MAX / 2);
    const int64_t end_ns = tr_max(tr_min(start_ns + duration_ns, latest_ns), self->busy_until[track]);
    start_ns = tr_max(start_ns, self->busy_until[track]);
    /* A nanosecond between slices keeps them apart in a reader that adds floats. */
    self->busy_until[track] = end_ns + 1;
    begin_event(self, "X", event->process, track, start_ns);
    tr_print_micros(&self->out, ",\"dur\":", end_ns - start_ns);
    tr_print_text(&self->out, ",\"name\":", labels[tr_is_node(event) ? tr_max(event->node, 1) : event->kind]);
    tr_print_number(&self->out, ",\"args\":{\"id\":", at + 1);
    tr_print_number(&self->out, ",\"step\":", event->step);
    if (event->node) tr_print_text(&self->out, ",\"node\":", labels[event->node]);
    if (event->bytes) tr_print_number(&self->out, ",\"bytes\":", (int64_t)event->bytes);
    tr_print(&self->out, "}}");
    return start_ns;
}

static void end_flow_event(exporter *self, const char *name, int id) {
    tr_print_text(&self->out, ",\"cat\":\"message\",\"name\":", name);
    tr_print_number(&self->out, ",\"id\":", id);
    tr_print(&self->out, "}");
}

static void put_flow(exporter *self, int id, const tr_event *from, int from_track, int64_t left_ns,
                     const tr_event *to, int to_track, int64_t came_ns) {
    const char *name = self->quoted.labels[from->kind];
    begin_event(self, "s", from->process, from_track, left_ns);
    end_flow_event(self, name, id);
    begin_event(self, "f", to->process, to_track, came_ns);
    tr_print(&self->out, ",\"bp\":\"e\"");
    end_flow_event(self, name, id);
}

/* A flow's ends must lie in slices, so a message that was sent outside any turn gets a slice for that too. */
static void put_message(exporter *self, int at, int64_t *starts) {
    const tr_event *events = self->trace->events.items, *event = &events[at];
    const tr_event *parent =
        event->parent == TR_NONE || starts[event->parent] < 0 ? NULL : &events[event->parent];
    const int from = track_of(event->from, false), to = track_of(event->to, false);
    int64_t left_ns = event->time_ns;
    if (parent && parent->to == event->from)
        left_ns = tr_max(starts[event->parent],
                         tr_min(left_ns, tr_max(parent->time_ns, parent->handled_ns) + parent->duration_ns));
    else
        left_ns = put_slice(self, at, from, left_ns, 0);
    if (parent && parent->process != event->process)
        put_flow(self, self->trace->events.count + at + 1, parent, track_of(parent->to, false),
                 starts[event->parent], event, from, left_ns);
    starts[at] = put_slice(self, at, to, tr_max(left_ns, event->handled_ns), event->duration_ns);
    put_flow(self, at + 1, event, from, left_ns, event, to, starts[at]);
}

void tr_export_perfetto(const tr_trace *trace, int64_t step, FILE *out) {
    const size_t tracks = (size_t)track_of(trace->labels.count, false),
                 count = (size_t)trace->events.count + 1;
    exporter self = {trace, tr_quote_names(trace), .out = {out}};
    self.named = tr_arena_array(&self.quoted.arena, tracks, sizeof(bool));
    self.busy_until = tr_arena_array(&self.quoted.arena, tracks, sizeof(int64_t));
    int64_t *starts = tr_arena_array(&self.quoted.arena, count, sizeof *starts);
    fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[", out);
    for (int i = 0; i < trace->processes.count; i++)
        fprintf(out, "%s\n{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":%s}}",
                i ? "," : "", i + 1, self.quoted.tasks[i]);
    for (int at = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        starts[at] = -1;
        if (step && event->step != step) continue;
        if (tr_is_node(event))
            put_slice(&self, at, track_of(event->from, true), event->time_ns, event->duration_ns);
        else
            put_message(&self, at, starts);
    }
    tr_printer_flush(&self.out);
    fputs("\n]}\n", out);
    tr_arena_free(&self.quoted.arena);
}
