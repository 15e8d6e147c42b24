/* The gradient of Einsum. An input's is another Einsum, of the output's gradient and the other input. */
#include "graph/ops/linalg/equation.h"
#include "graph/passes/gradients/rules.h"

typedef struct {
    char text[TR_MAX_RANK + sizeof "..."];
} spelling;

static spelling spell(const tr_term *term) {
    spelling out = {0};
    char *at = out.text;
    for (int i = 0; i <= term->count; i++) {
        if (i == term->ellipsis) at = stpcpy(at, "...");
        if (i < term->count) *at++ = (char)('A' + term->labels[i]);
    }
    return out;
}

static bool has_label(const tr_term *term, int label) {
    for (int i = 0; i < term->count; i++)
        if (term->labels[i] == label) return true;
    return false;
}

/* `second` is NULL for one operand. */
static tr_port contract(tr_builder *builder, const tr_port operands[2], const tr_term *first,
                        const tr_term *second, const tr_term *result) {
    const char *equation =
        tr_arena_format(&builder->namer.arena, "%s%s%s->%s", spell(first).text, second ? "," : "",
                        second ? spell(second).text : "", spell(result).text);
    const tr_attr attr = tr_make_string_attr(&builder->graph->arena, "equation", equation);
    return tr_emit_with(builder, "Einsum", operands, second ? 2 : 1, (tr_attrs){&attr, 1});
}

static tr_port input_gradient(const tr_backward *step, const tr_equation *equation, int input) {
    tr_builder *builder = step->builder;
    const tr_term *own = &equation->inputs[input],
                  *other = equation->input_count > 1 ? &equation->inputs[!input] : NULL;
    const bool broadcasts = equation->output.ellipsis != TR_NO_ELLIPSIS;
    /* The input's labels, each once; and those of them that are not summed within it. */
    tr_term distinct = {.ellipsis = broadcasts ? 0 : TR_NO_ELLIPSIS}, shared = distinct;
    for (int i = 0; i < own->count; i++) {
        const int label = own->labels[i];
        if (has_label(&distinct, label)) continue;
        distinct.labels[distinct.count++] = label;
        if (has_label(&equation->output, label) || (other && has_label(other, label)))
            shared.labels[shared.count++] = label;
    }
    const tr_port partner =
        other ? tr_evaluate_expression(step, input ? "Conj(x0)" : "Conj(x1)") : (tr_port){0};
    tr_port gradient = contract(builder, (tr_port[]){tr_output_gradient(step, 0), partner}, &equation->output,
                                other, &shared);
    if (!broadcasts && shared.count == own->count && own->ellipsis == TR_NO_ELLIPSIS) return gradient;

    const tr_port like = contract(builder, (tr_port[]){step->node->inputs[input], {0}}, own, NULL, &distinct);
    if (shared.count < distinct.count)
        gradient = contract(builder, (tr_port[]){gradient, tr_emit_op(builder, "OnesLike", &like, 1)},
                            &shared, &distinct, &distinct);
    if (broadcasts) gradient = tr_evaluate_over(step, "Unbroadcast(a, b)", gradient, like);
    return contract(builder, (tr_port[]){gradient, {0}}, &distinct, NULL, own);
}

void tr_differentiate_einsum(const tr_backward *step) {
    tr_equation equation;
    tr_status *err = tr_equation_parse(tr_attr_string(step->node, "equation"), &equation);
    if (!err && equation.input_count != step->node->input_count)
        err = tr_invalid("the equation has other inputs");
    tr_builder_note(step->builder, err);
    for (int i = 0; i < step->node->input_count && !step->builder->status; i++)
        if (step->is_wanted[i]) step->input_gradients[i] = input_gradient(step, &equation, i);
}
