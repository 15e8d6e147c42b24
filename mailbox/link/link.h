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
    TR_PROTOCOL_VERSION = 2
};

/* Where links run. An actor there gets their packets without a wake-up. */
tr_pool *tr_link_pool(const tr_ctx *ctx);

/* With `listen_at`, "HOST:PORT", it binds there and sets *port. That may wait for a name server, so it is for
 * a program's thread. Stop it with tr_stop. */
tr_status *tr_link_spawn(tr_ctx *ctx, const tr_access *access, const char *listen_at, tr_addr *out,
                         int *port);

/* Starts to accept. The sender gets what those connections bring. */
void tr_link_listen(tr_ctx *ctx, tr_addr link);
/* Closes every socket and stops the link. Returns to its sender as "link closed", once the port is free. */
void tr_link_close(tr_ctx *ctx, tr_addr link);
extern const tr_msg_type tr_link_closed_type;
/* A link that stops loses its connections with CANCELLED. */
void tr_link_stop_at(tr_ctx *ctx, tr_addr link, int64_t time_ns);

/* Returns the new connection's number, which can be used at once. The sender gets what it brings. A `patient`
 * one waits for a peer that is not listening yet, or whose name is not known yet, as long as for a silent
 * one. */
uint64_t tr_link_dial(tr_ctx *ctx, tr_addr link, const char *address, bool patient);
/* Forgets the packets that end with that step, if they have not yet gone in full. */
void tr_link_drop_step(tr_ctx *ctx, tr_addr link, uint64_t connection, uint64_t step);
/* Ends a connection after the packets that were given before. */
void tr_link_hang_up(tr_ctx *ctx, tr_addr link, uint64_t connection);

/* "packet", to the link or from it. Packets of one `step` keep their order, and one of step 0 keeps its place
 * among all. Otherwise small ones overtake large ones. */
typedef struct {
    tr_msg header;
    uint64_t connection;
    uint64_t record;     /* set by the link: the id that the packet has in its sender's trace */
    bool ends_with_step; /* see tr_link_drop_step */
    /* Only their bytes travel. They arrive as uint8 vectors that nobody shares, but `lent` ones are
     * read-only. */
    TR_VEC(tr_tensor *) blobs;
} tr_packet;

/* "lost": the last that is heard of a connection, however it ended. */
typedef struct {
    tr_msg header;
    uint64_t connection;
    tr_status *status; /* completes "the peer ..." */
    bool was_silent;
} tr_lost;

extern const tr_msg_type tr_packet_type, tr_lost_type;
