/* A TF_Server is a program's way to a worker actor. */
#include "actors/worker/worker.h"
#include "api/tf/cluster.h"
#include "api/tf/session.h"
#include "api/tf/status.h"
#include "mailbox/scheduler.h"
#include "proto/message.h"

struct TF_Server {
    tr_scheduler *scheduler;
    tr_addr worker;
    char *target;
};

static tr_status *find_own_task(const Tensorflow__ServerDef *def, tr_arena *arena, tr_worker_config *config) {
    config->task = *def->job_name ? tr_api_task_name(def->job_name, def->task_index, arena) : "";
    config->address = config->task_count ? NULL : "127.0.0.1:0";
    for (size_t i = 0; i < config->task_count; i++)
        if (tr_streq(config->cluster[i]->name, config->task)) config->address = config->cluster[i]->address;
    if (!config->address)
        return tr_invalid("the cluster has no task %d in a job '%s'", def->task_index, def->job_name);
    const char *colon = strrchr(config->address, ':');
    if (def->port && colon)
        config->address =
            tr_arena_format(arena, "%.*s:%d", (int)(colon - config->address), config->address, def->port);
    return NULL;
}

static void read_defaults(const Tensorflow__ConfigProto *defaults, tr_worker_config *config) {
    config->intra_op_threads = defaults->intra_op_parallelism_threads;
    config->device_filters = defaults->device_filters;
    config->filter_count = defaults->n_device_filters;
    if (defaults->experimental) config->group_leader = defaults->experimental->collective_group_leader;
}

static tr_status *read_def(tr_bytes bytes, tr_arena *arena, tr_task_list *tasks, tr_worker_config *config) {
    Tensorflow__ServerDef *def = NULL;
    if (bytes.size && !bytes.data) return tr_invalid("it is NULL");
    TR_TRY(tr_message_unpack(&tensorflow__server_def__descriptor, bytes, arena, &def));
    if (*def->protocol && !tr_streq(def->protocol, "tcp") && !tr_streq(def->protocol, "grpc"))
        return tr_error(TR_NOT_FOUND, "the protocol must be 'tcp' or 'grpc', but is '%s'", def->protocol);
    config->cpu_count = tr_api_cpu_count(def->default_session_config);
    if (def->default_session_config) read_defaults(def->default_session_config, config);
    TR_TRY(tr_api_list_tasks(def->cluster, config->cpu_count, arena, tasks));
    config->cluster = tasks->items;
    config->task_count = (size_t)tasks->count;
    return find_own_task(def, arena, config);
}

static tr_status *open_server(const tr_worker_config *config, TF_Server **out) {
    TF_Server server = {tr_api_link_scheduler()};
    char *address = NULL;
    tr_ctx *ctx = tr_enter(server.scheduler);
    tr_status *status = tr_worker_spawn(ctx, config, &server.worker, &address);
    tr_leave(ctx);
    if (status) {
        tr_scheduler_release(server.scheduler);
        return status;
    }
    server.target = tr_format("tcp://%s", address);
    free(address);
    *out = tr_memdup(&server, sizeof server);
    return NULL;
}

TF_Server *troupe_server_new(const void *server_def, size_t size, const char *listen,
                             const troupe_access *access, TF_Status *status) {
    tr_arena arena = {0};
    tr_task_list tasks = {0};
    tr_worker_config config = {0};
    TF_Server *server = NULL;
    tr_status *failure = tr_status_wrap(read_def((tr_bytes){server_def, size}, &arena, &tasks, &config),
                                        "reading a ServerDef");
    if (listen) config.address = listen;
    if (!failure) failure = tr_api_access(access, &config.access);
    if (!failure) failure = open_server(&config, &server);
    tr_vec_free(&tasks);
    tr_arena_free(&arena);
    tr_report(status, failure);
    return server;
}

TF_Server *TF_NewServer(const void *proto, size_t proto_len, TF_Status *status) {
    return troupe_server_new(proto, proto_len, NULL, NULL, status);
}

/* Another thread may delete the server while this one waits for it to stop. */
static tr_status *tell(const TF_Server *server, const tr_msg_type *type, int64_t grace_ms) {
    if (!server) return tr_invalid("the server is NULL");
    if (tr_scheduler_is_lost(server->scheduler))
        return tr_error(
            TR_FAILED_PRECONDITION,
            "the server's threads and sockets did not survive a fork: make a new one in this process");
    tr_scheduler *scheduler = tr_scheduler_retain(server->scheduler);
    tr_ctx *ctx = tr_enter(scheduler);
    tr_worker_request *request = tr_msg_new(type, 0, 0);
    request->grace_ms = grace_ms;
    tr_send(ctx, server->worker, request);
    request = tr_await(ctx);
    tr_leave(ctx);
    tr_status *status = tr_status_copy(request->status);
    tr_msg_free(request);
    tr_scheduler_release(scheduler);
    return status;
}

void TF_ServerStart(TF_Server *server, TF_Status *status) {
    tr_report(status, tell(server, &tr_start_worker_type, 0));
}

void troupe_server_drain(TF_Server *server, int64_t grace_ms, TF_Status *status) {
    tr_report(status, tell(server, &tr_stop_worker_type, grace_ms));
}

void TF_ServerStop(TF_Server *server, TF_Status *status) {
    troupe_server_drain(server, 0, status);
}

void TF_ServerJoin(TF_Server *server, TF_Status *status) {
    tr_report(status, tell(server, &tr_join_worker_type, 0));
}

const char *TF_ServerTarget(TF_Server *server) {
    return server ? server->target : NULL;
}

void TF_DeleteServer(TF_Server *server) {
    if (!server || tr_scheduler_is_lost(server->scheduler)) return;
    TF_ServerStop(server, NULL);
    tr_post_stop(server->scheduler, server->worker);
    tr_scheduler_release(server->scheduler);
    free(server->target);
    free(server);
}
