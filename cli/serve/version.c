#include "cli/serve/version.h"

#include "api/tf/tensor.h"
#include "api/troupe/model.h"
#include "proto/model_path.h"

#include <inttypes.h>

void tr_serve_warn(tr_status *failure) {
    if (failure) fprintf(stderr, "troupe: %s: %s\n", tr_code_name(failure->code), failure->message);
    tr_status_free(failure);
}

/* ---- Loading ---- */

static tr_status *open_model(tr_version *self) {
    const tr_options *options = &self->invocation.options;
    TR_TRY(tr_command_step_load(&self->invocation, &self->step));
    const troupe_model *model = self->step->model;
    self->interface =
        tr_interface_of(self->step->graph, model->signatures, model->signature_count, self->step->arena);
    const tr_model_signature *chosen;
    if (options->signature) TR_TRY(tr_version_signature(self, NULL, &chosen));
    for (int i = 0; i < options->inits.count; i++)
        TR_TRY(tr_command_step_perform(
            self->step, NULL, (troupe_step){.targets = &options->inits.items[i], .target_count = 1}));
    return NULL;
}

static tr_status *load(const tr_options *options, tr_model_version which, tr_version **out) {
    tr_version *self = tr_alloc(sizeof *self);
    *self = (tr_version){which.number, {*options}};
    self->path = tr_arena_strdup(&self->invocation.arena, which.file);
    self->invocation.options.operands = (tr_words){&self->path, 1};
    tr_status *err = open_model(self);
    if (err)
        tr_version_close(self);
    else
        *out = self;
    return err;
}

static tr_status *load_first(const tr_options *options, tr_model_versions found, int64_t served,
                             tr_version **out) {
    tr_status *err = NULL;
    for (int i = 0; i < found.count && !*out; i++) {
        tr_serve_warn(err);
        if (found.items[i].number == served) return NULL;
        err = tr_status_wrap(load(options, found.items[i], out), "version %" PRId64 " does not load",
                             found.items[i].number);
    }
    return err;
}

tr_status *tr_version_load_best(const tr_options *options, int64_t served, tr_version **out) {
    const char *path = options->operands.items[0];
    tr_arena arena = {0};
    const tr_model_versions found = tr_model_versions_in(path, &arena);
    *out = NULL;
    tr_status *err = found.count ? load_first(options, found, served, out)
                                 : load(options, (tr_model_version){1, path}, out);
    tr_arena_free(&arena);
    return err;
}

tr_status *tr_version_load_again(const tr_options *options, const tr_version *self, tr_version **out) {
    tr_status *err = load(options, (tr_model_version){self->number, self->path}, out);
    if (!err) return NULL;
    tr_status_free(err);
    return tr_version_load_best(options, -1, out);
}

void tr_version_close(tr_version *self) {
    if (self) tr_arena_free(&self->invocation.arena);
    free(self);
}

/* ---- Running ---- */

tr_status *tr_version_check_workers(const tr_version *self) {
    if (troupe_lost_workers(self->step->model) == 0) return NULL;
    return tr_error(TR_UNAVAILABLE, "a worker has died; the model is being loaded on new ones");
}

tr_status *tr_version_signature(const tr_version *self, const char *key, const tr_model_signature **out) {
    tr_status *err =
        tr_interface_choose(self->interface, key ? key : self->invocation.options.signature, out);
    if (err) err->code = TR_INVALID_ARGUMENT; /* to a client, NOT_FOUND means the model */
    return err;
}

static tr_status *check_fed(const tr_version *self, tr_model_tensors inputs, const tr_named_tensors *feeds) {
    for (int i = 0; i < inputs.count && feeds->count < inputs.count; i++) {
        const tr_node *node = tr_model_tensor_node(self->step->graph, &inputs.items[i]);
        if (node && tr_must_be_fed(node) && !tr_named_tensor_find(feeds, inputs.items[i].name))
            return tr_invalid("the input '%s' is missing", inputs.items[i].name);
    }
    return NULL;
}

/* A dying worker fails a step in many ways, none of which is the client's fault. Nor is a peer's refusal of
 * our key. */
static tr_status *blame_workers(const tr_version *self, tr_status *failure) {
    if (failure && (failure->code == TR_UNAUTHENTICATED || troupe_lost_workers(self->step->model) > 0))
        failure->code = TR_UNAVAILABLE;
    return failure;
}

tr_status *tr_version_run(const tr_version *self, const tr_model_signature *signature,
                          const tr_named_tensors *feeds, tr_named_tensors *outputs) {
    TR_TRY(check_fed(self, signature->inputs, feeds));
    TR_VEC(troupe_value) fed = {0}, fetched = {0};
    tr_words targets = {0};
    for (int i = 0; i < feeds->count; i++)
        tr_vec_push(&fed, (troupe_value){feeds->items[i].name,
                                         tr_api_tensor(tr_tensor_retain(feeds->items[i].tensor))});
    for (int i = 0; i < signature->outputs.count; i++) {
        const tr_model_tensor *output = &signature->outputs.items[i];
        if (tr_model_tensor_is_target(self->step->graph, output))
            tr_vec_push(&targets, output->name);
        else
            tr_vec_push(&fetched, (troupe_value){output->name});
    }
    const troupe_step request = {.feeds = fed.items,
                                 .feed_count = fed.count,
                                 .fetches = fetched.items,
                                 .fetch_count = fetched.count,
                                 .targets = targets.items,
                                 .target_count = targets.count};
    tr_status *err = blame_workers(self, tr_command_step_perform(self->step, signature->key, request));
    for (int i = 0; i < fetched.count && !err; i++) {
        const troupe_value *value = &fetched.items[i];
        tr_vec_push(outputs, (tr_named_tensor){value->name, tr_tensor_retain(tr_tensor_of(value->tensor))});
        TF_DeleteTensor(value->tensor);
    }
    for (int i = 0; i < fed.count; i++) TF_DeleteTensor(fed.items[i].tensor);
    tr_vec_free(&fed);
    tr_vec_free(&fetched);
    tr_vec_free(&targets);
    return err;
}
