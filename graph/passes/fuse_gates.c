/* Finds GELU, SiLU and hard-swish however a program spells them, by working out what its nodes compute. */
#include "graph/math/tiles.h"
#include "graph/ops/roles.h"
#include "graph/passes/fusion.h"

#include <math.h>

enum {
    POWERS = 4,
    MOST_NODES = 24, /* that are looked at for one formula */
    MOST_HOPS = 6,   /* from the curve to either end of it */
};

typedef struct {
    double of[POWERS]; /* each power of x */
} polynomial;

/* plain + factor * curve(argument), where the curve is erf, the sigmoid or a clamp. */
typedef struct {
    polynomial plain, factor, argument;
    bool has_curve;
    tr_gate_kind curve;
    double low, high; /* of a clamp */
} formula;

typedef struct {
    tr_port x;
    const tr_frame *frame;
    tr_node *members[MOST_NODES];
    int count;
} reading;

static polynomial constant(double value) {
    return (polynomial){{value}};
}

/* Whether no power but those in the mask is there. */
static bool has_only(polynomial p, unsigned powers) {
    for (int i = 0; i < POWERS; i++)
        if (p.of[i] != 0 && !(powers >> i & 1)) return false;
    return true;
}

static bool is_constant(const formula *f) {
    return !f->has_curve && has_only(f->plain, 1);
}

static bool multiply_polynomial(polynomial *p, polynomial by) {
    polynomial product = {0};
    for (int i = 0; i < POWERS; i++) {
        for (int j = 0; j < POWERS; j++) {
            if (p->of[i] == 0 || by.of[j] == 0) continue;
            if (i + j >= POWERS) return false;
            product.of[i + j] += p->of[i] * by.of[j];
        }
    }
    *p = product;
    return true;
}

static bool scale(formula *f, polynomial by) {
    return multiply_polynomial(&f->plain, by) && multiply_polynomial(&f->factor, by);
}

/* Puts the one with a curve first. False if both have one. */
static bool order(formula *a, formula *b) {
    if (!b->has_curve) return true;
    const formula first = *b;
    *b = *a;
    *a = first;
    return !b->has_curve;
}

static bool add(formula *a, formula b) {
    if (!order(a, &b)) return false;
    for (int i = 0; i < POWERS; i++) a->plain.of[i] += b.plain.of[i];
    return true;
}

static bool multiply(formula *a, formula b) {
    return order(a, &b) && scale(a, b.plain);
}

/* f becomes plain + factor * curve(f). */
static bool bend(formula *f, tr_gate_kind curve, double plain, double factor) {
    if (f->has_curve) return false;
    *f = (formula){constant(plain), constant(factor), f->plain, true, curve, -INFINITY, INFINITY};
    return true;
}

static bool clamp(formula *f, double low, double high) {
    if (!f->has_curve) bend(f, TR_GATE_RAMP, 0, 1);
    f->low = fmax(f->low, low);
    f->high = fmin(f->high, high);
    return f->curve == TR_GATE_RAMP && has_only(f->plain, 0) && has_only(f->factor, 1) &&
           f->factor.of[0] == 1 && f->low < f->high;
}

/* Leaves the result in in[0]. */
static bool apply(tr_role role, formula in[3]) {
    if ((role == TR_ROLE_MAXIMUM || role == TR_ROLE_MINIMUM) && is_constant(&in[0])) {
        in[2] = in[0];
        in[0] = in[1];
        in[1] = in[2];
    }
    const formula first = in[0];
    const double number = is_constant(&in[1]) ? in[1].plain.of[0] : NAN;
    switch (role) {
    case TR_ROLE_ADD: return add(in, in[1]);
    case TR_ROLE_SUBTRACT: return scale(&in[1], constant(-1)) && add(in, in[1]);
    case TR_ROLE_MULTIPLY: return multiply(in, in[1]);
    case TR_ROLE_DIVIDE: return isnormal(number) && scale(in, constant(1 / number));
    case TR_ROLE_NEGATE: return scale(in, constant(-1));
    case TR_ROLE_SQUARE: return multiply(in, first);
    case TR_ROLE_POWER:
        return (number == 2 || number == 3) && multiply(in, first) && (number == 2 || multiply(in, first));
    case TR_ROLE_ERF: return bend(in, TR_GATE_NORMAL, 0, 1);
    case TR_ROLE_ERFC: return bend(in, TR_GATE_NORMAL, 1, -1);
    case TR_ROLE_SIGMOID: return bend(in, TR_GATE_LOGISTIC, 0, 1);
    case TR_ROLE_TANH: return scale(in, constant(2)) && bend(in, TR_GATE_LOGISTIC, -1, 2);
    case TR_ROLE_RELU: return clamp(in, 0, INFINITY);
    case TR_ROLE_RELU6: return clamp(in, 0, 6);
    case TR_ROLE_MAXIMUM: return !isnan(number) && clamp(in, number, INFINITY);
    case TR_ROLE_MINIMUM: return !isnan(number) && clamp(in, -INFINITY, number);
    case TR_ROLE_CLIP: return !isnan(number) && is_constant(&in[2]) && clamp(in, number, in[2].plain.of[0]);
    default: return false;
    }
}

