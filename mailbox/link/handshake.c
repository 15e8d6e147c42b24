/* How a connection opens: the dialler's hello, the listener's, and the dialler's acceptance. Each end learns
 * the other's version and user, and whether they can map each other's memory. No packet goes before that. */
#include "mailbox/link/state.h"

#include <sodium.h>
#include <unistd.h>

static const char greeting[] = {TR_FRAME_HELLO, 't', 'r', 'o', 'u', 'p', 'e'};

enum {
    CAN_MAP = 1, /* the sender has mapped the receiver's probe */
    REFUSED = 2, /* the dialler is another user */
};

/* It follows the version in a hello, and is all of an acceptance. */
typedef struct {
    uint64_t challenge; /* the listener's, which the acceptance repeats */
    uint64_t flags;
    tr_shm_name probe; /* a region to try; zeroed if the sender shares none */
} terms;

static void send_terms(tr_link *link, tr_connection *connection, uint64_t flags) {
    terms ours = {connection->challenge, flags | (connection->sharing.can_map ? CAN_MAP : 0)};
    if (link->probe && !(flags & REFUSED)) ours.probe = link->probe->name;
    tr_text_add(&link->frame, &ours, sizeof ours);
    tr_send_frame(link, connection, (tr_stretch){0});
}

static void send_hello(tr_link *link, tr_connection *connection, uint64_t flags) {
    link->frame.size = 0;
    tr_text_add(&link->frame, greeting, sizeof greeting);
    tr_text_add(&link->frame, &(uint32_t){TR_PROTOCOL_VERSION}, sizeof(uint32_t));
    send_terms(link, connection, flags);
}

void tr_send_hello(tr_link *link, tr_connection *connection) {
    send_hello(link, connection, 0);
}

bool tr_is_hello(tr_bytes frame) {
    return frame.size >= sizeof greeting + sizeof(uint32_t) &&
           memcmp(frame.data, greeting, sizeof greeting) == 0;
}

static tr_status *read_terms(tr_bytes frame, size_t from, terms *out) {
    if (frame.size != from + sizeof *out) return tr_invalid("sent a malformed greeting");
    memcpy(out, frame.data + from, sizeof *out);
    return NULL;
}

static tr_status *read_hello(tr_bytes frame, terms *out) {
    if (!tr_is_hello(frame)) return tr_error(TR_UNAVAILABLE, "is not a Troupe worker");
    uint32_t version = 0;
    memcpy(&version, frame.data + sizeof greeting, sizeof version);
    if (version != TR_PROTOCOL_VERSION)
        return tr_error(TR_FAILED_PRECONDITION,
                        "speaks version %u of the protocol, and this process version %d", version,
                        TR_PROTOCOL_VERSION);
    return read_terms(frame, sizeof greeting + sizeof version, out);
}

static tr_status *check_user(const tr_link *link) {
    if (!link->transport->find_user || !tr_access_is_by_user(&link->access)) return NULL;
    uid_t user = 0;
    if (!link->transport->find_user(link, &user))
        return tr_error(TR_UNAVAILABLE, "has closed its connection, or the kernel does not tell its user");
    if (user == geteuid()) return NULL;
    return tr_error(TR_UNAUTHENTICATED, "belongs to another user (%u), so both ends need a key", user);
}

static void try_probe(const tr_link *link, tr_connection *connection, tr_shm_name probe) {
    tr_shm *region = NULL;
    if (link->probe && probe.id) tr_status_free(tr_shm_map(probe, &region));
    connection->sharing.can_map = region != NULL;
    tr_object_release(region);
}

static void open_connection(tr_link *link, tr_connection *connection, const terms *theirs) {
    connection->is_open = true;
    if (link->probe && (theirs->flags & CAN_MAP)) tr_sharing_begin(&connection->sharing);
    tr_send_waiting(link, connection);
}

/* Never 0. Over tcp nobody may guess it, and in a simulation it follows from the seed. */
static uint64_t new_challenge(const tr_link *link) {
    uint64_t challenge = tr_entropy(link->ctx);
    if (link->transport->find_user) randombytes_buf(&challenge, sizeof challenge);
    return challenge | 1;
}

/* A dialler is told our version, whatever its own. */
static tr_status *answer_dialler(tr_link *link, tr_connection *connection, tr_bytes frame) {
    terms theirs = {0};
    tr_status *status = tr_status_first(read_hello(frame, &theirs), check_user(link));
    if (!status) {
        connection->challenge = new_challenge(link);
        try_probe(link, connection, theirs.probe);
    }
    send_hello(link, connection, status ? REFUSED : 0);
    return status;
}

/* The user was found by a file descriptor, which a stranger who had hung up might have left to another. That
 * the dialler has read our hello shows that it was still there. */
static tr_status *take_acceptance(tr_link *link, tr_connection *connection, tr_bytes frame) {
    if (!frame.size || *frame.data != TR_FRAME_ACCEPT) return tr_error(TR_UNAVAILABLE, "has hung up");
    terms theirs = {0};
    TR_TRY(read_terms(frame, 1, &theirs));
    if (theirs.challenge != connection->challenge)
        return tr_error(TR_UNAUTHENTICATED, "has not read our hello");
    open_connection(link, connection, &theirs);
    return NULL;
}

static tr_status *answer_listener(tr_link *link, tr_connection *connection, tr_bytes frame) {
    terms theirs = {0};
    TR_TRY(read_hello(frame, &theirs));
    TR_TRY(check_user(link));
    if (theirs.flags & REFUSED)
        return tr_error(TR_UNAUTHENTICATED, "admits only its own user, unless both ends have a key");
    connection->challenge = theirs.challenge;
    try_probe(link, connection, theirs.probe);
    tr_begin_frame(link, TR_FRAME_ACCEPT);
    send_terms(link, connection, 0);
    open_connection(link, connection, &theirs);
    return NULL;
}

tr_status *tr_take_handshake(tr_link *link, tr_connection *connection, tr_bytes frame) {
    if (!connection->route.size) return answer_listener(link, connection, frame);
    return connection->challenge ? take_acceptance(link, connection, frame)
                                 : answer_dialler(link, connection, frame);
}
