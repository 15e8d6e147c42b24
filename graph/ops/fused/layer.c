#include "graph/ops/fused/layer.h"

#include "base/convert.h"
#include "graph/math/prefetch.h"
#include "graph/math/words.h"
#include "graph/ops/control/prologue.h"
#include "graph/ops/fused/finishing.h"
#include "graph/ops/fused/packed.h"
#include "graph/ops/roles.h"

enum {
    OF_AN_ITEM = 1
};

typedef struct {
    tr_finishing finishing;
    tr_layer_start start;
    const tr_shape *packed_shape; /* of the weights as the core sees them, if they are as expected */
    int products;                 /* an input, or -1 */
    tr_conv_attrs conv;
    int depth_axes;
    bool transposed, rows_are_transposed, is_matmul;
} layer;

static tr_status *layer_prepare(const tr_node *node, void *params) {
    layer *self = params;
    const bool is_of_item = node->op->variant == OF_AN_ITEM;
    TR_TRY(tr_finishing_of(node, is_of_item ? 2 : 0, &self->finishing));
    const tr_recipe_step *steps = self->finishing.recipe->steps;
    self->start = tr_start_of_layer(self->finishing.recipe);
    self->packed_shape = tr_attr_shape(node, "weights_shape");
    self->products = is_of_item ? node->input_count - 2 : -1;

    const tr_node *core = steps[self->start.core].kernel.node;
    if (self->finishing.parts[self->start.core] == TR_PART_CONVOLUTION)
        return tr_layer_conv_attrs(core, self->start.pads ? steps[0].operands[1].constant : NULL, &self->conv)
                   ? NULL
                   : tr_invalid("its convolution is ill formed");
    self->depth_axes = tr_depth_axes(core);
    self->transposed = tr_weights_are_transposed(core);
    self->rows_are_transposed = tr_attr_bool(core, "transpose_a");
    self->is_matmul = tr_role_of(core) == TR_ROLE_MATRIX_PRODUCT;
    return NULL;
}

/* One run, as far as its shapes have been checked. */
typedef struct {
    const tr_tensor *x, *weights;  /* the latter as the tiles read them */
    const tr_tensor *channel_gate; /* or NULL */
    const tr_packing *packing;     /* or NULL */
    const tr_shape *weights_shape;
    tr_convolution conv;
    int64_t depth;
    tr_finished result;
} layout;

static bool lay_out_product(const layer *self, layout *run) {
    const tr_shape *x = &run->x->shape, *weights = run->weights_shape;
    const tr_recipe_step *step = &self->finishing.recipe->steps[self->start.core];
    if (self->is_matmul) {
        if (x->rank != 2 || weights->rank != 2 ||
            x->dims[!self->rows_are_transposed] != weights->dims[self->transposed])
            return false;
        run->depth = x->dims[!self->rows_are_transposed];
        run->result.shape.rank = 2;
        run->result.shape.dims[0] = x->dims[self->rows_are_transposed];
        run->result.shape.dims[1] = run->result.columns = weights->dims[!self->transposed];
        return true;
    }
    if (!tr_recipe_step_shape(step, (const tr_shape *[]){x, weights}, (const tr_tensor *[2]){0},
                              &run->result.shape))
        return false;
    run->result.columns = tr_product_columns(step->kernel.node, weights, self->depth_axes, self->transposed);
    run->depth = run->result.columns ? tr_shape_count(weights) / run->result.columns : 0;
    return run->result.columns > 0;
}

/* The pass chose its form for the likely shapes, which a feed need not have. */
static bool suits_packed_filter(const tr_packing *packing, const tr_convolution *conv) {
    return conv->groups == packing->groups && tr_form_suits(conv, packing->form) &&
           (!packing->words || tr_is_pointwise(conv));
}

static bool lay_out_convolution(const layer *self, layout *run) {
    tr_status *status =
        tr_conv_geometry(&self->conv, &run->x->shape, run->weights_shape, &run->conv, &run->result.shape);
    const bool fits = !status && (!run->packing || suits_packed_filter(run->packing, &run->conv));
    tr_status_free(status);
    run->result.columns = fits ? run->conv.out_channels : 0;
    run->depth = fits ? run->conv.in_channels : 0;
    return fits;
}

/* False if they are empty, or could not be packed and must be seen otherwise than they are. */
static bool find_weights(const layer *self, const tr_tensor *operand, layout *run) {
    const tr_packed *packed = tr_packed_in(operand);
    if (packed && !packed->words) {
        if (self->start.views || packed->dtype != TR_FLOAT) return false;
        operand = packed->plain;
        packed = NULL;
    }
    run->weights = packed ? packed->words : operand;
    run->packing = packed ? &packed->packing : NULL;
    run->weights_shape = packed ? self->packed_shape : &operand->shape;
    return run->weights->count > 0;
}

/* The gate has a factor for each channel of each image, and the filter has one tap. */
static bool can_gate_filter(const layout *run) {
    const tr_convolution *conv = &run->conv;
    return run->packing && run->packing->form == TR_FILTER_PANELS && conv->groups == 1 &&
           tr_tap_count(conv) == 1 &&
           tr_shape_equal(&run->channel_gate->shape, &TR_SHAPE(conv->batch, 1, 1, conv->in_channels)) &&
           run->x->shape.rank == 4;
}

static bool lay_out(const tr_call *call, layout *run) {
    const layer *self = call->params;
    run->x = tr_operand_value(call, self->start.x);
    run->channel_gate =
        self->start.is_gated ? tr_operand_value(call, self->finishing.recipe->steps->operands[1]) : NULL;
    return run->x->count > 0 && find_weights(self, tr_operand_value(call, self->start.weights), run) &&
           (self->depth_axes ? lay_out_product : lay_out_convolution)(self, run) &&
           (!run->channel_gate || can_gate_filter(run)) &&
           tr_lay_out_finish(call, &self->finishing, self->start.core + 1, &run->result);
}

