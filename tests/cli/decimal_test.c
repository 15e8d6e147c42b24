/* The quick reading and writing of numbers, against the C library's. */
#include "cli/values/decimal.h"
#include "tests/support/check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    TRIES = 100000
};

static float random_float(unsigned short seed[3]) {
    const uint32_t bits =
        (uint32_t)jrand48(seed) & (nrand48(seed) % 8 ? ~0U : 0xFF800000); /* a power of two */
    float value;
    memcpy(&value, &bits, sizeof value);
    return isfinite(value) ? value : 0;
}

static void floats_read_back_the_same(void **state) {
    (void)state;
    unsigned short seed[3] = {1};
    tr_text text = {0};
    for (int i = 0; i < TRIES; i++) {
        const float value = random_float(seed);
        text.size = 0;
        tr_put_float(&text, value);
        if (strtof(text.data, NULL) != value) fail_msg("%.9g was written as %s", value, text.data);
    }
    static const char *const shortest[] = {"0.0",           "-0.0",       "0.1",        "0.0001", "1e-05",
                                           "100000.0",      "1e+06",      "1234567.0",  "0.3",    "-2.5",
                                           "3.4028235e+38", "0.99999994", "1.4013e-45", "1e+10"};
    for (size_t i = 0; i < sizeof shortest / sizeof *shortest; i++) {
        text.size = 0;
        tr_put_float(&text, strtof(shortest[i], NULL));
        assert_string_equal(text.data, shortest[i]);
    }
    tr_text_free(&text);
}

/* Half of them lie at the middle of two floats. */
static void what_is_read_quickly_is_the_nearest(void **state) {
    (void)state;
    unsigned short seed[3] = {2};
    int floats = 0, doubles = 0;
    for (int i = 0; i < TRIES; i++) {
        const float near = i % 3 ? random_float(seed) : (float)erand48(seed);
        char text[64];
        const int size = snprintf(text, sizeof text, "%.*g", 1 + (int)(nrand48(seed) % 24),
                                  i % 2 ? near : ((double)near + nextafterf(near, 0)) / 2);
        tr_decimal decimal;
        float narrow;
        double wide;
        if (!tr_scan_decimal(text, text + size, &decimal)) continue;
        assert_ptr_equal(tr_scan_decimal(text, text + size, &decimal), text + size);
        if (tr_decimal_to_float(&decimal, &narrow) && ++floats && narrow != strtof(text, NULL))
            fail_msg("%s", text);
        if (tr_decimal_to_double(&decimal, &wide) && ++doubles && wide != strtod(text, NULL))
            fail_msg("%s", text);
    }
    assert_true(floats > TRIES / 2 && doubles > TRIES / 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(floats_read_back_the_same),
        cmocka_unit_test(what_is_read_quickly_is_the_nearest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
