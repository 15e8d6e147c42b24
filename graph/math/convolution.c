#include "base/clones.h"
#include "graph/math/convolution_methods.h"

enum {
    MOST_REPEATS = 8 /* more outputs of one channel fill a register tile well enough */
};

/* Such a convolution is a depthwise one, of an image in which each channel is repeated. */
static bool has_depth_multiplier(const tr_convolution *conv) {
    const int64_t repeats = conv->out_channels / conv->groups;
    return conv->groups > 1 && conv->groups == conv->in_channels && repeats > 1 && repeats <= MOST_REPEATS &&
           tr_is_planar(conv);
}

/* A filter of grey images would fill one lane of a register tile. */
static bool keeps_channels_apart(const tr_convolution *conv) {
    return tr_is_depthwise(conv) || (conv->in_channels == 1 && conv->out_channels == 1 &&
                                     tr_is_planar(conv) && conv->axes[2].stride == 1);
}

tr_filter_form tr_best_filter_form(const tr_convolution *conv, bool packed_once) {
    const int kind = tr_best_winograd_kind(conv, packed_once);
    if (kind >= 0) return (tr_filter_form)(TR_FILTER_WINOGRAD + kind);
    if (tr_has_narrow_groups(conv)) return TR_FILTER_CROSSED;
    return packed_once && !keeps_channels_apart(conv) && !has_depth_multiplier(conv) ? TR_FILTER_PANELS
                                                                                     : TR_FILTER_PLAIN;
}

bool tr_form_suits(const tr_convolution *conv, tr_filter_form form) {
    if (form >= TR_FILTER_WINOGRAD) return tr_suits_winograd(conv, (int)form - TR_FILTER_WINOGRAD);
    return form == TR_FILTER_CROSSED ? tr_has_narrow_groups(conv)
                                     : form == TR_FILTER_PLAIN || form == TR_FILTER_PANELS;
}

tr_status *tr_pack_filter(tr_team team, const tr_convolution *conv, const float *filter, tr_filter_form form,
                          tr_tensor **out) {
    if (form >= TR_FILTER_WINOGRAD)
        return tr_winograd_pack(team, conv, (int)form - TR_FILTER_WINOGRAD, filter, out);
    if (form == TR_FILTER_CROSSED) return tr_cross_filter(conv, filter, out);
    const int64_t columns = conv->out_channels / conv->groups,
                  each = tr_packed_count(tr_filter_depth(conv), columns);
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(conv->groups * each), out));
    for (int64_t group = 0; group < conv->groups; group++) {
        float *packed = (float *)(*out)->data + group * each;
        tr_pack_f32(team, filter + group * columns, 1, conv->out_channels, tr_filter_depth(conv), columns,
                    packed);
    }
    return NULL;
}

void tr_unpack_filter(tr_team team, const tr_convolution *conv, const float *packed, float *filter) {
    const int64_t columns = conv->out_channels / conv->groups, depth = tr_filter_depth(conv);
    for (int64_t group = 0; group < conv->groups; group++)
        tr_unpack_f32(team, packed + group * tr_packed_count(depth, columns), 1, conv->out_channels, depth,
                      columns, filter + group * columns);
}

tr_status *tr_convolve_words(tr_team team, const tr_convolution *conv, tr_word_kind kind, const void *x,
                             const float *filter, void *y, const tr_finish *finish) {
    const tr_product product = {.columns = conv->out_channels,
                                .b = filter,
                                .c = y,
                                .c_stride = conv->out_channels,
                                .packed = true,
                                .finish = *finish,
                                .words = kind};
    return tr_multiply_patches(team, conv, x, false, product);
}

static tr_status *pack_and_convolve(tr_team team, const tr_convolution *conv, tr_filter_form form,
                                    const float *x, const float *filter, float *y, const tr_finish *finish) {
    tr_tensor *packed = NULL;
    TR_TRY(tr_pack_filter(team, conv, filter, form, &packed));
    tr_status *status = tr_convolve_f32(team, conv, x, packed->data, form, y, finish);
    tr_tensor_release(packed);
    return status;
}

typedef struct {
    const float *x;
    float *repeated;
    int64_t repeats;
} repetition;

TR_INLINED void repeat_each(float *restrict to, const float *restrict from, int64_t repeats, int64_t begin,
                            int64_t end) {
    for (int64_t i = begin; i < end; i++)
        for (int64_t copy = 0; copy < repeats; copy++) to[i * repeats + copy] = from[i];
}

static void repeat_elements(void *context, int64_t begin, int64_t end) {
    const repetition job = *(const repetition *)context;
    /* With a constant count, the compiler shuffles vectors. */
    if (job.repeats == 2)
        repeat_each(job.repeated, job.x, 2, begin, end);
    else if (job.repeats == 4)
        repeat_each(job.repeated, job.x, 4, begin, end);
    else
        repeat_each(job.repeated, job.x, job.repeats, begin, end);
}

static tr_status *repeat_and_convolve(tr_team team, tr_convolution conv, const float *x, const float *filter,
                                      float *y, const tr_finish *finish) {
    const int64_t count = conv.batch * tr_input_pixels(&conv) * conv.in_channels;
    const int64_t repeats = conv.out_channels / conv.groups;
    tr_tensor *image = NULL;
    TR_TRY(tr_tensor_new(TR_FLOAT, &TR_SHAPE(count, repeats), &image));
    tr_parallel_for(team, count, repeats, repeat_elements, &(repetition){x, image->data, repeats});
    conv.in_channels = conv.groups = conv.out_channels;
    tr_depthwise_convolve(team, &conv, image->data, filter, y, finish);
    tr_tensor_release(image);
    return NULL;
}

tr_status *tr_convolve_f32(tr_team team, const tr_convolution *conv, const float *x, const float *filter,
                           tr_filter_form form, float *y, const tr_finish *finish) {
    if (form >= TR_FILTER_WINOGRAD)
        return tr_winograd_convolve(team, conv, (int)form - TR_FILTER_WINOGRAD, x, filter, y, finish);
    const bool packed = form == TR_FILTER_PANELS;
    if (form == TR_FILTER_CROSSED || (!packed && keeps_channels_apart(conv))) {
        tr_depthwise_convolve(team, conv, x, filter, y, finish);
        return NULL;
    }
    if (!packed && has_depth_multiplier(conv)) return repeat_and_convolve(team, *conv, x, filter, y, finish);
    const tr_filter_form best = packed ? form : tr_best_filter_form(conv, false);
    if (best != form) return pack_and_convolve(team, conv, best, x, filter, y, finish);

    const int64_t columns = conv->out_channels / conv->groups, depth = tr_filter_depth(conv);
    const tr_product_batch groups = {
        .rank = 1,
        .sizes = {conv->groups},
        .strides = {{conv->in_channels / conv->groups, packed ? tr_packed_count(depth, columns) : columns,
                     columns}},
        .bias_stride = columns};
    const tr_product product = {.columns = columns,
                                .b = filter,
                                .b_stride = 1,
                                .b_step = conv->out_channels,
                                .c = y,
                                .c_stride = conv->out_channels + conv->output_gap,
                                .batch = conv->groups > 1 ? &groups : NULL,
                                .packed = packed,
                                .finish = *finish};
    return tr_multiply_patches(team, conv, x, false, product);
}
