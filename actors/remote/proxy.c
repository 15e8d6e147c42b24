/* To its session a proxy is an executor. It only tells the master which part each message is for. */
#include "actors/remote/delegation.h"

typedef struct {
    const tr_env *env;
    const tr_part *part; /* the master holds its plan */
} proxy;

static void clear_relay(void *message) {
    tr_relay *relay = message;
    tr_object_release(relay->plan);
    tr_msg_free(relay->message);
}

const tr_msg_type tr_relay_type = {"relay", sizeof(tr_relay), clear_relay};

static void send_relay(const proxy *self, const tr_plan *plan, tr_msg *message, tr_ctx *ctx) {
    tr_relay *relay = tr_msg_new(&tr_relay_type, message ? message->step : 0, 0);
    relay->part = self->part;
    relay->plan = tr_object_retain(plan);
    relay->message = message;
    tr_send(ctx, self->env->membership->member, relay);
}

static void on_any(void *state, void *message, tr_ctx *ctx) {
    tr_keep(ctx);
    send_relay(state, NULL, message, ctx);
}

static void destroy(void *state, tr_ctx *ctx) {
    proxy *self = state;
    send_relay(self, NULL, NULL, ctx);
    tr_object_release(self->env);
    free(self);
}

static const tr_behaviour behaviour = {"proxy", (const tr_handler[]){{.handle = on_any}}, destroy};

tr_addr tr_proxy_spawn(tr_ctx *ctx, const tr_env *env, const tr_plan *plan, const tr_part *part) {
    proxy *self = tr_memdup(&(proxy){tr_object_retain(env), part}, sizeof *self);
    send_relay(self, plan, NULL, ctx);
    return tr_spawn(ctx, &behaviour, self, NULL, plan->devices->entries[part->device].name);
}
