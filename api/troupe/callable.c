/* Callables. The session keeps each as an opaque value; a run holds it, so a release cannot pull it away. */
#include "api/tf/buffer.h"
#include "api/tf/status.h"
#include "api/tf/tensor.h"
#include "api/troupe/model.h"
#include "proto/message.h"
#include "proto/schema/config.pb-c.h"

typedef struct {
    tr_object object;
    tr_arena arena;
    const tr_run_key *key;
    tr_text run_options;
    troupe_callable_info info;
} callable;

static void clear_callable(tr_object *object) {
    tr_arena_free(&((callable *)object)->arena);
    tr_text_free(&((callable *)object)->run_options);
}

static const tr_class callable_class = {"callable", sizeof(callable), clear_callable};

static tr_status *find_all(TF_Graph *graph, char *const *names, size_t count, tr_endpoint **next) {
    for (size_t i = 0; i < count; i++) TR_TRY(tr_api_find_endpoint(graph, names[i], (*next)++));
    return NULL;
}

static tr_status *resolve(TF_Graph *graph, const Tensorflow__CallableOptions *options, callable *self) {
    if (options->n_tensor_connection > INT16_MAX)
        return tr_invalid("a callable has at most %d connections", INT16_MAX);
    const tr_run_key counts = {(int32_t)options->n_feed, (int32_t)options->n_fetch,
                               (int32_t)options->n_target, (int16_t)options->n_tensor_connection};
    tr_run_key *key = tr_arena_alloc(&self->arena, tr_run_key_bytes(&counts).size);
    *key = counts;
    self->key = key;
    tr_endpoint *next = key->endpoints;
    TR_TRY(find_all(graph, options->feed, options->n_feed, &next));
    TR_TRY(find_all(graph, options->fetch, options->n_fetch, &next));
    TR_TRY(find_all(graph, options->target, options->n_target, &next));
    for (size_t i = 0; i < options->n_tensor_connection; i++) {
        const Tensorflow__TensorConnection *connection = options->tensor_connection[i];
        TR_TRY(find_all(graph, (char *[]){connection->from_tensor, connection->to_tensor}, 2, &next));
    }
    return options->run_options ? tr_message_pack(options->run_options, &self->run_options) : NULL;
}

static tr_run *new_request(const callable *self) {
    tr_run *run = tr_run_with_key(&tr_run_type, self->key);
    memcpy(run->key, self->key, tr_run_key_bytes(self->key).size);
    return run;
}

static tr_run *ask(const TF_Session *session, const callable *self, tr_run *run, TF_Buffer *metadata) {
    const TF_Buffer options = {self->run_options.data, self->run_options.size};
    return tr_api_run(session, run, (tr_run_buffers){options.length ? &options : NULL, metadata});
}

static tr_status *compile(const TF_Session *session, callable *self) {
    const int feeds = self->key->feed_count, fetches = self->key->fetch_count;
    tr_run *run = new_request(self);
    tr_dtype *types = run->types =
        tr_arena_array(&self->arena, (size_t)feeds + (size_t)fetches, sizeof(tr_dtype));
    run = ask(session, self, run, NULL);
    self->info = (troupe_callable_info){feeds, fetches, (const TF_DataType *)types,
                                        (const TF_DataType *)types + feeds, run->collective_key};
    return tr_api_take_fetches(run, NULL, 0);
}

static tr_status *make(troupe_model *model, const TF_Buffer *bytes, callable *self, troupe_callable *out) {
    TR_TRY(tr_api_check_model(model));
    tr_arena arena = {0};
    Tensorflow__CallableOptions *options = NULL;
    tr_status *status = tr_message_unpack(&tensorflow__callable_options__descriptor, tr_buffer_bytes(bytes),
                                          &arena, &options);
    if (!status) status = resolve(model->graph, options, self);
    tr_arena_free(&arena);
    TR_TRY(status);
    TR_TRY(compile(model->session, self));
    tr_session_request request = {.what = TR_KEEP_CALLABLE, .value = tr_object_retain(self)};
    status = tr_api_request(model->session, &request);
    tr_object_release(request.value);
    *out = request.handle;
    return status;
}

troupe_callable troupe_make_callable(troupe_model *model, const TF_Buffer *callable_options,
                                     TF_Status *status) {
    troupe_callable handle = 0;
    callable *self = tr_object_new(&callable_class);
    tr_report(status, make(model, callable_options, self, &handle));
    tr_object_release(self);
    return handle;
}

/* The caller releases *out. */
static tr_status *look_up(troupe_model *model, tr_session_question what, troupe_callable handle,
                          const callable **out) {
    TR_TRY(tr_api_check_model(model));
    tr_session_request request = {.what = what, .handle = handle};
    TR_TRY(tr_api_request(model->session, &request));
    *out = (const callable *)request.value;
    return NULL;
}

void troupe_run_callable(troupe_model *model, troupe_callable handle, TF_Tensor *const *feeds, int feed_count,
                         TF_Tensor **fetches, int fetch_count, TF_Buffer *run_metadata, TF_Status *status) {
    const callable *self = NULL;
    for (int i = 0; fetches && i < fetch_count; i++) fetches[i] = NULL;
    if (!tr_report(status, look_up(model, TR_FIND_CALLABLE, handle, &self))) return;
    if ((feeds ? feed_count : 0) != self->key->feed_count ||
        (fetches ? fetch_count : 0) != self->key->fetch_count) {
        tr_report(status, tr_invalid("the callable has %d feeds and %d fetches, but is given %d and %d",
                                     self->key->feed_count, self->key->fetch_count, feeds ? feed_count : 0,
                                     fetches ? fetch_count : 0));
    } else {
        tr_run *run = new_request(self);
        for (int i = 0; i < self->key->feed_count; i++)
            run->feeds[i] = feeds[i] ? tr_tensor_of(feeds[i]) : NULL;
        tr_report(status, tr_api_take_fetches(ask(model->session, self, run, run_metadata), fetches,
                                              sizeof(TF_Tensor *)));
    }
    tr_object_release(self);
}

void troupe_release_callable(troupe_model *model, troupe_callable handle, TF_Status *status) {
    const callable *self = NULL;
    tr_report(status, look_up(model, TR_RELEASE_CALLABLE, handle, &self));
    tr_object_release(self);
}

void troupe_describe_callable(troupe_model *model, troupe_callable handle, troupe_callable_info *info,
                              TF_Status *status) {
    const callable *self = NULL;
    if (tr_report(status, look_up(model, TR_FIND_CALLABLE, handle, &self)) && info) *info = self->info;
    tr_object_release(self);
}
