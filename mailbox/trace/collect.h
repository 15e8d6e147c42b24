/* How a worker's records get into the trace of a session in another process. */
#pragma once

#include "base/tensor.h"
#include "mailbox/trace/recorder.h"

/* Records at `level` or above, in memory if there is no file, until each raise has had its lowering. Returns
 * the time on the recorder's clock. Neither does anything where the recorder is off. */
int64_t tr_recorder_raise(tr_ctx *ctx, tr_trace_level level);
void tr_recorder_lower(tr_ctx *ctx, tr_trace_level level);

/* The absolute path of the folder that this process's trace goes to, or NULL. */
const char *tr_trace_folder(const tr_scheduler *scheduler);

/* The recorder as it is now, as the bytes of a trace file whose readers skip what is older than `since_ns`.
 * NULL if it is off, or if its own file is in `folder` already. */
tr_tensor *tr_recorder_copy(tr_ctx *ctx, int64_t since_ns, const char *folder);
/* Writes such a copy beside this process's own file. A failure costs a warning. It may block. */
void tr_save_copy(const tr_scheduler *scheduler, const tr_tensor *copy);
