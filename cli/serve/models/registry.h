/* The models that are served, by name, and the polling that keeps them current. All on the loop. */
#pragma once

#include "base/table.h"
#include "cli/serve/models/served_model.h"

/* What a request asks for. Without a label or a version, it gets the highest. */
typedef struct {
    const char *name, *label;
    int64_t version; /* negative for none */
} tr_model_spec;

typedef struct {
    struct tr_server *server;
    tr_table models;  /* of tr_served_model */
    int unsettled;    /* models; see there */
    tr_work *waiters; /* for that to be zero */
    ev_timer version_poll, config_poll;
    tr_text last_read; /* the config, packed, or the message of its failure */
    bool is_reading, must_reload;
} tr_registry;

/* Reads the config, and begins to load. */
tr_status *tr_registry_open(struct tr_server *server);
void tr_registry_start_polling(tr_registry *self);
/* For SIGHUP: reads the config again, and has every model reload. */
void tr_registry_reload(tr_registry *self);
/* Refuses a config that is unsound, or whose labels would lead to versions that are not there. */
tr_status *tr_registry_configure(tr_registry *self, const tr_models_config *config);
/* Completes the work once the models have settled. */
void tr_registry_await(tr_registry *self, tr_work *waiter);
void tr_registry_note_settled(tr_registry *self);
/* Unloads every model. Those that are in use go when their queries end. */
void tr_registry_close(tr_registry *self);

/* Resolves a label. *number is negative if the spec leaves it open. */
tr_status *tr_registry_find_model(const tr_registry *self, tr_model_spec spec, const tr_served_model **out,
                                  int64_t *number);
tr_status *tr_registry_find_version(const tr_registry *self, tr_model_spec spec, tr_version **out);
/* Why the first model that has no version has none. NULL if each has one. */
tr_status *tr_registry_first_failure(const tr_registry *self);

typedef struct {
    int64_t version; /* negative if none is served */
    int64_t is_ready, replicas, ready_replicas, restarts;
    int64_t in_progress, loads, failed_loads, reloads;
} tr_model_summary;

tr_model_summary tr_summarise_model(const tr_served_model *model);
