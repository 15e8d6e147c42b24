#include "actors/executor/pool.h"

#include "base/tuning.h"

tr_addr tr_executor_take(tr_executor_pool *pool, tr_spawn_executor_fn *spawn, const tr_env *env,
                         const tr_plan *plan, const tr_part *part, tr_ctx *ctx) {
    return pool->count ? pool->items[--pool->count] : spawn(ctx, env, plan, part);
}

/* It does not hold the threads that it was bound to, which may be gone by now. */
static void stop(tr_addr executor, tr_ctx *ctx) {
    tr_bind(executor, NULL);
    tr_stop(ctx, executor);
}

void tr_executor_give_back(tr_executor_pool *pool, tr_addr executor, tr_ctx *ctx) {
    if (pool->count < TR_MOST_IDLE_EXECUTORS)
        tr_vec_push(pool, executor);
    else
        stop(executor, ctx);
}

void tr_executor_pool_free(tr_executor_pool *pool, tr_ctx *ctx) {
    for (int i = 0; i < pool->count; i++) stop(pool->items[i], ctx);
    tr_vec_free(pool);
}
