/* `_Join` is a concatenation along the last axis and the finish of a layer. Each piece goes straight to its
 * place in the finished result, so the concatenation itself is never made. */
#include "graph/math/isa.h"
#include "graph/ops/fused/finishing.h"
#include "graph/ops/roles.h"

enum {
    BAND_FLOATS = 4096 /* of the result, which stay cached while each piece fills its columns */
};

static tr_status *join_prepare(const tr_node *node, void *params) {
    return tr_finishing_of(node, 0, params);
}

typedef struct {
    const tr_tensor *operands[TR_MOST_STEP_OPERANDS]; /* the pieces, and then the axis */
    int piece_count;
    tr_finished result;
    int64_t rows, band_rows;
    float *out;
} joining;

static bool lay_out(const tr_call *call, joining *self) {
    const tr_finishing *finishing = call->params;
    const tr_recipe_step *step = finishing->recipe->steps;
    const tr_shape *shapes[TR_MOST_STEP_OPERANDS];
    self->piece_count = step->kernel.node->input_count - 1;
    for (int i = 0; i <= self->piece_count; i++) {
        self->operands[i] = tr_operand_value(call, step->operands[i]);
        shapes[i] = &self->operands[i]->shape;
    }
    tr_shape *shape = &self->result.shape;
    if (!tr_recipe_step_shape(step, shapes, self->operands, shape)) return false;
    const int64_t axis = tr_int_at(self->operands[self->piece_count], 0);
    self->result.columns = tr_size_at(shape, -1);
    return (axis == -1 || axis == shape->rank - 1) && tr_lay_out_finish(call, finishing, 1, &self->result);
}

static void join_bands(void *context, int64_t begin, int64_t end) {
    const joining *self = context;
    const int64_t columns = self->result.columns;
    for (int64_t row = begin * self->band_rows; row < end * self->band_rows; row += self->band_rows) {
        const int64_t rows = tr_min(self->band_rows, self->rows - row);
        int64_t column = 0;
        for (int i = 0; i < self->piece_count; i++) {
            const int64_t width = tr_size_at(&self->operands[i]->shape, -1), at = row * columns + column;
            const tr_finish finish = tr_finish_at(self->result.finish, at, column);
            tr_isa_in_use->product->finish(&finish, tr_tensor_at(self->operands[i], row * width),
                                           self->out + at, columns, rows, width);
            column += width;
        }
        tr_apply_gate(&self->result.finish, self->out + row * columns, columns, rows, columns);
    }
}

static tr_status *join_run(tr_call *call) {
    joining self;
    if (!lay_out(call, &self)) return tr_follow_recipe(call, ((const tr_finishing *)call->params)->recipe);
    TR_TRY(tr_make_output(call, 0, &self.result.shape));
    self.out = call->out[0]->data;
    self.rows = self.result.count / self.result.columns;
    self.band_rows = tr_ceil_div(BAND_FLOATS, self.result.columns);
    tr_parallel_for(call->team, tr_ceil_div(self.rows, self.band_rows),
                    self.band_rows * self.result.columns / 2, join_bands, &self);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_Join",
     .inputs = TR_FINISHING_INPUTS,
     .outputs = "output: Tout",
     .attrs = TR_FINISHING_ATTRS,
     .params_size = sizeof(tr_finishing),
     .prepare = join_prepare,
     .run = join_run,
     .role = TR_ROLE_JOIN},
};
TR_REGISTER_OPS(ops);
