#include "cli/values/compare.h"

#include "base/convert.h"
#include "cli/values/json.h"
#include "cli/values/numbers.h"

#include <inttypes.h>
#include <math.h>

static double imaginary_at(const tr_tensor *tensor, int64_t index) {
    double parts[2] = {0};
    if (tr_kind_of(tensor->dtype) == TR_KIND_COMPLEX)
        tr_convert(TR_COMPLEX128, parts, tensor->dtype, tr_tensor_at(tensor, index), 1);
    return parts[1];
}

static bool is_near(long double got, long double wanted, long double allowance) {
    if (isnan(wanted)) return isnan(got);
    return got == wanted || (isfinite(allowance) && fabsl(got - wanted) <= allowance);
}

static bool element_matches(const tr_tensor *got, const tr_tensor *wanted, int64_t index, double tolerance) {
    if (got->dtype == TR_STRING) return tr_bytes_equal(tr_string_at(got, index), tr_string_at(wanted, index));
    const long double real = tr_number_at(wanted, index), imaginary = imaginary_at(wanted, index);
    const long double allowance = tolerance * (1 + hypotl(real, imaginary));
    return is_near(tr_number_at(got, index), real, allowance) &&
           is_near(imaginary_at(got, index), imaginary, allowance);
}

static tr_status *put_element(tr_text *text, const tr_tensor *tensor, int64_t index) {
    tr_tensor *element;
    TR_TRY(tr_tensor_view(tensor, index, &TR_SCALAR, &element));
    tr_status *err = tr_put_values(text, element, TR_VALUES_FOR_PEOPLE);
    tr_tensor_release(element);
    return err;
}

tr_status *tr_compare_tensors(const tr_tensor *got, const tr_tensor *wanted, double tolerance) {
    const bool comparable =
        got->dtype == wanted->dtype || (tr_dtype_is_plain(got->dtype) && tr_dtype_is_plain(wanted->dtype));
    if (!comparable || !tr_shape_equal(&got->shape, &wanted->shape))
        return tr_error(TR_FAILED_PRECONDITION, "it is %s%s, not %s%s", tr_dtype_name(got->dtype),
                        tr_shape_text(&got->shape).text, tr_dtype_name(wanted->dtype),
                        tr_shape_text(&wanted->shape).text);
    int64_t differing = 0, first = 0;
    for (int64_t i = 0; i < got->count; i++)
        if (!element_matches(got, wanted, i, tolerance) && differing++ == 0) first = i;
    if (differing == 0) return NULL;

    tr_text values = {0};
    tr_status *err = put_element(&values, got, first);
    tr_text_printf(&values, ", not ");
    if (!err) err = put_element(&values, wanted, first);
    if (!err)
        err = tr_error(TR_FAILED_PRECONDITION,
                       "%" PRId64 " of %" PRId64 " values differ; the first, at %s, is %s", differing,
                       got->count, tr_place_text(&got->shape, first).text, values.data);
    tr_text_free(&values);
    return err;
}
