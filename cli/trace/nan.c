/* Where each NaN began, and how far it came. Those that do harm are told first. */
#include "cli/trace/findings.h"
#include "cli/trace/spread.h"

#include <inttypes.h>
#include <math.h>

enum {
    MOST_LINES = 12, /* of a chain or of one node's inputs */
    MOST_FINDINGS = 16,
    MOST_SOURCES = 12, /* nodes before an origin that are searched for a variable */
};

/* From the most harmful on. */
typedef enum {
    FETCHED,
    FAILED,   /* it was the last that a failed step made of it */
    STORED,   /* in a variable */
    ABSORBED, /* by a node whose output does not show it */
    DISCARDED,
    UNUSED,
} fate;

/* The worst that came of the NaNs from one output of one node. */
typedef struct {
    struct {
        int node;
        uint32_t output;
    } key;
    fate fate;
    int origin, end; /* carriers: the first of its NaNs to have that fate, and where it does */
} suspect;

typedef struct {
    const tr_trace *trace;
    tr_spread spread;
    const tr_carrier *carriers;
} inquest;

static const tr_event *event_of(const inquest *self, const tr_carrier *carrier) {
    return &self->trace->events.items[carrier->event];
}

static const tr_label *node_of(const inquest *self, int event) {
    return &self->trace->labels.items[self->trace->events.items[event].node];
}

/* ---- Suspects ---- */

static fate fate_of(const inquest *self, const tr_carrier *carrier) {
    const tr_event *event = event_of(self, carrier);
    if (carrier->fetch != TR_NONE) return FETCHED;
    if (carrier->is_variable) return STORED;
    /* A constant's NaN counts only once something is made of it. */
    if (carrier->spreads || tr_streq(node_of(self, carrier->event)->op, "Const")) return UNUSED;
    if (carrier->consumer != TR_NONE)
        return tr_chooses(node_of(self, carrier->consumer)) ? DISCARDED : ABSORBED;
    /* Version 1 has no records of results. But a node runs only if something needs it. */
    if (self->trace->processes.items[event->process].source.head.version == 1) return FETCHED;
    const tr_traced_step *step = tr_step_numbered(self->trace, event->step);
    return step && step->failure ? FAILED : ABSORBED;
}

static int worse(const suspect *x, const suspect *y) {
    return x->fate != y->fate ? (int)x->fate - (int)y->fate : x->origin - y->origin;
}

static int worst_first(const void *a, const void *b) {
    return worse(((const tr_table_entry *)a)->value, ((const tr_table_entry *)b)->value);
}

static tr_table find_suspects(inquest *self, int64_t step) {
    tr_table suspects = {0};
    for (int at = 0; at < self->spread.carriers.count; at++) {
        const tr_carrier *carrier = &self->carriers[at], *origin = &self->carriers[carrier->origin];
        const suspect fresh = {{event_of(self, origin)->node, origin->value->output},
                               fate_of(self, carrier),
                               carrier->origin,
                               at};
        if (!carrier->value->nans || fresh.fate == UNUSED || (step && event_of(self, carrier)->step != step))
            continue;
        suspect *known = tr_table_get(&suspects, (tr_bytes){(const char *)&fresh.key, sizeof fresh.key});
        if (!known) {
            known = tr_arena_copy(&self->spread.arena, &fresh, sizeof fresh);
            tr_table_put(&suspects, (tr_bytes){(const char *)&known->key, sizeof known->key}, known);
        }
        if (worse(&fresh, known) < 0) *known = fresh;
    }
    if (suspects.count) qsort(suspects.entries, (size_t)suspects.count, sizeof(tr_table_entry), worst_first);
    return suspects;
}

/* ---- Training that diverges ---- */

/* The largest magnitude in a variable, and since when it has kept growing. */
typedef struct {
    const tr_value_record *state;
    double size, calm_size;
    int64_t since_step;
} growth;

static void note_write(growth *self, const tr_value_record *state, int64_t step) {
    const double size = fmax(fabs(state->least), fabs(state->most));
    const bool is_calm = !self->calm_size || (size <= 1.05 * self->size && size <= 1000 * self->calm_size);
    *self = (growth){state, size, is_calm ? size : self->calm_size,
                     is_calm            ? 0
                     : self->since_step ? self->since_step
                                        : step};
}

