/* Every rule's gradient is compared with central differences. TensorFlow's C API lacks many of these rules.
 */
#include "tests/api/building.h"
#include "tests/support/op_attrs.h"
#include "tests/support/op_elements.h"

#include <math.h>

#define SMALL "double[3] -0.6 0.2 0.7"
#define ABOVE_ONE "double[3] 1.2 2.5 3"
#define PAIR "double[2,1] 0.5 2, " ABOVE_ONE
#define COMPLEX "complex128[2] 0.3+0.4i -0.7+0.2i"
#define MATRIX "double[2,3] noise"
#define SQUARES "double[2,2] noise, double[2,2] noise"
#define IMAGE "double[1,4,4,2] noise"
#define VOLUME "double[1,3,3,3,1] noise"
#define WINDOW "ksize=[1,2,2,1] strides=[1,2,2,1] padding='VALID'"
#define STRIDED "strides=[1,2,2,1] padding='SAME'"
#define BATCH "float[2,2,1,2] noise, float[2] noise, float[2] noise, "

/* Each of the ops is applied to the inputs and attributes, which are written as in op cases. */
static const struct {
    const char *ops, *arguments;
} rows[] = {
    {"Neg Abs Square Reciprocal Exp Expm1 Log1p Sigmoid Tanh Sin Cos Tan Sinh Cosh Asin Acos Atan Asinh "
     "Atanh Erf Erfc Erfinv MatrixDiag "
     "Floor Relu Relu6 LeakyRelu Elu Selu Softplus Softsign L2Loss Identity Diag",
     "(" SMALL ")"},
    {"Sqrt Rsqrt Log Acosh Lgamma Digamma", "(" ABOVE_ONE ")"},
    {"Square Exp Log Sin Tanh Sqrt Conj", "(" COMPLEX ")"},
    {"Real Imag ComplexAbs Angle", "(" COMPLEX ") Tout=double"},
    {"Complex", "(" PAIR ") Tout=complex128"},
    {"Mul RealDiv", "(" COMPLEX ", complex128[] 1+2i)"},
    {"Cast", "(float[2] 1 2) DstT=double"},
    {"AddV2 Sub Mul MulNoNan RealDiv DivNoNan FloorMod SquaredDifference Pow Xlogy Xlog1py Xdivy Atan2 "
     "Maximum Minimum",
     "(" PAIR ")"},
    {"ClipByValue", "(" SMALL ", double[] -0.5, double[] 0.5)"},
    {"Select SelectV2", "(bool[3] 1 0 1, " SMALL ", " ABOVE_ONE ")"},
    {"AddN Pack IdentityN", "({" SMALL ", " ABOVE_ONE "})"},
    {"ReluGrad LeakyReluGrad SigmoidGrad TanhGrad", "(" ABOVE_ONE ", " SMALL ")"},
    {"Sum Mean Max Min Prod EuclideanNorm", "(double[2,3,2] noise, int32[2] 0 -1)"},
    {"Sum Mean Max Prod", "(" MATRIX ", int64[] 1) keep_dims=true"},
    {"Prod", "(double[2,3] 0 2 3 0 0 4, int32[] 1)"},
    {"Cumsum ExpandDims", "(" MATRIX ", int32[] 1)"},
    {"Cumsum", "(" MATRIX ", int32[] 1) reverse=true"},
    {"Cumsum", "(" MATRIX ", int32[] 1) reverse=true exclusive=true"},
    {"SegmentSum Gather", "(" MATRIX ", int32[2] 1 1)"},
    {"UnsortedSegmentSum UnsortedSegmentMax UnsortedSegmentMin", "(" SMALL ", int64[3] 1 -1 0, int32[] 2)"},
    {"MatMul", "(" SQUARES ")"},
    {"MatMul", "(" SQUARES ") transpose_a=true"},
    {"MatMul", "(" SQUARES ") transpose_b=true"},
    {"MatMul", "(" SQUARES ") transpose_a=true transpose_b=true"},
    {"BatchMatMulV2", "(double[3,2,2] noise, double[2,2] noise)"},
    {"BatchMatMulV2", "(" SQUARES ") adj_x=true"},
    {"BatchMatMulV2", "(" SQUARES ") adj_y=true"},
    {"BatchMatMulV2", "(" SQUARES ") adj_x=true adj_y=true"},
    {"Reshape Tile", "(" MATRIX ", int32[2] 3 2)"},
    {"BroadcastTo", "(" SMALL ", int32[2] 2 3)"},
    {"Fill", "(int32[1] 3, double[] 2)"},
    {"Transpose ConjugateTranspose", "(double[2,3,2] noise, int32[3] 1 2 0)"},
    {"ReverseV2", "(" MATRIX ", int32[1] 1)"},
    {"ReverseSequence", "(" MATRIX ", int64[2] 2 3) seq_dim=1"},
    {"Roll", "(" SMALL ", int32[] 1, int32[] 0)"},
    {"Unpack", "(" MATRIX ") num=3 axis=1"},
    {"Split", "(int32[] 1, " MATRIX ") num_split=3"},
    {"SplitV", "(" MATRIX ", int64[2] 1 2, int32[] 1) num_split=2"},
    {"ConcatV2", "({" MATRIX ", double[2,1] noise}, int32[] -1)"},
    {"Slice", "(" MATRIX ", int64[2] 1 1, int64[2] 1 -1)"},
    {"StridedSlice", "(" MATRIX ", int32[2] 1 2, int32[2] 2 0, int32[2] 1 -1) shrink_axis_mask=1"},
    {"StridedSliceGrad", "(int32[1] 5, int32[1] 0, int32[1] 5, int32[1] 2, " SMALL ")"},
    {"Pad", "(" MATRIX ", int32[2,2] 1 0 2 1)"},
    {"PadV2", "(" MATRIX ", int32[2,2] 1 0 2 1, double[] 3)"},
    {"MirrorPad MirrorPadGrad", "(double[5] noise, int32[1,2] 1 1) mode='REFLECT'"},
    {"GatherV2", "(double[2,3,2] noise, int32[2,2] 2 0 2 1, int32[] -2)"},
    {"GatherNd", "(" MATRIX ", int64[2,2] 1 2 1 2)"},
    {"ScatterNd", "(int32[3,1] 1 1 3, " SMALL ", int32[1] 4)"},
    {"ScatterNdNonAliasingAdd TensorScatterAdd TensorScatterSub TensorScatterUpdate",
     "(" SMALL ", int32[1,1] 1, double[1] 4)"},
    {"DiagPart Softmax LogSoftmax", "(double[3,3] noise)"},
    {"MatrixBandPart", "(" MATRIX ", int64[] 0, int64[] 1)"},
    {"SpaceToDepth DepthToSpace", "(double[1,2,2,4] noise) block_size=2"},
    {"SpaceToBatchND BatchToSpaceND", "(double[2,2,1] noise, int32[1] 2, int32[1,2] 0 0)"},
    {"Ndtri", "(double[2] 0.1 0.7)"},
    {"TopKV2", "(double[2,2,3] noise, int32[] 2)"},
    {"GatherV2", "(double[2,2,3] noise, int32[2,2] 2 0 1 1, int32[] 2) batch_dims=1"},
    {"DynamicPartition", "(double[2,2,2] noise, int32[2,2] 2 0 2 2) num_partitions=3"},
    {"DynamicStitch", "({int32[1] 1, int32[2] 2 0}, {double[1,2] noise, double[2,2] noise})"},
    {"SpaceToBatch BatchToSpace", "(double[4,2,2,1] noise, int32[2,2] 0 0 0 0) block_size=2"},
    {"Einsum", "({" MATRIX ", double[3,2] noise}) equation='ij,jk->ki'"},
    {"Einsum", "({double[2,1,3] noise, double[3,2,2] noise}) equation='a...b,b...->...a'"},
    {"Einsum", "({double[2,2,3] noise, double[2,2] noise}) equation='iij,...k->...i'"},
    {"Einsum", "({" MATRIX "}) equation='ij->i'"},
    {"Einsum", "({" COMPLEX ", " COMPLEX "}) equation='i,j->ij'"},
    {"LRN", "(float[1,1,2,3] noise) depth_radius=1"},
    {"CTCLoss", "(double[3,2,3] noise, int64[2,2] 0 0 1 0, int32[2] 0 1, int32[2] 3 2)"},
    {"CropAndResize", "(float[1,3,3,1] noise, float[1,4] 0.1 0.2 0.8 0.9, int32[1] 0, int32[2] 2 2)"},
    {"BiasAdd", "(" MATRIX ", " SMALL ")"},
    {"SoftmaxCrossEntropyWithLogits", "(" MATRIX ", double[2,3] 0.2 0.3 0.5 0 1 0)"},
    {"SparseSoftmaxCrossEntropyWithLogits", "(" MATRIX ", int32[2] 2 0)"},
    {"Conv2D DepthwiseConv2dNative", "(" IMAGE ", double[3,3,2,1] noise) " STRIDED},
    {"Conv2DBackpropInput", "(int32[4] 1 4 4 2, double[3,3,2,1] noise, double[1,2,2,1] noise) " STRIDED},
    {"Conv2DBackpropFilter", "(" IMAGE ", int32[4] 3 3 2 1, double[1,2,2,1] noise) " STRIDED},
    {"Conv3D", "(" VOLUME ", double[2,2,2,1,1] noise) strides=[1,1,1,1,1] padding='VALID'"},
    {"MaxPool AvgPool", "(" IMAGE ") " WINDOW},
    {"MaxPoolV2", "(" IMAGE ", int32[4] 1 2 2 1, int32[4] 1 2 2 1) padding='VALID'"},
    {"MaxPool3D AvgPool3D", "(float[1,2,2,2,1] iota) ksize=[1,2,2,1,1] strides=[1,1,1,1,1] padding='VALID'"},
    {"ResizeBicubic ResizeBilinear ResizeNearestNeighbor", "(float[1,2,2,1] noise, int32[2] 3 4)"},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3", "(" BATCH "float[0], float[0]) epsilon=0.1"},
    {"FusedBatchNorm FusedBatchNormV2 FusedBatchNormV3",
     "(" BATCH "float[2] 0 1, float[2] 1 2) is_training=false"},
};

