/* Trimming the segments of each row to a budget, which is dealt out to them in turn. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/tokens.h"

typedef struct {
    int count;                                /* of segments */
    tr_tensor *const *values, *const *splits; /* of each */
    int64_t rows;
    int64_t *kept; /* [rows, count] */
} segments;

static int64_t length_at(const segments *self, int segment, int64_t row) {
    return tr_int_at(self->splits[segment], row + 1) - tr_int_at(self->splits[segment], row);
}

static int64_t total_under(const int64_t *lengths, int count, int64_t cap) {
    int64_t total = 0;
    for (int i = 0; i < count; i++) total += tr_min(lengths[i], cap);
    return total;
}

/* Finds how many whole rounds the budget allows, and deals out the rest from the first segment on. */
static void deal(int64_t *lengths, int count, int64_t budget) {
    if (total_under(lengths, count, budget + 1) <= budget) return;
    int64_t rounds = 0;
    for (int64_t too_many = budget + 1; rounds + 1 < too_many;) {
        const int64_t middle = (rounds + too_many) / 2;
        *(total_under(lengths, count, middle) <= budget ? &rounds : &too_many) = middle;
    }
    budget -= total_under(lengths, count, rounds);
    for (int i = 0; i < count; i++)
        if (lengths[i] > rounds) lengths[i] = rounds + (budget-- > 0);
}

static tr_status *measure(tr_call *call, segments *self) {
    const int count = call->input_count / 2;
    *self = (segments){count, call->in + 1, call->in + 1 + count, call->in[1 + count]->count - 1};
    TR_TRY(tr_expect_one_value(&call->in[0]->shape, "max_sequence_length"));
    for (int i = 0; i < count; i++) {
        TR_TRY(tr_check_splits(self->splits[i], self->values[i]->count));
        if (self->splits[i]->count - 1 != self->rows)
            return tr_invalid("all segments must have as many rows");
    }
    TR_TRY(tr_scratch(call, self->rows * count, sizeof *self->kept, &self->kept));
    for (int64_t row = 0; row < self->rows; row++) {
        for (int i = 0; i < count; i++) self->kept[row * count + i] = length_at(self, i, row);
        deal(self->kept + row * count, count, tr_max(tr_int_at(call->in[0], 0), 0));
    }
    return NULL;
}

static tr_status *masks_run(tr_call *call) {
    segments self;
    TR_TRY(measure(call, &self));
    for (int i = 0; i < self.count; i++) {
        TR_TRY(tr_tensor_zeros(TR_BOOL, &TR_SHAPE(self.values[i]->count), &call->out[i]));
        for (int64_t row = 0; row < self.rows; row++)
            memset(tr_tensor_at(call->out[i], tr_int_at(self.splits[i], row)), true,
                   (size_t)self.kept[row * self.count + i]);
    }
    return NULL;
}

static tr_status *trim_run(tr_call *call) {
    segments self;
    TR_TRY(measure(call, &self));
    for (int i = 0; i < self.count; i++) {
        TR_TRY(tr_make_output(call, self.count + i, &TR_SHAPE(self.rows + 1)));
        tr_tensor *splits = call->out[self.count + i];
        int64_t total = 0;
        tr_set_index(splits, 0, 0);
        for (int64_t row = 0; row < self.rows; row++)
            tr_set_index(splits, row + 1, total += self.kept[row * self.count + i]);
        TR_TRY(tr_make_output(call, i, &TR_SHAPE(total)));
        for (int64_t row = 0; row < self.rows; row++)
            tr_copy_elements(call->out[i]->dtype, tr_tensor_at(call->out[i], tr_int_at(splits, row)),
                             tr_tensor_at(self.values[i], tr_int_at(self.splits[i], row)),
                             self.kept[row * self.count + i]);
    }
    return NULL;
}

#define TRIM_OP                                                                                              \
    .inputs = "max_sequence_length: int32; input_values: N * T; input_row_splits: N * Tsplits",              \
    .attrs = "N: int >= 1; T: type; Tsplits: {int32, int64}", TR_MAKES_TOKENS, .shape = tr_shape_of_vectors

static const tr_op ops[] = {
    {.name = "TFText>RoundRobinGenerateMasks", .outputs = "masks: N * bool", TRIM_OP, .run = masks_run},
    {.name = "TFText>RoundRobinTrim",
     .outputs = "values: N * T; row_splits: N * Tsplits",
     TRIM_OP,
     .run = trim_run},
};
TR_REGISTER_OPS(ops);
