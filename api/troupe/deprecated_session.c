/* The older sessions, which name tensors by strings. One is a troupe_model. */
#include "api/tf/status.h"
#include "api/troupe/model.h"

static troupe_model *model_of(TF_DeprecatedSession *session) {
    return (troupe_model *)session;
}

TF_DeprecatedSession *TF_NewDeprecatedSession(const TF_SessionOptions *options, TF_Status *status) {
    return (TF_DeprecatedSession *)troupe_open(&(troupe_options){.session = options}, status);
}

void TF_CloseDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status) {
    TF_CloseSession(troupe_session(model_of(session)), status);
}

void TF_DeleteDeprecatedSession(TF_DeprecatedSession *session, TF_Status *status) {
    troupe_close(model_of(session));
    tr_report(status, NULL);
}

TF_DeviceList *TF_DeprecatedSessionListDevices(TF_DeprecatedSession *session, TF_Status *status) {
    return TF_SessionListDevices(troupe_session(model_of(session)), status);
}

void TF_ExtendGraph(TF_DeprecatedSession *session, const void *proto, size_t proto_len, TF_Status *status) {
    troupe_extend(model_of(session), &(TF_Buffer){proto, proto_len}, status);
}

typedef struct {
    const char **names;
    int count;
} name_list;

typedef struct {
    tr_arena arena;
    TF_Output *inputs, *outputs;
    const TF_Operation **targets;
} resolved;

static tr_status *find_outputs(TF_Graph *graph, name_list list, tr_arena *arena, TF_Output **out) {
    if (list.count < 0 || (list.count && !list.names)) return tr_invalid("a list of names is missing");
    *out = tr_arena_array(arena, (size_t)list.count, sizeof(TF_Output));
    for (int i = 0; i < list.count; i++) {
        tr_endpoint found;
        TR_TRY(tr_api_find_endpoint(graph, list.names[i], &found));
        if (found.inside) return tr_error(TR_NOT_FOUND, "the graph has no node '%s'", found.inside);
        (*out)[i] = (TF_Output){tr_api_operation(found.node), (int)found.index};
    }
    return NULL;
}

static tr_status *resolve(TF_DeprecatedSession *session, name_list inputs, name_list outputs,
                          name_list targets, resolved *out) {
    TR_TRY(tr_api_check_model(model_of(session)));
    TF_Graph *graph = model_of(session)->graph;
    TF_Output *nodes = NULL;
    TR_TRY(find_outputs(graph, inputs, &out->arena, &out->inputs));
    TR_TRY(find_outputs(graph, outputs, &out->arena, &out->outputs));
    TR_TRY(find_outputs(graph, targets, &out->arena, &nodes));
    out->targets = tr_arena_array(&out->arena, (size_t)targets.count, sizeof(TF_Operation *));
    for (int i = 0; i < targets.count; i++) out->targets[i] = nodes[i].oper;
    return NULL;
}

void TF_Run(TF_DeprecatedSession *session, const TF_Buffer *run_options, const char **input_names,
            TF_Tensor **inputs, int ninputs, const char **output_names, TF_Tensor **outputs, int noutputs,
            const char **target_oper_names, int ntargets, TF_Buffer *run_metadata, TF_Status *status) {
    resolved found = {0};
    for (int i = 0; outputs && i < noutputs; i++) outputs[i] = NULL;
    if (tr_report(status,
                  resolve(session, (name_list){input_names, ninputs}, (name_list){output_names, noutputs},
                          (name_list){target_oper_names, ntargets}, &found)))
        TF_SessionRun(model_of(session)->session, run_options, found.inputs, inputs, ninputs, found.outputs,
                      outputs, noutputs, found.targets, ntargets, run_metadata, status);
    tr_arena_free(&found.arena);
}

void TF_PRunSetup(TF_DeprecatedSession *session, const char **input_names, int ninputs,
                  const char **output_names, int noutputs, const char **target_oper_names, int ntargets,
                  const char **handle, TF_Status *status) {
    resolved found = {0};
    if (handle) *handle = NULL;
    if (tr_report(status,
                  resolve(session, (name_list){input_names, ninputs}, (name_list){output_names, noutputs},
                          (name_list){target_oper_names, ntargets}, &found)))
        TF_SessionPRunSetup(model_of(session)->session, found.inputs, ninputs, found.outputs, noutputs,
                            found.targets, ntargets, handle, status);
    tr_arena_free(&found.arena);
}

void TF_PRun(TF_DeprecatedSession *session, const char *handle, const char **input_names, TF_Tensor **inputs,
             int ninputs, const char **output_names, TF_Tensor **outputs, int noutputs,
             const char **target_oper_names, int ntargets, TF_Status *status) {
    resolved found = {0};
    for (int i = 0; outputs && i < noutputs; i++) outputs[i] = NULL;
    if (tr_report(status,
                  resolve(session, (name_list){input_names, ninputs}, (name_list){output_names, noutputs},
                          (name_list){target_oper_names, ntargets}, &found)))
        TF_SessionPRun(model_of(session)->session, handle, found.inputs, inputs, ninputs, found.outputs,
                       outputs, noutputs, found.targets, ntargets, status);
    tr_arena_free(&found.arena);
}
