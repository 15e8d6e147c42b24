/* What goes to a worker, seen and spoilt by a tap in front of it. */
#include "actors/remote/rpc.h"
#include "mailbox/scheduler.h"
#include "tests/support/test_cluster.h"
#include "tests/support/waiting.h"

#include <stdatomic.h>
#include <stdio.h>

typedef struct {
    uint64_t near, far;
} pair;

typedef struct {
    tr_scheduler *scheduler;
    tr_addr link, actor;
    char worker[80];
    TR_VEC(pair) pairs;
    /* The test's thread uses these between steps. */
    atomic_int transfers, registrations;
    atomic_uint spoils; /* 0, or which change to make to the next part */
    atomic_bool holds;  /* the next transfer, until "release" */
    tr_rpc held;
    uint64_t held_for, asked_about; /* a connection; the step of a PARKED */
    latch has_held, answered;       /* the second by an ABORT */
} tap;

static const tr_msg_type begin_type = {"begin", sizeof(tr_msg), NULL};
static const tr_msg_type release_type = {"release", sizeof(tr_msg), NULL};

static void change(int32_t *numbers, size_t count, unsigned *seed, int range) {
    if (count) numbers[(size_t)rand_r(seed) % count] = rand_r(seed) % (range + 2) - 1;
}

static void spoil(Troupe__Part *part, unsigned seed) {
    const int nodes = (int)part->n_nodes;
    Troupe__Part__Node *node = part->nodes[rand_r(&seed) % nodes],
                       *other = part->nodes[rand_r(&seed) % nodes];
    switch (seed / 16 % 8) {
    case 0: change(node->input_ports, node->n_input_ports, &seed, 2); break;
    case 1: change(&node->frame, 1, &seed, (int)part->n_frames + 1); break;
    case 2: change(part->targets, part->n_targets, &seed, nodes); break;
    case 3: change(part->arguments, part->n_arguments, &seed, nodes); break;
    case 4: change(part->results, part->n_results, &seed, nodes); break;
    case 5: node->op = other->op; break;
    default: change(node->input_nodes, node->n_input_nodes, &seed, nodes);
    }
}

/* The far end of a connection, which is dialled if `dials`. */
static uint64_t partner_of(tap *self, uint64_t connection, bool dials, tr_ctx *ctx) {
    for (const pair *each = self->pairs.items; each && each < self->pairs.items + self->pairs.count; each++)
        if (each->near == connection || each->far == connection) return each->near ^ each->far ^ connection;
    if (!dials) return 0;
    const uint64_t far = tr_link_dial(ctx, self->link, self->worker, true);
    tr_vec_push(&self->pairs, (pair){connection, far});
    return far;
}

static void on_packet(void *state, void *message, tr_ctx *ctx) {
    tap *self = state;
    tr_packet *packet = message;
    tr_rpc rpc;
    tr_status_free(tr_rpc_open(packet, &rpc));
    self->transfers += rpc.envelope.kind == TR_KIND(TRANSFER);
    self->registrations += rpc.envelope.kind == TR_KIND(REGISTER);
    if (rpc.envelope.part && self->spoils) spoil(rpc.envelope.part, self->spoils);
    const uint64_t to = partner_of(self, packet->connection, true, ctx);
    const bool answers = rpc.envelope.kind == TR_KIND(ABORT) && rpc.step == self->asked_about;
    if (rpc.envelope.kind == TR_KIND(PARKED)) self->asked_about = rpc.step;
    if (rpc.envelope.kind == TR_KIND(TRANSFER) && atomic_exchange(&self->holds, false)) {
        self->held = rpc;
        self->held_for = to;
        latch_raise(&self->has_held);
        return;
    }
    tr_rpc_deliver(&rpc, self->link, to, ctx);
    if (answers) latch_raise(&self->answered);
}

static void on_release(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    tap *self = state;
    tr_rpc_deliver(&self->held, self->link, self->held_for, ctx);
}

static void on_lost(void *state, void *message, tr_ctx *ctx) {
    tap *self = state;
    tr_link_hang_up(ctx, self->link, partner_of(self, ((tr_lost *)message)->connection, false, ctx));
}

static void on_begin(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    tr_link_listen(ctx, ((tap *)state)->link);
}

static void destroy(void *state, tr_ctx *ctx) {
    tap *self = state;
    tr_stop(ctx, self->link);
    tr_vec_free(&self->pairs);
}

static const tr_behaviour behaviour = {"tap",
                                       (const tr_handler[]){{&tr_packet_type, on_packet},
                                                            {&tr_lost_type, on_lost},
                                                            {&begin_type, on_begin},
                                                            {&release_type, on_release},
                                                            {0}},
                                       destroy};

/* From now on, sessions and workers find the task at the tap. */
static void open_tap(tap *self, test_cluster *cluster, int task) {
    const tr_access access = {0};
    int port = 0;
    *self = (tap){tr_scheduler_new(), .has_held = LATCH, .answered = LATCH};
    tr_ctx *ctx = tr_enter(self->scheduler);
    snprintf(self->worker, sizeof self->worker, "%s", cluster->addresses[task]);
    assert_ok(tr_link_spawn(ctx, &access, "127.0.0.1:0", &self->link, &port));
    snprintf(cluster->addresses[task], sizeof cluster->addresses[task], "127.0.0.1:%d", port);
    self->actor = tr_spawn(ctx, &behaviour, self, NULL, "");
    tr_send(ctx, self->actor, tr_msg_new(&begin_type, 0, 0));
    tr_leave(ctx);
}

