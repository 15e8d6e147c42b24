/* The link's messages, and its connections' lives. */
#include "base/limits.h"
#include "base/tuning.h"
#include "mailbox/link/network.h"
#include "mailbox/link/state.h"
#include "mailbox/loop.h"

#include <sodium.h>

typedef struct {
    tr_msg header;
    uint64_t connection;
    bool patient;
    char address[];
} request;

static void clear_packet(void *message) {
    tr_packet *packet = message;
    tr_tensors_release(packet->blobs.items, packet->blobs.count);
    tr_vec_free(&packet->blobs);
}

static void clear_lost(void *message) {
    tr_status_free(((tr_lost *)message)->status);
}

const tr_msg_type tr_packet_type = {"packet", sizeof(tr_packet), clear_packet};
const tr_msg_type tr_lost_type = {"lost", sizeof(tr_lost), clear_lost};
const tr_msg_type tr_link_closed_type = {"link closed", sizeof(tr_msg), NULL};
static const tr_msg_type close_type = {"close link", sizeof(tr_msg), NULL};
static const tr_msg_type expire_type = {"expire", sizeof(tr_msg), NULL};
static const tr_msg_type listen_type = {"listen", sizeof(tr_msg), NULL};
static const tr_msg_type dial_type = {"dial", sizeof(request), NULL};
static const tr_msg_type drop_step_type = {"drop step", sizeof(request), NULL};
static const tr_msg_type hang_up_type = {"hang up", sizeof(request), NULL};

/* ---- Connections ---- */

tr_connection *tr_connection_new(tr_link *link, uint64_t id, tr_addr owner) {
    tr_connection *connection = tr_alloc(sizeof *connection);
    connection->id = id;
    connection->owner = owner;
    if (!link->connections.count) link->transport->start_beating(link);
    tr_table_put(&link->connections, tr_id_key(&connection->id), connection);
    return connection;
}

void tr_connection_fail(tr_link *link, tr_connection *connection, tr_status *status) {
    if (!connection->failure) tr_vec_push(&link->failed, connection);
    connection->failure = tr_status_first(connection->failure, status);
}

static void drop_connection(tr_link *link, tr_connection *connection) {
    tr_table_remove(&link->connections, tr_id_key(&connection->id));
    if (connection->route.size) tr_table_remove(&link->routes, tr_text_bytes(&connection->route));
    link->transport->release(link, connection);
    tr_free_outbox(connection);
    tr_sharing_end(&connection->sharing);
    tr_status_free(connection->obstacle);
    tr_lost *notice = tr_msg_new(&tr_lost_type, 0, 0);
    notice->connection = connection->id;
    notice->was_silent = connection->silent_beats * TR_BEAT_MS > TR_MAX_SILENCE_MS;
    notice->status = connection->failure;
    tr_send(link->ctx, connection->owner, notice);
    tr_msg_free(connection->reader.packet);
    tr_text_free(&connection->route);
    free(connection);
}

void tr_drop_failed(tr_link *link) {
    while (link->failed.count) drop_connection(link, link->failed.items[--link->failed.count]);
}

static tr_status *explain_silence(const tr_connection *connection) {
    const int seconds = TR_MAX_SILENCE_MS / 1000;
    if (connection->is_open) return tr_error(TR_UNAVAILABLE, "has been silent for %d s", seconds);
    if (!connection->obstacle) return tr_error(TR_UNAVAILABLE, "could not be reached in %d s", seconds);
    return tr_error(TR_UNAVAILABLE, "could not be reached in %d s: it %s", seconds,
                    connection->obstacle->message);
}

/* Silence is counted in our own beats, so a process that was itself held up blames nobody. A beat is also how
 * an accepted connection is found to be closed. */
void tr_link_beat(tr_link *link) {
    for (int i = 0; i < link->connections.count; i++) {
        tr_connection *connection = link->connections.entries[i].value;
        if (++connection->silent_beats * TR_BEAT_MS > TR_MAX_SILENCE_MS)
            tr_connection_fail(link, connection, explain_silence(connection));
        if (!connection->is_open) continue;
        tr_send_signal(link, connection, TR_FRAME_BEAT);
        tr_ask_for_report(link, connection, connection->sharing.unreported.count > 0);
        tr_sharing_beat(&connection->sharing);
    }
}

/* ---- Messages ---- */

static tr_link *begin_turn(void *state, tr_ctx *ctx) {
    tr_link *link = state;
    link->ctx = ctx;
    return link;
}

static void on_packet(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    tr_packet *packet = message;
    tr_connection *connection = tr_table_get(&link->connections, tr_id_key(&packet->connection));
    if (!connection) return;
    tr_keep(ctx);
    tr_send_packet(link, connection, packet);
    tr_drop_failed(link);
}

static void on_dial(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    const request *dial = message;
    tr_connection *connection = tr_connection_new(link, dial->connection, dial->header.from);
    connection->patient = dial->patient;
    link->transport->dial(link, connection, dial->address);
    tr_drop_failed(link);
}

