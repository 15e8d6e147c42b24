#include "tests/actors/simulation/program.h"

#include <math.h>

typedef struct {
    matrix a, b;
} pair;

static float unary(int variant, float x) {
    const float results[UNARY_COUNT] = {-x, fabsf(x), fmaxf(x, 0), fminf(fmaxf(x, 0), 6), x, x * x};
    return results[variant];
}

static float binary(int variant, float x, float y) {
    const float results[BINARY_COUNT] = {x + y, x * y, x + y, x - y, fmaxf(x, y), fminf(x, y)};
    return results[variant];
}

static int modulo(float x, int divisor) {
    return ((int)x % divisor + divisor) % divisor;
}

static float product(const statement *each, const world *state, const float *row, int column) {
    const float *weights = each->variant >= BY_VARIABLE ? state->weights : each->numbers;
    const bool transposed = each->variant == BY_TRANSPOSED || each->variant == BY_TRANSPOSED_VARIABLE;
    float sum = 0;
    for (int i = 0; i < COLUMNS; i++)
        sum += row[i] * weights[transposed ? column * COLUMNS + i : i * COLUMNS + column];
    return sum;
}

static int choice_of(const matrix *x) {
    float sum = 0;
    for (int i = 0; i < x->rows * COLUMNS; i++) sum += x->at[i / COLUMNS][i % COLUMNS];
    return modulo(sum, CHOICES);
}

static float column_maximum(const matrix *x, int column) {
    float most = x->at[0][column];
    for (int row = 1; row < x->rows; row++) most = fmaxf(most, x->at[row][column]);
    return most;
}

static float element(const statement *each, world *state, const pair *in, int row, int column) {
    const float *a = in->a.at[row % in->a.rows], *b = in->b.at[row % in->b.rows];
    const float most = column_maximum(&in->a, column);
    float *variable = &state->variable[column];
    switch (each->kind) {
    case CONSTANT: return each->numbers[column];
    case UNARY: return unary(each->variant, a[column]);
    case BINARY: return binary(each->variant, a[column], b[column]);
    case BY_COLUMN: return binary(each->variant, a[column], each->numbers[column]);
    case PRODUCT: return product(each, state, a, column);
    case WRAP: return (float)modulo(a[column], MODULUS);
    case ALL_REDUCE: return a[column] + 2 * fabsf(a[column]);
    case READ: return *variable;
    case UPDATE: *variable = each->variant ? *variable + most : most; return most;
    case REF_UPDATE: return state->ref[column] = each->variant ? state->ref[column] + most : most;
    case QUEUE: return most;
    default: return a[column];
    }
}

static pair simple(const statement *each, world *state, const pair *in) {
    matrix out = {in->a.rows};
    if (each->kind == CONSTANT || (each->kind >= READ && each->kind <= QUEUE)) out.rows = 1;
    if (each->kind == BINARY && in->b.rows > 1) out.rows = in->b.rows;
    if (each->kind == ASSERTION) state->failed |= !choice_of(&in->a);
    for (int row = 0; row < out.rows; row++)
        for (int column = 0; column < COLUMNS; column++)
            out.at[row][column] = element(each, state, in, row, column);
    return (pair){out, out};
}

static void run_block(const block *body, world *state, matrix *values);

static pair repeat(const block *body, world *state, pair carried, int times) {
    for (; times > 0; times--) {
        matrix values[MOST_VALUES] = {carried.a, carried.b};
        run_block(body, state, values);
        carried = (pair){values[body->results[0]], values[body->results[1]]};
    }
    return carried;
}

static pair run_statement(const statement *each, world *state, pair in) {
    if (each->kind < LIST) return simple(each, state, &in);
    if (each->kind == LIST) return (pair){in.b, in.a};
    const int choice = choice_of(&in.a);
    if (each->kind <= CASE)
        return repeat(each->blocks[each->kind == CASE ? choice : choice > 0], state, in, 1);
    return repeat(each->blocks[0], state, in, each->kind <= RECURSION ? choice : 1);
}

static void run_block(const block *body, world *state, matrix *values) {
    for (int i = 0; i < body->count; i++) {
        const statement *each = &body->statements[i];
        const pair out = run_statement(each, state, (pair){values[each->a], values[each->b]});
        matrix *given = &values[2 + 2 * i];
        if (!given[0].rows) given[0] = out.a;
        given[1] = each->kind < LIST ? given[0] : out.b;
    }
}

void interpret(const program *source, world *state, matrix values[MOST_VALUES]) {
    state->failed = false;
    run_block(source->main, state, values);
}
