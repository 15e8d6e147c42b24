/* Element-wise ops. */
#include "graph/passes/stablehlo/translation.h"

#include <math.h>

/* Our op for each kind of element. NULL falls back: from unsigned to signed integers, and from
 * any to floats. "" leaves the operand as it is. */
typedef struct {
    const char *floats, *signed_integers, *unsigned_integers, *bools, *complex_numbers;
} by_kind;

static const char *op_for(const by_kind *ops, tr_dtype dtype) {
    const tr_dtype_kind kind = tr_kind_of(dtype);
    if (kind == TR_KIND_COMPLEX && ops->complex_numbers) return ops->complex_numbers;
    if (kind == TR_KIND_BOOL && ops->bools) return ops->bools;
    if (kind == TR_KIND_UNSIGNED && ops->unsigned_integers) return ops->unsigned_integers;
    return tr_dtype_is_integer(dtype) && ops->signed_integers ? ops->signed_integers : ops->floats;
}

/* No op computes in the types of 8-bit floats and 4-bit integers. */
static tr_port widen(const tr_hlo *h, tr_port port) {
    const tr_dtype dtype = tr_port_type(port);
    if (!tr_dtype_is_for_storage(dtype)) return port;
    return tr_hlo_cast(h, port, dtype == TR_INT4 ? TR_INT8 : dtype == TR_UINT4 ? TR_UINT8 : TR_FLOAT);
}

/* Sets the result's view, for `finish` to complete. */
static void begin(tr_hlo *h, tr_port *x) {
    h->out[0] = tr_hlo_align(h, h->in, h->rule->in_count, x);
    for (int i = 0; i < h->rule->in_count; i++) x[i] = widen(h, x[i]);
}

static tr_status *finish(tr_hlo *h, tr_port port) {
    h->out->port = tr_hlo_cast(h, port, h->types->dtype);
    return NULL;
}

static tr_port idiom(const tr_hlo *h, const char *op_name, tr_port x, tr_port y) {
    return tr_hlo_add_idiom(h, op_name, (tr_port[]){x, y}, y.node ? 2 : 1, h->out->port_rank);
}

static tr_port like(const tr_hlo *h, tr_port port, double value) {
    return tr_hlo_number(h, tr_port_type(port), value);
}

static tr_status *plain(tr_hlo *h) {
    tr_port x[2] = {0};
    begin(h, x);
    const char *op_name = op_for(h->rule->detail, tr_port_type(x[0]));
    return finish(h, *op_name ? idiom(h, op_name, x[0], x[1]) : x[0]);
}

static bool is_of_kind(tr_port port, tr_dtype_kind kind) {
    return tr_kind_of(tr_port_type(port)) == kind;
}

static tr_status *negate(tr_hlo *h) {
    tr_port x;
    begin(h, &x);
    return finish(h,
                  is_of_kind(x, TR_KIND_UNSIGNED) ? TR_ADD(h, "Sub", like(h, x, 0), x) : TR_ADD(h, "Neg", x));
}

static tr_status *sign(tr_hlo *h) {
    tr_port x;
    begin(h, &x);
    if (is_of_kind(x, TR_KIND_UNSIGNED)) return finish(h, TR_ADD(h, "Minimum", x, like(h, x, 1)));
    const tr_port signs = TR_ADD(h, "Sign", x);
    if (!is_of_kind(x, TR_KIND_FLOAT)) return finish(h, signs);
    return finish(h, TR_ADD(h, "SelectV2", TR_ADD(h, "Equal", x, like(h, x, 0)), x, signs)); /* -0 stays */
}

/* The ops between complex and real numbers are told their result's type. */
static tr_status *complex_part(tr_hlo *h) {
    tr_port x[2];
    const by_kind *ops = h->rule->detail;
    if (ops->floats && !is_of_kind(h->in->port, TR_KIND_COMPLEX)) return plain(h);
    begin(h, x);
    if (h->rule->in_count == 1 && !is_of_kind(x[0], TR_KIND_COMPLEX)) /* a real number's imaginary part */
        return finish(h, TR_ADD(h, "ZerosLike", x[0]));
    return finish(h, tr_hlo_add(h, ops->complex_numbers, x, h->rule->in_count,
                                TR_ATTRS(tr_hlo_type_attr(h, "Tout", h->types->dtype))));
}

