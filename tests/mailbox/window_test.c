/* A connection's window, under a made-up clock. */
#include "base/limits.h"
#include "mailbox/link/window.h"
#include "tests/support/check.h"

enum {
    MS = 1000000,
    MIB = 1 << 20,
};

/* Sends so much and hears of all of it so much later. */
static void carry(tr_send_window *window, uint32_t bytes, int64_t from_ms, int64_t ms) {
    tr_send_window_add(window, bytes, true, from_ms * MS);
    assert_true(tr_send_window_asks(window, true));
    assert_ok(tr_send_window_take_report(window, bytes, (from_ms + ms) * MS));
}

static size_t room_for_pieces(tr_send_window window) {
    size_t room = 0;
    for (; tr_send_window_takes_piece(&window); room += 1024) tr_send_window_add(&window, 1024, true, 0);
    return room;
}

static void it_closes_when_full_and_opens_with_a_report(void **state) {
    (void)state;
    tr_send_window window = {0};
    tr_send_window_add(&window, TR_LEAST_WINDOW_BYTES / 2 - 1, true, 0);
    assert_false(tr_send_window_asks(&window, false));
    tr_send_window_add(&window, TR_LEAST_WINDOW_BYTES / 2 + 1, true, 0);
    assert_true(tr_send_window_asks(&window, false));
    assert_false(tr_send_window_takes_piece(&window));
    assert_fails(tr_send_window_take_report(&window, TR_LEAST_WINDOW_BYTES + 1, 0), TR_INVALID_ARGUMENT,
                 "not sent");
    assert_ok(tr_send_window_take_report(&window, TR_LEAST_WINDOW_BYTES, 0));
    assert_true(tr_send_window_takes_piece(&window));
}

static void small_packets_follow_any_piece_but_have_a_bound(void **state) {
    (void)state;
    tr_send_window window = {0};
    tr_send_window_add(&window, (size_t)16 * MIB, true, 0);
    assert_true(tr_send_window_takes_small(&window));
    tr_send_window_add(&window, TR_LEAST_WINDOW_BYTES, false, 0);
    assert_false(tr_send_window_takes_small(&window));
}

static void it_grows_and_shrinks_with_the_speed(void **state) {
    (void)state;
    tr_send_window window = {0};
    assert_int_equal(tr_send_window_whole_bytes(&window), 0);
    carry(&window, 2 * MIB, 0, TR_WHOLE_BLOB_MS / 2);
    assert_in_range(tr_send_window_whole_bytes(&window), 4 * MIB - 1, 4 * MIB);
    carry(&window, 2 * MIB, 1000, 0);
    assert_int_equal(tr_send_window_whole_bytes(&window), TR_MAX_LINK_FRAME_BYTES);
    assert_int_equal(room_for_pieces(window), TR_WINDOW_BYTES);
    carry(&window, MIB, 2000, TR_WINDOW_MS);
    assert_int_equal(room_for_pieces(window), MIB);
    carry(&window, MIB, 3000, 60000);
    assert_int_equal(room_for_pieces(window), TR_LEAST_WINDOW_BYTES);
    assert_int_equal(tr_send_window_piece_bytes(&window), TR_LEAST_WINDOW_BYTES / 2);
}

static void a_trickle_of_small_packets_tells_nothing_of_the_speed(void **state) {
    (void)state;
    tr_send_window window = {0};
    for (int64_t ms = 0; !tr_send_window_asks(&window, false); ms++)
        tr_send_window_add(&window, 1024, false, ms * MS);
    assert_ok(tr_send_window_take_report(&window, (uint64_t)window.sent, window.burst_began_ns + 1));
    assert_int_equal(room_for_pieces(window), TR_LEAST_WINDOW_BYTES);
}

static void reports_that_come_together_do_not_make_a_slow_link_seem_fast(void **state) {
    (void)state;
    tr_send_window window = {0};
    for (int i = 0; i < 4; i++) {
        if (i >= 2) assert_ok(tr_send_window_take_report(&window, MIB, (int64_t)TR_WHOLE_BLOB_MS * MS));
        tr_send_window_add(&window, MIB, true, i < 2 ? 0 : (int64_t)TR_WHOLE_BLOB_MS * MS);
        tr_send_window_asks(&window, true);
    }
    assert_in_range(tr_send_window_whole_bytes(&window), 2 * MIB - 1, 2 * MIB);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_closes_when_full_and_opens_with_a_report),
        cmocka_unit_test(small_packets_follow_any_piece_but_have_a_bound),
        cmocka_unit_test(it_grows_and_shrinks_with_the_speed),
        cmocka_unit_test(a_trickle_of_small_packets_tells_nothing_of_the_speed),
        cmocka_unit_test(reports_that_come_together_do_not_make_a_slow_link_seem_fast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
