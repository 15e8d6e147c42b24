/* One-way ZeroMQ inproc channels between two actors of a process.
 *
 * The sender also rings the receiver's mailbox for each frame, so the receiver reads exactly the frames
 * that are there. Finding a socket empty would cost system calls on this frame and the next. */
#pragma once

#include "base/status.h"
#include "mailbox/actor.h"

/* One end. Only one actor uses it; handing it over in a message is the barrier that ZeroMQ asks for. */
typedef struct tr_inproc tr_inproc;

tr_status *tr_inproc_open(tr_ctx *ctx, tr_inproc **sending, tr_inproc **receiving);
/* Accepts NULL. */
void tr_inproc_close(tr_inproc *end);

/* Never blocks. Up to 33 bytes travel without an allocation. */
tr_status *tr_inproc_send(tr_inproc *end, const void *frame, size_t size);
/* Only for a frame that has been sent. */
tr_status *tr_inproc_receive(tr_inproc *end, void *frame, size_t size);
