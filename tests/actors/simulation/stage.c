#include "tests/actors/simulation/stage.h"

#include "base/limits.h"
#include "mailbox/internal.h"

static const int64_t silence_ns = INT64_C(1000000) * TR_MAX_SILENCE_MS;

int pass_time(tr_ctx *ctx, int64_t duration_ns) {
    static const tr_msg_type alarm_type = {"alarm", sizeof(tr_msg), NULL};
    tr_send_at(ctx, tr_self(ctx), tr_msg_new(&alarm_type, 0, 0), tr_now(ctx) + duration_ns);
    int answers = 0;
    tr_msg *message = tr_await(ctx);
    for (; message->type != &alarm_type; message = tr_await(ctx)) answers++;
    tr_msg_free(message);
    return answers;
}

stage open_stage(uint64_t seed, uint64_t *dice) {
    static const int64_t delays_ns[] = {0, 20000, 1000000, 10000000};
    stage self = {dice, tr_scheduler_new_seeded(seed),
                  .most_delay_ns = delays_ns[roll(dice, TR_COUNT(delays_ns))]};
    self.network = tr_network_lay(self.scheduler);
    tr_network_set_faults(self.network, (tr_faults){self.most_delay_ns});
    tr_scheduler_share(self.scheduler);
    self.cluster = start_test_cluster();
    self.idle_actors = self.scheduler->live_actors;
    return self;
}

void close_stage(stage *self) {
    tr_network_set_faults(self->network, (tr_faults){0});
    tr_ctx *ctx = tr_enter(self->scheduler);
    pass_time(ctx, 4 * silence_ns);
    tr_leave(ctx);
    assert_int_equal(self->scheduler->live_actors, self->idle_actors);
    stop_test_cluster(&self->cluster);
    tr_scheduler_release(self->scheduler);
}

void stir_up(stage *self) {
    tr_faults faults = {self->most_delay_ns, .most_stall_ns = silence_ns * 3 / 2};
    const int rarity = 8 << roll(self->dice, 5);
    *(roll(self->dice, 2) ? &faults.cut_one_in : &faults.stall_one_in) = rarity;
    tr_network_set_faults(self->network, faults);
}

void restart_a_worker(stage *self, tr_ctx *ctx) {
    const int task = roll(self->dice, TEST_WORKERS);
    tr_network_unplug(ctx, self->cluster.addresses[task]);
    TF_Server *killed = self->cluster.servers[task];
    self->cluster.servers[task] = start_test_server(self->cluster.addresses[task], NULL);
    TF_DeleteServer(killed);
    self->lost_state = true;
}

bool is_troubled(const stage *self) {
    return tr_network_mishaps(self->network) > self->mishaps_outlived;
}

bool may_fail_with(const stage *self, const tr_status *status) {
    if (!is_troubled(self)) return false;
    if (status->code == TR_UNAVAILABLE) return strstr(status->message, "/job:");
    return (self->lost_state || self->has_session_devices) && strstr(status->message, "is not initialised");
}

/* For the longest stall, and then for two silences: a worker's at its session, and its peers' at it. */
void calm_down(stage *self) {
    tr_network_set_faults(self->network, (tr_faults){self->most_delay_ns});
    if (!is_troubled(self)) return;
    tr_ctx *ctx = tr_enter(self->scheduler);
    pass_time(ctx, 4 * silence_ns);
    tr_leave(ctx);
    self->mishaps_outlived = tr_network_mishaps(self->network);
    self->lost_state = false;
}
