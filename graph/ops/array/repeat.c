/* Ops that repeat a tensor, or one value. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"
#include "graph/ops/variant.h"

static tr_status *tile_shape(tr_shapes *shapes) {
    int64_t rank = shapes->in[0]->rank;
    TR_TRY(tr_expect_vector(shapes->in[1], &rank, "multiples"));
    tr_shape *shape = &shapes->out[0];
    TR_TRY(tr_input_as_shape(shapes, 1, shape));
    TR_TRY(tr_assume_rank(shape, rank));
    for (int i = 0; i < shape->rank; i++)
        TR_TRY(tr_multiply_sizes(shape->dims[i], tr_size_at(shapes->in[0], i), &shape->dims[i]));
    return NULL;
}

static tr_status *tile_run(tr_call *call) {
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    tr_region whole, tiled;
    tr_region_of(&call->in[0]->shape, &whole);
    tr_region_start(&tiled);
    for (int i = 0; i < shape.rank; i++) {
        tr_region_add(&tiled, tr_int_at(call->in[1], i), 0);
        tr_region_add(&tiled, whole.sizes[i], whole.strides[i]);
    }
    return tr_region_read(call->team, call->in[0], &tiled, &shape, &call->out[0]);
}

static tr_status *broadcast_to_shape(tr_shapes *shapes) {
    const tr_shape *input = shapes->in[0];
    tr_shape *shape = &shapes->out[0];
    TR_TRY(tr_input_as_shape(shapes, 1, shape));
    if (shape->rank < 0) return NULL;
    TR_TRY(tr_expect_rank_at_most(input, shape->rank, "input"));
    for (int i = 0; i < input->rank; i++)
        if (input->dims[i] != 1)
            TR_TRY(tr_merge_size(&shape->dims[shape->rank - input->rank + i], input->dims[i],
                                 "a wanted size and the input's, unless that is 1,"));
    return NULL;
}

static tr_status *broadcast_to_run(tr_call *call) {
    tr_shape shape;
    TR_TRY(tr_call_shapes(call, &shape));
    tr_region region;
    tr_region_broadcast(&call->in[0]->shape, &shape, &region);
    return tr_region_read(call->team, call->in[0], &region, &shape, &call->out[0]);
}

static tr_status *zeros_run(tr_call *call) {
    tr_zero_elements(call->out[0]->dtype, call->out[0]->data, call->out[0]->count);
    return NULL;
}

static tr_status *zeros_like_run(tr_call *call) {
    return tr_variant_zeros_like(call->in[0], &call->out[0]);
}

static tr_status *ones_like_run(tr_call *call) {
    tr_tensor *ones = call->out[0];
    tr_fill_elements(ones->dtype, ones->data, tr_hold(call, tr_scalar_int(ones->dtype, 1))->data,
                     ones->count);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Tile",
     .inputs = "input: T; multiples: Tmultiples",
     .outputs = "output: T",
     .attrs = "T: type; Tmultiples: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = tile_shape,
     .run = tile_run},
    {.name = "BroadcastTo",
     .inputs = "input: T; shape: Tidx",
     .outputs = "output: T",
     .attrs = "T: type; Tidx: {int32, int64} = int32",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF,
     .shape = broadcast_to_shape,
     .run = broadcast_to_run,
     .role = TR_ROLE_BROADCAST},
    {.name = "ZerosLike",
     .inputs = "x: T",
     .outputs = "y: T",
     .attrs = "T: type",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = tr_shape_of_first_input,
     .run = zeros_like_run},
    {.name = "OnesLike",
     .inputs = "x: T",
     .outputs = "y: T",
     .attrs = "T: {numbertype, bool}",
     .shape = tr_shape_of_first_input,
     .run = ones_like_run},
    /* Zeroed even without `init`, so that no run shows what memory held. */
    {.name = "Empty",
     .inputs = "shape: int32",
     .outputs = "output: dtype",
     .attrs = "dtype: type; init: bool = false",
     .flags = TR_OP_TAKES_ANY_RANK | TR_OP_STATEFUL,
     .shape = tr_shape_from_first_value,
     .run = zeros_run},
};
TR_REGISTER_OPS(ops);
