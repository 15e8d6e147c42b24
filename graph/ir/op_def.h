/* Signatures to and from OpDef messages. */
#pragma once

#include "graph/ir/signature.h"
#include "proto/schema/graph.pb-c.h"

/* A function's signature, copied into the arena. Fails if an argument names an attribute of the wrong kind.
 */
tr_status *tr_signature_decode(const Tensorflow__OpDef *def, tr_arena *arena, const tr_signature **out);
/* The message lives in the arena, and points into the signature. */
tr_status *tr_signature_encode(const tr_signature *signature, tr_arena *arena, Tensorflow__OpDef **out);
