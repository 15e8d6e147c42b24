/* A server in this process, on the tests' model, for the targets that play its client. */
#pragma once

#include "cli/serve/server.h"

/* Sends the bytes over a new connection, closes that side, and appends all that comes back. */
void exchange_with_server(const tr_protocol *protocol, tr_bytes sent, tr_text *received);
/* How many requests have succeeded so far. */
int64_t server_successes(void);
