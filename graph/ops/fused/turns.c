#include "graph/ops/fused/turns.h"

#include "graph/ops/roles.h"

static tr_turn turn_of(const tr_recipe_step *step, bool inverse) {
    if (tr_role_of(step->kernel.node) != TR_ROLE_TRANSPOSE) return (tr_turn){0};
    const tr_tensor *perm = step->operands[1].constant;
    tr_turn result = {(int)perm->count};
    for (int i = 0; i < result.rank; i++)
        result.order[inverse ? tr_int_at(perm, i) : i] = inverse ? i : (int)tr_int_at(perm, i);
    return result;
}

tr_turned_operand tr_turned_operand_of(const tr_recipe *recipe, tr_recipe_operand operand) {
    const tr_turn turn = operand.step < 0 ? (tr_turn){0} : turn_of(&recipe->steps[operand.step], false);
    return (tr_turned_operand){turn.rank ? recipe->steps[operand.step].operands[0] : operand, turn};
}

tr_turn tr_result_turn(const tr_recipe *recipe) {
    return turn_of(&recipe->steps[recipe->step_count - 1], true);
}

bool tr_look_through(const tr_turn *turn, const tr_shape *tensor, tr_region *region, tr_shape *shape) {
    if (turn->rank && turn->rank != tensor->rank) return false;
    tr_region whole;
    tr_region_of(tensor, turn->rank ? &whole : region);
    if (turn->rank) tr_region_permute(&whole, turn->order, region);
    shape->rank = region->rank;
    for (int i = 0; i < region->rank; i++) shape->dims[i] = region->sizes[i];
    return true;
}

bool tr_shape_behind(const tr_turn *turn, const tr_shape *seen, tr_shape *tensor) {
    if (turn->rank && turn->rank != seen->rank) return false;
    *tensor = *seen;
    for (int i = 0; i < turn->rank; i++) tensor->dims[turn->order[i]] = seen->dims[i];
    return true;
}
