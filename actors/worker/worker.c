#include "actors/worker/worker.h"

#include "actors/device/device.h"
#include "actors/host/host.h"
#include "actors/remote/rpc.h"
#include "actors/remote/tenant.h"
#include "mailbox/trace/collect.h"
#include "proto/message.h"

typedef struct {
    uint64_t session;
    tr_addr actor;
} tenant;

typedef struct {
    uint64_t connection;
    tr_addr actor;
} route;

typedef enum {
    NEW,
    SERVING,
    DRAINING, /* it waits for its tenants to leave, and for their last packets to go */
    CLOSING,
    STOPPED
} phase;

typedef struct {
    tr_tenant_config tenant_config;
    tr_access access;
    tr_arena arena;
    Troupe__Description description;
    phase phase;
    tr_table tenants; /* by session; those that take connections */
    int residents;    /* tenants, those too that are leaving */
    tr_table routes;  /* by connection */
    bool out_of_time;
    TR_VEC(tr_msg *) waiting;
} worker;

static void clear_request(void *message) {
    tr_status_free(((tr_worker_request *)message)->status);
}

const tr_msg_type tr_start_worker_type = {"start worker", sizeof(tr_worker_request), clear_request};
const tr_msg_type tr_stop_worker_type = {"stop worker", sizeof(tr_worker_request), clear_request};
const tr_msg_type tr_join_worker_type = {"join worker", sizeof(tr_worker_request), clear_request};
const tr_msg_type tr_worker_answer_type = {"worker answer", sizeof(tr_worker_request), clear_request};
static const tr_msg_type time_is_up_type = {"time is up", sizeof(tr_msg), NULL};

/* ---- Connections ---- */

static tr_status *admit(worker *self, const Troupe__Join *join, tr_packet *packet, tr_ctx *ctx) {
    if (!join) return tr_invalid("a session must say which it is");
    tenant *known = tr_table_get(&self->tenants, tr_id_key(&join->session));
    if (!known) {
        tenant added = {join->session};
        TR_TRY(tr_tenant_spawn(ctx, join, &self->tenant_config, &added.actor));
        known = tr_memdup(&added, sizeof added);
        tr_table_put(&self->tenants, tr_id_key(&known->session), known);
        self->residents++;
    }
    route *added = tr_memdup(&(route){packet->connection, known->actor}, sizeof *added);
    tr_table_put(&self->routes, tr_id_key(&added->connection), added);
    tr_send(ctx, known->actor, packet);
    return NULL;
}

static tr_status *serve(worker *self, const tr_rpc *rpc, tr_packet *packet, tr_ctx *ctx) {
    const Troupe__Envelope *envelope = &rpc->envelope;
    if (self->phase != SERVING) return tr_error(TR_UNAVAILABLE, "it is stopping");
    if (envelope->kind == TR_KIND(JOIN) && !envelope->n_values)
        return admit(self, envelope->join, packet, ctx);
    if (envelope->kind != TR_KIND(DESCRIBE) && envelope->kind != TR_KIND(RESET) &&
        envelope->kind != TR_KIND(RECORDS))
        return tr_invalid("a connection cannot begin with an envelope of kind %d", (int)envelope->kind);
    const tr_host *host = self->tenant_config.shared;
    for (size_t i = 0; envelope->kind == TR_KIND(RESET) && i < envelope->n_containers; i++)
        for (int device = 0; device < host->devices->count; device++)
            tr_clear_container(ctx, host->device_actors[device].device, envelope->containers[i]);
    tr_rpc answer = tr_rpc_new(TR_KIND(ANSWER), 0);
    answer.envelope.description = &self->description;
    tr_tensor *records = envelope->kind == TR_KIND(RECORDS) ? tr_recorder_copy(ctx, 0, "") : NULL;
    tr_rpc_add(&answer, &records, records != NULL);
    tr_tensor_release(records);
    tr_rpc_deliver(&answer, self->tenant_config.link, packet->connection, ctx);
    return NULL;
}

static void on_packet(void *state, void *message, tr_ctx *ctx) {
    worker *self = state;
    tr_packet *packet = message;
    const uint64_t connection = packet->connection;
    const route *known = tr_table_get(&self->routes, tr_id_key(&connection));
    if (known) {
        tr_send(ctx, known->actor, packet);
        return;
    }
    tr_rpc rpc;
    tr_status *status = tr_rpc_open(packet, &rpc);
    if (!status) status = serve(self, &rpc, packet, ctx);
    if (status) tr_refuse(ctx, self->tenant_config.link, connection, status);
    tr_rpc_free(&rpc);
}

/* ---- Stopping ---- */

static void close_if_drained(worker *self, tr_ctx *ctx) {
    if (self->phase != DRAINING || self->residents || (self->routes.count && !self->out_of_time)) return;
    self->phase = CLOSING;
    const tr_host *host = self->tenant_config.shared;
    for (int i = 0; i < host->devices->count; i++) tr_clear_all(ctx, host->device_actors[i].device);
    tr_link_close(ctx, self->tenant_config.link);
}

static void on_lost(void *state, void *message, tr_ctx *ctx) {
    worker *self = state;
    route *known = tr_table_remove(&self->routes, tr_id_key(&((tr_lost *)message)->connection));
    if (known) tr_send(ctx, known->actor, message);
    free(known);
    close_if_drained(self, ctx);
}

