#include "actors/device/meetings.h"
#include "actors/device/rendezvous.h"
#include "actors/device/weights.h"
#include "actors/tracing/names.h"
#include "actors/tracing/values.h"
#include "graph/ops/queues/line.h"
#include "graph/ops/roles.h"

const tr_msg_type tr_clear_type = {"clear", sizeof(tr_clear), NULL};
const tr_msg_type tr_unlocked_type = {"unlocked", sizeof(tr_msg), NULL};

typedef struct {
    tr_resources resources;
    tr_weights weights;
    tr_effect *parked; /* latest first */
    tr_rendezvous rendezvous;
    tr_meetings meetings;
} device;

static void send_clear(tr_ctx *ctx, tr_addr to, int what, uint64_t session, const char *container) {
    const size_t size = strlen(container) + 1;
    tr_clear *request = tr_msg_new(&tr_clear_type, 0, size);
    request->what = what;
    request->session = session;
    memcpy(request->container, container, size);
    tr_send(ctx, to, request);
}

void tr_clear_container(tr_ctx *ctx, tr_addr to, const char *container) {
    send_clear(ctx, to, TR_CLEAR_CONTAINER, 0, container);
}

void tr_clear_private(tr_ctx *ctx, tr_addr to, uint64_t session) {
    send_clear(ctx, to, TR_CLEAR_PRIVATE, session, "");
}

void tr_clear_all(tr_ctx *ctx, tr_addr to) {
    send_clear(ctx, to, TR_CLEAR_ALL, 0, "");
}

static void describe(const tr_effect *effect, tr_ctx *ctx) {
    if (!effect->call.wait) return;
    tr_text text = {0};
    effect->call.wait->describe(&effect->call, &text);
    tr_wait_say(ctx, effect->wait, tr_text_string(&text));
    tr_text_free(&text);
}

/* What the latest few parked calls wait for may have changed with this effect. */
static void describe_again(const device *self, const tr_effect *effect, tr_ctx *ctx) {
    enum {
        MOST = 4
    };
    const tr_role role = effect->call.node ? tr_role_of(effect->call.node) : TR_ROLE_NONE;
    if (role != TR_ROLE_ENQUEUE && role != TR_ROLE_DEQUEUE) return;
    const tr_effect *parked = self->parked;
    for (int i = 0; parked && i < MOST; i++, parked = parked->earlier) describe(parked, ctx);
}

static void park(device *self, tr_effect *effect, tr_ctx *ctx) {
    const tr_msg *header = &effect->request.header;
    effect->wait = tr_wait_new(ctx, TR_WAIT_QUEUE, header->node, tr_trace_queue_use(ctx, effect->call.node));
    describe(effect, ctx);
    tr_wait_begin(ctx, effect->wait, header->step);
    effect->is_timed = false;
    effect->earlier = self->parked;
    effect->later = NULL;
    if (self->parked) self->parked->later = effect;
    self->parked = effect;
}

static void answer_parked(device *self, tr_effect *effect, tr_status *status, tr_ctx *ctx) {
    *(effect->later ? &effect->later->earlier : &self->parked) = effect->earlier;
    if (effect->earlier) effect->earlier->later = effect->later;
    tr_wait_free(ctx, effect->wait);
    effect->request.status = status;
    tr_effect_answer(ctx, effect);
}

/* The parked calls that the last stage has ended. */
static void answer_finished(device *self, tr_ctx *ctx) {
    while (self->resources.finished) {
        tr_call *call = self->resources.finished;
        self->resources.finished = call->next_finished;
        answer_parked(self, (tr_effect *)((char *)call - offsetof(tr_effect, call)), call->outcome, ctx);
    }
}

/* Takes the status. */
static void withdraw(device *self, tr_effect *effect, tr_status *why, tr_ctx *ctx) {
    const tr_wait *wait = effect->call.wait;
    effect->call.wait = NULL;
    wait->withdraw(&effect->call);
    answer_parked(self, effect, why, ctx);
}

