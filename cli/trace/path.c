#include "cli/trace/path.h"

#include "base/table.h"
#include "graph/ops/op.h"

enum {
    LONG_GAP_NS = 50000 /* between nodes: no dispatch takes so long */
};

const char *const tr_use_names[TR_USES] = {"compute", "transfer", "wait"};

tr_use tr_use_of(tr_reason reason) {
    return reason < TR_FOR_MOVING ? TR_USE_COMPUTE : reason == TR_FOR_MOVING ? TR_USE_TRANSFER : TR_USE_WAIT;
}

/* ---- Links ---- */

static int *new_links(int count) {
    return memset(tr_alloc_array((size_t)count + 1, sizeof(int)), TR_NONE, (size_t)count * sizeof(int));
}

static int if_in_step(const tr_trace *trace, int at, const tr_traced_step *step) {
    return at != TR_NONE && trace->events.items[at].step == step->number ? at : TR_NONE;
}

/* `latest` is by actor. */
static void link_step(tr_pathfinder *self, const tr_traced_step *step, int *latest) {
    for (int i = 0; i < step->events.count; i++) {
        const int at = step->events.items[i];
        const tr_event *event = &self->trace->events.items[at];
        if (!tr_is_node(event)) {
            self->source[at] = if_in_step(self->trace, latest[event->from], step);
            self->earlier[at] = if_in_step(self->trace, latest[event->to], step);
            if (event->handled_ns != TR_NEVER) latest[event->to] = at;
        } else if (event->parent != TR_NONE && !tr_is_node(&self->trace->events.items[event->parent])) {
            self->children[at] = self->children[event->parent];
            self->children[event->parent] = at;
        }
    }
}

tr_pathfinder tr_pathfinder_of(const tr_trace *trace) {
    const int count = trace->events.count;
    tr_pathfinder self = {trace, new_links(count), new_links(count), new_links(count), new_links(count)};
    int *latest = new_links(trace->labels.count);
    for (int i = 0; i < trace->steps.count; i++) link_step(&self, &trace->steps.items[i], latest);
    memset(latest, TR_NONE, (size_t)trace->labels.count * sizeof *latest);
    for (int at = 0; at < count; at++) {
        const tr_event *event = &trace->events.items[at];
        if (tr_is_node(event) || event->handled_ns == TR_NEVER) continue;
        self.previous[at] = latest[event->to];
        latest[event->to] = at;
    }
    free(latest);
    return self;
}

void tr_pathfinder_free(tr_pathfinder *self) {
    free(self->previous);
    free(self->earlier);
    free(self->source);
    free(self->children);
}

/* ---- Accounts ---- */

typedef struct {
    const tr_pathfinder *links;
    const tr_trace *trace;
    const tr_event *events;
    tr_critical_path path;
    int64_t until;      /* all later time has been charged */
    int64_t omitted_ns; /* of it, what lies where records were left out */
    /* Of the turn at hand: the part in which its thread did not run, inside nodes and outside them. */
    double off_in_nodes, off_outside;
    TR_VEC(int) backlog; /* messages that waited behind the one at hand, latest first */
    tr_table shares;
    tr_arena arena;
} walk;

static void add_share(walk *self, tr_share more) {
    if (more.ns <= 0) return;
    tr_share *each = tr_table_get(&self->shares, (tr_bytes){(const char *)&more.key, sizeof more.key});
    if (!each) {
        each = tr_arena_copy(&self->arena, &(tr_share){more.key}, sizeof more);
        tr_table_put(&self->shares, (tr_bytes){(const char *)&each->key, sizeof each->key}, each);
    }
    each->ns += more.ns;
    if (more.bytes > each->bytes) each->bytes = more.bytes;
    if (more.ns > each->longest_ns) {
        each->longest_ns = more.ns;
        each->event = more.event;
    }
    self->path.totals[tr_use_of(more.key.reason)] += more.ns;
}

