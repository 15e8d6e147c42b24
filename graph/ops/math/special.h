/* Special functions that libm lacks, in float64. Outside its domain each gives NaN. */
#pragma once

double tr_digamma(double x);
/* The x at which erfc is `value`, and at which the standard normal distribution has reached `probability`. */
double tr_inverse_erfc(double value);
double tr_normal_quantile(double probability);
