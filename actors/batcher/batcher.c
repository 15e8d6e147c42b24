#include "actors/batcher/state.h"

#include "base/tuning.h"
#include "graph/plan/writers.h"
#include "mailbox/loop.h"
#include "mailbox/scheduler.h"

#include <inttypes.h>

typedef struct tr_running_batch {
    LIST_ENTRY(tr_running_batch) link;
    tr_batch_members members;
    int64_t count, rows; /* with those that fill it up */
    const tr_msg *request;
    uint64_t step, serial;
    int64_t began_ns;
    bool is_cancelled;
    int input_count;
    tr_tensor *inputs[];
} batch;

const tr_msg_type tr_batch_due_type = {"batch due", sizeof(tr_msg), NULL};
const tr_msg_type tr_close_batcher_type = {"close batcher", sizeof(tr_msg), NULL};

static tr_status *cancelled(void) {
    return tr_error(TR_CANCELLED, "the request was cancelled in its batch");
}

static void fail(const tr_batcher *self, tr_batch_member *member, tr_status *failure, tr_ctx *ctx) {
    self->kind->answer(ctx, member->request, failure, NULL, 0);
    free(member);
}

static tr_batch_member *dequeue(tr_batcher *self, tr_batch_member *member) {
    TAILQ_REMOVE(&self->queue, member, link);
    self->queued--;
    self->queued_rows -= member->rows;
    return member;
}

/* ---- Ending a batch ---- */

static bool has_rows(tr_batch_outcome outcome, int64_t rows) {
    for (int i = 0; i < outcome.output_count; i++) {
        const tr_tensor *output = outcome.outputs[i];
        if (!output || output->shape.rank == 0 || output->shape.dims[0] != rows) return false;
    }
    return true;
}

static void give_part(const tr_batcher *self, tr_batch_member *member, tr_batch_outcome outcome,
                      int64_t first_row, bool is_whole, tr_ctx *ctx) {
    tr_tensor **parts = tr_alloc_array((size_t)outcome.output_count + 1, sizeof *parts);
    tr_status *err = NULL;
    for (int i = 0; i < outcome.output_count && !err; i++) {
        const tr_tensor *output = outcome.outputs[i];
        if (is_whole) {
            parts[i] = output ? tr_tensor_retain(output) : NULL;
            continue;
        }
        tr_shape shape = output->shape;
        shape.dims[0] = member->rows;
        err = tr_tensor_view(output, first_row * (output->count / output->shape.dims[0]), &shape, &parts[i]);
    }
    if (err) tr_tensors_release(parts, outcome.output_count);
    self->kind->answer(ctx, member->request, err, parts, err ? 0 : outcome.output_count);
    free(parts);
    free(member);
}

bool tr_plan_writes(const tr_plan *plan) {
    for (int i = 0; !plan->writer && i < plan->part_count; i++)
        if (tr_find_writer(&plan->parts[i].draft)) return true;
    return plan->writer != NULL;
}

/* Whether it may be the fault of one member, or of their being joined. */
static bool may_succeed_alone(const tr_batcher *self, tr_batch_outcome outcome) {
    const tr_code code = outcome.status ? outcome.status->code : TR_OK;
    return code != TR_DEADLINE_EXCEEDED && code != TR_UNAVAILABLE && !self->close && !self->writes &&
           !(outcome.plan && tr_plan_writes(outcome.plan));
}

static void end_batch(tr_batcher *self, batch *ended, tr_batch_outcome outcome, tr_ctx *ctx) {
    const bool is_whole = TAILQ_FIRST(&ended->members)->rows == ended->rows;
    const bool is_sound = !outcome.status && (is_whole || has_rows(outcome, ended->rows));
    const bool runs_alone = !is_sound && !is_whole && may_succeed_alone(self, outcome);
    int64_t row = 0;
    for (tr_batch_member *member = TAILQ_FIRST(&ended->members), *next; member; member = next) {
        next = TAILQ_NEXT(member, link);
        row += member->rows;
        if (member->is_cancelled) {
            fail(self, member, cancelled(), ctx);
        } else if (is_sound) {
            give_part(self, member, outcome, row - member->rows, is_whole, ctx);
        } else if (runs_alone) {
            tr_send(ctx, self->target, member->request);
            free(member);
        } else {
            fail(self, member,
                 outcome.status
                     ? tr_status_copy(outcome.status)
                     : tr_error(TR_FAILED_PRECONDITION, "an output lacks a row for each of the batch's"),
                 ctx);
        }
    }
    tr_tensors_release(ended->inputs, ended->input_count);
    free(ended);
}

/* ---- Starting one ---- */

/* The oldest request, and those that can go with it. */
static batch *gather(tr_batcher *self) {
    const tr_batching *limits = &self->batching;
    const tr_batch_member *first = TAILQ_FIRST(&self->queue);
    batch *next = tr_alloc(sizeof *next + (size_t)first->input_count * sizeof(tr_tensor *));
    next->input_count = first->input_count;
    TAILQ_INIT(&next->members);
    for (tr_batch_member *member = TAILQ_FIRST(&self->queue), *later;
         member && next->rows < limits->most_rows; member = later) {
        later = TAILQ_NEXT(member, link);
        if (member != first && (next->rows + member->rows > limits->most_rows ||
                                !tr_members_can_join(first, member, limits->pads)))
            continue;
        dequeue(self, member);
        TAILQ_INSERT_TAIL(&next->members, member, link);
        next->count++;
        next->rows += member->rows;
    }
    return next;
}

