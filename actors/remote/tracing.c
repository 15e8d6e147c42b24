/* A member's part in traces: which task a step waits for, and the collecting of workers' records. */
#include "actors/remote/state.h"
#include "mailbox/scheduler.h"
#include "mailbox/trace/collect.h"

static void clear_collection(void *message) {
    tr_collection *collection = message;
    tr_tensors_release(collection->copies.items, collection->copies.count);
    tr_vec_free(&collection->copies);
}

const tr_msg_type tr_collect_type = {"collect", sizeof(tr_collection), clear_collection};
static const tr_msg_type collected_type = {"collected", sizeof(tr_collection), clear_collection};

tr_wait_cell *tr_wait_for_task(tr_member *self, tr_wait_kind kind, uint64_t step, int task) {
    tr_wait_cell *cell =
        tr_wait_new(self->ctx, kind, tr_intern(self->ctx, tr_bytes_of(tr_task_address(self->cluster, task))),
                    tr_intern(self->ctx, tr_bytes_of(self->cluster->tasks[task].name)));
    tr_wait_begin(self->ctx, cell, step);
    return cell;
}

tr_status *tr_note_loss(tr_member *self, uint64_t step, int task, const tr_status *why) {
    if (why->code == TR_CANCELLED) return tr_status_copy(why);
    tr_wait_cell *cell = tr_wait_for_task(self, TR_WAIT_LOST, step, task);
    tr_wait_say(self->ctx, cell, why->message);
    tr_status *explained =
        tr_explain_waits(self->ctx, step, tr_is_home(self) ? NULL : self->cluster->tasks[self->task].name,
                         tr_status_copy(why));
    tr_wait_free(self->ctx, cell);
    return explained;
}

/* ---- Collecting ---- */

void tr_review_collection(tr_member *self) {
    for (int i = 0; i < self->peers.count; i++)
        if (((const tr_peer *)self->peers.entries[i].value)->owes_records) return;
    tr_send(self->ctx, self->collection->header.from, tr_msg_retype(self->collection, &collected_type));
    self->collection = NULL;
}

void tr_on_collect(tr_member *self, tr_collection *request) {
    self->collection = request;
    for (int i = 0; i < self->peers.count; i++) {
        tr_peer *peer = self->peers.entries[i].value;
        tr_rpc rpc = tr_rpc_new(TR_KIND(RECORDS), 0);
        rpc.envelope.message = (char *)tr_trace_folder(tr_scheduler_of(self->ctx));
        tr_deliver(self, peer, &rpc);
        peer->owes_records = true;
    }
}

tr_status *tr_take_records(tr_member *self, tr_peer *from, tr_rpc *rpc) {
    if (!tr_is_home(self)) {
        tr_rpc answer = tr_rpc_new(TR_KIND(RECORDS), 0);
        tr_tensor *copy = tr_recorder_copy(self->ctx, self->traced_since_ns, rpc->envelope.message);
        tr_rpc_add(&answer, &copy, copy != NULL);
        tr_tensor_release(copy);
        tr_deliver(self, from, &answer);
        return NULL;
    }
    if (!from->owes_records) return tr_invalid("records that were not asked for");
    from->owes_records = false;
    tr_tensor *copy = rpc->values.count ? tr_rpc_take(rpc, 0) : NULL;
    if (copy) tr_vec_push(&self->collection->copies, copy);
    return NULL;
}

void tr_collect_records(const tr_env *env) {
    tr_scheduler *scheduler = env->host->scheduler;
    if (!env->membership || !tr_trace_folder(scheduler)) return;
    tr_ctx *ctx = tr_enter(scheduler);
    tr_send(ctx, env->membership->member, tr_msg_new(&tr_collect_type, 0, 0));
    tr_collection *answer = tr_await(ctx);
    tr_leave(ctx);
    for (int i = 0; i < answer->copies.count; i++) tr_save_copy(scheduler, answer->copies.items[i]);
    tr_msg_free(answer);
}
