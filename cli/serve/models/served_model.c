#include "cli/serve/models/served_model.h"

#include "cli/serve/log.h"
#include "cli/serve/server.h"
#include "proto/file.h"
#include "proto/model_path.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

enum {
    REMEMBERED_VERSIONS = 4 /* that were unloaded, for the status */
};

typedef struct {
    const char *file;
    uint64_t fingerprint;
} failed_files;

typedef struct tr_search {
    tr_work work;
    tr_served_model *model;
    uint64_t changes;
    tr_arena arena;
    const char *base_path;
    TR_VEC(failed_files) failed; /* gets their present fingerprints */
    tr_model_versions versions;
    bool is_numbered;
    tr_status *failure;
} tr_search;

static void reconcile(tr_served_model *self);

static void free_search(tr_search *search) {
    if (!search) return;
    tr_arena_free(&search->arena);
    tr_vec_free(&search->failed);
    tr_status_free(search->failure);
    free(search);
}

static bool has_failed(const tr_version *version) {
    return version->state == TR_VERSION_END && version->failure;
}

/* The one that stands for the file: loading, available or failed. */
static tr_version *version_from(const tr_served_model *self, const char *file) {
    for (int i = 0; i < self->versions.count; i++) {
        tr_version *each = self->versions.items[i];
        const bool stands = each->state <= TR_VERSION_AVAILABLE || has_failed(each);
        if (stands && !each->is_stale && tr_streq(each->file, file)) return each;
    }
    return NULL;
}

/* ---- Versions come and go ---- */

static void change_state(tr_version *version, tr_version_state state) {
    version->state = state;
    version->changed = ev_now(version->owner->server->loop);
}

static void load(tr_work *work) {
    tr_version_load((tr_version *)work);
}

static void finish_load(tr_work *work) {
    tr_version *version = (tr_version *)work;
    tr_served_model *self = version->owner;
    const double seconds = ev_now(self->server->loop) - version->changed;
    version->failure = tr_status_wrap(version->failure, "'%s' version %" PRId64 " does not load", self->name,
                                      version->number);
    change_state(version, version->failure ? TR_VERSION_END : TR_VERSION_AVAILABLE);
    if (version->failure) {
        self->metrics.failed_loads++;
        tr_serve_warn(tr_status_copy(version->failure));
    } else {
        self->metrics.loads++;
        tr_version_retain(version);
        tr_serve_log("'%s' version %" PRId64 " is served, after %.3f s, from %s", self->name, version->number,
                     seconds, version->file);
    }
    reconcile(self);
}

static tr_version *begin_load(tr_served_model *self, tr_model_version which, int64_t attempts) {
    tr_version *version = tr_alloc(sizeof *version);
    *version = (tr_version){
        {load, finish_load}, self, which.number, tr_strdup(which.file), .attempts = attempts + 1};
    TAILQ_INIT(&version->waiting);
    change_state(version, TR_VERSION_LOADING);
    tr_vec_push(&self->versions, version);
    for (tr_version **at = &self->versions.items[self->versions.count - 1];
         at > self->versions.items && at[-1]->number <= which.number; at--) {
        at[0] = at[-1];
        at[-1] = version;
    }
    tr_offload(&self->server->loaders, &version->work);
    return version;
}

static void unload(tr_work *work) {
    tr_version_unload((tr_version *)work);
}

static void finish_unload(tr_work *work) {
    tr_version *version = (tr_version *)work;
    change_state(version, TR_VERSION_END);
    reconcile(version->owner);
}

void tr_version_release(tr_version *version) {
    if (--version->users > 0) return;
    version->work = (tr_work){unload, finish_unload};
    tr_offload(&version->owner->server->loaders, &version->work);
}

/* The queries that have it finish on it. */
static void retire(tr_version *version) {
    tr_served_model *self = version->owner;
    troupe_health health;
    troupe_get_health(version->model, &health, NULL);
    self->metrics.past_restarts += health.restarts;
    if (!self->server->is_stopping)
        tr_serve_log("'%s' version %" PRId64 " is no longer served", self->name, version->number);
    change_state(version, TR_VERSION_UNLOADING);
    tr_version_release(version);
}

/* A failure is kept while the policy would have the version, and an unloaded one until others follow. */
static void forget_ended(tr_served_model *self) {
    int kept = 0, remembered = 0;
    for (int i = 0; i < self->versions.count; i++) {
        tr_version *each = self->versions.items[i];
        const bool is_replaced = kept > 0 && self->versions.items[kept - 1]->number == each->number;
        if (each->state != TR_VERSION_END ||
            (each->failure ? each->is_wanted
                           : self->config && !is_replaced && remembered++ < REMEMBERED_VERSIONS)) {
            self->versions.items[kept++] = each;
            continue;
        }
        tr_status_free(each->failure);
        free(each->file);
        free(each);
    }
    self->versions.count = kept;
}

