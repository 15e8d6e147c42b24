#include "actors/remote/rpc.h"

#include "actors/remote/values.h"
#include "proto/message.h"
#include "proto/wire.h"

tr_rpc tr_rpc_new(Troupe__Envelope__Kind kind, uint64_t step) {
    tr_rpc rpc = {TROUPE__ENVELOPE__INIT, step};
    rpc.envelope.kind = kind;
    return rpc;
}

static void drop_values(tr_rpc *rpc) {
    tr_tensors_release(rpc->values.items, rpc->values.count);
    tr_vec_free(&rpc->values);
}

void tr_rpc_free(tr_rpc *rpc) {
    drop_values(rpc);
    tr_arena_free(&rpc->arena);
}

void tr_rpc_add(tr_rpc *rpc, tr_tensor *const *values, int count) {
    for (int i = 0; i < count; i++) tr_vec_push(&rpc->values, values[i] ? tr_tensor_retain(values[i]) : NULL);
}

tr_tensor *tr_rpc_take(tr_rpc *rpc, int value) {
    tr_tensor *taken = rpc->values.items[value];
    rpc->values.items[value] = NULL;
    return taken;
}

void tr_rpc_set_status(tr_rpc *rpc, const tr_status *status) {
    if (!status) return;
    drop_values(rpc);
    rpc->envelope.code = (int32_t)status->code;
    rpc->envelope.message = tr_arena_strdup(&rpc->arena, status->message);
}

tr_status *tr_rpc_status(const tr_rpc *rpc) {
    const int32_t code = rpc->envelope.code;
    return code ? tr_error(tr_failure_code_of(code), "%s", rpc->envelope.message) : NULL;
}

static tr_status *pack(tr_rpc *rpc, tr_packet *packet) {
    Troupe__Envelope *envelope = &rpc->envelope;
    tr_vec_push(&packet->blobs, NULL);
    envelope->n_values = (size_t)rpc->values.count;
    TR_TRY(tr_values_encode(rpc->values.items, envelope->n_values, &rpc->arena, packet, &envelope->values));
    const int64_t size = (int64_t)troupe__envelope__get_packed_size(envelope);
    if (size > TR_MAX_PROTO_BYTES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "an envelope would have more than %d bytes",
                        (int)TR_MAX_PROTO_BYTES);
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE(size), &packet->blobs.items[0]));
    troupe__envelope__pack(envelope, packet->blobs.items[0]->data);
    return NULL;
}

/* Nobody wants these once their step has failed. An ABORT is answered in any case, and so stands for a START
 * or a DONE that was dropped. */
static bool ends_with_step(const tr_rpc *rpc) {
    const Troupe__Envelope__Kind kind = rpc->envelope.kind;
    return kind == TR_KIND(START) || kind == TR_KIND(FEED) || kind == TR_KIND(TRANSFER) ||
           kind == TR_KIND(CHUNK) || kind == TR_KIND(FETCHED) || (kind == TR_KIND(DONE) && rpc->values.count);
}

tr_status *tr_rpc_post(tr_rpc *rpc, tr_addr link, uint64_t connection, tr_ctx *ctx) {
    tr_packet *packet = tr_msg_new(&tr_packet_type, rpc->step, 0);
    packet->connection = connection;
    packet->ends_with_step = ends_with_step(rpc);
    tr_status *status = pack(rpc, packet);
    tr_send(ctx, status ? (tr_addr){0} : link, packet);
    return status;
}

void tr_rpc_deliver(tr_rpc *rpc, tr_addr link, uint64_t connection, tr_ctx *ctx) {
    tr_status *status = tr_rpc_post(rpc, link, connection, ctx);
    tr_rpc_set_status(rpc, status);
    if (status) tr_status_free(tr_rpc_post(rpc, link, connection, ctx));
    tr_status_free(status);
    tr_rpc_free(rpc);
}

tr_status *tr_rpc_open(tr_packet *packet, tr_rpc *out) {
    *out = tr_rpc_new(TR_KIND(INVALID), packet->header.step);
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
    tr_rpc rpc = tr_rpc_new(TR_KIND(REFUSAL), 0);
    tr_rpc_set_status(&rpc, why);
    tr_status_free(why);
    tr_rpc_deliver(&rpc, link, connection, ctx);
    tr_link_hang_up(ctx, link, connection);
}
