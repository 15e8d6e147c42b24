/* Every float32 method against the float64 one, which the ops' tests check in turn. */
#include "graph/math/convolution.h"
#include "tests/graph/math/variants.h"

typedef struct {
    tr_convolution conv;
    int64_t counts[3];
    float *values[3];
} sample;

static tr_window_axis axis(int64_t input, int64_t size, int64_t stride, int64_t dilation, int64_t before,
                           int64_t after) {
    const int64_t output = (input + before + after - (size - 1) * dilation - 1) / stride + 1;
    return (tr_window_axis){input, output, size, stride, dilation, before, after};
}

static double *in_float64(const sample *self, tr_conv_role wanted) {
    double *tensors[3];
    for (int role = 0; role < 3; role++) {
        tensors[role] = tr_alloc_array((size_t)self->counts[role], sizeof(double));
        for (int64_t i = 0; i < self->counts[role]; i++) tensors[role][i] = self->values[role][i];
    }
    assert_null(tr_convolve_f64(crowd(), &self->conv, tensors, wanted));
    free(tensors[(wanted + 1) % 3]);
    free(tensors[(wanted + 2) % 3]);
    return tensors[wanted];
}

/* The output is finished with a scale, a bias, an addend and a lower bound. */
static float *in_float32(tr_team team, const sample *self, tr_conv_role wanted, tr_filter_form form) {
    const float *x = self->values[TR_CONV_INPUT], *filter = self->values[TR_CONV_FILTER],
                *y = self->values[TR_CONV_OUTPUT];
    float *result = noise(self->counts[wanted]);
    if (wanted == TR_CONV_INPUT) assert_ok(tr_input_gradient_f32(team, &self->conv, filter, y, result));
    if (wanted == TR_CONV_FILTER) assert_ok(tr_filter_gradient_f32(team, &self->conv, x, y, result));
    if (wanted != TR_CONV_OUTPUT) return result;
    tr_tensor *packed = NULL;
    if (form != TR_FILTER_PLAIN) assert_ok(tr_pack_filter(team, &self->conv, filter, form, &packed));
    const tr_finish finish = {
        .scale = filter, .bias = filter, .addend = y, .clamps = true, .low = -4, .high = INFINITY};
    assert_ok(tr_convolve_f32(team, &self->conv, x, packed ? packed->data : filter, form, result, &finish));
    tr_tensor_release(packed);
    return result;
}

/* In every form that suits it. */
static void check(tr_convolution conv) {
    sample self = {conv,
                   {conv.batch * tr_input_pixels(&conv) * conv.in_channels,
                    tr_tap_count(&conv) * conv.in_channels / conv.groups * conv.out_channels,
                    conv.batch * tr_output_pixels(&conv) * conv.out_channels}};
    for (int role = 0; role < 3; role++) self.values[role] = noise(self.counts[role]);
    for (tr_conv_role wanted = 0; wanted < 3; wanted++) {
        const int64_t count = self.counts[wanted];
        double *want = in_float64(&self, wanted), largest = 1;
        for (int64_t i = 0; i < count; i++) {
            if (wanted == TR_CONV_OUTPUT)
                want[i] = fmax((want[i] + 1) * self.values[TR_CONV_FILTER][i % conv.out_channels] +
                                   self.values[wanted][i],
                               -4);
            largest = fmax(largest, fabs(want[i]));
        }
        for (tr_filter_form form = 0; form < (wanted == TR_CONV_OUTPUT ? TR_FILTER_FORMS : 1); form++) {
            if (!tr_form_suits(&conv, form)) continue;
            float *alone = in_float32((tr_team){0}, &self, wanted, form),
                  *shared = in_float32(crowd(), &self, wanted, form);
            for (int64_t i = 0; i < count; i++) assert_near(alone[i], want[i], 6e-6 * largest, i);
            assert_memory_equal(alone, shared, (size_t)count * sizeof(float));
            free(alone);
            free(shared);
        }
        free(want);
    }
    for (int role = 0; role < 3; role++) free(self.values[role]);
}