/* TensorFlow's shifts differ only in distances beyond the width, and in that the type tells the kind. */
static tr_status *shift(tr_hlo *h) {
    tr_port x[2];
    begin(h, x);
    const by_kind *ops = h->rule->detail;
    const tr_tensor *distance = x[1].node->constant;
    const int64_t width = 8 * (int64_t)tr_dtype_size(tr_port_type(x[0]));
    const bool is_short =
        distance && distance->count == 1 && tr_int_at(distance, 0) >= 0 && tr_int_at(distance, 0) < width;
    const char *own = is_of_kind(x[0], TR_KIND_SIGNED) ? ops->signed_integers : ops->unsigned_integers;
    return finish(h, tr_hlo_add(h, is_short && own ? own : ops->floats, x, 2, NULL));
}

static tr_port bitcast(const tr_hlo *h, tr_port port, tr_dtype dtype) {
    if (tr_port_type(port) == dtype) return port;
    return TR_ADD_WITH(h, "Bitcast", TR_ATTRS(tr_hlo_type_attr(h, "type", dtype)), port);
}

static tr_status *reinterpret(tr_hlo *h) {
    if (tr_dtype_size(h->types->dtype) != tr_dtype_size(tr_port_type(h->in->port)))
        return tr_hlo_give(h, bitcast(h, tr_hlo_tensor(h, h->in), h->types->dtype));
    h->out[0] = tr_hlo_like(h->in, bitcast(h, h->in->port, h->types->dtype));
    return NULL;
}

static tr_status *compare(tr_hlo *h) {
    enum {
        TOTAL_ORDER = 2
    };
    static const char *const ops[] = {"Equal", "NotEqual", "GreaterEqual", "Greater", "LessEqual", "Less"};
    const int64_t direction = tr_hlo_int(h, "comparison_direction");
    if (direction < 0 || direction >= (int64_t)TR_COUNT(ops)) return tr_invalid("it has no direction");
    tr_port x[2];
    begin(h, x);
    for (int i = 0; i < 2; i++) {
        const size_t size = tr_dtype_size(tr_port_type(x[i]));
        if (is_of_kind(x[i], TR_KIND_BOOL)) x[i] = tr_hlo_cast(h, x[i], TR_INT32);
        if (is_of_kind(x[i], TR_KIND_FLOAT) && tr_hlo_int(h, "compare_type") == TOTAL_ORDER)
            x[i] = TR_ADD(h, "_XlaTotalOrder",
                          bitcast(h, x[i],
                                  size == 2   ? TR_INT16
                                  : size == 4 ? TR_INT32
                                              : TR_INT64));
    }
    return finish(h, tr_hlo_add(h, ops[direction], x, 2, NULL));
}

/* Complex numbers are ordered by their real parts, and then by their imaginary ones. */
static tr_status *extreme(tr_hlo *h) {
    if (!is_of_kind(h->in->port, TR_KIND_COMPLEX)) return plain(h);
    tr_port x[2], real[2], imaginary[2];
    begin(h, x);
    const tr_attr type = tr_hlo_type_attr(h, "Tout", h->types->dtype == TR_COMPLEX64 ? TR_FLOAT : TR_DOUBLE);
    for (int i = 0; i < 2; i++) {
        real[i] = TR_ADD_WITH(h, "Real", TR_ATTRS(type), x[i]);
        imaginary[i] = TR_ADD_WITH(h, "Imag", TR_ATTRS(type), x[i]);
    }
    const char *order = ((const by_kind *)h->rule->detail)->complex_numbers;
    const tr_port wins =
        TR_ADD(h, "SelectV2", tr_hlo_add(h, "Equal", real, 2, NULL), tr_hlo_add(h, order, imaginary, 2, NULL),
               tr_hlo_add(h, order, real, 2, NULL));
    return finish(h, TR_ADD(h, "SelectV2", wins, x[0], x[1]));
}

