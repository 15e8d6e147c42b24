#include "base/convert.h"
#include "tests/support/check.h"

#include <math.h>

static double widened(tr_dtype dtype, int code) {
    double value;
    tr_convert(TR_DOUBLE, &value, dtype, &(uint8_t){(uint8_t)code}, 1);
    return value;
}

static int narrowed(tr_dtype dtype, double value) {
    uint8_t code;
    tr_convert(dtype, &code, TR_DOUBLE, &value, 1);
    return code;
}

static void every_code_survives_a_round_trip_and_ties_go_to_even(void **state) {
    (void)state;
    static const double largest[] = {57344, 448, 240, 30, 57344};
    static const double least[] = {0x1p-16, 0x1p-9, 0x1p-10, 0x1p-13, 0x1p-17};
    for (tr_dtype dtype = TR_FLOAT8_E5M2; tr_dtype_is_float8(dtype); dtype++) {
        int code = 0;
        for (; code < 0x7F && isfinite(widened(dtype, code + 1)); code++) {
            const double low = widened(dtype, code), high = widened(dtype, code + 1);
            assert_int_equal(narrowed(dtype, low), code);
            assert_int_equal(narrowed(dtype, -high), (code + 1) | 0x80);
            assert_int_equal(narrowed(dtype, (low + high) / 2), code + code % 2);
        }
        assert_true(widened(dtype, code) == largest[dtype - TR_FLOAT8_E5M2]);
        assert_true(widened(dtype, 1) == least[dtype - TR_FLOAT8_E5M2]);
        assert_true(isnan(widened(dtype, narrowed(dtype, NAN))));
        const double too_large = widened(dtype, narrowed(dtype, -1e5));
        assert_true(dtype == TR_FLOAT8_E5M2 ? too_large == -INFINITY : isnan(too_large));
        assert_int_equal(narrowed(dtype, -1e-30), dtype <= TR_FLOAT8_E4M3FN ? 0x80 : 0);
    }
}

static void four_bit_integers_wrap_and_keep_to_the_low_half_of_a_byte(void **state) {
    (void)state;
    uint8_t stored[4];
    float back[4];
    tr_convert(TR_INT4, stored, TR_INT32, (int32_t[]){-3, 7, 8, 17}, 4);
    assert_memory_equal(stored, ((uint8_t[]){13, 7, 8, 1}), 4);
    tr_convert(TR_FLOAT, back, TR_INT4, stored, 4);
    assert_memory_equal(back, ((float[]){-3, 7, -8, 1}), sizeof back);
    tr_convert(TR_FLOAT, back, TR_UINT4, stored, 4);
    assert_memory_equal(back, ((float[]){13, 7, 8, 1}), sizeof back);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_code_survives_a_round_trip_and_ties_go_to_even),
        cmocka_unit_test(four_bit_integers_wrap_and_keep_to_the_low_half_of_a_byte),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
