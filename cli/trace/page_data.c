/* What the page shows. page/model.js declares its types. */
#include "base/limits.h"
#include "cli/trace/as_json.h"
#include "cli/trace/export.h"
#include "cli/trace/lineage.h"
#include "cli/trace/path.h"
#include "cli/trace/print.h"
#include "mailbox/trace/waits.h"

enum {
    MOST_SHARES = 10, /* of a step. The second half are nodes */
    MOST_VALUES = 16, /* of a node's inputs, and of its outputs that are finite */
};

typedef struct {
    const tr_trace *trace;
    int64_t step;
    tr_arena arena;
    tr_lineage lineage;
    bool *is_shown; /* by event */
    tr_table texts; /* each with its place + 1 */
    tr_text text;   /* the next one */
    tr_printer out;
} page;

static void put_numbers(page *self, const char *before, const int64_t *numbers, size_t count) {
    tr_print(&self->out, before);
    for (size_t i = 0; i < count; i++) tr_print_number(&self->out, i ? "," : "[", numbers[i]);
}

/* Leaves the array open. */
#define PUT_ARRAY(self, before, ...)                                                                         \
    put_numbers(self, before, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

static void put_quoted(page *self, const char *before, const char *text) {
    tr_print_text(&self->out, before, *text ? tr_quote(text, &self->arena) : "\"\"");
}

/* The place among the texts of what has been said into `text`. */
static int take_text(page *self) {
    intptr_t place = (intptr_t)tr_table_find(&self->texts, tr_text_string(&self->text));
    if (!place) {
        place = self->texts.count + 1;
        tr_table_put(&self->texts, tr_bytes_of(tr_arena_strdup(&self->arena, tr_text_string(&self->text))),
                     (void *)place);
    }
    tr_text_free(&self->text);
    return (int)place - 1;
}

static void put_names(page *self) {
    const tr_trace *trace = self->trace;
    tr_print(&self->out, ",\n\"processes\":[");
    for (int i = 0; i < trace->processes.count; i++) {
        put_quoted(self, i ? ",{\"task\":" : "{\"task\":", tr_task_of(trace, i));
        tr_print_number(&self->out, ",\"pid\":", trace->processes.items[i].source.head.pid);
        tr_print(&self->out, "}");
    }
    tr_print(&self->out, "],\n\"labels\":[");
    for (int i = 0; i < trace->labels.count; i++) {
        put_quoted(self, i ? ",[" : "[", trace->labels.items[i].text);
        put_quoted(self, ",", tr_brief_op(&trace->labels.items[i]));
        tr_print_number(&self->out, ",", trace->labels.items[i].process);
        tr_print(&self->out, "]");
    }
    tr_print(&self->out, "],\n\"texts\":[");
    for (int i = 0; i < self->texts.count; i++)
        put_quoted(self, i ? "," : "", self->texts.entries[i].key.data);
    tr_print(&self->out, "]");
}

/* ---- Records ---- */

/* The latest are shown. Returns how many are not. */
static int choose_records(page *self) {
    int room = TR_MAX_PAGE_RECORDS;
    for (int at = self->trace->events.count - 1; at >= 0; at--)
        if (!self->step || self->trace->events.items[at].step == self->step) self->is_shown[at] = room-- > 0;
    return (int)tr_max(-room, 0);
}

/* A Value. */
static void put_value(page *self, bool is_first, int event, const tr_value_record *value) {
    if (value && value->kind == TR_KIND_STATE) tr_text_printf(&self->text, "the variable then ");
    if (value) tr_say_value(self->trace, value, &self->text);
    const int text = take_text(self);
    PUT_ARRAY(self, is_first ? "" : ",", event + 1,
              !value        ? 0
              : value->nans ? 2
                            : value->infinities > 0,
              text);
    tr_print(&self->out, "]");
}

static void put_outputs(page *self, int at) {
    const tr_event *event = &self->trace->events.items[at];
    const tr_value_record *firsts[] = {tr_first_value(self->trace, event),
                                       tr_first_state(self->trace, event)};
    int count = 0;
    tr_print(&self->out, ",[");
    for (size_t i = 0; i < TR_COUNT(firsts); i++)
        for (const tr_value_record *value = firsts[i]; value; value = tr_next_value(self->trace, value))
            if (count < MOST_VALUES || !tr_is_finite(value)) put_value(self, !count++, at, value);
    tr_print(&self->out, "]");
}

static void put_inputs(page *self, int at) {
    const tr_label *node = &self->trace->labels.items[self->trace->events.items[at].node];
    int count = 0;
    tr_print(&self->out, ",[");
    for (const char *input = tr_first_input(node); input && count < MOST_VALUES;
         input = tr_next_field(node, input)) {
        tr_output maker = tr_maker_of_input(&self->lineage, at, input);
        if (!maker.value) maker.event = tr_run_of_input(&self->lineage, at, input);
        if (maker.event != TR_NONE && self->is_shown[maker.event])
            put_value(self, !count++, maker.event, maker.value);
    }
    tr_print(&self->out, "]");
}

static void put_records(page *self) {
    tr_print(&self->out, ",\n\"records\":[");
    for (int at = 0, count = 0; at < self->trace->events.count; at++) {
        const tr_event *event = &self->trace->events.items[at];
        if (!self->is_shown[at]) continue;
        PUT_ARRAY(self, count++ ? ",\n" : "\n", at + 1, event->parent + 1, event->time_ns,
                  tr_max(event->time_ns, event->handled_ns) - event->time_ns, event->duration_ns, event->step,
                  event->from, event->to, event->kind, event->node, (int64_t)event->bytes, event->iteration);
        if (tr_is_node(event)) put_outputs(self, at);
        if (tr_is_node(event)) put_inputs(self, at);
        tr_print(&self->out, "]");
    }
    tr_print(&self->out, "]");
}

/* ---- Steps ---- */

static void put_path(page *self, const tr_critical_path *path) {
    PUT_ARRAY(self, ",\"totals\":", path->totals[TR_USE_COMPUTE], path->totals[TR_USE_TRANSFER],
              path->totals[TR_USE_WAIT]);
    tr_print(&self->out, "],\"legs\":[");
    for (int i = (int)tr_min(path->legs.count, TR_MAX_PAGE_RECORDS) - 1; i >= 0; i--) {
        const tr_leg *leg = &path->legs.items[i];
        PUT_ARRAY(self, "", leg->actor, leg->use, leg->from_ns, leg->to_ns - leg->from_ns);
        tr_print(&self->out, i ? "]," : "]");
    }
    tr_print(&self->out, "],\"shares\":[");
    for (int i = 0, count = 0; i < path->shares.count && count < MOST_SHARES; i++) {
        const tr_share *share = &path->shares.items[i];
        if (i >= MOST_SHARES / 2 && !*self->trace->labels.items[share->key.label].op) continue;
        tr_say_share(self->trace, share, &self->text);
        const int text = take_text(self);
        PUT_ARRAY(self, count++ ? "," : "", text, tr_use_of(share->key.reason), share->ns, share->event + 1,
                  share->key.label);
        tr_print(&self->out, "]");
    }
    tr_print(&self->out, "]");
}

/* What holds up a step that has failed or not ended. */
static void put_wait(page *self, const tr_traced_step *step) {
    const tr_trace *trace = self->trace;
    tr_open_wait wait;
    if ((step->answer != TR_NONE && !step->failure) || !tr_find_root_wait(trace, step->number, &wait)) return;
    tr_text_printf(&self->text, "waits ");
    tr_wait_phrase(&wait.cell, tr_bytes_of(tr_label_text(trace, (int)wait.cell.node)),
                   tr_bytes_of(tr_label_text(trace, (int)wait.cell.other)), wait.text, &self->text);
    const int text = take_text(self);
    const int64_t from_ns = tr_max(wait.cell.since_ns, step->start_ns);
    if (wait.event != TR_NONE) self->is_shown[wait.event] = true;
    PUT_ARRAY(self, ",\"wait\":", wait.cell.actor, wait.event + 1, from_ns,
              tr_max(tr_wait_end(trace, &wait) - from_ns, 0), text);
    tr_print(&self->out, "]");
}

static bool is_step_shown(const page *self, const tr_traced_step *step) {
    if (self->step) return step->number == self->step;
    bool is_shown = step->answer == TR_NONE;
    for (int i = 0; i < step->events.count && !is_shown; i++)
        is_shown = self->is_shown[step->events.items[i]];
    return is_shown;
}

static void put_steps(page *self) {
    const tr_trace *trace = self->trace;
    tr_pathfinder finder = tr_pathfinder_of(trace);
    int count = 0;
    tr_print(&self->out, ",\n\"steps\":[");
    for (const tr_traced_step *step = trace->steps.items; step < trace->steps.items + trace->steps.count;
         step++) {
        if (!is_step_shown(self, step)) continue;
        tr_print_number(&self->out, count++ ? ",\n{\"number\":" : "\n{\"number\":", step->number);
        put_quoted(self, ",\"name\":", step->name);
        put_quoted(self, ",\"outcome\":", tr_step_outcome(step));
        tr_print_number(&self->out, ",\"start\":", step->start_ns);
        tr_print_number(&self->out, ",\"end\":", step->end_ns);
        tr_critical_path path =
            tr_has_path(trace, step) ? tr_walk_path(&finder, step) : (tr_critical_path){0};
        put_path(self, &path);
        put_wait(self, step);
        tr_print(&self->out, "}");
        tr_critical_path_free(&path);
    }
    tr_print(&self->out, "]");
    tr_pathfinder_free(&finder);
}

/* ---- Findings ---- */

/* The run of a finding's node that it is about, or TR_NONE. It is on the page however early it is. */
static int find_subject(page *self, const char *verb, const tr_finding *finding) {
    const tr_event *events = self->trace->events.items;
    const tr_traced_step *step = tr_step_numbered(self->trace, finding->step);
    int subject = TR_NONE;
    for (int i = 0; tr_streq(verb, "nan") && i < finding->chain.count; i++)
        self->is_shown[finding->chain.items[i]] = true;
    if (tr_streq(verb, "nan")) return finding->chain.items[0];
    for (int i = 0; step && finding->node && i < step->events.count; i++) {
        const int at = step->events.items[i];
        if (events[at].node == finding->node &&
            (subject == TR_NONE || events[at].duration_ns > events[subject].duration_ns))
            subject = at;
    }
    if (subject != TR_NONE) self->is_shown[subject] = true;
    return subject;
}

static void put_findings(page *self) {
    static const struct {
        const char *verb;
        void (*find)(const tr_trace *trace, int64_t step, tr_findings *out);
    } verbs[] = {
        {"stuck", tr_find_stuck}, {"nan", tr_find_nan}, {"path", tr_find_path}, {"memory", tr_find_peaks}};
    int count = 0;
    tr_print(&self->out, ",\n\"findings\":[");
    for (size_t i = 0; i < TR_COUNT(verbs); i++) {
        tr_findings findings = {0};
        if (verbs[i].find != tr_find_path || self->trace->level >= TR_TRACE_STEPS)
            verbs[i].find(self->trace, self->step, &findings);
        for (const tr_finding *each = findings.items; each < findings.items + findings.count; each++) {
            const bool is_slow = json_object_get(each->more, "typical_step");
            put_quoted(self, count++ ? ",\n{\"kind\":" : "\n{\"kind\":",
                       each->is_harmless ? "harmless"
                       : is_slow         ? "slow"
                                         : verbs[i].verb);
            put_quoted(self, ",\"text\":", tr_text_string(&each->story));
            tr_print_number(&self->out, ",\"step\":", each->step);
            tr_print_number(&self->out, ",\"record\":", find_subject(self, verbs[i].verb, each) + 1);
            tr_print(&self->out, "}");
        }
        tr_findings_free(&findings);
    }
    tr_print(&self->out, "]");
}

void tr_print_page_data(const tr_trace *trace, int64_t step, const char *title, FILE *out) {
    page self = {trace, step, .lineage = tr_lineage_of(trace), .out = {out}};
    self.is_shown = tr_arena_array(&self.arena, (size_t)trace->events.count, sizeof(bool));
    const int left_out = choose_records(&self);
    put_quoted(&self, "{\"title\":", title);
    put_findings(&self);
    put_steps(&self);
    put_records(&self);
    put_names(&self);
    tr_print_number(&self.out, ",\n\"leftOut\":", left_out);
    tr_print(&self.out, ",\"missing\":[");
    for (int i = 0; i < trace->gaps.count; i++) put_quoted(&self, i ? "," : "", trace->gaps.items[i]);
    tr_print(&self.out, "]}");
    tr_printer_flush(&self.out);
    tr_table_free(&self.texts);
    tr_lineage_free(&self.lineage);
    tr_arena_free(&self.arena);
}
