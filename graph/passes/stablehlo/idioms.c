/* JAX spells activations and special functions out in arithmetic. This finds those that we have an op for, so
 * that they run as fast, and fuse with their layers, as they do when TensorFlow exports them.
 *
 * A pattern is an op with patterns for its inputs; a constant scalar; a letter, which is the same tensor each
 * time; `letter=pattern`; or a polynomial `[letter highest ... lowest]`, as Horner's rule evaluates it. */
#include "base/number.h"
#include "graph/ops/roles.h"
#include "graph/passes/rewrite.h"
#include "graph/passes/stablehlo/translation.h"

enum {
    MOST_COEFFICIENTS = 16
};

typedef struct {
    const char *pattern;
    /* It is applied to x; NULL for x itself. Any `a` must be x's last axis, and any `k` is its alpha. */
    const char *op_name;
} idiom;

#define ELU(alpha) "SelectV2(Greater(x,0),x,Mul(" alpha ",Expm1(SelectV2(Greater(x,0),0,x))))"

static const idiom idioms[] = {
    {"Maximum(x,0)", "Relu"},
    {"Maximum(0,x)", "Relu"},
    {"Minimum(Relu(x),6)", "Relu6"},
    {"Minimum(6,Relu(x))", "Relu6"},
    {"Maximum(-inf,x)"},
    {"Mul(x,x)", "Square"},
    {"RealDiv(1,AddV2(1,Exp(Neg(x))))", "Sigmoid"},
    {ELU("1"), "Elu"},
    {"Mul(1.05070102," ELU("1.67326319") ")", "Selu"},
    {"SelectV2(GreaterEqual(x,0),x,Mul(k,x))", "LeakyRelu"},
    {"SelectV2(NotEqual(d=Sub(x,0),d),AddV2(x,0),AddV2(Relu(x),Log1p(Exp(Neg(Abs(d))))))", "Softplus"},
    {"Sub(d=Sub(x,Max(x,a)),Log(Sum(Exp(d),a)))", "LogSoftmax"},
    {"RealDiv(e=Exp(Sub(x,Max(x,a))),Sum(e,a))", "Softmax"},
    /* Near zero, and then in two stretches of the tail. */
    {"SelectV2(Less(Abs(x),1),"
     "Sub(1,Mul(x,[s=Square(x) 7.85386146e-5 -8.0101937e-4 0.00518832775 -0.0268538129 0.112835854 "
     "-0.37612626 "
     "1.12837911])),"
     "SelectV2(Less(x,0),Sub(2,y=SelectV2(Less(Neg(Square(x)),-88.7228394),0,"
     "Mul(Mul(Exp(Neg(Square(x))),RealDiv(1,Abs(x))),SelectV2(Less(Abs(x),2),"
     "[q=RealDiv(1,Square(x)) 2.32682e-2 -0.138703942 0.368742466 -0.582473278 0.621000468 -0.494451523 "
     "0.340488 "
     "-0.274112701 0.563825965],"
     "[q -10.477664 12.9772 -7.49551868 2.92101908 -1.01526523 0.42184633 -0.282076746 0.564189494])))),y))",
     "Erfc"},
};

typedef struct {
    const char *next;
    tr_port letters['z' - 'a' + 1];
} matcher;

static double take_number(matcher *self) {
    const size_t size = strcspn(self->next, " ,)]");
    double value = 0;
    tr_status_free(tr_parse_number((tr_bytes){self->next, size}, TR_DOUBLE, &value));
    self->next += size;
    return value;
}

static bool match(matcher *self, tr_port port);

/* The variable is matched at the outermost product, and must be that same tensor at the others. */
static bool match_polynomial(matcher *self, tr_port port) {
    if (tr_role_of(port.node) != TR_ROLE_ADD || tr_role_of(port.node->inputs[0].node) != TR_ROLE_MULTIPLY)
        return false;
    const tr_port variable = port.node->inputs[0].node->inputs[1];
    if (!match(self, variable)) return false;
    double coefficients[MOST_COEFFICIENTS] = {0};
    int count = 0;
    while (*self->next++ == ' ') coefficients[count++] = take_number(self);
    while (--count > 0) {
        if (tr_role_of(port.node) != TR_ROLE_ADD ||
            !tr_hlo_is_number(port.node->inputs[1], coefficients[count]))
            return false;
        const tr_node *product = port.node->inputs[0].node;
        if (tr_role_of(product) != TR_ROLE_MULTIPLY || !tr_same_port(product->inputs[1], variable))
            return false;
        port = product->inputs[0];
    }
    return tr_hlo_is_number(port, coefficients[0]);
}

static bool match_op(matcher *self, const char *op_name, const tr_port *inputs, int count) {
    const size_t size = strlen(op_name);
    if (strncmp(self->next, op_name, size) != 0 || self->next[size] != '(') return false;
    self->next += size;
    for (int i = 0; i < count; i++)
        if (*self->next++ == ')' || !match(self, inputs[i])) return false;
    return *self->next++ == ')';
}

static bool match(matcher *self, tr_port port) {
    const char first = *self->next;
    if (first >= 'A' && first <= 'Z')
        return match_op(self, port.node->op_name, port.node->inputs, port.node->input_count);
    if (first != '[' && (first < 'a' || first > 'z')) return tr_hlo_is_number(port, take_number(self));
    self->next++;
    if (first == '[') return match_polynomial(self, port);
    tr_port *bound = &self->letters[first - 'a'];
    if (bound->node) return tr_same_port(*bound, port);
    *bound = port;
    if (*self->next != '=') return true;
    self->next++;
    return match(self, port);
}

static bool is_last_axis(tr_port axes, int rank) {
    const tr_tensor *list = axes.node->constant;
    return list && list->count == 1 && tr_int_at(list, 0) == rank - 1;
}

static bool read_alpha(const tr_hlo *h, tr_port factor, tr_attr *out) {
    const tr_tensor *constant = factor.node->constant;
    const float alpha = constant && constant->count ? (float)tr_double_at(constant, 0) : 0;
    *out = tr_make_attr(tr_hlo_arena(h), "alpha", TR_ATTR_FLOAT, &alpha);
    return tr_hlo_is_number(factor, alpha);
}

tr_port tr_hlo_add_idiom(const tr_hlo *h, const char *op_name, const tr_port *inputs, int count, int rank) {
    for (size_t i = 0; tr_kind_of(tr_port_type(inputs[count - 1])) == TR_KIND_FLOAT && i < TR_COUNT(idioms);
         i++) {
        matcher found = {idioms[i].pattern};
        if (!match_op(&found, op_name, inputs, count)) continue;
        const tr_port x = found.letters['x' - 'a'], axes = found.letters[0];
        if (axes.node && !is_last_axis(axes, rank)) continue;
        const tr_port factor = found.letters['k' - 'a'];
        tr_attr attrs[2] = {0};
        if (factor.node && !read_alpha(h, factor, attrs)) continue;
        return idioms[i].op_name ? TR_ADD_WITH(h, idioms[i].op_name, attrs, x) : x;
    }
    return tr_hlo_add(h, op_name, inputs, count, NULL);
}
