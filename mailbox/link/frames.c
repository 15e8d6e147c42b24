/* What travels on a connection. */
#include "mailbox/link/state.h"

#include "mailbox/trace/recorder.h"

enum {
    SMALL_PACKET_BYTES = 32 << 10
};

static const char greeting[] = {TR_FRAME_HELLO, 't', 'r', 'o', 'u', 'p', 'e'};

/* ---- Sending ---- */

static void transmit(tr_link *link, tr_connection *connection, tr_stretch stretch) {
    if (!connection->failure && !link->transport->transmit(link, connection, stretch))
        tr_connection_fail(link, connection, tr_error(TR_UNAVAILABLE, "has closed its connection"));
}

static void begin_frame(tr_link *link, tr_frame_kind kind) {
    link->frame.size = 0;
    tr_text_add(&link->frame, &(char){(char)kind}, 1);
}

void tr_send_hello(tr_link *link, tr_connection *connection) {
    link->frame.size = 0;
    tr_text_add(&link->frame, greeting, sizeof greeting);
    tr_text_add(&link->frame, &(uint32_t){TR_PROTOCOL_VERSION}, sizeof(uint32_t));
    transmit(link, connection, (tr_stretch){0});
}

void tr_send_signal(tr_link *link, tr_connection *connection, tr_frame_kind kind) {
    begin_frame(link, kind);
    transmit(link, connection, (tr_stretch){0});
}

/* True if that was the last of the packet. */
static bool send_part(tr_link *link, tr_connection *connection, tr_frame_kind kind, tr_stream_writer *writer,
                      const tr_packet *packet) {
    tr_stretch stretch;
    begin_frame(link, kind);
    /* Pieces let the two ends encrypt and decrypt at the same time. */
    const size_t whole = link->access.has_key ? 0 : connection->window.whole_bytes;
    const bool finished = tr_stream_write(writer, packet, TR_PIECE_BYTES, whole, &link->frame, &stretch);
    if (kind == TR_FRAME_PIECE)
        tr_send_window_add(&connection->window, link->frame.size - 1 + stretch.size, tr_now(link->ctx));
    transmit(link, connection, stretch);
    return finished;
}

static int *lane_of(tr_connection *connection, const tr_packet *packet) {
    const uint64_t step = packet->header.step;
    return step ? &connection->waiting[step % TR_LINK_LANES] : &connection->barriers;
}

void tr_send_waiting(tr_link *link, tr_connection *connection) {
    while (connection->first && !connection->failure && tr_send_window_is_open(&connection->window)) {
        tr_packet *packet = connection->first;
        if (!send_part(link, connection, TR_FRAME_PIECE, &connection->writer, packet)) continue;
        connection->writer = (tr_stream_writer){0};
        connection->first = (tr_packet *)packet->header.next;
        --*lane_of(connection, packet);
        tr_msg_free(packet);
    }
    if (connection->first || !connection->hanging_up) return;
    tr_send_signal(link, connection, TR_FRAME_GOODBYE);
    tr_connection_fail(link, connection, tr_error(TR_CANCELLED, "is no longer wanted"));
}

void tr_send_packet(tr_link *link, tr_connection *connection, tr_packet *packet) {
    packet->record = tr_record_id(link->ctx, &packet->header);
    const bool may_overtake = packet->header.step && !connection->barriers && !*lane_of(connection, packet);
    if ((!connection->first || may_overtake) && tr_stream_size(packet) <= SMALL_PACKET_BYTES) {
        send_part(link, connection, TR_FRAME_WHOLE, &(tr_stream_writer){0}, packet);
        tr_msg_free(packet);
        return;
    }
    packet->header.next = NULL;
    if (connection->first)
        connection->last->header.next = &packet->header;
    else
        connection->first = packet;
    connection->last = packet;
    ++*lane_of(connection, packet);
    tr_send_waiting(link, connection);
}

/* ---- Receiving ---- */

