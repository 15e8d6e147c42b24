/* A stack must give the very bits that its layers give one after another. */
#include "graph/math/stack.h"
#include "tests/graph/math/variants.h"

typedef struct {
    tr_stacked layers[TR_MOST_STACKED];
    int count;
    int64_t batch, height, width, channels; /* of the last result */
    float *owned[3 * TR_MOST_STACKED];
    tr_tensor *packed[TR_MOST_STACKED];
} stack;

typedef struct {
    int64_t size, stride, dilation, before, after;
} window;

static const window pointwise = {1, 1, 1, 0, 0};

static tr_window_axis axis(int64_t input, window by) {
    const int64_t output = (input + by.before + by.after - (by.size - 1) * by.dilation - 1) / by.stride + 1;
    return (tr_window_axis){input, output, by.size, by.stride, by.dilation, by.before, by.after};
}

static int64_t floats_in_image(const stack *self) {
    return self->batch * self->height * self->width * self->channels;
}

/* With no channels, a depthwise one. */
static void add_layer(stack *self, int64_t channels, window down, window across) {
    const tr_convolution conv = {self->batch,
                                 self->channels,
                                 channels ? channels : self->channels,
                                 channels ? 1 : self->channels,
                                 {TR_UNIT_AXIS, axis(self->height, down), axis(self->width, across)}};
    self->height = conv.axes[1].output;
    self->width = conv.axes[2].output;
    self->channels = conv.out_channels;
    const int index = self->count++;
    float **owned = self->owned + 3 * (ptrdiff_t)index;
    owned[0] = noise(tr_filter_depth(&conv) * conv.out_channels);
    owned[1] = noise(conv.out_channels);
    owned[2] = index % 2 ? NULL : noise(floats_in_image(self));
    tr_stacked *layer = &self->layers[index];
    *layer = (tr_stacked){conv, owned[0], TR_FILTER_PLAIN, {owned[1], owned[1], owned[2], true, -3, 6}};
    if (!channels) return;
    layer->form = TR_FILTER_PANELS;
    assert_ok(tr_pack_filter((tr_team){0}, &conv, owned[0], layer->form, &self->packed[index]));
    layer->filter = self->packed[index]->data;
}

/* Takes `x`. */
static float *one_by_one(const stack *self, float *x) {
    for (const tr_stacked *layer = self->layers; layer < self->layers + self->count; layer++) {
        const tr_convolution *conv = &layer->conv;
        float *y = noise(conv->batch * tr_output_pixels(conv) * conv->out_channels);
        assert_ok(tr_convolve_f32((tr_team){0}, conv, x, layer->filter, layer->form, y, &layer->finish));
        free(x);
        x = y;
    }
    return x;
}

static void check_and_free(stack *self) {
    const tr_convolution *first = &self->layers[0].conv;
    float *x = noise(first->batch * tr_input_pixels(first) * first->in_channels);
    const tr_team teams[] = {{0}, {crowd().crew, 2}};
    float *got[TR_COUNT(teams)];
    for (size_t i = 0; i < TR_COUNT(teams); i++) {
        got[i] = noise(floats_in_image(self));
        assert_ok(tr_convolve_stack(teams[i], self->layers, self->count, x, got[i]));
    }
    float *want = one_by_one(self, x);
    for (size_t i = 0; i < TR_COUNT(teams); i++) {
        assert_memory_equal(got[i], want, (size_t)floats_in_image(self) * sizeof(float));
        free(got[i]);
    }
    free(want);
    for (int i = 0; i < 3 * self->count; i++) free(self->owned[i]);
    for (int i = 0; i < self->count; i++) tr_tensor_release(self->packed[i]);
}

static void every_window_between_two_products(void **state) {
    (void)state;
    /* The last two skip rows, and have windows that are all padding. */
    const window windows[] = {{3, 1, 1, 1, 1}, {3, 2, 1, 0, 1}, {5, 1, 1, 2, 2}, {3, 1, 2, 2, 2},
                              {2, 1, 3, 0, 5}, {1, 2, 1, 0, 0}, {2, 3, 1, 7, 6}};
    for (size_t i = 0; i < TR_COUNT(windows); i++) {
        stack self = {.batch = 1 + (int64_t)i % 2, .height = 47, .width = 41, .channels = 3};
        add_layer(&self, 43, pointwise, pointwise);
        add_layer(&self, 0, windows[i], windows[(i + i / 2) % TR_COUNT(windows)]);
        add_layer(&self, 5, pointwise, pointwise);
        check_and_free(&self);

        self = (stack){.batch = 2, .height = 71, .width = 40, .channels = 2};
        add_layer(&self, 50, windows[i], windows[i]);
        add_layer(&self, 0, windows[0], windows[0]);
        check_and_free(&self);
    }
}

static void a_long_stack_runs_in_several_streams(void **state) {
    (void)state;
    const window same = {3, 1, 1, 1, 1}, halving = {3, 2, 1, 0, 1};
    stack self = {.batch = 1, .height = 90, .width = 36, .channels = 24};
    add_layer(&self, 0, same, same);
    add_layer(&self, 0, same, same);
    add_layer(&self, 4, pointwise, pointwise);
    add_layer(&self, 32, pointwise, pointwise);
    add_layer(&self, 0, halving, same);
    add_layer(&self, 8, same, halving);
    add_layer(&self, 96, pointwise, pointwise);
    add_layer(&self, 7, halving, halving);
    check_and_free(&self);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_window_between_two_products),
                                       cmocka_unit_test(a_long_stack_runs_in_several_streams)};
    return run_on_every_variant(tests, TR_COUNT(tests));
}
