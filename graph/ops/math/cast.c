/* Cast. */
#include "base/convert.h"
#include "base/float8.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

/* The casts that models spend time in skip tr_convert's detour through a wide type. */
TR_UNARY_LOOP(bool_to_float, uint8_t, float, x != 0)
TR_UNARY_LOOP(uint8_to_float, uint8_t, float, x)
TR_UNARY_LOOP(int32_to_float, int32_t, float, x)
TR_UNARY_LOOP(int64_to_float, int64_t, float, x)
TR_UNARY_LOOP(double_to_float, double, float, x)
TR_UNARY_LOOP(float_to_double, float, double, x)
TR_UNARY_LOOP(float_to_int32, float, int32_t, fabs(x) < 0x1p31F ? x : -0x1p31F)
TR_UNARY_LOOP(int64_to_int32, int64_t, int32_t, x)
TR_UNARY_LOOP(int32_to_int64, int32_t, int64_t, x)

static const struct {
    tr_dtype from, to;
    tr_unary_fn *loop;
} shortcuts[] = {
    {TR_BOOL, TR_FLOAT, bool_to_float},     {TR_UINT8, TR_FLOAT, uint8_to_float},
    {TR_INT32, TR_FLOAT, int32_to_float},   {TR_INT64, TR_FLOAT, int64_to_float},
    {TR_DOUBLE, TR_FLOAT, double_to_float}, {TR_FLOAT, TR_DOUBLE, float_to_double},
    {TR_FLOAT, TR_INT32, float_to_int32},   {TR_INT64, TR_INT32, int64_to_int32},
    {TR_INT32, TR_INT64, int32_to_int64},
};

typedef struct {
    tr_dtype from, to;
    tr_unary_fn *shortcut;
    int dropped_bits; /* of a double's mantissa, to truncate instead of rounding */
} cast;

/* Zero for an integer. */
static int mantissa_bits(tr_dtype dtype) {
    switch (dtype) {
    case TR_BFLOAT16: return 7;
    case TR_HALF: return 10;
    case TR_FLOAT:
    case TR_COMPLEX64: return 23;
    case TR_DOUBLE:
    case TR_COMPLEX128: return 52;
    default: return tr_dtype_is_float8(dtype) ? tr_float8_fraction_bits(dtype) : 0;
    }
}

static tr_status *cast_prepare(const tr_node *node, void *params) {
    cast *self = params;
    *self = (cast){.from = node->input_types[0], .to = node->output_types[0]};
    const int kept = mantissa_bits(self->to);
    if (tr_attr_bool(node, "Truncate") && kept > 0 && kept < mantissa_bits(self->from)) {
        self->dropped_bits = mantissa_bits(TR_DOUBLE) - kept;
        return NULL;
    }
    for (size_t i = 0; i < TR_COUNT(shortcuts); i++)
        if (shortcuts[i].from == self->from && shortcuts[i].to == self->to)
            self->shortcut = shortcuts[i].loop;
    return NULL;
}

static void convert_truncated(const cast *self, char *out, const char *in, int64_t count) {
    for (int64_t i = 0; i < count; i++, in += tr_dtype_size(self->from), out += tr_dtype_size(self->to)) {
        union {
            double complex number;
            double parts[2];
            uint64_t bits[2];
        } wide;
        tr_convert(TR_COMPLEX128, &wide, self->from, in, 1);
        for (int part = 0; part < 2; part++)
            if (!isnan(wide.parts[part])) wide.bits[part] &= UINT64_MAX << self->dropped_bits;
        tr_convert(self->to, out, TR_COMPLEX128, &wide, 1);
    }
}

static void convert(const void *context, void *out, const tr_strip *operands, int64_t count) {
    const cast *self = context;
    if (self->shortcut)
        self->shortcut(out, operands[0].data, count, 0);
    else if (self->dropped_bits)
        convert_truncated(self, out, operands[0].data, count);
    else
        tr_convert(self->to, out, self->from, operands[0].data, count);
}

static tr_status *cast_run(tr_call *call) {
    const cast *self = call->params;
    const tr_tensor *x = call->in[0];
    if (self->from == self->to || !tr_dtype_is_plain(self->from) || !tr_dtype_is_plain(self->to))
        return tr_tensor_cast(x, self->to, &call->out[0]);
    TR_TRY(tr_make_output(call, 0, &x->shape));
    tr_map(call->team, call->out[0], x, convert, self, self->shortcut ? 1 : 6);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "Cast",
     .inputs = "x: SrcT",
     .outputs = "y: DstT",
     .attrs = "SrcT: type; DstT: type; Truncate: bool = false",
     .flags = TR_OP_MOVES_FIRST | TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(cast),
     .prepare = cast_prepare,
     .shape = tr_shape_of_first_input,
     .run = cast_run,
     .role = TR_ROLE_CAST},
};
TR_REGISTER_OPS(ops);
