/* The first NaN, and the way back from it to the node that had only finite inputs. */
#include "cli/trace/findings.h"

#include <inttypes.h>

enum {
    MOST_LINES = 12, /* then only the origin is told */
    MOST_HOPS = 200,
};

/* One output of one run of a node. */
typedef struct {
    int event;
    const tr_value_record *value; /* NULL if there is none */
} output;

static int badness(output each) {
    return !each.value ? 0 : each.value->nans ? 3 : each.value->infinities ? 2 : 1;
}

static const tr_label *node_of(const tr_trace *trace, int event) {
    return &trace->labels.items[trace->events.items[event].node];
}

/* The node's worst output, or just output `index` unless that is negative. */
static output output_of(const tr_trace *trace, int event, long index) {
    output worst = {event};
    for (const tr_value_record *value = tr_first_value(trace, &trace->events.items[event]); value;
         value = tr_next_value(trace, value))
        if ((index < 0 || value->output == index) && badness((output){event, value}) > badness(worst))
            worst.value = value;
    return worst;
}

static bool is_earlier_node(const tr_trace *trace, int at, int event) {
    return trace->events.items[at].first_value != TR_NONE &&
           trace->events.items[at].step == trace->events.items[event].step;
}

/* From a node that only hands a value on, to the one that made it. */
static output maker_of(const tr_trace *trace, output seen) {
    for (int at = seen.event - 1; seen.value && tr_only_passes_on(node_of(trace, seen.event)) && at >= 0;
         at--) {
        if (!is_earlier_node(trace, at, seen.event)) continue;
        for (const tr_value_record *value = tr_first_value(trace, &trace->events.items[at]); value;
             value = tr_next_value(trace, value))
            if (value->hash == seen.value->hash) seen = (output){at, value};
    }
    return seen;
}

/* `input` is "name:N" or "name". An iteration on another device may have run ahead of the consumer's. */
static output find_input(const tr_trace *trace, int consumer, const char *input) {
    const char *colon = strrchr(input, ':');
    const tr_bytes name = {input, colon ? (size_t)(colon - input) : strlen(input)};
    const tr_event *events = trace->events.items;
    for (int at = consumer - 1; at >= 0; at--) {
        if (!is_earlier_node(trace, at, consumer) ||
            !tr_bytes_equal(tr_bytes_of(node_of(trace, at)->whole.data), name))
            continue;
        if (events[at].from != events[consumer].from && events[consumer].iteration != TR_NONE &&
            events[at].iteration > events[consumer].iteration)
            continue;
        return maker_of(trace, output_of(trace, at, colon ? strtol(colon + 1, NULL, 10) : -1));
    }
    return (output){TR_NONE};
}

static void say_output(const tr_trace *trace, const char *lead, output each, tr_text *story) {
    tr_text_printf(story, "%s", lead);
    tr_say_node(trace, &trace->events.items[each.event], story);
    tr_text_printf(story, " ");
    tr_say_value(trace, each.value, story);
    tr_text_printf(story, "\n");
}

/* With a story, it tells of each. */
static output worst_input(const tr_trace *trace, int event, tr_text *story) {
    const tr_label *node = node_of(trace, event);
    output worst = {TR_NONE};
    for (const char *input = *node->op ? tr_next_field(node, tr_next_field(node, node->op)) : NULL; input;
         input = tr_next_field(node, input)) {
        const output each = find_input(trace, event, input);
        if (story && each.value) say_output(trace, "  its input ", each, story);
        if (badness(each) > badness(worst)) worst = each;
    }
    return worst;
}

static void say_cause(const tr_trace *trace, output origin, output input, tr_text *story) {
    const char *op = node_of(trace, origin.event)->op, *what = origin.value->nans ? "NaN" : "Inf";
    tr_text_printf(story, "cause: ");
    tr_say_node(trace, &trace->events.items[origin.event], story);
    if (badness(input) > 1)
        tr_text_printf(story, " is as far back as the %s was followed", what);
    else if (input.value)
        tr_text_printf(story, " made %s from finite input", what);
    else
        tr_text_printf(story, " %s %s into the step", tr_streq(op, "Const") ? "puts" : "brought", what);
}

static void explain(const tr_trace *trace, output first, tr_findings *out) {
    const tr_event *events = trace->events.items;
    tr_finding finding = {events[first.event].step, "nan"};
    tr_text_printf(&finding.story, "step %" PRId64 ": the first NaN: ", finding.step);
    say_output(trace, "", first, &finding.story);
    output origin = first, input;
    for (;; origin = input) {
        tr_vec_push(&finding.chain, origin.event);
        input = worst_input(trace, origin.event, NULL);
        if (badness(input) <= 1 || finding.chain.count == MOST_HOPS) break;
        if (finding.chain.count < MOST_LINES) say_output(trace, "  its input ", input, &finding.story);
    }
    if (finding.chain.count > MOST_LINES) say_output(trace, "  ...\n  its input ", origin, &finding.story);
    worst_input(trace, origin.event, &finding.story);
    say_cause(trace, origin, input, &finding.story);
    int last = first.event;
    for (int at = last; at < trace->events.count; at++)
        if (is_earlier_node(trace, at, first.event) && badness(output_of(trace, at, -1)) == 3 &&
            !tr_only_passes_on(node_of(trace, at)))
            last = at;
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
        const output each = output_of(trace, at, -1);
        /* A constant's NaN counts only once something is made of it. */
        if (badness(each) < 3 || (step && trace->events.items[at].step != step) ||
            tr_streq(node_of(trace, at)->op, "Const"))
            continue;
        explain(trace, each, out);
        return;
    }
}
