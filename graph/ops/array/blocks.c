/* Moving blocks of space into the batch or the channels, and back. */
#include "graph/ops/array/pad.h"
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/roles.h"

enum {
    FROM_SPACE,
    TO_SPACE,
};

typedef struct {
    int64_t size; /* of a square block; 0 where an input gives its shape */
    bool channels_first;
} blocks;

/* Entry i is about axis i of the spatial tensor; those outside [1, rank] are unused. */
typedef struct {
    int rank;
    int64_t sizes[TR_MAX_RANK], before[TR_MAX_RANK], after[TR_MAX_RANK];
} block_grid;

static tr_status *blocks_prepare(const tr_node *node, void *params) {
    const char *format = tr_attr_string(node, "data_format");
    if (tr_streq(format, "NCHW_VECT_C")) return tr_invalid("data_format must be NHWC or NCHW");
    const int64_t size = tr_attr_int(node, "block_size");
    if (size < 2 || size > INT32_MAX) return tr_invalid("block_size cannot be %" PRId64, size);
    *(blocks *)params = (blocks){size, tr_streq(format, "NCHW")};
    return NULL;
}

/* The inputs are the tensor, perhaps the block's shape, and the margins. */
static tr_status *read_grid(const blocks *square, const tr_tensor *const *in, block_grid *grid) {
    *grid = (block_grid){.rank = square ? 2 : (int)in[1]->count};
    for (int i = 1; i <= grid->rank; i++) {
        grid->sizes[i] = square ? square->size : tr_int_at(in[1], i - 1);
        if (grid->sizes[i] < 1) return tr_invalid("a block cannot have a size of %" PRId64, grid->sizes[i]);
        TR_TRY(tr_read_padding(in[square ? 1 : 2], i - 1, &grid->before[i], &grid->after[i]));
    }
    return NULL;
}

static tr_status *space_to_batch_axis(tr_shape *shape, int axis, int64_t block, int64_t margins) {
    TR_TRY(tr_multiply_sizes(shape->dims[0], block, &shape->dims[0]));
    TR_TRY(tr_add_sizes(shape->dims[axis], margins, &shape->dims[axis]));
    return tr_divide_size(shape->dims[axis], block, "a padded size", &shape->dims[axis]);
}

static tr_status *batch_to_space_axis(tr_shape *shape, int axis, int64_t block, int64_t margins) {
    int64_t *size = &shape->dims[axis];
    TR_TRY(tr_divide_size(shape->dims[0], block, "what is left of the batch", &shape->dims[0]));
    TR_TRY(tr_multiply_sizes(*size, block, size));
    if (*size < 0) return NULL;
    if (margins > *size) return tr_invalid("cannot crop %" PRId64 " from a size of %" PRId64, margins, *size);
    *size -= margins;
    return NULL;
}

static tr_status *batch_shape(tr_shapes *shapes) {
    const blocks *square = shapes->params;
    const int last = shapes->input_count - 1;
    tr_shape *shape = &shapes->out[0], margins = TR_SHAPE(square ? 2 : TR_UNKNOWN_SIZE, 2);
    *shape = *shapes->in[0];
    TR_TRY(square ? tr_expect_rank(shape, 4, "input")
                  : tr_expect_vector(shapes->in[1], &margins.dims[0], "block_shape"));
    TR_TRY(tr_status_wrap(tr_shape_merge(shapes->in[last], &margins, &margins), "paddings or crops"));
    const int64_t rank = margins.dims[0];
    if (rank >= shape->rank)
        return tr_invalid("shape %s has too few axes for blocks of rank %" PRId64, tr_shape_text(shape).text,
                          rank);
    if (!shapes->values[1] || !shapes->values[last]) {
        for (int i = 0; i < shape->rank && (rank < 0 || i <= rank); i++) shape->dims[i] = TR_UNKNOWN_SIZE;
        return NULL;
    }
    block_grid grid;
    TR_TRY(read_grid(square, shapes->values, &grid));
    for (int i = 1; i <= grid.rank; i++) {
        int64_t both = 0;
        TR_TRY(tr_add_sizes(grid.before[i], grid.after[i], &both));
        TR_TRY(shapes->node->op->variant == FROM_SPACE ? space_to_batch_axis(shape, i, grid.sizes[i], both)
                                                       : batch_to_space_axis(shape, i, grid.sizes[i], both));
    }
    return NULL;
}

/* Gives the shape of the spatial tensor with its margins, and visits that in the batched tensor's order. */
static void batch_order(const block_grid *grid, const tr_shape *spatial, tr_shape *padded, tr_region *order) {
    *padded = *spatial;
    for (int i = 1; i <= grid->rank; i++) padded->dims[i] += grid->before[i] + grid->after[i];
    tr_region whole;
    tr_region_of(padded, &whole);
    tr_region_start(order);
    for (int i = 1; i <= grid->rank; i++) tr_region_add(order, grid->sizes[i], whole.strides[i]);
    for (int i = 0; i < whole.rank; i++) {
        const int64_t block = i >= 1 && i <= grid->rank ? grid->sizes[i] : 1;
        tr_region_add(order, whole.sizes[i] / block, whole.strides[i] * block);
    }
}

static tr_status *space_to_batch_run(tr_call *call) {
    if (call->out[0]->count == 0) return NULL;
    block_grid grid;
    TR_TRY(read_grid(call->params, (const tr_tensor *const *)call->in, &grid));
    tr_tensor *spatial = call->in[0];
    tr_shape padded;
    tr_region order;
    batch_order(&grid, &spatial->shape, &padded, &order);
    if (spatial->count != call->out[0]->count) {
        TR_TRY(tr_temporary(call, spatial->dtype, &padded, &spatial));
        tr_pad(call->team, spatial, call->in[0], grid.before, NULL);
    }
    tr_region_copy(call->team, call->out[0], NULL, spatial, &order);
    return NULL;
}

