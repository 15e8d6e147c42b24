/* The first NaN, and the way back from it to the node that had only finite inputs. */
#include "cli/trace/findings.h"
#include "cli/trace/lineage.h"

#include <inttypes.h>

enum {
    MOST_LINES = 12 /* of a chain or of one node's inputs */
};

typedef enum {
    UNKNOWN,
    FINITE,
    HAS_INFINITY,
    HAS_NAN,
} health;

static health health_of(tr_output each) {
    if (!each.value) return UNKNOWN;
    if (each.value->nans) return HAS_NAN;
    return each.value->infinities ? HAS_INFINITY : FINITE;
}

static const tr_label *node_of(const tr_trace *trace, int event) {
    return &trace->labels.items[trace->events.items[event].node];
}

static tr_output output_with_nan(const tr_trace *trace, int event) {
    const tr_value_record *value = tr_first_value(trace, &trace->events.items[event]);
    while (value && !value->nans) value = tr_next_value(trace, value);
    return (tr_output){event, value};
}

static void say_output(const tr_trace *trace, const char *lead, tr_output each, tr_text *story) {
    tr_text_printf(story, "%s", lead);
    tr_say_node(trace, &trace->events.items[each.event], story);
    tr_text_printf(story, " ");
    tr_say_value(trace, each.value, story);
    tr_text_printf(story, "\n");
}

/* With a story, it tells of each. */
static tr_output worst_input(const tr_lineage *lineage, int event, tr_text *story) {
    const tr_label *node = node_of(lineage->trace, event);
    tr_output worst = {TR_NONE};
    int told = 0;
    for (const char *input = tr_first_input(node); input; input = tr_next_field(node, input)) {
        const tr_output each = tr_maker_of_input(lineage, event, input);
        if (story && each.value && told++ < MOST_LINES)
            say_output(lineage->trace, "  its input ", each, story);
        if (health_of(each) > health_of(worst)) worst = each;
    }
    return worst;
}

static void say_cause(const tr_trace *trace, tr_output origin, tr_output input, tr_text *story) {
    const tr_label *node = node_of(trace, origin.event);
    const char *what = origin.value->nans ? "NaN" : "Inf";
    tr_text_printf(story, "cause: ");
    tr_say_node(trace, &trace->events.items[origin.event], story);
    if (tr_only_passes_on(node))
        tr_text_printf(story, " is as far back as the records follow the %s", what);
    else if (input.value)
        tr_text_printf(story, " made %s from finite input", what);
    else
        tr_text_printf(story, " %s %s into the step", tr_streq(node->op, "Const") ? "puts" : "brought", what);
}

static int last_with_nan(const tr_trace *trace, int first) {
    int at = trace->events.count - 1;
    while (at > first && (trace->events.items[at].step != trace->events.items[first].step ||
                          !output_with_nan(trace, at).value || tr_only_passes_on(node_of(trace, at))))
        at--;
    return at;
}

static void explain(const tr_lineage *lineage, tr_output first, tr_findings *out) {
    const tr_trace *trace = lineage->trace;
    const tr_event *events = trace->events.items;
    tr_finding finding = {events[first.event].step, "nan"};
    tr_text_printf(&finding.story, "step %" PRId64 ": the first NaN: ", finding.step);
    say_output(trace, "", first, &finding.story);
    tr_output origin = first, input;
    for (;; origin = input) {
        tr_vec_push(&finding.chain, origin.event);
        input = worst_input(lineage, origin.event, NULL);
        if (health_of(input) <= FINITE) break;
        if (finding.chain.count < MOST_LINES) say_output(trace, "  its input ", input, &finding.story);
    }
    if (finding.chain.count > MOST_LINES) say_output(trace, "  ...\n  its input ", origin, &finding.story);
    worst_input(lineage, origin.event, &finding.story);
    say_cause(trace, origin, input, &finding.story);
    const int last = last_with_nan(trace, first.event);
    if (last != origin.event)
        tr_text_printf(&finding.story, "; the NaN reaches %s", node_of(trace, last)->text);
    tr_text_printf(&finding.story, "\n");
    tr_reverse_chain(&finding);
    finding.node = events[origin.event].node;
    finding.process = events[origin.event].process;
    const int iteration = events[origin.event].iteration;
    finding.more =
        json_pack("{s:o}", "iteration", iteration == TR_NONE ? json_null() : json_integer(iteration));
    tr_vec_push(out, finding);
}

void tr_find_nan(const tr_trace *trace, int64_t step, tr_findings *out) {
    for (int at = 0; at < trace->events.count; at++) {
        const tr_output each = output_with_nan(trace, at);
        /* A constant's NaN counts only once something is made of it. */
        if (!each.value || (step && trace->events.items[at].step != step) ||
            tr_streq(node_of(trace, at)->op, "Const"))
            continue;
        tr_lineage lineage = tr_lineage_of(trace, at);
        explain(&lineage, each, out);
        tr_lineage_free(&lineage);
        return;
    }
}
