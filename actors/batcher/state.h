/* Between the batcher's files. batcher.c decides what runs when; steps.c and calls.c know the messages. */
#pragma once

#include "actors/batcher/batcher.h"

#include <sys/queue.h>

/* A request that the batcher has kept. */
typedef struct tr_batch_member {
    tr_msg *request;
    tr_bytes key; /* only equal ones are joined */
    tr_tensor *const *inputs;
    int input_count;
    int joined_count;    /* the inputs after these, and scalars, must be the same in all */
    int64_t deadline_ns; /* 0 for none */
    /* batcher.c's. */
    TAILQ_ENTRY(tr_batch_member) link;
    int64_t rows, arrived_ns;
    bool is_cancelled;
} tr_batch_member;

typedef TAILQ_HEAD(, tr_batch_member) tr_batch_members;

/* The answer to a batch. All is borrowed from that message. */
typedef struct {
    const tr_status *status;
    tr_tensor *const *outputs;
    int output_count;
    const tr_plan *plan; /* that it ran, if the batcher does not know already whether that writes */
} tr_batch_outcome;

typedef struct {
    const tr_behaviour *behaviour;
    /* The request for a batch, like its first member's but with these inputs, which it borrows. `serial` is
     * unique in the process. */
    tr_msg *(*request_for)(tr_ctx *ctx, const tr_batch_member *first, tr_tensor *const *inputs,
                           int64_t deadline_ns, uint64_t serial);
    /* What ends that request early. */
    tr_msg *(*cancellation_of)(tr_ctx *ctx, uint64_t step, uint64_t serial);
    bool (*cancels)(const tr_msg *cancellation, const tr_msg *request);
    /* Takes the status, or else the outputs. */
    void (*answer)(tr_ctx *ctx, tr_msg *request, tr_status *status, tr_tensor **outputs, int count);
    bool returns_close;
} tr_batch_kind;

typedef struct {
    const tr_batch_kind *kind;
    tr_addr target;
    tr_batching batching;
    bool writes;
    tr_batch_members queue;
    int64_t queued, queued_rows;
    LIST_HEAD(, tr_running_batch) running;
    int64_t running_count;
    int64_t expected;                  /* requests */
    int64_t last_end_ns, last_span_ns; /* of a batch */
    tr_timer timer;
    int64_t timer_ns;
    tr_msg *close;
} tr_batcher;

tr_status *tr_batcher_spawn(tr_ctx *ctx, tr_batcher prototype, const char *label, tr_addr *out);

/* For the kinds' handlers. A request that cannot be joined goes on to the target, as each cancellation does.
 */
void tr_batcher_admit(tr_batcher *self, tr_batch_member member, tr_ctx *ctx);
void tr_batcher_finish(tr_batcher *self, const tr_msg *answer, tr_batch_outcome outcome, tr_ctx *ctx);
void tr_batcher_on_cancel(void *state, void *message, tr_ctx *ctx);
void tr_batcher_on_due(void *state, void *message, tr_ctx *ctx);
void tr_batcher_on_close(void *state, void *message, tr_ctx *ctx);
void tr_batcher_destroy(void *state, tr_ctx *ctx);

extern const tr_msg_type tr_batch_due_type;

/* Whether running it again would change state again. */
bool tr_plan_writes(const tr_plan *plan);

/* ---- tensors.c ---- */

/* 0 if its inputs do not agree on that, or it has none to join. */
int64_t tr_rows_of_member(const tr_batch_member *member);
bool tr_members_can_join(const tr_batch_member *a, const tr_batch_member *b, bool pads);
/* One input of them all. Rows past theirs are copies of the first. */
tr_status *tr_join_input(const tr_batch_members *members, int input, int64_t rows, tr_tensor **out);
