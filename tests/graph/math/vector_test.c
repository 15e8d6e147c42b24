#include "tests/graph/math/variants.h"

#include <float.h>

static double sigmoid(double x) {
    return 1 / (1 + exp(-x));
}

static double reciprocal_root(double x) {
    return 1 / sqrt(x);
}

static void functions_are_good_to_a_few_units(void **state) {
    (void)state;
    static double (*const exact[])(double) = {exp,  log, tanh, sigmoid, erf,
                                              erfc, sin, cos,  sqrt,    reciprocal_root};
    enum {
        COUNT = 30001
    };
    static float x[COUNT] = {0,       -0.0f,    1,      -1,    INFINITY, -INFINITY, NAN,
                             FLT_MAX, -FLT_MAX, 1e-42f, 88.7f, 88.8f,    -103},
                 y[COUNT];
    float *random = noise(COUNT);
    for (int i = 13; i < COUNT; i++)
        x[i] = i % 3 ? random[i] * (i % 3 == 1 ? 11 : 110) : ldexpf(random[i], i % 253 - 126);
    for (int loop = 0; loop < TR_UNARY_LOOPS; loop++) {
        tr_vector.unary[loop](x, y, COUNT);
        for (int i = 0; i < COUNT; i++) {
            const float want = (float)exact[loop](x[i]);
            assert_near(y[i], want, 4 * FLT_EPSILON * fabsf(want) + 2 * FLT_TRUE_MIN, i);
            if (want == 0) assert_int_equal(!signbit(y[i]), !signbit(want));
        }
    }
    free(random);
}

static void angles_near_quarter_turns_keep_their_digits(void **state) {
    (void)state;
    enum {
        COUNT = 1 << 20 /* well past the largest angle that is reduced in vectors */
    };
    static float x[COUNT], sines[COUNT], cosines[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)(M_PI_2 * (i % 3 ? i : -i));
    tr_sin_f32(x, sines, COUNT);
    tr_cos_f32(x, cosines, COUNT);
    for (int i = 0; i < COUNT; i++) {
        const double sine = sin((double)x[i]), cosine = cos((double)x[i]);
        assert_near(sines[i], sine, 4 * FLT_EPSILON * fabs(sine), i);
        assert_near(cosines[i], cosine, 4 * FLT_EPSILON * fabs(cosine), i);
    }
}

static void short_arrays_give_the_same_bits_as_long_ones(void **state) {
    (void)state;
    enum {
        COUNT = 12000,
        PIECE = 3
    };
    static float whole[COUNT], pieces[COUNT];
    float *x = noise(COUNT);
    for (int i = 0; i < COUNT; i++) x[i] *= (float)(1 << i % 8);
    for (int loop = 0; loop < TR_UNARY_LOOPS; loop++) {
        tr_loops_for(COUNT)->unary[loop](x, whole, COUNT);
        for (int i = 0; i < COUNT; i += PIECE) tr_loops_for(PIECE)->unary[loop](x + i, pieces + i, PIECE);
        assert_memory_equal(whole, pieces, sizeof whole);
    }
    free(x);
}

static float apply(tr_binary_loop loop, float a, float b) {
    if (isnan(a) || isnan(b)) return NAN;
    const float results[] = {a + b, a - b, a * b, a / b, fmaxf(a, b), fminf(a, b), (a - b) * (a - b)};
    return results[loop];
}

static void binary_loops_stop_at_every_length(void **state) {
    (void)state;
    float *a = noise(40), *b = noise(40);
    a[2] = b[5] = NAN;
    for (int loop = 0; loop < TR_BINARY_LOOPS; loop++) {
        for (int operands = 0; operands < 3; operands++) {
            for (int count = 0; count < 40; count++) {
                float y[40] = {0};
                tr_binary_f32(loop, operands, a, b, y, count);
                for (int i = 0; i < 40; i++) {
                    const float want = apply(loop, a[operands == TR_SCALAR_LEFT ? 0 : i],
                                             b[operands == TR_SCALAR_RIGHT ? 0 : i]);
                    assert_near(y[i], i < count ? want : 0, 0, i);
                }
            }
        }
    }
    free(a);
    free(b);
}