static void report(const tr_batcher *self, const batch *next) {
    int64_t *waits = tr_alloc_array((size_t)next->count, sizeof *waits);
    int count = 0;
    const tr_batch_member *member;
    TAILQ_FOREACH(member, &next->members, link) {
        waits[count++] = next->began_ns - member->arrived_ns;
    }
    self->batching.observe(self->batching.context, next->rows, waits, count);
    free(waits);
}

/* The latest of its members', so that none is cut short by another's. */
static int64_t deadline_of(const batch *next) {
    int64_t latest = 0;
    const tr_batch_member *member;
    TAILQ_FOREACH(member, &next->members, link) {
        if (!member->deadline_ns) return 0;
        latest = tr_max(latest, member->deadline_ns);
    }
    return latest;
}

static void start_batch(tr_batcher *self, tr_ctx *ctx) {
    batch *next = gather(self);
    next->began_ns = tr_now(ctx);
    if (self->batching.observe) report(self, next);
    int size = 0;
    while (size < self->batching.size_count && self->batching.sizes[size] < next->rows) size++;
    if (size < self->batching.size_count) next->rows = self->batching.sizes[size];
    if (next->count > 1) tr_share_work(ctx);
    tr_status *err = NULL;
    for (int i = 0; i < next->input_count && !err; i++)
        err = tr_join_input(&next->members, i, next->rows, &next->inputs[i]);
    if (err) {
        end_batch(self, next, (tr_batch_outcome){err}, ctx);
        tr_status_free(err);
        return;
    }
    next->serial = tr_scheduler_next_number(tr_scheduler_of(ctx));
    tr_msg *request = self->kind->request_for(ctx, TAILQ_FIRST(&next->members), next->inputs,
                                              deadline_of(next), next->serial);
    next->request = request;
    next->step = request->step;
    LIST_INSERT_HEAD(&self->running, next, link);
    self->running_count++;
    tr_send(ctx, self->target, request);
}

/* ---- When ---- */

/* A batch uses every core, so the next waits for it, and grows. But not for one that takes unusually long. */
static int64_t due_time(const tr_batcher *self) {
    const tr_batching *limits = &self->batching;
    const int64_t arrived = TAILQ_FIRST(&self->queue)->arrived_ns;
    if (self->running_count >= limits->concurrency) return INT64_MAX;
    if (self->queued_rows >= limits->most_rows) return 0;
    if (self->running_count > 0)
        return arrived + tr_max(tr_max(limits->timeout_ns, TR_BATCH_PATIENCE_NS), 2 * self->last_span_ns);
    return self->queued >= self->expected ? 0 : tr_max(arrived, self->last_end_ns) + limits->timeout_ns;
}

static void set_timer(tr_batcher *self, int64_t time_ns, tr_ctx *ctx) {
    if (self->timer && self->timer_ns == time_ns) return;
    if (self->timer) tr_cancel_timer(ctx, &self->timer);
    self->timer_ns = time_ns;
    if (time_ns < INT64_MAX)
        self->timer = tr_send_at(ctx, tr_self(ctx), tr_msg_new(&tr_batch_due_type, 0, 0), time_ns);
}

/* Ends each turn. */
static void advance(tr_batcher *self, tr_ctx *ctx) {
    const int64_t now = tr_now(ctx);
    int64_t wake = INT64_MAX;
    for (tr_batch_member *oldest; wake == INT64_MAX && (oldest = TAILQ_FIRST(&self->queue));) {
        const int64_t deadline = oldest->deadline_ns ? oldest->deadline_ns : INT64_MAX, due = due_time(self);
        if (deadline <= now)
            fail(self, dequeue(self, oldest),
                 tr_error(TR_DEADLINE_EXCEEDED, "the request was still waiting for its batch"), ctx);
        else if (due <= now)
            start_batch(self, ctx);
        else if ((wake = tr_min(due, deadline)) == INT64_MAX)
            break;
    }
    set_timer(self, wake, ctx);
    if (!self->close || self->running_count > 0) return;
    if (self->kind->returns_close)
        tr_send(ctx, self->close->from, self->close);
    else
        tr_msg_free(self->close);
    self->close = NULL;
    tr_stop(ctx, tr_self(ctx));
}

/* ---- Messages ---- */

void tr_batcher_admit(tr_batcher *self, tr_batch_member member, tr_ctx *ctx) {
    const tr_batching *limits = &self->batching;
    member.rows = tr_rows_of_member(&member);
    member.arrived_ns = tr_now(ctx);
    if (member.rows == 0 || member.rows > limits->most_rows || self->close) {
        tr_send(ctx, self->target, member.request);
    } else if ((self->queued_rows + member.rows - 1) / limits->most_rows >= limits->most_batches) {
        self->kind->answer(ctx, member.request,
                           tr_error(TR_UNAVAILABLE,
                                    "%" PRId64 " rows are waiting for a batch, and the queue is full",
                                    self->queued_rows),
                           NULL, 0);
    } else {
        tr_keep(ctx);
        tr_batch_member *kept = tr_memdup(&member, sizeof member);
        TAILQ_INSERT_TAIL(&self->queue, kept, link);
        self->queued++;
        self->queued_rows += member.rows;
        advance(self, ctx);
    }
}

