#include "actors/model/interface.h"

#include "graph/passes/variables.h"

#include "graph/ir/infer.h"
#include "graph/ops/roles.h"

bool tr_must_be_fed(const tr_node *node) {
    return tr_role_of(node) == TR_ROLE_PLACEHOLDER;
}

const tr_node *tr_model_tensor_node(const tr_graph *graph, const tr_model_tensor *tensor) {
    int index;
    return tr_table_get(&graph->names, tr_split_port_name(tensor->tensor, &index));
}

bool tr_model_tensor_is_target(const tr_graph *graph, const tr_model_tensor *output) {
    const tr_node *node = tr_model_tensor_node(graph, output);
    return node && node->op && node->output_count == 0;
}

void tr_mark_needed(const tr_node *node, bool *marks) {
    TR_VEC(const tr_node *) pending = {0};
    tr_vec_push(&pending, node);
    while (pending.count > 0) {
        node = pending.items[--pending.count];
        if (marks[node->id]) continue;
        marks[node->id] = true;
        for (int i = 0; i < node->input_count; i++) tr_vec_push(&pending, node->inputs[i].node);
        for (int i = 0; i < node->control_count; i++) tr_vec_push(&pending, node->controls[i]);
    }
    tr_vec_free(&pending);
}

/* ---- A bare graph's ---- */

typedef TR_VEC(tr_model_tensor) tensor_list;

typedef struct {
    bool *consumed;   /* for each output */
    bool is_consumed; /* any of them */
    bool is_awaited;  /* another node runs after it */
} usage;

static usage *usage_of(const tr_graph *graph, tr_arena *arena) {
    usage *uses = tr_arena_array(arena, (size_t)graph->nodes.count, sizeof *uses);
    for (int id = 0; id < graph->nodes.count; id++)
        uses[id].consumed = tr_arena_array(arena, (size_t)graph->nodes.items[id]->output_count, sizeof(bool));
    for (int id = 0; id < graph->nodes.count; id++) {
        const tr_node *node = graph->nodes.items[id];
        for (int i = 0; i < node->control_count; i++) uses[node->controls[i]->id].is_awaited = true;
        for (int i = 0; i < node->input_count; i++) {
            const tr_port source = node->inputs[i];
            uses[source.node->id].is_consumed = true;
            if (source.index < source.node->output_count) uses[source.node->id].consumed[source.index] = true;
        }
    }
    return uses;
}

/* Leaves out what nobody means as a result: handles, by-products, and the parts of conditionals and loops. */
static bool is_result(const tr_node *node, int index, const usage *use) {
    if (use->consumed[index] || use->is_awaited || tr_must_be_fed(node)) return false;
    if (tr_kind_of(tr_dtype_base(node->output_types[index])) == TR_KIND_OBJECT) return false;
    if (tr_flow_of(node) == TR_FLOW_MERGE || tr_role_of(node) == TR_ROLE_BATCH_NORM) return index == 0;
    const bool is_branch = node->input_count == 1 && tr_flow_of(node->inputs[0].node) == TR_FLOW_SWITCH &&
                           tr_role_of(node) == TR_ROLE_IDENTITY;
    return !is_branch &&
           (tr_flow_of(node) == TR_FLOW_NONE || (tr_flow_of(node) != TR_FLOW_SWITCH && !use->is_consumed));
}

static tr_model_tensor describe_port(tr_port port, tr_inference *inference, tr_arena *arena) {
    const char *tensor = tr_arena_format(arena, "%s:%d", port.node->name, port.index);
    return (tr_model_tensor){port.index ? tensor : port.node->name, tensor, tr_dtype_base(tr_port_type(port)),
                             *tr_infer_shape(inference, port)};
}

static tr_model_tensors keep(const tensor_list *list, tr_arena *arena) {
    tr_arena_on_free(arena, free, list->items);
    return (tr_model_tensors){list->items, list->count};
}

