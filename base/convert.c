/* Most conversions go through a block of int64, double or complex double, which hold any value exactly. */
#include "base/convert.h"

#include "base/clones.h"
#include "base/float8.h"
#include "base/halves.h"
#include "base/memory.h"

#include <complex.h>
#include <math.h>

enum {
    BLOCK = 256
};

typedef union {
    float value;
    uint32_t bits;
} float_bits;

/* Without a branch, so that loops over the conversions below vectorise. */
static inline uint32_t pick(bool condition, uint32_t then, uint32_t otherwise) {
    return otherwise ^ ((then ^ otherwise) & -(uint32_t)condition);
}

inline float tr_half_to_float(uint16_t half) {
    /* Scaling by 2^112 moves the exponent's bias. Subnormals are whole multiples of 2^-24. */
    const int32_t magnitude = half & 0x7FFF;
    const uint32_t normal = ((uint32_t)magnitude << 13) + (112U << 23);
    const uint32_t subnormal = (float_bits){.value = (float)magnitude * 0x1p-24F}.bits;
    const uint32_t bits =
        pick(magnitude < 0x0400, subnormal, normal) | pick(magnitude >= 0x7C00, 0x7F800000, 0);
    return (float_bits){.bits = bits | (uint32_t)(half & 0x8000) << 16}.value;
}

inline uint16_t tr_float_to_half(float value) {
    const uint32_t bits = (float_bits){.value = value}.bits;
    const int32_t magnitude = (int32_t)(bits & 0x7FFFFFFF);
    const uint32_t normal = ((uint32_t)magnitude - (112U << 23) + 0xFFF + (bits >> 13 & 1)) >> 13;
    /* Adding 0.5 leaves a subnormal's rounded digits at the bottom of the mantissa. */
    const uint32_t subnormal = (float_bits){.value = fabsf(value) + 0.5F}.bits - 0x3F000000;
    const uint32_t finite = pick(magnitude < 0x38800000, subnormal, normal);
    const uint32_t too_large = pick(magnitude > 0x7F800000, 0x7E00, 0x7C00);
    return (uint16_t)((bits >> 16 & 0x8000) | pick(magnitude >= 0x47800000, too_large, finite));
}

inline float tr_bfloat16_to_float(uint16_t bfloat) {
    return (float_bits){.bits = (uint32_t)bfloat << 16}.value;
}

