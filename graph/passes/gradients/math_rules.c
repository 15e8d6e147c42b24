/* Gradients of element-wise ops, reductions and products. */
#include "graph/passes/gradients/rules.h"

static void add_n(const tr_backward *step) {
    for (int i = 0; i < step->node->input_count; i++) step->input_gradients[i] = tr_output_gradient(step, 0);
}

/* Nothing passes a cast to an integer. */
static void cast(const tr_backward *step) {
    if (step->is_wanted[0] && tr_is_differentiable(step->node->output_types[0]))
        tr_apply_formula(step, "Like(g, x)");
}

#define BATCH_MAT_MUL "BatchMatMul BatchMatMulV2 BatchMatMulV3"

const tr_gradient_rule tr_math_gradients[] = {
    {"Floor Ceil Round Rint Sign", "ZerosLike(x)"},
    {"Less LessEqual Greater GreaterEqual Equal NotEqual ApproximateEqual LogicalAnd LogicalOr LogicalNot",
     ""},
    {"FloorDiv TruncateDiv Range", "", .is_dead_end = true},
    {"Cast", .build = cast},
    {"Real", "Like(g, x)"},
    {"Neg", "-g"},
    {"Abs", "g * Sign(x)"},
    {"Square", "g * Conj(2.0 * x)"},
    {"Sqrt", "SqrtGrad(y, g)"},
    {"Rsqrt", "RsqrtGrad(y, g)"},
    {"Reciprocal Inv", "ReciprocalGrad(y, g)"},
    {"Exp", "g * Conj(y)"},
    {"Expm1", "g * Conj(Exp(x))"},
    {"Log", "g / Conj(x)"},
    {"Log1p", "g / Conj(1.0 + x)"},
    {"Sigmoid", "SigmoidGrad(Conj(y), g)"},
    {"Tanh", "TanhGrad(Conj(y), g)"},
    {"Sin", "g * Conj(Cos(x))"},
    {"Cos", "-g * Conj(Sin(x))"},
    {"Tan", "g / Conj(Square(Cos(x)))"},
    {"Sinh", "g * Conj(Cosh(x))"},
    {"Cosh", "g * Conj(Sinh(x))"},
    {"Asin", "g / Conj(Cos(y))"},
    {"Acos", "-g / Conj(Sin(y))"},
    {"Atan", "g / Conj(1.0 + Square(x))"},
    {"Asinh", "g / Conj(Cosh(y))"},
    {"Acosh", "g / Conj(Sinh(y))"},
    {"Atanh", "g / Conj(1.0 - Square(x))"},
    /* The constant is 2 over the root of pi. */
    {"Erf", "g * 1.128379167095513 * Exp(-Square(x))"},
    {"Erfc", "g * -1.128379167095513 * Exp(-Square(x))"},
    {"Lgamma", "g * Digamma(x)"},
    {"Digamma", "g * Polygamma(1.0, x)"},
    /* The constants are half the root of pi, and the root of twice pi. */
    {"Erfinv", "g * 0.886226925452758 * Exp(Square(y))"},
    {"Ndtri", "g * 2.506628274631001 * Exp(0.5 * Square(y))"},
    {"Angle", "Complex(ZerosLike(g), g, Tout=x) / Conj(x)"},
    {"Conj", "Conj(g)"},
    {"Imag", "Complex(ZerosLike(g), g, Tout=x)"},
    {"ComplexAbs", "Like(g, x) * Sign(x)"},
    {"Complex", "Unbroadcast(Real(g, Tout=x), x0); Unbroadcast(Imag(g, Tout=x), x1)"},

    {"AddN", .build = add_n},
    {"Add AddV2", "Unbroadcast(g, x0); Unbroadcast(g, x1)"},
    {"Sub", "Unbroadcast(g, x0); Unbroadcast(-g, x1)"},
    {"Mul", "Unbroadcast(g * Conj(x1), x0); Unbroadcast(g * Conj(x0), x1)"},
    {"MulNoNan", "Unbroadcast(MulNoNan(g, x1), x0); Unbroadcast(MulNoNan(x0, g), x1)"},
    {"Div RealDiv", "Unbroadcast(g / Conj(x1), x0); Unbroadcast(-g * Conj(y / x1), x1)"},
    {"DivNoNan", "Unbroadcast(DivNoNan(g, Conj(x1)), x0); Unbroadcast(-g * Conj(DivNoNan(y, x1)), x1)"},
    {"FloorMod", "Unbroadcast(g, x0); Unbroadcast(-g * FloorDiv(x0, x1), x1)"},
    {"SquaredDifference", "d = 2.0 * g * (x0 - x1); Unbroadcast(d, x0); Unbroadcast(-d, x1)"},
    {"Pow", "Unbroadcast(g * Conj(x1 * Pow(x0, x1 - 1.0)), x0);"
            "Unbroadcast(g * y * Log(SelectV2(Greater(x0, 0.0), x0, 1.0)), x1)"},
    {"Xlogy",
     "Unbroadcast(g * Xlogy(Like(NotEqual(x0, 0.0), g), x1), x0); Unbroadcast(g * Xdivy(x0, x1), x1)"},
    {"Xlog1py", "Unbroadcast(g * Xlog1py(Like(NotEqual(x0, 0.0), g), x1), x0);"
                "Unbroadcast(g * Xdivy(x0, 1.0 + x1), x1)"},
    {"Xdivy",
     "Unbroadcast(g * Xdivy(Like(NotEqual(x0, 0.0), g), x1), x0); Unbroadcast(-g * Xdivy(y, x1), x1)"},
    {"Atan2", "d = g / (Square(x0) + Square(x1)); Unbroadcast(d * x1, x0); Unbroadcast(-d * x0, x1)"},
    {"Maximum", "Unbroadcast(Masked(GreaterEqual(x0, x1), g), x0); Unbroadcast(Masked(Less(x0, x1), g), x1)"},
    {"Minimum", "Unbroadcast(Masked(LessEqual(x0, x1), g), x0); Unbroadcast(Masked(Greater(x0, x1), g), x1)"},
    {"ClipByValue", "low = Less(x, x1); high = Greater(x, x2); SelectV2(LogicalOr(low, high), 0.0, g);"
                    "Unbroadcast(Masked(low, g), x1); Unbroadcast(Masked(high, g), x2)"},
    {"Select", "; Select(x0, g, ZerosLike(g)); Select(x0, ZerosLike(g), g)"},
    {"SelectV2", "; Unbroadcast(Masked(x0, g), x1); Unbroadcast(SelectV2(x0, 0.0, g), x2)"},

    {"Sum", "BroadcastTo(Kept(g), Shape(x))"},
    {"Mean", "BroadcastTo(Kept(g) / Like(FloorDiv(Size(x), Maximum(Size(g), 1)), g), Shape(x))"},
    /* Elements that tie share the gradient. */
    {"Max Min", "won = Like(Equal(x, Kept(y)), g); won * Kept(g / Sum@(won, x1))"},
    /* The product of the other elements is zero unless the only zero, if any, is this one. */
    {"Prod", "zero = Like(Equal(x, 0.0), g); safe = x + zero;"
             "Masked(Equal(Kept(Sum(zero, x1)), zero), Kept(g) * Conj(Kept(Prod(safe, x1)) / safe))"},
    {"EuclideanNorm", "x * Kept(g / y)"},
    {"Cumsum", "Cumsum@(g, x1, reverse=true)", "!reverse"},
    {"Cumsum", "Cumsum(g, x1, exclusive=true)", "exclusive"},
    {"Cumsum", "Cumsum(g, x1)"},
    {"SegmentSum", "Gather(g, x1)"},
    {"UnsortedSegmentSum", "RowsOf(g, x1)"},
    {"UnsortedSegmentMax UnsortedSegmentMin", "won = Like(Equal(x, RowsOf(y, x1)), g); won * RowsOf(g / "
                                              "Maximum(UnsortedSegmentSum(won, x1, x2), 1.0), x1)"},
    {"TopK TopKV2", "Scattered(g, GatherV2(Places(Shape(x)), y1, -1, batch_dims=-1))"},

    {"MatMul", "MatMul(g, Conj(x1), transpose_b=true); MatMul(Conj(x0), g, transpose_a=true)",
     "!transpose_a !transpose_b"},
    {"MatMul", "MatMul(g, Conj(x1)); MatMul(g, Conj(x0), transpose_a=true)", "!transpose_a"},
    {"MatMul", "MatMul(Conj(x1), g, transpose_b=true); MatMul(Conj(x0), g)", "!transpose_b"},
    {"MatMul", "MatMul@(Conj(x1), g); MatMul@(g, Conj(x0))"},
    {BATCH_MAT_MUL,
     "Unbroadcast(BatchMatMulV2(g, x1, adj_y=true), x0); Unbroadcast(BatchMatMulV2(x0, g, adj_x=true), x1)",
     "!adj_x !adj_y"},
    {BATCH_MAT_MUL,
     "Unbroadcast(BatchMatMulV2(g, x1), x0); Unbroadcast(BatchMatMulV2(g, x0, adj_x=true), x1)", "!adj_x"},
    {BATCH_MAT_MUL,
     "Unbroadcast(BatchMatMulV2(x1, g, adj_y=true), x0); Unbroadcast(BatchMatMulV2(x0, g), x1)", "!adj_y"},
    {BATCH_MAT_MUL, "Unbroadcast(BatchMatMulV2@(x1, g), x0); Unbroadcast(BatchMatMulV2@(g, x0), x1)"},
    {"Einsum", .build = tr_differentiate_einsum},
    {0},
};
