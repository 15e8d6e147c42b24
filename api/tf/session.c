/* Opening and closing sessions. */
#include "api/tf/session.h"

#include "actors/remote/member.h"
#include "api/tf/local_workers.h"
#include "api/tf/spread.h"
#include "api/tf/status.h"
#include "mailbox/scheduler.h"

static tr_graph *snapshot_graph(void *graph) {
    return tr_api_graph_snapshot(graph);
}

static void release_graph(void *graph) {
    tr_api_graph_release(graph);
}

static void let_go(TF_Session *session) {
    for (int i = 0; i < session->pools.count; i++) tr_pool_release(session->pools.items[i]);
    tr_vec_free(&session->pools);
    tr_object_release(session->env);
    tr_scheduler_release(session->scheduler);
}

static tr_status *spawn(TF_Session *session) {
    tr_api_graph_retain(session->graph);
    tr_ctx *ctx = tr_enter(session->scheduler);
    const tr_graph_source source = {session->graph, snapshot_graph, release_graph};
    tr_status *status = tr_session_spawn(ctx, &session->config, source, &session->env);
    tr_leave(ctx);
    return status;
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
    if (!status) status = spawn(&session);
    tr_object_release(session.config.cluster);
    if (status)
        let_go(&session);
    else
        *out = tr_memdup(&session, sizeof session);
    return status;
}

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *opts, TF_Status *status) {
    TF_Session *session = NULL;
    tr_report(status, tr_api_spread_session_new(graph, opts, NULL, NULL, &session));
    return session;
}

/* A session looks at its graph again whenever it compiles, so there is nothing to do. */
void TF_ExtendSession(TF_Session *session, TF_Status *status) {
    tr_report(status, session ? NULL : tr_invalid("the session is NULL"));
}

static void tell(const TF_Session *session, const tr_msg_type *type) {
    if (tr_scheduler_is_lost(session->scheduler)) return;
    tr_msg_free(tr_api_exchange(session, session->env->session, tr_msg_new(type, 0, 0), NULL));
}

void TF_CloseSession(TF_Session *session, TF_Status *status) {
    if (tr_report(status, session ? NULL : tr_invalid("the session is NULL"))) tell(session, &tr_close_type);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
    tr_report(status, NULL);
    if (!session || tr_scheduler_is_lost(session->scheduler)) return;
    tr_collect_records(session->env);
    tell(session, &tr_end_type);
    let_go(session);
    tr_local_workers_end(session->workers);
    free(session);
}
