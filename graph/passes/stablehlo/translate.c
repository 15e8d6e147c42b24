/* Walks functions and regions, and hands each op to its rule. */
#include "base/headroom.h"
#include "graph/passes/stablehlo/translation.h"

void tr_hlo_fail(const tr_hlo *h, tr_status *status) {
    h->whole->failure = tr_status_first(h->whole->failure, status);
}

const tr_mlir_op *tr_hlo_function(const tr_hlo *h, const char *name) {
    const tr_mlir_op *function = tr_table_find(&h->whole->functions, name);
    if (!function) tr_hlo_fail(h, tr_invalid("the module has no function '%.100s'", name));
    return function;
}

static tr_hlo_value *slot_of(const tr_hlo *h, const tr_mlir_value *value) {
    const int index = value->id - h->bindings.first_id;
    return index >= 0 && index < h->bindings.count ? &h->bindings.values[index] : NULL;
}

tr_hlo_value *tr_hlo_binding(const tr_hlo *h, const tr_mlir_value *value) {
    tr_hlo_value *slot = slot_of(h, value);
    return slot && slot->port.node ? slot : NULL;
}

/* The passes that fuse see no further into shapes than their rules tell, and not at all into loops. */
static void remark_shape(const tr_hlo *h, const tr_hlo_value *value) {
    tr_node *node = value->port.node;
    if (node->output_count != 1 || !node->input_count || tr_attrs_find(node->attrs, "_output_shapes")) return;
    tr_shape shape = {value->port_rank};
    for (int axis = 0; axis < shape.rank; axis++) shape.dims[axis] = 1;
    for (int axis = 0; axis < value->shape.rank; axis++)
        if (value->axes[axis] != TR_REPEATED) shape.dims[value->axes[axis]] = value->shape.dims[axis];
    tr_attrs_set(tr_hlo_arena(h), &node->attrs,
                 tr_make_list_attr(tr_hlo_arena(h), "_output_shapes", TR_ATTR_SHAPE, &shape, 1));
}

/* `type` is NULL for one of another dialect, which only passes a value on. */
static tr_status *bind(const tr_hlo *h, const tr_mlir_value *declared, const tr_mlir_type *type,
                       tr_hlo_value value) {
    if (!value.port.node) return tr_invalid("it has too many results");
    if (type && type->kind == TR_MLIR_TENSOR) {
        if (tr_port_type(value.port) != type->dtype)
            return tr_invalid("a value of %s is declared as %s", tr_dtype_name(tr_port_type(value.port)),
                              tr_dtype_name(type->dtype));
        TR_TRY(tr_shape_merge(&value.shape, &type->shape, &value.shape));
        remark_shape(h, &value);
    }
    value.is_shared |= declared->use_count > 1;
    *slot_of(h, declared) = value;
    return NULL;
}

tr_status *tr_hlo_lack(tr_hlo *h, const char *name) {
    tr_table_put(&h->whole->lacking, tr_bytes_of(name), (void *)name);
    for (int i = 0; i < h->out_count; i++) {
        const tr_attr dtype = tr_hlo_type_attr(h, "dtype", h->types[i].dtype);
        h->out[i] = tr_hlo_whole(tr_hlo_add(h, "Placeholder", NULL, 0, TR_ATTRS(dtype)), &h->types[i].shape);
    }
    return NULL;
}

/* A '?' in a rule's name stands for any letter: LAPACK's names tell the type so. */
static bool is_named(const char *name, const char *pattern) {
    for (; *name && (*name == *pattern || *pattern == '?'); pattern++) name++;
    return !*name && !*pattern;
}

static const tr_hlo_rule *find_rule(const char *name) {
    static const tr_hlo_rule *const tables[] = {
        tr_hlo_elementwise_rules, tr_hlo_layout_rules,   tr_hlo_control_rules, tr_hlo_reduction_rules,
        tr_hlo_product_rules,     tr_hlo_indexing_rules, tr_hlo_library_rules, tr_hlo_linalg_rules};
    for (size_t i = 0; i < TR_COUNT(tables); i++)
        for (const tr_hlo_rule *rule = tables[i]; rule->name; rule++)
            if (is_named(name, rule->name)) return rule;
    return NULL;
}

/* A composite op brings a function that does its work, for those who do not know it by name. */
static const char *choose_rule(tr_hlo *h) {
    const char *name = h->name;
    const bool is_custom = tr_streq(name, "custom_call");
    if (is_custom || tr_streq(name, "composite"))
        name = tr_arena_format(&h->whole->scratch, "@%.100s",
                               tr_hlo_string(h, is_custom ? "call_target_name" : "name"));
    h->rule = find_rule(name);
    if (!h->rule && !is_custom) h->rule = find_rule(h->name);
    return name;
}

