/* A worker's side of a session's parts: it compiles them, and runs their steps. */
#include "actors/remote/hosting.h"

#include "actors/executor/pool.h"
#include "actors/remote/node_stats.h"
#include "graph/plan/shipment.h"

typedef struct {
    uint64_t id;
    int device;
    const tr_plan *plan; /* NULL if it could not be compiled; every step then gets the failure */
    tr_status *failure;
    bool *talks_to; /* by task */
    tr_executor_pool executors;
    int holders; /* the table, and its live steps */
} hosted_part;

typedef struct hosted_step hosted_step;

/* One part in one step. */
typedef struct {
    hosted_step *step;
    hosted_part *part;
    tr_addr executor; /* nobody until it is launched */
    tr_tensor **arguments;
    bool *fed;                   /* for a partial run */
    tr_observation *observation; /* until it is launched */
    int64_t started_ns;
} share;

/* It is launched when all its shares are there, so that none sends to a device that has not heard of it. */
struct hosted_step {
    uint64_t id;
    uint64_t connection; /* of its starts */
    bool launched;
    TR_VEC(share *) shares;
    TR_VEC(tr_transfer *) early;
};

/* ---- Parts ---- */

static void let_go(tr_tenant *self, hosted_part *part) {
    if (!part || --part->holders) return;
    tr_executor_pool_free(&part->executors, self->member.ctx);
    tr_object_release(part->plan);
    tr_status_free(part->failure);
    free(part->talks_to);
    free(part);
}

static void find_partners(const tr_tenant *self, hosted_part *part) {
    const tr_nodes *nodes = &part->plan->parts->draft.graph->nodes;
    for (int id = 0; id < nodes->count; id++) {
        const tr_flow flow = tr_flow_of(nodes->items[id]);
        if (flow != TR_FLOW_SEND && flow != TR_FLOW_RECV) continue;
        const char *name =
            tr_attr_string(nodes->items[id], flow == TR_FLOW_SEND ? "recv_device" : "send_device");
        const int device = tr_device_set_index(self->member.cluster->devices, name);
        if (device >= 0) part->talks_to[self->member.cluster->task_of[device]] = true;
    }
}

tr_status *tr_take_register(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_tenant *self = (tr_tenant *)member;
    (void)from;
    TR_TRY(tr_check_device(&self->member, rpc, self->member.task));
    if (!rpc->envelope.part) return tr_invalid("a registration without its part");
    hosted_part *part = tr_alloc(sizeof *part);
    *part = (hosted_part){rpc->envelope.id, rpc->envelope.device, .holders = 1};
    part->talks_to = tr_alloc_array((size_t)self->member.cluster->task_count, sizeof(bool));
    tr_plan *plan = NULL;
    tr_share_work(self->member.ctx);
    part->failure = tr_part_decode(rpc->envelope.part, rpc->values.items, rpc->values.count, part->device,
                                   &self->member.env->options, &plan);
    part->plan = plan;
    if (plan) find_partners(self, part);
    let_go(self, tr_table_put(&self->parts, tr_id_key(&part->id), part));
    return NULL;
}

tr_status *tr_take_release(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_tenant *self = (tr_tenant *)member;
    (void)from;
    let_go(self, tr_table_remove(&self->parts, tr_id_key(&rpc->envelope.id)));
    return NULL;
}

/* ---- Steps ---- */

static hosted_step *find_or_add_step(tr_tenant *self, uint64_t id) {
    hosted_step *step = tr_table_get(&self->steps, tr_id_key(&id));
    if (step) return step;
    step = tr_memdup(&(hosted_step){id}, sizeof *step);
    tr_table_put(&self->steps, tr_id_key(&step->id), step);
    return step;
}

static void note_end(tr_tenant *self, uint64_t step) {
    self->ended[step % TR_ENDED_STEPS] = step;
    if (step > self->latest_ended) self->latest_ended = step;
}

