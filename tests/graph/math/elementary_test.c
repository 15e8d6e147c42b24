/* Against the C library, from the least subnormal to infinity. */
#include "graph/math/elementary.h"
#include "tests/graph/math/variants.h"

#include <float.h>

enum {
    COUNT = 2001,
    ULPS = 6, /* the C library has its own error */
};

/* Magnitudes of both signs between 2^-range and 2^range, after the edges of the functions' domains. */
static double argument(int place, int range) {
    static const double edges[] = {0,     1,   88.5,    89.3,    103,      709.7827,
                                   710.4, 744, FLT_MAX, DBL_MAX, INFINITY, NAN};
    const int at = place / 2;
    const double size = at < (int)TR_COUNT(edges) ? edges[at] : exp2(range * (4.0 * at / COUNT - 1));
    return place % 2 ? -size : size;
}

static void check_float(float got, double want, int place) {
    assert_near(got, (float)want, ULPS * (FLT_EPSILON * fabs(want) + FLT_TRUE_MIN), place);
}

static void check_double(double got, double want, int place) {
    assert_near(got, want, ULPS * (DBL_EPSILON * fabs(want) + DBL_TRUE_MIN), place);
}

static void check_function(void (*of_floats)(const float *, float *, int64_t),
                           void (*of_doubles)(const double *, double *, int64_t), double (*exact)(double),
                           int range) {
    float floats[COUNT];
    double doubles[COUNT];
    for (int i = 0; i < COUNT; i++) floats[i] = (float)(doubles[i] = argument(i, range));
    of_floats(floats, floats, COUNT);
    of_doubles(doubles, doubles, 101);
    of_doubles(doubles + 101, doubles + 101, COUNT - 101);
    for (int i = 0; i < COUNT; i++) {
        double alone = argument(i, range);
        check_float(floats[i], exact((float)alone), i);
        check_double(doubles[i], exact(alone), i);
        of_doubles(&alone, &alone, 1);
        assert_near(doubles[i], alone, 0, i);
    }
}

static const int ranges[] = {6, 150, 1074};

#define DEFINE_TEST(name, ...)                                                                               \
    static void name##_is_exact_enough(void **state) {                                                       \
        (void)state;                                                                                         \
        for (size_t i = 0; i < TR_COUNT(ranges); i++)                                                        \
            check_function(tr_elementary()->name##_f32, tr_elementary()->name##_f64, name, ranges[i]);       \
    }
TR_ELEMENTARY_FUNCTIONS(DEFINE_TEST)

static void atan2_is_exact_enough(void **state) {
    (void)state;
    float floats[COUNT], float_angles[COUNT];
    double doubles[COUNT], angles[COUNT];
    for (size_t r = 0; r < TR_COUNT(ranges); r++) {
        for (int i = 0; i < COUNT; i++) floats[i] = (float)(doubles[i] = argument(i, ranges[r]));
        for (int j = 0; j < COUNT; j += j < 24 ? 1 : 97) {
            tr_elementary()->atan2_f32(floats, 1, floats + j, 0, float_angles, COUNT);
            tr_elementary()->atan2_f64(doubles + j, 0, doubles, 1, angles, COUNT);
            for (int i = 0; i < COUNT; i++) {
                check_float(float_angles[i], atan2((double)floats[i], (double)floats[j]), i);
                check_double(angles[i], atan2(doubles[j], doubles[i]), i);
            }
        }
    }
}

int main(void) {
#define LIST_TEST(name, ...) cmocka_unit_test(name##_is_exact_enough),
    const struct CMUnitTest tests[] = {TR_ELEMENTARY_FUNCTIONS(LIST_TEST) LIST_TEST(atan2, )};
    return run_on_every_variant(tests, TR_COUNT(tests));
}
