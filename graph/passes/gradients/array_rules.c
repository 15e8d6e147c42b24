/* Gradients of ops that move data. */
#include "graph/passes/gradients/rules.h"

static void identity_n(const tr_backward *step) {
    for (int i = 0; i < step->node->input_count; i++) step->input_gradients[i] = step->output_gradients[i];
}

static void pack(const tr_backward *step) {
    char *expression = tr_format("Unpack@(g, num=%d)", step->node->input_count);
    const tr_port parts = tr_evaluate_expression(step, expression);
    free(expression);
    for (int i = 0; i < step->node->input_count; i++) step->input_gradients[i] = tr_output(parts, i);
}

static tr_ports output_gradients(const tr_backward *step) {
    tr_ports gradients = {0};
    for (int i = 0; i < step->node->output_count; i++) tr_vec_push(&gradients, tr_output_gradient(step, i));
    return gradients;
}

static void unpack(const tr_backward *step) {
    tr_ports parts = output_gradients(step);
    const tr_attrs axis = {tr_attrs_find(step->node->attrs, "axis"), 1};
    step->input_gradients[0] = tr_emit_with(step->builder, "Pack", parts.items, parts.count, axis);
    tr_vec_free(&parts);
}

static void split(const tr_backward *step) {
    const bool axis_is_first = step->node->op->flags & TR_OP_AXIS_FIRST;
    tr_ports inputs = output_gradients(step);
    tr_vec_push(&inputs, step->node->inputs[axis_is_first ? 0 : 2]);
    step->input_gradients[axis_is_first] =
        inputs.count == 2 ? inputs.items[0]
                          : tr_emit_op(step->builder, "ConcatV2", inputs.items, inputs.count);
    tr_vec_free(&inputs);
}

static void concat(const tr_backward *step) {
    tr_builder *builder = step->builder;
    const bool axis_is_first = step->node->op->flags & TR_OP_AXIS_FIRST;
    const int count = step->node->input_count - 1;
    const tr_port *parts = step->node->inputs + axis_is_first;
    const tr_port shapes = tr_emit_op(builder, "ShapeN", parts, count);
    tr_ports inputs = {0};
    tr_vec_push(&inputs, tr_emit_cast(builder, step->node->inputs[axis_is_first ? 0 : count], TR_INT32));
    for (int i = 0; i < count; i++) tr_vec_push(&inputs, tr_output(shapes, i));
    const tr_port offsets = tr_emit_op(builder, "ConcatOffset", inputs.items, inputs.count);
    for (int i = 0; i < count; i++) {
        const tr_port slice[] = {tr_output_gradient(step, 0), tr_output(offsets, i), tr_output(shapes, i)};
        if (step->is_wanted[i + axis_is_first])
            step->input_gradients[i + axis_is_first] = tr_emit_op(builder, "Slice", slice, TR_COUNT(slice));
    }
    tr_vec_free(&inputs);
}

static void partition(const tr_backward *step) {
    const tr_port places = tr_evaluate_expression(step, "DynamicPartition@(Places(Shape(x1)), x1)");
    tr_ports inputs = {0};
    for (int i = 0; i < step->node->output_count; i++) tr_vec_push(&inputs, tr_output(places, i));
    for (int i = 0; i < step->node->output_count; i++) tr_vec_push(&inputs, tr_output_gradient(step, i));
    const tr_port rows = tr_emit_op(step->builder, "DynamicStitch", inputs.items, inputs.count);
    step->input_gradients[0] = tr_evaluate_over(step, "Reshape(a, Shape(x))", rows, rows);
    tr_vec_free(&inputs);
}

static void stitch(const tr_backward *step) {
    const int count = step->node->input_count / 2;
    for (int i = 0; i < count; i++)
        if (step->is_wanted[count + i])
            step->input_gradients[count + i] =
                tr_evaluate_over(step, "Gather(g, a)", step->node->inputs[i], (tr_port){0});
}