enum {
    MOST_TENSORS = 8
};

/* A row's op, over constants. */
typedef struct {
    TF_Graph *graph;
    TF_Output inputs[MOST_TENSORS], outputs[MOST_TENSORS];
    int input_count, output_count;
} application;

/* A change to one element of one input. */
typedef struct {
    int input;
    int64_t element;
    number amount;
} nudge;

static TF_Output add_input(application *self, scanner *in, nudge change) {
    TF_Tensor *value = scan_tensor(in).value;
    if (self->input_count == change.input)
        set_number(value, change.element, get_number(value, change.element) + change.amount);
    const char name[] = {'x', (char)('0' + self->input_count), '\0'};
    return self->inputs[self->input_count++] = constant_of(self->graph, name, value);
}

static application apply(const char *op, const char *arguments, nudge change) {
    application self = {TF_NewGraph()};
    scanner in = {arguments, arguments};
    TF_OperationDescription *desc = TF_NewOperation(self.graph, op, "y");
    scan_expect(&in, '(');
    do {
        const int first = self.input_count;
        const bool is_list = scan_take(&in, '{');
        do add_input(&self, &in, change);
        while (is_list && scan_take(&in, ','));
        if (is_list && scan_take(&in, '}'))
            TF_AddInputList(desc, self.inputs + first, self.input_count - first);
        else
            TF_AddInput(desc, self.inputs[first]);
    } while (scan_take(&in, ','));
    scan_expect(&in, ')');
    while (scan_peek(&in)) scan_attr(&in, desc);
    TF_Operation *oper = finished(desc).oper;
    /* The other outputs of these are statistics, indices or gradients themselves. */
    self.output_count =
        strstr(op, "BatchNorm") || strstr(op, "TopK") || strstr(op, "CTC") ? 1 : TF_OperationNumOutputs(oper);
    for (int i = 0; i < self.output_count; i++) self.outputs[i] = (TF_Output){oper, i};
    return self;
}

