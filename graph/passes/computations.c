#include "graph/passes/computations.h"

#include "graph/ops/roles.h"
#include "graph/ops/xla/computation.h"

/* Until all constants are known, values are numbered within their kind. */
typedef struct {
    enum {
        UNSEEN,
        ARGUMENT,
        CONSTANT,
        STEP
    } kind;
    int index;
} value;

typedef struct {
    tr_arena *arena;
    value *values; /* by node id */
    TR_VEC(tr_tensor *) constants;
    TR_VEC(tr_bytes) names;
    TR_VEC(tr_dtype) types;
    TR_VEC(value) operands;
} speller;

static value add_constant(speller *self, const tr_tensor *tensor) {
    for (int i = 0; i < self->constants.count; i++) {
        const tr_tensor *other = self->constants.items[i];
        if (other->dtype == tensor->dtype && other->count == tensor->count &&
            memcmp(other->data, tensor->data, tr_tensor_bytes(tensor)) == 0)
            return (value){CONSTANT, i};
    }
    tr_vec_push(&self->constants, tr_make_tensor_attr(self->arena, "", tr_tensor_retain(tensor)).tensors[0]);
    return (value){CONSTANT, self->constants.count - 1};
}

static value add_step(speller *self, const char *op_name, tr_dtype dtype, const value *operands) {
    tr_vec_push(&self->names, tr_bytes_of(op_name));
    tr_vec_push(&self->types, dtype);
    for (int i = 0; i < TR_STEP_OPERANDS; i++) tr_vec_push(&self->operands, operands[i]);
    return (value){STEP, self->names.count - 1};
}

/* All that such an op can do to a single element. */
static bool passes_on(const tr_node *node) {
    const tr_role role = tr_role_of(node);
    return (node->op->flags & TR_OP_IS_IDENTITY) || role == TR_ROLE_RESHAPE || role == TR_ROLE_BROADCAST;
}

static tr_status *spell(speller *self, const tr_node *node, int depth, value *out) {
    *out = self->values[node->id];
    if (out->kind) return NULL;
    if (depth + self->names.count + self->constants.count > TR_MAX_COMPUTATION_VALUES)
        return tr_invalid("it has more than %d values", TR_MAX_COMPUTATION_VALUES);
    if (!tr_is_pure(node) || node->output_count != 1 || node->input_count > TR_STEP_OPERANDS)
        return tr_error(TR_UNIMPLEMENTED, "%s cannot be applied element by element", node->op_name);
    value operands[TR_STEP_OPERANDS] = {0};
    for (int i = 0; i < (passes_on(node) ? 1 : node->input_count); i++)
        TR_TRY(spell(self, node->inputs[i].node, depth + 1, &operands[i]));
    *out = self->values[node->id] = node->constant ? add_constant(self, node->constant)
                                    : passes_on(node)
                                        ? operands[0]
                                        : add_step(self, node->op->name, node->output_types[0], operands);
    return NULL;
}

static tr_attr numbers_attr(const speller *self, const char *name, const value *values, int count,
                            int arguments) {
    const int first[] = {[UNSEEN] = -1, [CONSTANT] = arguments, [STEP] = arguments + self->constants.count};
    int64_t *numbers = tr_arena_array(self->arena, (size_t)count, sizeof *numbers);
    for (int i = 0; i < count; i++) numbers[i] = first[values[i].kind] + values[i].index;
    return (tr_attr){name, TR_ATTR_INT, true, count, .ints = numbers};
}

static tr_status *spell_results(speller *self, const tr_instance *body, tr_attrs *out) {
    tr_arena *arena = self->arena;
    value *results = tr_arena_array(arena, (size_t)body->results.count, sizeof *results);
    for (int i = 0; i < body->results.count; i++) {
        const tr_port source = body->results.items[i]->inputs[0];
        TR_TRY(spell(self, source.node, 0, &results[i]));
        if (results[i].kind != STEP)
            results[i] = add_step(self, "Cast", tr_port_type(source), (value[TR_STEP_OPERANDS]){results[i]});
    }
    const tr_attr attrs[] = {
        tr_make_list_attr(arena, "constants", TR_ATTR_TENSOR, self->constants.items, self->constants.count),
        tr_make_list_attr(arena, "steps", TR_ATTR_STRING, self->names.items, self->names.count),
        tr_make_list_attr(arena, "types", TR_ATTR_TYPE, self->types.items, self->types.count),
        numbers_attr(self, "operands", self->operands.items, self->operands.count, body->arguments.count),
        numbers_attr(self, "results", results, body->results.count, body->arguments.count),
        tr_make_int_attr(arena, "arguments", body->arguments.count)};
    *out = (tr_attrs){tr_arena_copy(arena, attrs, sizeof attrs), TR_COUNT(attrs)};
    return NULL;
}

tr_status *tr_spell_computation(const tr_instance *body, tr_arena *arena, tr_attrs *out) {
    speller self = {arena, tr_alloc_array((size_t)body->graph->nodes.count, sizeof(value))};
    for (int i = 0; i < body->arguments.count; i++)
        self.values[body->arguments.items[i]->id] = (value){ARGUMENT, i};
    tr_status *status = spell_results(&self, body, out);
    free(self.values);
    tr_vec_free(&self.constants);
    tr_vec_free(&self.names);
    tr_vec_free(&self.types);
    tr_vec_free(&self.operands);
    return status;
}

tr_status *tr_spell_computations(tr_draft *draft, tr_node *node) {
    tr_arena *arena = &draft->graph->arena;
    for (int i = 0; i < node->attrs.count; i++) {
        const tr_attr attr = node->attrs.items[i];
        if (attr.kind != TR_ATTR_FUNC || attr.count != 1 ||
            !tr_function_find(draft->library, attr.funcs->name))
            continue;
        tr_instance body;
        tr_func spelt = {attr.funcs->name};
        TR_TRY(tr_function_instantiate(draft->library, attr.funcs, &body));
        tr_status *status = tr_spell_computation(&body, arena, &spelt.attrs);
        tr_instance_free(&body);
        TR_TRY(tr_status_wrap(status, "function '%s'", spelt.name));
        tr_attrs_set(arena, &node->attrs, tr_make_attr(arena, attr.name, TR_ATTR_FUNC, &spelt));
    }
    return NULL;
}
