#include "graph/ops/fused/chain.h"

#include "base/block.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"
#include "graph/ops/fused/recipe.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/roles.h"

enum {
    BLOCK = 512,           /* elements of each value that are worked on at a time */
    STACK_FLOATS = 4096,   /* for the values in progress */
    SHORTEST_ROW = 32,     /* of many; a call for each step of each row would cost too much */
    LONGEST_ROW = 1 << 15, /* that is reduced, and so is one block */
    MOST_VALUES = TR_MOST_CHAIN_INPUTS + TR_MOST_STEPS,
};

/* ---- What may be part of one ---- */

int tr_variation(const tr_shape *operand, const tr_shape *result) {
    if (operand->rank > result->rank) return TR_VARIES_OTHERWISE;
    int varies = 0;
    bool repeats_down = false;
    for (int axis = 0; axis < result->rank; axis++) {
        const int own = axis - (result->rank - operand->rank);
        const bool is_last = axis == result->rank - 1;
        if (own >= 0 && operand->dims[own] != 1)
            varies |= is_last ? TR_VARIES_ACROSS : TR_VARIES_DOWN;
        else
            repeats_down |= !is_last && result->dims[axis] > 1;
    }
    return repeats_down && (varies & TR_VARIES_DOWN) ? TR_VARIES_OTHERWISE : varies;
}

bool tr_is_chain_arithmetic(const tr_node *node) {
    const tr_op *op = node->op;
    if (tr_role_of(node) == TR_ROLE_GATE) return true;
    const bool runs_its_loop =
        op->run == tr_run_unary || op->run == tr_run_binary || op->shape == tr_shape_of_broadcast;
    if (op->prepare != tr_prepare_elementwise || !runs_its_loop) return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->input_types[i] != TR_FLOAT) return false;
    return node->output_types[0] == TR_FLOAT && tr_pick_loop(op->detail, TR_FLOAT, TR_FLOAT).direct;
}

static float mean(const float *x, int64_t count) {
    return tr_sum_f32(x, count) / (float)count;
}

typedef float reduction_fn(const float *x, int64_t count);

static reduction_fn *reduction_of(const tr_node *node) {
    switch (tr_role_of(node)) {
    case TR_ROLE_REDUCE_MEAN: return mean;
    case TR_ROLE_REDUCE_SUM: return tr_sum_f32;
    case TR_ROLE_REDUCE_MAX: return tr_max_f32;
    default: return NULL;
    }
}

bool tr_is_chain_reduction(const tr_node *node) {
    return reduction_of(node) && node->output_types[0] == TR_FLOAT && tr_attr_bool(node, "keep_dims");
}

/* ---- The recipe as a program. Its values are the inputs, then the steps' results. ---- */

typedef struct {
    tr_unary_fn *unary; /* one of these four */
    tr_binary_fn *binary;
    reduction_fn *reduce;
    const tr_self_gate *gate;
    double parameter; /* a reduction's is its axis */
    int left, right;  /* values, or ~i for constant i; the same for one operand */
    int buffer;
    bool same_shapes;
} instruction;

typedef struct {
    const tr_recipe *recipe;
    instruction *instructions;
    tr_strip *constants;
    int input_count, step_count, constant_count, buffer_count, cost;
    bool reduces, checks_steps;
} chain;

static int value_of(chain *self, tr_recipe_operand source) {
    if (source.input >= 0) return source.input;
    if (source.step >= 0) return self->input_count + source.step;
    self->constants[self->constant_count] = (tr_strip){source.constant->data, 0};
    return ~self->constant_count++;
}

/* One that no value still to be read is in. A result never replaces its operand, which may be a scalar. */
static int free_buffer(chain *self, int index, int *busy_until) {
    int buffer = 0;
    while (buffer < self->buffer_count && busy_until[buffer] >= index) buffer++;
    self->buffer_count = (int)tr_max(self->buffer_count, buffer + 1);
    busy_until[buffer] = self->recipe->steps[index].last_reader;
    return buffer;
}

