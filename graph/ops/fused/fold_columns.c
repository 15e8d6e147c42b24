/* `_FoldColumns` makes one scale and one bias for each column, of a layer's steps that are the same in every
 * row. Where their operands are not as the pass expected it gives empty tensors and no failure, and the layer
 * follows its recipe. */
#include "graph/ops/fused/layer.h"

#include <math.h>

static tr_status *give_up(tr_call *call) {
    tr_tensors_release(call->out, call->output_count);
    for (int i = 0; i < call->output_count; i++) TR_TRY(tr_make_output(call, i, &TR_SHAPE(0)));
    return NULL;
}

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
        /* Spread over the parts of a sum, an infinite scale would give NaN. */
        if (!isfinite(at_column(call->out[0], column))) return give_up(call);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_FoldColumns",
     .inputs = "operands: N * float",
     .outputs = "scale: float; bias: float",
     .attrs = "N: int >= 1; parts: list(int); epsilons: list(float); columns: int >= 1",
     .run = fold_columns_run},
};
TR_REGISTER_OPS(ops);
