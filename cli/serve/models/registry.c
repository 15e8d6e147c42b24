#include "cli/serve/models/registry.h"

#include "cli/serve/log.h"
#include "cli/serve/server.h"

#include <inttypes.h>

static tr_served_model *model_at(const tr_registry *self, int index) {
    return self->models.entries[index].value;
}

/* Negative if it has no such label. The last entry of a map counts. */
static int64_t labelled_version(const tr_model_config *config, const char *label) {
    for (size_t i = config ? config->n_version_labels : 0; i-- > 0;)
        if (tr_streq(config->version_labels[i]->key, label)) return config->version_labels[i]->value;
    return -1;
}

/* ---- Changing the config ---- */

/* A label that clients may be using must not move to a version that cannot answer yet. */
static tr_status *check_labels(const tr_registry *self, const tr_model_config *config) {
    const tr_served_model *model = tr_table_find(&self->models, config->name);
    const bool allows_new =
        self->server->settings.options->serve.allow_version_labels_for_unavailable_models > 0;
    for (size_t i = 0; i < config->n_version_labels; i++) {
        const char *label = config->version_labels[i]->key;
        const int64_t number = config->version_labels[i]->value,
                      before = model ? labelled_version(model->config, label) : -1;
        if (number == before || (before < 0 && allows_new) || (model && tr_available_version(model, number)))
            continue;
        return tr_error(TR_FAILED_PRECONDITION,
                        "the label '%s' would lead to version %" PRId64
                        " of '%s', which is not served: load it first",
                        label, number, config->name);
    }
    return NULL;
}

/* Backwards, as a model that goes leaves its place to the last. */
static void apply(tr_registry *self, const Tensorflow__Serving__ModelConfigList *list) {
    tr_table named = {0};
    self->unsettled++;
    for (size_t i = 0; i < list->n_config; i++) {
        const char *name = list->config[i]->name;
        tr_served_model *model = tr_table_find(&self->models, name);
        tr_served_model_configure(model ? model : tr_served_model_new(self->server, name), list->config[i]);
        tr_table_put(&named, tr_bytes_of(name), list->config[i]);
    }
    for (int i = self->models.count; i-- > 0;)
        if (!tr_table_find(&named, model_at(self, i)->name))
            tr_served_model_configure(model_at(self, i), NULL);
    tr_table_free(&named);
    tr_registry_note_settled(self);
}

tr_status *tr_registry_configure(tr_registry *self, const tr_models_config *config) {
    if (self->server->is_stopping) return tr_error(TR_UNAVAILABLE, "the server is stopping");
    TR_TRY(tr_models_config_check(config));
    for (size_t i = 0; i < config->model_config_list->n_config; i++)
        TR_TRY(check_labels(self, config->model_config_list->config[i]));
    apply(self, config->model_config_list);
    return NULL;
}

void tr_registry_note_settled(tr_registry *self) {
    if (--self->unsettled > 0) return;
    for (tr_work *waiter; (waiter = self->waiters);) {
        self->waiters = waiter->next;
        tr_finish_on_loop(&self->server->completions, waiter);
    }
}

void tr_registry_await(tr_registry *self, tr_work *waiter) {
    waiter->next = self->waiters;
    self->waiters = waiter;
    self->unsettled++;
    tr_registry_note_settled(self);
}

/* ---- Reading it again ---- */

typedef struct {
    tr_work work;
    tr_registry *registry;
    bool is_reload;
    tr_arena arena;
    tr_table served; /* base paths */
    tr_models_config *config;
    tr_text packed;
    tr_status *failure;
} reading;

static void begin_reading(tr_registry *self);

static void read_config(tr_work *work) {
    reading *self = (reading *)work;
    self->failure = tr_models_config_read(self->registry->server->settings.options, &self->served,
                                          &self->arena, &self->config);
    if (!self->failure) self->failure = tr_message_pack(self->config, &self->packed);
}

static void remember(tr_registry *self, tr_bytes read) {
    self->last_read.size = 0;
    tr_text_add(&self->last_read, read.data, read.size);
}

/* A config that has not changed is left alone, so it does not undo a remote one. One that was refused is
 * tried each time, and its failure told once. */
static void use_reading(tr_registry *self, reading *read) {
    const tr_bytes packed = tr_text_bytes(&read->packed);
    const tr_bytes last = tr_text_bytes(&self->last_read);
    if (!read->failure && !tr_bytes_equal(packed, last)) {
        read->failure = tr_registry_configure(self, read->config);
        if (!read->failure) tr_serve_log("the config has changed");
    }
    const tr_bytes outcome = read->failure ? tr_bytes_of(read->failure->message) : packed;
    if (read->failure && (read->is_reload || !tr_bytes_equal(outcome, last)))
        tr_serve_warn(tr_status_wrap(tr_status_copy(read->failure), "the config stays as it was"));
    remember(self, outcome);
    for (int i = 0; read->is_reload && i < self->models.count; i++) tr_served_model_reload(model_at(self, i));
}

static void finish_reading(tr_work *work) {
    reading *read = (reading *)work;
    tr_registry *self = read->registry;
    self->is_reading = false;
    if (!self->server->is_stopping) use_reading(self, read);
    tr_table_free(&read->served);
    tr_arena_free(&read->arena);
    tr_text_free(&read->packed);
    tr_status_free(read->failure);
    free(read);
    if (self->must_reload) begin_reading(self);
}

