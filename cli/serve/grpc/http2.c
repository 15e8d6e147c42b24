/* HTTP/2 without TLS, by nghttp2. Each stream is a call. All of it runs on the loop. */
#include "cli/serve/grpc/call.h"

enum {
    /* Large enough that no request waits for credit. The budget bounds what is held. */
    STREAM_WINDOW = 16 << 20,
    CONNECTION_WINDOW = 64 << 20,
    LARGEST_FRAME = 1 << 20,
    MOST_CALLS = 16 * TR_MAX_HTTP_CONNECTIONS, /* in all: probes and refusals are outside the budget */
    WRITE_BYTES = 64 << 10,                    /* frames are gathered up to this */
};

typedef struct {
    tr_connection base;
    nghttp2_session *session;
    LIST_HEAD(, tr_grpc_call) calls;
    tr_text frames;
    size_t written;
    bool has_said_goodbye;
} http2;

static void drop_call(http2 *self, tr_grpc_call *call) {
    nghttp2_session_set_stream_user_data(self->session, call->stream, NULL);
    LIST_REMOVE(call, link);
    self->base.server->grpc_call_count--;
    tr_grpc_call_free(call);
}

/* ---- nghttp2's calls ---- */

static bool is_request(const nghttp2_frame *frame) {
    return frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat == NGHTTP2_HCAT_REQUEST;
}

static bool ends_stream(const nghttp2_frame *frame) {
    return (frame->hd.type == NGHTTP2_HEADERS || frame->hd.type == NGHTTP2_DATA) &&
           frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
}

static int on_begin_headers(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    http2 *self = context;
    if (!is_request(frame)) return 0;
    if (self->base.server->grpc_call_count >= MOST_CALLS) return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
    self->base.server->grpc_call_count++;
    tr_grpc_call *call = tr_grpc_call_new(&self->base, session, frame->hd.stream_id);
    LIST_INSERT_HEAD(&self->calls, call, link);
    return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, call);
}

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t flags,
                     void *context) {
    (void)flags, (void)context;
    tr_grpc_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (call && is_request(frame))
        tr_grpc_call_take_header(call, (tr_bytes){(const char *)name, name_size},
                                 (tr_bytes){(const char *)value, value_size});
    return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data, size_t size,
                   void *context) {
    (void)flags, (void)context;
    tr_grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call) tr_grpc_call_take_data(call, (tr_bytes){(const char *)data, size});
    return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    tr_grpc_call *call = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
    if (call && is_request(frame)) tr_grpc_call_end_headers(call);
    if (call && ends_stream(frame)) tr_grpc_call_end_data(call);
    return 0;
}

/* A client that is still sending when its call has ended is told to stop. */
static int on_frame_sent(nghttp2_session *session, const nghttp2_frame *frame, void *context) {
    (void)context;
    if (ends_stream(frame) && nghttp2_session_get_stream_remote_close(session, frame->hd.stream_id) == 0)
        nghttp2_submit_rst_stream(session, NGHTTP2_FLAG_NONE, frame->hd.stream_id, NGHTTP2_NO_ERROR);
    return 0;
}

static int on_stream_closed(nghttp2_session *session, int32_t stream, uint32_t reason, void *context) {
    (void)reason;
    tr_grpc_call *call = nghttp2_session_get_stream_user_data(session, stream);
    if (call) drop_call(context, call);
    return 0;
}

/* ---- The connection ---- */

static bool start_session(http2 *self) {
    static const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, TR_MAX_GRPC_CALLS},
        {NGHTTP2_SETTINGS_INITIAL_WINDOW_SIZE, STREAM_WINDOW},
        {NGHTTP2_SETTINGS_MAX_FRAME_SIZE, LARGEST_FRAME},
    };
    nghttp2_session_callbacks *callbacks = NULL;
    nghttp2_option *option = NULL;
    if (nghttp2_session_callbacks_new(&callbacks) == 0 && nghttp2_option_new(&option) == 0) {
        nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
        nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
        nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
        nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
        nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
        nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_closed);
        nghttp2_option_set_no_closed_streams(option, true);
        if (nghttp2_session_server_new2(&self->session, callbacks, self, option) != 0) self->session = NULL;
    }
    nghttp2_option_del(option);
    nghttp2_session_callbacks_del(callbacks);
    return self->session &&
           nghttp2_submit_settings(self->session, NGHTTP2_FLAG_NONE, settings, TR_COUNT(settings)) == 0 &&
           nghttp2_session_set_local_window_size(self->session, NGHTTP2_FLAG_NONE, 0, CONNECTION_WINDOW) == 0;
}

