#include "graph/ops/fused/recipe.h"

#include "graph/ops/fused/packed.h"
#include "graph/ops/lists/list.h"

static void clear_recipe(tr_object *object) {
    tr_arena_free(&((tr_recipe *)object)->arena);
}

const tr_class tr_recipe_class = {"recipe", sizeof(tr_recipe), clear_recipe};

tr_status *tr_recipe_of(const tr_node *node, const tr_recipe **out) {
    return tr_variant_in(tr_attr_tensor(node, "recipe"), &tr_recipe_class, out);
}

tr_status *tr_prepare_recipe(const tr_node *node, void *params) {
    return tr_recipe_of(node, params);
}

bool tr_recipe_step_shape(const tr_recipe_step *step, const tr_shape *const *in,
                          const tr_tensor *const *values, tr_shape *out) {
    const tr_node *node = step->kernel.node;
    out->rank = TR_UNKNOWN_SIZE;
    tr_status *status =
        node->op->shape(&(tr_shapes){node, step->kernel.params, node->input_count, 1, in, values, NULL, out});
    const bool fits = !status && tr_shape_is_known(out);
    tr_status_free(status);
    return fits;
}

/* A node that a layer replaced wants its weights plain. */
static tr_status *unpack_inputs(const tr_call *call, tr_tensor **in) {
    for (int i = 0; i < call->input_count; i++) {
        const tr_packed *packed = call->node->input_types[i] == TR_VARIANT ? NULL : tr_packed_in(in[i]);
        tr_tensor *plain = NULL;
        if (!packed) continue;
        TR_TRY(tr_unpack_weights(call->team, packed, &plain));
        tr_tensor_release(in[i]);
        in[i] = plain;
    }
    return NULL;
}

static tr_status *run_step(const tr_call *whole, const tr_recipe *recipe, int index, tr_tensor **results) {
    const tr_recipe_step *step = &recipe->steps[index];
    const tr_node *node = step->kernel.node;
    tr_tensor *in[TR_MOST_STEP_OPERANDS], *out[TR_MOST_STEP_OUTPUTS] = {0};
    tr_call call = {node, step->kernel.params, node->input_count,   node->output_count,           in,
                    out,  .spare = UINT32_MAX, .team = whole->team, .resources = whole->resources};
    /* Only a result that is read here for the last time ends up with one reference. */
    for (int i = 0; i < node->input_count; i++) {
        const tr_recipe_operand source = step->operands[i];
        in[i] = tr_tensor_retain(source.step >= 0 ? results[source.step] : tr_operand_value(whole, source));
    }
    for (int i = 0; i < node->input_count; i++) {
        const int source = step->operands[i].step;
        if (source >= 0 && recipe->steps[source].last_reader == index)
            tr_tensors_release(&results[source], 1);
    }
    tr_status *status = unpack_inputs(&call, in);
    if (!status) status = step->kernel.start(&call);
    if (!status && call.next) status = call.next(&call); /* its site is the whole's */
    tr_call_clear(&call);
    results[index] = out[0];
    tr_tensors_release(out + 1, node->output_count - 1);
    tr_tensors_release(in, node->input_count);
    return tr_node_blame(node, status);
}

tr_status *tr_follow_recipe(tr_call *call, const tr_recipe *recipe) {
    tr_tensor *results[TR_MOST_STEPS];
    tr_status *status = NULL;
    int done = 0;
    while (!status && done < recipe->step_count) status = run_step(call, recipe, done++, results);
    if (!status && call->output_count) call->out[0] = results[--done];
    tr_tensors_release(results, done);
    return status;
}
