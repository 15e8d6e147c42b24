/* How traces name nodes. */
#pragma once

#include "graph/plan/plan.h"
#include "mailbox/trace/recorder.h"

/* `call` is the node that called its function, if that was not inlined. */
tr_name tr_trace_node(tr_ctx *ctx, const tr_node *node, const tr_node *call);
/* The loop that a node is in, as its author knows it. */
tr_name tr_trace_loop(tr_ctx *ctx, const tr_node *node);

/* Whether the node gives to a queue or takes from one, and which; else TR_NO_NAME. */
tr_name tr_trace_queue_use(tr_ctx *ctx, const tr_node *node);
/* The same for all of a plan's nodes. */
tr_name tr_trace_queue_uses(tr_ctx *ctx, const tr_plan *plan);
/* Its first fetch, or else its first target. */
tr_name tr_trace_goal(tr_ctx *ctx, const tr_plan *plan);
