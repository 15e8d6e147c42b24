/* The index of a trace's steps: their records, names, times and outcomes. */
#include "base/table.h"
#include "cli/trace/findings.h"

#include <inttypes.h>

static int by_number(const void *a, const void *b) {
    const int64_t x = ((const tr_traced_step *)a)->number, y = ((const tr_traced_step *)b)->number;
    return (x > y) - (x < y);
}

tr_traced_step *tr_step_numbered(const tr_trace *trace, int64_t number) {
    if (!number || !trace->steps.count) return NULL;
    return bsearch(&(tr_traced_step){number}, trace->steps.items, (size_t)trace->steps.count,
                   sizeof(tr_traced_step), by_number);
}

static void add_step(tr_trace *trace, tr_table *known, const int64_t *number, int64_t time_ns) {
    if (!*number || tr_table_put(known, tr_id_key((const uint64_t *)number), trace)) return;
    tr_vec_push(&trace->steps,
                (tr_traced_step){*number, "", .start_ns = time_ns, .end_ns = time_ns, .answer = TR_NONE});
}

/* A ring may have nothing left of a step but its waits. */
static void find_steps(tr_trace *trace) {
    tr_table known = {0};
    for (const tr_event *event = trace->events.items; event < trace->events.items + trace->events.count;
         event++)
        if (event == trace->events.items || event->step != event[-1].step)
            add_step(trace, &known, &event->step, event->time_ns);
    for (int i = 0; i < trace->waits.count; i++) {
        const tr_wait_cell *cell = &trace->waits.items[i].cell;
        add_step(trace, &known, (const int64_t *)&cell->step,
                 cell->since_ns == TR_NEVER ? 0 : cell->since_ns);
    }
    tr_table_free(&known);
    if (trace->steps.count)
        qsort(trace->steps.items, (size_t)trace->steps.count, sizeof(tr_traced_step), by_number);
}

static void gather_events(tr_trace *trace) {
    tr_traced_step *step = NULL;
    for (int at = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        if (!step || step->number != event->step) step = tr_step_numbered(trace, event->step);
        if (!step) continue;
        tr_vec_push(&step->events, at);
        const int64_t begun_ns = tr_max(event->time_ns, event->handled_ns);
        if (tr_streq(tr_event_kind(trace, event), "ran")) {
            step->answer = at;
            step->end_ns = begun_ns;
        } else if (step->answer == TR_NONE) {
            step->end_ns = tr_max(step->end_ns, begun_ns + event->duration_ns);
        }
    }
}

static void apply_waits(tr_trace *trace) {
    for (const tr_open_wait *wait = trace->waits.items; wait < trace->waits.items + trace->waits.count;
         wait++) {
        tr_traced_step *step = tr_step_numbered(trace, (int64_t)wait->cell.step);
        if (!step || wait->cell.kind != TR_WAIT_STEP) continue;
        step->name = tr_label_text(trace, (int)wait->cell.node);
        if (wait->cell.since_ns != TR_NEVER) step->start_ns = tr_min(step->start_ns, wait->cell.since_ns);
        if (wait->cell.failed_ns != TR_NEVER) step->failure = "FAILED";
        if (step->answer == TR_NONE) step->end_ns = tr_max(step->end_ns, tr_wait_end(trace, wait));
    }
}

/* For a step that its program has not named. One that reads a checkpoint loads a model. */
static const char *guess_name(const tr_trace *trace, const tr_traced_step *step, const char *goals) {
    const char *last = step->name;
    for (int i = 0; i < step->events.count; i++) {
        const tr_event *event = &trace->events.items[step->events.items[i]];
        const tr_label *node = &trace->labels.items[event->node];
        if (tr_reads_checkpoint(node)) return "load";
        if (tr_is_node(event) && !tr_only_passes_on(node)) last = node->text;
    }
    return *goals ? goals : *step->name ? step->name : last;
}

