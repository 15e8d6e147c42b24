/* `_Layer` is a float32 product or convolution, and what its tiles can do before they store their sums.
 * `_FoldColumns` and `_PackWeights` prepare its frozen operands. A product of narrow types by packed weights
 * is one too. `_ItemLayer` is one whose rows are an item of a list, and whose sums `_ItemProducts` may have
 * made already. `_Stack` is several convolutions, each of which feeds only the next. */
#pragma once

#include "graph/math/stack.h"
#include "graph/ops/conv/geometry.h"
#include "graph/ops/fused/recipe.h"

enum {
    TR_MOST_LAYER_STEPS = 16
};

/* The part that a node can play in a layer. */
typedef enum {
    TR_PART_NONE,
    TR_PART_PAD, /* before a convolution */
    TR_PART_PRODUCT,
    TR_PART_CONVOLUTION,
    TR_PART_JOIN, /* in place of either, in a `_Join` */
    /* The rest come after. */
    TR_PART_RESHAPE,
    TR_PART_MULTIPLY,
    TR_PART_SUBTRACT,
    TR_PART_ADD,
    TR_PART_SUM, /* of two terms of one shape */
    TR_PART_BIAS,
    TR_PART_NORMALISE,
    TR_PART_RELU,
    TR_PART_RELU6,
    TR_PART_GATE,
} tr_layer_part;

tr_layer_part tr_part_of(const tr_node *node);

/* The words of a TR_PART_PRODUCT whose types are not float32; else TR_WORD_FLOAT. */
tr_word_kind tr_words_of_product(const tr_node *product);

/* For TR_PART_PRODUCT: how many of the weights' axes are summed over, first unless they are transposed. */
int tr_depth_axes(const tr_node *product);

/* 0 unless weights of that shape are one matrix to it. */
int64_t tr_product_columns(const tr_node *product, const tr_shape *weights, int depth_axes, bool transposed);

static inline bool tr_weights_are_transposed(const tr_node *node) {
    return tr_attr_bool(node, "transpose_b") || tr_attr_bool(node, "adj_y");
}

/* A layer's recipe begins with any padding or gate on the channels (as in squeeze-and-excite), then any step
 * that only changes how the weights are seen, and then the core, which multiplies. */
typedef struct {
    int core;
    bool pads, is_gated, views;
    tr_recipe_operand x, weights;
} tr_layer_start;

tr_layer_start tr_start_of_layer(const tr_recipe *recipe);

/* The attributes of a TR_PART_CONVOLUTION, with the `paddings` of a Pad before it unless that is NULL. False
 * if a layer cannot do both. */
bool tr_layer_conv_attrs(const tr_node *node, const tr_tensor *paddings, tr_conv_attrs *out);

/* Whether, but for leading ones, `operand` is the end of `shape`: broadcasting then only repeats it. Unknown
 * sizes are given the benefit of the doubt. */
bool tr_is_suffix(const tr_shape *operand, const tr_shape *shape);

/* Describes a `_Layer` that is a step of a larger node, without running it. Takes the shape of any earlier
 * step's result that it reads, and gives its own. False unless it is a convolution that has no need of its
 * recipe. */
bool tr_describe_layer_step(const tr_call *whole, const tr_recipe_step *step, tr_shape *shape,
                            tr_stacked *out);
