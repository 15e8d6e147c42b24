#include "mailbox/inproc.h"

#include "base/limits.h"
#include "mailbox/internal.h"
#include "mailbox/machine.h"

#include <errno.h>
#include <stdio.h>
#include <unistd.h>
#include <zmq.h>

/* Made on first use. It ends with the scheduler, once every socket is closed. */
static tr_status *find_context(tr_scheduler *scheduler, void **out) {
    pthread_mutex_lock(&scheduler->lock);
    tr_status *status = scheduler->zmq ? NULL : tr_check_room_for_sockets();
    if (!status && !scheduler->zmq && (scheduler->zmq = zmq_ctx_new()))
        zmq_ctx_set(scheduler->zmq, ZMQ_MAX_SOCKETS, TR_MAX_SOCKETS);
    *out = scheduler->zmq;
    pthread_mutex_unlock(&scheduler->lock);
    return tr_status_wrap(status, "starting ZeroMQ");
}

void tr_zmq_end(tr_scheduler *scheduler) {
    while (scheduler->zmq && zmq_ctx_term(scheduler->zmq) < 0 && errno == EINTR) {
    }
}

/* Senders bound their own backlog, and ZeroMQ must neither drop nor block. */
static void *open_socket(void *context) {
    void *socket = context ? zmq_socket(context, ZMQ_PAIR) : NULL;
    const int zero = 0, options[] = {ZMQ_LINGER, ZMQ_SNDHWM, ZMQ_RCVHWM};
    for (size_t i = 0; socket && i < TR_COUNT(options); i++)
        zmq_setsockopt(socket, options[i], &zero, sizeof zero);
    return socket;
}

tr_status *tr_inproc_open(tr_ctx *ctx, tr_inproc **sending, tr_inproc **receiving) {
    static atomic_ullong opened; /* closing is asynchronous, so no name is used twice */
    char name[48];
    snprintf(name, sizeof name, "inproc://troupe-%llu", ++opened);
    void *context = NULL;
    TR_TRY(find_context(ctx->scheduler, &context));
    void *from = open_socket(context), *to = from ? open_socket(context) : NULL;
    if (!to || TEMP_FAILURE_RETRY(zmq_bind(to, name)) < 0 ||
        TEMP_FAILURE_RETRY(zmq_connect(from, name)) < 0) {
        tr_status *status = tr_errno_error(errno, "opening ZeroMQ inproc sockets");
        tr_inproc_close(from);
        tr_inproc_close(to);
        return status;
    }
    *sending = from;
    *receiving = to;
    return NULL;
}

void tr_inproc_close(tr_inproc *end) {
    if (end) zmq_close(end);
}

tr_status *tr_inproc_send(tr_inproc *end, const void *frame, size_t size) {
    while (zmq_send(end, frame, size, ZMQ_DONTWAIT) < 0)
        if (errno != EINTR) return tr_errno_error(errno, "sending on a ZeroMQ inproc socket");
    return NULL;
}

tr_status *tr_inproc_receive(tr_inproc *end, void *frame, size_t size) {
    while (zmq_recv(end, frame, size, 0) < 0)
        if (errno != EINTR) return tr_errno_error(errno, "receiving on a ZeroMQ inproc socket");
    return NULL;
}
