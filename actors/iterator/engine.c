#include "actors/iterator/engine.h"

#include "actors/tracing/names.h"

/* A turn ends after about this many elements, so that a withdrawal or a close is heard. */
enum {
    TURN_BUDGET = 8 * TR_MAX_DATASET_NESTING
};

const tr_msg_type tr_close_pipeline_type = {"close pipeline", sizeof(tr_msg), NULL};
static const tr_msg_type resume_type = {"resume pipeline", sizeof(tr_msg), NULL};

static const tr_driver_calls calls = {tr_engine_call, tr_engine_visit, tr_engine_drop, tr_engine_branch};

void tr_engine_init(tr_engine *self, const tr_surroundings *around, void (*serve)(tr_engine *)) {
    self->driver.calls = &calls;
    self->around = *around;
    tr_object_retain(around->env);
    if (around->scope) tr_ref(around->scope);
    tr_pool_retain(around->pool);
    self->serve = serve;
    TAILQ_INIT(&self->jobs);
}

void *tr_engine_begin(void *state, tr_ctx *ctx) {
    tr_engine *self = state;
    self->ctx = ctx;
    if (!self->around.iterator) self->around.iterator = tr_actor_name(tr_self(ctx));
    self->driver.budget = TURN_BUDGET;
    self->driver.holding = NULL;
    self->driver.team = self->around.env->options.team;
    return self;
}

void tr_engine_resume(tr_engine *self) {
    if (!self->resume_sent) tr_send(self->ctx, tr_self(self->ctx), tr_msg_new(&resume_type, self->step, 0));
    self->resume_sent = true;
}

/* A cursor that stands for a branch leaves that to the branch. */
static void show_stage(tr_engine *self) {
    tr_cursor *stage = self->driver.holding;
    if (!stage || stage->kind != stage->dataset->kind) {
        tr_wait_close(self->wait);
        return;
    }
    if (!self->wait) self->wait = tr_wait_new(self->ctx, TR_WAIT_STAGE, TR_NO_NAME, self->around.iterator);
    if (!stage->trace_name)
        stage->trace_name = tr_trace_node(self->ctx, stage->dataset->node, &(tr_calls){0});
    tr_wait_change(self->wait, stage->trace_name, self->around.iterator, stage->taken);
    tr_wait_open(self->wait, TR_ANY_STEP);
}

void tr_engine_end(tr_engine *self) {
    if (!self->closed) {
        self->serve(self);
        if (self->driver.budget <= 0) tr_engine_resume(self);
    } else if (!self->stopping && !self->instantiating && TAILQ_EMPTY(&self->jobs)) {
        self->stopping = true;
        tr_stop(self->ctx, tr_self(self->ctx));
    }
    show_stage(self);
}

void tr_engine_handle(void *state, void *message, tr_ctx *ctx) {
    tr_engine *self = tr_engine_begin(state, ctx);
    const tr_msg_type *type = ((tr_msg *)message)->type;
    if (type == &resume_type) {
        self->resume_sent = false;
    } else if (type == &tr_close_pipeline_type) {
        self->closed = true;
        tr_cursor_close(&self->root);
    } else if (!tr_take_job_news(self, message)) {
        tr_take_branch_news(self, message);
    }
    tr_engine_end(self);
}

void tr_engine_destroy(void *state, tr_ctx *ctx) {
    tr_engine *self = tr_engine_begin(state, ctx);
    tr_wait_free(ctx, self->wait);
    tr_free_functions(self);
    tr_table_free(&self->branches);
    tr_pool_release(self->around.pool);
    tr_leave_scope(&self->around, ctx);
    tr_object_release(self->around.env);
    free(self);
}
