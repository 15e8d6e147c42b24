/* What is done to a session, for the journal. Call these only while that is kept. */
#pragma once

#include "actors/config.h"
#include "actors/run.h"

/* `last_step` is the id before the session's first. */
void tr_journal_opening(tr_ctx *ctx, const tr_env *env, const tr_session_config *config, uint64_t last_step);
/* What the graph has that `earlier`, which may be NULL, lacks. */
void tr_journal_graph(tr_ctx *ctx, const tr_env *env, const tr_graph *graph, const tr_graph *earlier);
/* A "run", "set up" or "continue" that the session has accepted for `step`. */
void tr_journal_request(tr_ctx *ctx, const tr_env *env, const tr_run *run, uint64_t step);
/* The session gives a step up. The cause may be one that a replay lacks: a deadline, or a lost task. */
void tr_journal_failure(tr_ctx *ctx, uint64_t step, const tr_status *why);
void tr_journal_reset(tr_ctx *ctx, const tr_env *env, const char *container);
void tr_journal_end(tr_ctx *ctx, const tr_env *env);