static bool read_hello(tr_bytes frame, uint32_t *version) {
    if (frame.size < sizeof greeting + sizeof *version || memcmp(frame.data, greeting, sizeof greeting) != 0)
        return false;
    memcpy(version, frame.data + sizeof greeting, sizeof *version);
    return true;
}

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
    TR_TRY(tr_stream_read(reader, bytes, &packet));
    deliver(link, connection, packet);
    return NULL;
}

static tr_status *take_whole(tr_link *link, tr_connection *connection, tr_bytes bytes) {
    tr_stream_reader reader = {0};
    tr_status *status = read_stream(link, connection, &reader, bytes);
    if (!status && reader.packet) status = tr_invalid("a packet that is cut short");
    tr_msg_free(reader.packet);
    return status;
}

static void count_taken(tr_link *link, tr_connection *connection, size_t bytes) {
    connection->bytes_taken += (uint32_t)bytes;
    if (connection->bytes_taken < TR_REPORT_BYTES) return;
    begin_frame(link, TR_FRAME_TAKEN);
    tr_text_add(&link->frame, &connection->bytes_taken, sizeof connection->bytes_taken);
    transmit(link, connection, (tr_stretch){0});
    connection->bytes_taken = 0;
}

static tr_status *take_piece(tr_link *link, tr_connection *connection, tr_bytes copied, tr_bytes stretch) {
    tr_stream_reader *reader = &connection->reader;
    count_taken(link, connection, copied.size + stretch.size);
    TR_TRY(read_stream(link, connection, reader, copied));
    const bool may_keep = link->transport->keep_last_frame && tr_stream_awaits_blob(reader, stretch.size);
    tr_tensor *blob = may_keep ? link->transport->keep_last_frame(link) : NULL;
    if (!blob) return read_stream(link, connection, reader, stretch);
    deliver(link, connection, tr_stream_take_blob(reader, blob));
    return NULL;
}

static tr_status *take_report(tr_link *link, tr_connection *connection, tr_bytes rest) {
    uint32_t bytes = 0;
    if (rest.size != sizeof bytes) return tr_invalid("a malformed report");
    memcpy(&bytes, rest.data, sizeof bytes);
    TR_TRY(tr_send_window_take_report(&connection->window, bytes, tr_now(link->ctx)));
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
    case TR_FRAME_TAKEN: return take_report(link, connection, rest);
    case TR_FRAME_GOODBYE:
        tr_connection_fail(link, connection, tr_error(TR_UNAVAILABLE, "has hung up"));
        return NULL;
    default: return tr_invalid("a frame of unknown kind %d", *first.data);
    }
}

static tr_status *take_hello(tr_connection *connection, tr_bytes frame) {
    uint32_t version = 0;
    if (!read_hello(frame, &version)) return tr_error(TR_UNAVAILABLE, "is not a Troupe worker");
    if (version != TR_PROTOCOL_VERSION)
        return tr_error(TR_FAILED_PRECONDITION,
                        "speaks version %u of the protocol, and this process version %d", version,
                        TR_PROTOCOL_VERSION);
    connection->greeted = true;
    return NULL;
}

void tr_take_frames(tr_link *link, tr_connection *connection, const tr_bytes *frames, int count) {
    if (connection->failure) return;
    connection->silent_beats = 0;
    /* A dialler is told our version, whatever its own. */
    if (!connection->greeted && connection->route.size) tr_send_hello(link, connection);
    tr_status *status = connection->greeted ? tr_status_wrap(take_message(link, connection, frames, count),
                                                             "sent what cannot be taken")
                                            : take_hello(connection, frames[0]);
    if (!status) return;
    tr_send_signal(link, connection, TR_FRAME_GOODBYE);
    tr_connection_fail(link, connection, status);
}

tr_connection *tr_connection_by_route(tr_link *link, tr_bytes route, tr_bytes first_frame) {
    tr_connection *connection = tr_table_get(&link->routes, route);
    if (connection || !read_hello(first_frame, &(uint32_t){0})) return connection;
    connection = tr_connection_new(link, link->accepted += 2, link->acceptor);
    tr_text_add(&connection->route, route.data, route.size);
    tr_table_put(&link->routes, tr_text_bytes(&connection->route), connection);
    return connection;
}
