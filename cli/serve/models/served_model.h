/* A name that is served. It searches its folder, and loads and unloads until it has the versions that its
 * policy asks for. All of it runs on the loop. */
#pragma once

#include "cli/serve/metrics.h"
#include "cli/serve/models/config.h"
#include "cli/serve/models/version.h"

typedef struct tr_served_model {
    struct tr_server *server;
    char *name;
    tr_model_config *config; /* in `arena`; NULL once it has left the config */
    tr_arena arena;
    TR_VEC(tr_version *) versions; /* highest first, and of equals the newest */
    tr_metrics metrics;

    struct tr_search *found; /* the last search, if it began after the last change */
    uint64_t changes;
    bool is_searching;
    bool is_unsettled; /* since a change, its search or its loads are still to end */
    bool is_reloading; /* that change was SIGHUP */
    tr_status *search_failure;
} tr_served_model;

tr_served_model *tr_served_model_new(struct tr_server *server, const char *name);
/* Copies the config. With NULL, the model unloads, leaves the registry and frees itself, perhaps at once. */
void tr_served_model_configure(tr_served_model *self, const tr_model_config *config);
/* Looks for new versions. */
void tr_served_model_poll(tr_served_model *self);
/* Also tries again those that failed, and reads anew a model that has no numbered folders. */
void tr_served_model_reload(tr_served_model *self);

/* The highest available one, with a negative number. NULL if there is none. */
tr_version *tr_available_version(const tr_served_model *self, int64_t number);
/* Why it has no such version: a search's failure, a load's, or none. Borrowed. */
const tr_status *tr_served_model_failure(const tr_served_model *self);

static inline tr_version *tr_version_retain(tr_version *version) {
    version->users++;
    return version;
}

void tr_version_release(tr_version *version);
