/* How far a connection's pieces may run ahead of their reader, and how large they may be.
 *
 * A blob that comes as one piece becomes a tensor without a copy. But nothing overtakes a piece, heartbeats
 * included, so a blob goes whole only where the reader's reports have shown that it will soon be across. */
#pragma once

#include "base/status.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    TR_PIECE_BYTES = 256 << 10, /* of a blob that is cut; the reader's copy finds them in its cache */
    TR_WINDOW_BYTES = 4 << 20,
    TR_REPORT_BYTES = 2 << 20, /* the reader reports once it has taken so many */
    TR_WHOLE_BLOB_MS = 50,
};

/* The sender's side. A zeroed one has sent nothing, and knows no speed. */
typedef struct {
    int64_t sent, reported; /* bytes of pieces */
    /* A burst begins with a piece that is sent while no report is due. */
    int64_t sent_before_burst, burst_began_ns;
    size_t whole_bytes; /* a blob up to this size need not be cut */
} tr_send_window;

bool tr_send_window_is_open(const tr_send_window *window);
void tr_send_window_add(tr_send_window *window, size_t bytes, int64_t now_ns);
tr_status *tr_send_window_take_report(tr_send_window *window, uint32_t bytes, int64_t now_ns);
