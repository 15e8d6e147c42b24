#include "mailbox/link/window.h"

#include "base/limits.h"
#include "base/memory.h"

_Static_assert(TR_WHOLE_BLOB_MS * 100 <= TR_MAX_SILENCE_MS, "a link that slows down must not seem silent");

bool tr_send_window_is_open(const tr_send_window *window) {
    return window->sent - window->reported < TR_WINDOW_BYTES;
}

void tr_send_window_add(tr_send_window *window, size_t bytes, int64_t now_ns) {
    if (window->sent - window->reported < TR_REPORT_BYTES) {
        window->sent_before_burst = window->sent;
        window->burst_began_ns = now_ns;
    }
    window->sent += (int64_t)bytes;
}

/* The burst's time includes the report's way back, so the link is at least as fast as this finds. */
tr_status *tr_send_window_take_report(tr_send_window *window, uint32_t bytes, int64_t now_ns) {
    if (bytes > window->sent - window->reported) return tr_invalid("a report of bytes that were not sent");
    window->reported += bytes;
    const double carried = (double)tr_max(window->reported - window->sent_before_burst, 0);
    const double ms = 1e-6 * (double)tr_max(now_ns - window->burst_began_ns, 1);
    const double in_time = carried / ms * TR_WHOLE_BLOB_MS;
    window->whole_bytes = in_time < TR_MAX_LINK_FRAME_BYTES ? (size_t)in_time : TR_MAX_LINK_FRAME_BYTES;
    return NULL;
}
