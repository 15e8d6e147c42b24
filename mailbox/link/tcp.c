/* The transport between processes: ZeroMQ's sockets, read and written on the libev loop. */
#include "base/block.h"
#include "base/limits.h"
#include "mailbox/link/state.h"
#include "mailbox/loop.h"
#include "mailbox/machine.h"

#include <errno.h>

#ifdef TR_SANITIZE_THREAD
#include <sanitizer/tsan_interface.h>
#define SANITIZER_RELEASE __tsan_release
#define SANITIZER_ACQUIRE __tsan_acquire
#else
#define SANITIZER_RELEASE(address) (void)(address)
#define SANITIZER_ACQUIRE(address) (void)(address)
#endif

enum {
    MESSAGES_A_TURN = 64, /* from one socket, before the others and the heartbeat get theirs */
};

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
        tr_bytes bytes[TR_MAX_LINK_FRAMES];
        for (int i = 0; i < count; i++)
            bytes[i] = (tr_bytes){zmq_msg_data(&frames[i]), zmq_msg_size(&frames[i])};
        socket->take(socket, bytes, count);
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
    tr_drop_failed(link);
}

static void on_readable(struct ev_loop *loop, ev_io *watcher, int flags) {
    (void)loop, (void)flags;
    tr_socket *socket = watcher->data;
    /* A peer's last words come before the news that it has gone. */
    if (socket->connection) read_socket(&socket->connection->dealer);
    if (!socket->connection || socket == &socket->connection->monitor) read_socket(socket);
    tr_drop_failed(socket->link);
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

/* ---- Writing ---- */

/* On ZeroMQ's own thread. */
static void release_blob(void *data, void *blob) {
    (void)data;
    SANITIZER_ACQUIRE(blob);
    tr_tensor_release(blob);
    tr_block_pass_on();
}

static bool send_stretch(void *socket, tr_stretch stretch) {
    zmq_msg_t frame;
    tr_tensor *blob = tr_tensor_retain(stretch.blob);
    SANITIZER_RELEASE(blob);
    const int error =
        zmq_msg_init_data(&frame, (char *)blob->data + stretch.offset, stretch.size, release_blob, blob);
    tr_allocated(error ? NULL : blob);
    if (zmq_msg_send(&frame, socket, ZMQ_DONTWAIT) >= 0) return true;
    zmq_msg_close(&frame);
    return false;
}

static bool transmit(tr_link *link, tr_connection *connection, tr_stretch stretch) {
    void *socket = connection->dealer.zmq ? connection->dealer.zmq : link->router.zmq;
    const tr_text *route = &connection->route;
    const int more = ZMQ_DONTWAIT | ZMQ_SNDMORE;
    return (!route->size || zmq_send(socket, route->data, route->size, more) >= 0) &&
           zmq_send(socket, link->frame.data, link->frame.size, stretch.blob ? more : ZMQ_DONTWAIT) >= 0 &&
           (!stretch.blob || send_stretch(socket, stretch));
}

static void after_sending(tr_link *link, tr_connection *connection) {
    /* A worker that has passed something on is likely to hear back. A session's process has better uses for a
     * core. */
    if (link->router.zmq && !connection->first) tr_loop_linger(link->loop);
    read_socket(connection->route.size ? &link->router : &connection->dealer);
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

static tr_status *dial(tr_link *link, tr_connection *connection, const tr_tcp_address *address) {
    TR_TRY(tr_open_dialler(link, connection, address));
    read_socket(&connection->monitor);
    return NULL;
}

static void release(tr_link *link, tr_connection *connection) {
    if (!link->connections.count) ev_timer_stop(link->loop, &link->beat);
    tr_socket_close(&connection->dealer, connection->greeted && connection->failure->code == TR_CANCELLED);
    tr_socket_close(&connection->monitor, false);
}

static void start_accepting(tr_link *link) {
    link->loop = tr_loop_of(link->ctx);
    tr_socket_watch(&link->authenticator);
    tr_socket_watch(&link->router);
    read_all(link);
}

/* ZeroMQ takes each piece that it reads from malloc. glibc would give those pages back to the system between
 * tensors, and fault them in again, which costs a quarter of the bandwidth. It keeps twice the largest block
 * that has been freed. */
static void keep_pieces_in_the_heap(void) {
    void *volatile window = malloc((size_t)TR_WINDOW_PIECES * TR_PIECE_BYTES);
    free(window);
}

static tr_status *open_link(tr_link *link, const tr_tcp_address *listen_at, int *port) {
    TR_TRY(tr_loop_start(tr_scheduler_of(link->ctx)));
    TR_TRY(tr_check_room_for_sockets());
    ev_timer_init(&link->beat, on_beat, 0, TR_BEAT_MS / 1000.0);
    ev_timer_init(&link->read_again, on_read_again, 0, 0);
    link->beat.data = link->read_again.data = link;
    keep_pieces_in_the_heap();
    link->context = zmq_ctx_new();
    if (!link->context) return tr_errno_error(errno, "starting ZeroMQ");
    zmq_ctx_set(link->context, ZMQ_MAX_SOCKETS, TR_MAX_SOCKETS);
    return listen_at ? tr_open_listener(link, listen_at, port) : NULL;
}

static void close_link(tr_link *link) {
    if (link->loop) ev_timer_stop(link->loop, &link->read_again);
    tr_socket_close(&link->router, true);
    tr_socket_close(&link->authenticator, false);
    while (link->context && zmq_ctx_term(link->context) < 0 && errno == EINTR) {
    }
}

const tr_transport tr_tcp_transport = {.open = open_link,
                                       .close = close_link,
                                       .accept = start_accepting,
                                       .dial = dial,
                                       .release = release,
                                       .transmit = transmit,
                                       .after_sending = after_sending,
                                       .start_beating = start_beating};
