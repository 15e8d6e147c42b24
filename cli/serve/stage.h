/* Which version is served. A request keeps the one that it began with, so replacing it drops none. All of
 * this is for the loop's thread; versions are loaded and closed on another. */
#pragma once

#include "cli/serve/staff.h"
#include "cli/serve/version.h"

typedef struct {
    const tr_options *options;
    const char *name;
    tr_version *current;
    struct ev_loop *loop;
    ev_timer roll_call; /* looks for dead workers */
    tr_staff *loader;
    bool is_loading, must_load_again;
    int64_t reloads, restarts;
} tr_stage;

/* Loads the first version. Close the stage even if this fails. */
tr_status *tr_stage_open(tr_invocation *invocation, struct ev_loop *loop, tr_stage *out);
/* Only when no request holds a version, and the stage is not busy. */
void tr_stage_close(tr_stage *self);
bool tr_stage_is_busy(const tr_stage *stage);

/* From now on it restarts no workers. */
void tr_stage_drain(tr_stage *self);
/* Starts to look for a better version. */
void tr_stage_reload(tr_stage *self);

tr_version *tr_stage_take(tr_stage *self);
void tr_stage_give_back(tr_stage *self, tr_version *version);
