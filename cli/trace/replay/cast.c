#include "cli/trace/replay/cast.h"

#include "actors/executor/executor.h"
#include "actors/notifier/notifier.h"
#include "actors/session/session.h"
#include "actors/worker/worker.h"
#include "cli/trace/replay/request.h"
#include "graph/ir/import.h"
#include "graph/math/isa.h"
#include "mailbox/link/network.h"
#include "proto/message.h"
#include "proto/wire.h"

typedef struct tr_cast_session {
    uint64_t identity;
    uint64_t first_step, last_step; /* its steps so far are after the one, up to the other */
    const tr_process *process;
    const tr_env *env; /* NULL once it has ended, or if it could not be opened */
    tr_graph *graph;
    tr_inner_names names;
    bool is_broken;
    tr_status *refusal; /* of a request that had been accepted */
} session;

/* Delivers all that may come in any order. Answers are of no interest. */
static void settle(const tr_cast *self) {
    tr_settle(self->ctx);
    for (void *answer; (answer = tr_take(self->ctx));) tr_msg_free(answer);
}

/* ---- Workers ---- */

static tr_status *engage_worker(tr_cast *self, const char *address, int cpu_count) {
    const tr_worker_config config = {.task = "", .address = address, .cpu_count = cpu_count};
    tr_addr worker;
    char *listening = NULL;
    TR_TRY(tr_worker_spawn(self->ctx, &config, &worker, &listening));
    free(listening);
    tr_vec_push(&self->engaged, worker);
    tr_table_put(&self->workers, tr_bytes_of(tr_arena_strdup(&self->arena, address)),
                 (void *)(intptr_t)cpu_count);
    tr_send(self->ctx, worker, tr_msg_new(&tr_start_worker_type, 0, 0));
    settle(self);
    return NULL;
}

tr_status *tr_cast_restart(tr_cast *self, const char *address) {
    const int cpu_count = (int)(intptr_t)tr_table_find(&self->workers, address);
    if (!cpu_count) return NULL;
    tr_network_unplug(self->ctx, address);
    settle(self);
    return engage_worker(self, address, cpu_count);
}

static tr_status *form_cluster(tr_cast *self, const Troupe__Opening *opening, const tr_cluster **out) {
    tr_cluster *cluster = NULL;
    TR_TRY(tr_cluster_new(opening->tasks, opening->n_tasks, &cluster));
    cluster->isolated = opening->isolated;
    *out = cluster;
    for (const tr_task *task = cluster->tasks; task < cluster->tasks + cluster->task_count - 1; task++)
        if (!tr_table_find(&self->workers, task->address))
            TR_TRY(engage_worker(self, task->address, task->cpu_count));
    return NULL;
}

/* ---- Opening a session ---- */

static tr_graph *snapshot_graph(void *graph) {
    return tr_graph_snapshot(graph);
}

static void release_graph(void *graph) {
    tr_graph_release(graph);
}

/* The caller releases its split. The pins point into the opening. */
static tr_planner_options planner_of(const Troupe__Opening *opening, tr_arena *arena) {
    tr_pin_request *pins = tr_arena_array(arena, opening->n_pins, sizeof *pins);
    for (size_t i = 0; i < opening->n_pins; i++)
        pins[i] = (tr_pin_request){opening->pins[i]->node, opening->pins[i]->device};
    tr_split_wish *wish = opening->splits ? tr_split_wish_new() : NULL;
    if (wish) {
        wish->by_layers = opening->split_by_layers;
        wish->keeps_weights_whole = !opening->may_shard;
    }
    for (size_t i = 0; wish && i < opening->n_split_rules; i++)
        tr_vec_push(&wish->rules, tr_strdup(opening->split_rules[i]));
    for (size_t i = 0; wish && i < opening->n_split_outputs; i++)
        tr_vec_push(&wish->outputs, tr_strdup(opening->split_outputs[i]));
    return (tr_planner_options){pins, (int)opening->n_pins, opening->place_pruned_graph, .split = wish};
}

