#include "cli/serve/http.h"

#include "cli/serve/metrics.h"

#include <inttypes.h>
#include <microhttpd.h>
#include <unistd.h>

enum {
    /* A refusal before the body costs the connection, so it waits for a body that is this small. */
    SMALL_BODY_BYTES = 1 << 16,
    /* Steps that wait for workers or queues take no core, so more run at once than there are cores. */
    RUNNERS_PER_CORE = 2,
    LEAST_RUNNERS = 8,
    MOST_RUNNERS = 128,
};

struct tr_http {
    struct ev_loop *loop;
    tr_door *door;
    tr_stage *stage;
    struct MHD_Daemon *daemon;
    ev_io sockets;
    ev_timer alarm;
    tr_staff *runners;
    int open_requests; /* from their headers until their answers have left */
    size_t held_bytes; /* of their bodies */
    bool is_draining;
    tr_metrics metrics;
};

/* While its connection is suspended, a request is a runner's. */
typedef struct {
    tr_job job;
    tr_http *http;
    struct MHD_Connection *connection;
    ev_tstamp began;
    tr_route route;
    tr_version *version;
    tr_text body, answer;
    unsigned http_status; /* zero until the answer is settled */
} request;

/* ---- Settling the answer ---- */

static void drop_body(request *self) {
    self->http->held_bytes -= self->body.size;
    tr_text_free(&self->body);
}

/* Takes the outcome. A failure replaces whatever was written. */
static void settle(request *self, tr_status *outcome) {
    if (outcome) tr_text_free(&self->answer);
    self->http_status = outcome ? tr_rest_put_failure(outcome, &self->answer) : MHD_HTTP_OK;
    tr_status_free(outcome);
}

static void refuse_if_failed(request *self, tr_status *outcome) {
    if (outcome) settle(self, outcome);
}

/* Refuses the request unless its body may grow by that much. */
static void check_room(request *self, uint64_t more) {
    if (more > TR_MAX_REQUEST_BYTES - self->body.size) {
        settle(self, tr_invalid("the body is larger than %d bytes", TR_MAX_REQUEST_BYTES));
        self->http_status = MHD_HTTP_CONTENT_TOO_LARGE;
    } else if (more > TR_MAX_HELD_REQUEST_BYTES - self->http->held_bytes) {
        settle(self, tr_error(TR_UNAVAILABLE, "the server is full: it holds at most %d bytes of requests",
                              TR_MAX_HELD_REQUEST_BYTES));
    }
}

static tr_status *check_served(const request *self) {
    const tr_http *http = self->http;
    const int64_t asked = self->route.version, served = http->stage->current->number;
    if (asked >= 0 && asked != served)
        return tr_error(TR_NOT_FOUND, "version %" PRId64 " of '%s' is not served; version %" PRId64 " is",
                        asked, http->stage->name, served);
    if (!tr_rest_runs_a_step(self->route.verb)) return NULL;
    if (tr_staff_load(http->runners) >= TR_MAX_SERVED_REQUESTS)
        return tr_error(TR_UNAVAILABLE, "the server is full: %d requests are running or waiting",
                        TR_MAX_SERVED_REQUESTS);
    return tr_version_check_workers(http->stage->current);
}

static const char *header_of(const request *self, const char *name) {
    return MHD_lookup_connection_value(self->connection, MHD_HEADER_KIND, name);
}

static tr_status *admit(request *self, const char *method, const char *path) {
    const tr_http *http = self->http;
    if (!tr_door_admits(http->door, header_of(self, MHD_HTTP_HEADER_AUTHORIZATION)))
        return tr_error(TR_UNAUTHENTICATED, "send the server's token, as 'Authorization: Bearer TOKEN'");
    TR_TRY(tr_rest_route(method, path, http->stage->name, &self->route));
    if (http->is_draining) return tr_error(TR_UNAVAILABLE, "the server is stopping");
    return check_served(self);
}

