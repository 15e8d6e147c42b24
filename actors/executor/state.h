/* What the executor's files share. */
#pragma once

#include "actors/calls.h"
#include "actors/device/device.h"
#include "actors/executor/activation.h"
#include "actors/executor/executor.h"
#include "mailbox/trace/waits.h"

/* An instruction that is under way elsewhere. */
typedef struct {
    tr_activation *activation; /* NULL if there is none */
    const tr_instruction *instruction;
    int64_t start_ns; /* if the step is observed */
} tr_position;

typedef struct {
    tr_position position;
    tr_addr holder; /* who has the request; nobody once it is answered */
} tr_open_request;

/* The values of a cut edge that have come before their Recv, or the Recv that waits for one. */
typedef struct {
    tr_transfer *first, *last;
    tr_position receiver;
    int credit;
    tr_wait_cell *wait; /* made when first needed */
} tr_inlet;

/* A long kernel that is ready, and will run beside others. */
typedef struct {
    const tr_instruction *instruction;
    tr_call call;
    tr_status *status;
} tr_branch;

typedef struct {
    const tr_env *env;
    const tr_plan *plan;
    const tr_part *part;
    tr_activation *root;    /* kept from step to step */
    tr_table functions;     /* callee keys to the tr_instantiate answers, which hold the plans */
    tr_table called_bodies; /* by call instruction, once it is known to fit its function */
    tr_inlet *inlets;
    tr_tensor **tensors; /* room for any instruction's inputs and outputs */
    int widest;
    int most_branches; /* that run side by side */

    /* For the flight recorder. All are made when first needed. */
    tr_name *names;        /* of the part's nodes, by id */
    tr_table called_names; /* of the nodes of functions */
    struct {
        tr_wait_cell *kernel, *loop, *request;
        const tr_node *loop_node;
        const tr_activation *outer_loop; /* as the last turn left it; only compared */
        int64_t outer_iteration;
    } waits;
    tr_trace_level trace_level;

    /* The step. */
    tr_start *start; /* NULL between steps */
    tr_addr starter;
    uint64_t step;
    tr_status *failure;
    bool observed;
    tr_resources resources;
    TR_VEC(tr_activation *) activations; /* all but the root */
    TR_VEC(tr_activation *) agenda;      /* those with work to do; the last goes first */
    TR_VEC(tr_activation *) side_loops;  /* those that go on once the agenda is empty */
    TR_VEC(tr_open_request) tags;
    int open_requests;
    TR_VEC(tr_transfer *) early; /* for a step that has not started here yet */

    /* The turn. */
    tr_ctx *ctx;
    tr_call call;
    TR_VEC(tr_branch) branches; /* of the activation that is being swept */
    int64_t budget;             /* the turn ends when this has run out */
    bool has_sent;              /* so other actors may be waiting for this thread */
    bool must_pause;            /* it ends now */
    bool resume_sent;
    bool is_aside; /* it only stands for an executor, in side_loops.c */
} tr_executor;

/* executor.c */
/* Takes the status. The step ends once its requests are back. */
void tr_fail(tr_executor *self, const tr_node *node, tr_status *status);
void tr_make_room(tr_executor *self, const tr_body *body);

static inline void tr_schedule(tr_executor *self, tr_activation *activation) {
    if (!activation->scheduled) tr_vec_push(&self->agenda, activation);
    activation->scheduled = true;
}

static inline bool tr_has_work(const tr_executor *self) {
    return self->agenda.count || self->side_loops.count;
}

static inline tr_position tr_position_of(const tr_executor *self, tr_activation *activation,
                                         const tr_instruction *instruction) {
    return (tr_position){activation, instruction, self->observed ? tr_now(self->ctx) : 0};
}

/* `tensors` holds the inputs, and has room for the outputs behind them. */
static inline void tr_aim_call(tr_call *call, const tr_instruction *instruction, tr_tensor **tensors,
                               uint32_t spare) {
    const int inputs = instruction->input_count, outputs = instruction->output_count;
    tr_tensor **out = tensors + inputs;
    call->node = instruction->kernel.node;
    call->params = instruction->kernel.params;
    call->input_count = inputs;
    call->output_count = outputs;
    call->in = tensors;
    call->out = out;
    call->spare = spare;
    out[0] = NULL; /* there is room for it even with no outputs, and most kernels have one */
    for (int i = 1; i < outputs; i++) out[i] = NULL;
}