static void drop_step(tr_tenant *self, hosted_step *step) {
    note_end(self, step->id);
    tr_table_remove(&self->steps, tr_id_key(&step->id));
    for (int i = 0; i < step->early.count; i++) tr_msg_free(step->early.items[i]);
    tr_vec_free(&step->early);
    tr_vec_free(&step->shares);
    free(step);
}

static share *share_on(const hosted_step *step, int device) {
    for (int i = 0; step && i < step->shares.count; i++)
        if (step->shares.items[i]->part->device == device) return step->shares.items[i];
    return NULL;
}

static const tr_nodes *arguments_of(const hosted_part *part) {
    static const tr_nodes none;
    return part->plan ? &part->plan->parts->draft.arguments : &none;
}

/* Reports it done, with the results if there are any. */
static void end_share(tr_tenant *self, share *ended, const tr_start *done, const tr_status *status) {
    hosted_step *step = ended->step;
    if (status) tr_drop_unsent(&self->member, step->id);
    tr_rpc rpc = tr_rpc_new(TR_KIND(DONE), step->id);
    rpc.envelope.device = ended->part->device;
    if (done && !done->partial) tr_rpc_add(&rpc, done->results, done->result_count);
    if (!status && done->observation) tr_put_node_stats(&rpc, done->observation, ended->started_ns);
    tr_rpc_set_status(&rpc, status);
    tr_rpc_deliver(&rpc, self->member.link, step->connection, self->member.ctx);
    for (int i = 0; i < step->shares.count; i++)
        if (step->shares.items[i] == ended) step->shares.items[i] = step->shares.items[--step->shares.count];
    if (ended->executor.actor)
        tr_executor_give_back(&ended->part->executors, ended->executor, self->member.ctx);
    tr_tensors_release(ended->arguments, arguments_of(ended->part)->count);
    let_go(self, ended->part);
    tr_observation_free(ended->observation);
    free(ended->arguments);
    free(ended->fed);
    free(ended);
}

static void abort_step(tr_tenant *self, hosted_step *step, const tr_status *why) {
    if (step->launched) {
        for (int i = 0; i < step->shares.count; i++)
            tr_executor_abort(self->member.ctx, step->shares.items[i]->executor, step->id, why);
        return;
    }
    tr_status *kept = tr_status_copy(why); /* it may be a part's, which goes with its share */
    while (step->shares.count) end_share(self, step->shares.items[0], NULL, kept);
    tr_status_free(kept);
    drop_step(self, step);
}

static void prepare_executor(tr_tenant *self, share *each) {
    hosted_part *part = each->part;
    each->executor = tr_executor_take(&part->executors, tr_executor_spawn, self->member.env, part->plan,
                                      part->plan->parts, self->member.ctx);
    tr_bind(each->executor, tr_shared_pool(tr_scheduler_of(self->member.ctx)));
    if (!part->plan->parts->edge_count || !part->talks_to[self->member.task]) return;
    tr_open_step *request = tr_msg_new(&tr_open_step_type, each->step->id, 0);
    request->executor = each->executor;
    tr_send(self->member.ctx, self->member.env->device_actors[part->device].rendezvous, request);
}

static void feed(tr_tenant *self, const share *fed, int index) {
    tr_piece *piece = tr_msg_new(&tr_feed_type, fed->step->id, 0);
    piece->index = index;
    piece->tensor = fed->arguments[index];
    fed->arguments[index] = NULL;
    tr_send(self->member.ctx, fed->executor, piece);
}

static void start_executor(tr_tenant *self, share *each) {
    const tr_part *part = each->part->plan->parts;
    tr_start *start = tr_start_new(each->step->id, part);
    const bool partial = start->partial = part->draft.options.partial;
    start->token = each;
    start->observation = each->observation;
    each->observation = NULL;
    start->gets_transfers_directly = !each->part->talks_to[self->member.task];
    for (int i = 0; !partial && i < part->body->entrance_count; i++) start->arguments[i] = each->arguments[i];
    tr_send(self->member.ctx, each->executor, start);
    for (int i = 0; partial && i < part->body->entrance_count; i++)
        if (each->arguments[i]) feed(self, each, i);
}

