/* A recurrent loop multiplies one item of a list by the same weights in each iteration, and waits for the
 * weights to arrive each time. One product before the loop does all the items, and the layer picks its own.
 */
#include "graph/math/convolution.h"
#include "graph/ops/fused/layer.h"
#include "graph/ops/fused/recipe.h"
#include "graph/ops/roles.h"
#include "graph/passes/passes.h"

#include <string.h>

/* The node that gives a layer its rows, if it reads a list that the layer's loop does not change. */
static const tr_node *item_of(const tr_node *layer, const tr_recipe *recipe) {
    const tr_layer_start start = tr_start_of_layer(recipe);
    if (tr_part_of(recipe->steps[start.core].kernel.node) != TR_PART_PRODUCT || start.x.input < 0)
        return NULL;
    const tr_node *item = layer->inputs[start.x.input].node;
    const bool reads_outer_list = tr_role_of(item) == TR_ROLE_LIST_ITEM && item->frame == layer->frame &&
                                  tr_output_frame(item->inputs[0].node) != layer->frame;
    return reads_outer_list ? item : NULL;
}

static void replace(tr_draft *draft, tr_node *layer, tr_port products, tr_port index) {
    tr_port *inputs = tr_arena_array(&draft->scratch, (size_t)layer->input_count + 2, sizeof(tr_port));
    memcpy(inputs, layer->inputs, (size_t)layer->input_count * sizeof(tr_port));
    inputs[layer->input_count] = products;
    inputs[layer->input_count + 1] = index;
    tr_node *picker = tr_add_simple(draft, layer, NULL, "_ItemLayer", inputs, layer->input_count + 2,
                                    layer->attrs.items, layer->attrs.count);
    tr_add_controls(draft, picker, layer->controls, layer->control_count);
    picker->absorbed = layer->absorbed;
    tr_replace(draft, layer, picker);
}

static tr_status *multiply_ahead(tr_draft *draft, tr_node *layer) {
    const tr_recipe *recipe = NULL;
    TR_TRY(tr_recipe_of(layer, &recipe));
    const tr_node *item = item_of(layer, recipe);
    if (!item) return NULL;
    const tr_layer_start start = tr_start_of_layer(recipe);
    const tr_port operands[] = {item->inputs[0], layer->inputs[start.weights.input]};
    if (tr_role_of(operands[1].node) != TR_ROLE_PROLOGUE) return NULL; /* so they are outside all loops */
    tr_node *products = tr_add_simple(draft, recipe->steps[start.core].kernel.node, "ahead", "_ItemProducts",
                                      operands, 2, NULL, 0);
    products->frame = tr_output_frame(operands[0].node);
    replace(draft, layer, tr_out(products, 0), item->inputs[1]);
    return NULL;
}

tr_status *tr_multiply_ahead(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    for (int id = 0, count = draft->frame_count ? nodes->count : 0; id < count; id++) {
        tr_node *node = nodes->items[id];
        if (node->frame && tr_role_of(node) == TR_ROLE_LAYER && tr_attr_int(node, "form") == TR_FILTER_PANELS)
            TR_TRY(multiply_ahead(draft, node));
    }
    return tr_tidy_if_redirected(draft);
}
