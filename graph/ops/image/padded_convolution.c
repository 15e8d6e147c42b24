/* The ops that optimize_for_inference makes of a resize, a mirror padding and a convolution. */
#include "graph/ops/delegate.h"

#include "base/convert.h"

/* The last two inputs are the paddings and the filter. */
static tr_delegate resizing(const tr_node *node, bool *aligns) {
    *aligns = tr_attr_bool(node, "resize_align_corners");
    return (tr_delegate){
        "ResizeBilinear", 2, TR_FLOAT, {"align_corners", TR_ATTR_BOOL, false, 1, .bools = aligns}};
}

static tr_status *padded_shape(tr_shapes *shapes) {
    const tr_dtype dtype = shapes->node->output_types[0];
    const int filter = shapes->input_count - 1;
    const tr_delegate resize = resizing(shapes->node, &(bool){0});
    tr_shape *out = &shapes->out[0];
    *out = *shapes->in[0];
    if (filter > 2) TR_TRY(tr_delegate_shape(shapes, &resize, 1, out));
    TR_TRY(tr_delegate_shape(shapes, &(tr_delegate){"MirrorPad", 2, dtype}, filter - 1, out));
    return tr_delegate_shape(shapes, &(tr_delegate){"Conv2D", 2, dtype}, filter, out);
}

static tr_status *padded_run(tr_call *call) {
    const tr_tensor *image = call->in[0];
    const tr_dtype dtype = image->dtype;
    const int filter = call->input_count - 1;
    if (filter > 2) {
        const tr_delegate resize = resizing(call->node, &(bool){0});
        tr_tensor *resized = NULL;
        TR_TRY(tr_delegate_run(call, &resize, 1, &image));
        TR_TRY(tr_tensor_cast(image, dtype, &resized));
        image = tr_hold(call, resized);
    }
    TR_TRY(tr_delegate_run(call, &(tr_delegate){"MirrorPad", 2, dtype}, filter - 1, &image));
    TR_TRY(tr_delegate_run(call, &(tr_delegate){"Conv2D", 2, dtype}, filter, &image));
    call->out[0] = tr_tensor_retain(image);
    return NULL;
}

#define ATTRS "mode: {'REFLECT', 'SYMMETRIC'}; strides: list(int); padding: {'SAME', 'VALID'}"
#define PADDED                                                                                               \
    .flags = TR_OP_TAKES_ANY_RANK | TR_OP_CHECKS_ITSELF | TR_OP_MULTIPLIES, .shape = padded_shape,           \
    .run = padded_run

static const tr_op ops[] = {
    {"FusedPadConv2D", "input: T; paddings: int32; filter: T", "output: T",
     "T: {half, bfloat16, float, double}; " ATTRS, PADDED},
    {"FusedResizeAndPadConv2D", "input: T; size: int32; paddings: int32; filter: T", "output: T",
     "T: {half, float, double}; resize_align_corners: bool = false; " ATTRS, PADDED},
};
TR_REGISTER_OPS(ops);
