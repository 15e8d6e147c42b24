/* Computes what depends only on constants. A node that fails is left to fail in the run, which may never
 * reach it. */
#include "graph/ops/kernel.h"
#include "graph/passes/passes.h"

/* A result is kept if it is small, not much bigger than what it came from, or no bigger than a constant that
 * it meets. */
enum {
    SMALL_BYTES = 4 << 20,
    MOST_GROWTH = 8
};

typedef struct {
    tr_tensor **outputs; /* NULL unless it is folded */
    double beside;       /* the bytes of the largest constant that it is paired with */
    int unread;          /* edges to nodes that have not been folded */
} folded;

typedef struct {
    tr_draft *draft;
    folded *values; /* by id */
} folder;

static tr_tensor *value_of(const folder *self, tr_port port) {
    tr_tensor **outputs = self->values[port.node->id].outputs;
    return outputs ? outputs[port.index] : tr_const_value(port.node);
}

static bool can_fold(const folder *self, const tr_node *node) {
    if (!tr_is_pure(node) || (node->op->flags & TR_OP_MAY_BLOCK) || !node->output_count ||
        tr_const_value(node))
        return false;
    for (int i = 0; i < node->output_count; i++)
        if (!tr_dtype_is_plain(node->output_types[i]) && node->output_types[i] != TR_STRING) return false;
    for (int i = 0; i < node->input_count; i++)
        if (!value_of(self, node->inputs[i])) return false;
    return true;
}

static bool is_too_big(const folder *self, const tr_node *node, const tr_shape *shapes,
                       tr_tensor *const *inputs) {
    double read = 0, written = 0;
    for (int i = 0; i < node->input_count; i++) read += (double)tr_tensor_bytes(inputs[i]);
    for (int i = 0; i < node->output_count; i++)
        written += (double)tr_shape_count(&shapes[i]) * (double)tr_dtype_size(node->output_types[i]);
    return written > SMALL_BYTES && written > MOST_GROWTH * read && written > self->values[node->id].beside;
}

static tr_status *evaluate(const folder *self, const tr_node *node, tr_arena *arena, tr_tensor **outputs) {
    tr_tensor **inputs = tr_arena_array(arena, (size_t)node->input_count, sizeof(tr_tensor *));
    for (int i = 0; i < node->input_count; i++) inputs[i] = value_of(self, node->inputs[i]);
    tr_kernel kernel;
    TR_TRY(tr_kernel_prepare(node, arena, &kernel));
    if (node->op->shape) {
        tr_shape *shapes = tr_arena_array(arena, (size_t)node->output_count, sizeof(tr_shape));
        const tr_call call = {node, kernel.params, node->input_count, node->output_count, inputs};
        TR_TRY(tr_call_shapes(&call, shapes));
        if (is_too_big(self, node, shapes, inputs)) return tr_error(TR_RESOURCE_EXHAUSTED, "too big to keep");
    }
    return tr_kernel_evaluate(&kernel, self->draft->options.team, inputs, outputs);
}

static void try_to_fold(const folder *self, tr_node *node) {
    tr_tensor **outputs =
        tr_arena_array(&self->draft->scratch, (size_t)node->output_count, sizeof(tr_tensor *));
    tr_arena arena = {0};
    tr_status *status = evaluate(self, node, &arena, outputs);
    tr_arena_free(&arena);
    if (!status) self->values[node->id].outputs = outputs;
    for (int i = 0; !status && i < node->input_count; i++) {
        /* The node now stands for its inputs too, and waits for what they did. */
        const tr_node *source = node->inputs[i].node;
        tr_add_controls(self->draft, node, source->controls, source->control_count);
        folded *input = &self->values[source->id];
        if (--input->unread == 0 && input->outputs) tr_tensors_release(input->outputs, source->output_count);
    }
    tr_status_free(status);
}

static void replace_with_constants(const folder *self, tr_node *node) {
    tr_draft *draft = self->draft;
    tr_redirect_control(draft, node, tr_add_no_op(draft, node, NULL, node->controls, node->control_count));
    for (int i = 0; self->values[node->id].unread && i < node->output_count; i++) {
        tr_node *constant = tr_add_const(draft, node, self->values[node->id].outputs[i]);
        if (node->control_count) constant->frame = node->frame;
        tr_add_controls(draft, constant, node->controls, node->control_count);
        tr_absorb(draft, constant, node);
        tr_redirect(draft, tr_out(node, i), tr_out(constant, 0));
    }
}

static void note_reader(const folder *self, const tr_node *node) {
    double largest = 0;
    for (int i = 0; i < node->input_count && node->input_count == 2; i++) {
        const tr_tensor *constant = tr_const_value(node->inputs[i].node);
        if (constant) largest = (double)tr_tensor_bytes(constant);
    }
    for (int i = 0; i < node->input_count; i++) {
        folded *source = &self->values[node->inputs[i].node->id];
        source->unread++;
        if (largest > source->beside) source->beside = largest;
    }
}

tr_status *tr_fold_constants(tr_draft *draft) {
    const tr_nodes *nodes = &draft->graph->nodes;
    const int count = nodes->count;
    const folder self = {draft, tr_alloc_array((size_t)count, sizeof(folded))};
    for (int id = 0; id < count; id++) note_reader(&self, tr_walk_with_inputs_to(nodes, id));
    for (int id = 0; id < count; id++) {
        tr_node *node = tr_walk_with_inputs_to(nodes, id);
        if (can_fold(&self, node)) try_to_fold(&self, node);
        if (self.values[id].outputs && !self.values[id].unread)
            tr_tensors_release(self.values[id].outputs, node->output_count);
    }
    for (int id = 0; id < count; id++)
        if (self.values[id].outputs) replace_with_constants(&self, nodes->items[id]);
    free(self.values);
    return tr_tidy_if_redirected(draft);
}
