/* A step's critical path. From its answer back to its request, each turn leads to the one that it had to wait
 * for, and every nanosecond between goes to computing, to transfer or to waiting. */
#include "base/table.h"
#include "cli/trace/findings.h"

#include <inttypes.h>

enum {
    MOST_LINES = 8
};

typedef enum {
    COMPUTE,
    TRANSFER,
    WAIT,
} use;

static const char *const use_names[] = {"compute", "transfer", "wait"};

typedef struct {
    use use;
    int label; /* of a node or an actor */
    int process;
} share_key;

/* The time on the path that has one use, node and place. */
typedef struct {
    share_key key;
    int64_t ns;
    uint64_t bytes;
} share;

typedef struct {
    const tr_trace *trace;
    int64_t step, start_ns, end_ns;
    int first, last;
    int *earlier;  /* by message: the one of this step that its receiver handled before it */
    int *source;   /* by message: the latest of this step that had reached its sender */
    int *children; /* by message: the latest node that ran in its turn. By node: the one before it */
    tr_table shares;
    int64_t totals[3];
    int crossings;
    tr_arena arena;
} walk;

typedef struct {
    int64_t number, start_ns, end_ns;
    int first, last; /* its request and its answer */
} span;

/* Of the finished steps, the wanted or else the slowest. */
static span choose_step(const tr_trace *trace, int64_t wanted) {
    tr_table spans = {0};
    tr_arena arena = {0};
    span chosen = {0};
    for (int at = 0; at < trace->events.count; at++) {
        const tr_event *event = &trace->events.items[at];
        if (!event->step || tr_is_node(event) || (wanted && event->step != wanted)) continue;
        span *each = tr_table_get(&spans, tr_id_key((const uint64_t *)&event->step));
        if (!each) {
            each = tr_arena_copy(&arena, &(span){event->step, event->time_ns, .first = at}, sizeof *each);
            tr_table_put(&spans, tr_id_key((const uint64_t *)&each->number), each);
        }
        if (!tr_streq(tr_event_kind(trace, event), "ran")) continue;
        each->last = at;
        each->end_ns = tr_max(event->time_ns, event->handled_ns);
        if (!chosen.number || each->end_ns - each->start_ns > chosen.end_ns - chosen.start_ns) chosen = *each;
    }
    tr_table_free(&spans);
    tr_arena_free(&arena);
    return chosen;
}

static void link_turns(walk *self) {
    const tr_trace *trace = self->trace;
    const size_t count = (size_t)self->last + 1;
    int *latest = tr_arena_array(&self->arena, (size_t)trace->labels.count, sizeof(int)); /* by actor, + 1 */
    self->earlier = tr_arena_array(&self->arena, count, sizeof(int));
    self->source = tr_arena_array(&self->arena, count, sizeof(int));
    self->children = memset(tr_arena_array(&self->arena, count, sizeof(int)), TR_NONE, count * sizeof(int));
    for (int at = self->first; at <= self->last; at++) {
        const tr_event *event = &trace->events.items[at];
        if (event->step != self->step) continue;
        if (!tr_is_node(event)) {
            self->source[at] = latest[event->from] - 1;
            self->earlier[at] = latest[event->to] - 1;
            if (event->handled_ns != TR_NEVER) latest[event->to] = at + 1;
        } else if (event->parent != TR_NONE) {
            self->children[at] = self->children[event->parent];
            self->children[event->parent] = at;
        }
    }
}

static void charge(walk *self, use kind, int label, const tr_event *event, int64_t ns) {
    if (ns <= 0) return;
    const share fresh = {{kind, label, event->process}};
    share *each = tr_table_get(&self->shares, (tr_bytes){(const char *)&fresh.key, sizeof fresh.key});
    if (!each) {
        each = tr_arena_copy(&self->arena, &fresh, sizeof fresh);
        tr_table_put(&self->shares, (tr_bytes){(const char *)&each->key, sizeof each->key}, each);
    }
    each->ns += ns;
    if (kind == TRANSFER && event->bytes > each->bytes) each->bytes = event->bytes;
    self->totals[kind] += ns;
}

