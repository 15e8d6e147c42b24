/* What a step sends, as the flight recorder saw it. */
#include "api/tf/session.h"
#include "mailbox/trace/recorder.h"
#include "tests/support/text_graph.h"

#include <dlfcn.h>
#include <zmq.h>

#define THREE_DEVICES "device_count { key: 'CPU' value: 3 }"

static int count_messages(text_session opened, const char *kind) {
    int count = 0, found = 0;
    tr_record *records = tr_recent_messages(opened.session->scheduler, &count);
    for (int i = 0; i < count; i++)
        found += !kind ||
                 tr_bytes_equal(tr_name_text(opened.session->scheduler, records[i].kind), tr_bytes_of(kind));
    free(records);
    return found;
}

/* How many of a kind one more warm step sends. */
static int messages_a_step(text_session opened, const char *kind, const char *feeds, const char *fetches,
                           const char *want) {
    expect_run(opened, feeds, fetches, want);
    const int before = count_messages(opened, kind);
    expect_run(opened, feeds, fetches, want);
    return count_messages(opened, kind) - before;
}

static void a_warm_step_on_one_device_is_four_messages(void **state) {
    (void)state;
    const text_session opened =
        open_seeded_text_graph("x = Placeholder() dtype=float\n y = AddV2(x, x)", NULL, 1);
    assert_int_equal(messages_a_step(opened, NULL, "x = float[] 2", "y", "float[] 4"), 4);
    close_text_graph(opened);
}

/* The frames that have come out of a socket. This stands in front of ZeroMQ's function. */
static int frames;

int zmq_recv(void *s_, void *buf_, size_t len_, int flags_) {
    const __typeof__(&zmq_recv) next = dlsym(RTLD_NEXT, "zmq_recv");
    const int size = next(s_, buf_, len_, flags_);
    frames += size >= 0;
    return size;
}

static void each_cut_edge_is_one_frame(void **state) {
    (void)state;
    const text_session opened = open_seeded_text_graph("x = Placeholder() dtype=float @/cpu:0\n"
                                                       "a = Neg(x) @/cpu:1\n"      /* x to 1 */
                                                       "b = Mul(x, a) @/cpu:1\n"   /* x is there already */
                                                       "c = AddV2(x, b) @/cpu:2\n" /* x and b to 2 */
                                                       "d = Identity(c) @/cpu:0\n" /* asked for, so kept */
                                                       "e = Square(d, ^a) @/cpu:0\n" /* a control edge */,
                                                       THREE_DEVICES, 1);
    frames = 0;
    for (int step = 1; step <= 3; step++) {
        expect_run(opened, "x = float[] 3", "e", "float[] 36");
        assert_int_equal(frames, 5 * step);
    }
    assert_int_equal(messages_a_step(opened, "start", "x = float[] 3", "e", "float[] 36"), 3);
    close_text_graph(opened);
}

static void all_the_reads_of_frozen_variables_are_one_effect(void **state) {
    (void)state;
    const text_session opened =
        open_seeded_text_graph("x = Placeholder() dtype=float\n"
                               "v = VarHandleOp() dtype=float shape=<> shared_name='v'\n"
                               "w = VarHandleOp() dtype=float shape=<> shared_name='w'\n"
                               "set_v = AssignVariableOp(v, x)\n"
                               "set_w = AssignVariableOp(w, x)\n"
                               "a = ReadVariableOp(v) dtype=float\n"
                               "b = ReadVariableOp(w) dtype=float\n"
                               "ab = Mul(a, b)\n y = AddV2(ab, x)",
                               NULL, 1);
    expect_failure(opened, "x = float[] 1", "y", TF_FAILED_PRECONDITION, "node 'a'");
    expect_run(opened, "x = float[] 3", "^set_v, ^set_w", "");
    assert_int_equal(messages_a_step(opened, "effect", "x = float[] 1", "y", "float[] 10"), 1);
    expect_run(opened, "x = float[] 5", "^set_w", "");
    expect_run(opened, "x = float[] 1", "y", "float[] 16");
    close_text_graph(opened);
}

static uint64_t history_of(uint64_t seed) {
    const text_session opened = open_seeded_text_graph(
        "def Below(i: int32, n: int32) -> (more: bool) {\n more = Less(i, n) @/cpu:1\n}\n"
        "def Next(i: int32, n: int32) -> (j: int32, n: int32) {\n one = int32[] 1\n j = AddV2(i, one) "
        "@/cpu:2\n}\n"
        "n = Placeholder() dtype=int32\n zero = int32[] 0\n loop = While(zero, n) cond=&Below body=&Next",
        THREE_DEVICES, seed);
    expect_run(opened, "n = int32[] 10", "loop", "int32[] 10");
    assert_true(count_messages(opened, "ring") > 40);
    int count = 0;
    tr_record *records = tr_recent_messages(opened.session->scheduler, &count);
    /* Only the clock, and the random number that all ids start from, may differ. */
    for (int i = count - 1; i >= 0; i--) {
        records[i].time_ns = 0;
        if (records[i].parent) records[i].parent -= records[0].id;
        records[i].id -= records[0].id;
    }
    const uint64_t history = tr_hash((tr_bytes){(const char *)records, (size_t)count * sizeof *records});
    free(records);
    close_text_graph(opened);
    return history;
}

static void a_run_repeats_message_for_message_from_its_seed(void **state) {
    (void)state;
    for (uint64_t seed = 1; seed <= 5; seed++) {
        assert_int_equal(history_of(seed), history_of(seed));
        assert_int_not_equal(history_of(seed), history_of(seed + 1));
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_warm_step_on_one_device_is_four_messages),
        cmocka_unit_test(each_cut_edge_is_one_frame),
        cmocka_unit_test(all_the_reads_of_frozen_variables_are_one_effect),
        cmocka_unit_test(a_run_repeats_message_for_message_from_its_seed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
