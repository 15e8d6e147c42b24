/* `_ForeseenShape`: the last step of its recipe asks for a tensor's shape, which the others' shape rules
 * tell. So the tensor itself need not be made. */
#include "graph/ops/fused/recipe.h"

static tr_status *foresight_run(tr_call *call) {
    const tr_recipe *recipe = tr_prepared_recipe(call);
    const int last = recipe->step_count - 1;
    tr_shape *results = NULL;
    TR_TRY(tr_scratch(call, last, sizeof *results, &results));
    for (int index = 0; index < last; index++) {
        const tr_recipe_step *step = &recipe->steps[index];
        const tr_shape *shapes[TR_MOST_STEP_OPERANDS] = {0};
        const tr_tensor *values[TR_MOST_STEP_OPERANDS] = {0};
        for (int i = 0; i < step->kernel.node->input_count; i++) {
            values[i] = tr_operand_value(call, step->operands[i]);
            shapes[i] = values[i] ? &values[i]->shape : &results[step->operands[i].step];
        }
        if (!tr_recipe_step_shape(step, shapes, values, &results[index]) ||
            tr_shape_count(&results[index]) < 0)
            return tr_follow_recipe(call, recipe);
    }
    tr_tensor unmade = {
        .dtype = TR_FLOAT, .shape = results[last - 1], .count = tr_shape_count(&results[last - 1])};
    return tr_kernel_evaluate(&recipe->steps[last].kernel, call->team, (tr_tensor *[]){&unmade}, call->out);
}

static const tr_op ops[] = {
    {.name = "_ForeseenShape",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: Tout",
     .attrs = TR_RECIPE_ATTRS "; Tout: type",
     TR_PREPARES_RECIPE,
     .run = foresight_run},
};
TR_REGISTER_OPS(ops);