/* The turn for a message, from its beginning to `until`. */
static void charge_turn(walk *self, int at, int64_t until, tr_finding *finding) {
    const tr_trace *trace = self->trace;
    const tr_event *message = &trace->events.items[at];
    int64_t left = until - message->handled_ns;
    for (int node = self->children[at]; node != TR_NONE; node = self->children[node]) {
        const tr_event *run = &trace->events.items[node];
        if (run->time_ns >= until) continue;
        const int64_t ns = tr_min(tr_min(run->duration_ns, until - run->time_ns), left);
        charge(self, COMPUTE, run->node, run, ns);
        tr_vec_push(&finding->chain, node);
        left -= ns;
    }
    if (tr_starts_with(tr_label_text(trace, message->to), "executor"))
        charge(self, COMPUTE, message->to, message, left);
    else if (tr_moves_tensors(trace, message))
        charge(self, TRANSFER, message->node, message, left);
    else if (message->node && tr_streq(tr_event_kind(trace, message), "effect"))
        charge(self, COMPUTE, message->node, message, left);
    else
        charge(self, WAIT, message->to, message, left);
}

/* The step's latest message in another process before `at`. A worker keeps nothing from before it joined a
 * session, so the way that a first step came to it has a gap. */
static int latest_elsewhere(const walk *self, int at) {
    const tr_event *events = self->trace->events.items;
    for (int other = at - 1; other >= self->first; other--)
        if (events[other].step == self->step && !tr_is_node(&events[other]) &&
            events[other].process != events[at].process)
            return other;
    return TR_NONE;
}

/* The turn before the one for message `at`: of its receiver if that was still busy, else of its sender. Sets
 * *until to where the path leaves that turn. */
static int step_back(walk *self, int at, int64_t *until) {
    const tr_event *events = self->trace->events.items, *message = &events[at];
    const int64_t reached = *until;
    const tr_event *busy = self->earlier[at] == TR_NONE ? NULL : &events[self->earlier[at]];
    if (busy && busy->handled_ns + busy->duration_ns > message->time_ns && busy->handled_ns <= reached) {
        *until = tr_min(reached, busy->handled_ns + busy->duration_ns);
        charge(self, WAIT, message->to, message, reached - *until);
        return self->earlier[at];
    }
    const bool moves = tr_moves_tensors(self->trace, message);
    *until = tr_min(reached, message->time_ns);
    charge(self, moves ? TRANSFER : WAIT, moves ? message->node : message->to, message, reached - *until);
    /* What another step or a timer sets free has been parked since this step's last message to it. */
    const bool is_own = message->parent >= self->first && events[message->parent].step == self->step &&
                        !tr_is_node(&events[message->parent]);
    int before = is_own ? message->parent : self->source[at];
    if (before == TR_NONE) before = latest_elsewhere(self, at);
    if (before == TR_NONE) return TR_NONE;
    const bool crosses = events[before].process != message->process;
    const int64_t sent = *until;
    *until =
        tr_min(sent, tr_max(events[before].time_ns, events[before].handled_ns) + events[before].duration_ns);
    self->crossings += crosses;
    charge(self, crosses ? TRANSFER : WAIT, message->node || crosses ? message->node : message->from, message,
           sent - *until);
    return before;
}

static int by_time(const void *a, const void *b) {
    const share *x = ((const tr_table_entry *)a)->value, *y = ((const tr_table_entry *)b)->value;
    return (x->ns < y->ns) - (x->ns > y->ns);
}

