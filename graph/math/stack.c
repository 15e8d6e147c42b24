#include "graph/math/stack.h"

#include "base/tuning.h"
#include "graph/math/convolution_methods.h"
#include "graph/math/isa.h"
#include "graph/math/scratch.h"

static const double most_repeated = 0.25; /* of a thread's rows, which its neighbours make too */

static int64_t window_span(const tr_window_axis *axis) {
    return (axis->size - 1) * axis->dilation + 1;
}

static int64_t floats_in_row(const tr_convolution *conv) {
    return conv->axes[2].output * conv->out_channels;
}

static int64_t floats_in_result(const tr_convolution *conv) {
    return conv->batch * tr_output_pixels(conv) * conv->out_channels;
}

/* How many rows of its input a layer needs at once. */
static int64_t ring_rows(const tr_convolution *conv) {
    return tr_min(window_span(&conv->axes[1]), conv->axes[1].input);
}

static int64_t floats_in_ring(const tr_convolution *conv) {
    return ring_rows(conv) * conv->axes[2].input * conv->in_channels;
}

/* ---- Layers that run row by row ---- */

typedef struct {
    tr_team team;
    const tr_stacked *layers;
    int count;
    const float *x;
    float *y;
} stream;

/* One thread's. The arrays are by the layer that reads the ring, so the first has none. */
typedef struct {
    const stream *stream;
    int64_t image;
    float *rings[TR_MOST_STACKED];
    int64_t next_rows[TR_MOST_STACKED]; /* none from here on has been made */
    tr_status *failure;
} progress;

/* The rows of the input that a window spans, as far as they exist. */
static tr_taps rows_under(const tr_window_axis *down, int64_t row) {
    const int64_t origin = row * down->stride - down->before;
    const int64_t begin = tr_min(tr_max(origin, 0), down->input);
    return (tr_taps){origin, begin, tr_max(begin, tr_min(origin + window_span(down), down->input))};
}

/* The window's rows must lie in order. */
static tr_status *multiply_row(const tr_stacked *layer, int64_t row, tr_row_ring x, float *y,
                               const tr_finish *finish) {
    tr_convolution strip = layer->conv;
    tr_window_axis *down = &strip.axes[1];
    const tr_taps rows = rows_under(down, row);
    strip.batch = down->output = 1;
    down->input = rows.end - rows.begin;
    down->before = rows.begin - rows.origin;
    const float *top = x.rows + rows.begin % x.count * strip.axes[2].input * strip.in_channels;
    return tr_convolve_f32((tr_team){0}, &strip, top, layer->filter, layer->form, y, finish);
}

static void make_row(progress *self, int index, int64_t row, float *y);

static tr_row_ring rows_for(progress *self, int index, int64_t row) {
    const tr_convolution *conv = &self->stream->layers[index].conv;
    if (index == 0)
        return (tr_row_ring){self->stream->x + self->image * tr_input_pixels(conv) * conv->in_channels,
                             conv->axes[1].input};
    const tr_taps wanted = rows_under(&conv->axes[1], row);
    const int64_t count = ring_rows(conv), line = conv->axes[2].input * conv->in_channels;
    for (int64_t next = tr_max(wanted.begin, self->next_rows[index]); next < wanted.end; next++)
        make_row(self, index - 1, next, self->rings[index] + next % count * line);
    self->next_rows[index] = wanted.end;
    return (tr_row_ring){self->rings[index], count};
}

static void make_row(progress *self, int index, int64_t row, float *y) {
    const tr_stacked *layer = &self->stream->layers[index];
    const tr_convolution *conv = &layer->conv;
    const tr_row_ring x = rows_for(self, index, row);
    const int64_t offset = (self->image * conv->axes[1].output + row) * floats_in_row(conv);
    const tr_finish finish = tr_finish_at(layer->finish, offset, 0);
    if (self->failure) return;
    if (layer->form == TR_FILTER_PLAIN)
        tr_depthwise_row(conv, row, x, layer->filter, y, &finish);
    else
        self->failure = multiply_row(layer, row, x, y, &finish);
}

/* Whole cache lines. */
static int64_t room_for_ring(const tr_stacked *layer) {
    return (floats_in_ring(&layer->conv) + 15) & -16;
}

static tr_status *make_last_rows(void *context, tr_piece piece) {
    const stream *whole = context;
    const tr_convolution *last = &whole->layers[whole->count - 1].conv;
    progress self = {whole};
    float *room = piece.scratch;
    for (int i = 1; i < whole->count; room += room_for_ring(&whole->layers[i++])) self.rings[i] = room;
    for (int64_t item = piece.begin, end = piece.end;
         item < end || item < (end = tr_extend_piece(whole->team, piece.loop, end)); item++) {
        const int64_t row = item % last->axes[1].output;
        self.image = item / last->axes[1].output;
        for (int i = 0; row == 0 && i < whole->count; i++) self.next_rows[i] = 0;
        make_row(&self, whole->count - 1, row, whole->y + item * floats_in_row(last));
    }
    return self.failure;
}

static tr_status *run_stream(stream self) {
    const tr_convolution *last = &self.layers[self.count - 1].conv;
    const int64_t rows = last->batch * last->axes[1].output;
    int64_t cycles = 0;
    for (const tr_stacked *layer = self.layers; layer < self.layers + self.count; layer++)
        cycles += floats_in_result(&layer->conv) / rows * (tr_filter_depth(&layer->conv) + 8) / 16;
    int64_t floats = 0;
    for (int i = 1; i < self.count; i++) floats += room_for_ring(&self.layers[i]);
    return tr_parallel_try(self.team, rows, cycles, floats * (int64_t)sizeof(float), make_last_rows, &self);
}

