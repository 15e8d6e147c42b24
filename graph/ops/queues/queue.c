#include "graph/ops/queues/queue.h"

#include "base/vec.h"

#include <inttypes.h>

/* A call's `carry`. While it is in a line the queue is alive, as a dying queue empties its lines. */
typedef struct tr_queue_request {
    tr_object object;
    TAILQ_ENTRY(tr_queue_request) place;
    tr_queue *queue; /* NULL once it has ended */
    tr_call *call;
    tr_queue_action action;
    int64_t wanted, given;
    TR_VEC(tr_element) taken; /* a batch may be larger than the queue, so it is taken as it comes */
    tr_status *outcome;       /* if it ended before it was parked */
} request;

static const tr_class request_class = {"queue request", sizeof(request)};

static tr_queue_line *line_of(const request *self) {
    return self->action < TR_DEQUEUE ? &self->queue->givers : &self->queue->takers;
}

static void put_back(request *self) {
    while (self->taken.count > 0)
        tr_queue_ring_put_back(&self->queue->store, self->taken.items[--self->taken.count]);
}

static void leave(request *self) {
    put_back(self);
    tr_vec_free(&self->taken);
    TAILQ_REMOVE(line_of(self), self, place);
    self->queue = NULL;
}

/* Takes `status`. */
static void end(request *self, tr_status *status) {
    leave(self);
    if (self->call->wait)
        tr_finish_parked(self->call, status);
    else
        self->outcome = status;
}

/* ---- Serving. Each of these tells whether it changed anything. ---- */

static bool serve_giver(tr_queue *queue, request *self) {
    if (queue->closed) {
        end(self, tr_error(TR_CANCELLED, "queue '%s' is closed", queue->name));
        return true;
    }
    queue->closed = self->action == TR_CLOSE;
    const int64_t before = self->given;
    tr_status *status = NULL;
    while (!status && self->given < self->wanted && queue->store.count < queue->spec.capacity) {
        tr_element element = NULL;
        status = tr_queue_ring_make_room(&queue->store);
        if (!status)
            status =
                tr_element_from_inputs(self->call, self->action == TR_ENQUEUE ? -1 : self->given, &element);
        if (!status) tr_queue_ring_add(&queue->store, element);
        self->given++;
    }
    if (!status && self->given < self->wanted) return self->given > before;
    end(self, status);
    return true;
}

static tr_status *deliver(tr_queue *queue, request *self) {
    const int components = queue->spec.components;
    if (self->action == TR_DEQUEUE)
        for (int i = 0; i < components; i++) self->call->out[i] = tr_tensor_retain(self->taken.items[0][i]);
    else
        TR_TRY(tr_output_batch(self->call, &queue->spec, self->taken.items, self->taken.count));
    while (self->taken.count > 0) tr_element_free(self->taken.items[--self->taken.count], components);
    return NULL;
}

static bool serve_taker(tr_queue *queue, request *self) {
    const int64_t within_reach = self->taken.count + queue->store.count;
    if (queue->closed && within_reach < self->wanted) {
        if (self->action != TR_DEQUEUE_UP_TO || within_reach == 0) {
            end(self, tr_error(TR_OUT_OF_RANGE,
                               "queue '%s' is closed, with %" PRId64 " of the %" PRId64 " elements asked for",
                               queue->name, within_reach, self->wanted));
            return true;
        }
        put_back(self);
        self->wanted = within_reach;
    }
    /* A batch is sorted only if it is taken all at once. */
    if (queue->spec.order == TR_LOWEST_FIRST && within_reach < self->wanted) return false;
    const int64_t reserve = queue->closed ? 0 : queue->spec.min_after_dequeue;
    const int before = self->taken.count;
    while (self->taken.count < self->wanted && queue->store.count > reserve)
        tr_vec_push(&self->taken, tr_queue_ring_take(&queue->store));
    if (self->taken.count < self->wanted) return self->taken.count > before;
    end(self, deliver(queue, self));
    return true;
}

void tr_queue_serve(tr_queue *queue) {
    for (bool changed = true; changed;) {
        changed = false;
        while (!TAILQ_EMPTY(&queue->givers) && serve_giver(queue, TAILQ_FIRST(&queue->givers)))
            changed = true;
        while (!TAILQ_EMPTY(&queue->takers) && serve_taker(queue, TAILQ_FIRST(&queue->takers)))
            changed = true;
    }
}

/* ---- Waiting ---- */

static void withdraw(tr_call *call) {
    request *self = (request *)call->carry;
    tr_queue *queue = self->queue;
    leave(self);
    tr_queue_serve(queue);
}

static void describe(const tr_call *call, tr_text *text) {
    const request *self = (const request *)call->carry;
    const tr_queue *queue = self->queue;
    const int64_t missing = self->wanted - self->given - self->taken.count;
    if (self->action == TR_CLOSE)
        tr_text_printf(text, "the earlier enqueues to");
    else
        tr_text_printf(text, "%s%" PRId64 " element%s %s", self->action < TR_DEQUEUE ? "room for " : "",
                       missing, missing == 1 ? "" : "s", self->action < TR_DEQUEUE ? "in" : "of");
    tr_text_printf(text, " queue '%s', which holds %" PRId64, queue->name, queue->store.count);
    if (queue->spec.capacity < TR_MAX_QUEUED_ELEMENTS)
        tr_text_printf(text, " of %" PRId64, queue->spec.capacity);
    if (queue->spec.min_after_dequeue)
        tr_text_printf(text, " and must keep %" PRId64, queue->spec.min_after_dequeue);
}

static const tr_wait wait_in_line = {withdraw, describe};

tr_status *tr_queue_submit(tr_queue *queue, tr_call *call, tr_queue_action action, int64_t count) {
    request *self = tr_object_new(&request_class);
    call->carry = &self->object;
    self->queue = queue;
    self->call = call;
    self->action = action;
    self->wanted = count;
    TAILQ_INSERT_TAIL(line_of(self), self, place);
    tr_queue_serve(queue);
    return self->queue ? tr_park(call, &wait_in_line) : self->outcome;
}

/* ---- The queue's own life ---- */

static void cancel_line(tr_queue *queue, tr_queue_line *line) {
    while (!TAILQ_EMPTY(line))
        end(TAILQ_FIRST(line), tr_error(TR_CANCELLED, "queue '%s' was destroyed", queue->name));
}

void tr_queue_close_now(tr_queue *queue) {
    queue->closed = true;
    tr_queue_serve(queue);
}

static void clear_queue(tr_object *object) {
    tr_queue *queue = (tr_queue *)object;
    cancel_line(queue, &queue->givers);
    cancel_line(queue, &queue->takers);
    tr_queue_ring_clear(&queue->store);
    free(queue->spec.types);
    free(queue->spec.shapes);
    free(queue->name);
}

const tr_class tr_queue_class = {"queue", sizeof(tr_queue), clear_queue};

tr_queue *tr_queue_new(const char *name, const tr_queue_spec *spec) {
    const size_t components = (size_t)spec->components;
    tr_queue *queue = tr_object_new(&tr_queue_class);
    queue->name = tr_strdup(name);
    queue->spec = *spec;
    queue->spec.types = tr_memdup(spec->types, components * sizeof *spec->types);
    if (spec->shapes) queue->spec.shapes = tr_memdup(spec->shapes, components * sizeof *spec->shapes);
    queue->store = (tr_queue_ring){.order = spec->order, .components = spec->components};
    TAILQ_INIT(&queue->givers);
    TAILQ_INIT(&queue->takers);
    return queue;
}