static TF_Tensor *evaluate(const application *self, TF_Output output) {
    TF_Tensor *value = NULL;
    if (!TF_TryEvaluateConstant(self->graph, output, &value, status))
        fail_msg("'%s' cannot be evaluated for %s", TF_OperationName(output.oper),
                 TF_OperationOpType(self->outputs[0].oper));
    return value;
}

static bool is_complex(TF_Output output) {
    return TF_OperationOutputType(output) == TF_COMPLEX128;
}

/* The function that is differentiated is a sum of the outputs' elements with these weights. */
static number weight(TF_Output output, int64_t element) {
    const double angle = 1 + 2.0 * (double)element + output.index;
    return is_complex(output) ? sin(angle) + cos(angle) * I : sin(angle);
}

static long double weighted_sum(const char *op, const char *arguments, nudge change) {
    const application self = apply(op, arguments, change);
    long double sum = 0;
    for (int i = 0; i < self.output_count; i++) {
        TF_Tensor *value = evaluate(&self, self.outputs[i]);
        for (int64_t at = 0; at < TF_TensorElementCount(value); at++)
            sum += creall(conjl(weight(self.outputs[i], at)) * get_number(value, at));
        TF_DeleteTensor(value);
    }
    TF_DeleteGraph(self.graph);
    return sum;
}

static number central_difference(const char *op, const char *arguments, nudge change) {
    const long double above = weighted_sum(op, arguments, change);
    change.amount = -change.amount;
    return (above - weighted_sum(op, arguments, change)) / (2 * conjl(-change.amount));
}

static void add_gradients(application *self, TF_Output *gradients) {
    TF_Output weights[MOST_TENSORS];
    for (int i = 0; i < self->output_count; i++) {
        TF_Tensor *value = evaluate(self, self->outputs[i]);
        for (int64_t at = 0; at < TF_TensorElementCount(value); at++)
            set_number(value, at, weight(self->outputs[i], at));
        weights[i] = constant_of(self->graph, (char[]){'w', (char)('0' + i), '\0'}, value);
    }
    TF_AddGradients(self->graph, self->outputs, self->output_count, self->inputs, self->input_count, weights,
                    status, gradients);
    assert_code(TF_OK);
}

