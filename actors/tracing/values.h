/* What level `values` keeps of a tensor. */
#pragma once

#include "graph/ops/call.h"
#include "mailbox/trace/recorder.h"

/* Records output `output` of the node whose record is `id`. */
void tr_trace_value(tr_ctx *ctx, uint64_t id, int output, const tr_tensor *tensor);
/* On a device, after an effect: records the variables that it may have changed. */
void tr_trace_variables(tr_ctx *ctx, tr_call *call);
