#include "graph/passes/gradients/builder.h"

#include "base/convert.h"

void tr_builder_note(tr_builder *self, tr_status *status) {
    self->status = tr_status_first(self->status, status);
}

tr_status *tr_builder_finish(tr_builder *self) {
    tr_namer_free(&self->namer);
    return self->status;
}

const char *tr_builder_fresh_name(tr_builder *self, const char *name) {
    char *whole = self->forward ? tr_format("%s/%s_grad/%s", self->scope, self->forward->name, name)
                                : tr_format("%s/%s", self->scope, name);
    const char *fresh = tr_namer_fresh(&self->namer, whole);
    free(whole);
    return fresh;
}

tr_port tr_emit_node(tr_builder *self, tr_node_spec spec) {
    if (self->status) return (tr_port){0};
    spec.name = tr_builder_fresh_name(self, spec.op_name);
    spec.device = self->forward ? self->forward->device : NULL;
    spec.library = self->library;
    if (self->pivot && !spec.input_count && !spec.control_count) {
        spec.controls = &self->pivot;
        spec.control_count = 1;
    }
    tr_node *node = NULL;
    self->status = tr_graph_add(self->graph, &spec, &node);
    if (!self->status) self->status = tr_graph_publish(self->graph, node);
    return (tr_port){self->status ? NULL : node};
}

tr_port tr_emit_with(tr_builder *self, const char *op, const tr_port *inputs, int input_count,
                     tr_attrs attrs) {
    return tr_emit_node(self, (tr_node_spec){.op_name = op,
                                             .attrs = attrs.items,
                                             .attr_count = attrs.count,
                                             .inputs = inputs,
                                             .input_count = input_count});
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

tr_frame_builder tr_open_frame(tr_builder *self, const char *name, tr_port *variables, int count) {
    tr_port *merges = tr_arena_array(&self->namer.arena, 2 * (size_t)count, sizeof *merges);
    const tr_frame_builder frame = {self, variables, merges, merges + count, count, self->pivot};
    const tr_attr attr = tr_make_string_attr(&self->graph->arena, "frame_name", name);
    for (int i = 0; i < count; i++) {
        const tr_port enter = tr_emit_with(self, "Enter", &variables[i], 1, (tr_attrs){&attr, 1});
        variables[i] = merges[i] = tr_emit_op(self, "Merge", (tr_port[]){enter, {0}}, 2);
    }
    self->pivot = merges[0].node;
    return frame;
}

void tr_begin_body(tr_frame_builder *frame, tr_port goes_on) {
    tr_builder *self = frame->builder;
    goes_on = tr_emit_op(self, "LoopCond", &goes_on, 1);
    for (int i = 0; i < frame->count; i++) {
        frame->switches[i] = tr_emit_op(self, "Switch", (tr_port[]){frame->merges[i], goes_on}, 2);
        frame->variables[i] = tr_emit_op(self, "Identity", (tr_port[]){tr_output(frame->switches[i], 1)}, 1);
    }
    self->pivot = frame->variables[0].node;
}

void tr_close_frame(tr_frame_builder *frame) {
    tr_builder *self = frame->builder;
    for (int i = 0; i < frame->count; i++) {
        const tr_port back = tr_emit_op(self, "NextIteration", &frame->variables[i], 1);
        if (back.node) tr_builder_note(self, tr_node_connect(frame->merges[i].node, 1, back));
    }
    for (int i = 0; i < frame->count; i++)
        frame->variables[i] = tr_emit_op(self, "Exit", &frame->switches[i], 1);
    self->pivot = frame->outer_pivot;
}
