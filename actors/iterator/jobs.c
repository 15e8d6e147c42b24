/* What cursors ask of other actors. A function is instantiated once, and then run by executors that the
 * engine keeps, on the engine's own pool: a call is two messages, and wakes no thread. */
#include "actors/calls.h"
#include "actors/executor/executor.h"
#include "actors/executor/pool.h"
#include "actors/files/files.h"
#include "actors/iterator/engine.h"
#include "base/block.h"

typedef struct {
    const tr_func *func;  /* the key */
    const tr_plan *owner; /* holds `func`, and has the library */
    tr_arena arena;
    tr_callee callee;
    bool asked;
    const tr_plan *plan; /* NULL until it is instantiated */
    tr_executor_pool executors;
} function;

typedef struct tr_open_job {
    tr_job job;
    TAILQ_ENTRY(tr_open_job) link;
    bool dropped;
    /* A call's. */
    function *function;
    tr_tuple *arguments;
    tr_addr executor; /* nobody while it waits for the function */
    uint64_t step;
    /* A visit's. */
    const tr_effect *effect;
} open_job;

static open_job *job_new(tr_engine *self) {
    open_job *job = tr_allocated(tr_block_alloc(sizeof *job));
    *job = (open_job){.step = self->step};
    TAILQ_INSERT_TAIL(&self->jobs, job, link);
    return job;
}

static void job_free(open_job *job) {
    if (job->job.status) tr_status_free(job->job.status);
    tr_tuple_free(job->job.results);
    tr_block_free(job, sizeof *job);
}

/* Takes the status, and without one the results. */
static void end_job(tr_engine *self, open_job *job, tr_status *status, tr_tensor **results, int count) {
    TAILQ_REMOVE(&self->jobs, job, link);
    tr_tuple_free(job->arguments);
    job->job = (tr_job){true, status, status ? NULL : tr_tuple_new(count)};
    for (int i = 0; !status && i < count; i++) {
        job->job.results->items[i] = results[i];
        results[i] = NULL;
    }
    if (job->dropped) job_free(job);
}

void tr_engine_drop(tr_driver *driver, tr_job *dropped) {
    tr_engine *self = (tr_engine *)driver;
    open_job *job = (open_job *)dropped;
    if (dropped->done) {
        job_free(job);
        return;
    }
    job->dropped = true;
    if (job->effect) return;
    tr_status *why = tr_error(TR_CANCELLED, "its pipeline no longer needs the result");
    if (job->executor.actor) {
        tr_executor_abort(self->ctx, job->executor, job->step, why);
        tr_status_free(why);
    } else {
        end_job(self, job, why, NULL, 0);
    }
}

/* ---- Calls ---- */

static void start_call(tr_engine *self, open_job *job) {
    function *callee = job->function;
    const tr_part *part = callee->plan->parts;
    const tr_tuple *arguments = job->arguments;
    tr_status *status =
        tr_check_function_run(callee->plan, self->around.depth, arguments->items, arguments->count);
    if (status) {
        end_job(self, job, status, NULL, 0);
        return;
    }
    job->executor = tr_executor_take(&callee->executors, tr_executor_spawn, self->around.env, callee->plan,
                                     part, self->ctx);
    tr_start *start = tr_start_new(job->step, part);
    start->token = job;
    start->depth = self->around.depth;
    for (int i = 0; i < arguments->count; i++) start->arguments[i] = arguments->items[i];
    tr_pool *pool = tr_own_pool(self->ctx);
    tr_bind(job->executor, pool ? pool : tr_shared_pool(tr_scheduler_of(self->ctx)));
    tr_send(self->ctx, job->executor, start);
}

static void on_done(tr_engine *self, tr_start *done) {
    open_job *job = done->token;
    tr_executor_give_back(&job->function->executors, job->executor, self->ctx);
    end_job(self, job, done->status, done->results, done->result_count);
    done->status = NULL;
}

void tr_rebind_jobs(tr_engine *self, tr_pool *pool) {
    for (const open_job *job = TAILQ_FIRST(&self->jobs); job; job = TAILQ_NEXT(job, link))
        if (job->executor.actor) tr_bind(job->executor, pool);
}

static tr_bytes key_of(const tr_func *const *func) {
    return (tr_bytes){(const char *)func, sizeof *func};
}

static function *find_function(tr_engine *self, const tr_dataset *dataset, const tr_func *func) {
    function *found = tr_table_get(&self->functions, key_of(&func));
    if (found) return found;
    found = tr_alloc(sizeof *found);
    found->func = func;
    found->owner = tr_object_retain(dataset->plan);
    found->callee = tr_callee_new(&found->arena, found->func, false);
    tr_table_put(&self->functions, key_of(&found->func), found);
    return found;
}

