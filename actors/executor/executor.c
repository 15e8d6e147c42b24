/* The executor's messages, and the beginning and end of a step. */
#include "actors/executor/state.h"
#include "base/headroom.h"
#include "base/tuning.h"
#include "graph/ops/queues/mutex.h"

static void clear_start(void *message) {
    tr_start *start = message;
    tr_tensors_release(start->results, start->result_count);
    tr_status_free(start->status);
    tr_observation_free(start->observation);
}

static void clear_piece(void *message) {
    tr_tensor_release(((tr_piece *)message)->tensor);
}

static void clear_abort(void *message) {
    tr_status_free(((tr_abort *)message)->why);
}

static int index_of_piece(const void *message) {
    return ((const tr_piece *)message)->index;
}

const tr_msg_type tr_start_type = {"start", sizeof(tr_start), clear_start};
const tr_msg_type tr_done_type = {"done", sizeof(tr_start), clear_start};
const tr_msg_type tr_feed_type = {"feed", sizeof(tr_piece), clear_piece, index_of_piece};
const tr_msg_type tr_fetched_type = {"fetched", sizeof(tr_piece), clear_piece};
const tr_msg_type tr_abort_type = {"abort", sizeof(tr_abort), clear_abort};
static const tr_msg_type resume_type = {"resume", sizeof(tr_msg), NULL};

tr_start *tr_start_new(uint64_t step, const tr_part *part) {
    const int arguments = part->body->entrance_count, results = part->body->result_count;
    tr_start *start = tr_msg_new(&tr_start_type, step, (size_t)(arguments + results) * sizeof(tr_tensor *));
    start->part = part;
    start->results = start->arguments + arguments;
    start->result_count = results;
    return start;
}

void tr_start_give_results(tr_start *done, tr_run *run) {
    for (int i = 0; i < done->result_count; i++) {
        run->fetches[done->fetch_order[done->part->fetches[i]]] = done->results[i];
        done->results[i] = NULL;
    }
}

void tr_executor_abort(tr_ctx *ctx, tr_addr executor, uint64_t step, const tr_status *why) {
    tr_abort *request = tr_msg_new(&tr_abort_type, step, 0);
    request->why = tr_status_copy(why);
    tr_send(ctx, executor, request);
}

void tr_fail(tr_executor *self, const tr_node *node, tr_status *status) {
    if (!status || self->failure) {
        tr_status_free(status);
        return;
    }
    /* The nodes that passes add pass on failures that name the user's. */
    self->failure = node && node->name[0] != '_' ? tr_node_blame(node, status) : status;
    self->must_pause = true;
    tr_withdraw_requests(self);
}

void tr_make_room(tr_executor *self, const tr_body *body) {
    if (body->widest < self->widest) return;
    self->widest = body->widest + 1;
    self->tensors = tr_realloc(self->tensors, (size_t)self->widest * sizeof(tr_tensor *));
}

/* Its locks have gone with its tensors, and other steps may wait for them. */
static void clear_resources(tr_executor *self) {
    for (int i = 0; i < self->resources.entries.count; i++) {
        const char *name = tr_locking_device(&self->resources, i);
        const int device = name ? tr_device_set_index(self->env->options.devices, name) : -1;
        if (device >= 0)
            tr_send(self->ctx, self->env->device_actors[device].device,
                    tr_msg_new(&tr_unlocked_type, self->step, 0));
    }
    tr_resources_clear(&self->resources);
}

/* After a step that went well the root's slots are all pending again, so it is ready for the next. */
static void clear_step(tr_executor *self) {
    const tr_body *body = self->part->body;
    if (self->failure) {
        while (self->activations.count)
            tr_activation_free(self->activations.items[--self->activations.count]);
        tr_activation_free(self->root);
        self->root = NULL;
        self->agenda.count = self->side_loops.count = 0;
    } else {
        for (int i = 0; i < body->entrance_count; i++)
            tr_slot_clear(&self->root->slots[body->entrances[i].slot]);
        for (int i = 0; i < body->result_count; i++) {
            self->start->results[i] = self->root->results[i];
            self->root->results[i] = NULL;
        }
    }
    if (self->resources.entries.count) clear_resources(self);
    if (!self->part->edge_count) return;
    tr_reset_inlets(self);
    if (self->start->gets_transfers_directly) return;
    tr_send(self->ctx, self->env->device_actors[self->part->device].rendezvous,
            tr_msg_new(&tr_close_step_type, self->step, 0));
}

