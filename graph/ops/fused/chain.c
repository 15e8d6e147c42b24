/* `_Chain`: cuts its operands into rows and blocks for its program. */
#include "base/block.h"
#include "graph/math/scratch.h"
#include "graph/ops/fused/chain_program.h"
#include "graph/ops/math/elementwise.h"

enum {
    SHORTEST_ROW = 32,     /* of many; a call for each step of each row would cost too much */
    LONGEST_ROW = 1 << 15, /* that is reduced, and so is one block */
};

typedef struct {
    const tr_chain *program;
    tr_tensor *const *in;
    int variations[TR_MOST_CHAIN_INPUTS];
    int64_t rows, columns, block, blocks_a_row;
    float *out;
} layout;

static int64_t buffer_stride(const layout *run) {
    return (run->block + 15) & -16;
}

static tr_status *run_blocks(void *context, tr_piece piece) {
    const layout *run = context;
    const tr_chain *self = run->program;
    _Alignas(TR_BLOCK_ALIGNMENT) float stack[TR_CHAIN_STACK_FLOATS];
    const int64_t stride = buffer_stride(run);
    float *buffers = piece.scratch ? piece.scratch : stack;
    tr_strip values[TR_MOST_CHAIN_VALUES];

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
        tr_chain_run_block(self, values, buffers, stride, run->out + row * run->columns + column,
                           tr_min(run->block, run->columns - column));
    }
    return NULL;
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
    const tr_chain *self = run->program;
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
    run->block = self->reduces ? run->columns : tr_min(run->columns, TR_CHAIN_BLOCK);
    run->blocks_a_row = run->block == run->columns ? 1 : tr_ceil_div(run->columns, TR_CHAIN_BLOCK);
    if (run->block > LONGEST_ROW || (run->rows > 2 && run->columns < SHORTEST_ROW)) return false;
    return !self->checks_steps || tr_chain_fits(self, run->in, run->variations);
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
                           floats > TR_CHAIN_STACK_FLOATS ? floats * (int64_t)sizeof(float) : 0, run_blocks,
                           &run);
}

/* The straight path: one block, of inputs that have one shape or are scalars. */
static tr_status *chain_run(tr_call *call) {
    const tr_chain *self = call->params;
    const tr_tensor *whole = call->in[0];
    tr_strip values[TR_MOST_CHAIN_VALUES];
    for (int i = 0; i < call->input_count; i++) {
        const tr_tensor *input = call->in[i];
        values[i] = (tr_strip){input->data, input->shape.rank > 0};
        if (whole->shape.rank == 0) whole = input;
        if (input != whole && input->shape.rank > 0 && !tr_shape_equal(&input->shape, &whole->shape))
            return run_in_blocks(call);
    }
    const int64_t count = whole->count, stride = (count + 15) & -16;
    if (self->checks_steps || count == 0 || count > TR_CHAIN_BLOCK ||
        stride * self->buffer_count > TR_CHAIN_STACK_FLOATS)
        return run_in_blocks(call);
    TR_TRY(tr_make_output_in_place(call, &whole->shape));
    _Alignas(TR_BLOCK_ALIGNMENT) float buffers[TR_CHAIN_STACK_FLOATS];
    tr_chain_run_block(self, values, buffers, stride, call->out[0]->data, count);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_Chain",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: float",
     .attrs = TR_RECIPE_ATTRS,
     .params_size = sizeof(tr_chain),
     .prepare = tr_chain_prepare,
     .release = tr_chain_release,
     .run = chain_run},
};
TR_REGISTER_OPS(ops);
