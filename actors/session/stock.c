/* Making steps, and keeping them for the next run. Clients on several cores take turns at the session, so a
 * warm step is found and put back without a write to anything that they share. */
#include "actors/remote/member.h"
#include "actors/session/state.h"
#include "actors/tracing/names.h"
#include "base/tuning.h"

static void take_executors(const tr_session *self, tr_step *step, tr_ctx *ctx) {
    const tr_plan *plan = step->cached->plan;
    tr_step_stock *stock = &step->cached->stock;
    if (!stock->executors)
        stock->executors = tr_alloc_array((size_t)plan->part_count, sizeof *stock->executors);
    for (int i = 0; i < plan->part_count; i++) {
        tr_spawn_executor_fn *spawn = plan->parts[i].is_remote ? tr_proxy_spawn : tr_executor_spawn;
        step->executors[i] =
            tr_executor_take(&stock->executors[i], spawn, self->env, plan, &plan->parts[i], ctx);
    }
}

static void give_executors_back(const tr_step *step, tr_ctx *ctx) {
    for (int i = 0; i < step->cached->plan->part_count; i++)
        tr_executor_give_back(&step->cached->stock.executors[i], step->executors[i], ctx);
}

static tr_step *new_step(tr_session *self, tr_cached_plan *cached, tr_ctx *ctx) {
    const tr_plan *plan = cached->plan;
    tr_step *step = tr_alloc_lines(sizeof *step + (size_t)plan->part_count * sizeof(tr_addr));
    step->cached = cached;
    step->place = self->steps.count;
    tr_vec_push(&self->steps, step);
    if (cached->key->kind == TR_PARTIAL_RUN) step->partial = tr_partial_new(plan, ctx);
    step->wait = tr_wait_new(ctx, TR_WAIT_STEP, tr_trace_goal(ctx, plan), tr_trace_queue_uses(ctx, plan));
    return step;
}

static void free_step(tr_session *self, tr_step *step, tr_ctx *ctx) {
    tr_step *last = self->steps.items[--self->steps.count];
    self->steps.items[last->place = step->place] = last;
    if (step->is_regular) give_executors_back(step, ctx);
    tr_vec_free(&step->held);
    tr_partial_free(step->partial, ctx);
    tr_wait_free(ctx, step->wait);
    free(step);
}

static tr_step *find_regular(const tr_step_stock *stock, const tr_pool *pool) {
    for (int i = 0; i < stock->regulars.count; i++)
        if (stock->regulars.items[i].pool == pool) return stock->regulars.items[i].step;
    return NULL;
}

tr_step *tr_take_step(tr_session *self, tr_cached_plan *cached, const tr_pool *pool, tr_ctx *ctx) {
    tr_step_stock *stock = &cached->stock;
    tr_step *regular = find_regular(stock, pool);
    if (regular && !regular->id) return regular;
    tr_step *step =
        stock->spares.count ? stock->spares.items[--stock->spares.count] : new_step(self, cached, ctx);
    take_executors(self, step, ctx);
    step->is_regular = !regular && stock->regulars.count < TR_MOST_REGULAR_STEPS;
    if (step->is_regular)
        tr_vec_push(&stock->regulars, (tr_regular){pool, step});
    else
        stock->live_spares++;
    return step;
}

void tr_put_step_back(tr_session *self, tr_step *step, tr_ctx *ctx) {
    if (step->is_regular) return;
    tr_step_stock *stock = &step->cached->stock;
    stock->live_spares--;
    give_executors_back(step, ctx);
    if (stock->spares.count < TR_MOST_IDLE_EXECUTORS)
        tr_vec_push(&stock->spares, step);
    else
        free_step(self, step, ctx);
}

bool tr_has_live_steps(const tr_cached_plan *cached) {
    const tr_step_stock *stock = &cached->stock;
    for (int i = 0; i < stock->regulars.count; i++)
        if (stock->regulars.items[i].step->id) return true;
    return stock->live_spares > 0;
}

void tr_free_steps(tr_session *self, tr_cached_plan *cached, tr_ctx *ctx) {
    tr_step_stock *stock = &cached->stock;
    for (int i = 0; i < stock->regulars.count; i++) free_step(self, stock->regulars.items[i].step, ctx);
    for (int i = 0; i < stock->spares.count; i++) free_step(self, stock->spares.items[i], ctx);
    for (int i = 0; stock->executors && i < cached->plan->part_count; i++)
        tr_executor_pool_free(&stock->executors[i], ctx);
    free(stock->executors);
    tr_vec_free(&stock->regulars);
    tr_vec_free(&stock->spares);
}
