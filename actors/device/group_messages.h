/* How the members of a collective find each other. They may be of different steps, sessions and programs, so
 * one device of the cluster leads all meetings. No tensor passes through it:
 *
 *     "join group"  to the leader, with a Seat
 *     "roster"      to each member once all have come, with a Roster. Then they send each other chunks
 *     "finish"      to the leader, with a status if the member has failed or gives up
 *     "verdict"     to each member once all have finished, or one has failed.
 *
 * So no member waits for one that has failed, and a program that exits after its step owes the others
 * nothing. Members of one step get their verdict with the roster, and need not finish: their step sees to all
 * that. */
#pragma once

#include "base/tensor.h"
#include "mailbox/actor.h"
#include "proto/message.h"
#include "proto/schema/envelope.pb-c.h"

typedef struct {
    tr_msg header;
    uint64_t seat;   /* random: it names a member for one run of its node */
    int task;        /* the leader's, if that is in another process */
    tr_tensor *body; /* bytes, or NULL */
    tr_status *status;
} tr_group_msg;

extern const tr_msg_type tr_join_group_type, tr_roster_type, tr_finish_type, tr_verdict_type;
/* Between a collective and its session's member of the cluster: its chunks may have been lost; it has ended.
 */
extern const tr_msg_type tr_chunks_lost_type, tr_unseat_type;

/* Copies the status, which may be NULL. */
tr_group_msg *tr_group_msg_new(const tr_msg_type *type, uint64_t step, uint64_t seat,
                               const tr_status *status);
tr_status *tr_pack_body(const void *message, tr_tensor **out);
/* `out` is the address of a pointer to that type of message. */
tr_status *tr_unpack_body(const tr_group_msg *from, const ProtobufCMessageDescriptor *type, tr_arena *arena,
                          void *out);
