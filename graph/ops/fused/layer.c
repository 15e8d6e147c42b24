#include "graph/ops/fused/layer.h"

#include "base/convert.h"
#include "graph/math/prefetch.h"
#include "graph/math/words.h"
#include "graph/ops/control/prologue.h"
#include "graph/ops/fused/packed.h"
#include "graph/ops/fused/recipe.h"
#include "graph/ops/roles.h"

#include <math.h>

enum {
    OF_AN_ITEM = 1
};

typedef struct {
    const tr_recipe *recipe;
    tr_layer_part parts[TR_MOST_LAYER_STEPS];
    tr_layer_start start;
    const tr_shape *packed_shape; /* of the weights as the core sees them, if they are as expected */
    int64_t folded;               /* bit i: the scale and the bias have done step i */
    int scale, bias, products;    /* inputs, or -1 */
    tr_conv_attrs conv;
    int depth_axes;
    bool transposed, is_matmul;
} layer;

static tr_status *layer_prepare(const tr_node *node, void *params) {
    layer *self = params;
    TR_TRY(tr_recipe_of(node, &self->recipe));
    const tr_recipe_step *steps = self->recipe->steps;
    for (int i = 0; i < self->recipe->step_count; i++) self->parts[i] = tr_part_of(steps[i].kernel.node);
    self->start = tr_start_of_layer(self->recipe);
    self->packed_shape = tr_attr_shape(node, "weights_shape");
    self->folded = tr_attr_int(node, "folded");
    const int64_t folds = tr_attr_int(node, "folds");
    const int last = node->input_count - (node->op->variant == OF_AN_ITEM ? 3 : 1);
    self->bias = folds ? last : -1;
    self->scale = folds > 1 ? last - 1 : -1;
    self->products = node->op->variant == OF_AN_ITEM ? last + 1 : -1;

    const tr_node *core = steps[self->start.core].kernel.node;
    if (self->parts[self->start.core] == TR_PART_CONVOLUTION)
        return tr_layer_conv_attrs(core, self->start.pads ? steps[0].operands[1].constant : NULL, &self->conv)
                   ? NULL
                   : tr_invalid("its convolution is ill formed");
    self->depth_axes = tr_depth_axes(core);
    self->transposed = tr_weights_are_transposed(core);
    self->is_matmul = tr_role_of(core) == TR_ROLE_MATRIX_PRODUCT;
    return NULL;
}

/* One run, as far as its shapes have been checked. */
typedef struct {
    const tr_tensor *x, *weights; /* the latter as the tiles read them */
    const tr_packing *packing;    /* or NULL */
    const tr_shape *weights_shape;
    tr_convolution conv;
    int64_t depth, columns, count;
    tr_shape shape;
    tr_finish finish;
    int addend; /* an input, or -1 */
} layout;

static bool lay_out_product(const layer *self, layout *run) {
    const tr_shape *x = &run->x->shape, *weights = run->weights_shape;
    const tr_recipe_step *step = &self->recipe->steps[self->start.core];
    if (self->is_matmul) {
        if (x->rank != 2 || weights->rank != 2 || x->dims[1] != weights->dims[self->transposed]) return false;
        run->depth = x->dims[1];
        run->shape.rank = 2;
        run->shape.dims[0] = x->dims[0];
        run->shape.dims[1] = run->columns = weights->dims[!self->transposed];
        return true;
    }
    if (!tr_recipe_step_shape(step, (const tr_shape *[]){x, weights}, (const tr_tensor *[2]){0}, &run->shape))
        return false;
    run->columns = tr_product_columns(step->kernel.node, weights, self->depth_axes, self->transposed);
    run->depth = run->columns ? tr_shape_count(weights) / run->columns : 0;
    return run->columns > 0;
}

/* The pass chose its form for the likely shapes, which a feed need not have. */
static bool suits_packed_filter(const tr_packing *packing, const tr_convolution *conv) {
    return conv->groups == packing->groups && tr_form_suits(conv, packing->form);
}

static bool lay_out_convolution(const layer *self, layout *run) {
    tr_status *status =
        tr_conv_geometry(&self->conv, &run->x->shape, run->weights_shape, &run->conv, &run->shape);
    const bool fits = !status && (!run->packing || suits_packed_filter(run->packing, &run->conv));
    tr_status_free(status);
    run->columns = fits ? run->conv.out_channels : 0;
    return fits;
}