inline uint16_t tr_float_to_bfloat16(float value) {
    const uint32_t bits = (float_bits){.value = value}.bits;
    return (uint16_t)(pick(isnan(value), bits | 0x400000, bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static tr_dtype storage_of(tr_dtype dtype) {
    switch (dtype) {
    case TR_QINT8: return TR_INT8;
    case TR_QUINT8: return TR_UINT8;
    case TR_QINT16: return TR_INT16;
    case TR_QUINT16: return TR_UINT16;
    case TR_QINT32: return TR_INT32;
    default: return dtype;
    }
}

/* C leaves these undefined out of range. They give what x86 gives, on any machine. */
static int32_t truncate_32(double value) {
    return value > -2147483649.0 && value < 2147483648.0 ? (int32_t)value : INT32_MIN;
}

static int32_t truncate_float(float value) {
    return (int32_t)(fabsf(value) < 0x1p31F ? value : -0x1p31F);
}

static int64_t truncate_64(double value) {
    return value >= -0x1p63 && value < 0x1p63 ? (int64_t)value : INT64_MIN;
}

static uint64_t truncate_unsigned(double value) {
    return value >= 0x1p63 && value < 0x1p64 ? (uint64_t)value : (uint64_t)truncate_64(value);
}

/* Sets each element of `to` from x, the element of `from`. */
#define EACH(to_type, from_type, expression)                                                                 \
    for (int64_t i = 0; i < count; i++) {                                                                    \
        const from_type x = ((const from_type *)from)[i];                                                    \
        ((to_type *)to)[i] = (to_type)(expression);                                                          \
    }                                                                                                        \
    return

TR_CLONED static void load_integers(void *restrict to, tr_dtype type, const void *restrict from,
                                    int64_t count) {
    switch (type) {
    case TR_BOOL: EACH(int64_t, uint8_t, x != 0);
    case TR_INT4: EACH(int64_t, uint8_t, (x & 7) - (x & 8));
    case TR_UINT4: EACH(int64_t, uint8_t, x & 15);
    case TR_INT8: EACH(int64_t, int8_t, x);
    case TR_INT16: EACH(int64_t, int16_t, x);
    case TR_INT32: EACH(int64_t, int32_t, x);
    case TR_UINT8: EACH(int64_t, uint8_t, x);
    case TR_UINT16: EACH(int64_t, uint16_t, x);
    case TR_UINT32: EACH(int64_t, uint32_t, x);
    default: EACH(int64_t, int64_t, x);
    }
}

TR_CLONED static void store_integers(tr_dtype type, void *restrict to, const void *restrict from,
                                     int64_t count) {
    switch (type) {
    case TR_BOOL: EACH(uint8_t, int64_t, x != 0);
    case TR_INT4:
    case TR_UINT4: EACH(uint8_t, int64_t, x & 15);
    case TR_INT8:
    case TR_UINT8: EACH(uint8_t, int64_t, x);
    case TR_INT16:
    case TR_UINT16: EACH(uint16_t, int64_t, x);
    case TR_INT32:
    case TR_UINT32: EACH(uint32_t, int64_t, x);
    case TR_HALF: EACH(uint16_t, int64_t, tr_float_to_half((float)x));
    case TR_BFLOAT16: EACH(uint16_t, int64_t, tr_float_to_bfloat16((float)x));
    case TR_FLOAT: EACH(float, int64_t, x);
    case TR_DOUBLE: EACH(double, int64_t, x);
    case TR_COMPLEX64: EACH(float complex, int64_t, x);
    case TR_COMPLEX128: EACH(double complex, int64_t, x);
    default: EACH(int64_t, int64_t, x);
    }
}

TR_CLONED static void load_reals(void *restrict to, tr_dtype type, const void *restrict from, int64_t count) {
    switch (type) {
    case TR_HALF: EACH(double, uint16_t, tr_half_to_float(x));
    case TR_BFLOAT16: EACH(double, uint16_t, tr_bfloat16_to_float(x));
    case TR_FLOAT: EACH(double, float, x);
    case TR_UINT64: EACH(double, uint64_t, x);
    case TR_COMPLEX64: EACH(double, float complex, crealf(x));
    case TR_COMPLEX128: EACH(double, double complex, creal(x));
    default: EACH(double, double, x);
    }
}

TR_CLONED static void store_reals(tr_dtype type, void *restrict to, const void *restrict from,
                                  int64_t count) {
    switch (type) {
    case TR_BOOL: EACH(uint8_t, double, x != 0);
    case TR_INT4:
    case TR_UINT4: EACH(uint8_t, double, truncate_32(x) & 15);
    case TR_INT8:
    case TR_UINT8: EACH(uint8_t, double, truncate_32(x));
    case TR_INT16:
    case TR_UINT16: EACH(uint16_t, double, truncate_32(x));
    case TR_INT32: EACH(int32_t, double, truncate_32(x));
    case TR_UINT32: EACH(uint32_t, double, truncate_64(x));
    case TR_INT64: EACH(int64_t, double, truncate_64(x));
    case TR_UINT64: EACH(uint64_t, double, truncate_unsigned(x));
    case TR_HALF: EACH(uint16_t, double, tr_float_to_half((float)x));
    case TR_BFLOAT16: EACH(uint16_t, double, tr_float_to_bfloat16((float)x));
    case TR_FLOAT: EACH(float, double, x);
    case TR_COMPLEX64: EACH(float complex, double, x);
    case TR_COMPLEX128: EACH(double complex, double, x);
    default: EACH(double, double, x);
    }
}

/* The conversions that models spend time in skip the detour through a wide type. */
#define PAIR(to_type, from_type) ((to_type) << 8 | (from_type))
#define DIRECTLY(to_type, from_type, expression)                                                             \
    for (int64_t i = done; i < count; i++) {                                                                 \
        const from_type x = ((const from_type *)from)[i];                                                    \
        ((to_type *)to)[i] = (to_type)(expression);                                                          \
    }                                                                                                        \
    return true

TR_CLONED static bool convert_directly(tr_dtype to_type, void *restrict to, tr_dtype from_type,
                                       const void *restrict from, int64_t count) {
    int64_t done = 0;
    switch (PAIR(to_type, from_type)) {
    case PAIR(TR_FLOAT, TR_HALF):
        done = tr_widen_halves(to, from, count);
        DIRECTLY(float, uint16_t, tr_half_to_float(x));
    case PAIR(TR_HALF, TR_FLOAT):
        done = tr_narrow_to_halves(to, from, count);
        DIRECTLY(uint16_t, float, tr_float_to_half(x));
    case PAIR(TR_FLOAT, TR_BFLOAT16): DIRECTLY(float, uint16_t, tr_bfloat16_to_float(x));
    case PAIR(TR_BFLOAT16, TR_FLOAT): DIRECTLY(uint16_t, float, tr_float_to_bfloat16(x));
    case PAIR(TR_COMPLEX64, TR_COMPLEX128): count *= 2; __attribute__((fallthrough));
    case PAIR(TR_FLOAT, TR_DOUBLE): DIRECTLY(float, double, x);
    case PAIR(TR_COMPLEX128, TR_COMPLEX64): count *= 2; __attribute__((fallthrough));
    case PAIR(TR_DOUBLE, TR_FLOAT): DIRECTLY(double, float, x);
    case PAIR(TR_FLOAT, TR_BOOL): DIRECTLY(float, uint8_t, x != 0);
    case PAIR(TR_FLOAT, TR_UINT8): DIRECTLY(float, uint8_t, x);
    case PAIR(TR_FLOAT, TR_INT8): DIRECTLY(float, int8_t, x);
    case PAIR(TR_FLOAT, TR_INT16): DIRECTLY(float, int16_t, x);
    case PAIR(TR_FLOAT, TR_INT32): DIRECTLY(float, int32_t, x);
    case PAIR(TR_FLOAT, TR_INT64): DIRECTLY(float, int64_t, x);
    case PAIR(TR_INT32, TR_FLOAT): DIRECTLY(int32_t, float, truncate_float(x));
    case PAIR(TR_INT8, TR_FLOAT):
    case PAIR(TR_UINT8, TR_FLOAT): DIRECTLY(uint8_t, float, truncate_float(x));
    case PAIR(TR_BOOL, TR_FLOAT): DIRECTLY(uint8_t, float, x != 0);
    case PAIR(TR_BOOL, TR_INT32): DIRECTLY(uint8_t, int32_t, x != 0);
    case PAIR(TR_DOUBLE, TR_INT32): DIRECTLY(double, int32_t, x);
    case PAIR(TR_DOUBLE, TR_INT64): DIRECTLY(double, int64_t, x);
    case PAIR(TR_INT32, TR_BOOL): DIRECTLY(int32_t, uint8_t, x != 0);
    case PAIR(TR_INT32, TR_UINT8): DIRECTLY(int32_t, uint8_t, x);
    case PAIR(TR_INT32, TR_INT8): DIRECTLY(int32_t, int8_t, x);
    case PAIR(TR_INT32, TR_UINT16): DIRECTLY(int32_t, uint16_t, x);
    case PAIR(TR_INT32, TR_INT16): DIRECTLY(int32_t, int16_t, x);
    case PAIR(TR_INT32, TR_INT64): DIRECTLY(int32_t, int64_t, x);
    case PAIR(TR_INT64, TR_INT32): DIRECTLY(int64_t, int32_t, x);
    case PAIR(TR_INT8, TR_INT32):
    case PAIR(TR_UINT8, TR_INT32): DIRECTLY(uint8_t, int32_t, x);
    case PAIR(TR_INT16, TR_INT32):
    case PAIR(TR_UINT16, TR_INT32): DIRECTLY(uint16_t, int32_t, x);
    default: return false;
    }
}

/* At most a block, where either type is an 8-bit float. */
static void convert_float8(tr_dtype to_type, void *to, tr_dtype from_type, const void *from, int64_t count) {
    double reals[BLOCK];
    if (tr_dtype_is_float8(from_type))
        tr_widen_float8(reals, from_type, from, count);
    else
        tr_convert(TR_DOUBLE, reals, from_type, from, count);
    if (tr_dtype_is_float8(to_type))
        tr_narrow_to_float8(to_type, to, reals, count);
    else
        store_reals(to_type, to, reals, count);
}

void tr_convert(tr_dtype to_type, void *to, tr_dtype from_type, const void *from, int64_t count) {
    to_type = storage_of(to_type);
    from_type = storage_of(from_type);
    if (convert_directly(to_type, to, from_type, from, count)) return;
    if (!tr_dtype_is_plain(to_type) || !tr_dtype_is_plain(from_type)) return;
    if (to_type == from_type) {
        tr_copy_elements(to_type, to, from, count);
        return;
    }
    const tr_dtype_kind from_kind = tr_kind_of(from_type);
    const bool through_reals = from_kind == TR_KIND_FLOAT || from_kind == TR_KIND_COMPLEX ||
                               (from_type == TR_UINT64 && !tr_dtype_is_integer(to_type));
    for (int64_t done = 0; done < count; done += BLOCK) {
        const int64_t piece = tr_min(BLOCK, count - done);
        const void *source = (const char *)from + (size_t)done * tr_dtype_size(from_type);
        void *target = (char *)to + (size_t)done * tr_dtype_size(to_type);
        if (tr_dtype_is_float8(from_type) || tr_dtype_is_float8(to_type)) {
            convert_float8(to_type, target, from_type, source, piece);
        } else if (through_reals) {
            double reals[BLOCK];
            load_reals(reals, from_type, source, piece);
            store_reals(to_type, target, reals, piece);
        } else {
            int64_t integers[BLOCK];
            load_integers(integers, from_type, source, piece);
            store_integers(to_type, target, integers, piece);
        }
    }
}

typedef struct {
    tr_tensor *to;
    const tr_tensor *from;
} conversion;

static void convert_blocks(void *context, int64_t begin, int64_t end) {
    const conversion *job = context;
    const int64_t first = begin * BLOCK;
    tr_convert(job->to->dtype, tr_tensor_at(job->to, first), job->from->dtype, tr_tensor_at(job->from, first),
               tr_min(end * BLOCK, job->to->count) - first);
}

void tr_convert_tensor(tr_team team, tr_tensor *to, const tr_tensor *from) {
    tr_parallel_for(team, tr_ceil_div(to->count, BLOCK), BLOCK / 2, convert_blocks, &(conversion){to, from});
}

tr_status *tr_tensor_cast(const tr_tensor *tensor, tr_dtype dtype, tr_tensor **out) {
    return tr_tensor_cast_with((tr_team){0}, tensor, dtype, out);
}

tr_status *tr_tensor_cast_with(tr_team team, const tr_tensor *tensor, tr_dtype dtype, tr_tensor **out) {
    if (tensor->dtype == dtype) {
        *out = tr_tensor_retain(tensor);
        return NULL;
    }
    if (!tr_dtype_is_plain(dtype) || !tr_dtype_is_plain(tensor->dtype))
        return tr_error(TR_UNIMPLEMENTED, "cannot cast %s to %s", tr_dtype_name(tensor->dtype),
                        tr_dtype_name(dtype));
    TR_TRY(tr_tensor_new(dtype, &tensor->shape, out));
    tr_convert_tensor(team, *out, tensor);
    return NULL;
}
