/* What the link's files share. All of it belongs to the link's thread. */
#pragma once

#include "base/table.h"
#include "mailbox/link/stream.h"
#include "mailbox/link/window.h"

#include <ev.h>
#include <zmq.h>

enum {
    TR_LINK_LANES = 64,
    TR_BEAT_MS = 500,
    TR_REDIAL_MS = 20,
};

/* A message is a frame that begins with one of these, and for packets maybe a second frame. */
typedef enum {
    TR_FRAME_HELLO = 'H', /* then "troupe", and the protocol's version in 4 bytes */
    TR_FRAME_BEAT = 'B',
    TR_FRAME_WHOLE = 'W', /* all of a small packet */
    TR_FRAME_PIECE = 'P', /* the next bytes of a large one */
    TR_FRAME_TAKEN = 'T', /* then 4 bytes: so many bytes of pieces have been read */
    TR_FRAME_GOODBYE = 'G',
} tr_frame_kind;

typedef struct tr_link tr_link;
typedef struct tr_connection tr_connection;
typedef struct tr_socket tr_socket;

/* What carries a link's messages: ZeroMQ, or a simulated network. */
typedef struct {
    /* `listen_at` may be NULL. `close` follows even a failure. */
    tr_status *(*open)(tr_link *link, const tr_tcp_address *listen_at, int *port);
    void (*close)(tr_link *link);
    void (*accept)(tr_link *link);
    tr_status *(*dial)(tr_link *link, tr_connection *connection, const tr_tcp_address *address);
    void (*release)(tr_link *link, tr_connection *connection);
    /* Sends link->frame, and then the stretch if there is one. False if the peer has gone. */
    bool (*transmit)(tr_link *link, tr_connection *connection, tr_stretch stretch);
    /* Optional. Makes the last frame of the message in hand a blob where it lies. NULL if that cannot be. */
    tr_tensor *(*keep_last_frame)(tr_link *link);
    /* Optional. Ends a turn that has sent on the connection. */
    void (*after_sending)(tr_link *link, tr_connection *connection);
    /* Calls tr_link_beat every TR_BEAT_MS from now on, while there are connections. */
    void (*start_beating)(tr_link *link);
    /* Optional. Handles the mail that is the transport's own. */
    void (*handle)(tr_link *link, tr_msg *message);
} tr_transport;

extern const tr_transport tr_tcp_transport, tr_simulated_transport;

/* The messages that a socket has been given for one peer, and that ZeroMQ still holds back. */
typedef struct {
    tr_connection *peer; /* NULL if there are none */
    size_t bytes;
    ev_check ending; /* only ever fed */
} tr_backlog;

struct tr_socket {
    void *zmq; /* NULL if it is not open */
    ev_io watcher;
    ev_timer read_soon;
    tr_link *link;
    tr_connection *connection; /* for a dialled one's sockets */
    /* Handles one message. */
    void (*take)(tr_socket *socket, const tr_bytes *frames, int count);
    bool carries_batches;
    tr_backlog backlog;
};

struct tr_connection {
    uint64_t id;
    tr_addr owner;
    tr_socket dealer, monitor; /* if it was dialled */
    struct tr_wire *wire;      /* in their place, on a simulated network */
    tr_text route;             /* if it was accepted: the transport's name for it */
    bool patient, greeted, hanging_up;
    int silent_beats;
    bool was_cut_short, is_redialling; /* its first handshake, and then for a second */
    tr_status *failure;                /* it goes when the current event has been handled */

    tr_packet *first, *last;    /* waiting for the window, or for their turn */
    int waiting[TR_LINK_LANES]; /* how many of those, by step */
    int barriers;               /* and how many of step 0 */
    tr_stream_writer writer;
    tr_send_window window;

    tr_stream_reader reader;
    uint32_t bytes_taken; /* in pieces, and not yet reported */
};

struct tr_link {
    const tr_transport *transport;
    tr_ctx *ctx;
    tr_access access;
    tr_addr acceptor;
    tr_table connections, routes;
    uint64_t accepted;
    TR_VEC(tr_connection *) failed;
    tr_text frame; /* the one being put together */
    tr_msg *closing;

    /* ZeroMQ's transport */
    struct ev_loop *loop;
    void *context; /* its own, as a ZeroMQ context has room for one authenticator */
    tr_socket router, authenticator;
    ev_timer beat;
    zmq_msg_t *last_frame; /* of the message in hand */

    /* The simulated one */
    struct tr_outlet *outlet;
};

/* link.c */
tr_connection *tr_connection_new(tr_link *link, uint64_t id, tr_addr owner);
/* Takes the status. */
void tr_connection_fail(tr_link *link, tr_connection *connection, tr_status *status);
/* Ends every event: drops the connections that have failed in it. */
void tr_drop_failed(tr_link *link);
void tr_link_beat(tr_link *link);

/* tcp.c */
/* Starts to read a socket, if it is open. */
void tr_socket_watch(tr_socket *socket);
void tr_socket_read(tr_socket *socket);
/* A socket's descriptor signals again only once it has been found empty, and a send may swallow the signal.
 * So this follows each use. It leaves the system calls until the answers have been sent. */
void tr_socket_read_soon(tr_socket *socket);

/* backlog.c */
/* Adds link->frame, and then the stretch if there is one. False if the peer has gone. */
bool tr_backlog_add(tr_socket *socket, tr_connection *peer, tr_stretch stretch);
void tr_backlog_end(tr_socket *socket);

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
/* Handles one message. */
void tr_take_frames(tr_link *link, tr_connection *connection, const tr_bytes *frames, int count);
/* The accepted connection that a message belongs to. A stranger is heard only if it begins with a hello. */
tr_connection *tr_connection_by_route(tr_link *link, tr_bytes route, tr_bytes first_frame);
