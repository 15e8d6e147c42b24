/* Sessions whose graph is spread over workers without having been written for them. */
#include "actors/model/topology.h"
#include "api/tf/session.h"
#include "base/number.h"
#include "proto/message.h"

static bool names_workers(const TF_SessionOptions *options) {
    if (!options) return false;
    tr_arena arena = {0};
    Tensorflow__ConfigProto *config = NULL;
    tr_status *status = tr_message_unpack(&tensorflow__config_proto__descriptor,
                                          tr_text_bytes(&options->config), &arena, &config);
    const bool has_cluster = !status && config->cluster_def && config->cluster_def->n_job;
    tr_status_free(status);
    tr_arena_free(&arena);
    return has_cluster || options->target;
}

/* Of all replicas together. A program that has its own workers, or wants one thread, is left as it is. */
static tr_status *count_processes(const TF_SessionOptions *options, const troupe_options *how, int *out) {
    const char *variable = getenv("TROUPE_PROCESSES");
    int each = how->processes;
    if (!each && !how->cluster && variable && *variable && !how->seeded && !names_workers(options))
        TR_TRY(tr_status_wrap(tr_parse_number(tr_bytes_of(variable), TR_INT32, &each), "TROUPE_PROCESSES"));
    if (each < 0 || how->replicas < 0) return tr_invalid("a count of processes or replicas is negative");
    if (each && how->cluster) return tr_invalid("give either a count of processes or a cluster, not both");
    const int64_t all = how->replicas && !how->cluster ? how->replicas * tr_max(each, 1) : each;
    if (all > TR_MAX_LOCAL_WORKERS)
        return tr_invalid("the count of processes must be from 0 to %d, but is %" PRId64,
                          TR_MAX_LOCAL_WORKERS, all);
    *out = (int)all;
    if (!all && !how->cluster && how->split) return tr_invalid("a split needs processes or a cluster");
    if (!all && !how->cluster)
        return how->place && *how->place ? tr_invalid("placing nodes needs processes or a cluster") : NULL;
    if (names_workers(options)) return tr_invalid("the session's options name workers already");
    return how->seeded ? tr_invalid("a seeded run has one thread, so it cannot use workers") : NULL;
}

/* A SavedModel's weights are its own, and so are a replica's. But a bare graph shares a cluster's variables
 * and queues with whoever else runs it. */
static bool is_isolated(const troupe_options *how, const tr_model_files *files) {
    return (files && files->meta) || how->replicas > 1;
}

/* Shared state is its users' to restore, and steps that do not need a lost worker go on. */
static bool shares_state(TF_Graph *graph, const troupe_options *how, const tr_model_files *files) {
    if (!how->cluster || is_isolated(how, files) || (how->init && *how->init)) return false;
    const tr_nodes *nodes = &tr_api_graph_lock(graph)->nodes;
    bool has_state = !files; /* any nodes may follow */
    for (int id = 0; id < nodes->count; id++)
        has_state |= nodes->items[id]->op && tr_op_is_stateful(nodes->items[id]->op);
    tr_api_graph_unlock(graph);
    return has_state;
}

/* A ConfigProto that follows another overrides it. */
static tr_status *add_cluster(const char *cluster, bool isolated, TF_SessionOptions *options) {
    tr_arena arena = {0};
    Tensorflow__ConfigProto config = TENSORFLOW__CONFIG_PROTO__INIT;
    config.allow_soft_placement = true;
    config.isolate_session_state = isolated;
    tr_status *status = tr_parse_cluster(cluster, &arena, &config.cluster_def);
    if (!status) status = tr_message_pack(&config, &options->config);
    tr_arena_free(&arena);
    return status;
}

static tr_status *open_on_workers(TF_Graph *graph, const TF_SessionOptions *given, const troupe_options *how,
                                  const tr_model_files *files, const tr_local_workers *workers,
                                  TF_Session **out) {
    tr_split_wish *wish = NULL;
    TR_TRY(tr_split_wish_of((tr_split_options){how->place, how->signature, how->split}, files, &wish));
    wish->keeps_weights_whole = shares_state(graph, how, files);
    TF_SessionOptions options = given ? *given : (TF_SessionOptions){0};
    options.config = (tr_text){0};
    if (given) tr_text_add(&options.config, given->config.data, given->config.size);
    options.split = wish;
    options.has_access |= workers != NULL;
    options.replicas = wish->keeps_weights_whole ? 0 : (int)tr_max(how->replicas, 1);
    options.listener = (tr_model_listener){how->on_event, how->event_context};
    tr_status *status = add_cluster(workers ? tr_local_workers_addresses(workers) : how->cluster,
                                    is_isolated(how, files), &options);
    if (!status && workers) status = tr_access_from(tr_local_workers_key(workers), false, &options.access);
    if (!status) status = tr_api_session_new(graph, &options, out);
    tr_object_release(options.split);
    tr_text_free(&options.config);
    return status;
}

tr_status *tr_api_spread_session_new(TF_Graph *graph, const TF_SessionOptions *options,
                                     const troupe_options *how, const tr_model_files *files,
                                     TF_Session **out) {
    int processes = 0;
    TR_TRY(count_processes(options, how, &processes));
    if (!processes && !how->cluster) return tr_api_session_new(graph, options, out);
    tr_session_config config;
    TR_TRY(tr_session_config_of(options, &config));
    tr_local_workers *workers = NULL;
    if (processes)
        TR_TRY(tr_local_workers_start(processes, config.intra_op_threads, how->replicas > 1, &workers));
    tr_status *status = open_on_workers(graph, options, how, files, workers, out);
    if (status)
        tr_local_workers_end(workers);
    else
        (*out)->workers = workers;
    return status;
}
