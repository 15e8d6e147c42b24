/* The page: the files of page/, with the trace as JSON in their midst. */
#include "base/limits.h"
#include "cli/trace/as_json.h"
#include "cli/trace/export.h"
#include "cli/trace/print.h"

#include <inttypes.h>

/* ccache:disable, as it cannot see the files that the assembler reads. */
#define EMBED(name, path)                                                                                    \
    __asm__(".pushsection .rodata\n" #name ": .incbin \"" TR_PAGE_FOLDER "/" path                            \
            "\"\n.byte 0\n.popsection");                                                                     \
    extern const char name[] __attribute__((visibility("hidden")))

EMBED(tr_page_html, "page.html");
EMBED(tr_page_style, "page.css");
EMBED(tr_page_model, "model.js");
EMBED(tr_page_frame, "frame.js");
EMBED(tr_page_timeline, "timeline.js");
EMBED(tr_page_script, "page.js");

typedef struct {
    const tr_trace *trace;
    int64_t step;
    const char *title;
    tr_quoted quoted;
    bool *is_origin; /* by event: of a fault, so it is on the page however early it is */
    FILE *out;
} page;

static void put_names(page *self) {
    const tr_trace *trace = self->trace;
    fputs("\"processes\":[", self->out);
    for (int i = 0; i < trace->processes.count; i++)
        fprintf(self->out, "%s{\"task\":%s,\"pid\":%" PRIu32 "}", i ? "," : "", self->quoted.tasks[i],
                trace->processes.items[i].source.head.pid);
    fputs("],\n\"labels\":[", self->out);
    for (int i = 0; i < trace->labels.count; i++)
        fprintf(self->out, "%s[%s,%s]", i ? "," : "", self->quoted.labels[i],
                tr_quote(trace->labels.items[i].shown_op, &self->quoted.arena));
    fputs("],\n", self->out);
}

/* A Row of model.js. */
static void put_record(page *self, int at) {
    const tr_event *event = &self->trace->events.items[at];
    const int64_t delay_ns = tr_max(event->time_ns, event->handled_ns) - event->time_ns;
    const int64_t columns[] = {
        at + 1,      event->parent + 1,     event->time_ns,  delay_ns,  event->duration_ns,
        event->step, event->process,        event->from,     event->to, event->kind,
        event->node, (int64_t)event->bytes, event->iteration};
    tr_printer out = {self->out};
    for (size_t i = 0; i < TR_COUNT(columns); i++) tr_print_number(&out, i ? "," : "\n[", columns[i]);
    if (tr_first_value(self->trace, event)) {
        tr_text output = {0};
        tr_say_value(self->trace, tr_first_value(self->trace, event), &output);
        tr_print_text(&out, ",", tr_quote(tr_text_string(&output), &self->quoted.arena));
        tr_text_free(&output);
    }
    tr_print(&out, "]");
    tr_printer_flush(&out);
}

/* Returns how many were left out. */
static int put_records(page *self) {
    const tr_trace *trace = self->trace;
    int left_out = -TR_MAX_PAGE_RECORDS, put = 0;
    for (int at = 0; at < trace->events.count; at++)
        left_out += !self->step || trace->events.items[at].step == self->step;
    fputs("\"records\":[", self->out);
    for (int at = 0, skipped = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        if ((self->step && event->step != self->step) || (skipped++ < left_out && !self->is_origin[at]))
            continue;
        if (put++) fputc(',', self->out);
        put_record(self, at);
    }
    fputs("],\n", self->out);
    return left_out;
}

static void put_findings(page *self, const char *verb, void (*find)(const tr_trace *, int64_t, tr_findings *),
                         bool applies) {
    tr_findings findings = {0};
    if (applies) find(self->trace, self->step, &findings);
    fprintf(self->out, "\"%s\":[", verb);
    for (int i = 0; i < findings.count; i++) {
        const tr_finding *finding = &findings.items[i];
        fprintf(self->out, "%s{\"text\":%s,\"chain\":[", i ? "," : "",
                tr_quote(tr_text_string(&finding->story), &self->quoted.arena));
        if (finding->chain.count && find != tr_find_path)
            self->is_origin[finding->chain.items[find == tr_find_nan ? 0 : finding->chain.count - 1]] = true;
        for (int at = 0; at < finding->chain.count; at++)
            fprintf(self->out, "%s%d", at ? "," : "", finding->chain.items[at] + 1);
        fputs("]}", self->out);
    }
    fputs("],\n", self->out);
    tr_findings_free(&findings);
}

static void put_data(page *self) {
    const tr_trace *trace = self->trace;
    fprintf(self->out, "{\"title\":%s,\n", tr_quote(self->title, &self->quoted.arena));
    put_names(self);
    put_findings(self, "stuck", tr_find_stuck, true);
    put_findings(self, "nan", tr_find_nan, trace->values.count);
    put_findings(self, "path", tr_find_path, trace->level >= TR_TRACE_STEPS);
    const int left_out = put_records(self);
    fputs("\"missing\":[", self->out);
    if (left_out > 0)
        fprintf(self->out, "\"the first %d records are left out; export one step with --step\"", left_out);
    for (int i = 0; i < trace->gaps.count; i++)
        fprintf(self->out, "%s%s", i || left_out > 0 ? "," : "",
                tr_quote(trace->gaps.items[i], &self->quoted.arena));
    fputs("]}", self->out);
}

/* Copies the page up to a reference to another file, and opens the element that takes its place. */
static void replace(const char **rest, const char *reference, const char *element, FILE *out) {
    const char *found = strstr(*rest, reference);
    fprintf(out, "%.*s%s\n", (int)(found - *rest), *rest, element);
    *rest = found + strlen(reference);
}

void tr_export_page(const tr_trace *trace, int64_t step, const char *title, FILE *out) {
    page self = {trace, step, title, tr_quote_names(trace), .out = out};
    self.is_origin = tr_arena_array(&self.quoted.arena, (size_t)trace->events.count, sizeof(bool));
    const char *rest = tr_page_html;
    replace(&rest, "<link rel=\"stylesheet\" href=\"page.css\">", "<style>", out);
    fprintf(out, "%s</style>", tr_page_style);
    replace(&rest, "<script id=\"trace\" type=\"application/json\">",
            "<script id=\"trace\" type=\"application/json\">", out);
    put_data(&self);
    replace(&rest, "<script src=\"model.js\">", "<script>", out);
    fputs(tr_page_model, out);
    replace(&rest, "<script src=\"frame.js\">", "<script>", out);
    fputs(tr_page_frame, out);
    replace(&rest, "<script src=\"timeline.js\">", "<script>", out);
    fputs(tr_page_timeline, out);
    replace(&rest, "<script src=\"page.js\">", "<script>", out);
    fprintf(out, "%s%s", tr_page_script, rest);
    tr_arena_free(&self.quoted.arena);
}
