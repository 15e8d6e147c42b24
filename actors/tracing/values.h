/* What level `values` keeps of a tensor. */
#pragma once

#include "base/tensor.h"
#include "mailbox/trace/recorder.h"

/* Records output `output` of the node whose record is `id`. Handles and variants leave nothing. */
void tr_trace_value(tr_ctx *ctx, uint64_t id, int output, const tr_tensor *tensor);
