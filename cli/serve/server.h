/* troupe serve. One thread runs the loop, and owns all of this but the budget.
 *
 *     net/ ─▶ rest/ or grpc/ ─▶ query: decode, troupe_start, encode ─▶ back the same way
 *                                 │
 *                              models/: which versions are loaded
 *
 * Steps run on the library's threads. Loads, searches of folders and large bodies go to the work queues. */
#pragma once

#include "base/limits.h"
#include "cli/serve/models/registry.h"
#include "cli/serve/net/listener.h"
#include "cli/serve/net/token.h"
#include "cli/serve/settings.h"

struct tr_server {
    struct ev_loop *loop;
    tr_serve_settings settings;
    tr_bearer_token token;
    tr_request_budget budget;
    tr_completions completions;
    tr_work_queue coders, loaders, searchers;
    tr_registry registry;
    tr_metrics unclaimed; /* of requests for no model of ours */
    FILE *access_log;

    tr_listener listeners[3]; /* REST, gRPC and gRPC's Unix socket */
    int listener_count;
    LIST_HEAD(, tr_connection) connections;
    int connection_count, most_connections;
    int grpc_call_count;
    bool is_crowded; /* it accepts no more for now */
    bool has_started, is_stopping;
    int query_count, step_count; /* all queries, and those that run a step or wait to */
};

/* Sets up a zeroed server, without ports or models. It must last as long as the process. */
tr_status *tr_server_open(tr_server *self, tr_invocation *invocation);
/* NULL if a load balancer should send it requests. Anybody may be told the reason. */
const char *tr_server_why_unready(const tr_server *self);
