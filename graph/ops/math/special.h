/* Special functions that libm lacks, in float64. Outside its domain each gives NaN. */
#pragma once

double tr_digamma(double x);
/* The x at which erfc is `value`. */
double tr_inverse_erfc(double value);