/* It may have stopped before it reads of connections that came meanwhile, so they all end here. */
static void on_leaving(void *state, void *message, tr_ctx *ctx) {
    worker *self = state;
    const uint64_t leaver = ((const tr_msg *)message)->from.id;
    for (int i = self->tenants.count - 1; i >= 0; i--) {
        const tenant *each = self->tenants.entries[i].value;
        if (each->actor.id == leaver) free(tr_table_remove(&self->tenants, tr_id_key(&each->session)));
    }
    for (int i = 0; i < self->routes.count; i++) {
        const route *each = self->routes.entries[i].value;
        if (each->actor.id == leaver) tr_link_hang_up(ctx, self->tenant_config.link, each->connection);
    }
}

static void on_left(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    ((worker *)state)->residents--;
    close_if_drained(state, ctx);
}

static void dismiss_all(worker *self, bool now, tr_ctx *ctx) {
    self->out_of_time |= now;
    for (int i = 0; i < self->tenants.count; i++)
        tr_tenant_dismiss(ctx, ((const tenant *)self->tenants.entries[i].value)->actor, now);
    close_if_drained(self, ctx);
}

static void on_time_is_up(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    dismiss_all(state, true, ctx);
}

static void answer(tr_msg *request, tr_ctx *ctx) {
    tr_send(ctx, request->from, tr_msg_retype(request, &tr_worker_answer_type));
}

static void on_join(void *state, void *message, tr_ctx *ctx) {
    worker *self = state;
    tr_keep(ctx);
    if (self->phase == STOPPED)
        answer(message, ctx);
    else
        tr_vec_push(&self->waiting, message);
}

static void on_stop(void *state, void *message, tr_ctx *ctx) {
    worker *self = state;
    const int64_t grace_ms = tr_min(((const tr_worker_request *)message)->grace_ms, INT32_MAX);
    on_join(self, message, ctx);
    if (self->phase > DRAINING) return;
    self->phase = DRAINING;
    if (grace_ms > 0)
        tr_send_at(ctx, tr_self(ctx), tr_msg_new(&time_is_up_type, 0, 0), tr_now(ctx) + grace_ms * 1000000);
    dismiss_all(self, grace_ms <= 0, ctx);
}

static void on_link_closed(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    worker *self = state;
    self->phase = STOPPED;
    while (self->waiting.count) answer(self->waiting.items[--self->waiting.count], ctx);
}

static void on_start(void *state, void *message, tr_ctx *ctx) {
    worker *self = state;
    tr_worker_request *request = message;
    if (self->phase == NEW) {
        self->phase = SERVING;
        tr_link_listen(ctx, self->tenant_config.link);
    }
    if (self->phase != SERVING)
        request->status = tr_error(TR_FAILED_PRECONDITION, "the server has been stopped");
    answer(message, ctx);
}

static void destroy(void *state, tr_ctx *ctx) {
    (void)ctx;
    worker *self = state;
    tr_table_free(&self->routes);
    tr_table_free(&self->tenants);
    tr_vec_free(&self->waiting);
    tr_object_release(self->tenant_config.shared);
    tr_arena_free(&self->arena);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_packet_type, on_packet},           {&tr_lost_type, on_lost},
    {&tr_leaving_type, on_leaving},         {&tr_left_type, on_left},
    {&tr_start_worker_type, on_start},      {&tr_stop_worker_type, on_stop},
    {&tr_join_worker_type, on_join},        {&time_is_up_type, on_time_is_up},
    {&tr_link_closed_type, on_link_closed}, {0},
};
static const tr_behaviour behaviour = {"worker", handlers, destroy};

/* ---- Beginning ---- */

static void describe(worker *self, const tr_worker_config *config, const char *address) {
    tr_arena *arena = &self->arena;
    Troupe__Description *description = &self->description;
    troupe__description__init(description);
    description->incarnation = self->tenant_config.shared->device_actors[0].incarnation;
    description->self = tr_task_message(tr_arena_strdup(arena, config->task), tr_arena_strdup(arena, address),
                                        config->cpu_count, arena);
    if (config->group_leader) description->group_leader = tr_arena_strdup(arena, config->group_leader);
    description->device_filters =
        tr_arena_array(arena, description->n_device_filters = config->filter_count, sizeof(char *));
    for (size_t i = 0; i < config->filter_count; i++)
        description->device_filters[i] = tr_arena_strdup(arena, config->device_filters[i]);
    description->cluster = tr_arena_array(arena, description->n_cluster = config->task_count, sizeof(void *));
    for (size_t i = 0; i < config->task_count; i++) {
        const Troupe__Task *task = config->cluster[i];
        const bool port_was_open = tr_streq(task->name, config->task) && tr_ends_with(task->address, ":0");
        description->cluster[i] = tr_task_message(
            tr_arena_strdup(arena, task->name),
            tr_arena_strdup(arena, port_was_open ? address : task->address), config->cpu_count, arena);
    }
}

tr_status *tr_worker_spawn(tr_ctx *ctx, const tr_worker_config *config, tr_addr *out, char **address) {
    tr_host *shared = NULL;
    TR_TRY(tr_host_new(ctx, config->task, config->cpu_count, &shared));
    tr_addr link;
    int port = 0;
    tr_status *status = tr_link_spawn(ctx, &config->access, config->address, &link, &port);
    if (status) {
        tr_object_release(shared);
        return status;
    }
    *address =
        tr_format("%.*s:%d", (int)(strrchr(config->address, ':') - config->address), config->address, port);
    worker *self = tr_alloc(sizeof *self);
    self->access = config->access;
    self->tenant_config = (tr_tenant_config){link, &self->access, shared, config->intra_op_threads};
    describe(self, config, *address);
    tr_recorder_introduce(ctx, config->task, *address);
    /* On the link's thread, passing a packet on costs no wake-up. */
    *out = tr_spawn(ctx, &behaviour, self, tr_link_pool(ctx), config->task);
    return NULL;
}
