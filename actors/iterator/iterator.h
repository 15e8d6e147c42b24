/* The iterator actor. It owns one pipeline, performs the effects that ask for its elements, and takes
 * "withdraw". */
#pragma once

#include "actors/request.h"

/* Who performs an effect whose next stage is TR_ON_ITERATOR; it is spawned if need be. The asker runs on
 * `device`, `depth` calls deep. */
tr_addr tr_iterator_for(tr_ctx *ctx, const tr_env *env, int device, int depth, tr_effect *effect);
