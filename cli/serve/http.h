/* Every connection, on the loop's thread. It admits or refuses each request; a staff runs the steps. */
#pragma once

#include "cli/serve/door.h"
#include "cli/serve/stage.h"

typedef struct tr_http tr_http;

/* Borrows the door and the stage. Sets *out even on failure. */
tr_status *tr_http_start(struct ev_loop *loop, tr_door *door, tr_stage *stage, tr_http **out);
/* Closes the door. Requests that have begun go on, and later ones on open connections get 503. */
void tr_http_drain(tr_http *self);
bool tr_http_is_busy(const tr_http *http);
/* Only when it is not busy. Accepts NULL. */
void tr_http_stop(tr_http *self);
