/* Sessions on workers, all in one thread, over the simulated network. */
#include "mailbox/link/network.h"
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

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_step_over_workers_repeats_from_its_seed),
        cmocka_unit_test(an_unplugged_worker_fails_steps_until_another_takes_its_place),
        cmocka_unit_test(a_stall_is_noticed_on_the_virtual_clock),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
