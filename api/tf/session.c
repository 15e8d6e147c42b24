/* Opening and closing sessions. */
#include "api/tf/session.h"

#include "actors/model/topology.h"
#include "actors/remote/member.h"
#include "api/tf/status.h"
#include "mailbox/scheduler.h"

static tr_graph *snapshot_graph(void *graph) {
    return tr_api_graph_snapshot(graph);
}

static void release_graph(void *graph) {
    tr_api_graph_release(graph);
}

static void tell(const TF_Session *session, tr_addr actor, const tr_msg_type *type) {
    tr_msg_free(tr_api_exchange(session, actor, tr_msg_new(type, 0, 0), NULL));
}

static void let_go(TF_Session *session) {
    for (int i = 0; i < session->pools.count; i++) tr_pool_release(session->pools.items[i]);
    for (int i = 0; i < session->replicas.count; i++) tr_object_release(session->replicas.items[i]);
    tr_vec_free(&session->pools);
    tr_vec_free(&session->replicas);
    tr_object_release(session->setup);
    tr_scheduler_release(session->scheduler);
}

static tr_status *add_replica(TF_Session *session, int count, tr_ctx *ctx) {
    tr_session_config config = session->config;
    tr_cluster *cluster = NULL;
    if (count > 1)
        TR_TRY(tr_cluster_of_replica(config.cluster, session->replicas.count, count, &cluster));
    else
        cluster = tr_object_retain(config.cluster);
    if (cluster) cluster->supervisor = session->actor;
    config.cluster = cluster;
    tr_api_graph_retain(session->graph);
    const tr_env *env = NULL;
    tr_status *status = tr_session_spawn(
        ctx, &config, (tr_graph_source){session->graph, snapshot_graph, release_graph}, &env);
    if (!status) tr_vec_push(&session->replicas, env);
    tr_object_release(cluster);
    return status;
}

static tr_status *spawn(TF_Session *session, const TF_SessionOptions *options) {
    const int replicas = options ? options->replicas : 0;
    tr_ctx *ctx = tr_enter(session->scheduler);
    if (replicas) session->actor = tr_model_spawn(ctx, options->listener);
    tr_status *status = add_replica(session, replicas, ctx);
    while (!status && session->replicas.count < replicas) status = add_replica(session, replicas, ctx);
    if (status) tr_stop(ctx, session->actor);
    tr_leave(ctx);
    for (int i = 0; status && i < session->replicas.count; i++)
        tell(session, session->replicas.items[i]->session, &tr_end_type);
    if (status) return status;
    session->env = session->replicas.items[0];
    if (!replicas) session->actor = session->env->session;
    return NULL;
}

tr_status *tr_api_session_new(TF_Graph *graph, const TF_SessionOptions *options, TF_Session **out) {
    if (!graph) return tr_invalid("the graph is NULL");
    TF_Session session = {.graph = graph};
    TR_TRY(tr_session_config_of(options, &session.config));
    TR_TRY(tr_api_cluster_of(options, &session.config.cluster));
    if (session.config.cluster)
        session.scheduler = tr_api_link_scheduler();
    else if (options && options->seeded)
        session.scheduler = tr_scheduler_new_seeded(options->seed);
    else
        session.scheduler = tr_scheduler_of_process();
    if (options) session.debugger = options->debugger;
    tr_status *status = tr_open_pools(options, session.scheduler, &session.pools);
    if (!status) status = spawn(&session, options);
    tr_object_release(session.config.cluster);
    if (status)
        let_go(&session);
    else
        *out = tr_memdup(&session, sizeof session);
    return status;
}

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *opts, TF_Status *status) {
    TF_Session *session = NULL;
    tr_report(status, graph ? tr_api_open_model(NULL, graph, opts, NULL, NULL, &session)
                            : tr_invalid("the graph is NULL"));
    return session;
}

/* A session looks at its graph again whenever it compiles, so there is nothing to do. */
void TF_ExtendSession(TF_Session *session, TF_Status *status) {
    tr_report(status, session ? NULL : tr_invalid("the session is NULL"));
}

void TF_CloseSession(TF_Session *session, TF_Status *status) {
    if (!tr_report(status, session ? NULL : tr_invalid("the session is NULL"))) return;
    if (!tr_scheduler_is_lost(session->scheduler)) tell(session, session->actor, &tr_close_type);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
    tr_report(status, NULL);
    if (!session || tr_scheduler_is_lost(session->scheduler)) return;
    for (int i = 0; i < session->replicas.count; i++) tr_collect_records(session->replicas.items[i]);
    tell(session, session->actor, &tr_end_type);
    let_go(session);
    tr_local_workers_end(session->workers);
    free(session);
}
