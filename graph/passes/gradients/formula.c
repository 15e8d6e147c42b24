#include "graph/passes/gradients/formula.h"

#include "graph/ir/signature.h"

/* Each is an expression over its arguments, `a` and `b`. */
static const struct {
    const char *name, *expression;
} shorthands[] = {
    {"Int", "Like(a, 0)"},
    /* An axis in [0, rank of x). */
    {"Axis", "FloorMod(Int(a), Maximum(Rank(x), 1))"},
    /* Sums `a` over the axes along which `b` was broadcast. */
    {"Unbroadcast", "Reshape(Sum(a, BroadcastGradientArgs(Shape(b), Shape(a))), Shape(b))"},
    /* Gives a reduction of x over the axes x1 those axes back, with a size of 1. */
    {"Kept", "Reshape(a, DynamicStitch(Range(0, Rank(x), 1), Axis(x1), Shape(x), Fill(Shape(x1), 1)))"},
    /* Each element's place in a tensor of shape `a`; and the sums of `a` into a tensor like x, at places `b`.
     */
    {"Places", "Reshape(Range(0, Prod(a, 0), 1), a)"},
    {"Scattered", "Reshape(UnsortedSegmentSum(a, b, Size(x)), Shape(x))"},
    /* The rows of `a` that the ids `b` name, and zeros for the negative ids, which drop their elements. */
    {"RowsOf", "Gather(ConcatV2(ZerosLike(Sum(a, 0, keep_dims=true)), a, 0), Maximum(Int(b) + 1, 0))"},
    {"RowSums", "Sum(a, -1, keep_dims=true)"},
    /* `b` where `a` holds, and zero elsewhere. */
    {"Masked", "SelectV2(a, b, 0.0)"},
};

enum {
    MOST_NAMES = 8,
    MOST_INPUTS = 8,
    MOST_ATTRS = 16
};

typedef struct {
    const tr_backward *step;
    const char *at;
    struct {
        tr_bytes name;
        tr_port value;
    } names[MOST_NAMES];
    int name_count;
} reader;

typedef struct {
    tr_port inputs[MOST_INPUTS];
    tr_attr attrs[MOST_ATTRS];
    int input_count, attr_count;
} arguments;

tr_port tr_output_gradient(const tr_backward *step, int output) {
    tr_port *gradient = &step->output_gradients[output];
    if (!gradient->node) *gradient = tr_emit_zeros(step->builder, (tr_port){step->node, output});
    return *gradient;
}

static tr_port fail(reader *self) {
    tr_builder_note(self->step->builder,
                    tr_error(TR_INTERNAL, "its formula is malformed before \"%s\"", self->at));
    self->at = "";
    return (tr_port){0};
}

