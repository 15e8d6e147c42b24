/* The idle executors of one part of a plan, kept so that the next step finds one warm. A zeroed pool is
 * empty. It belongs to the actor that starts those steps. */
#pragma once

#include "actors/executor/executor.h"

typedef TR_VEC(tr_addr) tr_executor_pool;

/* tr_executor_spawn, or what makes a stand-in for one. */
typedef tr_addr tr_spawn_executor_fn(tr_ctx *ctx, const tr_env *env, const tr_plan *plan,
                                     const tr_part *part);

/* The one that was used last, or a new one. Bind it before it is started. */
tr_addr tr_executor_take(tr_executor_pool *pool, tr_spawn_executor_fn *spawn, const tr_env *env,
                         const tr_plan *plan, const tr_part *part, tr_ctx *ctx);
/* Once it is done. One that the pool has no room for stops. */
void tr_executor_give_back(tr_executor_pool *pool, tr_addr executor, tr_ctx *ctx);
void tr_executor_pool_free(tr_executor_pool *pool, tr_ctx *ctx);
