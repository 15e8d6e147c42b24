/* LSTM and GRU cells as single ops, and the LSTM over a whole sequence. */
#include "graph/ops/nn/recurrent.h"
#include "graph/math/product.h"
#include "graph/math/vector.h"
#include "graph/ops/nn/common.h"

typedef struct {
    int64_t batch, inputs, cells;
} sizes;

/* The weights of some gates, whose rows are for the input and then for the state. */
typedef struct {
    const float *weights, *bias;
    int64_t width;
    bool packed;
} layer;

/* out = [x, state] * weights + bias. `joined` has room for the left factor. */
static tr_status *apply_layer(tr_team team, sizes size, layer gates, const float *x, const float *state,
                              float *joined, float *out) {
    const int64_t depth = size.inputs + size.cells;
    for (int64_t row = 0; row < size.batch; row++) {
        tr_copy_elements(TR_FLOAT, joined + row * depth, x + row * size.inputs, size.inputs);
        tr_copy_elements(TR_FLOAT, joined + row * depth + size.inputs, state + row * size.cells, size.cells);
    }
    return tr_multiply_f32(team, &(tr_product){.rows = size.batch,
                                               .columns = gates.width,
                                               .depth = depth,
                                               .a = joined,
                                               .b = gates.weights,
                                               .c = out,
                                               .a_stride = depth,
                                               .a_step = 1,
                                               .b_stride = 1,
                                               .b_step = gates.width,
                                               .c_stride = gates.width,
                                               .packed = gates.packed,
                                               .finish = {.bias = gates.bias}});
}

static tr_status *read_sizes(const tr_shape *x, int rank, const tr_shape *state, sizes *out) {
    TR_TRY(tr_expect_rank(x, rank, "x"));
    TR_TRY(tr_expect_rank(state, 2, "the previous state"));
    *out = (sizes){tr_size_at(x, -2), tr_size_at(x, -1), tr_size_at(state, 1)};
    if (out->inputs > INT32_MAX || out->cells > INT32_MAX) return tr_invalid("the cell is too wide");
    return tr_merge_size(&out->batch, tr_size_at(state, 0), "the batch size");
}

static tr_status *expect_layer(sizes size, int gates, const tr_shape *weights, const tr_shape *bias) {
    const int64_t width = size.cells < 0 ? TR_UNKNOWN_SIZE : size.cells * gates;
    const int64_t depth = size.cells < 0 || size.inputs < 0 ? TR_UNKNOWN_SIZE : size.inputs + size.cells;
    TR_TRY(tr_expect_shape(weights, &TR_SHAPE(depth, width), "the weights"));
    return tr_expect_shape(bias, &TR_SHAPE(width), "the bias");
}

/* ---- LSTM ---- */

enum {
    PACKING_PAYS = 4, /* from this many steps on */
};

typedef struct {
    float forget_bias, clip;
    bool peepholes;
    int forget_place; /* among the gates' columns: 1 or 2, and the candidate has the other */
} lstm;

static tr_status *lstm_prepare(const tr_node *node, void *params) {
    *(lstm *)params = (lstm){tr_attr_float(node, "forget_bias"), tr_attr_float(node, "cell_clip"),
                             tr_attr_bool(node, "use_peephole"), node->op->variant};
    return NULL;
}

static tr_status *lstm_shape(tr_shapes *shapes) {
    const bool is_sequence = shapes->input_count > LSTM_INPUTS;
    const tr_shape *const *in = shapes->in + is_sequence;
    sizes size;
    if (is_sequence) TR_TRY(tr_expect_rank(shapes->in[0], 0, "seq_len_max"));
    TR_TRY(read_sizes(in[X], 2 + is_sequence, in[OLD_CELL], &size));
    TR_TRY(tr_expect_shape(in[OLD_HIDDEN], &TR_SHAPE(size.batch, size.cells), "h_prev"));
    TR_TRY(expect_layer(size, LSTM_GATES, in[WEIGHTS], in[BIAS]));
    for (int i = INPUT_PEEPHOLE; i <= OUTPUT_PEEPHOLE; i++)
        TR_TRY(tr_expect_shape(in[i], &TR_SHAPE(size.cells), "a peephole"));
    for (int i = 0; i < LSTM_OUTPUTS; i++)
        shapes->out[i] = is_sequence ? TR_SHAPE(tr_size_at(in[X], 0), size.batch, size.cells)
                                     : TR_SHAPE(size.batch, size.cells);
    return NULL;
}

