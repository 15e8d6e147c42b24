/* `_Branches`: its recipe is some convolutional `_Layer` nodes and, last, their concatenation along the
 * channels. Each layer writes its own channels of the result. Only the other pieces are copied. */
#include "graph/ops/array/region.h"
#include "graph/ops/control/prologue.h"
#include "graph/ops/fused/layer.h"

typedef struct {
    const tr_tensor *source; /* the layer's image, or else the piece itself */
    bool is_layer;
    tr_stacked layer;
    tr_shape shape;
    int64_t first_channel;
} branch;

typedef struct {
    int count;
    branch branches[TR_MOST_STEP_OPERANDS];
} layout;

static bool lay_out_branch(const tr_call *call, const tr_recipe *recipe, tr_recipe_operand piece,
                           branch *out) {
    out->is_layer = piece.step >= 0;
    out->source = tr_operand_value(call, out->is_layer ? recipe->steps[piece.step].operands[0] : piece);
    out->shape = out->source->shape;
    if (!out->is_layer) return true;
    return tr_describe_layer_step(call, &recipe->steps[piece.step], &out->shape, &out->layer) &&
           tr_size_at(&out->shape, -1) == out->layer.conv.out_channels &&
           tr_can_space_pixels(out->layer.form) && !out->layer.finish.addend && !out->layer.channel_gate;
}

static bool lay_out(const tr_call *call, const tr_recipe *recipe, layout *run, tr_shape *shape) {
    const tr_recipe_step *last = &recipe->steps[recipe->step_count - 1];
    const tr_shape *shapes[TR_MOST_STEP_OPERANDS];
    const tr_tensor *values[TR_MOST_STEP_OPERANDS] = {0};
    run->count = last->kernel.node->input_count - 1;
    for (int i = 0; i < run->count; i++) {
        branch *each = &run->branches[i];
        if (!lay_out_branch(call, recipe, last->operands[i], each)) return false;
        each->first_channel = i ? each[-1].first_channel + tr_size_at(&each[-1].shape, -1) : 0;
        shapes[i] = &each->shape;
    }
    const tr_tensor *axis = values[run->count] = tr_operand_value(call, last->operands[run->count]);
    shapes[run->count] = &axis->shape;
    return tr_recipe_step_shape(last, shapes, values, shape) &&
           (tr_int_at(axis, 0) == -1 || tr_int_at(axis, 0) == shape->rank - 1);
}

static tr_status *fill_channels(tr_team team, const layout *run, tr_tensor *out) {
    const int64_t channels = tr_size_at(&out->shape, -1);
    for (const branch *each = run->branches; each < run->branches + run->count; each++) {
        float *place = tr_tensor_at(out, each->first_channel);
        const int64_t width = tr_size_at(&each->shape, -1);
        if (!each->is_layer) {
            tr_copy_rows(team, TR_FLOAT, place, channels, each->source->data, width, out->count / channels,
                         width);
            continue;
        }
        tr_stacked layer = each->layer;
        layer.conv.output_gap = channels - width;
        TR_TRY(tr_convolve_f32(team, &layer.conv, each->source->data, layer.filter, layer.form, place,
                               &layer.finish));
    }
    return NULL;
}

static tr_status *branches_run(tr_call *call) {
    const tr_recipe *recipe = tr_prepared_recipe(call);
    TR_TRY(tr_check_hoisted_inputs(call));
    layout run;
    tr_shape shape;
    if (!lay_out(call, recipe, &run, &shape)) return tr_follow_recipe(call, recipe);
    TR_TRY(tr_make_output(call, 0, &shape));
    return fill_channels(call->team, &run, call->out[0]);
}

static const tr_op ops[] = {
    {.name = "_Branches",
     .inputs = TR_RECIPE_INPUTS,
     .outputs = "output: float",
     .attrs = TR_RECIPE_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     TR_PREPARES_RECIPE,
     .run = branches_run},
};
TR_REGISTER_OPS(ops);
