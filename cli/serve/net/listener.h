/* The sockets that clients connect to. All of it runs on the loop. */
#pragma once

#include "cli/serve/net/connection.h"

typedef struct {
    ev_io watcher;
    const tr_protocol *protocol;
    const char *path;                    /* of a Unix socket, which goes when it closes */
    char address[INET6_ADDRSTRLEN + 32]; /* HOST:PORT, with the real port */
} tr_listener;

/* Each adds one to the server's listeners. An address beyond loopback needs a token or --insecure. */
tr_status *tr_listen(tr_server *server, const char *address, const tr_protocol *protocol);
/* On every interface if that is allowed, and else on loopback, with a line that says so. */
tr_status *tr_listen_on_port(tr_server *server, int port, const tr_protocol *protocol);
tr_status *tr_listen_at_path(tr_server *server, const char *path, const tr_protocol *protocol);

/* Accepts again, if it had stopped for lack of room. */
void tr_listeners_resume(tr_server *server);
void tr_listeners_close(tr_server *server);
