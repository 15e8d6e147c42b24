#include "graph/passes/gradients/builder.h"

#include "base/convert.h"

void tr_builder_note(tr_builder *self, tr_status *status) {
    self->status = tr_status_first(self->status, status);
}

tr_status *tr_builder_finish(tr_builder *self) {
    tr_namer_free(&self->namer);
    return self->status;
}

tr_port tr_emit_with(tr_builder *self, const char *op, const tr_port *inputs, int input_count,
                     tr_attrs attrs) {
    if (self->status) return (tr_port){0};
    char *name = self->forward ? tr_format("%s/%s_grad/%s", self->scope, self->forward->name, op)
                               : tr_format("%s/%s", self->scope, op);
    const tr_node_spec spec = {.name = tr_namer_fresh(&self->namer, name),
                               .op_name = op,
                               .device = self->forward ? self->forward->device : NULL,
                               .attrs = attrs.items,
                               .attr_count = attrs.count,
                               .inputs = inputs,
                               .input_count = input_count};
    free(name);
    tr_node *node = NULL;
    self->status = tr_graph_add(self->graph, &spec, &node);
    if (!self->status) self->status = tr_graph_publish(self->graph, node);
    return (tr_port){self->status ? NULL : node};
}

tr_port tr_emit_scalar(tr_builder *self, tr_dtype dtype, double value) {
    tr_arena *arena = &self->graph->arena;
    tr_tensor *wide = tr_scalar(TR_DOUBLE, &value), *scalar = NULL;
    tr_builder_note(self, tr_tensor_cast(wide, dtype, &scalar));
    tr_tensor_release(wide);
    if (!scalar) return (tr_port){0};
    const tr_attr attrs[] = {tr_make_type_attr(arena, "dtype", dtype),
                             tr_make_tensor_attr(arena, "value", scalar)};
    return tr_emit_with(self, "Const", NULL, 0, (tr_attrs){attrs, TR_COUNT(attrs)});
}

static tr_port emit_typed(tr_builder *self, const char *op, tr_port input, const char *type_attr,
                          tr_dtype dtype) {
    const tr_attr attr = tr_make_type_attr(&self->graph->arena, type_attr, dtype);
    return tr_emit_with(self, op, &input, 1, (tr_attrs){&attr, 1});
}

tr_port tr_emit_cast(tr_builder *self, tr_port value, tr_dtype dtype) {
    return tr_value_type(value) == dtype ? value : emit_typed(self, "Cast", value, "DstT", dtype);
}

tr_port tr_emit_zeros(tr_builder *self, tr_port like) {
    if (tr_value_type(like) == TR_RESOURCE)
        like = emit_typed(self, "ReadVariableOp", like, "dtype", tr_gradient_type(TR_RESOURCE));
    return tr_emit_op(self, "ZerosLike", &like, 1);
}
