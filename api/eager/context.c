#include "api/eager/context.h"

#include "api/eager/prepared_op.h"
#include "api/tf/function.h"
#include "api/tf/status.h"

struct TFE_ContextOptions {
    TF_SessionOptions *session;
    TFE_ContextDevicePlacementPolicy policy;
};

TFE_ContextOptions *TFE_NewContextOptions(void) {
    TFE_ContextOptions *options = tr_alloc(sizeof *options);
    *options = (TFE_ContextOptions){TF_NewSessionOptions(), TFE_DEVICE_PLACEMENT_SILENT};
    options->session->steps_bring_graphs = true;
    return options;
}

static bool has_options(const TFE_ContextOptions *options, TF_Status *status) {
    tr_report(status, options ? NULL : tr_invalid("the context's options are NULL"));
    return options != NULL;
}

void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t proto_len,
                                 TF_Status *status) {
    if (has_options(options, status)) TF_SetConfig(options->session, proto, proto_len, status);
}

/* An op is over when TFE_Execute returns, which is one of the orders that an asynchronous context allows. */
void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enable) {
    (void)options, (void)enable;
}

void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions *options,
                                                TFE_ContextDevicePlacementPolicy policy) {
    if (options) options->policy = policy;
}

void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
    if (options) TF_DeleteSessionOptions(options->session);
    free(options);
}

TFE_Context *TFE_NewContext(const TFE_ContextOptions *opts, TF_Status *status) {
    if (!has_options(opts, status)) return NULL;
    TF_Graph *empty = TF_NewGraph();
    TF_Session *session = TF_NewSession(empty, opts->session, status);
    TF_DeleteGraph(empty);
    if (!session) return NULL;
    return tr_memdup(&(TFE_Context){session, opts->policy, tr_graph_new()}, sizeof(TFE_Context));
}

void TFE_DeleteContext(TFE_Context *ctx) {
    if (!ctx) return;
    TF_DeleteSession(ctx->session, NULL);
    tr_forget_prepared_ops(ctx, false);
    tr_table_free(&ctx->prepared_ops);
    tr_table_free(&ctx->signatures);
    tr_arena_free(&ctx->arena);
    tr_graph_release(ctx->library);
    free(ctx);
}

bool tr_eager_has_context(const TFE_Context *ctx, TF_Status *status) {
    tr_report(status, ctx ? NULL : tr_invalid("the context is NULL"));
    return ctx != NULL;
}

TF_DeviceList *TFE_ContextListDevices(TFE_Context *ctx, TF_Status *status) {
    return tr_eager_has_context(ctx, status) ? TF_SessionListDevices(ctx->session, status) : NULL;
}

void TFE_ContextClearCaches(TFE_Context *ctx) {
    if (!ctx) return;
    tr_eager_lock(ctx);
    tr_forget_prepared_ops(ctx, false);
    ctx->epoch++;
    tr_eager_unlock(ctx);
}

/* ---- Placement policies are only remembered: the devices share one memory, so nothing is copied ---- */

static _Thread_local struct {
    bool is_set;
    uint64_t session;
    TFE_ContextDevicePlacementPolicy policy;
} own_policy;

void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context *ctx,
                                                    TFE_ContextDevicePlacementPolicy policy) {
    if (!ctx) return;
    own_policy.is_set = true;
    own_policy.session = ctx->session->env->options.session;
    own_policy.policy = policy;
}

TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context *ctx) {
    if (!ctx) return TFE_DEVICE_PLACEMENT_SILENT;
    return own_policy.is_set && own_policy.session == ctx->session->env->options.session ? own_policy.policy
                                                                                         : ctx->policy;
}

/* ---- Functions ---- */

static tr_status *add_function(TFE_Context *ctx, const tr_function *function) {
    tr_eager_lock(ctx);
    const int count = ctx->library->functions.count;
    tr_status *status = tr_api_copy_function(ctx->library, function);
    if (ctx->library->functions.count != count) tr_forget_prepared_ops(ctx, true);
    tr_eager_unlock(ctx);
    return status;
}

void TFE_ContextAddFunction(TFE_Context *ctx, TF_Function *function, TF_Status *status) {
    if (tr_eager_has_context(ctx, status))
        tr_report(status,
                  function ? add_function(ctx, function->function) : tr_invalid("the function is NULL"));
}

