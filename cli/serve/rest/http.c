/* HTTP/1.1: one request at a time on each connection. All of it runs on the loop. */
#include "cli/serve/rest/rest.h"

#include "base/number.h"
#include "cli/values/decimal.h"

#include <http_parser.h>
#include <strings.h>

enum {
    /* A refusal before the body costs the connection, so it waits for a body that is this small. */
    SMALL_BODY_BYTES = 64 << 10,
    /* After such a refusal the body is read and dropped, as most clients read nothing until they have sent
     * all, and closing would make them lose the answer. */
    LINGER_SECONDS = 30,
};

/* The parts of a request's head that are kept. */
enum {
    AUTHORIZATION,
    CONTENT_ENCODING,
    EXPECT,
    ORIGIN,
    HEADER_COUNT,
    TARGET = HEADER_COUNT,
    HEADER_NAME,
    PART_COUNT,
};

static const char *const header_names[] = {"authorization", "content-encoding", "expect", "origin"};

typedef struct {
    tr_connection base;
    enum {
        IDLE,
        READING,
        AWAITING, /* the query's answer */
        WRITING,
        LINGERING,
    } state;
    http_parser parser;
    tr_text parts[PART_COUNT];
    int header; /* whose value is being read, or HEADER_COUNT; negative during a name */
    tr_query *query;
    bool is_whole; /* the request has been read to its end */
    bool keeps_alive;
    ev_tstamp lingers_until;

    tr_text head, body; /* to be written */
    size_t written;
    tr_charge charge;
} http;

/* ---- Answers ---- */

static void put(http *self, const char *text) {
    tr_text_add(&self->head, text, strlen(text));
}

/* Headers hold only constants, and nosniff keeps a browser from taking an echoed path for a page. */
static void put_head(http *self, int status, bool is_json) {
    put(self, "HTTP/1.1 ");
    tr_put_integer(&self->head, (uint64_t)status, false);
    put(self, " ");
    put(self, status == 499 ? "Client Closed Request" : http_status_str((enum http_status)status));
    put(self, is_json ? "\r\nContent-Type: application/json"
                      : "\r\nContent-Type: text/plain; version=0.0.4; charset=utf-8");
    put(self, "\r\nX-Content-Type-Options: nosniff\r\nContent-Length: ");
    tr_put_integer(&self->head, self->body.size, false);
    if (status == HTTP_STATUS_UNAUTHORIZED) put(self, "\r\nWWW-Authenticate: Bearer");
    if (status == HTTP_STATUS_SERVICE_UNAVAILABLE) put(self, "\r\nRetry-After: 1");
    if (self->base.server->settings.options->serve.rest_api_enable_cors_support > 0)
        put(self, "\r\nAccess-Control-Allow-Origin: *\r\nAccess-Control-Allow-Methods: POST, GET"
                  "\r\nAccess-Control-Allow-Headers: Content-Type, Content-Encoding, Authorization");
    if (!self->keeps_alive) put(self, "\r\nConnection: close");
    if (self->keeps_alive && self->parser.http_minor == 0) put(self, "\r\nConnection: keep-alive");
    put(self, "\r\n\r\n");
}

static void deliver(void *owner, tr_query *query) {
    http *self = owner;
    self->query = NULL;
    if (query->failure)
        tr_rest_put_failure(query->failure, &self->body);
    else
        tr_status_free(tr_query_take_answer(query, &self->body, &self->charge)); /* a move cannot fail */
    self->keeps_alive &= self->is_whole && !self->base.server->is_stopping;
    put_head(self, tr_http_status_of(query), query->failure || query->method != &tr_rest_metrics);
    if (self->parser.method == HTTP_HEAD) self->body.size = 0;
    self->state = WRITING;
    self->base.progress = (tr_progress){ev_now(self->base.server->loop)};
    tr_connection_wake(&self->base);
}

static void begin_request(http *self) {
    http_parser_init(&self->parser, HTTP_REQUEST);
    for (int i = 0; i < PART_COUNT; i++) self->parts[i].size = 0;
    self->is_whole = self->keeps_alive = false;
    self->state = IDLE;
}

