/* Opening and closing ZeroMQ sockets, and what ZeroMQ says of them. */
#include "mailbox/link/state.h"

#include <errno.h>
#include <inttypes.h>
#include <sodium.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

_Static_assert(TR_MAX_ENCRYPTED_FRAME_BYTES >= 2 * TR_PIECE_BYTES, "a piece may be a little over its size");

enum {
    FLUSH_MS = 100,
    BACKLOG = 1024,
    CONNECT_MS = 1000,
    NEVER_MS = 1 << 29,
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

/* ZAP, ZeroMQ's RFC 27. Only a holder of the secret has the dialler's key. Each tcp connection gets a number
 * for its "User-Id", as a route is the dialler's own choice. */
static void authenticate(tr_socket *socket, const tr_bytes *frames, int count) {
    enum {
        REQUEST_ID = 1,
        CREDENTIALS = 6
    };
    const uint8_t *wanted = socket->link->access.dialler.public_key;
    const tr_bytes given = count > CREDENTIALS ? frames[CREDENTIALS] : (tr_bytes){0};
    const bool admitted = !socket->link->access.has_key ||
                          (given.size == 32 && sodium_memcmp(given.data, wanted, given.size) == 0);
    char number[24];
    snprintf(number, sizeof number, "%" PRIu64, ++socket->link->tcp_connections);
    const tr_bytes none = tr_bytes_of("");
    const tr_bytes reply[] = {tr_bytes_of("1.0"),
                              count > REQUEST_ID ? frames[REQUEST_ID] : none,
                              tr_bytes_of(admitted ? "200" : "400"),
                              none,
                              tr_bytes_of(number),
                              none};
    for (size_t i = 0; i < TR_COUNT(reply); i++)
        zmq_send(socket->zmq, reply[i].data, reply[i].size,
                 ZMQ_DONTWAIT | (i + 1 < TR_COUNT(reply) ? ZMQ_SNDMORE : 0));
}

/* All of a handshake must come over one tcp connection. Later the route will do, as nobody else can guess it.
 */
static bool is_impostor(const tr_link *link, tr_connection *connection) {
    if (connection->is_open) return false;
    const char *text = zmq_msg_gets(link->last_frame, "User-Id");
    const uint64_t number = text ? strtoull(text, NULL, 10) : 0;
    if (!connection->tcp_number) connection->tcp_number = number;
    return !number || number != connection->tcp_number;
}

static void take_from_router(tr_socket *socket, const tr_bytes *frames, int count) {
    tr_connection *connection = count > 1 ? tr_connection_by_route(socket->link, frames[0], frames[1]) : NULL;
    if (connection && !is_impostor(socket->link, connection))
        tr_take_frames(socket->link, connection, frames + 1, count - 1);
}

/* This is on a program's thread, which signals may interrupt. */
static int bind_socket(const tr_socket *socket, const char *address) {
    return (int)TEMP_FAILURE_RETRY(zmq_bind(socket->zmq, address));
}

static tr_status *open_authenticator(tr_link *link) {
    link->authenticator = (tr_socket){.link = link, .take = authenticate};
    TR_TRY(open_socket(&link->authenticator, ZMQ_REP));
    if (bind_socket(&link->authenticator, "inproc://zeromq.zap.01") < 0)
        return tr_errno_error(errno, "starting ZeroMQ's authenticator");
    if (!link->access.has_key) return NULL;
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
    TR_TRY(open_authenticator(link));
    char bound[sizeof address->text];
    if (bind_socket(router, address->text) < 0 ||
        zmq_getsockopt(router->zmq, ZMQ_LAST_ENDPOINT, bound, &(size_t){sizeof bound}) < 0)
        return tr_errno_error(errno, "listening at %s", address->text);
    *port = (int)strtol(strrchr(bound, ':') + 1, NULL, 10);
    return NULL;
}

/* ---- Dialling ---- */

static void take_from_dealer(tr_socket *socket, const tr_bytes *frames, int count) {
    tr_take_frames(socket->link, socket->connection, frames, count);
}

/* ZeroMQ must not dial again by itself: whoever has the port then has not been greeted. */
static void set_up_dealer(const tr_socket *dealer, bool has_alternative) {
    const tr_access *access = &dealer->link->access;
    set_int(dealer, ZMQ_RECONNECT_IVL, NEVER_MS);
    if (has_alternative) set_int(dealer, ZMQ_CONNECT_TIMEOUT, CONNECT_MS);
    uint8_t route[17] = {'r'};
    randombytes_buf(route + 1, sizeof route - 1);
    zmq_setsockopt(dealer->zmq, ZMQ_ROUTING_ID, route, sizeof route);
    if (!access->has_key) return;
    set_key(dealer, ZMQ_CURVE_SERVERKEY, access->listener.public_key);
    set_key(dealer, ZMQ_CURVE_PUBLICKEY, access->dialler.public_key);
    set_key(dealer, ZMQ_CURVE_SECRETKEY, access->dialler.secret_key);
}

tr_status *tr_open_dialler(tr_link *link, tr_connection *connection, const tr_tcp_address *address,
                           bool has_alternative) {
    const int events = ZMQ_EVENT_CONNECT_RETRIED | ZMQ_EVENT_DISCONNECTED |
                       ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL |
                       ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;
    tr_socket *dealer = &connection->dealer, *monitor = &connection->monitor;
    *dealer = (tr_socket){
        .link = link, .connection = connection, .take = take_from_dealer, .carries_batches = true};
    TR_TRY(need_curve(link));
    TR_TRY(open_socket(dealer, ZMQ_DEALER));
    TR_TRY(open_socket(monitor, ZMQ_PAIR));
    suit_address(dealer, address);
    set_up_dealer(dealer, has_alternative);
    char name[48];
    snprintf(name, sizeof name, "inproc://monitor-%" PRIx64, ++link->monitors);
    if (zmq_socket_monitor(dealer->zmq, name, events) < 0 || zmq_connect(monitor->zmq, name) < 0 ||
        zmq_connect(dealer->zmq, address->text) < 0)
        return tr_errno_error(errno, "cannot be dialled");
    tr_socket_watch(dealer);
    tr_socket_watch(monitor);
    return NULL;
}
