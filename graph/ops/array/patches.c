/* What a sliding window sees in an image or a volume, laid out along the channels. */
#include "graph/ops/array/region.h"
#include "graph/ops/array/sizes.h"
#include "graph/ops/conv/window.h"

typedef struct {
    tr_window window;
    int64_t sizes[TR_MAX_WINDOW_RANK];
} patches;

/* An image is a volume of one plane. */
typedef struct {
    const tr_tensor *images;
    tr_tensor *patches;
    tr_window_axis axes[TR_MAX_WINDOW_RANK];
} patch_job;

/* An op's `variant` is the number of spatial axes. */
static tr_status *patches_prepare(const tr_node *node, void *params) {
    static const char *const names[] = {"ksizes", "strides", "rates"};
    const int rank = node->op->variant;
    patches *self = params;
    TR_TRY(tr_window_from_attrs(node, rank, &self->window));
    for (int i = 0; i < (rank == 2 ? 3 : 2); i++) {
        const tr_attr *list = tr_attr_list(node, names[i], TR_ATTR_INT);
        if (list->count != rank + 2)
            return tr_invalid("%s must have %d elements, but has %d", names[i], rank + 2, list->count);
        if (list->ints[0] != 1 || list->ints[rank + 1] != 1)
            return tr_error(TR_UNIMPLEMENTED, "%s must be 1 for the batch and the channels", names[i]);
        for (int axis = 1; axis <= rank; axis++)
            if (list->ints[axis] < 1) return tr_error(TR_OUT_OF_RANGE, "%s must be positive", names[i]);
    }
    memcpy(self->sizes, tr_attr_list(node, "ksizes", TR_ATTR_INT)->ints + 1,
           (size_t)rank * sizeof *self->sizes);
    return NULL;
}

static tr_status *patches_shape(tr_shapes *shapes) {
    const patches *self = shapes->params;
    const int rank = self->window.rank;
    tr_shape *shape = &shapes->out[0];
    *shape = *shapes->in[0];
    TR_TRY(tr_assume_rank(shape, rank + 2));
    TR_TRY(tr_expect_rank(shape, rank + 2, "the input"));
    for (int i = 0; i < rank; i++) {
        tr_window_axis axis;
        TR_TRY(tr_window_slide(&self->window, i, shape->dims[i + 1], self->sizes[i], &axis));
        shape->dims[i + 1] = axis.output;
        TR_TRY(tr_multiply_sizes(shape->dims[rank + 1], self->sizes[i], &shape->dims[rank + 1]));
    }
    return NULL;
}

static void extract_patches(void *context, int64_t begin, int64_t end) {
    const patch_job *job = context;
    const tr_window_axis *deep = &job->axes[0], *down = &job->axes[1], *across = &job->axes[2];
    const tr_dtype dtype = job->images->dtype;
    const int64_t depth = tr_size_at(&job->images->shape, -1),
                  patch_size = tr_size_at(&job->patches->shape, -1);
    for (int64_t patch = begin; patch < end; patch++) {
        const int64_t line = patch / across->output, sheet = line / down->output,
                      image = sheet / deep->output;
        const tr_taps planes = tr_taps_at(deep, sheet % deep->output),
                      rows = tr_taps_at(down, line % down->output);
        const tr_taps columns = tr_taps_at(across, patch % across->output);
        const int64_t width = columns.end - columns.begin,
                      x = columns.origin + columns.begin * across->dilation;
        if ((planes.end - planes.begin) * (rows.end - rows.begin) * width * depth < patch_size)
            tr_zero_elements(dtype, tr_tensor_at(job->patches, patch * patch_size), patch_size);
        for (int64_t plane = planes.begin; plane < planes.end && width > 0; plane++)
            for (int64_t row = rows.begin; row < rows.end; row++) {
                const int64_t z = image * deep->input + planes.origin + plane;
                const int64_t y = z * down->input + rows.origin + row * down->dilation;
                const int64_t tap = (plane * down->size + row) * across->size + columns.begin;
                tr_copy_rows((tr_team){0}, dtype,
                             tr_tensor_at(job->patches, patch * patch_size + tap * depth), depth,
                             tr_tensor_at(job->images, (y * across->input + x) * depth),
                             width > 1 ? across->dilation * depth : depth, width, depth);
            }
    }
}

static tr_status *patches_run(tr_call *call) {
    const patches *self = call->params;
    const int rank = self->window.rank;
    patch_job job = {call->in[0], call->out[0], {TR_UNIT_AXIS}};
    if (job.patches->count == 0) return NULL;
    for (int i = 0; i < rank; i++)
        TR_TRY(tr_window_slide(&self->window, i, job.images->shape.dims[i + 1], self->sizes[i],
                               &job.axes[TR_MAX_WINDOW_RANK - rank + i]));
    const int64_t patch_size = tr_size_at(&job.patches->shape, -1);
    tr_parallel_for(call->team, job.patches->count / patch_size, patch_size, extract_patches, &job);
    return NULL;
}

#define PATCHES(rank)                                                                                        \
    TR_OP_TAKES_ANY_RANK, .params_size = sizeof(patches), .prepare = patches_prepare,                        \
                          .shape = patches_shape, .run = patches_run, .variant = (rank)

static const tr_op ops[] = {
    {"ExtractImagePatches", "images: T", "patches: T",
     "ksizes: list(int) >= 4; strides: list(int) >= 4; rates: list(int) >= 4; T: {numbertype, bool}; "
     "padding: {'SAME', 'VALID'}",
     PATCHES(2)},
    {"ExtractVolumePatches", "input: T", "patches: T",
     "ksizes: list(int) >= 5; strides: list(int) >= 5; T: realnumbertype; padding: {'SAME', 'VALID'}",
     PATCHES(3)},
};
TR_REGISTER_OPS(ops);