static void every_pair_of_axes(void **state) {
    (void)state;
    const tr_window_axis axes[] = {axis(5, 1, 1, 1, 0, 0),  axis(7, 1, 2, 1, 0, 0), axis(11, 3, 1, 1, 1, 1),
                                   axis(12, 3, 2, 1, 0, 1), axis(6, 2, 1, 3, 5, 4), axis(3, 3, 1, 40, 40, 40),
                                   axis(9, 2, 5, 1, 3, 0),  axis(4, 4, 1, 1, 0, 0)};
    static const int channels[][3] = {{1, 5, 1}, {9, 3, 1}, {8, 6, 2}, {3, 6, 3}, {3, 3, 3}, {75, 75, 75}};
    for (size_t i = 0; i < TR_COUNT(axes) * TR_COUNT(axes); i++) {
        for (size_t c = i % 2; c < TR_COUNT(channels); c += 2) {
            const tr_window_axis depth = i % 9 == 4 ? axes[i % 5] : TR_UNIT_AXIS;
            check((tr_convolution){2,
                                   channels[c][0],
                                   channels[c][1],
                                   channels[c][2],
                                   {depth, axes[i % 8], axes[(i + i / 8) % 8]}});
        }
    }
}

static void long_sums_are_cut_into_blocks(void **state) {
    (void)state;
    check((tr_convolution){1, 190, 7, 1, {TR_UNIT_AXIS, axis(5, 4, 1, 1, 1, 1), axis(5, 3, 2, 1, 1, 1)}});
    check((tr_convolution){3, 2, 5, 1, {TR_UNIT_AXIS, axis(30, 3, 1, 1, 1, 1), axis(30, 3, 1, 1, 1, 1)}});
}

static void few_channels_on_long_rows(void **state) {
    (void)state;
    for (int channels = 1; channels <= 12; channels += channels < 3 ? 1 : 9) {
        check((tr_convolution){2,
                               channels,
                               channels,
                               channels,
                               {TR_UNIT_AXIS, axis(6, 5, 1, 1, 2, 2), axis(101, 5, 1, 1, 2, 2)}});
        check((tr_convolution){1,
                               channels,
                               channels,
                               channels,
                               {TR_UNIT_AXIS, axis(7, 2, 2, 1, 3, 0), axis(99, 3, 1, 16, 0, 1)}});
    }
}

static void windows_of_whole_strides(void **state) {
    (void)state;
    for (int before = 0; before < 4; before++) {
        check((tr_convolution){
            2,
            5,
            7,
            1,
            {TR_UNIT_AXIS, axis(15, 4, 2, 1, before, 1), axis(26 + before, 6, 3, 1, 5 - before, before)}});
        check((tr_convolution){
            1,
            3,
            2,
            1,
            {axis(5, 4, 2, 1, before, 0), axis(4, 3, 1, 1, 1, 1), axis(7, 2, 2, 1, before / 2, 0)}});
    }
    check((tr_convolution){2, 11, 7, 1, {TR_UNIT_AXIS, axis(16, 2, 2, 1, 0, 0), axis(21, 3, 3, 1, 0, 0)}});
    check((tr_convolution){
        2, 3, 5, 1, {axis(4, 2, 2, 1, 0, 0), axis(9, 3, 3, 1, 0, 0), axis(20, 2, 2, 1, 0, 0)}});
}

static void depthwise_rows(void **state) {
    (void)state;
    for (int width = 9; width < 24; width++)
        for (int size = 3; size <= 5; size += 2)
            check((tr_convolution){
                1,
                89,
                89,
                89,
                {TR_UNIT_AXIS, axis(3, size, 1, 1, 1, 2), axis(width, size, 1 + width % 3 / 2, 1, 1, 1)}});
}

static void wide_depthwise_windows(void **state) {
    (void)state;
    for (int size = 5; size <= 15; size++)
        for (int stride = 1; stride <= 2; stride++)
            check((tr_convolution){1,
                                   35,
                                   35,
                                   35,
                                   {TR_UNIT_AXIS, axis(3, 2, 1, 1, 1, 2),
                                    axis(size % 2 ? 37 : 4, size, stride, 1, size / 2, size - 2)}});
}

