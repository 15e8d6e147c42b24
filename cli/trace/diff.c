/* The first output that differs between two traces. Outputs are matched by step, node and how often the node
 * has run before in that step, so the two may be placed and scheduled differently. */
#include "cli/trace/findings.h"
#include "mailbox/trace/repeats.h"

#include <inttypes.h>

static int by_key(const void *a, const void *b) {
    const tr_keyed_output *x = a, *y = b;
    return x->key != y->key ? (x->key > y->key) - (x->key < y->key) : x->event - y->event;
}

/* Where some runs of a node were left out, it is not known which run a later one is. */
static bool follows_omission(const tr_trace *trace, const tr_table *omissions, const tr_event *event) {
    const tr_tally key = {(uint64_t)event->step, (tr_name)event->node};
    const tr_tally *tally = trace->omissions.count ? tr_table_get(omissions, tr_tally_key(&key)) : NULL;
    return tally && event->time_ns >= tally->first_ns;
}

tr_keyed_outputs tr_key_outputs(const tr_trace *trace, int64_t step) {
    uint64_t *hashes = tr_alloc_array((size_t)trace->labels.count, sizeof *hashes);
    for (int i = 0; i < trace->labels.count; i++) {
        const tr_label *label = &trace->labels.items[i];
        const size_t name_and_op = strlen(label->whole.data) + 1 + strlen(label->op);
        if (*label->op && !tr_only_passes_on(label))
            hashes[i] = tr_hash((tr_bytes){label->whole.data, name_and_op});
    }
    tr_table omissions = {0};
    for (int i = 0; i < trace->omissions.count; i++) {
        tr_tally *tally = &trace->omissions.items[i].tally,
                 *other = tr_table_get(&omissions, tr_tally_key(tally));
        if (!other || tally->first_ns < other->first_ns) tr_table_put(&omissions, tr_tally_key(tally), tally);
    }
    tr_keyed_outputs found = {0};
    for (int at = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        if (!hashes[event->node] || (step && event->step != step) ||
            follows_omission(trace, &omissions, event))
            continue;
        for (const tr_value_record *value = tr_first_value(trace, event); value;
             value = tr_next_value(trace, value)) {
            if (value->kind != TR_KIND_VALUE) continue;
            const uint64_t key[] = {hashes[event->node], (uint64_t)event->step, value->output};
            tr_vec_push(&found, (tr_keyed_output){tr_hash((tr_bytes){(const char *)key, sizeof key}), at,
                                                  (int)(value - trace->values.items)});
        }
    }
    if (found.count) qsort(found.items, (size_t)found.count, sizeof(tr_keyed_output), by_key);
    tr_table_free(&omissions);
    free(hashes);
    return found;
}

static void explain(const tr_trace *trace, tr_keyed_output ours, const tr_trace *other,
                    tr_keyed_output theirs, tr_findings *out) {
    const tr_event *event = &trace->events.items[ours.event];
    const tr_label *node = &trace->labels.items[event->node];
    tr_finding finding = {event->step, "value", event->node, event->process};
    tr_text *story = &finding.story;
    tr_vec_push(&finding.chain, ours.event);
    tr_text_printf(story, "step %" PRId64 ": the first difference is in output %" PRIu32 " of ", event->step,
                   trace->values.items[ours.value].output);
    tr_say_node(trace, event, story);
    tr_text_printf(story, "\n  in the first trace it ");
    tr_say_value(trace, &trace->values.items[ours.value], story);
    tr_text_printf(story, "\n  in the second it ");
    tr_say_value(other, &other->values.items[theirs.value], story);
    tr_text_printf(story, "\ncause: %s %s\n", node->text,
                   tr_streq(node->op, "_Arg")    ? "was fed another value"
                   : tr_streq(node->op, "Const") ? "is another constant"
                                                 : "gave another value, though all before it agree: it is "
                                                   "random, or reads a state or a file that differs");
    tr_vec_push(out, finding);
}

int tr_compare_outputs(const tr_trace *trace, const tr_trace *other, tr_keyed_outputs theirs, int64_t step,
                       tr_findings *out) {
    tr_keyed_outputs ours = tr_key_outputs(trace, step);
    int compared = 0;
    tr_keyed_output our_first = {.event = INT32_MAX}, their_first = {0};
    for (int i = 0, j = 0; i < ours.count && j < theirs.count;) {
        const tr_keyed_output a = ours.items[i], b = theirs.items[j];
        i += a.key <= b.key;
        j += b.key <= a.key;
        if (a.key != b.key) continue;
        compared++;
        if (trace->values.items[a.value].hash == other->values.items[b.value].hash ||
            a.event >= our_first.event)
            continue;
        our_first = a;
        their_first = b;
    }
    if (our_first.event != INT32_MAX) explain(trace, our_first, other, their_first, out);
    tr_vec_free(&ours);
    return compared;
}

int tr_find_difference(const tr_trace *trace, const tr_trace *other, int64_t step, tr_findings *out) {
    tr_keyed_outputs theirs = tr_key_outputs(other, step);
    const int compared = tr_compare_outputs(trace, other, theirs, step, out);
    tr_vec_free(&theirs);
    return compared;
}
