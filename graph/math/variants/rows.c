/* What is done to the rows of a product just before or after it, while they are cached. */
#include "graph/math/variants/functions.h"
#include "graph/math/variants/variant.h"

enum {
    CHAINS = 4 /* vectors in flight, to hide their latency */
};

/* 2^x, for x from -125 to 128. */
INLINE floats two_to_the(floats x) {
    const floats rounder = splat(0x1.8p23f), shifted = x + rounder, f = x - (shifted - rounder);
    const floats power =
        POLYNOMIAL(f, 0.00132647269f, 0.00967151321f, 0.0555073375f, 0.240222421f, 0.693146978f, 1);
    return (floats)((bits)power + ((bits)shifted << 23));
}

/* ---- x times a gate. A NaN may be lost in the gate, as it is still in x. ---- */

/* The tail's logarithm is nearly a polynomial. Past the last place it is below 2e-9, and taken as 0. */
INLINE floats normal_gate(floats x, tr_self_gate gate) {
    const floats last = splat(4.2f), signed_u = x * gate.slope, u = at_most(magnitude(signed_u), last);
    const floats logarithm =
        POLYNOMIAL(u, -8.40018566e-06f, 0.000105169121f, -0.000257281499f, -0.00299956022f, 0.0303614264f,
                   -0.149494627f, -0.91819848f, -1.6279235f, -1);
    const floats tail = (floats)((ints)two_to_the(logarithm) & (u < last));
    return x * choose(signed_u < 0, tail, 1 - tail);
}

/* x / (1 + 2^exponent). The largest power is infinite. */
INLINE floats over_one_plus_power(floats x, floats exponent) {
    return x / (1 + two_to_the(at_most(at_least(exponent, splat(-125)), splat(128))));
}

INLINE floats linear_logistic_gate(floats x, tr_self_gate gate) {
    return over_one_plus_power(x, x * (gate.slope * (float)-M_LOG2E));
}

INLINE floats logistic_gate(floats x, tr_self_gate gate) {
    const floats cubic = splat(gate.extra * (float)-M_LOG2E), linear = splat(gate.slope * (float)-M_LOG2E);
    return over_one_plus_power(x, x * multiply_add(cubic * x, x, linear));
}

INLINE floats ramp_gate(floats x, tr_self_gate gate) {
    return x * clamp(multiply_add(x, splat(gate.slope), splat(gate.extra)), 0, 1);
}

INLINE void gate_rows(floats (*function)(floats, tr_self_gate), tr_self_gate gate, const float *x, float *y,
                      int64_t stride, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++, x += stride, y += stride) {
        int64_t i = 0;
        for (; i + CHAINS * LANES <= columns; i += CHAINS * LANES) {
            floats values[CHAINS];
            UNROLLED for (int c = 0; c < CHAINS; c++) values[c] = load(x + i + c * LANES);
            UNROLLED for (int c = 0; c < CHAINS; c++) values[c] = function(values[c], gate);
            UNROLLED for (int c = 0; c < CHAINS; c++) store(y + i + c * LANES, values[c]);
        }
        for (; i < columns; i += LANES) {
            const floats value = load_up_to(x + i, columns - i);
            store_up_to(y + i, function(value, gate), columns - i);
        }
    }
}

static void apply_gate(const tr_self_gate *gate, const float *x, float *y, int64_t stride, int64_t rows,
                       int64_t columns) {
    if (stride == columns) {
        columns *= rows;
        rows = 1;
    }
    switch (gate->kind) {
    case TR_GATE_NORMAL: gate_rows(normal_gate, *gate, x, y, stride, rows, columns); break;
    case TR_GATE_LOGISTIC:
        if (gate->extra == 0)
            gate_rows(linear_logistic_gate, *gate, x, y, stride, rows, columns);
        else
            gate_rows(logistic_gate, *gate, x, y, stride, rows, columns);
        break;
    case TR_GATE_RAMP: gate_rows(ramp_gate, *gate, x, y, stride, rows, columns); break;
    }
}

