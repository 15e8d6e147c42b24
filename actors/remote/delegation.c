/* The session's side of parts that run on workers. A part is registered in front of its first start on each
 * connection, and nothing waits for an answer but the step itself. */
#include "actors/remote/delegation.h"

#include "actors/remote/node_stats.h"
#include "graph/plan/shipment.h"

/* An aborted step waits so long for its workers to say that it has ended, and is over for us after that. */
static const int64_t abort_patience_ns = 500000000;

const tr_msg_type tr_give_up_type = {"give up", sizeof(tr_msg), NULL};

typedef struct {
    const tr_part *part;
    const tr_plan *plan;
    uint64_t id;
    uint64_t connection; /* that it was registered on, or 0 */
    int proxies;
    int siblings; /* the plan's parts on its task, itself included */
} sent_part;

/* It lasts from the start of its first remote part to the end of its last. */
typedef struct {
    uint64_t id;
    const tr_plan *plan;
    int64_t started_ns;
    tr_status *aborted;
    tr_timer patience;
    bool has_failed;
    int open;           /* parts that run, or have yet to start */
    tr_start *starts[]; /* by the plan's parts; NULL unless it is running on a worker */
} sent_step;

static int task_of(const tr_master *self, const tr_part *part) {
    return self->member.cluster->task_of[part->device];
}

static tr_bytes key_of(const tr_part *const *part) {
    return (tr_bytes){(const char *)part, sizeof(void *)};
}

/* ---- Parts ---- */

static void hold_part(tr_master *self, const tr_relay *relay) {
    sent_part *sent = tr_table_get(&self->parts, key_of(&relay->part));
    if (!sent) {
        sent = tr_memdup(&(sent_part){relay->part, tr_object_retain(relay->plan), ++self->member.last_id},
                         sizeof *sent);
        for (int i = 0; i < sent->plan->part_count; i++)
            sent->siblings += task_of(self, &sent->plan->parts[i]) == task_of(self, sent->part);
        tr_table_put(&self->parts, key_of(&sent->part), sent);
    }
    sent->proxies++;
}

static void drop_part(tr_master *self, sent_part *sent) {
    const tr_peer *peer = tr_table_get(&self->member.peers, tr_id_key(&sent->connection));
    if (peer) {
        tr_rpc rpc = tr_rpc_new(TR_KIND(RELEASE), 0);
        rpc.envelope.id = sent->id;
        tr_deliver(&self->member, peer, &rpc);
    }
    tr_table_remove(&self->parts, key_of(&sent->part));
    tr_object_release(sent->plan);
    free(sent);
}

static tr_status *register_part(tr_master *self, sent_part *sent, const tr_peer *peer) {
    if (sent->connection == peer->connection) return NULL;
    tr_rpc rpc = tr_rpc_new(TR_KIND(REGISTER), 0);
    rpc.envelope.id = sent->id;
    rpc.envelope.device = sent->part->device;
    tr_constants constants = {0};
    tr_status *status = tr_part_encode(sent->part, &rpc.arena, &rpc.envelope.part, &constants);
    tr_rpc_add(&rpc, (tr_tensor *const *)constants.items, constants.count);
    if (!status) status = tr_rpc_post(&rpc, self->member.link, peer->connection, self->member.ctx);
    if (!status) sent->connection = peer->connection;
    tr_vec_free(&constants);
    tr_rpc_free(&rpc);
    return status;
}

/* ---- Steps ---- */

void tr_spoil_steps(tr_master *self, int task, uint64_t latest) {
    if (latest > self->spoilt_through[task]) self->spoilt_through[task] = latest;
}

/* A step's parts start one by one, and a connection may be lost between two. */
static tr_status *check_unspoilt(const tr_master *self, const tr_plan *plan, uint64_t step) {
    for (int i = 0; i < plan->part_count; i++) {
        const int task = task_of(self, &plan->parts[i]);
        if (step <= self->spoilt_through[task])
            return tr_blame_peer(self->member.cluster->tasks[task].name,
                                 tr_task_address(self->member.cluster, task),
                                 tr_error(TR_UNAVAILABLE, "lost a connection as the step began"));
    }
    return NULL;
}

