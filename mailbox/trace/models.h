/* What `troupe ps` shows of each model that has workers. Its actor writes to the cell as it pleases. */
#pragma once

#include "mailbox/trace/recorder.h"

tr_model_cell *tr_model_cell_new(tr_ctx *ctx, tr_bytes name, int replicas);
/* Accepts NULL. */
void tr_model_cell_free(tr_ctx *ctx, tr_model_cell *cell);
