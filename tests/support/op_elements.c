#include "tests/support/op_elements.h"

#include <complex.h>
#include <math.h>

typedef struct {
    const char *name, *alias;
    double tolerance;
    bool is_signed;    /* of an integer */
    int fraction_bits; /* of a 16-bit float */
} dtype_info;

static const dtype_info dtypes[TF_UINT4 + 1] = {
    [TF_FLOAT] = {"float", "float32", 1e-5},
    [TF_DOUBLE] = {"double", "float64", 1e-9},
    [TF_HALF] = {"half", "float16", 2e-3, .fraction_bits = 10},
    [TF_BFLOAT16] = {"bfloat16", NULL, 1.6e-2, .fraction_bits = 7},
    [TF_COMPLEX64] = {"complex64", NULL, 1e-5},
    [TF_COMPLEX128] = {"complex128", NULL, 1e-9},
    [TF_INT8] = {"int8", .is_signed = true},
    [TF_INT16] = {"int16", .is_signed = true},
    [TF_INT32] = {"int32", .is_signed = true},
    [TF_INT64] = {"int64", .is_signed = true},
    [TF_QINT8] = {"qint8", .is_signed = true},
    [TF_QINT16] = {"qint16", .is_signed = true},
    [TF_QINT32] = {"qint32", .is_signed = true},
    [TF_UINT8] = {"uint8"},
    [TF_UINT16] = {"uint16"},
    [TF_UINT32] = {"uint32"},
    [TF_UINT64] = {"uint64"},
    [TF_QUINT8] = {"quint8"},
    [TF_QUINT16] = {"quint16"},
    /* The elements of these are written as their bytes. */
    [TF_FLOAT8_E5M2] = {"float8_e5m2"},
    [TF_FLOAT8_E4M3FN] = {"float8_e4m3fn"},
    [TF_FLOAT8_E4M3FNUZ] = {"float8_e4m3fnuz"},
    [TF_FLOAT8_E4M3B11FNUZ] = {"float8_e4m3b11fnuz"},
    [TF_FLOAT8_E5M2FNUZ] = {"float8_e5m2fnuz"},
    [TF_INT4] = {"int4"},
    [TF_UINT4] = {"uint4"},
    [TF_BOOL] = {"bool"},
    [TF_STRING] = {"string"},
    [TF_RESOURCE] = {"resource"},
    [TF_VARIANT] = {"variant"},
};

TF_DataType dtype_named(const char *name) {
    for (int i = TF_FLOAT; i <= TF_UINT4; i++)
        if (strcmp(name, dtypes[i].name) == 0 || (dtypes[i].alias && strcmp(name, dtypes[i].alias) == 0))
            return (TF_DataType)i;
    return (TF_DataType)0;
}

const char *dtype_name(TF_DataType dtype) {
    return dtypes[dtype].name;
}

double usual_tolerance(TF_DataType dtype) {
    return dtypes[dtype].tolerance;
}

/* A 16-bit float is a sign, an exponent and `bits` of fraction. */
static long double decode_short_float(unsigned code, int bits) {
    const int top = (1 << (15 - bits)) - 1, exponent = (int)(code & 0x7FFF) >> bits;
    const unsigned fraction = code & ((1U << bits) - 1);
    long double size = fraction ? NAN : INFINITY;
    if (exponent == 0)
        size = ldexpl(fraction, 1 - top / 2 - bits);
    else if (exponent < top)
        size = ldexpl(fraction + (1U << bits), exponent - top / 2 - bits);
    return code >> 15 ? -size : size;
}

static uint16_t encode_short_float(long double value, int bits) {
    const int top = (1 << (15 - bits)) - 1, least = 1 - top / 2, infinity = top << bits;
    int code = isnan(value) ? infinity | 1 << (bits - 1) : infinity;
    if (isfinite(value)) {
        const int exponent = value == 0 || ilogbl(value) < least ? least : ilogbl(value);
        code = ((exponent - least) << bits) + (int)rintl(ldexpl(fabsl(value), bits - exponent));
        if (code > infinity) code = infinity;
    }
    return (uint16_t)(signbit(value) ? code | 0x8000 : code);
}

number get_number(const TF_Tensor *tensor, int64_t index) {
    const TF_DataType dtype = TF_TensorType(tensor);
    const size_t size = TF_DataTypeSize(dtype);
    const void *element = (const char *)TF_TensorData(tensor) + (size_t)index * size;
    switch (dtype) {
    case TF_FLOAT: return *(const float *)element;
    case TF_DOUBLE: return *(const double *)element;
    case TF_COMPLEX64: return *(const float complex *)element;
    case TF_COMPLEX128: return *(const double complex *)element;
    case TF_HALF:
    case TF_BFLOAT16: return decode_short_float(*(const uint16_t *)element, dtypes[dtype].fraction_bits);
    default: break;
    }
    uint64_t bits = 0;
    memcpy(&bits, element, size);
    const bool negative = dtypes[dtype].is_signed && bits >> (8 * size - 1);
    return bits - (negative ? ldexpl(1, 8 * (int)size) : 0);
}

void set_number(TF_Tensor *tensor, int64_t index, number value) {
    const TF_DataType dtype = TF_TensorType(tensor);
    const size_t size = TF_DataTypeSize(dtype);
    void *element = (char *)TF_TensorData(tensor) + (size_t)index * size;
    const long double real = creall(value);
    switch (dtype) {
    case TF_FLOAT: *(float *)element = (float)real; return;
    case TF_DOUBLE: *(double *)element = (double)real; return;
    case TF_COMPLEX64: *(float complex *)element = (float complex)value; return;
    case TF_COMPLEX128: *(double complex *)element = (double complex)value; return;
    case TF_HALF:
    case TF_BFLOAT16: *(uint16_t *)element = encode_short_float(real, dtypes[dtype].fraction_bits); return;
    case TF_BOOL: *(bool *)element = real != 0; return;
    default: break;
    }
    const uint64_t bits = real < 0 ? (uint64_t)(int64_t)real : (uint64_t)real;
    memcpy(element, &bits, size);
}
