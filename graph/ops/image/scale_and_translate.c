/* Resampling with a choice of kernels, which widen against aliasing when an image shrinks. */
#include "graph/ops/image/filter.h"

#include <math.h>

/* Each gives the weight at a distance that is not negative. */

static float lanczos(float x, float radius) {
    const float angle = (float)M_PI * x;
    if (x > radius) return 0;
    return x <= 1e-3f ? 1 : radius * sinf(angle) * sinf(angle / radius) / (angle * angle);
}

static float gaussian(float x, float radius) {
    const float deviation = radius / 3;
    return x < radius ? expf(-x * x / (2 * deviation * deviation)) : 0;
}

static float box(float x, float radius) {
    return x < radius / 2 ? 1 : x == radius / 2 ? 0.5f : 0;
}

static float triangle(float x, float radius) {
    return fmaxf(radius - x, 0);
}

static float keys_cubic(float x, float radius) {
    if (x >= radius) return 0;
    return x < 1 ? (1.5f * x - 2.5f) * x * x + 1 : ((-0.5f * x + 2.5f) * x - 4) * x + 2;
}

static float mitchell_cubic(float x, float radius) {
    if (x >= radius) return 0;
    return x < 1 ? (7.f / 6 * x - 2) * x * x + 8.f / 9 : ((-7.f / 18 * x + 2) * x - 10.f / 3) * x + 16.f / 9;
}

typedef struct {
    const char *name;
    float (*weight)(float distance, float radius);
    float radius;
} kernel;

static const kernel kernels[] = {
    {"lanczos1", lanczos, 1},
    {"lanczos3", lanczos, 3},
    {"lanczos5", lanczos, 5},
    {"gaussian", gaussian, 1.5f},
    {"box", box, 1},
    {"triangle", triangle, 1},
    {"keyscubic", keys_cubic, 2},
    {"mitchellcubic", mitchell_cubic, 2},
};

typedef struct {
    kernel kernel;
    bool antialias;
} scaling;

static tr_status *scaling_prepare(const tr_node *node, void *params) {
    const char *name = tr_attr_string(node, "kernel_type");
    for (size_t i = 0; i < TR_COUNT(kernels); i++) {
        if (!tr_streq(name, kernels[i].name)) continue;
        *(scaling *)params = (scaling){kernels[i], tr_attr_bool(node, "antialias")};
        return NULL;
    }
    return tr_invalid("there is no kernel_type '%s'", name);
}

static tr_status *design_scaling(tr_call *call, tr_filter *filter) {
    const scaling *how = call->params;
    const tr_tensor *scales = call->in[2], *translations = call->in[3];
    if (!tr_shape_equal(&scales->shape, &TR_SHAPE(2)) || !tr_shape_equal(&translations->shape, &TR_SHAPE(2)))
        return tr_invalid("scale and translation must each be a vector of two");
    const float scale = (float)tr_double_at(scales, filter->axis - TR_IMAGE_HEIGHT);
    if (!(scale > 0)) return tr_invalid("scale must be positive");

    const int64_t size = filter->source_size;
    const float step = 1 / scale,
                shift = -step * (float)tr_double_at(translations, filter->axis - TR_IMAGE_HEIGHT);
    const float stretch = how->antialias ? fmaxf(step, 1) : 1, radius = how->kernel.radius * stretch;
    TR_TRY(tr_filter_reserve(call, filter, 2 * tr_clamp_pixel(ceilf(radius), size) + 1));
    for (int64_t i = 0; i < filter->resized_size; i++) {
        const float centre = ((float)i + 0.5f) * step + shift;
        if (!(centre >= 0 && centre <= (float)size)) continue;
        const int64_t last = tr_clamp_pixel(floorf(centre + radius - 0.5f), size);
        for (int64_t source = tr_clamp_pixel(ceilf(centre - radius - 0.5f), size); source <= last; source++) {
            const float distance = fabsf(((float)source + 0.5f - centre) * (1 / stretch));
            tr_filter_add(filter, i, source, how->kernel.weight(distance, how->kernel.radius));
        }
        tr_filter_normalize(filter, i);
    }
    return NULL;
}

static const tr_filter_kind scaled = {design_scaling};

#define SCALING_ATTRS "; kernel_type: string = 'lanczos3'; antialias: bool = true"

static const tr_op ops[] = {
    {.name = "ScaleAndTranslate",
     .inputs = "images: T; size: int32; scale: float; translation: float",
     .outputs = "resized_images: float",
     .attrs = "T: " TR_PIXEL_TYPES SCALING_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(scaling),
     .prepare = scaling_prepare,
     .shape = tr_shape_of_resized,
     .run = tr_run_filter,
     .detail = &scaled},
    {.name = "ScaleAndTranslateGrad",
     .inputs = "grads: T; original_image: T; scale: float; translation: float",
     .outputs = "output: T",
     .attrs = "T: {float}" SCALING_ATTRS,
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(scaling),
     .prepare = scaling_prepare,
     .shape = tr_shape_of_original,
     .run = tr_run_filter_gradient,
     .detail = &scaled},
};
TR_REGISTER_OPS(ops);
