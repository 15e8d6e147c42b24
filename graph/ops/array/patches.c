/* ExtractImagePatches: what a sliding window sees, laid out along the channels. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/conv/window.h"

typedef struct {
    tr_window window;
    int64_t sizes[2];
} patches;

typedef struct {
    const tr_tensor *images;
    tr_tensor *patches;
    tr_window_axis down, across;
} patch_job;

static tr_status *patches_prepare(const tr_node *node, void *params) {
    patches *self = params;
    TR_TRY(tr_window_from_attrs(node, 2, &self->window));
    static const char *const names[] = {"ksizes", "strides", "rates"};
    for (size_t i = 0; i < TR_COUNT(names); i++) {
        const tr_attr *list = tr_attr_list(node, names[i], TR_ATTR_INT);
        if (list->count != 4) return tr_invalid("%s must have 4 elements, but has %d", names[i], list->count);
        if (list->ints[0] != 1 || list->ints[3] != 1)
            return tr_error(TR_UNIMPLEMENTED, "%s must be 1 for the batch and the channels", names[i]);
        if (list->ints[1] < 1 || list->ints[2] < 1)
            return tr_error(TR_OUT_OF_RANGE, "%s must be positive", names[i]);
    }
    memcpy(self->sizes, tr_attr_list(node, "ksizes", TR_ATTR_INT)->ints + 1, sizeof self->sizes);
    return NULL;
}

static tr_status *patches_shape(tr_shapes *shapes) {
    const patches *self = shapes->params;
    tr_shape *shape = &shapes->out[0];
    *shape = *shapes->in[0];
    TR_TRY(tr_assume_rank(shape, 4));
    TR_TRY(tr_expect_rank(shape, 4, "images"));
    for (int i = 0; i < 2; i++) {
        tr_window_axis axis;
        TR_TRY(tr_window_slide(&self->window, i, shape->dims[i + 1], self->sizes[i], &axis));
        shape->dims[i + 1] = axis.output;
        TR_TRY(tr_multiply_sizes(shape->dims[3], self->sizes[i], &shape->dims[3]));
    }
    return NULL;
}

static void extract_patches(void *context, int64_t begin, int64_t end) {
    const patch_job *job = context;
    const tr_window_axis *down = &job->down, *across = &job->across;
    const tr_dtype dtype = job->images->dtype;
    const int64_t depth = job->images->shape.dims[3], patch_size = job->patches->shape.dims[3];
    for (int64_t patch = begin; patch < end; patch++) {
        const int64_t line = patch / across->output, image = line / down->output;
        const tr_taps rows = tr_taps_at(down, line % down->output);
        const tr_taps columns = tr_taps_at(across, patch % across->output);
        const int64_t width = columns.end - columns.begin;
        if ((rows.end - rows.begin) * width * depth < patch_size)
            tr_zero_elements(dtype, tr_tensor_at(job->patches, patch * patch_size), patch_size);
        for (int64_t row = rows.begin; row < rows.end && width > 0; row++) {
            const int64_t y = image * down->input + rows.origin + row * down->dilation;
            const int64_t x = columns.origin + columns.begin * across->dilation;
            const int64_t to = patch * patch_size + (row * across->size + columns.begin) * depth;
            tr_copy_rows((tr_team){0}, dtype, tr_tensor_at(job->patches, to), depth,
                         tr_tensor_at(job->images, (y * across->input + x) * depth),
                         width > 1 ? across->dilation * depth : depth, width, depth);
        }
    }
}

static tr_status *patches_run(tr_call *call) {
    const patches *self = call->params;
    patch_job job = {call->in[0], call->out[0]};
    if (job.patches->count == 0) return NULL;
    TR_TRY(tr_window_slide(&self->window, 0, job.images->shape.dims[1], self->sizes[0], &job.down));
    TR_TRY(tr_window_slide(&self->window, 1, job.images->shape.dims[2], self->sizes[1], &job.across));
    const int64_t patch_size = job.patches->shape.dims[3];
    tr_parallel_for(call->team, job.patches->count / patch_size, patch_size, extract_patches, &job);
    return NULL;
}

static const tr_op ops[] = {
    {.name = "ExtractImagePatches",
     .inputs = "images: T",
     .outputs = "patches: T",
     .attrs =
         "ksizes: list(int) >= 4; strides: list(int) >= 4; rates: list(int) >= 4; T: {numbertype, bool}; "
         "padding: {'SAME', 'VALID'}",
     .flags = TR_OP_TAKES_ANY_RANK,
     .params_size = sizeof(patches),
     .prepare = patches_prepare,
     .shape = patches_shape,
     .run = patches_run},
};
TR_REGISTER_OPS(ops);
