/* troupe trace VERB TRACE */
#include "cli/flags/command.h"

#include "cli/trace/as_json.h"
#include "cli/trace/export.h"
#include "cli/trace/replay/replay.h"
#include "cli/trace/step_table.h"
#include "mailbox/trace/recorder.h"
#include "proto/file.h"

#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>

typedef struct {
    tr_invocation *invocation;
    const tr_options *options;
    int64_t step; /* or 0 */
    tr_trace traces[2];
    tr_keyed_outputs second_outputs;
    tr_findings findings;
} inquiry;

/* ---- Tables ---- */

static bool is_matched(const tr_label *label, const char *pattern) {
    for (const char *field = NULL, *member; (member = tr_next_member(label, &field));)
        if (fnmatch(pattern, member, 0) == 0 || fnmatch(pattern, field + 1, 0) == 0) return true;
    return fnmatch(pattern, label->text, 0) == 0 || fnmatch(pattern, label->whole.data, 0) == 0;
}

static bool *match_labels(inquiry *self, const char *pattern) {
    const tr_trace *trace = self->traces;
    bool *matches = tr_arena_array(&self->invocation->arena, (size_t)trace->labels.count, sizeof(bool));
    for (int i = 0; i < trace->labels.count; i++)
        matches[i] = !pattern || (i && is_matched(&trace->labels.items[i], pattern));
    return matches;
}

static void print_line(const tr_trace *trace, int at) {
    const tr_event *event = &trace->events.items[at];
    printf("%7d %7d %10" PRId64 ".%d %5" PRId64 "  %-12s %-13s %s", at + 1, event->parent + 1,
           event->time_ns / 1000, (int)(event->time_ns % 1000 / 100), event->step,
           tr_task_of(trace, event->process), tr_event_kind(trace, event), tr_label_text(trace, event->from));
    if (event->to) printf(" -> %s", tr_label_text(trace, event->to));
    if (event->node) printf("  %s", tr_label_text(trace, event->node));
    if (tr_is_node(event) && *trace->labels.items[event->node].op)
        printf(" (%s)", trace->labels.items[event->node].shown_op);
    if (event->bytes) printf("  %" PRIu64 " B", event->bytes);
    if (tr_is_node(event))
        printf("  %" PRId64 ".%d us", event->duration_ns / 1000, (int)(event->duration_ns % 1000 / 100));
    putchar('\n');
}

static tr_status *list(inquiry *self) {
    const tr_trace *trace = self->traces;
    const tr_options *options = self->options;
    const bool *actors = match_labels(self, options->actor), *nodes = match_labels(self, options->node);
    TR_VEC(int) chosen = {0};
    for (int at = trace->events.count - 1; at >= 0 && chosen.count != options->last; at--) {
        const tr_event *event = &trace->events.items[at];
        if ((!self->step || event->step == self->step) && (actors[event->from] || actors[event->to]) &&
            nodes[event->node] && (!options->kind || tr_streq(options->kind, tr_event_kind(trace, event))))
            tr_vec_push(&chosen, at);
    }
    tr_quoted quoted = tr_quote_names(trace);
    if (!options->json)
        printf("%7s %7s %12s %5s  %-12s %-13s %s\n", "id", "parent", "time (us)", "step", "task", "kind",
               "actors, node and size");
    for (int i = chosen.count - 1; i >= 0; i--) {
        if (options->json) {
            tr_print_record(trace, &quoted, chosen.items[i], stdout);
            putchar('\n');
        } else {
            print_line(trace, chosen.items[i]);
        }
    }
    tr_arena_free(&quoted.arena);
    tr_vec_free(&chosen);
    return NULL;
}

static tr_status *steps(inquiry *self) {
    tr_print_steps(self->traces, self->step, self->options->last, self->options->json);
    return NULL;
}

/* ---- Findings ---- */

static void say_gaps(const tr_trace *trace, int first) {
    for (int i = first; i < trace->gaps.count; i++)
        fprintf(stderr, "troupe: missing: %s\n", trace->gaps.items[i]);
}

static tr_status *report(inquiry *self, bool are_faults, const char *otherwise) {
    self->invocation->found_fault = are_faults && self->findings.count;
    if (self->options->json) {
        tr_print_findings(self->traces, &self->findings, stdout);
        return NULL;
    }
    for (int i = 0; i < self->findings.count; i++)
        printf("%s%s", i ? "\n" : "", tr_text_string(&self->findings.items[i].story));
    if (!self->findings.count) puts(otherwise);
    return NULL;
}

