/* From the ids that steps were recorded with to the numbers that people are shown. */
#include "actors/session/session.h"
#include "cli/trace/trace.h"

enum {
    MOST_HOPS_TO_RUN = 64, /* from a step's first record back to its request */
};

/* Later sessions' steps are shown with multiples of this added. */
#define STEPS_A_SESSION INT64_C(1000000000)

typedef struct {
    int process;
    uint64_t number;
} session;

typedef TR_VEC(session) sessions;

static int64_t shown_step(sessions *known, int owner, uint64_t id) {
    const session wanted = {owner, id >> TR_STEP_COUNT_BITS};
    int at = known->count - 1;
    while (at >= 0 && (known->items[at].process != owner || known->items[at].number != wanted.number)) at--;
    if (at < 0) {
        at = known->count;
        tr_vec_push(known, wanted);
    }
    return at * STEPS_A_SESSION + (int64_t)(id & ((UINT64_C(1) << TR_STEP_COUNT_BITS) - 1));
}

static bool is_request(const tr_trace *trace, const tr_event *event) {
    return tr_streq(tr_event_kind(trace, event), "run") || tr_streq(tr_event_kind(trace, event), "set up");
}

/* A request is sent, and its plan compiled, before it has a number. */
static void adopt_request(tr_trace *trace, const tr_event *first) {
    tr_event *events = trace->events.items;
    int at = first->parent;
    for (int hops = 0; at != TR_NONE && !events[at].step && !is_request(trace, &events[at]);
         at = events[at].parent)
        if (++hops > MOST_HOPS_TO_RUN) return;
    if (at == TR_NONE || events[at].step) return;
    /* A model hands it on to one of its sessions. */
    const int handed = events[at].parent;
    if (handed != TR_NONE && !events[handed].step && is_request(trace, &events[handed])) at = handed;
    for (int between = first->parent; between != events[at].parent; between = events[between].parent)
        events[between].step = first->step;
}

/* For what has no event to tell whose step it is. */
static void renumber(const tr_trace *trace, sessions *known, int process, int usual, uint64_t *step) {
    const int owner = trace->processes.items[process].has_session ? process : usual;
    if (*step) *step = (uint64_t)shown_step(known, owner, *step);
}

static void number_the_rest(tr_trace *trace, sessions *known, int usual) {
    for (int i = 0; i < trace->omissions.count; i++)
        renumber(trace, known, trace->omissions.items[i].process, usual,
                 &trace->omissions.items[i].tally.step);
    for (int i = 0; i < trace->processes.count; i++) {
        tr_process *process = &trace->processes.items[i];
        renumber(trace, known, i, usual, &process->peak.step);
        for (int at = 0; at < process->holdings.count; at++)
            renumber(trace, known, i, usual, &process->holdings.items[at].step);
    }
}

/* An id is unique only in its session's process. A worker's records belong to the one that led to them. */
void tr_trace_number_steps(tr_trace *trace) {
    int *owners = tr_alloc_array((size_t)trace->events.count + 1, sizeof *owners), usual = 0;
    while (usual + 1 < trace->processes.count && !trace->processes.items[usual].has_session) usual++;
    sessions known = {0};
    for (int i = 0; i < trace->events.count; i++) {
        tr_event *event = &trace->events.items[i];
        owners[i] = trace->processes.items[event->process].has_session ? event->process
                    : event->parent != TR_NONE                         ? owners[event->parent]
                                                                       : usual;
        if (!event->step) continue;
        event->step = shown_step(&known, owners[i], (uint64_t)event->step);
        adopt_request(trace, event);
    }
    for (int i = 0; i < trace->waits.count; i++) {
        tr_open_wait *wait = &trace->waits.items[i];
        const int owner = trace->processes.items[wait->process].has_session ? wait->process
                          : wait->event != TR_NONE                          ? owners[wait->event]
                                                                            : usual;
        wait->cell.step = (uint64_t)shown_step(&known, owner, wait->cell.step);
    }
    for (tr_mark *mark = trace->marks.items; mark < trace->marks.items + trace->marks.count; mark++)
        mark->step = shown_step(&known, mark->process, (uint64_t)mark->step);
    number_the_rest(trace, &known, usual);
    for (int i = 0; i < known.count; i++) tr_vec_push(&trace->sessions, known.items[i].number);
    tr_vec_free(&known);
    free(owners);
}

static int64_t step_as_in(const tr_trace *model, const tr_trace *trace, int64_t step) {
    const int64_t ours = step / STEPS_A_SESSION;
    for (int at = 0; step && ours < trace->sessions.count && at < model->sessions.count; at++)
        if (model->sessions.items[at] == trace->sessions.items[ours])
            return at * STEPS_A_SESSION + step % STEPS_A_SESSION;
    return step;
}

void tr_trace_number_steps_as(tr_trace *trace, const tr_trace *model) {
    for (int i = 0; i < trace->events.count; i++)
        trace->events.items[i].step = step_as_in(model, trace, trace->events.items[i].step);
    for (tr_omission *each = trace->omissions.items; each < trace->omissions.items + trace->omissions.count;
         each++)
        each->tally.step = (uint64_t)step_as_in(model, trace, (int64_t)each->tally.step);
    for (int i = 0; i < trace->waits.count; i++)
        trace->waits.items[i].cell.step =
            (uint64_t)step_as_in(model, trace, (int64_t)trace->waits.items[i].cell.step);
}
