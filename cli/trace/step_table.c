#include "cli/trace/step_table.h"

#include "cli/trace/as_json.h"
#include "cli/trace/path.h"

#include <inttypes.h>

enum {
    WIDEST_NAME = 32
};

/* `path` is empty if it is not known. */
static void print_row(const tr_trace *trace, const tr_traced_step *step, const tr_critical_path *path,
                      int width) {
    printf("%6" PRId64 "  %-*s %10.3f %9s", step->number, width, step->name, (double)step->start_ns / 1e6,
           tr_duration_phrase(tr_step_duration(step)).text);
    for (tr_use use = 0; use < TR_USES; use++)
        printf(" %9s", path->step ? tr_duration_phrase(path->totals[use]).text : "");
    tr_text chief = {0};
    if (path->shares.count) tr_say_share(trace, path->shares.items, &chief);
    const bool is_well = !step->failure && step->answer != TR_NONE;
    printf("  %s%s%s\n", is_well ? "" : tr_step_outcome(step), is_well || !chief.size ? "" : ": ",
           tr_text_string(&chief));
    tr_text_free(&chief);
}

static void print_json_row(const tr_trace *trace, const tr_traced_step *step, const tr_critical_path *path) {
    const tr_share *node = tr_costliest_node(trace, path);
    json_t *row =
        json_pack("{s:I,s:o,s:o,s:f,s:f,s:o}", "step", (json_int_t)step->number, "name",
                  tr_json_name(step->name), "outcome", tr_json_name(tr_step_outcome(step)), "time_us",
                  (double)step->start_ns / 1000, "step_us", (double)tr_step_duration(step) / 1000, "node",
                  tr_json_name(tr_label_text(trace, node ? node->key.label : 0)));
    static const char *const keys[TR_USES] = {"compute_us", "transfer_us", "wait_us"};
    for (tr_use use = 0; use < TR_USES; use++)
        json_object_set_new(row, keys[use],
                            path->step ? json_real((double)path->totals[use] / 1000) : json_null());
    json_dumpf(row, stdout, JSON_COMPACT | JSON_REAL_PRECISION(12));
    json_decref(row);
}

static void print_groups(const tr_trace *trace, int width) {
    tr_step_groups groups = tr_group_steps(trace);
    if (groups.count)
        printf("\n%6s  %-*s %10s %9s %9s\n", "count", width, "name", "quickest", "median", "slowest");
    for (const tr_step_group *group = groups.items; group < groups.items + groups.count; group++) {
        const tr_traced_step *slowest = group->items[group->count - 1];
        printf("%6d  %-*s %10s %9s %9s  (step %" PRId64 ")\n", group->count, width, slowest->name,
               tr_duration_phrase(tr_step_duration(group->items[0])).text,
               tr_duration_phrase(tr_step_duration(tr_median_step(group))).text,
               tr_duration_phrase(tr_step_duration(slowest)).text, slowest->number);
    }
    tr_step_groups_free(&groups);
}

void tr_print_steps(const tr_trace *trace, int64_t wanted, int64_t last, bool as_json) {
    const tr_traced_step *end =
        wanted ? tr_step_numbered(trace, wanted) + 1 : trace->steps.items + trace->steps.count;
    const tr_traced_step *first = end - (wanted     ? 1
                                         : last < 0 ? trace->steps.count
                                                    : tr_min(last, trace->steps.count));
    int width = (int)strlen("name");
    for (const tr_traced_step *step = first; step < end; step++)
        width = (int)tr_max(width, tr_min((int64_t)strlen(step->name), WIDEST_NAME));
    if (as_json)
        printf("{\"steps\":[");
    else
        printf("%6s  %-*s %10s %9s %9s %9s %9s  %s\n", "step", width, "name", "began (ms)", "took", "compute",
               "transfer", "waiting", "most of all");
    tr_pathfinder finder = tr_pathfinder_of(trace);
    for (const tr_traced_step *step = first; step < end; step++) {
        tr_critical_path path =
            tr_has_path(trace, step) ? tr_walk_path(&finder, step) : (tr_critical_path){0};
        if (as_json && step > first) putchar(',');
        if (as_json)
            print_json_row(trace, step, &path);
        else
            print_row(trace, step, &path, width);
        tr_critical_path_free(&path);
    }
    tr_pathfinder_free(&finder);
    if (as_json)
        tr_print_gaps(trace, stdout);
    else if (end - first > 1)
        print_groups(trace, width);
}