static void narrow_groups(void **state) {
    (void)state;
    const tr_window_axis axes[] = {axis(17, 3, 1, 1, 1, 1), axis(12, 3, 2, 1, 0, 1), axis(6, 2, 1, 3, 5, 4),
                                   axis(9, 1, 1, 1, 0, 0)};
    for (size_t i = 0; i < TR_COUNT(axes) * TR_COUNT(axes); i++) {
        tr_convolution conv = {2, 48, 48, 12, {TR_UNIT_AXIS, axes[i % 4], axes[i / 4]}};
        assert_int_equal(tr_best_filter_form(&conv, true), TR_FILTER_CROSSED);
        check(conv);
        conv.groups = 6;
        check(conv);
    }
}

static void winograd_tiles(void **state) {
    (void)state;
    const tr_convolution large = {
        5, 32, 35, 1, {TR_UNIT_AXIS, axis(27, 3, 1, 1, 1, 1), axis(26, 3, 1, 1, 1, 1)}};
    assert_true(tr_best_filter_form(&large, true) >= TR_FILTER_WINOGRAD);
    check(large);
    check((tr_convolution){1, 17, 70, 1, {TR_UNIT_AXIS, axis(3, 3, 1, 1, 0, 0), axis(5, 3, 1, 1, 9, 2)}});
    check((tr_convolution){40, 64, 64, 1, {TR_UNIT_AXIS, axis(2, 3, 1, 1, 1, 1), axis(2, 3, 1, 1, 1, 1)}});
}

static void winograd_tiles_of_wide_and_dilated_filters(void **state) {
    (void)state;
    const tr_window_axis pairs[][2] = {{axis(15, 5, 1, 1, 2, 2), axis(18, 5, 1, 1, 0, 3)},
                                       {axis(24, 3, 1, 2, 2, 2), axis(23, 3, 1, 3, 3, 0)},
                                       {axis(16, 5, 1, 2, 4, 4), axis(14, 5, 1, 1, 1, 2)}};
    for (size_t i = 0; i < TR_COUNT(pairs); i++) {
        const tr_convolution conv = {3, 48, 51, 1, {TR_UNIT_AXIS, pairs[i][0], pairs[i][1]}};
        assert_true(tr_best_filter_form(&conv, false) >= TR_FILTER_WINOGRAD);
        check(conv);
    }
}

static void winograd_chunks_of_long_filters_along_any_axes(void **state) {
    (void)state;
    const tr_window_axis axes[][3] = {
        {TR_UNIT_AXIS, TR_UNIT_AXIS, axis(150, 9, 1, 4, 16, 16)},
        {TR_UNIT_AXIS, axis(17, 7, 1, 1, 3, 3), axis(9, 1, 1, 1, 0, 0)},
        {axis(24, 5, 1, 1, 2, 2), axis(7, 2, 2, 1, 1, 0), axis(3, 1, 1, 1, 0, 0)},
        {axis(4, 3, 2, 1, 1, 1), axis(8, 3, 1, 1, 1, 1), axis(12, 3, 1, 1, 1, 1)},
        {TR_UNIT_AXIS, axis(15, 2, 1, 1, 1, 0), axis(14, 2, 1, 1, 0, 1)}};
    for (size_t i = 0; i < TR_COUNT(axes); i++) {
        const tr_convolution conv = {2, 72, 131, 1, {axes[i][0], axes[i][1], axes[i][2]}};
        assert_true(tr_best_filter_form(&conv, true) >= TR_FILTER_WINOGRAD);
        check(conv);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_pair_of_axes),
                                       cmocka_unit_test(long_sums_are_cut_into_blocks),
                                       cmocka_unit_test(depthwise_rows),
                                       cmocka_unit_test(wide_depthwise_windows),
                                       cmocka_unit_test(windows_of_whole_strides),
                                       cmocka_unit_test(few_channels_on_long_rows),
                                       cmocka_unit_test(narrow_groups),
                                       cmocka_unit_test(winograd_tiles),
                                       cmocka_unit_test(winograd_tiles_of_wide_and_dilated_filters),
                                       cmocka_unit_test(winograd_chunks_of_long_filters_along_any_axes)};
    return run_on_every_variant(tests, TR_COUNT(tests));
}