static tr_status *send_start(tr_master *self, sent_part *sent, tr_start *start) {
    tr_peer *peer = NULL;
    TR_TRY(check_unspoilt(self, sent->plan, start->header.step));
    TR_TRY(tr_reach(&self->member, task_of(self, sent->part), &peer));
    tr_note_step(peer, start->header.step);
    TR_TRY(register_part(self, sent, peer));
    tr_rpc rpc = tr_rpc_new(TR_KIND(START), start->header.step);
    rpc.envelope.id = sent->id;
    rpc.envelope.count = sent->siblings;
    if (start->observation) tr_put_interest(&rpc, &start->observation->interest);
    if (!start->partial) tr_rpc_add(&rpc, start->arguments, sent->part->body->entrance_count);
    tr_status *status = tr_rpc_post(&rpc, self->member.link, peer->connection, self->member.ctx);
    tr_rpc_free(&rpc);
    return status;
}

static sent_step *find_or_add_step(tr_master *self, const tr_plan *plan, uint64_t id) {
    sent_step *step = tr_table_get(&self->steps, tr_id_key(&id));
    if (step) return step;
    step = tr_alloc(sizeof *step + (size_t)plan->part_count * sizeof(tr_start *));
    *step = (sent_step){id, tr_object_retain(plan), tr_now(self->member.ctx)};
    for (int i = 0; i < plan->part_count; i++) step->open += plan->parts[i].is_remote;
    tr_table_put(&self->steps, tr_id_key(&step->id), step);
    return step;
}

/* Takes the status. */
static void finish_part(tr_master *self, sent_step *step, int part, tr_status *status) {
    step->has_failed |= status != NULL;
    tr_wait_free(self->member.ctx, step->starts[part]->wait);
    tr_start_finish(self->member.ctx, step->starts[part], status);
    step->starts[part] = NULL;
    step->open--;
}

/* Accepts NULL for the peer. It has no part to end, but may hold tensors of the step, parked or unsent. */
static void tell_step_is_over(tr_master *self, const tr_peer *peer, uint64_t step) {
    if (!peer) return;
    tr_rpc rpc = tr_rpc_new(TR_KIND(ABORT), step);
    rpc.envelope.device = -1;
    rpc.envelope.code = TR_CANCELLED;
    tr_deliver(&self->member, peer, &rpc);
}

static void drop_step(tr_master *self, sent_step *step) {
    tr_table_remove(&self->steps, tr_id_key(&step->id));
    tr_cancel_timer(self->member.ctx, &step->patience);
    tr_status_free(step->aborted);
    tr_object_release(step->plan);
    free(step);
}

static void drop_if_over(tr_master *self, sent_step *step) {
    if (step->open) return;
    if (step->has_failed) tr_drop_unsent(&self->member, step->id);
    for (int i = 0; step->has_failed && i < step->plan->part_count; i++)
        tell_step_is_over(self, self->member.contacts[task_of(self, &step->plan->parts[i])].peer, step->id);
    drop_step(self, step);
}

static void start_part(tr_master *self, sent_part *sent, tr_start *start) {
    sent_step *step = find_or_add_step(self, sent->plan, start->header.step);
    const int part = (int)(sent->part - sent->plan->parts);
    tr_status *status = send_start(self, sent, start);
    step->starts[part] = start;
    start->wait = tr_wait_for_task(&self->member, TR_WAIT_PEER, step->id, task_of(self, sent->part));
    if (status) finish_part(self, step, part, status);
    drop_if_over(self, step);
}

/* A part that is open has a connection: losing that finishes it. */
static const tr_peer *peer_of(const tr_master *self, const tr_part *part) {
    return self->member.contacts[task_of(self, part)].peer;
}

