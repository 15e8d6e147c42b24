/* Lists of axes, as XLA's messages of dimension numbers hold them, and its arithmetic of padded windows. */
#pragma once

#include "graph/ops/op.h"

typedef struct {
    int count;
    int64_t items[TR_MAX_RANK];
} tr_axes;

/* Fails for an axis that a tensor of this rank lacks, or that `taken` has already. Adds them to `taken`. */
tr_status *tr_take_axes(const tr_axes *axes, int rank, uint32_t *taken);
/* Those of a rank that `taken` lacks, in order. */
tr_axes tr_other_axes(int rank, uint32_t taken);

/* The fields of the messages. Gather's and scatter's have one layout. */
enum {
    TR_WINDOW_AXES = 1,
    TR_COLLAPSED_AXES,
    TR_INDEXED_AXES,
    TR_INDEX_VECTOR_AXIS,
    TR_OPERAND_BATCH_AXES,
    TR_INDICES_BATCH_AXES,

    TR_LEFT_SUMMED_AXES = 1,
    TR_RIGHT_SUMMED_AXES,
    TR_LEFT_BATCH_AXES,
    TR_RIGHT_BATCH_AXES,

    TR_KERNEL_INPUT_AXIS = 3,
    TR_KERNEL_OUTPUT_AXIS,
    TR_KERNEL_SPATIAL_AXES = 6,
    TR_INPUT_BATCH_AXIS,
    TR_INPUT_FEATURE_AXIS,
    TR_OUTPUT_BATCH_AXIS,
    TR_OUTPUT_FEATURE_AXIS,
    TR_INPUT_SPATIAL_AXES,
    TR_OUTPUT_SPATIAL_AXES,
    TR_DIMENSION_FIELDS,
};

/* By field number. A field of one number has it in items[0], which is 0 if the message leaves it out. */
typedef struct {
    tr_axes fields[TR_DIMENSION_FIELDS];
} tr_dimension_numbers;

/* From the attribute "dimension_numbers". */
tr_status *tr_read_dimension_numbers(const tr_node *node, tr_dimension_numbers *out);
tr_attr tr_make_dimension_numbers_attr(tr_arena *arena, const tr_dimension_numbers *numbers);

/* A convolution's axes in the order of NHWC and HWIO. */
typedef struct {
    tr_axes input, kernel, output;
} tr_convolution_axes;

tr_status *tr_order_convolution_axes(const tr_dimension_numbers *numbers, tr_convolution_axes *out);

/* One axis of an input that is spread out by `spread`, padded or cut at both ends, and slid over. */
typedef struct {
    int64_t spread, low, high;
    int64_t size, dilation, stride; /* of the window */
} tr_xla_window;

/* Each passes an unknown size on. */
tr_status *tr_padded_size(const tr_xla_window *window, int64_t size, int64_t *out);
tr_status *tr_count_windows(const tr_xla_window *window, int64_t size, int64_t *out);