static void add_leg(tr_critical_path *path, tr_leg leg) {
    tr_leg *later = path->legs.count ? &path->legs.items[path->legs.count - 1] : NULL;
    if (later && later->actor == leg.actor && later->use == leg.use)
        later->from_ns = leg.from_ns;
    else
        tr_vec_push(&path->legs, leg);
}

/* A thread that is not running may be at fault itself only in a node that reads a file, or a program's own.
 */
static bool may_block(const walk *self, tr_reason reason, int label) {
    const tr_op *op = reason == TR_FOR_NODE ? tr_op_find(self->trace->labels.items[label].op) : NULL;
    return reason == TR_FOR_NODE && (!op || op->site == TR_ON_FILES);
}

/* Takes the path back to `from_ns`, at `actor`. */
static void charge(walk *self, int64_t from_ns, tr_reason reason, int label, int at, int actor) {
    const tr_traced_step *step = self->path.step;
    const tr_event *event = &self->events[at];
    from_ns = tr_max(from_ns, step->start_ns);
    if (from_ns >= self->until) return;
    int64_t omitted = tr_min(self->until, step->omitted_to_ns) - tr_max(from_ns, step->omitted_from_ns);
    if (omitted < LONG_GAP_NS || (reason == TR_FOR_NODE && tr_is_node(event))) omitted = 0;
    self->omitted_ns += omitted;
    const int64_t ns = self->until - from_ns - omitted;
    const double off_cpu =
        tr_is_node(event) && reason == TR_FOR_NODE ? self->off_in_nodes : self->off_outside;
    const int64_t off_cpu_ns =
        ns > LONG_GAP_NS && !may_block(self, reason, label) ? (int64_t)(off_cpu * (double)ns) : 0;
    add_share(self, (tr_share){{TR_FOR_CPU, 0, event->process}, off_cpu_ns, .event = at});
    add_share(self, (tr_share){{reason, label, event->process},
                               ns - off_cpu_ns,
                               reason == TR_FOR_MOVING ? event->bytes : 0,
                               at});
    const tr_use use = omitted ? TR_USE_COMPUTE : off_cpu_ns > ns / 2 ? TR_USE_WAIT : tr_use_of(reason);
    add_leg(&self->path, (tr_leg){actor, use, from_ns, self->until});
    self->until = from_ns;
}

/* The nodes that ran meanwhile were counted and timed. On several devices they may add up to more. */
static void charge_omitted(walk *self) {
    const tr_traced_step *step = self->path.step;
    double busy_ns = 1;
    for (int i = 0; i < step->omissions.count; i++)
        busy_ns += (double)self->trace->omissions.items[step->omissions.items[i]].tally.busy_ns;
    const double part = (double)self->omitted_ns < busy_ns ? (double)self->omitted_ns / busy_ns : 1;
    for (int i = 0; i < step->omissions.count; i++) {
        const tr_omission *each = &self->trace->omissions.items[step->omissions.items[i]];
        const int64_t ns = (int64_t)(part * (double)each->tally.busy_ns);
        add_share(self,
                  (tr_share){{TR_FOR_NODE, (int)each->tally.node, each->process}, ns, .event = TR_NONE});
        self->omitted_ns -= ns;
    }
    add_share(self, (tr_share){{TR_FOR_OMITTED}, self->omitted_ns, .event = TR_NONE});
}

/* ---- The walk ---- */

static int64_t end_of(const tr_event *event) {
    return tr_max(event->time_ns, event->handled_ns) + event->duration_ns;
}

/* An executor's time after a node, or with TR_NONE before the first of the turn. */
static void charge_gap(walk *self, int turn, int node) {
    const int actor = self->events[turn].to;
    const int64_t from_ns = node == TR_NONE ? self->events[turn].handled_ns : end_of(&self->events[node]);
    if (node != TR_NONE && self->events[node].first_value != TR_NONE)
        charge(self, from_ns, TR_FOR_RECORDING, 0, turn, actor);
    else if (node != TR_NONE && self->until - from_ns > LONG_GAP_NS)
        charge(self, from_ns, TR_FOR_FREEING, self->events[node].node, node, actor);
    else
        charge(self, from_ns, TR_FOR_DISPATCH, 0, turn, actor);
}