/* ---- The policy ---- */

static bool policy_allows(const Tensorflow__Serving__VersionPolicy *policy, int64_t number, int64_t chosen) {
    switch (policy ? policy->policy_choice_case : 0) {
    case TENSORFLOW__SERVING__VERSION_POLICY__POLICY_CHOICE_ALL: return true;
    case TENSORFLOW__SERVING__VERSION_POLICY__POLICY_CHOICE_LATEST:
        return chosen < tr_max(policy->latest->num_versions, 1);
    case TENSORFLOW__SERVING__VERSION_POLICY__POLICY_CHOICE_SPECIFIC:
        for (size_t i = 0; i < policy->specific->n_versions; i++)
            if (policy->specific->versions[i] == number) return true;
        return false;
    default: return chosen < 1;
    }
}

/* Marks the versions to have, and begins to load those that it lacks. One that has failed leaves its place
 * to the next lower. */
static void choose_versions(tr_served_model *self) {
    const tr_model_versions found = self->found->versions;
    int64_t chosen = 0, last_chosen = -1;
    for (int i = 0; i < found.count; i++) {
        const tr_model_version which = found.items[i];
        if (which.number == last_chosen ||
            !policy_allows(self->config->model_version_policy, which.number, chosen))
            continue;
        tr_version *version = version_from(self, which.file);
        if (!version || version->must_retry)
            version = begin_load(self, which, version ? version->attempts : 0);
        version->is_wanted = true;
        if (has_failed(version)) continue;
        chosen++;
        last_chosen = which.number;
    }
}

static int count_wanted(const tr_served_model *self, tr_version_state state) {
    int count = 0;
    for (int i = 0; i < self->versions.count; i++)
        count += self->versions.items[i]->is_wanted && self->versions.items[i]->state == state;
    return count;
}

static void destroy(tr_served_model *self) {
    tr_table_remove(&self->server->registry.models, tr_bytes_of(self->name));
    tr_vec_free(&self->versions);
    tr_vec_free(&self->metrics.answers);
    tr_status_free(self->search_failure);
    free(self->name);
    free(self);
}

/* No version goes until its successors are there, and none if nothing would be left. */
static void reconcile(tr_served_model *self) {
    if (self->config && !self->found) return;
    for (int i = 0; i < self->versions.count; i++) self->versions.items[i]->is_wanted = false;
    if (self->config) choose_versions(self);
    const bool is_loading = count_wanted(self, TR_VERSION_LOADING) > 0;
    const bool may_retire = !self->config || (!is_loading && count_wanted(self, TR_VERSION_AVAILABLE) > 0);
    for (int i = 0; may_retire && i < self->versions.count; i++) {
        tr_version *each = self->versions.items[i];
        if (each->state == TR_VERSION_AVAILABLE && !each->is_wanted) retire(each);
    }
    forget_ended(self);
    if (self->is_unsettled && !is_loading) {
        self->metrics.reloads += self->is_reloading;
        self->is_unsettled = self->is_reloading = false;
        tr_registry_note_settled(&self->server->registry);
    }
    if (!self->config && self->versions.count == 0 && !self->is_searching) destroy(self);
}

/* ---- Searching ---- */

static tr_status *find_versions(tr_search *self) {
    const char *path, *file;
    TR_TRY(tr_path_from(tr_bytes_of(self->base_path), &self->arena, &path));
    if (access(path, F_OK) != 0) return tr_errno_error(errno, "cannot open '%s'", path);
    self->versions = tr_model_versions_in(path, &self->arena);
    self->is_numbered = self->versions.count > 0;
    if (self->is_numbered) return NULL;
    TR_TRY(tr_model_locate(path, &self->arena, &file));
    self->versions = tr_model_versions_in(path, &self->arena); /* the first may have come just now */
    self->is_numbered = self->versions.count > 0;
    if (!self->is_numbered)
        self->versions = (tr_model_versions){
            tr_arena_copy(&self->arena, &(tr_model_version){1, file}, sizeof(tr_model_version)), 1};
    return NULL;
}

static void search(tr_work *work) {
    tr_search *self = (tr_search *)work;
    self->failure = find_versions(self);
    for (int i = 0; i < self->failed.count; i++)
        self->failed.items[i].fingerprint = tr_model_fingerprint(self->failed.items[i].file);
}

