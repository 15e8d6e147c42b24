/* `_Stack`: its recipe's steps are `_Layer` nodes, and each but the first convolves the one before it. */
#include "graph/ops/control/prologue.h"
#include "graph/ops/fused/layer.h"
#include "graph/ops/fused/recipe.h"

static tr_status *stack_run(tr_call *call) {
    const tr_recipe *recipe = tr_prepared_recipe(call);
    TR_TRY(tr_check_hoisted_inputs(call));
    tr_stacked layers[TR_MOST_STACKED];
    tr_shape shape = {0};
    for (int i = 0; i < recipe->step_count; i++)
        if (!tr_describe_layer_step(call, &recipe->steps[i], &shape, &layers[i]) ||
            (layers->channel_gate && layers[i].conv.batch != layers->conv.batch))
            return tr_follow_recipe(call, recipe);
    TR_TRY(tr_make_output(call, 0, &shape));
    /* The first input of a layer is its image. */
    return tr_convolve_stack(call->team, layers, recipe->step_count, call->in[0]->data, call->out[0]->data);
}

static const tr_op ops[] = {
    {.name = "_Stack",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: float",
     .attrs = TR_RECIPE_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     TR_PREPARES_RECIPE,
     .run = stack_run},
};
TR_REGISTER_OPS(ops);
