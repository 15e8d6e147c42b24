#include "cli/serve/query.h"

#include "api/tf/status.h"
#include "base/headroom.h"
#include "base/tuning.h"

#include <math.h>

enum {
    /* A query's own struct, its arena and its transport's part. */
    OVERHEAD_BYTES = 4 << 10,
};

static size_t bytes_of_values(const troupe_value *values, int count) {
    size_t bytes = 0;
    for (int i = 0; i < count; i++) bytes += tr_held_bytes(tr_tensor_of(values[i].tensor));
    return bytes;
}

static void drop_tensors(troupe_value *values, int count) {
    for (int i = 0; i < count; i++) {
        TF_DeleteTensor(values[i].tensor);
        values[i].tensor = NULL;
    }
}

static void clear(tr_query *self) {
    drop_tensors(self->feeds.items, self->feeds.count);
    drop_tensors(self->fetches.items, self->fetches.count);
    tr_vec_free(&self->feeds);
    tr_vec_free(&self->fetches);
    tr_vec_free(&self->targets);
    tr_text_free(&self->body);
    tr_text_free(&self->answer);
    tr_arena_free(&self->unpacked);
    tr_arena_free(&self->arena);
    tr_charge_reduce(&self->charge, 0);
}

/* ---- The stages. Any thread. ---- */

static size_t body_limit(const tr_query *self) {
    return self->method->is_brief ? TR_MAX_BRIEF_REQUEST_BYTES : self->server->settings.most_body_bytes;
}

static tr_status *read_body(tr_query *self) {
    if (self->is_compressed) TR_TRY(tr_query_inflate(self));
    return self->method->read && self->body.size <= body_limit(self) ? self->method->read(self) : NULL;
}

static tr_status *decode(tr_query *self) {
    TR_TRY(self->method->decode(self));
    tr_text_free(&self->body);
    tr_arena_free(&self->unpacked);
    tr_charge_reduce(&self->charge, OVERHEAD_BYTES + bytes_of_values(self->feeds.items, self->feeds.count));
    return NULL;
}

static tr_status *encode(tr_query *self) {
    TR_TRY(self->method->encode(self));
    tr_arena_free(&self->unpacked);
    drop_tensors(self->fetches.items, self->fetches.count);
    return NULL;
}

static troupe_step step_of(const tr_query *self) {
    return (troupe_step){.signature = self->signature->key,
                         .feeds = self->feeds.items,
                         .feed_count = self->feeds.count,
                         .fetches = self->fetches.items,
                         .fetch_count = self->fetches.count,
                         .targets = self->targets.items,
                         .target_count = self->targets.count,
                         .cancel = self->cancellation,
                         .any_shape = true};
}

static tr_status *run_stages(tr_query *self) {
    TR_TRY(read_body(self));
    TR_TRY(decode(self));
    troupe_step step = step_of(self);
    step.label = "warm-up";
    step.timeout_ms = (int64_t)ceil(self->timeout * 1e3);
    TF_Status *status = TF_NewStatus();
    troupe_run(self->version->model, &step, status);
    TR_TRY(tr_outcome_of(status));
    return encode(self);
}

tr_status *tr_query_run_now(tr_server *server, const tr_method *method, tr_version *version, tr_bytes body,
                            tr_text *answer) {
    tr_request_budget own = {server->settings.request_memory};
    tr_query self = {.server = server,
                     .method = method,
                     .charge = {&own},
                     .timeout = server->settings.grpc_timeout,
                     .version = version};
    tr_status *err = tr_text_reserve(&self.body, body.size);
    if (!err) tr_text_add(&self.body, body.data, body.size);
    if (!err) err = run_stages(&self);
    *answer = self.answer;
    self.answer = (tr_text){0};
    clear(&self);
    return err;
}

/* ---- Ending ---- */

static void take_turn(tr_query *self);

/* A query that fails at once ends inside this loop, and must not start another. */
static void pass_turns_on(tr_version *version, int most_running) {
    if (version->is_passing_turns) return;
    version->is_passing_turns = true;
    for (tr_query *next; version->running < most_running && (next = TAILQ_FIRST(&version->waiting));) {
        TAILQ_REMOVE(&version->waiting, next, link);
        take_turn(next);
    }
    version->is_passing_turns = false;
}

static void destroy(tr_query *self) {
    tr_server *server = self->server;
    tr_version *version = self->version;
    if (self->has_turn) version->running--;
    if (version && !self->has_turn) TAILQ_REMOVE(&version->waiting, self, link);
    clear(self);
    troupe_cancellation_delete(self->cancellation);
    tr_status_free(self->failure);
    tr_status_free(self->outcome);
    free(self);
    server->query_count--;
    if (!version) return;
    server->step_count--;
    pass_turns_on(version, server->settings.most_running);
    tr_version_release(version);
}