/* Takes the status of the last stage, and runs those that follow it in the executor. */
static inline tr_status *tr_run_stages(tr_call *call, tr_status *status) {
    while (!status && call->next && call->next_site == TR_IN_EXECUTOR) {
        tr_stage_fn *stage = call->next;
        call->next = NULL;
        status = stage(call);
    }
    return status;
}

/* sweep.c */
/* Runs instructions until none is ready, the step fails or the budget has run out. */
void tr_sweep(tr_executor *self);
/* True if it has nothing left to do for now. It stops early if the turn is over, or another is on top. */
bool tr_sweep_activation(tr_executor *self, tr_activation *activation);
/* Ends an instruction that was under way elsewhere, and takes its outputs. NULL ones are dead. */
void tr_complete(tr_executor *self, tr_position position, const tr_span *work, tr_tensor **outputs);

/* branches.c */
/* For a kernel that is not stateful, and whose operands are live. */
void tr_put_off(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
/* Before the sweep leaves the activation. */
void tr_run_branches(tr_executor *self, tr_activation *activation);

/* side_loops.c. It ends the turn. */
void tr_run_side_loops(tr_executor *self);

/* flow.c */
void tr_do_switch(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
void tr_do_result(tr_executor *self, tr_activation *activation, const tr_instruction *instruction, bool dead);
/* This one looks at its operands itself. */
void tr_do_merge(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);

/* observe.c: only while the step is `observed`. A NULL output is dead. `work` is when the node was
 * worked on, or NULL for all the time since its start. */
void tr_observe(tr_executor *self, const tr_activation *activation, const tr_node *node, int64_t start_ns,
                const tr_span *work, tr_tensor *const *outputs, int count);
/* For a node with one live output, which takes no time. */
void tr_observe_choice(tr_executor *self, const tr_activation *activation, const tr_node *node, int taken,
                       tr_tensor *value);
void tr_observe_sources(tr_executor *self);

/* trace.c */
tr_name tr_learn_name(tr_executor *self, const tr_activation *activation, const tr_node *node);
void tr_trace_outputs(tr_executor *self, const tr_activation *activation, const tr_node *node,
                      int64_t start_ns, tr_tensor *const *outputs, int count);
/* At level `values`, for a tensor that comes from another device or is a result, so that a NaN can be
 * followed. */
void tr_trace_handover(tr_executor *self, const tr_activation *activation, const tr_node *node, int output,
                       tr_tensor *value);
tr_wait_cell *tr_new_tensor_wait(tr_executor *self, const tr_activation *activation, const tr_node *recv);
/* Before a kernel that may take long. */
void tr_show_kernel(tr_executor *self, const tr_activation *activation, const tr_node *node);
/* At the end of a turn. */
void tr_show_waits(tr_executor *self);
void tr_end_tracing(tr_executor *self);

static inline tr_name tr_name_of(tr_executor *self, const tr_activation *activation, const tr_node *node) {
    const tr_name known = activation->depth == self->root->depth ? self->names[node->id] : TR_NO_NAME;
    return known ? known : tr_learn_name(self, activation, node);
}

/* frames.c */
void tr_do_loop(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
void tr_enter_function(tr_executor *self, tr_position position, const tr_body *body);
/* These are for a call's or a loop's activation that has run all its instructions. */
bool tr_loop_goes_on(const tr_activation *loop);
void tr_start_iteration(tr_activation *loop);
void tr_leave_frame(tr_executor *self, tr_activation *activation);

/* edges.c */
void tr_do_send(tr_executor *self, tr_activation *activation, const tr_instruction *instruction, bool dead);
void tr_do_recv(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
/* Takes a transfer of the current step. */
void tr_accept_transfer(tr_executor *self, tr_transfer *transfer);
void tr_reset_inlets(tr_executor *self);

/* requests.c */
/* For the call in `self`, whose next stage is elsewhere. Consumes the operands. */
void tr_do_effect(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
void tr_do_call(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
void tr_do_remote_call(tr_executor *self, tr_activation *activation, const tr_instruction *instruction);
void tr_on_effect_done(tr_executor *self, tr_effect *effect);
void tr_on_instantiated(tr_executor *self, tr_instantiate *answer);
void tr_on_function_done(tr_executor *self, tr_function_run *answer);
void tr_withdraw_requests(tr_executor *self);
void tr_release_functions(tr_executor *self);
