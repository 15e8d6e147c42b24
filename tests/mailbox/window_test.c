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
    tr_send_window_add(window, bytes, from_ms * MS);
    assert_ok(tr_send_window_take_report(window, bytes, (from_ms + ms) * MS));
}

static void it_closes_when_full_and_opens_with_a_report(void **state) {
    (void)state;
    tr_send_window window = {0};
    tr_send_window_add(&window, TR_WINDOW_BYTES - 1, 0);
    assert_true(tr_send_window_is_open(&window));
    tr_send_window_add(&window, 1, 0);
    assert_false(tr_send_window_is_open(&window));
    assert_fails(tr_send_window_take_report(&window, TR_WINDOW_BYTES + 1, 0), TR_INVALID_ARGUMENT,
                 "not sent");
    assert_ok(tr_send_window_take_report(&window, TR_REPORT_BYTES, 0));
    assert_true(tr_send_window_is_open(&window));
}

static void whole_blobs_grow_and_shrink_with_the_speed(void **state) {
    (void)state;
    tr_send_window window = {0};
    assert_int_equal(window.whole_bytes, 0);
    carry(&window, 2 * MIB, 0, TR_WHOLE_BLOB_MS / 2);
    assert_int_equal(window.whole_bytes, 4 * MIB);
    carry(&window, 2 * MIB, 1000, 0);
    assert_int_equal(window.whole_bytes, TR_MAX_LINK_FRAME_BYTES);
    carry(&window, 16 * MIB, 2000, 16 * TR_WHOLE_BLOB_MS);
    assert_int_equal(window.whole_bytes, MIB);
}

static void neither_a_pause_nor_what_was_sent_before_it_counts(void **state) {
    (void)state;
    tr_send_window window = {0};
    tr_send_window_add(&window, TR_REPORT_BYTES - 1000, 0);
    tr_send_window_add(&window, 1000, INT64_C(60000) * MS);
    assert_ok(tr_send_window_take_report(&window, TR_REPORT_BYTES, INT64_C(60001) * MS));
    assert_int_equal(window.whole_bytes, 1000 * TR_WHOLE_BLOB_MS);
}

static void reports_that_come_together_do_not_make_a_slow_link_seem_fast(void **state) {
    (void)state;
    tr_send_window window = {0};
    for (int i = 0; i < 2; i++) tr_send_window_add(&window, TR_REPORT_BYTES, 0);
    for (int i = 0; i < 2; i++) {
        assert_ok(tr_send_window_take_report(&window, TR_REPORT_BYTES, (int64_t)TR_WHOLE_BLOB_MS * MS));
        tr_send_window_add(&window, TR_REPORT_BYTES, (int64_t)TR_WHOLE_BLOB_MS * MS);
    }
    assert_int_equal(window.whole_bytes, 2 * TR_REPORT_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_closes_when_full_and_opens_with_a_report),
        cmocka_unit_test(whole_blobs_grow_and_shrink_with_the_speed),
        cmocka_unit_test(neither_a_pause_nor_what_was_sent_before_it_counts),
        cmocka_unit_test(reports_that_come_together_do_not_make_a_slow_link_seem_fast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