static void open_http2(tr_connection *base) {
    base->must_close = !start_session((http2 *)base);
    tr_connection_wake(base);
}

static size_t receive(tr_connection *base, tr_bytes bytes) {
    http2 *self = (http2 *)base;
    base->must_close |= nghttp2_session_mem_recv(self->session, (const uint8_t *)bytes.data, bytes.size) < 0;
    if (nghttp2_session_want_write(self->session) || !nghttp2_session_want_read(self->session))
        tr_connection_wake(base);
    return bytes.size;
}

static void gather_frames(http2 *self) {
    self->frames.size = self->written = 0;
    for (ssize_t size = 1; size > 0 && self->frames.size < WRITE_BYTES;) {
        const uint8_t *frame;
        size = nghttp2_session_mem_send(self->session, &frame);
        if (size > 0) tr_text_add(&self->frames, frame, (size_t)size);
        self->base.must_close |= size < 0;
    }
}

static void send_frames(tr_connection *base) {
    http2 *self = (http2 *)base;
    while (!base->must_close) {
        if (self->written == self->frames.size) gather_frames(self);
        if (self->frames.size == 0) break;
        struct iovec rest = {self->frames.data + self->written, self->frames.size - self->written};
        self->written += tr_connection_write(base, &rest, 1);
        if (self->written < self->frames.size) return;
    }
    if (self->frames.capacity > WRITE_BYTES / 4) tr_text_free(&self->frames);
    base->must_close |=
        !nghttp2_session_want_read(self->session) && !nghttp2_session_want_write(self->session);
}

static bool owes_answer(const tr_connection *base) {
    const http2 *self = (const http2 *)base;
    const tr_grpc_call *call;
    LIST_FOREACH(call, &self->calls, link) {
        if (tr_grpc_call_owes_answer(call)) return true;
    }
    return self->written < self->frames.size;
}

/* Clients keep a channel for good, so an idle one is closed only to make room. */
static void sweep(tr_connection *base, tr_cutoffs cutoffs) {
    http2 *self = (http2 *)base;
    for (tr_grpc_call *call = LIST_FIRST(&self->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        if (tr_grpc_call_sweep(call, cutoffs)) continue;
        nghttp2_submit_rst_stream(self->session, NGHTTP2_FLAG_NONE, call->stream, NGHTTP2_CANCEL);
        drop_call(self, call);
        tr_connection_wake(base);
    }
    const bool is_blocked = self->written < self->frames.size;
    base->must_close |= is_blocked
                            ? base->progress.time < cutoffs.stalled
                            : cutoffs.is_crowded && base->progress.time < cutoffs.idle && !owes_answer(base);
    if (!base->server->is_stopping || self->has_said_goodbye) return;
    self->has_said_goodbye = true;
    nghttp2_submit_goaway(self->session, NGHTTP2_FLAG_NONE,
                          nghttp2_session_get_last_proc_stream_id(self->session), NGHTTP2_NO_ERROR, NULL, 0);
    tr_connection_wake(base);
}

static void close_http2(tr_connection *base) {
    http2 *self = (http2 *)base;
    while (!LIST_EMPTY(&self->calls)) drop_call(self, LIST_FIRST(&self->calls));
    nghttp2_session_del(self->session);
    tr_text_free(&self->frames);
}

const tr_protocol tr_grpc_protocol = {sizeof(http2), open_http2, receive,    send_frames,
                                      owes_answer,   sweep,      close_http2};