static tr_status *batch_to_space_run(tr_call *call) {
    tr_tensor *cropped = call->out[0], *spatial = cropped;
    if (cropped->count == 0) return NULL;
    block_grid grid;
    TR_TRY(read_grid(call->params, (const tr_tensor *const *)call->in, &grid));
    tr_shape padded;
    tr_region order, kept;
    batch_order(&grid, &cropped->shape, &padded, &order);
    if (cropped->count != call->in[0]->count) TR_TRY(tr_temporary(call, cropped->dtype, &padded, &spatial));
    tr_region_copy(call->team, spatial, &order, call->in[0], NULL);
    if (spatial == cropped) return NULL;
    tr_region_inside(&padded, &cropped->shape, grid.before, &kept);
    tr_region_copy(call->team, cropped, NULL, spatial, &kept);
    return NULL;
}

static tr_status *depth_shape(tr_shapes *shapes) {
    const blocks *square = shapes->params;
    tr_shape *shape = &shapes->out[0];
    *shape = *shapes->in[0];
    TR_TRY(tr_assume_rank(shape, 4));
    TR_TRY(tr_expect_rank(shape, 4, "input"));
    for (int i = 1; i < 4; i++) {
        const bool channels = i == (square->channels_first ? 1 : 3);
        const int64_t factor = channels ? square->size * square->size : square->size;
        if (channels == (shapes->node->op->variant == FROM_SPACE))
            TR_TRY(tr_multiply_sizes(shape->dims[i], factor, &shape->dims[i]));
        else
            TR_TRY(
                tr_divide_size(shape->dims[i], factor, channels ? "the depth" : "a side", &shape->dims[i]));
    }
    return NULL;
}

/* Visits the spatial tensor in the deep one's order. */
static void depth_order(const blocks *square, const tr_shape *spatial, tr_region *order) {
    /* Of the axes after both sides are split into a count of blocks and a place in the block. */
    static const int channels_last[] = {0, 1, 3, 2, 4, 5}, channels_first[] = {0, 3, 5, 1, 2, 4};
    const int height = square->channels_first ? 2 : 1;
    tr_region whole, split;
    tr_region_of(spatial, &whole);
    tr_region_start(&split);
    for (int i = 0; i < whole.rank; i++) {
        const bool side = i == height || i == height + 1;
        if (side) tr_region_add(&split, whole.sizes[i] / square->size, whole.strides[i] * square->size);
        tr_region_add(&split, side ? square->size : whole.sizes[i], whole.strides[i]);
    }
    tr_region_permute(&split, square->channels_first ? channels_first : channels_last, order);
}

static tr_status *space_to_depth_run(tr_call *call) {
    tr_region order;
    depth_order(call->params, &call->in[0]->shape, &order);
    tr_region_copy(call->team, call->out[0], NULL, call->in[0], &order);
    return NULL;
}

static tr_status *depth_to_space_run(tr_call *call) {
    tr_region order;
    depth_order(call->params, &call->out[0]->shape, &order);
    tr_region_copy(call->team, call->out[0], &order, call->in[0], NULL);
    return NULL;
}

#define DEPTH_ATTRS "T: type; block_size: int >= 2; data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC'"

static const tr_op ops[] = {
    {.name = "SpaceToBatchND",
     .inputs = "input: T; block_shape: Tblock_shape; paddings: Tpaddings",
     .outputs = "output: T",
     .attrs = "T: type; Tblock_shape: {int32, int64} = int32; Tpaddings: {int32, int64} = int32",
     .shape = batch_shape,
     .run = space_to_batch_run,
     .variant = FROM_SPACE,
     .role = TR_ROLE_SPACE_TO_BATCH},
    {.name = "BatchToSpaceND",
     .inputs = "input: T; block_shape: Tblock_shape; crops: Tcrops",
     .outputs = "output: T",
     .attrs = "T: type; Tblock_shape: {int32, int64} = int32; Tcrops: {int32, int64} = int32",
     .shape = batch_shape,
     .run = batch_to_space_run,
     .variant = TO_SPACE,
     .role = TR_ROLE_BATCH_TO_SPACE},
    {.name = "SpaceToBatch",
     .inputs = "input: T; paddings: Tpaddings",
     .outputs = "output: T",
     .attrs = "T: type; Tpaddings: {int32, int64} = int32; block_size: int >= 2",
     .params_size = sizeof(blocks),
     .prepare = blocks_prepare,
     .shape = batch_shape,
     .run = space_to_batch_run,
     .variant = FROM_SPACE},
    {.name = "BatchToSpace",
     .inputs = "input: T; crops: Tidx",
     .outputs = "output: T",
     .attrs = "T: type; block_size: int >= 2; Tidx: {int32, int64} = int32",
     .params_size = sizeof(blocks),
     .prepare = blocks_prepare,
     .shape = batch_shape,
     .run = batch_to_space_run,
     .variant = TO_SPACE},
    {.name = "SpaceToDepth",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = DEPTH_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(blocks),
     .prepare = blocks_prepare,
     .shape = depth_shape,
     .run = space_to_depth_run,
     .variant = FROM_SPACE},
    {.name = "DepthToSpace",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = DEPTH_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(blocks),
     .prepare = blocks_prepare,
     .shape = depth_shape,
     .run = depth_to_space_run,
     .variant = TO_SPACE},
};
TR_REGISTER_OPS(ops);
