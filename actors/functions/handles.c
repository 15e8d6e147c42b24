#include "actors/functions/handles.h"

typedef struct {
    tr_text key; /* the device, then the callee's */
    tr_arena arena;
    tr_callee callee;
    int device;
    uint64_t handle, local;
    int count;                           /* of the program's; at 0 it is in no table */
    int busy;                            /* requests that borrow the callee */
    TR_VEC(tr_handle_request *) waiting; /* for the one instantiation, however many ask */
} entry;

typedef struct {
    uint64_t step;
    entry *function;
    tr_addr asker; /* nobody for an instantiation */
} open_request;

typedef struct {
    const tr_env *env;
    const tr_graph *library;
    tr_addr deviceless;
    tr_table by_key, by_handle, requests;
    uint64_t last_handle, last_step;
    tr_msg *ending;
} handles;

static void clear_request(void *message) {
    tr_handle_request *request = message;
    tr_arena_free(&request->arena);
    tr_status_free(request->request.status);
}

static void clear_call(void *message) {
    tr_msg_free(((tr_handle_call *)message)->run);
}

const tr_msg_type tr_open_handle_type = {"open handle", sizeof(tr_handle_request), clear_request};
const tr_msg_type tr_find_handle_type = {"find handle", sizeof(tr_handle_request), clear_request};
const tr_msg_type tr_release_handle_type = {"release handle", sizeof(tr_handle_request), clear_request};
const tr_msg_type tr_handle_type = {"handle", sizeof(tr_handle_request), clear_request};
const tr_msg_type tr_handle_call_type = {"call", sizeof(tr_handle_call), clear_call};
const tr_msg_type tr_end_handles_type = {"end handles", sizeof(tr_msg), NULL};

static tr_addr runtime_of(const handles *self, const entry *function) {
    return function->device == TR_NO_DEVICE ? self->deviceless
                                            : self->env->device_actors[function->device].functions;
}

/* A function with no device computes on the first of this process. */
static tr_function_ref ref_of(const handles *self, const entry *function) {
    const int own = tr_device_set_index(self->env->options.devices, self->env->host->devices->entries->name);
    return (tr_function_ref){self->env, self->library, &function->callee,
                             function->device == TR_NO_DEVICE ? own : function->device};
}

static void answer(tr_handle_request *request, const entry *function, tr_status *status, tr_ctx *ctx) {
    request->request.status = status;
    if (!status) {
        request->device = function->device;
        request->handle = function->handle;
        request->local = function->local;
    }
    tr_send(ctx, request->request.asker, tr_msg_retype(request, &tr_handle_type));
}

static void free_if_unused(const handles *self, entry *function, tr_ctx *ctx) {
    if (function->count || function->busy) return;
    if (function->local) tr_release_function(ctx, runtime_of(self, function), function->local);
    tr_text_free(&function->key);
    tr_arena_free(&function->arena);
    tr_vec_free(&function->waiting);
    free(function);
}

static void forget(handles *self, entry *function, tr_ctx *ctx) {
    tr_table_remove(&self->by_key, tr_text_bytes(&function->key));
    tr_table_remove(&self->by_handle, tr_id_key(&function->handle));
    function->count = 0;
    free_if_unused(self, function, ctx);
}

static void send_request(handles *self, entry *function, tr_addr to, tr_request *request, tr_ctx *ctx) {
    open_request *opened =
        tr_memdup(&(open_request){++self->last_step, function, request->asker}, sizeof *opened);
    tr_table_put(&self->requests, tr_id_key(&opened->step), opened);
    function->busy++;
    request->header.step = opened->step;
    request->asker = tr_self(ctx);
    tr_send(ctx, to, request);
}

static void end_if_idle(handles *self, tr_ctx *ctx) {
    if (!self->ending || self->requests.count) return;
    tr_stop(ctx, tr_self(ctx));
    tr_send(ctx, self->ending->from, self->ending);
    self->ending = NULL;
}

static open_request take_request(handles *self, const tr_request *request) {
    open_request *opened = tr_table_remove(&self->requests, tr_id_key(&request->header.step));
    const open_request taken = *opened;
    free(opened);
    return taken;
}

static void close_request(handles *self, open_request closed, tr_ctx *ctx) {
    closed.function->busy--;
    free_if_unused(self, closed.function, ctx);
    end_if_idle(self, ctx);
}

/* ---- Handles ---- */

static entry *add_entry(handles *self, tr_handle_request *request, tr_text key, tr_ctx *ctx) {
    entry *function = tr_alloc(sizeof *function);
    *function = (entry){key, request->arena, request->callee, request->device, ++self->last_handle};
    request->arena = (tr_arena){0};
    tr_table_put(&self->by_key, tr_text_bytes(&function->key), function);
    tr_table_put(&self->by_handle, tr_id_key(&function->handle), function);
    tr_instantiate *asked = tr_msg_new(&tr_instantiate_type, 0, 0);
    asked->function = ref_of(self, function);
    send_request(self, function, runtime_of(self, function), &asked->request, ctx);
    return function;
}

