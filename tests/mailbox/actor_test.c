/* Mailboxes, pools, timers and parallel loops, under both schedulers. */
#include "base/memory.h"
#include "base/text.h"
#include "mailbox/inproc.h"
#include "mailbox/loop.h"
#include "mailbox/pool.h"
#include "mailbox/scheduler.h"
#include "tests/support/check.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    tr_msg header;
    int sender, number;
    char thread[16];
} note;

static const tr_msg_type note_type = {"note", sizeof(note), NULL};
static const tr_msg_type echo_type = {"echo", sizeof(note), NULL};

enum {
    SENDERS = 4,
    NOTES = 20000
};

typedef struct {
    int next[SENDERS];
    int out_of_order;
} tally;

static void on_note(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tally *self = state;
    const note *read = message;
    self->out_of_order += read->number != self->next[read->sender]++;
}

static void on_echo(void *state, void *message, tr_ctx *ctx) {
    (void)state;
    note *echo = message;
    pthread_getname_np(pthread_self(), echo->thread, sizeof echo->thread);
    tr_send(ctx, echo->header.from, echo);
}

static const tr_handler handlers[] = {{&note_type, on_note}, {&echo_type, on_echo}, {0}};
static const tr_behaviour counter = {"counter", handlers, NULL};

static note *new_note(const tr_msg_type *type, int sender, int number) {
    note *made = tr_msg_new(type, 0, 0);
    made->sender = sender;
    made->number = number;
    return made;
}

static note ask(tr_ctx *ctx, tr_addr actor) {
    tr_send(ctx, actor, new_note(&echo_type, 0, 0));
    note *answer = tr_await(ctx);
    const note copy = *answer;
    tr_msg_free(answer);
    return copy;
}

static void end(tr_ctx *ctx, tr_addr actor) {
    tr_scheduler *scheduler = tr_scheduler_of(ctx);
    tr_stop(ctx, actor);
    tr_leave(ctx);
    tr_scheduler_release(scheduler);
}

typedef struct {
    tr_addr counter;
    int index;
} burster;

/* Tells its asker only after the burst, so the asker's next message must find all of it counted. */
static void send_burst(void *state, void *message, tr_ctx *ctx) {
    const burster *self = state;
    for (int i = 0; i < NOTES; i++) tr_send(ctx, self->counter, new_note(&note_type, self->index, i));
    tr_send(ctx, ((tr_msg *)message)->from, message);
    tr_stop(ctx, tr_self(ctx));
}

static void bursts_keep_their_order_and_come_before_what_follows(void **state) {
    (void)state;
    static const tr_handler on_any[] = {{.handle = send_burst}};
    static const tr_behaviour bursting = {"burster", on_any, NULL};
    for (int seeded = 0; seeded < 2; seeded++) {
        tr_scheduler *scheduler = seeded ? tr_scheduler_new_seeded(1) : tr_scheduler_new();
        tr_ctx *ctx = tr_enter(scheduler);
        tally counted = {0};
        burster bursters[SENDERS];
        const tr_addr receiver = tr_spawn(ctx, &counter, &counted, tr_shared_pool(scheduler), "");
        for (int i = 0; i < SENDERS; i++) {
            bursters[i] = (burster){receiver, i};
            tr_send(ctx, tr_spawn(ctx, &bursting, &bursters[i], tr_shared_pool(scheduler), ""),
                    new_note(&echo_type, 0, 0));
        }
        for (int i = 0; i < SENDERS; i++) tr_msg_free(tr_await(ctx));
        ask(ctx, receiver);
        assert_int_equal(counted.out_of_order, 0);
        for (int i = 0; i < SENDERS; i++) assert_int_equal(counted.next[i], NOTES);
        end(ctx, receiver);
    }
}

typedef struct {
    pthread_t thread;
    tr_scheduler *scheduler;
    tr_addr to;
    int index;
} sender;

static void *send_notes(void *argument) {
    const sender *self = argument;
    for (int i = 0; i < NOTES; i++) {
        tr_ctx *ctx = tr_enter(self->scheduler);
        tr_send(ctx, self->to, new_note(&note_type, self->index, i));
        if (i % 1000 == 0) ask(ctx, self->to);
        tr_leave(ctx);
    }
    return NULL;
}