/* ---- Choosing which ---- */

/* Whether a row by itself comes out as it would in the whole, and about as fast. */
static bool gives_rows(const tr_stacked *layer) {
    const tr_convolution *conv = &layer->conv;
    if (conv->axes[0].input > 1 || conv->axes[0].output > 1 || conv->axes[2].output < TR_NARROWEST_STREAMED)
        return false;
    if (layer->form == TR_FILTER_PLAIN) return tr_is_depthwise(conv);
    const int64_t read = conv->axes[2].input * conv->in_channels;
    return layer->form == TR_FILTER_PANELS && tr_filter_depth(conv) <= TR_UNCUT_DEPTH &&
           ring_rows(conv) * read <= TR_MOST_STREAMED_BYTES;
}

static bool takes_rows(const tr_stacked *layer, const tr_convolution *before) {
    const tr_convolution *conv = &layer->conv;
    /* A layer may end with a reshape. */
    const bool same_image = conv->batch == before->batch && conv->axes[1].input == before->axes[1].output &&
                            conv->in_channels == before->out_channels;
    return same_image && gives_rows(layer) && (layer->form == TR_FILTER_PLAIN || conv->axes[1].size == 1);
}

static int64_t floats_in_filter(const tr_convolution *conv) {
    return tr_filter_depth(conv) * conv->out_channels;
}

/* How many layers, from the first, should run as one stream. */
static int stream_length(const tr_stacked *layers, int count, int threads) {
    if (!gives_rows(&layers[0])) return 1;
    int64_t floats = floats_in_filter(&layers[0].conv);
    double repeated = 0;
    for (int length = 1; length < count; length++) {
        const tr_convolution *before = &layers[length - 1].conv, *conv = &layers[length].conv;
        const tr_window_axis *down = &conv->axes[1];
        if (!takes_rows(&layers[length], before)) return length;
        floats += floats_in_filter(conv) + floats_in_ring(conv);
        repeated += (double)tr_max(ring_rows(conv) - down->stride, 0) * (threads - 1) /
                    (double)(conv->batch * down->input);
        if (floats_in_result(before) / threads <= TR_CACHED_IMAGE_BYTES / (int)sizeof(float) ||
            floats > TR_MOST_STREAMED_BYTES / (int)sizeof(float) || repeated > most_repeated ||
            conv->batch * down->output < 4 * (int64_t)threads)
            return length;
    }
    return count;
}

static tr_status *run_layers(tr_team team, const tr_stacked *layers, int count, const float *x, float *y) {
    if (count == 1)
        return tr_convolve_f32(team, &layers->conv, x, layers->filter, layers->form, y, &layers->finish);
    return run_stream((stream){team, layers, count, x, y});
}

static tr_status *run_streams(tr_team team, const tr_stacked *layers, int count, const float *x, float *y) {
    tr_tensor *input = NULL;
    tr_status *status = NULL;
    for (int done = 0, length; !status && done < count; done += length) {
        length = stream_length(layers + done, count - done, (int)tr_max(team.threads, 1));
        tr_tensor *output = NULL;
        if (done + length < count)
            status = tr_tensor_new(TR_FLOAT, &TR_SHAPE(floats_in_result(&layers[done + length - 1].conv)),
                                   &output);
        if (!status)
            status =
                run_layers(team, layers + done, length, input ? input->data : x, output ? output->data : y);
        tr_tensor_release(input);
        input = output;
    }
    tr_tensor_release(input);
    return status;
}

/* ---- A gate on the channels is applied to the filter, which is far smaller than the image ---- */

static void gate_filter(const tr_stacked *layer, const float *factors, float *gated) {
    const int64_t depth = layer->conv.in_channels, columns = tr_packed_count(1, layer->conv.out_channels);
    const float *weights = layer->filter;
    for (int64_t column = 0, width; column < columns; column += width) {
        width = tr_min(tr_isa_in_use->product->panel_width, columns - column);
        for (int64_t k = 0; k < depth; k++)
            for (int64_t j = 0; j < width; j++) *gated++ = *weights++ * factors[k];
    }
}

tr_status *tr_convolve_stack(tr_team team, const tr_stacked *layers, int count, const float *x, float *y) {
    if (!layers->channel_gate) return run_streams(team, layers, count, x, y);
    const tr_convolution *first = &layers->conv;
    tr_tensor *filter = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(tr_packed_count(first->in_channels, first->out_channels)),
                         &filter));
    tr_status *status = NULL;
    for (int64_t image = 0; !status && image < first->batch; image++) {
        tr_stacked own[TR_MOST_STACKED];
        for (int i = 0; i < count; i++) {
            own[i] = layers[i];
            own[i].conv.batch = 1;
            own[i].finish = tr_finish_at(own[i].finish, image * floats_in_result(&own[i].conv), 0);
        }
        gate_filter(layers, layers->channel_gate + image * first->in_channels, filter->data);
        own->filter = filter->data;
        status = run_streams(team, own, count, x + image * tr_input_pixels(first) * first->in_channels,
                             y + image * floats_in_result(&own[count - 1].conv));
    }
    tr_tensor_release(filter);
    return status;
}