static tr_model_signature make_signature(const tr_graph *graph, tr_inference *inference, tr_arena *arena) {
    const usage *uses = usage_of(graph, arena);
    tensor_list inputs = {0}, outputs = {0};
    for (int id = 0; id < graph->nodes.count; id++) {
        tr_node *node = graph->nodes.items[id];
        if (tr_must_be_fed(node) || tr_role_of(node) == TR_ROLE_DEFAULT)
            tr_vec_push(&inputs, describe_port((tr_port){node, 0}, inference, arena));
        for (int i = 0; i < node->output_count; i++)
            if (is_result(node, i, &uses[id]))
                tr_vec_push(&outputs, describe_port((tr_port){node, i}, inference, arena));
    }
    return (tr_model_signature){"serving_default", "", keep(&inputs, arena), keep(&outputs, arena)};
}

/* ---- Declared ones ---- */

/* Early exporters left dtypes out, and wrote an unknown shape as a scalar's. */
static void complete(tr_model_tensors *tensors, const tr_graph *graph, tr_inference *inference,
                     tr_arena *arena) {
    tensors->items = tr_arena_copy(arena, tensors->items, (size_t)tensors->count * sizeof *tensors->items);
    for (int i = 0; i < tensors->count; i++) {
        tr_model_tensor *tensor = &tensors->items[i];
        tr_port port;
        tr_status *err = tr_graph_find_port(graph, tensor->tensor, &port);
        if (!err && tr_port_type(port)) tensor->dtype = tr_dtype_base(tr_port_type(port));
        if (!err && tensor->shape.rank <= 0 && tr_must_be_fed(port.node))
            tensor->shape = *tr_infer_shape(inference, port);
        tr_status_free(err);
    }
}

tr_interface tr_interface_of(const tr_graph *graph, const tr_model_signature *declared, int count,
                             tr_arena *arena) {
    tr_inference *inference = tr_inference_new(graph);
    tr_interface interface = {tr_arena_array(arena, (size_t)count + 1, sizeof *declared), count ? count : 1};
    if (count == 0) interface.items[0] = make_signature(graph, inference, arena);
    for (int i = 0; i < count; i++) {
        interface.items[i] = declared[i];
        complete(&interface.items[i].inputs, graph, inference, arena);
        complete(&interface.items[i].outputs, graph, inference, arena);
    }
    tr_inference_free(inference);
    return interface;
}

tr_status *tr_interface_choose(tr_interface interface, const char *key, const tr_model_signature **out) {
    if (!key) key = interface.count == 1 ? interface.items[0].key : "serving_default";
    tr_text keys = {0};
    *out = NULL;
    for (int i = 0; i < interface.count; i++) {
        if (tr_streq(interface.items[i].key, key)) *out = &interface.items[i];
        tr_text_printf(&keys, "%s%s", i ? ", " : "", interface.items[i].key);
    }
    tr_status *err =
        *out ? NULL : tr_error(TR_NOT_FOUND, "the model has no signature '%s', only %s", key, keys.data);
    tr_text_free(&keys);
    return err;
}

const tr_model_tensor *tr_model_tensor_named(tr_model_tensors tensors, const char *name) {
    for (int i = 0; i < tensors.count; i++)
        if (tr_streq(tensors.items[i].name, name)) return &tensors.items[i];
    return NULL;
}

void tr_put_model_tensors(tr_text *text, tr_model_tensors tensors) {
    if (tensors.count == 0) tr_text_printf(text, "none");
    for (int i = 0; i < tensors.count; i++)
        tr_text_printf(text, "%s%s %s%s", i ? ", " : "", tensors.items[i].name,
                       tr_dtype_name(tensors.items[i].dtype), tr_shape_text(&tensors.items[i].shape).text);
}

int64_t tr_variable_parameters(const tr_node *node) {
    if (!tr_is_variable(node)) return 0;
    return tr_min(tr_max(tr_shape_count(tr_attr_shape(node, "shape")), 0), TR_MAX_TENSOR_BYTES);
}

int64_t tr_constant_parameters(const tr_node *node) {
    const tr_tensor *value = tr_const_value(node);
    if (!value || value->shape.rank == 0) return 0;
    const bool is_real =
        tr_kind_of(value->dtype) == TR_KIND_FLOAT || tr_kind_of(value->dtype) == TR_KIND_QUANTIZED;
    return is_real ? value->count : 0;
}
