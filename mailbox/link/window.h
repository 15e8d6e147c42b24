/* How far a connection's packets may run ahead of their reader, and how large their pieces may be.
 *
 * What has been given to the transport cannot be taken back, and nothing overtakes it, heartbeats included.
 * So it is kept to what the reader's reports have shown will soon be across. */
#pragma once

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TR_PIECE_BYTES =
        256 << 10, /* at most, of a blob that is cut; the reader's copy finds them in its cache */
    TR_LEAST_WINDOW_BYTES = 128 << 10,
    TR_WINDOW_BYTES = 4 << 20, /* at most */
    TR_WINDOW_MS = 400,
    TR_WHOLE_BLOB_MS = 50,
};

/* The sender's side. A zeroed one has sent nothing, and knows no speed. */
typedef struct {
    int64_t sent, asked, reported; /* bytes of packets */
    int64_t sent_with_last_piece;
    /* A burst begins with what is sent while no report is due. */
    int64_t sent_before_burst, burst_began_ns;
    double bytes_a_ms;
} tr_send_window;

bool tr_send_window_takes_piece(const tr_send_window *window);
/* Small packets have as much room again, behind the last piece. */
bool tr_send_window_takes_small(const tr_send_window *window);
size_t tr_send_window_piece_bytes(const tr_send_window *window);
/* A blob up to this size need not be cut, and so becomes a tensor without a copy. */
size_t tr_send_window_whole_bytes(const tr_send_window *window);

void tr_send_window_add(tr_send_window *window, size_t bytes, bool is_piece, int64_t now_ns);
/* Whether to ask for a report now. If so, it counts as asked for. `is_urgent` is for any bytes at all. */
bool tr_send_window_asks(tr_send_window *window, bool is_urgent);
tr_status *tr_send_window_take_report(tr_send_window *window, uint64_t bytes, int64_t now_ns);
