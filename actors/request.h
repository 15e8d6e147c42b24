/* Requests: what an executor asks of other actors. Each is answered exactly once, by the same message under
 * another type, even when its step is aborted. */
#pragma once

#include "actors/env.h"
#include "actors/observation.h"
#include "graph/ops/resource.h"
#include "mailbox/trace/waits.h"

/* Begins every request's struct. */
typedef struct {
    tr_msg header;
    tr_addr asker;
    int tag;           /* the asker's own */
    tr_status *status; /* of the answer */
} tr_request;

/* "withdraw", a bare tr_msg: its sender wants its open requests of that step answered now. */
extern const tr_msg_type tr_withdraw_type;

static inline bool tr_is_withdrawn(const tr_request *request, const tr_msg *withdrawal) {
    return request->asker.id == withdrawal->from.id && request->header.step == withdrawal->step;
}

/* "effect", answered by "effect done": a call whose next stage is at the receiver's site. */
typedef struct tr_effect {
    tr_request request;
    tr_call call;
    tr_pool *pool;                     /* for an iterator: where the asker runs */
    struct tr_effect *earlier, *later; /* among a device's parked effects */
    tr_wait_cell *wait;                /* while it is parked */
    /* If it is timed, `work` is its longest visit to a site. One that waits for others is not. */
    bool is_timed;
    tr_span work;
    tr_tensor *tensors[]; /* the call's inputs and outputs, all owned */
} tr_effect;

extern const tr_msg_type tr_effect_type, tr_effect_done_type;

/* Moves an unfinished call into a message. It retains the inputs and takes the outputs. */
tr_effect *tr_effect_new(uint64_t step, tr_call *call);
/* Runs the call's stages for as long as they stay at `site`. False if it has parked. */
bool tr_effect_perform(const tr_ctx *ctx, tr_effect *effect, tr_site site, tr_resources *resources);
void tr_effect_answer(tr_ctx *ctx, tr_effect *effect);