static void on_effect(void *state, void *message, tr_ctx *ctx) {
    device *self = state;
    tr_effect *effect = message;

    const bool ended = tr_effect_perform(ctx, effect, TR_ON_DEVICE, &self->resources);
    tr_trace_variables(ctx, &effect->call);
    if (self->parked) describe_again(self, effect, ctx);
    /* A call may park, and be ended by its own stage. */
    bool is_finished = false;
    for (const tr_call *call = self->resources.finished; call; call = call->next_finished)
        is_finished |= call == &effect->call;
    if (ended && !is_finished) {
        tr_effect_answer(ctx, effect);
    } else {
        tr_keep(ctx);
        park(self, effect, ctx);
    }
    answer_finished(self, ctx);
}

static void on_withdraw(void *state, void *message, tr_ctx *ctx) {
    device *self = state;
    /* Latest first, so that what one puts back is not taken by a later one of the same step. */
    for (tr_effect *effect = self->parked, *earlier; effect; effect = earlier) {
        earlier = effect->earlier;
        if (effect->call.wait && tr_is_withdrawn(&effect->request, message))
            withdraw(self, effect, tr_error(TR_CANCELLED, "its step was cancelled"), ctx);
    }
    answer_finished(self, ctx);
}

static void on_unlocked(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    device *self = state;
    for (const tr_effect *effect = self->parked; effect; effect = effect->earlier)
        tr_line_serve_with(&effect->call);
    answer_finished(self, ctx);
}

static void on_clear(void *state, void *message, tr_ctx *ctx) {
    device *self = state;
    const tr_clear *request = message;
    switch (request->what) {
    case TR_CLEAR_CONTAINER: tr_resources_clear_container(&self->resources, request->container); break;
    case TR_CLEAR_PRIVATE: tr_resources_clear_private(&self->resources, request->session); break;
    case TR_CLEAR_ALL: tr_resources_clear(&self->resources); break;
    }
    self->weights.interface.sweep(&self->weights.interface);
    answer_finished(self, ctx);
}

static void on_send(void *state, void *message, tr_ctx *ctx) {
    tr_rendezvous_send(&((device *)state)->rendezvous, message, ctx);
}

static void on_ring(void *state, void *message, tr_ctx *ctx) {
    tr_rendezvous_ring(&((device *)state)->rendezvous, message, ctx);
}

static void on_open_step(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_rendezvous_open(&((device *)state)->rendezvous, message);
}

static void on_close_step(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_rendezvous_close(&((device *)state)->rendezvous, ((const tr_msg *)message)->step);
}

static void on_close_seat(void *state, void *message, tr_ctx *ctx) {
    (void)ctx;
    tr_rendezvous_close(&((device *)state)->rendezvous, ((const tr_open_step *)message)->seat);
}

static void on_join_group(void *state, void *message, tr_ctx *ctx) {
    tr_meetings_join(&((device *)state)->meetings, message, ctx);
}

static void on_finish(void *state, void *message, tr_ctx *ctx) {
    tr_meetings_finish(&((device *)state)->meetings, message, ctx);
}

/* No effect is parked by now: its executor would still hold the host. */
static void destroy(void *state, tr_ctx *ctx) {
    device *self = state;
    tr_resources_clear(&self->resources);
    tr_weights_free(&self->weights);
    tr_meetings_free(&self->meetings, ctx);
    tr_rendezvous_free(&self->rendezvous);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_effect_type, on_effect, TR_ORDER_MATTERS},
    {&tr_send_type, on_send},
    {&tr_ring_type, on_ring},
    {&tr_open_step_type, on_open_step},
    {&tr_close_step_type, on_close_step},
    {&tr_withdraw_type, on_withdraw, TR_ORDER_MATTERS},
    {&tr_unlocked_type, on_unlocked, TR_ORDER_MATTERS},
    {&tr_clear_type, on_clear, TR_ORDER_MATTERS},
    {&tr_close_seat_type, on_close_seat},
    {&tr_join_group_type, on_join_group},
    {&tr_finish_type, on_finish},
    {0},
};
static const tr_behaviour behaviour = {"device", handlers, destroy};

tr_addr tr_device_spawn(tr_ctx *ctx, const char *name) {
    device *self = tr_alloc(sizeof *self);
    tr_weights_init(&self->weights);
    self->resources.weights = &self->weights.interface;
    self->resources.entropy = tr_entropy(ctx);
    return tr_spawn(ctx, &behaviour, self, NULL, name);
}