static void end_answer(http *self) {
    const tr_server *server = self->base.server;
    tr_text_free(&self->body);
    tr_charge_reduce(&self->charge, 0);
    if (self->keeps_alive) {
        begin_request(self);
    } else if (server->is_stopping) {
        self->base.must_close = true;
    } else {
        self->state = LINGERING;
        self->lingers_until = ev_now(server->loop) + LINGER_SECONDS;
        tr_connection_shut_down(&self->base);
    }
}

/* The head alone may be a "100 Continue". */
static void send_answer(tr_connection *base) {
    http *self = (http *)base;
    if (self->head.size == 0) return;
    const size_t of_head = (size_t)tr_min((int64_t)self->written, (int64_t)self->head.size),
                 of_body = self->written - of_head;
    struct iovec parts[] = {{self->head.data + of_head, self->head.size - of_head},
                            {(char *)tr_text_string(&self->body) + of_body, self->body.size - of_body}};
    self->written += tr_connection_write(base, parts, TR_COUNT(parts));
    if (self->written < self->head.size + self->body.size) return;
    self->head.size = self->written = 0;
    if (self->state == WRITING) end_answer(self);
}

/* ---- Requests ---- */

static http *http_of(http_parser *parser) {
    return (http *)((char *)parser - offsetof(http, parser));
}

static bool part_is(const http *self, int part, const char *word) {
    const tr_bytes text = tr_trim(tr_text_bytes(&self->parts[part]));
    return text.size == strlen(word) && (text.size == 0 || strncasecmp(text.data, word, text.size) == 0);
}

/* What is cut off is longer than any target, name or token that we know. */
static int keep(http *self, int part, const char *piece, size_t size) {
    const int64_t room = TR_MAX_KEPT_HEADER_BYTES - (int64_t)self->parts[part].size;
    tr_text_add(&self->parts[part], piece, (size_t)tr_min((int64_t)size, room));
    return 0;
}

static int on_begin(http_parser *parser) {
    http *self = http_of(parser);
    self->state = READING;
    self->header = HEADER_COUNT;
    self->base.progress = (tr_progress){ev_now(self->base.server->loop)};
    return 0;
}

static int on_target(http_parser *parser, const char *piece, size_t size) {
    return keep(http_of(parser), TARGET, piece, size);
}

static int on_header_name(http_parser *parser, const char *piece, size_t size) {
    http *self = http_of(parser);
    if (self->header >= 0) self->parts[HEADER_NAME].size = 0;
    self->header = -1;
    return keep(self, HEADER_NAME, piece, size);
}

static int on_header_value(http_parser *parser, const char *piece, size_t size) {
    http *self = http_of(parser);
    if (self->header < 0)
        while (++self->header < HEADER_COUNT && !part_is(self, HEADER_NAME, header_names[self->header])) {
        }
    return self->header < HEADER_COUNT ? keep(self, self->header, piece, size) : 0;
}

static tr_status *check_headers(http *self, tr_query *query) {
    query->is_compressed =
        part_is(self, CONTENT_ENCODING, "gzip") || part_is(self, CONTENT_ENCODING, "deflate");
    if (!query->is_compressed && !part_is(self, CONTENT_ENCODING, "") &&
        !part_is(self, CONTENT_ENCODING, "identity"))
        return tr_invalid("the body's Content-Encoding must be gzip, deflate or none");
    if (self->parser.method == HTTP_OPTIONS && part_is(self, ORIGIN, ""))
        return tr_error(TR_FAILED_PRECONDITION, "a CORS preflight needs an Origin header");
    return NULL;
}

static void open_query(http *self) {
    tr_server *server = self->base.server;
    const char *verb = http_method_str((enum http_method)self->parser.method);
    keep(self, TARGET, "", 0);
    tr_arena arena = {0};
    char *target = tr_arena_strdup(&arena, self->parts[TARGET].data);
    tr_rest_route route;
    tr_status *unrouted = tr_rest_find_route(&server->settings, verb, target, &route);
    tr_query *query = self->query = tr_query_new(server, route.method, deliver, self);
    query->arena = arena;
    query->spec = route.spec;
    if (server->access_log)
        query->description =
            tr_arena_format(&query->arena, "%s %s %.*s", self->base.peer, verb,
                            (int)strcspn(self->parts[TARGET].data, "?"), self->parts[TARGET].data);
    if (!route.method->needs_no_token)
        tr_query_refuse(query,
                        tr_bearer_token_check(&server->token, tr_text_bytes(&self->parts[AUTHORIZATION])));
    tr_query_refuse(query, unrouted);
    tr_query_refuse(query, check_headers(self, query));
}

