/* Counting a dataset's elements without making them. */
#include "graph/ops/data/pipeline.h"
#include "proto/wire.h"

/* Of CardinalityOptions. */
enum {
    COMPUTE_LEVEL_FIELD = 1,
    MODERATE = 2,
};

static const tr_dtype count_type = TR_INT64;
static const tr_shape count_shape = {0};

static tr_status *sum_define(tr_dataset *self) {
    self->types = &count_type;
    return NULL;
}

/* Its source is a flat map, whose datasets it makes but does not open. `position` is the sum so far. */
static tr_status *sum_next(tr_cursor *self, tr_tuple **out) {
    while (self->position >= 0) {
        tr_tuple *results = NULL;
        const tr_dataset *inner = NULL;
        tr_status *status = tr_next_mapped(self->input, NULL, &results);
        if (status == TR_END) break;
        if (!status) status = tr_returned_dataset(results, &inner);
        const int64_t count = status ? 0 : inner->cardinality;
        tr_tuple_free(results);
        TR_TRY(status);
        self->position = tr_count_sum(self->position, count);
    }
    *out = tr_tuple_of(tr_scalar_int(TR_INT64, self->position));
    return NULL;
}

static const tr_dataset_kind sum = {.has_source = true, .define = sum_define, .next = sum_next};

static bool may_run_functions(const tr_node *node) {
    tr_bytes options = tr_attr_bytes(node, "cardinality_options");
    bool may = false;
    for (tr_wire_field field = {0}; tr_take_field(&options, &field);)
        if (field.number == COMPUTE_LEVEL_FIELD) may = field.value == MODERATE;
    return may;
}

static tr_status *cardinality_prepare(const tr_node *node, void *params) {
    (void)node;
    *(tr_components *)params = (tr_components){1, &count_type, &count_shape};
    return NULL;
}

static tr_status *cardinality_run(tr_call *call) {
    const tr_dataset *dataset = NULL;
    TR_TRY(tr_dataset_in(call->in[0], &dataset));
    if (tr_streq(dataset->node->op_name, "FlatMapDataset") && dataset->source &&
        dataset->source->cardinality >= 0 && may_run_functions(call->node))
        return tr_run_first_element(call);
    call->out[0] = tr_scalar_int(TR_INT64, dataset->cardinality);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "DatasetCardinality",
     .inputs = "input_dataset: variant",
     .outputs = "cardinality: int64",
     .attrs = "cardinality_options: string = ''",
     .flags = TR_OP_STATEFUL | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(tr_components),
     .prepare = cardinality_prepare,
     .shape = tr_shape_of_scalars,
     .run = cardinality_run,
     .detail = &sum},
};
TR_REGISTER_OPS(ops);
