/* Collectives over workers: in one session, and between sessions that each see one task. */
#include "base/memory.h"
#include "tests/support/scratch.h"
#include "tests/support/test_cluster.h"

#include <pthread.h>
#include <stdlib.h>

enum {
    ELEMENTS = 3 * 600001 /* a segment is two chunks */
};

/* Member N has the numbers from N on. */
static const char *members(const char *op, int first, int end) {
    tr_text text = {0};
    tr_text_printf(
        &text, "size = int32[] 3\n key = int32[] 1\n one = int32[] 1\n count = Placeholder() dtype=int32\n");
    for (int n = first; n < end; n++) {
        tr_text_printf(&text, "from%d = int32[] %d\n to%d = AddV2(from%d, count) @/task:%d\n", n, n, n, n, n);
        tr_text_printf(&text, "x%d = Range(from%d, to%d, one) @/task:%d\n", n, n, n, n);
        if (*op)
            tr_text_printf(&text, "y%d = %s(x%d, size, key, key) Nordering_token=0 %s @/task:%d\n", n, op, n,
                           strstr(op, "Reduce") ? "merge_op='Add' final_op='Id'" : "", n);
        else if (n == 1)
            tr_text_printf(&text, "y1 = CollectiveBcastSendV2(x1, size, key, key) @/task:1\n");
        else
            tr_text_printf(&text,
                           "shape%d = Shape(x%d) @/task:%d\n"
                           "y%d = CollectiveBcastRecvV2(size, key, key, shape%d) T=int32 @/task:%d\n",
                           n, n, n, n, n, n);
    }
    tr_arena_on_free(scratch_arena(), free, text.data);
    return text.data;
}

static int64_t wanted(const char *op, int64_t member, int64_t at) {
    const int64_t share = ELEMENTS / 3;
    if (strstr(op, "Scatter")) return 3 * (member * share + at) + 3;
    if (strstr(op, "Reduce")) return 3 * at + 3;
    if (strstr(op, "Gather")) return at / ELEMENTS + at % ELEMENTS;
    return *op ? at / share + member * share + at % share : at + 1;
}

static void expect_result(const char *op, int member, TF_Tensor *result) {
    const int64_t count = strstr(op, "Scatter")  ? ELEMENTS / 3
                          : strstr(op, "Gather") ? 3 * ELEMENTS
                                                 : ELEMENTS;
    assert_int_equal(TF_TensorElementCount(result), count);
    const int32_t *numbers = TF_TensorData(result);
    for (int64_t at = 0; at < count; at += at < count - 1000 ? 997 : 1)
        assert_int_equal(numbers[at], wanted(op, member, at));
    TF_DeleteTensor(result);
}

static void every_kind_goes_round_three_workers(void **state) {
    (void)state;
    static const char *const ops[] = {"CollectiveReduceV2", "CollectiveReduceScatterV2", "CollectiveGatherV2",
                                      "CollectiveAllToAllV2", ""};
    test_cluster cluster = start_test_cluster();
    TF_Status *status = TF_NewStatus();
    for (size_t i = 0; i < TR_COUNT(ops); i++) {
        const text_session opened = open_on_cluster(&cluster, members(ops[i], 0, 3), "");
        TF_Tensor *results[3];
        if (!run_text(opened, "count = int32[] 1800003", "y0, y1, y2", results, status))
            fail_msg("%s", TF_Message(status));
        for (int member = 0; member < 3; member++) expect_result(ops[i], member, results[member]);
        close_text_graph(opened);
    }
    TF_DeleteStatus(status);
    stop_test_cluster(&cluster);
}

typedef struct {
    text_session opened;
    char fetch[4];
    pthread_t thread;
    TF_Status *status;
    TF_Tensor *result;
} program;

static void *run_program(void *argument) {
    program *self = argument;
    run_text(self->opened, "count = int32[] 1800003", self->fetch, &self->result, self->status);
    close_text_graph(self->opened);
    return NULL;
}

static void start_program(program *self, const test_cluster *cluster, int task) {
    const char *config = tr_arena_format(
        scratch_arena(),
        "device_filters: '/task:%d' experimental { collective_group_leader: '/job:worker/task:2' }", task);
    *self = (program){open_on_cluster(cluster, members("CollectiveReduceV2", task, task + 1), config),
                      {'y', (char)('0' + task)},
                      .status = TF_NewStatus()};
    pthread_create(&self->thread, NULL, run_program, self);
}

/* Each closes its session as soon as its step returns. */
static void separate_sessions_meet(void **state) {
    (void)state;
    test_cluster cluster = start_test_cluster();
    program programs[3];
    for (int task = 0; task < 3; task++) start_program(&programs[task], &cluster, task);
    for (int task = 0; task < 3; task++) {
        pthread_join(programs[task].thread, NULL);
        assert_string_equal(TF_Message(programs[task].status), "");
        expect_result("Reduce", task, programs[task].result);
        TF_DeleteStatus(programs[task].status);
    }
    stop_test_cluster(&cluster);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_kind_goes_round_three_workers),
                                       cmocka_unit_test(separate_sessions_meet)};
    setenv("TROUPE_TRANSPORT", "tcp", 1);
    const int failures = cmocka_run_group_tests_name("by tcp", tests, NULL, NULL);
    unsetenv("TROUPE_TRANSPORT");
    return failures + cmocka_run_group_tests_name("by shared memory", tests, NULL, NULL);
}
