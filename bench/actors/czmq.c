/* The programs on CZMQ: a zactor is a thread, and they talk over inproc PUSH and PULL sockets. */
#include "bench/actors/programs.h"
#include "bench/probe.h"

#include <czmq.h>

/* An actor's sockets are opened by the caller, and are the actor's from its start. */
typedef struct {
    zsock_t *in, *out;
    int count;
    zactor_t *actor;
} seat;

enum {
    STOP = -1
};

static void send_number(zsock_t *to, int value) {
    zframe_t *frame = zframe_new(&value, sizeof value);
    if (zframe_send(&frame, to, 0) != 0) fail("cannot send: %s", zmq_strerror(zmq_errno()));
}

static int receive_number(zsock_t *from) {
    zframe_t *frame = zframe_recv(from);
    if (!frame) fail("cannot receive: %s", zmq_strerror(zmq_errno()));
    int value;
    memcpy(&value, zframe_data(frame), sizeof value);
    zframe_destroy(&frame);
    return value;
}

/* Closing a socket takes a while to free its name, so no name is used twice. */
static int new_names(int count) {
    static int used;
    used += count;
    return used - count;
}

static zsock_t *open_socket(int type, int name) {
    zsock_t *socket = zsock_new(type);
    if (!socket || (type == ZMQ_PULL ? zsock_bind : zsock_connect)(socket, "inproc://%d", name) != 0)
        fail("cannot open a socket: %s", zmq_strerror(zmq_errno()));
    return socket;
}

/* It blocks on its one input, which is quicker than polling its pipe too. So STOP goes round the ring. */
static void member(zsock_t *pipe, void *argument) {
    const seat *self = argument;
    zsock_signal(pipe, 0);
    for (int count; (count = receive_number(self->in)) != STOP;)
        send_number(count > 1 ? self->out : pipe, count - 1);
    send_number(self->out, STOP);
}

static void sender(zsock_t *pipe, void *argument) {
    const seat *self = argument;
    zsock_signal(pipe, 0);
    for (int i = receive_number(pipe); i > 0; i--) send_number(self->out, 1);
}

static void adder(zsock_t *pipe, void *argument) {
    const seat *self = argument;
    zsock_signal(pipe, 0);
    for (int missing = self->count; missing > 0;) missing -= receive_number(self->in);
    send_number(pipe, 0);
}

/* Takes the array. */
static void stop(seat *seats, int count) {
    for (int i = 0; i < count; i++) zactor_destroy(&seats[i].actor);
    for (int i = 0; i < count; i++) {
        zsock_destroy(&seats[i].in);
        zsock_destroy(&seats[i].out);
    }
    free(seats);
}

double time_ring(int actors, int hops) {
    seat *ring = calloc((size_t)actors, sizeof *ring);
    const int names = new_names(actors);
    for (int i = 0; i < actors; i++) ring[i].in = open_socket(ZMQ_PULL, names + i);
    for (int i = 0; i < actors; i++) {
        ring[i].out = open_socket(ZMQ_PUSH, names + (i + 1) % actors);
        ring[i].actor = zactor_new(member, &ring[i]);
    }
    zsock_t *entrance = open_socket(ZMQ_PUSH, names);

    const double start = seconds_now();
    send_number(entrance, hops);
    receive_number(zactor_sock(ring[(hops - 1) % actors].actor));
    const double seconds = seconds_now() - start;
    send_number(entrance, STOP);
    stop(ring, actors);
    zsock_destroy(&entrance);
    return seconds;
}

double time_fan_in(int senders, int messages_each) {
    seat *seats = calloc((size_t)senders + 1, sizeof *seats), *receiver = &seats[senders];
    const int name = new_names(1);
    *receiver = (seat){.in = open_socket(ZMQ_PULL, name), .count = senders * messages_each};
    receiver->actor = zactor_new(adder, receiver);
    for (int i = 0; i < senders; i++) {
        seats[i].out = open_socket(ZMQ_PUSH, name);
        seats[i].actor = zactor_new(sender, &seats[i]);
    }

    const double start = seconds_now();
    for (int i = 0; i < senders; i++) send_number(zactor_sock(seats[i].actor), messages_each);
    receive_number(zactor_sock(receiver->actor));
    const double seconds = seconds_now() - start;
    stop(seats, senders + 1);
    return seconds;
}