static tr_addr runtime_of(const tr_engine *self) {
    return self->around.env->device_actors[self->around.device].functions;
}

/* Pinned, so that the next epoch's branch finds it there. */
static void instantiate(tr_engine *self, function *callee) {
    tr_instantiate *request = tr_msg_new(&tr_instantiate_type, self->step, 0);
    request->request.asker = tr_self(self->ctx);
    request->function = (tr_function_ref){self->around.env, callee->owner->parts->draft.library,
                                          &callee->callee, self->around.device};
    request->pins = true;
    callee->asked = true;
    self->instantiating++;
    tr_send(self->ctx, runtime_of(self), request);
}

static void on_instantiated(tr_engine *self, const tr_instantiate *answer) {
    function *callee = tr_table_get(&self->functions, key_of(&answer->function.callee->func));
    self->instantiating--;
    callee->asked = false;
    callee->plan = tr_object_retain(answer->plan);
    if (callee->plan) tr_release_function(self->ctx, runtime_of(self), answer->handle);
    for (open_job *job = TAILQ_FIRST(&self->jobs), *later; job; job = later) {
        later = TAILQ_NEXT(job, link);
        if (job->function != callee) continue;
        if (callee->plan)
            start_call(self, job);
        else
            end_job(self, job, tr_status_copy(answer->request.status), NULL, 0);
    }
}

tr_job *tr_engine_call(tr_driver *driver, const tr_dataset *dataset, const tr_func *func,
                       tr_tuple *arguments) {
    tr_engine *self = (tr_engine *)driver;
    open_job *job = job_new(self);
    job->function = find_function(self, dataset, func);
    job->arguments = arguments;
    if (job->function->plan)
        start_call(self, job);
    else if (!job->function->asked)
        instantiate(self, job->function);
    return &job->job;
}

void tr_free_functions(tr_engine *self) {
    for (int i = 0; i < self->functions.count; i++) {
        function *each = self->functions.entries[i].value;
        tr_executor_pool_free(&each->executors, self->ctx);
        tr_object_release(each->plan);
        tr_object_release(each->owner);
        tr_arena_free(&each->arena);
        free(each);
    }
    tr_table_free(&self->functions);
}

/* ---- Visits ---- */

/* Takes `carry`. */
static tr_job *visit(tr_engine *self, tr_addr host, tr_site site, tr_object *carry, tr_stage_fn *stage,
                     tr_tensor *input) {
    tr_tensor *output = NULL;
    tr_call call = {.input_count = input != NULL,
                    .output_count = 1,
                    .in = &input,
                    .out = &output,
                    .carry = carry,
                    .next = stage,
                    .next_site = site};
    tr_effect *effect = tr_effect_new(self->step, &call);
    effect->request.asker = tr_self(self->ctx);
    open_job *job = job_new(self);
    job->effect = effect;
    tr_send(self->ctx, host, effect);
    return &job->job;
}

tr_job *tr_visit_device(tr_engine *self, const char *device, tr_object *carry, tr_stage_fn *stage,
                        tr_tensor *input) {
    const tr_env *env = self->around.env;
    const int index = tr_device_set_index(env->options.devices, device);
    if (index >= 0) return visit(self, env->device_actors[index].device, TR_ON_DEVICE, carry, stage, input);
    open_job *job = job_new(self);
    tr_object_release(carry);
    end_job(self, job, tr_invalid("its state is on %s, which is unknown here", device), NULL, 0);
    return &job->job;
}

tr_job *tr_engine_visit(tr_driver *driver, const tr_dataset *dataset, tr_site site, tr_stage_fn *stage,
                        tr_tensor *input) {
    tr_engine *self = (tr_engine *)driver;
    tr_object *carry = tr_object_retain(dataset);
    return site == TR_ON_FILES ? visit(self, tr_files_spawn(self->ctx), site, carry, stage, input)
                               : tr_visit_device(self, dataset->node->placed, carry, stage, input);
}

static void on_effect_done(tr_engine *self, tr_effect *effect) {
    open_job *job = TAILQ_FIRST(&self->jobs);
    while (job->effect != effect) job = TAILQ_NEXT(job, link);
    end_job(self, job, effect->request.status, effect->call.out, 1);
    effect->request.status = NULL;
}

bool tr_take_job_news(tr_engine *self, tr_msg *message) {
    if (message->type == &tr_done_type)
        on_done(self, (tr_start *)message);
    else if (message->type == &tr_instantiated_type)
        on_instantiated(self, (tr_instantiate *)message);
    else if (message->type == &tr_effect_done_type)
        on_effect_done(self, (tr_effect *)message);
    else
        return false;
    return true;
}
