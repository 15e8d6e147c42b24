#include "base/convert.h"
#include "graph/ir/signature.h"
#include "graph/passes/stablehlo/translation.h"

enum {
    MOST_SHARED_BYTES = 256 /* of a constant that is looked for among the earlier ones */
};

void tr_hlo_open_body(const tr_hlo *h, tr_hlo_body *body) {
    *body = (tr_hlo_body){.instance.graph = tr_graph_new(), .inference = tr_inference_new(h->whole->library)};
    tr_graph *graph = body->instance.graph;
    tr_graph_depend_on(graph, h->whole->library);
    graph->producer = h->whole->library->producer;
    body->stand_in = tr_hlo_number(&(tr_hlo){h->whole, body, .name = "zero"}, TR_FLOAT, 0);
}

void tr_hlo_close_body(tr_hlo_body *body) {
    tr_inference_free(body->inference);
    tr_table_free(&body->constants);
}

static tr_port add_node(const tr_hlo *h, const char *op_name, const tr_port *inputs, int count,
                        const tr_attr *attrs) {
    tr_graph *graph = h->body->instance.graph;
    char *name = tr_format("%s_%d", h->name, graph->nodes.count);
    tr_node_spec spec = {
        .name = name, .op_name = op_name, .attrs = attrs, .inputs = inputs, .input_count = count};
    while (attrs && attrs[spec.attr_count].name) spec.attr_count++;
    tr_node *node = NULL;
    tr_status *status = tr_graph_add(graph, &spec, &node);
    free(name);
    if (!status && !node->op)
        status = tr_error(TR_UNIMPLEMENTED, "it needs %s, which Troupe does not have", op_name);
    if (!status) status = tr_status_wrap(tr_node_check_constraints(node), "as %s", op_name);
    tr_hlo_fail(h, status);
    return status ? h->body->stand_in : (tr_port){node, 0};
}

tr_port tr_hlo_add(const tr_hlo *h, const char *op_name, const tr_port *inputs, int count,
                   const tr_attr *attrs) {
    if (h->whole->failure) return h->body->stand_in;
    const tr_port port = add_node(h, op_name, inputs, count, attrs);
    bool is_constant = count && port.node->output_count == 1;
    for (int i = 0; i < count; i++) is_constant &= inputs[i].node->constant != NULL;
    const tr_tensor *value = is_constant ? tr_infer_value(h->body->inference, port) : NULL;
    return value ? tr_hlo_constant(h, tr_tensor_retain(value)) : port;
}

tr_port tr_hlo_output(const tr_hlo *h, tr_port first, int index) {
    if (index < first.node->output_count) return (tr_port){first.node, index};
    tr_hlo_fail(h, tr_invalid("it has too many results"));
    return h->body->stand_in;
}

tr_port tr_hlo_add_argument(const tr_hlo *h, tr_dtype dtype) {
    tr_nodes *arguments = &h->body->instance.arguments;
    const tr_port port =
        add_node(h, "_Arg", NULL, 0,
                 TR_ATTRS(tr_hlo_type_attr(h, "T", dtype), tr_hlo_int_attr(h, "index", arguments->count)));
    tr_vec_push(arguments, port.node);
    return port;
}

void tr_hlo_add_result(const tr_hlo *h, tr_port port) {
    tr_nodes *results = &h->body->instance.results;
    tr_node *node =
        add_node(h, "_Retval", &port, 1, TR_ATTRS(tr_hlo_int_attr(h, "index", results->count))).node;
    tr_vec_push(results, node);
}

/* ---- Attributes ---- */

tr_attr tr_hlo_int_attr(const tr_hlo *h, const char *name, int64_t value) {
    return tr_make_int_attr(tr_hlo_arena(h), name, value);
}

tr_attr tr_hlo_ints_attr(const tr_hlo *h, const char *name, const int64_t *values, int count) {
    return tr_make_list_attr(tr_hlo_arena(h), name, TR_ATTR_INT, values, count);
}

tr_attr tr_hlo_bool_attr(const tr_hlo *h, const char *name, bool value) {
    return tr_make_bool_attr(tr_hlo_arena(h), name, value);
}

tr_attr tr_hlo_type_attr(const tr_hlo *h, const char *name, tr_dtype value) {
    return tr_make_type_attr(tr_hlo_arena(h), name, value);
}

tr_attr tr_hlo_types_attr(const tr_hlo *h, const char *name, const tr_port *ports, int count) {
    tr_dtype *types = tr_arena_array(tr_hlo_arena(h), (size_t)count, sizeof *types);
    for (int i = 0; i < count; i++) types[i] = tr_port_type(ports[i]);
    return (tr_attr){name, TR_ATTR_TYPE, true, count, .types = types};
}

tr_attr tr_hlo_string_attr(const tr_hlo *h, const char *name, const char *value) {
    return tr_make_string_attr(tr_hlo_arena(h), name, value);
}

/* ---- Constants ---- */

static tr_port add_constant(const tr_hlo *h, tr_tensor *value) {
    return add_node(h, "Const", NULL, 0,
                    TR_ATTRS(tr_hlo_type_attr(h, "dtype", value->dtype),
                             tr_make_tensor_attr(tr_hlo_arena(h), "value", value)));
}

tr_port tr_hlo_constant(const tr_hlo *h, tr_tensor *value) {
    if (tr_tensor_bytes(value) > MOST_SHARED_BYTES) return add_constant(h, value);
    tr_text key = {0};
    tr_attrs_key((tr_attrs){&(tr_attr){"value", TR_ATTR_TENSOR, false, 1, .tensors = &value}, 1}, &key);
    tr_node *node = tr_table_get(&h->body->constants, tr_text_bytes(&key));
    if (node) {
        tr_tensor_release(value);
    } else {
        node = add_constant(h, value).node;
        tr_table_put(&h->body->constants,
                     (tr_bytes){tr_arena_text(&h->whole->scratch, key.data, key.size), key.size}, node);
    }
    tr_text_free(&key);
    return (tr_port){node, 0};
}

tr_port tr_hlo_number(const tr_hlo *h, tr_dtype dtype, double value) {
    tr_tensor *scalar = tr_scalar_int(dtype, 0);
    tr_convert(dtype, scalar->data, TR_DOUBLE, &value, 1);
    return tr_hlo_constant(h, scalar);
}

tr_port tr_hlo_integers(const tr_hlo *h, const int64_t *values, const tr_shape *shape) {
    tr_tensor *tensor = NULL;
    tr_hlo_fail(h, tr_tensor_from(TR_INT64, shape, values, &tensor));
    return tensor ? tr_hlo_constant(h, tensor) : h->body->stand_in;
}

tr_port tr_hlo_vector(const tr_hlo *h, const int64_t *values, int count) {
    return tr_hlo_integers(h, values, &TR_SHAPE(count));
}

tr_port tr_hlo_cast(const tr_hlo *h, tr_port port, tr_dtype dtype) {
    if (tr_port_type(port) == dtype) return port;
    return TR_ADD_WITH(h, "Cast", TR_ATTRS(tr_hlo_type_attr(h, "DstT", dtype)), port);
}

bool tr_hlo_is_number(tr_port port, double value) {
    const tr_tensor *constant = port.node->constant;
    if (!constant || constant->shape.rank || tr_kind_of(constant->dtype) == TR_KIND_COMPLEX) return false;
    return tr_double_at(constant, 0) == (constant->dtype == TR_FLOAT ? (double)(float)value : value);
}
