/* Sending in batches. Each ZeroMQ message wakes three threads on its way. So what the loop has for one peer
 * before it next looks for events goes as one ZeroMQ message, in which an empty frame ends each of ours.
 *
 * The peer sees none of a backlog before all of it has come, so a stretch of a large blob travels alone. */
#include "mailbox/link/state.h"
#include "mailbox/loop.h"

#ifdef TR_SANITIZE_THREAD
#include <sanitizer/tsan_interface.h>
#define SANITIZER_RELEASE __tsan_release
#define SANITIZER_ACQUIRE __tsan_acquire
#else
#define SANITIZER_RELEASE(address) (void)(address)
#define SANITIZER_ACQUIRE(address) (void)(address)
#endif

enum {
    HELD_BACK = ZMQ_DONTWAIT | ZMQ_SNDMORE,
    FULL_BATCH_BYTES = TR_PIECE_BYTES,
};

/* On ZeroMQ's own thread. */
static void release_blob(void *data, void *blob) {
    (void)data;
    SANITIZER_ACQUIRE(blob);
    tr_tensor_release(blob);
}

/* It is its message's last frame: one more would cost a system call and a wake-up of its own. */
static bool send_stretch(void *socket, tr_stretch stretch) {
    zmq_msg_t frame;
    tr_tensor *blob = tr_tensor_retain(stretch.blob);
    SANITIZER_RELEASE(blob);
    char *data = (char *)blob->data + stretch.offset;
    tr_allocated(zmq_msg_init_data(&frame, data, stretch.size, release_blob, blob) ? NULL : blob);
    if (zmq_msg_send(&frame, socket, ZMQ_DONTWAIT) >= 0) return true;
    zmq_msg_close(&frame);
    return false;
}

/* A peer that has gone meanwhile is noticed at the next backlog, or by its monitor. */
void tr_backlog_end(tr_socket *socket) {
    if (socket->backlog.peer) zmq_send(socket->zmq, "", 0, ZMQ_DONTWAIT);
    socket->backlog.peer = NULL;
    socket->backlog.bytes = 0;
}

/* Sending may have used up the signal that something has come. */
static void on_ending(struct ev_loop *loop, ev_check *watcher, int flags) {
    (void)flags;
    tr_socket *socket = watcher->data;
    int events = ZMQ_POLLIN;
    tr_backlog_end(socket);
    zmq_getsockopt(socket->zmq, ZMQ_EVENTS, &events, &(size_t){sizeof events});
    if (!(events & ZMQ_POLLIN)) return;
    tr_socket_read_soon(socket);
    tr_loop_wake(loop);
}

/* A fed event is handled when the actors have had their turns, before the loop looks for others. */
static void end_soon(tr_socket *socket) {
    ev_check *ending = &socket->backlog.ending;
    if (ev_is_pending(ending)) return;
    ev_check_init(ending, on_ending);
    ending->data = socket;
    ev_feed_event(socket->link->loop, ending, EV_CUSTOM);
}

static bool begin_message(tr_socket *socket, const tr_connection *peer) {
    tr_backlog_end(socket);
    end_soon(socket);
    return !peer->route.size || zmq_send(socket->zmq, peer->route.data, peer->route.size, HELD_BACK) >= 0;
}

static bool send_frame(const tr_socket *socket) {
    return zmq_send(socket->zmq, socket->link->frame.data, socket->link->frame.size, HELD_BACK) >= 0;
}

bool tr_backlog_add(tr_socket *socket, tr_connection *peer, tr_stretch stretch) {
    if (stretch.blob)
        return begin_message(socket, peer) && send_frame(socket) && send_stretch(socket->zmq, stretch);
    const bool has_begun = socket->backlog.peer == peer;
    if (!has_begun && !begin_message(socket, peer)) return false;
    socket->backlog.peer = peer;
    socket->backlog.bytes += socket->link->frame.size;
    const bool added = (!has_begun || zmq_send(socket->zmq, "", 0, HELD_BACK) >= 0) && send_frame(socket);
    if (!added || socket->backlog.bytes >= FULL_BATCH_BYTES) tr_backlog_end(socket);
    return added;
}
