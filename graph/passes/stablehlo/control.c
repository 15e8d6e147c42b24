/* Calls, loops and branches, and the ops that only pass values on. */
#include "graph/passes/callee.h"
#include "graph/passes/computations.h"
#include "graph/passes/stablehlo/translation.h"

static tr_status *call(tr_hlo *h) {
    const char *name = tr_hlo_string(h, h->rule->detail);
    const tr_mlir_op *function = tr_hlo_function(h, name);
    if (function && tr_hlo_try_threefry(h, name, function)) return NULL;
    return tr_hlo_translate_call(h, function, h->in, h->in_count, h->out, h->out_count);
}

/* ---- A region sees the values around it. As a function, it gets those that it reads as arguments. ---- */

typedef struct {
    tr_hlo_value *slot;
    tr_hlo_value outside;
} capture;

typedef struct {
    TR_VEC(capture) items;
    tr_table seen;  /* by slot */
    tr_ports ports; /* of the node's inputs, to which the captures that are not constant add theirs */
} captures;

static void capture_value(const tr_hlo *h, const tr_mlir_value *value, captures *all) {
    tr_hlo_value *slot = value->id < h->op->first_inner_id ? tr_hlo_binding(h, value) : NULL;
    if (!slot || tr_table_put(&all->seen, (tr_bytes){(const char *)&value->id, sizeof value->id}, slot))
        return;
    tr_vec_push(&all->items, (capture){slot, *slot});
    if (slot->sizes || slot->items) *slot = tr_hlo_whole(tr_hlo_tensor(h, slot), &slot->shape);
    if (!slot->port.node->constant) tr_vec_push(&all->ports, slot->port);
}

static void find_captures(const tr_hlo *h, const tr_mlir_op *op, captures *all) {
    for (int r = 0; r < op->region_count; r++)
        for (int i = 0; i < op->regions[r].op_count; i++) {
            const tr_mlir_op *inner = &op->regions[r].ops[i];
            for (int k = 0; k < inner->operand_count; k++) capture_value(h, inner->operands[k], all);
            find_captures(h, inner, all);
        }
}

static void end_captures(captures *all) {
    for (int i = 0; i < all->items.count; i++) *all->items.items[i].slot = all->items.items[i].outside;
    tr_vec_free(&all->items);
    tr_table_free(&all->seen);
    tr_vec_free(&all->ports);
}

typedef struct {
    const tr_mlir_region *region;
    const tr_mlir_op *function; /* whose region it is, or NULL for the op's own */
    int result_count;
    bool returns_captures;
} region_use;

static tr_status *fill_body(const tr_hlo *h, region_use use, const captures *all) {
    const int count = use.region->argument_count;
    tr_hlo_value *in =
                     tr_arena_array(&h->whole->scratch, (size_t)count + (size_t)use.result_count, sizeof *in),
                 *out = in + count;
    for (int i = 0; i < count; i++) {
        tr_mlir_type type;
        TR_TRY(tr_mlir_read_type(&h->whole->module, use.region->arguments[i].type, &type));
        in[i] = tr_hlo_whole(tr_hlo_add_argument(h, type.dtype), &type.shape);
    }
    for (int i = 0; i < all->items.count; i++) {
        tr_port *port = &all->items.items[i].slot->port;
        *port = port->node->constant ? tr_hlo_constant(h, tr_tensor_retain(port->node->constant))
                                     : tr_hlo_add_argument(h, tr_port_type(*port));
    }
    TR_TRY(use.function ? tr_hlo_translate_call(h, use.function, in, count, out, use.result_count)
                        : tr_hlo_translate_region(h, use.region, in, count, out, use.result_count));
    for (int i = 0; i < use.result_count; i++) tr_hlo_add_result(h, tr_hlo_tensor(h, &out[i]));
    const tr_nodes *arguments = &h->body->instance.arguments;
    for (int i = count; use.returns_captures && i < arguments->count; i++)
        tr_hlo_add_result(h, (tr_port){arguments->items[i]});
    return NULL;
}

/* The captures' ports are left those of the new body, which tell the next one as much as the first did. */
static tr_instance make_body(const tr_hlo *h, region_use use, const captures *all) {
    tr_hlo_body body;
    tr_hlo inside = *h;
    inside.body = &body;
    tr_hlo_open_body(h, &body);
    tr_hlo_fail(h, fill_body(&inside, use, all));
    tr_hlo_close_body(&body);
    return body.instance;
}

static tr_func make_function(const tr_hlo *h, region_use use, const captures *all) {
    tr_instance instance = make_body(h, use, all);
    const char *name =
        tr_arena_format(tr_hlo_arena(h), "%s/%s_%d", h->whole->node->name, h->name, h->whole->op_count++);
    return tr_callee_holding(tr_hlo_arena(h), name, &instance);
}

