#include "actors/iterator/iterator.h"

#include "actors/iterator/engine.h"
#include "graph/ops/data/pipeline.h"
#include "mailbox/scheduler.h"

/* While it has requests it runs on the pool of the oldest one's asker, and so do its functions. Otherwise it
 * has no pool, and its turns only file what comes. */
typedef struct {
    tr_engine engine;
    tr_msg *first, *last; /* effects */
    tr_pool *followed;
} iterator;

static void follow(iterator *self, const tr_effect *effect) {
    tr_ctx *ctx = self->engine.ctx;
    tr_pool *pool = effect ? effect->pool : NULL;
    self->engine.step = effect ? effect->request.header.step : 0;
    if (pool == self->followed) return;
    self->followed = pool;
    tr_bind(tr_self(ctx), pool);
    tr_rebind_jobs(&self->engine, pool ? pool : tr_shared_pool(tr_scheduler_of(ctx)));
}

/* False if it must wait. */
static bool perform(tr_engine *engine, tr_effect *effect) {
    tr_call *call = &effect->call;
    tr_pipeline *pipeline = (tr_pipeline *)call->carry;
    const tr_dataset *dataset = pipeline->dataset;
    if (!engine->root)
        pipeline->root = engine->root = dataset->whole.apart
                                            ? tr_engine_branch(&engine->driver, dataset, &dataset->whole, 0)
                                            : tr_cursor_open(&engine->driver, dataset, 0);
    tr_stage_fn *stage = call->next;
    call->next = NULL;
    call->resources = NULL;
    effect->request.status = stage(call);
    return !call->next || call->next_site != TR_ON_ITERATOR;
}

static void serve(tr_engine *engine) {
    iterator *self = (iterator *)engine;
    for (tr_effect *oldest; (oldest = (tr_effect *)self->first);) {
        follow(self, oldest);
        if (!perform(engine, oldest)) return;
        self->first = oldest->request.header.next;
        tr_effect_answer(engine->ctx, oldest);
    }
    follow(self, NULL);
}

static void enqueue(iterator *self, tr_msg *effect) {
    effect->next = NULL;
    *(self->first ? &self->last->next : &self->first) = effect;
    self->last = effect;
}

static void on_effect(void *state, void *message, tr_ctx *ctx) {
    iterator *self = tr_engine_begin(state, ctx);
    tr_keep(ctx);
    enqueue(self, message);
    tr_engine_end(&self->engine);
}

/* What was begun for a withdrawn request goes on, and serves the next. */
static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    iterator *self = tr_engine_begin(state, ctx);
    tr_msg *waiting = self->first;
    self->first = NULL;
    for (tr_msg *later; waiting; waiting = later) {
        tr_effect *effect = (tr_effect *)waiting;
        later = waiting->next;
        if (tr_is_withdrawn(&effect->request, message)) {
            effect->request.status = tr_error(TR_CANCELLED, "its step was cancelled");
            tr_effect_answer(ctx, effect);
        } else {
            enqueue(self, waiting);
        }
    }
    tr_engine_end(&self->engine);
}

static const tr_handler handlers[] = {{&tr_effect_type, on_effect, TR_ORDER_MATTERS},
                                      {&tr_withdraw_type, on_withdraw, TR_ORDER_MATTERS},
                                      {.handle = tr_engine_handle, .order = TR_ORDER_MATTERS}};
static const tr_behaviour behaviour = {"iterator", handlers, tr_engine_destroy};

/* A pipeline's hold on its actor. Every request carries the pipeline, so none is open at the close. */
typedef struct {
    tr_object object;
    tr_scheduler *scheduler;
    tr_addr actor;
} hold;

static void clear_hold(tr_object *object) {
    const hold *self = (hold *)object;
    tr_post(self->scheduler, self->actor, tr_msg_new(&tr_close_pipeline_type, 0, 0));
}

static const tr_class hold_class = {"iterator actor", sizeof(hold), clear_hold};

tr_addr tr_iterator_for(tr_ctx *ctx, const tr_env *env, int device, int depth, tr_effect *effect) {
    tr_pipeline *pipeline = (tr_pipeline *)effect->call.carry;
    effect->pool = tr_own_pool(ctx);
    if (pipeline->actor) return ((const hold *)pipeline->actor)->actor;
    iterator *self = tr_alloc(sizeof *self);
    tr_engine_init(&self->engine, &(tr_surroundings){env, device, depth + 1}, serve);
    if (pipeline->lasts) tr_open_scope(&self->engine.around, ctx);
    hold *made = tr_object_new(&hold_class);
    made->scheduler = tr_scheduler_of(ctx);
    made->actor = tr_spawn(ctx, &behaviour, self, NULL, effect->call.node->name);
    pipeline->actor = &made->object;
    return made->actor;
}