static tr_status *chain_prepare(const tr_node *node, void *params) {
    chain *self = params;
    TR_TRY(tr_recipe_of(node, &self->recipe));
    self->input_count = node->input_count;
    self->step_count = self->recipe->step_count;
    self->instructions = tr_alloc_array((size_t)self->recipe->step_count, sizeof(instruction));
    self->constants = tr_alloc_array((size_t)self->recipe->step_count, 2 * sizeof(tr_strip));
    int busy_until[TR_MOST_STEPS] = {0};
    for (int i = 0; i < self->recipe->step_count; i++) {
        const tr_recipe_step *step = &self->recipe->steps[i];
        instruction *made = &self->instructions[i];
        made->left = made->right = value_of(self, step->operands[0]);
        made->buffer = free_buffer(self, i, busy_until);
        made->reduce = reduction_of(step->kernel.node);
        if (made->reduce) {
            made->parameter = tr_double_at(step->operands[1].constant, 0);
            self->reduces = self->checks_steps = true;
            continue;
        }
        if (tr_role_of(step->kernel.node) == TR_ROLE_GATE) {
            made->gate = step->kernel.params;
            self->cost += 8;
            continue;
        }
        const tr_inner_loop *loop = step->kernel.params;
        made->unary = loop->unary;
        made->binary = loop->binary;
        made->parameter = loop->parameter;
        if (loop->binary) made->right = value_of(self, step->operands[1]);
        made->same_shapes = ((const tr_operation *)step->kernel.node->op->detail)->needs == TR_SAME_SHAPES;
        self->checks_steps |= made->same_shapes;
        self->cost += (int)tr_max(loop->cost, 1);
    }
    return NULL;
}

static void chain_release(void *params) {
    free(((chain *)params)->instructions);
    free(((chain *)params)->constants);
}

/* ---- Running ---- */

typedef struct {
    const chain *program;
    tr_tensor *const *in;
    int variations[TR_MOST_CHAIN_INPUTS];
    int64_t rows, columns, block, blocks_a_row;
    float *out;
} layout;

/* A value that does not vary across a block is computed once for it. */
static inline void run_block(const chain *self, tr_strip *values, float *buffers, int64_t stride, float *out,
                             int64_t count) {
    tr_strip *result = values + self->input_count;
    const instruction *last = self->instructions + self->step_count - 1;
    for (const instruction *next = self->instructions; next <= last; next++, result++) {
        const tr_strip left = next->left < 0 ? self->constants[~next->left] : values[next->left];
        const tr_strip right = next->right < 0 ? self->constants[~next->right] : values[next->right];
        float *to = next == last ? out : buffers + next->buffer * stride;
        const int64_t step = next->reduce ? 0 : left.step | right.step;
        *result = (tr_strip){to, step};
        if (next->binary)
            next->binary(to, left, right, step ? count : 1, next->parameter);
        else if (next->unary)
            next->unary(to, left.data, step ? count : 1, next->parameter);
        else if (next->gate)
            tr_isa_in_use->rows->gate(next->gate, left.data, to, 0, 1, step ? count : 1);
        else
            *to = next->reduce(left.data, count);
    }
}

static int64_t buffer_stride(const layout *run) {
    return (run->block + 15) & -16;
}

static tr_status *run_blocks(void *context, tr_piece piece) {
    const layout *run = context;
    const chain *self = run->program;
    _Alignas(TR_BLOCK_ALIGNMENT) float stack[STACK_FLOATS];
    const int64_t stride = buffer_stride(run);
    float *buffers = piece.scratch ? piece.scratch : stack;
    tr_strip values[MOST_VALUES];

    for (int64_t index = piece.begin; index < piece.end; index++) {
        const int64_t row = run->rows > 1 ? index / run->blocks_a_row : 0;
        const int64_t column = (index - row * run->blocks_a_row) * run->block;
        for (int i = 0; i < self->input_count; i++) {
            const bool across = run->variations[i] & TR_VARIES_ACROSS;
            const int64_t own_row = run->variations[i] & TR_VARIES_DOWN ? row : 0;
            values[i] = (tr_strip){(const float *)run->in[i]->data +
                                       (across ? own_row * run->columns + column : own_row),
                                   across};
        }
        run_block(self, values, buffers, stride, run->out + row * run->columns + column,
                  tr_min(run->block, run->columns - column));
    }
    return NULL;
}

/* Enough to tell a value's shape, given the result's. */
typedef struct {
    int rank, varies;
} outline;

/* Whether each step would accept its operands, and the last would have the whole shape. */
static bool steps_fit(const chain *self, const layout *run) {
    outline values[MOST_VALUES], result = {0};
    for (int i = 0; i < self->input_count; i++)
        values[i] = (outline){run->in[i]->shape.rank, run->variations[i]};
    for (int i = 0; i < self->step_count; i++) {
        const instruction *step = &self->instructions[i];
        const outline left = step->left < 0 ? (outline){0} : values[step->left];
        const outline right = step->right < 0 ? (outline){0} : values[step->right];
        if (step->same_shapes && (left.rank != right.rank || left.varies != right.varies)) return false;
        result = (outline){(int)tr_max(left.rank, right.rank), left.varies | right.varies};
        if (step->reduce) {
            const bool is_last_axis = step->parameter == -1 || step->parameter == result.rank - 1;
            if (!is_last_axis || !(result.varies & TR_VARIES_ACROSS)) return false;
            result.varies &= ~TR_VARIES_ACROSS;
        }
        values[self->input_count + i] = result;
    }
    return !self->reduces || (result.varies & TR_VARIES_ACROSS);
}

