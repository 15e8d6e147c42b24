/* The link actor: ZeroMQ tcp sockets on the libev loop. It carries packets over connections, which go both
 * ways, and watches that each peer is alive. A connection is never mended: once it is lost its number is
 * void, so nothing meant for one process can reach its successor. Needs a threaded scheduler, or a
 * seeded one with a simulated network (network.h). */
#pragma once

#include "base/tensor.h"
#include "base/vec.h"
#include "mailbox/actor.h"
#include "mailbox/link/access.h"

enum {
    TR_PROTOCOL_VERSION = 1
};

/* As tr_tcp_resolve, but on a simulated network any host will do. */
tr_status *tr_link_resolve(const tr_ctx *ctx, const char *address, const tr_access *access,
                           tr_tcp_address *out);
/* Where links run. An actor there gets their packets without a wake-up. */
tr_pool *tr_link_pool(const tr_ctx *ctx);

/* With `listen_at`, it binds there, and sets *port. Stop it with tr_stop. */
tr_status *tr_link_spawn(tr_ctx *ctx, const tr_access *access, const tr_tcp_address *listen_at, tr_addr *out,
                         int *port);

/* Starts to accept. The sender gets what those connections bring. */
void tr_link_listen(tr_ctx *ctx, tr_addr link);
/* Closes every socket and stops the link. Returns to its sender as "link closed", once the port is free. */
void tr_link_close(tr_ctx *ctx, tr_addr link);
extern const tr_msg_type tr_link_closed_type;
/* A link that stops loses its connections with CANCELLED. */
void tr_link_stop_at(tr_ctx *ctx, tr_addr link, int64_t time_ns);

/* Returns the new connection's number, which can be used at once. The sender gets what it brings. A `patient`
 * one waits for a peer that is not listening yet, as long as for a silent one. */
uint64_t tr_link_dial(tr_ctx *ctx, tr_addr link, const tr_tcp_address *address, bool patient);
/* Ends a connection after the packets that were given before. */
void tr_link_hang_up(tr_ctx *ctx, tr_addr link, uint64_t connection);

/* "packet", to the link or from it. Packets of one `step` keep their order, and one of step 0 keeps its place
 * among all. Otherwise small ones overtake large ones. */
typedef struct {
    tr_msg header;
    uint64_t connection;
    uint64_t record;           /* set by the link: the id that the packet has in its sender's trace */
    TR_VEC(tr_tensor *) blobs; /* only their bytes travel: they arrive as uint8 vectors that nobody shares */
} tr_packet;

/* "lost": the last that is heard of a connection, however it ended. */
typedef struct {
    tr_msg header;
    uint64_t connection;
    tr_status *status; /* completes "the peer ..." */
} tr_lost;

extern const tr_msg_type tr_packet_type, tr_lost_type;