/* Weights that are packed already keep the first session's choice in force. */
static tr_status *choose_kernels(const tr_cast *self, const char *name) {
    for (const tr_isa *const *isa = tr_usable_isas(); self->sessions.count == 1 && *isa; isa++)
        if (tr_streq((*isa)->name, name)) tr_use_isa(*isa);
    if (tr_streq(tr_isa_in_use->name, name)) return NULL;
    return tr_error(TR_UNIMPLEMENTED,
                    "it computed with %s kernels and the replay does with %s, so last bits may differ", name,
                    tr_isa_in_use->name);
}

static tr_status *spawn_session(tr_cast *self, session *opened, const Troupe__Opening *opening) {
    tr_session_config config = {.cpu_count = opening->cpu_count,
                                .passes = {.soft_placement = opening->soft_placement,
                                           .fold_constants = opening->fold_constants,
                                           .cse = opening->cse,
                                           .keep_calls = opening->keep_calls},
                                .planner = planner_of(opening, &self->arena),
                                .identity = opened->identity,
                                .last_step = opened->last_step};
    tr_status *err = opening->n_tasks ? form_cluster(self, opening, &config.cluster) : NULL;
    if (!err) {
        const tr_graph_source source = {tr_graph_retain(opened->graph), snapshot_graph, release_graph};
        err = tr_session_spawn(self->ctx, &config, source, &opened->env);
    }
    tr_object_release(config.cluster);
    tr_object_release(config.planner.split);
    return err;
}

static tr_status *open_session(tr_cast *self, const tr_process *process, const Troupe__Input *input) {
    session *opened = tr_arena_alloc(&self->arena, sizeof *opened);
    *opened = (session){input->session, input->step, input->step, process, .graph = tr_graph_new()};
    tr_vec_push(&self->sessions, opened);
    if (!input->opening) return tr_invalid("a session's options are missing");
    self->release = tr_arena_strdup(&self->arena, input->opening->release);
    if (input->opening->is_eager) return tr_error(TR_UNIMPLEMENTED, "eager execution is not replayed");
    TR_TRY(spawn_session(self, opened, input->opening));
    return choose_kernels(self, input->opening->kernels);
}

/* ---- Driving it ---- */

/* It is placed at once, as it was, since earlier placements bind later ones. */
static tr_status *extend_graph(const tr_cast *self, session *extended, const Troupe__Input *input) {
    const tr_import_options options = {.extends = true, .any_names = true};
    TR_TRY(tr_graph_import(extended->graph, tr_binary_bytes(input->graph), &options, NULL));
    tr_send(self->ctx, extended->env->planner, tr_msg_new(&tr_placement_type, 0, 0));
    return NULL;
}

static void on_answer(void *context, void *answer, tr_ctx *ctx) {
    (void)ctx;
    session *asked = context;
    tr_run *run = answer;
    if (!run->header.step && !asked->refusal) asked->refusal = tr_status_copy(run->status);
    tr_revived_free(run);
}

static tr_status *ask(const tr_cast *self, session *asked, const Troupe__Input *input) {
    tr_run *run = NULL;
    tr_status *err = tr_request_revive(input, asked->graph, &asked->names, &run);
    if (!err && !run->partial && input->step != ++asked->last_step) err = tr_invalid("a request is missing");
    if (err) {
        tr_revived_free(run);
        return err;
    }
    run->caller = tr_notifier_spawn(self->ctx, on_answer, asked);
    tr_send(self->ctx, asked->env->session, run);
    settle(self);
    return tr_status_copy(asked->refusal);
}

static void fail_step(const tr_cast *self, const session *failing, const Troupe__Input *input) {
    const tr_status why = {tr_failure_code_of(input->code), input->message};
    tr_executor_abort(self->ctx, failing->env->session, input->step, &why);
}

