#include "cli/serve/settings.h"

#include "api/tf/status.h"
#include "base/limits.h"
#include "base/tuning.h"
#include "cli/flags/cluster.h"
#include "cli/serve/log.h"
#include "cli/serve/models/config.h"
#include "mailbox/scheduler.h"
#include "proto/schema/config.pb-c.h"

enum {
    TIMEOUT_SECONDS = 30,
    RETRY_SECONDS = 60,
    RETRIES = 5,
};

static int64_t given_or(int64_t flag, int64_t otherwise) {
    return flag >= 0 ? flag : otherwise;
}

static int64_t wrapped_or(const Google__Protobuf__Int64Value *wrapper, int64_t otherwise) {
    return wrapper ? wrapper->value : otherwise;
}

tr_status *tr_read_batching(const char *path, tr_arena *arena, troupe_batching *out) {
    Tensorflow__Serving__BatchingParameters *file;
    TR_TRY(tr_read_text_message(&tensorflow__serving__batching_parameters__descriptor, path, arena, &file));
    const bool splits = file->enable_large_batch_splitting && file->enable_large_batch_splitting->value;
    const int64_t largest = wrapped_or(file->max_batch_size, 0);
    const int64_t wait_us = wrapped_or(file->batch_timeout_micros, -1);
    *out = (troupe_batching){
        .max_batch_size = splits ? wrapped_or(file->max_execution_batch_size, largest) : largest,
        .timeout_us = wait_us > 0    ? wait_us
                      : wait_us == 0 ? -1
                                     : 0,
        .max_enqueued_batches = wrapped_or(file->max_enqueued_batches, 0),
        .concurrency = wrapped_or(file->num_batch_threads, 0),
        .allowed_batch_sizes = file->allowed_batch_sizes,
        .allowed_batch_size_count = (int)file->n_allowed_batch_sizes,
        .pad_variable_length_inputs = file->pad_variable_length_inputs,
    };
    TF_Status *status = TF_NewStatus();
    troupe_check_batching(out, status);
    return tr_status_wrap(tr_outcome_of(status), "in '%s'", path);
}

static tr_status *read_metrics_path(const char *path, tr_arena *arena, const char **out) {
    Tensorflow__Serving__MonitoringConfig *file;
    TR_TRY(tr_read_text_message(&tensorflow__serving__monitoring_config__descriptor, path, arena, &file));
    if (file->prometheus_config && *file->prometheus_config->path) *out = file->prometheus_config->path;
    return NULL;
}

static void delete_session_options(void *options) {
    TF_DeleteSessionOptions(options);
}

/* A ConfigProto, if any flag needs one. */
static tr_status *configure_session(const tr_serve_options *flags, tr_arena *arena, troupe_options *how) {
    const int64_t steps = flags->tensorflow_inter_op_parallelism > 0 ? flags->tensorflow_inter_op_parallelism
                                                                     : flags->tensorflow_session_parallelism;
    const char *path = flags->tensorflow_session_config_file;
    if (steps <= 0 && !tr_is_given(path)) return NULL;
    const ProtobufCMessageDescriptor *type = &tensorflow__config_proto__descriptor;
    Tensorflow__ConfigProto *config = tr_message_new(type, arena);
    if (tr_is_given(path)) TR_TRY(tr_read_lenient_text_message(type, path, arena, &config));
    if (steps > 0) config->inter_op_parallelism_threads = (int32_t)steps;
    config->allow_soft_placement = true;
    tr_text packed = {0};
    TR_TRY(tr_message_pack(config, &packed));
    TF_SessionOptions *session = TF_NewSessionOptions();
    tr_arena_on_free(arena, delete_session_options, session);
    how->session = session;
    TF_Status *status = TF_NewStatus();
    TF_SetConfig(session, packed.data, packed.size, status);
    tr_text_free(&packed);
    return tr_outcome_of(status);
}

