/* Reaching a listener over tcp. A round looks its name up and tries each address in turn. A patient
 * connection goes round again, until the peer has been silent for too long. */
#include "mailbox/link/state.h"
#include "mailbox/loop.h"

enum {
    POLL_LOOKUP_MS = 1,
    LOOK_UP_AGAIN_MS = 100,
};

/* The sockets cannot be closed while they are being read, so every attempt begins in the timer's turn. */
static void resume_in(tr_connection *connection, int ms) {
    tr_dialling *self = &connection->dialling;
    ev_timer_set(&self->timer, ms / 1000.0, 0);
    ev_timer_start(self->link->loop, &self->timer);
}

/* Takes the status. */
static void end_round(tr_connection *connection, tr_status *why) {
    tr_dialling *self = &connection->dialling;
    if (!connection->patient || why->code != TR_UNAVAILABLE) {
        tr_connection_fail(self->link, connection, why);
        return;
    }
    tr_status_free(connection->obstacle);
    connection->obstacle = why;
    resume_in(connection, self->lookup->is_numeric ? TR_REDIAL_MS : LOOK_UP_AGAIN_MS);
    tr_object_release(self->lookup);
    self->lookup = NULL;
}

static void give_up_address(tr_connection *connection) {
    tr_dialling *self = &connection->dialling;
    if (++self->address < self->lookup->count)
        resume_in(connection, 0);
    else
        end_round(connection, tr_error(TR_UNAVAILABLE, "is not listening"));
}

static tr_status *explain(const tr_link *link, const tr_connection *connection, int event) {
    if (event == ZMQ_EVENT_DISCONNECTED ||
        (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL && !link->access.has_key))
        return tr_error(TR_UNAVAILABLE, connection->is_open
                                            ? "has closed its connection"
                                            : "closed its connection unanswered; it may want a key");
    return tr_error(TR_UNAUTHENTICATED,
                    link->access.has_key ? "refuses the key" : "wants a key, or is not a worker");
}

static void take_event(tr_socket *socket, const tr_bytes *frames, int count) {
    (void)count;
    tr_connection *connection = socket->connection;
    tr_dialling *self = &connection->dialling;
    if (connection->failure || ev_is_active(&self->timer) || ev_is_pending(&self->timer)) return;
    uint16_t event = 0;
    memcpy(&event, frames[0].data, sizeof event);
    if (event == ZMQ_EVENT_CONNECT_RETRIED) {
        give_up_address(connection);
    } else if (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL && self->link->access.has_key &&
               !self->was_cut_short) {
        /* A listener with another key and one that dies while it is greeted both just hang up. Only the first
         * is there to hang up twice. */
        self->was_cut_short = true;
        connection->patient = false;
        resume_in(connection, TR_REDIAL_MS);
    } else {
        tr_connection_fail(self->link, connection, explain(self->link, connection, event));
    }
}

static void try_address(tr_connection *connection) {
    tr_dialling *self = &connection->dialling;
    connection->monitor = (tr_socket){.link = self->link, .connection = connection, .take = take_event};
    tr_status *status =
        tr_open_dialler(self->link, connection, &self->lookup->found[self->address], self->lookup->count > 1);
    if (!status) {
        tr_send_hello(self->link, connection);
        tr_socket_read_soon(&connection->monitor);
    } else if (self->address + 1 < self->lookup->count) {
        tr_status_free(status);
        give_up_address(connection);
    } else {
        tr_connection_fail(self->link, connection, status);
    }
}

static void go_on(tr_connection *connection) {
    tr_dialling *self = &connection->dialling;
    tr_socket_close(&connection->dealer, false);
    tr_socket_close(&connection->monitor, false);
    if (!self->lookup) {
        self->lookup = tr_look_up_name(self->name, &self->link->access);
        self->address = self->polls = 0;
    }
    if (!self->lookup->is_done) {
        if (!connection->obstacle)
            connection->obstacle = tr_error(TR_UNAVAILABLE, "has a name that no server answers for");
        resume_in(connection, (int)tr_min((int64_t)POLL_LOOKUP_MS * ++self->polls, TR_REDIAL_MS));
    } else if (self->lookup->failure) {
        end_round(connection, tr_status_copy(self->lookup->failure));
    } else {
        tr_status_free(connection->obstacle);
        connection->obstacle = NULL;
        try_address(connection);
    }
}

static void on_timer(struct ev_loop *loop, ev_timer *watcher, int flags) {
    (void)flags;
    tr_connection *connection = watcher->data;
    tr_link *link = connection->dialling.link;
    link->ctx = tr_loop_ctx(loop);
    go_on(connection);
    tr_drop_failed(link);
}

void tr_begin_dialling(tr_link *link, tr_connection *connection, const char *address) {
    tr_dialling *self = &connection->dialling;
    *self = (tr_dialling){link, tr_strdup(address)};
    ev_init(&self->timer, on_timer);
    self->timer.data = connection;
    go_on(connection);
}

void tr_end_dialling(tr_connection *connection) {
    tr_dialling *self = &connection->dialling;
    if (!self->link) return;
    ev_timer_stop(self->link->loop, &self->timer);
    tr_object_release(self->lookup);
    free(self->name);
}
