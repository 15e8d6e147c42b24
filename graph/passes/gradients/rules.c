#include "graph/passes/gradients/rules.h"

#include "graph/ops/roles.h"
#include "graph/passes/gradients/control.h"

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

static const tr_gradient_rule control_gradients[] = {
    /* Only one of the two is alive. */
    {"Switch RefSwitch", "Merge(g0, g1)"},
    {"Merge RefMerge", .build = tr_differentiate_merge},
    {"If StatelessIf Case StatelessCase", .build = tr_differentiate_branches},
    {"While StatelessWhile", .build = tr_differentiate_while},
    {0},
};

/* The op's first rule that applies to the step; without a step, its first. */
static const tr_gradient_rule *find_rule(const tr_op *op, const tr_backward *step) {
    static const tr_gradient_rule *const tables[] = {tr_math_gradients, tr_array_gradients, tr_nn_gradients,
                                                     control_gradients};
    static const tr_gradient_rule call = {.build = tr_differentiate_call};
    if (op->flow == TR_FLOW_CALL && op->role != TR_ROLE_MODULE)
        return (!step || tr_callee_of(step->node)) && op->role != TR_ROLE_GRADIENT_CALL ? &call : NULL;
    for (size_t i = 0; i < TR_COUNT(tables); i++)
        for (const tr_gradient_rule *rule = tables[i]; rule->ops; rule++)
            if (is_rule_for(rule, op) && (!step || applies(rule, step))) return rule;
    return NULL;
}

bool tr_has_gradient(const tr_op *op) {
    return find_rule(op, NULL);
}

tr_status *tr_no_gradient(void) {
    return tr_error(TR_NOT_FOUND, "no gradient is defined for this op");
}

bool tr_differentiate(const tr_backward *step) {
    const tr_gradient_rule *rule = step->node->op ? find_rule(step->node->op, step) : NULL;
    if (!rule)
        tr_builder_note(step->builder, tr_no_gradient());
    else if (rule->build)
        rule->build(step);
    else
        tr_apply_formula(step, rule->formula);
    return rule && rule->is_dead_end;
}
