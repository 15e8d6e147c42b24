#include "actors/exchange/exchange.h"

#include "actors/device/device.h"

typedef tr_tensor_list_message list;

/* The lists of one name. A sent one stays, empty, until its tensors have come back from the target. */
typedef struct {
    uint64_t name;
    int target;
    TR_VEC(list *) sent, receivers;
    int complete; /* so many of the sent */
} lane;

typedef struct {
    const tr_env *env;
    tr_table lanes;
} exchange;

static void clear_list(void *message) {
    list *self = message;
    tr_tensors_release(self->tensors, self->count);
    tr_status_free(self->request.status);
}

const tr_msg_type tr_send_list_type = {"send list", sizeof(list), clear_list};
const tr_msg_type tr_receive_list_type = {"receive list", sizeof(list), clear_list};
const tr_msg_type tr_list_received_type = {"list received", sizeof(list), clear_list};

list *tr_tensor_list_message_new(const tr_msg_type *type, uint64_t name, int count) {
    list *made = tr_msg_new(type, name, (size_t)count * sizeof(tr_tensor *));
    made->count = count;
    return made;
}

/* Sender and receiver are both in this process, so its own device stands in for a worker's. */
static tr_addr rendezvous_of(const exchange *self, int device) {
    const tr_device_actors *actors = &self->env->device_actors[device];
    return (actors->is_remote ? self->env->host->device_actors : actors)->rendezvous;
}

static lane *open_lane(exchange *self, const list *request, tr_ctx *ctx) {
    const uint64_t name = request->request.header.step;
    lane *found = tr_table_get(&self->lanes, tr_id_key(&name));
    if (found) return found;
    found = tr_memdup(&(lane){name, request->target}, sizeof *found);
    tr_table_put(&self->lanes, tr_id_key(&found->name), found);
    tr_open_step *opening = tr_msg_new(&tr_open_step_type, name, 0);
    opening->executor = tr_self(ctx);
    tr_send(ctx, rendezvous_of(self, request->target), opening);
    return found;
}

static void answer(list *receiver, tr_status *status, tr_ctx *ctx) {
    receiver->request.status = status;
    tr_send(ctx, receiver->request.asker, tr_msg_retype(receiver, &tr_list_received_type));
}

static void close_lane(exchange *self, lane *closed, tr_ctx *ctx) {
    tr_send(ctx, rendezvous_of(self, closed->target), tr_msg_new(&tr_close_step_type, closed->name, 0));
    tr_table_remove(&self->lanes, tr_id_key(&closed->name));
    for (int i = 0; i < closed->sent.count; i++) tr_msg_free(closed->sent.items[i]);
    for (int i = 0; i < closed->receivers.count; i++)
        answer(closed->receivers.items[i],
               tr_error(TR_CANCELLED, "the runtime was deleted before the tensors came"), ctx);
    tr_vec_free(&closed->sent);
    tr_vec_free(&closed->receivers);
    free(closed);
}

static list *take_first(list **items, int *count) {
    list *first = items[0];
    *count -= 1;
    memmove(items, items + 1, (size_t)*count * sizeof(list *));
    return first;
}

static void match(exchange *self, lane *each, tr_ctx *ctx) {
    if (!each->complete || !each->receivers.count) return;
    list *sent = take_first(each->sent.items, &each->sent.count);
    list *receiver = take_first(each->receivers.items, &each->receivers.count);
    each->complete--;
    tr_status *status = tr_status_copy(sent->request.status);
    if (!status && sent->count != receiver->count)
        status = tr_invalid("%d tensors were sent, but %d are asked for", sent->count, receiver->count);
    for (int i = 0; !status && i < sent->count; i++)
        receiver->tensors[i] = tr_tensor_retain(sent->tensors[i]);
    tr_msg_free(sent);
    answer(receiver, status, ctx);
    if (!each->sent.count && !each->receivers.count) close_lane(self, each, ctx);
}

static void on_send(void *state, void *message, tr_ctx *ctx) {
    exchange *self = state;
    list *request = message;
    lane *opened = open_lane(self, request, ctx);
    tr_keep(ctx);
    tr_vec_push(&opened->sent, request);
    /* One more, without a tensor, marks the end. */
    for (int i = 0; i <= request->count; i++) {
        tr_transfer *transfer = tr_msg_new(&tr_send_type, opened->name, 0);
        transfer->edge = i;
        transfer->peer = rendezvous_of(self, request->target);
        if (i < request->count) {
            transfer->tensor = request->tensors[i];
            request->tensors[i] = NULL;
        }
        tr_send(ctx, rendezvous_of(self, request->source), transfer);
    }
}

static void on_recv(void *state, void *message, tr_ctx *ctx) {
    exchange *self = state;
    tr_transfer *transfer = message;
    lane *each = tr_table_get(&self->lanes, tr_id_key(&transfer->header.step));
    list *filling = each->sent.items[each->complete];
    filling->request.status = tr_status_first(filling->request.status, tr_status_copy(transfer->status));
    if (transfer->edge < filling->count) {
        filling->tensors[transfer->edge] = transfer->tensor;
        transfer->tensor = NULL;
    } else {
        each->complete++;
        match(self, each, ctx);
    }
}

static void on_receive(void *state, void *message, tr_ctx *ctx) {
    lane *opened = open_lane(state, message, ctx);
    tr_keep(ctx);
    tr_vec_push(&opened->receivers, (list *)message);
    match(state, opened, ctx);
}

static void destroy(void *state, tr_ctx *ctx) {
    exchange *self = state;
    while (self->lanes.count) close_lane(self, self->lanes.entries[0].value, ctx);
    tr_table_free(&self->lanes);
    tr_object_release(self->env);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_send_list_type, on_send}, {&tr_recv_type, on_recv}, {&tr_receive_list_type, on_receive}, {0}};
static const tr_behaviour behaviour = {"exchange", handlers, destroy};

tr_addr tr_exchange_spawn(tr_ctx *ctx, const tr_env *env) {
    return tr_spawn(ctx, &behaviour, tr_memdup(&(exchange){tr_object_retain(env)}, sizeof(exchange)), NULL,
                    "");
}