void tr_start_finish(tr_ctx *ctx, tr_start *start, tr_status *failure) {
    tr_run *run = start->run;
    if (run) tr_start_give_results(start, run);
    *(run ? &run->status : &start->status) = failure;
    /* In this order, so that the caller's next request finds the executor free. */
    tr_send(ctx, start->header.from, tr_msg_retype(start, &tr_done_type));
    if (run) tr_run_answer(ctx, run);
}

static void finish(tr_executor *self) {
    clear_step(self);
    tr_start_finish(self->ctx, self->start, self->failure);
    self->failure = NULL;
    self->start = NULL;
    self->resume_sent = false;
}

static tr_executor *begin_turn(void *state, tr_ctx *ctx) {
    tr_executor *self = state;
    self->ctx = ctx;
    self->has_sent = false;
    return self;
}

static bool expects_mail(const tr_executor *self) {
    return self->open_requests || self->part->edge_count || self->start->partial;
}

static void advance(tr_executor *self) {
    if (!self->start) return;
    if (!tr_has_headroom()) tr_fail(self, NULL, tr_error(TR_RESOURCE_EXHAUSTED, "no memory to go on"));
    self->budget = TR_TURN_INSTRUCTIONS;
    self->must_pause = self->failure != NULL;
    tr_sweep(self);
    if (!tr_has_work(self) && !self->failure && self->root->waiting && !expects_mail(self))
        tr_fail(self, NULL, tr_invalid("the step cannot go on: a loop needs a value that comes out of it"));
    if (self->failure ? !self->open_requests : !tr_has_work(self) && !self->root->waiting) {
        finish(self);
    } else if (!self->failure && tr_has_work(self) && !self->resume_sent) {
        self->resume_sent = true;
        tr_send(self->ctx, tr_self(self->ctx), tr_msg_new(&resume_type, self->step, 0));
    }
    if (self->activations.count || self->open_requests || self->waits.kernel || self->waits.loop ||
        self->waits.request)
        tr_show_waits(self);
}

static void take_early_transfers(tr_executor *self) {
    for (int i = 0; i < self->early.count; i++) {
        if (self->early.items[i]->header.step == self->step)
            tr_accept_transfer(self, self->early.items[i]);
        else
            tr_msg_free(self->early.items[i]);
    }
    self->early.count = 0;
}

static void on_start(void *state, void *message, tr_ctx *ctx) {
    tr_executor *self = begin_turn(state, ctx);
    const tr_body *body = self->part->body;
    tr_start *start = self->start = message;
    tr_keep(ctx);
    self->starter = start->header.from;
    self->step = start->header.step;
    if (!self->root) self->root = tr_activation_new(body);
    if (self->root) {
        self->root->cursor = 0;
        self->root->depth = start->depth;
        for (int i = 0; !start->partial && i < body->entrance_count; i++)
            tr_pin(&self->root->slots[body->entrances[i].slot], start->arguments[i]);
        tr_schedule(self, self->root);
    } else {
        tr_fail(self, NULL, tr_error(TR_RESOURCE_EXHAUSTED, "no memory to run the step"));
    }
    self->observed = start->observation || self->trace_level >= TR_TRACE_STEPS;
    if (self->root && (start->observation || self->trace_level == TR_TRACE_VALUES)) tr_observe_sources(self);
    take_early_transfers(self);
    advance(self);
}

static bool is_current(const tr_executor *self, const tr_msg *message) {
    return self->start && message->step == self->step;
}

static void on_resume(void *state, void *message, tr_ctx *ctx) {
    tr_executor *self = begin_turn(state, ctx);
    if (!is_current(self, message)) return;
    self->resume_sent = false;
    advance(self);
}

