/* What travels on a connection. */
#include "mailbox/link/state.h"

#include "mailbox/trace/recorder.h"

/* ---- Sending ---- */

void tr_begin_frame(tr_link *link, tr_frame_kind kind) {
    link->frame.size = 0;
    tr_text_add(&link->frame, &(char){(char)kind}, 1);
}

void tr_send_frame(tr_link *link, tr_connection *connection, tr_stretch stretch) {
    if (!connection->failure && !link->transport->transmit(link, connection, stretch))
        tr_connection_fail(link, connection, tr_error(TR_UNAVAILABLE, "has closed its connection"));
}

void tr_send_signal(tr_link *link, tr_connection *connection, tr_frame_kind kind) {
    tr_begin_frame(link, kind);
    tr_send_frame(link, connection, (tr_stretch){0});
}

/* ---- Receiving ---- */

/* Accepts NULL. */
static void deliver(tr_link *link, const tr_connection *connection, tr_packet *packet) {
    if (!packet) return;
    packet->connection = connection->id;
    packet->header.bytes = tr_stream_size(packet);
    tr_set_cause(link->ctx, packet->record);
    tr_send(link->ctx, connection->owner, packet);
    tr_set_cause(link->ctx, 0);
}

static tr_status *read_stream(tr_link *link, tr_connection *connection, tr_stream_reader *reader,
                              tr_bytes bytes) {
    tr_packet *packet = NULL;
    connection->bytes_taken += bytes.size;
    TR_TRY(tr_stream_read(reader, bytes, &packet));
    deliver(link, connection, packet);
    return NULL;
}

static void take_blob(tr_link *link, tr_connection *connection, tr_tensor *blob) {
    connection->bytes_taken += (uint64_t)blob->count;
    deliver(link, connection, tr_stream_take_blob(&connection->reader, blob));
}

static tr_status *take_whole(tr_link *link, tr_connection *connection, tr_bytes bytes) {
    tr_stream_reader reader = {0};
    tr_status *status = read_stream(link, connection, &reader, bytes);
    if (!status && reader.packet) status = tr_invalid("a packet that is cut short");
    tr_msg_free(reader.packet);
    return status;
}

static tr_status *take_piece(tr_link *link, tr_connection *connection, tr_bytes copied, tr_bytes stretch) {
    tr_stream_reader *reader = &connection->reader;
    TR_TRY(read_stream(link, connection, reader, copied));
    const bool may_keep = link->transport->keep_last_frame && tr_stream_awaits_blob(reader, stretch.size);
    tr_tensor *blob = may_keep ? link->transport->keep_last_frame(link) : NULL;
    if (!blob) return read_stream(link, connection, reader, stretch);
    take_blob(link, connection, blob);
    return NULL;
}

/* What belongs to no step, such as a part's constants, is kept for long, and so is copied out. */
static tr_status *take_shared_piece(tr_link *link, tr_connection *connection, tr_bytes rest) {
    tr_stream_reader *reader = &connection->reader;
    tr_shm_stretch place;
    if (rest.size < sizeof place) return tr_invalid("a malformed piece");
    rest.size -= sizeof place;
    memcpy(&place, rest.data + rest.size, sizeof place);
    TR_TRY(read_stream(link, connection, reader, rest));
    tr_tensor *blob = NULL;
    TR_TRY(tr_sharing_get(&connection->sharing, &place, &blob));
    if (tr_stream_awaits_blob(reader, place.size) && reader->packet->header.step &&
        !tr_sharing_is_crowded(&connection->sharing)) {
        take_blob(link, connection, blob);
        return NULL;
    }
    tr_status *status = read_stream(link, connection, reader, (tr_bytes){blob->data, place.size});
    tr_tensor_release(blob);
    return status;
}

static void report(tr_link *link, tr_connection *connection) {
    tr_begin_frame(link, TR_FRAME_TAKEN);
    tr_text_add(&link->frame, &connection->bytes_taken, sizeof connection->bytes_taken);
    tr_send_frame(link, connection, (tr_stretch){0});
    connection->bytes_taken = 0;
}

static tr_status *take_report(tr_link *link, tr_connection *connection, tr_bytes rest) {
    uint64_t bytes = 0;
    if (rest.size != sizeof bytes) return tr_invalid("a malformed report");
    memcpy(&bytes, rest.data, sizeof bytes);
    TR_TRY(tr_send_window_take_report(&connection->window, bytes, tr_now(link->ctx)));
    tr_sharing_take_report(&connection->sharing, connection->window.reported);
    tr_send_waiting(link, connection);
    return NULL;
}

static tr_status *take_message(tr_link *link, tr_connection *connection, const tr_bytes *frames, int count) {
    const tr_bytes first = frames[0];
    if (!first.size || count > 1 + (*first.data == TR_FRAME_PIECE)) return tr_invalid("a malformed message");
    const tr_bytes rest = {first.data + 1, first.size - 1};
    switch (*first.data) {
    case TR_FRAME_BEAT: return NULL;
    case TR_FRAME_WHOLE: return take_whole(link, connection, rest);
    case TR_FRAME_PIECE: return take_piece(link, connection, rest, count > 1 ? frames[1] : (tr_bytes){0});
    case TR_FRAME_SHARED: return take_shared_piece(link, connection, rest);
    case TR_FRAME_CUT:
        tr_msg_free(connection->reader.packet);
        connection->reader = (tr_stream_reader){0};
        return NULL;
    case TR_FRAME_QUERY: report(link, connection); return NULL;
    case TR_FRAME_TAKEN: return take_report(link, connection, rest);
    case TR_FRAME_GOODBYE:
        tr_connection_fail(link, connection, tr_error(TR_UNAVAILABLE, "has hung up"));
        return NULL;
    default: return tr_invalid("a frame of unknown kind %d", *first.data);
    }
}

void tr_take_frames(tr_link *link, tr_connection *connection, const tr_bytes *frames, int count) {
    if (connection->failure) return;
    connection->silent_beats = 0;
    tr_status *status = connection->is_open ? tr_status_wrap(take_message(link, connection, frames, count),
                                                             "sent what cannot be taken")
                                            : tr_take_handshake(link, connection, frames[0]);
    if (!status) return;
    tr_send_signal(link, connection, TR_FRAME_GOODBYE);
    tr_connection_fail(link, connection, status);
}

tr_connection *tr_connection_by_route(tr_link *link, tr_bytes route, tr_bytes first_frame) {
    tr_connection *connection = tr_table_get(&link->routes, route);
    if (connection || !tr_is_hello(first_frame)) return connection;
    connection = tr_connection_new(link, link->accepted += 2, link->acceptor);
    tr_text_add(&connection->route, route.data, route.size);
    tr_table_put(&link->routes, tr_text_bytes(&connection->route), connection);
    return connection;
}
