/* `_Gate` is GELU, SiLU or hard-swish as one node. Its parameters are a tr_self_gate. */
#include "graph/math/isa.h"
#include "graph/ops/math/elementwise.h"
#include "graph/ops/roles.h"

static tr_status *gate_prepare(const tr_node *node, void *params) {
    const int64_t kind = tr_attr_int(node, "kind");
    if (kind > TR_GATE_RAMP) return tr_invalid("there is no gate of kind %" PRId64, kind);
    *(tr_self_gate *)params =
        (tr_self_gate){(tr_gate_kind)kind, tr_attr_float(node, "slope"), tr_attr_float(node, "extra")};
    return NULL;
}

static void gate_elements(void *context, int64_t begin, int64_t end) {
    const tr_call *call = context;
    tr_isa_in_use->rows->gate(call->params, tr_tensor_at(call->in[0], begin),
                              tr_tensor_at(call->out[0], begin), 0, 1, end - begin);
}

static tr_status *gate_run(tr_call *call) {
    TR_TRY(tr_make_output_in_place(call, &call->in[0]->shape));
    tr_parallel_for(call->team, call->in[0]->count, 2, gate_elements, call);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "_Gate",
     .inputs = "x: float",
     .outputs = "y: float",
     .attrs = "kind: int >= 0; slope: float; extra: float",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .role = TR_ROLE_GATE,
     .params_size = sizeof(tr_self_gate),
     .prepare = gate_prepare,
     .shape = tr_shape_of_first_input,
     .run = gate_run},
};
TR_REGISTER_OPS(ops);
