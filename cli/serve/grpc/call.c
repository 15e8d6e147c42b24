#include "cli/serve/grpc/call.h"

#include "base/number.h"

#include <math.h>

enum {
    OVERHEAD_BYTES = 1 << 10 /* of a call, ours and nghttp2's */
};

static ev_tstamp now_of(const tr_grpc_call *self) {
    return ev_now(self->connection->server->loop);
}

/* ---- Going out ---- */

static nghttp2_nv header(const char *name, const char *value) {
    return (nghttp2_nv){(uint8_t *)name, (uint8_t *)value, strlen(name), strlen(value)};
}

/* The headers of a response, its trailers, or both at once. */
static void submit_headers(tr_grpc_call *self, bool opens, const nghttp2_data_provider *data) {
    nghttp2_nv headers[] = {header(":status", "200"),
                            header("content-type", "application/grpc"),
                            header("grpc-accept-encoding", "identity,gzip,deflate"),
                            {0},
                            {0}};
    const size_t opening = TR_COUNT(headers) - 2;
    size_t count = opening;
    char code[sizeof "-2147483648"];
    tr_text message = {0};
    snprintf(code, sizeof code, "%d", self->failure ? self->failure->code : TR_OK);
    for (const char *at = self->failure ? self->failure->message : "";
         *at && message.size < TR_MAX_FAILURE_BYTES; at++) {
        if (*at >= ' ' && *at <= '~' && *at != '%' && (*at != ' ' || (message.size > 0 && at[1])))
            tr_text_add(&message, at, 1);
        else
            tr_text_printf(&message, "%%%02X", (uint8_t)*at);
    }
    while (message.size > 0 && message.data[message.size - 1] == ' ') message.data[--message.size] = '\0';
    if (!data) headers[count++] = header("grpc-status", code);
    if (!data && message.size) headers[count++] = header("grpc-message", message.data);
    const int result =
        opens ? nghttp2_submit_response(self->session, self->stream, headers, count, data)
              : nghttp2_submit_trailer(self->session, self->stream, headers + opening, count - opening);
    self->connection->must_close |= nghttp2_is_fatal(result);
    tr_text_free(&message);
}

static ssize_t provide_data(nghttp2_session *session, int32_t stream, uint8_t *to, size_t room,
                            uint32_t *flags, nghttp2_data_source *source, void *context) {
    (void)source, (void)context;
    tr_grpc_call *self = nghttp2_session_get_stream_user_data(session, stream);
    if (!self) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    const size_t size = (size_t)tr_min((int64_t)room, (int64_t)(self->out.size - self->sent));
    if (size == 0 && !self->is_finished) return NGHTTP2_ERR_DEFERRED;
    memcpy(to, tr_text_string(&self->out) + self->sent, size);
    self->sent += size;
    tr_note_progress(&self->progress, size, now_of(self));
    if (self->sent < self->out.size) return (ssize_t)size;
    tr_text_free(&self->out);
    self->sent = 0;
    tr_charge_reduce(&self->charge, OVERHEAD_BYTES + self->watched.size);
    if (self->is_finished) {
        *flags |= NGHTTP2_DATA_FLAG_EOF | NGHTTP2_DATA_FLAG_NO_END_STREAM;
        submit_headers(self, false, NULL);
    }
    return (ssize_t)size;
}

static void respond(tr_grpc_call *self) {
    if (self->has_responded)
        nghttp2_session_resume_data(self->session, self->stream);
    else
        submit_headers(self, true,
                       self->out.size ? &(nghttp2_data_provider){.read_callback = provide_data} : NULL);
    self->has_responded = true;
    self->progress = (tr_progress){now_of(self)};
    tr_connection_wake(self->connection);
}

static void finish(tr_grpc_call *self, tr_status *failure) {
    self->failure = failure;
    self->is_finished = self->takes_no_more = true;
    respond(self);
}

static void deliver(void *owner, tr_query *query) {
    tr_grpc_call *self = owner;
    self->query = NULL;
    tr_status *err = query->failure ? tr_status_copy(query->failure)
                                    : tr_query_take_answer(query, &self->out, &self->charge);
    if (err || self->route->kind == TR_CALL_UNARY)
        finish(self, err);
    else
        respond(self);
}

/* ---- Coming in ---- */

/* Up to eight digits and a unit. One that is malformed counts as none. */
static double seconds_of(tr_bytes text) {
    static const char units[] = "HMSmun";
    static const double seconds[] = {3600, 60, 1, 1e-3, 1e-6, 1e-9};
    const char *unit = text.size > 1 ? memchr(units, text.data[text.size - 1], TR_COUNT(seconds)) : NULL;
    uint32_t count = 0;
    tr_status *err = unit ? tr_parse_number((tr_bytes){text.data, text.size - 1}, TR_UINT32, &count) : NULL;
    tr_status_free(err);
    return unit && !err ? fmax(count * seconds[unit - units], 1e-9) : 0;
}

static bool is(tr_bytes text, const char *word) {
    return tr_bytes_equal(text, tr_bytes_of(word));
}

void tr_grpc_call_take_header(tr_grpc_call *self, tr_bytes name, tr_bytes value) {
    if (is(name, ":path")) self->route = tr_grpc_find_route(value);
    if (is(name, "grpc-timeout")) self->timeout = seconds_of(value);
    if (is(name, "grpc-encoding")) self->has_known_encoding = is(value, "gzip") || is(value, "deflate");
    if (!is(name, "authorization")) return;
    tr_status *err = tr_bearer_token_check(&self->connection->server->token, value);
    self->shows_token = !err;
    tr_status_free(err);
}

