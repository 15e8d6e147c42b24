/* What the link's files share. All of it belongs to the loop's thread. */
#pragma once

#include "base/table.h"
#include "mailbox/link/stream.h"

#include <ev.h>
#include <zmq.h>

enum {
    TR_LINK_LANES = 64,
    TR_PIECE_BYTES = 256 << 10,
};

/* A message is a frame that begins with one of these, and for packets maybe a second frame. */
typedef enum {
    TR_FRAME_HELLO = 'H', /* then "troupe", and the protocol's version in 4 bytes */
    TR_FRAME_BEAT = 'B',
    TR_FRAME_WHOLE = 'W', /* all of a small packet */
    TR_FRAME_PIECE = 'P', /* the next bytes of a large one */
    TR_FRAME_TAKEN = 'T', /* then a byte: so many pieces have been read */
    TR_FRAME_GOODBYE = 'G',
} tr_frame_kind;

typedef struct tr_link tr_link;
typedef struct tr_connection tr_connection;
typedef struct tr_socket tr_socket;

struct tr_socket {
    void *zmq; /* NULL if it is not open */
    ev_io watcher;
    tr_link *link;
    tr_connection *connection; /* for a dialled one's sockets */
    /* Handles one message. */
    void (*take)(tr_socket *socket, zmq_msg_t *frames, int count);
};

struct tr_connection {
    uint64_t id;
    tr_addr owner;
    tr_socket dealer, monitor; /* if it was dialled */
    tr_text route;             /* if it was accepted: the router's name for it */
    bool patient, greeted, hanging_up;
    int silent_beats;
    tr_status *failure; /* it goes when the current event has been handled */

    tr_packet *first, *last;    /* waiting for the window, or for their turn */
    int waiting[TR_LINK_LANES]; /* how many of those, by step */
    int barriers;               /* and how many of step 0 */
    tr_stream_writer writer;
    int pieces_sent; /* and not yet taken */

    tr_stream_reader reader;
    int pieces_taken; /* and not yet reported */
};

struct tr_link {
    tr_ctx *ctx;
    struct ev_loop *loop;
    void *context; /* its own, as a ZeroMQ context has room for one authenticator */
    tr_access access;
    tr_socket router, authenticator;
    tr_addr acceptor;
    tr_table connections, routes;
    uint64_t accepted;
    TR_VEC(tr_connection *) failed;
    ev_timer beat, read_again;
    tr_text frame; /* the one being put together */
    tr_msg *closing;
};

/* link.c */
tr_connection *tr_connection_new(tr_link *link, uint64_t id, tr_addr owner);
/* Takes the status. */
void tr_connection_fail(tr_link *link, tr_connection *connection, tr_status *status);
/* Starts to read a socket, if it is open. */
void tr_socket_watch(tr_socket *socket);

/* sockets.c */
tr_status *tr_open_listener(tr_link *link, const tr_tcp_address *address, int *port);
tr_status *tr_open_dialler(tr_link *link, tr_connection *connection, const tr_tcp_address *address);
/* With `flush`, what has been sent gets a moment to leave. */
void tr_socket_close(tr_socket *socket, bool flush);

/* frames.c */
void tr_send_hello(tr_link *link, tr_connection *connection);
void tr_send_signal(tr_link *link, tr_connection *connection, tr_frame_kind kind);
/* Takes the packet. */
void tr_send_packet(tr_link *link, tr_connection *connection, tr_packet *packet);
/* Sends what waits, as far as the window allows. */
void tr_send_waiting(tr_link *link, tr_connection *connection);
void tr_take_from_dealer(tr_socket *socket, zmq_msg_t *frames, int count);
void tr_take_from_router(tr_socket *socket, zmq_msg_t *frames, int count);

static inline tr_bytes tr_frame_bytes(zmq_msg_t *frame) {
    return (tr_bytes){zmq_msg_data(frame), zmq_msg_size(frame)};
}
