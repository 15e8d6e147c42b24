#include "graph/ir/graph.h"

#include "graph/ir/function.h"
#include "graph/ir/namer.h"
#include "graph/ops/roles.h"

tr_graph *tr_graph_new(void) {
    tr_graph *graph = tr_alloc(sizeof *graph);
    graph->refs = 1;
    graph->producer = TR_GRAPH_VERSION;
    return graph;
}

tr_graph *tr_graph_retain(const tr_graph *graph) {
    tr_ref(&graph->refs);
    return (tr_graph *)graph;
}

/* Chains of sources may be long, so this keeps its own stack. */
void tr_graph_release(const tr_graph *graph) {
    if (!graph || !tr_unref(&graph->refs)) return;
    TR_VEC(tr_graph *) dead = {0};
    tr_vec_push(&dead, (tr_graph *)graph);
    while (dead.count) {
        tr_graph *next = dead.items[--dead.count];
        tr_forget_scopes(next);
        tr_arena_free(&next->arena);
        for (int i = 0; i < next->sources.count; i++)
            if (tr_unref(&next->sources.items[i]->refs)) tr_vec_push(&dead, next->sources.items[i]);
        tr_vec_free(&next->sources);
        tr_vec_free(&next->nodes);
        tr_table_free(&next->names);
        tr_table_free(&next->functions);
        tr_table_free(&next->gradients);
        tr_table_free(&next->signatures);
        free(next);
    }
    tr_vec_free(&dead);
}

void tr_graph_depend_on(tr_graph *graph, const tr_graph *source) {
    const int count = graph->sources.count;
    if (source == graph || (count && graph->sources.items[count - 1] == source)) return;
    tr_vec_push(&graph->sources, tr_graph_retain(source));
}

tr_graph *tr_graph_snapshot(const tr_graph *graph) {
    tr_graph *snapshot = tr_graph_new();
    tr_graph_depend_on(snapshot, graph);
    for (int i = 0; i < graph->nodes.count; i++) tr_vec_push(&snapshot->nodes, graph->nodes.items[i]);
    snapshot->names = tr_table_copy(&graph->names);
    snapshot->functions = tr_table_copy(&graph->functions);
    snapshot->gradients = tr_table_copy(&graph->gradients);
    snapshot->producer = graph->producer;
    snapshot->min_consumer = graph->min_consumer;
    return snapshot;
}

/* Sets *out to NULL if the name is neither a function's nor an op's. */
static tr_status *find_signature(tr_graph *graph, const tr_node_spec *spec, const tr_signature **out) {
    *out = tr_table_find(&graph->signatures, spec->op_name);
    if (*out) return NULL;
    TR_TRY(tr_op_signature(spec->op_name, out));
    if (*out) return NULL;
    const tr_function *function = tr_function_find(spec->library ? spec->library : graph, spec->op_name);
    if (function) TR_TRY(tr_function_signature(function, &graph->arena, out));
    if (*out) tr_table_put(&graph->signatures, tr_bytes_of((*out)->name), (void *)*out);
    return NULL;
}

static tr_status *check_input(const tr_node *node, int input, tr_port source) {
    if (source.index < 0 || source.index >= source.node->output_count)
        return tr_invalid("input %d is output %d of '%s', which has %d", input, source.index,
                          source.node->name, source.node->output_count);
    const tr_dtype wanted = node->input_types[input], given = tr_port_type(source);
    if (!wanted || !given || wanted == given || wanted == tr_dtype_base(given)) return NULL;
    return tr_invalid("input %d must be %s%s, but '%s:%d' is %s", input,
                      tr_dtype_is_ref(wanted) ? "a reference to " : "", tr_dtype_name(wanted),
                      source.node->name, source.index, tr_dtype_name(given));
}

tr_status *tr_node_connect(tr_node *node, int input, tr_port source) {
    TR_TRY(tr_node_blame(node, check_input(node, input, source)));
    node->inputs[input] = source;
    return NULL;
}

static tr_status *check_lists(const tr_node *node, const tr_node_spec *spec) {
    const tr_arg_defs args = node->signature->inputs;
    for (int i = 0; i < spec->list_count; i++)
        if (spec->list_sizes[i] != tr_arg_size(&args.items[i], node->attrs))
            return tr_invalid("input '%s' takes %d tensors, but is given %d", args.items[i].name,
                              tr_arg_size(&args.items[i], node->attrs), spec->list_sizes[i]);
    return NULL;
}

