#include "api/eager/prepared_op.h"

#include "graph/ir/attr_value.h"
#include "graph/ir/function.h"

/* ---- Making one ---- */

static bool uses_functions(const TFE_Op *op) {
    for (int i = 0; i < op->builder.attrs.count; i++)
        if (op->builder.attrs.items[i].kind == TR_ATTR_FUNC) return true;
    return !op->signature->op;
}

static tr_status *choose_device(const TFE_Op *op, int *out) {
    const tr_pass_options *options = &op->context->session->env->options;
    tr_status *status = tr_device_set_find(options->devices, op->device ? op->device : "", out);
    if (!status || !options->soft_placement) return status;
    tr_status_free(status);
    *out = 0;
    return NULL;
}

static tr_status *add_placeholders(const TFE_Op *op, tr_graph *graph, const char *device, tr_port *out) {
    for (int i = 0; i < op->inputs.count; i++) {
        const tr_attr dtype = tr_make_type_attr(&graph->arena, "dtype", op->inputs.items[i]->tensor->dtype);
        const char *name = tr_arena_format(&graph->arena, "input_%d", i);
        TR_TRY(tr_graph_add(graph, &(tr_node_spec){name, "Placeholder", device, &dtype, 1}, &out[i].node));
    }
    return NULL;
}

/* Devices keep a node's own state, such as a random counter, under its name. This name lets that state
 * outlast the prepared op's eviction, and start afresh after TFE_ContextClearCaches. */
static const char *node_name(const TFE_Op *op, const tr_prepared_op *self) {
    const tr_signature *signature = op->signature;
    if (!self->uses_functions && !tr_op_is_stateful(signature->op)) return signature->name;
    return tr_arena_format(&self->graph->arena, "%s_%" PRIx64 "_%" PRIu64, signature->name,
                           tr_hash(self->key), op->context->epoch);
}

static bool are_values(const tr_dtype *types, int count) {
    for (int i = 0; i < count; i++)
        if (tr_kind_of(types[i]) == TR_KIND_OBJECT) return false;
    return true;
}

static bool is_pure(const tr_node *node) {
    return !tr_op_is_stateful(node->op) && node->op->flow == TR_FLOW_NONE && node->op->run &&
           are_values(node->input_types, node->input_count) &&
           are_values(node->output_types, node->output_count);
}

static tr_status *refuse_refs(const tr_signature *signature, tr_arg_defs args) {
    for (int i = 0; i < args.count; i++)
        if (args.items[i].is_ref)
            return tr_error(TR_UNIMPLEMENTED,
                            "%s cannot run eagerly, as '%s' is a ref; use the op for resources",
                            signature->name, args.items[i].name);
    return NULL;
}

static tr_status *fill(const TFE_Op *op, tr_prepared_op *self) {
    tr_graph *graph = self->graph;
    TR_TRY(refuse_refs(op->signature, op->signature->inputs));
    TR_TRY(refuse_refs(op->signature, op->signature->outputs));
    if (!op->signature->op && !tr_function_find(graph, op->signature->name))
        return tr_error(TR_NOT_FOUND, "the function '%s' has been removed", op->signature->name);
    TR_TRY(choose_device(op, &self->device));
    const char *device = tr_eager_devices(op->context)->entries[self->device].name;
    tr_port *inputs = tr_arena_array(&graph->arena, (size_t)op->inputs.count, sizeof *inputs);
    TR_TRY(add_placeholders(op, graph, device, inputs));
    tr_attrs attrs;
    TR_TRY(tr_attrs_copy(tr_built_attrs(&op->builder), NULL, &graph->arena, &attrs));
    const tr_node_spec spec = {.name = node_name(op, self),
                               .op_name = tr_arena_strdup(&graph->arena, op->signature->name),
                               .device = device,
                               .attrs = attrs.items,
                               .attr_count = attrs.count,
                               .inputs = inputs,
                               .input_count = op->inputs.count};
    tr_node *node;
    TR_TRY(tr_graph_add(graph, &spec, &node));
    TR_TRY(tr_node_check_constraints(node));
    self->node = node;
    if (self->uses_functions || !is_pure(node)) return NULL;
    node->placed = node->device;
    return tr_node_blame(node, tr_kernel_prepare(node, &graph->arena, &self->kernel));
}

static tr_status *make(const TFE_Op *op, tr_bytes key, tr_prepared_op **out) {
    const bool with_functions = uses_functions(op);
    tr_graph *graph = with_functions ? tr_graph_snapshot(op->context->library) : tr_graph_new();
    graph->producer = TR_GRAPH_VERSION;
    tr_prepared_op *self = tr_arena_alloc(&graph->arena, sizeof *self);
    *self = (tr_prepared_op){.graph = graph,
                             .uses_functions = with_functions,
                             .key = {tr_arena_copy(&graph->arena, key.data, key.size), key.size}};
    tr_status *status = fill(op, self);
    if (status)
        tr_graph_release(graph);
    else
        *out = self;
    return status;
}

/* ---- The cache ---- */

static void forget(TFE_Context *ctx, tr_prepared_op *prepared) {
    tr_table_remove(&ctx->prepared_ops, prepared->key);
    tr_graph_release(prepared->graph);
}

/* Backwards, because a removal moves the last entry. */
void tr_forget_prepared_ops(TFE_Context *ctx, bool only_with_functions) {
    for (int i = ctx->prepared_ops.count - 1; i >= 0; i--) {
        tr_prepared_op *prepared = ctx->prepared_ops.entries[i].value;
        if (prepared->uses_functions || !only_with_functions) forget(ctx, prepared);
    }
}

static void evict_oldest(TFE_Context *ctx) {
    tr_prepared_op *oldest = ctx->prepared_ops.entries[0].value;
    for (int i = 1; i < ctx->prepared_ops.count; i++) {
        tr_prepared_op *prepared = ctx->prepared_ops.entries[i].value;
        if (prepared->last_used < oldest->last_used) oldest = prepared;
    }
    forget(ctx, oldest);
}

static tr_status *find_or_make(const TFE_Op *op, tr_bytes key, const tr_prepared_op **out) {
    TFE_Context *ctx = op->context;
    tr_prepared_op *prepared = tr_table_get(&ctx->prepared_ops, key);
    if (prepared) {
        tr_graph_retain(prepared->graph);
    } else {
        TR_TRY(make(op, key, &prepared));
        if (key.size <= TR_MAX_EAGER_KEY_BYTES) {
            if (ctx->prepared_ops.count == TR_MAX_PREPARED_OPS) evict_oldest(ctx);
            tr_table_put(&ctx->prepared_ops, prepared->key, prepared);
            tr_graph_retain(prepared->graph);
        }
    }
    prepared->last_used = ++ctx->clock;
    *out = prepared;
    return NULL;
}

tr_status *tr_prepared_op_for(const TFE_Op *op, const tr_prepared_op **out) {
    const char *device = op->device ? op->device : "";
    tr_text key = {0};
    tr_text_add(&key, device, strlen(device) + 1);
    tr_func_key(&(tr_func){op->signature->name, tr_built_attrs(&op->builder)}, &key);
    for (int i = 0; i < op->inputs.count; i++)
        tr_text_add(&key, &(char){(char)op->inputs.items[i]->tensor->dtype}, 1);
    tr_eager_lock(op->context);
    tr_status *status = find_or_make(op, tr_text_bytes(&key), out);
    tr_eager_unlock(op->context);
    tr_text_free(&key);
    return status;
}