/* Sets *shape to the result's, which may be written in `room`. */
static bool find_shape(const tr_call *call, tr_shape *room, const tr_shape **shape) {
    *shape = &call->in[0]->shape;
    for (int i = 1; i < call->input_count; i++) {
        const tr_shape *next = &call->in[i]->shape;
        if (next->rank == 0 || tr_shape_equal(*shape, next)) continue;
        tr_status *status = tr_shape_broadcast(*shape, next, room);
        if (status) {
            tr_status_free(status);
            return false;
        }
        *shape = room;
    }
    return true;
}

static bool lay_out(const tr_call *call, const tr_shape *shape, layout *run) {
    const chain *self = run->program;
    const int64_t count = shape == &call->in[0]->shape ? call->in[0]->count : tr_shape_count(shape);
    if (count <= 0) return false;
    bool has_rows = self->reduces;
    for (int i = 0; i < call->input_count; i++)
        has_rows |= call->in[i]->count != count && call->in[i]->count != 1;
    for (int i = 0; i < call->input_count; i++) {
        run->variations[i] = has_rows                 ? tr_variation(&call->in[i]->shape, shape)
                             : call->in[i]->count > 1 ? TR_VARIES_ACROSS
                                                      : 0;
        if (run->variations[i] == TR_VARIES_OTHERWISE) return false;
    }
    run->columns = has_rows && shape->rank > 0 ? shape->dims[shape->rank - 1] : count;
    run->rows = has_rows ? count / run->columns : 1;
    run->block = self->reduces ? run->columns : tr_min(run->columns, BLOCK);
    run->blocks_a_row = run->block == run->columns ? 1 : tr_ceil_div(run->columns, BLOCK);
    if (run->block > LONGEST_ROW || (run->rows > 2 && run->columns < SHORTEST_ROW)) return false;
    return !self->checks_steps || steps_fit(self, run);
}

static __attribute__((noinline)) tr_status *run_in_blocks(tr_call *call) {
    layout run;
    run.program = call->params;
    run.in = call->in;
    tr_shape room;
    const tr_shape *shape = NULL;
    if (!find_shape(call, &room, &shape) || !lay_out(call, shape, &run))
        return tr_follow_recipe(call, run.program->recipe);
    TR_TRY(tr_make_output_in_place(call, shape));
    run.out = call->out[0]->data;
    const int64_t floats = buffer_stride(&run) * run.program->buffer_count;
    return tr_parallel_try(call->team, run.rows * run.blocks_a_row, (run.block / 4 + 16) * run.program->cost,
                           floats > STACK_FLOATS ? floats * (int64_t)sizeof(float) : 0, run_blocks, &run);
}

/* The straight path: one block, of inputs that have one shape or are scalars. */
static tr_status *chain_run(tr_call *call) {
    const chain *self = call->params;
    const tr_tensor *whole = call->in[0];
    tr_strip values[MOST_VALUES];
    for (int i = 0; i < call->input_count; i++) {
        const tr_tensor *input = call->in[i];
        values[i] = (tr_strip){input->data, input->shape.rank > 0};
        if (whole->shape.rank == 0) whole = input;
        if (input != whole && input->shape.rank > 0 && !tr_shape_equal(&input->shape, &whole->shape))
            return run_in_blocks(call);
    }
    const int64_t count = whole->count, stride = (count + 15) & -16;
    if (self->checks_steps || count == 0 || count > BLOCK || stride * self->buffer_count > STACK_FLOATS)
        return run_in_blocks(call);
    TR_TRY(tr_make_output_in_place(call, &whole->shape));
    _Alignas(TR_BLOCK_ALIGNMENT) float buffers[STACK_FLOATS];
    run_block(self, values, buffers, stride, call->out[0]->data, count);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_Chain",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: float",
     .attrs = TR_RECIPE_ATTRS,
     .params_size = sizeof(chain),
     .prepare = chain_prepare,
     .release = chain_release,
     .run = chain_run},
};
TR_REGISTER_OPS(ops);