const tr_gradient_rule tr_array_gradients[] = {
    {"StopGradient ZerosLike OneHot Shape ShapeN Size Rank InvertPermutation ConcatOffset "
     "BroadcastGradientArgs "
     "EditDistance NonMaxSuppression NonMaxSuppressionV2 NonMaxSuppressionV3 NonMaxSuppressionV4 "
     "NonMaxSuppressionV5",
     ""},
    {"OnesLike", "", .is_dead_end = true},
    {"Identity RefIdentity Snapshot DeepCopy EnsureShape CheckNumerics GuaranteeConst PlaceholderWithDefault "
     "ReadVariableOp CheckNumericsV2 QuantizeAndDequantize QuantizeAndDequantizeV2 QuantizeAndDequantizeV3",
     "g"},
    {"IdentityN", .build = identity_n},
    {"Reshape ExpandDims Squeeze", "Reshape(g, Shape(x))"},
    {"BroadcastTo", "Unbroadcast(g, x)"},
    {"Fill", "; Reshape(Sum(Reshape(g, [-1]), 0), Shape(x1))"},
    {"Transpose", "Transpose(g, InvertPermutation(x1))"},
    {"ConjugateTranspose", "ConjugateTranspose(g, InvertPermutation(x1))"},
    {"ReverseV2", "ReverseV2(g, x1)"},
    {"ReverseSequence", "ReverseSequence@(g, x1)"},
    {"Roll", "Roll(g, -x1, x2)"},
    {"Pack", .build = pack},
    {"Unpack", .build = unpack},
    {"Split SplitV", .build = split},
    {"Concat ConcatV2", .build = concat},
    {"Slice", "Pad(g, Pack(Int(x1), Shape(x) - Shape(g) - Int(x1), axis=1))"},
    {"StridedSlice", "StridedSliceGrad@(Shape(x, out_type=x1), x1, x2, x3, g)"},
    {"StridedSliceGrad", "; ; ; ; StridedSlice@(g, x1, x2, x3)"},
    {"Pad PadV2", "inner = Slice(g, Reshape(Slice(Int(x1), [0, 0], [-1, 1]), [-1]), Shape(x)); inner; ;"
                  "Sum(Reshape(g - Pad(inner, x1), [-1]), 0)"},
    {"MirrorPad", "MirrorPadGrad@(g, x1)"},
    {"MirrorPadGrad", "MirrorPad@(g, x1)"},
    {"Tile", "Sum(Reshape(g, Reshape(Pack(Int(x1), Shape(x), axis=1), [-1])), Range(0, 2 * Rank(x), 2))"},
    {"Gather", "UnsortedSegmentSum(g, x1, Gather(Shape(x), 0))"},
    {"ResourceGather", "UnsortedSegmentSum(g, x1, Gather(VariableShape(x), 0))", "!batch_dims"},
    /* Seen as three axes, with the gathered one brought to the front. */
    {"GatherV2",
     "axis = Axis(x2); shape = Shape(x);"
     "sizes = [Prod(Slice(shape, [0], [axis]), 0), Size(x1), Prod(Slice(shape, [axis + 1], [-1]), 0)];"
     "rows = Transpose(Reshape(g, sizes), [1, 0, 2]);"
     "Reshape(Transpose(UnsortedSegmentSum(rows, Reshape(x1, [-1]), Gather(shape, axis)), [1, 0, 2]), shape)",
     "!batch_dims"},
    {"GatherV2", "Scattered(g, GatherV2@(Places(Shape(x)), x1, x2))"},
    {"DynamicPartition", .build = partition},
    {"DynamicStitch ParallelDynamicStitch", .build = stitch},
    {"GatherNd", "ScatterNd(x1, g, Shape(x, out_type=x1))"},
    {"ScatterNd", "; GatherNd(g, x0)"},
    {"TensorScatterAdd ScatterNdNonAliasingAdd", "g; ; GatherNd(g, x1)"},
    {"TensorScatterSub", "g; ; -GatherNd(g, x1)"},
    {"TensorScatterUpdate", "TensorScatterUpdate(g, x1, ZerosLike(x2)); ; GatherNd(g, x1)"},
    {"Diag", "DiagPart(g)"},
    {"DiagPart", "Diag(g)"},
    {"MatrixDiag", "MatrixDiagPart(g)"},
    {"MatrixDiagV3", "MatrixDiagPartV3@(g, x1, 0.0)"},
    {"MatrixBandPart", "MatrixBandPart(g, x1, x2)"},
    {"SpaceToDepth", "DepthToSpace@(g)"},
    {"DepthToSpace", "SpaceToDepth@(g)"},
    {"SpaceToBatchND", "BatchToSpaceND(g, x1, x2)"},
    {"BatchToSpaceND", "SpaceToBatchND(g, x1, x2)"},
    {"SpaceToBatch", "BatchToSpace@(g, x1)"},
    {"BatchToSpace", "SpaceToBatch@(g, x1)"},
    {"QuantizeAndDequantizeV4", "all = QuantizeAndDequantizeV4Grad@(g, x, x1, x2); all; all:1; all:2"},
    {"FakeQuantWithMinMaxArgs", "FakeQuantWithMinMaxArgsGradient@(g, x)"},
    {"FakeQuantWithMinMaxVars", "all = FakeQuantWithMinMaxVarsGradient@(g, x, x1, x2); all; all:1; all:2"},

    /* A list's gradient is a list, in which a missing item stands for zeros. */
    {"EmptyTensorList TensorListReserve TensorListLength TensorListElementShape", ""},
    {"TensorListFromTensor", "TensorListStack(g, Slice(Shape(x), [1], [-1]), element_dtype=x)"},
    {"TensorListStack", "TensorListFromTensor(g, -1)"},
    {"TensorListGetItem",
     "TensorListSetItem(TensorListReserve(-1, TensorListLength(x), element_dtype=g), x1, g)"},
    {"TensorListSetItem",
     "TensorListSetItem(g, x1, ZerosLike(x2)); ; TensorListGetItem(g, x1, Shape(x2), element_dtype=x2)",
     "!resize_if_index_out_of_bounds"},
    {"TensorListPushBack", "both = TensorListPopBack(g, Shape(x1), element_dtype=x1); both; both:1"},
    {"TensorListPopBack", "TensorListPushBack(g0, g1)"},
    {0},
};
