#include "graph/ops/fused/finishing.h"

#include <math.h>

tr_status *tr_finishing_of(const tr_node *node, int later_inputs, tr_finishing *out) {
    TR_TRY(tr_recipe_of(node, &out->recipe));
    for (int i = 0; i < out->recipe->step_count; i++)
        out->parts[i] = tr_part_of(out->recipe->steps[i].kernel.node);
    out->folded = tr_attr_int(node, "folded");
    const int64_t folds = tr_attr_int(node, "folds");
    const int last = node->input_count - later_inputs - 1;
    out->bias = folds ? last : -1;
    out->scale = folds > 1 ? last - 1 : -1;
    return NULL;
}

static bool reshape(const tr_call *call, const tr_recipe_step *step, tr_finished *run) {
    const tr_shape before = run->shape;
    const tr_tensor *sizes =
        step->kernel.node->input_count > 1 ? tr_operand_value(call, step->operands[1]) : NULL;
    return tr_recipe_step_shape(step, (const tr_shape *[]){&before, sizes ? &sizes->shape : NULL},
                                (const tr_tensor *[]){NULL, sizes}, &run->shape);
}

static bool operand_fits(tr_layer_part part, const tr_shape *operand, const tr_shape *shape) {
    if (part == TR_PART_SUM) return tr_shape_equal(operand, shape);
    if (part != TR_PART_BIAS && part != TR_PART_NORMALISE) return tr_is_suffix(operand, shape);
    return (part == TR_PART_BIAS ? shape->rank >= 2 : shape->rank == 4) && operand->rank == 1 &&
           operand->dims[0] == shape->dims[shape->rank - 1];
}

/* Gives an operand that is added in each run to the tiles, if they have a place left for it. */
static bool add_later(const tr_tensor *operand, int input, tr_finished *run) {
    if (operand->count == run->count && !run->finish.addend) {
        run->finish.addend = operand->data;
        run->addend = input;
        return true;
    }
    if (operand->count != run->columns || run->finish.bias) return false;
    run->finish.bias = operand->data;
    return true;
}

static bool lay_out_step(const tr_call *call, const tr_finishing *self, int index, tr_finished *run) {
    const tr_recipe_step *step = &self->recipe->steps[index];
    const tr_layer_part part = self->parts[index];
    if (part == TR_PART_RESHAPE) return reshape(call, step, run);
    if (part == TR_PART_GATE) run->finish.gate = step->kernel.params;
    if (part == TR_PART_RELU || part == TR_PART_RELU6) {
        run->finish.clamps = true;
        run->finish.high = part == TR_PART_RELU ? INFINITY : 6;
    }
    for (int i = 0; i < step->kernel.node->input_count; i++) {
        const tr_tensor *operand = tr_operand_value(call, step->operands[i]);
        if (!operand) continue;
        if (!operand_fits(part, &operand->shape, &run->shape)) return false;
        if (!(self->folded >> index & 1) && !add_later(operand, step->operands[i].input, run)) return false;
    }
    return true;
}

bool tr_lay_out_finish(const tr_call *call, const tr_finishing *self, int first, tr_finished *result) {
    /* What could not be folded is empty. */
    if (self->bias >= 0 && call->in[self->bias]->count != result->columns) return false;
    result->finish = (tr_finish){.scale = self->scale >= 0 ? call->in[self->scale]->data : NULL,
                                 .bias = self->bias >= 0 ? call->in[self->bias]->data : NULL};
    result->addend = -1;
    result->count = tr_shape_count(&result->shape);
    for (int i = first; result->count > 0 && i < self->recipe->step_count; i++)
        if (!lay_out_step(call, self, i, result)) return false;
    return result->count > 0;
}
