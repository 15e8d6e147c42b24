/* What the link's files share. All of it belongs to the link's thread. */
#pragma once

#include "base/table.h"
#include "mailbox/link/address.h"
#include "mailbox/link/sharing.h"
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
    TR_FRAME_HELLO = 'H', /* these two are in handshake.c */
    TR_FRAME_ACCEPT = 'A',
    TR_FRAME_BEAT = 'B',
    TR_FRAME_WHOLE = 'W',  /* all of a small packet */
    TR_FRAME_PIECE = 'P',  /* the next bytes of a large one */
    TR_FRAME_SHARED = 'S', /* the same, and then a tr_shm_stretch in place of a second frame */
    TR_FRAME_CUT = 'X',    /* the rest of the large one will not come */
    TR_FRAME_QUERY = 'Q',
    TR_FRAME_TAKEN = 'T', /* answers it, in 8 bytes: so many bytes of packets have been read */
    TR_FRAME_GOODBYE = 'G',
} tr_frame_kind;

typedef struct tr_link tr_link;
typedef struct tr_connection tr_connection;
typedef struct tr_socket tr_socket;

/* What carries a link's messages: ZeroMQ, or a simulated network. */
typedef struct {
    /* `listen_at` may be NULL. `close` follows even a failure. */
    tr_status *(*open)(tr_link *link, const char *listen_at, int *port);
    /* Sends `closed`, which may be NULL, to `closer` once the port is free. */
    void (*close)(tr_link *link, tr_addr closer, tr_msg *closed);
    void (*accept)(tr_link *link);
    /* Sends the hello too, or fails the connection, now or later. */
    void (*dial)(tr_link *link, tr_connection *connection, const char *address);
    void (*release)(tr_link *link, tr_connection *connection);
    /* Sends link->frame, and then the stretch if there is one. False if the peer has gone. */
    bool (*transmit)(tr_link *link, tr_connection *connection, tr_stretch stretch);
    /* Optional. Makes the last frame of the message in hand a blob where it lies. NULL if that cannot be. */
    tr_tensor *(*keep_last_frame)(tr_link *link);
    /* Optional. Whose process has sent the message in hand; false if that cannot be told. */
    bool (*find_user)(const tr_link *link, uid_t *user);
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

typedef struct {
    tr_link *link; /* NULL if the connection was not dialled over tcp */
    char *name;
    tr_name_lookup *lookup; /* NULL between rounds */
    int address, polls;
    ev_timer timer; /* while it runs, no address is being tried */
    bool was_cut_short;
} tr_dialling;

struct tr_connection {
    uint64_t id;
    tr_addr owner;
    tr_socket dealer, monitor; /* if it was dialled */
    struct tr_wire *wire;      /* in their place, on a simulated network */
    tr_text route;             /* if it was accepted: the transport's name for it */
    tr_dialling dialling;
    bool patient, is_open, hanging_up;
    uint64_t challenge, tcp_number; /* for the handshake */
    int silent_beats;
    tr_status *obstacle; /* why it is not open yet, if that is known */
    tr_status *failure;  /* it goes when the current event has been handled */
    tr_sharing sharing;

    tr_packet *first, *last;    /* waiting for the window, or for their turn */
    int waiting[TR_LINK_LANES]; /* how many of those, by step */
    int barriers;               /* and how many of step 0 */
    tr_stream_writer writer;
    tr_send_window window;

    tr_stream_reader reader;
    uint64_t bytes_taken; /* and not yet reported */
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
    tr_shm *probe; /* which peers try to map; NULL if this link shares no memory */

    /* ZeroMQ's transport */
    struct ev_loop *loop;
    void *context; /* its own, as a ZeroMQ context has room for one authenticator */
    tr_socket router, authenticator;
    uint64_t tcp_connections, monitors; /* so far */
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
/* The monitor must have its `take`. With `has_alternative` it soon gives up an address that does not answer.
 */
tr_status *tr_open_dialler(tr_link *link, tr_connection *connection, const tr_tcp_address *address,
                           bool has_alternative);
/* With `flush`, what has been sent gets a moment to leave. */
void tr_socket_close(tr_socket *socket, bool flush);

/* dialling.c */
void tr_begin_dialling(tr_link *link, tr_connection *connection, const char *address);
void tr_end_dialling(tr_connection *connection);

/* handshake.c */
void tr_send_hello(tr_link *link, tr_connection *connection);
bool tr_is_hello(tr_bytes frame);
/* For a connection that is not open yet. A failure completes "the peer ...". */
tr_status *tr_take_handshake(tr_link *link, tr_connection *connection, tr_bytes frame);

/* outbox.c */
/* Takes the packet. */
void tr_send_packet(tr_link *link, tr_connection *connection, tr_packet *packet);
/* Sends what waits, as far as the window allows. */
void tr_send_waiting(tr_link *link, tr_connection *connection);
/* If the window calls for it. */
void tr_ask_for_report(tr_link *link, tr_connection *connection, bool is_urgent);
void tr_drop_packets(tr_link *link, tr_connection *connection, uint64_t step);
void tr_free_outbox(tr_connection *connection);

/* frames.c */
void tr_begin_frame(tr_link *link, tr_frame_kind kind);
/* Sends link->frame, and then the stretch if there is one. */
void tr_send_frame(tr_link *link, tr_connection *connection, tr_stretch stretch);
void tr_send_signal(tr_link *link, tr_connection *connection, tr_frame_kind kind);
/* Handles one message. */
void tr_take_frames(tr_link *link, tr_connection *connection, const tr_bytes *frames, int count);
/* The accepted connection that a message belongs to. A stranger is heard only if it begins with a hello. */
tr_connection *tr_connection_by_route(tr_link *link, tr_bytes route, tr_bytes first_frame);
