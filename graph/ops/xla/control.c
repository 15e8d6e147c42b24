/* XLA's control flow, which passes lower. */
#include "graph/ops/op.h"

static tr_status *loop_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = *shapes->in[i];
    return NULL;
}

static const tr_op ops[] = {
    {.name = "XlaIf",
     .inputs = "cond: Tcond; inputs: Tin",
     .outputs = "output: Tout",
     .attrs =
         "Tcond: type; then_branch: func; else_branch: func; Tin: list(type) >= 0; Tout: list(type) >= 0",
     .flags = TR_OP_HAS_EFFECTS,
     .flow = TR_FLOW_IF},
    {.name = "XlaWhile",
     .inputs = "input: T",
     .outputs = "output: T",
     .attrs = "T: list(type) >= 0; cond: func; body: func",
     .flags = TR_OP_HAS_EFFECTS,
     .flow = TR_FLOW_WHILE,
     .shape = loop_shape},
};
TR_REGISTER_OPS(ops);