static void abort_part(tr_master *self, sent_step *step, const tr_part *part, const tr_status *why) {
    tr_ctx *ctx = self->member.ctx;
    const tr_peer *peer = peer_of(self, part);
    tr_link_drop_step(ctx, self->member.link, peer->connection, step->id);
    tr_rpc rpc = tr_rpc_new(TR_KIND(ABORT), step->id);
    rpc.envelope.device = part->device;
    tr_rpc_set_status(&rpc, why);
    tr_deliver(&self->member, peer, &rpc);
    if (!step->aborted) step->aborted = tr_status_copy(why);
    if (!step->patience)
        step->patience = tr_send_at(ctx, tr_self(ctx), tr_msg_new(&tr_give_up_type, step->id, 0),
                                    tr_now(ctx) + abort_patience_ns);
}

static void feed_part(tr_master *self, sent_step *step, const tr_part *part, const tr_piece *piece) {
    tr_rpc rpc = tr_rpc_new(TR_KIND(FEED), step->id);
    rpc.envelope.device = part->device;
    rpc.envelope.index = piece->index;
    tr_rpc_add(&rpc, &piece->tensor, 1);
    tr_deliver(&self->member, peer_of(self, part), &rpc);
}

void tr_on_relay(tr_master *self, tr_relay *relay) {
    if (relay->plan) {
        hold_part(self, relay);
        return;
    }
    sent_part *sent = tr_table_get(&self->parts, key_of(&relay->part));
    tr_msg *message = relay->message;
    if (!message) {
        if (!--sent->proxies) drop_part(self, sent);
    } else if (message->type == &tr_start_type) {
        relay->message = NULL;
        start_part(self, sent, (tr_start *)message);
    } else {
        sent_step *step = tr_table_get(&self->steps, tr_id_key(&message->step));
        if (!step || !step->starts[sent->part - sent->plan->parts]) return;
        if (message->type == &tr_abort_type) abort_part(self, step, sent->part, ((tr_abort *)message)->why);
        if (message->type == &tr_feed_type) feed_part(self, step, sent->part, (tr_piece *)message);
    }
}

void tr_on_give_up(tr_master *self, const tr_msg *alarm) {
    sent_step *step = tr_table_get(&self->steps, tr_id_key(&alarm->step));
    if (!step || !step->aborted) return;
    step->patience = 0;
    for (int i = 0; i < step->plan->part_count; i++)
        if (step->starts[i]) finish_part(self, step, i, tr_status_copy(step->aborted));
    drop_if_over(self, step);
}

/* A task that has finished its part may still have owed tensors to the others, so those end too. */
void tr_fail_delegated(tr_member *member, int task, const tr_status *why) {
    tr_master *self = (tr_master *)member;
    for (int at = self->steps.count - 1; at >= 0; at--) {
        sent_step *step = self->steps.entries[at].value;
        const tr_part *parts = step->plan->parts;
        bool needs_task = false;
        for (int i = 0; i < step->plan->part_count; i++) needs_task |= task_of(self, &parts[i]) == task;
        tr_status *explained = needs_task ? tr_explain_loss(&self->member, step->id, task, why) : NULL;
        for (int i = 0; needs_task && i < step->plan->part_count; i++) {
            if (!step->starts[i]) continue;
            if (task_of(self, &parts[i]) == task)
                finish_part(self, step, i, tr_status_copy(explained));
            else
                abort_part(self, step, &parts[i], explained);
        }
        tr_status_free(explained);
        drop_if_over(self, step);
    }
}

void tr_free_delegated(tr_master *self) {
    while (self->parts.count) drop_part(self, self->parts.entries[0].value);
    while (self->steps.count) drop_step(self, self->steps.entries[0].value);
    tr_table_free(&self->parts);
    tr_table_free(&self->steps);
}

/* ---- What workers send ---- */

/* Its place among the plan's, or -1. */
static int part_on(const sent_step *step, int device) {
    for (int i = 0; step && i < step->plan->part_count; i++)
        if (step->plan->parts[i].device == device) return i;
    return -1;
}

static bool is_result(const tr_plan *plan, int fetch, const tr_tensor *value) {
    return value && value->dtype == tr_dtype_base(plan->fetches[fetch]->input_types[0]);
}