/* For complex y and x it is -i log((x + i y) / sqrt(x x + y y)). */
static tr_status *angle(tr_hlo *h) {
    if (!is_of_kind(h->in->port, TR_KIND_COMPLEX)) return plain(h);
    tr_port ports[2];
    begin(h, ports);
    const tr_port y = ports[0], x = ports[1];
    const tr_port unit =
        tr_hlo_cast(h, tr_hlo_constant(h, tr_scalar(TR_COMPLEX128, (double[]){0, 1})), tr_port_type(x));
    const tr_port length =
        TR_ADD(h, "Sqrt", TR_ADD(h, "AddV2", TR_ADD(h, "Square", x), TR_ADD(h, "Square", y)));
    const tr_port direction = TR_ADD(h, "RealDiv", TR_ADD(h, "AddV2", x, TR_ADD(h, "Mul", unit, y)), length);
    return finish(h, TR_ADD(h, "RealDiv", TR_ADD(h, "Log", direction), unit));
}

static tr_status *choose(tr_hlo *h) {
    const tr_tensor *condition = h->in->port.node->constant;
    if (condition && condition->count == 1) {
        h->out[0] = h->in[tr_int_at(condition, 0) ? 1 : 2];
        return NULL;
    }
    tr_port x[3];
    begin(h, x);
    return finish(h, tr_hlo_add_idiom(h, "SelectV2", x, 3, h->out->port_rank));
}

static tr_status *clamp(tr_hlo *h) {
    tr_port x[3];
    begin(h, x);
    for (int i = 0; i < 3; i++)
        if (is_of_kind(x[i], TR_KIND_BOOL)) x[i] = tr_hlo_cast(h, x[i], TR_INT32);
    return finish(h, idiom(h, "Minimum", idiom(h, "Maximum", x[1], x[0]), x[2]));
}

/* A float that an integer cannot hold gives the nearest that it can, and a NaN gives 0. */
static tr_port saturate(const tr_hlo *h, tr_port x, tr_dtype dtype) {
    const bool is_signed = tr_kind_of(dtype) == TR_KIND_SIGNED;
    const int bits = (tr_dtype_is_for_storage(dtype) ? 4 : 8 * (int)tr_dtype_size(dtype)) - is_signed;
    const double end = ldexp(1, bits);
    const tr_port highest = tr_hlo_constant(h, tr_scalar_int(dtype, (int64_t)(UINT64_MAX >> (64 - bits))));
    if (tr_port_type(x) != TR_DOUBLE) x = tr_hlo_cast(h, x, TR_FLOAT);
    x = TR_ADD(h, "SelectV2", TR_ADD(h, "IsNan", x), like(h, x, 0),
               TR_ADD(h, "Maximum", x, like(h, x, is_signed ? -end : 0)));
    return TR_ADD(h, "SelectV2", TR_ADD(h, "Less", x, like(h, x, end)), tr_hlo_cast(h, x, dtype), highest);
}

static tr_status *convert(tr_hlo *h) {
    const tr_port x = h->in->port;
    const tr_dtype dtype = h->types->dtype;
    const bool saturates =
        tr_dtype_is_integer(dtype) && (is_of_kind(x, TR_KIND_FLOAT) || is_of_kind(x, TR_KIND_COMPLEX));
    h->out[0] = tr_hlo_like(h->in, saturates ? saturate(h, x, dtype) : tr_hlo_cast(h, x, dtype));
    return NULL;
}

static tr_status *reduce_precision(tr_hlo *h) {
    tr_port x;
    begin(h, &x);
    return finish(h,
                  TR_ADD_WITH(h, "XlaReducePrecision",
                              TR_ATTRS(tr_hlo_int_attr(h, "exponent_bits", tr_hlo_int(h, "exponent_bits")),
                                       tr_hlo_int_attr(h, "mantissa_bits", tr_hlo_int(h, "mantissa_bits"))),
                              x));
}

tr_port tr_hlo_indices(const tr_hlo *h, tr_port port) {
    if (tr_port_type(port) == TR_UINT64) port = TR_ADD(h, "Minimum", port, like(h, port, 0x1p62));
    return tr_port_type(port) == TR_INT32 ? port : tr_hlo_cast(h, port, TR_INT64);
}

