/* The collective actor: one member of one run of a collective. It takes the "effect" of a call whose next
 * stage is at TR_ON_GROUP, meets the other members (device/group_messages.h), trades chunks with them by Send
 * and Recv, and stops. */
#pragma once

#include "actors/env.h"

tr_addr tr_collective_spawn(tr_ctx *ctx, const tr_env *env, int device);