/* An overflow is the end of a longer story if some variable has grown a millionfold before it. */
static void say_growth(inquest *self, int until, tr_finding *finding) {
    const tr_trace *trace = self->trace;
    tr_table variables = {0};
    for (const tr_event *event = trace->events.items; event < trace->events.items + until; event++) {
        for (const tr_value_record *state = tr_first_state(trace, event); state;
             state = tr_next_value(trace, state)) {
            growth *known = tr_table_get(&variables, tr_id_key(&state->hash));
            if (!known)
                tr_table_put(&variables, tr_id_key(&state->hash),
                             known = tr_arena_alloc(&self->spread.arena, sizeof *known));
            if (tr_is_finite(state) && state->least <= state->most) note_write(known, state, event->step);
        }
    }
    const growth *first = NULL;
    for (int i = 0; i < variables.count; i++) {
        const growth *each = variables.entries[i].value;
        if (each->size <= 1e6 * each->calm_size || !each->since_step) continue;
        if (!first || each->size > first->size) first = each;
    }
    tr_table_free(&variables);
    if (!first) return;
    const char *name = tr_label_text(trace, tr_variable_label(&self->spread, first->state));
    tr_text_printf(&finding->story,
                   "  the run has diverged since step %" PRId64 ": variable %s has grown from %.3g to %.3g\n",
                   first->since_step, name, first->calm_size, first->size);
    json_object_set_new(
        finding->more, "diverges",
        json_pack("{s:I,s:o}", "step", (json_int_t)first->since_step, "variable", tr_json_name(name)));
}

/* ---- Stories ---- */

static void say_place(const inquest *self, int event, int64_t step, tr_text *story) {
    const tr_event *run = &self->trace->events.items[event];
    tr_say_node(self->trace, run, story);
    if (run->step && run->step != step) tr_text_printf(story, " in step %" PRId64, run->step);
}

static void say_carrier(const inquest *self, const char *lead, const tr_carrier *carrier, int64_t step,
                        tr_text *story) {
    tr_text_printf(story, "%s", lead);
    if (carrier->is_variable)
        tr_text_printf(story, "variable %s, after ", tr_label_text(self->trace, carrier->holder));
    say_place(self, carrier->event, step, story);
    tr_text_printf(story, carrier->is_variable ? ", " : carrier->holder ? " keeps a value that " : " ");
    tr_say_value(self->trace, carrier->value, story);
    tr_text_printf(story, "\n");
}

static void say_inputs(inquest *self, int event, int64_t step, tr_text *story) {
    const tr_label *node = node_of(self, event);
    int told = 0;
    for (const char *input = tr_first_input(node); input && told < MOST_LINES;
         input = tr_next_field(node, input)) {
        const tr_output each = tr_maker_of_input(&self->spread.lineage, event, input);
        if (!each.value || each.value->kind != TR_KIND_VALUE) continue;
        say_carrier(self, "  its input ", &(tr_carrier){each.event, each.value}, step, story);
        told++;
    }
}

/* A finite weight may be the fault too, as a negative variance is. */
static void say_nearest_variable(inquest *self, int origin, tr_text *story) {
    int sources[MOST_SOURCES] = {origin}, count = 1;
    for (int i = 0; i < count; i++) {
        const tr_label *node = node_of(self, sources[i]);
        for (const char *input = tr_first_input(node); input; input = tr_next_field(node, input)) {
            const tr_output each = tr_maker_of_input(&self->spread.lineage, sources[i], input);
            const int variable = each.value && each.value->kind == TR_KIND_HANDLE
                                     ? tr_variable_label(&self->spread, each.value)
                                     : 0;
            if (variable) {
                tr_text_printf(story, "  the nearest variable that it depends on is %s\n",
                               tr_label_text(self->trace, variable));
                return;
            }
            if (each.value && count < MOST_SOURCES) sources[count++] = each.event;
        }
    }
}

static void say_origin(const inquest *self, const tr_carrier *origin, const tr_carrier *variable,
                       int64_t step, tr_text *story) {
    const tr_label *node = node_of(self, origin->event);
    const char *what = origin->value->nans ? "NaN" : "Inf";
    if (tr_reads_checkpoint(node) && variable) {
        tr_text_printf(story, "cause: the checkpoint holds %s in variable %s", what,
                       tr_label_text(self->trace, variable->holder));
        return;
    }
    tr_text_printf(story, "cause: ");
    say_place(self, origin->event, step, story);
    if (tr_only_passes_on(node))
        tr_text_printf(story, " is as far back as the records follow the %s", what);
    else if (tr_reads_checkpoint(node))
        tr_text_printf(story, " read %s from the checkpoint", what);
    else if (origin->has_inputs)
        tr_text_printf(story, " made %s from finite input", what);
    else
        tr_text_printf(story, " %s %s into the step", tr_streq(node->op, "Const") ? "puts" : "brought", what);
}