static void reset(const tr_cast *self, const session *cleared, const char *container) {
    tr_session_request *request = tr_msg_new(&tr_session_request_type, 0, 0);
    request->asker = tr_self(self->ctx);
    request->what = TR_RESET;
    request->container = container;
    tr_send(self->ctx, cleared->env->session, request);
}

static void end_session(const tr_cast *self, session *ended) {
    if (!ended->env) return;
    tr_send(self->ctx, ended->env->session, tr_msg_new(&tr_end_type, 0, 0));
    tr_object_release(ended->env);
    ended->env = NULL;
}

static session *session_for(const tr_cast *self, const Troupe__Input *input) {
    for (int i = self->sessions.count - 1; i >= 0; i--) {
        session *each = self->sessions.items[i];
        if (input->session ? input->session == each->identity
                           : input->step > each->first_step && input->step <= each->last_step)
            return each;
    }
    return NULL;
}

static tr_status *drive(const tr_cast *self, session *driven, const Troupe__Input *input) {
    switch (input->kind) {
    case TROUPE__INPUT__KIND__GRAPH: return driven->is_broken ? NULL : extend_graph(self, driven, input);
    case TROUPE__INPUT__KIND__RUN:
    case TROUPE__INPUT__KIND__SET_UP:
    case TROUPE__INPUT__KIND__CONTINUE: return driven->is_broken ? NULL : ask(self, driven, input);
    case TROUPE__INPUT__KIND__FAIL: fail_step(self, driven, input); return NULL;
    case TROUPE__INPUT__KIND__RESET: reset(self, driven, input->message); return NULL;
    case TROUPE__INPUT__KIND__END: end_session(self, driven); return NULL;
    default: return tr_invalid("an input is of the unknown kind %d", (int)input->kind);
    }
}

tr_status *tr_cast_perform(tr_cast *self, const tr_process *process, tr_bytes input) {
    tr_arena arena = {0};
    Troupe__Input *unpacked = NULL;
    tr_status *err = tr_message_unpack(&troupe__input__descriptor, input, &arena, &unpacked);
    session *driven = err ? NULL : session_for(self, unpacked);
    if (!err && unpacked->kind == TROUPE__INPUT__KIND__OPEN) {
        err = open_session(self, process, unpacked);
    } else if (driven && driven->env) {
        err = drive(self, driven, unpacked);
        driven->is_broken |= err != NULL;
    }
    settle(self);
    tr_arena_free(&arena);
    return err;
}

/* ---- The end ---- */

void tr_cast_leave(tr_cast *self, const tr_process *process) {
    for (int i = 0; i < self->sessions.count; i++)
        if (self->sessions.items[i]->process == process) end_session(self, self->sessions.items[i]);
    settle(self);
}

static void stop_worker(const tr_cast *self, tr_addr worker) {
    tr_send(self->ctx, worker, tr_msg_new(&tr_stop_worker_type, 0, 0));
    for (bool has_stopped = false; !has_stopped;) {
        tr_msg *answer = tr_await(self->ctx);
        has_stopped = answer->type == &tr_worker_answer_type;
        tr_msg_free(answer);
    }
    tr_stop(self->ctx, worker);
}

void tr_cast_dismiss(tr_cast *self) {
    for (int i = 0; i < self->sessions.count; i++) end_session(self, self->sessions.items[i]);
    for (int i = 0; i < self->engaged.count; i++) stop_worker(self, self->engaged.items[i]);
}

void tr_cast_free(tr_cast *self) {
    for (int i = 0; i < self->sessions.count; i++) {
        session *each = self->sessions.items[i];
        tr_graph_release(each->graph);
        tr_table_free(&each->names.texts);
        tr_arena_free(&each->names.arena);
        tr_status_free(each->refusal);
    }
    tr_vec_free(&self->sessions);
    tr_vec_free(&self->engaged);
    tr_table_free(&self->workers);
    tr_arena_free(&self->arena);
}
