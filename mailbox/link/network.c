/* The simulated transport. It tells a link no more than ZeroMQ would: a dialler hears at once that its peer
 * has closed, and a listener only when it next sends. */
#include "mailbox/link/network.h"

#include "base/object.h"
#include "mailbox/internal.h"
#include "mailbox/link/state.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    NS_A_MS = 1000000,
    FIRST_FREE_PORT = 32768,
};

typedef enum {
    DIALLER,
    LISTENER
} side;

/* A link's place in the network. */
typedef struct tr_outlet {
    tr_network *network;
    tr_tcp_address address; /* empty unless it is bound */
    tr_addr link;           /* nobody until it accepts */
    bool is_beating, is_unplugged;
} outlet;

/* A tcp connection. */
typedef struct tr_wire {
    tr_object object;
    uint64_t id; /* the dialler's number for it, and the listener's route */
    tr_tcp_address address;
    tr_addr links[2];         /* by side. The listener is nobody until it has been found */
    const outlet *outlets[2]; /* only for comparing */
    int64_t clear_at[2];      /* when the last message for that side arrives */
    bool is_broken;           /* it takes no more */
    bool listener_knows;
    TR_VEC(struct segment *) unsent; /* while the listener is sought */
} wire;

typedef struct segment {
    tr_msg header;
    wire *wire;
    side to;
    size_t sizes[2]; /* of its frames */
    char bytes[];
} segment;

struct tr_network {
    tr_table listeners; /* outlets, by address */
    tr_table wires;     /* by id, while their diallers have them */
    int ports_given;
    tr_faults faults;
    int mishaps;
};

static void clear_wire(tr_object *object) {
    tr_vec_free(&((wire *)object)->unsent);
}

static void clear_segment(void *message) {
    tr_object_release(((segment *)message)->wire);
}

static const tr_class wire_class = {"wire", sizeof(wire), clear_wire};
static const tr_msg_type frames_type = {"frames", sizeof(segment), clear_segment};
static const tr_msg_type closed_type = {"wire closed", sizeof(segment), clear_segment};
static const tr_msg_type redial_type = {"redial", sizeof(segment), clear_segment};
static const tr_msg_type beat_type = {"beat", sizeof(tr_msg), NULL};

/* "HOST:PORT", with a long host spelt by its hash. */
static tr_status *spell_address(const char *address, tr_tcp_address *out) {
    char *host = NULL;
    long port = 0;
    TR_TRY(tr_split_address(address, &host, &port));
    *out = (tr_tcp_address){0};
    if (strlen(host) < INET6_ADDRSTRLEN)
        snprintf(out->text, sizeof out->text, "%s:%u", host, (uint16_t)port);
    else
        snprintf(out->text, sizeof out->text, "%" PRIx64 ":%u", tr_hash(tr_bytes_of(host)), (uint16_t)port);
    free(host);
    return NULL;
}

/* ---- Carrying ---- */

static segment *segment_new(const tr_msg_type *type, wire *on, side to, size_t bytes) {
    segment *made = tr_msg_new(type, 0, bytes);
    made->wire = tr_object_retain(on);
    made->to = to;
    return made;
}

static int64_t random_below(tr_ctx *ctx, int64_t bound) {
    return bound > 0 ? (int64_t)(tr_entropy(ctx) % (uint64_t)bound) : 0;
}

static bool befalls(tr_ctx *ctx, tr_network *network, int one_in) {
    const bool happens = one_in && !random_below(ctx, one_in);
    network->mishaps += happens;
    return happens;
}

static void carry(tr_ctx *ctx, tr_network *network, segment *sent) {
    const tr_faults *faults = &network->faults;
    int64_t *clear_at = &sent->wire->clear_at[sent->to];
    int64_t delay = random_below(ctx, faults->most_delay_ns);
    if (befalls(ctx, network, faults->stall_one_in)) delay += random_below(ctx, faults->most_stall_ns);
    if (delay || *clear_at) {
        *clear_at = tr_max(*clear_at, tr_now(ctx) + delay);
        tr_send_at(ctx, sent->wire->links[sent->to], sent, *clear_at);
    } else {
        tr_send(ctx, sent->wire->links[sent->to], sent);
    }
}

