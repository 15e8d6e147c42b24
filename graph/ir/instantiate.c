/* From a function's definition and attributes to a graph of its own. */
#include "graph/ir/attr_value.h"
#include "graph/ir/function.h"
#include "graph/ir/op_def.h"
#include "graph/ir/sketches.h"

/* A run of the instance's arguments, or of a node's outputs. */
typedef struct {
    int first, count;
} span;

typedef struct {
    tr_sketches sketches; /* first, so that `resolve` finds the rest */
    tr_instance *instance;
    const Tensorflow__FunctionDef *def;
    const tr_signature *signature;
    tr_attrs attrs;
    tr_table arguments; /* name to span */
    /* "node:output" to span. It spares calls with many outputs a search, and numbers those of ops that we
     * lack. */
    tr_table outputs;
    tr_table listed; /* by name, the nodes that have entries in `outputs` */
    tr_table returns, control_returns;
} instantiation;

static span *new_span(instantiation *self, int first, int count) {
    return tr_arena_copy(&self->sketches.scratch, &(span){first, count}, sizeof(span));
}

/* Narrows a span to the one that a suffix such as ":2" picks. */
static bool pick(span *range, const char *suffix) {
    if (!*suffix) return true;
    int index = 0;
    if (tr_split_port_name(suffix, &index).size || index >= range->count) return false;
    *range = (span){range->first + index, 1};
    return true;
}

static void list_outputs(instantiation *self, const tr_node *node) {
    const tr_arg_defs args = node->signature->outputs;
    for (int i = 0, first = 0; i < args.count; i++) {
        const int count = tr_arg_size(&args.items[i], node->attrs);
        const char *key = tr_arena_format(&self->sketches.scratch, "%s:%s", node->name, args.items[i].name);
        tr_table_put(&self->outputs, tr_bytes_of(key), new_span(self, first, count));
        first += count;
    }
}

/* For "node:output" and "node:output:index". */
static bool find_outputs(instantiation *self, const tr_sketch *source, const char *input, span *out) {
    const tr_node *node = source->node;
    const char *name = input + strlen(source->name);
    if (!*name++) return false;
    const char *suffix = strchrnul(name, ':');
    if (node->signature && node->signature->op)
        return tr_arg_range(node->signature->outputs, node->attrs, (tr_bytes){name, (size_t)(suffix - name)},
                            &out->first, &out->count) &&
               pick(out, suffix);
    const bool is_new = !tr_table_put(&self->listed, tr_bytes_of(node->name), (void *)node);
    if (!node->op) {
        if (!tr_table_find(&self->outputs, input))
            tr_table_put(&self->outputs, tr_bytes_of(input),
                         new_span(self, is_new ? 0 : node->output_count, 1));
        *out = *(span *)tr_table_find(&self->outputs, input);
        return true;
    }
    if (is_new) list_outputs(self, node);
    const span *found = tr_table_get(&self->outputs, (tr_bytes){input, (size_t)(suffix - input)});
    if (found) *out = *found;
    return found && pick(out, suffix);
}

static tr_status *resolve(tr_sketches *sketches, const char *input, tr_ports *out) {
    instantiation *self = (instantiation *)sketches;
    const bool is_control = *input == '^';
    const tr_sketch *source = tr_sketches_source(sketches, input);
    const char *name = input + is_control, *suffix = strchrnul(name, ':');
    const span *argument = tr_table_get(&self->arguments, (tr_bytes){name, (size_t)(suffix - name)});
    span range = argument ? *argument : (span){0, 1};
    if (argument && pick(&range, suffix) && (range.count || !is_control)) {
        for (int i = 0; i < (is_control ? 1 : range.count); i++)
            tr_vec_push(out, (tr_port){self->instance->arguments.items[range.first + i]});
    } else if (source && (is_control || find_outputs(self, source, input, &range))) {
        for (int i = 0; i < range.count; i++) tr_vec_push(out, tr_sketch_output(source, range.first + i));
    } else {
        return tr_invalid("there is no '%s'", input);
    }
    return NULL;
}

/* Adds the _Arg or, given its input, the _Retval for one tensor of an argument. */
static tr_status *add_boundary(instantiation *self, const tr_arg_def *arg, int element, tr_dtype dtype,
                               const tr_port *input) {
    tr_graph *graph = self->instance->graph;
    tr_nodes *list = input ? &self->instance->results : &self->instance->arguments;
    const tr_attr attrs[] = {tr_make_type_attr(&graph->arena, "T", tr_dtype_base(dtype)),
                             tr_make_int_attr(&graph->arena, "index", list->count)};
    const tr_node_spec spec = {
        .name = tr_arg_is_list(arg) ? tr_arena_format(&self->sketches.scratch, "%s_%d", arg->name, element)
                                    : arg->name,
        .op_name = input ? "_Retval" : "_Arg",
        .attrs = attrs,
        .attr_count = TR_COUNT(attrs),
        .inputs = input,
        .input_count = input != NULL};
    tr_node *node = NULL;
    TR_TRY(tr_graph_add(graph, &spec, &node));
    tr_vec_push(list, node);
    /* Results and the elements of lists may share their names with nodes of the body, which come first. */
    const bool is_taken =
        tr_table_find(&self->sketches.by_name, node->name) || tr_graph_find(graph, node->name);
    return is_taken && (input || tr_arg_is_list(arg)) ? NULL : tr_graph_publish(graph, node);
}