static tr_status *apply_rule(tr_hlo *h, tr_hlo_value *in, tr_mlir_type *types) {
    const tr_mlir_op *op = h->op;
    for (int i = 0; i < h->in_count; i++) {
        const tr_hlo_value *value = tr_hlo_binding(h, op->operands[i]);
        if (!value) return tr_invalid("operand %d is not defined before it", i);
        in[i] = *value;
    }
    for (int i = 0; i < h->out_count; i++) {
        types[i] = (tr_mlir_type){.dtype = TR_FLOAT};
        if (op->kind->is_vhlo) TR_TRY(tr_mlir_read_type(&h->whole->module, op->results[i].type, &types[i]));
    }
    const char *name = choose_rule(h);
    if (h->rule && (h->in_count < h->rule->in_count || h->out_count < h->rule->out_count ||
                    op->region_count < h->rule->region_count))
        return tr_invalid("it has too few operands, results or regions");
    TR_TRY(h->rule ? h->rule->translate(h) : tr_hlo_lack(h, name));
    for (int i = 0; i < h->out_count && !h->whole->failure; i++)
        TR_TRY(bind(h, &op->results[i], op->kind->is_vhlo ? &types[i] : NULL, h->out[i]));
    return NULL;
}

/* Calls may multiply what a small module holds. */
static tr_status *spend(const tr_hlo *h, int ops, int values) {
    if (h->depth > TR_MAX_MODULE_NESTING)
        return tr_invalid("its regions and calls are nested more than %d deep", TR_MAX_MODULE_NESTING);
    h->whole->op_count += ops + values / 8;
    if (h->whole->op_count > TR_MAX_INLINED_NODES)
        return tr_error(TR_RESOURCE_EXHAUSTED, "its calls unfold into more than %d ops",
                        TR_MAX_INLINED_NODES);
    const size_t size = 2 * (size_t)values * sizeof(tr_hlo_value);
    return size < TR_HEADROOM_STRIDE && tr_has_headroom() ? NULL : tr_need_memory(size, "its nodes");
}

static tr_status *take_failure(const tr_hlo *h, tr_status *status) {
    status = tr_status_first(h->whole->failure, status);
    h->whole->failure = NULL;
    return status;
}

static tr_status *translate_op(const tr_hlo *around, const tr_mlir_op *op) {
    TR_TRY(spend(around, 1, op->operand_count + op->result_count));
    tr_hlo_value *values =
        tr_alloc_array((size_t)op->operand_count + (size_t)op->result_count, sizeof *values);
    tr_mlir_type *types = tr_alloc_array((size_t)op->result_count, sizeof *types);
    tr_hlo h = {around->whole,
                around->body,
                around->bindings,
                around->depth + 1,
                op,
                NULL,
                op->kind->name,
                values,
                values + op->operand_count,
                types,
                op->operand_count,
                op->result_count};
    tr_status *status = take_failure(&h, apply_rule(&h, values, types));
    free(values);
    free(types);
    return tr_status_wrap(status, "%s", op->kind->name);
}

tr_status *tr_hlo_translate_region(const tr_hlo *h, const tr_mlir_region *region, const tr_hlo_value *in,
                                   int in_count, tr_hlo_value *out, int out_count) {
    TR_TRY(take_failure(h, NULL));
    const tr_mlir_op *last = region->op_count ? &region->ops[region->op_count - 1] : NULL;
    if (!last || !tr_streq(last->kind->name, "return") || last->operand_count != out_count ||
        region->argument_count != in_count)
        return tr_invalid("a region must take %d values and return %d", in_count, out_count);
    for (int i = 0; i < in_count; i++) {
        tr_mlir_type type;
        TR_TRY(tr_mlir_read_type(&h->whole->module, region->arguments[i].type, &type));
        TR_TRY(tr_status_wrap(bind(h, &region->arguments[i], &type, in[i]), "argument %d", i));
    }
    for (const tr_mlir_op *op = region->ops; op < last; op++) TR_TRY(translate_op(h, op));
    for (int i = 0; i < out_count; i++) {
        const tr_hlo_value *value = tr_hlo_binding(h, last->operands[i]);
        if (!value) return tr_invalid("result %d is not defined", i);
        out[i] = *value;
    }
    return NULL;
}

tr_status *tr_hlo_translate_call(const tr_hlo *h, const tr_mlir_op *function, const tr_hlo_value *in,
                                 int in_count, tr_hlo_value *out, int out_count) {
    if (!function) return take_failure(h, NULL);
    const int count = function->end_inner_id - function->first_inner_id;
    TR_TRY(spend(h, 0, count));
    tr_hlo inside = *h;
    inside.bindings = (tr_hlo_bindings){tr_alloc_array((size_t)count, sizeof(tr_hlo_value)),
                                        function->first_inner_id, count};
    tr_status *status = tr_hlo_translate_region(&inside, function->regions, in, in_count, out, out_count);
    free(inside.bindings.values);
    return status;
}