/* What is on its way still arrives. */
static void break_wire(tr_ctx *ctx, tr_network *network, wire *broken) {
    if (broken->is_broken) return;
    broken->is_broken = true;
    carry(ctx, network, segment_new(&closed_type, broken, DIALLER, 0));
    carry(ctx, network, segment_new(&closed_type, broken, LISTENER, 0));
}

static bool transmit(tr_link *link, tr_connection *connection, tr_stretch stretch) {
    tr_network *network = link->outlet->network;
    wire *on = connection->wire;
    const side to = connection->route.size ? DIALLER : LISTENER;
    if (befalls(link->ctx, network, network->faults.cut_one_in)) break_wire(link->ctx, network, on);
    if (on->is_broken) return to == LISTENER || !on->listener_knows;
    segment *sent = segment_new(&frames_type, on, to, link->frame.size + stretch.size);
    sent->sizes[0] = link->frame.size;
    sent->sizes[1] = stretch.size;
    memcpy(sent->bytes, link->frame.data, link->frame.size);
    if (stretch.blob)
        memcpy(sent->bytes + link->frame.size, (const char *)stretch.blob->data + stretch.offset,
               stretch.size);
    if (on->links[LISTENER].actor)
        carry(link->ctx, network, sent);
    else
        tr_vec_push(&on->unsent, sent);
    return true;
}

/* ---- Dialling ---- */

static tr_status *seek_listener(tr_link *link, const tr_connection *connection) {
    tr_network *network = link->outlet->network;
    wire *on = connection->wire;
    const outlet *found =
        link->outlet->is_unplugged ? NULL : tr_table_find(&network->listeners, on->address.text);
    if (!found && !connection->patient) return tr_error(TR_UNAVAILABLE, "is not listening");
    if (!found || !found->link.actor) {
        tr_send_at(link->ctx, on->links[DIALLER], segment_new(&redial_type, on, DIALLER, 0),
                   tr_now(link->ctx) + (int64_t)TR_REDIAL_MS * NS_A_MS);
        return NULL;
    }
    on->links[LISTENER] = found->link;
    on->outlets[LISTENER] = found;
    for (int i = 0; i < on->unsent.count; i++) carry(link->ctx, network, on->unsent.items[i]);
    on->unsent.count = 0;
    return NULL;
}

static void dial(tr_link *link, tr_connection *connection, const char *address) {
    wire *laid = connection->wire = tr_object_new(&wire_class);
    laid->id = connection->id;
    laid->links[DIALLER] = tr_self(link->ctx);
    laid->outlets[DIALLER] = link->outlet;
    tr_table_put(&link->outlet->network->wires, tr_id_key(&laid->id), laid);
    tr_status *status = tr_status_wrap(spell_address(address, &laid->address), "cannot be dialled");
    if (!status) status = seek_listener(link, connection);
    if (status) tr_connection_fail(link, connection, status);
    tr_send_hello(link, connection);
}

static void release(tr_link *link, tr_connection *connection) {
    wire *on = connection->wire;
    if (!connection->route.size) {
        tr_table_remove(&link->outlet->network->wires, tr_id_key(&on->id));
        while (on->unsent.count) tr_msg_free(on->unsent.items[--on->unsent.count]);
        break_wire(link->ctx, link->outlet->network, on);
    }
    tr_object_release(on);
}

/* ---- The link's mail ---- */

static void start_beating(tr_link *link) {
    if (link->outlet->is_beating) return;
    link->outlet->is_beating = true;
    tr_send_at(link->ctx, tr_self(link->ctx), tr_msg_new(&beat_type, 0, 0),
               tr_now(link->ctx) + (int64_t)TR_BEAT_MS * NS_A_MS);
}

static void take_frames(tr_link *link, const segment *arrived) {
    const tr_bytes frames[] = {{arrived->bytes, arrived->sizes[0]},
                               {arrived->bytes + arrived->sizes[0], arrived->sizes[1]}};
    const tr_bytes id = tr_id_key(&arrived->wire->id);
    tr_connection *connection = arrived->to == DIALLER ? tr_table_get(&link->connections, id)
                                                       : tr_connection_by_route(link, id, frames[0]);
    if (!connection) return;
    if (!connection->wire) connection->wire = tr_object_retain(arrived->wire);
    tr_take_frames(link, connection, frames, frames[1].size ? 2 : 1);
}

