/* A part on its way to the process that will finish and run it. */
#pragma once

#include "graph/plan/plan.h"
#include "proto/schema/envelope.pb-c.h"

typedef TR_VEC(const tr_tensor *) tr_constants;

/* The message lives in the arena and points into the part. The values of its Const nodes go beside it, so
 * that they are not copied: they are appended to `constants`, borrowed. */
tr_status *tr_part_encode(const tr_part *part, tr_arena *arena, Troupe__Part **out, tr_constants *constants);
/* Trusts nothing of the message, and keeps nothing of it. It retains the constants. */
tr_status *tr_part_decode(const Troupe__Part *message, tr_tensor *const *constants, int constant_count,
                          int device, const tr_pass_options *options, tr_plan **out);

/* A graph's functions and version, as a GraphDef in the arena. */
tr_status *tr_library_encode(const tr_graph *library, bool with_functions, tr_arena *arena,
                             ProtobufCBinaryData *out);
tr_status *tr_library_decode(ProtobufCBinaryData bytes, tr_graph **out);
