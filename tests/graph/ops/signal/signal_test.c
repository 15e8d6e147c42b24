#include "tests/support/check.h"
#include "tests/support/op_cases.h"
#include "tests/support/op_elements.h"

#include <complex.h>
#include <math.h>
#include <stdio.h>

/* Two channels at 8,000 samples a second, and then the size of the samples. */
#define WAV_HEAD                                                                                             \
    "RIFF\\x2c\\0\\0\\0WAVEfmt "                                                                             \
    "\\x10\\0\\0\\0\\1\\0\\2\\0\\x40\\x1f\\0\\0\\0\\x7d\\0\\0\\4\\0\\x10\\0data\\x08\\0\\0\\0"
#define WAV "string[] '" WAV_HEAD "\\0\\x40\\0\\x80\\0\\x20\\0\\0'"
#define THERE_AND_BACK(axes, input)                                                                          \
    .program = "x = FFT" axes "(" input ")\nIFFT" axes "(x)", .same_as = "Identity(" input ")"
#define REAL_THERE_AND_BACK(shape, length)                                                                   \
    .program = "x = RFFT(float[" shape "] noise, int32[1] " length ")\nIRFFT(x, int32[1] " length ")",       \
    .same_as = "Identity(float[" shape "] noise)"

static const op_case cases[] = {
    {"FFT(complex64[4] 1 2 3 4)", "complex64[4] 10 -2+2i -2 -2-2i"},
    {"FFT2D(complex64[2,2] 1 2 3 4)", "complex64[2,2] 10 -2 -4 0"},
    {"FFT3D(complex128[2,1,2] 1 2 3 4)", "complex128[2,1,2] 10 -2 -4 0"},
    {"FFT(complex64[2,0])", "complex64[2,0]"},
    {"FFT2D(complex64[4] 1)", REFUSED},
    {THERE_AND_BACK("", "complex128[3,34] noise")},
    {THERE_AND_BACK("2D", "complex64[2,6,5] noise")},
    {THERE_AND_BACK("3D", "complex64[3,17,4] noise")},
    {THERE_AND_BACK("2D", "complex128[4200,2] noise")},
    {REAL_THERE_AND_BACK("19,68", "68")},
    {REAL_THERE_AND_BACK("19,77", "77")},
    {REAL_THERE_AND_BACK("2,4096", "4096")},
    {REAL_THERE_AND_BACK("2,16411", "16411")},
    {REAL_THERE_AND_BACK("4125", "4125")},
    {"RFFT(float[5] 1 2 3 4 99, int32[1] 4)", "complex64[3] 10 -2+2i -2"},
    {"RFFT2D(double[3,2] 1 2 3 4 9 9, int32[2] 2 2) Tcomplex=complex128", "complex128[2,2] 10 -2 -4 0"},
    {"RFFT(float[3,4] 1 2 3 4 0 1 0 0 1 1 1 1, int32[1] 4)", "complex64[3,3] 10 -2+2i -2 1 0-1i -1 4 0 0"},
    {"RFFT(float[3] 1, int32[1] 4)", REFUSED},
    {"RFFT(float[3] 1, int32[1] -1)", REFUSED},
    {"IRFFT(complex64[3] 10+5i -2+2i -2+7i, int32[1] 4)", "float[4] 1 2 3 4"},
    {"IRFFT2D(complex64[2,2] 10 -2 -4 0, int32[2] 2 2)", "float[2,2] 1 2 3 4"},
    {"x = RFFT3D(float[2,3,4,5] noise, int32[3] 3 4 5)\nIRFFT3D(x, int32[3] 3 4 5)",
     .same_as = "Identity(float[2,3,4,5] noise)"},

    {"DecodeWav(" WAV ")", "float[2,2] 0.5 -1 0.25 0; int32[] 8000"},
    {"DecodeWav(" WAV ") desired_channels=3 desired_samples=3",
     "float[3,3] 0.5 -1 -1 0.25 0 0 0 0 0; int32[] 8000"},
    {"DecodeWav(string[] '" WAV_HEAD "\\0\\0')", REFUSED},
    {"DecodeWav(string[] 'not a sound at all')", REFUSED},
    /* The window is 0, 0.5, 1, 0.5. */
    {"AudioSpectrogram(float[6,1] 9 2 0 2 3 0) window_size=4 stride=2 magnitude_squared=true",
     "float[1,2,3] 4 0 4 16 10 4"},
    {"AudioSpectrogram(float[3,2] 0 0 4 0 0 8) window_size=3 stride=1", "float[2,1,3] 3 3 3 6 6 6"},
    {"AudioSpectrogram(float[3,1] 1) window_size=4 stride=1", "float[1,0,3]"},
    {"AudioSpectrogram(float[3] 1) window_size=2 stride=1", REFUSED},
    /* Silence: sqrt(2 * 8) * log(1e-12). */
    {"Mfcc(float[1,1,65] 0, int32[] 8000) filterbank_channel_count=8 dct_coefficient_count=2",
     "float[1,1,2] -110.52408 0"},
    /* TensorFlow's answer. */
    {"Mfcc(float[1,1,129] iota, int32[] 16000) filterbank_channel_count=8 dct_coefficient_count=4",
     "float[1,1,4] 12.799811 -2.5596845 -0.19595656 -0.32795003"},
    {"Mfcc(float[1,1,65] 0, int32[] 8000) filterbank_channel_count=4", REFUSED},
    {"EncodeWav(float[2,2] 0.5 -1 2 0.001, int32[] 8000)",
     "string[] "
     "'RI\\x46\\x46\\x2c\\x00\\x00\\x00W\\x41V\\x45\\x66mt\\x20\\x10\\x00\\x00\\x00\\x01\\x00\\x02\\x00\\x40"
     "\\x1f\\x00\\x00\\x00\\x7d\\x00\\x00\\x04\\x00\\x10\\x00\\x64\\x61t\\x61\\x08\\x00\\x00\\x00\\x00\\x40\\"
     "x00\\x80\\xff\\x7f\\x21\\x00'"},
    {"EncodeWav(float[2,2] 0, int32[] 0)", REFUSED},
};

