/* TensorFlow Serving's gRPC services, and gRPC's own for health and reflection. */
#pragma once

#include "cli/serve/models/descriptions.h"
#include "cli/serve/query.h"

extern const tr_protocol tr_grpc_protocol;

extern const tr_method tr_grpc_predict, tr_grpc_classify, tr_grpc_regress, tr_grpc_multi_inference,
    tr_grpc_reflection;

typedef enum {
    TR_CALL_UNARY,
    TR_CALL_STREAM, /* an answer to each of the client's messages */
    TR_CALL_WATCH,  /* its one message is answered again whenever the server's readiness changes */
} tr_grpc_call_kind;

typedef struct {
    const char *path;
    const tr_method *method;
    tr_grpc_call_kind kind;
} tr_grpc_route;

/* A path that we lack gets a method that says so. */
const tr_grpc_route *tr_grpc_find_route(tr_bytes path);

/* Each message comes after a byte that tells whether it is compressed, and four with its size. */
enum {
    TR_GRPC_PREFIX_BYTES = 5
};

/* ---- Between the methods' files ---- */

/* Sets the query's `request`, and charges for it. */
tr_status *tr_grpc_unpack(tr_query *query, const ProtobufCMessageDescriptor *type);
/* Sets the query's `spec`. The message may be NULL. */
tr_status *tr_grpc_take_spec(tr_query *query, const Tensorflow__Serving__ModelSpec *spec);
/* `signature` may be NULL. */
Tensorflow__Serving__ModelSpec *tr_grpc_spec_of(const tr_version *version, const troupe_signature *signature,
                                                tr_arena *arena);
/* Makes the message the answer, with its prefix. */
tr_status *tr_grpc_answer(tr_query *query, const void *message);