static tr_status *stuck(inquiry *self) {
    tr_find_stuck(self->traces, self->step, &self->findings);
    return report(self, true, "no step is stuck, and none has timed out");
}

/* A run may overflow, and never come to a NaN. */
static void say_health(const tr_trace *trace, int64_t step, tr_text *out) {
    const tr_event *overflow = NULL;
    int outputs = 0;
    for (const tr_event *event = trace->events.items; event < trace->events.items + trace->events.count;
         event++) {
        if (!tr_is_node(event) || (step && event->step != step)) continue;
        for (const tr_value_record *value = tr_first_value(trace, event); value;
             value = tr_next_value(trace, value)) {
            outputs += value->kind == TR_KIND_VALUE;
            if (!overflow && value->infinities && !tr_streq(trace->labels.items[event->node].op, "Const"))
                overflow = event;
        }
    }
    tr_text_printf(out, "no node gave a NaN; %d outputs were recorded", outputs);
    if (!overflow) return;
    tr_text_printf(out, "\nin step %" PRId64 ", the first Inf comes from ", overflow->step);
    tr_say_node(trace, overflow, out);
}

static tr_status *first_nan(inquiry *self) {
    tr_text health = {0};
    tr_find_nan(self->traces, self->step, &self->findings);
    say_health(self->traces, self->step, &health);
    tr_status *err = report(self, true, health.data);
    tr_text_free(&health);
    return err;
}

static tr_status *path(inquiry *self) {
    tr_find_path(self->traces, self->step, &self->findings);
    return report(self, false,
                  "the trace has no such step that has ended; 'troupe trace stuck' tells why one has not");
}

static tr_status *memory(inquiry *self) {
    tr_find_peaks(self->traces, self->step, &self->findings);
    return report(self, false,
                  self->traces->processes.items->source.head.version == 1
                      ? "a trace of version 1 does not tell of memory; record it again"
                  : self->step ? "no process needed most in that step"
                               : "no step has run");
}

static tr_status *diff(inquiry *self) {
    const int compared = tr_compare_outputs(&self->traces[0], &self->traces[1], self->second_outputs,
                                            self->step, &self->findings);
    if (!compared) return tr_invalid("the traces have no node of any step in common");
    return report(self, true,
                  tr_arena_format(&self->invocation->arena,
                                  "all %d outputs that both traces have are the same", compared));
}

static tr_status *replay(inquiry *self) {
    tr_trace *trace = self->traces;
    const bool stops = self->options->stop_at > 0;
    const int known_gaps = trace->gaps.count;
    int compared = 0;
    TR_TRY(tr_replay(trace,
                     (tr_replay_options){self->step, stops ? (int)self->options->stop_at - 1 : TR_NONE},
                     &self->findings, &compared));
    say_gaps(trace, known_gaps);
    if (!compared && !self->findings.count && trace->gaps.count)
        return tr_invalid("no node of any step could be replayed");
    if (!compared)
        return report(self, !stops, "the replay has ended; no node had given an output to compare");
    return report(self, !stops,
                  tr_arena_format(&self->invocation->arena,
                                  "the replay gave all %d outputs again, bit for bit", compared));
}

static tr_status *export(inquiry *self) {
    const char *name = self->options->export_to;
    if (!name || !(tr_ends_with(name, ".json") || tr_ends_with(name, ".html")))
        return tr_invalid("export needs -o F.html for a page, or -o F.json for Perfetto");
    tr_output_file file;
    TR_TRY(tr_output_open(name, &file));
    static char buffer[256 << 10];
    setvbuf(file.stream, buffer, _IOFBF, sizeof buffer);
    if (tr_ends_with(name, ".json"))
        tr_export_perfetto(self->traces, self->step, file.stream);
    else
        tr_export_page(self->traces, self->step, self->options->operands.items[1], file.stream);
    if (ferror(file.stream)) file.error_number = errno ? errno : EIO;
    return tr_output_commit(&file);
}

/* ---- The command ---- */

typedef struct {
    const char *name;
    tr_status *(*run)(inquiry *self);
    tr_trace_level level; /* that it needs */
    int traces;
} verb;

