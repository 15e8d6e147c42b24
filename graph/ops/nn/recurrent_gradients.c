/* Gradients of the ops in recurrent.c. Each takes the forward op's inputs, and then tensors that are shaped
 * like its outputs: those themselves, and their gradients. */
#include "graph/ops/linalg/matrix.h"
#include "graph/ops/nn/common.h"
#include "graph/ops/nn/recurrent.h"

/* Checks the inputs, of which the forward op has `own`. Gives the shape of its outputs. */
static tr_status *check_inputs(const tr_shapes *shapes, const char *op, int own, tr_shape *state) {
    tr_shape outputs[LSTM_OUTPUTS];
    tr_shapes forward = *shapes;
    forward.input_count = own;
    forward.output_count = 1;
    forward.out = outputs;
    TR_TRY(tr_op_find(op)->shape(&forward));
    *state = outputs[0];
    for (int i = own; i < shapes->input_count; i++)
        TR_TRY(tr_expect_shape(shapes->in[i], state, "a gate, a state or its gradient"));
    return NULL;
}

/* Rows of a float32 tensor, whose last axis has the columns. */
static tr_matrix rows_of(const tr_tensor *tensor, int64_t first, int64_t count) {
    const int64_t columns = tr_size_at(&tensor->shape, -1);
    return (tr_matrix){tr_tensor_at(tensor, first * columns), TR_FLOAT, count, columns, columns, 1};
}

static void zero_outputs(const tr_call *call) {
    for (int i = 0; i < call->output_count; i++)
        tr_zero_elements(TR_FLOAT, call->out[i]->data, call->out[i]->count);
}

/* ---- LSTM ---- */

typedef struct {
    const tr_call *call;
    tr_tensor *const *in, *const *forward; /* the forward op's inputs and outputs */
    tr_tensor *gates;                      /* their sums' gradients */
    tr_tensor *const *peepholes;           /* their three gradients */
    float *cell, *hidden;                  /* the gradients that the next step hands back */
    int64_t cells;
} lstm_job;

/* One example at one step. Its forward values start at `at`, and what it hands back at `carried`. */
static void step_back(const lstm_job *job, const float *old_cell, int64_t at, int64_t carried) {
    const tr_call *call = job->call;
    const bool peeps = tr_attr_bool(call->node, "use_peephole");
    const int64_t cells = job->cells, forget_place = call->node->op->variant;
    const float *y[HIDDEN], *peephole[3];
    for (int i = 0; i < HIDDEN; i++) y[i] = tr_tensor_at(job->forward[i], at);
    for (int i = 0; i < 3; i++) peephole[i] = job->in[INPUT_PEEPHOLE + i]->data;
    const float *cell_gradient = tr_tensor_at(call->in[call->input_count - 2], at);
    const float *hidden_gradient = tr_tensor_at(call->in[call->input_count - 1], at);
    float *gates = tr_tensor_at(job->gates, LSTM_GATES * at), *cell = job->cell + carried;
    for (int64_t k = 0; k < cells; k++) {
        const float i = y[INPUT_GATE][k], f = y[FORGET_GATE][k], o = y[OUTPUT_GATE][k];
        const float candidate = y[CANDIDATE][k], squashed = y[SQUASHED_CELL][k];
        const float hidden = hidden_gradient[k] + (job->hidden ? job->hidden[carried + k] : 0);
        const float to_output = o * (1 - o) * hidden * squashed;
        const float total = (1 - squashed * squashed) * hidden * o + cell_gradient[k] + cell[k] +
                            (peeps ? to_output * peephole[2][k] : 0);
        const float to_input = i * (1 - i) * total * candidate, to_forget = f * (1 - f) * total * old_cell[k];
        gates[k] = to_input;
        gates[forget_place * cells + k] = to_forget;
        gates[(3 - forget_place) * cells + k] = (1 - candidate * candidate) * total * i;
        gates[3 * cells + k] = to_output;
        cell[k] = total * f;
        if (!peeps) continue;
        cell[k] += to_input * peephole[0][k] + to_forget * peephole[1][k];
        ((float *)job->peepholes[0]->data)[k] += to_input * old_cell[k];
        ((float *)job->peepholes[1]->data)[k] += to_forget * old_cell[k];
        ((float *)job->peepholes[2]->data)[k] += to_output * y[CELL][k];
    }
}