static void clamping_keeps_nan(void **state) {
    (void)state;
    float x[] = {-1, 3, NAN, 7, -INFINITY};
    const float want[] = {0, 3, NAN, 6, 0};
    tr_clamp_f32(x, 0, 6, x, 5);
    for (int i = 0; i < 5; i++) assert_near(x[i], want[i], 0, i);
}

static void reductions_match_plain_loops(void **state) {
    (void)state;
    for (int count = 0; count < 30000; count += 1 + count / 3) {
        float *a = noise(count), *b = noise(count);
        double sum = 0, dot = 0, max = -INFINITY, min = INFINITY, exponentials = 0;
        for (int i = 0; i < count; i++) {
            a[i] -= 1;
            sum += a[i];
            dot += (double)a[i] * b[i];
            max = fmax(max, a[i]);
            min = fmin(min, a[i]);
            exponentials += exp((double)a[i]);
        }
        assert_near(tr_sum_f32(a, count), sum, 3e-7 * count, count);
        assert_near(tr_dot_f32(a, b, count), dot, 3e-7 * count, count);
        assert_near(tr_max_f32(a, count), max, 0, count);
        assert_near(tr_min_f32(a, count), min, 0, count);
        tr_softmax_f32(a, b, 1, count);
        for (int i = 0; i < count; i++) assert_near(b[i], exp((double)a[i]) / exponentials, 2e-6 / count, i);
        a[count / 2] = NAN;
        assert_int_equal(isnan(tr_max_f32(a, count)) != 0, count > 0);
        assert_int_equal(isnan(tr_min_f32(a, count)) != 0, count > 0);
        free(a);
        free(b);
    }
}

static void long_reductions_read_every_element_once(void **state) {
    (void)state;
    enum {
        COUNT = 2 * 8192 + 77
    };
    static float x[COUNT];
    for (int i = 0; i < COUNT; i += 13) {
        x[i] = 1;
        assert_near(tr_max_f32(x, COUNT), 1, 0, i);
        assert_near(tr_sum_f32(x, COUNT), 1, 0, i);
        x[i] = -1;
        assert_near(tr_min_f32(x, COUNT), -1, 0, i);
        x[i] = NAN;
        assert_true(isnan(tr_max_f32(x, COUNT)) && isnan(tr_min_f32(x, COUNT)));
        x[i] = 0;
    }
}

static void softmax_takes_each_row_by_itself(void **state) {
    (void)state;
    enum {
        ROWS = 700
    };
    for (int columns = 1; columns < 20; columns++) {
        float *x = noise(ROWS * columns), *y = noise(ROWS * columns);
        for (int i = 0; i < columns; i++) x[i] += 500;
        x[2 * columns - 1] = NAN;
        x[2 * columns] = -INFINITY;
        tr_softmax_f32(x, y, ROWS, columns);
        for (int i = 0; i < ROWS * columns; i++) {
            double total = 0;
            for (int j = 0; j < columns; j++) total += exp((double)x[i - i % columns + j]);
            assert_near(y[i], exp((double)x[i]) / total, 3e-7, i);
        }
        free(x);
        free(y);
    }
}

static void transposes_every_size(void **state) {
    (void)state;
    float *x = noise(1600);
    for (int rows = 0; rows < 38; rows++) {
        for (int columns = 0; columns < 11; columns++) {
            float y[11][39] = {0};
            tr_transpose_32(x, 12, y, 39, rows, columns);
            for (int i = 0; i < 11 * 39; i++)
                assert_near(y[i / 39][i % 39],
                            i / 39 < columns && i % 39 < rows ? x[i % 39 * 12 + i / 39] : 0, 0, i);
        }
    }
    free(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(functions_are_good_to_a_few_units),
        cmocka_unit_test(angles_near_quarter_turns_keep_their_digits),
        cmocka_unit_test(short_arrays_give_the_same_bits_as_long_ones),
        cmocka_unit_test(binary_loops_stop_at_every_length),
        cmocka_unit_test(clamping_keeps_nan),
        cmocka_unit_test(reductions_match_plain_loops),
        cmocka_unit_test(long_reductions_read_every_element_once),
        cmocka_unit_test(softmax_takes_each_row_by_itself),
        cmocka_unit_test(transposes_every_size),
    };
    return run_on_every_variant(tests, TR_COUNT(tests));
}
