/* The broadcast and reduction drivers against plain index arithmetic, for every choice of axes. The sizes lie
 * on both sides of those at which the drivers change their method. */
#include "tests/support/op_cases.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

enum {
    RANK = 4,
    AXIS_SETS = 1 << RANK,
};

typedef struct {
    int dims[RANK];
} shape;

static const shape shapes[] = {{{3, 2, 5, 7}}, {{2, 1, 9001, 3}}, {{2, 300, 3, 33}}, {{3, 2, 1, 1100}}};

static shape with_ones(shape whole, int axes) {
    for (int axis = 0; axis < RANK; axis++)
        if (axes >> axis & 1) whole.dims[axis] = 1;
    return whole;
}

static int count_of(shape sizes) {
    return sizes.dims[0] * sizes.dims[1] * sizes.dims[2] * sizes.dims[3];
}

/* Which element of `part` goes with an element of `whole`. */
static int index_in(shape part, shape whole, int index) {
    int result = 0;
    for (int axis = RANK - 1, stride = 1; axis >= 0; stride *= part.dims[axis--]) {
        result += index % whole.dims[axis] % part.dims[axis] * stride;
        index /= whole.dims[axis];
    }
    return result;
}

typedef struct {
    char text[64];
} words;

static words counting(const char *type, shape sizes) {
    words result;
    snprintf(result.text, sizeof result.text, "%s[%d,%d,%d,%d] iota", type, sizes.dims[0], sizes.dims[1],
             sizes.dims[2], sizes.dims[3]);
    return result;
}

/* Frees `want`. */
static void assert_gives(const char *expression, double *want, int count, double tolerance) {
    char program[256];
    snprintf(program, sizeof program, "result = %s\nCast(result) DstT=double", expression);
    TF_Tensor *result = NULL;
    assert_int_equal(run_op_program(program, &result, 1), 1);
    assert_int_equal(TF_TensorElementCount(result), count);
    const double *got = TF_TensorData(result);
    for (int i = 0; i < count; i++)
        if (!(got[i] >= want[i] - want[i] * tolerance && got[i] <= want[i] + want[i] * tolerance))
            fail_msg("%s: element %d is %f, not %f", expression, i, got[i], want[i]);
    TF_DeleteTensor(result);
    free(want);
}

static void check_difference(const char *type, shape whole, int left_ones, int right_ones) {
    const shape left = with_ones(whole, left_ones), right = with_ones(whole, right_ones);
    double *want = calloc((size_t)count_of(whole), sizeof *want);
    for (int i = 0; i < count_of(whole); i++) want[i] = index_in(left, whole, i) - index_in(right, whole, i);
    char expression[192];
    snprintf(expression, sizeof expression, "Sub(%s, %s)", counting(type, left).text,
             counting(type, right).text);
    assert_gives(expression, want, count_of(whole), 0);
}

static void operands_broadcast_along_any_axes(void **state) {
    (void)state;
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
        for (int axes = 0; axes < AXIS_SETS; axes++) {
            check_difference("float", shapes[s], 0, axes);
            check_difference("int64", shapes[s], axes, ~axes);
            if (count_of(shapes[s]) <= INT16_MAX) check_difference("int16", shapes[s], axes, 0);
        }
}

static void check_sum(const char *type, shape whole, int axes, double tolerance) {
    const shape kept = with_ones(whole, axes);
    double *want = calloc((size_t)count_of(kept), sizeof *want);
    for (int i = 0; i < count_of(whole); i++) want[index_in(kept, whole, i)] += i;
    char list[2 * RANK + 1] = "", expression[192];
    for (int axis = 0, length = 0; axis < RANK; axis++)
        if (axes >> axis & 1) length += snprintf(list + length, 3, " %d", axis);
    snprintf(expression, sizeof expression, "Sum(%s, int32[%d]%s)", counting(type, whole).text,
             __builtin_popcount((unsigned)axes), list);
    assert_gives(expression, want, count_of(kept), tolerance);
}

static void sums_reduce_any_axes(void **state) {
    (void)state;
    for (size_t s = 0; s < sizeof shapes / sizeof *shapes; s++)
        for (int axes = 0; axes < AXIS_SETS; axes++) {
            check_sum("int64", shapes[s], axes, 0);
            check_sum("float", shapes[s], axes, 1e-3);
        }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(operands_broadcast_along_any_axes),
                                       cmocka_unit_test(sums_reduce_any_axes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
