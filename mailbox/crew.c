/* The threads that help with parallel loops. A loop's owner claims pieces like any helper, and waits only
 * for those already running, so a loop never depends on a helper showing up. */
#include "base/thread.h"
#include "mailbox/internal.h"

#include <limits.h>
#include <sched.h>

enum {
    BOARDS = 32, /* loops that can be helped at once; more run alone */
};

/* Each thread begins with a stretch of its own, so that successive kernels find their data in the same
 * core's cache, and then takes from the others'. */
typedef struct {
    _Alignas(TR_CACHE_LINE) _Atomic(int64_t) next;
    int64_t end;
} stretch;

typedef struct board {
    _Alignas(TR_CACHE_LINE) atomic_bool taken;
    atomic_bool open;           /* the release publishes all below */
    atomic_int inside;          /* helpers that may be reading it */
    const struct board *around; /* the loop in a piece of which this one began, or NULL */
    int threads;
    int64_t grain;
    tr_range_fn *body;
    void *context;
    stretch *stretches;
} board;

typedef struct {
    struct crew *crew;
    int seat; /* the owner of a loop has seat 0 */
    pthread_t thread;
} helper;

typedef struct crew {
    tr_crew interface;
    int size;
    pthread_mutex_t hiring;
    atomic_int hired;
    helper *helpers;
    atomic_bool closed;
    _Alignas(TR_CACHE_LINE) atomic_int posted; /* counts loops; helpers watch it and sleep on it */
    atomic_int sleeping;
    _Atomic(int64_t) last_loop_ns, busy_cycles; /* noted only while a helper sleeps */
    atomic_int boards_used;                     /* the rest have never been */
    board boards[BOARDS];
} crew;

static _Thread_local const board *current;

static void work_on(board *loop, int seat) {
    const board *outer = current;
    current = loop;
    for (int i = 0; i < loop->threads; i++) {
        stretch *part = &loop->stretches[(seat + i) % loop->threads];
        while (atomic_load_explicit(&part->next, memory_order_relaxed) < part->end) {
            const int64_t begin = atomic_fetch_add_explicit(&part->next, loop->grain, memory_order_relaxed);
            if (begin < part->end) loop->body(loop->context, begin, tr_min(begin + loop->grain, part->end));
        }
    }
    current = outer;
}

static int64_t extend_piece(const void *context, int64_t end) {
    const board *loop = current;
    if (!loop || loop->context != context) return end; /* the body was given all of its loop */
    for (stretch *part = loop->stretches; part < loop->stretches + loop->threads; part++) {
        if (end >= part->end) continue;
        int64_t next = end;
        const bool claimed = atomic_compare_exchange_strong(&part->next, &next, end + loop->grain);
        return claimed ? tr_min(end + loop->grain, part->end) : end;
    }
    return end;
}

/* With `around`, only the loops inside that one. */
static void visit_boards(crew *self, int seat, const board *around) {
    const board *end = self->boards + self->boards_used;
    for (board *loop = self->boards; loop < end; loop++) {
        if (!atomic_load_explicit(&loop->open, memory_order_relaxed)) continue;
        /* Either we see it closed, or its owner sees us inside. */
        loop->inside++;
        if (loop->open && seat < loop->threads && (!around || loop->around == around)) work_on(loop, seat);
        loop->inside--;
    }
}

static void wait_for_post(crew *self, int seen) {
    for (tr_spin spin = {0}; tr_spin_on(&spin, TR_SPIN_NS);)
        if (atomic_load_explicit(&self->posted, memory_order_relaxed) != seen) return;
    self->last_loop_ns = tr_monotonic_ns() - TR_SPIN_NS;
    self->sleeping++;
    tr_futex_wait(&self->posted, seen);
    self->sleeping--;
}

static void *help(void *argument) {
    const helper *me = argument;
    crew *self = me->crew;
    tr_flush_denormals();
    for (int seen = self->posted; !self->closed; seen = self->posted) {
        visit_boards(self, me->seat, NULL);
        wait_for_post(self, seen);
    }
    return NULL;
}