static double part_of(int64_t part, int64_t whole) {
    return part <= 0 ? 0 : part >= whole ? 1 : (double)part / (double)whole;
}

/* It is not known when in a turn its thread did not run. Little is done between nodes, so the time there
 * comes first, unless values were recorded in it. */
static void spread_off_cpu(walk *self, int at) {
    const tr_event *message = &self->events[at];
    const int64_t off_cpu_ns = message->off_cpu_us * INT64_C(1000);
    int64_t outside_ns = message->duration_ns;
    bool has_values = false;
    for (int node = self->links->children[at]; off_cpu_ns && node != TR_NONE;
         node = self->links->children[node]) {
        outside_ns = tr_max(outside_ns - self->events[node].duration_ns, 0);
        has_values |= self->events[node].first_value != TR_NONE;
    }
    self->off_outside = part_of(off_cpu_ns, has_values ? message->duration_ns : outside_ns);
    self->off_in_nodes =
        has_values ? self->off_outside : part_of(off_cpu_ns - outside_ns, message->duration_ns - outside_ns);
}

static void charge_turn(walk *self, int at) {
    const tr_event *message = &self->events[at];
    if (message->handled_ns == TR_NEVER || message->handled_ns >= self->until) return;
    spread_off_cpu(self, at);
    for (int node = self->links->children[at]; node != TR_NONE; node = self->links->children[node]) {
        if (self->events[node].time_ns >= self->until) continue;
        charge_gap(self, at, node);
        charge(self, self->events[node].time_ns, TR_FOR_NODE, self->events[node].node, node, message->to);
        tr_vec_push(&self->path.chain, node);
    }
    if (tr_is_executor(self->trace, message->to))
        charge_gap(self, at, TR_NONE);
    else if (tr_moves_tensors(self->trace, message))
        charge(self, message->handled_ns, TR_FOR_MOVING, message->node, at, message->to);
    else if (message->node && tr_streq(tr_event_kind(self->trace, message), "effect"))
        charge(self, message->handled_ns, TR_FOR_NODE, message->node, at, message->to);
    else
        charge(self, message->handled_ns, TR_FOR_ACTOR, message->to, at, message->to);
    self->off_in_nodes = self->off_outside = 0;
}

/* From a message's turn back to when it was sent. */
static void charge_mail(walk *self, int at) {
    const tr_event *message = &self->events[at];
    const int previous = self->links->previous[at];
    const bool is_behind =
        previous != TR_NONE && self->events[previous].step && self->events[previous].step != message->step;
    const int64_t free_ns =
        is_behind ? tr_max(end_of(&self->events[previous]), message->time_ns) : message->time_ns;
    charge(self, free_ns, TR_FOR_THREAD, message->to, at, message->to);
    charge(self, message->time_ns, TR_FOR_OTHERS, message->to, at, message->to);
}

/* The step's latest message in another process before `at`. A worker keeps nothing from before it joined a
 * session, so the way that a first step came to it has a gap. */
static int latest_elsewhere(const walk *self, int at) {
    for (int other = at - 1; other >= self->path.step->events.items[0]; other--)
        if (self->events[other].step == self->events[at].step && !tr_is_node(&self->events[other]) &&
            self->events[other].process != self->events[at].process)
            return other;
    return TR_NONE;
}

/* The step's latest turn to begin before message `at` was sent. */
static int latest_turn(const walk *self, int at) {
    const tr_traced_step *step = self->path.step;
    for (int i = step->events.count - 1; i >= 0; i--) {
        const tr_event *event = &self->events[step->events.items[i]];
        if (step->events.items[i] < at && !tr_is_node(event) && event->handled_ns != TR_NEVER &&
            event->handled_ns < self->until)
            return step->events.items[i];
    }
    return TR_NONE;
}