static const verb verbs[] = {
    {"list", list, TR_TRACE_RING, 1},       {"stuck", stuck, TR_TRACE_RING, 1},
    {"nan", first_nan, TR_TRACE_VALUES, 1}, {"path", path, TR_TRACE_STEPS, 1},
    {"diff", diff, TR_TRACE_VALUES, 2},     {"export", export, TR_TRACE_RING, 1},
    {"replay", replay, TR_TRACE_VALUES, 1}, {"steps", steps, TR_TRACE_RING, 1},
    {"memory", memory, TR_TRACE_STEPS, 1},
};

static tr_status *load(const inquiry *self, const verb *chosen, const char *where, tr_trace *trace) {
    tr_access access;
    TR_TRY(tr_access_from_environment(&access));
    TR_TRY(tr_trace_load(where, &access, trace));
    say_gaps(trace, 0);
    tr_trace_level level = TR_TRACE_OFF;
    for (int i = 0; i < trace->processes.count; i++)
        level = (tr_trace_level)tr_max(level, trace->processes.items[i].source.head.level);
    if (level < chosen->level)
        return tr_error(TR_FAILED_PRECONDITION,
                        "%s needs a trace of level %s, but %s is of level %s; run again with --trace DIR "
                        "--trace-level %s",
                        chosen->name, tr_trace_level_name(chosen->level), where, tr_trace_level_name(level),
                        tr_trace_level_name(chosen->level));
    for (int i = 0; i < trace->processes.count; i++)
        if (trace->processes.items[i].source.head.level < chosen->level)
            fprintf(stderr, "troupe: missing: %s was not traced at level %s\n", tr_task_of(trace, i),
                    tr_trace_level_name(chosen->level));
    if (self->step && !tr_step_numbered(trace, self->step))
        return tr_error(TR_NOT_FOUND, "%s has no step %" PRId64, where, self->step);
    return NULL;
}

static tr_status *load_all(inquiry *self, const verb *chosen, const char *const *places) {
    if (chosen->traces == 2) {
        TR_TRY(load(self, chosen, places[1], &self->traces[1]));
        self->second_outputs = tr_key_outputs(&self->traces[1], self->step);
        tr_vec_free(&self->traces[1].events);
    }
    return load(self, chosen, places[0], &self->traces[0]);
}

static tr_status *run(tr_invocation *invocation) {
    const tr_options *options = &invocation->options;
    const char *const *words = options->operands.items;
    const verb *chosen = verbs;
    while (chosen < verbs + TR_COUNT(verbs) && !tr_streq(chosen->name, words[0])) chosen++;
    if (chosen == verbs + TR_COUNT(verbs))
        return tr_invalid("'%s' is none of the verbs: list steps stuck nan path memory diff replay export",
                          words[0]);
    if (options->operands.count != 1 + chosen->traces)
        return tr_invalid("%s takes %s", chosen->name, chosen->traces == 1 ? "one TRACE" : "two TRACEs");
    if (chosen->run != list && (options->actor || options->node || options->kind))
        return tr_invalid("--actor, --node and --kind are for list");
    if (chosen->run != list && chosen->run != steps && options->last >= 0)
        return tr_invalid("--last is for list and steps");
    if (chosen->run != export && options->export_to) return tr_invalid("-o is for export");
    if (chosen->run != replay && options->stop_at > 0) return tr_invalid("--stop-at is for replay");
    inquiry self = {invocation, options, tr_max(options->step, 0)};
    tr_status *err = load_all(&self, chosen, words + 1);
    if (!err) err = chosen->run(&self);
    tr_findings_free(&self.findings);
    tr_vec_free(&self.second_outputs);
    for (int i = 0; i < chosen->traces; i++) tr_trace_free(&self.traces[i]);
    return err;
}

const tr_command tr_trace_command = {
    .name = "trace",
    .operands = "list|steps|stuck|nan|path|memory|diff|replay|export TRACE [TRACE]",
    .least_operands = 2,
    .most_operands = 3,
    .summary = "Tells from a trace's folder, a pid or HOST:PORT why a step is stuck, wrong or slow.",
    .example = "troupe trace stuck 4121",
    .flag_groups = TR_FLAGS_TRACE | TR_FLAGS_KEY,
    .run = run,
};
