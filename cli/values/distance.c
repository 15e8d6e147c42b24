#include "cli/values/distance.h"

#include <math.h>

bool tr_distance_between(const tr_tensor *got, const tr_tensor *wanted, tr_distance *out) {
    if (!tr_dtype_is_plain(got->dtype) || tr_kind_of(got->dtype) == TR_KIND_COMPLEX ||
        !tr_shape_equal(&got->shape, &wanted->shape))
        return false;
    double apart = 0, own = 0, other = 0, both = 0, equal = 0;
    for (int64_t i = 0; i < got->count; i++) {
        const double x = tr_double_at(got, i), y = tr_double_at(wanted, i);
        const bool is_same = x == y || (isnan(x) && isnan(y));
        equal += is_same;
        if (is_same && !isfinite(x)) continue;
        apart += (x - y) * (x - y);
        own += x * x;
        other += y * y;
        both += x * y;
    }
    *out = apart == 0
               ? (tr_distance){0, 1, 1}
               : (tr_distance){sqrt(apart / other), both / sqrt(own * other), equal / (double)got->count};
    return true;
}
