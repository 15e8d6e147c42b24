/* Each program must give what it gives with a reversal of no axes after each node, which stops fusion. All
 * run with their shapes declared and undeclared, so both the fast ways and the recipes are taken. */
#include "tests/support/op_cases.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define VALID " strides=[1,1,1,1] padding='VALID'\n"
#define SAME " strides=[1,1,1,1] padding='SAME'\n"
#define ROW_MEAN ", const int32[1] -1) keep_dims=true\n"
/* Small tensors are chained only if that saves several nodes. */
#define FOUR_MORE "b = Square(a)\nc = Neg(b)\nd = Exp(c)\nSqrt(d)"

static const char *const programs[] = {
    /* Products */
    "p = MatMul(float[7,9] noise, const float[9,21] noise)\nb = BiasAdd(p, const float[21] noise)\nRelu(b)",
    "p = MatMul(float[1,9] noise, const float[21,9] noise) transpose_b=true\ns = Mul(const float[21] noise, "
    "p)\nSub(s, const float[] 2)",
    "p = MatMul(float[7,9] noise, float[9,5] noise)\nb = BiasAdd(p, float[5] noise)\nr = Neg(float[7,5] "
    "noise)\na = AddV2(r, b)\nRelu6(a)",
    "p = MatMul(float[3,9] noise, const float[9,5] noise)\na = AddV2(p, float[3,5] noise)\nMul(a, const "
    "float[5] noise)",
    "p = MatMul(float[3,9] noise, const float[9,5] noise)\nSub(const float[5] noise, p)",
    "x = Neg(float[8,8] noise)\np = MatMul(x, const float[8,8] noise)\nAddV2(p, x)",
    "p = BatchMatMulV2(float[2,3,9] noise, const float[9,8] noise)\nr = Reshape(p, const int32[4] -1 3 2 "
    "4)\nAddV2(r, const float[2,4] noise)",
    "p = BatchMatMulV2(float[2,3,9] noise, const float[9,8] noise)\nr = Reshape(p, const int32[2] 8 "
    "6)\nAddV2(r, const float[6] noise)",
    "p = Einsum({float[2,3,4,5] noise, const float[4,5,2,6] noise}) equation='...abc,bcde->...ade'\nAddV2(p, "
    "const float[6] noise)",
    "p = Einsum({float[4,4] noise, const float[4,4] noise}) equation='ab,cb->ac'\nRelu(p)",
    /* A sum that broadcasts the product, and one with an operand for each row */
    "p = MatMul(float[1,9] noise, const float[9,5] noise)\nAddV2(p, float[4,5] noise)",
    "p = MatMul(float[5,9] noise, const float[9,5] noise)\nMul(p, const float[5,1] noise)",
    "p = MatMul(float[0,9], const float[9,5] noise)\nBiasAdd(p, const float[5] noise)",
    /* A result that something else reads */
    "p = MatMul(float[3,9] noise, const float[9,5] noise)\nr = Relu(p)\nIdentityN({p, r})",
    /* Weights in a variable, and in one that holds another shape than it declares */
    "v = VarHandleOp() dtype=float shape=<9,5> shared_name='v'\nAssignVariableOp(v, float[9,5] noise)\n"
    "w = ReadVariableOp(v) dtype=float\np = MatMul(float[3,9] noise, w)\nRelu(p)\nAssignVariableOp(v, "
    "float[9,5] noise)\nRelu(p)",
    "v = VarHandleOp() dtype=float shape=<9,5> shared_name='v'\nu = VarHandleOp() dtype=float shape=<5,9> "
    "shared_name='v'\n"
    "AssignVariableOp(u, float[5,9] noise)\nw = ReadVariableOp(v) dtype=float\n"
    "x = PlaceholderWithDefault(float[3,5] noise) shape=<...>\np = MatMul(x, w)\n"
    "r = Relu(p)\nh = PlaceholderWithDefault(r) shape=<...>\nIdentity(h)",

    /* Variables that are packed through a reshape or a transpose */
    "v = VarHandleOp() dtype=float shape=<5,9> shared_name='v'\nAssignVariableOp(v, float[5,9] noise)\nw = "
    "ReadVariableOp(v) dtype=float\nt = Transpose(w, const int32[2] 1 0)\np = MatMul(float[3,9] noise, "
    "t)\nRelu(p)",
    "v = VarHandleOp() dtype=float shape=<3,2,5> shared_name='v'\nAssignVariableOp(v, float[3,2,5] noise)\nw "
    "= ReadVariableOp(v) dtype=float\nt = ExpandDims(w, const int32[] 0)\np = Pad(float[1,1,9,2] noise, "
    "const int32[4,2] 0 0 0 0 1 2 0 0)\nc = Conv2D(p, t)" VALID "Relu(c)",

    /* A gradient's product, added to the sum so far */
    "p = MatMul(float[9,7] noise, float[9,21] noise) transpose_a=true\ns = Neg(float[7,21] noise)\nAddN({s, "
    "p})",
    "p = MatMul(float[9,1] noise, const float[9,21] noise) transpose_a=true\nRelu(p)",

    /* Concatenations that are finished as layers are, and one that is also read as it is */
    "a = ConcatV2({float[2,70,16] noise, float[2,70,19] noise}, const int32[] -1)\nb = ConcatV2({a, "
    "float[2,70,33] noise}, const int32[] -1)\n"
    "m = Mul(b, const float[68] noise)\ns = AddV2(m, const float[68] noise)\nRelu(s)",
    "a = ConcatV2({float[3,16] noise, float[3,17] noise}, const int32[] 1)\nb = ConcatV2({float[3,20] noise, "
    "a, a}, const int32[] 1)\n"
    "s = AddV2(b, float[3,86] noise)\nt = Sigmoid(s)\nm = Mul(s, t)\nIdentityN({m, a})",

    /* Convolutions that write into their concatenation: plain, by Winograd's method, and beside a copy */
    "x = Identity(float[2,16,17,32] noise)\na = Conv2D(x, const float[1,1,32,19] noise)" SAME
    "s = Sigmoid(a)\ng = Mul(a, s)\n"
    "b = Conv2D(x, const float[3,3,32,33] noise)" SAME "r = Relu(b)\nConcatV2({g, x, r}, const int32[] 3)",
    "x = Identity(float[1,5,6,16] noise)\na = Conv2D(x, const float[1,1,16,16] noise)" SAME
    "s = AddV2(a, x)\n"
    "b = Conv2D(x, const float[1,1,16,20] noise)" SAME "ConcatV2({s, b}, const int32[] -1)",
    "x = Identity(float[1,5,6,16] noise)\na = Conv2D(x, const float[1,1,16,32] noise)" SAME
    "s = Reshape(a, const int32[2] 60 16)\n"
    "ConcatV2({s, float[60,16] noise}, const int32[] 1)",

    /* Squeeze-and-excite: a gate for each image, and one for all */
    "m = Mul(float[2,1,1,12] noise, float[2,14,14,12] noise)\nc = Conv2D(m, const float[1,1,12,21] "
    "noise)" SAME "AddV2(c, float[2,14,14,21] noise)",
    "m = Mul(float[2,14,14,12] noise, float[1,1,1,12] noise)\nConv2D(m, const float[1,1,12,21] noise) "
    "strides=[1,1,1,1] padding='SAME'",
    "m = Mul(float[2,40,40,12] noise, float[2,1,1,12] noise)\nc = Conv2D(m, const float[1,1,12,64] "
    "noise)" SAME "d = DepthwiseConv2dNative(c, const float[3,3,64,1] noise)" SAME "Relu(d)",

    /* Narrow types, by packed weights */
    "x = Cast(float[3,9] noise) DstT=bfloat16\nw = Cast(const float[9,5] noise) DstT=bfloat16\nMatMul(x, w)",
    "w = Identity(const int8[1,2,4] -128 127 3 -4 -128 6 7 8)\nBatchMatMulV3(int8[3,2] -128 -128 1 2 127 -5, "
    "w) Tout=int32",
    "w = Identity(const uint8[4,2] 255 1 2 3 200 5 6 7)\nMatMul(uint8[1,2] 250 3, w) transpose_b=true",

    /* Gates: GELU in both forms, SiLU and hard-swish, and what only looks like one */
    "x = MatMul(float[9,9] noise, const float[9,21] noise)\nh = Mul(const float[] 0.5, x)\nn = RealDiv(x, "
    "const float[] 1.4142135)\ne = Erf(n)\na = AddV2(const float[] 1, e)\nMul(h, a)",
    "x = Mul(float[70] noise, float[] 5)\np = Pow(x, const float[] 3)\nc = Mul(p, const float[] 0.044715)\ns "
    "= AddV2(x, c)\nu = Mul(const float[] 0.79788, s)\nt = Tanh(u)\na = AddV2(t, const float[] 1)\nh = "
    "Mul(a, const float[] 0.5)\nMul(x, h)",
    "x = Conv2D(float[1,12,13,32] noise, const float[3,3,32,32] noise)" SAME "s = Sigmoid(x)\nMul(x, s)",
    "x = DepthwiseConv2dNative(float[1,7,7,10] noise, const float[3,3,10,1] noise)" SAME
    "a = AddV2(x, const float[] 3)\nr = Relu6(a)\nm = Mul(x, r)\nRealDiv(m, const float[] 6)",
    "x = AddV2(float[2000] noise, float[2000] noise)\ns = Sigmoid(x)\nm = Mul(x, s)\nSub(m, x)",
    "x = Identity(float[9] noise)\na = AddV2(x, const float[] 3)\nr = Relu6(a)\nMul(x, r)",
    "x = Identity(float[9] noise)\ns = Sigmoid(x)\nMul(float[9] noise, s)",

    /* Convolutions */
    "p = Pad(float[1,9,8,3] noise, const int32[4,2] 0 0 1 2 0 1 0 0)\nc = Conv2D(p, const float[3,3,3,6] "
    "noise)" VALID "n = FusedBatchNormV3(c, const float[6] noise, const float[6] noise, const float[6] "
    "noise, const float[6] 0.5) is_training=false epsilon=0.1\nRelu(n)",
    "p = Pad(float[1,4,4,3] noise, const int32[4,2] 0 0 0 0 0 0 0 1)\nConv2D(p, const float[2,2,4,6] "
    "noise)" VALID,
    "p = Pad(float[1,4,4,3] noise, const int32[4,2] 0 0 1 0 0 0 0 0)\nConv2D(p, const float[2,2,3,6] "
    "noise)" SAME,
    "c = Conv2D(float[2,12,13,32] noise, const float[3,3,32,32] noise)" SAME
    "s = Mul(c, const float[1,1,1,32] noise)\nr = Neg(float[2,12,13,32] noise)\na = AddV2(s, r)\nRelu(a)",
    "c = Conv2D(float[2,12,13,16] noise, const float[5,5,16,16] noise)" SAME "Mul(c, const float[16] noise)",
    "c = Conv2D(float[1,5,5,6] noise, const float[2,2,3,4] noise)" SAME "Relu(c)",
    "c = Conv2D(float[1,5,5,6] noise, const float[2,2,3,38] noise)" SAME "Mul(c, const float[38] noise)",
    "c = Conv2D(float[2,7,9,32] noise, const float[3,2,4,32] noise)" SAME
    "s = Mul(c, const float[32] noise)\nRelu(s)",
    "c = DepthwiseConv2dNative(float[1,7,7,10] noise, const float[3,3,10,1] noise)" SAME
    "s = Mul(c, const float[10] noise)\na = AddV2(s, const float[10] noise)\nRelu6(a)",
    "c = DepthwiseConv2dNative(float[1,4,4,3] noise, const float[3,3,3,2] noise)" SAME
    "Mul(c, const float[6] noise)",
    "c = Conv3D(float[1,3,4,4,2] noise, const float[2,2,2,2,5] noise) strides=[1,1,2,1,1] "
    "padding='SAME'\nRelu(c)",

    "c = DepthwiseConv2dNative(float[1,9,23,19] noise, const float[7,7,19,1] noise)" SAME
    "s = Mul(c, const float[19] noise)\nRelu(s)",

    /* Stacks: a residual block, a reshape between layers, and a sum that only a recipe can do */
    "x = Neg(float[2,48,40,8] noise)\ne = Conv2D(x, const float[1,1,8,48] noise)" SAME "r = Relu6(e)\n"
    "d = DepthwiseConv2dNative(r, const float[3,3,48,1] noise)" SAME "b = BiasAdd(d, float[48] noise)\n"
    "p = Conv2D(b, const float[1,1,48,8] noise)" SAME "AddV2(p, x)",
    "e = Conv2D(float[1,64,32,4] noise, const float[1,1,4,48] noise)" SAME
    "r = Reshape(e, const int32[4] 1 32 64 48)\nd = DepthwiseConv2dNative(r, const float[3,3,48,1] "
    "noise)" SAME "Relu(d)",
    "e = Conv2D(float[1,16,16,4] noise, const float[1,1,4,8] noise)" SAME "a = AddV2(e, float[16,8] noise)\n"
    "d = DepthwiseConv2dNative(a, const float[3,3,8,1] noise)" SAME "Relu(d)",

    /* Chains */
    "x = Identity(float[3,700] noise)\nh = Mul(const float[] 0.5, x)\nn = Mul(x, const float[] -0.7071)\ne = "
    "Erfc(n)\nMul(h, e)",
    "x = Neg(float[2,3,40] noise)\nm = Mean(x" ROW_MEAN "d = SquaredDifference(x, m)\nv = Mean(d" ROW_MEAN
    "e = AddV2(v, const float[] 0.001)\nr = Rsqrt(e)\ns = Mul(r, float[40] noise)\nc = Sub(x, m)\ny = Mul(c, "
    "s)\nAddV2(y, float[1,1,40] noise)",
    "x = Identity(float[2,5000] noise)\nm = Max(x, const int32[] 1) keep_dims=true\nd = Sub(x, m)\ne = "
    "Exp(d)\ns = Sum(e" ROW_MEAN "RealDiv(e, s)",
    "x = Identity(float[40,40] noise)\nm = Mean(x, const int32[1] 0) keep_dims=true\nSub(x, m)",
    "m = Mean(float[4,40] noise" ROW_MEAN "a = Mul(m, float[4,1] noise)\n" FOUR_MORE,
    "m = Sum(float[4,1] noise" ROW_MEAN "a = Mul(m, float[4,40] noise)\n" FOUR_MORE,
    "a = AddV2(float[5,1] noise, float[600] noise)\nTanh(a)",
    "a = Mul(float[2,3,40] noise, float[2,1,40] noise)\nSigmoid(a)",
    "a = Mul(float[] 3, float[1,1] 2)\n" FOUR_MORE,
    "a = Mul(float[0,4], float[4] 2)\n" FOUR_MORE,
    "t = Tanh(float[9] noise)\na = TanhGrad(t, float[9] noise)\n" FOUR_MORE,

    "a = Mul(float[] 3, float[2,3] noise)\nb = Sub(float[2,3] noise, a)\nc = Maximum(b, a)\nd = Mul(c, const "
    "float[] 2)\nSub(d, b)",

    /* The gradient of a pooled Relu, with windows that overlap */
    "r = Relu(float[2,6,5,3] noise)\np = MaxPool(r) ksize=[1,2,2,1]" VALID
    "g = MaxPoolGrad(r, p, float[2,5,4,3] noise) ksize=[1,2,2,1]" VALID "ReluGrad(g, r)",

    /* Attention: as BERT, GPT-2, Whisper and Keras spell it, one query, shared keys, and what only the recipe
       can do */
    "q = Transpose(float[2,80,3,8] noise, const int32[4] 0 2 1 3)\nk = Transpose(float[2,37,3,8] noise, "
    "const int32[4] 0 2 1 3)\nv = Transpose(float[2,37,3,5] noise, const int32[4] 0 2 1 3)\n"
    "s = BatchMatMulV2(q, k) adj_y=true\nd = RealDiv(s, const float[] 0.3)\nm = AddV2(d, float[2,1,1,37] "
    "noise)\np = Softmax(m)\no = BatchMatMulV2(p, v)\nTranspose(o, const int32[4] 0 2 1 3)",
    "s = BatchMatMulV2(float[2,7,4] noise, float[2,4,9] noise)\nm = Mul(s, float[1,7,9] noise)\nb = "
    "Sub(float[7,1] noise, m)\np = Softmax(b)\nh = Mul(float[2,1,1] noise, p)\nBatchMatMulV2(h, "
    "float[2,9,20] noise)",
    "s = BatchMatMulV2(float[6,5,4] noise, float[6,9,4] noise) adj_y=true\nr = Reshape(s, const int32[4] 2 3 "
    "5 9)\nm = AddV2(r, float[2,1,5,9] noise)\nb = Reshape(m, const int32[3] 6 5 9)\np = "
    "Softmax(b)\nBatchMatMulV2(p, float[6,9,4] noise)",
    "s = Einsum({float[2,9,3,4] noise, float[2,6,3,4] noise}) equation='aecd,abcd->acbe'\nc = "
    "Greater(float[2,1,6,9] noise, float[] 0.3)\nm = SelectV2(c, s, const float[] -1e9)\np = Softmax(m)\nz = "
    "SelectV2(c, p, const float[] 0)\nEinsum({z, float[2,9,3,5] noise}) equation='acbe,aecd->abcd'",
    "s = Einsum({float[3,1,19] noise, float[3,70,19] noise}) equation='...qd,...kd->...qk'\np = "
    "Softmax(s)\nEinsum({float[3,70,6] noise, p}) equation='hkd,hqk->hdq'",
    "s = BatchMatMulV2(float[2,3,8,4] noise, float[2,1,9,4] noise) adj_y=true\nn = Shape(s)\nf = Fill(n, "
    "float[] 1)\nc = Greater(f, float[8,1] noise)\nm = SelectV2(c, float[9] noise, s)\np = "
    "Softmax(m)\nBatchMatMulV2(p, float[2,1,9,4] noise)",
    "s = MatMul(float[3,4] noise, float[4,5] noise)\nm = AddV2(s, float[2,3,5] noise)\np = "
    "Softmax(m)\nBatchMatMulV2(p, float[5,2] noise)",
    "s = MatMul(float[5,4] noise, float[4,5] noise)\np = Softmax(s)\nMatMul(p, float[5,2] noise) "
    "transpose_a=true",
    "s = BatchMatMulV2(float[1,3,4] noise, float[1,4,5] noise)\np = Softmax(s)\nBatchMatMulV2(p, "
    "float[2,5,2] noise)",
    "s = MatMul(float[3,4] noise, float[4,2] noise)\nm = AddV2(s, float[3,2] 0 -inf -inf -inf nan 0)\np = "
    "Softmax(m)\nMatMul(p, float[2,2] noise)",

    /* Transposes */
    "q = Transpose(float[2,5,3,4] noise, const int32[4] 0 2 1 3)\nk = Transpose(float[2,6,3,4] noise, const "
    "int32[4] 0 2 3 1)\n"
    "p = BatchMatMulV2(q, k)\nTranspose(p, const int32[4] 2 0 1 3)",
    "a = Transpose(float[4,3] noise, const int64[2] 1 0)\np = MatMul(a, float[5,4] noise) "
    "transpose_b=true\nTranspose(p, const int32[2] 1 0)",
    "a = Transpose(float[4,1,3] noise, const int32[3] 1 0 2)\nBatchMatMulV2(a, float[2,4,5] noise) "
    "adj_x=true",
};

