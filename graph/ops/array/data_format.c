/* Translating axes, and vectors of sizes, between layouts such as NHWC and NCHW. */
#include "graph/ops/array/sizes.h"

typedef struct {
    const char *from, *to;
    int rank;
} layouts;

static tr_status *layouts_prepare(const tr_node *node, void *params) {
    const char *from = tr_attr_string(node, "src_format"), *to = tr_attr_string(node, "dst_format");
    const size_t rank = strlen(from);
    bool valid = (rank == 4 || rank == 5) && strlen(to) == rank;
    for (size_t i = 0; valid && i < rank; i++) valid = strchr(to, from[i]) && !strchr(from + i + 1, from[i]);
    if (!valid) return tr_invalid("'%s' and '%s' must be orders of the same 4 or 5 letters", from, to);
    *(layouts *)params = (layouts){from, to, (int)rank};
    return NULL;
}

static int64_t place_of(const char *layout, char letter) {
    return strchr(layout, letter) - layout;
}

static tr_status *dim_map_run(tr_call *call) {
    const layouts *self = call->params;
    for (int64_t i = 0; i < call->in[0]->count; i++) {
        const int64_t axis = (tr_int_at(call->in[0], i) % self->rank + self->rank) % self->rank;
        tr_set_index(call->out[0], i, place_of(self->to, self->from[axis]));
    }
    return NULL;
}

/* Copies a layout's letters, or only those of its spatial axes. */
static void keep_letters(const char *layout, bool spatial, char *out) {
    const char *wanted = !spatial ? layout : strlen(layout) == 4 ? "HW" : "DHW";
    for (; *layout; layout++)
        if (strchr(wanted, *layout)) *out++ = *layout;
    *out = '\0';
}

static tr_status *vec_permute_run(tr_call *call) {
    const layouts *self = call->params;
    const tr_tensor *x = call->in[0];
    const int64_t rows = tr_size_at(&x->shape, 0), width = x->shape.rank == 2 ? 2 : 1;
    char from[sizeof "NDHWC"], to[sizeof from];
    keep_letters(self->from, rows == self->rank - 2, from);
    keep_letters(self->to, rows == self->rank - 2, to);
    if (x->shape.rank > 2 || rows != (int64_t)strlen(from) ||
        (rows != self->rank && rows != self->rank - 2) || x->count != rows * width)
        return tr_invalid(
            "x must have a value or a pair for each axis of %s, or each spatial one, but has shape %s",
            self->from, tr_shape_text(&x->shape).text);
    for (int64_t i = 0; i < rows; i++)
        tr_copy_elements(x->dtype, tr_tensor_at(call->out[0], place_of(to, from[i]) * width),
                         tr_tensor_at(x, i * width), width);
    return NULL;
}

#define LAYOUT_OP(op_name, function)                                                                         \
    {                                                                                                        \
        .name = (op_name), .inputs = "x: T", .outputs = "y: T",                                              \
        .attrs = "T: {int32, int64} = int32; src_format: string = 'NHWC'; dst_format: string = 'NCHW'",      \
        .params_size = sizeof(layouts), .prepare = layouts_prepare, .shape = tr_shape_of_first_input,        \
        .run = (function)                                                                                    \
    }

static const tr_op ops[] = {
    LAYOUT_OP("DataFormatDimMap", dim_map_run),
    LAYOUT_OP("DataFormatVecPermute", vec_permute_run),
};
TR_REGISTER_OPS(ops);
