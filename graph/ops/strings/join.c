/* Joining strings: across tensors, along axes, and into n-grams. */
#include "graph/ops/array/sizes.h"
#include "graph/ops/ragged/splits.h"
#include "graph/ops/strings/elements.h"

static tr_status *separator_prepare(const tr_node *node, void *separator) {
    *(tr_bytes *)separator = tr_attr_bytes(node, "separator");
    return NULL;
}

/* Scalars go with any shape. */
static tr_status *join_shape(tr_shapes *shapes) {
    tr_shape shape = TR_ANY_SHAPE;
    for (int i = 0; i < shapes->input_count; i++)
        if (shapes->in[i]->rank > 0) TR_TRY(tr_shape_merge(&shape, shapes->in[i], &shape));
    shapes->out[0] = shape.rank < 0 ? TR_SCALAR : shape;
    return NULL;
}

static tr_status *join_run(tr_call *call) {
    tr_bytes *pieces = NULL;
    TR_TRY(tr_scratch(call, call->input_count, sizeof *pieces, &pieces));
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        for (int j = 0; j < call->input_count; j++)
            pieces[j] = tr_string_at(call->in[j], call->in[j]->shape.rank ? i : 0);
        TR_TRY(tr_string_join(tr_strings(call->out[0]) + i, pieces, call->input_count,
                              *(const tr_bytes *)call->params));
    }
    return NULL;
}

/* Some of a tensor's axes, the one that varies fastest first. */
typedef struct {
    int count;
    int axes[TR_MAX_RANK];
    bool has[TR_MAX_RANK];
} axis_order;

static tr_status *read_axes(const tr_tensor *indices, int rank, tr_code bad_axis, axis_order *out) {
    *out = (axis_order){0};
    for (int64_t i = 0; i < indices->count; i++) {
        const int64_t index = tr_int_at(indices, i);
        if (index < -rank || index >= rank)
            return tr_error(bad_axis, "axis %" PRId64 " is not in [%d, %d)", index, -rank, rank);
        const int axis = (int)(index < 0 ? index + rank : index);
        if (out->has[axis]) return tr_invalid("axis %d is reduced twice", axis);
        out->has[axis] = true;
        out->axes[out->count++] = axis;
    }
    return NULL;
}

static tr_status *reduce_join_shape(tr_shapes *shapes) {
    const tr_shape *input = shapes->in[0];
    const bool keep_dims = tr_attr_bool(shapes->node, "keep_dims");
    TR_TRY(tr_expect_rank_at_most(shapes->in[1], 1, "reduction_indices"));
    if (!shapes->values[1]) return keep_dims ? tr_shape_from(NULL, input->rank, &shapes->out[0]) : NULL;
    axis_order reduced;
    /* TensorFlow's code for a bad axis depends on whether it is found before the run. */
    TR_TRY(read_axes(shapes->values[1], input->rank, shapes->hints ? TR_INVALID_ARGUMENT : TR_OUT_OF_RANGE,
                     &reduced));
    shapes->out[0] = TR_SCALAR;
    for (int i = 0; i < input->rank; i++)
        if (keep_dims || !reduced.has[i])
            TR_TRY(tr_shape_append(&shapes->out[0], reduced.has[i] ? 1 : input->dims[i]));
    return NULL;
}

static int64_t offset_along(const axis_order *order, const tr_shape *shape, const int64_t *strides,
                            int64_t index) {
    int64_t offset = 0;
    for (int i = 0; i < order->count; i++) {
        offset += index % shape->dims[order->axes[i]] * strides[order->axes[i]];
        index /= shape->dims[order->axes[i]];
    }
    return offset;
}

static tr_status *reduce_join_run(tr_call *call) {
    const tr_tensor *input = call->in[0];
    if (input->count == 0) return NULL;
    axis_order reduced, kept = {0};
    TR_TRY(read_axes(call->in[1], input->shape.rank, TR_OUT_OF_RANGE, &reduced));
    for (int axis = input->shape.rank - 1; axis >= 0; axis--)
        if (!reduced.has[axis]) kept.axes[kept.count++] = axis;
    int64_t strides[TR_MAX_RANK];
    tr_shape_strides(&input->shape, strides);

    const int64_t count = input->count / call->out[0]->count;
    tr_bytes *pieces = NULL;
    TR_TRY(tr_scratch(call, count, sizeof *pieces, &pieces));
    for (int64_t i = 0; i < call->out[0]->count; i++) {
        const int64_t first = offset_along(&kept, &input->shape, strides, i);
        for (int64_t j = 0; j < count; j++)
            pieces[j] = tr_string_at(input, first + offset_along(&reduced, &input->shape, strides, j));
        TR_TRY(tr_string_join(tr_strings(call->out[0]) + i, pieces, count, *(const tr_bytes *)call->params));
    }
    return NULL;
}

typedef struct {
    tr_bytes separator, left_pad, right_pad;
    const tr_attr *widths;
    int64_t pad_width; /* negative for as much as each width allows */
    bool keeps_short;
} ngrams;

