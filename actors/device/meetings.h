/* The leader's part in collectives (device/group_messages.h). It is state of a device actor. */
#pragma once

#include "actors/device/group_messages.h"
#include "base/table.h"

/* A zeroed one is ready. */
typedef struct {
    tr_table forming; /* by keys: the oldest meeting that lacks members, which leads to the others */
    tr_table seats;   /* by id */
} tr_meetings;

void tr_meetings_join(tr_meetings *self, const tr_group_msg *join, tr_ctx *ctx);
void tr_meetings_finish(tr_meetings *self, const tr_group_msg *finish, tr_ctx *ctx);
/* Fails those that are left. */
void tr_meetings_free(tr_meetings *self, tr_ctx *ctx);
