/* Ops that sort values into bins. */
#include "base/convert.h"
#include "graph/ops/math/elementwise.h"

static tr_status *bucketize_run(tr_call *call) {
    const tr_attr *list = tr_attr_list(call->node, "boundaries", TR_ATTR_FLOAT);
    const float *boundaries = list->floats;
    for (int64_t i = 1; i < list->count; i++)
        if (boundaries[i] < boundaries[i - 1]) return tr_invalid("the boundaries are not sorted");
    /* An integer is compared as the float that it rounds to. */
    const tr_tensor *values = NULL;
    TR_TRY(tr_input_as(call, 0, call->in[0]->dtype == TR_DOUBLE ? TR_DOUBLE : TR_FLOAT, &values));
    int32_t *buckets = call->out[0]->data;
    for (int64_t i = 0; i < values->count; i++) {
        const double value =
            values->dtype == TR_DOUBLE ? ((const double *)values->data)[i] : ((const float *)values->data)[i];
        int64_t low = 0;
        for (int64_t high = list->count; low < high;) {
            const int64_t middle = low + (high - low) / 2;
            if (value < boundaries[middle])
                high = middle;
            else
                low = middle + 1;
        }
        buckets[i] = (int32_t)low;
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Bucketize",
     .inputs = "input: T",
     .outputs = "output: int32",
     .attrs = "T: {int32, int64, float, double}; boundaries: list(float)",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_first_input,
     .run = bucketize_run},
};
TR_REGISTER_OPS(ops);
