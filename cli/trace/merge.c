/* Puts the records of all threads and processes in one order, in which each comes after its parent. Clocks
 * only break ties, and are shifted where they say otherwise. */
#include "base/thread.h"
#include "cli/trace/trace.h"

enum {
    NEIGHBOURS = 16, /* ids that share a cache line of the index */
    MOVED_AT_ONCE = 64,
};

/* ---- Finding events by id ---- */

typedef struct {
    const tr_event *events;
    int *places; /* an event's index + 1 */
    int shift;
} id_index;

/* An actor counts its ids up, and they are looked for in much the same order. */
static int *place_for(const id_index *index, uint64_t id) {
    size_t at = (id / NEIGHBOURS * UINT64_C(0x9e3779b97f4a7c15) >> index->shift) ^ id % NEIGHBOURS;
    while (index->places[at] && index->events[index->places[at] - 1].id != id)
        at = (at + NEIGHBOURS + 1) & UINT64_MAX >> index->shift;
    return &index->places[at];
}

static int find(const id_index *index, uint64_t id) {
    return id ? *place_for(index, id) - 1 : TR_NONE;
}

/* A node's values may lie in several blocks, or be there without it. Afterwards each event's are together. */
static void link_values(tr_trace *trace, const id_index *index) {
    tr_event *events = trace->events.items;
    int *owners = tr_alloc_array((size_t)trace->values.count + 1, sizeof *owners);
    int *ends = tr_alloc_array((size_t)trace->events.count + 1, sizeof *ends), count = 0;
    for (int i = 0, process = 0; i < trace->values.count; i++) {
        while (process + 1 < trace->processes.count && trace->processes.items[process + 1].first_value <= i)
            process++;
        owners[i] = find(index, trace->values.items[i].id);
        if (owners[i] != TR_NONE && events[owners[i]].process != process) owners[i] = TR_NONE;
        if (owners[i] != TR_NONE) ends[owners[i]]++;
    }
    for (int i = 0; i < trace->events.count; i++) {
        if (ends[i]) events[i].first_value = count;
        count += ends[i];
        ends[i] = events[i].first_value;
    }
    tr_value_record *sorted = tr_alloc_array((size_t)count + 1, sizeof *sorted);
    for (int i = 0; i < trace->values.count; i++)
        if (owners[i] != TR_NONE) sorted[ends[owners[i]]++] = trace->values.items[i];
    if (count) memcpy(trace->values.items, sorted, (size_t)count * sizeof *sorted);
    trace->values.count = count;
    free(sorted);
    free(ends);
    free(owners);
}

static void link_records(tr_trace *trace) {
    tr_event *events = trace->events.items;
    id_index index = {events, .shift = 56};
    while (UINT64_MAX >> index.shift < 2 * (uint64_t)trace->events.count) index.shift--;
    index.places = tr_alloc_array((UINT64_MAX >> index.shift) + 1, sizeof(int));
    /* Sessions that share a worker each bring a copy of its records. */
    int kept = 0;
    for (int i = 0; i < trace->events.count; i++) {
        int *place = place_for(&index, events[i].id);
        if (*place) continue;
        events[kept++] = events[i];
        *place = kept;
    }
    trace->events.count = kept;
    for (int i = 0; i < trace->events.count; i++) events[i].parent = find(&index, events[i].parent_id);
    for (int i = 0; i < trace->turns.count; i++) {
        const int handled = find(&index, trace->turns.items[i].id);
        if (handled == TR_NONE) continue;
        events[handled].handled_ns = trace->turns.items[i].time_ns;
        events[handled].duration_ns = trace->turns.items[i].duration_ns;
        events[handled].off_cpu_us = (int)(trace->turns.items[i].bytes / 1000 & INT32_MAX);
    }
    link_values(trace, &index);
    for (int i = 0; i < trace->waits.count; i++)
        trace->waits.items[i].event = find(&index, trace->waits.items[i].cell.cause);
    tr_vec_free(&trace->turns);
    free(index.places);
}

/* ---- Clocks ---- */

static int64_t departure(const tr_event *event) {
    return tr_max(event->time_ns, event->handled_ns);
}

/* True if it had to move a clock. */
static bool respect_causes(tr_trace *trace) {
    tr_process *processes = trace->processes.items;
    bool moved = false;
    for (int i = 0; i < trace->events.count; i++) {
        const tr_event *event = &trace->events.items[i];
        const tr_event *parent = event->parent == TR_NONE ? event : &trace->events.items[event->parent];
        if (parent->process == event->process) continue;
        const int64_t least = departure(parent) + processes[parent->process].shift_ns - event->time_ns;
        if (least <= processes[event->process].shift_ns || least > INT64_MAX / 4) continue;
        processes[event->process].shift_ns = least;
        moved = true;
    }
    return moved;
}

