/* The link's messages, its connections' lives, and its place on the loop. */
#include "base/limits.h"
#include "mailbox/link/state.h"
#include "mailbox/loop.h"
#include "mailbox/machine.h"

#include <errno.h>
#include <sodium.h>

enum {
    BEAT_MS = 500,
    MESSAGES_A_TURN = 64, /* from one socket, before the others and the heartbeat get theirs */
};

typedef struct {
    tr_msg header;
    uint64_t connection;
    tr_tcp_address address;
    bool patient;
} request;

static void clear_packet(void *message) {
    tr_packet *packet = message;
    tr_tensors_release(packet->blobs.items, packet->blobs.count);
    tr_vec_free(&packet->blobs);
}

static void clear_lost(void *message) {
    tr_status_free(((tr_lost *)message)->status);
}

const tr_msg_type tr_packet_type = {"packet", sizeof(tr_packet), clear_packet};
const tr_msg_type tr_lost_type = {"lost", sizeof(tr_lost), clear_lost};
const tr_msg_type tr_link_closed_type = {"link closed", sizeof(tr_msg), NULL};
static const tr_msg_type close_type = {"close link", sizeof(tr_msg), NULL};
static const tr_msg_type expire_type = {"expire", sizeof(tr_msg), NULL};
static const tr_msg_type listen_type = {"listen", sizeof(tr_msg), NULL};
static const tr_msg_type dial_type = {"dial", sizeof(request), NULL};
static const tr_msg_type hang_up_type = {"hang up", sizeof(request), NULL};

/* ---- Connections ---- */

tr_connection *tr_connection_new(tr_link *link, uint64_t id, tr_addr owner) {
    tr_connection *connection = tr_alloc(sizeof *connection);
    connection->id = id;
    connection->owner = owner;
    if (!link->connections.count) {
        ev_now_update(link->loop);
        ev_timer_again(link->loop, &link->beat);
    }
    tr_table_put(&link->connections, tr_id_key(&connection->id), connection);
    return connection;
}

void tr_connection_fail(tr_link *link, tr_connection *connection, tr_status *status) {
    if (!connection->failure) tr_vec_push(&link->failed, connection);
    connection->failure = tr_status_first(connection->failure, status);
}

static void drop_connection(tr_link *link, tr_connection *connection) {
    tr_table_remove(&link->connections, tr_id_key(&connection->id));
    if (connection->route.size) tr_table_remove(&link->routes, tr_text_bytes(&connection->route));
    if (!link->connections.count) ev_timer_stop(link->loop, &link->beat);
    tr_socket_close(&connection->dealer, connection->greeted && connection->failure->code == TR_CANCELLED);
    tr_socket_close(&connection->monitor, false);
    for (tr_packet *packet = connection->first, *next; packet; packet = next) {
        next = (tr_packet *)packet->header.next;
        tr_msg_free(packet);
    }
    tr_lost *notice = tr_msg_new(&tr_lost_type, 0, 0);
    notice->connection = connection->id;
    notice->status = connection->failure;
    tr_send(link->ctx, connection->owner, notice);
    tr_msg_free(connection->reader.packet);
    tr_text_free(&connection->route);
    free(connection);
}

static void drop_failed(tr_link *link) {
    while (link->failed.count) drop_connection(link, link->failed.items[--link->failed.count]);
}

/* ---- Reading ---- */

/* Returns how many frames it has, or 0 if none is there. */
static int receive(void *socket, zmq_msg_t *frames) {
    int count = 0;
    for (bool more = true; more;) {
        if (count == TR_MAX_LINK_FRAMES) zmq_msg_close(&frames[--count]);
        zmq_msg_init(&frames[count]);
        if (zmq_msg_recv(&frames[count], socket, ZMQ_DONTWAIT) < 0) break;
        more = zmq_msg_more(&frames[count++]);
    }
    return count;
}

/* A socket's descriptor signals again only once it has been found empty, and a send may swallow the signal.
 * So this follows every send too. */