static tr_status *cell_shape(tr_shapes *shapes) {
    TR_TRY(check_inputs(shapes, "LSTMBlockCell", LSTM_INPUTS, &shapes->out[0]));
    const int64_t cells = shapes->out[0].dims[1];
    shapes->out[1] = TR_SHAPE(shapes->out[0].dims[0], cells < 0 ? cells : LSTM_GATES * cells);
    for (int i = 2; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(cells);
    return NULL;
}

static tr_status *cell_floats(tr_call *call) {
    const lstm_job job = {call,
                          call->in,
                          call->in + LSTM_INPUTS,
                          call->out[1],
                          call->out + 2,
                          call->out[0]->data,
                          NULL,
                          call->out[0]->shape.dims[1]};
    zero_outputs(call);
    for (int64_t at = 0; at < call->out[0]->count; at += job.cells)
        step_back(&job, tr_tensor_at(job.in[OLD_CELL], at), at, at);
    return NULL;
}

static tr_status *cell_run(tr_call *call) {
    return tr_run_as_real(call, cell_floats);
}

/* The outputs are the gradients of the inputs after the length. */
static tr_status *sequence_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = *shapes->in[i + 1];
    return check_inputs(shapes, "BlockLSTM", 1 + LSTM_INPUTS, &(tr_shape){0});
}

/* Only the state's gradient is needed step by step. The others are one product each, at the end. */
static tr_status *sequence_floats(tr_call *call) {
    tr_tensor *const *in = call->in + 1, *const *out = call->out;
    const int64_t *dims = in[X]->shape.dims, batch = dims[1], inputs = dims[2];
    const int64_t steps = tr_int_at(call->in[0], 0), step_size = in[OLD_CELL]->count;
    lstm_job job = {call,
                    in,
                    in + LSTM_INPUTS,
                    NULL,
                    out + INPUT_PEEPHOLE,
                    out[OLD_CELL]->data,
                    out[OLD_HIDDEN]->data,
                    in[OLD_CELL]->shape.dims[1]};
    if (steps < 0 || steps > dims[0])
        return tr_invalid("seq_len_max is %" PRId64 ", but x has %" PRId64 " steps", steps, dims[0]);
    zero_outputs(call);
    if (steps == 0 || step_size == 0) return NULL;
    tr_tensor *old_hidden = NULL;
    TR_TRY(tr_temporary(call, TR_FLOAT, &TR_SHAPE(steps * batch, LSTM_GATES * job.cells), &job.gates));
    TR_TRY(tr_temporary(call, TR_FLOAT, &TR_SHAPE(steps * batch, job.cells), &old_hidden));
    for (int64_t step = steps - 1; step >= 0; step--) {
        const float *old_cell =
            step ? tr_tensor_at(job.forward[CELL], (step - 1) * step_size) : in[OLD_CELL]->data;
        for (int64_t at = 0; at < step_size; at += job.cells)
            step_back(&job, old_cell + at, step * step_size + at, at);
        TR_TRY(tr_multiply_matrices(call->team, rows_of(out[OLD_HIDDEN], 0, batch),
                                    rows_of(job.gates, step * batch, batch),
                                    tr_transposed(rows_of(in[WEIGHTS], inputs, job.cells))));
    }
    const tr_matrix gates = rows_of(job.gates, 0, steps * batch);
    tr_copy_elements(TR_FLOAT, old_hidden->data, in[OLD_HIDDEN]->data, step_size);
    tr_copy_elements(TR_FLOAT, tr_tensor_at(old_hidden, step_size), job.forward[HIDDEN]->data,
                     old_hidden->count - step_size);
    TR_TRY(tr_multiply_matrices(call->team, rows_of(out[X], 0, gates.rows), gates,
                                tr_transposed(rows_of(in[WEIGHTS], 0, inputs))));
    TR_TRY(tr_multiply_matrices(call->team, rows_of(out[WEIGHTS], 0, inputs),
                                tr_transposed(rows_of(in[X], 0, gates.rows)), gates));
    TR_TRY(tr_multiply_matrices(call->team, rows_of(out[WEIGHTS], inputs, job.cells),
                                tr_transposed(rows_of(old_hidden, 0, gates.rows)), gates));
    float *bias = out[BIAS]->data;
    for (int64_t row = 0; row < gates.rows; row++)
        for (int64_t i = 0; i < gates.columns; i++)
            bias[i] += ((const float *)gates.data)[row * gates.columns + i];
    return NULL;
}

static tr_status *sequence_run(tr_call *call) {
    return tr_run_as_real(call, sequence_floats);
}