static void on_open(void *state, void *message, tr_ctx *ctx) {
    handles *self = state;
    tr_handle_request *request = message;
    tr_text key = {0};
    tr_text_add(&key, &request->device, sizeof request->device);
    tr_text_add(&key, request->callee.key.data, request->callee.key.size);
    entry *function = tr_table_get(&self->by_key, tr_text_bytes(&key));
    const bool is_ready = function && !function->waiting.count;
    if (function)
        tr_text_free(&key);
    else
        function = add_entry(self, request, key, ctx);
    function->count++;
    tr_keep(ctx);
    if (is_ready)
        answer(request, function, NULL, ctx);
    else
        tr_vec_push(&function->waiting, request);
}

/* A failure is not remembered. */
static void on_instantiated(void *state, void *message, tr_ctx *ctx) {
    const tr_instantiate *outcome = message;
    const open_request closed = take_request(state, &outcome->request);
    entry *function = closed.function;
    function->local = outcome->handle;
    for (int i = 0; i < function->waiting.count; i++)
        answer(function->waiting.items[i], function, tr_status_copy(outcome->request.status), ctx);
    function->waiting.count = 0;
    if (outcome->request.status) forget(state, function, ctx);
    close_request(state, closed, ctx);
}

static tr_status *find(const handles *self, uint64_t handle, entry **out) {
    *out = tr_table_get(&self->by_handle, tr_id_key(&handle));
    if (*out && !(*out)->waiting.count) return NULL;
    return tr_invalid("function handle %" PRIu64 " has been released, or was never instantiated", handle);
}

static void on_find(void *state, void *message, tr_ctx *ctx) {
    tr_handle_request *request = message;
    const bool releases = request->request.header.type == &tr_release_handle_type;
    entry *function = NULL;
    tr_status *status = find(state, request->handle, &function);
    const bool is_last = !status && releases && --function->count == 0;
    answer(request, function, status, ctx);
    if (is_last) forget(state, function, ctx);
}

/* ---- Calls ---- */

static void on_call(void *state, void *message, tr_ctx *ctx) {
    handles *self = state;
    tr_handle_call *call = message;
    tr_function_run *run = call->run;
    call->run = NULL;
    entry *function = NULL;
    run->request.status = self->ending ? tr_error(TR_CANCELLED, "the runtime is being deleted")
                                       : find(self, call->handle, &function);
    if (run->request.status) {
        tr_send(ctx, run->request.asker, tr_msg_retype(run, &tr_function_done_type));
        return;
    }
    run->function = ref_of(self, function);
    send_request(self, function,
                 function->device == TR_NO_DEVICE ? self->deviceless : self->env->host->router, &run->request,
                 ctx);
}

static void on_done(void *state, void *message, tr_ctx *ctx) {
    const open_request closed = take_request(state, message);
    tr_send(ctx, closed.asker, message);
    close_request(state, closed, ctx);
}

static void on_end(void *state, void *message, tr_ctx *ctx) {
    handles *self = state;
    tr_keep(ctx);
    self->ending = message;
    for (int i = 0; i < self->requests.count; i++) {
        const open_request *opened = self->requests.entries[i].value;
        const tr_addr holder =
            opened->function->device == TR_NO_DEVICE ? self->deviceless : self->env->host->router;
        tr_send(ctx, holder, tr_msg_new(&tr_withdraw_type, opened->step, 0));
    }
    end_if_idle(self, ctx);
}

static void destroy(void *state, tr_ctx *ctx) {
    handles *self = state;
    while (self->by_key.count) forget(self, self->by_key.entries[0].value, ctx);
    tr_stop(ctx, self->deviceless);
    tr_table_free(&self->by_key);
    tr_table_free(&self->by_handle);
    tr_table_free(&self->requests);
    tr_graph_release(self->library);
    tr_object_release(self->env);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_handle_call_type, on_call}, {&tr_function_done_type, on_done},
    {&tr_open_handle_type, on_open}, {&tr_instantiated_type, on_instantiated},
    {&tr_find_handle_type, on_find}, {&tr_release_handle_type, on_find},
    {&tr_end_handles_type, on_end},  {0},
};
static const tr_behaviour behaviour = {"handles", handlers, destroy};

tr_addr tr_handles_spawn(tr_ctx *ctx, const tr_env *env, const tr_graph *library) {
    handles *self = tr_alloc(sizeof *self);
    *self = (handles){tr_object_retain(env), tr_graph_retain(library), tr_functions_spawn(ctx, "no device")};
    /* A worker tells the calls of its clients apart by their steps. */
    self->last_step = env->options.session << 32;
    return tr_spawn(ctx, &behaviour, self, NULL, "");
}