static void say_fate(const inquest *self, const suspect *judged, int64_t step, tr_text *story) {
    const tr_carrier *end = &self->carriers[judged->end];
    const int last = end->consumer == TR_NONE ? end->event : end->consumer;
    if (judged->fate <= STORED) {
        tr_text_printf(story, "; the NaN reaches %s%s", judged->fate == STORED ? "variable " : "",
                       judged->fate == STORED ? tr_label_text(self->trace, end->holder)
                                              : node_of(self, end->event)->text);
        if (event_of(self, end)->step != step)
            tr_text_printf(story, " in step %" PRId64, event_of(self, end)->step);
        tr_text_printf(story, judged->fate == FAILED ? ", and the step fails\n" : "\n");
        return;
    }
    const tr_value_record *output = tr_first_value(self->trace, &self->trace->events.items[last]);
    tr_text_printf(story, judged->fate == DISCARDED                      ? "; it is harmless, as "
                          : last != end->event && output && output->nans ? "; the NaN joins another in "
                                                                         : "; the NaN goes no further than ");
    say_place(self, last, step, story);
    tr_text_printf(story, judged->fate == DISCARDED ? " discards it\n" : "\n");
}

/* From the first NaN on the way to the end, back to the origin. */
static void say_chain(inquest *self, const tr_carrier *head, const char *title, tr_finding *finding) {
    const int64_t step = event_of(self, head)->step;
    tr_text_printf(&finding->story, "step %" PRId64 ": %s: ", step, title);
    for (const tr_carrier *at = head;; at = &self->carriers[at->cause]) {
        const bool is_origin = at->cause == TR_NONE;
        if (finding->chain.count < MOST_LINES || is_origin)
            say_carrier(self,
                        at == head                          ? ""
                        : finding->chain.count > MOST_LINES ? "  ...\n  its input "
                                                            : "  its input ",
                        at, step, &finding->story);
        tr_vec_push(&finding->chain, at->event);
        if (is_origin) break;
    }
    tr_reverse_chain(finding);
    if (!tr_reads_checkpoint(node_of(self, finding->chain.items[0])))
        say_inputs(self, finding->chain.items[0], step, &finding->story);
}

static void explain(inquest *self, const suspect *judged, bool is_first, tr_findings *out) {
    static const char *const reached[UNUSED] = {"fetch", "failure", "variable", "", ""};
    const tr_carrier *end = &self->carriers[judged->end], *origin = &self->carriers[end->origin];
    const tr_carrier *head = end, *variable = NULL; /* the first of either on the way */
    for (const tr_carrier *at = end; at; at = at->cause == TR_NONE ? NULL : &self->carriers[at->cause]) {
        if (at->value->nans) head = at;
        if (at->is_variable) variable = at;
    }
    const tr_event *event = event_of(self, origin);
    const int64_t step = event_of(self, head)->step;
    const bool is_restored = variable && tr_reads_checkpoint(node_of(self, origin->event));
    tr_finding finding = {event->step, "nan", is_restored ? variable->holder : event->node, event->process};
    finding.is_harmless = judged->fate == DISCARDED;
    finding.more = json_pack("{s:o,s:o,s:o}", "iteration",
                             event->iteration == TR_NONE ? json_null() : json_integer(event->iteration),
                             "reaches", tr_json_name(reached[judged->fate]), "variable",
                             tr_json_name(tr_label_text(self->trace, variable ? variable->holder : 0)));
    say_chain(self, head,
              finding.is_harmless ? "a harmless NaN"
              : is_first          ? "the first NaN"
                                  : "another NaN",
              &finding);
    if (!finding.is_harmless) say_nearest_variable(self, origin->event, &finding.story);
    if (is_first) say_growth(self, origin->event, &finding);
    if (variable && variable > head) say_carrier(self, "  then ", variable, step, &finding.story);
    say_origin(self, origin, variable, step, &finding.story);
    say_fate(self, judged, step, &finding.story);
    tr_vec_push(out, finding);
}

void tr_find_nan(const tr_trace *trace, int64_t step, tr_findings *out) {
    inquest self = {trace, tr_spread_of(trace)};
    self.carriers = self.spread.carriers.items;
    tr_table suspects = find_suspects(&self, step);
    for (int i = 0; i < tr_min(suspects.count, MOST_FINDINGS); i++)
        explain(&self, suspects.entries[i].value, !i, out);
    tr_table_free(&suspects);
    tr_spread_free(&self.spread);
}
