/* Loading and closing models. */
#include "api/troupe/model.h"

#include "api/tf/buffer.h"
#include "api/tf/status.h"
#include "graph/ir/import.h"
#include "proto/message.h"
#include "proto/schema/config.pb-c.h"

const char *troupe_version(void) {
    return TR_VERSION;
}

tr_status *tr_api_read_model(const char *path, const char *tag_list, tr_model_files *out) {
    if (!tag_list) return tr_model_read(path, NULL, -1, out);
    TR_VEC(const char *) tags = {0};
    char *copy = tr_strdup(tag_list), *rest = NULL;
    for (char *tag = strtok_r(copy, ", ", &rest); tag; tag = strtok_r(NULL, ", ", &rest))
        tr_vec_push(&tags, tag);
    tr_status *status = tr_model_read(path, tags.items, tags.count, out);
    tr_vec_free(&tags);
    free(copy);
    return status;
}

/* A ConfigProto that follows another overrides it. The caller deletes the result. */
static TF_SessionOptions *session_options_of(const troupe_options *options) {
    Tensorflow__ConfigProto config = TENSORFLOW__CONFIG_PROTO__INIT;
    config.allow_soft_placement = !options->session;
    config.intra_op_parallelism_threads = options->threads;
    TF_SessionOptions *made = tr_session_options_copy(options->session);
    if (options->precision) {
        free(made->precision);
        made->precision = tr_strdup(options->precision);
    }
    made->seeded |= options->seeded != 0;
    if (options->seeded) made->seed = options->seed;
    tr_status_free(tr_message_pack(&config, &made->config)); /* only a huge message fails */
    return made;
}

static tr_status *load(troupe_model *model, const char *path, const troupe_options *options) {
    if (!path) return tr_invalid("the model's path is NULL");
    tr_model_files files;
    TR_TRY(tr_api_read_model(path, options->tags, &files));
    TF_SessionOptions *session_options = session_options_of(options);
    model->has_graph = true;
    tr_status *status =
        tr_api_open_model(&files, model->graph, session_options, options, NULL, &model->session);
    if (!status) status = tr_status_wrap(tr_api_keep_signatures(model, &files), "loading '%s'", files.path);
    if (files.missing_checkpoint)
        model->missing_checkpoint = tr_arena_strdup(&model->arena, files.missing_checkpoint);
    TF_DeleteSessionOptions(session_options);
    tr_model_files_free(&files);
    return status;
}

troupe_model *troupe_load(const char *path, const troupe_options *options, TF_Status *status) {
    troupe_model *model = tr_alloc(sizeof *model);
    model->graph = TF_NewGraph();
    if (tr_report(status, load(model, path, options ? options : &(troupe_options){0}))) return model;
    troupe_close(model);
    return NULL;
}

troupe_model *troupe_open(const troupe_options *options, TF_Status *status) {
    troupe_model *model = tr_alloc(sizeof *model);
    model->graph = TF_NewGraph();
    TF_SessionOptions *session_options = session_options_of(options ? options : &(troupe_options){0});
    const bool opened = tr_report(
        status, tr_api_open_model(NULL, model->graph, session_options, options, NULL, &model->session));
    TF_DeleteSessionOptions(session_options);
    if (!opened) troupe_close(model);
    return opened ? model : NULL;
}

static tr_status *add_nodes(troupe_model *model, const TF_Buffer *graph_def, bool must_be_first) {
    if (!model || !graph_def) return tr_invalid("the model or the GraphDef is NULL");
    tr_graph *graph = tr_api_graph_lock(model->graph);
    tr_status *status =
        must_be_first && model->has_graph
            ? tr_error(TR_ALREADY_EXISTS, "the model has a graph already; extend that")
            : tr_graph_import(graph, tr_buffer_bytes(graph_def), &(tr_import_options){.extends = true}, NULL);
    model->has_graph |= !status;
    tr_api_graph_unlock(model->graph);
    return status;
}

void troupe_create(troupe_model *model, const TF_Buffer *graph_def, TF_Status *status) {
    tr_report(status, add_nodes(model, graph_def, true));
}

void troupe_extend(troupe_model *model, const TF_Buffer *graph_def, TF_Status *status) {
    tr_report(status, add_nodes(model, graph_def, false));
}

tr_status *tr_api_check_model(const troupe_model *model) {
    if (!model) return tr_invalid("the model is NULL");
    const bool has_graph = tr_api_graph_lock(model->graph)->nodes.count || model->has_graph;
    tr_api_graph_unlock(model->graph);
    return has_graph ? NULL
                     : tr_error(TR_FAILED_PRECONDITION, "the model has no graph yet: create one first");
}

void troupe_close(troupe_model *model) {
    if (!model) return;
    TF_DeleteSession(model->session, NULL);
    TF_DeleteGraph(model->graph);
    tr_arena_free(&model->arena);
    free(model);
}

int troupe_lost_workers(const troupe_model *model) {
    return model ? tr_local_workers_losses(model->session->workers) : 0;
}

void troupe_get_health(const troupe_model *model, troupe_health *health, TF_Status *status) {
    troupe_health found = {TROUPE_FAILED};
    tr_status *why = model ? tr_api_check_process(model->session) : tr_invalid("the model is NULL");
    if (!why) found = (troupe_health){TROUPE_READY, model->session->replicas.count, 1};
    if (!why && tr_api_is_supervised(model->session)) {
        tr_model_health *answer = tr_api_exchange(model->session, model->session->actor,
                                                  tr_msg_new(&tr_model_health_type, 0, 0), NULL);
        found.state = (troupe_state)answer->state;
        found.ready_replicas = answer->ready_replicas;
        found.restarts = answer->restarts;
        why = tr_status_copy(answer->why);
        tr_msg_free(answer);
    }
    if (health) *health = found;
    tr_report(status, why);
}

TF_Graph *troupe_graph(const troupe_model *model) {
    return model ? model->graph : NULL;
}

TF_Session *troupe_session(const troupe_model *model) {
    return model ? model->session : NULL;
}