static tr_status *ngrams_prepare(const tr_node *node, void *params) {
    ngrams *self = params;
    *self = (ngrams){tr_attr_bytes(node, "separator"), tr_attr_bytes(node, "left_pad"),
                     tr_attr_bytes(node, "right_pad"), tr_attr_list(node, "ngram_widths", TR_ATTR_INT),
                     tr_attr_int(node, "pad_width"),   tr_attr_bool(node, "preserve_short_sequences")};
    if (self->pad_width > INT32_MAX) return tr_invalid("pad_width %" PRId64 " is too large", self->pad_width);
    for (int i = 0; i < self->widths->count; i++)
        if (self->widths->ints[i] < 1 || self->widths->ints[i] > INT32_MAX)
            return tr_invalid("an n-gram cannot have width %" PRId64, self->widths->ints[i]);
    return NULL;
}

static tr_status *ngrams_shape(tr_shapes *shapes) {
    TR_TRY(tr_expect_rank(shapes->in[0], 1, "data"));
    TR_TRY(tr_expect_rank(shapes->in[1], 1, "data_splits"));
    shapes->out[0] = TR_SHAPE(TR_UNKNOWN_SIZE);
    shapes->out[1] = TR_SHAPE(tr_size_at(shapes->in[1], 0));
    return NULL;
}

/* One sequence of the input, and how many n-grams have been made so far. */
typedef struct {
    const tr_tensor *data;
    int64_t begin, length;
    int64_t made, tokens, widest;
    tr_string *out; /* NULL while they are only counted */
    tr_bytes *pieces;
} ngram_walk;

static tr_status *slide_window(const ngrams *self, ngram_walk *walk, int64_t width) {
    const int64_t pad = self->pad_width < 0 ? width - 1 : tr_min(self->pad_width, width - 1);
    const int64_t count = tr_max(0, walk->length + 2 * pad - width + 1);
    for (int64_t i = 0; i < count && walk->out; i++) {
        for (int64_t j = 0, at = i - pad; j < width; j++, at++)
            walk->pieces[j] = at < 0               ? self->left_pad
                              : at >= walk->length ? self->right_pad
                                                   : tr_string_at(walk->data, walk->begin + at);
        TR_TRY(tr_string_join(walk->out + walk->made + i, walk->pieces, width, self->separator));
    }
    if (count) walk->widest = tr_max(walk->widest, width);
    if (count > (TR_MAX_NGRAM_TOKENS - walk->tokens) / width)
        return tr_error(TR_RESOURCE_EXHAUSTED, "the n-grams would hold more than %d tokens",
                        TR_MAX_NGRAM_TOKENS);
    walk->tokens += count * width;
    walk->made += count;
    return NULL;
}

static tr_status *walk_sequences(tr_call *call, ngram_walk *walk) {
    const ngrams *self = call->params;
    const tr_tensor *splits = call->in[1];
    for (int64_t i = 1; i < splits->count && walk->data->count; i++) {
        walk->begin = tr_int_at(splits, i - 1);
        walk->length = tr_int_at(splits, i) - walk->begin;
        const int64_t before = walk->made;
        for (int j = 0; j < self->widths->count; j++) TR_TRY(slide_window(self, walk, self->widths->ints[j]));
        if (self->keeps_short && walk->length && walk->made == before) {
            if (self->pad_width < 0)
                return tr_invalid("a short sequence cannot be kept with a negative pad_width");
            TR_TRY(slide_window(self, walk, walk->length + 2 * self->pad_width));
        }
        tr_set_index(call->out[1], i, walk->made);
    }
    return NULL;
}

static tr_status *ngrams_run(tr_call *call) {
    if (call->in[1]->count) TR_TRY(tr_check_splits(call->in[1], call->in[0]->count));
    tr_zero_elements(call->out[1]->dtype, call->out[1]->data, call->out[1]->count);
    ngram_walk counted = {call->in[0]}, walk = counted;
    TR_TRY(walk_sequences(call, &counted));
    TR_TRY(tr_make_output(call, 0, &TR_SHAPE(counted.made)));
    TR_TRY(tr_scratch(call, counted.widest, sizeof *walk.pieces, &walk.pieces));
    walk.out = tr_strings(call->out[0]);
    return walk_sequences(call, &walk);
}

static const tr_op ops[] = {
    {.name = "StringJoin",
     .inputs = "inputs: N * string",
     .outputs = "output: string",
     .attrs = "N: int >= 0; separator: string = ''",
     .params_size = sizeof(tr_bytes),
     .prepare = separator_prepare,
     .shape = join_shape,
     .run = join_run},
    {.name = "ReduceJoin",
     .inputs = "inputs: string; reduction_indices: int32",
     .outputs = "output: string",
     .attrs = "keep_dims: bool = false; separator: string = ''",
     .params_size = sizeof(tr_bytes),
     .prepare = separator_prepare,
     .shape = reduce_join_shape,
     .run = reduce_join_run},
    {.name = "StringNGrams",
     .inputs = "data: string; data_splits: Tsplits",
     .outputs = "ngrams: string; ngrams_splits: Tsplits",
     .attrs = "separator: string; ngram_widths: list(int) >= 0; left_pad: string; right_pad: string; "
              "pad_width: int; preserve_short_sequences: bool; Tsplits: {int32, int64} = int64",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(ngrams),
     .prepare = ngrams_prepare,
     .shape = ngrams_shape,
     .run = ngrams_run},
};
TR_REGISTER_OPS(ops);
