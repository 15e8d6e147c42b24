/* Functions that run in another process than their caller. One is defined in front of its first call on each
 * connection, and its device's function runtime instantiates it once. */
#include "actors/remote/state.h"
#include "graph/ir/attr_value.h"
#include "graph/plan/shipment.h"

typedef struct {
    tr_text key;
    uint64_t id;
} sent_function;

typedef struct {
    uint64_t index, connection;
    tr_request *request;
} call_out;

typedef struct {
    tr_object object;
    uint64_t id;
    tr_graph *library; /* the callee lives in its arena */
    tr_callee callee;
} received_function;

typedef struct tr_call_in {
    uint64_t connection;
    int64_t index;
    uint64_t step; /* the caller's */
    received_function *function;
    tr_addr runtime;
    uint64_t local_step;
} call_in;

/* ---- Calling ---- */

/* NULL for an instantiation. */
static tr_function_run *as_run(tr_request *request) {
    const tr_msg_type *type = request->header.type;
    return type == &tr_run_function_type || type == &tr_function_done_type ? (tr_function_run *)request
                                                                           : NULL;
}

static void answer(tr_member *self, tr_request *request, tr_status *status) {
    request->status = status;
    tr_send(self->ctx, request->asker,
            tr_msg_retype(request, as_run(request) ? &tr_function_done_type : &tr_instantiated_type));
}

static tr_status *send_definition(tr_member *self, const tr_peer *peer, const tr_function_ref *function,
                                  uint64_t id) {
    tr_rpc rpc = tr_rpc_new(TR_KIND(DEFINE), 0);
    Troupe__Function *message = rpc.envelope.function =
        tr_message_new(&troupe__function__descriptor, &rpc.arena);
    const tr_attr func = tr_make_attr(&rpc.arena, "f", TR_ATTR_FUNC, function->callee->func);
    rpc.envelope.id = id;
    message->gradient = function->callee->gradient;
    tr_status *status = tr_attr_encode(&func, &rpc.arena, &message->func);
    if (!status) status = tr_library_encode(function->library, true, &rpc.arena, &message->library);
    if (!status) status = tr_rpc_post(&rpc, self->link, peer->connection, self->ctx);
    tr_rpc_free(&rpc);
    return status;
}

/* A library that has grown may have what was missing, so its size is part of the key. */
static tr_status *define(tr_member *self, tr_peer *peer, const tr_function_ref *function, uint64_t *id) {
    sent_function wanted = {.id = ++self->last_id};
    tr_text_add(&wanted.key, &function->library->functions.count, sizeof(int));
    tr_text_add(&wanted.key, function->callee->key.data, function->callee->key.size);
    const sent_function *known = tr_table_get(&peer->sent_functions, tr_text_bytes(&wanted.key));
    *id = known ? known->id : wanted.id;
    tr_status *status = known ? NULL : send_definition(self, peer, function, wanted.id);
    if (known || status)
        tr_text_free(&wanted.key);
    else
        tr_table_put(&peer->sent_functions, tr_text_bytes(&wanted.key), tr_memdup(&wanted, sizeof wanted));
    return status;
}

static tr_status *send_call(tr_member *self, tr_request *request) {
    tr_function_run *run = as_run(request);
    const tr_function_ref *function = run ? &run->function : &((tr_instantiate *)request)->function;
    tr_peer *peer = NULL;
    tr_rpc rpc = tr_rpc_new(run ? TR_KIND(CALL) : TR_KIND(INSTANTIATE), request->header.step);
    TR_TRY(tr_reach(self, self->cluster->task_of[function->device], &peer));
    TR_TRY(define(self, peer, function, &rpc.envelope.id));
    const call_out call = {++self->last_id, peer->connection, request};
    rpc.envelope.index = (int64_t)call.index;
    rpc.envelope.device = function->device;
    if (run) {
        rpc.envelope.count = run->depth;
        tr_rpc_add(&rpc, run->arguments, run->argument_count);
    }
    tr_status *status = tr_rpc_post(&rpc, self->link, peer->connection, self->ctx);
    tr_rpc_free(&rpc);
    if (status) return status;
    call_out *kept = tr_memdup(&call, sizeof call);
    tr_table_put(&self->calls_out, tr_id_key(&kept->index), kept);
    return NULL;
}

void tr_send_call(tr_member *self, tr_request *request) {
    tr_status *status = send_call(self, request);
    if (status) answer(self, request, status);
}

static void end_call(tr_member *self, call_out *call, tr_status *status) {
    tr_table_remove(&self->calls_out, tr_id_key(&call->index));
    answer(self, call->request, status);
    free(call);
}

void tr_withdraw_calls(tr_member *self, const tr_msg *withdrawal) {
    for (int i = self->calls_out.count - 1; i >= 0; i--) {
        call_out *call = self->calls_out.entries[i].value;
        if (!tr_is_withdrawn(call->request, withdrawal)) continue;
        tr_rpc rpc = tr_rpc_new(TR_KIND(CANCEL), withdrawal->step);
        rpc.envelope.index = (int64_t)call->index;
        tr_rpc_deliver(&rpc, self->link, call->connection, self->ctx);
        end_call(self, call, tr_error(TR_CANCELLED, "the function's caller was cancelled"));
    }
}