/* ---- GRU ---- */

enum {
    GRU_INPUTS = 6
};

static tr_status *gru_shape(tr_shapes *shapes) {
    TR_TRY(check_inputs(shapes, "GRUBlockCell", GRU_INPUTS, &shapes->out[1]));
    const int64_t cells = shapes->out[1].dims[1];
    shapes->out[0] = *shapes->in[0];
    shapes->out[2] = shapes->out[1];
    shapes->out[3] = TR_SHAPE(shapes->out[1].dims[0], cells < 0 ? cells : 2 * cells);
    return NULL;
}

static tr_status *gru_run(tr_call *call) {
    const int64_t batch = call->in[0]->shape.dims[0], inputs = call->in[0]->shape.dims[1];
    const int64_t cells = call->in[1]->shape.dims[1], depth = inputs + cells;
    const float *old = call->in[1]->data, *reset = call->in[GRU_INPUTS]->data,
                *update = call->in[GRU_INPUTS + 1]->data;
    const float *candidate = call->in[GRU_INPUTS + 2]->data, *gradient = call->in[GRU_INPUTS + 3]->data;
    float *to_x = call->out[0]->data, *to_old = call->out[1]->data, *to_candidate = call->out[2]->data;
    float *to_gates = call->out[3]->data;
    zero_outputs(call);
    if (call->in[1]->count == 0) return NULL;
    tr_tensor *joined = NULL; /* the gradient of a layer's left factor */
    TR_TRY(tr_temporary(call, TR_FLOAT, &TR_SHAPE(batch, depth), &joined));
    for (int64_t i = 0; i < batch * cells; i++)
        to_candidate[i] = gradient[i] * (1 - update[i]) * (1 - candidate[i] * candidate[i]);
    for (int layer = 0; layer < 2; layer++) {
        TR_TRY(tr_multiply_matrices(call->team, rows_of(joined, 0, batch),
                                    rows_of(call->out[2 + layer], 0, batch),
                                    tr_transposed(rows_of(call->in[3 - layer], 0, depth))));
        for (int64_t row = 0; row < batch; row++) {
            const float *from = tr_tensor_at(joined, row * depth), *state = from + inputs;
            for (int64_t k = 0; k < inputs; k++) to_x[row * inputs + k] += from[k];
            for (int64_t k = 0, i = row * cells; k < cells; k++, i++) {
                to_old[i] += layer ? state[k] : state[k] * reset[i] + gradient[i] * update[i];
                if (layer) continue;
                to_gates[2 * row * cells + k] = state[k] * old[i] * reset[i] * (1 - reset[i]);
                to_gates[(2 * row + 1) * cells + k] =
                    gradient[i] * (old[i] - candidate[i]) * update[i] * (1 - update[i]);
            }
        }
    }
    return NULL;
}

#define RESULTS "; i: T; cs: T; f: T; o: T; ci: T; co: T; "
#define PEEPHOLES "wci_grad: T; wcf_grad: T; wco_grad: T"
#define ATTRS "use_peephole: bool; T: {half, float}"
#define SEQUENCE                                                                                             \
    "seq_len_max: int64; " CELL_INPUTS RESULTS "h: T; cs_grad: T; h_grad: T",                                \
        "x_grad: T; cs_prev_grad: T; h_prev_grad: T; w_grad: T; " PEEPHOLES "; b_grad: T", ATTRS,            \
        TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES, .shape = sequence_shape, .run = sequence_run

/* An LSTM's `variant` is the place of the forget gate among the gates' columns. */
static const tr_op ops[] = {
    {"LSTMBlockCellGrad", CELL_INPUTS RESULTS "cs_grad: T; h_grad: T",
     "cs_prev_grad: T; dicfo: T; " PEEPHOLES, ATTRS, TR_OP_TAKES_ANY_RANK, .shape = cell_shape,
     .run = cell_run, .variant = 2},
    {"BlockLSTMGrad", SEQUENCE, .variant = 2},
    {"BlockLSTMGradV2", SEQUENCE, .variant = 1},
    {"GRUBlockCellGrad", "x: T; h_prev: T; w_ru: T; w_c: T; b_ru: T; b_c: T; r: T; u: T; c: T; d_h: T",
     "d_x: T; d_h_prev: T; d_c_bar: T; d_r_bar_u_bar: T", "T: {float}",
     TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES, .shape = gru_shape, .run = gru_run},
};
TR_REGISTER_OPS(ops);