static bool is_same_plain_attr(const tr_attr *a, const tr_attr *b) {
    const bool is_plain = a->kind == TR_ATTR_TYPE || a->kind == TR_ATTR_INT || a->kind == TR_ATTR_BOOL ||
                          a->kind == TR_ATTR_FLOAT;
    return is_plain && a->kind == b->kind && a->is_list == b->is_list && a->count == b->count && a->count &&
           memcmp(a->values, b->values, (size_t)a->count * tr_attr_kind_size(a->kind)) == 0 &&
           tr_streq(a->name, b->name);
}

static bool has_attrs_of(const tr_node *node, const tr_node_spec *spec) {
    if (node->attrs.count != spec->attr_count) return false;
    for (int i = 0; i < spec->attr_count; i++)
        if (!is_same_plain_attr(&node->attrs.items[i], &spec->attrs[i])) return false;
    return true;
}

/* A graph repeats a few kinds of node. If those of a kind share their attributes and types, passes find them
 * in the cache. So this looks among the latest nodes for one that binding would only make again. */
static const tr_node *find_like(const tr_graph *graph, const tr_node_spec *spec,
                                const tr_signature *signature) {
    enum {
        MOST_TRIED = 24
    };
    if (!signature->op || spec->list_sizes) return NULL;
    for (int id = graph->nodes.count - 1; id >= 0 && id >= graph->nodes.count - MOST_TRIED; id--) {
        const tr_node *node = graph->nodes.items[id];
        if (node->signature == signature && node->input_count == spec->input_count &&
            has_attrs_of(node, spec))
            return node;
    }
    return NULL;
}

static tr_status *apply_signature(tr_graph *graph, const tr_node_spec *spec, tr_node *node) {
    const tr_signature *signature = node->signature;
    node->op_name = signature->name;
    node->op = signature->op;
    const tr_node *like = find_like(graph, spec, signature);
    if (like) {
        node->attrs = like->attrs;
        node->input_types = like->input_types;
        node->output_types = like->output_types;
        node->output_count = like->output_count;
        return NULL;
    }
    if (spec->list_sizes && spec->list_count != signature->inputs.count)
        return tr_invalid("it takes %d inputs, but is given %d", signature->inputs.count, spec->list_count);
    const tr_binding binding = {
        {spec->attrs, spec->attr_count}, spec->inputs, spec->input_count, spec->list_sizes};
    TR_TRY(tr_signature_bind(signature, &binding, &graph->arena, &node->attrs));
    int wanted = 0;
    TR_TRY(tr_arg_types(signature->inputs, node->attrs, &graph->arena, &node->input_types, &wanted));
    TR_TRY(check_lists(node, spec));
    if (wanted != spec->input_count)
        return tr_invalid("it takes %d inputs, but is given %d", wanted, spec->input_count);
    TR_TRY(tr_arg_types(signature->outputs, node->attrs, &graph->arena, &node->output_types,
                        &node->output_count));
    if (node->op) return NULL;
    const tr_func callee = {signature->name, node->attrs};
    tr_attrs_set(&graph->arena, &node->attrs, tr_make_attr(&graph->arena, "_callee", TR_ATTR_FUNC, &callee));
    node->op = tr_op_find(signature->is_stateful ? "StatefulPartitionedCall" : "PartitionedCall");
    return NULL;
}

static void describe_missing_op(tr_graph *graph, const tr_node_spec *spec, tr_node *node) {
    /* Never written. Without `const` it takes no room in the library's file. */
    static tr_dtype hidden_types[TR_MAX_NODE_PORTS];
    node->op_name = tr_arena_strdup(&graph->arena, spec->op_name);
    node->attrs.items = tr_arena_copy(&graph->arena, spec->attrs, (size_t)spec->attr_count * sizeof(tr_attr));
    node->attrs.count = spec->attr_count;
    node->input_types = node->output_types = hidden_types;
    node->output_count = 1;
}

static tr_tensor *constant_of(const tr_node *node) {
    if (node->input_count || tr_role_of(node) != TR_ROLE_CONSTANT) return NULL;
    tr_tensor *value = tr_attr_tensor(node, "value");
    return value && value->dtype == node->output_types[0] ? value : NULL;
}

