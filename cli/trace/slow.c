/* Where the time of a typical step goes, and how the slow ones of its name differ from it. */
#include "base/table.h"
#include "cli/trace/path.h"

#include <inttypes.h>

enum {
    MOST_LINES = 8,
    MOST_DIFFERENCES = 4,
    MOST_SLOW_FINDINGS = 3,
    MOST_SLOW_STEPS = 64, /* that are examined */
};

#define SLOW_FACTOR 1.5

void tr_say_share(const tr_trace *trace, const tr_share *share, tr_text *out) {
    const tr_label *label = &trace->labels.items[share->key.label];
    const char *name = label->text;
    switch (share->key.reason) {
    case TR_FOR_NODE: tr_text_printf(out, "%s (%s)", name, tr_brief_op(label)); break;
    case TR_FOR_FREEING: tr_text_printf(out, "freeing the inputs of %s", name); break;
    case TR_FOR_DISPATCH: tr_text_printf(out, "passing values from node to node"); break;
    case TR_FOR_RECORDING: tr_text_printf(out, "recording values for this trace"); break;
    case TR_FOR_OMITTED:
        tr_text_printf(out, "going round the loop, in iterations that were only counted");
        return;
    case TR_FOR_MOVING: tr_text_printf(out, "moving %s", *name ? name : "feeds, fetches and plans"); break;
    case TR_FOR_PARKED:
        tr_text_printf(out, *label->op ? "parked in %s (%s)" : "parked at %s%s", name, label->shown_op);
        break;
    case TR_FOR_ACTOR:
        tr_text_printf(out,
                       tr_starts_with(name, "planner") || tr_starts_with(name, "functions")
                           ? "compiling, in the %s"
                           : "the work of the %s",
                       name);
        break;
    case TR_FOR_THREAD: tr_text_printf(out, "waiting for a thread to run the %s", name); break;
    case TR_FOR_OTHERS: tr_text_printf(out, "waiting behind other steps at the %s", name); break;
    case TR_FOR_CPU: tr_text_printf(out, "waiting for a free core"); break;
    case TR_FOR_UNKNOWN: tr_text_printf(out, "a stretch whose records are missing"); return;
    }
    if (share->bytes && *name) tr_text_printf(out, " (%s)", tr_size_phrase(share->bytes).text);
    if (trace->processes.count > 1)
        tr_text_printf(out, " %s %s", share->key.reason == TR_FOR_MOVING ? "at" : "on",
                       tr_task_of(trace, share->key.process));
}

static double percent(int64_t part_ns, int64_t whole_ns) {
    return 100.0 * (double)part_ns / (double)tr_max(whole_ns, 1);
}

static tr_finding begin_finding(const tr_critical_path *path) {
    const tr_traced_step *step = path->step;
    const int64_t *totals = path->totals;
    tr_finding finding = {step->number};
    for (int i = path->chain.count - 1; i >= 0; i--) tr_vec_push(&finding.chain, path->chain.items[i]);
    finding.more = json_pack(
        "{s:o,s:f,s:f,s:f,s:f}", "name", tr_json_name(step->name), "step_us",
        (double)tr_max(tr_step_duration(step), 1) / 1000, "compute_us", (double)totals[TR_USE_COMPUTE] / 1000,
        "transfer_us", (double)totals[TR_USE_TRANSFER] / 1000, "wait_us", (double)totals[TR_USE_WAIT] / 1000);
    tr_say_step(step, &finding.story);
    tr_text_printf(&finding.story, " %s %s", step->failure ? "failed after" : "took",
                   tr_duration_phrase(tr_step_duration(step)).text);
    return finding;
}

static void say_line(const tr_trace *trace, const tr_share *share, const char *sign, int64_t whole_ns,
                     tr_text *story) {
    const tr_phrase time = tr_duration_phrase(share->ns);
    tr_text_printf(story, "  %*s%s %3.0f%%  %-8s  ", (int)tr_max(8 - (int64_t)strlen(time.text), 0), sign,
                   time.text, percent(share->ns, whole_ns), tr_use_names[tr_use_of(share->key.reason)]);
    tr_say_share(trace, share, story);
    tr_text_printf(story, "\n");
}

