/* The RPCs of one connection, to the tenant that runs a session's parts on a worker. The target is the
 * tenant's link and its worker, so nothing is dialled. The input is a message of RPCs, each a message of a
 * step and blobs. */
#include "actors/device/device.h"
#include "actors/host/host.h"
#include "actors/remote/rpc.h"
#include "actors/remote/tenant.h"
#include "mailbox/link/state.h"
#include "mailbox/scheduler.h"
#include "proto/wire.h"
#include "tests/fuzz/graphs.h"
#include "tests/fuzz/traffic.h"

enum {
    RPC = 1,
    STEP = 1,
    BLOB = 2,
};

enum {
    CONNECTION = 2,
    NS_A_LETTER = 200000, /* of the virtual clock */
};

static const tr_msg_type alarm_type = {"alarm", sizeof(tr_msg), NULL};

typedef struct {
    tr_ctx *ctx;
    tr_tenant_config config;
    tr_addr tenant;
    bool has_left, has_refused;
} worker;

static tr_packet *packet_of(tr_bytes rpc) {
    tr_packet *packet = tr_msg_new(&tr_packet_type, 0, 0);
    packet->connection = CONNECTION;
    for (tr_wire_field field; tr_take_field(&rpc, &field);) {
        tr_tensor *blob = NULL;
        if (field.number == STEP) packet->header.step = field.value;
        if (field.number != BLOB) continue;
        assert_ok(
            tr_tensor_from(TR_UINT8, &TR_SHAPE((int64_t)field.payload.size), field.payload.data, &blob));
        tr_vec_push(&packet->blobs, blob);
    }
    return packet;
}

static bool admit(worker *self, tr_bytes first) {
    tr_packet *packet = packet_of(first);
    tr_rpc rpc;
    Troupe__Join *join = succeeded(tr_rpc_open(packet, &rpc)) ? rpc.envelope.join : NULL;
    const bool joined = join && succeeded(tr_tenant_spawn(self->ctx, join, &self->config, &self->tenant));
    tr_rpc_free(&rpc);
    tr_msg_free(packet);
    return joined;
}

/* Only its envelope can be read, as its blobs have not been through a link. */
static bool is_refusal(tr_packet *packet) {
    tr_rpc rpc;
    tr_status_free(tr_rpc_open(packet, &rpc));
    const bool refuses = rpc.envelope.kind == TR_KIND(REFUSAL);
    tr_rpc_free(&rpc);
    return refuses;
}

static void wait_for(worker *self, const tr_msg_type *wanted) {
    for (bool has_come = false; !has_come;) {
        tr_msg *message = tr_await(self->ctx);
        has_come = message->type == wanted;
        self->has_left |= message->type == &tr_left_type;
        self->has_refused |= message->type == &tr_packet_type && is_refusal((tr_packet *)message);
        tr_msg_free(message);
    }
}

static void serve(worker *self, tr_bytes rpcs) {
    tr_ctx *ctx = self->ctx;
    for (tr_wire_field field; !self->has_left && tr_take_field(&rpcs, &field);) {
        tr_send(ctx, self->tenant, packet_of(field.payload));
        tr_send_at(ctx, tr_self(ctx), tr_msg_new(&alarm_type, 0, 0), tr_now(ctx) + NS_A_LETTER);
        wait_for(self, &alarm_type);
    }
    if (self->has_left) return;
    tr_lost *loss = tr_msg_new(&tr_lost_type, 0, 0);
    loss->connection = CONNECTION;
    loss->status = tr_error(TR_UNAVAILABLE, "has hung up");
    tr_send(ctx, self->tenant, loss);
    wait_for(self, &tr_left_type);
}

bool try_input(tr_bytes input) {
    tr_wire_field first;
    if (may_touch_files(input) || !tr_take_field(&(tr_bytes){input.data, input.size}, &first)) return false;
    tr_scheduler *scheduler = tr_scheduler_new_seeded(1);
    tr_ctx *ctx = tr_enter(scheduler);
    tr_host *host = NULL;
    assert_ok(tr_host_new(ctx, "/job:worker/replica:0/task:0", 1, &host));
    worker self = {ctx, {tr_self(ctx), &(tr_access){0}, host, .intra_op_threads = 1}};
    const bool joined = admit(&self, first.payload);
    if (joined) serve(&self, input);
    tr_clear_all(ctx, host->device_actors[0].device);
    tr_object_release(host);
    tr_settle(ctx);
    for (tr_msg *message; (message = tr_take(ctx));) tr_msg_free(message);
    tr_leave(ctx);
    tr_scheduler_release(scheduler);
    return joined && !self.has_refused;
}

static void put_rpc(tr_bytes whole_packet, tr_text *out) {
    tr_packet *packet = NULL;
    assert_ok(tr_stream_read(&(tr_stream_reader){0}, whole_packet, &packet));
    tr_text rpc = {0};
    tr_put_field(&rpc, &(tr_wire_field){STEP, PROTOBUF_C_WIRE_TYPE_VARINT, packet->header.step});
    for (int i = 0; i < packet->blobs.count; i++) {
        const tr_tensor *blob = packet->blobs.items[i];
        tr_put_bytes_field(&rpc, BLOB, (tr_bytes){blob->data, (size_t)blob->count});
    }
    tr_put_bytes_field(out, RPC, tr_text_bytes(&rpc));
    tr_text_free(&rpc);
    tr_msg_free(packet);
}

void make_seeds(seed_list *seeds) {
    seed_list connections = {0};
    record_traffic(&connections);
    for (int i = 0; i < connections.count; i++) {
        tr_text rpcs = {0};
        for (tr_wire_field frame; tr_take_field(&connections.items[i], &frame);)
            if (*frame.payload.data == TR_FRAME_WHOLE)
                put_rpc((tr_bytes){frame.payload.data + 1, frame.payload.size - 1}, &rpcs);
        add_seed(seeds, tr_text_bytes(&rpcs));
        tr_text_free(&rpcs);
    }
    tr_vec_free(&connections);
}
