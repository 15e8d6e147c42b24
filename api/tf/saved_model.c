/* From a model's files to a session that is ready to run. */
#include "actors/model/topology.h"
#include "api/tf/buffer.h"
#include "api/tf/session.h"
#include "api/tf/status.h"
#include "graph/ir/import.h"

static tr_status *import_graph(const tr_model_files *files, TF_Graph *graph) {
    tr_graph *locked = tr_api_graph_lock(graph);
    tr_status *status = locked->nodes.count ? tr_invalid("the graph to load into must be empty")
                                            : tr_graph_import(locked, files->graph, NULL, NULL);
    tr_api_graph_unlock(graph);
    return status;
}

/* Replicas share their weights only once they are packed, and a restarted one is to be quick at once. */
static tr_status *plan_packing(TF_Graph *graph, const tr_model_files *files, const troupe_options *how,
                               tr_setup *setup) {
    tr_split_wish *wish = NULL;
    TR_TRY(tr_split_wish_of((tr_split_options){.signature = how->signature}, files, &wish));
    TR_VEC(tr_endpoint) outputs = {0};
    for (int i = 0; i < wish->outputs.count; i++) {
        tr_endpoint output;
        tr_status *status = tr_api_find_endpoint(graph, wish->outputs.items[i], &output);
        if (!status && !output.inside && output.index < output.node->output_count)
            tr_vec_push(&outputs, output);
        tr_status_free(status);
    }
    if (outputs.count) tr_setup_add_packing(setup, outputs.items, outputs.count);
    tr_vec_free(&outputs);
    tr_object_release(wish);
    return NULL;
}

static tr_status *plan_setup(TF_Graph *graph, const tr_model_files *files, const troupe_options *how,
                             tr_setup *setup) {
    /* The split is made for the first step, so one that does nothing shows whether the rules are good. */
    if (how->place && *how->place) tr_setup_add_target(setup, "placing its nodes", NULL);
    if (files) {
        tr_status *status = tr_setup_add_files(setup, tr_api_graph_lock(graph), files);
        tr_api_graph_unlock(graph);
        TR_TRY(status);
    }
    for (const char *const *name = how->init; name && *name; name++) {
        tr_endpoint target;
        TR_TRY(tr_api_find_endpoint(graph, *name, &target));
        target.index = 0;
        tr_setup_add_target(setup, "initialising it", &target);
    }
    return how->replicas > 1 ? plan_packing(graph, files, how, setup) : NULL;
}

static tr_status *set_up_replicas(const TF_Session *session, tr_setup *setup) {
    tr_setup_note_files(setup);
    tr_model_load *request = tr_msg_new(&tr_model_load_type, 0, 0);
    request->replicas = session->replicas.items;
    request->replica_count = session->replicas.count;
    request->workers = session->workers;
    request->setup = setup;
    request = tr_api_exchange(session, session->actor, request, NULL);
    tr_status *status = tr_status_copy(request->status);
    tr_msg_free(request);
    return status;
}

static tr_status *set_up(TF_Session *session, tr_setup *setup, const TF_Buffer *run_options) {
    session->setup = tr_object_retain(setup);
    if (tr_api_is_supervised(session)) return set_up_replicas(session, setup);
    for (int i = 0; i < setup->steps.count; i++) {
        const tr_setup_step *step = &setup->steps.items[i];
        tr_run *run = tr_api_run(session, tr_setup_request(step), (tr_run_buffers){run_options});
        TR_TRY(tr_status_wrap(tr_api_take_fetches(run, NULL, 0), "%s", step->what));
    }
    return NULL;
}

tr_status *tr_api_open_model(const tr_model_files *files, TF_Graph *graph, const TF_SessionOptions *options,
                             const troupe_options *how, const TF_Buffer *run_options, TF_Session **out) {
    static const troupe_options defaults;
    if (!how) how = &defaults;
    TF_Session *session = NULL;
    tr_setup *setup = tr_setup_new();
    tr_status *status = files ? import_graph(files, graph) : NULL;
    if (!status) status = plan_setup(graph, files, how, setup);
    if (!status) status = tr_api_spread_session_new(graph, options, how, files, &session);
    if (!status) status = set_up(session, setup, run_options);
    tr_object_release(setup);
    if (status)
        TF_DeleteSession(session, NULL);
    else
        *out = session;
    return files ? tr_status_wrap(status, "loading '%s'", files->path) : status;
}

static tr_status *load(const char *path, const char *const *tags, int tag_count, TF_Graph *graph,
                       const TF_SessionOptions *options, const TF_Buffer *run_options, TF_Buffer *meta_graph,
                       TF_Session **out) {
    if (!path || !graph || tag_count < 0 || (tag_count && !tags))
        return tr_invalid("the folder, the tags or the graph are missing");
    tr_model_files files;
    TR_TRY(tr_model_read(path, tags, tag_count, &files));
    tr_status *status = meta_graph ? tr_buffer_fill(meta_graph, files.meta_bytes) : NULL;
    if (!status) status = tr_api_open_model(&files, graph, options, NULL, run_options, out);
    tr_model_files_free(&files);
    return status;
}

TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *session_options,
                                         const TF_Buffer *run_options, const char *export_dir,
                                         const char *const *tags, int tags_len, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status) {
    TF_Session *session = NULL;
    tr_report(status, load(export_dir, tags, tags_len, graph, session_options, run_options, meta_graph_def,
                           &session));
    return session;
}
