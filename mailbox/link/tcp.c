/* The transport between processes: ZeroMQ's sockets, read and written on the libev loop. */
#include "base/limits.h"
#include "mailbox/link/peer_user.h"
#include "mailbox/link/state.h"
#include "mailbox/loop.h"
#include "mailbox/machine.h"
#include "mailbox/pool.h"

#include <errno.h>
#include <sodium.h>

enum {
    BATCHES_A_TURN = 64, /* from one socket, before the others and the heartbeat get theirs */
};

/* ---- Reading ---- */

/* On the router, the sender's route stands once before all the messages of a backlog. */
static int route_frames(const tr_socket *socket) {
    return socket == &socket->link->router;
}

/* Fills `frames` from `count` on, up to the end of a message. Returns how many there are then. */
static int receive(const tr_socket *socket, zmq_msg_t *frames, int count, bool *batch_goes_on) {
    *batch_goes_on = false;
    for (bool more = true; more; count++) {
        if (count == TR_MAX_LINK_FRAMES) zmq_msg_close(&frames[--count]);
        zmq_msg_t *frame = &frames[count];
        zmq_msg_init(frame);
        if (zmq_msg_recv(frame, socket->zmq, ZMQ_DONTWAIT) < 0) break;
        more = zmq_msg_more(frame);
        if (socket->carries_batches && count > route_frames(socket) && !zmq_msg_size(frame)) {
            zmq_msg_close(frame);
            *batch_goes_on = more;
            break;
        }
    }
    return count;
}

/* False if nothing is there. */
static bool read_batch(tr_socket *socket) {
    zmq_msg_t frames[TR_MAX_LINK_FRAMES];
    int kept = 0;
    for (bool goes_on = true; goes_on;) {
        const int count = receive(socket, frames, kept, &goes_on);
        if (!count) return false;
        tr_bytes bytes[TR_MAX_LINK_FRAMES];
        for (int i = 0; i < count; i++)
            bytes[i] = (tr_bytes){zmq_msg_data(&frames[i]), zmq_msg_size(&frames[i])};
        socket->link->last_frame = &frames[count - 1];
        socket->take(socket, bytes, count);
        socket->link->last_frame = NULL;
        kept = goes_on ? route_frames(socket) : 0;
        for (int i = kept; i < count; i++) zmq_msg_close(&frames[i]);
    }
    return true;
}

/* On whichever thread drops the blob, maybe after the link has closed. */
static void close_kept_frame(void *frame) {
    zmq_msg_close(frame);
    free(frame);
}

/* ZeroMQ reads a large frame straight into a block of its own. A decrypted one lies at an odd address. */
static tr_tensor *keep_last_frame(tr_link *link) {
    if ((uintptr_t)zmq_msg_data(link->last_frame) % _Alignof(double)) return NULL;
    zmq_msg_t *frame = tr_alloc(sizeof *frame);
    zmq_msg_init(frame);
    zmq_msg_move(frame, link->last_frame);
    tr_tensor *blob = NULL;
    tr_status_free(tr_tensor_wrap(TR_UINT8, &TR_SHAPE((int64_t)zmq_msg_size(frame)), zmq_msg_data(frame),
                                  close_kept_frame, frame, &blob));
    return blob;
}

static bool find_user(const tr_link *link, uid_t *user) {
    return tr_find_peer_user(zmq_msg_get(link->last_frame, ZMQ_SRCFD), user);
}

void tr_socket_read_soon(tr_socket *socket) {
    if (ev_is_active(&socket->watcher)) ev_timer_start(socket->link->loop, &socket->read_soon);
}

void tr_socket_read(tr_socket *socket) {
    if (!ev_is_active(&socket->watcher)) return;
    for (int turn = 0; turn < BATCHES_A_TURN; turn++)
        if (!read_batch(socket)) return;
    tr_socket_read_soon(socket);
}

static void read_all(tr_link *link) {
    tr_socket_read(&link->authenticator);
    tr_socket_read(&link->router);
    for (int i = 0; i < link->connections.count; i++) {
        tr_connection *connection = link->connections.entries[i].value;
        tr_socket_read(&connection->dealer);
        tr_socket_read(&connection->monitor);
    }
    tr_drop_failed(link);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int flags) {
    (void)loop, (void)flags;
    tr_socket *socket = watcher->data;
    if (socket->connection && socket == &socket->connection->monitor) {
        /* A peer's last words come before the news that it has gone. */
        tr_socket_read(&socket->connection->dealer);
        tr_socket_read(socket);
    } else if (read_batch(socket)) {
        tr_socket_read_soon(socket);
    }
    tr_drop_failed(socket->link);
}

static void on_read_soon(struct ev_loop *loop, ev_timer *watcher, int flags) {
    (void)loop, (void)flags;
    tr_socket *socket = watcher->data;
    tr_socket_read(socket);
    tr_drop_failed(socket->link);
}

