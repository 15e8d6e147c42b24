/* Ops that sort values into bins. */
#include "base/convert.h"
#include "graph/ops/math/elementwise.h"

typedef struct {
    const tr_attr *boundaries;
    const tr_tensor *values;
    int32_t *buckets;
} bucketing;

/* The search has no branch that depends on a value. */
static void find_buckets(void *context, int64_t begin, int64_t end) {
    const bucketing *job = context;
    const tr_tensor *values = job->values;
    const float *boundaries = job->boundaries->floats;
    const int64_t count = job->boundaries->count;
    for (int64_t i = begin; i < end; i++) {
        const double value =
            values->dtype == TR_DOUBLE ? ((const double *)values->data)[i] : ((const float *)values->data)[i];
        int64_t low = 0;
        for (int64_t left = count; left > 1; left -= left / 2)
            low += !(value < boundaries[low + left / 2]) * (left / 2);
        job->buckets[i] = (int32_t)(low + (count > 0 && !(value < boundaries[low])));
    }
}

static tr_status *bucketize_run(tr_call *call) {
    const tr_attr *list = tr_attr_list(call->node, "boundaries", TR_ATTR_FLOAT);
    const float *boundaries = list->floats;
    for (int64_t i = 1; i < list->count; i++)
        if (boundaries[i] < boundaries[i - 1]) return tr_invalid("the boundaries are not sorted");
    /* An integer is compared as the float that it rounds to. */
    const tr_tensor *values = NULL;
    TR_TRY(tr_input_as(call, 0, call->in[0]->dtype == TR_DOUBLE ? TR_DOUBLE : TR_FLOAT, &values));
    tr_parallel_for(call->team, values->count, 30, find_buckets,
                    &(bucketing){list, values, call->out[0]->data});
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