tr_status *tr_take_return(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    call_out *call = tr_table_get(&self->calls_out, tr_id_key(&(uint64_t){(uint64_t)rpc->envelope.index}));
    if (!call || call->connection != from->connection) return NULL;
    for (int i = 0; i < rpc->values.count; i++)
        if (!rpc->values.items[i]) return tr_invalid("a function's result is missing");
    tr_function_run *run = as_run(call->request);
    if (run) {
        run->results = tr_alloc_array((size_t)rpc->values.count, sizeof(tr_tensor *));
        run->result_count = rpc->values.count;
        for (int i = 0; i < run->result_count; i++) run->results[i] = tr_rpc_take(rpc, i);
    } else {
        ((tr_instantiate *)call->request)->handle = rpc->envelope.id;
    }
    end_call(self, call, tr_rpc_status(rpc));
    return NULL;
}

/* ---- Being called ---- */

static void clear_function(tr_object *object) {
    tr_graph_release(((received_function *)object)->library);
}

static const tr_class function_class = {"remote function", sizeof(received_function), clear_function};

static tr_status *decode_function(const Troupe__Function *message, received_function *function) {
    if (!message) return tr_invalid("a definition without its function");
    TR_TRY(tr_library_decode(message->library, &function->library));
    tr_attr func;
    TR_TRY(tr_attr_decode("f", message->func, &function->library->arena, &func));
    if (func.kind != TR_ATTR_FUNC || func.count != 1) return tr_invalid("a definition without a name");
    function->callee = tr_callee_new(&function->library->arena, func.funcs, message->gradient);
    return NULL;
}

tr_status *tr_take_define(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    (void)self;
    received_function *function = tr_object_new(&function_class);
    function->id = rpc->envelope.id;
    tr_status *status = decode_function(rpc->envelope.function, function);
    tr_object_release(status ? function
                             : tr_table_put(&from->received_functions, tr_id_key(&function->id), function));
    return status;
}

/* What is instantiated for a peer stays until the session ends. */
static tr_request *make_request(tr_rpc *rpc, uint64_t step, tr_function_ref function) {
    if (rpc->envelope.kind == TR_KIND(INSTANTIATE)) {
        tr_instantiate *request = tr_msg_new(&tr_instantiate_type, step, 0);
        request->function = function;
        return &request->request;
    }
    tr_function_run *run = tr_function_run_new(step, rpc->values.count);
    run->function = function;
    run->depth = rpc->envelope.count;
    for (int i = 0; i < run->argument_count; i++) run->arguments[i] = tr_rpc_take(rpc, i);
    return &run->request;
}

tr_status *tr_take_call(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    const Troupe__Envelope *envelope = &rpc->envelope;
    TR_TRY(tr_check_device(self, rpc, self->task));
    received_function *function = tr_table_get(&from->received_functions, tr_id_key(&envelope->id));
    if (!function || envelope->count < 0) return tr_invalid("a call of a function that is not defined");
    /* Runs are withdrawn by step, so one that belongs to none gets a step of its own. */
    const uint64_t step = rpc->step ? rpc->step : ~++self->last_id;
    tr_request *request = make_request(
        rpc, step, (tr_function_ref){self->env, function->library, &function->callee, envelope->device});
    request->asker = tr_self(self->ctx);
    const call_in call = {from->connection,
                          envelope->index,
                          rpc->step,
                          tr_object_retain(function),
                          self->env->device_actors[envelope->device].functions,
                          step};
    request->tag = self->calls_in.count;
    for (int i = 0; i < self->calls_in.count; i++)
        if (!self->calls_in.items[i]) request->tag = i;
    if (request->tag == self->calls_in.count) tr_vec_push(&self->calls_in, NULL);
    self->calls_in.items[request->tag] = tr_memdup(&call, sizeof call);
    tr_send(self->ctx, call.runtime, request);
    return NULL;
}

/* With NULL for `index`, all of the connection's. */
static void cancel_calls(tr_member *self, uint64_t connection, const int64_t *index) {
    for (int i = 0; i < self->calls_in.count; i++) {
        const call_in *call = self->calls_in.items[i];
        if (call && call->connection == connection && (!index || call->index == *index))
            tr_send(self->ctx, call->runtime, tr_msg_new(&tr_withdraw_type, call->local_step, 0));
    }
}

tr_status *tr_take_cancel(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    cancel_calls(self, from->connection, &rpc->envelope.index);
    return NULL;
}

void tr_on_call_done(tr_member *self, tr_request *done) {
    call_in *call = self->calls_in.items[done->tag];
    self->calls_in.items[done->tag] = NULL;
    while (self->calls_in.count && !self->calls_in.items[self->calls_in.count - 1]) self->calls_in.count--;
    tr_rpc rpc = tr_rpc_new(TR_KIND(RETURN), call->step);
    rpc.envelope.index = call->index;
    const tr_function_run *run = as_run(done);
    if (run)
        tr_rpc_add(&rpc, run->results, run->result_count);
    else
        rpc.envelope.id = ((const tr_instantiate *)done)->handle;
    tr_rpc_set_status(&rpc, done->status);
    tr_rpc_deliver(&rpc, self->link, call->connection, self->ctx);
    tr_object_release(call->function);
    free(call);
}

void tr_fail_calls(tr_member *self, tr_peer *peer, const tr_status *why) {
    for (int i = self->calls_out.count - 1; i >= 0; i--) {
        call_out *call = self->calls_out.entries[i].value;
        if (call->connection == peer->connection) end_call(self, call, tr_status_copy(why));
    }
    cancel_calls(self, peer->connection, NULL);
    for (int i = 0; i < peer->sent_functions.count; i++) {
        sent_function *function = peer->sent_functions.entries[i].value;
        tr_text_free(&function->key);
        free(function);
    }
    for (int i = 0; i < peer->received_functions.count; i++)
        tr_object_release(peer->received_functions.entries[i].value);
    tr_table_free(&peer->sent_functions);
    tr_table_free(&peer->received_functions);
}
