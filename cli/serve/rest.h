/* TensorFlow Serving's REST API: its paths, and the JSON of its requests and answers. */
#pragma once

#include "cli/serve/version.h"
#include "cli/values/json.h"

typedef enum {
    TR_REST_OTHER,
    TR_REST_PREDICT,
    TR_REST_CLASSIFY,
    TR_REST_REGRESS,
    TR_REST_STATUS,
    TR_REST_METADATA,
    TR_REST_METRICS,
    TR_REST_VERB_COUNT,
} tr_rest_verb;

extern const char *const tr_rest_verb_names[TR_REST_VERB_COUNT];

typedef struct {
    tr_rest_verb verb;
    int64_t version; /* negative for whichever is served */
} tr_route;

/* `name` is the served model's. Sets *out even on failure. */
tr_status *tr_rest_route(const char *method, const char *path, const char *name, tr_route *out);

static inline bool tr_rest_runs_a_step(tr_rest_verb verb) {
    return verb == TR_REST_PREDICT || verb == TR_REST_CLASSIFY || verb == TR_REST_REGRESS;
}

/* For a verb that runs a step. Any thread; blocks. */
tr_status *tr_rest_call(const tr_version *version, tr_rest_verb verb, tr_bytes body, tr_text *answer);
void tr_rest_put_status(const tr_version *version, tr_text *answer);
void tr_rest_put_metadata(const tr_version *version, const char *name, tr_text *answer);
/* Returns the HTTP status. */
unsigned tr_rest_put_failure(const tr_status *failure, tr_text *answer);

/* ---- Between rest.c and the verbs' files ---- */

typedef struct {
    const tr_version *version;
    const tr_model_signature *signature;
    const json_t *request; /* an object */
    tr_named_tensors feeds, outputs;
    tr_text *answer;
} tr_rest_exchange;

tr_status *tr_rest_predict(tr_rest_exchange *self);
tr_status *tr_rest_classify(tr_rest_exchange *self);
tr_status *tr_rest_regress(tr_rest_exchange *self);

/* Appends the part of a tensor that has `shape` and is the index-th such. */
tr_status *tr_rest_put_part(tr_text *answer, const tr_tensor *tensor, const tr_shape *shape, int64_t index,
                            tr_values_style style);
