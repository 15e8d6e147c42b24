#include "actors/remote/supervision.h"

static void clear_task_lost(void *message) {
    tr_status_free(((tr_task_lost *)message)->why);
}

const tr_msg_type tr_task_lost_type = {"task lost", sizeof(tr_task_lost), clear_task_lost};
const tr_msg_type tr_roll_call_type = {"roll call", sizeof(tr_roll_call), NULL};
const tr_msg_type tr_roll_called_type = {"roll called", sizeof(tr_roll_call), NULL};