static tr_attr function_attr(const tr_hlo *h, const char *name, region_use use, const captures *all) {
    const tr_func func = make_function(h, use, all);
    return tr_make_attr(tr_hlo_arena(h), name, TR_ATTR_FUNC, &func);
}

tr_attr tr_hlo_computation(const tr_hlo *h, const char *attr_name, int region) {
    const tr_mlir_module *module = &h->whole->module;
    const char *callee =
        tr_mlir_string(module, tr_mlir_first_item(module, tr_hlo_attr(h, "called_computations")));
    region_use use = {.function =
                          region < h->op->region_count ? NULL : tr_hlo_function(h, callee ? callee : "")};
    tr_func func = {"region"};
    if (!h->whole->failure) {
        use.region = use.function ? use.function->regions : &h->op->regions[region];
        use.result_count = use.region->op_count ? use.region->ops[use.region->op_count - 1].operand_count : 0;
        captures all = {0};
        find_captures(h, h->op, &all);
        if (all.ports.count)
            tr_hlo_fail(h, tr_error(TR_UNIMPLEMENTED, "its region reads a value from outside"));
        tr_instance instance = make_body(h, use, &all);
        end_captures(&all);
        if (!h->whole->failure) tr_hlo_fail(h, tr_spell_computation(&instance, tr_hlo_arena(h), &func.attrs));
        tr_instance_free(&instance);
    }
    return tr_make_attr(tr_hlo_arena(h), attr_name, TR_ATTR_FUNC, &func);
}

/* ---- Loops and branches ---- */

static captures begin_inputs(const tr_hlo *h) {
    captures all = {0};
    for (int i = 0; i < h->in_count; i++) tr_vec_push(&all.ports, tr_hlo_tensor(h, &h->in[i]));
    find_captures(h, h->op, &all);
    return all;
}

/* One without effects may be left out if nothing reads it. */
static tr_status *add_functional(tr_hlo *h, const char *op_name, int earlier_effects, captures *all,
                                 const tr_attr *attrs) {
    if (h->whole->effect_count == earlier_effects)
        op_name = tr_arena_format(&h->whole->scratch, "Stateless%s", op_name);
    const tr_port first = tr_hlo_add(h, op_name, all->ports.items, all->ports.count, attrs);
    end_captures(all);
    return tr_hlo_give(h, first);
}

static tr_attr result_types(const tr_hlo *h) {
    tr_dtype *types = tr_arena_array(tr_hlo_arena(h), (size_t)h->out_count, sizeof *types);
    for (int i = 0; i < h->out_count; i++) types[i] = h->types[i].dtype;
    return (tr_attr){"Tout", TR_ATTR_TYPE, true, h->out_count, .types = types};
}

static tr_status *loop(tr_hlo *h) {
    const int effects = h->whole->effect_count;
    captures all = begin_inputs(h);
    const tr_attr cond = function_attr(h, "cond", (region_use){&h->op->regions[0], NULL, 1}, &all);
    const tr_attr body =
        function_attr(h, "body", (region_use){&h->op->regions[1], NULL, h->in_count, true}, &all);
    return add_functional(h, "While", effects, &all, TR_ATTRS(cond, body));
}

/* JAX chooses the platform's code so, and the other platforms' need not be translatable. */
static tr_status *branch(tr_hlo *h) {
    const int count = h->op->region_count, effects = h->whole->effect_count;
    const tr_hlo_value *chooser = h->in;
    const bool is_if = tr_port_type(chooser->port) == TR_BOOL;
    if (chooser->port.node->constant && chooser->port.node->constant->count == 1) {
        const int64_t value = tr_int_at(chooser->port.node->constant, 0), index = is_if ? !value : value;
        return tr_hlo_translate_region(h, &h->op->regions[index >= 0 && index < count ? index : count - 1],
                                       NULL, 0, h->out, h->out_count);
    }
    captures all = begin_inputs(h);
    if (is_if) all.ports.items[0] = tr_hlo_cast(h, TR_ADD(h, "LogicalNot", all.ports.items[0]), TR_INT32);
    tr_func *funcs = tr_arena_array(tr_hlo_arena(h), (size_t)count, sizeof *funcs);
    for (int i = 0; i < count; i++)
        funcs[i] = make_function(h, (region_use){&h->op->regions[i], NULL, h->out_count}, &all);
    const tr_attr branches = {"branches", TR_ATTR_FUNC, true, count, .funcs = funcs};
    return add_functional(h, "Case", effects, &all, TR_ATTRS(branches, result_types(h)));
}

/* ---- Effects. A token, which orders them, is a scalar that nothing reads. ---- */