static void hire(crew *self, int wanted) {
    pthread_mutex_lock(&self->hiring);
    while (self->hired < wanted) {
        helper *new = &self->helpers[self->hired];
        *new = (helper){.crew = self, .seat = self->hired + 1};
        if (!tr_thread_start(&new->thread, "troupe-math", help, new)) break;
        self->hired++;
    }
    pthread_mutex_unlock(&self->hiring);
}

/* Whether enough work has come of late to be worth a helper's waking. Racing loops may lose counts. */
static bool is_busy(crew *self, int64_t cycles) {
    const int64_t now = tr_monotonic_ns();
    if (now - atomic_exchange(&self->last_loop_ns, now) < TR_BUSY_GAP_NS) cycles += self->busy_cycles;
    self->busy_cycles = tr_min(cycles, TR_WAKE_CYCLES);
    return cycles >= TR_WAKE_CYCLES;
}

static int post(crew *self, int64_t cycles) {
    const int posted = atomic_fetch_add(&self->posted, 1);
    if (self->sleeping && is_busy(self, cycles)) tr_futex_wake(&self->posted, INT_MAX);
    return (int)((unsigned)posted + 1);
}

/* A piece that is still running may begin loops of its own. */
static void wait_for_helpers(crew *self, const board *loop, int seen) {
    for (tr_spin spin = {0}; loop->inside;) {
        const int posted = atomic_load_explicit(&self->posted, memory_order_acquire);
        if (posted != seen) visit_boards(self, 1, loop);
        seen = posted;
        if (!tr_spin_on(&spin, TR_SPIN_NS)) sched_yield();
    }
}

static board *take_board(crew *self) {
    for (int at = 0; at < BOARDS; at++) {
        if (atomic_exchange(&self->boards[at].taken, true)) continue;
        for (int used = self->boards_used; used <= at;)
            atomic_compare_exchange_weak(&self->boards_used, &used, at + 1);
        return &self->boards[at];
    }
    return NULL;
}

static void run_loop(tr_crew *interface, int threads, int64_t count, int64_t grain, int64_t cycles,
                     tr_range_fn *body, void *context) {
    crew *self = (crew *)interface;
    board *loop = take_board(self);
    if (!loop) {
        body(context, 0, count);
        return;
    }
    threads = (int)tr_min(tr_min(threads, self->size + 1), tr_ceil_div(count, grain));
    if (self->hired < threads - 1) hire(self, threads - 1);
    loop->around = current;
    loop->threads = threads;
    loop->grain = grain;
    loop->body = body;
    loop->context = context;
    for (int64_t seat = 0, begin = 0; seat < threads; seat++) {
        atomic_store_explicit(&loop->stretches[seat].next, begin, memory_order_relaxed);
        begin += count / threads + (seat < count % threads);
        loop->stretches[seat].end = begin;
    }
    atomic_store_explicit(&loop->open, true, memory_order_release);
    const int seen = post(self, cycles);
    work_on(loop, 0);
    loop->open = false;
    wait_for_helpers(self, loop, seen);
    if (self->sleeping) self->last_loop_ns = tr_monotonic_ns(); /* or a slow loop would count as a gap */
    atomic_store_explicit(&loop->taken, false, memory_order_release);
}

tr_crew *tr_crew_new(int helpers) {
    crew *self = tr_alloc_lines(sizeof *self);
    *self = (crew){.interface = {run_loop, extend_piece}, .size = helpers};
    self->helpers = tr_alloc_array((size_t)helpers, sizeof(helper));
    pthread_mutex_init(&self->hiring, NULL);
    for (int i = 0; i < BOARDS; i++)
        self->boards[i].stretches = tr_alloc_lines(((size_t)helpers + 1) * sizeof(stretch));
    return &self->interface;
}

void tr_crew_after_fork(tr_crew *interface) {
    crew *self = (crew *)interface;
    self->hired = 0;
    self->sleeping = 0;
    for (int i = 0; i < BOARDS; i++) self->boards[i].inside = 0;
}

void tr_crew_free(tr_crew *interface) {
    crew *self = (crew *)interface;
    self->closed = true;
    post(self, TR_WAKE_CYCLES);
    for (int i = 0; i < self->hired; i++) pthread_join(self->helpers[i].thread, NULL);
    for (int i = 0; i < BOARDS; i++) free(self->boards[i].stretches);
    pthread_mutex_destroy(&self->hiring);
    free(self->helpers);
    free(self);
}