/* ---- Narrowing ---- */

static tr_row_scale quantize(const float *x, int64_t count, tr_dtype type, uint8_t *restrict levels) {
    floats lows[2] = {0}, highs[2] = {0}, checks[2] = {0}; /* a check stays 0 while all is finite */
    for (int64_t at = 0; at < count; at += 2 * LANES) {
        UNROLLED for (int c = 0; c < 2; c++) {
            const int64_t i = at + c * LANES;
            const floats value = i < count ? load_up_to(x + i, count - i) : splat(0);
            lows[c] = at_most(value, lows[c]);
            highs[c] = at_least(value, highs[c]);
            checks[c] = multiply_add(value, splat(0), checks[c]);
        }
    }
    const float low = across_lanes(at_most(lows[0], lows[1]), at_most),
                high = across_lanes(at_least(highs[0], highs[1]), at_least);
    const float check = across_lanes(checks[0] + checks[1], plus), scale = high / 255 - low / 255;
    if (check != 0 || scale < FLT_MIN) {
        memset(levels, 0, (size_t)count);
        return (tr_row_scale){check, check};
    }
    /* Zero has a level of its own, so a value at the top may round to one past the last. */
    const float factor = 1 / scale, zero = (float)(int)(0.5f - low * factor), start = zero + 0.5f;
    const int lowest = type == TR_INT8 ? INT8_MIN : 0;
    for (int64_t i = 0; i < count; i++) {
        const int level = (int)(x[i] * factor + start);
        levels[i] = (uint8_t)((level < 255 ? level : 255) + lowest);
    }
    return (tr_row_scale){scale, -(zero + (float)lowest) * scale};
}

/* To the nearest, ties to even, in the upper half of each lane. */
INLINE bits nearest_bfloat16(floats x) {
    const bits rounded = (bits)x + 0x7fff + ((bits)x >> 16 & 1);
    return (bits)choose(is_nan(x), splat(NAN), (floats)rounded);
}

static void round_row(const float *x, int64_t count, float *words) {
    typedef uint16_t halves __attribute__((vector_size(LANES * 2)));
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES) {
        const halves narrow = __builtin_convertvector(nearest_bfloat16(load(x + i)) >> 16, halves);
        memcpy(words + i / 2, &narrow, sizeof narrow);
    }
    if (i == count) return;
    const halves narrow =
        __builtin_convertvector(nearest_bfloat16(load_part(x + i, (int)(count - i))) >> 16, halves);
    floats last = {0};
    memcpy(&last, &narrow, sizeof narrow);
    store_part(words + i / 2, last, (int)(count - i + 1) / 2);
}

static void round_rows(const float *first, const float *second, int64_t count, float *words) {
    for (int64_t i = 0; i < count; i += LANES) {
        const bits upper = nearest_bfloat16(second ? load_up_to(second + i, count - i) : splat(0));
        store_up_to(words + i,
                    (floats)(upper >> 16 << 16 | nearest_bfloat16(load_up_to(first + i, count - i)) >> 16),
                    count - i);
    }
}

/* ---- Softmax, but for its division ---- */

/* For x up to 0. A weight below 2^-125 is 0. */
INLINE floats weight_of(floats x) {
    const floats exponent = x * (float)M_LOG2E, least = splat(-125);
    return (floats)((ints)two_to_the(at_least(exponent, least)) & (exponent > least));
}