/* The client hears of it now, even if a kernel that cannot be interrupted keeps the query for longer. */
static void end(tr_query *self, tr_status *failure) {
    tr_query_delivery *deliver = self->deliver;
    self->deliver = NULL;
    self->failure = tr_status_first(self->failure, failure);
    ev_timer_stop(self->server->loop, &self->deadline);
    tr_record_query(self);
    if (deliver) deliver(self->owner, self);
    self->is_over = true;
    if (!self->is_away)
        destroy(self);
    else if (self->cancellation)
        troupe_cancel(self->cancellation);
}

void tr_query_abandon(tr_query *self) {
    self->deliver = NULL;
    end(self, tr_error(TR_CANCELLED, "the client has gone"));
}

static void expire(struct ev_loop *loop, ev_timer *deadline, int events) {
    (void)loop, (void)events;
    tr_query *self = deadline->data;
    end(self, tr_error(TR_DEADLINE_EXCEEDED, "the request was still %s after its timeout of %g s",
                       self->has_turn ? "running" : "waiting", self->timeout));
}

tr_status *tr_query_take_answer(tr_query *self, tr_text *text, tr_charge *charge) {
    const size_t moved = (size_t)tr_min((int64_t)self->answer.size, (int64_t)self->charge.bytes);
    self->charge.bytes -= moved;
    charge->bytes += moved;
    if (text->data) {
        TR_TRY(tr_text_reserve(text, self->answer.size));
        tr_text_add(text, self->answer.data, self->answer.size);
    } else {
        *text = self->answer;
        self->answer = (tr_text){0};
    }
    return NULL;
}

/* ---- From stage to stage ---- */

static void go_on(tr_work *work) {
    tr_query *self = (tr_query *)work;
    tr_status *outcome = self->outcome;
    self->is_away = false;
    if (self->is_over) {
        destroy(self);
        return;
    }
    self->outcome = NULL;
    if (outcome)
        end(self, outcome);
    else
        self->then(self);
}

static void run_stage(tr_work *work) {
    tr_query *self = (tr_query *)work;
    self->outcome = tr_has_headroom() ? self->stage(self) : tr_no_memory("the request");
}

static void begin_stage(tr_query *self, tr_query_stage *stage, bool is_long, void (*then)(tr_query *)) {
    self->stage = stage;
    self->then = then;
    self->is_away = is_long;
    if (is_long) {
        tr_offload(&self->server->coders, &self->work);
    } else {
        run_stage(&self->work);
        go_on(&self->work);
    }
}

static bool is_long(const tr_query *self, size_t bytes) {
    return bytes > (self->method->is_grpc ? TR_INLINE_PROTOBUF_BYTES : TR_INLINE_JSON_BYTES);
}

static void succeed(tr_query *self) {
    end(self, NULL);
}

static void begin_to_encode(tr_query *self) {
    enum {
        PRINTING_COST = 4 /* of a tensor's byte, against reading one of a body */
    };
    begin_stage(self, encode, is_long(self, PRINTING_COST * self->charge.bytes), succeed);
}

/* Any thread. Fetches that the budget cannot hold go at once, before more steps add theirs. A peer's
 * refusal of our key is no fault of the client's. */
static void note_step_done(void *context, const TF_Status *status) {
    tr_query *self = context;
    const tr_code code = (tr_code)TF_GetCode(status);
    drop_tensors(self->feeds.items, self->feeds.count);
    tr_charge_reduce(&self->charge, OVERHEAD_BYTES);
    self->outcome =
        code ? tr_error(code == TR_UNAUTHENTICATED ? TR_UNAVAILABLE : code, "%s", TF_Message(status))
             : tr_charge_add(&self->charge, bytes_of_values(self->fetches.items, self->fetches.count),
                             "the outputs");
    if (self->outcome) drop_tensors(self->fetches.items, self->fetches.count);
    tr_finish_on_loop(&self->server->completions, &self->work);
}

static void start_step(tr_query *self) {
    self->cancellation = troupe_cancellation_new();
    const troupe_step step = step_of(self);
    self->then = begin_to_encode;
    self->is_away = true;
    if (self->version->batcher)
        troupe_start_batched(self->version->batcher, &step, note_step_done, self);
    else
        troupe_start(self->version->model, &step, note_step_done, self);
}

static void take_turn(tr_query *self) {
    self->has_turn = true;
    self->version->running++;
    self->waited = ev_now(self->server->loop) - self->submitted;
    begin_stage(self, decode, is_long(self, self->body.size), start_step);
}