static bool reshape(const tr_call *call, const tr_recipe_step *step, layout *run) {
    const tr_shape before = run->shape;
    const tr_tensor *sizes =
        step->kernel.node->input_count > 1 ? tr_operand_value(call, step->operands[1]) : NULL;
    return tr_recipe_step_shape(step, (const tr_shape *[]){&before, sizes ? &sizes->shape : NULL},
                                (const tr_tensor *[]){NULL, sizes}, &run->shape);
}

static bool operand_fits(tr_layer_part part, const tr_shape *operand, const tr_shape *shape) {
    if (part != TR_PART_BIAS && part != TR_PART_NORMALISE) return tr_is_suffix(operand, shape);
    return (part == TR_PART_BIAS ? shape->rank >= 2 : shape->rank == 4) && operand->rank == 1 &&
           operand->dims[0] == shape->dims[shape->rank - 1];
}

/* Gives an operand that is added in each run to the tiles, if they have a place left for it. */
static bool add_later(const tr_tensor *operand, int input, layout *run) {
    if (operand->count == run->count && !run->finish.addend) {
        run->finish.addend = operand->data;
        run->addend = input;
        return true;
    }
    if (operand->count != run->columns || run->finish.bias) return false;
    run->finish.bias = operand->data;
    return true;
}

static bool lay_out_step(const tr_call *call, int index, layout *run) {
    const layer *self = call->params;
    const tr_recipe_step *step = &self->recipe->steps[index];
    const tr_layer_part part = self->parts[index];
    if (part == TR_PART_RESHAPE) return reshape(call, step, run);
    if (part == TR_PART_GATE) run->finish.gate = step->kernel.params;
    if (part == TR_PART_RELU || part == TR_PART_RELU6) {
        run->finish.clamps = true;
        run->finish.high = part == TR_PART_RELU ? INFINITY : 6;
    }
    for (int i = 0; i < step->kernel.node->input_count; i++) {
        const tr_tensor *operand = tr_operand_value(call, step->operands[i]);
        if (!operand) continue;
        if (!operand_fits(part, &operand->shape, &run->shape)) return false;
        if (!(self->folded >> index & 1) && !add_later(operand, step->operands[i].input, run)) return false;
    }
    return true;
}

/* False if they could not be packed, or are empty. */
static bool find_weights(const layer *self, const tr_tensor *operand, layout *run) {
    const tr_packed *packed = tr_packed_in(operand);
    run->weights = packed ? packed->words : operand;
    run->packing = packed ? &packed->packing : NULL;
    run->weights_shape = packed ? self->packed_shape : &operand->shape;
    return run->weights && run->weights->count > 0;
}

static bool lay_out(const tr_call *call, layout *run) {
    const layer *self = call->params;
    run->x = tr_operand_value(call, self->start.x);
    run->finish = (tr_finish){.scale = self->scale >= 0 ? call->in[self->scale]->data : NULL,
                              .bias = self->bias >= 0 ? call->in[self->bias]->data : NULL};
    run->addend = -1;
    if (run->x->count == 0 || !find_weights(self, tr_operand_value(call, self->start.weights), run))
        return false;
    if (!(self->depth_axes ? lay_out_product : lay_out_convolution)(self, run)) return false;
    /* What could not be folded is empty. */
    if (self->bias >= 0 && call->in[self->bias]->count != run->columns) return false;
    run->count = tr_shape_count(&run->shape);
    for (int i = self->start.core + 1; run->count > 0 && i < self->recipe->step_count; i++)
        if (!lay_out_step(call, i, run)) return false;
    return run->count > 0;
}

static bool may_overwrite_addend(const tr_call *call, const layout *run) {
    if (run->addend < 0 || !tr_may_overwrite(call, run->addend)) return false;
    const tr_tensor *addend = call->in[run->addend];
    return addend != run->x && addend != run->weights && addend->data != run->finish.bias &&
           tr_shape_equal(&addend->shape, &run->shape);
}