static void launch(tr_tenant *self, hosted_step *step) {
    for (int i = 0; i < step->shares.count; i++) {
        if (!step->shares.items[i]->part->failure) continue;
        abort_step(self, step, step->shares.items[i]->part->failure);
        return;
    }
    step->launched = true;
    for (int i = 0; i < step->shares.count; i++) prepare_executor(self, step->shares.items[i]);
    for (int i = 0; i < step->shares.count; i++) start_executor(self, step->shares.items[i]);
    for (int i = 0; i < step->early.count; i++) tr_pass_to_hosted(&self->member, step->early.items[i]);
    step->early.count = 0;
}

static tr_status *check_argument(const hosted_part *part, int64_t index, const tr_tensor *value) {
    const tr_nodes *arguments = arguments_of(part);
    if (index >= 0 && index < arguments->count && value &&
        value->dtype == arguments->items[index]->output_types[0])
        return NULL;
    return tr_invalid("argument %" PRId64 " is missing, unknown or of the wrong type", index);
}

tr_status *tr_take_start(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_tenant *self = (tr_tenant *)member;
    hosted_part *part = tr_table_get(&self->parts, tr_id_key(&rpc->envelope.id));
    if (!part) return tr_invalid("a start for a part that is not registered");
    const int count = arguments_of(part)->count;
    const int given = part->plan && !part->plan->parts->draft.options.partial ? count : 0;
    for (int i = 0; i < given; i++)
        TR_TRY(check_argument(part, i, i < rpc->values.count ? rpc->values.items[i] : NULL));
    hosted_step *step = find_or_add_step(self, rpc->step);
    if (step->launched || share_on(step, part->device)) return tr_invalid("a second start for one step");
    share *added = tr_memdup(&(share){step, part}, sizeof *added);
    added->arguments = tr_alloc_array((size_t)count, sizeof(tr_tensor *));
    if (given < count) added->fed = tr_alloc_array((size_t)count, sizeof(bool));
    for (int i = 0; i < given; i++) added->arguments[i] = tr_rpc_take(rpc, i);
    added->observation = tr_read_interest(rpc);
    if (added->observation) added->started_ns = tr_now(self->member.ctx);
    part->holders++;
    step->connection = from->connection;
    tr_vec_push(&step->shares, added);
    if (step->shares.count >= rpc->envelope.count) launch(self, step);
    return NULL;
}

tr_status *tr_take_feed(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_tenant *self = (tr_tenant *)member;
    (void)from;
    hosted_step *step = tr_table_get(&self->steps, tr_id_key(&rpc->step));
    share *fed = share_on(step, rpc->envelope.device);
    if (!fed || !fed->part->plan) return NULL;
    if (rpc->envelope.code) return tr_take_abort(&self->member, from, rpc);
    const int64_t index = rpc->envelope.index;
    TR_TRY(check_argument(fed->part, index, rpc->values.count ? rpc->values.items[0] : NULL));
    if (!fed->fed || fed->fed[index]) return tr_invalid("argument %" PRId64 " is fed twice", index);
    fed->fed[index] = true;
    fed->arguments[index] = tr_rpc_take(rpc, 0);
    if (step->launched) feed(self, fed, (int)index);
    return NULL;
}

