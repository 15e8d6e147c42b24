/* ConfigProto and RunOptions. */
#include "api/buffer.h"
#include "api/session.h"
#include "api/status.h"
#include "proto/message.h"
#include "proto/schema/config.pb-c.h"

TF_SessionOptions *TF_NewSessionOptions(void) {
    return tr_alloc(sizeof(TF_SessionOptions));
}

void TF_DeleteSessionOptions(TF_SessionOptions *options) {
    if (!options) return;
    tr_text_free(&options->config);
    free(options->target);
    free(options);
}

void TF_SetTarget(TF_SessionOptions *options, const char *target) {
    if (!options) return;
    free(options->target);
    options->target = target && *target ? tr_strdup(target) : NULL;
}

static tr_status *unpack_config(tr_bytes bytes, tr_arena *arena, Tensorflow__ConfigProto **out) {
    return tr_status_wrap(tr_message_unpack(&tensorflow__config_proto__descriptor, bytes, arena, out),
                          "reading a ConfigProto");
}

static tr_status *set_config(TF_SessionOptions *options, tr_bytes bytes) {
    if (!options || (bytes.size && !bytes.data)) return tr_invalid("the options or the config are NULL");
    tr_arena arena = {0};
    Tensorflow__ConfigProto *config = NULL;
    tr_status *status = unpack_config(bytes, &arena, &config);
    tr_arena_free(&arena);
    if (status) return status;
    options->config.size = 0;
    tr_text_add(&options->config, bytes.data, bytes.size);
    return NULL;
}

void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t proto_len, TF_Status *status) {
    tr_report(status, set_config(options, (tr_bytes){proto, proto_len}));
}

static void read_graph_options(const Tensorflow__GraphOptions *graph, tr_session_config *out) {
    const Tensorflow__OptimizerOptions *optimizer = graph->optimizer_options;
    out->planner.place_pruned_graph = graph->place_pruned_graph;
    if (!optimizer || optimizer->opt_level != TENSORFLOW__OPTIMIZER_OPTIONS__LEVEL__L0) return;
    out->passes.fold_constants = optimizer->do_constant_folding;
    out->passes.merge_twins = optimizer->do_common_subexpression_elimination;
    out->passes.keep_calls = !optimizer->do_function_inlining;
    out->passes.fuse = false;
}

static void read_config(const Tensorflow__ConfigProto *config, tr_session_config *out) {
    *out = (tr_session_config){.cpu_count = 1,
                               .intra_op_threads = config->intra_op_parallelism_threads,
                               .caller_runs_all = config->inter_op_parallelism_threads < 0,
                               .timeout_ms = config->operation_timeout_in_ms,
                               .passes = {.soft_placement = config->allow_soft_placement,
                                          .fold_constants = true,
                                          .merge_twins = true,
                                          .fuse = true},
                               .planner = {.log_placement = config->log_device_placement}};
    for (size_t i = 0; i < config->n_device_count; i++)
        if (tr_streq(config->device_count[i]->key, "CPU")) out->cpu_count = config->device_count[i]->value;
    if (config->graph_options) read_graph_options(config->graph_options, out);
}

tr_status *tr_session_config_of(const TF_SessionOptions *options, tr_session_config *out) {
    tr_arena arena = {0};
    Tensorflow__ConfigProto *config = NULL;
    tr_status *status =
        unpack_config(options ? tr_text_bytes(&options->config) : tr_bytes_of(""), &arena, &config);
    if (!status) read_config(config, out);
    if (options) out->passes.override = options->override;
    tr_arena_free(&arena);
    return status;
}

tr_status *tr_apply_run_options(const TF_Buffer *run_options, tr_run *run) {
    if (!run_options) return NULL;
    tr_arena arena = {0};
    Tensorflow__RunOptions *options = NULL;
    tr_status *status = tr_message_unpack(&tensorflow__run_options__descriptor, tr_buffer_bytes(run_options),
                                          &arena, &options);
    if (!status) run->timeout_ms = options->timeout_in_ms;
    tr_arena_free(&arena);
    return tr_status_wrap(status, "reading a RunOptions");
}
