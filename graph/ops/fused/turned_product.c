/* A product whose operands or result are transposed: the transposes become strides. */
#include "graph/ops/fused/recipe.h"
#include "graph/ops/linalg/matmul.h"
#include "graph/ops/roles.h"

/* A tensor's axes as the product sees them. */
typedef struct {
    int rank; /* 0 if there is no Transpose */
    int order[TR_MAX_RANK];
} turn;

typedef struct {
    const tr_recipe *recipe;
    const tr_recipe_step *product;
    tr_recipe_operand sources[2];
    turn turns[3]; /* of the operands, and of the result */
} turned_product;

static turn turn_of(const tr_recipe_step *transpose, bool inverse) {
    const tr_tensor *perm = transpose->operands[1].constant;
    turn result = {(int)perm->count};
    for (int i = 0; i < result.rank; i++)
        result.order[inverse ? tr_int_at(perm, i) : i] = inverse ? i : (int)tr_int_at(perm, i);
    return result;
}

static tr_status *turned_product_prepare(const tr_node *node, void *params) {
    turned_product *self = params;
    TR_TRY(tr_recipe_of(node, &self->recipe));
    const tr_recipe_step *steps = self->recipe->steps;
    self->product = &steps[self->recipe->step_count - 1];
    if (tr_role_of(self->product->kernel.node) == TR_ROLE_TRANSPOSE)
        self->turns[2] = turn_of(self->product--, true);
    for (int i = 0; i < 2; i++) {
        const tr_recipe_operand source = self->product->operands[i];
        self->sources[i] = source.step < 0 ? source : steps[source.step].operands[0];
        if (source.step >= 0) self->turns[i] = turn_of(&steps[source.step], false);
    }
    return NULL;
}

static void look_at(const tr_tensor *tensor, const turn *how, tr_region *region, tr_shape *shape) {
    tr_region whole;
    tr_region_of(&tensor->shape, how->rank ? &whole : region);
    if (how->rank) tr_region_permute(&whole, how->order, region);
    shape->rank = region->rank;
    for (int i = 0; i < region->rank; i++) shape->dims[i] = region->sizes[i];
}

static tr_status *turned_product_run(tr_call *call) {
    const turned_product *self = call->params;
    tr_contraction job = {.a = tr_operand_value(call, self->sources[0]),
                          .b = tr_operand_value(call, self->sources[1])};
    tr_region regions[3];
    tr_shape shapes[3];
    for (int i = 0; i < 2; i++) {
        const tr_tensor *operand = i ? job.b : job.a;
        if (self->turns[i].rank && self->turns[i].rank != operand->shape.rank)
            return tr_follow_recipe(call, self->recipe);
        look_at(operand, &self->turns[i], &regions[i], &shapes[i]);
    }
    const turn *last = &self->turns[2];
    if (!tr_recipe_step_shape(self->product, (const tr_shape *[]){&shapes[0], &shapes[1]},
                              (const tr_tensor *[2]){0}, &shapes[2]) ||
        (last->rank && last->rank != shapes[2].rank))
        return tr_follow_recipe(call, self->recipe);
    tr_shape shape = shapes[2];
    for (int i = 0; i < last->rank; i++) shape.dims[last->order[i]] = shapes[2].dims[i];
    TR_TRY(tr_make_output(call, 0, &shape));
    look_at(call->out[0], last, &regions[2], &shapes[2]);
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
