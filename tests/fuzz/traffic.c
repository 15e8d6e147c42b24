/* It stands in for ZeroMQ's send, to see the frames. */
#include "tests/fuzz/traffic.h"

#include "mailbox/link/state.h"
#include "proto/wire.h"
#include "tests/fuzz/graphs.h"
#include "tests/support/test_cluster.h"

#include <dlfcn.h>
#include <pthread.h>

typedef struct {
    const void *socket;
    tr_text frames;
    bool has_gaps; /* a large blob does not pass through zmq_send */
} recording;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static TR_VEC(recording) recordings;

static void record(const void *socket, tr_bytes frame) {
    pthread_mutex_lock(&lock);
    if (*frame.data == TR_FRAME_HELLO) tr_vec_push(&recordings, (recording){socket});
    /* A later socket may have an earlier one's address. */
    int at = recordings.count - 1;
    while (at >= 0 && recordings.items[at].socket != socket) at--;
    if (at >= 0)
        recordings.items[at].has_gaps |= *frame.data == TR_FRAME_PIECE || *frame.data == TR_FRAME_SHARED;
    if (at >= 0) tr_put_bytes_field(&recordings.items[at].frames, FIRST_FRAME, frame);
    pthread_mutex_unlock(&lock);
}

int zmq_send(void *s_, const void *buf_, size_t len_, int flags_) {
    int type = 0;
    zmq_getsockopt(s_, ZMQ_TYPE, &type, &(size_t){sizeof type});
    if (type == ZMQ_DEALER && len_) record(s_, (tr_bytes){buf_, len_}); /* an empty one only ends a message */
    const __typeof__(&zmq_send) next = dlsym(RTLD_NEXT, "zmq_send");
    return next(s_, buf_, len_, flags_);
}

/* A task in the place of each device. */
static const char *spread(const char *graph) {
    tr_text text = {0};
    for (const char *device; (device = strstr(graph, "/cpu:")); graph = device + strlen("/cpu:"))
        tr_text_printf(&text, "%.*s/task:", (int)(device - graph), graph);
    tr_text_printf(&text, "%s", graph);
    tr_arena_on_free(scratch_arena(), free, text.data);
    return text.data;
}

void record_traffic(seed_list *connections) {
    test_cluster cluster = start_test_cluster();
    const char *text;
    for (int i = 0; (text = sample_graph(i)); i++) {
        const text_session opened = open_on_cluster(&cluster, spread(text), "allow_soft_placement: true");
        run_last_nodes(opened);
        close_text_graph(opened);
    }
    stop_test_cluster(&cluster);
    pthread_mutex_lock(&lock);
    for (int i = 0; i < recordings.count; i++) {
        if (!recordings.items[i].has_gaps) add_seed(connections, tr_text_bytes(&recordings.items[i].frames));
        tr_text_free(&recordings.items[i].frames);
    }
    tr_vec_free(&recordings);
    pthread_mutex_unlock(&lock);
}
