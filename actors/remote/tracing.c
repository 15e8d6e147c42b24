/* A member's part in traces: which task a step waits for. */
#include "actors/remote/state.h"

tr_wait_cell *tr_wait_for_task(tr_member *self, tr_wait_kind kind, uint64_t step, int task) {
    tr_wait_cell *cell =
        tr_wait_new(self->ctx, kind, tr_intern(self->ctx, tr_bytes_of(tr_task_address(self->cluster, task))),
                    tr_intern(self->ctx, tr_bytes_of(self->cluster->tasks[task].name)));
    tr_wait_begin(self->ctx, cell, step);
    return cell;
}

tr_status *tr_explain_loss(tr_member *self, uint64_t step, int task, const tr_status *why) {
    if (why->code == TR_CANCELLED) return tr_status_copy(why);
    tr_wait_cell *cell = tr_wait_for_task(self, TR_WAIT_LOST, step, task);
    tr_wait_say(self->ctx, cell, why->message);
    tr_status *explained = tr_explain_waits(
        self->ctx, step, self->task == tr_home_task(self) ? NULL : self->cluster->tasks[self->task].name,
        tr_status_copy(why));
    tr_wait_free(self->ctx, cell);
    return explained;
}