/* A deadline or a lost task has sent message `at`. Until then the step was held up by what `stuck` finds. */
static int back_to_hang(walk *self, int at) {
    tr_open_wait root;
    if (!tr_find_root_wait(self->trace, self->path.step->number, &root) || root.cell.kind == TR_WAIT_PEER ||
        root.cell.kind == TR_WAIT_LOST)
        return TR_NONE;
    const bool knows_cause =
        root.event < at && if_in_step(self->trace, root.event, self->path.step) != TR_NONE;
    const int before = knows_cause ? root.event : latest_turn(self, at);
    if (before != TR_NONE)
        charge(self, end_of(&self->events[before]), TR_FOR_PARKED, (int)root.cell.node, before,
               (int)root.cell.actor);
    return before;
}

/* The turn before the one for message `at`: of its receiver if that was still busy, else of its sender. */
static int step_back(walk *self, int at) {
    const tr_event *message = &self->events[at];
    const int earlier = self->links->earlier[at];
    if (earlier != TR_NONE && end_of(&self->events[earlier]) > message->time_ns &&
        self->events[earlier].handled_ns <= self->until) {
        charge(self, end_of(&self->events[earlier]), TR_FOR_THREAD, message->to, at, message->to);
        tr_vec_push(&self->backlog, at);
        return earlier;
    }
    /* Of those that waited together, the last to come is the one that would have held the step up anyway. */
    for (int i = self->backlog.count - 1;
         i >= 0 && self->events[self->backlog.items[i]].time_ns <= self->until; i--)
        message = &self->events[at = self->backlog.items[i]];
    self->backlog.count = 0;
    charge_mail(self, at);
    /* What another step or a timer sets free has been parked since this step's last message to it. */
    int before = if_in_step(self->trace, message->parent, self->path.step);
    if (before != TR_NONE && tr_is_node(&self->events[before])) before = TR_NONE;
    if (before == TR_NONE && tr_streq(tr_event_kind(self->trace, message), "abort"))
        before = back_to_hang(self, at);
    if (before == TR_NONE) before = self->links->source[at];
    if (before == TR_NONE) before = latest_elsewhere(self, at);
    if (before == TR_NONE) return TR_NONE;
    const bool crosses = self->events[before].process != message->process;
    self->path.crossings += crosses;
    if (crosses)
        charge(self, end_of(&self->events[before]), TR_FOR_MOVING, message->node, at, message->from);
    else
        charge(self, end_of(&self->events[before]), TR_FOR_PARKED,
               message->node ? message->node : message->from, message->node ? before : at, message->from);
    return before;
}

static int largest_first(const void *a, const void *b) {
    const tr_share *x = a, *y = b;
    return (x->ns < y->ns) - (x->ns > y->ns);
}

void tr_sort_shares(tr_critical_path *path) {
    if (path->shares.count)
        qsort(path->shares.items, (size_t)path->shares.count, sizeof(tr_share), largest_first);
}

tr_critical_path tr_walk_path(const tr_pathfinder *finder, const tr_traced_step *step) {
    walk self = {finder, finder->trace, finder->trace->events.items, {step}, step->end_ns};
    for (int at = step->answer; at != TR_NONE; at = step_back(&self, at)) {
        charge_turn(&self, at);
        tr_vec_push(&self.path.chain, at);
    }
    charge(&self, step->start_ns, TR_FOR_UNKNOWN, 0, step->events.items[0],
           self.events[step->events.items[0]].from);
    charge_omitted(&self);
    for (int i = 0; i < self.shares.count; i++)
        tr_vec_push(&self.path.shares, *(const tr_share *)self.shares.entries[i].value);
    tr_sort_shares(&self.path);
    tr_vec_free(&self.backlog);
    tr_table_free(&self.shares);
    tr_arena_free(&self.arena);
    return self.path;
}

void tr_critical_path_free(tr_critical_path *path) {
    tr_vec_free(&path->shares);
    tr_vec_free(&path->legs);
    tr_vec_free(&path->chain);
}

const tr_share *tr_costliest_node(const tr_trace *trace, const tr_critical_path *path) {
    for (const tr_share *each = path->shares.items; each < path->shares.items + path->shares.count; each++)
        if (*trace->labels.items[each->key.label].op) return each;
    return NULL;
}
