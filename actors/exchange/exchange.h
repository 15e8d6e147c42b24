/* The exchange: lists of tensors between two devices, outside any step. They travel as a step's do, and wait
 * here for their receiver. */
#pragma once

#include "actors/request.h"

/* When it stops, the receivers that still wait are answered with CANCELLED. */
tr_addr tr_exchange_spawn(tr_ctx *ctx, const tr_env *env);

/* "send list" has no answer. "receive list" is answered by "list received". The request's `step` names the
 * list: any number that no step has. */
typedef struct {
    tr_request request;
    int source, target; /* devices */
    int count;
    tr_tensor *tensors[]; /* owned */
} tr_tensor_list_message;

extern const tr_msg_type tr_send_list_type, tr_receive_list_type, tr_list_received_type;

tr_tensor_list_message *tr_tensor_list_message_new(const tr_msg_type *type, uint64_t name, int count);
