#include "graph/ops/queues/line.h"

/* A parked call's `carry`. */
typedef struct tr_waiter {
    tr_object object;
    TAILQ_ENTRY(tr_waiter) place;
    tr_line *line;
    tr_call *call;
    const tr_errand *errand;
} waiter;

static const tr_class waiter_class = {"place in a line", sizeof(waiter)};

static bool is_ready(const tr_line *line, const tr_call *call, const tr_errand *errand) {
    for (const waiter *each = TAILQ_FIRST(&line->waiters); errand->keeps_order && each && each->call != call;
         each = TAILQ_NEXT(each, place))
        if (each->errand == errand) return false;
    return !errand->is_ready || errand->is_ready(line, call);
}

void tr_line_serve(tr_line *line) {
    for (waiter *each = TAILQ_FIRST(&line->waiters); each;) {
        if (!is_ready(line, each->call, each->errand)) {
            each = TAILQ_NEXT(each, place);
            continue;
        }
        TAILQ_REMOVE(&line->waiters, each, place);
        tr_finish_parked(each->call, each->errand->perform(line, each->call));
        each = TAILQ_FIRST(&line->waiters);
    }
}

static void withdraw(tr_call *call) {
    waiter *self = (waiter *)call->carry;
    TAILQ_REMOVE(&self->line->waiters, self, place);
    tr_line_serve(self->line);
}

static void describe(const tr_call *call, tr_text *text) {
    tr_text_printf(text, "%s", ((const waiter *)call->carry)->errand->awaited);
}

static const tr_wait wait_in_line = {withdraw, describe};

tr_status *tr_line_join(tr_line *line, tr_call *call, const tr_errand *errand) {
    if (TAILQ_EMPTY(&line->waiters)) TAILQ_INIT(&line->waiters);
    if (is_ready(line, call, errand)) {
        tr_status *status = errand->perform(line, call);
        tr_line_serve(line);
        return status;
    }
    waiter *self = tr_object_new(&waiter_class);
    call->carry = &self->object;
    self->line = line;
    self->call = call;
    self->errand = errand;
    TAILQ_INSERT_TAIL(&line->waiters, self, place);
    return tr_park(call, &wait_in_line);
}

void tr_line_serve_with(const tr_call *parked) {
    if (parked->wait == &wait_in_line) tr_line_serve(((const waiter *)parked->carry)->line);
}

void tr_line_close(tr_line *line) {
    for (waiter *each; (each = TAILQ_FIRST(&line->waiters));) {
        TAILQ_REMOVE(&line->waiters, each, place);
        tr_finish_parked(each->call,
                         tr_error(TR_CANCELLED, "its %s was destroyed", line->object.class->name));
    }
}
