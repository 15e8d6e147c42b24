/* One version of a model, from its load to its end. */
#pragma once

#include "base/arena.h"
#include "cli/serve/offload.h"
#include "troupe.h"
#include "troupe_batching.h"

#include <sys/queue.h>

/* The numbers are those of ModelVersionStatus.State. */
typedef enum {
    TR_VERSION_LOADING = 20,
    TR_VERSION_AVAILABLE = 30,
    TR_VERSION_UNLOADING = 40,
    TR_VERSION_END = 50,
} tr_version_state;

typedef struct tr_version {
    tr_work work;
    struct tr_served_model *owner;
    int64_t number;
    char *file;

    /* The loader's until the version is available or has failed. Then any thread may read them. */
    troupe_model *model;
    troupe_batcher *batcher; /* NULL without batching */
    tr_status *failure;
    uint64_t fingerprint; /* of its files, when it was loaded */

    /* The loop's. */
    tr_version_state state;
    ev_tstamp changed;
    int64_t attempts; /* on files with this fingerprint */
    bool is_stale;    /* it is to be read anew, and replaced */
    bool is_wanted, must_retry;
    int users; /* queries, and the registry while it is available */
    int running;
    TAILQ_HEAD(, tr_query) waiting;
    bool is_passing_turns;
} tr_version;

/* These three block. The first also checks the model and warms it up, and sets `model` or `failure`. */
void tr_version_load(tr_version *self);
void tr_version_unload(tr_version *self);
/* Changes when a file of the model whose graph is in `file` does. */
uint64_t tr_model_fingerprint(const char *file);