static tr_status *token(tr_hlo *h) {
    h->out[0] = tr_hlo_whole(tr_hlo_number(h, TR_BOOL, 0), &TR_SCALAR);
    return NULL;
}

static tr_status *assert_shapes(tr_hlo *h) {
    const tr_attr *disabled = tr_attr_list(h->whole->node, "disabled_checks", TR_ATTR_STRING);
    for (int i = 0; i < disabled->count; i++)
        if (tr_streq(disabled->strings[i].data, "shape_assertions")) return NULL;
    h->whole->effect_count++;
    tr_hlo_add(h, "_XlaAssert", tr_hlo_tensors(h, 0, h->in_count), h->in_count,
               TR_ATTRS(tr_hlo_string_attr(h, "message", tr_hlo_string(h, "error_message"))));
    return NULL;
}

static void wait_for(const tr_hlo *h, tr_node *node, tr_node *control) {
    node->controls = tr_arena_copy(tr_hlo_arena(h), &control, sizeof(tr_node *));
    node->control_count = 1;
}

/* A function of the graph's library. The token that it returns is made to wait for it. */
static tr_status *call_tensorflow(tr_hlo *h) {
    const tr_attr *funcs = tr_attr_list(h->whole->node, "function_list", TR_ATTR_FUNC);
    const int64_t index = tr_hlo_int_option(h, "called_index", -1);
    const int tokens = tr_hlo_int_option(h, "has_token_input_output", 0) != 0;
    if (index < 0 || index >= funcs->count || tokens > tr_min(h->in_count, h->out_count))
        return tr_invalid("it calls no function of function_list");
    h->whole->effect_count++;
    tr_hlo rest = *h;
    rest.types += tokens;
    rest.out += tokens;
    rest.out_count -= tokens;
    const tr_attr callee = tr_make_attr(tr_hlo_arena(h), "f", TR_ATTR_FUNC, &funcs->funcs[index]);
    const tr_port first =
        tr_hlo_add(h, "StatefulPartitionedCall", tr_hlo_tensors(h, tokens, h->in_count - tokens),
                   h->in_count - tokens, TR_ATTRS(callee, result_types(&rest)));
    if (tokens && !h->whole->failure) {
        wait_for(h, first.node, h->in[0].port.node);
        const tr_port after =
            tr_hlo_add(h, "Const", NULL, 0,
                       TR_ATTRS(tr_hlo_type_attr(h, "dtype", TR_BOOL),
                                tr_make_tensor_attr(tr_hlo_arena(h), "value", tr_scalar_int(TR_BOOL, 0))));
        wait_for(h, after.node, first.node);
        h->out[0] = tr_hlo_whole(after, &TR_SCALAR);
    }
    return tr_hlo_give(&rest, first);
}

/* ---- Values as they are ---- */

static tr_status *pass_on(tr_hlo *h) {
    for (int i = 0; i < h->in_count && i < h->out_count; i++) h->out[i] = h->in[i];
    return NULL;
}

static tr_status *tuple(tr_hlo *h) {
    TR_TRY(token(h));
    h->out->items = tr_arena_copy(&h->whole->scratch, h->in, (size_t)h->in_count * sizeof *h->in);
    h->out->item_count = h->in_count;
    return NULL;
}

static tr_status *tuple_item(tr_hlo *h) {
    const int64_t index = tr_hlo_int(h, "index");
    if (index < 0 || index >= h->in->item_count) return tr_invalid("its operand has no item %" PRId64, index);
    h->out[0] = h->in->items[index];
    return NULL;
}

const tr_hlo_rule tr_hlo_control_rules[] = {
    {"call", 0, 0, 0, call, "callee"},
    {"composite", 0, 0, 0, call, "decomposition"},
    {"while", 0, 0, 2, loop},
    {"case", 1, 0, 1, branch},
    {"if", 1, 0, 2, branch},
    {"create_token", 0, 1, 0, token},
    {"after_all", 0, 1, 0, token},
    {"@shape_assertion", 1, 0, 0, assert_shapes},
    {"@tf.call_tf_function", 0, 0, 0, call_tensorflow},
    {"tuple", 0, 1, 0, tuple},
    {"get_tuple_element", 1, 1, 0, tuple_item},
    {"optimization_barrier", 0, 0, 0, pass_on},
    {"@Sharding", 1, 1, 0, pass_on},
    {"@LayoutConstraint", 1, 1, 0, pass_on},
    {"@annotate_device_placement", 1, 1, 0, pass_on},
    {"@xla.sdy.FuncResultSharding", 1, 1, 0, pass_on},
    {"sdy.sharding_constraint", 1, 1, 0, pass_on},
    {"sdy.reshard", 1, 1, 0, pass_on},
    {"builtin.unrealized_conversion_cast", 1, 1, 0, pass_on},
    {0},
};
