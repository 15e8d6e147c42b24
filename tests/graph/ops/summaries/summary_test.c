#include "tests/support/op_cases.h"

#define A_IS_1 "\\n\\x08\\n\\1a\\x15\\0\\0\\x80\\x3f"
#define B_IS_2 "\\n\\x08\\n\\1b\\x15\\0\\0\\0\\x40"
/* Float64 numbers. */
#define ZERO "\\0\\0\\0\\0\\0\\0\\0\\0"
#define TWO "\\0\\0\\0\\0\\0\\0\\0\\x40"
#define TRILLIONTH "\\x11\\xea\\x2d\\x81\\x99\\x97\\x71\\x3d"
#define GREATEST "\\xff\\xff\\xff\\xff\\xff\\xff\\xef\\x7f"

static const op_case cases[] = {
    {"ScalarSummary(string[2] 'a' 'b', int32[2] 1 2)", "string[] '" A_IS_1 B_IS_2 "'"},
    {"ScalarSummary(string[2] 'a' 'b', float[] 1)", REFUSED},
    {"HistogramSummary(string[] 'h', float[2] 0)",
     "string[] '\\n\\x42\\n\\1h\\x2a\\x3d\\x19" TWO "\\x32\\x18" ZERO TRILLIONTH GREATEST
     "\\x3a\\x18" ZERO TWO ZERO "'"},
    {"HistogramSummary(string[] 'h', float[] nan)", REFUSED},
    {"MergeSummary({string[2] '" A_IS_1 "' '', string[] '" B_IS_2 "'})", "string[] '" A_IS_1 B_IS_2 "'"},
    {"MergeSummary({string[2] '" A_IS_1 "'})", REFUSED},
    {"MergeSummary({string[] 'junk'})", REFUSED},
};
OP_TESTS(cases)
