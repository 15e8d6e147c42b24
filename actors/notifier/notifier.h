/* A stand-in for a caller that does not wait. */
#pragma once

#include "mailbox/actor.h"

/* Takes the message. It may block, and may call the program's code. */
typedef void tr_notify_fn(void *context, void *message, tr_ctx *ctx);

/* An actor on the shared pool that passes the one message that it gets to `notify`, and stops. */
tr_addr tr_notifier_spawn(tr_ctx *ctx, tr_notify_fn *notify, void *context);