static void apply_marks(tr_trace *trace) {
    const tr_mark **beginnings = tr_alloc_array((size_t)trace->steps.count + 1, sizeof(tr_mark *));
    for (const tr_mark *mark = trace->marks.items; mark < trace->marks.items + trace->marks.count; mark++) {
        tr_traced_step *step = tr_step_numbered(trace, mark->step);
        if (step && mark->kind == TR_KIND_FAILURE) step->failure = tr_label_text(trace, mark->text);
        if (step && mark->kind == TR_KIND_STEP) beginnings[step - trace->steps.items] = mark;
    }
    for (int i = 0; i < trace->steps.count; i++) {
        const tr_mark *mark = beginnings[i] ? beginnings[i] : &(tr_mark){0};
        tr_traced_step *step = &trace->steps.items[i];
        step->name = mark->text ? tr_label_text(trace, mark->text)
                                : guess_name(trace, step, tr_label_text(trace, mark->goals));
    }
    free(beginnings);
    tr_vec_free(&trace->marks);
}

static void note_omission(tr_trace *trace, const tr_traced_step *step, int64_t count) {
    if (!count) return;
    const char *gap = tr_arena_format(
        &trace->arena, "%" PRId64 " records from the middle of a long loop%s were only counted", count,
        step ? tr_arena_format(&trace->arena, " in step %" PRId64, step->number) : " outside any step");
    tr_vec_push(&trace->gaps, gap);
}

static void apply_omissions(tr_trace *trace) {
    int64_t *counts = tr_alloc_array((size_t)trace->steps.count + 1, sizeof *counts);
    for (int i = 0; i < trace->omissions.count; i++) {
        const tr_tally *tally = &trace->omissions.items[i].tally;
        tr_traced_step *step = tr_step_numbered(trace, (int64_t)tally->step);
        counts[step ? step - trace->steps.items : trace->steps.count] += tally->count;
        if (!step) continue;
        step->omitted_from_ns =
            step->omissions.count ? tr_min(step->omitted_from_ns, tally->first_ns) : tally->first_ns;
        step->omitted_to_ns = tr_max(step->omitted_to_ns, tally->last_ns);
        tr_vec_push(&step->omissions, i);
    }
    for (int i = 0; i <= trace->steps.count; i++)
        note_omission(trace, i < trace->steps.count ? &trace->steps.items[i] : NULL, counts[i]);
    free(counts);
}

void tr_trace_index_steps(tr_trace *trace) {
    find_steps(trace);
    gather_events(trace);
    apply_waits(trace);
    apply_marks(trace);
    apply_omissions(trace);
}

/* ---- A typical one ---- */

static int by_duration(const void *a, const void *b) {
    const tr_traced_step *x = *(const tr_traced_step *const *)a, *y = *(const tr_traced_step *const *)b;
    const int64_t longer = tr_step_duration(x) - tr_step_duration(y);
    return longer ? (longer > 0) - (longer < 0) : by_number(x, y);
}

tr_step_groups tr_group_steps(const tr_trace *trace) {
    tr_step_groups groups = {0};
    tr_table places = {0};
    for (const tr_traced_step *step = trace->steps.items; step < trace->steps.items + trace->steps.count;
         step++) {
        if (step->answer == TR_NONE) continue;
        intptr_t place = (intptr_t)tr_table_find(&places, step->name);
        if (!place) {
            tr_vec_push(&groups, (tr_step_group){0});
            place = groups.count;
            tr_table_put(&places, tr_bytes_of(step->name), (void *)place);
        }
        tr_vec_push(&groups.items[place - 1], step);
    }
    for (int i = 0; i < groups.count; i++)
        qsort(groups.items[i].items, (size_t)groups.items[i].count, sizeof(tr_traced_step *), by_duration);
    tr_table_free(&places);
    return groups;
}

void tr_step_groups_free(tr_step_groups *groups) {
    for (int i = 0; i < groups->count; i++) tr_vec_free(&groups->items[i]);
    tr_vec_free(groups);
}

static bool is_users(const tr_step_group *group) {
    return !tr_streq(group->items[0]->name, "load") && !tr_streq(group->items[0]->name, "warm-up");
}

const tr_step_group *tr_main_group(const tr_step_groups *groups) {
    const tr_step_group *best = NULL;
    for (const tr_step_group *each = groups->items; each < groups->items + groups->count; each++)
        if (!best || (is_users(each) != is_users(best) ? is_users(each) : each->count >= best->count))
            best = each;
    return best;
}
