/* TensorFlow Serving's REST API: its paths, and the JSON of its requests and answers. */
#pragma once

#include "cli/serve/query.h"
#include "cli/values/json.h"

extern const tr_protocol tr_http_protocol;

extern const tr_method tr_rest_predict, tr_rest_classify, tr_rest_regress, tr_rest_status, tr_rest_metadata,
    tr_rest_metrics;

typedef struct {
    const tr_method *method;
    tr_model_spec spec; /* points into the target */
} tr_rest_route;

/* `target` is the request line's, and is overwritten. Sets *out even on failure. */
tr_status *tr_rest_find_route(const tr_serve_settings *settings, const char *verb, char *target,
                              tr_rest_route *out);

/* Of a query that has its outcome. */
int tr_http_status_of(const tr_query *query);
void tr_rest_put_failure(const tr_status *failure, tr_text *answer);

/* ---- Between the methods' files ---- */

/* The value of one of a request's keys, which is yet to be read. */
typedef struct {
    const char *key;
    tr_json_reader reader; /* ends with the value; `at` is NULL if the key is absent */
    int64_t most_elements;
} tr_rest_member;

/* Finds the two members, and gives the signature's name, or NULL. That may come last, and it decides how
 * the rest is read. */
tr_status *tr_rest_read_request(tr_query *query, tr_rest_member members[2], const char **signature);
/* Charges for the longest JSON that the fetches could make, with so many bytes around each row. */
tr_status *tr_rest_charge_answer(tr_query *query, size_t row_bytes);

static inline void tr_rest_put(tr_query *query, const char *text) {
    tr_text_add(&query->answer, text, strlen(text));
}
