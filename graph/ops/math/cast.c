/* Cast. */
#include "base/convert.h"
#include "base/float8.h"
#include "graph/ops/math/define.h"
#include "graph/ops/roles.h"

typedef struct {
    tr_dtype from, to;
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
    if (tr_attr_bool(node, "Truncate") && kept > 0 && kept < mantissa_bits(self->from))
        self->dropped_bits = mantissa_bits(TR_DOUBLE) - kept;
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
    if (self->dropped_bits)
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
    tr_map(call->team, call->out[0], x, convert, self, self->dropped_bits ? 64 : 2);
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
