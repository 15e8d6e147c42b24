/* A query is one request, by REST or gRPC, from its headers to its answer:
 *
 *     body ─▶ read ─▶ find the version ─▶ wait for a turn ─▶ decode ─▶ step ─▶ encode ─▶ answer
 *
 * It belongs to the loop, except while a stage runs elsewhere. */
#pragma once

#include "api/tf/tensor.h"
#include "cli/serve/server.h"

typedef struct tr_query tr_query;
typedef tr_status *tr_query_stage(tr_query *query);

/* What a path or a gRPC method does. It has `decode` and `encode`, or else `describe`. */
typedef struct tr_method {
    const char *name;             /* in metrics */
    tr_query_stage *read;         /* optional: finds `spec` in the body. Any thread */
    tr_query_stage *decode;       /* from the body to the step. Any thread */
    tr_query_stage *encode;       /* from the fetches to `answer`. Any thread */
    tr_query_stage *describe;     /* answers at once, on the loop */
    tr_query_stage *once_settled; /* optional: after `describe`, answers when the models have settled */
    bool is_grpc;
    bool needs_no_token;
    bool is_brief; /* its requests are small, and are answered before tr_query_submit returns */
} tr_method;

/* Called once, on the loop, unless the query is abandoned first. The query is gone when it returns. */
typedef void tr_query_delivery(void *owner, tr_query *query);

struct tr_query {
    tr_work work;
    tr_server *server;
    const tr_method *method;
    tr_arena arena;
    tr_charge charge;

    /* The transport sets these. */
    tr_model_spec spec;
    bool is_compressed;
    double timeout;          /* in seconds; 0 for none */
    const char *description; /* for the access log, if there is one */

    /* For the stages. The body and `unpacked` go once it is decoded, and `encode` may use that anew. */
    tr_text body;
    tr_arena unpacked;
    void *request; /* in `unpacked` */
    void *notes;   /* from `decode` to `encode`, in `arena` */
    tr_version *version;
    const troupe_signature *signature;
    TR_VEC(troupe_value) feeds, fetches;
    tr_words targets;
    tr_text answer;

    /* The loop's own, even while a stage runs elsewhere. */
    tr_status *failure;
    bool is_too_large;
    tr_query_delivery *deliver; /* NULL once it is answered or abandoned */
    void *owner;
    bool is_away, has_turn, is_over;
    ev_tstamp began, submitted, waited;
    ev_timer deadline;
    troupe_cancellation *cancellation;
    TAILQ_ENTRY(tr_query) link;

    /* The stage that is under way, and what came of it. */
    tr_query_stage *stage;
    void (*then)(tr_query *query);
    tr_status *outcome;
};

/* ---- For transports ---- */

tr_query *tr_query_new(tr_server *server, const tr_method *method, tr_query_delivery *deliver, void *owner);
/* Takes the status, which may be NULL. The first failure will be the answer, and the body is dropped. */
void tr_query_refuse(tr_query *self, tr_status *failure);
/* Before the body, refuses what can be refused already. `size` is the body's, or 0 if that is not known. */
void tr_query_expect(tr_query *self, uint64_t size);
void tr_query_add_body(tr_query *self, tr_bytes piece);
/* The body is whole, or the query is refused. It may be delivered before this returns. */
void tr_query_submit(tr_query *self);
/* Its client is gone. Cancels its step. */
void tr_query_abandon(tr_query *self);
/* During a delivery without a failure: appends the answer, and moves the charge for it. */
tr_status *tr_query_take_answer(tr_query *self, tr_text *text, tr_charge *charge);

/* Runs every stage on the calling thread, for warm-up. It uses only the server's settings. The caller
 * frees the answer. */
tr_status *tr_query_run_now(tr_server *server, const tr_method *method, tr_version *version, tr_bytes body,
                            tr_text *answer);

/* ---- For `decode` and `encode` (step.c) ---- */

/* NULL or "" is the default one. */
tr_status *tr_query_find_signature(const tr_query *self, const char *key, const troupe_signature **out);
/* NULL if absent. */
const troupe_tensor_info *tr_find_tensor_info(const troupe_tensor_info *infos, int count, tr_bytes name);
/* "<complaint> the inputs: x float32[?,2], ...". */
TR_FAILURE tr_status *tr_query_list_inputs(const tr_query *self, const char *complaint, ...) TR_PRINTF(2);
/* Takes the tensor. `name` must outlive the query. Of two feeds with one name, the later counts. */
void tr_query_feed(tr_query *self, const char *name, tr_tensor *tensor);
tr_status *tr_query_check_fed(const tr_query *self);
/* Fetches the output, or runs it if it is only an op. */
void tr_query_fetch(tr_query *self, const troupe_tensor_info *output);
/* NULL if absent. */
const troupe_value *tr_find_value(const troupe_value *values, int count, const char *name);

tr_shape tr_shape_of_info(const troupe_tensor_info *info);
/* With the bytes of its strings. */
size_t tr_held_bytes(const tr_tensor *tensor);
/* Replaces a body in gzip's or zlib's format with what it holds, or with one byte more than the limit. */
tr_status *tr_query_inflate(tr_query *self);
