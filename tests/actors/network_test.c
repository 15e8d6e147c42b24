/* Sessions on workers, all in one thread, over the simulated network. */
#include "api/tf/session.h"
#include "mailbox/link/network.h"
#include "tests/support/scratch.h"
#include "tests/support/test_cluster.h"

#include <stdio.h>

static const char graph[] = "x = Placeholder() dtype=float\n"
                            "a = Neg(x) @/task:0\n"
                            "b = Mul(a, x) @/task:1\n"
                            "c = AddV2(a, b) @/task:2\n";

typedef struct {
    tr_scheduler *scheduler;
    tr_network *network;
    test_cluster cluster;
    text_session opened;
} world;

static world begin(uint64_t seed) {
    static const char *const addresses[] = {
        "nowhere.invalid:0", "nowhere.invalid:0",
        "a-name-that-is-longer-than-any-numeric-address-could-be.invalid:7"};
    world self = {tr_scheduler_new_seeded(seed)};
    self.network = tr_network_lay(self.scheduler);
    tr_scheduler_share(self.scheduler);
    for (int i = 0; i < TEST_WORKERS; i++) {
        self.cluster.servers[i] = start_test_server(addresses[i], NULL);
        snprintf(self.cluster.addresses[i], sizeof self.cluster.addresses[i], "%s",
                 address_of(self.cluster.servers[i]));
    }
    self.opened = open_on_cluster(&self.cluster, graph, "");
    return self;
}

static void end(world *self) {
    close_text_graph(self->opened);
    stop_test_cluster(&self->cluster);
    tr_scheduler_release(self->scheduler);
}

static int64_t time_in(const world *self) {
    tr_ctx *ctx = tr_enter(self->scheduler);
    const int64_t now = tr_now(ctx);
    tr_leave(ctx);
    return now;
}

static void expect_answer(const world *self) {
    expect_run(self->opened, "x = float[] 3", "c", "float[] -12");
}

static int64_t time_of_a_slow_step(uint64_t seed) {
    world self = begin(seed);
    tr_network_set_faults(self.network, (tr_faults){.most_delay_ns = 1000000});
    expect_answer(&self);
    const int64_t time = time_in(&self);
    end(&self);
    return time;
}

static void a_step_over_workers_repeats_from_its_seed(void **state) {
    (void)state;
    assert_int_equal(time_of_a_slow_step(1), time_of_a_slow_step(1));
    assert_int_not_equal(time_of_a_slow_step(1), time_of_a_slow_step(2));
}

static void an_unplugged_worker_fails_steps_until_another_takes_its_place(void **state) {
    (void)state;
    world self = begin(1);
    expect_answer(&self);
    tr_ctx *ctx = tr_enter(self.scheduler);
    tr_network_unplug(ctx, self.cluster.addresses[1]);
    tr_leave(ctx);
    expect_failure(self.opened, "x = float[] 3", "c", TF_UNAVAILABLE, "task:1");
    TF_DeleteServer(self.cluster.servers[1]);
    self.cluster.servers[1] = start_test_server(self.cluster.addresses[1], NULL);
    expect_answer(&self);
    end(&self);
}

static void a_stall_is_noticed_on_the_virtual_clock(void **state) {
    (void)state;
    world self = begin(1);
    expect_answer(&self);
    tr_network_set_faults(self.network, (tr_faults){.stall_one_in = 1, .most_stall_ns = INT64_C(1) << 50});
    expect_failure(self.opened, "x = float[] 3", "c", TF_UNAVAILABLE, "silent for 5 s");
    assert_in_range(time_in(&self) / 1000000, 5000, 7000);
    tr_network_set_faults(self.network, (tr_faults){0});
    end(&self);
}

/* ---- A collective between three sessions, each of which has one member ---- */

static text_session open_member(const world *self, int task) {
    const char *text = tr_arena_format(scratch_arena(),
                                       "size = int32[] 3\n round = Placeholder() dtype=int32\n own = "
                                       "int32[4] 1 2 3 %d\n x = Mul(own, round) @/task:%d\n"
                                       "y = CollectiveReduceV2(x, size, size, round) Nordering_token=0 "
                                       "merge_op='Add' final_op='Id' timeout_seconds=30.0 @/task:%d",
                                       task, task, task);
    return open_on_cluster(&self->cluster, text, "");
}

static void start_member(text_session opened, const tr_tensor *round, tr_ctx *ctx) {
    tr_run *run = tr_run_new(&tr_run_type, 1, 1, 0);
    run->key->endpoints[0] = (tr_endpoint){tr_node_of(text_output(opened, "round").oper)};
    run->key->endpoints[1] = (tr_endpoint){tr_node_of(text_output(opened, "y").oper)};
    run->feeds[0] = (tr_tensor *)round;
    run->caller = tr_self(ctx);
    run->hash = tr_hash(tr_run_key_bytes(run->key));
    tr_send(ctx, opened.session->env->session, run);
}

/* Returns how many members have succeeded. Nothing may hang, or give another sum. */
static int reduce(const world *self, const text_session *members, int round) {
    tr_ctx *ctx = tr_enter(self->scheduler);
    tr_tensor *fed = tr_scalar_int(TR_INT32, round);
    for (int task = 0; task < TEST_WORKERS; task++) start_member(members[task], fed, ctx);
    int successes = 0;
    for (int answers = 0; answers < TEST_WORKERS; answers++) {
        tr_run *run = tr_await(ctx);
        const tr_code code = run->status ? run->status->code : TR_OK;
        const int32_t want[] = {3 * round, 6 * round, 9 * round, 3 * round};
        if (code == TR_OK) assert_memory_equal(run->fetches[0]->data, want, sizeof want);
        if (code != TR_OK && code != TR_UNAVAILABLE && code != TR_ABORTED && code != TR_DEADLINE_EXCEEDED)
            fail_msg("%s", run->status->message);
        successes += code == TR_OK;
        tr_msg_free(run);
    }
    tr_tensor_release(fed);
    tr_leave(ctx);
    return successes;
}

static void sessions_reduce_or_fail_while_links_break_and_then_recover(void **state) {
    (void)state;
    int failures = 0;
    for (uint64_t seed = 1; seed <= 60; seed++) {
        world self = begin(seed);
        text_session members[TEST_WORKERS];
        for (int task = 0; task < TEST_WORKERS; task++) members[task] = open_member(&self, task);
        assert_int_equal(reduce(&self, members, 1), TEST_WORKERS);
        tr_faults faults = {1000000, .most_stall_ns = INT64_C(8000000000)};
        *(seed % 2 ? &faults.cut_one_in : &faults.stall_one_in) = 20 << (seed % 5);
        tr_network_set_faults(self.network, faults);
        int round = 2;
        while (round < 6) failures += reduce(&self, members, round++) < TEST_WORKERS;
        tr_network_set_faults(self.network, (tr_faults){1000000});
        while (reduce(&self, members, round) < TEST_WORKERS) assert_true(++round < 12);
        for (int task = 0; task < TEST_WORKERS; task++) close_text_graph(members[task]);
        end(&self);
    }
    assert_true(failures > 20);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_over_workers_repeats_from_its_seed),
        cmocka_unit_test(an_unplugged_worker_fails_steps_until_another_takes_its_place),
        cmocka_unit_test(a_stall_is_noticed_on_the_virtual_clock),
        cmocka_unit_test(sessions_reduce_or_fail_while_links_break_and_then_recover),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
