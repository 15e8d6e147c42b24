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
    tr_errand *errand;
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
static tr_function_run *as_run(tr_errand *errand) {
    const tr_msg_type *type = errand->header.type;
    return type == &tr_run_function_type || type == &tr_function_done_type ? (tr_function_run *)errand : NULL;
}

static void answer(tr_member *self, tr_errand *errand, tr_status *status) {
    errand->status = status;
    tr_send(self->ctx, errand->asker,
            tr_msg_retype(errand, as_run(errand) ? &tr_function_done_type : &tr_instantiated_type));
}

static tr_status *send_definition(tr_member *self, const tr_peer *peer, const tr_function_ref *function,
                                  uint64_t id) {
    tr_letter letter = tr_letter_new(TR_KIND(DEFINE), 0);
    Troupe__Function *message = letter.envelope.function =
        tr_message_new(&troupe__function__descriptor, &letter.arena);
    const tr_attr func = tr_make_attr(&letter.arena, "f", TR_ATTR_FUNC, function->callee->func);
    letter.envelope.id = id;
    message->gradient = function->callee->gradient;
    tr_status *status = tr_attr_encode(&func, &letter.arena, &message->func);
    if (!status) status = tr_library_encode(function->library, true, &letter.arena, &message->library);
    if (!status) status = tr_letter_post(&letter, self->link, peer->connection, self->ctx);
    tr_letter_free(&letter);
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

static tr_status *send_call(tr_member *self, tr_errand *errand) {
    tr_function_run *run = as_run(errand);
    const tr_function_ref *function = run ? &run->function : &((tr_instantiate *)errand)->function;
    tr_peer *peer = NULL;
    tr_letter letter = tr_letter_new(run ? TR_KIND(CALL) : TR_KIND(INSTANTIATE), errand->header.step);
    TR_TRY(tr_reach(self, self->cluster->task_of[function->device], &peer));
    TR_TRY(define(self, peer, function, &letter.envelope.id));
    const call_out call = {++self->last_id, peer->connection, errand};
    letter.envelope.index = (int64_t)call.index;
    letter.envelope.device = function->device;
    if (run) {
        letter.envelope.count = run->depth;
        tr_letter_add(&letter, run->arguments, run->argument_count);
    }
    tr_status *status = tr_letter_post(&letter, self->link, peer->connection, self->ctx);
    tr_letter_free(&letter);
    if (status) return status;
    call_out *kept = tr_memdup(&call, sizeof call);
    tr_table_put(&self->calls_out, tr_id_key(&kept->index), kept);
    return NULL;
}

void tr_send_call(tr_member *self, tr_errand *errand) {
    tr_status *status = send_call(self, errand);
    if (status) answer(self, errand, status);
}

static void end_call(tr_member *self, call_out *call, tr_status *status) {
    tr_table_remove(&self->calls_out, tr_id_key(&call->index));
    answer(self, call->errand, status);
    free(call);
}

void tr_withdraw_calls(tr_member *self, const tr_msg *withdrawal) {
    for (int i = self->calls_out.count - 1; i >= 0; i--) {
        call_out *call = self->calls_out.entries[i].value;
        if (!tr_is_withdrawn(call->errand, withdrawal)) continue;
        tr_letter letter = tr_letter_new(TR_KIND(CANCEL), withdrawal->step);
        letter.envelope.index = (int64_t)call->index;
        tr_letter_deliver(&letter, self->link, call->connection, self->ctx);
        end_call(self, call, tr_error(TR_CANCELLED, "the function's caller was cancelled"));
    }
}

tr_status *tr_take_return(tr_member *self, tr_peer *from, tr_letter *letter) {
    call_out *call = tr_table_get(&self->calls_out, tr_id_key(&(uint64_t){(uint64_t)letter->envelope.index}));
    if (!call || call->connection != from->connection) return NULL;
    for (int i = 0; i < letter->values.count; i++)
        if (!letter->values.items[i]) return tr_invalid("a function's result is missing");
    tr_function_run *run = as_run(call->errand);
    if (run) {
        run->results = tr_alloc_array((size_t)letter->values.count, sizeof(tr_tensor *));
        run->result_count = letter->values.count;
        for (int i = 0; i < run->result_count; i++) run->results[i] = tr_letter_take(letter, i);
    } else {
        ((tr_instantiate *)call->errand)->handle = letter->envelope.id;
    }
    end_call(self, call, tr_letter_status(letter));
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

tr_status *tr_take_define(tr_member *self, tr_peer *from, tr_letter *letter) {
    (void)self;
    received_function *function = tr_object_new(&function_class);
    function->id = letter->envelope.id;
    tr_status *status = decode_function(letter->envelope.function, function);
    tr_object_release(status ? function
                             : tr_table_put(&from->received_functions, tr_id_key(&function->id), function));
    return status;
}

/* What is instantiated for a peer stays until the session ends. */
static tr_errand *make_errand(tr_letter *letter, uint64_t step, tr_function_ref function) {
    if (letter->envelope.kind == TR_KIND(INSTANTIATE)) {
        tr_instantiate *request = tr_msg_new(&tr_instantiate_type, step, 0);
        request->function = function;
        return &request->errand;
    }
    tr_function_run *run = tr_function_run_new(step, letter->values.count);
    run->function = function;
    run->depth = letter->envelope.count;
    for (int i = 0; i < run->argument_count; i++) run->arguments[i] = tr_letter_take(letter, i);
    return &run->errand;
}

tr_status *tr_take_call(tr_member *self, tr_peer *from, tr_letter *letter) {
    const Troupe__Envelope *envelope = &letter->envelope;
    TR_TRY(tr_check_device(self, letter, self->task));
    received_function *function = tr_table_get(&from->received_functions, tr_id_key(&envelope->id));
    if (!function || envelope->count < 0) return tr_invalid("a call of a function that is not defined");
    /* Runs are withdrawn by step, so one that belongs to none gets a step of its own. */
    const uint64_t step = letter->step ? letter->step : ~++self->last_id;
    tr_errand *errand = make_errand(
        letter, step, (tr_function_ref){self->env, function->library, &function->callee, envelope->device});
    errand->asker = tr_self(self->ctx);
    const call_in call = {from->connection,
                          envelope->index,
                          letter->step,
                          tr_object_retain(function),
                          self->env->stations[envelope->device].functions,
                          step};
    errand->ticket = self->calls_in.count;
    for (int i = 0; i < self->calls_in.count; i++)
        if (!self->calls_in.items[i]) errand->ticket = i;
    if (errand->ticket == self->calls_in.count) tr_vec_push(&self->calls_in, NULL);
    self->calls_in.items[errand->ticket] = tr_memdup(&call, sizeof call);
    tr_send(self->ctx, call.runtime, errand);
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

tr_status *tr_take_cancel(tr_member *self, tr_peer *from, tr_letter *letter) {
    cancel_calls(self, from->connection, &letter->envelope.index);
    return NULL;
}

void tr_on_call_done(tr_member *self, tr_errand *done) {
    call_in *call = self->calls_in.items[done->ticket];
    self->calls_in.items[done->ticket] = NULL;
    while (self->calls_in.count && !self->calls_in.items[self->calls_in.count - 1]) self->calls_in.count--;
    tr_letter letter = tr_letter_new(TR_KIND(RETURN), call->step);
    letter.envelope.index = call->index;
    const tr_function_run *run = as_run(done);
    if (run)
        tr_letter_add(&letter, run->results, run->result_count);
    else
        letter.envelope.id = ((const tr_instantiate *)done)->handle;
    tr_letter_set_status(&letter, done->status);
    tr_letter_deliver(&letter, self->link, call->connection, self->ctx);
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
