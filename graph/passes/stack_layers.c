/* Depthwise convolutions, and the thin products around them, do so little for each element that they wait for
 * memory. As one `_Stack` they can hand on their images a row at a time. */
#include "graph/ops/fused/layer.h"
#include "graph/ops/fused/recipe.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

static bool is_layer(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_LAYER;
}

static bool is_depthwise(const tr_node *layer) {
    const int64_t groups = tr_attr_int(layer, "groups");
    return groups > 1 && groups == tr_attr_int(layer, "columns") &&
           tr_attr_int(layer, "form") == TR_FILTER_PLAIN;
}

bool tr_convolves_first_input(const tr_node *layer) {
    if (layer->input_count > TR_MOST_STEP_OPERANDS || tr_attr_int(layer, "words")) return false;
    const tr_recipe *recipe = NULL;
    tr_status_free(tr_recipe_of(layer, &recipe));
    if (!recipe || tr_start_of_layer(recipe).x.input != 0 || tr_recipe_constant(layer->inputs[0]))
        return false;
    int reads = 0;
    bool convolves = false;
    for (const tr_recipe_step *step = recipe->steps; step < recipe->steps + recipe->step_count; step++) {
        convolves |= tr_part_of(step->kernel.node) == TR_PART_CONVOLUTION;
        for (int i = 0; i < step->kernel.node->input_count; i++) reads += step->operands[i].input == 0;
    }
    return convolves && reads == 1;
}

static bool is_gated(const tr_node *layer) {
    const tr_recipe *recipe = NULL;
    tr_status_free(tr_recipe_of(layer, &recipe));
    return recipe && tr_start_of_layer(recipe).is_gated;
}

static bool may_stack(const tr_fusion *fusion, tr_node *node) {
    if (!node || !is_layer(node) || !tr_is_fusible(fusion, node)) return false;
    const tr_shape *result = tr_infer_shape(fusion->inference, tr_out(node, 0));
    const bool is_narrow =
        result->rank == 4 && result->dims[2] >= 0 && result->dims[2] < TR_NARROWEST_STREAMED;
    return !is_narrow && (is_depthwise(node) || tr_attr_int(node, "form") == TR_FILTER_PANELS) &&
           tr_convolves_first_input(node);
}

static void make_stacks(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        tr_node *members[TR_MOST_STACKED];
        int count = 0;
        bool has_depthwise = false;
        for (tr_node *node = fusion->nodes[id]; count < TR_MOST_STACKED && may_stack(fusion, node);
             node = tr_next_in_line(fusion, node)) {
            if (count && (node->inputs[0].node != members[count - 1] || is_gated(node))) break;
            has_depthwise |= is_depthwise(node);
            members[count++] = node;
        }
        if (count > 1 && has_depthwise) tr_fuse(fusion, "_Stack", members, count, (tr_fused_extras){0});
    }
}

static bool is_depthwise_layer(const tr_node *node) {
    return is_layer(node) && is_depthwise(node);
}

tr_status *tr_stack_layers(tr_draft *draft) {
    return tr_run_fusion(draft, is_depthwise_layer, make_stacks);
}
