/* XLA's control flow, which passes lower, and the checks that JAX puts in a module. */
#include "graph/ops/roles.h"

static tr_status *module_shape(tr_shapes *shapes) {
    const tr_attr *declared = tr_attr_list(shapes->node, "Sout", TR_ATTR_SHAPE);
    for (int i = 0; i < declared->count && i < shapes->output_count; i++)
        shapes->out[i] = declared->shapes[i];
    return NULL;
}

/* "{1}" in the message stands for the second of the sizes. */
static tr_status *assert_run(tr_call *call) {
    for (int i = 0; i < call->input_count; i++) TR_TRY(tr_expect_rank(&call->in[i]->shape, 0, "each input"));
    if (tr_int_at(call->in[0], 0)) return NULL;
    tr_text text = {0};
    for (const char *next = tr_attr_string(call->node, "message"); *next; next++) {
        char *end = NULL;
        const long index = *next == '{' ? strtol(next + 1, &end, 10) : -1;
        if (index >= 0 && index < call->input_count - 1 && *end == '}') {
            tr_text_printf(&text, "%" PRId64, tr_int_at(call->in[1 + index], 0));
            next = end;
        } else {
            tr_text_add(&text, next, 1);
        }
    }
    tr_status *status = tr_invalid("%s", tr_text_string(&text));
    tr_text_free(&text);
    return status;
}

static tr_status *loop_shape(tr_shapes *shapes) {
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = *shapes->in[i];
    return NULL;
}

static const tr_op ops[] = {
    {.name = "XlaCallModule",
     .inputs = "args: Tin",
     .outputs = "output: Tout",
     .attrs =
         "version: int; module: string; Sout: list(shape) >= 0; Tout: list(type) >= 0; Tin: list(type) >= 0; "
         "dim_args_spec: list(string) = []; platforms: list(string) = []; function_list: list(func) = []; "
         "has_token_input_output: bool = false; disabled_checks: list(string) = []; "
         "use_shardy_partitioner: bool = false",
     .flags = TR_OP_HAS_EFFECTS | TR_OP_TAKES_ANY_RANK,
     .flow = TR_FLOW_CALL,
     .shape = module_shape,
     .role = TR_ROLE_MODULE},
    {.name = "_XlaAssert",
     .inputs = "condition: bool; sizes: T",
     .attrs = "T: list({int32, int64}) >= 0; message: string",
     .flags = TR_OP_HAS_EFFECTS,
     .run = assert_run},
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
