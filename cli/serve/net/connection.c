#include "cli/serve/net/connection.h"

#include "cli/serve/server.h"

#include <errno.h>
#include <unistd.h>

enum {
    READ_BYTES = 256 << 10,
};

/* A client that closes its side may have hung up, or may be waiting for its answer, and we cannot tell. */
#define HALF_CLOSED_SECONDS 0.5

static void destroy(tr_connection *self) {
    tr_server *server = self->server;
    self->protocol->close(self);
    ev_io_stop(server->loop, &self->reader);
    ev_io_stop(server->loop, &self->writer);
    ev_clear_pending(server->loop, &self->waker);
    close(self->reader.fd);
    LIST_REMOVE(self, link);
    tr_text_free(&self->unread);
    tr_charge_reduce(&self->charge, 0);
    free(self);
    server->connection_count--;
    tr_listeners_resume(server);
}

static void set_watching(struct ev_loop *loop, ev_io *watcher, bool is_wanted) {
    if (is_wanted)
        ev_io_start(loop, watcher);
    else
        ev_io_stop(loop, watcher);
}

/* Ends each turn. It reads on while a request runs, to notice a hang-up. */
static void settle(tr_connection *self) {
    const bool is_done = self->ended && !self->unread.size && !self->protocol->owes_answer(self);
    if (self->must_close || is_done) {
        destroy(self);
        return;
    }
    set_watching(self->server->loop, &self->reader, !self->ended && self->unread.size < READ_BYTES);
    set_watching(self->server->loop, &self->writer, self->is_blocked);
}

static void keep_unread(tr_connection *self, tr_bytes bytes) {
    tr_status *err = tr_charge_add(&self->charge, 2 * bytes.size, "requests that were sent ahead");
    if (!err) err = tr_text_reserve(&self->unread, bytes.size);
    if (!err) tr_text_add(&self->unread, bytes.data, bytes.size);
    self->must_close |= err != NULL;
    tr_status_free(err);
}

static void offer_unread(tr_connection *self) {
    const size_t offset = self->unread_offset;
    self->unread_offset +=
        self->protocol->receive(self, (tr_bytes){self->unread.data + offset, self->unread.size - offset});
    if (self->unread_offset < self->unread.size) return;
    tr_text_free(&self->unread);
    self->unread_offset = 0;
    tr_charge_reduce(&self->charge, 0);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)events;
    static char buffer[READ_BYTES];
    tr_connection *self = watcher->data;
    const ssize_t size = recv(watcher->fd, buffer, sizeof buffer, 0);
    if (size > 0) {
        tr_note_progress(&self->progress, (size_t)size, ev_now(loop));
        const size_t taken =
            self->unread.size ? 0 : self->protocol->receive(self, (tr_bytes){buffer, (size_t)size});
        if (taken < (size_t)size) keep_unread(self, (tr_bytes){buffer + taken, (size_t)size - taken});
    } else if (size == 0) {
        self->ended = ev_now(loop);
    } else {
        self->must_close |= errno != EAGAIN && errno != EINTR;
    }
    settle(self);
}

static void send_and_go_on(tr_connection *self) {
    self->is_blocked = false;
    self->protocol->send(self);
    if (self->unread.size && !self->must_close) offer_unread(self);
    settle(self);
}

static void on_writable(struct ev_loop *loop, ev_io *watcher, int events) {
    (void)loop, (void)events;
    send_and_go_on(watcher->data);
}

static void on_woken(struct ev_loop *loop, ev_idle *watcher, int events) {
    (void)loop, (void)events;
    send_and_go_on(watcher->data);
}

void tr_connection_open(tr_server *server, const tr_protocol *protocol, int socket, const char *peer) {
    tr_connection *self = tr_alloc(protocol->size);
    *self =
        (tr_connection){server, protocol, .progress = {ev_now(server->loop)}, .charge = {&server->budget}};
    snprintf(self->peer, sizeof self->peer, "%s", peer);
    ev_io_init(&self->reader, on_readable, socket, EV_READ);
    ev_io_init(&self->writer, on_writable, socket, EV_WRITE);
    ev_idle_init(&self->waker, on_woken);
    self->reader.data = self->writer.data = self->waker.data = self;
    LIST_INSERT_HEAD(&server->connections, self, link);
    server->connection_count++;
    protocol->open(self);
    settle(self);
}

void tr_connection_wake(tr_connection *self) {
    ev_feed_event(self->server->loop, &self->waker, EV_IDLE);
}

size_t tr_connection_write(tr_connection *self, struct iovec *parts, size_t count) {
    size_t wanted = 0;
    for (size_t i = 0; i < count; i++) wanted += parts[i].iov_len;
    const ssize_t size =
        sendmsg(self->writer.fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count}, MSG_NOSIGNAL);
    self->must_close |= size < 0 && errno != EAGAIN && errno != EINTR;
    const size_t taken = (size_t)tr_max(size, 0);
    self->is_blocked = taken < wanted;
    tr_note_progress(&self->progress, taken, ev_now(self->server->loop));
    return taken;
}

void tr_connection_shut_down(tr_connection *self) {
    shutdown(self->writer.fd, SHUT_WR);
}

void tr_connections_sweep(tr_server *server) {
    const ev_tstamp now = ev_now(server->loop);
    const bool is_crowded = server->is_crowded,
               is_short = atomic_exchange(&server->budget.has_refused, false) || is_crowded;
    const tr_cutoffs cutoffs = {now - (is_short ? TR_MAX_STALLED_SECONDS : TR_MAX_IDLE_SECONDS),
                                now - (is_crowded ? TR_MAX_STALLED_SECONDS : TR_MAX_IDLE_SECONDS),
                                is_crowded};
    for (tr_connection *self = LIST_FIRST(&server->connections), *next; self; self = next) {
        next = LIST_NEXT(self, link);
        self->must_close |= self->ended && self->ended < now - HALF_CLOSED_SECONDS && !self->is_blocked;
        self->protocol->sweep(self, cutoffs);
        settle(self);
    }
    tr_listeners_resume(server);
}