void TFE_ContextAddFunctionDef(TFE_Context *ctx, const char *serialized_function_def, size_t size,
                               TF_Status *status) {
    TF_Function *function = TF_FunctionImportFunctionDef(serialized_function_def, size, status);
    if (function) TFE_ContextAddFunction(ctx, function, status);
    TF_DeleteFunction(function);
}

/* An arena frees nothing singly, so the library is copied once most of it is waste. */
static tr_status *remove_function(TFE_Context *ctx, const char *name) {
    tr_table *functions = &ctx->library->functions;
    if (!tr_table_remove(functions, tr_bytes_of(name)))
        return tr_invalid("the context has no function '%s' to remove", name);
    tr_forget_prepared_ops(ctx, true);
    if (++ctx->removed_functions <= functions->count) return NULL;
    tr_graph *compact = tr_graph_new();
    tr_status *status = NULL;
    for (int i = 0; i < functions->count && !status; i++)
        status = tr_api_copy_function(compact, functions->entries[i].value);
    tr_graph_release(status ? compact : ctx->library);
    if (!status) ctx->library = compact;
    ctx->removed_functions = 0;
    return status;
}

void TFE_ContextRemoveFunction(TFE_Context *ctx, const char *name, TF_Status *status) {
    if (!tr_eager_has_context(ctx, status)) return;
    tr_eager_lock(ctx);
    tr_report(status, remove_function(ctx, name ? name : ""));
    tr_eager_unlock(ctx);
}

unsigned char TFE_ContextHasFunction(TFE_Context *ctx, const char *name) {
    if (!ctx || !name) return false;
    tr_eager_lock(ctx);
    const bool found = tr_function_find(ctx->library, name) != NULL;
    tr_eager_unlock(ctx);
    return found;
}

static tr_status *find_signature(TFE_Context *ctx, const char *name, tr_arena *arena,
                                 const tr_signature **out) {
    *out = tr_table_find(&ctx->signatures, name);
    if (*out) return NULL;
    const tr_function *function = tr_function_find(ctx->library, name);
    if (function) return tr_function_signature(function, arena, out);
    const tr_op *op = tr_op_find(name);
    if (!op) return tr_api_unknown_op(TR_NOT_FOUND, name);
    TR_TRY(tr_signature_parse(op, &ctx->arena, out));
    tr_table_put(&ctx->signatures, tr_bytes_of(op->name), (void *)*out);
    return NULL;
}

tr_status *tr_eager_signature(TFE_Context *ctx, const char *name, tr_arena *arena, const tr_signature **out) {
    tr_eager_lock(ctx);
    tr_status *status = find_signature(ctx, name, arena, out);
    tr_eager_unlock(ctx);
    return status;
}

void TFE_ContextSetLogDevicePlacement(TFE_Context *ctx, unsigned char enable, TF_Status *status) {
    if (tr_eager_has_context(ctx, status)) ctx->logs_placement = enable;
}

/* ---- What only sessions have ---- */

void TFE_ContextSetServerDef(TFE_Context *ctx, int keep_alive_secs, const void *proto, size_t proto_len,
                             TF_Status *status) {
    (void)ctx, (void)keep_alive_secs, (void)proto, (void)proto_len;
    tr_report(status, tr_error(TR_UNIMPLEMENTED, "eager ops run only in this process; to use workers, open a "
                                                 "session with TF_SetTarget or a cluster_def"));
}

void TFE_ContextEnableRunMetadata(TFE_Context *ctx) {
    (void)ctx;
}

void TFE_ContextDisableRunMetadata(TFE_Context *ctx) {
    (void)ctx;
}

void TFE_ContextExportRunMetadata(TFE_Context *ctx, TF_Buffer *buf, TF_Status *status) {
    (void)ctx, (void)buf;
    tr_report(status, tr_error(TR_UNIMPLEMENTED, "eager ops gather no RunMetadata; call the function from a "
                                                 "graph, and give TF_SessionRun a trace_level"));
}

/* Each op is a step of its own, which frees its temporary resources as it ends. */

void TFE_ContextStartStep(TFE_Context *ctx) {
    (void)ctx;
}

void TFE_ContextEndStep(TFE_Context *ctx) {
    (void)ctx;
}
