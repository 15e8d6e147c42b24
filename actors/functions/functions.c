/* One device's function runtime. */
#include "actors/functions/functions.h"

#include "graph/ir/function.h"

#include "actors/batcher/batcher.h"
#include "actors/executor/pool.h"

typedef struct {
    tr_text key; /* the session, the definition's address, then the callee's */
    uint64_t handle, session;
    const tr_plan *plan;
    int handed_out, running;
    bool pinned;    /* it has been run by name, so it stays until its session goes */
    bool forgotten; /* in no table any more; it goes with its last run */
    tr_executor_pool executors;
    tr_addr batcher; /* once a BatchFunction has called it */
} instance;

typedef struct {
    tr_function_run *request;
    instance *function;
    tr_addr executor;
    int place;
} live_run;

typedef struct {
    tr_table by_key, by_handle;
    uint64_t last_handle;
    TR_VEC(live_run *) runs;
} runtime;

/* ---- Instances ---- */

/* A failure is not remembered, so the next caller tries again. */
static tr_status *find_or_compile(runtime *self, const tr_function_ref *function, tr_ctx *ctx,
                                  instance **out) {
    const tr_pass_options *options = &function->env->options;
    tr_text key = {0};
    tr_text_add(&key, &options->session, sizeof options->session);
    /* An eager context may give a name to another function. */
    const tr_function *definition = tr_function_find(function->library, function->callee->func->name);
    tr_text_add(&key, &definition, sizeof(const tr_function *));
    tr_text_add(&key, function->callee->key.data, function->callee->key.size);
    *out = tr_table_get(&self->by_key, tr_text_bytes(&key));
    tr_plan *plan = NULL;
    tr_status *status = NULL;
    if (!*out) {
        tr_share_work(ctx);
        status = tr_plan_compile_function(function->library, function->callee->func,
                                          function->callee->gradient, function->device, options, &plan);
    }
    if (!plan) {
        tr_text_free(&key);
        return status;
    }
    instance *made = *out = tr_alloc(sizeof *made);
    *made = (instance){key, ++self->last_handle, options->session, plan};
    tr_table_put(&self->by_key, tr_text_bytes(&made->key), made);
    tr_table_put(&self->by_handle, tr_id_key(&made->handle), made);
    return NULL;
}

static void forget(runtime *self, instance *function, tr_ctx *ctx) {
    if (!function->forgotten) {
        tr_table_remove(&self->by_key, tr_text_bytes(&function->key));
        tr_table_remove(&self->by_handle, tr_id_key(&function->handle));
        function->forgotten = true;
    }
    if (function->running) return;
    if (function->batcher.actor) tr_send(ctx, function->batcher, tr_msg_new(&tr_close_batcher_type, 0, 0));
    tr_executor_pool_free(&function->executors, ctx);
    tr_object_release(function->plan);
    tr_text_free(&function->key);
    free(function);
}

static void on_instantiate(void *state, void *message, tr_ctx *ctx) {
    tr_instantiate *request = message;
    instance *function = NULL;
    request->request.status = find_or_compile(state, &request->function, ctx, &function);
    if (function) {
        function->handed_out++;
        function->pinned |= request->pins;
        request->handle = function->handle;
        request->plan = tr_object_retain(function->plan);
    }
    tr_send(ctx, request->request.asker, tr_msg_retype(request, &tr_instantiated_type));
}

static void on_release(void *state, void *message, tr_ctx *ctx) {
    runtime *self = state;
    instance *function = tr_table_get(&self->by_handle, tr_id_key(&((tr_function_notice *)message)->id));
    if (function && --function->handed_out <= 0 && !function->pinned) forget(self, function, ctx);
}

static void on_forget(void *state, void *message, tr_ctx *ctx) {
    runtime *self = state;
    for (int i = self->by_key.count - 1; i >= 0; i--) {
        instance *function = self->by_key.entries[i].value;
        if (function->session == ((tr_function_notice *)message)->id) forget(self, function, ctx);
    }
}

/* ---- Runs ---- */

static void answer(tr_function_run *run, tr_status *status, tr_ctx *ctx) {
    run->request.status = status;
    tr_send(ctx, run->request.asker, tr_msg_retype(run, &tr_function_done_type));
}