static void describe(request *self) {
    const tr_http *http = self->http;
    const tr_stage *stage = http->stage;
    if (self->route.verb == TR_REST_METRICS)
        tr_metrics_put(&http->metrics, stage, tr_staff_load(http->runners), &self->answer);
    else if (self->route.verb == TR_REST_METADATA)
        tr_rest_put_metadata(stage->current, stage->name, &self->answer);
    else
        tr_rest_put_status(stage->current, &self->answer);
    settle(self, NULL);
}

/* ---- Steps ---- */

static void run_step(tr_job *job) {
    request *self = (request *)job;
    settle(self, tr_rest_call(self->version, self->route.verb, tr_text_bytes(&self->body), &self->answer));
}

static void finish_step(tr_job *job) {
    request *self = (request *)job;
    tr_stage_give_back(self->http->stage, self->version);
    drop_body(self);
    MHD_resume_connection(self->connection);
    ev_feed_event(self->http->loop, &self->http->sockets, EV_READ);
}

static void start_step(request *self) {
    self->job = (tr_job){run_step, finish_step};
    self->version = tr_stage_take(self->http->stage);
    MHD_suspend_connection(self->connection);
    tr_staff_give(self->http->runners, &self->job);
}

/* ---- libmicrohttpd's calls ---- */

