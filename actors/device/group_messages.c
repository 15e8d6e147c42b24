#include "actors/device/group_messages.h"

static void clear(void *message) {
    tr_tensor_release(((tr_group_msg *)message)->body);
    tr_status_free(((tr_group_msg *)message)->status);
}

const tr_msg_type tr_join_group_type = {"join group", sizeof(tr_group_msg), clear};
const tr_msg_type tr_roster_type = {"roster", sizeof(tr_group_msg), clear};
const tr_msg_type tr_finish_type = {"finish", sizeof(tr_group_msg), clear};
const tr_msg_type tr_verdict_type = {"verdict", sizeof(tr_group_msg), clear};
const tr_msg_type tr_chunks_lost_type = {"chunks lost", sizeof(tr_group_msg), clear};
const tr_msg_type tr_unseat_type = {"unseat", sizeof(tr_group_msg), clear};

tr_group_msg *tr_group_msg_new(const tr_msg_type *type, uint64_t step, uint64_t seat,
                               const tr_status *status) {
    tr_group_msg *made = tr_msg_new(type, step, 0);
    made->seat = seat;
    made->status = tr_status_copy(status);
    return made;
}

tr_status *tr_pack_body(const void *message, tr_tensor **out) {
    TR_TRY(tr_tensor_new(TR_UINT8, &TR_SHAPE((int64_t)protobuf_c_message_get_packed_size(message)), out));
    protobuf_c_message_pack(message, (*out)->data);
    return NULL;
}

tr_status *tr_unpack_body(const tr_group_msg *from, const ProtobufCMessageDescriptor *type, tr_arena *arena,
                          void *out) {
    if (!from->body || from->body->dtype != TR_UINT8)
        return tr_invalid("a '%s' without a body", from->header.type->name);
    return tr_message_unpack(type, (tr_bytes){from->body->data, (size_t)from->body->count}, arena, out);
}