static bool may_overwrite_addend(const tr_call *call, const layout *run) {
    if (run->result.addend < 0 || !tr_may_overwrite(call, run->result.addend)) return false;
    const tr_tensor *addend = call->in[run->result.addend];
    return addend != run->x && addend != run->channel_gate && addend != run->weights &&
           addend->data != run->result.finish.bias && tr_shape_equal(&addend->shape, &run->result.shape);
}

/* The sums that `_ItemProducts` has made for this run, or NULL. */
static const float *ready_sums(const tr_call *call, const layout *run) {
    const layer *self = call->params;
    if (self->products < 0) return NULL;
    const tr_tensor *products = call->in[self->products], *place = call->in[self->products + 1];
    if (products->count == 0 || place->count != 1) return NULL;
    const int64_t index = tr_int_at(place, 0), items = products->shape.dims[0];
    const bool fits = index >= 0 && index < items && products->count == items * run->result.count;
    return fits ? (const float *)products->data + index * run->result.count : NULL;
}

static bool has_words(const layout *run) {
    return run->packing && run->packing->words;
}

static tr_stacked as_stacked(const layout *run) {
    return (tr_stacked){run->conv, run->weights->data, run->packing ? run->packing->form : TR_FILTER_PLAIN,
                        run->result.finish, run->channel_gate ? run->channel_gate->data : NULL};
}

static tr_status *multiply(tr_call *call, const layout *run) {
    const layer *self = call->params;
    tr_tensor *out = call->out[0], *sums = out;
    if (tr_dtype_size(out->dtype) < sizeof(float))
        TR_TRY(tr_temporary(call, out->dtype == TR_BFLOAT16 ? TR_FLOAT : TR_INT32, &out->shape, &sums));
    const tr_product product = {.rows = run->result.count / run->result.columns,
                                .columns = run->result.columns,
                                .depth = run->depth,
                                .a = run->x->data,
                                .a_stride = self->rows_are_transposed ? 1 : run->depth,
                                .a_step = self->rows_are_transposed ? run->x->shape.dims[1] : 1,
                                .b = run->weights->data,
                                .b_stride = self->transposed ? run->depth : 1,
                                .b_step = self->transposed ? 1 : run->result.columns,
                                .c = sums->data,
                                .c_stride = run->result.columns,
                                .packed = run->packing != NULL,
                                .finish = run->result.finish};
    if (!has_words(run)) return tr_multiply_f32(call->team, &product);
    TR_TRY(tr_multiply_words(call->team, run->packing->words, run->x->dtype, &product));
    if (sums != out) tr_convert(out->dtype, out->data, sums->dtype, sums->data, out->count);
    return NULL;
}

static tr_status *layer_run(tr_call *call) {
    const layer *self = call->params;
    TR_TRY(tr_check_hoisted_inputs(call));
    layout run;
    if (!lay_out(call, &run)) return tr_follow_recipe(call, self->finishing.recipe);
    if (may_overwrite_addend(call, &run))
        call->out[0] = tr_tensor_retain(call->in[run.result.addend]);
    else
        TR_TRY(tr_make_output(call, 0, &run.result.shape));

    const float *sums = ready_sums(call, &run);
    if (sums) {
        /* The next item's, which another core may have made. */
        for (int64_t at = run.result.count; at < 2 * run.result.count; at += 16)
            tr_prefetch(sums, at * (int64_t)sizeof(float));
        tr_finish_sums(&run.result.finish, sums, call->out[0]->data, run.result.count, run.result.columns);
        return NULL;
    }
    if (self->depth_axes || has_words(&run)) return multiply(call, &run);
    const tr_stacked alone = as_stacked(&run);
    return tr_convolve_stack(call->team, &alone, 1, run.x->data, call->out[0]->data);
}

bool tr_describe_layer_step(const tr_call *whole, const tr_recipe_step *step, tr_shape *shape,
                            tr_stacked *out) {
    const tr_node *node = step->kernel.node;
    const tr_tensor unmade = {.dtype = TR_FLOAT, .shape = *shape, .count = tr_shape_count(shape)};
    const tr_tensor *in[TR_MOST_STEP_OPERANDS];
    for (int i = 0; i < node->input_count; i++)
        in[i] = step->operands[i].step >= 0 ? &unmade : tr_operand_value(whole, step->operands[i]);
    const tr_call call = {node, step->kernel.params, node->input_count, 1, (tr_tensor *const *)in};
    layout run;
    if (((const layer *)call.params)->depth_axes || !lay_out(&call, &run) || has_words(&run)) return false;
    *out = as_stacked(&run);
    *shape = run.result.shape;
    return true;
}

/* The form, words, groups and columns are for later passes. */
#define LAYER_ATTRS                                                                                          \
    TR_FINISHING_ATTRS "; weights_shape: shape; form: int; words: int; groups: int; columns: int"

static const tr_op ops[] = {
    {.name = "_Layer",
     .inputs = TR_FINISHING_INPUTS,
     .outputs = "output: Tout",
     .attrs = LAYER_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(layer),
     .prepare = layer_prepare,
     .run = layer_run,
     .role = TR_ROLE_LAYER},
    {.name = "_ItemLayer",
     .inputs = TR_FINISHING_INPUTS "; products: float; index: int32",
     .outputs = "output: Tout",
     .attrs = LAYER_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(layer),
     .prepare = layer_prepare,
     .run = layer_run,
     .variant = OF_AN_ITEM},
};
TR_REGISTER_OPS(ops);