void tr_socket_watch(tr_socket *socket) {
    int descriptor = -1;
    if (!socket->zmq || zmq_getsockopt(socket->zmq, ZMQ_FD, &descriptor, &(size_t){sizeof descriptor}) < 0)
        return;
    ev_io_init(&socket->watcher, on_readable, descriptor, EV_READ);
    ev_timer_init(&socket->read_soon, on_read_soon, 0, 0);
    socket->watcher.data = socket->read_soon.data = socket;
    ev_io_start(socket->link->loop, &socket->watcher);
}

/* ---- Writing ---- */

static bool transmit(tr_link *link, tr_connection *connection, tr_stretch stretch) {
    tr_socket *socket = connection->route.size ? &link->router : &connection->dealer;
    return !socket->zmq || tr_backlog_add(socket, connection, stretch);
}

static void on_beat(struct ev_loop *loop, ev_timer *watcher, int flags) {
    (void)flags;
    ev_timer_again(loop, watcher);
    tr_link_beat(watcher->data);
    read_all(watcher->data);
}

static void start_beating(tr_link *link) {
    link->loop = tr_loop_of(link->ctx);
    ev_now_update(link->loop);
    ev_timer_again(link->loop, &link->beat);
}

/* ---- Beginnings and ends ---- */

static void release(tr_link *link, tr_connection *connection) {
    if (!link->connections.count) ev_timer_stop(link->loop, &link->beat);
    if (link->router.backlog.peer == connection) tr_backlog_end(&link->router);
    tr_socket_close(&connection->dealer, connection->is_open && connection->failure->code == TR_CANCELLED);
    tr_socket_close(&connection->monitor, false);
    tr_end_dialling(connection);
}

static void start_accepting(tr_link *link) {
    link->loop = tr_loop_of(link->ctx);
    tr_socket_watch(&link->authenticator);
    tr_socket_watch(&link->router);
    read_all(link);
}

/* Where no region can be made, all goes by tcp. */
static tr_status *offer_sharing(tr_link *link) {
    const char *chosen = getenv("TROUPE_TRANSPORT");
    if (!chosen || !*chosen || tr_streq(chosen, "auto"))
        tr_status_free(tr_shm_new(0, &link->probe));
    else if (!tr_streq(chosen, "tcp"))
        return tr_invalid("TROUPE_TRANSPORT must be 'auto' or 'tcp', but is '%s'", chosen);
    return NULL;
}

static tr_status *open_link(tr_link *link, const char *listen_at, int *port) {
    tr_tcp_address address;
    if (listen_at) TR_TRY(tr_listening_address(listen_at, &link->access, &address));
    if (sodium_init() < 0) return tr_error(TR_INTERNAL, "libsodium cannot start");
    TR_TRY(tr_loop_start(tr_scheduler_of(link->ctx)));
    TR_TRY(offer_sharing(link));
    TR_TRY(tr_check_room_for_sockets());
    ev_timer_init(&link->beat, on_beat, 0, TR_BEAT_MS / 1000.0);
    link->beat.data = link;
    link->context = zmq_ctx_new();
    if (!link->context) return tr_errno_error(errno, "starting ZeroMQ");
    zmq_ctx_set(link->context, ZMQ_MAX_SOCKETS, TR_MAX_SOCKETS);
    return listen_at ? tr_open_listener(link, &address, port) : NULL;
}

/* Ending a context waits for the last frames to leave and for ZeroMQ's threads. So an actor on the pool for
 * blocking work does it, as its only turn. */
typedef struct {
    void *context;
    tr_addr closer;
    tr_msg *closed;
} closing;

static void end_context(void *state, tr_ctx *ctx) {
    closing *self = state;
    TEMP_FAILURE_RETRY(zmq_ctx_term(self->context));
    if (self->closed) tr_send(ctx, self->closer, self->closed);
    free(self);
}

static const tr_behaviour closing_behaviour = {"closing link", (const tr_handler[]){{0}}, end_context};

static void close_link(tr_link *link, tr_addr closer, tr_msg *closed) {
    if (!link->context) return;
    tr_socket_close(&link->router, true);
    tr_socket_close(&link->authenticator, false);
    closing *state = tr_memdup(&(closing){link->context, closer, closed}, sizeof *state);
    tr_stop(link->ctx,
            tr_spawn(link->ctx, &closing_behaviour, state, tr_file_pool(tr_scheduler_of(link->ctx)), ""));
}

const tr_transport tr_tcp_transport = {.open = open_link,
                                       .close = close_link,
                                       .accept = start_accepting,
                                       .dial = tr_begin_dialling,
                                       .find_user = find_user,
                                       .release = release,
                                       .transmit = transmit,
                                       .keep_last_frame = keep_last_frame,

                                       .start_beating = start_beating};
