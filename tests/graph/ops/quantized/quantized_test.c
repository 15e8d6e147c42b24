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
    {"QuantizeAndDequantizeV2(float[4] -1 -0.3 0.5 0.8, float[] 0, float[] 0) num_bits=4",
     "float[4] -1 -0.25 0.5 0.75"},
    {"QuantizeAndDequantize(float[3] -1 0.3 2) range_given=true input_max=1.0 signed_input=false num_bits=2",
     "float[3] 0 0.33333334 1", .differs = "it has retired the op"},
    {"QuantizeAndDequantizeV3(double[2,2] -1 0.3 0.5 9, double[2] -1 -2, double[2] 1 4, int32[] 3) axis=1 "
     "narrow_range=true",
     "double[2,2] -1 0 0.66666666667 4"},
    {"QuantizeAndDequantizeV4(float[2,2] -0.5 0.5 2.5 0, float[] -128, float[] 127) range_given=true "
     "round_mode='HALF_UP'",
     "float[2,2] 0 1 3 0"},
    {"QuantizeAndDequantizeV4(float[2,2] 0 0 2.5 1, float[2] 0, float[2] 0) axis=0",
     "float[2,2] 0 0 2.5 1.003937"},
    {"QuantizeAndDequantizeV4(float[1] 0, float[] 1, float[] 0) range_given=true", REFUSED},
    {"QuantizeAndDequantizeV4Grad(float[3] 1 2 3, float[3] -2 0 2, float[] -1, float[] 1)",
     "float[3] 0 2 0; float[] 0; float[] 0"},
    {"QuantizeAndDequantizeV4Grad(float[2,2] 1 2 3 4, float[2,2] -2 0 0 2, float[2] -1 -1, float[2] 1 1) "
     "axis=0",
     "float[2,2] 0 2 3 0; float[2] 0 0; float[2] 0 0"},
    {"FakeQuantWithMinMaxArgsGradient(float[3] 1 2 3, float[3] -7 0 7)", "float[3] 0 2 0"},
    {"FakeQuantWithMinMaxVarsGradient(float[4] 1 2 3 4, float[4] -7 0 7 8, float[] -1, float[] 2)",
     "float[4] 0 2 0 0; float[] 1; float[] 7"},
    {"FakeQuantWithMinMaxVarsPerChannelGradient(float[2,2] 1 2 3 4, float[2,2] -7 9 7 8, float[2] -1 0, "
     "float[2] 2 0)",
     "float[2,2] 0 2 0 4; float[2] 1 0; float[2] 3 0"},
    {"QuantizeDownAndShrinkRange(qint32[3] -1000000 0 9000000, float[] -256, float[] 256) out_type=quint8",
     "quint8[3] 0 25 255; float[] -0.1192092; float[] 1.072884"},
    {"QuantizedRelu6(quint8[3] 0 100 255, float[] -4, float[] 12)",
     "quint8[3] 64 100 160; float[] -4; float[] 12"},
    {"QuantizedAvgPool(quint8[1,2,3,1] 1 2 4 8 16 33, float[] 0, float[] 1) ksize=[1,2,2,1] "
     "strides=[1,1,2,1] padding='SAME'",
     "quint8[1,2,2,1] 6 18 12 33; float[] 0; float[] 1"},
    {"QuantizedMaxPool(quint8[1,2,3,1] 1 2 4 8 16 33, float[] 0, float[] 1) ksize=[1,2,2,1] "
     "strides=[1,2,2,1] padding='VALID'",
     "quint8[1,1,1,1] 16; float[] 0; float[] 1"},
    {"QuantizedResizeBilinear(quint8[1,1,3,1] 0 100 254, int32[2] 1 6, float[] 0, float[] 1)",
     "quint8[1,1,6,1] 0 50 100 177 254 254; float[] 0; float[] 1"},
    {"QuantizedConcat(int32[] 1, {quint8[2,1] 9 200, quint8[2,2] 0 50 100 255}, {float[] -1, float[] 0}, "
     "{float[] 3, float[] 9})",
     "quint8[2,3] 4 26 71 80 116 255; float[] -1; float[] 9"},
    {"QuantizedMatMul(quint8[2,2] 1 200 30 4, quint8[1,2] 255 7, float[] -1, float[] 3, float[] -2, float[] "
     "5) transpose_b=true",
     "qint32[2,1] -20442 -2228; float[] -924714.3; float[] 924714.3"},
    {"QuantizedMul(quint8[2,2] 1 200 30 4, quint8[2] 255 7, float[] -1, float[] 3, float[] -2, float[] 5)",
     "qint32[2,2] -11466 -8976 -6188 3960; float[] -924714.3; float[] 924714.3"},
    {"QuantizedAdd(quint8[2,2] 1 200 30 4, quint8[2] 255 7, float[] -1, float[] 3, float[] -2, float[] 5)",
     "qint32[2,2] 105162 8391 117081 -72165; float[] -81920; float[] 81920"},
    {"QuantizedBiasAdd(quint8[2,2] 1 200 30 4, quint8[2] 255 7, float[] -1, float[] 3, float[] -2, float[] "
     "5) out_type=qint32",
     "qint32[2,2] 13133 1054 14623 -9021; float[] -655360; float[] 655360"},
};
OP_TESTS(cases)