static void take_news(tr_link *link, const segment *news) {
    if (news->to == LISTENER) {
        news->wire->listener_knows = true;
        return;
    }
    tr_connection *connection = tr_table_get(&link->connections, tr_id_key(&news->wire->id));
    if (!connection) return;
    tr_status *status = news->header.type == &redial_type
                            ? seek_listener(link, connection)
                            : tr_error(TR_UNAVAILABLE, "has closed its connection");
    if (status) tr_connection_fail(link, connection, status);
}

static void handle(tr_link *link, tr_msg *message) {
    if (message->type == &frames_type) take_frames(link, (segment *)message);
    if (message->type == &closed_type || message->type == &redial_type) take_news(link, (segment *)message);
    if (message->type != &beat_type) return;
    link->outlet->is_beating = false;
    tr_link_beat(link);
    if (link->connections.count) start_beating(link);
}

/* ---- Outlets ---- */

static tr_status *open_link(tr_link *link, const char *listen_at, int *port) {
    tr_network *network = tr_network_of(tr_scheduler_of(link->ctx));
    link->outlet = tr_memdup(&(outlet){network}, sizeof(outlet));
    if (!listen_at) return NULL;
    tr_tcp_address address;
    TR_TRY(spell_address(listen_at, &address));
    char *digits = strrchr(address.text, ':') + 1;
    *port = (int)strtol(digits, NULL, 10);
    for (const bool any = !*port; !*port || (any && tr_table_find(&network->listeners, address.text));) {
        *port = FIRST_FREE_PORT + network->ports_given++ % FIRST_FREE_PORT;
        snprintf(digits, sizeof "65535", "%u", (uint16_t)*port);
    }
    if (tr_table_find(&network->listeners, address.text))
        return tr_errno_error(EADDRINUSE, "listening at %s", address.text);
    link->outlet->address = address;
    tr_table_put(&network->listeners, tr_bytes_of(link->outlet->address.text), link->outlet);
    return NULL;
}

static void start_accepting(tr_link *link) {
    link->outlet->link = tr_self(link->ctx);
}

static void unplug(tr_ctx *ctx, outlet *gone) {
    tr_network *network = gone->network;
    if (!gone->is_unplugged) tr_table_remove(&network->listeners, tr_bytes_of(gone->address.text));
    gone->is_unplugged = true;
    for (int i = 0; i < network->wires.count; i++) {
        wire *each = network->wires.entries[i].value;
        if (each->outlets[DIALLER] == gone || each->outlets[LISTENER] == gone) break_wire(ctx, network, each);
    }
}

static void close_link(tr_link *link, tr_addr closer, tr_msg *closed) {
    unplug(link->ctx, link->outlet);
    free(link->outlet);
    if (closed) tr_send(link->ctx, closer, closed);
}

const tr_transport tr_simulated_transport = {.open = open_link,
                                             .close = close_link,
                                             .accept = start_accepting,
                                             .dial = dial,
                                             .release = release,
                                             .transmit = transmit,
                                             .start_beating = start_beating,
                                             .handle = handle};

/* ---- The network ---- */

tr_network *tr_network_lay(tr_scheduler *seeded) {
    return seeded->network = tr_alloc(sizeof(tr_network));
}

tr_network *tr_network_of(const tr_scheduler *scheduler) {
    return scheduler->network;
}

void tr_network_free(tr_network *network) {
    if (!network) return;
    tr_table_free(&network->listeners);
    tr_table_free(&network->wires);
    free(network);
}

void tr_network_set_faults(tr_network *network, tr_faults faults) {
    network->faults = faults;
}

void tr_network_unplug(tr_ctx *ctx, const char *address) {
    tr_network *network = tr_network_of(tr_scheduler_of(ctx));
    tr_tcp_address spelt = {0};
    tr_status_free(spell_address(address, &spelt));
    outlet *found = tr_table_find(&network->listeners, spelt.text);
    if (found) unplug(ctx, found);
    network->mishaps += found != NULL;
}

int tr_network_mishaps(const tr_network *network) {
    return network->mishaps;
}
