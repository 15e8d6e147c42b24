/* Sending in batches. Each ZeroMQ message wakes three threads on its way. So what the loop has for one peer
 * before it next looks for events goes as one ZeroMQ message, in which an empty frame ends each of ours. */
#include "base/block.h"
#include "mailbox/link/state.h"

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
    FULL_BATCH_BYTES = TR_PIECE_BYTES, /* the peer sees none of a batch before all of it has come */
};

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
    if (zmq_msg_send(&frame, socket, HELD_BACK) >= 0) return true;
    zmq_msg_close(&frame);
    return false;
}

/* A peer that has gone meanwhile is noticed at the next batch, or by its monitor. */
void tr_batch_end(tr_socket *socket) {
    if (socket->batch.peer) zmq_send(socket->zmq, "", 0, ZMQ_DONTWAIT);
    socket->batch.peer = NULL;
    socket->batch.bytes = 0;
}

static void on_ending(struct ev_loop *loop, ev_timer *watcher, int flags) {
    (void)loop, (void)flags;
    tr_socket *socket = watcher->data;
    tr_batch_end(socket);
    tr_socket_read(socket);
    tr_drop_failed(socket->link);
}

static void end_soon(tr_socket *socket) {
    ev_timer *ending = &socket->batch.ending;
    if (ev_is_active(ending) || ev_is_pending(ending)) return;
    ev_timer_init(ending, on_ending, 0, 0);
    ending->data = socket;
    ev_timer_start(socket->link->loop, ending);
}

static bool begin_message(tr_socket *socket, tr_connection *peer) {
    if (socket->batch.peer == peer) return zmq_send(socket->zmq, "", 0, HELD_BACK) >= 0;
    tr_batch_end(socket);
    end_soon(socket);
    if (peer->route.size && zmq_send(socket->zmq, peer->route.data, peer->route.size, HELD_BACK) < 0)
        return false;
    socket->batch.peer = peer;
    return true;
}

bool tr_batch_add(tr_socket *socket, tr_connection *peer, tr_stretch stretch) {
    const tr_text *frame = &socket->link->frame;
    const bool added = begin_message(socket, peer) &&
                       zmq_send(socket->zmq, frame->data, frame->size, HELD_BACK) >= 0 &&
                       (!stretch.blob || send_stretch(socket->zmq, stretch));
    socket->batch.bytes += frame->size + stretch.size;
    if (!added || socket->batch.bytes >= FULL_BATCH_BYTES) tr_batch_end(socket);
    return added;
}
