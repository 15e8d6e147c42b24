/* Fourier transforms over the last one, two or three axes. */
#include "graph/ops/signal/fourier.h"

/* An op's `variant` is its count of axes, and these. */
enum {
    AXES = 3,
    INVERSE = 1 << 2,
    REAL = 1 << 3
};

static tr_status *fft_prepare(const tr_node *node, void *params) {
    (void)params;
    if (!(node->op->variant & REAL)) return NULL;
    const tr_dtype real = tr_attr_type(node, "Treal"), both = tr_attr_type(node, "Tcomplex");
    if (2 * tr_dtype_size(real) == tr_dtype_size(both)) return NULL;
    return tr_invalid("%s and %s differ in precision", tr_dtype_name(real), tr_dtype_name(both));
}

static int64_t half_spectrum(int64_t length) {
    return length <= 0 ? length : length / 2 + 1;
}

static tr_status *fft_shape(tr_shapes *shapes) {
    const int variant = shapes->node->op->variant, axes = variant & AXES;
    tr_shape *out = &shapes->out[0], lengths;
    TR_TRY(tr_expect_rank_at_least(shapes->in[0], axes, "input"));
    *out = *shapes->in[0];
    if (!(variant & REAL)) return NULL;
    TR_TRY(tr_shape_merge(shapes->in[1], &TR_SHAPE(axes), &lengths));
    TR_TRY(tr_input_as_shape(shapes, 1, &lengths));
    for (int back = 1; back <= axes && out->rank >= 0; back++) {
        const int64_t length = tr_size_at(&lengths, -back),
                      spectrum = back == 1 ? half_spectrum(length) : length;
        const int64_t needed = variant & INVERSE ? spectrum : length, given = out->dims[out->rank - back];
        /* Before a run this is no failure, as TensorFlow builds such graphs. */
        if (!shapes->hints && given > 0 && given < needed)
            return tr_invalid("axis %d has %" PRId64 " values, but fft_length needs %" PRId64,
                              out->rank - back, given, needed);
        out->dims[out->rank - back] = variant & INVERSE ? length : spectrum;
    }
    return NULL;
}

static tr_status *fft_run(tr_call *call) {
    const int variant = call->node->op->variant, axes = variant & AXES;
    tr_tensor *out = call->out[0];
    if (out->count == 0) return NULL;
    const tr_tensor *values = call->in[0];
    /* The last axis, on which a real signal's spectrum is halved, is done first and undone last. */
    for (int step = 0; step < axes; step++) {
        const int back = variant & INVERSE ? axes - step : step + 1, axis = out->shape.rank - back;
        const tr_fourier transform = {.axis = axis,
                                      .length = variant & REAL ? tr_int_at(call->in[1], axes - back)
                                                               : out->shape.dims[axis],
                                      .inverse = variant & INVERSE,
                                      .is_half = back == 1 && (variant & REAL) && (variant & INVERSE)};
        tr_shape shape = values->shape;
        shape.dims[axis] = out->shape.dims[axis];
        tr_tensor *next = out;
        if (step + 1 < axes)
            TR_TRY(tr_temporary(call, variant & INVERSE ? call->in[0]->dtype : out->dtype, &shape, &next));
        TR_TRY(tr_transform_axis(call, transform, values, next));
        values = next;
    }
    return NULL;
}

#define COMPLEX_TYPE "Tcomplex: {complex64, complex128} = complex64"
#define FFT_OP .flags = TR_OP_TAKES_ANY_RANK, .prepare = fft_prepare, .shape = fft_shape, .run = fft_run
#define COMPLEX_OP .inputs = "input: Tcomplex", .outputs = "output: Tcomplex", .attrs = COMPLEX_TYPE, FFT_OP
#define REAL_OP(from, to)                                                                                    \
    .inputs = "input: " from "; fft_length: int32", .outputs = "output: " to,                                \
    .attrs = "Treal: {float, double} = float; " COMPLEX_TYPE, FFT_OP

static const tr_op ops[] = {
    {.name = "FFT", COMPLEX_OP, .variant = 1},
    {.name = "FFT2D", COMPLEX_OP, .variant = 2},
    {.name = "FFT3D", COMPLEX_OP, .variant = 3},
    {.name = "IFFT", COMPLEX_OP, .variant = 1 | INVERSE},
    {.name = "IFFT2D", COMPLEX_OP, .variant = 2 | INVERSE},
    {.name = "IFFT3D", COMPLEX_OP, .variant = 3 | INVERSE},
    {.name = "RFFT", REAL_OP("Treal", "Tcomplex"), .variant = 1 | REAL},
    {.name = "RFFT2D", REAL_OP("Treal", "Tcomplex"), .variant = 2 | REAL},
    {.name = "RFFT3D", REAL_OP("Treal", "Tcomplex"), .variant = 3 | REAL},
    {.name = "IRFFT", REAL_OP("Tcomplex", "Treal"), .variant = 1 | REAL | INVERSE},
    {.name = "IRFFT2D", REAL_OP("Tcomplex", "Treal"), .variant = 2 | REAL | INVERSE},
    {.name = "IRFFT3D", REAL_OP("Tcomplex", "Treal"), .variant = 3 | REAL | INVERSE},
};
TR_REGISTER_OPS(ops);
