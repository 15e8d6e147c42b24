#include "graph/passes/fusion.h"

#include "graph/ops/fused/recipe.h"
#include "graph/ops/roles.h"

tr_status *tr_run_fusion(tr_draft *draft, bool (*is_wanted)(const tr_node *), void (*pass)(tr_fusion *)) {
    const tr_nodes *nodes = &draft->graph->nodes;
    int first = 0;
    while (first < nodes->count && !is_wanted(tr_walk_to(nodes, first))) first++;
    if (first == nodes->count) return NULL;

    const size_t count = (size_t)nodes->count;
    tr_fusion self = {.draft = draft,
                      .nodes = tr_arena_copy(&draft->scratch, nodes->items, count * sizeof(tr_node *)),
                      .count = nodes->count,
                      .uses = tr_uses_of(draft->graph),
                      .inference = tr_inference_new(draft->library),
                      .frozen = tr_find_frozen(draft),
                      .is_target = tr_mark_targets(draft),
                      .taken = tr_arena_array(&draft->scratch, count, sizeof(bool))};
    pass(&self);
    tr_uses_free(&self.uses);
    tr_inference_free(self.inference);
    free(self.frozen);
    return tr_tidy(draft);
}

tr_node *tr_next_in_line(const tr_fusion *self, const tr_node *node) {
    tr_node *next = tr_sole_consumer(&self->uses, node);
    if (!next || self->is_target[node->id] || self->uses.items[self->uses.first[node->id]].output != 0)
        return NULL;
    return next->frame == node->frame && tr_is_fusible(self, next) ? next : NULL;
}

tr_tensor *tr_recipe_constant(tr_port port) {
    tr_tensor *value = tr_is_free_const(port.node) ? tr_const_value(port.node) : NULL;
    return value && (value->shape.rank == 0 || tr_dtype_is_integer(value->dtype)) ? value : NULL;
}

const tr_tensor *tr_constant_order(const tr_node *node) {
    const tr_tensor *perm =
        tr_role_of(node) == TR_ROLE_TRANSPOSE ? tr_recipe_constant(node->inputs[1]) : NULL;
    if (!perm || perm->shape.rank != 1 || perm->count < 2 || perm->count > TR_MAX_RANK) return NULL;
    bool seen[TR_MAX_RANK] = {false};
    for (int i = 0; i < perm->count; i++) {
        const int64_t axis = tr_int_at(perm, i);
        if (axis < 0 || axis >= perm->count || seen[axis]) return NULL;
        seen[axis] = true;
    }
    return perm;
}

static tr_recipe_operand source_of(tr_port port, tr_node *const *members, int count, tr_ports *inputs) {
    for (int step = count - 1; step >= 0; step--)
        if (members[step] == port.node) return (tr_recipe_operand){NULL, -1, step};
    if (tr_recipe_constant(port)) return (tr_recipe_operand){tr_recipe_constant(port), -1, -1};
    int input = 0;
    while (input < inputs->count && !tr_same_port(inputs->items[input], port)) input++;
    if (input == inputs->count) tr_vec_push(inputs, port);
    return (tr_recipe_operand){NULL, input, -1};
}

static tr_status *write_recipe(tr_recipe *recipe, tr_node *const *members, int count, tr_ports *inputs) {
    recipe->step_count = count;
    recipe->steps = tr_arena_array(&recipe->arena, (size_t)count, sizeof(tr_recipe_step));
    for (int index = 0; index < count; index++) {
        tr_recipe_step *step = &recipe->steps[index];
        TR_TRY(tr_kernel_prepare(members[index], &recipe->arena, &step->kernel));
        step->operands =
            tr_arena_array(&recipe->arena, (size_t)members[index]->input_count, sizeof(tr_recipe_operand));
        for (int i = 0; i < members[index]->input_count; i++) {
            step->operands[i] = source_of(members[index]->inputs[i], members, index, inputs);
            if (step->operands[i].step >= 0) recipe->steps[step->operands[i].step].last_reader = index;
        }
    }
    return NULL;
}

static tr_node *add_node(tr_fusion *self, const char *op_name, tr_node *last, tr_recipe *recipe,
                         tr_ports *inputs, tr_fused_extras extras) {
    tr_arena *arena = &self->draft->graph->arena, *scratch = &self->draft->scratch;
    tr_attr *attrs = tr_arena_array(scratch, (size_t)extras.attr_count + 3, sizeof(tr_attr));
    attrs[0] = tr_types_attr(self->draft, "Toperands", inputs->items, inputs->count);
    attrs[1] = tr_make_tensor_attr(arena, "recipe", tr_scalar_object(TR_VARIANT, tr_object_retain(recipe)));
    /* For the passes that follow. */
    const tr_shape *shape = last->output_count ? tr_infer_shape(self->inference, tr_out(last, 0)) : NULL;
    attrs[2] = tr_make_list_attr(arena, "_output_shapes", TR_ATTR_SHAPE, shape, shape != NULL);
    for (int i = 0; i < extras.attr_count; i++) attrs[3 + i] = extras.attrs[i];
    for (int i = 0; i < extras.input_count; i++) tr_vec_push(inputs, extras.inputs[i]);
    return tr_add_simple(self->draft, last, NULL, op_name, inputs->items, inputs->count, attrs,
                         extras.attr_count + 3);
}

static bool is_among(const tr_node *node, tr_node *const *members, int count) {
    for (int i = 0; i < count; i++)
        if (members[i] == node) return true;
    return false;
}

void tr_stand_for(tr_fusion *self, tr_node *node, tr_node *const *members, int count) {
    for (int i = 0; i < count; i++) {
        for (int j = 0; j < members[i]->control_count; j++)
            if (!is_among(members[i]->controls[j], members, count))
                tr_add_control(self->draft, node, members[i]->controls[j]);
        if (self->taken[members[i]->id]) continue;
        tr_absorb(self->draft, node, members[i]);
        self->taken[members[i]->id] = true;
        if (i > 0 && !node->output_count) tr_redirect_control(self->draft, members[i], node);
    }
    tr_replace(self->draft, members[0], node);
}

void tr_fuse(tr_fusion *self, const char *op_name, tr_node *const *members, int count,
             tr_fused_extras extras) {
    tr_recipe *recipe = tr_object_new(&tr_recipe_class);
    tr_ports inputs = {0};
    tr_status *status = write_recipe(recipe, members, count, &inputs);
    if (!status && inputs.count) {
        tr_node *backwards[TR_MOST_STEPS];
        for (int i = 0; i < count; i++) backwards[i] = members[count - 1 - i];
        tr_node *fused = add_node(self, op_name, backwards[0], recipe, &inputs, extras);
        const int own = extras.shares_members ? 1 : count;
        tr_stand_for(self, fused, backwards, own);
        for (int i = own; i < count; i++)
            tr_add_controls(self->draft, fused, backwards[i]->controls, backwards[i]->control_count);
    }
    tr_status_free(status);
    tr_vec_free(&inputs);
    tr_object_release(recipe);
}