static const tr_tensor *number_at(tr_port port) {
    const tr_tensor *value = tr_recipe_constant(port);
    return value && value->dtype == TR_FLOAT && isfinite(tr_double_at(value, 0)) ? value : NULL;
}

static bool read_formula(reading *self, tr_port port, formula *out) {
    *out = (formula){.plain.of[1] = 1};
    if (tr_same_port(port, self->x)) return true;
    if (number_at(port)) {
        out->plain = constant(tr_double_at(number_at(port), 0));
        return true;
    }
    tr_node *node = port.node;
    formula in[3] = {0};
    if (self->count == MOST_NODES || !tr_role_of(node) || node->input_count > 3 || node->frame != self->frame)
        return false;
    self->members[self->count++] = node;
    for (int i = 0; i < node->input_count; i++)
        if (!read_formula(self, node->inputs[i], &in[i])) return false;
    const bool is_known = apply(tr_role_of(node), in);
    *out = in[0];
    return is_known;
}

/* But for the rounding of the graph's constants. */
static bool is_near(double value, double wanted) {
    return fabs(value - wanted) < 3e-7;
}

/* Whether it is x times something that rises from 0 to 1. */
static bool as_gate(const formula *f, tr_self_gate *out) {
    if (!f->has_curve || !has_only(f->plain, 2) || !has_only(f->factor, 2)) return false;
    const double plain = f->plain.of[1], factor = f->factor.of[1], *argument = f->argument.of;
    switch (f->curve) {
    case TR_GATE_NORMAL:
        *out = (tr_self_gate){f->curve, (float)(factor < 0 ? -argument[1] : argument[1])};
        return has_only(f->argument, 2) && is_near(plain, 0.5) && is_near(fabs(factor), 0.5);
    case TR_GATE_LOGISTIC:
        *out = (tr_self_gate){f->curve, (float)argument[1], (float)argument[3]};
        return has_only(f->argument, 2 | 8) && is_near(plain, 0) && is_near(factor, 1);
    case TR_GATE_RAMP:
        *out = (tr_self_gate){f->curve, (float)(factor * argument[1]), (float)(plain + factor * argument[0])};
        return has_only(f->argument, 1 | 2) && is_near(plain + factor * f->low, 0) &&
               is_near(plain + factor * f->high, 1);
    }
    return false;
}

static bool replace_if_gate(tr_fusion *fusion, tr_port x, tr_node *end) {
    reading found = {x, end->frame};
    formula whole;
    tr_self_gate gate;
    if (!read_formula(&found, tr_out(end, 0), &whole) || !as_gate(&whole, &gate) || !isnormal(gate.slope) ||
        !isfinite(gate.extra))
        return false;
    tr_arena *arena = &fusion->draft->graph->arena;
    const tr_attr attrs[] = {tr_make_int_attr(arena, "kind", gate.kind),
                             tr_make_attr(arena, "slope", TR_ATTR_FLOAT, &gate.slope),
                             tr_make_attr(arena, "extra", TR_ATTR_FLOAT, &gate.extra)};
    tr_stand_for(fusion, tr_add_simple(fusion->draft, end, NULL, "_Gate", &x, 1, attrs, TR_COUNT(attrs)),
                 found.members, found.count);
    return true;
}

static bool is_curve(const tr_node *node) {
    switch (tr_role_of(node)) {
    case TR_ROLE_ERF:
    case TR_ROLE_ERFC:
    case TR_ROLE_SIGMOID:
    case TR_ROLE_TANH:
    case TR_ROLE_RELU6:
    case TR_ROLE_MINIMUM:
    case TR_ROLE_CLIP: return node->output_types[0] == TR_FLOAT;
    default: return false;
    }
}

static bool try_each_start(tr_fusion *fusion, const tr_node *curve, tr_node *end) {
    const tr_node *node = curve;
    for (int hops = 0;
         hops < MOST_HOPS && tr_role_of(node) && node->input_count && node->output_types[0] == TR_FLOAT;
         hops++) {
        const tr_port x = node->inputs[node->input_count > 1 && number_at(node->inputs[0])];
        if (replace_if_gate(fusion, x, end)) return true;
        node = x.node;
    }
    return false;
}

/* Only where nothing else reads the curve, which is most of the work. */
static void make_gates(tr_fusion *fusion) {
    for (int id = 0; id < fusion->count; id++) {
        tr_node *curve = fusion->nodes[id], *end = curve;
        if (!is_curve(curve) || !tr_is_fusible(fusion, curve)) continue;
        for (int hops = 0; hops < MOST_HOPS && (end = tr_next_in_line(fusion, end)); hops++) {
            const bool is_product = tr_role_of(end) == TR_ROLE_MULTIPLY || tr_role_of(end) == TR_ROLE_DIVIDE;
            if (is_product && try_each_start(fusion, curve, end)) break;
        }
    }
}

tr_status *tr_fuse_gates(tr_draft *draft) {
    return tr_run_fusion(draft, is_curve, make_gates);
}