/* `peephole` may be NULL. */
static void open_gate(const float *sums, float bias, const tr_tensor *peephole, const float *cell,
                      float *gate, int64_t count) {
    for (int64_t i = 0; i < count; i++) gate[i] = sums[i] + bias;
    for (int64_t i = 0; peephole && i < count; i++) gate[i] += cell[i] * ((const float *)peephole->data)[i];
    tr_sigmoid_f32(gate, gate, count);
}

/* One example at one step, whose outputs start at `at`. */
static void lstm_row(const tr_call *call, const float *sums, const float *old_cell, int64_t at,
                     int64_t cells) {
    const lstm *how = call->params;
    tr_tensor *const *in = call->in + (call->input_count - LSTM_INPUTS);
    float *out[LSTM_OUTPUTS];
    for (int i = 0; i < LSTM_OUTPUTS; i++) out[i] = tr_tensor_at(call->out[i], at);
    open_gate(sums, 0, how->peepholes ? in[INPUT_PEEPHOLE] : NULL, old_cell, out[INPUT_GATE], cells);
    open_gate(sums + how->forget_place * cells, how->forget_bias, how->peepholes ? in[FORGET_PEEPHOLE] : NULL,
              old_cell, out[FORGET_GATE], cells);
    tr_tanh_f32(sums + (3 - how->forget_place) * cells, out[CANDIDATE], cells);
    for (int64_t i = 0; i < cells; i++)
        out[CELL][i] = out[CANDIDATE][i] * out[INPUT_GATE][i] + old_cell[i] * out[FORGET_GATE][i];
    if (how->clip > 0) tr_clamp_f32(out[CELL], -how->clip, how->clip, out[CELL], cells);
    open_gate(sums + 3 * cells, 0, how->peepholes ? in[OUTPUT_PEEPHOLE] : NULL, out[CELL], out[OUTPUT_GATE],
              cells);
    tr_tanh_f32(out[CELL], out[SQUASHED_CELL], cells);
    tr_binary_f32(TR_BINARY_MUL, TR_TWO_VECTORS, out[OUTPUT_GATE], out[SQUASHED_CELL], out[HIDDEN], cells);
}

static tr_status *pack_layer(tr_call *call, int64_t depth, layer *gates) {
    float *packed = NULL;
    TR_TRY(tr_scratch(call, tr_packed_count(depth, gates->width), sizeof *packed, &packed));
    tr_pack_f32(call->team, gates->weights, 1, gates->width, depth, gates->width, packed);
    gates->weights = packed;
    gates->packed = true;
    return NULL;
}

static tr_status *lstm_floats(tr_call *call) {
    const bool is_sequence = call->input_count > LSTM_INPUTS;
    tr_tensor *const *in = call->in + is_sequence;
    const int64_t steps = is_sequence ? tr_int_at(call->in[0], 0) : 1;
    if (is_sequence && (steps < 0 || steps > in[X]->shape.dims[0]))
        return tr_invalid("seq_len_max is %" PRId64 ", but x has %" PRId64 " steps", steps,
                          in[X]->shape.dims[0]);
    if (call->out[0]->count == 0) return NULL;

    const sizes size = {in[OLD_CELL]->shape.dims[0], tr_size_at(&in[X]->shape, -1),
                        in[OLD_CELL]->shape.dims[1]};
    const int64_t step_size = in[OLD_CELL]->count, done = steps * step_size;
    layer gates = {in[WEIGHTS]->data, in[BIAS]->data, LSTM_GATES * size.cells};
    float *joined = NULL, *sums = NULL;
    TR_TRY(tr_scratch(call, size.batch, (size_t)(size.inputs + size.cells) * sizeof(float), &joined));
    TR_TRY(tr_scratch(call, step_size, LSTM_GATES * sizeof(float), &sums));
    if (steps >= PACKING_PAYS) TR_TRY(pack_layer(call, size.inputs + size.cells, &gates));
    const float *cell = in[OLD_CELL]->data, *hidden = in[OLD_HIDDEN]->data;
    for (int64_t step = 0; step < steps; step++) {
        TR_TRY(apply_layer(call->team, size, gates, tr_tensor_at(in[X], step * size.batch * size.inputs),
                           hidden, joined, sums));
        for (int64_t at = 0; at < step_size; at += size.cells)
            lstm_row(call, sums + at * LSTM_GATES, cell + at, step * step_size + at, size.cells);
        cell = tr_tensor_at(call->out[CELL], step * step_size);
        hidden = tr_tensor_at(call->out[HIDDEN], step * step_size);
    }
    for (int i = 0; i < LSTM_OUTPUTS; i++)
        tr_zero_elements(TR_FLOAT, tr_tensor_at(call->out[i], done), call->out[i]->count - done);
    return NULL;
}

