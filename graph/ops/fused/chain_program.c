#include "graph/ops/fused/chain_program.h"

#include "graph/ops/math/elementwise.h"
#include "graph/ops/roles.h"

#include <string.h>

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
    const bool runs_its_loop = (tr_role_of(node) == TR_ROLE_SUM && node->input_count == 2) ||
                               op->run == tr_run_unary || op->run == tr_run_binary ||
                               op->shape == tr_shape_of_broadcast;
    if (op->prepare != tr_prepare_elementwise || !runs_its_loop) return false;
    for (int i = 0; i < node->input_count; i++)
        if (node->input_types[i] != TR_FLOAT) return false;
    return node->output_types[0] == TR_FLOAT && tr_pick_loop(op->detail, TR_FLOAT, TR_FLOAT).direct;
}

static float mean(const float *x, int64_t count) {
    return tr_sum_f32(x, count) / (float)count;
}

static tr_reduction_fn *reduction_of(const tr_node *node) {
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

/* ---- The recipe as a program ---- */

static int value_of(tr_chain *self, tr_recipe_operand source) {
    if (source.input >= 0) return source.input;
    if (source.step >= 0) return self->input_count + source.step;
    self->constants[self->constant_count] = (tr_strip){source.constant->data, 0};
    return ~self->constant_count++;
}

/* One that no value still to be read is in. A result never replaces its operand, which may be a scalar. */
static int free_buffer(tr_chain *self, int index, int *busy_until) {
    int buffer = 0;
    while (buffer < self->buffer_count && busy_until[buffer] >= index) buffer++;
    self->buffer_count = (int)tr_max(self->buffer_count, buffer + 1);
    busy_until[buffer] = self->recipe->steps[index].last_reader;
    return buffer;
}

static void copy_floats(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    memmove(out, in, (size_t)count * sizeof(float));
}

static void copy_right(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {
    (void)left;
    copy_floats(out, right.data, count, parameter);
}

/* A read takes a copy, which a later write then leaves alone. False for a step that is neither. */
static bool prepare_access(tr_chain *self, const tr_recipe_step *step, tr_chain_instruction *made) {
    const tr_node *node = step->kernel.node;
    if (node->input_types[0] != TR_RESOURCE) return false;
    self->cost++;
    made->writes = made->same_shapes = tr_role_of(node) != TR_ROLE_READ;
    if (!made->writes) {
        made->unary = copy_floats;
        return true;
    }
    made->right = value_of(self, step->operands[1]);
    made->binary = tr_role_of(node) == TR_ROLE_ASSIGN
                       ? copy_right
                       : tr_pick_loop(node->op->detail, TR_FLOAT, TR_FLOAT).binary;
    return true;
}

tr_status *tr_chain_prepare(const tr_node *node, void *params) {
    tr_chain *self = params;
    TR_TRY(tr_recipe_of(node, &self->recipe));
    self->input_count = node->input_count;
    self->step_count = self->recipe->step_count;
    self->instructions = tr_alloc_array((size_t)self->recipe->step_count, sizeof(tr_chain_instruction));
    self->constants = tr_alloc_array((size_t)self->recipe->step_count, 2 * sizeof(tr_strip));
    int busy_until[TR_MOST_STEPS] = {0};
    for (int i = 0; i < self->recipe->step_count; i++) {
        const tr_recipe_step *step = &self->recipe->steps[i];
        tr_chain_instruction *made = &self->instructions[i];
        made->left = made->right = value_of(self, step->operands[0]);
        made->buffer = free_buffer(self, i, busy_until);
        if (prepare_access(self, step, made)) continue;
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
        made->same_shapes = tr_role_of(step->kernel.node) == TR_ROLE_SUM ||
                            ((const tr_operation *)step->kernel.node->op->detail)->needs == TR_SAME_SHAPES;
        self->checks_steps |= made->same_shapes;
        self->cost += (int)tr_max(loop->cost, 1);
    }
    return NULL;
}

void tr_chain_release(void *params) {
    free(((tr_chain *)params)->instructions);
    free(((tr_chain *)params)->constants);
}

/* Enough to tell a value's shape, given the result's. */
typedef struct {
    int rank, varies;
} outline;

bool tr_chain_fits(const tr_chain *self, tr_tensor *const *in, const int *variations) {
    outline values[TR_MOST_CHAIN_VALUES], result = {0};
    for (int i = 0; i < self->input_count; i++) values[i] = (outline){in[i]->shape.rank, variations[i]};
    for (int i = 0; i < self->step_count; i++) {
        const tr_chain_instruction *step = &self->instructions[i];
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