static void each_senders_messages_come_once_and_in_order(void **state) {
    (void)state;
    tally counted = {0};
    tr_ctx *ctx = tr_enter(tr_scheduler_new());
    const tr_addr actor = tr_spawn(ctx, &counter, &counted, NULL, "");
    sender senders[SENDERS];
    for (int i = 0; i < SENDERS; i++) {
        senders[i] = (sender){.scheduler = tr_scheduler_of(ctx), .to = actor, .index = i};
        assert_int_equal(pthread_create(&senders[i].thread, NULL, send_notes, &senders[i]), 0);
    }
    for (int i = 0; i < SENDERS; i++) pthread_join(senders[i].thread, NULL);
    ask(ctx, actor);
    assert_int_equal(counted.out_of_order, 0);
    for (int i = 0; i < SENDERS; i++) assert_int_equal(counted.next[i], NOTES);
    end(ctx, actor);
}

static void an_actor_runs_on_its_pool_or_else_on_its_caller(void **state) {
    (void)state;
    pthread_setname_np(pthread_self(), "the-caller");
    tr_ctx *ctx = tr_enter(tr_scheduler_new());
    const tr_addr unbound = tr_spawn(ctx, &counter, NULL, NULL, "");
    assert_string_equal(ask(ctx, unbound).thread, "the-caller");
    for (int round = 0; round < 50; round++) {
        const char *name = round % 2 ? "odd-pool" : "even-pool";
        tr_pool *pool = tr_pool_new(tr_scheduler_of(ctx), name, 2);
        const tr_addr bound = tr_spawn(ctx, &counter, NULL, pool, "");
        tr_pool_release(pool);
        assert_string_equal(ask(ctx, bound).thread, name);
        tr_stop(ctx, bound);
    }
    end(ctx, unbound);
}

static void run_at_once(void *calls, void (*work)(void *), void *argument) {
    ++*(int *)calls;
    work(argument);
}

static void a_runner_gets_its_actors_work(void **state) {
    (void)state;
    int calls = 0;
    tr_ctx *ctx = tr_enter(tr_scheduler_new());
    tr_pool *pool = tr_pool_of_runner(tr_scheduler_of(ctx), run_at_once, &calls);
    const tr_addr actor = tr_spawn(ctx, &counter, NULL, pool, "");
    tr_pool_release(pool);
    ask(ctx, actor);
    assert_int_equal(calls, 1);
    end(ctx, actor);
}

/* Each round spawns an actor while stale mail keeps the last one that stopped busy. */
static void stopped_actors_are_used_again(void **state) {
    (void)state;
    tr_ctx *ctx = tr_enter(tr_scheduler_new());
    const tr_addr bystander = tr_spawn(ctx, &counter, NULL, NULL, "");
    const void *places[2] = {NULL};
    for (int round = 0; round < 10; round++) {
        const tr_addr stopped = tr_spawn(ctx, &counter, NULL, NULL, "");
        tr_stop(ctx, stopped);
        ask(ctx, bystander);
        tr_send(ctx, stopped, new_note(&echo_type, 0, 0));
        const tr_addr next = tr_spawn(ctx, &counter, NULL, NULL, "");
        tr_stop(ctx, next);
        ask(ctx, bystander);
        if (round == 0) {
            places[0] = stopped.actor;
            places[1] = next.actor;
        }
        assert_ptr_not_equal(next.actor, stopped.actor);
        assert_true(next.actor == places[0] || next.actor == places[1]);
    }
    end(ctx, bystander);
}

static void mail_for_a_stopped_actor_never_reaches_its_successor(void **state) {
    (void)state;
    tally counted = {0};
    tr_ctx *ctx = tr_enter(tr_scheduler_new_seeded(1));
    const tr_addr gone = tr_spawn(ctx, &counter, &counted, NULL, "");
    tr_stop(ctx, gone);
    tr_settle(ctx);
    const tr_addr successor = tr_spawn(ctx, &counter, &counted, NULL, "");
    assert_ptr_equal(successor.actor, gone.actor);
    tr_send(ctx, gone, new_note(&note_type, 0, 0));
    tr_settle(ctx);
    assert_int_equal(counted.next[0], 0);
    end(ctx, successor);
}

static atomic_int freed_notes;

static void count_freed(void *message) {
    (void)message;
    freed_notes++;
}

static const tr_msg_type counted_type = {"note", sizeof(note), count_freed};