void tr_batcher_finish(tr_batcher *self, const tr_msg *answer, tr_batch_outcome outcome, tr_ctx *ctx) {
    batch *ended = LIST_FIRST(&self->running);
    while (ended->request != answer) ended = LIST_NEXT(ended, link);
    LIST_REMOVE(ended, link);
    self->running_count--;
    self->expected = ended->count + self->queued;
    self->last_end_ns = tr_now(ctx);
    if (!outcome.status) self->last_span_ns = self->last_end_ns - ended->began_ns;
    end_batch(self, ended, outcome, ctx);
    advance(self, ctx);
}

/* With NULL, all of them. A batch borrows from its members, so they are answered when it ends, and it ends
 * early only if none is left to want it. */
static void cancel_members(tr_batcher *self, const tr_msg *cancellation, tr_ctx *ctx) {
    for (tr_batch_member *member = TAILQ_FIRST(&self->queue), *next; member; member = next) {
        next = TAILQ_NEXT(member, link);
        if (!cancellation || self->kind->cancels(cancellation, member->request))
            fail(self, dequeue(self, member), cancelled(), ctx);
    }
    batch *each;
    LIST_FOREACH(each, &self->running, link) {
        bool is_wanted = false;
        tr_batch_member *member;
        TAILQ_FOREACH(member, &each->members, link) {
            member->is_cancelled |= !cancellation || self->kind->cancels(cancellation, member->request);
            is_wanted |= !member->is_cancelled;
        }
        if (is_wanted || each->is_cancelled) continue;
        each->is_cancelled = true;
        tr_send(ctx, self->target, self->kind->cancellation_of(ctx, each->step, each->serial));
    }
    advance(self, ctx);
}

void tr_batcher_on_cancel(void *state, void *message, tr_ctx *ctx) {
    tr_batcher *self = state;
    cancel_members(self, message, ctx);
    tr_send(ctx, self->target, message);
}

void tr_batcher_on_due(void *state, void *message, tr_ctx *ctx) {
    (void)message;
    set_timer(state, INT64_MAX, ctx);
    advance(state, ctx);
}

void tr_batcher_on_close(void *state, void *message, tr_ctx *ctx) {
    tr_batcher *self = state;
    tr_keep(ctx);
    self->close = message;
    cancel_members(self, NULL, ctx);
}

/* ---- Its life ---- */

tr_status *tr_batching_check(const tr_batching *batching) {
    if (batching->most_rows < 0 || batching->most_batches < 0 || batching->concurrency < 0 ||
        batching->size_count < 0)
        return tr_invalid("a batching parameter is negative");
    if (batching->size_count > 0 && !batching->sizes) return tr_invalid("allowed_batch_sizes is NULL");
    for (int i = 0; i < batching->size_count; i++)
        if (batching->sizes[i] <= (i ? batching->sizes[i - 1] : 0))
            return tr_invalid("allowed_batch_sizes must be positive, and rise");
    if (batching->size_count > 0 && batching->most_rows > 0 &&
        batching->sizes[batching->size_count - 1] > batching->most_rows)
        return tr_invalid("allowed_batch_sizes goes past max_batch_size");
    return NULL;
}

tr_status *tr_batcher_spawn(tr_ctx *ctx, tr_batcher prototype, const char *label, tr_addr *out) {
    TR_TRY(tr_batching_check(&prototype.batching));
    TR_TRY(tr_loop_start(tr_scheduler_of(ctx)));
    tr_batcher *self = tr_memdup(&prototype, sizeof prototype);
    tr_batching *limits = &self->batching;
    TAILQ_INIT(&self->queue);
    limits->sizes =
        limits->size_count ? tr_memdup(limits->sizes, (size_t)limits->size_count * sizeof(int64_t)) : NULL;
    if (limits->sizes) limits->most_rows = limits->sizes[limits->size_count - 1];
    if (!limits->most_rows) limits->most_rows = TR_BATCH_ROWS;
    if (!limits->most_batches) limits->most_batches = tr_ceil_div(TR_MAX_WAITING_ROWS, limits->most_rows);
    if (!limits->concurrency) limits->concurrency = TR_BATCHES_AT_ONCE;
    limits->timeout_ns =
        limits->timeout_ns ? tr_min(tr_max(limits->timeout_ns, 0), INT64_MAX / 4) : TR_BATCH_TIMEOUT_NS;
    *out = tr_spawn(ctx, self->kind->behaviour, self, NULL, label);
    return NULL;
}

void tr_batcher_destroy(void *state, tr_ctx *ctx) {
    (void)ctx;
    tr_batcher *self = state;
    free((void *)self->batching.sizes);
    free(self);
}
