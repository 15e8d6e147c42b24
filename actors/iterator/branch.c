/* A branch is an actor that runs the upstream part of a pipeline: ahead of its consumer, on a pool, or both.
 * The consumer says "want" for so many elements, and gets an "element" for each. */
#include "actors/iterator/engine.h"
#include "graph/ops/data/threads.h"
#include "mailbox/scheduler.h"

#define DEFAULT_POOL_NAME "troupe-data"

typedef struct {
    tr_msg header;
    int64_t count;
} want;

typedef struct {
    tr_msg header;
    tr_tuple *element;
    tr_status *status; /* in its place: a failure, or TR_END */
} delivery;

static void clear_delivery(void *message) {
    delivery *self = message;
    tr_tuple_free(self->element);
    if (tr_is_failure(self->status)) tr_status_free(self->status);
}

static const tr_msg_type want_type = {"want", sizeof(want), NULL};
static const tr_msg_type element_type = {"element", sizeof(delivery), clear_delivery};

/* What a branch is to run. */
typedef struct {
    const tr_dataset *dataset;
    tr_placement placement;
    bool is_own; /* the placement is the dataset's, and so not to be followed again */
    int depth;
} assignment;

/* ---- Finding the pool ---- */

typedef struct {
    tr_object object;
    tr_scheduler *scheduler;
    tr_pool *pool;
} started_pool;

static void clear_started_pool(tr_object *object) {
    tr_pool_release(((started_pool *)object)->pool);
}

static const tr_class started_pool_class = {"started pool", sizeof(started_pool), clear_started_pool};

static tr_pool *start_pool(tr_scheduler *scheduler, const char *name, int threads) {
    return tr_pool_new(scheduler, name ? name : DEFAULT_POOL_NAME,
                       threads == TR_EVERY_CORE ? tr_core_count() : threads);
}

/* On the device. It outputs the pool that its input names, unless that has gone. The call carries a started
 * pool that has only its scheduler. */
static tr_status *look_up_pool(tr_call *call) {
    tr_thread_pool *resource = NULL;
    TR_TRY(tr_resource_find(call, call->in[0], &tr_thread_pool_class, &resource));
    if (!resource) return NULL;
    if (!resource->started) {
        started_pool *started = tr_object_retain(call->carry);
        started->pool = start_pool(started->scheduler, resource->name, resource->threads);
        resource->started = &started->object;
    }
    call->out[0] = tr_scalar_object(TR_VARIANT, tr_object_retain(resource->started));
    return NULL;
}

/* ---- The actor ---- */

typedef struct {
    tr_engine engine;
    assignment task; /* it holds the dataset */
    tr_addr consumer;
    int64_t wanted;
    tr_job *lookup; /* of its pool */
    bool is_placed, has_ended;
} branch;

static void ask_for_pool(branch *self) {
    tr_tensor *handle = (tr_tensor *)self->task.placement.pool;
    started_pool *blank = tr_object_new(&started_pool_class);
    blank->scheduler = tr_scheduler_of(self->engine.ctx);
    self->lookup = tr_visit_device(&self->engine, ((const tr_handle *)tr_object_at(handle, 0))->device,
                                   &blank->object, look_up_pool, handle);
}

static tr_pool *own_pool(const branch *self) {
    const tr_tuple *found = self->lookup ? self->lookup->results : NULL;
    if (found && found->items[0])
        return tr_pool_retain(((started_pool *)tr_object_at(found->items[0], 0))->pool);
    return start_pool(tr_scheduler_of(self->engine.ctx), self->task.placement.pool_name,
                      self->task.placement.threads);
}

/* It opens its cursors only in a later turn, once it is on the pool. */
static void move_to_pool(branch *self) {
    tr_engine *engine = &self->engine;
    if (self->task.placement.pool && !self->lookup) ask_for_pool(self);
    if (self->lookup && !self->lookup->done) return;
    tr_pool_release(engine->around.pool);
    engine->around.pool = own_pool(self);
    tr_bind(tr_self(engine->ctx), engine->around.pool);
    self->is_placed = true;
    tr_engine_resume(engine);
}

static void serve(tr_engine *engine) {
    branch *self = (branch *)engine;
    const assignment *task = &self->task;
    if (!self->is_placed) {
        move_to_pool(self);
        return;
    }
    if (!engine->root && !self->has_ended)
        engine->root = task->is_own ? tr_cursor_open_here(&engine->driver, task->dataset, task->depth)
                                    : tr_cursor_open(&engine->driver, task->dataset, task->depth);
    for (; self->wanted > 0 && !self->has_ended; self->wanted--) {
        if (task->placement.blocks) tr_share_work(engine->ctx);
        tr_tuple *element = NULL;
        tr_status *status = tr_next(engine->root, &element);
        if (status == TR_LATER) return;
        self->has_ended = status == TR_END;
        delivery *message = tr_msg_new(&element_type, 0, 0);
        message->element = element;
        message->status = status;
        tr_send(engine->ctx, self->consumer, message);
    }
    if (self->has_ended) tr_cursor_close(&engine->root);
}

