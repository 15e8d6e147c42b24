#include "cli/trace/findings.h"

#include "cli/values/json.h"

#include <inttypes.h>

void tr_findings_free(tr_findings *findings) {
    for (int i = 0; i < findings->count; i++) {
        tr_vec_free(&findings->items[i].chain);
        tr_text_free(&findings->items[i].story);
        json_decref(findings->items[i].more);
    }
    tr_vec_free(findings);
}

void tr_reverse_chain(tr_finding *finding) {
    int *events = finding->chain.items;
    for (int low = 0, high = finding->chain.count - 1; low < high; low++, high--) {
        const int swapped = events[low];
        events[low] = events[high];
        events[high] = swapped;
    }
}

/* ---- Words ---- */

static tr_phrase in_units(double amount, const char *const units[3]) {
    int unit = 0;
    for (; unit < 2 && amount >= 1000; unit++) amount /= 1000;
    tr_phrase phrase;
    snprintf(phrase.text, sizeof phrase.text, "%.*f %s", amount < 100 && amount != (int)amount, amount,
             units[unit]);
    return phrase;
}

tr_phrase tr_duration_phrase(int64_t nanoseconds) {
    return in_units((double)tr_max(nanoseconds, 0) / 1000, (const char *[]){"us", "ms", "s"});
}

tr_phrase tr_size_phrase(uint64_t bytes) {
    return in_units((double)bytes, (const char *[]){"B", "kB", "MB"});
}

void tr_say_step(const tr_traced_step *step, tr_text *out) {
    tr_text_printf(out, *step->name ? "step %" PRId64 " (%s)" : "step %" PRId64 "%s", step->number,
                   step->name);
}

const char *tr_step_outcome(const tr_traced_step *step) {
    return step->failure ? step->failure : step->answer == TR_NONE ? "unfinished" : "OK";
}

json_t *tr_json_name(const char *name) {
    return *name ? tr_json_text(name) : json_null();
}

void tr_say_node(const tr_trace *trace, const tr_event *node, tr_text *out) {
    const tr_label *label = &trace->labels.items[node->node];
    tr_text_printf(out, "%s (%s)", label->text, label->shown_op);
    if (trace->processes.count > 1) tr_text_printf(out, " on %s", tr_task_of(trace, node->process));
    if (node->iteration != TR_NONE) tr_text_printf(out, " in iteration %d", node->iteration);
}

void tr_say_value(const tr_trace *trace, const tr_value_record *value, tr_text *out) {
    if (value->kind == TR_KIND_HANDLE)
        tr_text_printf(out, "is a handle%s%s", value->resource ? " of " : "",
                       tr_label_text(trace, (int)value->resource));
    else if (value->kind == TR_KIND_VARIANT)
        tr_text_printf(out, "is a variant");
    else if (value->nans || value->infinities)
        tr_text_printf(out, "has %" PRIu32 " %s of %" PRId64 " value%s",
                       value->nans ? value->nans : value->infinities, value->nans ? "NaN" : "Inf",
                       value->count, value->count == 1 ? "" : "s");
    else if (value->least > value->most)
        tr_text_printf(out, "has %" PRId64 " elements, with the hash %016" PRIx64, value->count, value->hash);
    else if (value->least == value->most)
        tr_text_printf(out, "is %s%.9g", value->count > 1 ? "all " : "", value->least);
    else
        tr_text_printf(out, "is finite, %.9g to %.9g", value->least, value->most);
    if ((value->nans || value->infinities) && value->count > 1)
        tr_text_printf(out, ", the first at %s",
                       tr_label_text(trace, (int)(value->nans ? value->first_nan : value->first_infinity)));
}

const char *tr_brief_op(const tr_label *node) {
    return tr_starts_with(node->shown_op, "weights") ? "weights" : node->shown_op;
}

bool tr_only_passes_on(const tr_label *node) {
    static const char *const endings[] = {"Identity", "IdentityN", "Switch", "_SwitchN", "Merge",
                                          "Call",     "Snapshot",  "_Send",  "_Recv",    "_Retval"};
    for (size_t i = 0; i < TR_COUNT(endings); i++)
        if (tr_ends_with(node->op, endings[i])) return true;
    return false;
}

bool tr_reads_checkpoint(const tr_label *node) {
    return tr_starts_with(node->op, "Restore");
}