static tr_status *find_version(const tr_query *self, tr_version **out) {
    const tr_server *server = self->server;
    TR_TRY(tr_registry_find_version(&server->registry, self->spec, out));
    if (server->step_count < server->settings.most_requests) return NULL;
    return tr_error(TR_UNAVAILABLE, "the server is full: %d requests are running or waiting",
                    server->step_count);
}

static tr_status *check_size(tr_query *self, uint64_t size) {
    if (size <= body_limit(self)) return NULL;
    self->is_too_large = true;
    return tr_error(TR_RESOURCE_EXHAUSTED, "the body is larger than %zu bytes%s", body_limit(self),
                    self->method->is_brief ? "" : "; the server's --max-body sets that");
}

/* A description is charged once it is written. Without the token, a client gets only a few bytes. */
static tr_status *describe(tr_query *self) {
    TR_TRY(self->method->describe(self));
    return self->method->needs_no_token ? NULL
                                        : tr_charge_add(&self->charge, self->answer.size, "the answer");
}

static void answer_once_settled(tr_query *self) {
    end(self, self->method->once_settled(self));
}

static void dispatch(tr_query *self) {
    tr_version *version = NULL;
    tr_status *err = check_size(self, self->body.size);
    if (!err) err = self->method->describe ? describe(self) : find_version(self, &version);
    if (!err && version) {
        self->version = tr_version_retain(version);
        self->server->step_count++;
        TAILQ_INSERT_TAIL(&version->waiting, self, link);
        pass_turns_on(version, self->server->settings.most_running);
    } else if (!err && self->method->once_settled) {
        self->then = answer_once_settled;
        self->is_away = true;
        tr_registry_await(&self->server->registry, &self->work);
    } else {
        end(self, err);
    }
}

void tr_query_submit(tr_query *self) {
    struct ev_loop *loop = self->server->loop;
    if (self->failure) {
        end(self, NULL);
        return;
    }
    self->submitted = ev_now(loop);
    if (self->timeout > 0 && self->method->decode) {
        ev_timer_set(&self->deadline, self->timeout, 0);
        ev_timer_start(loop, &self->deadline);
    }
    const size_t size = self->body.size;
    const bool takes_long =
        self->is_compressed ? size > TR_INLINE_COMPRESSED_BYTES : self->method->read && is_long(self, size);
    begin_stage(self, read_body, takes_long && !self->method->is_brief, dispatch);
}

/* ---- The body ---- */

tr_query *tr_query_new(tr_server *server, const tr_method *method, tr_query_delivery *deliver, void *owner) {
    tr_query *self = tr_alloc(sizeof *self);
    self->work = (tr_work){run_stage, go_on};
    self->server = server;
    self->method = method;
    self->charge.budget = &server->budget;
    self->spec.version = -1;
    self->timeout = method->is_grpc ? server->settings.grpc_timeout : server->settings.rest_timeout;
    self->deliver = deliver;
    self->owner = owner;
    self->began = ev_now(server->loop);
    ev_init(&self->deadline, expire);
    self->deadline.data = self;
    server->query_count++;
    return self;
}

void tr_query_refuse(tr_query *self, tr_status *failure) {
    if (!failure) return;
    self->failure = tr_status_first(self->failure, failure);
    tr_text_free(&self->body);
    tr_charge_reduce(&self->charge, 0);
}

/* A body is charged as it arrives, so that announcing one holds nothing. Until then its pages are untouched.
 */
static tr_status *prepare_for_body(tr_query *self, uint64_t size) {
    tr_version *version;
    if (self->method->decode && self->server->is_stopping)
        return tr_error(TR_UNAVAILABLE, "the server is stopping");
    if (self->method->decode && self->spec.name) TR_TRY(find_version(self, &version));
    TR_TRY(check_size(self, size));
    if (self->method->is_brief) return NULL;
    TR_TRY(tr_charge_add(&self->charge, OVERHEAD_BYTES + size, "the body"));
    tr_charge_reduce(&self->charge, OVERHEAD_BYTES);
    return size ? tr_text_reserve(&self->body, size) : NULL;
}

void tr_query_expect(tr_query *self, uint64_t size) {
    if (!self->failure) tr_query_refuse(self, prepare_for_body(self, size));
}

static tr_status *add_piece(tr_query *self, tr_bytes piece) {
    TR_TRY(check_size(self, self->body.size + piece.size));
    if (!self->method->is_brief) TR_TRY(tr_charge_add(&self->charge, piece.size, "the body"));
    TR_TRY(tr_text_reserve(&self->body, piece.size));
    tr_text_add(&self->body, piece.data, piece.size);
    return NULL;
}

void tr_query_add_body(tr_query *self, tr_bytes piece) {
    if (!self->failure) tr_query_refuse(self, add_piece(self, piece));
}
