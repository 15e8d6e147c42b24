/* Joins steps that arrive together into one, along the first axis of their feeds, and parts the fetches. It
 * is right only for a model whose rows do not affect one another. Every function may be called from any
 * thread. */
#ifndef TROUPE_BATCHING_H
#define TROUPE_BATCHING_H

#include "troupe.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct troupe_batcher troupe_batcher;

/* Zeroed members are defaults. */
typedef struct {
    int64_t max_batch_size; /* in rows: 1,000. A larger step runs alone */
    /* How long a batch waits for steps that are expected: 1,000, and negative for not at all. As many are
     * expected as were there when the last batch ended, so a lone caller does not wait. */
    int64_t timeout_us;
    int64_t max_enqueued_batches; /* past so many batches' rows, steps get TF_UNAVAILABLE: 65,536 rows */
    int64_t concurrency;          /* the most batches that run at once: 8 */
    /* Rising. A batch is filled up to the next of these with copies of its first row. */
    const int64_t *allowed_batch_sizes;
    int allowed_batch_size_count;
    /* Also joins feeds whose other axes differ, by padding each with its first element. */
    bool pad_variable_length_inputs;
    /* Told of each batch as it starts: its rows, and how long each step has waited. It must be quick. */
    void (*on_batch)(void *context, int64_t rows, const int64_t *waits_ns, int step_count);
    void *batch_context;
    void *reserved[4];
} troupe_batching;

/* Fails for options that troupe_batcher_new would refuse. */
void troupe_check_batching(const troupe_batching *options, TF_Status *status);
/* `options` may be NULL. Returns NULL on failure. */
troupe_batcher *troupe_batcher_new(troupe_model *model, const troupe_batching *options, TF_Status *status);
/* Cancels the steps that are in batches or wait for one. It must come before troupe_close. Accepts NULL. */
void troupe_batcher_delete(troupe_batcher *batcher);

/* As troupe_start. Steps are joined if they have the same names in the same order, equal scalars, and feeds
 * that differ only in their first size. If a batch fails, or a fetch lacks its rows, each step is run alone,
 * unless it writes state. A step's batch goes on until all its steps are cancelled or past their timeouts. */
void troupe_start_batched(troupe_batcher *batcher, const troupe_step *step, troupe_done *done, void *context);

#ifdef __cplusplus
}
#endif

#endif