static void start_run(runtime *self, instance *function, tr_function_run *request, tr_ctx *ctx) {
    const tr_part *part = function->plan->parts;
    live_run *run = tr_alloc(sizeof *run);
    *run = (live_run){request, function, .place = self->runs.count};
    run->executor = tr_executor_take(&function->executors, tr_executor_spawn, request->function.env,
                                     function->plan, part, ctx);
    tr_vec_push(&self->runs, run);
    function->running++;
    tr_start *start = tr_start_new(request->request.header.step, part);
    start->token = run;
    start->depth = request->depth;
    for (int i = 0; i < request->argument_count; i++) start->arguments[i] = request->arguments[i];
    tr_bind(run->executor, request->pool ? request->pool : tr_shared_pool(tr_scheduler_of(ctx)));
    tr_send(ctx, run->executor, start);
}

static void on_run(void *state, void *message, tr_ctx *ctx) {
    tr_function_run *request = message;
    instance *function = NULL;
    tr_status *status = find_or_compile(state, &request->function, ctx, &function);
    if (function) {
        function->pinned = true;
        status = tr_check_function_run(function->plan, request->depth, request->arguments,
                                       request->argument_count);
    }
    if (!status && request->batched_by && !function->batcher.actor)
        status = tr_call_batcher_spawn(ctx, request->batched_by, function->plan, &function->batcher);
    if (status) {
        answer(request, status, ctx);
    } else if (request->batched_by) {
        tr_send(ctx, function->batcher, request);
    } else {
        tr_keep(ctx);
        start_run(state, function, request, ctx);
    }
}

static void on_done(void *state, void *message, tr_ctx *ctx) {
    runtime *self = state;
    tr_start *done = message;
    live_run *run = done->token;
    if (!done->status) {
        run->request->results = tr_memdup(done->results, (size_t)done->result_count * sizeof(tr_tensor *));
        run->request->result_count = done->result_count;
        done->result_count = 0;
    }
    tr_bind(run->executor, NULL);
    answer(run->request, done->status, ctx);
    done->status = NULL;
    tr_executor_give_back(&run->function->executors, run->executor, ctx);
    run->function->running--;
    if (run->function->forgotten) forget(self, run->function, ctx);
    live_run *last = self->runs.items[--self->runs.count];
    self->runs.items[last->place = run->place] = last;
    free(run);
}

static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    const runtime *self = state;
    const tr_msg *withdrawal = message;
    tr_status *why = tr_error(TR_CANCELLED, "the function's caller was cancelled");
    for (int i = 0; i < self->runs.count; i++)
        if (tr_is_withdrawn(&self->runs.items[i]->request->request, withdrawal))
            tr_executor_abort(ctx, self->runs.items[i]->executor, withdrawal->step, why);
    tr_status_free(why);
}

static void on_cancel(void *state, void *message, tr_ctx *ctx) {
    const runtime *self = state;
    tr_cancel_functions *cancel = message;
    on_withdraw(state, &cancel->withdrawal, ctx);
    for (int i = 0; !cancel->is_past_batchers && i < self->by_key.count; i++) {
        const instance *function = self->by_key.entries[i].value;
        if (!function->batcher.actor) continue;
        tr_cancel_functions *copy = tr_msg_new(&tr_cancel_functions_type, cancel->header.step, 0);
        copy->withdrawal = cancel->withdrawal;
        copy->is_past_batchers = true;
        tr_send(ctx, function->batcher, copy);
    }
}

/* No run is live by now: its executor would still hold the host. */
static void destroy(void *state, tr_ctx *ctx) {
    runtime *self = state;
    while (self->by_key.count) forget(self, self->by_key.entries[0].value, ctx);
    tr_table_free(&self->by_key);
    tr_table_free(&self->by_handle);
    tr_vec_free(&self->runs);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_run_function_type, on_run},        {&tr_done_type, on_done},
    {&tr_instantiate_type, on_instantiate}, {&tr_release_function_type, on_release},
    {&tr_forget_session_type, on_forget},   {&tr_withdraw_type, on_withdraw},
    {&tr_cancel_functions_type, on_cancel}, {0},
};
static const tr_behaviour behaviour = {"functions", handlers, destroy};

tr_addr tr_functions_spawn(tr_ctx *ctx, const char *device) {
    return tr_spawn(ctx, &behaviour, tr_alloc(sizeof(runtime)), NULL, device);
}
