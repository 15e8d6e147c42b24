/* Clients' sockets, whatever is spoken over them. All of it runs on the loop. */
#pragma once

#include "base/text.h"
#include "cli/serve/budget.h"

#include <arpa/inet.h>
#include <ev.h>
#include <sys/queue.h>
#include <sys/uio.h>

typedef struct tr_server tr_server;
typedef struct tr_connection tr_connection;

/* What has made no progress since these times is to be dropped. They come nearer when room is short. */
typedef struct {
    ev_tstamp stalled; /* a request that is partly sent, or an answer that is partly read */
    ev_tstamp idle;    /* a connection between requests */
    bool is_crowded;   /* other clients wait to be accepted */
} tr_cutoffs;

typedef struct {
    size_t size; /* of its own struct, which begins with a tr_connection and comes zeroed */
    void (*open)(tr_connection *self);
    /* Returns how much it took. The rest is offered again after each `send`. */
    size_t (*receive)(tr_connection *self, tr_bytes bytes);
    /* Writes what it has, until the socket is full. */
    void (*send)(tr_connection *self);
    /* Whether a whole request has come whose answer has not left. */
    bool (*owes_answer)(const tr_connection *self);
    /* Twice a second, and at once when the server begins to stop. */
    void (*sweep)(tr_connection *self, tr_cutoffs cutoffs);
    void (*close)(tr_connection *self);
} tr_protocol;

/* When something last moved. A trickle does not count. */
typedef struct {
    ev_tstamp time;
    size_t bytes; /* since then */
} tr_progress;

struct tr_connection {
    tr_server *server;
    const tr_protocol *protocol;
    char peer[INET6_ADDRSTRLEN];
    tr_progress progress;
    bool must_close; /* the protocol sets it, and it is closed once the protocol has returned */
    /* The rest is connection.c's. */
    LIST_ENTRY(tr_connection) link;
    ev_io reader, writer;
    ev_idle waker; /* never started, only fed */
    bool is_blocked;
    ev_tstamp ended; /* when the client closed its side, or 0 */
    tr_text unread;
    size_t unread_offset;
    tr_charge charge;
};

/* Takes the socket. */
void tr_connection_open(tr_server *server, const tr_protocol *protocol, int socket, const char *peer);
/* Has the protocol's `send` called soon, but not from inside this call. */
void tr_connection_wake(tr_connection *self);
/* For `send`. Returns how much the socket took; `send` is called again when it can take more. */
size_t tr_connection_write(tr_connection *self, struct iovec *parts, size_t count);
/* Tells the client that nothing more will be written. */
void tr_connection_shut_down(tr_connection *self);
void tr_connections_sweep(tr_server *server);

static inline void tr_note_progress(tr_progress *self, size_t bytes, ev_tstamp now) {
    enum {
        LEAST_BYTES = 1024
    };
    self->bytes += bytes;
    if (self->bytes >= LEAST_BYTES) *self = (tr_progress){now};
}
