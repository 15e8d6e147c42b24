/* Classification and regression, which feed a signature serialised Examples. Any thread. */
#pragma once

#include "cli/serve/query.h"

typedef struct {
    const troupe_signature *signature;
    bool is_classification;
} tr_example_task;

/* A query's notes. Its tasks share the examples and run as one step. */
typedef struct {
    int64_t example_count;
    int task_count;
    tr_example_task tasks[];
} tr_example_tasks;

/* These three come in this order. */
void tr_examples_begin(tr_query *query, int most_tasks);
tr_status *tr_examples_add_task(tr_query *query, const char *signature, bool is_classification);
/* `pack` appends an example to the context that `packed` holds, since messages that follow one another
 * merge. The caller has charged for the examples' own bytes. */
tr_status *tr_examples_feed(tr_query *query, int64_t count, tr_text *packed,
                            tr_status *(*pack)(void *context, int64_t index, tr_text *packed), void *context);

/* Each has a row for each example. One of the two may be NULL. */
typedef struct {
    const tr_tensor *classes, *scores;
    int64_t width;
} tr_classes;

tr_status *tr_examples_classes(const tr_query *query, const troupe_signature *signature, tr_classes *out);
/* A value for each example. */
tr_status *tr_examples_values(const tr_query *query, const troupe_signature *signature,
                              const tr_tensor **out);