static void begin_reading(tr_registry *self) {
    if (self->is_reading || self->server->is_stopping) return;
    reading next = {{read_config, finish_reading}, self, self->must_reload};
    for (int i = 0; i < self->models.count; i++) {
        const tr_model_config *config = model_at(self, i)->config;
        char *path = config ? tr_arena_strdup(&next.arena, config->base_path) : NULL;
        if (path) tr_table_put(&next.served, tr_bytes_of(path), path);
    }
    self->is_reading = true;
    self->must_reload = false;
    tr_offload(&self->server->searchers, tr_memdup(&next, sizeof next));
}

void tr_registry_reload(tr_registry *self) {
    self->must_reload = true;
    begin_reading(self);
}

static void poll_config(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    begin_reading(timer->data);
}

static void poll_versions(struct ev_loop *loop, ev_timer *timer, int events) {
    (void)loop, (void)events;
    const tr_registry *self = timer->data;
    for (int i = 0; i < self->models.count; i++) tr_served_model_poll(model_at(self, i));
}

/* ---- Its life ---- */

tr_status *tr_registry_open(tr_server *server) {
    tr_registry *self = &server->registry;
    self->server = server;
    ev_timer_init(&self->version_poll, poll_versions, 0, server->settings.version_poll);
    ev_timer_init(&self->config_poll, poll_config, 0, server->settings.config_poll);
    self->version_poll.data = self->config_poll.data = self;
    reading first = {.registry = self};
    read_config(&first.work);
    if (!first.failure) apply(self, first.config->model_config_list);
    self->last_read = first.packed;
    tr_arena_free(&first.arena);
    return first.failure;
}

void tr_registry_start_polling(tr_registry *self) {
    ev_timer_again(self->server->loop, &self->version_poll);
    ev_timer_again(self->server->loop, &self->config_poll);
}

void tr_registry_close(tr_registry *self) {
    ev_timer_stop(self->server->loop, &self->version_poll);
    ev_timer_stop(self->server->loop, &self->config_poll);
    apply(self, &(Tensorflow__Serving__ModelConfigList){0});
}

/* ---- Questions ---- */

tr_status *tr_registry_find_model(const tr_registry *self, tr_model_spec spec, const tr_served_model **out,
                                  int64_t *number) {
    if (!*spec.name) return tr_invalid("the request's model_spec names no model");
    *out = tr_table_find(&self->models, spec.name);
    if (!*out && self->models.count == 1)
        return tr_error(TR_NOT_FOUND, "there is no model '%.200s' here, only '%s'", spec.name,
                        model_at(self, 0)->name);
    if (!*out) return tr_error(TR_NOT_FOUND, "there is no model '%.200s' here", spec.name);
    *number = spec.label ? labelled_version((*out)->config, spec.label) : spec.version;
    return spec.label && *number < 0 ? tr_invalid("'%s' has no label '%.200s'", spec.name, spec.label) : NULL;
}

tr_status *tr_registry_find_version(const tr_registry *self, tr_model_spec spec, tr_version **out) {
    const tr_served_model *model = NULL;
    int64_t number = -1;
    TR_TRY(tr_registry_find_model(self, spec, &model, &number));
    *out = tr_available_version(model, number);
    if (*out) return NULL;
    const tr_version *highest = tr_available_version(model, -1);
    if (highest)
        return tr_error(TR_NOT_FOUND, "version %" PRId64 " of '%s' is not served; version %" PRId64 " is",
                        number, spec.name, highest->number);
    if (model->is_unsettled) return tr_error(TR_UNAVAILABLE, "'%s' is still loading", spec.name);
    return tr_error(TR_NOT_FOUND, "no version of '%s' is served; its status tells why", spec.name);
}

tr_status *tr_registry_first_failure(const tr_registry *self) {
    for (int i = 0; i < self->models.count; i++) {
        const tr_served_model *model = model_at(self, i);
        if (!model->config || tr_available_version(model, -1)) continue;
        const tr_status *failure = tr_served_model_failure(model);
        return failure ? tr_status_copy(failure)
                       : tr_error(TR_NOT_FOUND, "'%s' has none of the versions that its policy names",
                                  model->name);
    }
    return NULL;
}

tr_model_summary tr_summarise_model(const tr_served_model *model) {
    const tr_metrics *metrics = &model->metrics;
    tr_model_summary summary = {.version = -1,
                                .restarts = metrics->past_restarts,
                                .loads = metrics->loads,
                                .failed_loads = metrics->failed_loads,
                                .reloads = metrics->reloads};
    for (int i = model->versions.count; i-- > 0;) {
        const tr_version *each = model->versions.items[i];
        summary.in_progress += each->users - (each->state == TR_VERSION_AVAILABLE);
        if (each->state != TR_VERSION_AVAILABLE) continue;
        troupe_health health;
        troupe_get_health(each->model, &health, NULL);
        summary.version = each->number;
        summary.is_ready = health.state == TROUPE_READY;
        summary.replicas = health.replicas;
        summary.ready_replicas = health.ready_replicas;
        summary.restarts += health.restarts;
    }
    return summary;
}
