/* Optionals: a tuple of tensors, or nothing. */
#include "graph/ops/lists/list.h"
#include "graph/ops/op.h"

static tr_status *from_value_run(tr_call *call) {
    return tr_optional_new(call->in, call->input_count, &call->out[0]);
}

static tr_status *has_value_run(tr_call *call) {
    const tr_optional *optional = NULL;
    TR_TRY(tr_variant_in(call->in[0], &tr_optional_class, &optional));
    *(bool *)call->out[0]->data = optional->slots.count > 0;
    return NULL;
}

typedef struct {
    const tr_shape *shapes;
} components;

static tr_status *get_value_prepare(const tr_node *node, void *params) {
    const tr_attr *shapes = tr_attr_list(node, "output_shapes", TR_ATTR_SHAPE);
    if (shapes->count != node->output_count)
        return tr_invalid("it has %d output types, but %d shapes", node->output_count, shapes->count);
    *(components *)params = (components){shapes->shapes};
    return NULL;
}

static tr_status *get_value_shape(tr_shapes *shapes) {
    const components *declared = shapes->params;
    for (int i = 0; i < shapes->output_count; i++) shapes->out[i] = declared->shapes[i];
    return NULL;
}

static tr_status *get_value_run(tr_call *call) {
    const components *declared = call->params;
    const tr_optional *optional = NULL;
    TR_TRY(tr_variant_in(call->in[0], &tr_optional_class, &optional));
    if (optional->slots.count == 0) return tr_invalid("the optional has no value");
    if (optional->slots.count != call->output_count)
        return tr_invalid("the optional has %" PRId64 " components, not %d", optional->slots.count,
                          call->output_count);
    for (int i = 0; i < call->output_count; i++) {
        const tr_tensor *value = optional->slots.items[i];
        if (value->dtype != tr_output_type(call, i) ||
            !tr_shape_compatible(&value->shape, &declared->shapes[i]))
            return tr_invalid("component %d is %s %s, not %s %s", i, tr_dtype_name(value->dtype),
                              tr_shape_text(&value->shape).text, tr_dtype_name(tr_output_type(call, i)),
                              tr_shape_text(&declared->shapes[i]).text);
        call->out[i] = tr_tensor_retain(value);
    }
    return NULL;
}

static const tr_op ops[] = {
    {.name = "OptionalFromValue",
     .inputs = "components: Toutput_types",
     .outputs = "optional: variant",
     .attrs = "Toutput_types: list(type) >= 1",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = from_value_run},
    {.name = "OptionalNone",
     .outputs = "optional: variant",
     .flags = TR_OP_CHECKS_ITSELF,
     .shape = tr_shape_of_scalars,
     .run = from_value_run},
    {.name = "OptionalHasValue",
     .inputs = "optional: variant",
     .outputs = "has_value: bool",
     .flags = TR_OP_TAKES_ANY_RANK,
     .shape = tr_shape_of_scalars,
     .run = has_value_run},
    {.name = "OptionalGetValue",
     .inputs = "optional: variant",
     .outputs = "components: output_types",
     .attrs = "output_types: list(type) >= 1; output_shapes: list(shape) >= 1",
     .flags = TR_OP_CHECKS_ITSELF | TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(components),
     .prepare = get_value_prepare,
     .shape = get_value_shape,
     .run = get_value_run},
};
TR_REGISTER_OPS(ops);