static void on_drop_step(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    const request *drop = message;
    tr_connection *connection = tr_table_get(&link->connections, tr_id_key(&drop->connection));
    if (connection) tr_drop_packets(link, connection, drop->header.step);
    tr_drop_failed(link);
}

static void on_hang_up(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    tr_connection *connection =
        tr_table_get(&link->connections, tr_id_key(&((request *)message)->connection));
    if (!connection) return;
    connection->hanging_up = true;
    tr_send_waiting(link, connection);
    tr_drop_failed(link);
}

static void on_listen(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    link->acceptor = ((tr_msg *)message)->from;
    link->transport->accept(link);
}

static void on_other(void *state, void *message, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    if (link->transport->handle) link->transport->handle(link, message);
    tr_drop_failed(link);
}

static void on_close(void *state, void *message, tr_ctx *ctx) {
    ((tr_link *)state)->closing = message;
    tr_keep(ctx);
    tr_stop(ctx, tr_self(ctx));
}

static void on_expire(void *state, void *message, tr_ctx *ctx) {
    (void)state, (void)message;
    tr_stop(ctx, tr_self(ctx));
}

static void free_link(tr_link *link) {
    const tr_addr closer = link->closing ? link->closing->from : (tr_addr){0};
    link->transport->close(link, closer,
                           link->closing ? tr_msg_retype(link->closing, &tr_link_closed_type) : NULL);
    tr_object_release(link->probe);
    tr_table_free(&link->connections);
    tr_table_free(&link->routes);
    tr_vec_free(&link->failed);
    tr_text_free(&link->frame);
    sodium_memzero(&link->access, sizeof link->access);
    free(link);
}

static void destroy(void *state, tr_ctx *ctx) {
    tr_link *link = begin_turn(state, ctx);
    for (int i = 0; i < link->connections.count; i++) {
        tr_connection *connection = link->connections.entries[i].value;
        tr_send_signal(link, connection, TR_FRAME_GOODBYE);
        tr_connection_fail(link, connection, tr_error(TR_CANCELLED, "is no longer wanted"));
    }
    tr_drop_failed(link);
    free_link(link);
}

static const tr_handler handlers[] = {
    {&tr_packet_type, on_packet},    {&dial_type, on_dial},   {&hang_up_type, on_hang_up},
    {&listen_type, on_listen},       {&close_type, on_close}, {&expire_type, on_expire},
    {&drop_step_type, on_drop_step}, {.handle = on_other},
};

static bool is_small_packet(const tr_msg *message) {
    return message->type == &tr_packet_type &&
           tr_stream_size((const tr_packet *)message) <= TR_SMALL_PACKET_BYTES;
}

static const tr_behaviour behaviour = {"link", handlers, destroy, is_small_packet};

tr_pool *tr_link_pool(const tr_ctx *ctx) {
    tr_scheduler *scheduler = tr_scheduler_of(ctx);
    return tr_network_of(scheduler) ? NULL : tr_loop_pool(scheduler);
}

tr_status *tr_link_spawn(tr_ctx *ctx, const tr_access *access, const char *listen_at, tr_addr *out,
                         int *port) {
    tr_link *link = tr_alloc(sizeof *link);
    link->transport = tr_network_of(tr_scheduler_of(ctx)) ? &tr_simulated_transport : &tr_tcp_transport;
    link->ctx = ctx;
    link->access = *access;
    tr_status *status = link->transport->open(link, listen_at, port);
    if (status)
        free_link(link);
    else
        *out = tr_spawn(ctx, &behaviour, link, tr_link_pool(ctx), "");
    return status;
}

void tr_link_listen(tr_ctx *ctx, tr_addr link) {
    tr_send(ctx, link, tr_msg_new(&listen_type, 0, 0));
}

void tr_link_close(tr_ctx *ctx, tr_addr link) {
    tr_send(ctx, link, tr_msg_new(&close_type, 0, 0));
}

/* Dialled connections have odd numbers, and accepted ones even. */
uint64_t tr_link_dial(tr_ctx *ctx, tr_addr link, const char *address, bool patient) {
    const size_t size = strlen(address) + 1;
    request *dial = tr_msg_new(&dial_type, 0, size);
    const uint64_t connection = dial->connection = tr_entropy(ctx) | 1;
    memcpy(dial->address, address, size);
    dial->patient = patient;
    tr_send(ctx, link, dial);
    return connection;
}

void tr_link_drop_step(tr_ctx *ctx, tr_addr link, uint64_t connection, uint64_t step) {
    request *drop = tr_msg_new(&drop_step_type, step, 0);
    drop->connection = connection;
    tr_send(ctx, link, drop);
}

void tr_link_hang_up(tr_ctx *ctx, tr_addr link, uint64_t connection) {
    request *hang_up = tr_msg_new(&hang_up_type, 0, 0);
    hang_up->connection = connection;
    tr_send(ctx, link, hang_up);
}

void tr_link_stop_at(tr_ctx *ctx, tr_addr link, int64_t time_ns) {
    tr_send_at(ctx, link, tr_msg_new(&expire_type, 0, 0), time_ns);
}
