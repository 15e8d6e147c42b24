/* Session options, and the ConfigProto in them. */
#include "api/tf/cluster.h"
#include "api/tf/session.h"
#include "api/tf/status.h"
#include "mailbox/scheduler.h"
#include "proto/message.h"
#include "proto/schema/config.pb-c.h"

TF_SessionOptions *TF_NewSessionOptions(void) {
    return tr_alloc(sizeof(TF_SessionOptions));
}

void TF_DeleteSessionOptions(TF_SessionOptions *options) {
    if (!options) return;
    tr_text_free(&options->config);
    free(options->target);
    free(options->precision);
    for (int i = 0; i < options->pins.count; i++) {
        free((char *)options->pins.items[i].node);
        free((char *)options->pins.items[i].device);
    }
    tr_vec_free(&options->pins);
    free(options);
}

TF_SessionOptions *tr_session_options_copy(const TF_SessionOptions *options) {
    TF_SessionOptions *copy = TF_NewSessionOptions();
    if (!options) return copy;
    *copy = *options;
    copy->config = (tr_text){0};
    copy->target = NULL;
    copy->precision = options->precision ? tr_strdup(options->precision) : NULL;
    memset(&copy->pins, 0, sizeof copy->pins);
    tr_text_add(&copy->config, options->config.data, options->config.size);
    TF_SetTarget(copy, options->target);
    for (int i = 0; i < options->pins.count; i++)
        troupe_set_placement(copy, options->pins.items[i].node, options->pins.items[i].device);
    return copy;
}

void troupe_set_placement(TF_SessionOptions *options, const char *node, const char *device) {
    if (options && node && device)
        tr_vec_push(&options->pins, (tr_pin_request){tr_strdup(node), tr_strdup(device)});
}

void troupe_set_debug_callback(TF_SessionOptions *options, troupe_debug_callback *callback, void *context) {
    if (options) options->debugger = (tr_debugger){callback, context};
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
    out->cost_every = graph->build_cost_model;
    out->cost_after = tr_max(graph->build_cost_model_after, 0);
    const Tensorflow__RewriterConfig *rewriter = graph->rewrite_options;
    if (rewriter &&
        (rewriter->disable_meta_optimizer || rewriter->remapping == TENSORFLOW__REWRITER_CONFIG__TOGGLE__OFF))
        out->passes.fuse = false;
    if (!optimizer || optimizer->opt_level != TENSORFLOW__OPTIMIZER_OPTIONS__LEVEL__L0) return;
    out->passes.fold_constants = optimizer->do_constant_folding;
    out->passes.cse = optimizer->do_common_subexpression_elimination;
    out->passes.keep_calls = !optimizer->do_function_inlining;
    out->passes.fuse = false;
}

static int inter_op_threads(const Tensorflow__ConfigProto *config) {
    return config->inter_op_parallelism_threads ? config->inter_op_parallelism_threads
                                                : tr_default_inter_op_threads();
}

static void read_config(const Tensorflow__ConfigProto *config, tr_session_config *out) {
    *out =
        (tr_session_config){.cpu_count = tr_api_cpu_count(config),
                            .intra_op_threads = config->intra_op_parallelism_threads,
                            .caller_runs_all = inter_op_threads(config) < 0 || inter_op_threads(config) == 1,
                            .timeout_ms = config->operation_timeout_in_ms,
                            .passes = {.soft_placement = config->allow_soft_placement,
                                       .fold_constants = true,
                                       .cse = true,
                                       .fuse = true},
                            .planner = {.log_placement = config->log_device_placement}};
    if (config->graph_options) read_graph_options(config->graph_options, out);
}

static tr_status *read_precision(const TF_SessionOptions *options, tr_dtype *out) {
    const bool is_given = options && options->precision;
    const char *name = is_given ? options->precision : getenv("TROUPE_PRECISION");
    if (!name || !*name || tr_streq(name, "float32")) return NULL;
    *out = tr_dtype_named(name);
    if (*out == TR_BFLOAT16 || *out == TR_INT8) return NULL;
    return tr_invalid("%s must be float32, bfloat16 or int8, not '%s'",
                      is_given ? "the precision" : "TROUPE_PRECISION", name);
}

tr_status *tr_session_config_of(const TF_SessionOptions *options, tr_session_config *out) {
    tr_arena arena = {0};
    Tensorflow__ConfigProto *config = NULL;
    tr_status *status =
        unpack_config(options ? tr_text_bytes(&options->config) : tr_bytes_of(""), &arena, &config);
    if (!status) read_config(config, out);
    if (!status) status = read_precision(options, &out->passes.precision);
    if (options) {
        out->passes.override = options->override;
        out->planner.steps_bring_graphs = options->steps_bring_graphs;
        out->planner.split = options->split;
        out->planner.pins = options->pins.items;
        out->planner.pin_count = options->pins.count;
    }
    tr_arena_free(&arena);
    return status;
}

static tr_status *add_pool(const Tensorflow__ConfigProto *config,
                           const Tensorflow__ThreadPoolOptionProto *wanted, tr_scheduler *scheduler,
                           tr_pools *out) {
    int threads = wanted->num_threads ? wanted->num_threads : inter_op_threads(config);
    if (wanted->num_threads < 0 || threads > TR_MAX_THREADS)
        return tr_invalid("a pool has from 1 to %d threads, not %d", TR_MAX_THREADS, threads);
    if (threads <= 0) threads = tr_core_count();
    tr_pool *pool = NULL;
    if (*wanted->global_name)
        TR_TRY(tr_pool_named(scheduler, wanted->global_name, threads, &pool));
    else
        pool = tr_pool_new(scheduler, "troupe-session", threads);
    tr_vec_push(out, pool);
    return NULL;
}

tr_status *tr_open_pools(const TF_SessionOptions *options, tr_scheduler *scheduler, tr_pools *out) {
    if (!options) return NULL;
    tr_arena arena = {0};
    Tensorflow__ConfigProto *config = NULL;
    tr_status *status = unpack_config(tr_text_bytes(&options->config), &arena, &config);
    for (size_t i = 0; !status && i < config->n_session_inter_op_thread_pool; i++)
        status = add_pool(config, config->session_inter_op_thread_pool[i], scheduler, out);
    if (!status && !out->count && config->use_per_session_threads)
        status = add_pool(config, tr_message_new(&tensorflow__thread_pool_option_proto__descriptor, &arena),
                          scheduler, out);
    tr_arena_free(&arena);
    return status;
}
