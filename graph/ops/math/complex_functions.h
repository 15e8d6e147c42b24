/* The commonest functions of complex numbers, from vector loops over their parts. */
#pragma once

#include "graph/ops/math/loops.h"

tr_unary_fn tr_exp_c64, tr_exp_c128, tr_log_c64, tr_log_c128, tr_sqrt_c64, tr_sqrt_c128;
