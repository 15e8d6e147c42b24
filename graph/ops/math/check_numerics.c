/* CheckNumerics, in both versions. */
#include "base/convert.h"
#include "graph/ops/math/define.h"

enum {
    BLOCK = 256
};

static tr_status *check_numerics_run(tr_call *call) {
    const tr_tensor *tensor = call->in[0];
    for (int64_t done = 0; done < tensor->count; done += BLOCK) {
        double values[BLOCK];
        const int64_t piece = tr_min(BLOCK, tensor->count - done);
        tr_convert(TR_DOUBLE, values, tensor->dtype, tr_tensor_at(tensor, done), piece);
        for (int64_t i = 0; i < piece; i++)
            if (!isfinite(values[i]))
                return tr_invalid("%s: element %" PRId64 " is %s", tr_attr_string(call->node, "message"),
                                  done + i, isnan(values[i]) ? "NaN" : "Inf");
    }
    return tr_run_identity(call);
}

#define CHECKS                                                                                               \
    .inputs = "tensor: T", .outputs = "output: T", .attrs = "T: {" TR_FLOAT_TYPES "}; message: string",      \
    .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK | TR_OP_HAS_EFFECTS,                                 \
    .shape = tr_shape_of_first_input, .run = check_numerics_run

static const tr_op ops[] = {{"CheckNumerics", CHECKS}, {"CheckNumericsV2", CHECKS}};
TR_REGISTER_OPS(ops);