static void read_socket(tr_socket *socket) {
    if (!ev_is_active(&socket->watcher)) return;
    zmq_msg_t frames[TR_MAX_LINK_FRAMES];
    for (int turn = 0; turn < MESSAGES_A_TURN; turn++) {
        const int count = receive(socket->zmq, frames);
        if (!count) return;
        socket->take(socket, frames, count);
        for (int i = 0; i < count; i++) zmq_msg_close(&frames[i]);
    }
    ev_timer_start(socket->link->loop, &socket->link->read_again);
}

static void read_all(tr_link *link) {
    read_socket(&link->authenticator);
    read_socket(&link->router);
    for (int i = 0; i < link->connections.count; i++) {
        tr_connection *connection = link->connections.entries[i].value;
        read_socket(&connection->dealer);
        read_socket(&connection->monitor);
    }
    drop_failed(link);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int flags) {
    (void)loop, (void)flags;
    tr_socket *socket = watcher->data;
    /* A peer's last words come before the news that it has gone. */
    if (socket->connection) read_socket(&socket->connection->dealer);
    if (!socket->connection || socket == &socket->connection->monitor) read_socket(socket);
    drop_failed(socket->link);
}

void tr_socket_watch(tr_socket *socket) {
    int descriptor = -1;
    if (!socket->zmq || zmq_getsockopt(socket->zmq, ZMQ_FD, &descriptor, &(size_t){sizeof descriptor}) < 0)
        return;
    ev_io_init(&socket->watcher, on_readable, descriptor, EV_READ);
    socket->watcher.data = socket;
    ev_io_start(socket->link->loop, &socket->watcher);
}

static void on_read_again(struct ev_loop *loop, ev_timer *watcher, int flags) {
    (void)loop, (void)flags;
    read_all(watcher->data);
}

/* Silence is counted in our own beats, so a process that was itself held up blames nobody. A beat is also how
 * an accepted connection is found to be closed. */
static void on_beat(struct ev_loop *loop, ev_timer *watcher, int flags) {
    (void)flags;
    tr_link *link = watcher->data;
    ev_timer_again(loop, watcher);
    for (int i = 0; i < link->connections.count; i++) {
        tr_connection *connection = link->connections.entries[i].value;
        if (++connection->silent_beats * BEAT_MS <= TR_MAX_SILENCE_MS)
            tr_send_signal(link, connection, TR_FRAME_BEAT);
        else
            tr_connection_fail(
                link, connection,
                tr_error(TR_UNAVAILABLE,
                         connection->greeted ? "has been silent for %d s" : "could not be reached in %d s",
                         TR_MAX_SILENCE_MS / 1000));
    }
    read_all(link);
}

/* ---- Messages ---- */

static tr_link *begin_turn(void *state, tr_ctx *ctx) {
    tr_link *link = state;
    link->ctx = ctx;
    link->loop = tr_loop_of(ctx);
    return link;
}

static void end_sending(tr_link *link, tr_connection *connection) {
    read_socket(connection->route.size ? &link->router : &connection->dealer);
    drop_failed(link);
}

static void on_packet(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    tr_packet *packet = message;
    tr_connection *connection = tr_table_get(&link->connections, tr_id_key(&packet->connection));
    if (!connection) return;
    tr_keep(ctx);
    tr_send_packet(link, connection, packet);
    end_sending(link, connection);
}

static void on_dial(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    const request *dial = message;
    tr_connection *connection = tr_connection_new(link, dial->connection, dial->header.from);
    connection->patient = dial->patient;
    tr_status *status = tr_open_dialler(link, connection, &dial->address);
    if (status) tr_connection_fail(link, connection, status);
    tr_send_hello(link, connection);
    read_socket(&connection->monitor);
    end_sending(link, connection);
}

static void on_hang_up(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    tr_connection *connection =
        tr_table_get(&link->connections, tr_id_key(&((request *)message)->connection));
    if (!connection) return;
    connection->hanging_up = true;
    tr_send_waiting(link, connection);
    end_sending(link, connection);
}

static void on_listen(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    link->acceptor = ((tr_msg *)message)->from;
    tr_socket_watch(&link->authenticator);
    tr_socket_watch(&link->router);
    read_all(link);
}

