/* Stages that block on the file system. Each gets an actor of its own, on the pool that is for them. */
#pragma once

#include "actors/request.h"

/* It performs one effect, and stops. */
tr_addr tr_files_spawn(tr_ctx *ctx);
