/* The packets that a connection sends, in the order in which they may go. */
#include "base/tuning.h"
#include "mailbox/link/state.h"
#include "mailbox/trace/recorder.h"

enum {
    /* A blob that is copied into shared memory holds up the loop meanwhile, and is there twice. */
    SHARED_WHOLE_BYTES = 32 << 20,
    SHARED_PIECE_BYTES = 1 << 20,
};

void tr_ask_for_report(tr_link *link, tr_connection *connection, bool is_urgent) {
    if (tr_send_window_asks(&connection->window, is_urgent)) tr_send_signal(link, connection, TR_FRAME_QUERY);
}

static void send_counted(tr_link *link, tr_connection *connection, size_t bytes, tr_stretch stretch) {
    const bool is_piece = *link->frame.data != TR_FRAME_WHOLE;
    tr_send_window_add(&connection->window, bytes, is_piece, tr_now(link->ctx));
    tr_send_frame(link, connection, stretch);
    tr_ask_for_report(link, connection, false);
}

/* False, with nothing sent, if the next piece has no large blob or there is no region for it. */
static bool send_shared_piece(tr_link *link, tr_connection *connection, bool *finished) {
    const tr_stream_cuts cuts = {tr_send_window_piece_bytes(&connection->window), SHARED_PIECE_BYTES,
                                 SHARED_WHOLE_BYTES, .spares_regions = true};
    tr_stream_writer writer = connection->writer;
    tr_stretch stretch;
    tr_begin_frame(link, TR_FRAME_SHARED);
    *finished = tr_stream_write(&writer, connection->first, &cuts, &link->frame, &stretch);
    const size_t bytes = link->frame.size - 1 + stretch.size;
    tr_shm_stretch place;
    if (!stretch.blob ||
        !tr_sharing_put(&connection->sharing, stretch, connection->window.sent + (int64_t)bytes, &place))
        return false;
    connection->writer = writer;
    tr_text_add(&link->frame, &place, sizeof place);
    send_counted(link, connection, bytes, (tr_stretch){0});
    return true;
}

/* True if that was the last of the packet. */
static bool send_piece(tr_link *link, tr_connection *connection) {
    bool finished = false;
    if (connection->sharing.peer_can_map && send_shared_piece(link, connection, &finished)) return finished;
    const size_t piece = tr_send_window_piece_bytes(&connection->window);
    /* Pieces let the two ends encrypt and decrypt at the same time. */
    const tr_stream_cuts cuts = {piece, piece,
                                 link->access.has_key ? 0 : tr_send_window_whole_bytes(&connection->window)};
    tr_stretch stretch;
    tr_begin_frame(link, TR_FRAME_PIECE);
    finished = tr_stream_write(&connection->writer, connection->first, &cuts, &link->frame, &stretch);
    send_counted(link, connection, link->frame.size - 1 + stretch.size, stretch);
    return finished;
}

static bool send_if_small(tr_link *link, tr_connection *connection, const tr_packet *packet) {
    const size_t size = tr_stream_size(packet);
    if (size > TR_SMALL_PACKET_BYTES || !tr_send_window_takes_small(&connection->window)) return false;
    tr_begin_frame(link, TR_FRAME_WHOLE);
    tr_stream_write(&(tr_stream_writer){0}, packet, &(tr_stream_cuts){SIZE_MAX}, &link->frame,
                    &(tr_stretch){0});
    send_counted(link, connection, size, (tr_stretch){0});
    return true;
}

static int *lane_of(tr_connection *connection, const tr_packet *packet) {
    const uint64_t step = packet->header.step;
    return step ? &connection->waiting[step % TR_LINK_LANES] : &connection->barriers;
}

/* Frees the packet that follows `before`, or with NULL the first. */
static void remove_packet(tr_connection *connection, tr_packet *before) {
    tr_packet *packet = before ? (tr_packet *)before->header.next : connection->first;
    if (before) {
        before->header.next = packet->header.next;
    } else {
        connection->first = (tr_packet *)packet->header.next;
        connection->writer = (tr_stream_writer){0};
    }
    if (connection->last == packet) connection->last = before;
    --*lane_of(connection, packet);
    tr_msg_free(packet);
}

/* A goodbye may not come before the peer has mapped what it was sent. */
static void hang_up_if_done(tr_link *link, tr_connection *connection) {
    if (connection->first || !connection->hanging_up) return;
    if (connection->sharing.unreported.count) {
        tr_ask_for_report(link, connection, true);
        return;
    }
    tr_send_signal(link, connection, TR_FRAME_GOODBYE);
    tr_connection_fail(link, connection, tr_error(TR_CANCELLED, "is no longer wanted"));
}

void tr_send_waiting(tr_link *link, tr_connection *connection) {
    while (connection->first && connection->is_open && !connection->failure) {
        if (connection->writer.begun || !send_if_small(link, connection, connection->first)) {
            if (!tr_send_window_takes_piece(&connection->window)) {
                /* A window that has just shrunk may be full of bytes that no report was asked for. */
                tr_ask_for_report(link, connection, connection->window.asked == connection->window.reported);
                break;
            }
            if (!send_piece(link, connection)) continue;
        }
        remove_packet(connection, NULL);
    }
    hang_up_if_done(link, connection);
}

void tr_send_packet(tr_link *link, tr_connection *connection, tr_packet *packet) {
    packet->record = tr_record_id(link->ctx, &packet->header);
    const bool may_overtake = packet->header.step && !connection->barriers && !*lane_of(connection, packet);
    if (connection->is_open && (!connection->first || may_overtake) &&
        send_if_small(link, connection, packet)) {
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

void tr_drop_packets(tr_link *link, tr_connection *connection, uint64_t step) {
    if (!connection->waiting[step % TR_LINK_LANES]) return;
    for (tr_packet *before = NULL, *packet = connection->first, *next; packet; packet = next) {
        next = (tr_packet *)packet->header.next;
        if (packet->header.step != step || !packet->ends_with_step) {
            before = packet;
            continue;
        }
        if (!before && connection->writer.begun) tr_send_signal(link, connection, TR_FRAME_CUT);
        remove_packet(connection, before);
    }
    tr_send_waiting(link, connection);
}

void tr_free_outbox(tr_connection *connection) {
    while (connection->first) remove_packet(connection, NULL);
}