static void on_want(void *state, void *message, tr_ctx *ctx) {
    branch *self = tr_engine_begin(state, ctx);
    self->wanted += ((const want *)message)->count;
    tr_engine_end(&self->engine);
}

static void destroy(void *state, tr_ctx *ctx) {
    branch *self = state;
    if (self->lookup) tr_engine_drop(&self->engine.driver, self->lookup);
    tr_object_release(self->task.dataset);
    tr_engine_destroy(state, ctx);
}

static const tr_handler handlers[] = {{&want_type, on_want, TR_ORDER_MATTERS},
                                      {.handle = tr_engine_handle, .order = TR_ORDER_MATTERS}};
static const tr_behaviour behaviour = {"branch", handlers, destroy};

static tr_addr spawn(const tr_engine *consumer, const assignment *task) {
    const tr_scheduler *scheduler = tr_scheduler_of(consumer->ctx);
    branch *self = tr_alloc(sizeof *self);
    tr_engine_init(&self->engine, &consumer->around, serve);
    if (task->placement.cap) tr_cap_threads(&self->engine.around, task->placement.cap);
    self->task = *task;
    tr_object_retain(task->dataset);
    self->consumer = tr_self(consumer->ctx);
    self->is_placed = !task->placement.threads;
    tr_pool *pool = consumer->around.pool ? consumer->around.pool : tr_shared_pool(scheduler);
    if (task->placement.blocks) pool = tr_file_pool(scheduler);
    return tr_spawn(consumer->ctx, &behaviour, self, self->is_placed ? pool : NULL,
                    task->dataset->node->name);
}

/* ---- The cursor that stands for it in its consumer ---- */

typedef struct {
    tr_cursor cursor;
    assignment task;
    tr_addr actor;        /* nobody until it is first asked */
    int64_t promised;     /* elements that were wanted, and are not yet given out */
    tr_msg *first, *last; /* deliveries */
} stand_in;

static tr_engine *engine_of(const stand_in *self) {
    return (tr_engine *)self->cursor.driver;
}

/* Tops up to `target` once half is missing, so that a quick branch is woken seldom. */
static void ask(stand_in *self, int64_t target) {
    tr_engine *engine = engine_of(self);
    if (self->promised > target / 2 || self->promised == target) return;
    if (!self->actor.actor) {
        self->actor = spawn(engine, &self->task);
        tr_table_put(&engine->branches, tr_id_key(&self->actor.id), self);
    }
    want *message = tr_msg_new(&want_type, engine->step, 0);
    message->count = target - self->promised;
    self->promised = target;
    tr_send(engine->ctx, self->actor, message);
}

static tr_status *stand_in_next(tr_cursor *cursor, tr_tuple **out) {
    stand_in *self = (stand_in *)cursor;
    const int64_t lookahead = self->task.placement.lookahead;
    delivery *oldest = (delivery *)self->first;
    if (!oldest) {
        ask(self, tr_max(lookahead, 1));
        return TR_LATER;
    }
    self->first = oldest->header.next;
    self->promised--;
    tr_status *status = oldest->status;
    *out = oldest->element;
    oldest->status = NULL;
    oldest->element = NULL;
    tr_msg_free(oldest);
    if (status != TR_END) ask(self, lookahead);
    return status;
}

static void stand_in_close(tr_cursor *cursor) {
    stand_in *self = (stand_in *)cursor;
    for (tr_msg *message = self->first, *later; message; message = later) {
        later = message->next;
        tr_msg_free(message);
    }
    if (!self->actor.actor) return;
    tr_table_remove(&engine_of(self)->branches, tr_id_key(&self->actor.id));
    tr_send(engine_of(self)->ctx, self->actor, tr_msg_new(&tr_close_pipeline_type, 0, 0));
}

tr_cursor *tr_engine_branch(tr_driver *driver, const tr_dataset *dataset, const tr_placement *placement,
                            int depth) {
    static const tr_dataset_kind kind = {
        .cursor_size = sizeof(stand_in), .next = stand_in_next, .close = stand_in_close};
    stand_in *self = (stand_in *)tr_cursor_new(&kind, driver, dataset, depth);
    self->task = (assignment){dataset, *placement, placement == &dataset->placement, depth};
    if (placement->starts_early) ask(self, placement->lookahead);
    return &self->cursor;
}

void tr_take_branch_news(tr_engine *engine, tr_msg *message) {
    stand_in *self =
        message->type == &element_type ? tr_table_get(&engine->branches, tr_id_key(&message->from.id)) : NULL;
    if (!self) return;
    tr_keep(engine->ctx);
    message->next = NULL;
    *(self->first ? &self->last->next : &self->first) = message;
    self->last = message;
}