static tr_status *lstm_run(tr_call *call) {
    return tr_run_widened(call, tr_output_type(call, 0), TR_FLOAT, lstm_floats);
}

/* ---- GRU ---- */

static tr_status *gru_shape(tr_shapes *shapes) {
    sizes size;
    TR_TRY(read_sizes(shapes->in[0], 2, shapes->in[1], &size));
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = TR_SHAPE(size.batch, size.cells);
    TR_TRY(expect_layer(size, 2, shapes->in[2], shapes->in[4]));
    return expect_layer(size, 1, shapes->in[3], shapes->in[5]);
}

static tr_status *gru_run(tr_call *call) {
    const sizes size = {call->in[0]->shape.dims[0], call->in[0]->shape.dims[1], call->in[1]->shape.dims[1]};
    const int64_t count = call->in[1]->count;
    if (count == 0) return NULL;
    const float *x = call->in[0]->data, *old = call->in[1]->data;
    float *reset = call->out[0]->data, *update = call->out[1]->data, *candidate = call->out[2]->data;
    float *hidden = call->out[3]->data, *joined = NULL, *sums = NULL;
    TR_TRY(tr_scratch(call, size.batch, (size_t)(size.inputs + size.cells) * sizeof(float), &joined));
    TR_TRY(tr_scratch(call, count, 2 * sizeof(float), &sums));

    TR_TRY(apply_layer(call->team, size, (layer){call->in[2]->data, call->in[4]->data, 2 * size.cells}, x,
                       old, joined, sums));
    for (int64_t at = 0; at < count; at += size.cells) {
        tr_sigmoid_f32(sums + 2 * at, reset + at, size.cells);
        tr_sigmoid_f32(sums + 2 * at + size.cells, update + at, size.cells);
    }
    tr_binary_f32(TR_BINARY_MUL, TR_TWO_VECTORS, old, reset, hidden, count);
    TR_TRY(apply_layer(call->team, size, (layer){call->in[3]->data, call->in[5]->data, size.cells}, x, hidden,
                       joined, candidate));
    tr_tanh_f32(candidate, candidate, count);
    for (int64_t i = 0; i < count; i++) hidden[i] = update[i] * (old[i] - candidate[i]) + candidate[i];
    return NULL;
}

#define LSTM(settings, forget_place)                                                                         \
    .outputs = "i: T; cs: T; f: T; o: T; ci: T; co: T; h: T",                                                \
    .attrs = settings "; use_peephole: bool = false; T: {half, float}",                                      \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES, .params_size = sizeof(lstm), .prepare = lstm_prepare,  \
    .shape = lstm_shape, .run = lstm_run, .variant = (forget_place)

static const tr_op ops[] = {
    {.name = "LSTMBlockCell", .inputs = CELL_INPUTS, LSTM("forget_bias: float = 1; cell_clip: float = 3", 2)},
    {.name = "BlockLSTM",
     .inputs = "seq_len_max: int64; " CELL_INPUTS,
     LSTM("forget_bias: float = 1; cell_clip: float = 3", 2)},
    {.name = "BlockLSTMV2", .inputs = "seq_len_max: int64; " CELL_INPUTS, LSTM("cell_clip: float = 0", 1)},
    {.name = "GRUBlockCell",
     .inputs = "x: T; h_prev: T; w_ru: T; w_c: T; b_ru: T; b_c: T",
     .outputs = "r: T; u: T; c: T; h: T",
     .attrs = "T: {float}",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_MULTIPLIES,
     .shape = gru_shape,
     .run = gru_run},
};
TR_REGISTER_OPS(ops);
