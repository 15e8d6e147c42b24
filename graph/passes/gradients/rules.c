#include "graph/passes/gradients/rules.h"

/* Takes the next of the words that spaces separate; it is empty at the end. */
static tr_bytes take_word(const char **text) {
    const tr_bytes word = {*text, strcspn(*text, " ")};
    *text += word.size + (word.data[word.size] == ' ');
    return word;
}

static bool holds(const tr_backward *step, tr_bytes condition) {
    if (tr_bytes_equal(condition, tr_bytes_of("g1"))) return step->output_gradients[1].node;
    char *name = tr_format("%.*s", (int)condition.size, condition.data);
    const bool is_set = tr_attr_bool(step->node, name) || tr_attr_int(step->node, name);
    free(name);
    return is_set;
}

static bool is_rule_for(const tr_gradient_rule *rule, const tr_op *op) {
    for (const char *ops = rule->ops; *ops;)
        if (tr_bytes_equal(take_word(&ops), tr_bytes_of(op->name))) return true;
    return false;
}

static bool applies(const tr_gradient_rule *rule, const tr_backward *step) {
    for (const char *when = rule->when; when && *when;) {
        const bool is_negated = *when == '!';
        when += is_negated;
        if (holds(step, take_word(&when)) == is_negated) return false;
    }
    return true;
}

/* A call's gradient is another call, which is expanded when a plan needs it. */
static void differentiate_call(const tr_backward *step) {
    const tr_node *node = step->node;
    tr_arena *arena = &step->builder->graph->arena;
    tr_ports inputs = {0};
    tr_dtype *types = tr_arena_array(arena, (size_t)node->input_count, sizeof *types);
    for (int i = 0; i < node->input_count; i++) {
        tr_vec_push(&inputs, node->inputs[i]);
        types[i] = tr_gradient_type(tr_dtype_base(node->input_types[i]));
    }
    for (int i = 0; i < node->output_count; i++) tr_vec_push(&inputs, tr_output_gradient(step, i));
    const tr_attr attrs[] = {tr_make_attr(arena, "f", TR_ATTR_FUNC, tr_callee_of(node)),
                             {"Tout", TR_ATTR_TYPE, true, node->input_count, .types = types}};
    const tr_port call = tr_emit_with(step->builder, "SymbolicGradient", inputs.items, inputs.count,
                                      (tr_attrs){attrs, TR_COUNT(attrs)});
    for (int i = 0; i < node->input_count; i++) step->input_gradients[i] = tr_output(call, i);
    tr_vec_free(&inputs);
}

/* The op's first rule that applies to the step; without a step, its first. */
static const tr_gradient_rule *find_rule(const tr_op *op, const tr_backward *step) {
    static const tr_gradient_rule *const tables[] = {tr_math_gradients, tr_array_gradients, tr_nn_gradients};
    static const tr_gradient_rule call = {.build = differentiate_call};
    if (op->flow == TR_FLOW_CALL)
        return (!step || tr_callee_of(step->node)) && !tr_streq(op->name, "SymbolicGradient") ? &call : NULL;
    for (size_t i = 0; i < TR_COUNT(tables); i++)
        for (const tr_gradient_rule *rule = tables[i]; rule->ops; rule++)
            if (is_rule_for(rule, op) && (!step || applies(rule, step))) return rule;
    return NULL;
}

bool tr_has_gradient(const tr_op *op) {
    return find_rule(op, NULL);
}

void tr_differentiate(const tr_backward *step) {
    const tr_gradient_rule *rule = step->node->op ? find_rule(step->node->op, step) : NULL;
    if (!rule)
        tr_builder_note(step->builder, tr_error(TR_NOT_FOUND, "no gradient is defined for this op"));
    else if (rule->build)
        rule->build(step);
    else
        tr_apply_formula(step, rule->formula);
}
