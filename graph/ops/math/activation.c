/* Activation functions, and the gradients that have ops of their own. */
#include "graph/math/elementary.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

#define SELU_SCALE 1.0507009873554805
#define SELU_FLOOR 1.7580993408473768 /* how far below zero it levels off */

/* A constant of x's type, so that float32 arithmetic stays float32. */
#define LIKE_X(value) ((__typeof__(x))(value))

static void relu_f32(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    tr_clamp_f32(in, 0, INFINITY, out, count);
}

/* By their bits: the negative ones lie between -0 and minus infinity. */
TR_FAST_UNARY_LOOP(relu_f16, uint16_t, uint16_t, x > 0x8000 && x <= 0xFC00 ? 0 : x)
TR_FAST_UNARY_LOOP(relu_f64, double, double, x < 0 ? 0 : x)
TR_UNARY_INTEGERS(relu, x < 0 ? 0 : x)
TR_UNARY_LOOP(relu_u64, uint64_t, uint64_t, x)
static const tr_operation relu = {
    .unary = {TR_FLOATS(relu), TR_INTEGERS(relu), TR_UNSIGNED(relu), [TR_F16] = relu_f16}};

static void relu6_f32(void *out, const void *in, int64_t count, double parameter) {
    (void)parameter;
    tr_clamp_f32(in, 0, 6, out, count);
}

TR_UNARY_LOOP(relu6_f64, double, double, x < 0 ? 0 : (x > 6 ? 6 : x))
TR_UNARY_INTEGERS(relu6, x < 0 ? 0 : (x > 6 ? 6 : x))
TR_UNARY_LOOP(relu6_u64, uint64_t, uint64_t, x > 6 ? 6 : x)
static const tr_operation relu6 = {.unary = {TR_FLOATS(relu6), TR_INTEGERS(relu6), TR_UNSIGNED(relu6)}};

TR_UNARY_FLOATS(leaky_relu, x > 0 ? x : x * LIKE_X(parameter))
static const tr_operation leaky_relu = {.unary = {TR_FLOATS(leaky_relu)}, .attribute = "alpha"};

TR_VECTOR_UNARY_LOOP(elu, tr_exp_f32, x, x < 0 ? t - 1 : x)
TR_ARRAY_UNARY_LOOP(elu_f64, double, tr_elementary()->expm1_f64, x, x < 0 ? t : x)
static const tr_operation elu = {.unary = {TR_FLOATS(elu)}, .cost = 8};

TR_VECTOR_UNARY_LOOP(selu, tr_exp_f32, x, x < 0 ? LIKE_X(SELU_FLOOR) * (t - 1) : LIKE_X(SELU_SCALE) * x)
TR_ARRAY_UNARY_LOOP(selu_f64, double, tr_elementary()->expm1_f64, x, x < 0 ? SELU_FLOOR * t : SELU_SCALE * x)
static const tr_operation selu = {.unary = {TR_FLOATS(selu)}, .cost = 8};

/* For x in [0, 1], where the polynomial is within 4e-8 of log(1 + x) / x. */
static inline float log_one_plus(float x) {
    static const float terms[] = {0.00536471302F, -0.0300653426F, 0.0792037982F,
                                  -0.137537395F,  0.191536254F,   -0.248571562F,
                                  0.333213217F,   -0.499996479F,  1};
    return x * TR_POLYNOMIAL(terms, x);
}

static void log_one_plus_exp_f64(const double *x, double *y, int64_t count) {
    tr_elementary()->exp_f64(x, y, count);
    tr_elementary()->log1p_f64(y, y, count);
}

TR_VECTOR_UNARY_LOOP(softplus, tr_exp_f32, -fabs(x), (x > 0 ? x : 0) + log_one_plus(t))
TR_ARRAY_UNARY_LOOP(softplus_f64, double, log_one_plus_exp_f64, -fabs(x), (x > 0 ? x : 0) + t)
static const tr_operation softplus = {.unary = {TR_FLOATS(softplus)}, .cost = 16};

TR_UNARY_FLOATS(softsign, x / (fabs(x) + 1))
static const tr_operation softsign = {.unary = {TR_FLOATS(softsign)}, .cost = 4};

/* In these x is the gradient, and y the activation's input, or for Elu and Selu its output. */
#define GRADIENT(name, expression)                                                                           \
    TR_BINARY_FLOATS(name, expression)                                                                       \
    static const tr_operation name = {                                                                       \
        .binary = {TR_FLOATS(name)}, .cost = 2, .attribute = "alpha", .needs = TR_SAME_SHAPES};

#define GATED_GRADIENT(name, is_open)                                                                        \
    TR_BINARY_FLOATS(name, (is_open) ? x : x * 0)                                                            \
    TR_BINARY_INTEGERS(name, (is_open) ? x : 0)                                                              \
    TR_BINARY_UNSIGNED(name, (is_open) ? x : 0)                                                              \
    static const tr_operation name = {.binary = {TR_FLOATS(name), TR_INTEGERS(name), TR_UNSIGNED(name)},     \
                                      .cost = 2,                                                             \
                                      .needs = TR_SAME_SHAPES};