static void blame(const tr_share *share, tr_finding *finding) {
    finding->node = share ? share->key.label : 0;
    finding->process = share ? share->key.process : 0;
}

/* `group` is NULL unless the step stands for one. */
static void tell_path(const tr_trace *trace, const tr_critical_path *path, const tr_step_group *group,
                      tr_findings *out) {
    const int64_t *totals = path->totals, whole = tr_step_duration(path->step);
    tr_finding finding = begin_finding(path);
    tr_text *story = &finding.story;
    tr_use most = TR_USE_COMPUTE;
    for (tr_use use = 0; use < TR_USES; use++) most = totals[use] > totals[most] ? use : most;
    tr_text_printf(
        story, ": compute %s, transfer %s, waiting %s\n", tr_duration_phrase(totals[TR_USE_COMPUTE]).text,
        tr_duration_phrase(totals[TR_USE_TRANSFER]).text, tr_duration_phrase(totals[TR_USE_WAIT]).text);
    if (group && group->count > 1)
        tr_text_printf(story, "  it is the median of %d such steps, which took %s to %s\n", group->count,
                       tr_duration_phrase(tr_step_duration(group->items[0])).text,
                       tr_duration_phrase(tr_step_duration(group->items[group->count - 1])).text);
    const tr_share *chief = NULL;
    for (int i = 0; i < path->shares.count; i++) {
        if (!chief && tr_use_of(path->shares.items[i].key.reason) == most) chief = &path->shares.items[i];
        if (i < MOST_LINES) say_line(trace, &path->shares.items[i], "", whole, story);
    }
    tr_text_printf(story, "cause: %.0f%% of the time is %s%s", percent(totals[most], whole),
                   most == TR_USE_WAIT ? "waiting" : tr_use_names[most], chief ? ", most of all " : "");
    if (chief) tr_say_share(trace, chief, story);
    const tr_share *node = tr_costliest_node(trace, path);
    if (node && node->key.reason == TR_FOR_NODE && chief && !*trace->labels.items[chief->key.label].op &&
        node->ns > whole / 20) {
        tr_text_printf(story, "; of the nodes, ");
        tr_say_share(trace, node, story);
    }
    if (path->crossings)
        tr_text_printf(story, "; the path crosses between processes %d times", path->crossings);
    tr_text_printf(story, "\n");
    finding.cause = tr_use_names[most];
    blame(node, &finding);
    tr_vec_push(out, finding);
}

/* ---- Slow steps ---- */

/* Steps that overlap have executors of their own, and so labels of their own for the same thing. */
static bool are_alike(const tr_trace *trace, const tr_share *a, const tr_share *b) {
    return a->key.reason == b->key.reason && a->key.process == b->key.process &&
           (a->key.label == b->key.label ||
            (tr_is_executor(trace, a->key.label) && tr_is_executor(trace, b->key.label)));
}

/* Leaves in `slow` what each share took longer than in `usual`, largest first. */
static void subtract(tr_critical_path *slow, const tr_table *usual) {
    tr_share *shares = slow->shares.items;
    for (int i = 0; i < slow->shares.count; i++) {
        const tr_share *same =
            tr_table_get(usual, (tr_bytes){(const char *)&shares[i].key, sizeof shares[i].key});
        if (same) shares[i].ns -= same->ns;
    }
    tr_sort_shares(slow);
}

/* Of the differences. A busy machine stretches whatever else there is, so that comes first if it counts. */
static const tr_share *chief_of(const tr_critical_path *slow) {
    const tr_share *shares = slow->shares.items;
    return shares->key.reason == TR_FOR_CPU && slow->shares.count > 1 &&
                   shares[1].key.reason == TR_FOR_NODE && shares[1].ns > shares->ns / 20
               ? shares + 1
               : shares;
}

