#include "graph/ops/conv/window.h"

#include <inttypes.h>
#include <string.h>

/* Far beyond any tensor, and small enough that sums of a few cannot overflow. */
#define LONGEST_SPAN (INT64_C(1) << 60)

static tr_status *check_steps(const tr_window *window, const char *what, const int64_t *steps,
                              int64_t count) {
    if (count != window->rank + 2)
        return tr_invalid("%s must have %d entries, but has %" PRId64, what, window->rank + 2, count);
    for (int i = 0; i < count; i++)
        if (steps[i] < 1 || steps[i] > INT32_MAX)
            return tr_invalid("%s must be positive 32-bit numbers, but one is %" PRId64, what, steps[i]);
    return NULL;
}

tr_status *tr_window_set_strides(tr_window *window, const int64_t *strides, int64_t count) {
    TR_TRY(check_steps(window, "strides", strides, count));
    window->batch_stride = strides[0];
    window->channel_stride = strides[tr_channel_axis(window)];
    for (int i = 0; i < window->rank; i++) window->axes[i].stride = strides[tr_spatial_axis(window, i)];
    return NULL;
}

static tr_status *read_dilations(const tr_node *node, tr_window *window) {
    const char *name = tr_attrs_find(node->attrs, "rates") ? "rates" : "dilations";
    const tr_attr *dilations = tr_attr_list(node, name, TR_ATTR_INT);
    if (dilations->count == 0) return NULL;
    TR_TRY(check_steps(window, name, dilations->ints, dilations->count));
    if (dilations->ints[0] != 1 || dilations->ints[tr_channel_axis(window)] != 1)
        return tr_error(TR_UNIMPLEMENTED, "%s must be 1 over the batch and the channels", name);
    for (int i = 0; i < window->rank; i++)
        window->axes[i].dilation = dilations->ints[tr_spatial_axis(window, i)];
    return NULL;
}

static tr_status *read_padding(const tr_node *node, tr_window *window) {
    const char *padding = tr_attr_string(node, "padding");
    window->padding = tr_streq(padding, "SAME")       ? TR_PADDING_SAME
                      : tr_streq(padding, "EXPLICIT") ? TR_PADDING_EXPLICIT
                                                      : TR_PADDING_VALID;
    const tr_attr *pads = tr_attr_list(node, "explicit_paddings", TR_ATTR_INT);
    const int wanted = window->padding == TR_PADDING_EXPLICIT ? 2 * (window->rank + 2) : 0;
    if (pads->count != wanted)
        return tr_invalid("with %s padding, explicit_paddings must have %d entries, but has %d", padding,
                          wanted, pads->count);
    for (int i = 0; i < wanted; i++) {
        if (pads->ints[i] < 0 || pads->ints[i] > LONGEST_SPAN)
            return tr_invalid("explicit_paddings cannot hold %" PRId64, pads->ints[i]);
        if (pads->ints[i] && (i / 2 == 0 || i / 2 == tr_channel_axis(window)))
            return tr_invalid("explicit_paddings must be 0 for the batch and the channels");
    }
    for (int i = 0; wanted && i < window->rank; i++) {
        const int pair = 2 * tr_spatial_axis(window, i);
        window->axes[i].before = pads->ints[pair];
        window->axes[i].after = pads->ints[pair + 1];
    }
    return NULL;
}

tr_status *tr_window_from_attrs(const tr_node *node, int rank, tr_window *out) {
    const char *format = tr_attr_string(node, "data_format");
    *out = (tr_window){.rank = rank,
                       .channels_first = tr_starts_with(format, "NC") || tr_streq(format, "CHANNELS_FIRST"),
                       .batch_stride = 1,
                       .channel_stride = 1,
                       .axes = {TR_UNIT_AXIS, TR_UNIT_AXIS, TR_UNIT_AXIS}};
    if (tr_attrs_find(node->attrs, "strides")) {
        const tr_attr *strides = tr_attr_list(node, "strides", TR_ATTR_INT);
        TR_TRY(tr_window_set_strides(out, strides->ints, strides->count));
    }
    TR_TRY(read_dilations(node, out));
    return read_padding(node, out);
}

tr_status *tr_window_slide(const tr_window *window, int axis, int64_t input, int64_t size,
                           tr_window_axis *out) {
    *out = window->axes[axis];
    out->input = input;
    out->size = size;
    out->output = TR_UNKNOWN_SIZE;
    if (input == TR_UNKNOWN_SIZE) return NULL;
    if (window->padding == TR_PADDING_SAME) out->output = tr_ceil_div(input, out->stride);
    if (size == TR_UNKNOWN_SIZE) return NULL;
    if (size < 0 || size > LONGEST_SPAN / out->dilation || input > LONGEST_SPAN)
        return tr_invalid("cannot slide a window of %" PRId64 " over a size of %" PRId64, size, input);

    const int64_t span = (size - 1) * out->dilation + 1;
    if (window->padding == TR_PADDING_SAME) {
        const int64_t padding = tr_max((out->output - 1) * out->stride + span - input, 0);
        out->before = padding / 2;
        out->after = padding - out->before;
        return NULL;
    }
    const int64_t padded = input + out->before + out->after;
    out->output = (padded - span + out->stride) / out->stride;
    if (out->output < 0)
        return tr_invalid("a window that spans %" PRId64 " does not fit in a size of %" PRId64, span, padded);
    return NULL;
}
