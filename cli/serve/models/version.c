#include "cli/serve/models/version.h"

#include "api/tf/status.h"
#include "cli/serve/grpc/grpc.h"
#include "cli/serve/log.h"
#include "proto/file.h"
#include "proto/tfrecord.h"

#include <fts.h>
#include <inttypes.h>
#include <sys/stat.h>

/* NULL for a bare GraphDef, which has no other files. */
static char *path_beside(const char *file, const char *name, tr_arena *arena) {
    if (!tr_starts_with(tr_path_name(file), "saved_model.pb")) return NULL;
    return tr_arena_format(arena, "%s/%s", tr_path_folder(file, arena), name);
}

uint64_t tr_model_fingerprint(const char *file) {
    tr_arena arena = {0};
    char *roots[] = {(char *)file, path_beside(file, "variables", &arena),
                     path_beside(file, "assets", &arena), path_beside(file, "assets.extra", &arena), NULL};
    FTS *walk = fts_open(roots, FTS_LOGICAL | FTS_NOCHDIR, NULL);
    uint64_t sum = 0;
    for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
        if (entry->fts_info != FTS_F) continue;
        const struct stat *about = entry->fts_statp;
        const uint64_t facts[] = {tr_hash(tr_bytes_of(entry->fts_path)), (uint64_t)about->st_size,
                                  about->st_mode, (uint64_t)about->st_mtim.tv_sec,
                                  (uint64_t)about->st_mtim.tv_nsec};
        sum += tr_hash((tr_bytes){(const char *)facts, sizeof facts});
    }
    if (walk) fts_close(walk);
    tr_arena_free(&arena);
    return sum;
}

/* ---- Warm-up ---- */

static tr_status *replay(tr_version *self, tr_bytes record, tr_arena *arena) {
    tr_server *server = self->owner->server;
    Tensorflow__Serving__PredictionLog *log;
    TR_TRY(tr_message_unpack(&tensorflow__serving__prediction_log__descriptor, record, arena, &log));
    const Tensorflow__Serving__PredictionLog__Call *calls[] = {log->predict_log, log->classify_log,
                                                               log->regress_log, log->multi_inference_log};
    const tr_method *methods[] = {&tr_grpc_predict, &tr_grpc_classify, &tr_grpc_regress,
                                  &tr_grpc_multi_inference};
    size_t kind = 0;
    while (kind < TR_COUNT(calls) && !calls[kind]) kind++;
    if (kind == TR_COUNT(calls))
        return tr_error(TR_UNIMPLEMENTED, "it is no log of Predict, Classify, Regress or MultiInference");
    tr_status *err = NULL;
    for (int64_t i = tr_max(server->settings.options->serve.num_request_iterations_for_warmup, 1);
         i > 0 && !err; i--) {
        tr_text answer;
        err = tr_query_run_now(server, methods[kind], self, tr_binary_bytes(calls[kind]->request), &answer);
        tr_text_free(&answer);
    }
    return err;
}

static tr_status *replay_all(tr_version *self, tr_stream *stream) {
    for (int count = 1;; count++) {
        tr_bytes record;
        TR_TRY(tr_record_read(stream, &record));
        if (!record.data) return NULL;
        if (count > TR_MAX_WARMUP_REQUESTS)
            return tr_invalid("there are more than %d warm-up requests", TR_MAX_WARMUP_REQUESTS);
        tr_arena arena = {0};
        tr_status *err = replay(self, record, &arena);
        tr_arena_free(&arena);
        TR_TRY(tr_status_wrap(err, "warm-up request %d", count));
    }
}

static tr_status *warm_up(tr_version *self, tr_arena *arena) {
    const char *path = path_beside(self->file, "assets.extra/tf_serving_warmup_requests", arena);
    if (!path || !tr_path_exists(path)) return NULL;
    tr_stream *stream;
    TR_TRY(tr_stream_open(path, TR_UNCOMPRESSED, &stream));
    tr_status *err = replay_all(self, stream);
    tr_stream_close(stream);
    return err;
}

/* ---- Loading ---- */

static void log_event(void *context, const char *event) {
    const tr_version *self = context;
    tr_serve_log("'%s' version %" PRId64 ": %s", self->owner->name, self->number, event);
}

static tr_status *check_signature(const tr_version *self, const char *key) {
    TF_Status *status = TF_NewStatus();
    troupe_check(self->model, key, status);
    return tr_outcome_of(status);
}

/* With --signature, the others need not run. */
static tr_status *check_signatures(const tr_version *self, const char *only) {
    if (only) return check_signature(self, only);
    for (int i = 0; i < troupe_signature_count(self->model); i++)
        TR_TRY(check_signature(self, troupe_signature_at(self->model, i)->key));
    return NULL;
}

static tr_status *open_batcher(tr_version *self, const tr_serve_settings *settings, tr_arena *arena) {
    troupe_batching batching = settings->batching;
    const char *own = path_beside(self->file, "assets.extra/batching_params.pbtxt", arena);
    if (settings->options->serve.enable_per_model_batching_parameters > 0 && own && tr_path_exists(own))
        TR_TRY(tr_read_batching(own, arena, &batching));
    batching.on_batch = tr_record_batch;
    batching.batch_context = self->owner;
    TF_Status *status = TF_NewStatus();
    self->batcher = troupe_batcher_new(self->model, &batching, status);
    return tr_outcome_of(status);
}

static tr_status *load(tr_version *self, tr_arena *arena) {
    const tr_serve_settings *settings = &self->owner->server->settings;
    troupe_options how = settings->load;
    how.on_event = log_event;
    how.event_context = self;
    TF_Status *status = TF_NewStatus();
    self->model = troupe_load(self->file, &how, status);
    TR_TRY(tr_outcome_of(status));
    TR_TRY(check_signatures(self, settings->options->signature));
    if (settings->options->serve.enable_model_warmup != 0) TR_TRY(warm_up(self, arena));
    if (tr_model_fingerprint(self->file) != self->fingerprint)
        return tr_error(TR_ABORTED, "its files changed while they were read");
    return settings->is_batching ? open_batcher(self, settings, arena) : NULL;
}

void tr_version_load(tr_version *self) {
    tr_arena arena = {0};
    self->fingerprint = tr_model_fingerprint(self->file);
    self->failure = load(self, &arena);
    if (self->failure) tr_version_unload(self);
    tr_arena_free(&arena);
}

void tr_version_unload(tr_version *self) {
    troupe_batcher_delete(self->batcher);
    troupe_close(self->model);
    self->batcher = NULL;
    self->model = NULL;
}
