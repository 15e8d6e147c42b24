/* Opening and closing sessions, and asking them. */
#include "api/session.h"

#include "api/crew.h"
#include "api/status.h"
#include "mailbox/scheduler.h"

static tr_graph *snapshot_graph(void *graph) {
    return tr_api_graph_snapshot(graph);
}

static void release_graph(void *graph) {
    tr_api_graph_release(graph);
}

tr_status *tr_api_session_new(TF_Graph *graph, const TF_SessionOptions *options, TF_Session **out) {
    if (!graph) return tr_invalid("the graph is NULL");
    TF_Session session = {.graph = graph};
    TR_TRY(tr_session_config_of(options, &session.config));
    TR_TRY(tr_api_cluster_of(options, &session.config.cluster));
    session.scheduler = session.config.cluster       ? tr_api_link_scheduler()
                        : options && options->seeded ? tr_scheduler_new_seeded(options->seed)
                                                     : tr_scheduler_of_process();
    tr_api_graph_retain(graph);
    tr_ctx *ctx = tr_enter(session.scheduler);
    tr_status *status = tr_session_spawn(
        ctx, &session.config, (tr_graph_source){graph, snapshot_graph, release_graph}, &session.env);
    tr_leave(ctx);
    tr_object_release(session.config.cluster);
    if (status)
        tr_scheduler_release(session.scheduler);
    else
        *out = tr_memdup(&session, sizeof session);
    return status;
}

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status) {
    TF_Session *session = NULL;
    tr_report(status, tr_api_session_new(graph, options, &session));
    return session;
}

/* A session looks at its graph again whenever it compiles, so there is nothing to do. */
void TF_ExtendSession(TF_Session *session, TF_Status *status) {
    tr_report(status, session ? NULL : tr_invalid("the session is NULL"));
}

static void tell(const TF_Session *session, const tr_msg_type *type) {
    tr_ctx *ctx = tr_enter(session->scheduler);
    tr_send(ctx, session->env->session, tr_msg_new(type, 0, 0));
    tr_msg_free(tr_await(ctx));
    tr_leave(ctx);
}

void TF_CloseSession(TF_Session *session, TF_Status *status) {
    if (tr_report(status, session ? NULL : tr_invalid("the session is NULL"))) tell(session, &tr_close_type);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
    tr_report(status, NULL);
    if (!session) return;
    tell(session, &tr_end_type);
    tr_object_release(session->env);
    tr_scheduler_release(session->scheduler);
    tr_crew_end(session->crew);
    free(session);
}

/* A program may write to what it fetches, so that must not be a constant or a variable's value. */
static tr_status *hand_over(tr_tensor **fetched) {
    if ((*fetched)->lent) return NULL;
    TR_TRY(tr_tensor_make_unique(fetched));
    (*fetched)->lent = true;
    return NULL;
}

tr_run *tr_api_ask(const TF_Session *session, tr_run *run) {
    enum {
        NS_A_MS = 1000000
    };
    tr_ctx *ctx = tr_enter(session->scheduler);
    run->caller = tr_self(ctx);
    run->pool = tr_caller_pool(ctx, session->config.caller_runs_all);
    run->hash = tr_hash(tr_run_key_bytes(run->key));
    if (run->timeout_ms <= 0) run->timeout_ms = session->config.timeout_ms;
    if (run->timeout_ms > 0)
        run->deadline_ns = tr_now(ctx) + tr_min(run->timeout_ms, INT64_MAX / 2 / NS_A_MS) * NS_A_MS;
    tr_send(ctx, session->env->session, run);
    run = tr_await(ctx);
    tr_leave(ctx);
    for (int i = 0; !run->status && i < run->key->fetch_count; i++)
        if (run->fetches[i]) run->status = hand_over(&run->fetches[i]);
    return run;
}
