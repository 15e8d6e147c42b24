/* Function runtimes and their handles. */
#include "api/troupe/runtime.h"

#include "actors/exchange/exchange.h"
#include "actors/functions/handles.h"
#include "api/tf/buffer.h"
#include "api/tf/status.h"
#include "graph/ir/attr_value.h"
#include "mailbox/scheduler.h"

static tr_status *open_runtime(const tr_graph *library, const TF_SessionOptions *options, int pool_threads,
                               troupe_runtime **out) {
    troupe_runtime self = {.pool_threads = pool_threads};
    TF_Graph *empty = TF_NewGraph();
    tr_status *status = tr_api_session_new(empty, options, &self.session);
    TF_DeleteGraph(empty);
    TR_TRY(status);
    self.options = tr_session_options_copy(options);
    self.library = tr_graph_retain(library);
    if (pool_threads > 0) self.pool = tr_pool_new(self.session->scheduler, "troupe-function", pool_threads);
    tr_ctx *ctx = tr_enter(self.session->scheduler);
    self.handles = tr_handles_spawn(ctx, self.session->env, library);
    self.exchange = tr_exchange_spawn(ctx, self.session->env);
    tr_leave(ctx);
    *out = tr_memdup(&self, sizeof self);
    return NULL;
}

troupe_runtime *troupe_runtime_new(TF_Graph *library, const TF_SessionOptions *options, int pool_threads,
                                   TF_Status *status) {
    if (!tr_report(status, library ? NULL : tr_invalid("the graph is NULL"))) return NULL;
    troupe_runtime *runtime = NULL;
    tr_graph *snapshot = tr_api_graph_snapshot(library);
    tr_report(status, open_runtime(snapshot, options, pool_threads, &runtime));
    tr_graph_release(snapshot);
    return runtime;
}

static tr_status *check_runtime(const troupe_runtime *runtime) {
    return runtime ? NULL : tr_invalid("the runtime is NULL");
}

troupe_runtime *troupe_runtime_clone(const troupe_runtime *runtime, TF_Status *status) {
    troupe_runtime *clone = NULL;
    if (tr_report(status, check_runtime(runtime)))
        tr_report(status, open_runtime(runtime->library, runtime->options, runtime->pool_threads, &clone));
    return clone;
}

void troupe_runtime_delete(troupe_runtime *runtime) {
    if (!runtime || tr_scheduler_is_lost(runtime->session->scheduler)) return;
    tr_post_stop(runtime->session->scheduler, runtime->exchange);
    tr_msg_free(
        tr_api_exchange(runtime->session, runtime->handles, tr_msg_new(&tr_end_handles_type, 0, 0), NULL));
    tr_pool_release(runtime->pool);
    tr_graph_release(runtime->library);
    TF_DeleteSessionOptions(runtime->options);
    TF_DeleteSession(runtime->session, NULL);
    free(runtime);
}

TF_DeviceList *troupe_runtime_devices(const troupe_runtime *runtime, TF_Status *status) {
    return TF_SessionListDevices(runtime ? runtime->session : NULL, status);
}

/* Takes the request, and copies the answer's numbers to `out`. */
static tr_status *ask(const troupe_runtime *runtime, tr_handle_request *request, tr_handle_request *out) {
    request = tr_api_exchange(runtime->session, runtime->handles, request, &request->request.asker);
    *out = (tr_handle_request){.device = request->device, .handle = request->handle, .local = request->local};
    tr_status *status = tr_status_copy(request->request.status);
    tr_msg_free(request);
    return status;
}

static tr_status *name_function(const troupe_runtime *runtime, const char *name, const TF_Buffer *attrs,
                                const char *device, tr_handle_request *request) {
    TR_TRY(check_runtime(runtime));
    TR_TRY(tr_api_check_process(runtime->session));
    if (!name) return tr_invalid("the function's name is NULL");
    request->device = TR_NO_DEVICE;
    if (device && *device)
        TR_TRY(tr_device_set_find(runtime->session->env->options.devices, device, &request->device));
    tr_arena *arena = &request->arena;
    Tensorflow__NameAttrList *list = NULL;
    TR_TRY(tr_message_unpack(&tensorflow__name_attr_list__descriptor, tr_buffer_bytes(attrs), arena, &list));
    tr_func *func = tr_arena_alloc(arena, sizeof *func);
    func->name = tr_arena_strdup(arena, name);
    TR_TRY(tr_attrs_decode(list->attr, list->n_attr, arena, &func->attrs));
    request->callee = tr_callee_new(arena, func, false);
    return NULL;
}

troupe_handle troupe_instantiate(troupe_runtime *runtime, const char *name, const TF_Buffer *attrs,
                                 const char *device, TF_Status *status) {
    tr_handle_request *request = tr_msg_new(&tr_open_handle_type, 0, 0), answer = {0};
    if (tr_report(status, name_function(runtime, name, attrs, device, request)))
        tr_report(status, ask(runtime, request, &answer));
    else
        tr_msg_free(request);
    return answer.handle;
}

static tr_status *ask_about(const troupe_runtime *runtime, const tr_msg_type *type, troupe_handle handle,
                            tr_handle_request *out) {
    TR_TRY(check_runtime(runtime));
    TR_TRY(tr_api_check_process(runtime->session));
    tr_handle_request *request = tr_msg_new(type, 0, 0);
    request->handle = handle;
    return ask(runtime, request, out);
}

void troupe_release(troupe_runtime *runtime, troupe_handle handle, TF_Status *status) {
    tr_handle_request answer;
    tr_report(status, ask_about(runtime, &tr_release_handle_type, handle, &answer));
}

const char *troupe_handle_device(troupe_runtime *runtime, troupe_handle handle, uint64_t *local,
                                 TF_Status *status) {
    tr_handle_request answer;
    if (!tr_report(status, ask_about(runtime, &tr_find_handle_type, handle, &answer))) return NULL;
    if (local) *local = answer.local;
    return answer.device == TR_NO_DEVICE
               ? ""
               : runtime->session->env->options.devices->entries[answer.device].name;
}