static bool accept(reader *self, char mark) {
    self->at += strspn(self->at, " ");
    if (*self->at != mark) return false;
    self->at++;
    return true;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static tr_bytes read_word(reader *self) {
    const char *start = self->at += strspn(self->at, " ");
    while (*self->at == '_' || ((*self->at | 32) >= 'a' && (*self->at | 32) <= 'z') ||
           (self->at > start && is_digit(*self->at)))
        self->at++;
    return (tr_bytes){start, (size_t)(self->at - start)};
}

static bool is(tr_bytes word, const char *text) {
    return tr_bytes_equal(word, tr_bytes_of(text));
}

/* Reads `name =` if that comes next. */
static bool read_label(reader *self, tr_bytes *name) {
    const char *start = self->at;
    *name = read_word(self);
    if (name->size && accept(self, '=')) return true;
    self->at = start;
    return false;
}

static int read_digits(reader *self) {
    int number = 0;
    while (is_digit(*self->at)) number = 10 * number + (*self->at++ - '0');
    return number;
}

static tr_port read_number(reader *self, int sign) {
    double value = read_digits(self), scale = 1;
    if (*self->at != '.') return tr_emit_scalar(self->step->builder, TR_INT32, sign * value);
    for (self->at++; is_digit(*self->at); scale *= 10) value = 10 * value + (*self->at++ - '0');
    return tr_emit_scalar(self->step->builder, tr_value_type((tr_port){self->step->node}),
                          sign * value / scale);
}

static tr_port read_sum(reader *self);

static tr_attr read_attr(reader *self, tr_bytes label) {
    tr_arena *arena = &self->step->builder->graph->arena;
    const char *name = tr_arena_text(arena, label.data, label.size), *start = self->at;
    if (accept(self, '-')) return tr_make_int_attr(arena, name, -read_digits(self));
    if (is_digit(*start)) return tr_make_int_attr(arena, name, read_digits(self));
    if (is(read_word(self), "true")) return tr_make_bool_attr(arena, name, true);
    self->at = start;
    return tr_make_type_attr(arena, name, tr_value_type(read_sum(self)));
}

static void read_arguments(reader *self, char closer, arguments *out) {
    do {
        tr_bytes label;
        if (out->input_count == MOST_INPUTS || out->attr_count == MOST_ATTRS) break;
        if (read_label(self, &label))
            out->attrs[out->attr_count++] = read_attr(self, label);
        else
            out->inputs[out->input_count++] = read_sum(self);
    } while (accept(self, ','));
    if (!accept(self, closer)) fail(self);
}

static void inherit_attrs(const tr_backward *step, const char *op_name, arguments *out) {
    const tr_op *op = tr_op_find(op_name);
    const tr_signature *signature = NULL;
    tr_arena scratch = {0};
    if (op) tr_builder_note(step->builder, tr_signature_parse(op, &scratch, &signature));
    for (int i = 0; signature && i < signature->attr_count && out->attr_count < MOST_ATTRS; i++) {
        const tr_attr *attr = tr_attrs_find(step->node->attrs, signature->attrs[i].name);
        if (attr && attr->kind != TR_ATTR_TYPE &&
            !tr_attrs_find((tr_attrs){out->attrs, out->attr_count}, attr->name))
            out->attrs[out->attr_count++] = *attr;
    }
    tr_arena_free(&scratch);
}

static tr_port read_call(reader *self, tr_bytes name, bool inherits) {
    tr_builder *builder = self->step->builder;
    arguments given = {0};
    read_arguments(self, ')', &given);
    const tr_port a = given.inputs[0], b = given.inputs[1];
    if (is(name, "Like")) return tr_emit_cast(builder, a, tr_value_type(b));
    if (is(name, "Conj") && tr_kind_of(tr_value_type(a)) != TR_KIND_COMPLEX) return a;
    for (size_t i = 0; i < TR_COUNT(shorthands); i++)
        if (is(name, shorthands[i].name)) return tr_evaluate_over(self->step, shorthands[i].expression, a, b);
    const char *op = tr_arena_text(&builder->namer.arena, name.data, name.size);
    if (inherits) inherit_attrs(self->step, op, &given);
    return tr_emit_with(builder, op, given.inputs, given.input_count,
                        (tr_attrs){given.attrs, given.attr_count});
}

static tr_port look_up(reader *self, tr_bytes word) {
    const tr_backward *step = self->step;
    for (int i = 0; i < self->name_count; i++)
        if (tr_bytes_equal(word, self->names[i].name)) return self->names[i].value;
    if (word.size != 1 && (word.size != 2 || !is_digit(word.data[1]))) return fail(self);
    const int index = word.size == 2 ? word.data[1] - '0' : 0;
    if (*word.data == 'x' && index < step->node->input_count) return step->node->inputs[index];
    if (*word.data == 'y' && index < step->node->output_count) return (tr_port){step->node, index};
    if (*word.data == 'g' && index < step->node->output_count) return tr_output_gradient(step, index);
    return fail(self);
}

static tr_port read_factor(reader *self) {
    tr_builder *builder = self->step->builder;
    arguments given = {0};
    if (accept(self, '-'))
        return is_digit(*self->at) ? read_number(self, -1)
                                   : tr_emit_op(builder, "Neg", (tr_port[]){read_factor(self)}, 1);
    if (is_digit(*self->at)) return read_number(self, 1);
    if (accept(self, '(')) {
        read_arguments(self, ')', &given);
        return given.inputs[0];
    }
    if (accept(self, '[')) {
        read_arguments(self, ']', &given);
        return tr_emit_op(builder, "Pack", given.inputs, given.input_count);
    }
    const tr_bytes word = read_word(self);
    const bool inherits = accept(self, '@');
    const tr_port value = accept(self, '(') ? read_call(self, word, inherits) : look_up(self, word);
    return accept(self, ':') ? tr_output(value, read_digits(self)) : value;
}

static tr_port read_chain(reader *self, const char *marks, const char *const ops[2],
                          tr_port (*read)(reader *)) {
    tr_port value = read(self);
    while (accept(self, marks[0]) || accept(self, marks[1])) {
        const char *op = ops[self->at[-1] == marks[1]];
        const tr_port other = read(self);
        value = tr_emit_op(self->step->builder, op, (tr_port[]){value, other}, 2);
    }
    return value;
}

static tr_port read_product(reader *self) {
    return read_chain(self, "*/", (const char *[]){"Mul", "RealDiv"}, read_factor);
}

static tr_port read_sum(reader *self) {
    return read_chain(self, "+-", (const char *[]){"AddV2", "Sub"}, read_product);
}

tr_port tr_evaluate_expression(const tr_backward *step, const char *expression) {
    return read_sum(&(reader){step, expression});
}

tr_port tr_evaluate_over(const tr_backward *step, const char *expression, tr_port a, tr_port b) {
    return read_sum(&(reader){step, expression, {{{"a", 1}, a}, {{"b", 1}, b}}, 2});
}

void tr_apply_formula(const tr_backward *step, const char *formula) {
    reader self = {step, formula};
    int input = 0;
    do {
        tr_bytes label;
        if (self.name_count < MOST_NAMES && read_label(&self, &label)) {
            const tr_port value = read_sum(&self);
            self.names[self.name_count].name = label;
            self.names[self.name_count++].value = value;
            continue;
        }
        const size_t length = strcspn(self.at, ";");
        if (input < step->node->input_count && step->is_wanted[input] && strspn(self.at, " ") < length)
            step->input_gradients[input] = read_sum(&self);
        else
            self.at += length;
        input++;
    } while (accept(&self, ';'));
    if (*self.at) fail(&self);
}