/* The client's deadline takes the place of our default, but not of a --timeout. */
static void open_query(tr_grpc_call *self) {
    tr_server *server = self->connection->server;
    const tr_method *method = self->route->method;
    tr_query *query = self->query = tr_query_new(server, method, deliver, self);
    if (self->timeout > 0)
        query->timeout =
            server->settings.options->timeout > 0 ? fmin(self->timeout, query->timeout) : self->timeout;
    if (server->access_log)
        query->description = tr_arena_format(&query->arena, "%s gRPC %s", self->connection->peer,
                                             self->route->path ? self->route->path : "?");
    if (!method->needs_no_token && !self->shows_token)
        tr_query_refuse(query, tr_bearer_token_check(&server->token, (tr_bytes){0}));
}

static void submit(tr_grpc_call *self) {
    self->prefix_size = 0;
    self->takes_no_more |= self->route->kind != TR_CALL_STREAM;
    if (self->route->kind == TR_CALL_WATCH && !self->watched.data)
        tr_text_add(&self->watched, self->query->body.data, self->query->body.size);
    if (self->route->kind == TR_CALL_WATCH)
        self->was_ready = !tr_server_why_unready(self->connection->server);
    tr_query_submit(self->query);
}

static void refuse(tr_grpc_call *self, tr_status *failure) {
    if (!self->query) open_query(self);
    tr_query_refuse(self->query, failure);
    submit(self);
}

/* Probes must get through when the server is full, so a brief call is not charged for. */
void tr_grpc_call_end_headers(tr_grpc_call *self) {
    open_query(self);
    const size_t bytes =
        OVERHEAD_BYTES + (self->route->kind == TR_CALL_WATCH ? TR_MAX_BRIEF_REQUEST_BYTES : 0);
    const bool is_probe = self->route->kind == TR_CALL_UNARY && self->route->method->is_brief;
    if (!is_probe) tr_query_refuse(self->query, tr_charge_add(&self->charge, bytes, "the call"));
    if (self->query->failure || !self->route->path) submit(self);
}

static void begin_message(tr_grpc_call *self) {
    uint32_t size;
    memcpy(&size, self->prefix + 1, sizeof size);
    self->missing = ntohl(size);
    if (!self->query) open_query(self);
    self->query->is_compressed = self->prefix[0];
    if (self->prefix[0] && !self->has_known_encoding)
        tr_query_refuse(self->query,
                        tr_error(TR_UNIMPLEMENTED, "a message may be compressed with gzip or deflate"));
    tr_query_expect(self->query, self->missing);
}

void tr_grpc_call_take_data(tr_grpc_call *self, tr_bytes data) {
    tr_note_progress(&self->progress, data.size, now_of(self));
    while (data.size > 0 && !self->takes_no_more) {
        const bool is_in_prefix = self->prefix_size < sizeof self->prefix;
        const size_t size = is_in_prefix ? 1 : (size_t)tr_min((int64_t)data.size, (int64_t)self->missing);
        if (is_in_prefix) {
            self->prefix[self->prefix_size++] = (uint8_t)*data.data;
            if (self->prefix_size == sizeof self->prefix) begin_message(self);
        } else {
            tr_query_add_body(self->query, (tr_bytes){data.data, size});
            self->missing -= size;
        }
        data = (tr_bytes){data.data + size, data.size - size};
        if (self->prefix_size == sizeof self->prefix && (self->missing == 0 || self->query->failure))
            submit(self);
    }
}

void tr_grpc_call_end_data(tr_grpc_call *self) {
    if (self->takes_no_more) return;
    if (self->route->kind == TR_CALL_STREAM && self->prefix_size == 0)
        finish(self, NULL);
    else
        refuse(self, tr_error(TR_INTERNAL, "the call ended before its message did"));
}

/* ---- Its life ---- */

tr_grpc_call *tr_grpc_call_new(tr_connection *connection, nghttp2_session *session, int32_t stream) {
    tr_grpc_call *self = tr_alloc(sizeof *self);
    *self = (tr_grpc_call){.connection = connection,
                           .session = session,
                           .stream = stream,
                           .route = tr_grpc_find_route((tr_bytes){0}),
                           .charge = {&connection->server->budget}};
    self->progress.time = now_of(self);
    return self;
}

bool tr_grpc_call_owes_answer(const tr_grpc_call *self) {
    return self->out.size > 0 || (self->takes_no_more && self->route->kind == TR_CALL_UNARY);
}

static void repeat_watch(tr_grpc_call *self) {
    open_query(self);
    self->query->is_compressed = self->prefix[0];
    tr_query_add_body(self->query, tr_text_bytes(&self->watched));
    submit(self);
}

bool tr_grpc_call_sweep(tr_grpc_call *self, tr_cutoffs cutoffs) {
    const tr_server *server = self->connection->server;
    const bool stays_open = self->route->kind != TR_CALL_UNARY && !self->is_finished;
    const bool is_watching = stays_open && self->takes_no_more;
    if (is_watching && self->was_ready != !tr_server_why_unready(server)) repeat_watch(self);
    if (stays_open && !self->is_finished && server->is_stopping)
        finish(self, tr_error(TR_UNAVAILABLE, "the server is stopping"));
    const bool waits_for_us = self->takes_no_more && !self->is_finished && self->out.size == 0;
    return waits_for_us || self->progress.time >= cutoffs.stalled;
}

void tr_grpc_call_free(tr_grpc_call *self) {
    if (self->query) tr_query_abandon(self->query);
    tr_text_free(&self->watched);
    tr_text_free(&self->out);
    tr_charge_reduce(&self->charge, 0);
    tr_status_free(self->failure);
    free(self);
}
