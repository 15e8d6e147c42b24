#include "graph/ops/conv/geometry.h"

tr_status *tr_read_conv_attrs(const tr_node *node, int rank, bool depthwise, tr_conv_attrs *out) {
    if (rank == 0) rank = tr_attr_list(node, "strides", TR_ATTR_INT)->count - 2;
    if (rank < 1 || rank > TR_MAX_WINDOW_RANK) return tr_invalid("strides must have 3 to 5 entries");
    const int64_t batch_axes = tr_attrs_find(node->attrs, "batch_dims") ? tr_attr_int(node, "batch_dims") : 1;
    if (batch_axes < 0 || batch_axes >= TR_MAX_RANK - rank)
        return tr_invalid("batch_dims cannot be %" PRId64, batch_axes);
    *out = (tr_conv_attrs){
        .batch_axes = (int)batch_axes, .depthwise = depthwise, .groups = tr_attr_int(node, "groups")};
    return tr_window_from_attrs(node, rank, &out->window);
}

static tr_status *count_channels(const tr_conv_attrs *attrs, const tr_shape *filter, tr_convolution *conv) {
    const int64_t filter_ins = tr_size_at(filter, -2), filter_outs = tr_size_at(filter, -1);
    if (attrs->depthwise) {
        TR_TRY(tr_merge_size(&conv->in_channels, filter_ins, "the count of the input's channels"));
        conv->groups = conv->in_channels;
        conv->out_channels = tr_shape_count(&TR_SHAPE(conv->in_channels, filter_outs));
        return NULL;
    }
    conv->out_channels = filter_outs;
    conv->groups = 1;
    if (conv->in_channels < 0 || filter_ins < 0 || conv->in_channels == filter_ins) return NULL;
    if (conv->in_channels == 0 || filter_ins == 0 || conv->in_channels % filter_ins)
        return tr_invalid("the input's %" PRId64 " channels are no multiple of the filter's %" PRId64,
                          conv->in_channels, filter_ins);
    conv->groups = conv->in_channels / filter_ins;
    if (filter_outs > 0 && filter_outs % conv->groups)
        return tr_invalid("the filter's %" PRId64 " outputs do not divide into %" PRId64 " groups",
                          filter_outs, conv->groups);
    return NULL;
}

tr_status *tr_conv_geometry(const tr_conv_attrs *attrs, const tr_shape *input, const tr_shape *filter,
                            tr_convolution *conv, tr_shape *output) {
    const tr_window *window = &attrs->window;
    const int more = attrs->batch_axes - 1, rank = window->rank + 2 + more,
              channel_axis = tr_channel_axis(window) + more;
    TR_TRY(tr_expect_rank(input, rank, "the input"));
    TR_TRY(tr_expect_rank(filter, window->rank + 2, "the filter"));
    *conv = (tr_convolution){.batch = input->rank < 0 ? TR_UNKNOWN_SIZE
                                                      : tr_shape_product(input, 0, attrs->batch_axes),
                             .in_channels = tr_size_at(input, channel_axis),
                             .axes = {TR_UNIT_AXIS, TR_UNIT_AXIS, TR_UNIT_AXIS}};
    TR_TRY(count_channels(attrs, filter, conv));
    if (attrs->groups && conv->in_channels >= 0 && tr_size_at(filter, -2) >= 0 &&
        attrs->groups != conv->groups)
        return tr_invalid("groups is %" PRId64 ", but the channels make %" PRId64, attrs->groups,
                          conv->groups);

    output->rank = rank;
    for (int i = 0; i < attrs->batch_axes; i++) output->dims[i] = tr_size_at(input, i);
    output->dims[channel_axis] = conv->out_channels;
    for (int i = 0; i < window->rank; i++) {
        tr_window_axis *axis = &conv->axes[TR_MAX_WINDOW_RANK - window->rank + i];
        const int place = tr_spatial_axis(window, i) + more;
        TR_TRY(tr_window_slide(window, i, tr_size_at(input, place), tr_size_at(filter, i), axis));
        output->dims[place] = axis->output;
    }
    return NULL;
}
