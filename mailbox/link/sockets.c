/* Opening and closing ZeroMQ sockets, and what ZeroMQ says of them. */
#include "mailbox/link/state.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert(TR_MAX_ENCRYPTED_FRAME_BYTES >= 2 * TR_PIECE_BYTES, "a piece may be a little over its size");

enum {
    FLUSH_MS = 100,
    BACKLOG = 1024,
    LOOPBACK_SEND_BYTES = 512 << 10,
};

static void set_int(const tr_socket *socket, int option, int value) {
    zmq_setsockopt(socket->zmq, option, &value, sizeof value);
}

static void set_key(const tr_socket *socket, int option, const uint8_t key[32]) {
    zmq_setsockopt(socket->zmq, option, key, 32);
}

/* The window bounds the backlog, so ZeroMQ must neither drop nor block. */
static tr_status *open_socket(tr_socket *socket, int type) {
    socket->zmq = zmq_socket(socket->link->context, type);
    if (!socket->zmq) return tr_errno_error(errno, "opening a ZeroMQ socket");
    set_int(socket, ZMQ_LINGER, 0);
    set_int(socket, ZMQ_SNDHWM, 0);
    set_int(socket, ZMQ_RCVHWM, 0);
    const int64_t most =
        socket->link->access.has_key ? TR_MAX_ENCRYPTED_FRAME_BYTES : TR_MAX_LINK_FRAME_BYTES;
    zmq_setsockopt(socket->zmq, ZMQ_MAXMSGSIZE, &most, sizeof most);
    /* Without a domain, any bytes at all would be read as ZeroMQ's oldest protocol. */
    zmq_setsockopt(socket->zmq, ZMQ_ZAP_DOMAIN, "troupe", strlen("troupe"));
    return NULL;
}

/* Asking for more than net.core.rmem_max gets that much, which may be less than a buffer would grow to. */
static bool grants_receive_buffer(int bytes) {
    const int probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (probe < 0) return false;
    int granted = 0;
    setsockopt(probe, SOL_SOCKET, SO_RCVBUF, &bytes, sizeof bytes);
    getsockopt(probe, SOL_SOCKET, SO_RCVBUF, &granted, &(socklen_t){sizeof granted});
    close(probe);
    return granted >= bytes;
}

/* On loopback a long queue hides no delay, and the kernel's pages for a short one stay in the cache. The
 * kernel sizes a receive buffer by the round trip, which here is far shorter than a reader takes to wake. */
static void suit_address(const tr_socket *socket, const tr_tcp_address *address) {
    set_int(socket, ZMQ_IPV6, address->is_ipv6);
    if (!address->is_loopback) return;
    set_int(socket, ZMQ_SNDBUF, LOOPBACK_SEND_BYTES);
    if (grants_receive_buffer(TR_WINDOW_BYTES)) set_int(socket, ZMQ_RCVBUF, TR_WINDOW_BYTES);
}

void tr_socket_close(tr_socket *socket, bool flush) {
    if (!socket->zmq) return;
    if (ev_is_active(&socket->watcher)) {
        ev_io_stop(socket->link->loop, &socket->watcher);
        ev_timer_stop(socket->link->loop, &socket->read_soon);
    }
    if (ev_is_pending(&socket->backlog.ending)) ev_clear_pending(socket->link->loop, &socket->backlog.ending);
    tr_backlog_end(socket);
    if (flush) set_int(socket, ZMQ_LINGER, FLUSH_MS);
    zmq_socket_monitor(socket->zmq, NULL, 0);
    zmq_close(socket->zmq);
    socket->zmq = NULL;
}

/* ---- Listening ---- */

/* ZAP, ZeroMQ's RFC 27. Only a holder of the secret has the dialler's key. */
static void authenticate(tr_socket *socket, const tr_bytes *frames, int count) {
    enum {
        REQUEST_ID = 1,
        CREDENTIALS = 6
    };
    const uint8_t *wanted = socket->link->access.dialler.public_key;
    const tr_bytes given = count > CREDENTIALS ? frames[CREDENTIALS] : (tr_bytes){0};
    const bool admitted = given.size == 32 && sodium_memcmp(given.data, wanted, given.size) == 0;
    const tr_bytes none = tr_bytes_of("");
    const tr_bytes reply[] = {tr_bytes_of("1.0"),
                              count > REQUEST_ID ? frames[REQUEST_ID] : none,
                              tr_bytes_of(admitted ? "200" : "400"),
                              none,
                              none,
                              none};
    for (size_t i = 0; i < TR_COUNT(reply); i++)
        zmq_send(socket->zmq, reply[i].data, reply[i].size,
                 ZMQ_DONTWAIT | (i + 1 < TR_COUNT(reply) ? ZMQ_SNDMORE : 0));
}

static void take_from_router(tr_socket *socket, const tr_bytes *frames, int count) {
    tr_connection *connection = count > 1 ? tr_connection_by_route(socket->link, frames[0], frames[1]) : NULL;
    if (connection) tr_take_frames(socket->link, connection, frames + 1, count - 1);
}