static void say_share(const tr_trace *trace, const share *each, tr_text *story) {
    const tr_label *label = &trace->labels.items[each->key.label];
    if (each->key.use == TRANSFER)
        tr_text_printf(story, "moving %s", *label->text ? label->text : "messages");
    else if (*label->op)
        tr_text_printf(story, "%s%s (%s)", each->key.use == WAIT ? "parked in " : "", label->text,
                       label->shown_op);
    else if (tr_starts_with(label->text, "planner"))
        tr_text_printf(story, "compiling the plan");
    else
        tr_text_printf(story, each->key.use == WAIT ? "waiting for %s" : "%s, between nodes", label->text);
    if (each->bytes && *label->text) tr_text_printf(story, " (%s)", tr_size_phrase(each->bytes).text);
    if (trace->processes.count > 1)
        tr_text_printf(story, " %s %s", each->key.use == TRANSFER ? "at" : "on",
                       tr_task_of(trace, each->key.process));
}

static void tell(walk *self, tr_finding *finding) {
    const tr_trace *trace = self->trace;
    const int64_t *totals = self->totals, whole = tr_max(self->end_ns - self->start_ns, 1);
    tr_text *story = &finding->story;
    const use most = totals[COMPUTE] >= tr_max(totals[TRANSFER], totals[WAIT]) ? COMPUTE
                     : totals[TRANSFER] >= totals[WAIT]                        ? TRANSFER
                                                                               : WAIT;
    tr_text_printf(story, "step %" PRId64 " took %s: compute %s, transfer %s, waiting %s\n", self->step,
                   tr_duration_phrase(whole).text, tr_duration_phrase(totals[COMPUTE]).text,
                   tr_duration_phrase(totals[TRANSFER]).text, tr_duration_phrase(totals[WAIT]).text);
    if (self->shares.count)
        qsort(self->shares.entries, (size_t)self->shares.count, sizeof(tr_table_entry), by_time);
    const share *chief = NULL;
    for (int i = 0; i < self->shares.count; i++) {
        const share *each = self->shares.entries[i].value;
        if (!chief && each->key.use == most) chief = each;
        if (!finding->node && *trace->labels.items[each->key.label].op) {
            finding->node = each->key.label;
            finding->process = each->key.process;
        }
        if (i >= MOST_LINES) continue;
        tr_text_printf(story, "  %8s %3.0f%%  %-8s  ", tr_duration_phrase(each->ns).text,
                       100.0 * (double)each->ns / (double)whole, use_names[each->key.use]);
        say_share(trace, each, story);
        tr_text_printf(story, "\n");
    }
    tr_text_printf(story, "cause: %.0f%% of the time is %s", 100.0 * (double)totals[most] / (double)whole,
                   most == WAIT ? "waiting" : use_names[most]);
    if (chief) {
        tr_text_printf(story, ", most of all ");
        say_share(trace, chief, story);
    }
    if (self->crossings)
        tr_text_printf(story, "; the path crosses between processes %d times", self->crossings);
    tr_text_printf(story, "\n");
    finding->cause = use_names[most];
    finding->more = json_pack("{s:f,s:f,s:f,s:f}", "step_us", (double)whole / 1000, "compute_us",
                              (double)totals[COMPUTE] / 1000, "transfer_us", (double)totals[TRANSFER] / 1000,
                              "wait_us", (double)totals[WAIT] / 1000);
}

void tr_find_path(const tr_trace *trace, int64_t step, tr_findings *out) {
    const span chosen = choose_step(trace, step);
    if (!chosen.number) return;
    walk self = {trace, chosen.number, chosen.start_ns, chosen.end_ns, chosen.first, chosen.last};
    tr_finding finding = {chosen.number};
    link_turns(&self);
    int64_t until = self.end_ns;
    for (int at = self.last; at != TR_NONE; at = step_back(&self, at, &until)) {
        const int64_t handled_ns = trace->events.items[at].handled_ns;
        if (handled_ns != TR_NEVER && handled_ns < until) {
            charge_turn(&self, at, until, &finding);
            until = handled_ns;
        }
        tr_vec_push(&finding.chain, at);
    }
    /* Where records are missing. */
    charge(&self, WAIT, 1, &trace->events.items[self.first], until - self.start_ns);
    tr_reverse_chain(&finding);
    tell(&self, &finding);
    tr_vec_push(out, finding);
    tr_table_free(&self.shares);
    tr_arena_free(&self.arena);
}