tr_status *tr_take_abort(tr_member *member, tr_peer *from, tr_rpc *rpc) {
    tr_tenant *self = (tr_tenant *)member;
    tr_status *why = tr_rpc_status(rpc);
    if (!why) return tr_invalid("an abort without a cause");
    hosted_step *step = tr_table_get(&self->steps, tr_id_key(&rpc->step));
    if (step && (why->code == TR_DEADLINE_EXCEEDED || why->code == TR_UNAVAILABLE))
        why = tr_explain_waits(self->member.ctx, step->id,
                               self->member.cluster->tasks[self->member.task].name, why);
    tr_drop_unsent(member, rpc->step);
    /* Its start or its results may have been dropped on their way, and the session still waits. */
    if (rpc->envelope.device >= 0 && !share_on(step, rpc->envelope.device)) {
        tr_rpc done = tr_rpc_new(TR_KIND(DONE), rpc->step);
        done.envelope.device = rpc->envelope.device;
        tr_rpc_set_status(&done, why);
        tr_deliver(member, from, &done);
    }
    note_end(self, rpc->step);
    if (step) abort_step(self, step, why);
    tr_status_free(why);
    return NULL;
}

void tr_on_hosted_done(tr_tenant *self, tr_start *done) {
    share *ended = done->token;
    hosted_step *step = ended->step;
    end_share(self, ended, done, done->status);
    if (!step->shares.count) drop_step(self, step);
}

void tr_on_hosted_fetched(tr_tenant *self, tr_piece *piece) {
    hosted_step *step = tr_table_get(&self->steps, tr_id_key(&piece->header.step));
    tr_rpc rpc = tr_rpc_new(TR_KIND(FETCHED), step->id);
    for (int i = 0; i < step->shares.count; i++)
        if (step->shares.items[i]->executor.id == piece->header.from.id)
            rpc.envelope.device = step->shares.items[i]->part->device;
    rpc.envelope.index = piece->index;
    tr_rpc_add(&rpc, &piece->tensor, 1);
    tr_rpc_deliver(&rpc, self->member.link, step->connection, self->member.ctx);
}

/* Steps may start out of order, so only the session knows whether an old one has yet to. */
static void ask_if_over(tr_tenant *self, uint64_t step) {
    const tr_peer *session = self->member.contacts[tr_home_task(&self->member)].peer;
    if (!session || step > self->latest_ended) return;
    tr_rpc rpc = tr_rpc_new(TR_KIND(PARKED), step);
    tr_deliver(&self->member, session, &rpc);
}

/* One that comes before its step is parked, and one that comes after it is dropped. */
void tr_pass_to_hosted(tr_member *member, tr_transfer *transfer) {
    tr_tenant *self = (tr_tenant *)member;
    const uint64_t id = transfer->header.step;
    const bool is_late = self->ended[id % TR_ENDED_STEPS] == id;
    hosted_step *step = is_late ? NULL : find_or_add_step(self, id);
    if (step && !step->launched) {
        if (!step->early.count && !step->shares.count) ask_if_over(self, id);
        tr_vec_push(&step->early, transfer);
        return;
    }
    const share *receiver = share_on(step, transfer->device);
    if (receiver) tr_vet_transfer(receiver->part->plan->parts, transfer);
    tr_send(self->member.ctx, receiver ? receiver->executor : (tr_addr){0}, transfer);
}

void tr_fail_hosted(tr_member *member, int task, const tr_status *why) {
    tr_tenant *self = (tr_tenant *)member;
    for (int at = self->steps.count - 1; at >= 0; at--) {
        hosted_step *step = self->steps.entries[at].value;
        /* One that has only parked transfers may yet be started, on the session's next connection. */
        bool needs_task = step->shares.count && task == tr_home_task(member);
        for (int i = 0; i < step->shares.count; i++)
            needs_task |= step->shares.items[i]->part->talks_to[task];
        if (!needs_task) continue;
        tr_status *explained = tr_explain_loss(&self->member, step->id, task, why);
        abort_step(self, step, explained);
        tr_status_free(explained);
    }
}

bool tr_hosts_a_step(const tr_tenant *self) {
    for (int i = 0; i < self->steps.count; i++)
        if (((const hosted_step *)self->steps.entries[i].value)->shares.count) return true;
    return false;
}

void tr_free_hosted(tr_tenant *self) {
    while (self->steps.count) drop_step(self, self->steps.entries[0].value);
    while (self->parts.count) let_go(self, tr_table_remove(&self->parts, self->parts.entries[0].key));
}