/* The parser stops here, and `receive` submits the query. */
static int stop_reading(http *self) {
    self->state = AWAITING;
    http_parser_pause(&self->parser, true);
    return 0;
}

static int on_headers(http_parser *parser) {
    http *self = http_of(parser);
    const bool is_chunked = parser->flags & F_CHUNKED, awaits_leave = part_is(self, EXPECT, "100-continue");
    const uint64_t size = parser->flags & F_CONTENTLENGTH ? parser->content_length : 0;
    open_query(self);
    tr_query_expect(self->query, size);
    if (self->query->failure)
        return is_chunked || awaits_leave || size > SMALL_BODY_BYTES ? stop_reading(self) : 0;
    if (awaits_leave && parser->http_minor > 0) {
        put(self, "HTTP/1.1 100 Continue\r\n\r\n");
        tr_connection_wake(&self->base);
    }
    return 0;
}

static int on_body(http_parser *parser, const char *piece, size_t size) {
    http *self = http_of(parser);
    if (self->query->failure) return 0;
    tr_query_add_body(self->query, (tr_bytes){piece, size});
    return self->query->failure ? stop_reading(self) : 0;
}

static int on_end(http_parser *parser) {
    http *self = http_of(parser);
    self->is_whole = true;
    self->keeps_alive = http_should_keep_alive(parser);
    return stop_reading(self);
}

static const http_parser_settings callbacks = {
    .on_message_begin = on_begin,
    .on_url = on_target,
    .on_header_field = on_header_name,
    .on_header_value = on_header_value,
    .on_headers_complete = on_headers,
    .on_body = on_body,
    .on_message_complete = on_end,
};

static void refuse_malformed(http *self, enum http_errno fault) {
    if (!self->query) {
        self->parts[TARGET].size = 0;
        open_query(self);
    }
    tr_status_free(self->query->failure);
    self->query->failure = NULL;
    tr_query_refuse(self->query,
                    tr_invalid("the request is not HTTP/1.1: %s", http_errno_description(fault)));
    self->state = AWAITING;
}

static size_t receive(tr_connection *base, tr_bytes bytes) {
    http *self = (http *)base;
    if (self->state > READING) return self->state == LINGERING || !self->is_whole ? bytes.size : 0;
    const size_t taken = http_parser_execute(&self->parser, &callbacks, bytes.data, bytes.size);
    const enum http_errno fault = HTTP_PARSER_ERRNO(&self->parser);
    if (fault != HPE_OK && fault != HPE_PAUSED) refuse_malformed(self, fault);
    if (self->state != AWAITING) return bytes.size;
    tr_query_submit(self->query);
    return self->is_whole ? taken : bytes.size;
}

/* ---- The connection ---- */

static void open_http(tr_connection *base) {
    http *self = (http *)base;
    self->charge.budget = &base->server->budget;
    begin_request(self);
}

static bool owes_answer(const tr_connection *base) {
    const http *self = (const http *)base;
    return self->state == AWAITING || self->state == WRITING;
}

static void sweep(tr_connection *base, tr_cutoffs cutoffs) {
    const http *self = (const http *)base;
    const bool is_at_rest = self->state == IDLE || self->state == LINGERING;
    if (self->state == AWAITING) return;
    base->must_close |= base->progress.time < (is_at_rest ? cutoffs.idle : cutoffs.stalled) ||
                        (is_at_rest && base->server->is_stopping) ||
                        (self->state == LINGERING && ev_now(base->server->loop) > self->lingers_until);
}

static void close_http(tr_connection *base) {
    http *self = (http *)base;
    if (self->query) tr_query_abandon(self->query);
    for (int i = 0; i < PART_COUNT; i++) tr_text_free(&self->parts[i]);
    tr_text_free(&self->head);
    tr_text_free(&self->body);
    tr_charge_reduce(&self->charge, 0);
}

const tr_protocol tr_http_protocol = {sizeof(http), open_http, receive,   send_answer,
                                      owes_answer,  sweep,     close_http};
