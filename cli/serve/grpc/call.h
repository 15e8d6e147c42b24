/* One gRPC call: a stream of HTTP/2, whose messages become queries. All of it runs on the loop. */
#pragma once

#include "cli/serve/grpc/grpc.h"

#include <nghttp2/nghttp2.h>

typedef struct tr_grpc_call {
    LIST_ENTRY(tr_grpc_call) link;
    tr_connection *connection;
    nghttp2_session *session;
    int32_t stream;
    tr_progress progress;

    /* From the headers. */
    const tr_grpc_route *route;
    bool shows_token, has_known_encoding;
    double timeout; /* 0 if it has none */

    /* Coming in. */
    uint8_t prefix[TR_GRPC_PREFIX_BYTES];
    size_t prefix_size, missing; /* bytes of the message */
    tr_query *query;
    bool takes_no_more; /* messages */
    tr_text watched;    /* the message of a watch */
    bool was_ready;     /* when that was last answered */

    /* Going out. */
    tr_text out;
    size_t sent;
    tr_charge charge;
    bool has_responded, is_finished;
    tr_status *failure;
} tr_grpc_call;

tr_grpc_call *tr_grpc_call_new(tr_connection *connection, nghttp2_session *session, int32_t stream);
void tr_grpc_call_take_header(tr_grpc_call *self, tr_bytes name, tr_bytes value);
void tr_grpc_call_end_headers(tr_grpc_call *self);
void tr_grpc_call_take_data(tr_grpc_call *self, tr_bytes data);
void tr_grpc_call_end_data(tr_grpc_call *self);
bool tr_grpc_call_owes_answer(const tr_grpc_call *self);
/* False if the call has stalled, and must go. */
bool tr_grpc_call_sweep(tr_grpc_call *self, tr_cutoffs cutoffs);
/* Cancels its query. */
void tr_grpc_call_free(tr_grpc_call *self);
