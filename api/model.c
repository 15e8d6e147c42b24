/* Loading and closing models. */
#include "api/model.h"

#include "api/crew.h"
#include "api/status.h"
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

/* A ConfigProto that follows another overrides it. The result borrows the target. */
static tr_status *session_options_of(const troupe_options *options, TF_SessionOptions *out) {
    Tensorflow__ConfigProto config = TENSORFLOW__CONFIG_PROTO__INIT;
    config.allow_soft_placement = !options->session;
    config.intra_op_parallelism_threads = options->threads;
    *out = options->session ? *options->session : (TF_SessionOptions){0};
    out->config = (tr_text){0};
    if (options->session)
        tr_text_add(&out->config, options->session->config.data, options->session->config.size);
    out->seeded = options->seeded;
    out->seed = options->seed;
    return tr_message_pack(&config, &out->config);
}

static void copy_tensors(tr_arena *arena, tr_model_tensors *tensors) {
    tensors->items = tr_arena_copy(arena, tensors->items, (size_t)tensors->count * sizeof *tensors->items);
    for (tr_model_tensor *each = tensors->items; each < tensors->items + tensors->count; each++) {
        each->name = tr_arena_strdup(arena, each->name);
        each->tensor = tr_arena_strdup(arena, each->tensor);
        each->default_value = NULL;
    }
}

/* The files hold a second copy of every constant, so they are not kept. */
static void copy_signatures(troupe_model *model, const tr_model_files *files) {
    tr_arena *arena = &model->arena;
    const int count = model->signature_count = files->signature_count;
    tr_model_signature *copies = tr_arena_copy(arena, files->signatures, (size_t)count * sizeof *copies);
    for (tr_model_signature *each = copies; each < copies + count; each++) {
        each->key = tr_arena_strdup(arena, each->key);
        each->method = tr_arena_strdup(arena, each->method);
        copy_tensors(arena, &each->inputs);
        copy_tensors(arena, &each->outputs);
    }
    model->signatures = copies;
}

static tr_status *load(troupe_model *model, const char *path, const troupe_options *options) {
    if (!path) return tr_invalid("the model's path is NULL");
    tr_model_files files;
    TR_TRY(tr_api_read_model(path, options->tags, &files));
    TF_SessionOptions session_options;
    tr_status *status = session_options_of(options, &session_options);
    if (!status) status = tr_api_open_model(&files, model->graph, &session_options, NULL, &model->session);
    copy_signatures(model, &files);
    tr_text_free(&session_options.config);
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

void troupe_close(troupe_model *model) {
    if (!model) return;
    TF_DeleteSession(model->session, NULL);
    TF_DeleteGraph(model->graph);
    tr_arena_free(&model->arena);
    free(model);
}

int troupe_lost_workers(const troupe_model *model) {
    return model ? tr_crew_losses(model->session->crew) : 0;
}

TF_Graph *troupe_graph(const troupe_model *model) {
    return model ? model->graph : NULL;
}

TF_Session *troupe_session(const troupe_model *model) {
    return model ? model->session : NULL;
}