static tr_status *take_results(const sent_step *step, tr_start *start, tr_rpc *rpc) {
    if (rpc->values.count < start->result_count) return tr_invalid("the wrong count of results");
    for (int i = 0; i < start->result_count; i++) {
        if (!is_result(step->plan, start->part->fetches[i], rpc->values.items[i]))
            return tr_invalid("a result of the wrong type");
        start->results[i] = tr_rpc_take(rpc, i);
    }
    return start->observation
               ? tr_read_node_stats(rpc, start->result_count, step->started_ns, start->observation)
               : NULL;
}

tr_status *tr_take_done(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_master *self = (tr_master *)member;
    TR_TRY(tr_check_device(&self->member, rpc, from->task));
    sent_step *step = tr_table_get(&self->steps, tr_id_key(&rpc->step));
    const int part = part_on(step, rpc->envelope.device);
    if (part < 0 || !step->starts[part]) return NULL;
    tr_status *status = tr_rpc_status(rpc);
    if (!status && !step->starts[part]->partial) TR_TRY(take_results(step, step->starts[part], rpc));
    finish_part(self, step, part, status);
    drop_if_over(self, step);
    return NULL;
}

tr_status *tr_take_fetched(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_master *self = (tr_master *)member;
    TR_TRY(tr_check_device(&self->member, rpc, from->task));
    sent_step *step = tr_table_get(&self->steps, tr_id_key(&rpc->step));
    const int part = part_on(step, rpc->envelope.device);
    const tr_start *start = part < 0 ? NULL : step->starts[part];
    if (!start) return NULL;
    const int64_t fetch = rpc->envelope.index;
    if (!start->partial || fetch < 0 || fetch >= step->plan->fetch_count || rpc->values.count != 1 ||
        !is_result(step->plan, (int)fetch, rpc->values.items[0]))
        return tr_invalid("a result that was not asked for");
    tr_piece *piece = tr_msg_new(&tr_fetched_type, step->id, 0);
    piece->index = (int)fetch;
    piece->tensor = tr_rpc_take(rpc, 0);
    tr_send(self->member.ctx, start->header.from, piece);
    return NULL;
}

tr_status *tr_take_lost(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_master *self = (tr_master *)member;
    const int64_t task = rpc->envelope.index;
    if (task < 0 || task >= self->member.task || !rpc->envelope.code)
        return tr_invalid("the loss of task %" PRId64 ", which is unknown or has no cause", task);
    tr_status *why = tr_status_wrap(tr_rpc_status(rpc), "%s", self->member.cluster->tasks[from->task].name);
    tr_spoil_steps(self, (int)task, rpc->envelope.id);
    for (int at = 0; at < self->steps.count; at++) {
        sent_step *step = self->steps.entries[at].value;
        const tr_part *parts = step->plan->parts;
        for (int i = 0; step->id <= rpc->envelope.id && i < step->plan->part_count; i++)
            if (step->starts[i] && task_of(self, &parts[i]) == task) abort_part(self, step, &parts[i], why);
    }
    tr_status_free(why);
    return NULL;
}

tr_status *tr_take_parked(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_master *self = (tr_master *)member;
    if (!tr_table_get(&self->steps, tr_id_key(&rpc->step))) tell_step_is_over(self, from, rpc->step);
    return NULL;
}

/* The sender's part is still open, as its "done" comes later on the same connection. */
void tr_pass_to_home(tr_member *member, tr_transfer *transfer) {
    tr_master *self = (tr_master *)member;
    const sent_step *step = tr_table_get(&self->steps, tr_id_key(&transfer->header.step));
    const int part = part_on(step, transfer->device);
    if (part >= 0) tr_vet_transfer(&step->plan->parts[part], transfer);
    tr_send(self->member.ctx,
            part < 0 ? (tr_addr){0} : self->member.env->device_actors[transfer->device].rendezvous,
            tr_msg_retype(transfer, &tr_ring_type));
}