static void check_timers(tr_scheduler *scheduler, int64_t unit_ns) {
    tr_ctx *ctx = tr_enter(scheduler);
    assert_ok(tr_loop_start(scheduler));
    const int64_t start = tr_now(ctx);
    tr_timer cancelled =
        tr_send_at(ctx, tr_self(ctx), new_note(&counted_type, 0, 0), start + 900000 * unit_ns);
    freed_notes = 0;
    tr_cancel_timer(ctx, &cancelled);
    tr_send_at(ctx, tr_self(ctx), new_note(&note_type, 0, 0), start + 1000000 * unit_ns);
    for (int i = 1; i <= 3; i++)
        tr_send_at(ctx, tr_self(ctx), new_note(&note_type, 0, i), start + i * unit_ns);
    for (int i = 1; i <= 3; i++) {
        note *fired = tr_await(ctx);
        assert_true(fired->number > 0 && tr_now(ctx) >= start + fired->number * unit_ns);
        tr_msg_free(fired);
    }
    assert_true(freed_notes == 1 && !cancelled);
    end(ctx, (tr_addr){0});
}

static void timers_fire_no_earlier_than_asked_and_hold_nothing_up(void **state) {
    (void)state;
    check_timers(tr_scheduler_new(), 1000000);
    check_timers(tr_scheduler_new_seeded(1), INT64_C(3600000000000));
}

static uint64_t order_of_answers(uint64_t seed) {
    enum {
        ACTORS = 12
    };
    tr_ctx *ctx = tr_enter(tr_scheduler_new_seeded(seed));
    for (int i = 0; i < ACTORS; i++) {
        const tr_addr actor = tr_spawn(ctx, &counter, NULL, NULL, "");
        tr_send(ctx, actor, new_note(&echo_type, 0, i));
        tr_stop(ctx, actor);
    }
    uint64_t order = 0;
    for (int i = 0; i < ACTORS; i++) {
        note *answer = tr_await(ctx);
        order = order * ACTORS + (uint64_t)answer->number;
        tr_msg_free(answer);
    }
    end(ctx, (tr_addr){0});
    return order;
}

static void the_seed_decides_the_order(void **state) {
    (void)state;
    assert_int_equal(order_of_answers(7), order_of_answers(7));
    assert_int_not_equal(order_of_answers(7), order_of_answers(8));
}

static void count_visits(void *visits, int64_t begin, int64_t end_at) {
    for (int64_t i = begin; i < end_at; i++) ((int *)visits)[i]++;
}

static void a_parallel_loop_visits_each_item_once(void **state) {
    (void)state;
    enum {
        MOST = 700
    };
    int visits[MOST] = {0};
    tr_ctx *ctx = tr_enter(tr_scheduler_new());
    for (int count = 1; count <= MOST; count++)
        tr_parallel_for(tr_team_of(ctx, 0), count, 5000, count_visits, visits);
    for (int i = 0; i < MOST; i++) assert_int_equal(visits[i], MOST - i);
    end(ctx, (tr_addr){0});
}

static void an_inproc_channel_drops_nothing(void **state) {
    (void)state;
    tr_ctx *ctx = tr_enter(tr_scheduler_new());
    tr_inproc *sending = NULL, *receiving = NULL;
    assert_ok(tr_inproc_open(ctx, &sending, &receiving));
    for (int i = 0; i < NOTES; i++) assert_ok(tr_inproc_send(sending, &i, sizeof i));
    for (int i = 0, got = -1; i < NOTES; i++) {
        assert_ok(tr_inproc_receive(receiving, &got, sizeof got));
        assert_int_equal(got, i);
    }
    tr_inproc_close(sending);
    tr_inproc_close(receiving);
    end(ctx, (tr_addr){0});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(bursts_keep_their_order_and_come_before_what_follows),
        cmocka_unit_test(each_senders_messages_come_once_and_in_order),
        cmocka_unit_test(an_actor_runs_on_its_pool_or_else_on_its_caller),
        cmocka_unit_test(a_runner_gets_its_actors_work),
        cmocka_unit_test(stopped_actors_are_used_again),
        cmocka_unit_test(mail_for_a_stopped_actor_never_reaches_its_successor),
        cmocka_unit_test(timers_fire_no_earlier_than_asked_and_hold_nothing_up),
        cmocka_unit_test(the_seed_decides_the_order),
        cmocka_unit_test(a_parallel_loop_visits_each_item_once),
        cmocka_unit_test(an_inproc_channel_drops_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
