/* The strided copy driver, on tensors large enough for tiles and threads, against index arithmetic. */
#include "tests/support/check.h"
#include "tests/support/op_cases.h"

#include <stdio.h>

enum {
    RANK = 4
};

/* These cover transposed planes with ragged tiles, short runs that move as one item, and long runs. */
static const int shapes[][RANK] = {{2, 3, 70, 131}, {67, 5, 9, 3}, {9, 1, 300, 2}, {2, 2, 1, 5000}};

/* The element that Transpose must put at `place`, if each element of its input is its own index. */
static int source_of(const int *shape, const int *order, int place) {
    int index[RANK], source = 0;
    for (int i = RANK - 1; i >= 0; i--) {
        index[order[i]] = place % shape[order[i]];
        place /= shape[order[i]];
    }
    for (int i = 0; i < RANK; i++) source = source * shape[i] + index[i];
    return source;
}

static void check_transpose(const char *dtype, const int *shape, const int *order) {
    char program[200];
    snprintf(program, sizeof program, "Transpose(%s[%d,%d,%d,%d] iota, int32[4] %d %d %d %d)", dtype,
             shape[0], shape[1], shape[2], shape[3], order[0], order[1], order[2], order[3]);
    TF_Tensor *result = NULL;
    assert_int_equal(run_op_program(program, &result, 1), 1);
    const int count = shape[0] * shape[1] * shape[2] * shape[3];
    assert_int_equal(TF_TensorElementCount(result), count);
    const size_t size = TF_DataTypeSize(TF_TensorType(result));
    const char *elements = TF_TensorData(result);
    for (int place = 0; place < count; place++) {
        const int64_t source = source_of(shape, order, place); /* narrower types hold its low bytes */
        if (memcmp(elements + (size_t)place * size, &source, size) != 0)
            fail_msg("%s is wrong at %d", program, place);
    }
    TF_DeleteTensor(result);
}

static void every_order_of_axes(void **state) {
    const char *dtype = *state;
    for (int digits = 0; digits < RANK * RANK * RANK * RANK; digits++) {
        const int order[RANK] = {digits & 3, digits >> 2 & 3, digits >> 4 & 3, digits >> 6};
        if ((1 << order[0] | 1 << order[1] | 1 << order[2] | 1 << order[3]) != 15) continue;
        for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++) check_transpose(dtype, shapes[i], order);
    }
}

static void planes_too_large_for_the_caches(void **state) {
    (void)state;
    check_transpose("int32", (int[]){1, 2, 1030, 515}, (int[]){0, 1, 3, 2});
    check_transpose("int64", (int[]){2, 1, 203, 1301}, (int[]){3, 1, 0, 2});
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(every_order_of_axes, "uint8"),
        cmocka_unit_test_prestate(every_order_of_axes, "uint16"),
        cmocka_unit_test_prestate(every_order_of_axes, "int32"),
        cmocka_unit_test_prestate(every_order_of_axes, "int64"),
        cmocka_unit_test(planes_too_large_for_the_caches),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
