#include "tests/support/op_cases.h"

/* Ranges in which a level is 1: of quint8 with zero at level 5, and of qint32. */
#define BYTES "float[] -5, float[] 250"
#define WORDS "float[] -2147483648, float[] 2147483648"
#define SAME_BYTES "; float[] -5; float[] 250"

static const op_case cases[] = {
    {"QuantizeV2(float[4] -9 0 1.5 999, " BYTES ") T=quint8", "quint8[4] 0 5 7 255" SAME_BYTES},
    {"QuantizeV2(float[3] -9 0 1.5, " BYTES ") T=qint8", "qint8[3] -128 -123 -122" SAME_BYTES},
    {"QuantizeV2(float[3] -1.5 0 999, " BYTES ") T=quint8 mode='MIN_FIRST'", "quint8[3] 3 5 255" SAME_BYTES},
    {"QuantizeV2(float[2,2] 2.5 5 -999 -3, float[2] -1 -254, float[2] 127 1) T=qint8 mode='SCALED' "
     "narrow_range=true round_mode='HALF_TO_EVEN' axis=1",
     "qint8[2,2] 2 2 -127 -2; float[2] -127 -254; float[2] 127 254"},
    {"QuantizeV2(float[] 0, float[] 0, float[] 0) T=quint16", "quint16[] 0; float[] 0; float[] 0.01"},
    {"QuantizeV2(float[] 999, " BYTES ") T=qint32 mode='MIN_FIRST'", "qint32[] 2147483520" SAME_BYTES},
    {"QuantizeV2(float[] 0, float[] 2, float[] 1) T=quint8", REFUSED},
    {"Dequantize(qint8[2] -128 127, " BYTES ")", "float[2] -5 250"},
    {"Dequantize(quint8[2] 5 7, float[] -5.25, float[] 249.75) mode='MIN_FIRST'", "float[2] 0 2"},
    {"Dequantize(quint8[2] 5 7, " BYTES ") dtype=bfloat16", "bfloat16[2] 0 2"},
    {"Dequantize(qint8[2,1] 3, float[2] -1 -256, float[2] 127 1) mode='SCALED' axis=0", "float[2,1] 3 6"},
    {"Dequantize(qint8[2] 3, float[3] 0, float[3] 1) axis=0", REFUSED},

    /* The range is one level wider than its levels, which puts each half a unit up. */
    {"RequantizationRange(qint32[3] 700 20 9000, " WORDS ")", "float[] 0; float[] 9000.5"},
    {"Requantize(qint32[4] -99 0 17 999, " WORDS ", " BYTES ") out_type=quint8",
     "quint8[4] 0 5 22 255" SAME_BYTES},
    {"Requantize(qint32[] 0, " WORDS ", float[] 1, float[] 2) out_type=quint8", REFUSED},
    {"QuantizedRelu(quint8[3] 0 5 9, " BYTES ")", "quint8[3] 5 5 9" SAME_BYTES},
    {"QuantizedRelu(quint8[] 0, float[2] 0, float[] 1)", REFUSED},
    {"QuantizedReshape(quint8[2,2] iota, int32[1] -1, " BYTES ")", "quint8[4] iota" SAME_BYTES},
    {"QuantizedReshape(quint8[2,2] iota, int32[1] 3, " BYTES ")", REFUSED},
    /* 1 2 -3 under the filter 10 -1. */
    {"QuantizedConv2D(quint8[1,1,3,1] 6 7 2, quint8[1,2,1,1] 15 4, " BYTES ", " BYTES
     ") strides=[1,1,1,1] padding='SAME'",
     "qint32[1,1,3,1] 8 23 -30; float[] -2147483648; float[] 2147483648"},
    {"QuantizedConv2D(quint8[1,1,1,2] 0, quint8[1,1,1,1] 0, " BYTES ", " BYTES
     ") strides=[1,1,1,1] padding='VALID'",
     REFUSED},

    {"FakeQuantWithMinMaxArgs(float[4] -1 0.1 0.13 99) min=-0.1 max=63.65", "float[4] 0 0 0.25 63.75"},
    {"FakeQuantWithMinMaxArgs(float[] 0) num_bits=17", REFUSED},
    {"FakeQuantWithMinMaxVars(float[3] -9 0.6 9, float[] -1, float[] 1) num_bits=2 narrow_range=true",
     "float[3] -1 1 1"},
    {"FakeQuantWithMinMaxVars(float[] 3, float[] 0, float[] 0)", "float[] 0"},
    {"FakeQuantWithMinMaxVarsPerChannel(float[2,2] 1.2 1.2 9 -9, float[2] 0 -2, float[2] 3 4) num_bits=2",
     "float[2,2] 1 2 3 -2"},
    {"FakeQuantWithMinMaxVarsPerChannel(float[2] 0, float[3] 0, float[3] 1)", REFUSED},
};
OP_TESTS(cases)
