/* From a model's files to a session that is ready to run. */
#include "api/tf/buffer.h"
#include "api/tf/spread.h"
#include "api/tf/status.h"
#include "graph/ir/import.h"

static tr_status *import_graph(const tr_model_files *files, TF_Graph *graph) {
    tr_graph *locked = tr_api_graph_lock(graph);
    tr_status *status = locked->nodes.count ? tr_invalid("the graph to load into must be empty")
                                            : tr_graph_import(locked, files->graph, NULL, NULL);
    tr_api_graph_unlock(graph);
    return status;
}

/* An op may be named as one of its outputs. */
static tr_status *find_target(const tr_graph *graph, const char *name, tr_endpoint *out) {
    tr_port port = {tr_graph_find(graph, name), 0};
    if (!port.node) TR_TRY(tr_graph_find_port(graph, name, &port));
    *out = (tr_endpoint){port.node, NULL, 0};
    return NULL;
}

static tr_status *name_endpoints(const tr_graph *graph, const tr_model_asset *feeds, const char *target,
                                 tr_run *run) {
    for (int i = 0; i < run->key->feed_count; i++) {
        tr_port port;
        TR_TRY(tr_graph_find_port(graph, feeds[i].tensor, &port));
        run->key->endpoints[i] = (tr_endpoint){port.node, NULL, port.index};
        run->feeds[i] = tr_scalar_string(tr_bytes_of(feeds[i].path));
    }
    return find_target(graph, target, &run->key->endpoints[run->key->feed_count]);
}

static tr_status *run_with_paths(TF_Session *session, const TF_Buffer *run_options,
                                 const tr_model_asset *feeds, int feed_count, const char *target) {
    tr_run *run = tr_run_new(&tr_run_type, feed_count, 0, 1);
    run->status = name_endpoints(tr_api_graph_lock(session->graph), feeds, target, run);
    tr_api_graph_unlock(session->graph);
    if (!run->status) run = tr_api_run(session, run, (tr_run_buffers){run_options, NULL});
    tr_status *status = tr_status_copy(run->status);
    tr_tensors_release(run->feeds, feed_count);
    tr_msg_free(run);
    return status;
}

static tr_status *initialise(TF_Session *session, const tr_model_files *files, const TF_Buffer *run_options) {
    const int assets = files->asset_count;
    tr_model_asset *feeds = tr_alloc_array((size_t)assets + 1, sizeof *feeds);
    for (int i = 0; i < assets; i++) feeds[i] = files->assets[i];
    feeds[assets] = (tr_model_asset){files->checkpoint_tensor, files->checkpoint};
    tr_status *status = NULL;
    if (files->restore_op)
        status = tr_status_wrap(run_with_paths(session, run_options, feeds, assets + 1, files->restore_op),
                                "restoring its variables");
    if (!status && files->init_op)
        status = tr_status_wrap(run_with_paths(session, run_options, feeds, assets, files->init_op),
                                "initialising it");
    free(feeds);
    return status;
}

tr_status *tr_api_open_model(const tr_model_files *files, TF_Graph *graph, const TF_SessionOptions *options,
                             const troupe_options *how, const TF_Buffer *run_options, TF_Session **out) {
    TF_Session *session = NULL;
    tr_status *status = import_graph(files, graph);
    if (!status) status = tr_api_spread_session_new(graph, options, how, files, &session);
    if (!status) status = initialise(session, files, run_options);
    if (status)
        TF_DeleteSession(session, NULL);
    else
        *out = session;
    return tr_status_wrap(status, "loading '%s'", files->path);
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
