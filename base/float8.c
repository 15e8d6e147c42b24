#include "base/float8.h"

#include <math.h>
#include <string.h>

enum {
    SIGN = 0x80,
    DOUBLE_BIAS = 1023,
    DOUBLE_FRACTION_BITS = 52
};

/* The codes are without their sign. A type whose `nan` is SIGN has it in place of a negative zero. */
typedef struct {
    int fraction_bits, bias;
    int largest, too_large, nan;
} format;

static format format_of(tr_dtype dtype) {
    switch (dtype) {
    case TR_FLOAT8_E5M2: return (format){2, 15, 0x7B, 0x7C, 0x7E};
    case TR_FLOAT8_E4M3FN: return (format){3, 7, 0x7E, 0x7F, 0x7F};
    case TR_FLOAT8_E4M3FNUZ: return (format){3, 8, 0x7F, SIGN, SIGN};
    case TR_FLOAT8_E4M3B11FNUZ: return (format){3, 11, 0x7F, SIGN, SIGN};
    default: return (format){2, 16, 0x7F, SIGN, SIGN};
    }
}

int tr_float8_fraction_bits(tr_dtype dtype) {
    return format_of(dtype).fraction_bits;
}

static double power_of_two(int exponent) {
    const uint64_t bits = (uint64_t)(exponent + DOUBLE_BIAS) << DOUBLE_FRACTION_BITS;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static double decode(format f, int code) {
    const int size = code & ~SIGN, one = 1 << f.fraction_bits, exponent = size >> f.fraction_bits;
    double value = exponent ? (one + size % one) * power_of_two(exponent - f.bias - f.fraction_bits)
                            : size * power_of_two(1 - f.bias - f.fraction_bits);
    if (size > f.largest) value = size == f.too_large && size != f.nan ? INFINITY : NAN;
    if (code == f.nan) value = NAN;
    return code & SIGN ? -value : value;
}

static int encode_size(format f, double size) {
    if (!(size < 0x1p20)) return isnan(size) ? f.nan : f.too_large;
    uint64_t bits;
    memcpy(&bits, &size, sizeof bits);
    const int least = 1 - f.bias, own = (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_BIAS;
    const int exponent = own < least ? least : own;
    /* Adding 2^52 rounds to a whole number. A carry out of the fraction goes into the exponent. */
    const double steps = size * power_of_two(f.fraction_bits - exponent) + 0x1p52 - 0x1p52;
    const int code = ((exponent - least) << f.fraction_bits) + (int)steps;
    return code > f.largest ? f.too_large : code;
}

void tr_widen_float8(double *to, tr_dtype dtype, const uint8_t *from, int64_t count) {
    const format f = format_of(dtype);
    for (int64_t i = 0; i < count; i++) to[i] = decode(f, from[i]);
}

void tr_narrow_to_float8(tr_dtype dtype, uint8_t *to, const double *from, int64_t count) {
    const format f = format_of(dtype);
    for (int64_t i = 0; i < count; i++) {
        const int code = encode_size(f, fabs(from[i]));
        to[i] = (uint8_t)(signbit(from[i]) && (code || f.nan != SIGN) ? code | SIGN : code);
    }
}
