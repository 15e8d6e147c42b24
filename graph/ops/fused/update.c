/* `_Update` is an optimiser's arithmetic as one pass over memory: a chain that also reads and writes
 * variables, on their device. */
#include "base/block.h"
#include "graph/math/scratch.h"
#include "graph/ops/fused/chain_program.h"
#include "graph/ops/variables/variable.h"

typedef struct {
    const tr_chain *program;
    tr_tensor *in[TR_MOST_CHAIN_INPUTS]; /* with each variable's tensor in its handle's place */
    int variations[TR_MOST_CHAIN_INPUTS];
    const tr_tensor *written;
} update;

/* The written ones come first, as each may get a new tensor, and two handles may name one variable. */
static tr_status *find_variables(tr_call *call, update *self) {
    for (int i = 0; i < self->program->step_count; i++) {
        const tr_chain_instruction *step = &self->program->instructions[i];
        if (!step->writes) continue;
        TR_TRY(tr_variable_to_change(call, step->left, TR_FLOAT, &self->in[step->left]));
        self->written = self->in[step->left];
    }
    for (int i = 0; i < call->input_count; i++) {
        if (call->in[i]->dtype != TR_RESOURCE)
            self->in[i] = call->in[i];
        else if (!self->in[i])
            TR_TRY(tr_variable_read(call, call->in[i], TR_FLOAT, &self->in[i]));
    }
    return NULL;
}

static bool lay_out(tr_call *call, update *self) {
    tr_status *status = find_variables(call, self);
    const bool has_variables = !status && self->written && self->written->shape.rank > 0;
    tr_status_free(status);
    for (int i = 0; has_variables && i < call->input_count; i++) {
        const bool is_whole = tr_shape_equal(&self->in[i]->shape, &self->written->shape);
        if (!is_whole && (self->in[i]->shape.rank > 0 || call->in[i]->dtype == TR_RESOURCE)) return false;
        self->variations[i] = is_whole ? TR_VARIES_ACROSS : 0;
    }
    return has_variables && tr_chain_fits(self->program, self->in, self->variations);
}

static void update_blocks(void *context, int64_t begin, int64_t end) {
    const update *self = context;
    _Alignas(TR_BLOCK_ALIGNMENT) float buffers[TR_CHAIN_STACK_FLOATS];
    tr_strip values[TR_MOST_CHAIN_VALUES];
    const int64_t block = tr_min(TR_CHAIN_BLOCK, TR_CHAIN_STACK_FLOATS / self->program->buffer_count & -16);
    end = tr_min(end * TR_CHAIN_BLOCK, self->written->count);
    for (int64_t at = begin * TR_CHAIN_BLOCK; at < end; at += block) {
        for (int i = 0; i < self->program->input_count; i++) {
            const bool is_whole = self->variations[i];
            values[i] = (tr_strip){(const float *)self->in[i]->data + is_whole * at, is_whole};
        }
        tr_chain_run_block(self->program, values, buffers, block, buffers, tr_min(block, end - at));
    }
}

static tr_status *update_run(tr_call *call) {
    update self = {call->params};
    if (!lay_out(call, &self)) return tr_follow_recipe(call, self.program->recipe);
    tr_parallel_for(call->team, tr_ceil_div(self.written->count, TR_CHAIN_BLOCK),
                    TR_CHAIN_BLOCK / 4 * self.program->cost, update_blocks, &self);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_Update",
     .inputs = TR_RECIPE_INPUTS,
     .attrs = TR_RECIPE_ATTRS,
     .flags = TR_OP_HAS_EFFECTS,
     .site = TR_ON_DEVICE,
     .params_size = sizeof(tr_chain),
     .prepare = tr_chain_prepare,
     .release = tr_chain_release,
     .run = update_run},
};
TR_REGISTER_OPS(ops);
