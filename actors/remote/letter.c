#include "actors/remote/letter.h"

#include "actors/remote/values.h"
#include "proto/message.h"
#include "proto/wire.h"

tr_letter tr_letter_new(Troupe__Envelope__Kind kind, uint64_t step) {
    tr_letter letter = {TROUPE__ENVELOPE__INIT, step};
    letter.envelope.kind = kind;
    return letter;
}

static void drop_values(tr_letter *letter) {
    tr_tensors_release(letter->values.items, letter->values.count);
    tr_vec_free(&letter->values);
}

void tr_letter_free(tr_letter *letter) {
    drop_values(letter);
    tr_arena_free(&letter->arena);
}

void tr_letter_add(tr_letter *letter, tr_tensor *const *values, int count) {
    for (int i = 0; i < count; i++)
        tr_vec_push(&letter->values, values[i] ? tr_tensor_retain(values[i]) : NULL);
}

tr_tensor *tr_letter_take(tr_letter *letter, int value) {
    tr_tensor *taken = letter->values.items[value];
    letter->values.items[value] = NULL;
    return taken;
}

void tr_letter_set_status(tr_letter *letter, const tr_status *status) {
    if (!status) return;
    drop_values(letter);
    letter->envelope.code = (int32_t)status->code;
    letter->envelope.message = tr_arena_strdup(&letter->arena, status->message);
}

tr_status *tr_letter_status(const tr_letter *letter) {
    const int32_t code = letter->envelope.code;
    return code ? tr_error(tr_failure_code_of(code), "%s", letter->envelope.message) : NULL;
}

static tr_status *pack(tr_letter *letter, tr_packet *packet) {
    Troupe__Envelope *envelope = &letter->envelope;
    tr_vec_push(&packet->blobs, NULL);
    envelope->n_values = (size_t)letter->values.count;
    TR_TRY(tr_values_encode(letter->values.items, envelope->n_values, &letter->arena, packet,
                            &envelope->values));
    const int64_t size = (int64_t)troupe__envelope__get_packed_size(envelope);
    if (size > TR_MAX_PROTO_BYTES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "an envelope would have more than %d bytes",
                        (int)TR_MAX_PROTO_BYTES);
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE(size), &packet->blobs.items[0]));
    troupe__envelope__pack(envelope, packet->blobs.items[0]->data);
    return NULL;
}

tr_status *tr_letter_post(tr_letter *letter, tr_addr link, uint64_t connection, tr_ctx *ctx) {
    tr_packet *packet = tr_msg_new(&tr_packet_type, letter->step, 0);
    packet->connection = connection;
    tr_status *status = pack(letter, packet);
    tr_send(ctx, status ? (tr_addr){0} : link, packet);
    return status;
}

void tr_letter_deliver(tr_letter *letter, tr_addr link, uint64_t connection, tr_ctx *ctx) {
    tr_status *status = tr_letter_post(letter, link, connection, ctx);
    tr_letter_set_status(letter, status);
    if (status) tr_status_free(tr_letter_post(letter, link, connection, ctx));
    tr_status_free(status);
    tr_letter_free(letter);
}

tr_status *tr_letter_open(tr_packet *packet, tr_letter *out) {
    *out = tr_letter_new(TR_KIND(INVALID), packet->header.step);
    if (!packet->blobs.count) return tr_invalid("a packet has no envelope");
    const tr_tensor *head = packet->blobs.items[0];
    Troupe__Envelope *envelope = NULL;
    TR_TRY(tr_message_unpack(&troupe__envelope__descriptor, (tr_bytes){head->data, (size_t)head->count},
                             &out->arena, &envelope));
    out->envelope = *envelope;
    tr_unpacking from = {packet, 1};
    for (size_t i = 0; i < envelope->n_values; i++) {
        tr_vec_push(&out->values, NULL);
        TR_TRY(tr_value_decode(envelope->values[i], &from, &out->values.items[i]));
    }
    return NULL;
}

void tr_refuse(tr_ctx *ctx, tr_addr link, uint64_t connection, tr_status *why) {
    tr_letter letter = tr_letter_new(TR_KIND(REFUSAL), 0);
    tr_letter_set_status(&letter, why);
    tr_status_free(why);
    tr_letter_deliver(&letter, link, connection, ctx);
    tr_link_hang_up(ctx, link, connection);
}