/* The sums that `_ItemProducts` has made for this run, or NULL. */
static const float *ready_sums(const tr_call *call, const layout *run) {
    const layer *self = call->params;
    if (self->products < 0) return NULL;
    const tr_tensor *products = call->in[self->products], *place = call->in[self->products + 1];
    if (products->count == 0 || place->count != 1) return NULL;
    const int64_t index = tr_int_at(place, 0), items = products->shape.dims[0];
    const bool fits = index >= 0 && index < items && products->count == items * run->count;
    return fits ? (const float *)products->data + index * run->count : NULL;
}

static tr_filter_form form_of(const layout *run) {
    return run->packing ? run->packing->form : TR_FILTER_PLAIN;
}

static tr_status *multiply(tr_call *call, const layout *run) {
    const layer *self = call->params;
    tr_tensor *out = call->out[0], *sums = out;
    if (tr_dtype_size(out->dtype) < sizeof(float))
        TR_TRY(tr_temporary(call, out->dtype == TR_BFLOAT16 ? TR_FLOAT : TR_INT32, &out->shape, &sums));
    const tr_product product = {.rows = run->count / run->columns,
                                .columns = run->columns,
                                .depth = run->depth,
                                .a = run->x->data,
                                .a_stride = run->depth,
                                .a_step = 1,
                                .b = run->weights->data,
                                .b_stride = self->transposed ? run->depth : 1,
                                .b_step = self->transposed ? 1 : run->columns,
                                .c = sums->data,
                                .c_stride = run->columns,
                                .packed = run->packing != NULL,
                                .finish = run->finish};
    if (!run->packing || !run->packing->words) return tr_multiply_f32(call->team, &product);
    TR_TRY(tr_multiply_words(call->team, run->packing->words, run->x->dtype, &product));
    if (sums != out) tr_convert(out->dtype, out->data, sums->dtype, sums->data, out->count);
    return NULL;
}

static tr_status *layer_run(tr_call *call) {
    const layer *self = call->params;
    TR_TRY(tr_check_hoisted_inputs(call));
    layout run;
    if (!lay_out(call, &run)) return tr_follow_recipe(call, self->recipe);
    if (may_overwrite_addend(call, &run))
        call->out[0] = tr_tensor_retain(call->in[run.addend]);
    else
        TR_TRY(tr_make_output(call, 0, &run.shape));

    const float *sums = ready_sums(call, &run);
    if (sums) {
        /* The next item's, which another core may have made. */
        for (int64_t at = run.count; at < 2 * run.count; at += 16)
            tr_prefetch(sums, at * (int64_t)sizeof(float));
        tr_finish_sums(&run.finish, sums, call->out[0]->data, run.count, run.columns);
        return NULL;
    }
    if (self->depth_axes) return multiply(call, &run);
    return tr_convolve_f32(call->team, &run.conv, run.x->data, run.weights->data, form_of(&run),
                           call->out[0]->data, &run.finish);
}

bool tr_layer_as_stacked(const tr_call *call, tr_stacked *out, tr_shape *shape) {
    const layer *self = call->params;
    layout run;
    if (self->depth_axes || !lay_out(call, &run)) return false;
    *out = (tr_stacked){run.conv, run.weights->data, form_of(&run), run.finish};
    *shape = run.shape;
    return true;
}

/* The folds are nothing, a bias, or a scale and a bias. The form, groups and columns are for later passes. */
#define LAYER_INPUTS TR_RECIPE_INPUTS "; folded_columns: folds * float"
#define LAYER_ATTRS                                                                                          \
    TR_RECIPE_ATTRS "; Tout: type; weights_shape: shape; folds: int >= 0; folded: int; form: int; groups: "  \
                    "int; columns: int"

static const tr_op ops[] = {
    {.name = "_Layer",
     .inputs = LAYER_INPUTS,
     .outputs = "output: Tout",
     .attrs = LAYER_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(layer),
     .prepare = layer_prepare,
     .run = layer_run,
     .role = TR_ROLE_LAYER},
    {.name = "_ItemLayer",
     .inputs = LAYER_INPUTS "; products: float; index: int32",
     .outputs = "output: Tout",
     .attrs = LAYER_ATTRS,
     .flags = TR_OP_MULTIPLIES,
     .params_size = sizeof(layer),
     .prepare = layer_prepare,
     .run = layer_run,
     .variant = OF_AN_ITEM},
};
TR_REGISTER_OPS(ops);
