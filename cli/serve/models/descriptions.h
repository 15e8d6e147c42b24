/* What REST and gRPC both say about a model. The results live in `arena`. On the loop. */
#pragma once

#include "cli/serve/models/registry.h"
#include "cli/serve/schema/services.pb-c.h"

/* The versions that are served come first. */
tr_status *tr_describe_status(const tr_registry *registry, tr_model_spec spec, tr_arena *arena,
                              Tensorflow__Serving__GetModelStatusResponse **out);
Tensorflow__Serving__SignatureDefMap *tr_describe_signatures(const tr_version *version, tr_arena *arena);

/* A message of the serving schemas. `type` is its name as protobuf-c spells that: TR_NEW(model_spec, arena).
 */
#define TR_NEW(type, arena) tr_message_new(&tensorflow__serving__##type##__descriptor, arena)