/* Another part may be started, and send, before this one is. */
static void on_recv(void *state, void *message, tr_ctx *ctx) {
    tr_executor *self = begin_turn(state, ctx);
    tr_transfer *transfer = message;
    if (is_current(self, message)) {
        tr_keep(ctx);
        tr_accept_transfer(self, transfer);
        advance(self);
    } else if (!self->start && transfer->header.step != self->step) {
        tr_keep(ctx);
        tr_vec_push(&self->early, transfer);
    }
}

static void on_feed(void *state, void *message, tr_ctx *ctx) {
    tr_executor *self = begin_turn(state, ctx);
    tr_piece *piece = message;
    if (!is_current(self, message) || self->failure) return;
    tr_fill(self->root, self->part->body->entrances[piece->index].slot, piece->tensor);
    piece->tensor = NULL;
    tr_schedule(self, self->root);
    advance(self);
}

static void on_abort(void *state, void *message, tr_ctx *ctx) {
    tr_executor *self = begin_turn(state, ctx);
    if (!is_current(self, message)) return;
    tr_fail(self, NULL, tr_status_copy(((tr_abort *)message)->why));
    advance(self);
}

static void on_effect_done(void *state, void *message, tr_ctx *ctx) {
    tr_on_effect_done(begin_turn(state, ctx), message);
    advance(state);
}

static void on_instantiated(void *state, void *message, tr_ctx *ctx) {
    tr_on_instantiated(begin_turn(state, ctx), message);
    advance(state);
}

static void on_function_done(void *state, void *message, tr_ctx *ctx) {
    tr_on_function_done(begin_turn(state, ctx), message);
    advance(state);
}

/* Only between steps. */
static void destroy(void *state, tr_ctx *ctx) {
    tr_executor *self = begin_turn(state, ctx);
    for (int i = 0; i < self->early.count; i++) tr_msg_free(self->early.items[i]);
    tr_activation_free(self->root);
    tr_end_tracing(self);
    tr_release_functions(self);
    tr_resources_clear(&self->resources);
    tr_vec_free(&self->activations);
    tr_vec_free(&self->agenda);
    tr_vec_free(&self->side_loops);
    tr_vec_free(&self->tags);
    tr_vec_free(&self->branches);
    tr_vec_free(&self->early);
    free(self->inlets);
    free(self->tensors);
    tr_object_release(self->plan);
    tr_object_release(self->env);
    free(self);
}

static const tr_handler handlers[] = {
    {&tr_start_type, on_start, TR_ORDER_MATTERS},
    {&tr_recv_type, on_recv, TR_ORDER_MATTERS},
    {&tr_effect_done_type, on_effect_done, TR_ORDER_MATTERS},
    {&resume_type, on_resume, TR_ORDER_MATTERS},
    {&tr_feed_type, on_feed, TR_ORDER_MATTERS},
    {&tr_instantiated_type, on_instantiated, TR_ORDER_MATTERS},
    {&tr_function_done_type, on_function_done, TR_ORDER_MATTERS},
    {&tr_abort_type, on_abort, TR_ORDER_MATTERS},
    {0},
};
static const tr_behaviour behaviour = {"executor", handlers, destroy};

tr_addr tr_executor_spawn(tr_ctx *ctx, const tr_env *env, const tr_plan *plan, const tr_part *part) {
    tr_executor *self = tr_alloc(sizeof *self);
    self->env = tr_object_retain(env);
    self->plan = tr_object_retain(plan);
    self->part = part;
    self->names = tr_alloc_array((size_t)part->draft.graph->nodes.count, sizeof(tr_name));
    self->trace_level = tr_trace_level_of(ctx);
    self->inlets = tr_alloc_array((size_t)part->edge_count, sizeof(tr_inlet));
    self->call = (tr_call){.team = env->options.team, .resources = &self->resources};
    self->most_branches = (int)tr_min(env->options.team.threads, TR_MOST_BRANCHES);
    self->resources.plan = &plan->object;
    tr_reset_inlets(self);
    tr_make_room(self, part->body);
    return tr_spawn(ctx, &behaviour, self, NULL, plan->devices->entries[part->device].name);
}
