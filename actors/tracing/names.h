/* How traces name nodes. */
#pragma once

#include "actors/run.h"
#include "graph/plan/plan.h"
#include "mailbox/trace/recorder.h"

enum {
    TR_NAMED_CALLS = 4
};

/* The calls that a node runs for and that were not inlined: the innermost first, then NULLs. */
typedef struct {
    const tr_node *outward[TR_NAMED_CALLS];
} tr_calls;

tr_name tr_trace_node(tr_ctx *ctx, const tr_node *node, const tr_calls *calls);
/* The loop that a node is in, as its author knows it. */
tr_name tr_trace_loop(tr_ctx *ctx, const tr_node *node);

/* Whether the node gives to a queue or takes from one, and which; else TR_NO_NAME. */
tr_name tr_trace_queue_use(tr_ctx *ctx, const tr_node *node);
/* The same for all of a plan's nodes. */
tr_name tr_trace_queue_uses(tr_ctx *ctx, const tr_plan *plan);
/* Its first fetch, or else its first target. */
tr_name tr_trace_goal(tr_ctx *ctx, const tr_plan *plan);
/* The first few fetches and targets of a request. */
tr_name tr_trace_goals(tr_ctx *ctx, const tr_run_key *key);
