/* The programs on Troupe's mailboxes: on the shared pool, with the recorder at its default level. */
#include "base/memory.h"
#include "bench/actors/programs.h"
#include "bench/probe.h"
#include "mailbox/pool.h"
#include "mailbox/scheduler.h"

typedef struct {
    tr_msg header;
    int value;
} number;

static const tr_msg_type number_type = {"number", sizeof(number), NULL};

static void send_number(tr_ctx *ctx, tr_addr to, int value) {
    number *message = tr_msg_new(&number_type, 0, 0);
    message->value = value;
    tr_send(ctx, to, message);
}

typedef struct {
    tr_addr next, caller;
    int missing;
} neighbours;

static void pass_on(void *state, void *message, tr_ctx *ctx) {
    const neighbours *self = state;
    const int left = ((number *)message)->value - 1;
    send_number(ctx, left ? self->next : self->caller, left);
}

static void send_ones(void *state, void *message, tr_ctx *ctx) {
    const neighbours *self = state;
    for (int i = ((number *)message)->value; i > 0; i--) send_number(ctx, self->next, 1);
}

static void add_up(void *state, void *message, tr_ctx *ctx) {
    neighbours *self = state;
    self->missing -= ((number *)message)->value;
    if (self->missing == 0) send_number(ctx, self->caller, 0);
}

static void free_state(void *state, tr_ctx *ctx) {
    (void)ctx;
    free(state);
}

static const tr_behaviour member = {"member", (const tr_handler[]){{&number_type, pass_on}, {0}}, free_state};
static const tr_behaviour sender = {"sender", (const tr_handler[]){{&number_type, send_ones}, {0}},
                                    free_state};
static const tr_behaviour adder = {"adder", (const tr_handler[]){{&number_type, add_up}, {0}}, free_state};

/* The scheduler lasts as long as the process, so its threads serve every run. */
static tr_ctx *enter(void) {
    static tr_scheduler *scheduler;
    if (!scheduler) scheduler = tr_scheduler_of_process();
    return tr_enter(scheduler);
}

static neighbours *new_state(tr_ctx *ctx, tr_addr next, int missing) {
    return tr_memdup(&(neighbours){next, tr_self(ctx), missing}, sizeof(neighbours));
}

static tr_addr spawn(tr_ctx *ctx, const tr_behaviour *behaviour, neighbours *state) {
    return tr_spawn(ctx, behaviour, state, tr_shared_pool(tr_scheduler_of(ctx)), "");
}

/* Takes the array. */
static void stop_and_leave(tr_ctx *ctx, tr_addr *actors, int count) {
    for (int i = 0; i < count; i++) tr_stop(ctx, actors[i]);
    free(actors);
    tr_leave(ctx);
}

double time_ring(int actors, int hops) {
    tr_ctx *ctx = enter();
    tr_addr *ring = tr_alloc_array((size_t)actors, sizeof *ring);
    neighbours *first = new_state(ctx, (tr_addr){0}, 0);
    ring[0] = spawn(ctx, &member, first);
    for (int i = 1; i < actors; i++) ring[i] = spawn(ctx, &member, new_state(ctx, ring[i - 1], 0));
    first->next = ring[actors - 1]; /* it has had no mail yet */

    const double start = seconds_now();
    send_number(ctx, ring[0], hops);
    tr_msg_free(tr_await(ctx));
    const double seconds = seconds_now() - start;
    stop_and_leave(ctx, ring, actors);
    return seconds;
}

double time_fan_in(int senders, int messages_each) {
    tr_ctx *ctx = enter();
    tr_addr *actors = tr_alloc_array((size_t)senders + 1, sizeof *actors);
    const tr_addr receiver = actors[senders] =
        spawn(ctx, &adder, new_state(ctx, (tr_addr){0}, senders * messages_each));
    for (int i = 0; i < senders; i++) actors[i] = spawn(ctx, &sender, new_state(ctx, receiver, 0));

    const double start = seconds_now();
    for (int i = 0; i < senders; i++) send_number(ctx, actors[i], messages_each);
    tr_msg_free(tr_await(ctx));
    const double seconds = seconds_now() - start;
    stop_and_leave(ctx, actors, senders + 1);
    return seconds;
}
