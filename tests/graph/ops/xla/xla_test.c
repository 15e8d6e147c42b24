/* The XLA ops that take no function. */
#include "tests/support/op_cases.h"

#define ROWS " dimension_numbers='\\x08\\x01\\x10\\x00\\x18\\x00\\x20\\x01' indices_are_sorted=false"
#define PRODUCT " precision_config='' preferred_element_type="
/* NWC, WIO and NWC. */
#define LINE                                                                                                 \
    " dimension_numbers='\\x18\\x01\\x20\\x02\\x30\\x00\\x40\\x02\\x50\\x02\\x58\\x01\\x60\\x01'" PRODUCT    \
    "float"

static const op_case cases[] = {
    {"XlaDynamicSlice(int32[3,3] iota, int32[2] 1 1, int32[2] 2 1)", "int32[2,1] 4 7"},
    {"XlaDynamicSlice(int32[3,3] iota, int64[2] 9 -4, int64[2] 1 2)", "int32[1,2] 6 7"},
    {"XlaDynamicSlice(float[2] 1, int32[1] 0, int32[1] 0)", "float[0]"},
    {"XlaDynamicSlice(float[2] 1, int32[1] 0, int32[1] 3)", REFUSED},
    {"XlaDynamicSlice(float[2] 1, int32[2] 0, int32[1] 1)", REFUSED},
    {"XlaDynamicUpdateSlice(int32[2,3] 0, int32[1,2] 7 8, int32[2] 1 5)", "int32[2,3] 0 0 0 0 7 8"},
    {"x = Neg(int32[2] 1 2)\n y = XlaDynamicUpdateSlice(x, int32[1] 7, int32[1] 0)\n AddV2(x, y)",
     "int32[2] 6 -4"},
    {"XlaDynamicUpdateSlice(int32[2] 0, int32[3] 1, int32[1] 0)", REFUSED},
    {"XlaPad(int32[3] 1 2 3, int32[] 9, int32[1] 1, int32[1] 2, int32[1] 1)", "int32[8] 9 1 9 2 9 3 9 9"},
    {"XlaPad(int32[4] 1 2 3 4, int32[] 9, int32[1] -1, int32[1] -2, int32[1] 1)", "int32[4] 9 2 9 3"},
    {"XlaPad(int32[2] 1, int32[] 9, int32[1] -3, int32[1] 0, int32[1] 0)", REFUSED},

    {"XlaGather(int32[3,2] iota, int32[3,1] 2 -1 7, int32[2] 1 2)" ROWS, "int32[3,2] 4 5 0 1 4 5"},
    /* Columns, with the window's axis first. */
    {"XlaGather(int32[2,3] iota, int32[2] 2 0, int32[2] 2 1) indices_are_sorted=false "
     "dimension_numbers='\\x08\\x00\\x10\\x01\\x18\\x01\\x20\\x01'",
     "int32[2,2] 2 0 5 3"},
    /* One element of each row, which is a batch axis. */
    {"XlaGather(int32[2,3] iota, int32[2] 2 0, int32[2] 1 1) indices_are_sorted=false "
     "dimension_numbers='\\x10\\x01\\x18\\x01\\x20\\x01\\x28\\x00\\x30\\x00'",
     "int32[2] 2 3"},
    {"XlaGather(int32[3,2] iota, int32[1,1] 0, int32[2] 1 3)" ROWS, REFUSED},
    {"XlaGather(int32[3,2] iota, int32[1,2] 0, int32[2] 1 2)" ROWS, REFUSED},

    {"XlaDotV2(int8[2,2] 100 100 1 2, int8[2] 100 3) dimension_numbers='\\x08\\x01\\x10\\x00'" PRODUCT
     "int32",
     "int32[2] 10300 106"},
    {"XlaDotV2(float[2,2] 1 2 3 4, float[2,2] 1 10 100 1000) "
     "dimension_numbers='\\x08\\x00\\x10\\x01\\x18\\x01\\x20\\x00'" PRODUCT "float",
     "float[2] 31 4200"},
    {"XlaDotV2(float[2] 1, float[3] 1) dimension_numbers='\\x08\\x00\\x10\\x00'" PRODUCT "float", REFUSED},
    {"XlaEinsum(float[1,2] 1 2, float[2,1] 3 4) equation='ab,bc->ac'", "float[1,1] 11"},
    {"XlaConvV2(float[1,3,1] 1 2 3, float[2,1,1] 1 10, int32[1] 1, int32[1,2] 1 0, int32[1] 2, int32[1] 1, "
     "int32[] 1)" LINE,
     "float[1,5,1] 10 1 20 2 30"},
    {"XlaConvV2(float[1,3,2] iota, float[2,1,2] 1 1 10 100, int32[1] 1, int32[1,2] 0, int32[1] 1, int32[1] "
     "2, int32[] 2)" LINE,
     "float[1,1,2] 40 501"},
    {"XlaConvV2(float[2,1,1] 2 3, float[1,1,2] 1 10, int32[1] 1, int32[1,2] 0, int32[1] 1, int32[1] 1, "
     "int32[] 1)" LINE " batch_group_count=2",
     "float[1,1,2] 2 30"},
    {"XlaConvV2(float[1,3,2] 1, float[1,1,1] 1, int32[1] 1, int32[1,2] 0, int32[1] 1, int32[1] 1, int32[] "
     "1)" LINE,
     REFUSED, .differs = "its compiler fails with UNKNOWN"},

    {"XlaReducePrecision(float[5] 1.0625 1.1875 300 0.001 nan) exponent_bits=4 mantissa_bits=3",
     "float[5] 1 1.25 inf 0 nan"},
    {"XlaReducePrecision(float[] 1) exponent_bits=0 mantissa_bits=3", REFUSED},
    /* The published answers for a key and a counter of zero. */
    {"XlaRngBitGenerator(int32[] 2, uint64[2] 0, int32[1] 2) dtype=uint32",
     "uint64[2] 0 1; uint32[2] 1797259609 2579123966"},
    {"XlaRngBitGenerator(int32[] 1, uint64[3] 0, int32[1] 3) dtype=uint32",
     "uint64[3] 0 1 0; uint32[3] 1713891541 3781805453 3159862348"},
    {"XlaRngBitGenerator(int32[] 1, uint64[1] 0, int32[1] 3) dtype=uint32", REFUSED},
    {"XlaSharding(float[1] 3)", "float[1] 3"},
    {"XlaOptimizationBarrier({float[1] 3, int32[] 4})", "float[1] 3; int32[] 4"},
};
OP_TESTS(cases)