static void check_op(const char *op, const char *arguments) {
    application self = apply(op, arguments, (nudge){-1});
    TF_Output gradients[MOST_TENSORS];
    add_gradients(&self, gradients);
    /* As in TensorFlow, a batch norm's running mean and variance count as constants. */
    for (int i = 0; i < (strstr(op, "BatchNorm") ? 3 : self.input_count); i++) {
        const TF_DataType dtype = TF_OperationOutputType(self.inputs[i]);
        if ((gradients[i].oper != NULL) != (usual_tolerance(dtype) > 0))
            fail_msg("%s: input %d has %s gradient", op, i, gradients[i].oper ? "a" : "no");
        if (!gradients[i].oper) continue;
        const double step = dtype == TF_FLOAT ? 1e-2 : 1e-6, tolerance = dtype == TF_FLOAT ? 1e-2 : 1e-6;
        TF_Tensor *input = evaluate(&self, self.inputs[i]), *gradient = evaluate(&self, gradients[i]);
        assert_int_equal(TF_NumDims(gradient), TF_NumDims(input));
        for (int axis = 0; axis < TF_NumDims(input); axis++)
            assert_int_equal(TF_Dim(gradient, axis), TF_Dim(input, axis));
        for (int64_t at = 0; at < TF_TensorElementCount(input); at++) {
            number wanted = central_difference(op, arguments, (nudge){i, at, step});
            if (is_complex(self.inputs[i]))
                wanted += central_difference(op, arguments, (nudge){i, at, step * I});
            if (!(cabsl(get_number(gradient, at) - wanted) <= tolerance * (1 + cabsl(wanted))))
                fail_msg("%s%s: input %d, element %d: %Lg, not %Lg", op, arguments, i, (int)at,
                         creall(get_number(gradient, at)), creall(wanted));
        }
        TF_DeleteTensor(input);
        TF_DeleteTensor(gradient);
    }
    TF_DeleteGraph(self.graph);
}

static void rules_match_differences(void **state) {
    (void)state;
    for (size_t i = 0; i < sizeof rows / sizeof rows[0]; i++)
        for (scanner ops = {rows[i].ops, rows[i].ops}; scan_peek(&ops);)
            check_op(scan_word(&ops).text, rows[i].arguments);
}

static void paths_add_up_and_scopes_stay_apart(void **state) {
    (void)state;
    TF_Output x = constant(graph, "x", 3), first, second;
    TF_Output y = binary(graph, "Mul", "cube", binary(graph, "Mul", "square", x, x), x);
    TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &first);
    TF_AddGradients(graph, &y, 1, &x, 1, NULL, status, &second);
    assert_code(TF_OK);
    assert_memory_equal(TF_OperationName(second.oper), "gradients_1/", 12);
    assert_true(run_for(first) == 27);
    TF_AddGradientsWithPrefix(graph, "gradients", &y, 1, &x, 1, NULL, status, &second);
    assert_code(TF_INVALID_ARGUMENT);
    TF_AddGradientsWithPrefix(graph, "again", &first, 1, &x, 1, NULL, status, &second);
    assert_code(TF_OK);
    assert_true(run_for(second) == 18);
}

static void some_gradients_do_not_exist(void **state) {
    (void)state;
    TF_Output x = constant(graph, "x", 3), unused = constant(graph, "unused", 1), gradient;
    TF_Output stopped = unary(graph, "StopGradient", "stopped", x),
              refused = unary(graph, "PreventGradient", "refused", x);
    TF_AddGradients(graph, &stopped, 1, &x, 1, NULL, status, &gradient);
    assert_code(TF_OK);
    assert_null(gradient.oper);
    TF_AddGradients(graph, &stopped, 1, &unused, 1, NULL, status, &gradient);
    assert_code(TF_INVALID_ARGUMENT);
    TF_AddGradients(graph, &refused, 1, &x, 1, NULL, status, &gradient);
    assert_code(TF_NOT_FOUND);
    assert_int_equal(TF_OperationOutputNumConsumers(refused), 0);

    TF_Output whole = binary(graph, "FloorDiv", "whole", x, unused),
              scaled = binary(graph, "Mul", "scaled", whole, x);
    TF_AddGradients(graph, &whole, 1, &x, 1, NULL, status, &gradient);
    assert_code(TF_NOT_FOUND);
    TF_AddGradients(graph, &scaled, 1, &x, 1, NULL, status, &gradient);
    assert_true(run_for(gradient) == 3);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        GRAPH_TEST(rules_match_differences),
        GRAPH_TEST(paths_add_up_and_scopes_stay_apart),
        GRAPH_TEST(some_gradients_do_not_exist),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
