#include "mailbox/link/window.h"

#include "base/limits.h"
#include "base/memory.h"

_Static_assert(TR_WHOLE_BLOB_MS * 100 <= TR_MAX_SILENCE_MS, "a link that slows down must not seem silent");

enum {
    LEAST_TIMED_BYTES = 32 << 10 /* the time of fewer tells only of the round trip */
};

static int64_t carried_in(const tr_send_window *window, int ms, int64_t most) {
    const double bytes = window->bytes_a_ms * ms;
    return bytes < (double)most ? (int64_t)bytes : most;
}

static int64_t size_of(const tr_send_window *window) {
    return tr_max(carried_in(window, TR_WINDOW_MS, TR_WINDOW_BYTES), TR_LEAST_WINDOW_BYTES);
}

bool tr_send_window_takes_piece(const tr_send_window *window) {
    return window->sent - window->reported < size_of(window);
}

bool tr_send_window_takes_small(const tr_send_window *window) {
    return window->sent - tr_max(window->reported, window->sent_with_last_piece) < size_of(window);
}

size_t tr_send_window_piece_bytes(const tr_send_window *window) {
    return (size_t)tr_min(size_of(window) / 2, TR_PIECE_BYTES);
}

size_t tr_send_window_whole_bytes(const tr_send_window *window) {
    return (size_t)carried_in(window, TR_WHOLE_BLOB_MS, TR_MAX_LINK_FRAME_BYTES);
}

void tr_send_window_add(tr_send_window *window, size_t bytes, bool is_piece, int64_t now_ns) {
    if (window->asked == window->reported) {
        window->sent_before_burst = window->sent;
        window->burst_began_ns = now_ns;
    }
    window->sent += (int64_t)bytes;
    if (is_piece) window->sent_with_last_piece = window->sent;
}

bool tr_send_window_asks(tr_send_window *window, bool is_urgent) {
    if (window->sent - window->asked < (is_urgent ? 1 : size_of(window) / 2)) return false;
    window->asked = window->sent;
    return true;
}

/* The burst's time includes the report's way back, so the link is at least as fast as this finds. */
tr_status *tr_send_window_take_report(tr_send_window *window, uint64_t bytes, int64_t now_ns) {
    if (bytes > (uint64_t)(window->asked - window->reported))
        return tr_invalid("a report of bytes that were not sent");
    window->reported += (int64_t)bytes;
    const int64_t carried = window->reported - window->sent_before_burst;
    if (carried >= LEAST_TIMED_BYTES)
        window->bytes_a_ms = 1e6 * (double)carried / (double)tr_max(now_ns - window->burst_began_ns, 1);
    return NULL;
}
