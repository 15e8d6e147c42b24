#include "cli/values/numbers.h"

#include "base/convert.h"
#include "base/number.h"
#include "cli/values/decimal.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

_Static_assert(LDBL_MANT_DIG >= 64, "a long double must hold any 64-bit integer");

static bool is_inexact(tr_dtype dtype) {
    return tr_kind_of(dtype) == TR_KIND_FLOAT || tr_kind_of(dtype) == TR_KIND_COMPLEX;
}

long double tr_number_at(const tr_tensor *tensor, int64_t index) {
    if (is_inexact(tensor->dtype)) return tr_double_at(tensor, index);
    const int64_t bits = tr_int_at(tensor, index);
    return tensor->dtype == TR_UINT64 ? (long double)(uint64_t)bits : (long double)bits;
}

/* Stores what it can, and then checks that it reads back. */
tr_status *tr_set_number(long double value, tr_tensor *tensor, int64_t index) {
    const tr_dtype dtype = tensor->dtype;
    if (is_inexact(dtype)) {
        tr_convert(dtype, tr_tensor_at(tensor, index), TR_DOUBLE, &(double){(double)value}, 1);
        if (!isfinite(value) || isfinite(tr_double_at(tensor, index))) return NULL;
    } else if (value != truncl(value)) {
        return tr_invalid("%Lg is not a whole number, as %s needs", value, tr_dtype_name(dtype));
    } else if (value >= INT64_MIN && value <= UINT64_MAX) {
        const int64_t bits = value < 0 ? (int64_t)value : (int64_t)(uint64_t)value;
        tr_convert(dtype, tr_tensor_at(tensor, index), TR_INT64, &bits, 1);
        if (tr_number_at(tensor, index) == value) return NULL;
    }
    return tr_invalid("%.17Lg is out of the range of %s", value, tr_dtype_name(dtype));
}

bool tr_read_number(const char *text, long double *out) {
    const bool is_true = strcasecmp(text, "true") == 0;
    *out = is_true;
    if (is_true || strcasecmp(text, "false") == 0) return true;
    char *end;
    errno = 0;
    *out = strtold_l(text, &end, tr_plain_locale());
    if (errno == ERANGE && isinf(*out)) *out = copysignl(LDBL_MAX, *out);
    return end > text && !*end && !strpbrk(text, "xX");
}

tr_status *tr_convert_exactly(const tr_tensor *tensor, tr_dtype dtype, tr_tensor **out) {
    const bool from_complex = tr_kind_of(tensor->dtype) == TR_KIND_COMPLEX;
    if (tensor->dtype == dtype || (from_complex && tr_kind_of(dtype) == TR_KIND_COMPLEX))
        return tr_tensor_cast(tensor, dtype, out);
    if (from_complex || !tr_dtype_is_plain(tensor->dtype) || !tr_dtype_is_plain(dtype))
        return tr_invalid("it holds %s, not %s", tr_dtype_name(tensor->dtype), tr_dtype_name(dtype));
    TR_TRY(tr_tensor_new(dtype, &tensor->shape, out));
    for (int64_t i = 0; i < tensor->count; i++) {
        tr_status *err = tr_set_number(tr_number_at(tensor, i), *out, i);
        if (!err) continue;
        tr_tensors_release(out, 1);
        return tr_status_wrap(err, "at %s", tr_place_text(&tensor->shape, i).text);
    }
    return NULL;
}

tr_dtype tr_part_type(tr_dtype dtype) {
    return dtype == TR_COMPLEX64 ? TR_FLOAT : dtype == TR_COMPLEX128 ? TR_DOUBLE : dtype;
}

/* Narrower floats are written as float32, which holds them exactly. The command never sets a locale. */
void tr_put_number(tr_text *text, const tr_tensor *tensor, int64_t index) {
    if (!is_inexact(tensor->dtype)) {
        const uint64_t bits = (uint64_t)tr_int_at(tensor, index);
        const bool is_negative = tensor->dtype != TR_UINT64 && (int64_t)bits < 0;
        tr_put_integer(text, is_negative ? -bits : bits, is_negative);
        return;
    }
    const double value = tr_double_at(tensor, index);
    if (tensor->dtype != TR_DOUBLE) {
        tr_put_float(text, (float)value);
        return;
    }
    char digits[40];
    for (int precision = DBL_DIG; precision <= DBL_DECIMAL_DIG; precision++) {
        snprintf(digits, sizeof digits, "%.*g", precision, value);
        if (strtod(digits, NULL) == value) break;
    }
    tr_text_printf(text, "%s%s", digits, strpbrk(digits, ".e") ? "" : ".0");
}

tr_shape_words tr_place_text(const tr_shape *shape, int64_t index) {
    tr_shape place = *shape;
    for (int axis = shape->rank; axis-- > 0; index /= shape->dims[axis])
        place.dims[axis] = index % shape->dims[axis];
    return tr_shape_text(&place);
}