static void check_against_the_definition(const char *program, int length) {
    TF_Tensor *both[2];
    assert_int_equal(run_op_program(program, both, 2), 2);
    for (int k = (int)TF_TensorElementCount(both[1]) - 1; k >= 0; k -= 1 + length / 64) {
        number sum = 0;
        for (int j = 0; j < length; j++)
            sum += get_number(both[0], j) * cexp(-2 * M_PI * (j * k % length) / length * I);
        assert_true(cabsl(sum - get_number(both[1], k)) < 1e-11);
    }
    TF_DeleteTensor(both[0]);
    TF_DeleteTensor(both[1]);
}

static void check_complex_and_real(int length) {
    char program[128];
    snprintf(program, sizeof program, "x = Identity(complex128[%d] noise)\ny = FFT(x)\nIdentityN({x, y})",
             length);
    check_against_the_definition(program, length);
    snprintf(
        program, sizeof program,
        "x = Identity(double[%d] noise)\ny = RFFT(x, int32[1] %d) Tcomplex=complex128\nIdentityN({x, y})",
        length, length);
    check_against_the_definition(program, length);
}

static void any_length_is_transformed(void **state) {
    (void)state;
    for (int length = 1; length <= 60; length++) check_complex_and_real(length);
    static const int longer[] = {400, 1001, 1009, 2 * 1009, 2048, 4 * 1031, 4500, 16411};
    for (size_t i = 0; i < sizeof longer / sizeof *longer; i++) check_complex_and_real(longer[i]);
}

int main(void) {
    const struct CMUnitTest properties[] = {cmocka_unit_test(any_length_is_transformed)};
    return run_op_cases(__FILE__, cases, sizeof cases / sizeof cases[0]) +
           cmocka_run_group_tests(properties, NULL, NULL);
}