/* Headers hold only constants, and nosniff keeps a browser from taking an echoed path for a page. */
static enum MHD_Result respond(request *self) {
    tr_http *http = self->http;
    const unsigned code = self->http_status;
    const bool is_json = code != MHD_HTTP_OK || self->route.verb != TR_REST_METRICS;
    tr_metrics_count(&http->metrics, self->route.verb, code, ev_time() - self->began);
    tr_text_add(&self->answer, "\n", is_json);
    struct MHD_Response *response =
        MHD_create_response_from_buffer(self->answer.size, self->answer.data, MHD_RESPMEM_PERSISTENT);
    if (!response) return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            is_json ? "application/json" : "text/plain; version=0.0.4; charset=utf-8");
    MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
    if (code == MHD_HTTP_UNAUTHORIZED)
        MHD_add_response_header(response, MHD_HTTP_HEADER_WWW_AUTHENTICATE, "Bearer");
    if (code == MHD_HTTP_SERVICE_UNAVAILABLE)
        MHD_add_response_header(response, MHD_HTTP_HEADER_RETRY_AFTER, "1");
    if (http->is_draining) MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
    const enum MHD_Result result = MHD_queue_response(self->connection, code, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result take_headers(request *self, const char *method, const char *path) {
    const char *length = header_of(self, MHD_HTTP_HEADER_CONTENT_LENGTH);
    const uint64_t announced = length ? strtoull(length, NULL, 10) : 0;
    refuse_if_failed(self, admit(self, method, path));
    if (!self->http_status) check_room(self, announced);
    return self->http_status && announced > SMALL_BODY_BYTES ? respond(self) : MHD_YES;
}

/* No answer can be sent in the middle of a body, so the rest of a refused one is read and dropped. */
static void take_piece(request *self, tr_bytes piece) {
    if (!self->http_status) check_room(self, piece.size);
    if (!self->http_status) refuse_if_failed(self, tr_text_reserve(&self->body, piece.size));
    if (self->http_status) {
        drop_body(self);
        return;
    }
    tr_text_add(&self->body, piece.data, piece.size);
    self->http->held_bytes += piece.size;
}

static enum MHD_Result take_end(request *self) {
    if (!self->http_status) refuse_if_failed(self, check_served(self)); /* again, as time has passed */
    if (!self->http_status && tr_rest_runs_a_step(self->route.verb)) {
        start_step(self);
        return MHD_YES;
    }
    if (!self->http_status) describe(self);
    return respond(self);
}

/* Called for the headers, for each piece of the body, at its end, and again after a suspension. */
static enum MHD_Result advance(void *server, struct MHD_Connection *connection, const char *path,
                               const char *method, const char *protocol, const char *piece,
                               size_t *piece_size, void **state) {
    (void)protocol;
    request *self = *state;
    if (!self) {
        self = *state = tr_alloc(sizeof *self);
        *self = (request){.http = server, .connection = connection, .began = ev_time()};
        self->http->open_requests++;
        return take_headers(self, method, path);
    }
    if (*piece_size == 0) return take_end(self);
    take_piece(self, (tr_bytes){piece, *piece_size});
    *piece_size = 0;
    return MHD_YES;
}

static void forget(void *server, struct MHD_Connection *connection, void **state,
                   enum MHD_RequestTerminationCode reason) {
    (void)server, (void)connection, (void)reason;
    request *self = *state;
    if (!self) return;
    self->http->open_requests--;
    drop_body(self);
    tr_text_free(&self->answer);
    free(self);
    *state = NULL;
}

/* ---- On the loop ---- */

static void take_turn(tr_http *self) {
    MHD_run(self->daemon);
    MHD_UNSIGNED_LONG_LONG wait_ms;
    ev_timer_stop(self->loop, &self->alarm);
    if (MHD_get_timeout(self->daemon, &wait_ms) != MHD_YES) return;
    ev_timer_set(&self->alarm, (double)wait_ms / 1000, 0);
    ev_timer_start(self->loop, &self->alarm);
}

static void on_sockets(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop, (void)events;
    take_turn(watcher->data);
}

static void on_alarm(struct ev_loop *loop, ev_timer *watcher, int events) {
    (void)loop, (void)events;
    take_turn(watcher->data);
}

tr_status *tr_http_start(struct ev_loop *loop, tr_door *door, tr_stage *stage, tr_http **out) {
    tr_http *self = *out = tr_alloc(sizeof *self);
    self->loop = loop;
    self->door = door;
    self->stage = stage;
    const int64_t runners = tr_max(RUNNERS_PER_CORE * sysconf(_SC_NPROCESSORS_ONLN), LEAST_RUNNERS);
    TR_TRY(tr_staff_start(loop, (int)tr_min(runners, MOST_RUNNERS), &self->runners));
    self->daemon =
        MHD_start_daemon(MHD_USE_EPOLL | MHD_ALLOW_SUSPEND_RESUME, 0, NULL, NULL, advance, self,
                         MHD_OPTION_LISTEN_SOCKET, door->socket, MHD_OPTION_NOTIFY_COMPLETED, forget, NULL,
                         MHD_OPTION_CONNECTION_LIMIT, (unsigned)TR_MAX_HTTP_CONNECTIONS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)TR_MAX_IDLE_SECONDS, MHD_OPTION_END);
    if (!self->daemon) return tr_error(TR_INTERNAL, "libmicrohttpd cannot serve at %s", door->url);
    ev_io_init(&self->sockets, on_sockets,
               MHD_get_daemon_info(self->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd, EV_READ);
    ev_init(&self->alarm, on_alarm);
    self->sockets.data = self->alarm.data = self;
    ev_io_start(loop, &self->sockets);
    take_turn(self); /* the first one puts the door among the sockets */
    return NULL;
}

void tr_http_drain(tr_http *self) {
    if (self->is_draining) return;
    self->is_draining = true;
    MHD_quiesce_daemon(self->daemon);
    tr_door_close(self->door);
}

bool tr_http_is_busy(const tr_http *self) {
    return self->open_requests > 0;
}

void tr_http_stop(tr_http *self) {
    if (!self) return;
    if (self->daemon) {
        tr_http_drain(self);
        ev_io_stop(self->loop, &self->sockets);
        ev_timer_stop(self->loop, &self->alarm);
        MHD_stop_daemon(self->daemon);
    }
    tr_staff_stop(self->runners);
    free(self);
}