#define RULE(name, operands, function, ...)                                                                  \
    {                                                                                                        \
        name, operands, 1, 0, function, &(const by_kind) {                                                   \
            __VA_ARGS__                                                                                      \
        }                                                                                                    \
    }
#define UNARY(name, ...) RULE(name, 1, plain, __VA_ARGS__)
#define BINARY(name, ...) RULE(name, 2, plain, __VA_ARGS__)
/* Of the dialect that JAX leaves some functions to, in each way that it is stored. */
#define SPECIAL(name, op_name) UNARY("@chlo." name, op_name), UNARY("@mhlo." name, op_name)

const tr_hlo_rule tr_hlo_elementwise_rules[] = {
    BINARY("add", "AddV2", .bools = "LogicalOr"),
    BINARY("multiply", "Mul", .bools = "LogicalAnd"),
    BINARY("subtract", "Sub"),
    BINARY("divide", "RealDiv", "_XlaDiv"),
    BINARY("remainder", "Mod", "_XlaRem"),
    BINARY("power", "Pow", "_XlaPow"),
    RULE("atan2", 2, angle, "Atan2"),
    BINARY("and", "BitwiseAnd", .bools = "LogicalAnd"),
    BINARY("or", "BitwiseOr", .bools = "LogicalOr"),
    BINARY("xor", "BitwiseXor", .bools = "NotEqual"),
    RULE("maximum", 2, extreme, "Maximum", .bools = "LogicalOr", "Greater"),
    RULE("minimum", 2, extreme, "Minimum", .bools = "LogicalAnd", "Less"),
    RULE("shift_left", 2, shift, "_XlaShiftLeft", "LeftShift", "LeftShift"),
    RULE("shift_right_logical", 2, shift, "_XlaShiftRightLogical", NULL, "RightShift"),
    RULE("shift_right_arithmetic", 2, shift, "_XlaShiftRightArithmetic", "RightShift"),
    RULE("complex", 2, complex_part, .complex_numbers = "Complex"),
    RULE("abs", 1, complex_part, "Abs", .unsigned_integers = "", .complex_numbers = "ComplexAbs"),
    RULE("real", 1, complex_part, "", .complex_numbers = "Real"),
    RULE("imag", 1, complex_part, .complex_numbers = "Imag"),
    UNARY("not", "Invert", .bools = "LogicalNot"),
    UNARY("popcnt", "PopulationCount"),
    UNARY("count_leading_zeros", "_XlaLeadingZeros"),
    UNARY("cbrt", "_XlaCbrt"),
    UNARY("ceil", "Ceil"),
    UNARY("floor", "Floor"),
    UNARY("round_nearest_afz", "_XlaRoundAway"),
    UNARY("round_nearest_even", "Rint"),
    UNARY("is_finite", "IsFinite"),
    UNARY("exponential", "Exp"),
    UNARY("exponential_minus_one", "Expm1"),
    UNARY("log", "Log"),
    UNARY("log_plus_one", "Log1p"),
    UNARY("logistic", "Sigmoid"),
    UNARY("sqrt", "Sqrt"),
    UNARY("rsqrt", "Rsqrt"),
    UNARY("sine", "Sin"),
    UNARY("cosine", "Cos"),
    UNARY("tan", "Tan"),
    UNARY("tanh", "Tanh"),
    SPECIAL("erf", "Erf"),
    SPECIAL("erfc", "Erfc"),
    SPECIAL("tan", "Tan"),
    SPECIAL("asin", "Asin"),
    SPECIAL("acos", "Acos"),
    SPECIAL("sinh", "Sinh"),
    SPECIAL("cosh", "Cosh"),
    SPECIAL("asinh", "Asinh"),
    SPECIAL("acosh", "Acosh"),
    SPECIAL("atanh", "Atanh"),
    {"negate", 1, 1, 0, negate},
    {"sign", 1, 1, 0, sign},
    {"compare", 2, 1, 0, compare},
    {"select", 3, 1, 0, choose},
    {"clamp", 3, 1, 0, clamp},
    {"convert", 1, 1, 0, convert},
    {"bitcast_convert", 1, 1, 0, reinterpret},
    {"reduce_precision", 1, 1, 0, reduce_precision},
    {0},
};
