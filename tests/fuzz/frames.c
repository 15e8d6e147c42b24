/* The messages of one connection, from the link's frames up to opened RPCs. See traffic.h for the input.
 */
#include "actors/remote/rpc.h"
#include "mailbox/link/state.h"
#include "mailbox/scheduler.h"
#include "proto/wire.h"
#include "tests/fuzz/traffic.h"

static bool drop_answer(tr_link *link, tr_connection *connection, tr_stretch stretch) {
    (void)link, (void)connection, (void)stretch;
    return true;
}

/* The frames are copied, so that a read past the end of one is noticed. */
static void take_message(tr_link *link, tr_connection *connection, const tr_bytes parts[2]) {
    tr_bytes frames[2];
    const int count = parts[1].data ? 2 : 1;
    for (int i = 0; i < count; i++)
        frames[i] = (tr_bytes){tr_memdup(parts[i].data, parts[i].size), parts[i].size};
    /* The input cannot know the challenge, so it is taken from the input. */
    if (connection->challenge && frames[0].size > sizeof connection->challenge)
        memcpy(&connection->challenge, frames[0].data + 1, sizeof connection->challenge);
    tr_take_frames(link, connection, frames, count);
    for (int i = 0; i < count; i++) free((char *)frames[i].data);
}

/* True if there are some, and all are sound. */
static bool open_rpcs(tr_ctx *ctx) {
    int sound = 0, count = 0;
    for (tr_packet *packet; (packet = tr_take(ctx)); count++) {
        tr_rpc rpc;
        sound += succeeded(tr_rpc_open(packet, &rpc));
        tr_rpc_free(&rpc);
        tr_msg_free(packet);
    }
    return count && sound == count;
}

bool try_input(tr_bytes input) {
    tr_scheduler *scheduler = tr_scheduler_new_seeded(1);
    tr_link link = {.transport = &(tr_transport){.transmit = drop_answer}, .ctx = tr_enter(scheduler)};
    tr_connection connection = {.id = 1, .owner = tr_self(link.ctx)};
    tr_text_add(&connection.route, "r", 1);
    tr_bytes parts[2] = {0};
    for (tr_wire_field field; tr_take_field(&input, &field);) {
        parts[field.number == SECOND_FRAME] = field.payload;
        if (field.number == SECOND_FRAME) continue;
        take_message(&link, &connection, parts);
        parts[1] = (tr_bytes){0};
    }
    tr_settle(link.ctx);
    const bool is_sound = open_rpcs(link.ctx);
    tr_status_free(connection.failure);
    tr_msg_free(connection.reader.packet);
    tr_text_free(&connection.route);
    tr_vec_free(&link.failed);
    tr_text_free(&link.frame);
    tr_leave(link.ctx);
    tr_scheduler_release(scheduler);
    return is_sound;
}

static void put_piece(tr_bytes copied, tr_bytes stretch, tr_text *out) {
    tr_text frame = {0};
    tr_text_add(&frame, &(char){TR_FRAME_PIECE}, 1);
    tr_text_add(&frame, copied.data, copied.size);
    if (stretch.size) tr_put_bytes_field(out, SECOND_FRAME, stretch);
    tr_put_bytes_field(out, FIRST_FRAME, tr_text_bytes(&frame));
    tr_text_free(&frame);
}

/* The same packets, as large ones would travel. */
static void add_in_pieces(tr_bytes connection, seed_list *seeds) {
    tr_text cut = {0};
    for (tr_wire_field field; tr_take_field(&connection, &field);) {
        if (*field.payload.data != TR_FRAME_WHOLE) {
            tr_put_field(&cut, &field);
            continue;
        }
        const char *packet = field.payload.data + 1;
        const size_t size = field.payload.size - 1, third = size / 3;
        put_piece((tr_bytes){packet, third}, (tr_bytes){packet + third, third}, &cut);
        put_piece((tr_bytes){packet + 2 * third, size - 2 * third}, (tr_bytes){0}, &cut);
    }
    add_seed(seeds, tr_text_bytes(&cut));
    tr_text_free(&cut);
}

void make_seeds(seed_list *seeds) {
    record_traffic(seeds);
    for (int i = seeds->count - 1; i >= 0; i -= 2) add_in_pieces(seeds->items[i], seeds);
}
