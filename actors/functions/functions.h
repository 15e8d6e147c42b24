/* The function runtimes: an actor for each device, which owns the functions instantiated there, and a router
 * for the process, which passes each request to its device's. */
#pragma once

#include "actors/calls.h"

tr_addr tr_functions_spawn(tr_ctx *ctx, const char *device);
tr_addr tr_router_spawn(tr_ctx *ctx, const char *task);
