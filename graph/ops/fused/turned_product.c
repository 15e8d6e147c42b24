/* A product whose operands or result are transposed: the transposes become strides. */
#include "graph/ops/fused/turns.h"
#include "graph/ops/linalg/matmul.h"

typedef struct {
    const tr_recipe *recipe;
    const tr_recipe_step *product;
    tr_turned_operand operands[2];
    tr_turn result;
} turned_product;

static tr_status *turned_product_prepare(const tr_node *node, void *params) {
    turned_product *self = params;
    TR_TRY(tr_recipe_of(node, &self->recipe));
    self->result = tr_result_turn(self->recipe);
    self->product = &self->recipe->steps[self->recipe->step_count - (self->result.rank ? 2 : 1)];
    for (int i = 0; i < 2; i++)
        self->operands[i] = tr_turned_operand_of(self->recipe, self->product->operands[i]);
    return NULL;
}

static tr_status *turned_product_run(tr_call *call) {
    const turned_product *self = call->params;
    tr_contraction job = {.a = tr_operand_value(call, self->operands[0].source),
                          .b = tr_operand_value(call, self->operands[1].source)};
    tr_region regions[3];
    tr_shape shapes[3], shape;
    if (!tr_look_through(&self->operands[0].turn, &job.a->shape, &regions[0], &shapes[0]) ||
        !tr_look_through(&self->operands[1].turn, &job.b->shape, &regions[1], &shapes[1]) ||
        !tr_recipe_step_shape(self->product, (const tr_shape *[]){&shapes[0], &shapes[1]},
                              (const tr_tensor *[2]){0}, &shapes[2]) ||
        !tr_shape_behind(&self->result, &shapes[2], &shape))
        return tr_follow_recipe(call, self->recipe);
    TR_TRY(tr_make_output(call, 0, &shape));
    tr_look_through(&self->result, &shape, &regions[2], &shapes[2]);
    tr_add_matmul_loops(self->product->kernel.params, &regions[0], &regions[1], &regions[2], &job);
    return tr_contract(call, &job, call->out[0]);
}

static const tr_op ops[] = {
    {.name = "_TurnedProduct",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: float",
     .attrs = TR_RECIPE_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(turned_product),
     .prepare = turned_product_prepare,
     .run = turned_product_run},
};
TR_REGISTER_OPS(ops);