/* So that the graph can be built, and it is the run that fails. */
#define HIDDEN(tensor) "x = PlaceholderWithDefault(" tensor ") shape=<...>\n"

static const op_case edges[] = {
    {HIDDEN("float[1] 1") "p = MatMul(float[3,9] 1, const float[9,5] 1)\nBiasAdd(p, x)",
     .error = TF_INVALID_ARGUMENT, .differs = "its own fusion skips the check"},
    {"c = Conv2D(float[1,1,1,2] 1, const float[1,1,2,1] 2 -1)" VALID "Mul(c, const float[1] inf)",
     "float[1,1,1,1] inf", .differs = "it folds the scale into the filter, which gives NaN"},
    {"p = MatMul(float[1,2] 1, float[2,1] 1)\nIdentity(float[] 7, ^p)", "float[] 7"},
    {HIDDEN("float[3,8] 1") "p = MatMul(x, const float[9,5] 1)\nRelu(p)", .error = TF_INVALID_ARGUMENT},
    {HIDDEN("float[1,3,9] 1") "p = MatMul(x, const float[9,5] 1)\nRelu(p)", .error = TF_INVALID_ARGUMENT},
    {HIDDEN("float[1,16,16,3] 1") "e = Conv2D(x, const float[1,1,4,8] 1)" SAME
                                  "d = DepthwiseConv2dNative(e, const float[3,3,8,1] 1)" SAME "Relu(d)",
     .error = TF_INVALID_ARGUMENT},
    {HIDDEN("float[3] 1") "a = Mul(x, float[4] 1)\n" FOUR_MORE, .error = TF_INVALID_ARGUMENT},
    {HIDDEN("float[1] 1") "a = ReluGrad(float[4] 1, x)\n" FOUR_MORE, .error = TF_INVALID_ARGUMENT},
    {HIDDEN("float[2,2,2] 1") "a = Transpose(x, const int32[2] 1 0)\nBatchMatMulV2(a, float[2,2] 1)",
     .error = TF_INVALID_ARGUMENT},
};

/* Follows each named line but a variable's with that reversal. The caller frees the text. */
static char *kept_apart(const char *program) {
    char *text = NULL;
    size_t size = 0;
    FILE *stream = open_memstream(&text, &size);
    for (const char *line = program, *end; (end = strchr(line, '\n')); program = line = end + 1) {
        const int length = (int)(end - line);
        if (line[1] == ' ' && strncmp(line + 4, "VarHandleOp", 11) != 0)
            fprintf(stream, "%c_%.*s\n%c = ReverseV2(%c_, int32[0])\n", *line, length - 1, line + 1, *line,
                    *line);
        else
            fprintf(stream, "%.*s\n", length, line);
    }
    fputs(program, stream);
    fclose(stream);
    return text;
}

int main(void) {
    enum {
        COUNT = sizeof programs / sizeof programs[0]
    };
    op_case cases[COUNT];
    for (int i = 0; i < COUNT; i++)
        cases[i] = (op_case){programs[i], .same_as = kept_apart(programs[i]), .tolerance = 1e-4};
    const int failed = run_op_cases("results", cases, COUNT);
    for (int i = 0; i < COUNT; i++) free((char *)cases[i].same_as);
    return failed + run_op_cases("edges", edges, sizeof edges / sizeof edges[0]);
}
