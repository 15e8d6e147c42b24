#pragma once

#include "base/tensor.h"

/* A failure says how many elements differ, and shows the first. A number matches if it is within `tolerance`
 * times one more than the wanted one's magnitude, and NaN matches NaN. Numeric dtypes may differ. */
tr_status *tr_compare_tensors(const tr_tensor *got, const tr_tensor *wanted, double tolerance);