GATED_GRADIENT(relu_gradient, y > 0)
GATED_GRADIENT(relu6_gradient, (y > 0) & (y < 6))
GRADIENT(leaky_relu_gradient, y > 0 ? x : x * LIKE_X(parameter))
GRADIENT(elu_gradient, y < 0 ? x * (y + 1) : x)
GRADIENT(selu_gradient, y < 0 ? x * (y + LIKE_X(SELU_FLOOR)) : x * LIKE_X(SELU_SCALE))
GRADIENT(softplus_gradient, x / (1 + exp(-y)))
GRADIENT(softsign_gradient, x / ((fabs(y) + 1) * (fabs(y) + 1)))

/* In these x is the function's output, and y the gradient. */
#define DERIVATIVE(name, expression, complex_expression)                                                     \
    TR_BINARY_FLOATS(name, expression)                                                                       \
    TR_BINARY_COMPLEX(name, complex_expression)                                                              \
    static const tr_operation name = {                                                                       \
        .binary = {TR_FLOATS(name), TR_COMPLEX(name)}, .cost = 2, .needs = TR_SAME_SHAPES};

DERIVATIVE(tanh_gradient, (1 - x * x) * y, (1 - x * x) * y)
DERIVATIVE(sigmoid_gradient, (1 - x) * x * y, (1 - x) * x * y)

/* A zero gradient stays zero at a pole. Only these three conjugate a complex slope. */
#define WITH_POLE(name, slope) DERIVATIVE(name, y == 0 ? 0 : (slope)*y, y == 0 ? 0 : conj(slope) * y)

WITH_POLE(reciprocal_gradient, (-x) * x)
WITH_POLE(sqrt_gradient, 0.5F / x)
WITH_POLE(rsqrt_gradient, -0.5F * x * x * x)

#define FLOATS "T: {" TR_FLOAT_TYPES "}"
#define LEAKY "alpha: float = 0.2; " FLOATS " = float"
#define PAIRWISE(operation) TR_ELEMENTWISE(operation, tr_shape_of_equal_inputs, tr_run_binary)
#define DERIVATIVE_OP(name, operation)                                                                       \
    { name, "y: T; dy: T", "z: T", "T: {" TR_INEXACT_TYPES "}", PAIRWISE(operation) }

static const tr_op ops[] = {
    {"Relu", "features: T", "activations: T", "T: {realnumbertype, qint8}", TR_UNARY(relu),
     .role = TR_ROLE_RELU},
    {"Relu6", "features: T", "activations: T", "T: realnumbertype", TR_UNARY(relu6), .role = TR_ROLE_RELU6},
    {"LeakyRelu", "features: T", "activations: T", LEAKY, TR_UNARY(leaky_relu)},
    {"Elu", "features: T", "activations: T", FLOATS, TR_UNARY(elu)},
    {"Selu", "features: T", "activations: T", FLOATS, TR_UNARY(selu)},
    {"Softplus", "features: T", "activations: T", FLOATS, TR_UNARY(softplus)},
    {"Softsign", "features: T", "activations: T", FLOATS, TR_UNARY(softsign)},
    {"ReluGrad", "gradients: T; features: T", "backprops: T", "T: realnumbertype", PAIRWISE(relu_gradient),
     .role = TR_ROLE_RELU_GRADIENT},
    {"Relu6Grad", "gradients: T; features: T", "backprops: T", "T: realnumbertype", PAIRWISE(relu6_gradient)},
    {"LeakyReluGrad", "gradients: T; features: T", "backprops: T", LEAKY, PAIRWISE(leaky_relu_gradient)},
    {"EluGrad", "gradients: T; outputs: T", "backprops: T", FLOATS, PAIRWISE(elu_gradient)},
    {"SeluGrad", "gradients: T; outputs: T", "backprops: T", FLOATS, PAIRWISE(selu_gradient)},
    {"SoftplusGrad", "gradients: T; features: T", "backprops: T", FLOATS, PAIRWISE(softplus_gradient)},
    {"SoftsignGrad", "gradients: T; features: T", "backprops: T", FLOATS, PAIRWISE(softsign_gradient)},
    DERIVATIVE_OP("TanhGrad", tanh_gradient),
    DERIVATIVE_OP("SigmoidGrad", sigmoid_gradient),
    DERIVATIVE_OP("ReciprocalGrad", reciprocal_gradient),
    DERIVATIVE_OP("InvGrad", reciprocal_gradient),
    DERIVATIVE_OP("SqrtGrad", sqrt_gradient),
    DERIVATIVE_OP("RsqrtGrad", rsqrt_gradient),
};
TR_REGISTER_OPS(ops);
