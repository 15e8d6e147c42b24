/* Dealing slices out to several tensors, and merging them back. */
#include "graph/ops/array/gather.h"
#include "graph/ops/array/scatter_nd.h"
#include "graph/ops/op.h"

/* The shape of a list, of unknown length, of the slices of `data` that `indices` has an element for. */
static tr_status *list_shape(const tr_shape *data, const tr_shape *indices, tr_shape *out) {
    tr_shape start = *data;
    start.rank = (int)tr_min(data->rank, indices->rank);
    if (!tr_shape_compatible(&start, indices))
        return tr_invalid("the data's shape %s must start with the indices' shape %s",
                          tr_shape_text(data).text, tr_shape_text(indices).text);
    *out = start.rank < 0 ? TR_ANY_SHAPE : TR_SHAPE(TR_UNKNOWN_SIZE);
    return start.rank < 0 ? NULL : tr_shape_extend(out, data, indices->rank, data->rank);
}

static tr_status *partition_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++)
        TR_TRY(list_shape(shapes->in[0], shapes->in[1], &shapes->out[i]));
    return NULL;
}

static tr_status *partition_run(tr_call *call) {
    const tr_tensor *data = call->in[0], *partitions = call->in[1];
    tr_shape shape;
    TR_TRY(list_shape(&data->shape, &partitions->shape, &shape));
    int64_t *chosen = NULL, *left = NULL;
    TR_TRY(tr_locate_slices(call, partitions, partitions->count, 1, &(int64_t){call->output_count}, false,
                            &chosen));
    TR_TRY(tr_scratch_zeros(call, call->output_count, sizeof *left, &left));
    for (int64_t i = 0; i < partitions->count; i++) left[chosen[i]]++;
    for (int i = 0; i < call->output_count; i++) {
        shape.dims[0] = left[i];
        TR_TRY(tr_make_output(call, i, &shape));
    }
    const int64_t width = tr_shape_product(&shape, 1, shape.rank);
    for (int64_t i = partitions->count - 1; i >= 0; i--) {
        const int64_t row = --left[chosen[i]];
        tr_copy_elements(data->dtype, tr_tensor_at(call->out[chosen[i]], row * width),
                         tr_tensor_at(data, i * width), width);
    }
    return NULL;
}

static tr_status *stitch_shape(tr_shapes *shapes) {
    const int count = shapes->input_count / 2;
    tr_shape *merged = &shapes->out[0], list;
    for (int i = 0; i < count; i++) {
        TR_TRY(list_shape(shapes->in[count + i], shapes->in[i], &list));
        TR_TRY(tr_shape_merge(merged, &list, merged));
    }
    int64_t length = 0;
    for (int i = 0; i < count; i++) {
        const tr_tensor *indices = shapes->values[i];
        if (!indices) return NULL;
        for (int64_t j = 0; j < indices->count; j++) length = tr_max(length, tr_int_at(indices, j) + 1);
    }
    merged->dims[0] = length;
    return NULL;
}

static tr_status *stitch_run(tr_call *call) {
    const int count = call->input_count / 2;
    tr_tensor *merged = call->out[0];
    tr_zero_elements(merged->dtype, merged->data, merged->count);
    for (int i = 0; i < count; i++)
        TR_TRY(tr_scatter_rows(call, TR_SCATTER_UPDATE, merged, call->in[i], call->in[count + i]));
    return NULL;
}

static const tr_op ops[] = {
    {.name = "DynamicPartition",
     .inputs = "data: T; partitions: int32",
     .outputs = "outputs: num_partitions * T",
     .attrs = "num_partitions: int >= 1; T: type",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = partition_shape,
     .run = partition_run},
    {.name = "DynamicStitch",
     .inputs = "indices: N * int32; data: N * T",
     .outputs = "merged: T",
     .attrs = "N: int >= 1; T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = stitch_shape,
     .run = stitch_run},
    {.name = "ParallelDynamicStitch",
     .inputs = "indices: N * int32; data: N * T",
     .outputs = "merged: T",
     .attrs = "N: int >= 1; T: type",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = stitch_shape,
     .run = stitch_run},
};
TR_REGISTER_OPS(ops);