static float exponentiate(float *x, int64_t count) {
    floats tops[CHAINS], sums[CHAINS] = {0};
    ints any_nan = {0};
    UNROLLED for (int c = 0; c < CHAINS; c++) tops[c] = splat(-INFINITY);
    const int64_t chained = count - count % (CHAINS * LANES);
    for (int64_t i = 0; i < chained; i += CHAINS * LANES) {
        UNROLLED for (int c = 0; c < CHAINS; c++) {
            tops[c] = at_least(load(x + i + c * LANES), tops[c]);
            any_nan |= is_nan(load(x + i + c * LANES));
        }
    }
    for (int64_t i = chained; i < count; i += LANES) {
        const floats value =
            choose(first_lanes((int)(count - i)), load_up_to(x + i, count - i), splat(-INFINITY));
        tops[0] = at_least(value, tops[0]);
        any_nan |= is_nan(value);
    }
    const float top =
        across_lanes(at_least(at_least(tops[0], tops[1]), at_least(tops[2], tops[3])), at_least);
    for (int64_t i = 0; i < chained; i += CHAINS * LANES) {
        UNROLLED for (int c = 0; c < CHAINS; c++) {
            const floats weight = weight_of(load(x + i + c * LANES) - top);
            sums[c] += weight;
            store(x + i + c * LANES, weight);
        }
    }
    for (int64_t i = chained; i < count; i += LANES) {
        const floats weight = weight_of(load_up_to(x + i, count - i) - top);
        sums[0] += choose(first_lanes((int)(count - i)), weight, splat(0));
        store_up_to(x + i, weight, count - i);
    }
    if (any_lane(any_nan) || !isfinite(top)) return NAN;
    return across_lanes((sums[0] + sums[1]) + (sums[2] + sums[3]), plus);
}

/* ---- One row by the rows of a matrix ---- */

INLINE void some_dots(int count, const float *a, const float *b, int64_t stride, int64_t depth, float *y) {
    floats sums[CHAINS] = {0};
    int64_t k = 0;
    for (; k + LANES <= depth; k += LANES) {
        UNROLLED for (int j = 0; j < count; j++) {
            tr_prefetch_near(b + j * stride + k, 2 * CHAINS * stride * (int64_t)sizeof(float));
            sums[j] = multiply_add(load(a + k), load(b + j * stride + k), sums[j]);
        }
    }
    UNROLLED for (int j = 0; j < count; j++) {
        if (k < depth)
            sums[j] = multiply_add(load_up_to(a + k, depth - k), load_up_to(b + j * stride + k, depth - k),
                                   sums[j]);
        y[j] = across_lanes(sums[j], plus);
    }
}

static void dots(const float *a, const float *b, int64_t stride, int64_t depth, float *y, int64_t count) {
    int64_t j = 0;
    for (; j + CHAINS <= count; j += CHAINS) some_dots(CHAINS, a, b + j * stride, stride, depth, y + j);
    for (; j < count; j++) some_dots(1, a, b + j * stride, stride, depth, y + j);
}

INLINE void weigh_columns(int vectors, int64_t lanes, const float *weights, const int64_t *offsets,
                          int64_t count, const float *b, float *y) {
    floats sums[2 * CHAINS] = {0};
    for (int64_t i = 0; i < count; i++) {
        UNROLLED for (int v = 0; v < vectors; v++) sums[v] =
            multiply_add(splat(weights[i]), load_up_to(b + offsets[i] + v * LANES, lanes), sums[v]);
    }
    UNROLLED for (int v = 0; v < vectors; v++) store_up_to(y + v * LANES, sums[v], lanes);
}

static void weigh_rows(const float *weights, const int64_t *offsets, int64_t count, const float *b, float *y,
                       int64_t width) {
    int64_t at = 0;
    UNROLLED for (int vectors = 2 * CHAINS; vectors > 1; vectors /= 2) {
        for (; at + vectors * LANES <= width; at += vectors * LANES)
            weigh_columns(vectors, LANES, weights, offsets, count, b + at, y + at);
    }
    for (; at < width; at += LANES) weigh_columns(1, width - at, weights, offsets, count, b + at, y + at);
}

const tr_row_loops VARIANT(tr_row_loops) = {apply_gate, quantize,  exponentiate, dots,
                                            weigh_rows, round_row, round_rows};