static void tell_difference(const tr_trace *trace, const tr_critical_path *slow,
                            const tr_critical_path *usual, int alike, tr_findings *out) {
    const int64_t extra = tr_step_duration(slow->step) - tr_step_duration(usual->step);
    const tr_share *shares = slow->shares.items, *chief = chief_of(slow);
    tr_finding finding = begin_finding(slow);
    tr_text *story = &finding.story;
    tr_text_printf(story, ", which is %s more than step %" PRId64 "\n", tr_duration_phrase(extra).text,
                   usual->step->number);
    for (int i = 0; i < tr_min(slow->shares.count, MOST_DIFFERENCES) && (!i || shares[i].ns > extra / 20);
         i++)
        say_line(trace, &shares[i], "+", extra, story);
    tr_text_printf(story, "cause: step %" PRId64 " is slow, and its extra time is most of all ",
                   slow->step->number);
    tr_say_share(trace, chief, story);
    if (chief != shares) tr_text_printf(story, ", besides waiting for a free core");
    if (alike) tr_text_printf(story, "; %d more %s like it", alike, alike == 1 ? "is" : "are");
    tr_text_printf(story, "\n");
    finding.cause = tr_use_names[tr_use_of(chief->key.reason)];
    blame(*trace->labels.items[chief->key.label].op ? chief : NULL, &finding);
    json_object_set_new(finding.more, "typical_step", json_integer(usual->step->number));
    tr_vec_push(out, finding);
}

/* One finding for each of the chief causes, about the slowest step that has it. */
static void tell_slow_steps(const tr_pathfinder *finder, const tr_step_group *group,
                            const tr_critical_path *usual, tr_findings *out) {
    tr_table shares = {0};
    for (tr_share *each = usual->shares.items; each < usual->shares.items + usual->shares.count; each++)
        tr_table_put(&shares, (tr_bytes){(const char *)&each->key, sizeof each->key}, each);
    tr_critical_path told[MOST_SLOW_FINDINGS];
    int count = 0, alike[MOST_SLOW_FINDINGS] = {0};
    for (int i = group->count - 1; i >= tr_max(group->count - MOST_SLOW_STEPS, 0); i--) {
        if ((double)tr_step_duration(group->items[i]) <= SLOW_FACTOR * (double)tr_step_duration(usual->step))
            break;
        tr_critical_path slow = tr_walk_path(finder, group->items[i]);
        subtract(&slow, &shares);
        int place = slow.shares.count ? 0 : MOST_SLOW_FINDINGS;
        while (place < count && !are_alike(finder->trace, chief_of(&told[place]), chief_of(&slow))) place++;
        if (place < count) alike[place]++;
        if (place == count && count < MOST_SLOW_FINDINGS)
            told[count++] = slow;
        else
            tr_critical_path_free(&slow);
    }
    for (int i = 0; i < count; i++) {
        tell_difference(finder->trace, &told[i], usual, alike[i], out);
        tr_critical_path_free(&told[i]);
    }
    tr_table_free(&shares);
}

void tr_find_path(const tr_trace *trace, int64_t wanted, tr_findings *out) {
    tr_step_groups groups = tr_group_steps(trace);
    const tr_step_group *group = wanted ? NULL : tr_main_group(&groups);
    const tr_traced_step *step = group ? tr_median_step(group) : tr_step_numbered(trace, wanted);
    if (step && step->answer != TR_NONE) {
        tr_pathfinder finder = tr_pathfinder_of(trace);
        tr_critical_path path = tr_walk_path(&finder, step);
        tell_path(trace, &path, group, out);
        if (group) tell_slow_steps(&finder, group, &path, out);
        tr_critical_path_free(&path);
        tr_pathfinder_free(&finder);
    }
    tr_step_groups_free(&groups);
}