static void align_clocks(tr_trace *trace) {
    tr_process *processes = trace->processes.items;
    for (int i = trace->processes.count - 1; i >= 0; i--) {
        const double apart = (double)processes[i].shift_ns - (double)processes[0].shift_ns;
        processes[i].shift_ns =
            apart > -0x1p60 && apart < 0x1p60 ? processes[i].shift_ns - processes[0].shift_ns : 0;
    }
    /* The coarse clock of the ring is too rough to correct. */
    for (int round = 1; trace->level >= TR_TRACE_STEPS && round < trace->processes.count; round++)
        if (!respect_causes(trace)) break;
    int64_t start = INT64_MAX;
    for (int i = 0; i < trace->events.count; i++)
        start = tr_min(start,
                       trace->events.items[i].time_ns + processes[trace->events.items[i].process].shift_ns);
    for (int i = 0; i < trace->processes.count; i++) {
        if (trace->events.count) processes[i].shift_ns -= start;
        if (processes[i].source.alive && !processes[i].source.is_remote)
            processes[i].now_ns = tr_monotonic_ns();
        processes[i].now_ns += processes[i].shift_ns;
        processes[i].peak.time_ns += processes[i].shift_ns;
    }
    for (int i = 0; i < trace->events.count; i++) {
        tr_event *event = &trace->events.items[i];
        event->time_ns += processes[event->process].shift_ns;
        if (event->handled_ns != TR_NEVER) event->handled_ns += processes[event->process].shift_ns;
    }
    for (int i = 0; i < trace->waits.count; i++) {
        tr_wait_cell *cell = &trace->waits.items[i].cell;
        const int64_t shift = processes[trace->waits.items[i].process].shift_ns;
        cell->since_ns = cell->since_ns ? cell->since_ns + shift : TR_NEVER;
        cell->failed_ns = cell->failed_ns ? cell->failed_ns + shift : TR_NEVER;
    }
    for (tr_omission *each = trace->omissions.items; each < trace->omissions.items + trace->omissions.count;
         each++) {
        each->tally.first_ns += processes[each->process].shift_ns;
        each->tally.last_ns += processes[each->process].shift_ns;
    }
}

/* ---- Order ---- */

typedef struct {
    int64_t time_ns;
    int event;
} moment;

static int by_time(const void *a, const void *b) {
    const moment *x = a, *y = b;
    return x->time_ns != y->time_ns ? (x->time_ns > y->time_ns) - (x->time_ns < y->time_ns)
                                    : x->event - y->event;
}

/* For each event, its place in the order. A damaged file's circle of parents is broken. */
static int *rank_events(tr_trace *trace) {
    enum {
        UNSEEN = -1,
        ON_STACK = -2
    };
    tr_event *events = trace->events.items;
    const int count = trace->events.count;
    moment *moments = tr_alloc_array((size_t)count + 1, sizeof *moments);
    int *ranks = tr_alloc_array((size_t)count + 1, sizeof *ranks), next = 0;
    for (int i = 0; i < count; i++) {
        moments[i] = (moment){events[i].time_ns, i};
        ranks[i] = UNSEEN;
    }
    qsort(moments, (size_t)count, sizeof *moments, by_time);
    TR_VEC(int) stack = {0};
    for (int i = 0; i < count; i++) {
        for (int at = moments[i].event; at != TR_NONE && ranks[at] == UNSEEN; at = events[at].parent) {
            ranks[at] = ON_STACK;
            tr_vec_push(&stack, at);
            if (events[at].parent != TR_NONE && ranks[events[at].parent] == ON_STACK)
                events[at].parent = TR_NONE;
        }
        while (stack.count) ranks[stack.items[--stack.count]] = next++;
    }
    tr_vec_free(&stack);
    free(moments);
    return ranks;
}

/* A packet does not know which tensor it carries, but the message before it does. */
static void inherit_node(const tr_trace *trace, tr_event *event) {
    const tr_event *parent = event->parent == TR_NONE ? event : &trace->events.items[event->parent];
    if (event->node || !parent->node || !tr_moves_tensors(trace, event) || !tr_moves_tensors(trace, parent))
        return;
    event->node = parent->node;
    event->bytes = parent->bytes;
}

/* In place, as a second array would double the memory. It follows each cycle some way ahead, so that the
 * events on it are fetched together. */
static void move_to_ranks(tr_event *events, int *ranks, int count) {
    for (int start = 0; start < count; start++) {
        while (ranks[start] != start) {
            int places[MOVED_AT_ONCE], found = 0;
            for (int to; found < MOVED_AT_ONCE && (to = ranks[start]) != start; found++) {
                __builtin_prefetch(&events[to]);
                __builtin_prefetch(&events[to].first_value);
                places[found] = to;
                ranks[start] = ranks[to];
                ranks[to] = to;
            }
            for (int i = 0; i < found; i++) {
                const tr_event displaced = events[places[i]];
                events[places[i]] = events[start];
                events[start] = displaced;
            }
        }
    }
}

static void sort_events(tr_trace *trace) {
    tr_event *events = trace->events.items;
    int *ranks = rank_events(trace);
    for (int i = 0; i < trace->events.count; i++)
        if (events[i].parent != TR_NONE) events[i].parent = ranks[events[i].parent];
    for (int i = 0; i < trace->waits.count; i++)
        if (trace->waits.items[i].event != TR_NONE)
            trace->waits.items[i].event = ranks[trace->waits.items[i].event];
    move_to_ranks(events, ranks, trace->events.count);
    for (int i = 0; i < trace->events.count; i++) {
        if (events[i].parent != TR_NONE)
            events[i].time_ns = tr_max(events[i].time_ns, events[events[i].parent].time_ns);
        if (events[i].handled_ns != TR_NEVER) events[i].handled_ns = departure(&events[i]);
        inherit_node(trace, &events[i]);
    }
    free(ranks);
}

void tr_trace_merge(tr_trace *trace) {
    link_records(trace);
    align_clocks(trace);
    sort_events(trace);
    tr_trace_number_steps(trace);
    tr_trace_index_steps(trace);
}
