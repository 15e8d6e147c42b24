#include "cli/values/decimal.h"

#include "base/memory.h"

#include <float.h>
#include <math.h>

enum {
    KEPT_DIGITS = 19,
    EXACT_POWERS = 22, /* of ten, in a double */
};

#define TEN_POWERS(tens)                                                                                     \
    tens##0, tens##1, tens##2, tens##3, tens##4, tens##5, tens##6, tens##7, tens##8, tens##9

static const double powers[] = {TEN_POWERS(1e0), TEN_POWERS(1e1), TEN_POWERS(1e2),
                                TEN_POWERS(1e3), TEN_POWERS(1e4), TEN_POWERS(1e5)};
/* Inexact, but a product is much quicker than a quotient. */
static const double inverse_powers[] = {TEN_POWERS(1e-0), TEN_POWERS(1e-1), TEN_POWERS(1e-2),
                                        TEN_POWERS(1e-3), TEN_POWERS(1e-4), TEN_POWERS(1e-5)};

static double scale(double value, int exponent) {
    return exponent < 0 ? value / powers[-exponent] : value * powers[exponent];
}

/* ---- Reading ---- */

static inline bool is_digit(const char *at, const char *end) {
    return at < end && (unsigned)(*at - '0') < 10;
}

/* Eight at once: pairs, then fours, then all. */
static inline bool take_eight_digits(const char *at, uint64_t *digits) {
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word ^= UINT64_C(0x3030303030303030);
    if ((word | (word + UINT64_C(0x0606060606060606))) & UINT64_C(0xF0F0F0F0F0F0F0F0)) return false;
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00FF00FF00FF00FF);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000FFFF0000FFFF);
    *digits = *digits * 100000000 + (uint32_t)(word * 10000 + (word >> 32));
    return true;
}

static const char *scan_exponent(const char *at, const char *end, int *exponent) {
    const bool is_negative = at < end && *at == '-';
    at += is_negative || (at < end && *at == '+');
    const char *first = at;
    int value = 0;
    for (; is_digit(at, end) && at - first < 4; at++) value = value * 10 + (*at - '0');
    *exponent += is_negative ? -value : value;
    return at == first || is_digit(at, end) ? NULL : at;
}

const char *tr_scan_decimal(const char *at, const char *end, tr_decimal *out) {
    const bool is_negative = at < end && *at == '-';
    const char *first = at += is_negative;
    uint64_t digits = 0;
    int exponent = 0;
    for (; is_digit(at, end); at++) digits = digits * 10 + (uint64_t)(*at - '0');
    if (at == first || at - first > KEPT_DIGITS || (*first == '0' && at - first > 1)) return NULL;
    if (at < end && *at == '.') {
        const char *fraction = ++at;
        while (end - at >= 8 && digits < UINT64_C(100000000000) && take_eight_digits(at, &digits)) at += 8;
        for (; is_digit(at, end) && digits < UINT64_C(1000000000000000000); at++)
            digits = digits * 10 + (uint64_t)(*at - '0');
        if (at == fraction || at - fraction > DBL_MAX_10_EXP) return NULL;
        exponent = (int)(fraction - at);
        while (is_digit(at, end)) at++;
    }
    if (at < end && (*at == 'e' || *at == 'E')) at = scan_exponent(at + 1, end, &exponent);
    *out = (tr_decimal){digits, exponent, is_negative};
    return at;
}

/* The double is off by a few of its last places at most. That matters only beside the middle of two floats.
 */
bool tr_decimal_to_float(const tr_decimal *decimal, float *out) {
    enum {
        DROPPED = 1 << (DBL_MANT_DIG - FLT_MANT_DIG),
        DOUBT = 8
    };
    if (abs(decimal->exponent) >= (int)TR_COUNT(powers)) return false;
    const double value =
        (double)decimal->digits * (decimal->exponent < 0 ? inverse_powers : powers)[abs(decimal->exponent)];
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (value > FLT_MAX || (value < FLT_MIN && decimal->digits)) return false;
    *out = (float)(decimal->is_negative ? -value : value);
    return (bits + DROPPED / 2 + DOUBT) % DROPPED > 2 * DOUBT;
}

/* With both factors exact, one operation rounds rightly. */
bool tr_decimal_to_double(const tr_decimal *decimal, double *out) {
    if (decimal->digits >> DBL_MANT_DIG || abs(decimal->exponent) > EXACT_POWERS) return false;
    const double value = scale((double)decimal->digits, decimal->exponent);
    *out = decimal->is_negative ? -value : value;
    return true;
}

/* ---- Writing ---- */

/* Writes backwards from `end`, with zeros to make up `least` digits, and returns the first. */
static char *spell(char *end, uint64_t number, int least) {
    for (; number > 0 || least > 0; number /= 10, least--) *--end = (char)('0' + number % 10);
    return end;
}

void tr_put_integer(tr_text *text, uint64_t magnitude, bool is_negative) {
    char room[24], *end = room + sizeof room, *first = spell(end, magnitude, 1);
    if (is_negative) *--first = '-';
    tr_text_add(text, first, (size_t)(end - first));
}

/* The digits of a positive value, as many as *precision says, and the power of ten of the first. They read
 * back if they are nearer than half the way to either neighbour; the one below is never the further. */
static uint64_t shortest_digits(float value, int *precision, int *power) {
    uint32_t bits;
    float below;
    memcpy(&bits, &value, sizeof bits);
    bits--;
    memcpy(&below, &bits, sizeof bits);
    *power = (int)floor(ilogbf(value) * M_LN2 / M_LN10);
    *power += scale(value, -*power) >= 10;
    for (*precision = FLT_DIG;; ++*precision) {
        const int shift = *precision - 1 - *power;
        const double exact = scale(value, shift), reach = scale((double)value - below, shift) * 0.499999;
        const double digits = rint(exact);
        if (fabs(digits - exact) >= reach && *precision < FLT_DECIMAL_DIG) continue;
        const bool carries = digits >= powers[*precision];
        *power += carries;
        return (uint64_t)digits / (carries ? 10 : 1);
    }
}

void tr_put_float(tr_text *text, float value) {
    int precision = 1, power = 0;
    uint64_t digits = value == 0 ? 0 : shortest_digits(fabsf(value), &precision, &power);
    char room[32], *end = room + sizeof room, *first = end;
    const bool has_exponent = power < -4 || power >= precision;
    if (has_exponent) {
        first = spell(first, (uint64_t)abs(power), 2);
        *--first = power < 0 ? '-' : '+';
        *--first = 'e';
    }
    int places = precision - 1 - (has_exponent ? 0 : power);
    for (; places > 0 && digits % 10 == 0; places--) digits /= 10;
    if (places > 0 || !has_exponent) {
        const uint64_t unit = (uint64_t)powers[places];
        first = spell(first, digits % unit, places ? places : 1);
        *--first = '.';
        digits /= unit;
    }
    first = spell(first, digits, 1);
    if (signbit(value)) *--first = '-';
    tr_text_add(text, first, (size_t)(end - first));
}