static tr_status *choose_how_to_load(tr_invocation *invocation, troupe_options *how) {
    const tr_options *options = &invocation->options;
    const tr_serve_options *flags = &options->serve;
    *how = (troupe_options){
        .tags = options->tags, .threads = (int)tr_max(options->threads, 0), .precision = options->precision};
    TR_TRY(tr_choose_workers(invocation, how));
    const char **inits = tr_arena_array(&invocation->arena, (size_t)options->inits.count + 1, sizeof *inits);
    for (int i = 0; i < options->inits.count; i++) inits[i] = options->inits.items[i];
    how->init = inits;
    if (!tr_is_given(how->tags)) how->tags = NULL;
    if (!how->threads) how->threads = (int)tr_max(flags->tensorflow_intra_op_parallelism, 0);
    if (!how->threads) how->threads = (int)tr_max(flags->tensorflow_session_parallelism, 0);
    if (!how->precision && tr_is_given(flags->mixed_precision)) how->precision = flags->mixed_precision;
    return configure_session(flags, &invocation->arena, how);
}

/* To go on without the encryption that was asked for would be no small difference. */
static tr_status *name_what_cannot_apply(const tr_options *options) {
    const tr_serve_options *flags = &options->serve;
    if (tr_is_given(flags->ssl_config_file) || flags->use_alts_credentials > 0)
        return tr_invalid(
            "%s cannot apply, as serve does not encrypt: put a proxy in front, and drop the flag",
            flags->use_alts_credentials > 0 ? "--use_alts_credentials" : "--ssl_config_file");
    for (int i = 0; i < options->ignored.count; i++)
        tr_serve_log("%s does not apply to Troupe, and is ignored", options->ignored.items[i]);
    if (tr_is_given(flags->batching_parameters_file) && flags->enable_batching <= 0)
        return tr_invalid("--batching_parameters_file needs --enable_batching");
    return NULL;
}

static void choose_times(const tr_options *options, tr_serve_settings *out) {
    const tr_serve_options *flags = &options->serve;
    out->grpc_timeout = options->timeout >= 0 ? options->timeout : TIMEOUT_SECONDS;
    out->rest_timeout =
        flags->rest_api_timeout_in_ms >= 0 ? (double)flags->rest_api_timeout_in_ms / 1e3 : out->grpc_timeout;
    out->version_poll = flags->file_system_poll_wait_seconds >= 0 ? flags->file_system_poll_wait_seconds : 1;
    out->config_poll = !tr_is_given(flags->model_config_file) ? out->version_poll
                       : flags->model_config_file_poll_wait_seconds > 0
                           ? flags->model_config_file_poll_wait_seconds
                           : 0;
    out->retries = given_or(flags->max_num_load_retries, RETRIES);
    out->retry_seconds = flags->load_retry_interval_micros == -1
                             ? RETRY_SECONDS
                             : (double)flags->load_retry_interval_micros / 1e6;
}

tr_status *tr_serve_settings_read(tr_invocation *invocation, tr_serve_settings *out) {
    const tr_options *options = &invocation->options;
    const tr_serve_options *flags = &options->serve;
    *out = (tr_serve_settings){
        options,
        .is_batching = flags->enable_batching > 0,
        .most_body_bytes = (size_t)given_or(flags->max_body, TR_MAX_REQUEST_BYTES >> 20) << 20,
        .request_memory = (size_t)given_or(flags->request_memory, TR_MAX_HELD_REQUEST_BYTES >> 20) << 20,
        .most_requests = (int)given_or(flags->max_requests, TR_MAX_SERVED_REQUESTS),
        .metrics_path = "/monitoring/prometheus/metrics",
    };
    const int64_t cores = tr_core_count();
    out->most_running = out->is_batching
                            ? out->most_requests /* they wait in the batcher */
                            : (int)tr_min(tr_max(TR_SERVED_STEPS_A_CORE * cores, TR_FEWEST_SERVED_STEPS),
                                          TR_MOST_SERVED_STEPS);
    choose_times(options, out);
    TR_TRY(name_what_cannot_apply(options));
    if (tr_is_given(flags->batching_parameters_file))
        TR_TRY(tr_read_batching(flags->batching_parameters_file, &invocation->arena, &out->batching));
    if (tr_is_given(flags->monitoring_config_file))
        TR_TRY(read_metrics_path(flags->monitoring_config_file, &invocation->arena, &out->metrics_path));
    return choose_how_to_load(invocation, &out->load);
}