static void on_close(void *state, void *message, tr_ctx *ctx) {
    ((tr_link *)state)->closing = message;
    tr_keep(ctx);
    tr_stop(ctx, tr_self(ctx));
}

static void on_expire(void *state, void *message, tr_ctx *ctx) {
    (void)state, (void)message;
    tr_stop(ctx, tr_self(ctx));
}

static void free_link(tr_link *link) {
    tr_socket_close(&link->router, true);
    tr_socket_close(&link->authenticator, false);
    while (link->context && zmq_ctx_term(link->context) < 0 && errno == EINTR) {
    }
    tr_table_free(&link->connections);
    tr_table_free(&link->routes);
    tr_vec_free(&link->failed);
    tr_text_free(&link->frame);
    sodium_memzero(&link->access, sizeof link->access);
    free(link);
}

static void destroy(void *state, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    tr_msg *closing = link->closing;
    for (int i = 0; i < link->connections.count; i++) {
        tr_connection *connection = link->connections.entries[i].value;
        tr_send_signal(link, connection, TR_FRAME_GOODBYE);
        tr_connection_fail(link, connection, tr_error(TR_CANCELLED, "is no longer wanted"));
    }
    drop_failed(link);
    ev_timer_stop(link->loop, &link->read_again);
    free_link(link);
    if (closing) tr_send(ctx, closing->from, tr_msg_retype(closing, &tr_link_closed_type));
}

static const tr_handler handlers[] = {
    {&tr_packet_type, on_packet},
    {&dial_type, on_dial},
    {&hang_up_type, on_hang_up},
    {&listen_type, on_listen},
    {&close_type, on_close},
    {&expire_type, on_expire},
    {0},
};
static const tr_behaviour behaviour = {"link", handlers, destroy};

tr_status *tr_link_spawn(tr_ctx *ctx, const tr_access *access, const tr_tcp_address *listen_at, tr_addr *out,
                         int *port) {
    TR_TRY(tr_loop_start(tr_scheduler_of(ctx)));
    TR_TRY(tr_check_room_for_sockets());
    tr_link *link = tr_alloc(sizeof *link);
    link->access = *access;
    ev_timer_init(&link->beat, on_beat, 0, BEAT_MS / 1000.0);
    ev_timer_init(&link->read_again, on_read_again, 0, 0);
    link->beat.data = link->read_again.data = link;
    link->context = zmq_ctx_new();
    tr_status *status = link->context ? NULL : tr_errno_error(errno, "starting ZeroMQ");
    if (!status) zmq_ctx_set(link->context, ZMQ_MAX_SOCKETS, TR_MAX_SOCKETS);
    if (!status && listen_at) status = tr_open_listener(link, listen_at, port);
    if (status)
        free_link(link);
    else
        *out = tr_spawn(ctx, &behaviour, link, tr_loop_pool(tr_scheduler_of(ctx)), "");
    return status;
}

void tr_link_listen(tr_ctx *ctx, tr_addr link) {
    tr_send(ctx, link, tr_msg_new(&listen_type, 0, 0));
}

void tr_link_close(tr_ctx *ctx, tr_addr link) {
    tr_send(ctx, link, tr_msg_new(&close_type, 0, 0));
}

/* Dialled connections have odd numbers, and accepted ones even. */
uint64_t tr_link_dial(tr_ctx *ctx, tr_addr link, const tr_tcp_address *address, bool patient) {
    request *dial = tr_msg_new(&dial_type, 0, 0);
    const uint64_t connection = dial->connection = tr_entropy(ctx) | 1;
    dial->address = *address;
    dial->patient = patient;
    tr_send(ctx, link, dial);
    return connection;
}

void tr_link_hang_up(tr_ctx *ctx, tr_addr link, uint64_t connection) {
    request *hang_up = tr_msg_new(&hang_up_type, 0, 0);
    hang_up->connection = connection;
    tr_send(ctx, link, hang_up);
}

void tr_link_stop_at(tr_ctx *ctx, tr_addr link, int64_t time_ns) {
    tr_send_at(ctx, link, tr_msg_new(&expire_type, 0, 0), time_ns);
}
