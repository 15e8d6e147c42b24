#include "api/tf/run_options.h"

#include "proto/message.h"

static tr_status *choose_pool(const TF_Session *session, int index, tr_run *run) {
    const int count = (int)tr_max(session->pools.count, 1);
    if (index < -1 || index >= count)
        return tr_invalid("inter_op_thread_pool must be from -1 to %d, but is %d", count - 1, index);
    run->caller_runs_all = index < 0;
    run->pool = index >= 0 && session->pools.count ? session->pools.items[index] : NULL;
    return NULL;
}

static tr_status *add_watches(const TF_Session *session, const Tensorflow__DebugOptions *debug,
                              tr_arena *arena, tr_interest *interest) {
    if (!debug || !debug->n_debug_tensor_watch_opts) return NULL;
    TR_TRY(tr_check_watches(session, debug));
    tr_watch *watches = tr_arena_array(arena, debug->n_debug_tensor_watch_opts, sizeof *watches);
    for (size_t i = 0; i < debug->n_debug_tensor_watch_opts; i++)
        watches[i] = (tr_watch){debug->debug_tensor_watch_opts[i]->node_name,
                                debug->debug_tensor_watch_opts[i]->output_slot};
    interest->watches = watches;
    interest->watch_count = (int)debug->n_debug_tensor_watch_opts;
    return NULL;
}

tr_status *tr_apply_run_options(const TF_Session *session, tr_bytes run_options, tr_run *run,
                                tr_run_extras *extras) {
    Tensorflow__RunOptions *options = NULL;
    TR_TRY(tr_status_wrap(
        tr_message_unpack(&tensorflow__run_options__descriptor, run_options, &extras->arena, &options),
        "reading a RunOptions"));
    extras->options = options;
    if (options->timeout_in_ms > 0) run->timeout_ms = options->timeout_in_ms;
    if (options->experimental) run->collective_key = options->experimental->collective_graph_key;
    TR_TRY(choose_pool(session, options->inter_op_thread_pool, run));
    tr_interest interest = {.timing = options->trace_level != TENSORFLOW__RUN_OPTIONS__TRACE_LEVEL__NO_TRACE};
    TR_TRY(add_watches(session, options->debug_options, &extras->arena, &interest));
    run->key->exact = interest.watch_count > 0;
    if (interest.timing || interest.watch_count || options->output_partition_graphs)
        run->observation = tr_observation_new(interest);
    return NULL;
}