static tr_status *demand_key(tr_link *link) {
    link->authenticator = (tr_socket){.link = link, .take = authenticate};
    TR_TRY(open_socket(&link->authenticator, ZMQ_REP));
    if (zmq_bind(link->authenticator.zmq, "inproc://zeromq.zap.01") < 0)
        return tr_errno_error(errno, "starting ZeroMQ's authenticator");
    set_int(&link->router, ZMQ_CURVE_SERVER, 1);
    set_key(&link->router, ZMQ_CURVE_SECRETKEY, link->access.listener.secret_key);
    return NULL;
}

static tr_status *need_curve(const tr_link *link) {
    if (!link->access.has_key || zmq_has("curve")) return NULL;
    return tr_error(TR_UNIMPLEMENTED, "a key needs a ZeroMQ that was built with CURVE");
}

tr_status *tr_open_listener(tr_link *link, const tr_tcp_address *address, int *port) {
    tr_socket *router = &link->router;
    *router = (tr_socket){.link = link, .take = take_from_router, .carries_batches = true};
    TR_TRY(need_curve(link));
    TR_TRY(open_socket(router, ZMQ_ROUTER));
    set_int(router, ZMQ_ROUTER_MANDATORY, 1);
    suit_address(router, address);
    set_int(router, ZMQ_BACKLOG, BACKLOG);
    if (link->access.has_key) TR_TRY(demand_key(link));
    char bound[sizeof address->text];
    if (zmq_bind(router->zmq, address->text) < 0 ||
        zmq_getsockopt(router->zmq, ZMQ_LAST_ENDPOINT, bound, &(size_t){sizeof bound}) < 0)
        return tr_errno_error(errno, "listening at %s", address->text);
    *port = (int)strtol(strrchr(bound, ':') + 1, NULL, 10);
    return NULL;
}

/* ---- Dialling ---- */

static void take_from_dealer(tr_socket *socket, const tr_bytes *frames, int count) {
    tr_take_frames(socket->link, socket->connection, frames, count);
}

static tr_status *explain(const tr_link *link, const tr_connection *connection, int event) {
    if (event == ZMQ_EVENT_CONNECT_RETRIED)
        return connection->patient ? NULL : tr_error(TR_UNAVAILABLE, "is not listening");
    if (event == ZMQ_EVENT_DISCONNECTED ||
        (event == ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL && !link->access.has_key))
        return tr_error(TR_UNAVAILABLE, connection->greeted
                                            ? "has closed its connection"
                                            : "closed its connection unanswered; it may want a key");
    return tr_error(TR_UNAUTHENTICATED,
                    link->access.has_key ? "refuses the key" : "wants a key, or is not a worker");
}

/* A listener with another key and one that dies while it is greeted both just hang up. ZeroMQ dials again,
 * and only the first is there to hang up twice. */
static bool deserves_second_try(const tr_link *link, tr_connection *connection, int event) {
    if (connection->was_cut_short && !connection->is_redialling) {
        connection->is_redialling = event == ZMQ_EVENT_CONNECT_RETRIED;
        return true;
    }
    if (!link->access.has_key || event != ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL || connection->was_cut_short)
        return false;
    connection->patient = false;
    return connection->was_cut_short = true;
}

static void take_event(tr_socket *socket, const tr_bytes *frames, int count) {
    (void)count;
    uint16_t event = 0;
    memcpy(&event, frames[0].data, sizeof event);
    if (deserves_second_try(socket->link, socket->connection, event)) return;
    tr_status *status = explain(socket->link, socket->connection, event);
    if (status) tr_connection_fail(socket->link, socket->connection, status);
}

tr_status *tr_open_dialler(tr_link *link, tr_connection *connection, const tr_tcp_address *address) {
    const int events = ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                       ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    tr_socket *dealer = &connection->dealer, *monitor = &connection->monitor;
    *dealer = (tr_socket){
        .link = link, .connection = connection, .take = take_from_dealer, .carries_batches = true};
    *monitor = (tr_socket){.link = link, .connection = connection, .take = take_event};
    TR_TRY(need_curve(link));
    TR_TRY(open_socket(dealer, ZMQ_DEALER));
    TR_TRY(open_socket(monitor, ZMQ_PAIR));
    suit_address(dealer, address);
    set_int(dealer, ZMQ_RECONNECT_IVL, TR_REDIAL_MS);
    if (link->access.has_key) {
        set_key(dealer, ZMQ_CURVE_SERVERKEY, link->access.listener.public_key);
        set_key(dealer, ZMQ_CURVE_PUBLICKEY, link->access.dialler.public_key);
        set_key(dealer, ZMQ_CURVE_SECRETKEY, link->access.dialler.secret_key);
    }
    char name[48];
    snprintf(name, sizeof name, "inproc://monitor-%" PRIx64, connection->id);
    if (zmq_socket_monitor(dealer->zmq, name, events) < 0 || zmq_connect(monitor->zmq, name) < 0 ||
        zmq_connect(dealer->zmq, address->text) < 0)
        return tr_errno_error(errno, "cannot be dialled");
    tr_socket_watch(dealer);
    tr_socket_watch(monitor);
    return NULL;
}