static void close_tap(tap *self) {
    tr_post_stop(self->scheduler, self->actor);
    tr_scheduler_release(self->scheduler);
}

static void each_cut_edge_is_one_transfer_and_a_part_is_sent_once(void **state) {
    (void)state;
    test_cluster cluster = start_test_cluster();
    tap taps[TEST_WORKERS];
    for (int i = 0; i < TEST_WORKERS; i++) open_tap(&taps[i], &cluster, i);
    /* Task 1 reads `a` three times and `b` once, and sends `sum` back. */
    const text_session opened = open_on_cluster(
        &cluster,
        "x = Placeholder() dtype=float @/task:0\n a = Neg(x) @/task:0\n b = Square(x) @/task:0\n"
        "c = Mul(a, a) @/task:1\n d = Mul(a, b) @/task:1\n sum = AddV2(c, d) @/task:1\n y = Neg(sum) "
        "@/task:0\n",
        "");
    for (int step = 1; step <= 5; step++) {
        expect_run(opened, "x = float[] 2", "y", "float[] 4");
        assert_int_equal(taps[0].transfers + taps[1].transfers, 3 * step);
    }
    assert_int_equal(taps[0].registrations, 1);
    assert_int_equal(taps[1].registrations, 1);
    assert_int_equal(taps[2].registrations + taps[2].transfers, 0);
    close_text_graph(opened);
    for (int i = 0; i < TEST_WORKERS; i++) close_tap(&taps[i]);
    stop_test_cluster(&cluster);
}

static void *run_failing_step(void *opened) {
    expect_failure(*(const text_session *)opened, "x = float[] 2", "y, check", TF_INVALID_ARGUMENT, "check");
    return NULL;
}

/* The worker has forgotten the step by then, so it asks the session. */
static void a_transfer_that_comes_long_after_its_step_is_dropped(void **state) {
    (void)state;
    test_cluster cluster = start_test_cluster();
    tap delayer;
    open_tap(&delayer, &cluster, 1);
    const text_session opened =
        open_on_cluster(&cluster,
                        "x = Placeholder() dtype=float @/task:0\n a = Neg(x) @/task:0\n q = FIFOQueueV2() "
                        "component_types=[float] shared_name='q' @/task:0\n"
                        "put = QueueEnqueueV2(q, x)\n taken = QueueDequeueV2(q) component_types=[float]\n"
                        "check = CheckNumerics(taken) message='x' @/task:0\n y = Neg(a) @/task:1",
                        "");
    expect_run(opened, "x = float[] 2", "y", "float[] 2");
    delayer.holds = true;
    pthread_t failing;
    pthread_create(&failing, NULL, run_failing_step, (void *)&opened);
    latch_wait(&delayer.has_held, 1);
    expect_run(opened, "x = float[] nan", "^put", "");
    pthread_join(failing, NULL);
    for (int step = 0; step < 300; step++) expect_run(opened, "x = float[] 2", "y", "float[] 2");
    tr_post(delayer.scheduler, delayer.actor, tr_msg_new(&release_type, 0, 0));
    latch_wait(&delayer.answered, 1);
    close_text_graph(opened);
    close_tap(&delayer);
    stop_test_cluster(&cluster);
}

#define NESTED_LOOPS                                                                                         \
    "def Below(i: int32, n: int32) -> (more: bool) {\n more = Less(i, n)\n}\n"                               \
    "def Inner(i: int32, n: int32) -> (j: int32, n: int32) {\n one = int32[] 1\n j = AddV2(i, one)\n}\n"     \
    "def Outer(i: int32, n: int32) -> (j: int32, n: int32) {\n one = int32[] 1\n"                            \
    " inner = While(one, i) cond=&Below body=&Inner\n j = AddV2(i, inner)\n}\n"                              \
    "a = Placeholder() dtype=int32\n n = Placeholder() dtype=int32\n loop = While(a, n) cond=&Below "        \
    "body=&Outer\n"

static void a_worker_survives_spoilt_parts(void **state) {
    (void)state;
    test_cluster cluster = start_test_cluster();
    tap spoiler;
    open_tap(&spoiler, &cluster, 0);
    TF_Status *status = TF_NewStatus();
    int refused = 0;
    for (unsigned seed = 150; seed > 0; seed--) {
        spoiler.spoils = seed;
        const text_session opened = open_on_cluster(&cluster, NESTED_LOOPS, "operation_timeout_in_ms: 100");
        TF_Tensor *results[2];
        for (int i = run_text(opened, "a = int32[] 1; n = int32[] 9", "loop, loop:1", results, status); i > 0;
             i--)
            TF_DeleteTensor(results[i - 1]);
        refused += strstr(TF_Message(status), "reading the part") != NULL;
        close_text_graph(opened);
    }
    assert_true(refused > 10);
    spoiler.spoils = 0;
    const text_session opened = open_on_cluster(&cluster, NESTED_LOOPS, "");
    expect_run(opened, "a = int32[] 1; n = int32[] 9", "loop", "int32[] 16");
    close_text_graph(opened);
    TF_DeleteStatus(status);
    close_tap(&spoiler);
    stop_test_cluster(&cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_cut_edge_is_one_transfer_and_a_part_is_sent_once),
        cmocka_unit_test(a_transfer_that_comes_long_after_its_step_is_dropped),
        cmocka_unit_test(a_worker_survives_spoilt_parts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