static tr_status *fill_node(tr_graph *graph, const tr_node_spec *spec, tr_node *node) {
    if (spec->input_count > TR_MAX_NODE_PORTS)
        return tr_invalid("it has more than %d inputs", TR_MAX_NODE_PORTS);
    if (spec->attr_count > TR_MAX_ATTRS) return tr_invalid("it has more than %d attributes", TR_MAX_ATTRS);
    TR_TRY(find_signature(graph, spec, &node->signature));
    if (node->signature)
        TR_TRY(apply_signature(graph, spec, node));
    else
        describe_missing_op(graph, spec, node);
    for (int i = 0; i < spec->input_count; i++)
        if (spec->inputs[i].node) TR_TRY(check_input(node, i, spec->inputs[i]));
    node->constant = constant_of(node);
    return NULL;
}

tr_node *tr_graph_add_copy(tr_graph *graph, const tr_node *node) {
    const size_t edges =
        (size_t)node->input_count * sizeof(tr_port) + (size_t)node->control_count * sizeof(tr_node *);
    tr_node *copy = tr_arena_alloc(&graph->arena, sizeof *node + edges);
    *copy = *node;
    copy->id = graph->nodes.count;
    copy->graph = graph;
    copy->inputs = (tr_port *)(copy + 1);
    copy->controls = (tr_node **)(copy->inputs + node->input_count);
    for (int i = 0; i < node->input_count; i++) copy->inputs[i] = node->inputs[i];
    for (int i = 0; i < node->control_count; i++) copy->controls[i] = node->controls[i];
    tr_vec_push(&graph->nodes, copy);
    return copy;
}

tr_status *tr_graph_add(tr_graph *graph, const tr_node_spec *spec, tr_node **out) {
    tr_node node = {.name = tr_arena_strdup(&graph->arena, spec->name),
                    .op_name = spec->op_name,
                    .device =
                        spec->device && *spec->device ? tr_arena_strdup(&graph->arena, spec->device) : "",
                    .input_count = spec->input_count,
                    .control_count = spec->control_count,
                    .inputs = (tr_port *)spec->inputs,
                    .controls = (tr_node **)spec->controls};
    tr_status *status = fill_node(graph, spec, &node);
    if (status) return tr_node_blame(&node, status);
    *out = tr_graph_add_copy(graph, &node);
    return NULL;
}

void tr_graph_truncate(tr_graph *graph, int count) {
    if (count < graph->scoped_count) tr_forget_scopes(graph);
    while (graph->nodes.count > count) {
        const tr_node *node = graph->nodes.items[--graph->nodes.count];
        if (tr_graph_find(graph, node->name) == node) tr_table_remove(&graph->names, tr_bytes_of(node->name));
    }
}

tr_status *tr_graph_publish(tr_graph *graph, tr_node *node) {
    if (tr_graph_find(graph, node->name))
        return tr_invalid("the graph already has a node named '%s'", node->name);
    tr_table_put(&graph->names, tr_bytes_of(node->name), node);
    return NULL;
}

tr_node *tr_graph_find(const tr_graph *graph, const char *name) {
    return tr_table_find(&graph->names, name);
}

bool tr_node_name_is_valid(const char *name) {
    for (const char *c = name; *c; c++) {
        const bool may_start =
            *c == '.' || (*c >= '0' && *c <= '9') || ((*c | 32) >= 'a' && (*c | 32) <= 'z');
        if (!may_start && (c == name || !strchr("_/->", *c))) return false;
    }
    return *name;
}

tr_bytes tr_split_port_name(const char *name, int *index) {
    const char *colon = strrchr(name, ':');
    *index = 0;
    if (!colon || !colon[1] || colon[1 + strspn(colon + 1, "0123456789")]) return tr_bytes_of(name);
    *index = (int)tr_min(strtoll(colon + 1, NULL, 10), INT32_MAX);
    return (tr_bytes){name, (size_t)(colon - name)};
}

tr_status *tr_graph_find_port(const tr_graph *graph, const char *name, tr_port *out) {
    int index = 0;
    tr_node *node = tr_table_get(&graph->names, tr_split_port_name(name, &index));
    if (!node) return tr_error(TR_NOT_FOUND, "the graph has no tensor named '%s'", name);
    if (index >= node->output_count)
        return tr_invalid("there is no tensor '%s', as its node has %d outputs", name, node->output_count);
    *out = (tr_port){node, index};
    return NULL;
}

const tr_func *tr_callee_of(const tr_node *call) {
    return tr_attr_func(call, call->signature && !call->signature->op ? "_callee" : "f");
}
