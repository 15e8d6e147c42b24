/* The flight recorder. Each scheduler has one, set up from TROUPE_TRACE and TROUPE_TRACE_LEVEL. Every thread
 * writes records to a ring of its own; from level `steps` on a full ring is kept, and another begun. */
#pragma once

#include "base/text.h"
#include "mailbox/actor.h"
#include "mailbox/trace/format.h"

/* For "off", "ring", "steps" and "values". */
tr_status *tr_trace_level_parse(const char *name, tr_trace_level *out);
const char *tr_trace_level_name(tr_trace_level level);
tr_trace_level tr_trace_level_of(const tr_ctx *ctx);

/* The same text always gets the same number; past TR_MAX_TRACE_NAME_BYTES new ones get TR_NO_NAME. These take
 * a lock, so keep the result. */
tr_name tr_intern(tr_ctx *ctx, tr_bytes text);
/* The text lasts as long as the scheduler. */
tr_bytes tr_name_text(const tr_scheduler *scheduler, tr_name name);
tr_name tr_actor_name(tr_addr actor);

/* For the actor whose turn it is. Time that was spent in earlier turns or on other nodes, as by a call, is
 * left out. Returns the record's id. */
uint64_t tr_record_node(tr_ctx *ctx, uint64_t step, tr_name node, int64_t start_ns, uint64_t bytes,
                        uint32_t iteration);
void tr_record_value(tr_ctx *ctx, const tr_value_record *value);
/* From level `steps` on: a block of memory has a new holder. */
void tr_record_holder(tr_ctx *ctx, tr_holder_kind kind, const char *name, const void *block);
/* The same: whether this turn has taken a large block since its last node. */
bool tr_has_taken_memory(const tr_ctx *ctx);
/* A step begins, or is answered with a failure. `label` may be NULL. */
void tr_record_step(tr_ctx *ctx, uint64_t step, const char *label, tr_name goals);
void tr_record_failure(tr_ctx *ctx, uint64_t step, tr_code code);

/* A message's id among those of all processes. */
uint64_t tr_record_id(const tr_ctx *ctx, const tr_msg *message);
/* The id of the message that is being handled. */
uint64_t tr_cause(const tr_ctx *ctx);
/* What is sent from now on, to the end of the turn, follows from this record. */
void tr_set_cause(tr_ctx *ctx, uint64_t id);

/* Tells readers which task this process is, and where it listens. NULL leaves either as it is. */
void tr_recorder_introduce(tr_ctx *ctx, const char *task, const char *address);

/* The messages in the rings, ring by ring and oldest first, for the caller to free. Only while no actor runs.
 */
tr_record *tr_recent_messages(const tr_scheduler *scheduler, int *count);