/* The same failure is told once. */
static void note_search_failure(tr_served_model *self, tr_status *failure) {
    failure = tr_status_wrap(failure, "looking for versions of '%s'", self->name);
    if (failure && !(self->search_failure && tr_streq(self->search_failure->message, failure->message)))
        tr_serve_warn(tr_status_copy(failure));
    tr_status_free(self->search_failure);
    self->search_failure = failure;
}

static void mark_retries(tr_served_model *self, const tr_search *found, bool is_reload) {
    const tr_serve_settings *settings = &self->server->settings;
    for (int i = 0; i < found->failed.count; i++) {
        tr_version *version = version_from(self, found->failed.items[i].file);
        if (!version || !has_failed(version)) continue;
        if (is_reload || version->fingerprint != found->failed.items[i].fingerprint) version->attempts = 0;
        const bool is_due = ev_now(self->server->loop) >= version->changed + settings->retry_seconds;
        version->must_retry = version->attempts == 0 || (is_due && version->attempts <= settings->retries);
    }
}

/* As when the workers that died held state that steps had written. The model has said so on stderr. */
static bool is_past_recovery(const tr_version *version) {
    troupe_health health = {TROUPE_READY};
    if (version->state == TR_VERSION_AVAILABLE) troupe_get_health(version->model, &health, NULL);
    return health.state == TROUPE_FAILED;
}

static void finish_search(tr_work *work) {
    tr_search *found = (tr_search *)work;
    tr_served_model *self = found->model;
    self->is_searching = false;
    if (found->changes != self->changes) {
        free_search(found);
        tr_served_model_poll(self);
        reconcile(self);
        return;
    }
    const bool is_reload = self->is_reloading && !self->found;
    free_search(self->found);
    self->found = found;
    note_search_failure(self, found->failure);
    found->failure = NULL;
    mark_retries(self, found, is_reload);
    for (int i = 0; i < self->versions.count; i++) {
        tr_version *each = self->versions.items[i];
        each->is_stale |= (is_reload && !found->is_numbered) || is_past_recovery(each);
    }
    reconcile(self);
}

void tr_served_model_poll(tr_served_model *self) {
    if (self->is_searching || !self->config) return;
    self->is_searching = true;
    tr_search *next = tr_alloc(sizeof *next);
    *next = (tr_search){{search, finish_search}, self, self->changes};
    next->base_path = tr_arena_strdup(&next->arena, self->config->base_path);
    for (int i = 0; i < self->versions.count; i++)
        if (has_failed(self->versions.items[i]))
            tr_vec_push(&next->failed,
                        (failed_files){tr_arena_strdup(&next->arena, self->versions.items[i]->file)});
    tr_offload(&self->server->searchers, &next->work);
}

/* ---- Changes ---- */

static void note_change(tr_served_model *self) {
    self->changes++;
    self->server->registry.unsettled += !self->is_unsettled;
    self->is_unsettled = true;
    free_search(self->found);
    self->found = NULL;
    tr_served_model_poll(self);
    reconcile(self);
}

tr_served_model *tr_served_model_new(tr_server *server, const char *name) {
    tr_served_model *self = tr_alloc(sizeof *self);
    self->server = server;
    self->name = tr_strdup(name);
    tr_table_put(&server->registry.models, tr_bytes_of(self->name), self);
    return self;
}

void tr_served_model_configure(tr_served_model *self, const tr_model_config *config) {
    tr_arena arena = {0};
    tr_model_config *copy = NULL;
    tr_text packed = {0};
    tr_status *err = config ? tr_message_pack(config, &packed) : NULL;
    if (config && !err)
        err = tr_message_unpack(config->base.descriptor, tr_text_bytes(&packed), &arena, &copy);
    tr_text_free(&packed);
    if (err) {
        tr_serve_warn(tr_status_wrap(err, "'%s' keeps its config", self->name));
        tr_arena_free(&arena);
        return;
    }
    tr_arena_free(&self->arena);
    self->arena = arena;
    self->config = copy;
    if (copy && copy->logging_config)
        tr_serve_log("'%s': logging_config does not apply to Troupe, and is ignored", self->name);
    note_change(self);
}

void tr_served_model_reload(tr_served_model *self) {
    if (!self->config) return;
    self->is_reloading = true;
    note_change(self);
}

/* ---- Questions ---- */

tr_version *tr_available_version(const tr_served_model *self, int64_t number) {
    for (int i = 0; i < self->versions.count; i++) {
        tr_version *each = self->versions.items[i];
        if (each->state == TR_VERSION_AVAILABLE && (number < 0 || each->number == number)) return each;
    }
    return NULL;
}

const tr_status *tr_served_model_failure(const tr_served_model *self) {
    for (int i = 0; i < self->versions.count; i++)
        if (has_failed(self->versions.items[i])) return self->versions.items[i]->failure;
    return self->search_failure;
}
