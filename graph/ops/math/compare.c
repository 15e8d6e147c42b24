/* Ops that give truth values. */
#include "graph/ops/math/define.h"

#define COMPARISON_LOOPS(name, expression)                                                                   \
    TR_FAST_BINARY_LOOP(name##_f32, float, uint8_t, expression)                                              \
    TR_FAST_BINARY_LOOP(name##_f64, double, uint8_t, expression)                                             \
    TR_FAST_BINARY_LOOP(name##_u8, uint8_t, uint8_t, expression)                                             \
    TR_FAST_BINARY_LOOP(name##_i32, int32_t, uint8_t, expression)                                            \
    TR_FAST_BINARY_LOOP(name##_i64, int64_t, uint8_t, expression)

#define ORDERING(name, expression)                                                                           \
    COMPARISON_LOOPS(name, expression)                                                                       \
    TR_BINARY_LOOP(name##_u64, uint64_t, uint8_t, expression)                                                \
    static const tr_operation name = {                                                                       \
        .binary = {TR_FLOATS(name), TR_INTEGERS(name), TR_UNSIGNED(name), [TR_U8] = name##_u8}};

ORDERING(less, x < y)
ORDERING(less_equal, x <= y)
ORDERING(greater, x > y)
ORDERING(greater_equal, x >= y)

static void compare_strings(uint8_t *out, tr_strip left, tr_strip right, int64_t count, bool if_equal) {
    const tr_string *xs = left.data, *ys = right.data;
    for (int64_t i = 0; i < count; i++)
        out[i] = tr_bytes_equal(tr_string_bytes(&xs[i * left.step]), tr_string_bytes(&ys[i * right.step])) ==
                 if_equal;
}

#define EQUALITY(name, if_equal)                                                                             \
    COMPARISON_LOOPS(name, (x == y) == (if_equal))                                                           \
    TR_BINARY_LOOP(name##_c128, double complex, uint8_t, (x == y) == (if_equal))                             \
    TR_BINARY_LOOP(name##_b8, uint8_t, uint8_t, (!x == !y) == (if_equal))                                    \
    static void name##_str(void *out, tr_strip left, tr_strip right, int64_t count, double parameter) {      \
        (void)parameter;                                                                                     \
        compare_strings(out, left, right, count, if_equal);                                                  \
    }                                                                                                        \
    static const tr_operation name = {                                                                       \
        .binary = {TR_FLOATS(name), TR_INTEGERS(name), TR_SIGNLESS_BYTES(name),                              \
                   TR_COMPLEX(name), [TR_B8] = name##_b8, [TR_STR] = name##_str}};

EQUALITY(equal, true)
EQUALITY(not_equal, false)

typedef struct {
    tr_inner_loop loop;
    bool lenient; /* operands whose shapes do not go together are simply unequal */
} equality;

static tr_status *equality_prepare(const tr_node *node, void *params) {
    ((equality *)params)->lenient = !tr_attr_bool(node, "incompatible_shape_error");
    return tr_prepare_elementwise(node, params);
}

static tr_status *equality_shape(tr_shapes *shapes) {
    tr_status *status = tr_shape_of_broadcast(shapes);
    if (!((const equality *)shapes->params)->lenient) return status;
    const tr_shape *x = shapes->in[0], *y = shapes->in[1];
    if (status)
        shapes->out[0] = TR_SCALAR;
    else if (x->rank != 0 && y->rank != 0 && !(tr_shape_is_known(x) && tr_shape_is_known(y)))
        shapes->out[0] = TR_ANY_SHAPE;
    tr_status_free(status);
    return NULL;
}

static tr_status *equality_run(tr_call *call) {
    if (!((const equality *)call->params)->lenient) return tr_run_binary(call);
    tr_shape shape;
    tr_status *mismatch = tr_shape_broadcast(&call->in[0]->shape, &call->in[1]->shape, &shape);
    if (!mismatch) return tr_run_binary(call);
    tr_status_free(mismatch);
    call->out[0] = tr_scalar_int(TR_BOOL, call->node->op->detail == &not_equal);
    return NULL;
}

TR_BINARY_LOOP(close_f32, float, uint8_t, fabs(x - y) < parameter)
TR_BINARY_LOOP(close_f64, double, uint8_t, fabs(x - y) < parameter)
static const tr_operation close_enough = {
    .binary = {TR_FLOATS(close)}, .attribute = "tolerance", .needs = TR_SAME_SHAPES};

#define PREDICATE(name, expression)                                                                          \
    TR_FAST_UNARY_LOOP(name##_f32, float, uint8_t, expression)                                               \
    TR_UNARY_LOOP(name##_f64, double, uint8_t, expression)                                                   \
    static const tr_operation name = {.unary = {TR_FLOATS(name)}};

PREDICATE(is_nan, x != x)
PREDICATE(is_infinite, fabs(x) == INFINITY)
PREDICATE(is_finite, fabs(x) < INFINITY)

/* A program may feed any byte as a bool. */
TR_FAST_BINARY_LOOP(and_b8, uint8_t, uint8_t, (x != 0) & (y != 0))
const tr_operation tr_logical_and = {.binary = {[TR_B8] = and_b8}};

TR_FAST_BINARY_LOOP(or_b8, uint8_t, uint8_t, (x | y) != 0)
const tr_operation tr_logical_or = {.binary = {[TR_B8] = or_b8}};

TR_UNARY_LOOP(not_b8, uint8_t, uint8_t, !x)
static const tr_operation logical_not = {.unary = {[TR_B8] = not_b8}};

#define EQUALITY_OP(name, operation)                                                                         \
    {                                                                                                        \
        name, "x: T; y: T", "z: bool", "T: type; incompatible_shape_error: bool = true",                     \
            .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK, .params_size = sizeof(equality),            \
            .prepare = equality_prepare, .shape = equality_shape, .run = equality_run,                       \
            .detail = &(operation)                                                                           \
    }

static const tr_op ops[] = {
    EQUALITY_OP("Equal", equal),
    EQUALITY_OP("NotEqual", not_equal),
    {"Less", "x: T; y: T", "z: bool", "T: realnumbertype", TR_BINARY(less)},
    {"LessEqual", "x: T; y: T", "z: bool", "T: realnumbertype", TR_BINARY(less_equal)},
    {"Greater", "x: T; y: T", "z: bool", "T: realnumbertype", TR_BINARY(greater)},
    {"GreaterEqual", "x: T; y: T", "z: bool", "T: realnumbertype", TR_BINARY(greater_equal)},
    {"ApproximateEqual", "x: T; y: T", "z: bool", "T: numbertype; tolerance: float = 1e-05",
     TR_ELEMENTWISE(close_enough, tr_shape_of_equal_inputs, tr_run_binary)},
    {"IsNan", "x: T", "y: bool", "T: {" TR_FLOAT_TYPES "}", TR_UNARY(is_nan)},
    {"IsInf", "x: T", "y: bool", "T: {" TR_FLOAT_TYPES "}", TR_UNARY(is_infinite)},
    {"IsFinite", "x: T", "y: bool", "T: {" TR_FLOAT_TYPES "}", TR_UNARY(is_finite)},
    {"LogicalAnd", "x: bool; y: bool", "z: bool", TR_BINARY(tr_logical_and)},
    {"LogicalOr", "x: bool; y: bool", "z: bool", TR_BINARY(tr_logical_or)},
    {"LogicalNot", "x: bool", "y: bool", TR_UNARY(logical_not)},
};
TR_REGISTER_OPS(ops);