static tr_status *add_arguments(instantiation *self) {
    const tr_arg_defs args = self->signature->inputs;
    const tr_dtype *types = NULL;
    int total = 0;
    TR_TRY(tr_arg_types(args, self->attrs, &self->sketches.scratch, &types, &total));
    for (const tr_arg_def *arg = args.items; arg < args.items + args.count; arg++) {
        const int count = tr_arg_size(arg, self->attrs);
        tr_table_put(&self->arguments, tr_bytes_of(arg->name),
                     new_span(self, self->instance->arguments.count, count));
        for (int i = 0; i < count; i++) TR_TRY(add_boundary(self, arg, i, *types++, NULL));
    }
    return NULL;
}

static tr_status *add_result(instantiation *self, const tr_arg_def *arg, const tr_dtype *types,
                             tr_ports *ports) {
    const char *source = tr_table_find(&self->returns, arg->name);
    if (!source || *source == '^') return tr_invalid("nothing is returned for it");
    ports->count = 0;
    TR_TRY(resolve(&self->sketches, source, ports));
    if (ports->count != tr_arg_size(arg, self->attrs))
        return tr_invalid("it has %d tensors, but '%s' has %d", tr_arg_size(arg, self->attrs), source,
                          ports->count);
    for (int i = 0; i < ports->count; i++) TR_TRY(add_boundary(self, arg, i, types[i], &ports->items[i]));
    return NULL;
}

static tr_status *add_results(instantiation *self) {
    const tr_arg_defs args = self->signature->outputs;
    const tr_dtype *types = NULL;
    int total = 0;
    tr_ports ports = {0};
    tr_status *status = tr_arg_types(args, self->attrs, &self->sketches.scratch, &types, &total);
    for (int i = 0; i < args.count && !status; i++)
        status =
            tr_status_wrap(add_result(self, &args.items[i], types + self->instance->results.count, &ports),
                           "result '%s'", args.items[i].name);
    tr_vec_free(&ports);
    return status;
}

static tr_status *add_targets(instantiation *self) {
    for (int i = 0; i < self->control_returns.count; i++) {
        const char *name = self->control_returns.entries[i].value;
        tr_node *node = tr_graph_find(self->instance->graph, name);
        if (!node) return tr_invalid("its control output '%s' is no node of its body", name);
        tr_vec_push(&self->instance->targets, node);
    }
    return NULL;
}

static tr_status *sketch_body(instantiation *self) {
    for (size_t i = 0; i < self->def->n_node_def; i++) {
        tr_sketch *sketch = NULL;
        TR_TRY(tr_sketches_add(&self->sketches, self->def->node_def[i], &sketch));
        if (!tr_attrs_have_placeholder(sketch->attrs)) continue;
        TR_TRY(
            tr_status_wrap(tr_attrs_copy(sketch->attrs, &self->attrs, self->sketches.storage, &sketch->attrs),
                           "node '%s'", sketch->name));
    }
    return NULL;
}

static void index_entries(Tensorflow__StringEntry *const *entries, size_t count, tr_table *table) {
    for (size_t i = 0; i < count; i++) tr_table_put(table, tr_bytes_of(entries[i]->key), entries[i]->value);
}

static tr_status *instantiate(instantiation *self, const tr_function *function, const tr_func *func) {
    tr_arena *scratch = &self->sketches.scratch;
    TR_TRY(tr_message_unpack(&tensorflow__function_def__descriptor, tr_function_definition(function), scratch,
                             &self->def));
    if (!self->def->signature) return tr_invalid("it has no signature");
    TR_TRY(tr_signature_decode(self->def->signature, scratch, &self->signature));
    for (int i = 0; i < self->signature->attr_count; i++) {
        const tr_attr_def *attr = &self->signature->attrs[i];
        if (!attr->has_default && !tr_attrs_find(func->attrs, attr->name))
            return tr_error(TR_NOT_FOUND, "attribute '%s' is not given", attr->name);
    }
    TR_TRY(tr_signature_bind(self->signature, &(tr_binding){func->attrs, .input_count = -1}, scratch,
                             &self->attrs));
    index_entries(self->def->ret, self->def->n_ret, &self->returns);
    index_entries(self->def->control_ret, self->def->n_control_ret, &self->control_returns);
    TR_TRY(sketch_body(self));
    TR_TRY(add_arguments(self));
    TR_TRY(tr_sketches_link(&self->sketches));
    TR_TRY(add_targets(self));
    return add_results(self);
}

tr_status *tr_function_instantiate(const tr_graph *library, const tr_func *func, tr_instance *out) {
    *out = (tr_instance){0};
    const tr_function *function = tr_function_find(library, func->name);
    if (!function) return tr_error(TR_NOT_FOUND, "the graph has no function named '%s'", func->name);
    tr_graph *graph = out->graph = tr_graph_new();
    tr_graph_depend_on(graph, library);
    graph->producer = library->producer;
    instantiation self = {{.graph = graph, .library = library, .storage = &graph->arena, .resolve = resolve},
                          out};
    tr_status *status = instantiate(&self, function, func);
    tr_table_free(&self.arguments);
    tr_table_free(&self.outputs);
    tr_table_free(&self.listed);
    tr_table_free(&self.returns);
    tr_table_free(&self.control_returns);
    tr_sketches_free(&self.sketches);
    if (status) tr_instance_free(out);
    return tr_status_wrap(status, "function '%s'", func->name);
}

void tr_instance_free(tr_instance *instance) {
    tr_graph_release(instance->graph);
    instance->graph = NULL;
    tr_vec_free(&instance->arguments);
    tr_vec_free(&instance->results);
    tr_vec_free(&instance->targets);
}
