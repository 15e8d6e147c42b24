/* A layer's frozen operands, prepared once. Where they are not as the pass expected, these ops give empty
 * tensors and no failure: the layer then follows its recipe. */
#include "graph/math/vector.h"
#include "graph/ops/fused/layer.h"
#include "graph/ops/roles.h"

#include <math.h>

static tr_status *give_up(tr_call *call) {
    tr_tensors_release(call->out, call->output_count);
    for (int i = 0; i < call->output_count; i++) TR_TRY(tr_make_output(call, i, &TR_SHAPE(0)));
    return NULL;
}

/* ---- Steps that are the same in every row, as one scale and one bias for each column ---- */

static double at_column(const tr_tensor *operand, int64_t column) {
    return ((const float *)operand->data)[operand->count > column ? column : column % operand->count];
}

static void fold_column(const tr_call *call, const tr_attr *parts, const tr_attr *epsilons, int64_t column) {
    double scale = 1, bias = 0;
    tr_tensor *const *operands = call->in;
    for (int i = 0; i < parts->count; i++) {
        const double value = at_column(*operands++, column);
        if (parts->ints[i] == TR_PART_NORMALISE) {
            const double offset = at_column(*operands++, column), mean = at_column(*operands++, column);
            const double factor = value / sqrt(at_column(*operands++, column) + epsilons->floats[i]);
            scale *= factor;
            bias = (bias - mean) * factor + offset;
        } else if (parts->ints[i] == TR_PART_MULTIPLY) {
            scale *= value;
            bias *= value;
        } else {
            bias += parts->ints[i] == TR_PART_SUBTRACT ? -value : value;
        }
    }
    ((float *)call->out[0]->data)[column] = (float)scale;
    ((float *)call->out[1]->data)[column] = (float)bias;
}

static tr_status *fold_columns_run(tr_call *call) {
    const tr_attr *parts = tr_attr_list(call->node, "parts", TR_ATTR_INT);
    const tr_attr *epsilons = tr_attr_list(call->node, "epsilons", TR_ATTR_FLOAT);
    const int64_t columns = tr_attr_int(call->node, "columns");
    int64_t wanted = 0;
    for (int i = 0; i < parts->count; i++) wanted += parts->ints[i] == TR_PART_NORMALISE ? 4 : 1;
    if (wanted != call->input_count || epsilons->count != parts->count)
        return tr_invalid("its parts do not match its operands");
    for (int i = 0; i < call->input_count; i++)
        if (call->in[i]->count == 0 || columns % call->in[i]->count) return give_up(call);
    for (int i = 0; i < 2; i++) TR_TRY(tr_make_output(call, i, &TR_SHAPE(columns)));
    for (int64_t column = 0; column < columns; column++) {
        fold_column(call, parts, epsilons, column);
        /* Spread over the terms of a sum, an infinite scale would give NaN. */
        if (!isfinite(at_column(call->out[0], column))) return give_up(call);
    }
    return NULL;
}

/* ---- Weights, scaled and laid out for the tiles ---- */

typedef struct {
    const float *weights, *scale;
    float *scaled;
    int64_t columns;
} scaling;

static void scale_rows(void *context, int64_t begin, int64_t end) {
    const scaling *job = context;
    for (int64_t at = begin * job->columns; at < end * job->columns; at += job->columns)
        tr_binary_f32(TR_BINARY_MUL, TR_TWO_VECTORS, job->weights + at, job->scale, job->scaled + at,
                      job->columns);
}

/* As much of it as packing needs. To panels, all the depth is one tap. False if the form does not suit it. */
static bool outline_convolution(const tr_shape *filter, int64_t depth, int64_t columns, int64_t groups,
                                int64_t form, tr_convolution *out) {
    if (columns % groups || form > TR_FILTER_WINOGRAD_4) return false;
    *out = (tr_convolution){1, depth * groups, columns, groups, {TR_UNIT_AXIS, TR_UNIT_AXIS, TR_UNIT_AXIS}};
    if (form > TR_FILTER_PANELS && filter->rank >= 4) {
        out->axes[1].size = tr_size_at(filter, -4);
        out->axes[2].size = tr_size_at(filter, -3);
        out->in_channels = depth / tr_tap_count(out) * groups;
    }
    return tr_filter_depth(out) == depth && tr_form_suits(out, (tr_filter_form)form);
}

static tr_status *pack_filter_run(tr_call *call) {
    const tr_node *node = call->node;
    const tr_tensor *filter = call->in[0], *scale = call->input_count > 1 ? call->in[1] : NULL;
    const int64_t columns = tr_attr_int(node, "columns"), groups = tr_attr_int(node, "groups"),
                  form = tr_attr_int(node, "form");
    const int64_t depth = filter->count / columns;
    tr_convolution conv;
    if (!tr_shape_equal(&filter->shape, tr_attr_shape(node, "shape")) || depth == 0 ||
        !outline_convolution(&filter->shape, depth, columns, groups, form, &conv) ||
        (scale && scale->count != columns))
        return give_up(call);

    const bool transposed = tr_attr_bool(node, "transposed");
    /* A packed filter is scaled where it lies, which spares a copy. */
    const bool scales_first = scale && form == TR_FILTER_PLAIN;
    if (transposed || scales_first) {
        tr_tensor *copy = NULL;
        TR_TRY(tr_temporary(call, TR_FLOAT, &filter->shape, &copy));
        if (transposed) tr_transpose_32(filter->data, depth, copy->data, columns, columns, depth);
        if (scales_first)
            tr_parallel_for(call->team, depth, columns, scale_rows,
                            &(scaling){(transposed ? copy : filter)->data, scale->data, copy->data, columns});
        filter = copy;
    }
    if (form == TR_FILTER_PLAIN) {
        call->out[0] = tr_tensor_retain(filter);
        return NULL;
    }
    return tr_pack_filter(call->team, &conv, filter->data, scale ? scale->data : NULL, (tr_filter_form)form,
                          &call->out[0]);
}

static const tr_op ops[] = {
    {.name = "_FoldColumns",
     .inputs = "operands: N * float",
     .outputs = "scale: float; bias: float",
     .attrs = "N: int >= 1; parts: list(int); epsilons: list(float); columns: int >= 1",
     .run = fold_columns_run},
    {.name = "_PackFilter",
     .inputs = "filter: float; scale: N * float",
     .outputs = "packed: float",
     .attrs =
         "N: int >= 0; shape: shape; transposed: bool; columns: int >= 1; groups: int >= 1; form: int >= 0",
     .run = pack_filter_run,
     .role = TR_ROLE_PACK},
};
TR_REGISTER_OPS(ops);
